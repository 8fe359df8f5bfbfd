"""Breadth-first search, one level a superstep.

Result: each vertex's hops from the nearest source, and its smallest neighbour one hop nearer.
Message: the sender's id. Combiner: min. On an undirected graph, when the frontier holds many of the
edges that are left, the unseen vertices look for it instead.
Source: Beamer, Asanovic and Patterson, "Direction-Optimizing Breadth-First Search" (2012).
"""

from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.propagator import Propagator
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import ScalarState, VertexState
from bsp.graph.data import GraphData, HasData
from bsp.graph.select import Vertices, select
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.combiners import Combiner


@built_in
def bfs(graph: HasData, source: Vertices, **job: Unpack[JobOptions]) -> Result:
    """Count the hops along out-edges to every vertex from the nearest source.

    Args:
        graph: Paths follow the direction of its edges.
        source: Where the paths start: an id, a list of ids, or `"column=value"` for all the
            vertices with that property.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id`, `distance` and `parent`, which is the smallest neighbour one hop nearer.
        Without a path the distance is `inf`. The parent is null there, and at a source.

    Example:
        >>> graph = bsp.from_edges([("a", "b"), ("b", "c"), ("a", "c"), ("c", "d")])
        >>> bsp.algorithms.bfs(graph, "b").to_dict()
        {'a': inf, 'b': 0.0, 'c': 1.0, 'd': 2.0}
    """
    return run(Bfs(source), graph, **job)


class Bfs(Program):
    name = "bfs"
    hops = VertexState(np.int32, initial=-1)
    parent = VertexState(np.int64)
    level = ScalarState(0)

    def __init__(self, source: Vertices) -> None:
        self.source = source

    def prepare(self, graph: GraphData) -> None:
        view = graph.view("out")
        transpose = None if graph.schema.directed else view  # building one costs more than it saves
        self.edges = Propagator(view, np.int64, Combiner.MIN, transpose=transpose)

    def begin(self) -> None:
        self.hops[select(self.graph, self.source)] = 0

    def resume(self) -> None:
        self.frontier = arrays.where(self.hops == self.level)
        self.unseen = self.edges.plan.extended(self.hops < 0)

    def step(self, superstep: int) -> int:
        keys, self.level = self.graph.keys, self.level + 1
        self.frontier, parents = self.edges.propagate(keys, self.frontier, self.unseen, once=True)
        arrays.put(parents, self.frontier, self.parent)
        arrays.fill(self.hops, self.frontier, self.level)
        return self.graph.comm.total(len(self.frontier))

    def output(self) -> Output:
        distances = parallel.elementwise(lambda hops: np.where(hops < 0, np.inf, hops), self.hops)
        parents = pl.Series("parent", self.parent).scatter(arrays.where(self.hops <= 0), None)
        return Output(
            [pl.Series("distance", distances), parents], ("parent",), whole_columns=("distance",)
        )
