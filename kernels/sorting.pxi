from libc.string cimport memset

cdef enum:
    SHORT = 32  # entries of a row, from which a radix sort pays
    DIGIT_BITS = 11  # at most


cdef inline uint64_t *sort(uint64_t *row, Py_ssize_t n, uint64_t *spare, int bits) noexcept nogil:
    """By so many bits of the upper half. Return `row` or `spare`, whichever holds the result."""
    cdef Py_ssize_t i, j, place
    if n <= SHORT:  # counting the smaller ones never mispredicts
        for i in range(n):
            place = 0
            for j in range(n):
                place += row[j] < row[i]
            spare[place] = row[i]
        return spare
    cdef int most = 7 if n < 128 else 8 if n < 2048 else DIGIT_BITS
    cdef int digits = max((bits + most - 1) // most, 1), low = 32
    cdef int width = (bits + digits - 1) // digits
    cdef uint32_t cursors[1 << DIGIT_BITS]
    cdef uint32_t total, mask = (1 << width) - 1
    for _ in range(digits):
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
    return row
