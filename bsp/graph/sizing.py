"""How a graph would lie on any number of ranks, and the memory that it takes there."""

from typing import Any

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph import shares
from bsp.graph.data import GraphData
from bsp.kernels.types import Array
from bsp.partition.exchange.placement import PARTITIONS
from bsp.partition.runtime.launch import MOST_RANKS

VALUE_BYTES = 8
# A rank's peak in a run of PageRank, from text to result. docs/sizing.md says how they were found.
PROCESS_BYTES = 120_000_000
EDGE_BYTES = 11  # for each edge that it walks
LONE_EDGE_BYTES = 9  # on one rank, if the edges have no properties
SLOT_BYTES = 75
PROPERTY_COPIES = 2.2  # but one of integers
NAME_BYTES = 40  # more for each slot with string ids, beside copies of their text
NAME_COPIES = 3


def partitions(graph: GraphData, ranks: int) -> dict[str, dict[str, Any]]:
    """Collective. For each partition, the figures that a job on so many ranks would have."""
    if not isinstance(ranks, int | np.integer) or not 1 <= ranks <= MOST_RANKS:
        raise InputError(f"the ranks must be from 1 to {MOST_RANKS:,}, not {ranks!r}")
    return {by: _figures(graph.partial, shares.of(graph, by, ranks), ranks) for by in PARTITIONS}


def _figures(graph: GraphData, counted: shares.Shares, ranks: int) -> dict[str, Any]:
    comm, vertices, edges, cut = graph.comm, counted.vertices, counted.edges, counted.cut
    slots = counted.ghosts + counted.delegates

    sizes = comm.totals([*map(_peak_bytes, (graph.vertex_properties, graph.edge_properties))])
    properties = sizes[0] * vertices / max(graph.num_vertices, 1)
    properties += sizes[1] * counted.stored / max(graph.num_edges, 1)
    edge_bytes = LONE_EDGE_BYTES if ranks == 1 and not graph.edge_properties.width else EDGE_BYTES
    memory = edge_bytes * edges + SLOT_BYTES * (vertices + slots) + properties
    if (names := graph.ids.names) is not None:
        length = comm.total(int(names.shard.str.len_bytes().sum())) / max(len(names), 1)
        memory += (NAME_BYTES + NAME_COPIES * length) * (vertices + slots)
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
        "memory_bytes": PROCESS_BYTES + int(memory.max()),
    }


def _peak_bytes(properties: pl.DataFrame) -> int:
    copies = (1 if column.dtype.is_integer() else PROPERTY_COPIES for column in properties)
    return int(sum(n * x.estimated_size() for n, x in zip(copies, properties, strict=True)))


def _balance(counts: Array) -> float:
    return float(counts.max() / counts.mean()) if counts.any() else 1.0
