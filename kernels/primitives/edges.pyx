"""Choosing and comparing the edges of a CSR."""

include "common.pxi"

cdef local_t NONE = 0xFFFFFFFF  # bsp.kernels.primitives.ids.MISSING


def between(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    const uint8_t[::1] sources,
    const uint8_t[::1] slots,
):
    """Return flags for the edges from a flagged source to a flagged slot."""
    result = np.zeros(targets.shape[0], np.uint8)
    cdef uint8_t[::1] out = result
    cdef Py_ssize_t row
    cdef offset_t edge
    with nogil:
        for row in range(offsets.shape[0] - 1):
            if sources[row]:
                for edge in range(offsets[row], offsets[row + 1]):
                    out[edge] = slots[targets[edge]]
    return result.view(bool)


def has_loops(const offset_t[::1] offsets, const local_t[::1] targets):
    cdef local_t row
    cdef offset_t edge
    cdef bint found = False
    with nogil:
        for row in range(offsets.shape[0] - 1):
            for edge in range(offsets[row], offsets[row + 1]):
                found |= targets[edge] == row
    return found


def equal_ranges(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    const local_t[::1] rows,
    const local_t[::1] wanted,
):
    """In sorted rows, return where each wanted target starts in its row, and how often it comes."""
    cdef Py_ssize_t i, n = rows.shape[0]
    result = np.zeros((2, n), np.int64)
    cdef offset_t[:, ::1] out = result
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
            out[0, i] = low
            while low < stop and targets[low] == wanted[i]:
                low += 1
            out[1, i] = low - out[0, i]
    return result[0], result[1]


def compact(const offset_t[::1] offsets, const local_t[::1] targets, const uint8_t[::1] keep):
    """Return the offsets and the targets of the flagged edges."""
    new_offsets = np.zeros(offsets.shape[0], np.int64)
    new_targets = np.empty(np.count_nonzero(keep) + 1, np.uint32)
    cdef offset_t[::1] starts = new_offsets
    cdef local_t[::1] out = new_targets
    cdef Py_ssize_t row
    cdef offset_t edge, kept = 0
    with nogil:
        for row in range(offsets.shape[0] - 1):
            for edge in range(offsets[row], offsets[row + 1]):
                out[kept] = targets[edge]
                kept += keep[edge]
            starts[row + 1] = kept
    return new_offsets, new_targets[:kept]


def first_equal(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    const uint64_t[::1] tags,
    const local_t[::1] rows,
    const offset_t[::1] their_offsets,
    const local_t[::1] their_targets,
    const uint64_t[::1] their_tags,
):
    """Return for each edge the first of their edges with its target and its tag, or MISSING.

    Row r corresponds to their row rows[r], which may be MISSING. Both or neither have tags.
    """
    cdef offset_t longest = np.diff(their_offsets).max(initial=0)
    cdef local_t[::1] table = np.empty(8 * longest + 4, np.uint32)
    result = np.full(targets.shape[0], NONE, np.uint32)
    cdef local_t[::1] out = result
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
    return result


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
