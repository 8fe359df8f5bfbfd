"""Building the index of rows.pxi, and drawing distinct neighbours from it."""

from libc.math cimport ceil

include "common.pxi"
include "rows.pxi"
include "sorting.pxi"

ROW = np.dtype([("start", np.uint32), ("degree", np.uint32), ("key", np.int64)])


def arrange(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    const double[::1] weights,
    const local_t[::1] places,
    local_t[::1] cells,
    uint32_t[::1] degrees,
):
    """Fill these rows' cells and degrees. A row whose weights are all 0 gets the degree 0."""
    cdef Py_ssize_t longest = np.diff(offsets).max(initial=1), row, i, start, n
    cdef uint64_t[:, ::1] both = np.empty((2, longest), np.uint64)
    cdef bint is_weighted = weights is not None
    cdef double[::1] masses = np.empty(longest if is_weighted else 1)
    cdef int bits = max(places.shape[0] - 1, 0).bit_length()
    cdef offset_t last = targets.shape[0] - 1
    cdef uint64_t *packed = &both[0, 0]
    cdef uint64_t *ordered
    with nogil:
        for row in range(offsets.shape[0] - 1):
            start, n = offsets[row], offsets[row + 1] - offsets[row]
            for i in range(n):
                prefetch(&places[targets[min(start + i + AHEAD, last)]])
                packed[i] = <uint64_t>places[targets[start + i]] << 32 | i
            ordered = sort(packed, n, &both[1, 0], bits)
            if not is_weighted:
                for i in range(n):
                    cells[start + i] = ordered[i] >> 32
            elif n and weigh(ordered, n, &weights[start], &masses[0]):
                tabulate(ordered, n, &masses[0], <cell_t *>&cells[3 * start])
            else:
                for i in range(3 * n):
                    cells[3 * start + i] = 0
                n = 0
            degrees[row] = n


cdef bint weigh(
    const uint64_t *ordered, Py_ssize_t n, const double *weights, double *masses
) noexcept nogil:
    """Give masses whose mean is 1, if any weight is positive. The first of parallel edges gets the
    mass of all. Whole numbers are added, so the order of those edges does not matter."""
    cdef double largest = 0
    cdef uint64_t units, run = 0, total = 0
    cdef Py_ssize_t i
    for i in range(n):
        largest = max(largest, weights[i])
    if largest == 0:
        return False
    for i in range(n - 1, -1, -1):
        units = <int64_t>ceil(weights[<local_t>ordered[i]] / largest * 2.0**31)
        run, total, masses[i] = run + units, total + units, 0
        if i == 0 or ordered[i - 1] >> 32 != ordered[i] >> 32:
            masses[i], run = run, 0
    for i in range(n):
        masses[i] *= n / <double>total
    return True


cdef void tabulate(uint64_t *ordered, Py_ssize_t n, double *masses, cell_t *cells) noexcept nogil:
    """Vose's alias table. `ordered` is used up, as two stacks: of light cells and of heavy ones."""
    cdef Py_ssize_t i, light = 0, heavy = n, small, large
    for i in range(n):
        cells[i].target = cells[i].alias = ordered[i] >> 32
        cells[i].share = 0
    for i in range(n):
        ordered[light] = ordered[heavy - 1] = i
        light, heavy = light + (masses[i] < 1), heavy - (masses[i] >= 1)
    while light and heavy < n:
        small, large = ordered[light - 1], ordered[heavy]
        cells[small].share = <int64_t>(masses[small] * 2.0**32)
        cells[small].alias = cells[large].target
        masses[large] = (masses[large] + masses[small]) - 1
        ordered[light - 1] = large
        light, heavy = light - (masses[large] >= 1), heavy + (masses[large] < 1)


def sample(
    const row_t[::1] rows,
    const local_t[::1] cells,
    const int64_t[::1] places,
    const uint64_t[::1] salts,
    const offset_t[::1] offsets,
    int64_t[::1] out,
):
    """Fill each run of `out` from so many distinct cells of a place's row."""
    cdef Py_ssize_t i, at, n = places.shape[0], first = offsets[0], last = offsets[n]
    cdef uint32_t longest = 0
    cdef uint64_t bound, counter, word
    cdef row_t row
    if first == last:
        return
    with nogil:
        for i in range(n):
            longest = max(longest, rows[places[i]].degree)
    cdef uint64_t[::1] taken = np.zeros(longest // 64 + 1, np.uint64)  # a bit a cell
    with nogil:
        for i in range(n):
            row = rows[places[i]]
            counter = mix(row.key ^ salts[i])
            bound = row.degree - (offsets[i + 1] - offsets[i])
            if bound == 0:
                for at in range(offsets[i], offsets[i + 1]):
                    out[at] = row.start + at - offsets[i]
            elif row.degree <= 64:
                word = 0
                choose(row, bound, counter, &word, 0, &out[0] + offsets[i])
            else:
                choose(row, bound, counter, &taken[0], ~0ULL, &out[0] + offsets[i])
                for at in range(offsets[i], offsets[i + 1]):
                    taken[(out[at] - row.start) >> 6] = 0
        for at in range(first, last):
            prefetch(&cells[out[min(at + 2 * AHEAD, last - 1)]])
            out[at] = cells[out[at]]


cdef inline void choose(
    row_t row, uint64_t skipped, uint64_t counter, uint64_t *taken, uint64_t words, int64_t *out
) noexcept nogil:
    """Floyd's method. `words` masks the number of a word: with 0, `taken` stays in a register."""
    cdef uint64_t pick, bound
    for bound in range(skipped, row.degree):
        pick = scaled(mix(counter + bound * STRIDE), bound + 1)
        pick += (bound - pick) * (taken[pick >> 6 & words] >> (pick & 63) & 1)
        taken[pick >> 6 & words] |= 1ULL << (pick & 63)
        out[bound - skipped] = row.start + pick
