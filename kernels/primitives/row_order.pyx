"""Sorting rows of a CSR. `offsets` may be any run of its offsets."""

from libc.string cimport memset

include "common.pxi"

ctypedef fused word_t:
    uint32_t
    uint64_t

cdef enum:
    SHORT = 256  # bytes of a row, up to which counting the smaller entries beats a radix sort
    DIGIT_BITS = 11  # at most


def sort_rows(const offset_t[::1] offsets, local_t[::1] values, int bits):
    """Sort each row in place. The values have so many bits."""
    cdef local_t[::1] spare = np.empty(np.diff(offsets).max(initial=1), np.uint32)
    cdef Py_ssize_t row
    with nogil:
        for row in range(offsets.shape[0] - 1):
            if offsets[row + 1] > offsets[row] + 1:
                sort(&values[offsets[row]], offsets[row + 1] - offsets[row], &spare[0], 0, bits)


def order_rows(const offset_t[::1] offsets, local_t[::1] values, int bits):
    """Replace each row by its positions, in the order of their values. Return if any repeats."""
    cdef uint64_t[:, ::1] both = np.empty((2, np.diff(offsets).max(initial=1)), np.uint64)
    cdef uint64_t *packed = &both[0, 0]
    cdef Py_ssize_t row, i, start, length
    cdef bint repeats = False
    with nogil:
        for row in range(offsets.shape[0] - 1):
            start, length = offsets[row], offsets[row + 1] - offsets[row]
            for i in range(length):
                packed[i] = <uint64_t>values[start + i] << 32 | (start + i)
            sort(packed, length, &both[1, 0], 32, bits)
            for i in range(length):
                values[start + i] = <local_t>packed[i]
                repeats |= i > 0 and packed[i] >> 32 == packed[i - 1] >> 32
    return repeats


cdef void sort(word_t *row, Py_ssize_t n, word_t *spare, int low, int bits) noexcept nogil:
    """By so many bits from bit `low` on. Those below it ascend already."""
    if n * sizeof(word_t) <= SHORT:
        sort_short(row, n)
        return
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


cdef inline void sort_short(word_t *row, int n) noexcept nogil:
    """An entry's place is the count of smaller ones, which never mispredicts."""
    cdef word_t copied[SHORT]
    cdef int i, j, place
    memcpy(copied, row, n * sizeof(word_t))
    memset(&copied[n], 255, 4 * sizeof(word_t))
    memset(row, 0, n * sizeof(word_t))
    for i in range(n):
        place = 0
        for j in range((n + 3) & ~3 if word_t is uint32_t else n):  # whole vectors
            place += copied[j] < copied[i]
        row[place] = copied[i]
    for i in range(1, n):  # equal ones took one place, and left gaps after it
        row[i] = max(row[i], row[i - 1])
