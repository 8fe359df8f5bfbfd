"""Counting triangles in a graph whose sorted rows each hold a vertex's later neighbours.

A triangle has a first, a middle and a last vertex. Each entry of the first's row is a middle, whose
own row is intersected with the rest of that row. Threads add to the counts atomically.
"""

cimport cython
from libc.string cimport memset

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

OVERREAD = 8  # entries that must follow the last row

cdef struct Wedge:
    local_t middle, row
    uint32_t place  # of the middle, among the entries
    uint16_t hit, rest  # its place among the hits, and how many entries follow it in the row

cdef struct Batch:
    Wedge wedges[ROOM]
    local_t rows[ROOM]
    int32_t hits[ROOM]  # for each row, its entries' and then its own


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
    cdef Py_ssize_t i, at, pair, start, stop, room = 0, kept = 0, count = 0, crossings = 0
    cdef local_t row, vertices = own.starts.shape[0] - 1
    cdef const uint32_t *starts = &firsts.starts[0]
    cdef const local_t *entries = &firsts.entries[0]
    cdef local_t[::1] busy = np.empty(rows.shape[0], np.uint32)
    with nogil:
        for i in range(rows.shape[0]):
            busy[kept], stop = rows[i], starts[rows[i] + 1] - starts[rows[i]]
            kept += stop > 1
            room += stop
    cdef local_t[::1] middles = np.empty(room + 1, np.uint32)
    cdef uint64_t[::1] visits = np.empty(room + 1, np.uint64)
    cdef Py_ssize_t short = SHORT * (own.ways is None), before, wedges = 0, size = 0, batched = 0
    cdef Batch batch
    with nogil:
        memset(batch.hits, 0, sizeof(batch.hits))
        for i in range(kept):
            prefetch(entries + starts[busy[min(i + 8, kept - 1)]])
            row, before = busy[i], count + wedges
            start, stop = starts[row], starts[row + 1] - 1
            if unlikely(stop - start >= short):
                for at in range(start, stop):
                    middles[count], visits[count] = entries[at], <uint64_t>row << 32 | at
                    count += entries[at] < vertices
            else:
                for pair in range(start, stop, 2):  # so that a road's rows take one turn each
                    for at in range(pair, pair + 2):
                        batch.wedges[wedges] = Wedge(
                            entries[at], row, at, size + at - start, stop - at
                        )
                        wedges += (entries[at] < vertices) & (at < stop)
                batch.rows[batched] = row
                batched, size = batched + 1, size + stop - start + 2
            busy[crossings] = row
            crossings += count + wedges - before < stop - start
            if size >= BATCH or i == kept - 1:
                count += close_batch(own, entries, &batch, wedges, &middles[count], &visits[count])
                add_hits(own, firsts, &batch, batched)
                wedges = size = batched = 0
    return np.array(middles[:count]), np.array(visits[:count]), np.array(busy[:crossings])


cdef Py_ssize_t close_batch(
    Rows own, const local_t *entries, Batch *batch, Py_ssize_t n, local_t *middles, uint64_t *visits
) noexcept nogil:
    """Count the hits of n wedges. List the middles whose rows are long, and return how many."""
    cdef Py_ssize_t i, count = 0, kept = 0
    cdef const uint32_t *starts = &own.starts[0]
    cdef const local_t *targets = &own.entries[0]
    cdef uint32_t spans[ROOM][2]
    cdef int32_t found[ROOM]
    cdef int32_t is_any = 0
    cdef Wedge wedge
    for i in range(n):
        prefetch(starts + batch.wedges[min(i + AHEAD, n - 1)].middle)
        wedge = batch.wedges[kept] = batch.wedges[i]
        spans[kept][0] = starts[wedge.middle]
        spans[kept][1] = starts[wedge.middle + 1] - starts[wedge.middle]
        if unlikely(spans[kept][1] > SHORT):
            middles[count], visits[count] = wedge.middle, <uint64_t>wedge.row << 32 | wedge.place
            count += 1
        else:
            kept += spans[kept][1] > 0
    for i in range(kept):
        n, wedge = min(i + AHEAD // 2, kept - 1), batch.wedges[i]
        prefetch(targets + spans[n][0])
        prefetch(targets + spans[n][0] + spans[n][1] - 1)
        found[i] = meet(
            entries + wedge.place + 1,
            wedge.rest,
            targets + spans[i][0],
            spans[i][1],
            &batch.hits[wedge.hit + 1],
        )
        is_any |= found[i]
    for i in range(kept if is_any else 0):
        batch.hits[batch.wedges[i].hit] += found[i]
        batch.hits[batch.wedges[i].hit + batch.wedges[i].rest + 1] += found[i]
    return count


cdef void add_hits(Rows own, Rows firsts, Batch *batch, Py_ssize_t rows) noexcept nogil:
    """Move the hits of so many rows to the counts."""
    cdef int64_t *counts[ROOM]
    cdef int32_t amounts[ROOM]
    cdef int32_t *hits = batch.hits
    cdef Py_ssize_t i, at, start, n, kept = 0
    for i in range(rows):
        start = firsts.starts[batch.rows[i]]
        n = firsts.starts[batch.rows[i] + 1] - start
        if hits[n]:
            for at in range(n):
                counts[kept], amounts[kept] = &own.counts[firsts.entries[start + at]], hits[at]
                kept += hits[at] > 0
            counts[kept], amounts[kept] = &firsts.counts[batch.rows[i]], hits[n]
            kept += 1
        hits += n + 1
    memset(batch.hits, 0, sizeof(batch.hits) * (kept > 0))
    for i in range(kept):
        prefetch(counts[min(i + AHEAD, kept - 1)])
        add_to(counts[i], amounts[i])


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
                    row, first = visits[visit + 2] >> 32, <uint32_t>visits[visit + 2]
                    for at in range(first + 16, firsts.starts[row + 1], 16):  # a cache line
                        prefetch(&entries[at])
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
