"""The local clustering coefficient, as the LDBC Graphalytics benchmark defines it."""

from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms._triangles import TriangleCount
from bsp.coordinator.job import JobOptions, run
from bsp.engine.program import Output
from bsp.engine.result import Result
from bsp.graph.data import GraphLike


@built_in
def clustering(graph: GraphLike, **job: Unpack[JobOptions]) -> Result:
    """Find the share of the possible edges among each vertex's neighbours that exist.

    Args:
        graph: Loops and parallel edges are ignored. If it is directed, in-neighbours and
            out-neighbours both count, and so does each direction of an edge among them.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `clustering`, which is 0 for a vertex with fewer than two neighbours.

    Example:
        >>> graph = bsp.from_edges([(1, 2), (2, 3), (1, 3), (3, 4)], directed=False)
        >>> bsp.algorithms.clustering(graph).to_dict()
        {1: 1.0, 2: 1.0, 3: 0.333..., 4: 0.0}
    """
    return run(Clustering(by_direction=True), graph, **job)


class Clustering(TriangleCount):
    name = "clustering"

    def output(self) -> Output:
        degrees = self.intersections.degrees().astype(np.float64)
        arcs = self.state().arrays["count"] * (1 if self.graph.schema.directed else 2)
        return Output([pl.Series("clustering", arcs / np.maximum(degrees * (degrees - 1), 1))])
