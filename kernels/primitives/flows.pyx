"""Passing counts of shortest paths along edges, for several searches at once.

A cell is a slot in one search: slot << bits | lane. Counts are long doubles, since those of a road
network overflow a double.
"""

include "common.pxi"

cdef enum:
    OFFERS = 512  # judged at a time, so that their loads overlap

ctypedef packed struct share_t:
    long double amount
    uint32_t lane

SHARE = np.dtype([("amount", np.longdouble), ("lane", np.uint32)])


def push(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    const local_t[::1] cells,
    const long double[::1] amounts,
    int bits,
    const int32_t[::1] levels,
    int32_t level,
    long double[::1] sums,
    local_t[::1] listed,
):
    """Add each cell's amount, which is above 0, to the sums of its neighbours that are at `level`
    or remote. `levels` ends with the own cells. List the sums that were 0; return the count."""
    cdef local_t reached[OFFERS]
    cdef local_t senders[OFFERS]
    cdef Py_ssize_t i, count = 0, size = 0, n = cells.shape[0]
    cdef offset_t edge
    cdef local_t lane, vertex
    if targets.shape[0] == 0:
        return 0
    with nogil:
        for i in range(n):
            if i + 16 < n:
                prefetch(&offsets[cells[i + 16] >> bits])
                prefetch(&targets[0] + offsets[cells[i + 8] >> bits])
            vertex, lane = cells[i] >> bits, cells[i] & ((1 << bits) - 1)
            for edge in range(offsets[vertex], offsets[vertex + 1]):
                reached[size], senders[size] = targets[edge] << bits | lane, i
                prefetch(&levels[min(reached[size], levels.shape[0] - 1)])
                size += 1
                if unlikely(size == OFFERS):
                    count = add(reached, senders, size, amounts, levels, level, sums, listed, count)
                    size = 0
        count = add(reached, senders, size, amounts, levels, level, sums, listed, count)
    return count


cdef inline Py_ssize_t add(
    local_t *cells,
    local_t *senders,
    Py_ssize_t size,
    const long double[::1] amounts,
    const int32_t[::1] levels,
    int32_t level,
    long double[::1] sums,
    local_t[::1] listed,
    Py_ssize_t count,
) noexcept nogil:
    cdef uint8_t passes[OFFERS]
    cdef Py_ssize_t i, kept = 0, last = levels.shape[0] - 1
    for i in range(size):
        passes[i] = (cells[i] > last) | (levels[min(cells[i], last)] == level)
    for i in range(size):
        cells[kept], senders[kept] = cells[i], senders[i]
        kept += passes[i]
    for i in range(-AHEAD, kept):
        if i + AHEAD < kept:
            prefetch(&sums[cells[i + AHEAD]])
        if i >= 0:
            listed[count] = cells[i]
            count += sums[cells[i]] == 0
            sums[cells[i]] += amounts[senders[i]]
    return count


def take_remote(
    local_t[::1] listed, Py_ssize_t count, Py_ssize_t own_cells, int bits, long double[::1] sums
):
    """Take the remote cells out of the list and the sums. Return their slots, their shares, and
    how many own cells are left."""
    slots, shares = np.empty(count, np.uint32), np.empty(count, SHARE)
    cdef local_t[::1] out_slots = slots
    cdef share_t[::1] out = shares
    cdef Py_ssize_t i, own = 0, remote = 0
    cdef local_t cell
    with nogil:
        for i in range(count):
            cell = listed[own] = out_slots[remote] = listed[i]
            own += cell < own_cells
            remote += cell >= own_cells
        for i in range(remote):
            if i + AHEAD < remote:
                prefetch(&sums[out_slots[i + AHEAD]])
            cell = out_slots[i]
            out[i].amount, out[i].lane = sums[cell], cell & ((1 << bits) - 1)
            out_slots[i] = cell >> bits
            sums[cell] = 0
    return slots[:remote], shares[:remote], own


def receive(
    const local_t[::1] vertices,
    const share_t[::1] shares,
    int bits,
    const int32_t[::1] levels,
    int32_t level,
    long double[::1] sums,
    local_t[::1] listed,
    Py_ssize_t count,
):
    """Go on as `push` does, with the shares that other ranks sent."""
    cdef Py_ssize_t i, n = vertices.shape[0]
    cdef local_t cell
    with nogil:
        for i in range(n):
            if i + AHEAD < n:
                prefetch(&levels[vertices[i + AHEAD] << bits | shares[i + AHEAD].lane])
                prefetch(&sums[vertices[i + AHEAD] << bits | shares[i + AHEAD].lane])
            cell = vertices[i] << bits | shares[i].lane
            if levels[cell] == level:
                listed[count] = cell
                count += sums[cell] == 0
                sums[cell] += shares[i].amount
    return count


def take_sums(const local_t[::1] cells, long double[::1] sums):
    """Return the cells' sums, and leave 0."""
    result = np.empty(cells.shape[0], np.longdouble)
    cdef long double[::1] out = result
    cdef Py_ssize_t i, n = cells.shape[0]
    with nogil:
        for i in range(n):
            if i + AHEAD < n:
                prefetch(&sums[cells[i + AHEAD]])
            out[i], sums[cells[i]] = sums[cells[i]], 0
    return result
