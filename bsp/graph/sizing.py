"""How a graph would lie on any number of ranks, and the memory that it takes there."""

from typing import Any

import numpy as np

from bsp.errors import InputError
from bsp.graph import peaks, shares
from bsp.graph.data import GraphData
from bsp.kernels.types import Array
from bsp.partition.exchange.placement import PARTITIONS
from bsp.partition.runtime.launch import MOST_RANKS

VALUE_BYTES = 8


def partitions(graph: GraphData, ranks: int) -> dict[str, dict[str, Any]]:
    """Collective. For each partition, the figures that a job on so many ranks would have."""
    if not isinstance(ranks, int | np.integer) or not 1 <= ranks <= MOST_RANKS:
        raise InputError(f"the ranks must be from 1 to {MOST_RANKS:,}, not {ranks!r}")
    costs = peaks.costs(graph)
    return {by: _figures(graph, shares.of(graph, by, ranks), costs) for by in PARTITIONS}


def _figures(graph: GraphData, counted: shares.Shares, costs: peaks.Costs) -> dict[str, Any]:
    vertices, edges, cut = counted.vertices, counted.edges, counted.cut
    slots = counted.ghosts + counted.delegates
    return {
        "most_vertices": int(vertices.max()),
        "vertex_balance": _balance(vertices),
        "most_edges": int(edges.max()),
        "edge_balance": _balance(edges),
        "hubs": counted.hubs,
        "cut_edges": cut,
        "cut_share": cut / max(graph.num_edges, 1),
        "most_slots": int(slots.max()),
        "superstep_bytes": VALUE_BYTES * int(slots.sum() + counted.delegates.sum()),
        "memory_bytes": costs.peak(len(edges), vertices, edges, counted.stored, slots),
    }


def _balance(counts: Array) -> float:
    return float(counts.max() / counts.mean()) if counts.any() else 1.0
