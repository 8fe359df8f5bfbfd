"""What a round of an iteration for an eigenvector does at a block of vertices.

Each total is kept in LANES parts, as in `ranking`.
"""

from libc.math cimport copysign, fabs, sqrt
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


def best_blend(products, double value):
    """Given the totals of `gram`, the rise of the value, and the new x and p as blends of x, p and
    r. Those three are at right angles in theory, but trusting that lets rounding errors grow."""
    cdef double xx, xp, xr, pp, pr, rr, pq, pa, ra, overlap, square, moved = 0
    xx, xp, xr, pp, pr, rr, pq, pa, ra = products
    pa, ra = pa - value * pr, ra - value * rr
    cdef double[3][3] inner = [[xx, xp, xr], [xp, pp, pr], [xr, pr, rr]]
    cdef double[3][3] shifted = [[xr, pr, rr], [pr, pq, pa], [rr, pa, ra]]
    cdef double[3][3] basis, small, vectors
    cdef double[3] to_x = [0, 0, 0], to_p = [0, 0, 0]
    cdef int i, j, k, best = 0, size = 0
    for i in range(3):
        for k in range(3):
            basis[size][k] = k == i
        for j in range(size):
            overlap = form(inner, basis[j], basis[size])
            for k in range(3):
                basis[size][k] -= overlap * basis[j][k]
        square = form(inner, basis[size], basis[size])
        if square > 1e-6 * inner[i][i]:  # else it lies in the span of the others
            for k in range(3):
                basis[size][k] /= sqrt(square)
            size += 1
    for i in range(size):
        for j in range(size):
            small[i][j], vectors[i][j] = form(shifted, basis[i], basis[j]), i == j
    for _ in range(8):
        for i in range(size):
            for j in range(i):
                annul(small, vectors, size, j, i)
    for i in range(size):
        best = i if small[i][i] > small[best][best] else best
    for i in range(1, size):
        moved += vectors[i][best] * vectors[i][best]
    moved = sqrt(moved)
    for i in range(size):
        overlap = vectors[0][best] * vectors[i][best] / moved if i and moved else -moved
        for k in range(3):
            to_x[k] += vectors[i][best] * basis[i][k]
            to_p[k] += overlap * basis[i][k]
    return small[best][best], to_x, to_p


cdef double form(double[3][3] matrix, const double *u, const double *v) noexcept:
    cdef double result = 0
    cdef int i, j
    for i in range(3):
        for j in range(3):
            result += u[i] * matrix[i][j] * v[j]
    return result


cdef void annul(double[3][3] m, double[3][3] vectors, int size, int i, int j) noexcept:
    """One of Jacobi's rotations. LAPACK's eigenvectors would depend on the processor."""
    cdef double off = m[i][j], gap = m[j][j] - m[i][i], ratio, tan, cos, sin, a, b
    cdef int k
    if fabs(off) <= 1e-30 * fabs(gap):
        return
    ratio = gap / (2 * off)
    tan = copysign(1, ratio) / (fabs(ratio) + sqrt(ratio * ratio + 1))
    cos = 1 / sqrt(tan * tan + 1)
    sin = tan * cos
    m[i][i], m[j][j], m[i][j], m[j][i] = m[i][i] - tan * off, m[j][j] + tan * off, 0, 0
    for k in range(size):
        a, b = vectors[k][i], vectors[k][j]
        vectors[k][i], vectors[k][j] = cos * a - sin * b, sin * a + cos * b
        if i != k != j:
            a, b = m[k][i], m[k][j]
            m[i][k] = m[k][i] = cos * a - sin * b
            m[j][k] = m[k][j] = sin * a + cos * b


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
