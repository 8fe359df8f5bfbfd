"""Union-find. The root of a set is its smallest member."""

include "common.pxi"


cdef inline local_t find(local_t *parents, local_t node) noexcept nogil:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


def join(const local_t[::1] firsts, const local_t[::1] seconds, local_t[::1] parents):
    """Unite the sets of each pair."""
    cdef Py_ssize_t i, n = firsts.shape[0]
    cdef local_t a, b
    with nogil:
        for i in range(n):
            if i + 2 * AHEAD < n:
                prefetch(&parents[firsts[i + 2 * AHEAD]])
                prefetch(&parents[seconds[i + 2 * AHEAD]])
                prefetch(&parents[parents[seconds[i + AHEAD]]])
            stream(&seconds[i])
            if parents[firsts[i]] != parents[seconds[i]]:
                a, b = find(&parents[0], firsts[i]), find(&parents[0], seconds[i])
                parents[firsts[i]] = parents[seconds[i]] = parents[max(a, b)] = min(a, b)


def flatten(local_t[::1] parents):
    """Point each member at its root. No parent may be larger than its child."""
    cdef Py_ssize_t i, n = parents.shape[0]
    with nogil:
        for i in range(n):
            if i + AHEAD < n:
                prefetch(&parents[parents[i + AHEAD]])
            parents[i] = parents[parents[i]]


def number(local_t[::1] parents):
    """Replace each member's parent by its set's number. Sets count from 0, by their roots."""
    cdef Py_ssize_t i, n = parents.shape[0], sets = 0
    cdef bint is_root
    with nogil:
        for i in range(n):
            if i + AHEAD < n:
                prefetch(&parents[parents[i + AHEAD]])
            is_root = parents[i] == i
            parents[i] = sets if is_root else parents[parents[i]]
            sets += is_root


def crossing(
    const offset_t[::1] starts,
    const offset_t[::1] stops,
    const local_t[::1] targets,
    const local_t[::1] parents,
    Py_ssize_t first,
    Py_ssize_t last,
    offset_t skipped,
    offset_t most,
    Py_ssize_t room,
):
    """Return the ends of the edges that may join two sets, of which there are at most `room`.

    Of each row from `first` to `last`, the edges from number `skipped` up to `most` are read.
    """
    cdef local_t[:, ::1] ends = np.empty((2, room), np.uint32)
    cdef Py_ssize_t vertex, count = 0
    cdef offset_t edge, end = targets.shape[0] - 1
    cdef local_t parent
    with nogil:
        for vertex in range(first, last):
            parent = parents[vertex]
            for edge in range(starts[vertex] + skipped, min(stops[vertex], starts[vertex] + most)):
                if skipped:
                    prefetch(&parents[targets[min(edge + 2 * AHEAD, end)]])
                stream(&targets[edge])
                if not skipped or unlikely(parents[targets[edge]] != parent):
                    ends[0, count], ends[1, count] = vertex, targets[edge]
                    count += 1
    return ends.base[0, :count], ends.base[1, :count]


def ancestors(const local_t[::1] parents, Py_ssize_t node):
    """The node of a forest, its parent, and so on up to one whose parent is not in the array."""
    cdef Py_ssize_t i, count = 0, above = node
    while above < parents.shape[0]:
        above, count = parents[above], count + 1
    cdef local_t[::1] found = np.empty(count, np.uint32)
    for i in range(count):
        found[i], node = node, parents[node]
    return found.base
