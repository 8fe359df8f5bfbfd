"""Choosing, sorting and comparing the edges of a CSR. `csr.py` hands most of these their rows."""

from functools import partial

from bsp.kernels import threads
from bsp.kernels.primitives import parallel

include "common.pxi"
include "sorting.pxi"

cdef local_t NONE = 0xFFFFFFFF  # bsp.kernels.primitives.ids.MISSING


def between(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    const uint8_t[::1] sources,
    const uint8_t[::1] slots,
    uint8_t[::1] out,
):
    """Flag the edges from a flagged source to a flagged slot."""
    cdef Py_ssize_t row
    cdef offset_t edge
    with nogil:
        for row in range(offsets.shape[0] - 1):
            if sources[row]:
                for edge in range(offsets[row], offsets[row + 1]):
                    out[edge] = slots[targets[edge]]


def first_in_row(
    const offset_t[::1] offsets, const local_t[::1] targets, Py_ssize_t slots, uint8_t[::1] out
):
    cdef uint64_t[::1] seen = np.zeros(slots // 64 + 1, np.uint64)  # a bit a slot
    cdef Py_ssize_t row
    cdef offset_t edge
    cdef local_t slot
    with nogil:
        for row in range(offsets.shape[0] - 1):
            for edge in range(offsets[row], offsets[row + 1]):
                slot = targets[edge]
                out[edge] = ~seen[slot >> 6] >> (slot & 63) & 1
                seen[slot >> 6] |= 1ULL << (slot & 63)
            for edge in range(offsets[row], offsets[row + 1]):
                seen[targets[edge] >> 6] = 0


def compact(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    const uint8_t[::1] keep,
    offset_t kept,
    offset_t[::1] stops,
    local_t[::1] out,
):
    """Fill `out` from `kept` on with the flagged targets, and note where each row stops."""
    cdef Py_ssize_t row
    cdef offset_t edge
    with nogil:
        for row in range(offsets.shape[0] - 1):
            for edge in range(offsets[row], offsets[row + 1]):
                if kept < out.shape[0]:
                    out[kept] = targets[edge]
                kept += keep[edge] != 0
            stops[row] = kept


def gather_rows(
    const offset_t[::1] starts,
    const local_t[::1] items,
    const offset_t[::1] offsets,
    local_t[::1] out,
):
    cdef Py_ssize_t row
    cdef offset_t at, shift
    with nogil:
        for row in range(starts.shape[0]):
            shift = starts[row] - offsets[row]
            for at in range(offsets[row], offsets[row + 1]):
                out[at] = items[at + shift]


def sort_rows(
    const offset_t[::1] offsets, const local_t[::1] items, local_t[::1] ranks, int bits
):
    """Replace each row of `ranks` by its `items` in their order, or without any by its positions.

    The ranks have so many bits. Return whether any row repeats one.
    """
    cdef uint64_t[:, ::1] both = np.empty((2, np.diff(offsets).max(initial=1)), np.uint64)
    cdef uint64_t *packed = &both[0, 0]
    cdef uint64_t *result
    cdef Py_ssize_t row, i, at, start, n
    cdef bint repeats = False, has_items = items is not None
    with nogil:
        for row in range(offsets.shape[0] - 1):
            start, n = offsets[row], offsets[row + 1] - offsets[row]
            for i in range(n):
                packed[i] = <uint64_t>ranks[start + i] << 32 | i
            result = sort(packed, n, &both[1, 0], bits)
            for i in range(n):
                at = start + <local_t>result[i]
                ranks[start + i] = items[at] if has_items else at
                repeats |= i > 0 and result[i] >> 32 == result[i - 1] >> 32
    return repeats


def equal_ranges(offsets, targets, rows, wanted):
    """In sorted rows, return where each wanted target starts in its row, and how often it comes."""
    starts, counts = np.empty((2, len(rows)), np.int64)
    parallel.sliced(partial(_equal_ranges, offsets, targets), rows, wanted, starts, counts)
    return starts, counts


def _equal_ranges(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    const local_t[::1] rows,
    const local_t[::1] wanted,
    offset_t[::1] starts,
    offset_t[::1] counts,
):
    cdef Py_ssize_t i, n = rows.shape[0]
    cdef offset_t low, left, half, stop
    with nogil:
        for i in range(n):
            if i + 2 * AHEAD < n:
                prefetch(&offsets[rows[i + 2 * AHEAD]])
                if offsets[rows[i + AHEAD]] < targets.shape[0]:
                    prefetch(&targets[offsets[rows[i + AHEAD]]])
            low, stop = offsets[rows[i]], offsets[rows[i] + 1]
            left = stop - low
            while left > 1:
                half = left >> 1
                low += half * (targets[low + half - 1] < wanted[i])
                left -= half
            starts[i] = low
            while low < stop and targets[low] == wanted[i]:
                low += 1
            counts[i] = low - starts[i]


def first_equal(offsets, targets, tags, rows, their_offsets, their_targets, their_tags):
    """Return for each edge the first of their edges with its target and its tag, or MISSING.

    Row r corresponds to their row rows[r], which may be MISSING. Both or neither have tags.
    """
    out, theirs = np.empty(len(targets), np.uint32), (their_offsets, their_targets, their_tags)

    def in_rows(some):
        out[offsets[some.start]:offsets[some.stop]] = NONE
        _first_equal(offsets[some.start:], targets, tags, rows[some], *theirs, out)

    threads.each(in_rows, threads.cut_rows(offsets, 4))
    return out


def _first_equal(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    const uint64_t[::1] tags,
    const local_t[::1] rows,
    const offset_t[::1] their_offsets,
    const local_t[::1] their_targets,
    const uint64_t[::1] their_tags,
    local_t[::1] out,
):
    cdef local_t[::1] table = np.empty(4, np.uint32)
    cdef bint tagged = tags is not None
    cdef Py_ssize_t row
    cdef offset_t edge, start, stop
    cdef uint64_t mask, at, tag = 0
    with nogil:
        for row in range(rows.shape[0]):
            if rows[row] == NONE or offsets[row] == offsets[row + 1]:
                continue
            start, stop, mask = their_offsets[rows[row]], their_offsets[rows[row] + 1], 3
            while mask < <uint64_t>(4 * (stop - start)):  # so sparse that probes seldom go on
                mask = 2 * mask + 1
            if mask >= <uint64_t>table.shape[0]:
                with gil:
                    table = np.empty(mask + 1, np.uint32)
            for at in range(mask + 1):
                table[at] = NONE
            for edge in range(stop - 1, start - 1, -1):
                tag = their_tags[edge] if tagged else 0
                at = probe(table, mask, their_targets[edge], tag, their_targets, their_tags, tagged)
                table[at] = edge
            for edge in range(offsets[row], offsets[row + 1]):
                tag = tags[edge] if tagged else 0
                at = probe(table, mask, targets[edge], tag, their_targets, their_tags, tagged)
                out[edge] = table[at]


cdef inline uint64_t probe(
    const local_t[::1] table,
    uint64_t mask,
    local_t target,
    uint64_t tag,
    const local_t[::1] targets,
    const uint64_t[::1] tags,
    bint tagged,
) noexcept nogil:
    cdef uint64_t at = mix(tag ^ <uint64_t>target << 32) & mask
    while table[at] != NONE and (targets[table[at]] != target or tagged and tags[table[at]] != tag):
        at = (at + 1) & mask
    return at
