"""Eccentricity, from the distances from each vertex. The searches run against the edges.

Result: the greatest distance to a vertex that it reaches, their number, and the distances' sum.
"""

from typing import Unpack

import numpy as np

from bsp.algorithms._built_in import built_in
from bsp.algorithms._distances import measure
from bsp.coordinator.job import JobOptions
from bsp.engine.result import Result
from bsp.graph.data import GraphLike, Weight
from bsp.kernels.types import Array, Floats


@built_in
def eccentricity(graph: GraphLike, *, weight: Weight = None, **job: Unpack[JobOptions]) -> Result:
    """Find how far each vertex is from the farthest one that it reaches.

    The greatest eccentricity of a connected graph is its diameter, and the least is its radius.
    The answer is exact, and takes a search from every vertex.

    Args:
        graph: Paths follow the direction of its edges, away from the vertex.
        weight: The edge column of lengths. By default each edge is one hop.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id`, `eccentricity`, `reached`, which counts the other vertices that it
        reaches, and `total_distance`, the sum of its distances to those.

    Example:
        >>> bsp.algorithms.eccentricity(bsp.from_edges([(1, 2), (2, 3)])).gather().rows()
        [(1, 2.0, 2, 3.0), (2, 1.0, 1, 1.0), (3, 0.0, 0, 0.0)]
    """
    return measure("eccentricity", _columns, graph, weight, job, direction="in")


def _columns(reached: Floats, total: Floats, _: Floats, greatest: Floats) -> dict[str, Array]:
    return {"eccentricity": greatest, "reached": reached.astype(np.int64), "total_distance": total}
