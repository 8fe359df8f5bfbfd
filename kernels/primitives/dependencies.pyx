"""Brandes' two passes for a batch of sources, once their distances are known.

An edge is *tight* in a lane if it lies on a shortest path. A slot's row has two halves: the numbers
of its paths, and of the tight edges along which it has yet to hear. With none of those left, it is
*visited* in that lane. The way back undoes the visits, and puts in the second half what each path
to the vertex earns.
"""

cimport cython
from libc.math cimport INFINITY

include "common.pxi"
include "clones.pxi"
include "lanes.pxi"

ctypedef fused count_t:
    double
    long double

# A source counts as so many paths, which nearly doubles the range of a double.
cdef double UNIT = 2.0 ** -900
cdef double[LANES] ZEROS = np.zeros(LANES)
cdef double[1 << LANES][LANES] ONES = (np.arange(1 << LANES)[:, None] >> np.arange(LANES)) & 1

cdef enum:
    CHUNK = 256  # edges of a row that are sifted at once


@cython.final
cdef class Dependencies(Batch):
    cdef void *counts
    cdef bint is_long, has_shares, by_edge
    cdef const double[::1] shares
    cdef double[::1] scores
    cdef uint8_t[::1] tight, visit_lanes, is_put_off
    cdef Py_ssize_t put_off  # vertices, which `frontier` lists
    cdef local_t[::1] visited
    cdef Py_ssize_t[LANES] sources
    cdef readonly Py_ssize_t visits
    cdef readonly Py_ssize_t unvisited  # pairs of an own vertex and a lane that reaches it

    def __init__(self, view, shares, scores, by_edge, dtype):
        """An edge stands for its share of a path, or without `shares` for a whole one."""
        super().__init__(view, aligned_rows(view.plan.slots, 2 * LANES, dtype))
        self.counts, self.is_long = <void *><size_t>self.rows.ctypes.data, dtype != np.float64
        self.shares, self.has_shares = shares, shares is not None
        self.scores, self.by_edge = scores, by_edge
        self.tight = np.empty(len(view.targets), np.uint8)
        self.is_put_off = np.zeros(self.own, np.uint8)
        self.visited = np.empty(LANES * self.own, np.uint32)
        self.visit_lanes = np.empty(LANES * self.own, np.uint8)

    def begin(
        self,
        const local_t[::1] sources,
        Py_ssize_t lane,
        const double[:, ::1] distances,
        const double[::1] lengths,
    ):
        """Find the tight edges. Then all ghosts are to be sent, before the first pass."""
        cdef Py_ssize_t i
        self.rows.fill(0)
        self.visits = self.unvisited = 0
        for i in range(LANES):
            self.sources[i] = -1
        for i in range(sources.shape[0]):
            self.sources[lane + i] = sources[i]
            mark(self, sources[i])
        with nogil:
            if self.is_long:
                link(self, <long double *>self.counts, distances, lengths)
            else:
                link(self, <double *>self.counts, distances, lengths)
            self.ghost_count = self.slots - self.own
            for i in range(self.ghost_count):
                self.ghosts[i] = self.own + i

    def send(self):
        ghosts, rows = Batch.send(self)
        self.rows[ghosts] = 0
        return ghosts, rows

    def receive(self, const local_t[::1] vertices, const count_t[:, ::1] rows):
        cdef count_t *counts = <count_t *>self.counts
        cdef Py_ssize_t i, j
        with nogil:
            for i in range(vertices.shape[0]):
                for j in range(2 * LANES):
                    counts[2 * LANES * <Py_ssize_t>vertices[i] + j] += rows[i, j]
                mark(self, vertices[i])

    cdef void advance(self) noexcept nogil:
        while self.is_long and visit(self, <long double *>self.counts):
            pass
        while not self.is_long and visit(self, <double *>self.counts):
            pass

    def undo(self, Py_ssize_t kept):
        """Add to the scores for all visits but so many."""
        with nogil:
            if self.is_long:
                undo(self, <long double *>self.counts, kept)
            else:
                undo(self, <double *>self.counts, kept)


cdef inline void add(count_t *row, const count_t *values, int lanes) noexcept nogil:
    cdef count_t[LANES] sums  # which cannot overlap the row, so this compiles to vectors
    cdef int lane
    for lane in range(LANES):
        sums[lane] = row[lane] + values[lane] * ONES[lanes][lane]
    for lane in range(LANES):
        row[lane] = sums[lane]


cdef cloned_size link(
    Dependencies self, count_t *counts, const double[:, ::1] distances, const double[::1] lengths
) noexcept nogil:
    cdef count_t[LANES] ones, less
    cdef double[LANES] ours, far
    cdef Py_ssize_t vertex, slot, lane
    cdef offset_t edge
    cdef int reached, lanes
    cdef bint has_lengths = lengths is not None
    for lane in range(LANES):
        ones[lane], less[lane], far[lane] = 1, -1, INFINITY
        if self.sources[lane] >= 0:
            counts[2 * LANES * self.sources[lane] + lane] = UNIT
    for vertex in range(self.own):
        memcpy(ours, &distances[vertex, 0], LINE)
        reached = ties(ours, far, 0) ^ 255
        add(counts + 2 * LANES * vertex + LANES, less, reached ^ 255)
        self.unvisited += lane_count(reached)
        for edge in range(self.offsets[vertex], self.offsets[vertex + 1] if reached else 0):
            slot = self.targets[edge]
            lanes = ties(&distances[slot, 0], ours, lengths[edge] if has_lengths else 1)
            lanes = self.tight[edge] = lanes & reached * (slot != vertex)
            if lanes:
                add(counts + 2 * LANES * slot + LANES, ones, lanes)


cdef inline int lane_count(uint64_t lanes) noexcept nogil:
    return (lanes * 0x08040201 >> 3 & 0x11111111) * 0x11111111 >> 28 & 15


cdef inline int sift(
    const uint8_t *tight, offset_t start, offset_t stop, int lanes, offset_t *found
) noexcept nogil:
    """List the edges of a chunk that are tight in any of the lanes."""
    cdef offset_t edge
    cdef int count = 0
    for edge in range(start, min(stop, start + CHUNK)):
        found[count] = edge
        count += tight[edge] & lanes != 0
    return count


cdef inline int lanes_at(const count_t *row, double value) noexcept nogil:
    cdef int lane, lanes = 0
    if count_t is double:
        return ties(row, ZEROS, value)
    else:
        for lane in range(LANES):
            lanes |= (row[lane] == value) << lane
        return lanes


cdef inline void enter(Dependencies self, count_t *row, local_t vertex, int lanes) noexcept nogil:
    cdef count_t[LANES] less = [-1, -1, -1, -1, -1, -1, -1, -1]
    add(row + LANES, less, lanes)
    self.visited[self.visits], self.visit_lanes[self.visits] = vertex, lanes
    self.unvisited -= lane_count(lanes)
    self.visits += 1


cdef cloned_size visit(Dependencies self, count_t *counts) noexcept nogil:
    """One pass, which returns its number of visits. So that the lanes share a visit, a vertex that
    is ready in only some is put off until nothing else can be done."""
    cdef count_t[LANES] paths, sent
    cdef count_t[LANES] less = [-1, -1, -1, -1, -1, -1, -1, -1]
    cdef count_t *row
    cdef offset_t[CHUNK] found
    cdef offset_t start, stop, edge
    cdef Py_ssize_t i, j, slot, vertex, first = self.visits
    cdef int lane, ready
    for i in range(self.count):
        vertex = self.listed[i]
        if vertex >= self.own:
            self.ghosts[self.ghost_count] = vertex
            self.ghost_count += 1
            continue
        self.marked[vertex], row = 0, counts + 2 * LANES * vertex
        ready = lanes_at(row + LANES, 0)
        if ready and ready | lanes_at(row + LANES, -1) == 255:
            enter(self, row, vertex, ready)
        elif ready:
            self.frontier[self.put_off] = vertex
            self.put_off += 1 - self.is_put_off[vertex]
            self.is_put_off[vertex] = 1
    self.count = 0
    if self.visits == first:
        for i in range(self.put_off):
            vertex = self.frontier[i]
            self.is_put_off[vertex], row = 0, counts + 2 * LANES * vertex
            ready = lanes_at(row + LANES, 0)
            if ready:
                enter(self, row, vertex, ready)
        self.put_off = 0
    for i in range(first, self.visits):
        vertex, ready = self.visited[i], self.visit_lanes[i]
        start, stop = self.offsets[vertex], self.offsets[vertex + 1]
        memcpy(paths, counts + 2 * LANES * vertex, sizeof(paths))
        while start < stop:
            for j in range(sift(&self.tight[0], start, stop, ready, found)):
                edge = found[j]
                slot = self.targets[edge]
                for lane in range(LANES):
                    sent[lane] = paths[lane] * self.shares[edge] if self.has_shares else paths[lane]
                add(counts + 2 * LANES * slot, sent, self.tight[edge] & ready)
                add(counts + 2 * LANES * slot + LANES, less, self.tight[edge] & ready)
                mark(self, slot)
            start += CHUNK
    return self.visits - first


cdef cloned_size undo(Dependencies self, count_t *counts, Py_ssize_t kept) noexcept nogil:
    cdef count_t[LANES] earned, more
    cdef count_t *row
    cdef count_t *far
    cdef count_t gain, share
    cdef offset_t[CHUNK] found
    cdef offset_t start, stop, edge
    cdef Py_ssize_t i, j, vertex
    cdef int lane, lanes
    for i in range(self.visits - 1, kept - 1, -1):
        vertex, lanes = self.visited[i], self.visit_lanes[i]
        start, stop = self.offsets[vertex], self.offsets[vertex + 1]
        row = counts + 2 * LANES * vertex
        for lane in range(LANES):
            earned[lane] = 0
        while start < stop:
            for j in range(sift(&self.tight[0], start, stop, lanes, found)):
                edge = found[j]
                far = counts + 2 * LANES * <Py_ssize_t>self.targets[edge] + LANES
                share = self.shares[edge] if self.has_shares else 1
                for lane in range(LANES):
                    more[lane] = far[lane] * share * ONES[self.tight[edge] & lanes][lane]
                for lane in range(LANES):
                    earned[lane] += more[lane]
                if self.by_edge:
                    for lane in range(LANES):
                        more[lane] *= row[lane]
                    gain = (more[0] + more[2]) + (more[4] + more[6])
                    self.scores[edge] += gain + ((more[1] + more[3]) + (more[5] + more[7]))
            start += CHUNK
        gain = 0
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            if self.sources[lane] != vertex:
                gain += row[lane] * earned[lane]
            row[LANES + lane] = 1 / row[lane] + earned[lane]
        if not self.by_edge:
            self.scores[vertex] += gain
    self.visits = kept
