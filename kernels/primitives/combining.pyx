"""Merging messages into an inbox that has one entry for each target.

An entry or a message is `width` numbers in a row, and their arrays are flat. Kernels that take
`marked` set it for each target that a message reaches.
"""

include "common.pxi"
include "merging.pxi"

cdef enum:
    MIN_WITH_SENDER = 3  # after the combiners: a number, and then the bits of an int64
    DENSE_BITS = 16  # so many slots fit the second-level cache
    LINE = 16  # pairs in a cache line
    FAR = 64  # pairs between a prefetch and its use
    ROWS_AHEAD = 12  # the same, for rows


cdef inline void merge_row(
    int combiner, number_t *entry, const number_t *message, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t i
    cdef int64_t senders[2]
    if combiner == SUM:  # with a constant combiner, a loop takes many numbers at once
        for i in range(width):
            entry[i] = merged(SUM, entry[i], message[i])
    elif combiner == MIN:
        for i in range(width):
            entry[i] = merged(MIN, entry[i], message[i])
    elif combiner == MAX:
        for i in range(width):
            entry[i] = merged(MAX, entry[i], message[i])
    else:
        memcpy(&senders[0], &entry[1], 8)
        memcpy(&senders[1], &message[1], 8)
        if message[0] < entry[0] or message[0] == entry[0] and senders[1] < senders[0]:
            memcpy(entry, message, 16)


cdef inline void merge_run(
    const number_t *messages,
    const local_t *targets,
    Py_ssize_t start,
    Py_ssize_t stop,
    int combiner,
    number_t *inbox,
    Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(start, stop):
        if i + 2 * AHEAD < stop:
            prefetch(&inbox[targets[i + 2 * AHEAD] * width])
        stream(&targets[i])
        stream(&messages[i * width])
        if width == 1:
            inbox[targets[i]] = merged(combiner, inbox[targets[i]], messages[i])
        else:
            merge_row(combiner, &inbox[targets[i] * width], &messages[i * width], width)


def merge(
    const number_t[::1] messages,
    const local_t[::1] targets,
    int combiner,
    number_t[::1] inbox,
    Py_ssize_t width,
    uint8_t[::1] marked,
    const offset_t[:, ::1] runs=None,
    bint lists=False,
):
    """Merge all the messages, or those from runs[0, r] to runs[1, r] for each r.

    If it `lists`, return the targets that were not marked before.
    """
    cdef bint is_all = runs is None
    cdef uint8_t *flags = &marked[0] if marked is not None and len(marked) else NULL
    cdef Py_ssize_t run, i, start = 0, stop = targets.shape[0], count = 0
    size = 0 if not lists else stop if is_all else np.diff(runs, axis=0).sum()
    cdef local_t[::1] listed = np.empty(size + 1, np.uint32)
    with nogil:
        for run in range(1 if is_all else runs.shape[1]):
            if not is_all:
                start, stop = runs[0, run], runs[1, run]
            if start == stop:
                continue
            if width == 1 and combiner == SUM:  # each call is compiled with its constants
                merge_run(&messages[0], &targets[0], start, stop, SUM, &inbox[0], 1)
            elif width == 1:
                merge_run(&messages[0], &targets[0], start, stop, combiner, &inbox[0], 1)
            else:
                merge_run(&messages[0], &targets[0], start, stop, combiner, &inbox[0], width)
            if lists:
                count = list_new(&targets[start], stop - start, flags, &listed[0], count)
            elif flags:
                for i in range(start, stop):
                    flags[targets[i]] = 1
    return listed.base[:count].copy()


def mark(const local_t[::1] slots, uint8_t[::1] marked, local_t[::1] listed, Py_ssize_t count):
    """Append the unmarked slots to the `count` listed ones, mark them, and return the new count.

    `listed` has one entry more than `marked`.
    """
    if slots.shape[0]:
        with nogil:
            count = list_new(&slots[0], slots.shape[0], &marked[0], &listed[0], count)
    return count


def pull_rows(
    const offset_t[::1] offsets,
    const local_t[::1] sources,
    Py_ssize_t lanes,
    const local_t[::1] cells,
    const number_t[::1] values,
    int combiner,
    const number_t[::1] bounds,
    number_t[::1] inbox,
    uint8_t[::1] marked,
):
    """Let each of these cells combine the values of the sources in its row of a transpose.

    bounds[0] is the value of one that sends nothing. No result is better than bounds[1], so a
    vertex stops when it has that.
    """
    cdef Py_ssize_t i, last = sources.shape[0] - 1
    cdef offset_t edge
    cdef number_t found, nothing = bounds[0], best = bounds[1]
    cdef local_t vertex, lane, divisor = lanes
    with nogil:
        for i in range(cells.shape[0] if last >= 0 else 0):
            if i + AHEAD < cells.shape[0]:
                prefetch(&sources[0] + offsets[cells[i + AHEAD] // divisor])
            vertex, lane, found = cells[i] // divisor, cells[i] % divisor, nothing
            for edge in range(offsets[vertex], offsets[vertex + 1]):
                prefetch(&values[sources[min(edge + FAR, last)] * lanes + lane])
                found = merged(combiner, found, values[sources[edge] * lanes + lane])
                if combiner != SUM and found == best:
                    break
            inbox[cells[i]], marked[cells[i]] = found, found != nothing


def pull_tiles(
    const offset_t[:, ::1] starts,
    const uint32_t[::1] pairs,
    int bits,
    const offset_t[::1] bounds,
    const double[::1] weights,
    bint adds,
    const number_t[::1] values,
    int combiner,
    const number_t[::1] nothing,
    number_t[::1] inbox,
    Py_ssize_t width,
):
    """Send the values along the edges of some blocks' tiles, which `routing.tile` describes.

    The blocks begin at the slots in `bounds`, and `inbox` at the first. They take turns at each
    column, whose values are then in the cache. A weight is added to a value, or multiplies it.
    """
    cdef const double *factors = NULL
    cdef Py_ssize_t tile, column, block, i, at, source
    cdef offset_t edge, start, stop
    cdef const number_t *sent
    cdef number_t *run
    cdef number_t value = nothing[0]
    cdef uint32_t pair, mask = (1U << bits) - 1
    if weights is not None and len(weights):
        factors = &weights[0]
    with nogil:
        for i in range(inbox.shape[0]):
            inbox[i] = value
        for tile in range(starts.shape[0] * (starts.shape[1] - 1)):
            column, block = tile // starts.shape[0], tile % starts.shape[0]
            start, stop = starts[block, column], starts[block, column + 1]
            if start == stop:
                continue
            sent = &values[(column << (32 - bits)) * width]
            run = &inbox[0] + ((bounds[block] >> bits << bits) - bounds[0]) * width
            if width == 1 and factors == NULL:  # each call is compiled with its constants
                pull_tile(&pairs[0], start, stop, bits, NULL, False, sent, combiner, run)
            elif width == 1 and combiner == SUM and not adds:
                pull_tile(&pairs[0], start, stop, bits, factors, False, sent, SUM, run)
            elif width == 1:
                pull_tile(&pairs[0], start, stop, bits, factors, adds, sent, combiner, run)
            for edge in range(start, stop if width > 1 else 0):
                pair = pairs[min(edge + ROWS_AHEAD, stop - 1)]
                prefetch_row(&sent[(pair >> bits) * width], width * sizeof(number_t))
                prefetch_row(&run[(pair & mask) * width], width * sizeof(number_t))
                source, at = (pairs[edge] >> bits) * width, (pairs[edge] & mask) * width
                if factors == NULL:
                    merge_row(combiner, &run[at], &sent[source], width)
                for i in range(width if factors else 0):
                    value = weighed(sent[source + i], factors, edge, adds)
                    run[at + i] = merged(combiner, run[at + i], value)


cdef inline void prefetch_row(const void *row, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(min(size + 63, 512) // 64):
        prefetch(<const char *>row + 64 * line)
    prefetch(<const char *>row + size - 1)


cdef inline void pull_tile(
    const uint32_t *pairs,
    offset_t start,
    offset_t stop,
    int bits,
    const double *weights,
    bint adds,
    const number_t *values,
    int combiner,
    number_t *inbox,
) noexcept nogil:
    cdef offset_t edge, prefetched = stop - FAR if bits > DENSE_BITS else 0
    cdef uint32_t pair, mask = (1U << bits) - 1
    cdef number_t value
    if combiner == SUM and weights == NULL and bits <= DENSE_BITS:
        while start + LINE <= stop:  # the common case, with nothing to test
            stream(&pairs[start])
            for edge in range(LINE):
                inbox[pairs[start + edge] & mask] += values[pairs[start + edge] >> bits]
            start += LINE
    for edge in range(start, stop):
        stream(&pairs[edge])
        if edge < prefetched:
            pair = pairs[edge + FAR]
            prefetch(&values[pair >> bits])
            prefetch(&inbox[pair & mask])
        pair = pairs[edge]
        value = weighed(values[pair >> bits], weights, edge, adds)
        inbox[pair & mask] = merged(combiner, inbox[pair & mask], value)


cdef inline number_t weighed(
    number_t value, const double *weights, offset_t edge, bint adds
) noexcept nogil:
    if weights == NULL:
        return value
    stream(&weights[edge])
    return <number_t>(value + weights[edge] if adds else value * weights[edge])
