"""Going on from a small frontier through a rank's own vertices, without a barrier."""

include "common.pxi"


cdef inline bint wakes(
    int64_t *value, uint8_t *flag, int combiner, int64_t floor, int64_t message
) noexcept nogil:
    cdef int64_t old = value[0]
    if combiner != SUM:
        value[0] = combined(combiner, old, message)
        return value[0] != old
    value[0] = old - message
    flag[0] = value[0] > floor
    return value[0] <= floor


def hear(
    int64_t[::1] values,
    uint8_t[::1] mask,
    int combiner,
    int64_t floor,
    const local_t[::1] vertices,
    const int64_t[::1] messages,
):
    """Give each vertex its message, and return those that wake."""
    cdef local_t[::1] woken = np.empty(vertices.shape[0] + 1, np.uint32)
    cdef Py_ssize_t i, count = 0
    cdef local_t vertex
    with nogil:
        for i in range(vertices.shape[0]):
            vertex = woken[count] = vertices[i]
            count += wakes(&values[vertex], &mask[vertex], combiner, floor, messages[i])
    return woken.base[:count]


def run(
    const offset_t[::1] starts,
    const offset_t[::1] stops,
    const local_t[::1] targets,
    int64_t[::1] values,
    uint8_t[::1] mask,
    uint8_t[::1] waits,
    int combiner,
    int64_t floor,
    const local_t[::1] frontier,
    local_t[::1] queue,
    offset_t widest,
):
    """Let the frontier send, then those that it wakes, by the rules of `Propagator.cascade`.

    Stop when those that wait have over `widest` edges, or as many edges were followed as `queue`
    has room for. A vertex with an edge to a ghost is left waiting. `waits` is all 0, before and
    after. Return the frontier with all that were woken, and those that still wait.
    """
    cdef Py_ssize_t head, tail = frontier.shape[0], kept = 0, own = values.shape[0]
    cdef offset_t edge, length, waiting = 0, room = queue.shape[0] - tail
    cdef bint has_ghosts = waits.shape[0] > own
    cdef local_t vertex, target, last
    cdef int64_t value
    with nogil:
        for head in range(tail):
            vertex = queue[head] = frontier[head]
            waits[vertex], waiting = 1, waiting + stops[vertex] - starts[vertex]
        head = 0
        while head < tail and waiting <= widest:
            if head + 8 < tail and waiting:
                prefetch(&targets[0] + starts[queue[head + 8]])
                for edge in range(starts[queue[head + 4]], stops[queue[head + 4]]):
                    prefetch(&values[0] + targets[edge])
                    prefetch(&mask[0] + targets[edge])
            vertex, last = queue[head], 0
            length = stops[vertex] - starts[vertex]
            if length > room:
                break
            head, room, waiting = head + 1, room - length, waiting - length
            for edge in range(starts[vertex], stops[vertex] if has_ghosts else 0):
                last = max(last, targets[edge])
            if last >= own:
                continue
            waits[vertex], value = 0, 1 if combiner == SUM else values[vertex]
            for edge in range(starts[vertex], stops[vertex]):
                target = targets[edge]
                if (
                    mask[target]
                    and wakes(&values[target], &mask[target], combiner, floor, value)
                    and not waits[target]
                ):
                    waits[target], queue[tail], tail = 1, target, tail + 1
                    waiting += stops[target] - starts[target]
    woken = queue.base[:tail].copy()
    with nogil:
        for head in range(tail):
            vertex = queue[kept] = queue[head]
            kept, waits[vertex] = kept + waits[vertex], 0
    return woken, np.sort(queue.base[:kept])
