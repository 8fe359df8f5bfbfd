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
