"""HyperLogLog counters: rows of one-byte registers, whose length is a multiple of 16."""

include "common.pxi"

cdef enum:
    LANES = 16

cdef union Power:
    uint32_t bits
    float value


def grow(
    uint8_t[:, ::1] counters,
    const uint8_t[:, ::1] heard,
    double[:, ::1] sums,
    uint8_t[::1] grew,
    *,
    const double[::1] for_zeros,
    double scale,
    double level,
):
    """Unite each counter with what it has heard. Its gain lies at this level, in the sums that
    `distances` describes. Flag the counters that grew, and return their number.

    The count is `scale` over the sum of 2^-register, to which n zeros add `for_zeros[n]` more.
    """
    cdef Py_ssize_t vertex, at, i, zeros, count = 0, width = counters.shape[1]
    cdef float[LANES] parts
    cdef Power power
    cdef uint8_t *row
    cdef const uint8_t *other
    cdef uint8_t gains, larger
    cdef double total, gain
    with nogil:
        for vertex in range(counters.shape[0]):
            row, other, gains = &counters[vertex, 0], &heard[vertex, 0], 0
            for i in range(width):
                larger = row[i] if row[i] > other[i] else other[i]
                gains |= larger ^ row[i]
                row[i] = larger
            grew[vertex] = gains != 0
            if not gains:
                continue
            zeros, count = count_zeros(row, width), count + 1
            for i in range(LANES):
                parts[i] = 0
            for at in range(width // LANES):
                for i in range(LANES):
                    power.bits = 127 - row[LANES * at + i] << 23
                    parts[i] += power.value
            total = for_zeros[zeros]
            for i in range(LANES):
                total += parts[i]
            gain = max(scale / total - sums[vertex, 0], 0)
            sums[vertex, 0] += gain
            sums[vertex, 1] += gain * level
            sums[vertex, 2] += gain / level if level else 0
    return (count,)


cdef inline uint16_t count_zeros(const uint8_t *row, Py_ssize_t width) noexcept nogil:
    cdef uint16_t zeros = 0
    cdef Py_ssize_t i
    for i in range(width):
        zeros += row[i] == 0
    return zeros
