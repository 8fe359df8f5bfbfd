"""One search for shortest paths, as `bellman_ford` and `landmarks` run it.

Only vertices within a moving window of the nearest waiting one pass their news on, which saves
most repeated work. With negative weights the window is unbounded.

On an undirected graph, once the search gathers pace, offers beyond a horizon are held back. Most
would lose. When all within the horizon is settled, the few vertices beyond it fetch theirs.
"""

import math
from collections.abc import Sequence

import numpy as np

from bsp.engine.state import State
from bsp.engine.weights import edge_weights
from bsp.errors import InputError
from bsp.graph.data import Direction, GraphData
from bsp.kernels.primitives import paths
from bsp.kernels.types import Array, Locals

SUPERSTEP_COST = 4000  # what an empty superstep costs, in edge visits
WAITING_PER_VISIT = 4  # waiting vertices that can be scanned for the cost of one visit
PACE_SHARE = 1 / 128  # of the edges are visited before the horizon is set
HORIZON_STRIDES = 6
SCALARS = "window", "horizon", "lead"  # the lead is the visits left before the horizon is set


class Roads:
    """A view with its lengths. Making one is collective."""

    has_negative = False

    def __init__(
        self, graph: GraphData, weight: str | None, direction: Direction, signed: bool
    ) -> None:
        self.keys, self.view = graph.keys, graph.view(direction)
        if weight:
            self.lengths = edge_weights(graph, weight, direction, signed=signed, narrow=True)
        else:
            self.lengths = np.ones(len(self.view.targets), np.float32)
        lows, highs = graph.comm.gather_numbers(
            float(self.lengths.min(initial=np.inf)), float(self.lengths.max(initial=0))
        )
        self.has_negative, self.longest = min(lows) < 0, max(highs)
        self.largest = max(self.longest, -min(*lows, 0))
        self.may_overflow = math.isinf(self.largest * 2 * graph.num_vertices)
        if self.may_overflow and self.has_negative:
            raise InputError("the weights are so large that a distance could overflow; scale them")
        # A vertex of average degree has about one edge this short.
        self.stride = self.longest * graph.num_vertices / max(self.view.total_edges, 1)
        self.has_horizon = not graph.schema.directed and 0 <= min(lows) < self.stride
        if self.has_horizon:
            self.slot_keys = graph.view_keys(direction)

    def initial_state(self, sources: Locals) -> State:
        vertices = len(self.keys)
        distances = np.full(vertices, np.inf)
        distances[sources] = 0
        status = paths.start_status(np.zeros(vertices, bool), sources)
        return State(
            {"distance": distances, "parent": np.zeros(vertices, np.int64), "status": status},
            {
                "window": math.inf if self.has_negative else self.stride / 4,
                "horizon": math.inf,
                "lead": PACE_SHARE * self.view.total_edges if self.has_horizon else math.inf,
            },
        )


class Search:
    """A superstep is `expand`, the exchange of `routes`, `relaxer.receive`, then `adapt`."""

    def __init__(self, roads: Roads, state: State) -> None:
        """Collective."""
        self.roads, view, keys = roads, roads.view, roads.keys
        self.routes = np.empty(view.plan.slots, paths.ROUTE)
        status = np.zeros(view.plan.slots, np.uint8)
        self.distances, self.parents = (self.routes[n][: len(keys)] for n in ("distance", "parent"))
        self.distances[:], self.parents[:] = state.arrays["distance"], state.arrays["parent"]
        self.routes["distance"][len(keys) :] = np.inf
        self.window, self.horizon, self.lead = (state.scalars[name] for name in SCALARS)
        self.status = status[: len(keys)]
        self.status[:] = state.arrays["status"]
        self.relaxer = paths.Relaxer(
            view.starts,
            view.stops,
            view.targets,
            roads.lengths,
            keys,
            self.routes,
            status,
            roads.longest,
        )
        self.nearest = min(view.plan.comm.gather(self.relaxer.close()[0]))

    def expand(self) -> Locals:
        return self.relaxer.expand(
            self.nearest + self.window, self.horizon, self.roads.has_negative
        )

    def step(self) -> int:
        """Collective. A whole superstep. Returns how many vertices wait."""
        return self.take(*self.roads.view.plan.to_owners(self.expand(), self.routes))

    def take(self, vertices: Locals, routes: Array) -> int:
        """Collective. Consider these routes to own vertices, and close the superstep."""
        self.relaxer.receive(vertices, routes.view(np.uint8))
        return self.adapt(self.roads.view.plan.comm.gather_numbers(*self.relaxer.close()))

    def adapt(self, closings: Sequence[Sequence[float]]) -> int:
        """Collective. Given every rank's figures from `relaxer.close`, count those that wait."""
        self.nearest, (waiting, visits, revisits) = min(closings[0]), map(sum, closings[1:])
        # Counts, never timings: the windows, and so the parents, are the same on any ranks.
        overhead = SUPERSTEP_COST + waiting / WAITING_PER_VISIT
        if revisits > overhead and 8 * revisits > visits:
            self.window /= 1.5
        elif visits < overhead:
            self.window = min(1.25 * self.window, max(self.window, 64 * self.roads.longest))
        self.lead -= visits
        if self.lead <= 0:
            self.lead, self.horizon = math.inf, self.nearest + HORIZON_STRIDES * self.roads.stride
        return self._lift_horizon() if self.nearest > self.horizon else int(waiting)

    def _lift_horizon(self) -> int:
        plan = self.roads.view.plan
        self.relaxer.catch_up(plan.extended(self.distances), self.roads.slot_keys, self.horizon)
        nearest, waiting = plan.comm.gather_numbers(*self.relaxer.close()[:2])
        self.nearest, self.horizon = min(nearest), math.inf
        return int(sum(waiting))

    def refuse_overflow(self) -> None:
        """Collective. After the search: a vertex beyond the largest float looks unreachable."""
        if self.roads.may_overflow:
            view, is_reached = self.roads.view, np.isfinite(self.distances)
            beyond = ~view.plan.extended(is_reached)[view.targets]
            if view.plan.comm.total(bool((np.repeat(is_reached, view.degrees) & beyond).any())):
                raise InputError("a distance overflows, past 1e308; scale the weights down")

    def state(self) -> State:
        named = {"distance": self.distances, "parent": self.parents, "status": self.status}
        return State(named, {name: getattr(self, name) for name in SCALARS})
