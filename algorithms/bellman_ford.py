"""Shortest paths by Bellman-Ford, with negative weights allowed.

Result: each vertex's distance from the nearest source, and its parent on that path.
Message: a distance and its sender. Combiner: the smaller distance, then the smaller sender.
Stops: when no distance improves, or when the parents form a cycle, which is a negative one.
"""

from typing import Unpack

import polars as pl

from bsp.algorithms._distances import Roads, Search
from bsp.algorithms._shared import built_in
from bsp.coordinator.job import JobOptions, run
from bsp.engine.program import Output, Program, State
from bsp.engine.result import Result
from bsp.errors import NegativeCycleError
from bsp.graph import weights
from bsp.graph.data import GraphData, HasData, Weight
from bsp.graph.select import Vertices, select
from bsp.kernels import arrays, paths


@built_in
def bellman_ford(
    graph: HasData, source: Vertices, *, weight: Weight = None, **job: Unpack[JobOptions]
) -> Result:
    """Find the shortest distance to every vertex from the nearest source.

    Args:
        source: An id, or `column=value` for the vertices with that property, or several.
        weight: The column of lengths, or False for 1 an edge. By default `weight`, else the
            only numeric column, else 1.

    Returns:
        The columns `id`, `distance` (inf if unreachable) and `parent` (null at a path's start).

    Raises:
        NegativeCycleError: A source reaches a cycle of negative length.
    """
    return run(BellmanFord(source, weight), graph, **job)


class BellmanFord(Program):
    name = "bellman-ford"

    def __init__(self, source: Vertices, weight: Weight) -> None:
        self.source, self.weight = source, weight

    def prepare(self, graph: GraphData) -> None:
        self.graph = graph
        self.roads = Roads(
            graph, weights.choose(graph, self.weight, guess=True), "out", signed=True
        )

    def initial_state(self) -> State:
        return self.roads.initial_state(select(self.graph, self.source))

    def start(self, state: State) -> None:
        self.search = Search(self.roads, state)

    def step(self, superstep: int) -> int:
        waiting = self.search.step()
        if self.roads.has_negative and waiting and superstep & (superstep + 1) == 0:
            self._refuse_cycle()
        return waiting

    def _refuse_cycle(self) -> None:
        """Follow parents by doubling. Vertices whose path has a start drop out."""
        graph, endless = self.graph, paths.has_parent(self.search.status)
        ancestors, reach = self.search.parents.copy(), 1
        longest_path = graph.comm.total(int(endless.sum()))
        while graph.comm.total(len(climbers := arrays.where(endless))):
            if reach > longest_path:
                vertex = graph.ids.id_of(graph.comm.bounds([ancestors[climbers]])[0])
                why = "" if graph.schema.directed else " (undirected, one negative edge is one)"
                raise NegativeCycleError(
                    f"vertex {vertex!r} is on a negative cycle that the source reaches{why}, "
                    "so there are no shortest paths",
                    vertex,
                )
            ancestors[climbers], endless[climbers] = graph.fetch(
                ancestors[climbers], ancestors, endless
            )
            reach *= 2

    def state(self) -> State:
        return self.search.state()

    def output(self) -> Output:
        search = self.search
        parents = pl.Series("parent", search.parents)
        parents = parents.scatter(arrays.where(~paths.has_parent(search.status)), None)
        return Output([pl.Series("distance", search.distances), parents], ("parent",))
