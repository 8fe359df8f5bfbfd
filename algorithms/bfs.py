"""Breadth-first search, one level a superstep.

Result: each vertex's hops from the nearest source, and its smallest neighbour one hop nearer.
Message: the sender's id. Combiner: min. When the frontier holds many of the edges that are left,
unseen vertices look for it instead, and stop at the first neighbour that they find in it.
Source: Beamer, Asanovic and Patterson, "Direction-Optimizing Breadth-First Search" (2012).
"""

from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.reductions import flags_of
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import ScalarState, VertexState
from bsp.graph.data import GraphData, HasData
from bsp.graph.select import Vertices, select
from bsp.kernels.primitives import arrays, levels
from bsp.kernels.types import Keys
from bsp.partition.adjacency.views import View

PUSH_COST = 16  # of offering along an edge, in edges that an unseen vertex looks along
SCAN_COST = 2  # of each vertex in a level that pulls, in the same


@built_in
def bfs(graph: HasData, source: Vertices, **job: Unpack[JobOptions]) -> Result:
    """Count the hops along out-edges to every vertex from the nearest source.

    Args:
        source: An id, or `column=value` for the vertices with that property, or several.

    Returns:
        The columns `id`, `distance` (inf if unreachable) and `parent` (null at a path's start).
    """
    return run(Bfs(source), graph, **job)


class Bfs(Program):
    name = "bfs"
    hops = VertexState(np.int32, initial=-1)
    parent = VertexState(np.int64)
    level = ScalarState(0)
    unseen = ScalarState(0)  # the edges of the vertices that no level has held

    def __init__(self, source: Vertices) -> None:
        self.source = source

    def prepare(self, graph: GraphData) -> None:
        def by_key() -> tuple[View, Keys]:
            view = graph.view("in")
            slot_keys = view.plan.extended(graph.keys)
            return view.sorted_by(view.slot_ranks(slot_keys)), slot_keys

        self.view = graph.view("out")
        self.incoming, self.slot_keys = graph.indexed("in-edges by key", by_key)

    def begin(self) -> None:
        self.hops[select(self.graph, self.source)] = 0
        self.unseen = self.view.total_edges

    def resume(self) -> None:
        view, self.parents = self.view, np.zeros(self.view.plan.slots, np.int64)
        if self.level:
            self.parents[: len(self.hops)] = self.parent
        self.parent = self.parents[: len(self.hops)]
        self.search = levels.Search(
            view.offsets, view.targets, self.graph.keys, self.hops, self.parents, self.level
        )
        self._close()

    def _close(self) -> int:
        size, self.edges = self.graph.comm.totals(self.search.close(self.level))
        return size

    def step(self, superstep: int) -> int:
        search, incoming = self.search, self.incoming
        self.unseen -= self.edges
        if PUSH_COST * self.edges > self.unseen + SCAN_COST * self.graph.num_vertices:
            flags = flags_of(search.frontier(), incoming.plan.slots)
            incoming.plan.broadcast(flags)
            bits = np.packbits(flags, bitorder="little")
            search.pull(incoming.offsets, incoming.targets, self.slot_keys, bits)
        else:
            search.receive(*self.view.plan.to_owners(search.push(), self.parents))
        self.level += 1
        return self._close()

    def output(self) -> Output:
        distances, roots = self.hops.astype(np.float64), arrays.where(self.hops <= 0)
        distances[roots[self.hops[roots] < 0]] = np.inf
        parents = pl.Series("parent", self.parent).scatter(roots, None)
        return Output(
            [pl.Series("distance", distances), parents], ("parent",), whole_columns=("distance",)
        )
