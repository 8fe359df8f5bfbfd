"""Breadth-first search.

Result: each vertex's hops from the nearest source, and its smallest neighbour one hop nearer.
Message: the sender's hops plus 1, and its id. Combiner: the least of those pairs.
Stops: when no vertex has a new number of hops to send.
"""

from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.breadth_first import BreadthFirst
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import ScalarState, VertexState
from bsp.graph.data import GraphData, GraphLike
from bsp.graph.select import Vertices, select
from bsp.kernels.primitives import parallel
from bsp.kernels.primitives.hops import as_distances


@built_in
def bfs(graph: GraphLike, source: Vertices, **job: Unpack[JobOptions]) -> Result:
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
    _takes_partial_rows = True

    def __init__(self, source: Vertices) -> None:
        self.source = source

    def prepare(self, graph: GraphData) -> None:
        self.search = BreadthFirst(graph)

    def begin(self) -> None:
        self.hops[select(self.graph, self.source)] = 0

    def resume(self) -> None:
        self.hops, self.parent = self.search.start(self.hops, self.parent, self.level)

    def step(self, superstep: int) -> int:
        waiting = self.search.step()
        self.level = self.search.level
        return waiting

    def output(self) -> Output:
        parallel.sliced(as_distances, self.hops, distances := np.empty(len(self.hops)))
        parents = pl.when(pl.Series(self.hops > 0)).then(pl.Series("parent", self.parent))
        columns = [pl.Series("distance", distances), pl.select(parents).to_series()]
        return Output(columns, ("parent",), whole_columns=("distance",))
