"""Counting triangles in a graph whose sorted rows each hold a vertex's later neighbours.

A triangle has a first, a middle and a last vertex. Each entry of the first's row is a middle, whose
own row is intersected with the rest of that row. Threads add whole numbers to the counts atomically.
"""

cimport cython

include "common.pxi"

cdef extern from *:
    """
    static inline void add_to(int64_t *count, int64_t amount) {
        __atomic_fetch_add(count, amount, __ATOMIC_RELAXED);
    }

    /* Every processor's vectors hold four entries. */
    typedef int32_t four __attribute__((vector_size(16), aligned(4), may_alias));

    static inline int32_t meet(const uint32_t *some, int32_t n, const uint32_t *row, int32_t m,
                               int32_t *hits) {
        four total = {0}, places = {0, 1, 2, 3};
        for (int32_t i = 0; i < n; i += 8) {
            four a = *(four *)(some + i), b = *(four *)(some + i + 4), in_a = {0}, in_b = {0};
            for (int32_t j = 0; j < m; j += 4)
                for (int32_t k = j; k < j + 4; k++) {  /* a fixed length never mispredicts */
                    int32_t slot = row[k < m ? k : j];
                    in_a |= a == slot, in_b |= b == slot;
                }
            in_a &= places < n - i, in_b &= places < n - i - 4;
            *(four *)(hits + i) -= in_a, *(four *)(hits + i + 4) -= in_b;
            total -= in_a + in_b;
        }
        return total[0] + total[1] + total[2] + total[3];
    }
    """
    void add_to(int64_t *count, int64_t amount) noexcept nogil
    # Add 1 to the hits of those of `some` that are in the row, and return how many they are.
    # Both `some` and `hits` need room for 7 more.
    int32_t meet(
        const local_t *some, int32_t n, const local_t *row, int32_t m, int32_t *hits
    ) noexcept nogil

cdef enum:
    PAGE = 64  # slots
    SHORT = 32  # entries of a row, up to which all pairs are compared
    BATCH = 1024  # entries of short rows, whose middles' rows are fetched ahead
    ROOM = BATCH + 2 * SHORT

cdef struct Wedge:
    local_t middle
    uint16_t at, stop  # in the batch: the middle, and the end of its first's row
    uint64_t visit  # the first's row, and the middle's place among the entries

cdef struct Batch:
    Py_ssize_t size, wedge_count
    Wedge wedges[ROOM]
    local_t slots[ROOM]  # each row's entries, and then a place for its first vertex
    int32_t hits[ROOM]
    int64_t *counts[ROOM]


@cython.final
cdef class Rows:
    """Rows of first vertices, with each one's count. `ways`, if given, are those of the entries."""

    cdef const uint32_t[::1] starts
    cdef const local_t[::1] entries
    cdef const uint8_t[::1] ways
    cdef int64_t[::1] counts

    def __init__(self, starts, entries, ways, counts):
        self.starts, self.entries, self.ways, self.counts = starts, entries, ways, counts


def rows_by_rank(Rows own, const offset_t[::1] slot_starts, const local_t[::1] rows):
    """Pair each row with every other rank that owns one of its entries but the last."""
    cdef Py_ssize_t i, at, rank, half, left, count = 0, room = 0, ranks = slot_starts.shape[0] - 1
    with nogil:
        for i in range(rows.shape[0]):
            room += min(own.starts[rows[i] + 1] - own.starts[rows[i]], ranks)
    cdef local_t[:, ::1] out = np.empty((2, room + 1), np.uint32)
    cdef int64_t[::1] last_row = np.full(ranks, -1, np.int64)
    cdef bint is_ghost
    with nogil:
        for i in range(rows.shape[0]):
            room = count + ranks - 1
            for at in range(own.starts[rows[i]], own.starts[rows[i] + 1] - 1):
                rank, left, is_ghost = 0, ranks, own.entries[at] >= slot_starts[0]
                while left > 1:
                    half = left >> 1
                    rank += half * (slot_starts[rank + half] <= own.entries[at])
                    left -= half
                out[0, count], out[1, count] = rows[i], rank
                count += is_ghost & (last_row[rank] != i)
                last_row[rank] = i if is_ghost else last_row[rank]
                if count == room:
                    break
    return np.asarray(out)[0, :count], np.asarray(out)[1, :count]


def close_short(Rows own, Rows firsts, const local_t[::1] rows):
    """Of the triangles of some rows, count those whose first and middle both have short rows.

    Return the other own middles, and a *visit* for each. Also return the rows that have a middle
    on another rank.
    """
    cdef Py_ssize_t i, at, start, stop, room = 0, kept = 0, count = 0, crossings = 0
    cdef local_t row, slot, vertices = own.starts.shape[0] - 1
    cdef local_t[::1] busy = np.empty(rows.shape[0], np.uint32)
    with nogil:
        for i in range(rows.shape[0]):
            busy[kept], stop = rows[i], firsts.starts[rows[i] + 1] - firsts.starts[rows[i]]
            kept += stop > 1
            room += stop
    cdef local_t[::1] middles = np.empty(room + 1, np.uint32)
    cdef uint64_t[::1] visits = np.empty(room + 1, np.uint64)
    cdef Py_ssize_t short = SHORT * (own.ways is None), own_middles
    cdef Batch batch
    cdef Wedge *wedge
    batch.size = batch.wedge_count = 0
    with nogil:
        for i in range(ROOM):
            batch.slots[i] = batch.hits[i] = 0
        for i in range(kept):
            prefetch(&firsts.entries[firsts.starts[busy[min(i + 8, kept - 1)]]])
            row, own_middles = busy[i], 0
            start, stop = firsts.starts[row], firsts.starts[row + 1]
            if stop - start > short:
                for at in range(start, stop - 1):
                    middles[count], visits[count] = firsts.entries[at], <uint64_t>row << 32 | at
                    count += firsts.entries[at] < vertices
                    own_middles += firsts.entries[at] < vertices
            else:
                for at in range(start, stop):
                    slot = batch.slots[batch.size] = firsts.entries[at]
                    batch.counts[batch.size] = &own.counts[0] + slot
                    wedge = &batch.wedges[batch.wedge_count + own_middles]
                    wedge.middle, wedge.visit = slot, <uint64_t>row << 32 | at
                    wedge.at, wedge.stop = batch.size, batch.size + stop - at
                    own_middles += (slot < vertices) & (at < stop - 1)
                    batch.size += 1
                batch.counts[batch.size] = &firsts.counts[row]
                batch.size += 1
                batch.wedge_count += own_middles
            busy[crossings] = row
            crossings += own_middles < stop - start - 1
            if batch.size >= BATCH or i == kept - 1:
                count += close_batch(own, &batch, &middles[count], &visits[count])
    return np.array(middles[:count]), np.array(visits[:count]), np.array(busy[:crossings])


cdef Py_ssize_t close_batch(
    Rows own, Batch *batch, local_t *middles, uint64_t *visits
) noexcept nogil:
    """Empty the batch. List the middles whose rows are long, and return how many they are."""
    cdef Py_ssize_t i, count = 0, kept = 0, n = batch.wedge_count
    cdef uint32_t spans[ROOM][2]
    cdef int32_t found[ROOM]
    cdef const local_t *entries = &own.entries[0] if own.entries.shape[0] else NULL
    cdef Wedge *wedge
    for i in range(n):
        prefetch(&own.starts[batch.wedges[min(i + AHEAD, n - 1)].middle])
        wedge = &batch.wedges[i]
        spans[kept][0] = own.starts[wedge.middle]
        spans[kept][1] = own.starts[wedge.middle + 1] - spans[kept][0]
        if unlikely(spans[kept][1] > SHORT):
            middles[count], visits[count] = wedge.middle, wedge.visit
            count += 1
        else:
            batch.wedges[kept] = wedge[0]
            kept += spans[kept][1] > 0
    for i in range(kept):
        n = min(i + AHEAD // 2, kept - 1)
        prefetch(entries + spans[n][0])
        prefetch(entries + spans[n][0] + spans[n][1] - 1)
        wedge = &batch.wedges[i]
        found[i] = meet(
            &batch.slots[wedge.at + 1],
            wedge.stop - wedge.at - 1,
            entries + spans[i][0],
            spans[i][1],
            &batch.hits[wedge.at + 1],
        )
    n = 0
    for i in range(kept):
        batch.hits[batch.wedges[i].at] += found[i]
        batch.hits[batch.wedges[i].stop] += found[i]
        n |= found[i]
    kept = 0
    for i in range(batch.size if n else 0):
        batch.counts[kept], found[kept], batch.hits[i] = batch.counts[i], batch.hits[i], 0
        kept += found[kept] > 0
    for i in range(kept):
        prefetch(batch.counts[min(i + AHEAD, kept - 1)])
        add_to(batch.counts[i], found[i])
    batch.size = batch.wedge_count = 0
    return count


def close_long(
    Rows own, Rows firsts, const offset_t[::1] visit_starts, const uint64_t[::1] visits, rows
):
    """Count the triangles whose middle vertex is in a slice of rows, in the rest of each visit.

    With ways, a triangle counts for a vertex as often as the opposite edge has directions.
    An entry that is no slot is the number of slots.
    """
    cdef Py_ssize_t middle, start = rows.start, stop = rows.stop
    # The middle's targets each have a cell, which is found through a table of pages. Its lowest two
    # bits hold the edge's ways, and the others count. All other slots lead to cells that stay 0.
    longest = int(np.diff(own.starts[start:stop + 1]).max(initial=0))
    cdef uint32_t[::1] pages = np.zeros(own.counts.shape[0] // PAGE + 1, np.uint32)
    cdef uint64_t[::1] cells = np.zeros(PAGE * (longest + 1), np.uint64)
    cdef const local_t[::1] targets = own.entries, entries = firsts.entries
    cdef const uint8_t[::1] ways = firsts.ways
    cdef offset_t edge, visit, at, first
    cdef uint64_t slot, row, used, hit, step, for_first, for_middle
    cdef uint64_t *cell
    cdef bint has_ways = ways is not None
    with nogil:
        for middle in range(start, stop):
            if visit_starts[middle] == visit_starts[middle + 1]:
                continue
            used = for_middle = 0
            for edge in range(own.starts[middle], own.starts[middle + 1]):
                if edge + AHEAD < targets.shape[0]:
                    prefetch(&pages[targets[edge + AHEAD] // PAGE])
                slot = targets[edge]
                used += PAGE * (pages[slot // PAGE] == 0)
                pages[slot // PAGE] = pages[slot // PAGE] or used
                cells[pages[slot // PAGE] + slot % PAGE] = own.ways[edge] if has_ways else 1
            for visit in range(visit_starts[middle], visit_starts[middle + 1]):
                if visit + 8 < visits.shape[0]:
                    prefetch(&entries[<uint32_t>visits[visit + 8] + 1])
                    prefetch(&firsts.starts[(visits[visit + 8] >> 32) + 1])
                    prefetch(&firsts.counts[visits[visit + 8] >> 32])
                row, first, for_first = visits[visit] >> 32, <uint32_t>visits[visit], 0
                step = 4 * ways[first] if has_ways else 0
                for at in range(first + 1, firsts.starts[row + 1]):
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
                if for_first:
                    add_to(&firsts.counts[row], for_first)
                for_middle += 0 if has_ways else for_first
            add_to(&own.counts[middle], for_middle)
            for edge in range(own.starts[middle], own.starts[middle + 1]):
                cell = &cells[pages[targets[edge] // PAGE] + targets[edge] % PAGE]
                if cell[0] >> 2:
                    add_to(&own.counts[targets[edge]], cell[0] >> 2)
                cell[0] = 0
            for edge in range(own.starts[middle], own.starts[middle + 1]):
                pages[targets[edge] // PAGE] = 0
