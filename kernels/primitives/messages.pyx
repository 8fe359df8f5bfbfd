"""Delivering one value a vertex along its edges, into one combined value a slot."""

include "common.pxi"

cdef enum:
    LEAST_BITS = 15
    DENSE_BITS = 16  # so many slots fit the second-level cache
    MOST_BITS = 19
    LINE = 16  # pairs in a cache line
    FAR = 64  # pairs between a prefetch and its use
    BATCH = 512  # messages whose loads overlap


def combine(
    const value_t[::1] messages, const local_t[::1] targets, int combiner, value_t[::1] inbox
):
    """Merge each message into its target's inbox entry."""
    cdef Py_ssize_t i, n = targets.shape[0]
    with nogil:
        for i in range(n):
            if i + 2 * AHEAD < n:
                prefetch(&inbox[targets[i + 2 * AHEAD]])
            stream(&targets[i])
            stream(&messages[i])
            inbox[targets[i]] = combined(combiner, inbox[targets[i]], messages[i])


def mark(const local_t[::1] slots, uint8_t[::1] marked, local_t[::1] listed, Py_ssize_t count):
    """Append the unmarked slots to the `count` listed ones, mark them, and return the new count.

    `listed` has one entry more than `marked`, here and in every kernel that takes the two.
    """
    cdef Py_ssize_t start, n = slots.shape[0]
    with nogil:
        start = 0
        while start < n:
            count = mark_batch(&slots[start], min(n - start, BATCH), &marked[0], &listed[0], count)
            start += BATCH
    return count


cdef inline Py_ssize_t mark_batch(
    const local_t *slots, Py_ssize_t size, uint8_t *marked, local_t *listed, Py_ssize_t count
) noexcept nogil:
    cdef uint8_t were_marked[BATCH]
    cdef Py_ssize_t i
    # Two loops: a store whose address waits for a load would hold up the loads after it.
    for i in range(size):
        were_marked[i] = marked[slots[i]]
        marked[slots[i]] = 1
    for i in range(size):
        listed[count] = slots[i]
        count += 1 - were_marked[i]
    return count


def push(
    const offset_t[::1] starts,
    const offset_t[::1] stops,
    const local_t[::1] targets,
    const double[::1] scales,
    const local_t[::1] frontier,
    const value_t[::1] values,
    int combiner,
    value_t[::1] inbox,
    uint8_t[::1] marked,
    local_t[::1] listed,
    Py_ssize_t count,
):
    """Send each frontier vertex's value, times the edge's scale if any, and `mark` the slots.

    Vertex v has the edges from starts[v] to stops[v], so that rows may have gaps between them.
    """
    cdef local_t slots[BATCH]
    cdef value_t sent[BATCH]
    cdef Py_ssize_t i, j, size = 0, n = frontier.shape[0]
    cdef offset_t edge = 0, stop = 0
    cdef value_t value = 0
    cdef bint scaled = scales is not None
    if targets.shape[0] == 0:
        return count
    with nogil:
        i = 0
        while i < n or edge < stop:
            while size < BATCH and (i < n or edge < stop):
                if edge == stop:
                    if i + 16 < n:
                        prefetch(&starts[frontier[i + 16]])
                        prefetch(&stops[frontier[i + 16]])
                        prefetch(&values[frontier[i + 16]])
                        prefetch(&targets[0] + starts[frontier[i + 8]])
                    edge, stop = starts[frontier[i]], stops[frontier[i]]
                    value = values[frontier[i]]
                    i += 1
                for _ in range(min(stop - edge, BATCH - size)):
                    slots[size] = targets[edge]
                    sent[size] = <value_t>(value * scales[edge]) if scaled else value
                    prefetch(&inbox[targets[edge]])
                    size += 1
                    edge += 1
            for j in range(size):
                inbox[slots[j]] = combined(combiner, inbox[slots[j]], sent[j])
            count, size = mark_batch(slots, size, &marked[0], &listed[0], count), 0
    return count


def block_bits(vertices, slots, edges):
    """Return the log of the slots in a tile. Every block of slots reads all the sources again,
    so a sparse graph gets large blocks, until a line of eight sources serves a few edges."""
    wanted = slots * vertices // (2 * edges + 1)
    return min(max(wanted.bit_length(), LEAST_BITS), MOST_BITS)


def tile(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    Py_ssize_t slots,
    int bits,
    const uint64_t[::1] items=None,
):
    """Transpose a CSR into tiles of 2^bits slots by 2^(32 - bits) sources.

    Returns the tiles' starts, and for each edge its source and slot within the tile, packed;
    or, given one item an edge, those items in the same order.
    """
    cdef Py_ssize_t rows = offsets.shape[0] - 1, width = 1 << (32 - bits)
    cdef Py_ssize_t across = rows // width + 1, down = (slots >> bits) + 1
    cdef bint has_items = items is not None
    starts = np.zeros((down, across + 1), np.int64)
    result = np.empty(targets.shape[0], np.uint64 if has_items else np.uint32)
    cdef offset_t[:, ::1] tile_starts = starts
    cdef offset_t[::1] cursors = np.zeros(down + 1, np.int64)
    cdef uint64_t[::1] moved = result if has_items else None
    cdef uint32_t[::1] pairs = None if has_items else result
    cdef Py_ssize_t block, column, row
    cdef offset_t edge, at
    cdef local_t slot, mask = (1 << bits) - 1
    with nogil:
        for edge in range(targets.shape[0]):
            stream(&targets[edge])
            cursors[(targets[edge] >> bits) + 1] += 1
        for block in range(down):
            cursors[block + 1] += cursors[block]
            tile_starts[block, 0] = cursors[block]
        for column in range(across):
            for row in range(column * width, min(rows, (column + 1) * width)):
                for edge in range(offsets[row], offsets[row + 1]):
                    stream(&targets[edge])
                    slot = targets[edge]
                    at = cursors[slot >> bits]
                    cursors[slot >> bits] = at + 1
                    if has_items:
                        moved[at] = items[edge]
                    else:
                        prefetch(&pairs[at] + 2 * LINE)
                        pairs[at] = <uint32_t>row << bits | slot & mask
            for block in range(down):
                tile_starts[block, column + 1] = cursors[block]
    return starts, result


def gather(
    const offset_t[:, ::1] starts,
    const uint32_t[::1] pairs,
    int bits,
    const double[::1] scales,
    const value_t[::1] values,
    int combiner,
    value_t[::1] inbox,
    identity=None,
):
    """Send every vertex's value, times the edge's scale if any, tile by tile.

    Given the combiner's identity, clear the inbox too, each block just before its use.
    """
    cdef Py_ssize_t block, column, slot
    cdef offset_t start, stop
    cdef const double *tile_scales = NULL
    cdef bint scaled = scales is not None, clears = identity is not None
    cdef value_t nothing = identity if clears else 0
    with nogil:
        for block in range(starts.shape[0]):
            if clears:
                for slot in range(block << bits, min((block + 1) << bits, inbox.shape[0])):
                    inbox[slot] = nothing
            for column in range(starts.shape[1] - 1):
                start, stop = starts[block, column], starts[block, column + 1]
                if start == stop:
                    continue
                if scaled:
                    tile_scales = &scales[start]
                gather_tile(
                    &pairs[start],
                    stop - start,
                    bits,
                    tile_scales,
                    &values[column << (32 - bits)],
                    combiner,
                    &inbox[block << bits],
                )


cdef inline void gather_tile(
    const uint32_t *pairs,
    offset_t edges,
    int bits,
    const double *scales,
    const value_t *values,
    int combiner,
    value_t *inbox,
) noexcept nogil:
    cdef offset_t edge, done = 0, prefetched = edges - FAR if bits > DENSE_BITS else 0
    cdef uint32_t pair, mask = (1 << bits) - 1
    cdef value_t value
    if combiner == SUM and scales == NULL and bits <= DENSE_BITS:
        while done + LINE <= edges:  # the common case, with nothing to test
            stream(&pairs[done])
            for edge in range(LINE):
                inbox[pairs[done + edge] & mask] += values[pairs[done + edge] >> bits]
            done += LINE
    for edge in range(done, edges):
        stream(&pairs[edge])
        if edge < prefetched:
            pair = pairs[edge + FAR]
            prefetch(&values[pair >> bits])
            prefetch(&inbox[pair & mask])
        pair = pairs[edge]
        value = values[pair >> bits]
        if scales != NULL:
            stream(&scales[edge])
            value = <value_t>(value * scales[edge])
        inbox[pair & mask] = combined(combiner, inbox[pair & mask], value)
