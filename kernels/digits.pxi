# Reading integers from text: one field, or whole rows of them.

from libc.stdint cimport INT64_MAX, INT64_MIN

cdef enum:
    MINUS = 45
    ZERO = 48

cdef extern from *:
    bint IS_LITTLE_ENDIAN "PY_LITTLE_ENDIAN"


cdef inline const uint8_t *read_digits(const uint8_t *at, uint64_t *value) noexcept nogil:
    """Read up to 18 digits, and return where they end. The first eight are read as one word."""
    cdef const uint8_t *stop = at + 18
    cdef uint64_t word = 0, others
    cdef int digits
    if IS_LITTLE_ENDIAN:
        memcpy(&word, at, 8)
        word ^= 0x3030303030303030ULL
        others = (word | (word + 0x7676767676767676ULL)) & 0x8080808080808080ULL
        digits = lowest_bit(others) >> 3 if others else 8
        if digits == 0:
            return at
        word <<= 64 - 8 * digits
        word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFULL
        word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFULL
        word = (word * 10000 + (word >> 32)) & 0xFFFFFFFFULL
        at += digits
    while <uint8_t>(at[0] - ZERO) < 10 and at < stop:
        word = word * 10 + (at[0] - ZERO)
        at += 1
    value[0] = word
    return at


cdef inline int64_t read_integer(const uint8_t *at, const uint8_t *stop) noexcept nogil:
    """The field's value, or INT64_MIN if it is not an integer in its shortest spelling."""
    cdef bint negative = at[0] == MINUS
    cdef uint64_t value = 0
    at += negative
    if at == stop or stop - at > 19 or (at[0] == ZERO and (negative or stop - at > 1)):
        return INT64_MIN
    while at < stop:
        if <uint8_t>(at[0] - ZERO) >= 10:
            return INT64_MIN
        value = value * 10 + (at[0] - ZERO)
        at += 1
    if value > <uint64_t>INT64_MAX:
        return INT64_MIN
    return -<int64_t>value if negative else <int64_t>value


# Rows of integers with AVX2. It lists where all fields of a window end, so that no field waits for
# the one before it. Other processors take no row here, and leave all to the plain loop.

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GNUC__)
    #include <immintrin.h>
    #define ROWS_WINDOW 4096

    /* The value of the 1 to 8 digits before `stop`. */
    static inline uint64_t digits_before(const uint8_t *stop, size_t digits) {
        uint64_t word;
        memcpy(&word, stop - 8, 8);
        word &= 0x0F0F0F0F0F0F0F0FULL << (64 - 8 * digits);
        word = (word * 2561 >> 8) & 0x00FF00FF00FF00FFULL;
        word = (word * 6553601 >> 16) & 0x0000FFFF0000FFFFULL;
        return word * 42949672960001ULL >> 32;
    }

    __attribute__((target("avx2,bmi,bmi2,popcnt")))
    static inline size_t list_non_digits(const uint8_t *text, uint16_t *places) {
        const __m256i shift = _mm256_set1_epi8(128 - '0'), nine = _mm256_set1_epi8(-128 + 9);
        size_t count = 0;
        for (size_t at = 0; at < ROWS_WINDOW; at += 64) {
            uint64_t found = 0;
            for (int half = 0; half < 64; half += 32) {
                __m256i bytes = _mm256_loadu_si256((const __m256i *)(text + at + half));
                bytes = _mm256_cmpgt_epi8(_mm256_add_epi8(bytes, shift), nine);
                found |= (uint64_t)(uint32_t)_mm256_movemask_epi8(bytes) << half;
            }
            uint16_t *next = places + count;
            count += _mm_popcnt_u64(found);
            do {  /* a fixed number at once, since a test of each would mispredict */
                for (int i = 0; i < 12; i++, found = _blsr_u64(found))
                    *(volatile uint16_t *)next++ = at + _tzcnt_u64(found);
            } while (found);
        }
        return count;
    }

    __attribute__((target("avx2,bmi,bmi2,popcnt"), always_inline))
    static inline size_t split_windows(
        const uint8_t **at, const uint8_t *limit, size_t width, uint8_t between,
        uint8_t or_between, int64_t *cells, size_t stride, size_t room
    ) {
        uint16_t places[ROWS_WINDOW + 12];
        size_t rows = 0, start = 1;
        while (start && *at + ROWS_WINDOW <= limit && rows + ROWS_WINDOW <= room) {
            const uint8_t *text = *at;
            const uint16_t *next = places, *last = places + list_non_digits(text, places);
            for (start = 0; next + width < last; rows++) {
                size_t field = start;
                for (size_t column = 0; column < width; column++) {
                    size_t stop = *next++, digits = stop - field;
                    uint64_t value;
                    if (__builtin_expect(digits - 1 < 8, 1))
                        value = digits_before(text + stop, digits);
                    else if (digits - 1 < 16)
                        value = digits_before(text + stop, 8)
                            + digits_before(text + stop - 8, digits - 8) * 100000000;
                    else
                        goto odd;
                    if (__builtin_expect(text[field] == '0', 0) && digits > 1) goto odd;
                    if (column + 1 < width) {
                        if (text[stop] != between && text[stop] != or_between) goto odd;
                    } else if (text[stop] != 10) {
                        if (text[stop] != 13 || text[++stop] != 10) goto odd;
                        next++;
                    }
                    cells[column * stride + rows] = value;
                    field = stop + 1;
                }
                start = field;
            }
            *at = text + start;
            continue;
        odd:
            *at = text + start;
            break;
        }
        return rows;
    }

    __attribute__((target("avx2,bmi,bmi2,popcnt")))
    static size_t split_by_width(
        const uint8_t **at, const uint8_t *limit, size_t width, uint8_t between,
        uint8_t or_between, int64_t *cells, size_t stride, size_t room
    ) {
        if (width == 2)
            return split_windows(at, limit, 2, between, or_between, cells, stride, room);
        if (width == 3)
            return split_windows(at, limit, 3, between, or_between, cells, stride, room);
        return split_windows(at, limit, width, between, or_between, cells, stride, room);
    }

    #define split_integer_rows(...) \\
        (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") \\
            ? split_by_width(__VA_ARGS__) : 0)
    #else
    #define split_integer_rows(...) 0
    #endif
    """
    # Move `at` over full rows of up to 16 digits a field, one byte apart, and return their number.
    # Reads from 8 bytes before `at` up to `limit`. A column's cells lie `stride` after the last's.
    size_t split_integer_rows(
        const uint8_t **at,
        const uint8_t *limit,
        size_t width,
        uint8_t between,
        uint8_t or_between,
        int64_t *cells,
        size_t stride,
        size_t room,
    ) noexcept nogil
