"""Sorting rows of a CSR. `offsets` may be any run of its offsets."""

from libc.string cimport memset

include "common.pxi"

ctypedef fused word_t:
    uint32_t
    uint64_t

cdef enum:
    SHORT = 64  # entries of a row, up to which counting the smaller ones beats a radix sort
    DIGIT_BITS = 11  # at most


def sort_rows(const offset_t[::1] offsets, local_t[::1] values, int bits):
    """Sort each row in place. The values have so many bits."""
    cdef local_t[::1] spare = np.empty(np.diff(offsets).max(initial=1), np.uint32)
    cdef local_t copied[SHORT + 4]
    cdef local_t *row
    cdef Py_ssize_t vertex, i, n
    with nogil:
        for vertex in range(offsets.shape[0] - 1):
            if (n := offsets[vertex + 1] - offsets[vertex]) < 2:
                continue
            row = &values[offsets[vertex]]
            if n > SHORT:
                radix_sort(row, n, &spare[0], 0, bits)
                continue
            memcpy(copied, row, 4 * n)
            memset(&copied[n], 255, 16)
            memset(row, 0, 4 * n)
            for i in range(n):
                row[count_below(&copied[0], (n + 3) & ~3, copied[i])] = copied[i]
            for i in range(1, n):  # equal ones took one place, and left gaps after it
                row[i] = max(row[i], row[i - 1])


def order_rows(const offset_t[::1] offsets, local_t[::1] values, int bits):
    """Replace each row by its positions, in the order of their values. Return if any repeats."""
    cdef uint64_t[:, ::1] both = np.empty((2, np.diff(offsets).max(initial=1)), np.uint64)
    cdef uint64_t *packed = &both[0, 0]
    cdef uint64_t *result
    cdef Py_ssize_t vertex, i, start, n
    cdef bint repeats = False
    with nogil:
        for vertex in range(offsets.shape[0] - 1):
            start, n, result = offsets[vertex], offsets[vertex + 1] - offsets[vertex], &both[1, 0]
            for i in range(n):
                packed[i] = <uint64_t>values[start + i] << 32 | (start + i)
            if 2 * n > SHORT:
                radix_sort(packed, n, result, 32, bits)
                result = packed
            else:
                for i in range(n):
                    result[count_below(packed, n, packed[i])] = packed[i]
            for i in range(n):
                values[start + i] = <local_t>result[i]
            for i in range(1, n):
                repeats |= result[i] >> 32 == result[i - 1] >> 32
    return repeats


cdef inline int count_below(word_t *row, int n, word_t value) noexcept nogil:
    """A value's place in a short row. Unlike a sort, this never mispredicts."""
    cdef int i, below = 0
    for i in range(n):
        below += row[i] < value
    return below


cdef void radix_sort(word_t *row, Py_ssize_t n, word_t *spare, int low, int bits) noexcept nogil:
    """Stable, by so many bits from bit `low` on."""
    cdef int most = 7 if n < 128 else 8 if n < 2048 else DIGIT_BITS
    cdef int digit, digits = max((bits + most - 1) // most, 1)
    cdef int width = (bits + digits - 1) // digits
    cdef uint32_t cursors[1 << DIGIT_BITS]
    cdef uint32_t total, mask = (1 << width) - 1
    cdef Py_ssize_t i
    for digit in range(digits):
        memset(cursors, 0, 4 << width)
        for i in range(n):
            cursors[row[i] >> low & mask] += 1
        total = 0
        for i in range(mask + 1):
            cursors[i], total = total, total + cursors[i]
        for i in range(n):
            spare[cursors[row[i] >> low & mask]] = row[i]
            cursors[row[i] >> low & mask] += 1
        row, spare, low = spare, row, low + width
    if digits % 2:
        memcpy(spare, row, n * sizeof(word_t))
