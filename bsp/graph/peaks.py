"""The model of a rank's peak memory in a run of PageRank, from text to result.

docs/sizing.md says how its numbers were found.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bsp.graph.data import GraphData
from bsp.kernels.types import Array

PROCESS_BYTES = 120_000_000
EDGE_BYTES = 11  # for each edge that it walks
LONE_EDGE_BYTES = 9  # on one rank, if the edges have no properties
SLOT_BYTES = 75
PROPERTY_COPIES = 2.2  # but one of integers
NAME_BYTES = 40  # more for each slot with string ids, beside copies of their text
NAME_COPIES = 3


class Costs(NamedTuple):
    """What one graph's properties and ids add, in bytes."""

    vertex: float = 0
    stored_edge: float = 0
    slot: float = 0

    def peak(self, ranks: int, vertices: Any, edges: Any, stored: Any, remote: Any) -> int:
        """Of the fullest rank, given each rank's counts or the mean ones."""
        edge = LONE_EDGE_BYTES if ranks == 1 and not self.stored_edge else EDGE_BYTES
        held: Array = edge * edges + (SLOT_BYTES + self.slot) * (vertices + remote)
        return PROCESS_BYTES + int(
            np.max(held + self.vertex * vertices + self.stored_edge * stored)
        )


def costs(graph: GraphData) -> Costs:
    """Collective."""
    graph, comm, slot = graph.partial, graph.comm, 0.0
    sizes = comm.totals([*map(_peak_bytes, (graph.vertex_properties, graph.edge_properties))])
    if (names := graph.ids.names) is not None:
        length = comm.total(int(names.shard.str.len_bytes().sum())) / max(len(names), 1)
        slot = NAME_BYTES + NAME_COPIES * length
    return Costs(sizes[0] / max(graph.num_vertices, 1), sizes[1] / max(graph.num_edges, 1), slot)


def _peak_bytes(properties: pl.DataFrame) -> int:
    copies = (1 if column.dtype.is_integer() else PROPERTY_COPIES for column in properties)
    return int(sum(n * x.estimated_size() for n, x in zip(copies, properties, strict=True)))
