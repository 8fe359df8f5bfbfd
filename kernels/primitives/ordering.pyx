"""An order of the vertices in which neighbours lie near each other."""

include "common.pxi"

cdef enum:
    STEP = 12  # vertices of the queue between the loads that depend on each other
    SHORT = 4  # a row of up to so many entries is copied without a branch
    PATCH = 32  # vertices across, and levels deep
    BATCH = 1024  # neighbours are listed before they are looked at


def breadth_first(
    const offset_t[::1] offsets, const local_t[::1] targets, const local_t[::1] roots
):
    """Return all that the roots reach, in the order of a search from each that is still unseen.

    Also return each one's *patch*: PATCH vertices in a row of a level, and all that the search
    reaches from them within PATCH levels.
    """
    cdef Py_ssize_t rows = offsets.shape[0] - 1, head = 0, tail = 0, listed, i, root, end, level
    cdef uint64_t[::1] seen = np.zeros(rows // 64 + 1, np.uint64)  # a bit a vertex
    result = np.empty(rows + 1, np.uint32)
    cdef local_t[::1] queue = result
    cdef local_t[::1] patches = np.empty(rows + 1, np.uint32)
    cdef local_t near[BATCH + SHORT]
    cdef local_t theirs[BATCH + SHORT]
    cdef offset_t start, stop, last = targets.shape[0] - SHORT
    with nogil:
        for root in range(roots.shape[0]):
            tail = end = visit(roots[root], &seen[0], &queue[0], tail)
            level = 0
            while head < tail:
                if head == end:
                    end, level = tail, level + 1
                listed = 0
                while head < end and listed < BATCH:
                    if level % PATCH == 0:
                        patches[head] = head // PATCH
                    if head + 2 * STEP < tail:
                        for i in range(2):  # either may run on into the next line
                            prefetch(&offsets[queue[head + 2 * STEP] + i])
                            prefetch(&targets[0] + offsets[queue[head + STEP]] + i * (SHORT - 1))
                    start, stop = offsets[queue[head]], offsets[queue[head] + 1]
                    head += 1
                    if unlikely(stop - start > SHORT or start > last):
                        for i in range(start, stop):
                            patches[tail] = patches[head - 1]
                            tail = visit(targets[i], &seen[0], &queue[0], tail)
                    else:
                        memcpy(&near[listed], &targets[start], SHORT * sizeof(local_t))
                        for i in range(SHORT):
                            theirs[listed + i] = patches[head - 1]
                        listed += stop - start
                for i in range(listed):
                    patches[tail] = theirs[i]
                    tail = visit(near[i], &seen[0], &queue[0], tail)
    return result[:tail], patches.base[:tail]


cdef inline Py_ssize_t visit(
    local_t vertex, uint64_t *seen, local_t *queue, Py_ssize_t tail
) noexcept nogil:
    cdef uint64_t word = seen[vertex >> 6]
    seen[vertex >> 6] = word | 1ULL << (vertex & 63)
    queue[tail] = vertex
    return tail + (~word >> (vertex & 63) & 1)
