"""Settling each vertex once those before it are settled: levels of a DAG, and greedy colours.

The pieces share their arrays, but what a vertex gets follows from the graph alone.
"""

cimport cython

include "common.pxi"
include "atomics.pxi"

cdef extern from *:
    """
    #define load(item) __atomic_load_n(item, __ATOMIC_ACQUIRE)
    #define swap(item, value) __atomic_exchange_n(item, value, __ATOMIC_ACQ_REL)
    """
    uint64_t load(void *item) noexcept nogil
    uint64_t swap(void *item, uint64_t value) noexcept nogil

cdef uint64_t LOW = 0xFFFFFFFFU
cdef uint32_t BLANK = 0x80000000U
cdef local_t NOBODY = 0xFFFFFFFFU, CLOSED = 0xFFFFFFFEU


cdef inline bint arrives(uint64_t *word, uint64_t level, bint is_shared) noexcept nogil:
    """A word holds a level above a count of edges to come. `level` is in its place already."""
    cdef uint64_t old, new
    while True:
        old = load(word)
        new = max(old, level | old & LOW) - 1
        if not is_shared:
            word[0] = new
        elif not replace(word, old, new):
            continue
        return new & LOW == 0


def hear(uint64_t[::1] words, const local_t[::1] vertices, const uint64_t[::1] heard):
    """Give each vertex the word of one of its ghosts, and return those that wait for no more."""
    cdef local_t[::1] ready = np.empty(vertices.shape[0] + 1, np.uint32)
    cdef Py_ssize_t i, count = 0
    with nogil:
        for i in range(vertices.shape[0]):
            ready[count] = vertices[i]
            count += arrives(&words[vertices[i]], heard[i], False)
    return np.asarray(ready)[:count]


def release(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    uint64_t[::1] words,
    const local_t[::1] frontier,
    offset_t edges,
    offset_t widest,
):
    """Follow the frontier's `edges`, and return the slots that then wait for no more.

    If `widest` is 0, other pieces are at work too. Else go on with those slots, a generation at a
    time, while that has at most `widest` edges, and until 16 times as many were followed.
    """
    cdef Py_ssize_t own = offsets.shape[0] - 1, head = 0, end = frontier.shape[0], tail = end
    cdef offset_t edge, room = 16 * widest
    cdef local_t[::1] queue = np.empty(end + min(edges + room, words.shape[0]) + 1, np.uint32)
    cdef local_t vertex
    cdef Py_ssize_t i, ghosts = 0
    cdef uint64_t level
    queue[:end] = frontier
    with nogil:
        while True:
            for head in range(head, end):
                if head + 12 < tail and edges and max(queue[head + 8], queue[head + 4]) < own:
                    prefetch(&offsets[min(queue[head + 12], own)])
                    prefetch(&targets[0] + offsets[queue[head + 8]])
                    vertex = queue[head + 4]
                    for edge in range(offsets[vertex], offsets[vertex + 1]):
                        prefetch(&words[targets[edge]])
                vertex = queue[head]
                if vertex >= own:
                    queue[ghosts], ghosts = vertex, ghosts + 1
                    continue
                level = (words[vertex] | LOW) + 1
                for edge in range(offsets[vertex], offsets[vertex + 1]):
                    queue[tail] = targets[edge]
                    if end - head < 4:  # too few for the look ahead above
                        prefetch(&offsets[min(targets[edge], own)])
                    tail += arrives(&words[targets[edge]], level, widest == 0)
            head, end, edges = end, tail, 0
            for i in range(head, end if widest else 0):
                if queue[i] < own:
                    edges += offsets[queue[i] + 1] - offsets[queue[i]]
            room -= edges
            if head == end or not widest or edges > widest or room < 0:
                break
    listed = np.asarray(queue)
    return np.concatenate([listed[:ghosts], listed[head:end]])


@cython.final
cdef class Painter:
    """Gives each vertex the least colour that no neighbour before it has.

    A slot's `mark` is its colour, or until it has one BLANK plus its degree. Higher degrees come
    first, and then lower `ties`. A vertex that must wait joins the list of the one it waits for.
    """

    cdef const offset_t[::1] offsets
    cdef const local_t[::1] targets
    cdef const id_key_t[::1] ties
    cdef uint32_t[::1] marks, places  # in its row, up to which a vertex need not wait
    cdef local_t[::1] heads, links
    cdef uint32_t colors

    def __init__(self, offsets, targets, ties, marks, colors):
        """All colours are below `colors`."""
        self.offsets, self.targets, self.ties, self.marks = offsets, targets, ties, marks
        self.heads, self.colors = np.full(len(marks), NOBODY, np.uint32), colors
        self.links, self.places = np.zeros((2, len(offsets) - 1), np.uint32)

    cdef inline bint chooses(self, local_t vertex, local_t *seen) noexcept nogil:
        """Give it a colour, or else let it wait. `seen` holds who last saw each colour."""
        cdef offset_t edge, start = self.offsets[vertex], stop = self.offsets[vertex + 1]
        cdef const local_t *targets = &self.targets[0] if stop else NULL
        cdef const uint32_t *marks = &self.marks[0]
        cdef uint32_t mark, own = marks[vertex], color = 0, colors = self.colors
        cdef local_t other, head
        for edge in range(start + self.places[vertex], stop):
            prefetch(&marks[targets[min(edge + AHEAD, stop - 1)]])
            other = targets[edge]
            mark = marks[other]
            seen[min(mark, colors)] = vertex
            if unlikely(mark >= own) and (mark > own or self.ties[other] < self.ties[vertex]):
                self.places[vertex] = edge - start + 1
                while True:
                    self.links[vertex] = head = load(&self.heads[other])
                    if head == CLOSED:
                        break
                    if replace(&self.heads[other], head, vertex):
                        return False
        for edge in range(start, start + self.places[vertex]):
            seen[min(marks[targets[edge]], colors)] = vertex
        while seen[color] == vertex:
            color += 1
        self.marks[vertex] = color
        return True

    def paint(self, const local_t[::1] slots):
        """Colour those of some own vertices that need not wait, or take note of some ghosts'
        colours. Go on with all that waited for them, and return the vertices that got a colour."""
        cdef Py_ssize_t i = 0, count = 0, n = slots.shape[0], own = self.offsets.shape[0] - 1
        cdef local_t[::1] seen = np.full(self.colors + 1, NOBODY, np.uint32)
        cdef local_t slot, waiter, following, woken = NOBODY, painted = NOBODY
        cdef offset_t edge, start, stop
        with nogil:
            while i < n or woken != NOBODY:
                if woken != NOBODY:
                    slot, woken = woken, self.links[woken]
                else:
                    slot, i = slots[i], i + 1
                    if i + 12 < n and slot < own and self.targets.shape[0]:
                        prefetch(&self.offsets[slots[i + 12]])
                        prefetch(&self.heads[slots[i + 12]])
                        prefetch(&self.places[slots[i + 12]])
                        prefetch(&self.links[slots[i + 12]])
                        prefetch(&self.targets[0] + self.offsets[slots[i + 6]])
                        prefetch(&self.targets[0] + self.offsets[slots[i + 6] + 1] - 1)
                        start = self.offsets[slots[i + 1]]
                        stop = min(self.offsets[slots[i + 1] + 1], start + AHEAD)
                        for edge in range(start, stop):
                            prefetch(&self.marks[self.targets[edge]])
                if slot < own:
                    if not self.chooses(slot, &seen[0]):
                        continue
                    self.links[slot], painted, count = painted, slot, count + 1
                waiter = swap(&self.heads[slot], CLOSED)
                while waiter != NOBODY:
                    prefetch(&self.targets[0] + self.offsets[waiter])
                    following, self.links[waiter] = self.links[waiter], woken
                    woken, waiter = waiter, following
        cdef local_t[::1] listed = np.empty(count, np.uint32)
        with nogil:
            for i in range(count):
                listed[i], painted = painted, self.links[painted]
        return np.asarray(listed)
