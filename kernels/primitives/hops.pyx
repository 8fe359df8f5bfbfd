"""The steps of a breadth-first search.

A sender *offers* a slot a number of hops, and its own key as the parent. The slot keeps the fewest
hops, and with those the smallest key, so the order of the offers does not matter.
"""

cimport cython
from libc.math cimport INFINITY

include "common.pxi"
include "bisection.pxi"
include "offers.pxi"

cpdef enum:
    HEADS = 4

cdef packed struct Record:  # an offer that crosses to another rank
    id_key_t parent
    uint32_t hops


def find_heads(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    const id_key_t[::1] keys,
    rows,
    local_t[::1] heads,
):
    """For a slice of the rows, list the HEADS neighbours with the smallest keys, in rising order.
    A short row is filled up with its own vertex."""
    cdef Py_ssize_t row, at, size, first = rows.start, stop = rows.stop, last = len(targets) - 1
    cdef id_key_t least[HEADS]
    cdef id_key_t key
    cdef local_t *found
    cdef offset_t edge
    with nogil:
        for row in range(first, stop):
            found, size = &heads[row * HEADS], 0
            for at in range(HEADS):
                found[at] = row
            for edge in range(offsets[row], offsets[row + 1]):
                stream(&targets[edge])
                prefetch(&keys[targets[min(edge + FAR, last)]])
                key = keys[targets[edge]]
                if size == HEADS and key >= least[HEADS - 1] or targets[edge] == row:
                    continue
                size = min(size + 1, HEADS)
                at = size - 1
                while at and key < least[at - 1]:
                    least[at], found[at], at = least[at - 1], found[at - 1], at - 1
                least[at], found[at] = key, targets[edge]


def as_distances(const int32_t[::1] hops, double[::1] out):
    cdef Py_ssize_t i
    cdef double[2] extra = [0, INFINITY]
    with nogil:
        for i in range(hops.shape[0]):
            out[i] = hops[i] + extra[hops[i] < 0]


@cython.final
cdef class Search:
    """`hops` and `parents` have an entry for each slot, and `keys` one for each that may send.

    `accept`, `pull` and `receive` return the slots whose hops fell.
    """

    cdef const offset_t[::1] offsets
    cdef const local_t[::1] targets
    cdef const id_key_t[::1] keys
    cdef uint32_t[::1] hops
    cdef id_key_t[::1] parents
    cdef local_t[:, ::1] lists
    cdef Py_ssize_t own

    def __init__(self, offsets, targets, keys, hops, parents):
        self.offsets, self.targets, self.keys = offsets, targets, keys
        self.hops, self.parents, self.own = hops.view(np.uint32), parents, len(offsets) - 1
        self.lists = np.empty((3, len(hops) + 1), np.uint32)

    def edges(self, const local_t[::1] vertices):
        """How many they have."""
        cdef offset_t total
        with nogil:
            total = self.count_edges(&vertices[0], vertices.shape[0]) if vertices.shape[0] else 0
        return total

    def push(
        self,
        const local_t[::1] frontier,
        const offset_t[::1] firsts,
        uint32_t level,
        offset_t start,
        offset_t stop,
    ):
        """For the frontier's edges from `start` to `stop`, as `firsts` numbers them, return the
        slots that may take an offer of `level`, which for 0 is all, and the senders' keys."""
        cdef local_t[::1] slots = np.empty(stop - start, np.uint32)
        cdef id_key_t[::1] keys = np.empty(stop - start, np.int64)
        cdef Py_ssize_t n = frontier.shape[0], i = last_up_to(&firsts[0], n, start)
        cdef Offers offers
        with nogil:
            self.open(&offers, level, &slots[0])
            offers.listed = &keys[0]
            self.send(&offers, &frontier[i], n - i, start - firsts[i], stop - start)
        return slots.base[:offers.count], keys.base[:offers.count]

    def accept(
        self,
        uint32_t level,
        const local_t[::1] slots,
        const id_key_t[::1] keys,
        const offset_t[:, ::1] runs,
    ):
        """Take the offers from runs[0, r] to runs[1, r] for each r, or with None all."""
        if runs is None:
            runs = np.array([[0], [slots.shape[0]]])
        cdef local_t[::1] reached = np.empty(np.diff(runs, axis=0).sum() + 1, np.uint32)
        cdef Py_ssize_t run, i, start, size
        cdef Offers offers
        with nogil:
            for run in range(runs.shape[1] if slots.shape[0] else 0):
                if not run:
                    self.open(&offers, level, &reached[0])
                start = runs[0, run]
                while start < runs[1, run]:
                    size, offers.keys = min(runs[1, run] - start, BATCH), &keys[start]
                    for i in range(size):
                        offers.rows[i], offers.targets[i] = i, slots[start + i]
                    flush(&offers, size)
                    start += size
        return reached.base[:offers.count if slots.shape[0] else 0].copy()

    def pull(self, const local_t[::1] heads, const uint8_t[::1] frontier, uint32_t level, rows):
        """Let the unseen among a slice of the rows look for the slots whose bits are set. The first
        head that is set is the parent; only if none is, is the whole row read."""
        cdef Py_ssize_t first, i, j, size, missed = 0, start = rows.start, stop = rows.stop
        cdef local_t[:, ::1] lists = np.empty((2, stop - start), np.uint32)
        cdef const local_t *row
        cdef uint64_t chosen, found, misses
        cdef local_t head
        cdef Offers offers
        cdef local_t *seekers = offers.rows
        if start == stop:
            return lists.base[0]
        cdef const uint8_t *bits = &frontier[0]
        with nogil:
            self.open(&offers, level, &lists[0, 0])
            while start < stop:
                size = 0
                while start < stop and size <= BATCH - 64:
                    chosen = 0
                    for i in reversed(range(start, min(start + 64, stop))):
                        chosen = 2 * chosen + (offers.hops[i] > level)
                    while chosen:
                        seekers[size], size = start + lowest_bit(chosen), size + 1
                        chosen &= chosen - 1
                    start += 64
                for first in range(0, size, 64):
                    chosen = misses = 0
                    for i in reversed(range(first, min(first + 64, size))):
                        row, found = &heads[<Py_ssize_t>seekers[i] * HEADS], 0
                        stream(row)
                        for j in range(HEADS):
                            found |= bit(bits, row[j]) << j
                        head = row[lowest_bit(found | 1 << HEADS - 1)] ^ seekers[i]
                        offers.targets[i] = seekers[i] ^ head & -<local_t>(found != 0)
                        prefetch(offers.keys + offers.targets[i])
                        chosen = 2 * chosen + (found != 0)
                        misses = 2 * misses + ((found == 0) & (row[HEADS - 1] != seekers[i]))
                    offers.count = keep(chosen, seekers + first, offers.reached, offers.count)
                    missed = keep(misses, seekers + first, &lists[1, 0], missed)
                for i in range(size):  # one that found none is its own parent, and stays unseen
                    offers.parents[seekers[i]] = offers.keys[offers.targets[i]]
                    offers.hops[seekers[i]] = level | -<uint32_t>(offers.targets[i] == seekers[i])
            offers.frontier = bits
            self.send(&offers, &lists[1, 0], missed, 0, self.count_edges(&lists[1, 0], missed))
        return lists.base[0, :offers.count]

    def run(self, const local_t[::1] waiting, uint32_t horizon, offset_t widest, offset_t most):
        """Send from these own vertices and from all that they reach, a level at a time, and offer
        at most `horizon` hops. Stop once `most` edges were followed, or before any level but the
        first that has over `widest`.

        Return the own vertices that still wait, the ghosts reached, and the last level offered.
        """
        cdef uint64_t[::1] seeds = np.empty(waiting.shape[0], np.uint64)
        cdef local_t *now = &self.lists[0, 0]
        cdef local_t *later = &self.lists[1, 0]
        cdef local_t *ghosts = &self.lists[2, 0]
        cdef Py_ssize_t i, seed = 0, size = 0, far = 0, n = waiting.shape[0]
        cdef uint32_t level = 0, offered = 0
        cdef offset_t edges
        cdef local_t slot
        cdef Offers offers
        for i in range(n):
            seeds[i] = <uint64_t>self.hops[waiting[i]] << 32 | waiting[i]
        seeds.base.sort()
        with nogil:
            while size or seed < n:
                level = level + 1 if size else seeds[seed] >> 32
                while seed < n and seeds[seed] >> 32 == level:
                    now[size] = <local_t>seeds[seed]
                    size += self.is_current(&seeds[0], seed)
                    seed += 1
                edges = self.count_edges(now, size)
                if level >= horizon or most < 0 or offered and edges > widest:
                    break
                most, offered = most - edges, level + 1
                self.open(&offers, offered, later)
                self.send(&offers, now, size, 0, edges)
                now, later, size = later, now, offers.count
                if self.own < self.hops.shape[0]:
                    size = 0
                    for i in range(offers.count):
                        slot = now[size] = ghosts[far] = now[i]
                        size, far = size + (slot < self.own), far + (slot >= self.own)
            for i in range(seed, n):
                now[size] = <local_t>seeds[i]
                size += self.is_current(&seeds[0], i)
        lists = self.lists.base
        return lists[int(now != &self.lists[0, 0]), :size].copy(), lists[2, :far], offered

    def records(self, const local_t[::1] ghosts):
        """Their offers, for their owners. Each then seems a hop further than it is, so that a later
        offer of as many hops, which may have a smaller parent, is sent too."""
        cdef uint8_t[::1] out = np.empty((ghosts.shape[0] + 1) * sizeof(Record), np.uint8)
        cdef Record *records = <Record *>&out[0]
        cdef Py_ssize_t i
        with nogil:
            for i in range(ghosts.shape[0]):
                records[i].parent, records[i].hops = self.parents[ghosts[i]], self.hops[ghosts[i]]
                self.hops[ghosts[i]] += 1
        return out.base.view(f"V{sizeof(Record)}")[:ghosts.shape[0]]

    def receive(self, const local_t[::1] vertices, arrived):
        cdef const uint8_t[::1] raw = arrived.view(np.uint8)
        cdef local_t[::1] reached = np.empty(vertices.shape[0] + 1, np.uint32)
        cdef Py_ssize_t i, count = 0, n = vertices.shape[0]
        cdef Record offer
        cdef local_t at
        with nogil:
            for i in range(n):
                if i + AHEAD < n:
                    prefetch(&self.hops[vertices[i + AHEAD]])
                    prefetch(&self.parents[vertices[i + AHEAD]])
                at, offer = vertices[i], (<const Record *>&raw[0])[i]
                if self.hops[at] >= offer.hops:
                    reached[count] = at
                    count += take(&self.hops[at], &self.parents[at], offer.hops, offer.parent)
        return reached.base[:count]

    cdef inline bint is_current(self, const uint64_t *seeds, Py_ssize_t i) noexcept nogil:
        """Whether a seed is no repeat, and has not been reached in fewer hops meanwhile."""
        return self.hops[<local_t>seeds[i]] == seeds[i] >> 32 and not (
            i and seeds[i] == seeds[i - 1]
        )

    cdef offset_t count_edges(self, const local_t *vertices, Py_ssize_t n) noexcept nogil:
        cdef offset_t total = 0
        cdef Py_ssize_t i
        for i in range(n):
            prefetch(&self.offsets[vertices[min(i + FAR, n - 1)]])
            total += self.offsets[vertices[i] + 1] - self.offsets[vertices[i]]
        return total

    cdef void open(self, Offers *offers, uint32_t level, local_t *reached) noexcept nogil:
        offers.hops, offers.parents, offers.keys = &self.hops[0], &self.parents[0], &self.keys[0]
        offers.level, offers.reached, offers.count = level, reached, 0
        offers.listed, offers.frontier = NULL, NULL

    cdef void send(
        self, Offers *offers, const local_t *rows, Py_ssize_t n, offset_t skipped, offset_t edges
    ) noexcept nogil:
        """Make offers along so many of the rows' edges, after some of the first row's."""
        if not edges:
            return
        cdef const offset_t *offsets = &self.offsets[0]
        cdef const local_t *targets = &self.targets[0]
        cdef offset_t edge, stop, safe = self.targets.shape[0] - STRIDE
        cdef Py_ssize_t i = 0, j, size = 0
        cdef local_t vertex
        for j in range(min(n, FAR)):
            prefetch(targets + offsets[rows[j]])
        while edges:
            vertex = rows[min(i + 2 * FAR, n - 1)]
            prefetch(offsets + vertex)
            vertex = rows[min(i + FAR, n - 1)]
            prefetch(targets + offsets[vertex])
            prefetch(targets + offsets[vertex + 1])
            vertex = rows[i]
            edge = offsets[vertex] + skipped
            stop = min(offsets[vertex + 1], edge + edges)
            i, skipped, edges = i + 1, 0, edges - (stop - edge)
            while edge < stop:
                if unlikely(edge > safe):
                    memcpy(&offers.targets[size], targets + edge, (stop - edge) * sizeof(local_t))
                else:
                    memcpy(&offers.targets[size], targets + edge, STRIDE * sizeof(local_t))
                prefetch(targets + min(edge + 4 * FAR, stop))
                for j in range(STRIDE):
                    offers.rows[size + j] = vertex
                size, edge = size + min(stop - edge, STRIDE), edge + STRIDE
                if unlikely(size >= BATCH):
                    flush(offers, size)
                    size = 0
        flush(offers, size)
