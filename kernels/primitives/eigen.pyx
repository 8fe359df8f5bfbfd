"""What a round of an iteration for an eigenvector does at a block of vertices.

Each total is kept in LANES parts, as in `ranking`.
"""

from libc.math cimport fabs
from libc.string cimport memset

cdef enum:
    LANES = 64


cdef double total(const double *parts) noexcept:
    cdef double result = 0
    cdef Py_ssize_t lane
    for lane in range(LANES):
        result += parts[lane]
    return result


def products(const double[::1] x, const double[::1] y, const double[::1] z):
    """The dot products of x with y and with z."""
    cdef double[LANES] first, second
    cdef Py_ssize_t i, at = 0
    with nogil:
        for i in range(LANES):
            first[i] = second[i] = 0
        while at < x.shape[0]:
            for i in range(min(x.shape[0] - at, LANES)):
                first[i] += x[at + i] * y[at + i]
                second[i] += x[at + i] * z[at + i]
            at += LANES
    return total(first), total(second)


def gram(
    const double[::1] x,
    const double[::1] r,
    const double[::1] p,
    const double[::1] q,
    const double[::1] a,
):
    """The dot products xx, xp, xr, pp, pr, rr, pq, pa and ra."""
    cdef double[9][LANES] parts
    cdef Py_ssize_t i, k, at = 0
    with nogil:
        memset(parts, 0, sizeof(parts))
        while at < x.shape[0]:
            for i in range(min(x.shape[0] - at, LANES)):
                k = at + i
                parts[0][i] += x[k] * x[k]
                parts[1][i] += x[k] * p[k]
                parts[2][i] += x[k] * r[k]
                parts[3][i] += p[k] * p[k]
                parts[4][i] += p[k] * r[k]
                parts[5][i] += r[k] * r[k]
                parts[6][i] += p[k] * q[k]
                parts[7][i] += p[k] * a[k]
                parts[8][i] += r[k] * a[k]
            at += LANES
    return [total(parts[k]) for k in range(9)]


def blend(double[::1] x, const double[::1] y, const double[::1] z, *, double a, double b, double c):
    """Set x to a x + b y + c z. Return its total change, and its sum of squares."""
    cdef double[LANES] change, squares, new
    cdef Py_ssize_t i, at = 0, size
    with nogil:
        for i in range(LANES):
            change[i] = squares[i] = 0
        while at < x.shape[0]:
            size = min(x.shape[0] - at, LANES)
            for i in range(size):
                new[i] = a * x[at + i] + b * y[at + i] + c * z[at + i]
                change[i] += fabs(new[i] - x[at + i])
                squares[i] += new[i] * new[i]
            for i in range(size):
                x[at + i] = new[i]
            at += size
    return total(change), total(squares)


def rotate(
    double[::1] x,
    double[::1] r,
    double[::1] p,
    double[::1] q,
    const double[::1] image,
    *,
    to_x,
    to_p,
    double value,
    double rise,
):
    """r and q are (A - value) x and (A - value) p, and the image is A r. The new x and p are blends
    of x, p and r, and the value rises. Return the new r's sum of sizes and of squares."""
    cdef double[LANES] sizes, squares, new_x, new_p, new_r, new_q
    cdef double a, b, c, d, e, f, s
    cdef Py_ssize_t i, at = 0, size
    (a, b, c), (d, e, f) = to_x, to_p
    with nogil:
        for i in range(LANES):
            sizes[i] = squares[i] = 0
        while at < x.shape[0]:
            size = min(x.shape[0] - at, LANES)
            for i in range(size):
                s = image[at + i] - value * r[at + i]
                new_x[i] = a * x[at + i] + b * p[at + i] + c * r[at + i]
                new_p[i] = d * x[at + i] + e * p[at + i] + f * r[at + i]
                new_r[i] = a * r[at + i] + b * q[at + i] + c * s - rise * new_x[i]
                new_q[i] = d * r[at + i] + e * q[at + i] + f * s - rise * new_p[i]
                sizes[i] += fabs(new_r[i])
                squares[i] += new_r[i] * new_r[i]
            for i in range(size):
                x[at + i], p[at + i], r[at + i], q[at + i] = new_x[i], new_p[i], new_r[i], new_q[i]
            at += size
    return total(sizes), total(squares)
