"""Shortest paths by Bellman-Ford, with negative weights allowed.

Result: each vertex's distance from the nearest source, and its parent on that path.
Message: a distance and its sender. Combiner: the smaller distance, then the smaller sender.
Only vertices within a moving window of the nearest waiting one pass their news on, which saves
most repeated work. With negative weights the window is unbounded.
Stops: when no distance improves, or when the parents form a cycle, which is a negative one.
"""

import math
from typing import Unpack

import numpy as np
import polars as pl

from bsp.coordinator.job import JobOptions, run
from bsp.engine.program import Output, Program, State
from bsp.engine.result import Result
from bsp.engine.weights import edge_weights
from bsp.errors import NegativeCycleError
from bsp.graph import weights
from bsp.graph.data import GraphData, HasData, Weight
from bsp.graph.select import Vertices, select
from bsp.kernels import arrays, paths
from bsp.partition.shuffle import Route

SUPERSTEP_COST = 4000  # what an empty superstep costs, in edge visits
WAITING_PER_VISIT = 4  # waiting vertices that can be scanned for the cost of one visit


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
        self.graph, self.view = graph, graph.view("out")
        if name := weights.choose(graph, self.weight, guess=True):
            self.lengths = edge_weights(graph, name, "out", signed=True, narrow=True)
        else:
            self.lengths = np.ones(len(self.view.targets), np.float32)
        lows, highs = graph.comm.gather_numbers(
            self.lengths.min(initial=0), self.lengths.max(initial=0)
        )
        self.has_negative, self.longest = min(lows) < 0, max(highs)

    def initial_state(self) -> State:
        vertices, sources = len(self.graph.keys), select(self.graph, self.source)
        distances = np.full(vertices, np.inf)
        distances[sources] = 0
        status = paths.start_status(vertices, sources)
        # A vertex of average degree has about one edge this short.
        window = self.longest * self.graph.num_vertices / max(self.view.total_edges, 1) / 4
        return State(
            {"distance": distances, "parent": np.zeros(vertices, np.int64), "status": status},
            {"window": math.inf if self.has_negative else window},
        )

    def start(self, state: State) -> None:
        view, keys = self.view, self.graph.keys
        self.routes = np.empty(view.plan.slots, paths.ROUTE)
        status = np.zeros(view.plan.slots, np.uint8)
        self.distances, self.parents = (self.routes[n][: len(keys)] for n in ("distance", "parent"))
        self.distances[:], self.parents[:] = state.arrays["distance"], state.arrays["parent"]
        self.routes["distance"][len(keys) :] = np.inf
        self.status, self.window = status[: len(keys)], state.scalars["window"]
        self.status[:] = state.arrays["status"]
        self.search = paths.Relaxer(
            view.offsets, view.targets, self.lengths, keys, self.routes, status
        )
        self.nearest = min(self.graph.comm.gather(self.search.close()[0]))

    def step(self, superstep: int) -> int:
        slots = self.search.expand(self.nearest + self.window)
        vertices, routes = self.view.plan.to_owners(slots, self.routes)
        self.search.receive(vertices, routes.view(np.uint8))
        nearest, *counts = self.graph.comm.gather_numbers(*self.search.close())
        self.nearest, (waiting, visits, revisits) = min(nearest), map(sum, counts)
        # Counts, never timings: the windows, and so the parents, are the same on any ranks.
        overhead = SUPERSTEP_COST + waiting / WAITING_PER_VISIT
        if revisits > overhead and 8 * revisits > visits:
            self.window /= 1.5
        elif visits < overhead:
            self.window = min(1.25 * self.window, max(self.window, 64 * self.longest))
        if self.has_negative and waiting and superstep & (superstep + 1) == 0:
            self._refuse_cycle()
        return int(waiting)

    def _refuse_cycle(self) -> None:
        """Follow parents by doubling. Vertices whose path has a start drop out."""
        graph, endless = self.graph, paths.has_parent(self.status)
        ancestors, reach = self.parents.copy(), 1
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
            route = Route.to_owners(graph.comm, ancestors[climbers])
            asked = graph.local_numbers(route.send(ancestors[climbers]))
            further, goes_on = route.reply(ancestors[asked]), route.reply(endless[asked])
            ancestors[climbers], endless[climbers], reach = further, goes_on, 2 * reach

    def state(self) -> State:
        named = {"distance": self.distances, "parent": self.parents, "status": self.status}
        return State(named, {"window": self.window})

    def output(self) -> Output:
        parents = pl.Series("parent", self.parents)
        parents = parents.scatter(arrays.where(~paths.has_parent(self.status)), None)
        return Output([pl.Series("distance", self.distances), parents], ("parent",))
