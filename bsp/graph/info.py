"""Counts that describe a graph."""

from typing import Any

import numpy as np

from bsp.graph.data import ORIGIN, GraphData
from bsp.kernels import threads
from bsp.words import option


def info(graph: GraphData) -> dict[str, Any]:
    """Collective. `duplicates` counts the edges beyond the first between the same ends."""
    graph = graph.partial
    comm, stored, directed = graph.comm, graph.stored, graph.schema.directed
    slot_keys, degrees = graph.slot_keys(), graph.degrees()

    def compare_ends(at: slice) -> tuple[np.intp, np.intp]:
        near, far = stored.at_ends(slot_keys, at)
        return np.count_nonzero(near == far), np.count_nonzero(near < far)

    compared = np.sum(threads.each(compare_ends, threads.cut(stored.size)), axis=0)
    loops, rising, isolated = comm.totals([*compared, len(degrees) - np.count_nonzero(degrees)])
    repeats, repeated_loops = stored.repeats
    both_repeats, both_loops = graph.view("both").repeats
    pairs = graph.num_edges - loops - (both_repeats - both_loops) // 2
    arcs = graph.num_edges - loops - (repeats - repeated_loops)
    looks_undirected = None
    if directed and arcs and arcs == 2 * pairs:
        looks_undirected = "every edge has its reverse"
    elif directed and arcs > 1 and rising + loops == graph.num_edges:
        looks_undirected = "every edge runs from the smaller id"

    def largest(values: np.ndarray[Any, Any]) -> int:
        return max(comm.gather(int(values.max(initial=0))))

    return {
        "vertices": graph.num_vertices,
        "edges": graph.num_edges,
        "directed": directed,
        "id_type": graph.ids.describe(),
        "loops": loops,
        "duplicates": repeats if directed else (both_repeats - both_loops) // 2 + repeated_loops,
        "isolated": isolated,
        "max_degree": largest(degrees),
        "max_out_degree": largest(graph.out_degrees()) if directed else None,
        "max_in_degree": largest(graph.in_degrees()) if directed else None,
        "looks_undirected": looks_undirected,
        "vertex_properties": {c.name: str(c.dtype) for c in graph.vertex_properties},
        "edge_properties": {
            c.name: str(c.dtype) for c in graph.edge_properties if c.name != ORIGIN
        },
    }


def undirected_hint(reason: str) -> str:
    """What to say of an `info` whose `looks_undirected` is this."""
    hint = f"This looks undirected: {reason}. If it is, read it with {option('directed', False)}."
    return hint + f" With {option('simple', True)} too, each pair counts once." * (
        "reverse" in reason
    )
