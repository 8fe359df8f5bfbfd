"""Making messages from a frontier, and sorting messages and edges by blocks of their targets.

Messages are the rows of a contiguous array of any type, and are moved as bytes. With several lanes
a vertex v stands for the cells v * lanes + lane, and a message stays in its lane.
"""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer

include "common.pxi"
include "bisection.pxi"

cdef enum:
    BATCH = 512  # messages whose loads overlap
    BLOCK_BITS = 5
    BLOCKS = 32
    STRIPE_BITS = 7  # so that no cache line has two writers

ctypedef fused item_t:
    uint32_t
    double


cdef uint8_t *bytes_of(array) except? NULL:
    """Valid while the caller holds the array."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef uint8_t *first = <uint8_t *>view.buf
    PyBuffer_Release(&view)
    return first


cdef Py_ssize_t row_bytes(array) except -1:
    return array.itemsize * (array.shape[1] if array.ndim > 1 else 1)


cdef inline local_t vertex_of(local_t cell, local_t lanes) noexcept nogil:
    return cell if lanes == 1 else cell // lanes


def number_edges(
    const offset_t[::1] starts, const offset_t[::1] stops, const local_t[::1] cells, local_t lanes
):
    """Number the cells' edges in a row. Return where each cell's begin, and the last one's end.

    Vertex v has the edges from starts[v] to stops[v], so that rows may have gaps between them.
    """
    cdef Py_ssize_t i, n = cells.shape[0]
    cdef offset_t[::1] firsts = np.empty(n + 1, np.int64)
    cdef local_t vertex
    with nogil:
        firsts[0] = 0
        for i in range(n):
            if i + AHEAD < n:
                prefetch(&starts[vertex_of(cells[i + AHEAD], lanes)])
                prefetch(&stops[vertex_of(cells[i + AHEAD], lanes)])
            vertex = vertex_of(cells[i], lanes)
            firsts[i + 1] = firsts[i] + stops[vertex] - starts[vertex]
    return firsts.base


def expand(
    const offset_t[::1] starts,
    const local_t[::1] targets,
    const double[::1] weights,
    const local_t[::1] frontier,
    const offset_t[::1] firsts,
    local_t lanes,
    values,
    const uint8_t[::1] mask,
    offset_t number,
    offset_t stop,
):
    """For the frontier's edges with the numbers from `number` to `stop`, return their targets,
    their senders' values, and any weights. `values` line up with the frontier.

    An edge is left out if its target lies within the mask, and is not flagged there.
    """
    cdef bint weighted = weights is not None
    cdef Py_ssize_t masked = 0 if mask is None else mask.shape[0], width = row_bytes(values)
    cdef Py_ssize_t i, n = frontier.shape[0], j, size, kept, count = 0
    cdef local_t[::1] cells = np.empty(stop - number, np.uint32)
    cdef double[::1] factors = np.empty(stop - number) if weighted else None
    messages = np.empty((stop - number, *values.shape[1:]), values.dtype)
    cdef uint8_t *sent = bytes_of(values)
    cdef uint8_t *out = bytes_of(messages)
    cdef local_t reached[BATCH]
    cdef local_t senders[BATCH]
    cdef offset_t edges[BATCH]
    cdef uint16_t places[BATCH]
    cdef uint8_t passes[BATCH]
    cdef local_t vertex, lane
    cdef offset_t edge, length
    with nogil:
        i = last_up_to(&firsts[0], n, number)
        while number < stop:
            size = 0
            while size < BATCH and number < stop:
                if i + 16 < n:
                    prefetch(&starts[vertex_of(frontier[i + 16], lanes)])
                    prefetch(&targets[0] + starts[vertex_of(frontier[i + 8], lanes)])
                vertex = vertex_of(frontier[i], lanes)
                lane, edge = frontier[i] - vertex * lanes, starts[vertex] + number - firsts[i]
                length = min(min(firsts[i + 1], stop) - number, BATCH - size)
                for j in range(length):
                    reached[size + j], senders[size + j] = targets[edge + j] * lanes + lane, i
                    if weighted:
                        edges[size + j] = edge + j
                size, number = size + length, number + length
                i += number == firsts[i + 1]
            if not masked and not weighted and width == 8:  # the common case, with nothing to test
                memcpy(&cells[count], reached, size * sizeof(local_t))
                for j in range(size):
                    memcpy(out + (count + j) * 8, sent + <Py_ssize_t>senders[j] * 8, 8)
                count += size
                continue
            # Two loops: a store whose address waits for a load would hold up the loads after it.
            for j in range(size if masked else 0):
                passes[j] = (reached[j] >= masked) | mask[min(reached[j], masked - 1)]
            kept = 0
            for j in range(size):
                places[kept] = j
                kept += passes[j] if masked else 1
            for j in range(kept):
                cells[count + j] = reached[places[j]]
                copy(out + (count + j) * width, sent + senders[places[j]] * width, width)
                if weighted:
                    factors[count + j] = weights[edges[places[j]]]
            count += kept
    return cells.base[:count], messages[:count], factors.base[:count] if weighted else None


cdef inline uint32_t block_of(local_t target) noexcept nogil:
    return <uint32_t>((target >> STRIPE_BITS) * 0x9E3779B1U) >> (32 - BLOCK_BITS)


def sort(const local_t[::1] targets, messages, local_t[::1] out_targets, out_messages):
    """Sort the messages by block, stably. Return where each block begins, and the last one ends.

    A block is short stripes from all over the targets, so that each gets its share of the hubs.
    """
    cdef offset_t[::1] starts = np.zeros(BLOCKS + 1, np.int64)
    cdef Py_ssize_t cursors[BLOCKS]
    cdef Py_ssize_t i, at, width = row_bytes(messages)
    cdef uint8_t *source = bytes_of(messages)
    cdef uint8_t *out = bytes_of(out_messages)
    cdef local_t target
    with nogil:
        for i in range(targets.shape[0]):
            starts[block_of(targets[i]) + 1] += 1
        for i in range(BLOCKS):
            cursors[i] = starts[i]
            starts[i + 1] += starts[i]
        for i in range(targets.shape[0]):
            target = targets[i]
            at = cursors[block_of(target)]
            cursors[block_of(target)], out_targets[at] = at + 1, target
            copy(out + at * width, source + i * width, width)
    return starts.base


def drain(const local_t[::1] cells, inbox, nothing, uint8_t[::1] marked, uint8_t[::1] mask, taken):
    """Move the cells' rows into `taken`, leave `nothing`, and clear their marks and any flags."""
    cdef Py_ssize_t i, n = cells.shape[0], width = row_bytes(inbox)
    cdef Py_ssize_t masked = 0 if mask is None else mask.shape[0]
    cdef uint8_t *entries = bytes_of(inbox)
    cdef uint8_t *blank = bytes_of(nothing)
    cdef uint8_t *out = bytes_of(taken)
    with nogil:
        for i in range(n):
            if i + AHEAD < n:
                prefetch(entries + cells[i + AHEAD] * width)
            copy(out + i * width, entries + cells[i] * width, width)
            copy(entries + cells[i] * width, blank, width)
            marked[cells[i]] = 0
            if cells[i] < masked:
                mask[cells[i]] = 0


def count_stripes(const local_t[::1] targets, int shift, offset_t[::1] counts):
    """Count the targets in each stripe of 2^shift slots."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(targets.shape[0]):
            counts[targets[i] >> shift] += 1


def tile(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    rows,
    const local_t[::1] blocks,
    int shift,
    int bits,
    offset_t[::1] cursors,
    offset_t[:, ::1] starts,
    const double[::1] weights,
    item_t[::1] out,
):
    """Append each edge of a slice of rows to the block of its target's stripe.

    A tile is a block's edges from a column of 2^(32 - bits) sources; `starts` gets where each
    begins. `out` gets an edge's weight, or else the low bits of its source and its target.
    """
    cdef Py_ssize_t block, row, first = rows.start, stop = rows.stop
    cdef offset_t edge, at
    cdef local_t mask = (1 << bits) - 1
    with nogil:
        for row in range(first, stop):
            if <uint32_t>row << bits == 0:
                for block in range(cursors.shape[0]):
                    starts[block, row >> (32 - bits)] = cursors[block]
            for edge in range(offsets[row], offsets[row + 1]):
                stream(&targets[edge])
                block = blocks[targets[edge] >> shift]
                at = cursors[block]
                cursors[block] = at + 1
                prefetch(<char *>&out[at] + 128)
                if item_t is double:
                    out[at] = weights[edge]
                else:
                    out[at] = <uint32_t>row << bits | targets[edge] & mask
