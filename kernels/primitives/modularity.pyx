"""Louvain's two steps: moving vertices between communities, and merging each community."""

cimport cython

include "common.pxi"


@cython.final
cdef class Links:
    """Sums the weights of some rows' edges by the community of their targets."""

    cdef const offset_t[::1] offsets
    cdef const local_t[::1] targets
    cdef const double[::1] weights
    cdef local_t[::1] labels, touched
    cdef double[::1] sums
    cdef Py_ssize_t count

    def __init__(self, offsets, targets, weights, labels, communities):
        """`labels` numbers each slot's community, and changes as vertices move."""
        self.offsets, self.targets, self.weights, self.labels = offsets, targets, weights, labels
        self.sums, self.touched = np.zeros(communities), np.empty(communities + 1, np.uint32)

    cdef inline void fetch(self, const local_t *vertices, Py_ssize_t left) noexcept nogil:
        cdef offset_t edge, start
        if left > 12 and self.targets.shape[0]:
            prefetch(&self.offsets[vertices[12]])
            prefetch(&self.targets[0] + self.offsets[vertices[8]])
            start = self.offsets[vertices[4]]
            for edge in range(start, min(self.offsets[vertices[4] + 1], start + 32)):
                prefetch(&self.labels[self.targets[edge]])
            start = self.offsets[vertices[2]]
            for edge in range(start, min(self.offsets[vertices[2] + 1], start + 32)):
                prefetch(&self.sums[self.labels[self.targets[edge]]])

    cdef inline void add(self, local_t vertex) noexcept nogil:
        cdef offset_t edge, stop = self.offsets[vertex + 1]
        cdef Py_ssize_t count = self.count
        cdef local_t label
        cdef double weight = 1
        cdef bint is_weighted = self.weights is not None
        for edge in range(self.offsets[vertex], stop):
            if edge + 2 * AHEAD < stop:
                prefetch(&self.labels[self.targets[edge + 2 * AHEAD]])
                prefetch(&self.sums[self.labels[self.targets[edge + AHEAD]]])
            if is_weighted:
                weight = self.weights[edge]
            if unlikely(self.targets[edge] == vertex or weight == 0):
                continue
            label = self.touched[count] = self.labels[self.targets[edge]]
            count += self.sums[label] == 0
            self.sums[label] += weight
        self.count = count

    def move(
        self,
        const local_t[::1] vertices,
        const double[::1] strengths,
        double[::1] totals,
        const uint64_t[::1] ties,
        double penalty,
        uint8_t[::1] woken,
    ):
        """Move each vertex in turn to where modularity gains most, and return those that moved.

        `totals` are the communities' strengths, and the smaller of `ties` wins among equal gains.
        Flag as `woken` the neighbours in other communities of a vertex that moves.
        """
        result = np.empty(vertices.shape[0], np.uint32)
        cdef local_t[::1] movers = result
        cdef Py_ssize_t i, j, moved = 0
        cdef offset_t edge
        cdef local_t vertex, own, best, label
        cdef double cost, gain, best_gain, links
        with nogil:
            for i in range(vertices.shape[0]):
                self.fetch(&vertices[i], vertices.shape[0] - i)
                vertex = vertices[i]
                best = own = self.labels[vertex]
                self.count, cost = 0, penalty * strengths[vertex]
                self.add(vertex)
                best_gain = self.sums[own] - cost * (totals[own] - strengths[vertex])
                best_gain += 1e-12 * strengths[vertex]  # rounding must not move a vertex for ever
                for j in range(self.count):
                    if j + 8 < self.count:
                        prefetch(&totals[self.touched[j + 8]])
                    label = self.touched[j]
                    links, self.sums[label] = self.sums[label], 0
                    if links < best_gain or label == own:
                        continue
                    gain = links - cost * totals[label]
                    if gain > best_gain or (
                        gain == best_gain and best != own and ties[label] < ties[best]
                    ):
                        best, best_gain = label, gain
                if best == own:
                    continue
                totals[own] -= strengths[vertex]
                totals[best] += strengths[vertex]
                self.labels[vertex], movers[moved] = best, vertex
                moved += 1
                for edge in range(self.offsets[vertex], self.offsets[vertex + 1]):
                    woken[self.targets[edge]] |= self.labels[self.targets[edge]] != best
        return result[:moved]

    def merge(
        self, const local_t[::1] members, const offset_t[::1] starts, const double[::1] strengths
    ):
        """Return the edges between communities, given each one's own members: sources, targets and
        weights. Each community with a member gets a loop, which holds the rest of its strength."""
        cdef Py_ssize_t room = self.targets.shape[0] + members.shape[0]
        ends, sums = np.empty((2, room), np.uint32), np.empty(room)
        cdef local_t[:, ::1] out = ends
        cdef double[::1] weights = sums
        cdef Py_ssize_t community, i, count = 0
        cdef local_t label
        cdef double rest
        with nogil:
            for community in range(starts.shape[0] - 1):
                if starts[community] == starts[community + 1]:
                    continue
                self.count, rest = 0, 0
                for i in range(starts[community], starts[community + 1]):
                    self.fetch(&members[i], members.shape[0] - i)
                    self.add(members[i])
                    rest += strengths[members[i]]
                for i in range(self.count):
                    label = self.touched[i]
                    if label != community:
                        out[0, count], out[1, count] = community, label
                        weights[count] = self.sums[label]
                        rest -= self.sums[label]
                        count += 1
                    self.sums[label] = 0
                out[0, count] = out[1, count] = community
                weights[count] = max(rest, 0)
                count += 1
        return ends[0, :count], ends[1, :count], sums[:count]
