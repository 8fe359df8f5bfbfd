"""Sorting graphs into classes of isomorphic ones.

Two graphs share one partition of their vertices, which is refined until neighbours agree. Where
that leaves a choice, two vertices are paired, and the pairing is undone if it fails.
Source: McKay and Piperno, "Practical graph isomorphism, II" (2014).
"""

cimport cython
from libc.stdlib cimport qsort

include "common.pxi"

ctypedef struct weighed_t:
    uint64_t weight
    int64_t vertex

ctypedef struct choice_t:
    int64_t cell
    int64_t splits  # how many there were before it
    int64_t vertex  # of the first graph
    int64_t first  # the first partner that was tried
    int64_t last  # the latest of the others, which are tried in rising order

WEIGHED = np.dtype([("weight", np.uint64), ("vertex", np.int64)])
CHOICE = np.dtype([(name, np.int64) for name in ("cell", "splits", "vertex", "first", "last")])


cdef int by_weight(const void *a, const void *b) noexcept nogil:
    cdef uint64_t x = (<const weighed_t *>a).weight, y = (<const weighed_t *>b).weight
    return (x > y) - (x < y)


cdef inline uint64_t arc_hash(int64_t kind, int64_t copies) noexcept nogil:
    return mix(mix(kind) + copies)


def recolour(
    const offset_t[::1] offsets,
    const local_t[::1] fars,
    const offset_t[::1] kinds,
    const offset_t[::1] copies,
    const uint64_t[::1] old,
    uint64_t[::1] new,
    slice rows,
):
    """For these vertices, hash each one's colour with its arcs and its neighbours' colours."""
    cdef Py_ssize_t vertex, start = rows.start, stop = rows.stop
    cdef offset_t arc
    with nogil:
        for vertex in range(start, stop):
            new[vertex] = old[vertex]
            for arc in range(offsets[vertex], offsets[vertex + 1]):
                new[vertex] += mix(old[fars[arc]] ^ arc_hash(kinds[arc], copies[arc]))
            new[vertex] = mix(new[vertex])


@cython.final
cdef class Classifier:
    """Graph g has the vertices from starts[g], and vertex v the arcs from offsets[v].

    An arc has a far vertex, a kind and a number of copies, and the far vertex has one back.
    """

    cdef const offset_t[::1] starts, offsets, labels, kinds, copies
    cdef const local_t[::1] fars
    cdef uint64_t[::1] colours, weights
    # For each of the two graphs, its vertices by cell. A cell is known by its first place.
    cdef int64_t[:, ::1] order, untouched
    cdef int64_t[::1] places, cells, ends, queue, touched, split_places
    cdef uint8_t[::1] queued
    cdef weighed_t[:, ::1] sorting
    cdef choice_t[::1] choices
    cdef Py_ssize_t waiting, splits, size
    cdef int64_t wasted

    def __init__(self, starts, labels, offsets, fars, kinds, copies, colours, shared, size):
        """No graph has over `size` vertices. `shared` has three rows with an entry a vertex, in
        which classifiers of different graphs may work side by side."""
        self.starts, self.labels, self.offsets, self.colours = starts, labels, offsets, colours
        self.fars, self.kinds, self.copies = fars, kinds, copies
        self.weights, self.places, self.cells = shared[0].view(np.uint64), shared[1], shared[2]
        self.ends, self.queue, self.touched, self.split_places = np.empty((4, size + 1), np.int64)
        self.order, self.untouched = np.empty((2, 2, size + 1), np.int64)
        self.queued, self.choices = np.zeros(size + 1, np.uint8), np.empty(size + 1, CHOICE)
        self.sorting = np.empty((2, size + 1), WEIGHED)

    def flag_firsts(
        self, const local_t[::1] graphs, const int64_t[::1] digests, uint8_t[::1] is_first,
        int64_t patience,
    ):
        """Flag those of the graphs, sorted by digest, that are isomorphic to no earlier one.

        Returns False once a pair has wasted `patience` steps.
        """
        cdef int64_t[::1] before = np.empty(graphs.shape[0], np.int64)
        cdef int64_t i, other, latest = -1
        with nogil:
            for i in range(graphs.shape[0]):
                if latest >= 0 and digests[graphs[latest]] != digests[graphs[i]]:
                    latest = -1
                other = latest
                while other >= 0 and not self.are_isomorphic(graphs[other], graphs[i], patience):
                    if self.wasted > patience:
                        with gil:
                            return False
                    other = before[other]
                if other < 0:
                    is_first[graphs[i]], before[i], latest = True, latest, i
        return True

    cdef bint are_isomorphic(self, int64_t a, int64_t b, int64_t patience) noexcept nogil:
        cdef Py_ssize_t depth = 0, cell = 0
        cdef choice_t *choice
        cdef int64_t partner
        cdef bint holds
        self.wasted = 0
        holds = self.begin(a, b)
        while self.wasted <= patience:
            if holds:
                while cell < self.size and self.ends[cell] == cell + 1:
                    cell += 1
                if cell == self.size and self.is_mapping():
                    return True
            if holds and cell < self.size:
                partner = self.order[1, cell]
                self.choices[depth] = choice_t(cell, self.splits, self.order[0, cell], partner, -1)
                choice, depth = &self.choices[depth], depth + 1
            else:
                partner = -1
                while depth and partner < 0:
                    choice = &self.choices[depth - 1]
                    self.undo(choice.splits)
                    partner = choice.last = self.next_partner(choice)
                    depth -= partner < 0
                if partner < 0:
                    return False
            cell = choice.cell
            self.untouched[0, cell] = self.untouched[1, cell] = self.ends[cell]
            self.touch(0, choice.vertex, 1)
            self.touch(1, partner, 1)
            holds = self.refine(self.split(cell))
        return False

    cdef bint begin(self, int64_t a, int64_t b) noexcept nogil:
        cdef Py_ssize_t side, i
        cdef int64_t vertex
        self.size, self.splits, self.waiting = self.starts[a + 1] - self.starts[a], 0, 0
        if self.size != self.starts[b + 1] - self.starts[b]:
            return False
        self.ends[0] = self.untouched[0, 0] = self.untouched[1, 0] = self.size
        for side in range(2):
            self.untouched[side, 0] = 0
            for i in range(self.size):
                vertex = self.order[side, i] = self.starts[b if side else a] + i
                self.places[vertex], self.cells[vertex] = i, 0
                self.weights[vertex] = self.colours[vertex]
        self.enqueue(0)
        return self.refine(self.split(0))

    cdef int64_t next_partner(self, const choice_t *choice) noexcept nogil:
        cdef int64_t place, vertex, best = -1
        for place in range(choice.cell, self.ends[choice.cell]):
            vertex = self.order[1, place]
            if vertex > choice.last and vertex != choice.first and (best < 0 or vertex < best):
                best = vertex
        self.wasted += self.ends[choice.cell] - choice.cell
        return best

    cdef void undo(self, Py_ssize_t splits) noexcept nogil:
        cdef int64_t start, cell, place, vertex
        while self.splits > splits:
            self.splits -= 1
            start = self.split_places[self.splits]
            cell = self.cells[self.order[0, start - 1]]
            self.ends[cell] = self.ends[start]
            for place in range(start, self.ends[start]):
                vertex = self.order[0, place]
                self.cells[vertex] = self.cells[self.order[1, place]] = cell
                self.wasted += 1 + self.offsets[vertex + 1] - self.offsets[vertex]

    cdef inline void enqueue(self, int64_t cell) noexcept nogil:
        if not self.queued[cell]:
            self.queue[self.waiting], self.queued[cell] = cell, True
            self.waiting += 1

    cdef inline void touch(self, Py_ssize_t side, int64_t vertex, uint64_t weight) noexcept nogil:
        """Add to a vertex's weight. Those with one gather at the end of their cell."""
        cdef int64_t cell = self.cells[vertex], place = self.places[vertex], last, other
        if place < self.untouched[side, cell]:
            last = self.untouched[side, cell] = self.untouched[side, cell] - 1
            other = self.order[side, place] = self.order[side, last]
            self.places[other], self.order[side, last] = place, vertex
            self.places[vertex], self.weights[vertex] = last, 0
        self.weights[vertex] += weight

    cdef bint refine(self, bint holds) noexcept nogil:
        """Split cells by their arcs into the waiting ones. False if the graphs come to differ."""
        cdef Py_ssize_t side, i, size, count
        cdef int64_t splitter, cell, vertex
        cdef uint64_t weight
        cdef offset_t arc
        while self.waiting:
            self.waiting -= 1
            splitter = self.queue[self.waiting]
            self.queued[splitter], size, count = False, self.ends[splitter] - splitter, 0
            for side in range(2 * holds):
                for i in range(size):  # a copy, since touching moves them
                    self.sorting[side, i].vertex = self.order[side, splitter + i]
                for i in range(size):
                    vertex = self.sorting[side, i].vertex
                    for arc in range(self.offsets[vertex], self.offsets[vertex + 1]):
                        cell = self.cells[self.fars[arc]]
                        if self.untouched[0, cell] == self.untouched[1, cell] == self.ends[cell]:
                            self.touched[count] = cell
                            count += 1
                        weight = arc_hash(self.kinds[arc], self.copies[arc])
                        self.touch(side, self.fars[arc], weight)
            for i in range(count):
                holds = self.split(self.touched[i]) and holds
        return holds

    cdef bint split(self, int64_t cell) noexcept nogil:
        """Cut the touched end of a cell by weight, if the two graphs agree on it."""
        cdef int64_t first = self.untouched[0, cell], end = self.ends[cell]
        cdef int64_t place, vertex, part = cell, largest = cell, before = self.splits
        cdef bint agree = first == self.untouched[1, cell], was_queued = self.queued[cell]
        cdef Py_ssize_t side, i
        self.untouched[0, cell] = self.untouched[1, cell] = end
        for side in range(2 * agree):
            for i in range(end - first):
                vertex = self.order[side, first + i]
                self.sorting[side, i] = weighed_t(self.weights[vertex], vertex)
            qsort(&self.sorting[side, 0], end - first, sizeof(weighed_t), by_weight)
        for i in range((end - first) * agree):
            agree &= self.sorting[0, i].weight == self.sorting[1, i].weight
        for i in range((end - first) * agree):
            place = first + i
            if self.sorting[0, i].weight != self.sorting[0, i - 1].weight if i else place > cell:
                self.ends[part] = self.untouched[0, part] = self.untouched[1, part] = place
                part = self.split_places[self.splits] = place
                self.ends[part] = self.untouched[0, part] = self.untouched[1, part] = end
                self.splits += 1
            for side in range(2):
                vertex = self.order[side, place] = self.sorting[side, i].vertex
                self.places[vertex], self.cells[vertex] = place, part
        # What the largest part would tell follows from the others and the whole.
        for i in range(before, self.splits * (not was_queued)):
            part = self.split_places[i]
            if self.ends[part] - part > self.ends[largest] - largest:
                largest = part
        if largest != cell:
            self.enqueue(cell)
        for i in range(before, self.splits):
            if self.split_places[i] != largest:
                self.enqueue(self.split_places[i])
        return agree

    cdef bint is_mapping(self) noexcept nogil:
        """Check a pairing of all the vertices exactly, since the cells came from hashes."""
        cdef int64_t place, a, b, far, low, left, half
        cdef offset_t arc
        for place in range(self.size):
            a, b = self.order[0, place], self.order[1, place]
            left = self.offsets[a + 1] - self.offsets[a]
            if self.labels[a] != self.labels[b] or left != self.offsets[b + 1] - self.offsets[b]:
                return False
            for arc in range(self.offsets[a], self.offsets[a + 1]):
                far = self.order[1, self.places[self.fars[arc]]]
                low, left = self.offsets[b], self.offsets[b + 1] - self.offsets[b]
                while left > 1:  # a vertex's arcs are sorted by kind, then by far vertex
                    half = left >> 1
                    if self.kinds[low + half] < self.kinds[arc] or (
                        self.kinds[low + half] == self.kinds[arc] and self.fars[low + half] <= far
                    ):
                        low += half
                    left -= half
                if self.fars[low] != far or self.kinds[low] != self.kinds[arc]:
                    return False
                if self.copies[low] != self.copies[arc]:
                    return False
        return True
