"""Triangles at each vertex, in the simple undirected graph."""

from typing import Unpack

import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms._triangles import TriangleCount
from bsp.coordinator.job import JobOptions, run
from bsp.engine.program import Output
from bsp.engine.result import Result
from bsp.graph.data import GraphLike


@built_in
def triangles(graph: GraphLike, **job: Unpack[JobOptions]) -> Result:
    """Count the triangles at each vertex, without regard to direction, loops or parallel edges.

    Args:
        graph: Any graph.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `triangles`. `stats["triangles"]` is the graph's total.

    Example:
        >>> graph = bsp.from_edges([(1, 2), (2, 3), (1, 3), (3, 4)], directed=False)
        >>> bsp.algorithms.triangles(graph).to_dict()
        {1: 1, 2: 1, 3: 1, 4: 0}
    """
    return run(Triangles(by_direction=False), graph, **job)


class Triangles(TriangleCount):
    name = "triangles"

    def output(self) -> Output:
        counts = self.state().arrays["count"]
        total = self.graph.comm.total(int(counts.sum())) // 3
        return Output([pl.Series("triangles", counts)], figures={"triangles": total})
