"""Which pair of vertex groups each edge joins."""

include "common.pxi"

ctypedef fused group_t:
    uint8_t
    uint32_t

ctypedef fused cell_t:
    uint32_t
    uint64_t


def edge_cells(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    const group_t[::1] groups,
    uint64_t group_count,
    bint directed,
    cell_t[::1] cells,
    slice rows,
):
    """cells[edge] = source's group * group_count + target's; if undirected, the smaller first."""
    cdef Py_ssize_t row, start = rows.start, stop = rows.stop
    cdef offset_t edge, edges = targets.shape[0]
    cdef uint64_t source, target
    with nogil:
        for row in range(start, stop):
            source = groups[row]
            for edge in range(offsets[row], offsets[row + 1]):
                if edge + 2 * AHEAD < edges:
                    prefetch(&groups[targets[edge + 2 * AHEAD]])
                stream(&targets[edge])
                target = groups[targets[edge]]
                if directed:
                    cells[edge] = source * group_count + target
                else:
                    cells[edge] = min(source, target) * (group_count - 1) + source + target
