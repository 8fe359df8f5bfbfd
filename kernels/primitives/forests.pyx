"""Spanning forests: the edges that may join one, and the flows along a forest's edges."""

include "common.pxi"
include "atomics.pxi"


def crossing(
    const offset_t[::1] offsets,
    Py_ssize_t first,
    const local_t[::1] targets,
    const value_t[::1] weights,
    double sign,
    const local_t[::1] sets,
    const local_t[::1] ranks,
    int bits,
    double most_weight,
    int64_t most_ends,
):
    """Some rows' edges between two sets, up to a given one. Without any `weights`, all weigh 1.

    Returns their weights times the sign, and their ends' ranks, with the larger in the low `bits`.
    """
    cdef Py_ssize_t row, count = 0, rows = offsets.shape[0] - 1
    cdef double[::1] found = np.empty(offsets[rows] - offsets[0])
    cdef int64_t[::1] ends = np.empty(found.shape[0], np.int64)
    cdef offset_t edge
    cdef int64_t a, b
    cdef local_t own
    cdef double weight = sign
    with nogil:
        for row in range(rows):
            own, a = sets[first + row], ranks[first + row]
            for edge in range(offsets[row], offsets[row + 1]):
                if weights.shape[0]:
                    weight = sign * weights[edge]
                if (weight <= most_weight) & (sets[targets[edge]] != own):
                    b = ranks[targets[edge]]
                    found[count], ends[count] = weight + 0.0, min(a, b) << bits | max(a, b)
                    count += (weight < most_weight) | (ends[count] <= most_ends)
    return found.base[:count], ends.base[:count]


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
