"""Delivering one value a vertex along its edges, into one combined value a slot."""

include "common.pxi"

cdef enum:
    CACHED_BITS = 15  # so many slots fit the second-level cache
    MOST_BITS = 20


def combine(
    const value_t[::1] messages, const local_t[::1] targets, int combiner, value_t[::1] inbox
):
    """Merge each message into its target's inbox entry."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(targets.shape[0]):
            inbox[targets[i]] = combined(combiner, inbox[targets[i]], messages[i])


def mark(const local_t[::1] slots, uint8_t[::1] marked, local_t[::1] listed, Py_ssize_t count):
    """Append the unmarked slots to the `count` listed ones, mark them, and return the new count.

    `listed` has one entry more than `marked`, here and in every kernel that takes the two.
    """
    cdef Py_ssize_t i
    with nogil:
        for i in range(slots.shape[0]):
            listed[count] = slots[i]
            count += 1 - marked[slots[i]]
            marked[slots[i]] = 1
    return count


def push(
    const offset_t[::1] offsets,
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
    """Send each frontier vertex's value, times the edge's scale if any, and `mark` the slots."""
    cdef Py_ssize_t i
    cdef offset_t edge
    cdef local_t slot
    cdef value_t value
    cdef bint scaled = scales is not None
    with nogil:
        for i in range(frontier.shape[0]):
            value = values[frontier[i]]
            for edge in range(offsets[frontier[i]], offsets[frontier[i] + 1]):
                slot = targets[edge]
                inbox[slot] = combined(
                    combiner, inbox[slot], <value_t>(value * scales[edge]) if scaled else value
                )
                listed[count] = slot
                count += 1 - marked[slot]
                marked[slot] = 1
    return count


def block_bits(vertices, slots, edges):
    """Return the log of the slots in a tile. Every block of slots reads all the sources again,
    so a sparse graph gets large blocks, until a line of eight sources serves a few edges."""
    wanted = slots * vertices // (4 * edges + 1)
    return min(max(wanted.bit_length(), CACHED_BITS), MOST_BITS)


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
            cursors[(targets[edge] >> bits) + 1] += 1
        for block in range(down):
            cursors[block + 1] += cursors[block]
            tile_starts[block, 0] = cursors[block]
        for column in range(across):
            for row in range(column * width, min(rows, (column + 1) * width)):
                for edge in range(offsets[row], offsets[row + 1]):
                    slot = targets[edge]
                    at = cursors[slot >> bits]
                    cursors[slot >> bits] = at + 1
                    if has_items:
                        moved[at] = items[edge]
                    else:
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
    cdef offset_t edge, prefetched = edges - 2 * AHEAD if bits > CACHED_BITS else 0
    cdef uint32_t pair, mask = (1 << bits) - 1
    cdef value_t value
    if combiner == SUM and scales == NULL and bits == CACHED_BITS:
        for edge in range(edges):  # the common case, with nothing to test
            inbox[pairs[edge] & mask] += values[pairs[edge] >> CACHED_BITS]
        return
    for edge in range(edges):
        if edge < prefetched:
            pair = pairs[edge + 2 * AHEAD]
            prefetch(&values[pair >> bits])
            prefetch(&inbox[pair & mask])
        pair = pairs[edge]
        value = values[pair >> bits]
        if scales != NULL:
            value = <value_t>(value * scales[edge])
        inbox[pair & mask] = combined(combiner, inbox[pair & mask], value)
