"""Spanning forests: each set's lightest edge, and the flows along a forest's edges."""

cimport cython

include "common.pxi"
include "atomics.pxi"

cdef enum:
    CHUNK = 512  # edges that are sifted before they are offered

ctypedef struct choice_t:
    double weight
    uint64_t ends  # the places of the two in the order of the keys, the smaller in the upper half
    local_t other  # the set that it leads to
    uint8_t lock

CHOICE = np.dtype([("weight", "f8"), ("ends", "u8"), ("other", "u4"), ("lock", "u1")], align=True)


cdef inline void offer(choice_t *to, double weight, uint64_t ends, local_t other) noexcept nogil:
    """A choice only gets better, so most offers are turned down without its lock."""
    if weight > to.weight or (weight == to.weight and peek(&to.lock) == 0 and ends >= to.ends):
        return
    lock(&to.lock)
    if weight < to.weight or (weight == to.weight and ends < to.ends):
        to.weight, to.ends, to.other = weight, ends, other
    unlock(&to.lock, 0)


def clear(choice_t[::1] choices, local_t first):
    """Let each of these sets choose itself, at no finite weight."""
    cdef Py_ssize_t i
    cdef double never = np.inf
    with nogil:
        for i in range(choices.shape[0]):
            choices[i].weight, choices[i].ends = never, 0
            choices[i].other, choices[i].lock = first + i, 0


@cython.final
cdef class LiveEdges:
    """Those of a run of edges whose ends were in two sets when last seen."""

    cdef const local_t[::1] targets
    cdef const double[::1] weights
    cdef local_t[::1] sources, places
    cdef Py_ssize_t count

    def __init__(self, sources, targets, weights):
        self.sources, self.targets, self.weights = sources, targets, weights
        self.count, self.places = len(sources), np.arange(len(sources), dtype=np.uint32)

    def choose(self, const local_t[::1] sets, const local_t[::1] ranks, choice_t[::1] choices):
        """Offer each edge to the sets at both its ends. Return how many are left."""
        cdef local_t far[CHUNK + AHEAD]
        cdef local_t source, place, near
        cdef Py_ssize_t i, chunk, first, start, kept = 0
        cdef uint64_t a, b, ends
        cdef double weight = 1
        cdef bint is_weighted = self.weights is not None
        with nogil:
            for chunk in range((self.count + CHUNK - 1) // CHUNK):
                first, start = kept, chunk * CHUNK
                for i in range(start, min(start + CHUNK, self.count)):
                    source, place = self.sources[i], self.places[i]
                    self.sources[kept], self.places[kept] = source, place
                    far[kept - first] = sets[self.targets[place]]
                    kept += far[kept - first] != sets[source]
                for i in range(first, kept):
                    prefetch(&choices[far[min(i + AHEAD, kept - 1) - first]])
                    source, place = self.sources[i], self.places[i]
                    near = sets[source]
                    if is_weighted:
                        weight = self.weights[place]
                    if weight <= max(choices[near].weight, choices[far[i - first]].weight):
                        a, b = ranks[source], ranks[self.targets[place]]
                        ends = min(a, b) << 32 | max(a, b)
                        offer(&choices[near], weight, ends, far[i - first])
                        offer(&choices[far[i - first]], weight, ends, near)
            self.count = kept
        return kept


cdef inline int64_t flow(id_key_t source, id_key_t target) noexcept nogil:
    """A hash of an edge, which is its reverse's negative, and 0 only for a loop."""
    cdef uint64_t amount = mix(mix(min(source, target)) + <uint64_t>max(source, target)) | 1
    return amount * <uint64_t>((source < target) - (source > target))


def flows(const id_key_t[::1] sources, const id_key_t[::1] targets):
    cdef int64_t[::1] out = np.empty(sources.shape[0], np.int64)
    cdef Py_ssize_t i
    with nogil:
        for i in range(sources.shape[0]):
            out[i] = flow(sources[i], targets[i])
    return out.base


def add_flows(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    const id_key_t[::1] keys,
    Py_ssize_t first,
    Py_ssize_t[::1] outflows,
):
    """Add what leaves each end of some rows' edges, modulo 2^64."""
    cdef Py_ssize_t row, last = targets.shape[0] - 1
    cdef offset_t edge
    cdef uint64_t amount, total
    with nogil:
        for row in range(offsets.shape[0] - 1):
            total = 0
            for edge in range(offsets[row], offsets[row + 1]):
                prefetch(&keys[targets[min(edge + AHEAD, last)]])
                prefetch(&outflows[targets[min(edge + AHEAD, last)]])
                amount = flow(keys[first + row], keys[targets[edge]])
                total += amount
                reserve(&outflows[targets[edge]], -amount)
            reserve(&outflows[first + row], total)


ctypedef struct node_t:
    uint64_t total
    local_t degree
    local_t edges  # the exclusive or of their numbers, which for a leaf is its edge


def side_sums(const local_t[::1] firsts, const local_t[::1] seconds, const int64_t[::1] values):
    """For each edge of a forest, the sum of the values on its first end's side, modulo 2^64.

    The values of each tree add up to 0.
    """
    cdef uint64_t[::1] words = np.zeros(2 * values.shape[0] + 1, np.uint64)
    cdef int64_t[::1] sums = np.empty(firsts.shape[0], np.int64)
    cdef local_t[::1] leaves = np.empty(values.shape[0] + 1, np.uint32)
    cdef node_t *nodes = <node_t *>&words[0]
    cdef Py_ssize_t i, count = 0, done = 0
    cdef local_t leaf, edge, other
    with nogil:
        for i in range(firsts.shape[0]):
            nodes[firsts[i]].degree += 1
            nodes[firsts[i]].edges ^= i
            nodes[seconds[i]].degree += 1
            nodes[seconds[i]].edges ^= i
        for i in range(values.shape[0]):
            nodes[i].total, leaves[count] = values[i], i
            count += nodes[i].degree == 1
        while done < count:
            leaf, done = leaves[done], done + 1
            if nodes[leaf].degree:
                edge = nodes[leaf].edges
                other = firsts[edge] ^ seconds[edge] ^ leaf
                sums[edge] = nodes[leaf].total * <uint64_t>(2 * (firsts[edge] == leaf) - 1)
                nodes[other].total += nodes[leaf].total
                nodes[other].edges ^= edge
                nodes[other].degree -= 1
                leaves[count] = other
                count += nodes[other].degree == 1
    return sums.base
