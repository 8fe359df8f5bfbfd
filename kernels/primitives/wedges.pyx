"""Counting triangles in a graph whose edges each point to the later of their ends."""

include "common.pxi"

cdef enum:
    PAGE = 64  # slots


def rows_by_rank(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    const uint32_t[::1] owners,
    Py_ssize_t ranks,
    const local_t[::1] rows,
):
    """Pair each row with every rank that owns one of its targets but the last."""
    cdef Py_ssize_t i, count = 0, room = 0
    with nogil:
        for i in range(rows.shape[0]):
            room += min(offsets[rows[i] + 1] - offsets[rows[i]], ranks)
    cdef local_t[:, ::1] out = np.empty((2, room + 1), np.uint32)
    cdef int64_t[::1] last_row = np.full(ranks, -1, np.int64)
    cdef offset_t edge
    cdef uint32_t owner
    with nogil:
        for i in range(rows.shape[0]):
            room = count + ranks
            for edge in range(offsets[rows[i]], offsets[rows[i] + 1] - 1):
                owner = owners[targets[edge]]
                out[0, count], out[1, count] = rows[i], owner
                count += last_row[owner] != i
                last_row[owner] = i
                if count == room:
                    break
    return np.asarray(out)[0, :count], np.asarray(out)[1, :count]


def middles(const offset_t[::1] starts, const local_t[::1] entries, local_t vertices):
    """For each entry that is an own vertex and not its row's last, return that vertex, and a
    *visit*: the entry's place and its row's end, in one word."""
    cdef Py_ssize_t row, count = 0, rows = starts.shape[0] - 1
    cdef local_t[::1] own = np.empty(starts[rows] - starts[0], np.uint32)
    cdef uint64_t[::1] visits = np.empty(own.shape[0], np.uint64)
    cdef offset_t at
    with nogil:
        for row in range(rows):
            for at in range(starts[row], starts[row + 1] - 1):
                own[count], visits[count] = entries[at], <uint64_t>starts[row + 1] << 32 | at
                count += entries[at] < vertices
    return np.asarray(own)[:count], np.asarray(visits)[:count]


def close(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    const uint8_t[::1] own_ways,
    const offset_t[::1] visit_starts,
    const uint64_t[::1] visits,
    const local_t[::1] entries,
    const uint8_t[::1] ways,
    rows,
    Py_ssize_t longest,
    uint32_t[::1] for_firsts,
    int64_t[::1] for_middles,
    uint32_t[::1] for_lasts,
):
    """Find the triangles whose middle vertex is in a slice of rows, in the rest of each visit.

    Add them up for each visit's entry, each middle vertex, and each edge from it to a last vertex.
    With `ways`, a triangle counts for a vertex as often as the opposite edge has directions.
    No row is over `longest`. An entry that is no slot is the number of slots.
    """
    cdef Py_ssize_t middle, start = rows.start, stop = rows.stop
    # The middle's targets each have a cell, which is found through a table of pages. Its lowest two
    # bits hold the edge's ways, and the others count. All other slots lead to cells that stay 0.
    cdef uint32_t[::1] pages = np.zeros(for_middles.shape[0] // PAGE + 1, np.uint32)
    cdef uint64_t[::1] cells = np.zeros(PAGE * (longest + 1), np.uint64)
    cdef offset_t edge, visit, at, first
    cdef uint64_t slot, used, hit, step, for_first, for_middle
    cdef uint64_t *cell
    cdef bint has_ways = ways is not None
    with nogil:
        for middle in range(start, stop):
            if visit_starts[middle] == visit_starts[middle + 1]:
                continue
            used = for_middle = 0
            for edge in range(offsets[middle], offsets[middle + 1]):
                if edge + AHEAD < targets.shape[0]:
                    prefetch(&pages[targets[edge + AHEAD] // PAGE])
                slot = targets[edge]
                used += PAGE * (pages[slot // PAGE] == 0)
                pages[slot // PAGE] = pages[slot // PAGE] or used
                cells[pages[slot // PAGE] + slot % PAGE] = own_ways[edge] if has_ways else 1
            for visit in range(visit_starts[middle], visit_starts[middle + 1]):
                if visit + 8 < visits.shape[0]:
                    prefetch(&entries[<uint32_t>visits[visit + 8] + 1])
                    prefetch(&for_firsts[<uint32_t>visits[visit + 8]])
                first, for_first = <uint32_t>visits[visit], 0
                step = 4 * ways[first] if has_ways else 0
                for at in range(first + 1, <offset_t>(visits[visit] >> 32)):
                    slot = entries[at]
                    cell = &cells[pages[slot // PAGE] + slot % PAGE]
                    hit = cell[0] & 3
                    for_first += hit
                    if has_ways:
                        hit = -<uint64_t>(hit != 0)
                        cell[0] += hit & step
                        for_middle += hit & ways[at]
                    else:
                        cell[0] += 4 * hit
                for_firsts[first] = for_first
                for_middle += 0 if has_ways else for_first
            for_middles[middle] += for_middle
            for edge in range(offsets[middle], offsets[middle + 1]):
                cell = &cells[pages[targets[edge] // PAGE] + targets[edge] % PAGE]
                for_lasts[edge] += cell[0] >> 2
                cell[0] = 0
            for edge in range(offsets[middle], offsets[middle + 1]):
                pages[targets[edge] // PAGE] = 0
