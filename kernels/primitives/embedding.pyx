"""FastRP's rules, for a block of the vertices."""

from libc.math cimport sqrt
from libc.string cimport memset

include "common.pxi"
include "clones.pxi"

cdef enum:
    LANES = 8  # sums side by side, in the same order on any processor
    FETCHED = 1024  # floats that are on their way from memory

cdef float[:, ::1] SIGNS = np.array([1, -1, 0, 0, 0, 0], np.float32)[
    np.indices((6,) * 4).reshape(4, -1).T
].copy()  # every row of four


def project(
    const id_key_t[::1] keys, const double[::1] scales, float[:, ::1] out, *, uint64_t salt
):
    """Give each entry the vertex's scale with the chance 1/6, its negative with 1/6, and else 0."""
    cdef Py_ssize_t row, i, j, width = out.shape[1]
    cdef uint64_t stream
    cdef const float *signs
    cdef float scale
    with nogil:
        for row in range(keys.shape[0]):
            stream, scale = mix(keys[row] ^ salt), scales[row]
            for i in range(0, width, 4):
                signs = &SIGNS[(mix(stream + i) >> 32) * 6**4 >> 32, 0]
                if i + 4 <= width:
                    for j in range(4):
                        out[row, i + j] = scale * signs[j]
                else:
                    for j in range(width - i):
                        out[row, i + j] = scale * signs[j]


def average(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    const double[::1] weights,
    const float[:, ::1] vectors,
    float[:, ::1] means,
    float[:, ::1] totals,
    double length,
):
    """Give each row the mean of its targets' vectors, and add that to its total at this length."""
    cdef Py_ssize_t row, width = means.shape[1], rows = means.shape[0]
    cdef offset_t start, count, left
    cdef const double *given = NULL
    cdef float *mean
    with nogil:
        for row in range(rows):
            start, count, mean = offsets[row], offsets[row + 1] - offsets[row], &means[row, 0]
            memset(mean, 0, width * sizeof(float))
            if count:
                left = offsets[rows] - start
                if weights is not None:
                    given = &weights[start]
                add_shares(mean, width, &vectors[0, 0], &targets[start], given, count, left)
                if length:
                    add_at_length(&totals[row, 0], width, mean, length)


cdef cloned_size add_shares(
    float *mean,
    Py_ssize_t width,
    const float *vectors,
    const local_t *targets,
    const double *weights,
    offset_t count,
    offset_t left,
) noexcept nogil:
    """Of so many edges, out of those that are `left`."""
    cdef Py_ssize_t i, edge, fetched = min(width, 256), ahead = min(FETCHED // fetched, AHEAD)
    cdef double largest = 0, total = 0
    cdef float share = 1.0 / count
    cdef const float *vector
    if weights != NULL:
        for edge in range(count):
            largest = max(largest, weights[edge])
        if largest == 0:
            return 0
        for edge in range(count):
            total += weights[edge] / largest  # their plain sum could overflow
    for edge in range(count):
        vector = vectors + width * targets[min(edge + ahead, left - 1)]
        for i in range(0, fetched + 15, 16):
            prefetch(vector + min(i, fetched - 1))
        if weights != NULL:
            share = weights[edge] / largest / total
        vector = vectors + width * targets[edge]
        for i in range(width):
            mean[i] += share * vector[i]


cdef cloned_size add_at_length(
    float *total, Py_ssize_t width, const float *vector, double length
) noexcept nogil:
    cdef Py_ssize_t i, lane
    cdef double squares[LANES]
    cdef double factor, norm = 0
    for lane in range(LANES):
        squares[lane] = 0
    for i in range(width // LANES):
        for lane in range(LANES):
            squares[lane] += <double>vector[i * LANES + lane] * vector[i * LANES + lane]
    for i in range(width - width % LANES, width):
        norm += <double>vector[i] * vector[i]
    for lane in range(LANES):
        norm += squares[lane]
    factor = length / sqrt(norm) if norm else 0
    for i in range(width):
        total[i] += <float>(factor * vector[i])
