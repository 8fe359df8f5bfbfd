"""Distances from a batch of sources at once, and what they add up to at each vertex.

A vertex's *sums* are four numbers: the sources that reach it, their distances, the reciprocals of
those that are not 0, and the greatest distance.
"""

cimport cython
from libc.math cimport INFINITY

include "common.pxi"
include "clones.pxi"
include "lanes.pxi"

cdef enum:
    LOOKED_AT = 64  # edges for each source, in search of its fellows
    SAMPLE = 7


def nearby_order(view, const uint8_t[::1] wanted, Py_ssize_t size, Py_ssize_t filled):
    """The wanted vertices, so that each run of `size` lies close together. Other ranks have filled
    so many places of the first."""
    cdef const offset_t[::1] offsets = view.offsets
    cdef const local_t[::1] targets = view.targets
    cdef Py_ssize_t own = wanted.shape[0], count = 0, head, tail, stop, budget
    cdef uint8_t[::1] waiting = np.array(wanted)
    cdef local_t[::1] out, queue, seen_from
    cdef local_t seed, vertex, other
    cdef offset_t first, edge
    out, queue, seen_from = np.zeros((3, own + 1), np.uint32)
    with nogil:
        for seed in range(own):
            if not waiting[seed]:
                continue
            head, tail, stop = 0, 1, count + size - (count + filled) % size
            queue[0], seen_from[seed], budget = seed, seed + 1, LOOKED_AT * (stop - count)
            while head < tail and count < stop:
                vertex = out[count] = queue[head]
                head, count, waiting[vertex] = head + 1, count + waiting[vertex], 0
                first = offsets[vertex]
                for edge in range(first, min(offsets[vertex + 1], first + budget)):
                    other, budget = targets[edge], budget - 1
                    if other < own and seen_from[other] != seed + 1:
                        queue[tail], seen_from[other] = other, seed + 1
                        tail += 1
    return np.asarray(out)[:count]


@cython.final
cdef class Hops(Batch):
    """512 breadth-first searches, a bit each. A pass is a level."""

    cdef uint64_t[:, ::1] bits, sent
    cdef uint16_t[::1] known  # the bits that each vertex had when it last sent
    cdef double[:, ::1] sums
    cdef double level

    def __init__(self, view, sums):
        super().__init__(view, aligned_rows(view.plan.slots, LANES, np.uint64))
        self.bits, self.sent = self.rows, aligned_rows(self.own + 1, LANES, np.uint64)
        self.known, self.sums = np.empty(self.own, np.uint16), sums

    def begin(self, const local_t[::1] sources, Py_ssize_t lane):
        """The own sources have the lanes from this one on."""
        cdef Py_ssize_t i
        self.rows.fill(0)
        with nogil:
            self.known[:], self.level = 0, 0
            for i in range(sources.shape[0]):
                self.bits[sources[i], lane + i >> 6] = 1ULL << (lane + i & 63)
                mark(self, sources[i])

    def receive(self, const local_t[::1] vertices, const uint64_t[:, ::1] rows):
        cdef Py_ssize_t i
        with nogil:
            for i in range(vertices.shape[0]):
                unite(&self.bits[vertices[i], 0], &rows[i, 0])
                mark(self, vertices[i])

    cdef void advance(self) noexcept nogil:
        if self.count:
            order_if_long(self)
            self.count = push_bits(self, count_new_bits(self))
        self.level += 1


cdef cloned_size count_new_bits(Hops self) noexcept nogil:
    """Return how many of the listed have any. Those become the frontier, and copy their rows."""
    cdef uint64_t *bits = &self.bits[0, 0]
    cdef uint64_t *sent = &self.sent[0, 0]
    cdef double *all_sums = &self.sums[0, 0]
    cdef double *sums
    cdef local_t *listed = &self.listed[0]
    cdef local_t *frontier = &self.frontier[0]
    cdef uint16_t *known = &self.known[0]
    cdef uint8_t *marked = &self.marked[0]
    cdef double level = self.level, share = 1 / level if level else 0
    cdef Py_ssize_t i, vertex, gain, count = 0
    for i in range(self.count):
        vertex = frontier[count] = listed[i]
        gain = count_bits(bits + LANES * vertex) - known[vertex]
        marked[vertex] = 0
        if gain:
            sums = all_sums + 4 * vertex
            sums[0], sums[1] = sums[0] + gain, sums[1] + gain * level
            sums[2], sums[3] = sums[2] + gain * share, max(sums[3], level)
            memcpy(sent + LANES * count, bits + LANES * vertex, LINE)
            known[vertex] += gain
            count += 1
    return count


cdef cloned_size push_bits(Hops self, Py_ssize_t senders) noexcept nogil:
    """Return how many slots are listed."""
    cdef uint64_t *bits = &self.bits[0, 0]
    cdef const uint64_t *sent = &self.sent[0, 0]
    cdef uint8_t *marked = &self.marked[0]
    cdef local_t *listed = &self.listed[0]
    cdef local_t *frontier = &self.frontier[0]
    cdef const offset_t *offsets = &self.offsets[0]
    cdef const local_t *targets = &self.targets[0] if self.targets.shape[0] else NULL
    cdef Py_ssize_t i, slot, count = 0
    cdef offset_t edge
    for i in range(senders):
        for edge in range(offsets[frontier[i]], offsets[frontier[i] + 1]):
            slot = listed[count] = targets[edge]
            unite(bits + LANES * slot, sent + LANES * i)
            count += 1 - marked[slot]
            marked[slot] = 1
    return count


@cython.final
cdef class Distances(Batch):
    """8 searches by length. A listed vertex's *key* is the least distance that it has yet to pass
    on. In a pass about the nearest quarter send, in all their lanes."""

    cdef double[:, ::1] distances
    cdef const double[::1] lengths
    cdef double[::1] keys
    cdef Py_ssize_t stride

    def __init__(self, view, lengths):
        """Without lengths, all are 1."""
        super().__init__(view, aligned_rows(view.plan.slots, LANES, np.float64))
        self.distances, self.keys = self.rows, np.empty(self.slots)
        self.stride = lengths is not None
        self.lengths = lengths if self.stride else np.ones(1)

    def begin(self, const local_t[::1] sources, Py_ssize_t lane):
        """The own sources have the lanes from this one on."""
        cdef Py_ssize_t i
        with nogil:
            self.distances[:] = INFINITY
            for i in range(sources.shape[0]):
                self.distances[sources[i], lane + i] = self.keys[sources[i]] = 0
                mark(self, sources[i])

    def receive(self, const local_t[::1] vertices, const double[:, ::1] rows):
        cdef Py_ssize_t i
        with nogil:
            for i in range(vertices.shape[0]):
                self.offer(vertices[i], &self.distances[vertices[i], 0], &rows[i, 0], 0)

    def add_to(self, double[:, ::1] sums):
        cdef Py_ssize_t vertex, lane
        cdef double distance, count, total, shares, most
        with nogil:
            for vertex in range(self.own):
                count = total = shares = most = 0
                for lane in range(LANES):
                    distance = self.distances[vertex, lane]
                    if distance < INFINITY:
                        count, total, most = count + 1, total + distance, max(most, distance)
                        shares += 1 / distance if distance else 0
                sums[vertex, 0] += count
                sums[vertex, 1] += total
                sums[vertex, 2] += shares
                sums[vertex, 3] = max(sums[vertex, 3], most)

    cdef inline void offer(
        self, local_t slot, double *row, const double *other, double length
    ) noexcept nogil:
        cdef double key
        if any_shorter(row, other, length):
            key = shorten(row, other, length)
            self.keys[slot] = min(key, self.keys[slot] if self.marked[slot] else key)
            mark(self, slot)

    cdef double ceiling(self) noexcept nogil:
        """The second least of a few keys."""
        cdef double key, least = INFINITY, second = INFINITY
        cdef Py_ssize_t i
        for i in range(SAMPLE):
            key = self.keys[self.listed[(2 * i + 1) * self.count // (2 * SAMPLE)]]
            least, second = min(least, key), min(second, max(least, key))
        return second

    cdef void advance(self) noexcept nogil:
        cdef double[LANES] sent
        cdef Py_ssize_t i, slot, near = 0, far = 0, stride = self.stride
        cdef local_t vertex
        cdef offset_t edge
        if not self.count:
            return
        cdef double *rows = &self.distances[0, 0]
        cdef double ceiling = self.ceiling()
        order_if_long(self)
        for i in range(self.count):
            vertex = self.listed[far] = self.frontier[near] = self.listed[i]
            near += self.keys[vertex] <= ceiling
            far = i + 1 - near
        self.count = far
        for i in range(near):
            vertex = self.frontier[i]
            self.marked[vertex] = 0
            memcpy(sent, rows + LANES * <Py_ssize_t>vertex, LINE)
            for edge in range(self.offsets[vertex], self.offsets[vertex + 1]):
                slot = self.targets[edge]
                self.offer(slot, rows + LANES * slot, sent, self.lengths[edge * stride])
