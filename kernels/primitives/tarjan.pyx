"""Strong components by depth-first search. Source: Tarjan (1972); Pearce (2016)."""

include "common.pxi"

cdef extern from "stdint.h":
    const local_t DONE "UINT32_MAX"

cdef enum:
    NEW = 0
    BEYOND = 1

cdef struct Frame:
    local_t vertex, number
    uint32_t edge


def settle_closed(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    const int64_t[::1] colours,
    const uint8_t[::1] live_ghosts,
    uint8_t[::1] live,
    id_key_t[::1] labels,
):
    """Among the live own vertices, find the components from which no live ghost can be reached.
    Give their members the smallest label among them, and clear their flags.
    Given the slots' colours, follow only the edges within a colour."""
    cdef local_t root, vertex, target, low, number, own = live.shape[0], count = BEYOND
    cdef Py_ssize_t i, depth = 0, waiting = 0
    cdef offset_t edge, stop
    cdef bint has_colours = colours is not None
    # The lowest number that each slot is known to reach. A ghost's is below every root's, so
    # whatever reaches one waits for ever.
    cdef local_t[::1] lows = np.empty(own + live_ghosts.shape[0], np.uint32)
    cdef local_t[::1] members = np.empty(own, np.uint32)
    cdef uint32_t[:, ::1] room = np.empty((own + 1, 3), np.uint32)
    cdef Frame *path = <Frame *>&room[0, 0]
    with nogil:
        for i in range(own):
            lows[i] = NEW if live[i] else DONE
        for i in range(live_ghosts.shape[0]):
            lows[own + i] = BEYOND if live_ghosts[i] else DONE
        for root in range(own):
            if lows[root] != NEW:
                continue
            count += 1
            vertex, edge = root, offsets[root]
            low = number = lows[root] = count
            while True:
                stop = offsets[vertex + 1]
                while edge < stop:
                    target = targets[edge]
                    if has_colours and colours[target] != colours[vertex]:
                        edge += 1
                        continue
                    if lows[target] != NEW:
                        low = min(low, lows[target])
                        edge += 1
                        continue
                    lows[vertex], path[depth] = low, Frame(vertex, number, edge + 1)
                    depth, count = depth + 1, count + 1
                    vertex, edge, stop = target, offsets[target], offsets[target + 1]
                    low = number = lows[target] = count
                if low < number:
                    members[waiting] = vertex
                    waiting += 1
                else:
                    low, live[vertex] = DONE, 0
                    if unlikely(waiting and lows[members[waiting - 1]] >= number):
                        waiting = settle(
                            vertex, number, &members[0], waiting, &lows[0], &live[0], &labels[0]
                        )
                lows[vertex] = low
                if not depth:
                    break
                depth -= 1
                if depth >= AHEAD:
                    prefetch(&offsets[path[depth - AHEAD].vertex + 1])
                    prefetch(&lows[path[depth - AHEAD].vertex])
                    prefetch(&targets[path[depth - AHEAD].edge - 1])
                vertex, number, edge = path[depth].vertex, path[depth].number, path[depth].edge
                low = min(low, lows[vertex])


cdef inline Py_ssize_t settle(
    local_t root,
    local_t number,
    const local_t *members,
    Py_ssize_t waiting,
    local_t *lows,
    uint8_t *live,
    id_key_t *labels,
) noexcept nogil:
    """The last members that reach no lower number are the root's. Return how many still wait."""
    cdef Py_ssize_t i, first = waiting
    cdef id_key_t least = labels[root]
    while first and lows[members[first - 1]] >= number:
        first -= 1
        least = min(least, labels[members[first]])
    for i in range(first, waiting):
        lows[members[i]], live[members[i]], labels[members[i]] = DONE, 0, least
    labels[root] = least
    return first
