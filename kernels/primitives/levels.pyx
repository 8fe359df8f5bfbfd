"""Counting shortest paths through many narrow levels in one call, within one rank's part.

A cell is `vertex << lane_bits | lane`. Each layer's cells ascend, and lie between two `starts`.
"""

cimport cython
from libc.math cimport isinf

include "common.pxi"
include "sorting.pxi"

cdef local_t FAR = 0xFFFFFFFF


def clearances(forward, backward):
    """For each own vertex, over how many levels a search from it meets no ghost."""
    cdef const offset_t[::1] offsets = forward.offsets, in_offsets = backward.offsets
    cdef const local_t[::1] targets = forward.targets, sources = backward.targets
    cdef local_t vertex, other, own = forward.plan.vertices
    cdef local_t[::1] out = np.full(own, FAR, np.uint32), queue = np.empty(own, np.uint32)
    cdef Py_ssize_t head = 0, tail = 0
    cdef offset_t edge
    cdef bint has_ghosts = forward.plan.slots > own
    with nogil:
        for vertex in range(own * has_ghosts):
            for edge in range(offsets[vertex], offsets[vertex + 1]):
                if targets[edge] >= own:
                    out[vertex], queue[tail] = 0, vertex
                    tail += 1
                    break
        while head < tail < own:
            vertex = queue[head]
            head += 1
            for edge in range(in_offsets[vertex], in_offsets[vertex + 1]):
                other = sources[edge]
                if other < own and out[other] == FAR:
                    out[other], queue[tail] = out[vertex] + 1, other
                    tail += 1
    return np.asarray(out)


@cython.final
cdef class NarrowLevels:
    """A layer's *work* is its cells and their edges. It is narrow if that is at most `narrow`."""

    cdef const offset_t[::1] offsets
    cdef const local_t[::1] targets, clearances
    cdef local_t[::1] cells
    cdef long double[::1] paths
    # By lane and then by vertex, a cell's place among the sums of one layer. 0 is for all others.
    cdef uint32_t[:, ::1] places
    cdef long double[:, ::1] sums
    cdef uint64_t[:, ::1] found
    cdef int lane_bits
    cdef offset_t narrow

    def __init__(self, view, clearances, cells, paths, lane_bits, narrow):
        self.offsets, self.targets, self.clearances = view.offsets, view.targets, clearances
        self.cells, self.paths, self.lane_bits, self.narrow = cells, paths, lane_bits, narrow
        self.places = np.zeros((1 << lane_bits, view.plan.vertices), np.uint32)
        self.sums = np.zeros((2, narrow + 1), np.longdouble)
        self.found = np.empty((2, narrow + 1), np.uint64)

    cdef inline uint32_t *place(self, offset_t i) noexcept nogil:
        cdef local_t cell = self.cells[i]
        return &self.places[cell & (1 << self.lane_bits) - 1, cell >> self.lane_bits]

    cdef offset_t work(self, offset_t start, offset_t stop) noexcept nogil:
        """Or some of it, if that is not narrow."""
        cdef offset_t i, total = stop - start
        cdef local_t vertex
        for i in range(start, stop if total <= self.narrow else start):
            vertex = self.cells[i] >> self.lane_bits
            total += self.offsets[vertex + 1] - self.offsets[vertex]
        return total

    cpdef local_t horizon(self, offset_t start, offset_t stop) noexcept:
        """How many levels may follow a layer without an exchange, or 0 if it is not narrow."""
        cdef local_t least = FAR * (self.work(start, stop) <= self.narrow)
        while least and start < stop:
            least = min(least, self.clearances[self.cells[start] >> self.lane_bits])
            start += 1
        return least

    def costs(self, const offset_t[::1] starts, offset_t otherwise):
        """Each layer's work, if it has a horizon."""
        cdef offset_t[::1] out = np.full(starts.shape[0] - 1, otherwise, np.int64)
        cdef Py_ssize_t level
        for level in range(out.shape[0]):
            if self.horizon(starts[level], starts[level + 1]):
                out[level] = self.work(starts[level], starts[level + 1])
        return np.asarray(out)

    def forward(
        self, offset_t start, offset_t stop, uint8_t[::1] unseen, offset_t levels, offset_t budget
    ):
        """Add up to so many layers after a narrow one, until one is empty or not narrow, or the
        budget of work is spent. Return where each stops, and whether a count overflowed."""
        cdef offset_t[::1] stops = np.empty(min(levels, budget, self.cells.shape[0]) + 1, np.int64)
        cdef offset_t i, edge, count, work, level = 0
        cdef local_t vertex, lane, cell
        cdef int bits = int(self.cells.shape[0]).bit_length(), shift = self.lane_bits
        cdef uint64_t *found = &self.found[0, 0]
        cdef uint64_t *ordered
        cdef uint32_t *place
        cdef long double *sums = &self.sums[0, 0]
        cdef bint overflows = False
        with nogil:
            work = self.work(start, stop)
            while level < levels and budget > 0 and 0 < work <= self.narrow:
                count = 0
                for i in range(start, stop):
                    vertex, lane = self.cells[i] >> shift, self.cells[i] & (1 << shift) - 1
                    for edge in range(self.offsets[vertex], self.offsets[vertex + 1]):
                        cell = self.targets[edge] << shift | lane
                        place = &self.places[lane, self.targets[edge]]
                        if place[0]:
                            sums[place[0]] += self.paths[i]
                        elif unseen[cell]:
                            count += 1
                            found[count - 1], place[0] = <uint64_t>cell << 32 | count, count
                            sums[count] = self.paths[i]
                ordered = sort(found, count, &self.found[1, 0], bits)
                for i in range(count):
                    cell = self.cells[stop + i] = ordered[i] >> 32
                    self.paths[stop + i] = sums[<uint32_t>ordered[i]]
                    overflows |= isinf(self.paths[stop + i]) != 0
                    self.place(stop + i)[0], unseen[cell] = 0, 0
                start, stop, budget = stop, stop + count, budget - work
                stops[level], work = stop, self.work(start, stop)
                level += 1
        return np.asarray(stops)[:level].tolist(), overflows

    def backward(self, const offset_t[::1] starts, const long double[::1] last, double[::1] scores):
        """Given the amounts of the last of some layers, add the others' dependencies to their
        vertices' scores, and return the amounts of the first. Those others have horizons."""
        cdef Py_ssize_t level = starts.shape[0] - 2
        cdef offset_t i, edge
        cdef local_t vertex, lane
        cdef int shift = self.lane_bits
        cdef long double total
        self.sums[level & 1, 1:1 + last.shape[0]] = last
        with nogil:
            for level in range(starts.shape[0] - 3, -1, -1):
                for i in range(starts[level + 1], starts[level + 2]):
                    self.place(i)[0] = 1 + i - starts[level + 1]
                for i in range(starts[level], starts[level + 1]):
                    vertex, lane = self.cells[i] >> shift, self.cells[i] & (1 << shift) - 1
                    total = 0
                    for edge in range(self.offsets[vertex], self.offsets[vertex + 1]):
                        total += self.sums[~level & 1, self.places[lane, self.targets[edge]]]
                    scores[vertex] += <double>(self.paths[i] * total)
                    self.sums[level & 1, 1 + i - starts[level]] = 1 / self.paths[i] + total
                for i in range(starts[level + 1], starts[level + 2]):
                    self.place(i)[0] = 0
        return np.array(self.sums[0, 1:1 + starts[1] - starts[0]])
