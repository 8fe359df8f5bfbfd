"""One search for shortest paths, as `bellman_ford` and `landmarks` run it.

Only vertices within a moving window of the nearest waiting one pass their news on, which saves
most repeated work. With negative weights the window is unbounded.
"""

import math
from collections.abc import Sequence

import numpy as np

from bsp.engine.program import State
from bsp.engine.weights import edge_weights
from bsp.graph.data import Direction, GraphData
from bsp.kernels import paths
from bsp.kernels.types import Locals

SUPERSTEP_COST = 4000  # what an empty superstep costs, in edge visits
WAITING_PER_VISIT = 4  # waiting vertices that can be scanned for the cost of one visit


class Roads:
    """A view with its lengths. Making one is collective."""

    def __init__(
        self, graph: GraphData, weight: str | None, direction: Direction, signed: bool
    ) -> None:
        self.graph, self.view = graph, graph.view(direction)
        if weight:
            self.lengths = edge_weights(graph, weight, direction, signed=signed, narrow=True)
        else:
            self.lengths = np.ones(len(self.view.targets), np.float32)
        lows, highs = graph.comm.gather_numbers(
            self.lengths.min(initial=0), self.lengths.max(initial=0)
        )
        self.has_negative, self.longest = min(lows) < 0, max(highs)

    def initial_state(self, sources: Locals) -> State:
        vertices = len(self.graph.keys)
        distances = np.full(vertices, np.inf)
        distances[sources] = 0
        status = paths.start_status(vertices, sources)
        # A vertex of average degree has about one edge this short.
        window = self.longest * self.graph.num_vertices / max(self.view.total_edges, 1) / 4
        return State(
            {"distance": distances, "parent": np.zeros(vertices, np.int64), "status": status},
            {"window": math.inf if self.has_negative else window},
        )


class Search:
    """A superstep is `expand`, the exchange of `routes`, `relaxer.receive`, then `adapt`."""

    def __init__(self, roads: Roads, state: State) -> None:
        """Collective."""
        self.longest, view, keys = roads.longest, roads.view, roads.graph.keys
        self.routes = np.empty(view.plan.slots, paths.ROUTE)
        status = np.zeros(view.plan.slots, np.uint8)
        self.distances, self.parents = (self.routes[n][: len(keys)] for n in ("distance", "parent"))
        self.distances[:], self.parents[:] = state.arrays["distance"], state.arrays["parent"]
        self.routes["distance"][len(keys) :] = np.inf
        self.status, self.window = status[: len(keys)], state.scalars["window"]
        self.status[:] = state.arrays["status"]
        self.relaxer = paths.Relaxer(
            view.offsets, view.targets, roads.lengths, keys, self.routes, status, roads.longest
        )
        self.nearest = min(roads.graph.comm.gather(self.relaxer.close()[0]))

    def expand(self) -> Locals:
        return self.relaxer.expand(self.nearest + self.window)

    def adapt(self, closings: Sequence[Sequence[float]]) -> int:
        """Given every rank's figures from `relaxer.close`, return how many vertices wait."""
        self.nearest, (waiting, visits, revisits) = min(closings[0]), map(sum, closings[1:])
        # Counts, never timings: the windows, and so the parents, are the same on any ranks.
        overhead = SUPERSTEP_COST + waiting / WAITING_PER_VISIT
        if revisits > overhead and 8 * revisits > visits:
            self.window /= 1.5
        elif visits < overhead:
            self.window = min(1.25 * self.window, max(self.window, 64 * self.longest))
        return int(waiting)

    def state(self) -> State:
        named = {"distance": self.distances, "parent": self.parents, "status": self.status}
        return State(named, {"window": self.window})
