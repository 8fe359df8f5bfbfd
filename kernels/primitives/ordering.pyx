"""An order of the vertices in which neighbours lie near each other."""

include "common.pxi"

cdef enum:
    STEP = 12  # vertices of the queue between the loads that depend on each other
    SHORT = 4  # a row of up to so many entries is copied without a branch
    BATCH = 1024  # neighbours are listed before they are looked at


def breadth_first(
    const offset_t[::1] offsets, const local_t[::1] targets, const local_t[::1] roots
):
    """Return all that the roots reach, in the order of a search from each that is still unseen."""
    cdef Py_ssize_t rows = offsets.shape[0] - 1, head = 0, tail = 0, listed, i, root
    cdef uint64_t[::1] seen = np.zeros(rows // 64 + 1, np.uint64)  # a bit a vertex
    result = np.empty(rows + 1, np.uint32)
    cdef local_t[::1] queue = result
    cdef local_t near[BATCH + SHORT]
    cdef offset_t start, stop, last = targets.shape[0] - SHORT
    with nogil:
        for root in range(roots.shape[0]):
            tail = visit(roots[root], &seen[0], &queue[0], tail)
            while head < tail:
                listed = 0
                while head < tail and listed < BATCH:
                    if head + 2 * STEP < tail:
                        for i in range(2):  # either may run on into the next line
                            prefetch(&offsets[queue[head + 2 * STEP] + i])
                            prefetch(&targets[0] + offsets[queue[head + STEP]] + i * (SHORT - 1))
                    start, stop = offsets[queue[head]], offsets[queue[head] + 1]
                    head += 1
                    if unlikely(stop - start > SHORT or start > last):
                        for i in range(start, stop):
                            tail = visit(targets[i], &seen[0], &queue[0], tail)
                    else:
                        memcpy(&near[listed], &targets[start], SHORT * sizeof(local_t))
                        listed += stop - start
                for i in range(listed):
                    tail = visit(near[i], &seen[0], &queue[0], tail)
    return result[:tail]


cdef inline Py_ssize_t visit(
    local_t vertex, uint64_t *seen, local_t *queue, Py_ssize_t tail
) noexcept nogil:
    cdef uint64_t word = seen[vertex >> 6]
    seen[vertex >> 6] = word | 1ULL << (vertex & 63)
    queue[tail] = vertex
    return tail + (~word >> (vertex & 63) & 1)
