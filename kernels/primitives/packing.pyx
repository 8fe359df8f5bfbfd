"""The wire form of a sparse exchange: records of a position and values, grouped by rank."""

include "common.pxi"
include "bisection.pxi"


def pack(
    const local_t[::1] places,
    const offset_t[::1] starts,
    const uint8_t[::1] values,
    const local_t[::1] indices,
    Py_ssize_t width,
):
    """Return records and the bytes for each rank. `starts` divides the places among the ranks.

    A record is its place within its rank's range, then the `width` bytes of values[indices[i]].
    Places below starts[0] are left out.
    """
    cdef Py_ssize_t i, rank, n = places.shape[0], ranks = starts.shape[0] - 1
    cdef Py_ssize_t size = sizeof(local_t) + width
    counts = np.zeros(ranks, np.int64)
    records = np.empty(n * size, np.uint8)
    cdef offset_t[::1] cursors = counts
    cdef uint8_t[::1] out = records
    cdef offset_t total = 0, length
    cdef local_t place
    with nogil:
        for i in range(n):
            cursors[last_up_to(&starts[0], ranks, places[i])] += size * (places[i] >= starts[0])
        for rank in range(ranks):
            length, cursors[rank] = cursors[rank], total
            total += length
        for i in range(n):
            if width and i + AHEAD < n:
                prefetch(&values[indices[i + AHEAD] * width])
            if places[i] < starts[0]:
                continue
            rank = last_up_to(&starts[0], ranks, places[i])
            place = places[i] - starts[rank]
            memcpy(&out[cursors[rank]], &place, sizeof(local_t))
            if width:
                copy(&out[cursors[rank] + sizeof(local_t)], &values[indices[i] * width], width)
            cursors[rank] += size
        for rank in range(ranks - 1, 0, -1):
            cursors[rank] -= cursors[rank - 1]
    return records[:total], counts


def unpack(
    const uint8_t[::1] records,
    const offset_t[::1] counts,
    const offset_t[::1] starts,
    const local_t[::1] names,
    Py_ssize_t width,
):
    """Return the places and the values' bytes. Given `names`, return names[place] for a place."""
    cdef Py_ssize_t rank, i, first = 0, size = sizeof(local_t) + width
    cdef Py_ssize_t n = records.shape[0] // size
    places, values = np.empty(n, np.uint32), np.empty(n * width, np.uint8)
    cdef local_t[::1] out_places = places
    cdef uint8_t[::1] out_values = values
    cdef local_t place = 0
    cdef bint named = names is not None
    with nogil:
        for rank in range(counts.shape[0]):
            for i in range(first, first + counts[rank] // size):
                memcpy(&place, &records[i * size], sizeof(local_t))
                out_places[i] = starts[rank] + place
                if width:
                    copy(&out_values[i * width], &records[i * size + sizeof(local_t)], width)
            first += counts[rank] // size
        if named:
            for i in range(n):
                out_places[i] = names[out_places[i]]
    return places, values
