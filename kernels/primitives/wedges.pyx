"""Counting triangles in a graph whose edges each point to the later of their ends."""

include "common.pxi"

cdef enum:
    NO_SLOT = 0xFFFFFFFF


def simplify(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    Py_ssize_t slots,
    const offset_t[::1] out_degrees=None,
):
    """Return the offsets and targets without loops and repeats.

    Given how many of each row's entries are out-edges, also return whether an edge ran both ways.
    """
    cdef Py_ssize_t vertex, rows = offsets.shape[0] - 1
    cdef bint has_ways = out_degrees is not None
    starts, ends = np.zeros(rows + 1, np.int64), np.empty(targets.shape[0], np.uint32)
    flags = np.zeros(targets.shape[0] * has_ways, np.uint8)
    cdef offset_t[::1] new_offsets = starts
    cdef local_t[::1] kept = ends, places = np.empty(slots * has_ways, np.uint32)
    cdef uint8_t[::1] mutual = flags, seen = np.zeros(slots, np.uint8)
    cdef offset_t edge, count = 0, middle
    cdef local_t slot
    with nogil:
        for vertex in range(rows):
            middle = offsets[vertex] + out_degrees[vertex] if has_ways else offsets[vertex + 1]
            for edge in range(offsets[vertex], offsets[vertex + 1]):
                if edge + AHEAD < targets.shape[0]:
                    prefetch(&seen[targets[edge + AHEAD]])
                slot = targets[edge]
                if unlikely(seen[slot] or slot == vertex):
                    if seen[slot] == 1 and edge >= middle:
                        mutual[places[slot]] = 1
                    continue
                if has_ways and edge < middle:
                    places[slot] = count
                kept[count], seen[slot] = slot, 1 + (edge >= middle)
                count += 1
            for edge in range(new_offsets[vertex], count):
                seen[kept[edge]] = 0
            new_offsets[vertex + 1] = count
    return starts, ends[:count], flags[:count] if has_ways else None


def rows_by_rank(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    const local_t[::1] rows,
    const uint32_t[::1] homes,
    Py_ssize_t ranks,
):
    """Pair each row with every rank that is the home of one of its targets but the last."""
    cdef Py_ssize_t i, count = 0, room = 0
    for i in range(rows.shape[0]):
        room += min(offsets[rows[i] + 1] - offsets[rows[i]], ranks)
    result = np.empty((2, room + 1), np.uint32)
    cdef local_t[:, ::1] out = result
    cdef int64_t[::1] last_row = np.full(ranks, -1, np.int64)
    cdef offset_t edge
    with nogil:
        for i in range(rows.shape[0]):
            for edge in range(offsets[rows[i]], offsets[rows[i] + 1] - 1):
                out[0, count], out[1, count] = rows[i], homes[edge]
                count += last_row[homes[edge]] != i
                last_row[homes[edge]] = i
    return result[0, :count], result[1, :count]


def middles(const offset_t[::1] starts, local_t[::1] entries, uint8_t[::1] ways, local_t vertices):
    """Drop the entries that are no slots, in place. Return the rows' new starts, and for each entry
    that is an own vertex and not its row's last: that vertex, and its place and row in one word."""
    cdef Py_ssize_t row, count = 0, rows = starts.shape[0] - 1
    bounds = np.zeros(rows + 1, np.int64)
    own, packed = np.empty(entries.shape[0], np.uint32), np.empty(entries.shape[0], np.uint64)
    cdef offset_t[::1] new_starts = bounds
    cdef local_t[::1] out_own = own
    cdef uint64_t[::1] out_packed = packed
    cdef offset_t at, kept = 0
    cdef bint has_ways = ways is not None
    with nogil:
        for row in range(rows):
            for at in range(starts[row], starts[row + 1]):
                if has_ways:
                    ways[kept] = ways[at]
                entries[kept] = entries[at]
                kept += entries[at] != NO_SLOT
            new_starts[row + 1] = kept
            for at in range(new_starts[row], kept - 1):
                out_own[count], out_packed[count] = entries[at], <uint64_t>row << 32 | at
                count += entries[at] < vertices
    return bounds, own[:count], packed[:count]


def close(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    const uint8_t[::1] own_ways,
    const offset_t[::1] visit_starts,
    const uint64_t[::1] visits,
    const offset_t[::1] starts,
    const local_t[::1] entries,
    const uint8_t[::1] ways,
    int64_t[::1] counts,
):
    """Find each triangle at its middle vertex, in the rest of each row that `visits` it.

    Add to the counts of the middle and the last vertex, and return those of the rows. With `ways`,
    a triangle counts for a vertex as often as the opposite edge has directions.
    """
    result = np.zeros(starts.shape[0] - 1, np.int64)
    cdef int64_t[::1] row_counts = result
    cdef uint8_t[::1] marks = np.zeros(counts.shape[0], np.uint8)
    cdef uint32_t[::1] tallies = np.zeros(counts.shape[0], np.uint32)
    cdef Py_ssize_t middle
    cdef offset_t edge, visit, at, first, stop, later, for_first, for_middle
    cdef local_t slot, row
    cdef uint32_t hit
    cdef bint has_ways = ways is not None
    with nogil:
        for middle in range(offsets.shape[0] - 1):
            if visit_starts[middle] == visit_starts[middle + 1]:
                continue
            for edge in range(offsets[middle], offsets[middle + 1]):
                if edge + AHEAD < targets.shape[0]:
                    prefetch(&marks[targets[edge + AHEAD]])
                marks[targets[edge]] = own_ways[edge] if has_ways else 1
            for_middle = 0
            for visit in range(visit_starts[middle], visit_starts[middle + 1]):
                if visit + 8 < visits.shape[0]:
                    later = visits[visit + 8]
                    prefetch(&entries[<uint32_t>later + 1])
                    prefetch(&starts[(later >> 32) + 1])
                    prefetch(&row_counts[later >> 32])
                row, first = visits[visit] >> 32, <uint32_t>visits[visit]
                stop, for_first = starts[row + 1], 0
                if has_ways:
                    for at in range(first + 1, stop):
                        slot = entries[at]
                        hit = marks[slot] != 0
                        for_first += marks[slot]
                        for_middle += hit * ways[at]
                        tallies[slot * hit] += hit * ways[first]
                else:
                    for at in range(first + 1, stop):
                        slot = entries[at]
                        hit = marks[slot]
                        for_first += hit
                        tallies[slot * hit] += hit  # a miss stays in one cache line
                    for_middle += for_first
                row_counts[row] += for_first
            counts[middle] += for_middle
            for edge in range(offsets[middle], offsets[middle + 1]):
                slot = targets[edge]
                marks[slot] = 0
                if for_middle and unlikely(tallies[slot] >> 30):
                    counts[slot] += tallies[slot]
                    tallies[slot] = 0
        for at in range(counts.shape[0]):
            counts[at] += tallies[at]
    return result
