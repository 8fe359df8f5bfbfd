"""Lines of integers. Polars takes several times as long to spell lists of them."""

include "common.pxi"

# The four digits of each number below 10,000.
cdef const uint8_t[::1] DIGITS = np.indices((10,) * 4, np.uint8).reshape(4, -1).T.ravel() + 48


def lines(const int64_t[::1] numbers, const uint32_t[::1] lengths):
    """Return a line for each run of the numbers, with blanks between them. No run is empty."""
    cdef uint8_t spelled[24]  # groups of four digits, from the end
    text = np.empty(21 * numbers.shape[0] + 4, np.uint8)
    cdef uint8_t[::1] out = text
    cdef const uint8_t *digits = &DIGITS[0]
    cdef Py_ssize_t row, i = 0, at = 0, first
    cdef uint64_t rest
    with nogil:
        for row in range(lengths.shape[0]):
            for _ in range(lengths[row]):
                out[at], rest = c"-", numbers[i]
                at, rest, first = at + (numbers[i] < 0), -rest if numbers[i] < 0 else rest, 20
                while rest >= 10_000:
                    memcpy(&spelled[first], digits + 4 * (rest % 10_000), 4)
                    rest, first = rest // 10_000, first - 4
                memcpy(&out[at], digits + 4 * rest + (rest < 10) + (rest < 100) + (rest < 1000), 4)
                at += 1 + (rest >= 10) + (rest >= 100) + (rest >= 1000)
                while first < 20:
                    memcpy(&out[at], &spelled[first + 4], 4)
                    at, first = at + 4, first + 4
                out[at] = c" "
                at, i = at + 1, i + 1
            out[at - 1] = c"\n"
    return text[:at].tobytes()
