"""Moving items by 32-bit indices, with prefetching: the steps of counting sorts and exchanges.

Items are moved as bits, so callers view floats and signed numbers as unsigned ones.
"""

from bsp.kernels import threads
from bsp.kernels.primitives import parallel

include "common.pxi"
include "bisection.pxi"

ctypedef fused index_t:
    uint16_t
    local_t

ctypedef fused item_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused count_t:
    uint32_t
    offset_t


def take(const bits_t[::1] items, const local_t[::1] indices, bits_t[::1] out):
    """out[i] = items[indices[i]]. `out` may be `indices`."""
    cdef Py_ssize_t i, n = indices.shape[0]
    with nogil:
        for i in range(n):
            if i + 2 * AHEAD < n:
                prefetch(&items[indices[i + 2 * AHEAD]])
            stream(&indices[i])
            stream(&out[i])
            out[i] = items[indices[i]]


def put(const bits_t[::1] items, const local_t[::1] indices, bits_t[::1] out):
    """out[indices[i]] = items[i]."""
    cdef Py_ssize_t i, n = indices.shape[0]
    with nogil:
        for i in range(n):
            if i + 2 * AHEAD < n:
                prefetch(&out[indices[i + 2 * AHEAD]])
            stream(&indices[i])
            stream(&items[i])
            out[indices[i]] = items[i]


def count(const index_t[::1] buckets, count_t[::1] counts):
    """Add each bucket's number of appearances to its count."""
    cdef Py_ssize_t i, n = buckets.shape[0]
    with nogil:
        for i in range(n):
            if index_t is local_t and i + 2 * AHEAD < n:
                prefetch(&counts[buckets[i + 2 * AHEAD]])
            stream(&buckets[i])
            counts[buckets[i]] += 1


def scatter(
    const item_t[::1] items, const index_t[::1] buckets, offset_t[::1] cursors, item_t[::1] out
):
    """Append each item to its bucket in `out`, moving the bucket's cursor on."""
    cdef Py_ssize_t i, n = buckets.shape[0]
    cdef Py_ssize_t prefetched = n - 2 * AHEAD if cursors.shape[0] > 64 else 0
    cdef offset_t at
    with nogil:
        for i in range(n):
            if index_t is local_t and i < prefetched:
                prefetch(&cursors[buckets[i + 2 * AHEAD]])
                prefetch(&out[cursors[buckets[i + AHEAD]]])
            stream(&buckets[i])
            stream(&items[i])
            at = cursors[buckets[i]]
            cursors[buckets[i]] = at + 1
            out[at] = items[i]


def count_bins(
    const local_t[::1] buckets, const local_t[::1] bin_of, int shift, offset_t[::1] counts
):
    """`count`, for the bins bin_of[bucket >> shift]."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(buckets.shape[0]):
            stream(&buckets[i])
            counts[bin_of[buckets[i] >> shift]] += 1


def scatter_bins(
    const item_t[::1] items,
    const local_t[::1] buckets,
    offset_t[::1] cursors,
    item_t[::1] out,
    const offset_t[::1] gaps,
    const local_t[::1] bin_of,
    int shift,
    const local_t[::1] firsts,
    uint16_t[::1] within,
):
    """`scatter` the items, if any, to those bins, and each bucket's number within its bin.

    In `out`, each bin lies further on by its entry of `gaps`.
    """
    cdef Py_ssize_t i
    cdef local_t bucket, chosen
    cdef offset_t at
    cdef bint has_items = items.shape[0] > 0
    with nogil:
        for i in range(buckets.shape[0]):
            stream(&buckets[i])
            bucket = buckets[i]
            chosen = bin_of[bucket >> shift]
            at = cursors[chosen]
            cursors[chosen] = at + 1
            prefetch(&within[at] + 32)
            within[at] = bucket - firsts[chosen]
            if has_items:
                at += gaps[chosen]
                stream(&items[i])
                prefetch(<char *>&out[at] + 64)
                out[at] = items[i]


def append_rows(
    const offset_t[::1] offsets,
    const local_t[::1] rows,
    offset_t[::1] cursors,
    const item_t[::1] items,
    item_t[::1] out,
):
    """Copy row i to out[cursors[rows[i]]:], and move that cursor on. `items` begin with row 0."""
    cdef Py_ssize_t i
    cdef offset_t j, at, first = offsets[0]
    with nogil:
        for i in range(rows.shape[0]):
            if i + AHEAD < rows.shape[0] and out.shape[0]:
                prefetch(&out[0] + cursors[rows[i + AHEAD]])
            at = cursors[rows[i]] - offsets[i]
            for j in range(offsets[i], offsets[i + 1]):
                out[at + j] = items[j - first]
            cursors[rows[i]] = at + offsets[i + 1]


def accumulate(offset_t[::1] counts, offset_t total):
    """Replace the counts by their running sum, which begins at `total`."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(counts.shape[0]):
            total += counts[i]
            counts[i] = total


def compress(const bits_t[::1] items, const uint8_t[::1] flags, bits_t[::1] out):
    """Copy the flagged items to `out`, which has room for just those."""
    cdef Py_ssize_t i = 0, kept = 0
    with nogil:
        while kept < out.shape[0]:
            out[kept] = items[i]
            kept += flags[i] != 0
            i += 1


def expand(offsets, start, stop):
    """Return the row of each position from `start` to `stop`."""
    out = np.empty(stop - start, np.uint32)
    threads.each(lambda at: _expand(offsets, start + at.start, out[at]), threads.cut(len(out)))
    return out


cdef _expand(const offset_t[::1] offsets, offset_t start, local_t[::1] out):
    cdef Py_ssize_t i, first = last_up_to(&offsets[0], offsets.shape[0], start)
    cdef local_t row = first
    with nogil:
        out[:] = 0
        # Marks and a running sum: a loop a row would mispredict on every short one.
        for i in range(first + 1, offsets.shape[0]):
            if offsets[i] - start >= out.shape[0]:
                break
            out[offsets[i] - start] += 1
        for i in range(out.shape[0]):
            row += out[i]
            out[i] = row


def locate(starts, keys):
    """Return for each key the last range that starts at or below it. `starts` ascends."""
    out = np.empty(len(keys), np.uint32)
    parallel.sliced(lambda some, to: _locate(starts, np.asarray(some, np.int64), to), keys, out)
    return out


cdef _locate(const id_key_t[::1] starts, const id_key_t[::1] keys, local_t[::1] out):
    cdef Py_ssize_t i
    with nogil:
        for i in range(keys.shape[0]):
            out[i] = last_up_to(&starts[0], starts.shape[0], keys[i])


def row_places(const offset_t[::1] starts, const offset_t[::1] stops, const local_t[::1] rows):
    """Return the positions of the chosen rows' entries, one row after another."""
    cdef Py_ssize_t i, total = 0
    cdef offset_t at
    for i in range(rows.shape[0]):
        total += stops[rows[i]] - starts[rows[i]]
    result = np.empty(total, np.uint32)
    cdef local_t[::1] out = result
    with nogil:
        total = 0
        for i in range(rows.shape[0]):
            for at in range(starts[rows[i]], stops[rows[i]]):
                out[total] = at
                total += 1
    return result
