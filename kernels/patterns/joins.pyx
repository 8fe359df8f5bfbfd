"""Loops over the rows of a CSR, for queries. Row i is `fars[starts[i]:stops[i]]`."""

include "common.pxi"
include "bisection.pxi"

ctypedef fused far_t:
    local_t
    int64_t

cdef enum:
    GALLOP = 12  # a row so many times as long as the other is searched, and not merged

cdef extern from *:
    bint add_overflows "__builtin_add_overflow"(int64_t a, int64_t b, int64_t *out) noexcept nogil


def expand(
    const offset_t[::1] starts,
    const offset_t[::1] offsets,
    offset_t first,
    const far_t[::1] fars,
    local_t[::1] rows,
    local_t[::1] places,
    int64_t[::1] found,
):
    """With the rows laid end to end at `offsets`, list the entries from `first` on."""
    cdef Py_ssize_t n = rows.shape[0], done = 0, i, stop
    cdef Py_ssize_t row = last_up_to(&offsets[0], offsets.shape[0], first)
    cdef offset_t shift
    with nogil:
        while done < n:
            if row + AHEAD < starts.shape[0]:
                prefetch(&fars[0] + starts[row + AHEAD])
            stop, shift = min(offsets[row + 1] - first, n), starts[row] - offsets[row] + first
            for i in range(done, stop):
                rows[i], places[i], found[i] = row, i + shift, fars[i + shift]
            row, done = row + 1, stop


def sum_rows(
    const offset_t[::1] starts,
    const offset_t[::1] stops,
    const local_t[::1] fars,
    const int64_t[::1] values,
    int64_t[::1] out,
):
    """Add up the values of each row's entries. Return whether any sum has overflowed."""
    cdef Py_ssize_t row, at
    cdef int64_t total
    cdef bint overflows = False
    with nogil:
        for row in range(starts.shape[0]):
            total = 0
            for at in range(starts[row], stops[row]):
                overflows |= add_overflows(total, values[fars[at]], &total)
            out[row] = total
    return overflows


cdef inline offset_t first_from(
    const far_t *fars, offset_t low, offset_t stop, int64_t wanted
) noexcept nogil:
    """The first place of a sorted run whose entry is not below the wanted one."""
    cdef offset_t half, left = stop - low
    while left > 1:
        half = left >> 1
        low += half * (fars[low + half - 1] < wanted)
        left -= half
    return low + (left == 1 and fars[low] < wanted)


def narrow(
    const far_t[::1] fars, const int64_t[::1] wanted, offset_t[::1] starts, offset_t[::1] stops
):
    """Cut each sorted row down to the entries that equal the wanted one."""
    cdef Py_ssize_t row
    if not fars.shape[0]:
        return
    with nogil:
        for row in range(starts.shape[0]):
            starts[row] = first_from(&fars[0], starts[row], stops[row], wanted[row])
            stops[row] = first_from(&fars[0], starts[row], stops[row], wanted[row] + 1)


def intersect(
    const offset_t[::1] starts,
    const offset_t[::1] stops,
    const far_t[::1] fars,
    const offset_t[::1] other_starts,
    const offset_t[::1] other_stops,
    const far_t[::1] others,
    int64_t[::1] counts,
    local_t[::1] places,
    local_t[::1] other_places,
):
    """Count the pairs of equal entries in each two sorted rows, and list those that have room."""
    cdef Py_ssize_t row, total = 0, before, room = places.shape[0]
    cdef offset_t i, j, stop, other_stop, run, other_run, x, y
    cdef far_t a, b
    cdef int longer
    with nogil:
        for row in range(starts.shape[0]):
            i, stop, j, other_stop = starts[row], stops[row], other_starts[row], other_stops[row]
            longer = (stop - i > GALLOP * (other_stop - j)) - (other_stop - j > GALLOP * (stop - i))
            before = total
            while i < stop and j < other_stop:
                a, b = fars[i], others[j]
                if a == b:
                    run, other_run = i + 1, j + 1
                    while run < stop and fars[run] == a:
                        run += 1
                    while other_run < other_stop and others[other_run] == a:
                        other_run += 1
                    if total + (run - i) * (other_run - j) > room:
                        total += (run - i) * (other_run - j)
                    else:
                        for x in range(i, run):
                            for y in range(j, other_run):
                                places[total], other_places[total] = x, y
                                total += 1
                    i, j = run, other_run
                elif longer > 0 and a < b:
                    i = first_from(&fars[0], i, stop, b)
                elif longer < 0 and b < a:
                    j = first_from(&others[0], j, other_stop, a)
                else:
                    i, j = i + (a < b), j + (b < a)
            counts[row] = total - before


def stored_places(
    const offset_t[::1] offsets,
    const offset_t[::1] starts,
    const local_t[::1] targets,
    const local_t[::1] sources,
    const local_t[::1] ends,
    local_t[::1] out,
):
    """Number the edges from `sources` to `ends` as `offsets` do, where the rows of `targets` begin
    at `starts`. Parallel edges follow each other, and all of them come each time."""
    cdef Py_ssize_t i
    cdef offset_t at = 0, start, stop
    with nogil:
        for i in range(sources.shape[0]):
            start = starts[sources[i]]
            stop = start + offsets[sources[i] + 1] - offsets[sources[i]]
            at = at + 1 if i and sources[i] == sources[i - 1] and ends[i] == ends[i - 1] else stop
            while at < stop and targets[at] != ends[i]:
                at += 1
            if at == stop:
                at = start
                while targets[at] != ends[i]:
                    at += 1
            out[i] = at - start + offsets[sources[i]]
