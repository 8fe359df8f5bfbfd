"""Pointing each edge to the later of its ends. Vertices of larger degree come later."""

include "common.pxi"
include "sorting.pxi"

cdef extern from *:
    int leading_zeros "__builtin_clzll"(uint64_t word) noexcept nogil

cdef enum:
    DEGREE_BITS = 10  # 5 of an exponent, and 5 of a mantissa
    HASH_BITS = 18


def precedence(const offset_t[::1] offsets, const id_key_t[::1] keys):
    """For each row its rough degree, and then a hash of its key. Keys settle the few ties."""
    cdef uint32_t[::1] out = np.empty(keys.shape[0], np.uint32)
    cdef Py_ssize_t row
    cdef uint64_t degree
    cdef int zeros
    with nogil:
        for row in range(keys.shape[0]):
            degree = min(offsets[row + 1] - offsets[row], 1 << 30) + 1
            zeros = leading_zeros(degree)
            degree = (63 - zeros) << 5 | degree << zeros >> 58 & 31
            out[row] = degree << HASH_BITS | mix(keys[row]) >> 64 - HASH_BITS
    return np.asarray(out)


def orient(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    const uint32_t[::1] order,
    const id_key_t[::1] keys,
    const offset_t[::1] out_offsets,
    uint32_t[::1] lengths,
    rows,
):
    """Return the distinct later targets of a slice of rows, each row in `order` and then by key.

    Given `out_offsets`, so many of each row's first edges lead out and the others in. Then also
    return whether each of those targets is joined in 1 or 2 ways.
    """
    cdef Py_ssize_t row, i, n, at, first, count = 0, start = rows.start, stop = rows.stop
    cdef offset_t edge, last = offsets[stop] - 1
    cdef bint has_ways = out_offsets is not None
    cdef local_t[::1] out = np.empty(offsets[stop] - offsets[start], np.uint32)
    cdef uint8_t[::1] ways = np.empty(out.shape[0] * has_ways, np.uint8)
    longest = np.diff(offsets[start:stop + 1]).max(initial=1)
    cdef uint64_t[:, ::1] both = np.empty((2, longest), np.uint64)
    cdef uint64_t *later = &both[0, 0]  # a target's order, and its place in the row
    cdef uint64_t *ordered
    cdef uint64_t theirs
    cdef uint32_t mine
    cdef local_t slot
    cdef uint8_t way = 0
    with nogil:
        for row in range(start, stop):
            n, mine, first = 0, order[row], count
            for edge in range(offsets[row], offsets[row + 1]):
                prefetch(&order[targets[min(edge + AHEAD, last)]])
                theirs = order[targets[edge]]
                later[n] = theirs << 32 | edge - offsets[row]
                n += theirs > mine
                if unlikely(theirs == mine):
                    n += keys[targets[edge]] > keys[row]
            ordered = sort(later, n, &both[1, 0], DEGREE_BITS + HASH_BITS)
            for i in range(n):
                slot, at = targets[offsets[row] + <uint32_t>ordered[i]], count
                if has_ways:
                    way = 1 + (<uint32_t>ordered[i] < out_offsets[row + 1] - out_offsets[row])
                if unlikely(i and ordered[i] >> 32 == ordered[i - 1] >> 32):
                    while at > first and order[out[at - 1]] == order[slot] and (
                        out[at - 1] != slot and keys[out[at - 1]] > keys[slot]
                    ):
                        at -= 1
                    if at > first and out[at - 1] == slot:
                        if has_ways:
                            ways[at - 1] |= way
                        continue
                    for edge in range(count, at, -1):
                        out[edge] = out[edge - 1]
                        if has_ways:
                            ways[edge] = ways[edge - 1]
                out[at] = slot
                if has_ways:
                    ways[at] = way
                count += 1
            lengths[row] = count - first
        for i in range(count * has_ways):
            ways[i] = 1 + (ways[i] == 3)
    return np.asarray(out)[:count], np.asarray(ways)[:count]
