"""FastRP's rules, for a block of the vertices."""

from libc.math cimport sqrt

include "common.pxi"

cdef enum:
    LANES = 8  # sums side by side, in the same order on any processor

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


def absorb(
    const float[:, ::1] sums,
    const double[::1] shares,
    float[:, ::1] vectors,
    float[:, ::1] embedding,
    *,
    double weight,
):
    """Set `vectors` to the means. Add to `embedding` those that are not 0, at the given length."""
    cdef Py_ssize_t row, i, lane, width = sums.shape[1], whole = width - width % LANES
    cdef double squares[LANES]
    cdef double norm, factor
    cdef float share
    cdef const float *given
    cdef float *vector
    cdef float *result
    with nogil:
        for row in range(sums.shape[0]):
            given, vector, result = &sums[row, 0], &vectors[row, 0], &embedding[row, 0]
            share, norm = shares[row], 0
            for i in range(width):
                vector[i] = given[i] * share
            if weight == 0:
                continue
            for lane in range(LANES):
                squares[lane] = 0
            for i in range(width // LANES):
                for lane in range(LANES):
                    squares[lane] += <double>vector[i * LANES + lane] * vector[i * LANES + lane]
            for i in range(whole, width):
                norm += <double>vector[i] * vector[i]
            for lane in range(LANES):
                norm += squares[lane]
            factor = weight / sqrt(norm) if norm else 0
            for i in range(width):
                result[i] += <float>(factor * vector[i])
