"""Shortest paths by Bellman-Ford, with negative weights allowed.

Result: each vertex's distance from the nearest source, and its parent on that path.
Message: a distance and its sender. Combiner: the smaller distance, then the smaller sender.
Stops: when no distance improves, or when the parents form a cycle, which is a negative one.
"""

import copy
import itertools
import math
from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms._distances import Roads, Search
from bsp.algorithms._rounding import EXACT, raised, safe_lengths
from bsp.coordinator.job import JobOptions, run
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import State
from bsp.errors import NegativeCycleError
from bsp.graph import weights
from bsp.graph.data import GraphData, HasData, Length, Weight
from bsp.graph.select import Vertices, select
from bsp.kernels.primitives import arrays, paths


@built_in
def bellman_ford(
    graph: HasData, source: Vertices, *, weight: Length = None, **job: Unpack[JobOptions]
) -> Result:
    """Find the shortest distance to every vertex from the nearest source.

    Args:
        source: An id, or `column=value` for the vertices with that property, or several.
        weight: The column of lengths, or False for 1 an edge. By default one with a usual
            name for a length, such as `weight` or `distance`. Without numeric columns, 1.

    Returns:
        The columns `id`, `distance` (inf if unreachable) and `parent` (null at a path's start).

    Raises:
        NegativeCycleError: A source reaches a cycle of negative length.
    """
    return run(BellmanFord(source, weight), graph, **job)


class BellmanFord(Program):
    """With negative weights, the search counts a weight of 1 as `unit`."""

    name = "bellman-ford"

    def __init__(self, source: Vertices, weight: Weight) -> None:
        self.source, self.weight = source, weight

    def prepare(self, graph: GraphData) -> None:
        self.graph, name = graph, weights.choose(graph, self.weight, guess=True)
        self.roads = roads = Roads(graph, name, "out", signed=True)
        self.unit, self.is_whole = 1.0, True
        if name and roads.has_negative:
            precision = np.float32 if graph.edge_column(name).dtype == pl.Float32 else np.float64
            roads.lengths, self.unit, self.is_whole = graph.cached(
                ("safe lengths", name),
                lambda: safe_lengths(graph.comm, roads.lengths, roads.largest, precision),
            )
            roads.longest *= self.unit

    def initial_state(self) -> State:
        state = self.roads.initial_state(select(self.graph, self.source))
        state.scalars["unit"] = self.unit
        return state

    def start(self, state: State) -> None:
        # A state without a unit was rounded to the nearest, and its parents may form a cycle.
        if "unit" not in state.scalars and not (self.is_whole and self.unit == 1):
            state = self.initial_state()
        self.search = Search(self.roads, state)

    def step(self, superstep: int) -> int:
        return self._step(self.search, superstep)

    def _step(self, search: Search, superstep: int) -> int:
        waiting = search.step()
        if self.roads.has_negative and waiting and superstep & (superstep + 1) == 0:
            self._refuse_cycle(search)
        return waiting

    def _finish(self, search: Search) -> None:
        for superstep in itertools.count():
            if not self._step(search, superstep):
                return

    def _refuse_cycle(self, search: Search) -> None:
        """Follow parents by doubling. Vertices whose path has a start drop out."""
        graph, endless = self.graph, paths.has_parent(search.status)
        ancestors, reach = search.parents.copy(), 1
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

    def _refuse_hidden_cycle(self) -> None:
        """Large distances can swallow a small negative cycle. Its edges are then all nearly on
        shortest paths, so search again with what each edge lacks of that: the same sum round any
        cycle, in far smaller numbers (Johnson's reweighting, 1977)."""
        comm, view, distances = self.graph.comm, self.roads.view, self.search.distances
        reached = arrays.where(np.isfinite(distances))
        farthest = max(comm.gather_numbers(np.abs(distances[reached]).max(initial=0))[0])
        if self.is_whole and farthest < EXACT:
            return
        self._refuse_cycle(self.search)
        # An edge from a vertex that was not reached is infinitely long.
        far_ends = arrays.take(view.plan.extended(np.nan_to_num(distances, posinf=0)), view.targets)
        drops = np.repeat(distances, view.degrees)
        drops -= far_ends
        slack = np.add(drops, self.roads.lengths, out=far_ends)
        rounding = 8 * math.ulp(farthest) * self.graph.num_vertices
        has_parent = paths.has_parent(self.search.status)
        tight, in_tree = comm.totals([np.count_nonzero(slack <= rounding), int(has_parent.sum())])
        if tight > in_tree:
            roads = copy.copy(self.roads)
            roads.lengths = raised(raised(drops) + roads.lengths)
            self._finish(search := Search(roads, roads.initial_state(reached)))
            self._refuse_cycle(search)

    def state(self) -> State:
        state = self.search.state()
        state.scalars["unit"] = self.unit
        return state

    def output(self) -> Output:
        search = self.search
        search.refuse_overflow()
        if self.roads.has_negative:
            self._finish(search)  # in case `start` began a finished search anew
            self._refuse_hidden_cycle()
        parents = pl.Series("parent", search.parents)
        parents = parents.scatter(arrays.where(~paths.has_parent(search.status)), None)
        return Output([pl.Series("distance", search.distances / self.unit), parents], ("parent",))
