"""Shortest paths by Bellman-Ford, with negative weights allowed.

Result: each vertex's distance from the nearest source, and its parent on that path.
Message: a distance and its sender. Combiner: the smaller distance, then the smaller sender.
Stops: when no distance improves, or when the parents form a cycle, which is a negative one.
"""

from functools import partial
from typing import Any, Unpack

import numpy as np
import polars as pl

from bsp.algorithms import _negative, _route
from bsp.algorithms._built_in import built_in
from bsp.algorithms._paths import searches_along, start_at, stream_ids
from bsp.coordinator.job import JobOptions, run
from bsp.engine.incremental import Incremental
from bsp.engine.primitives.delta_stepping import DeltaStepping
from bsp.engine.program import Output
from bsp.engine.result import Result
from bsp.engine.state import State
from bsp.graph import weights
from bsp.graph.data import GraphData, HasData, Length, Weight
from bsp.graph.dynamic import Change
from bsp.graph.select import Vertices, select
from bsp.kernels.primitives import arrays, parallel


@built_in
def bellman_ford(
    graph: HasData,
    source: Vertices,
    *,
    target: Vertices | None = None,
    weight: Length = None,
    **job: Unpack[JobOptions],
) -> Result:
    """Find the shortest distance to every vertex from the nearest source.

    Weights may be negative. When none is, this gives what Dijkstra's algorithm gives.

    Args:
        graph: Paths follow the direction of its edges.
        source: Where the paths start: an id, a list of ids, or `"column=value"` for all the
            vertices with that property.
        target: Find only the route to this vertex, or to the nearest of several. The result is
            then its stops in order, with `id` and `distance`, and is empty if there is no route.
            The search ends at the target, unless some weights are negative.
        weight: The edge column that holds the lengths, or False to count 1 for each edge. By
            default it is the column with a usual name for a length, such as `weight` or
            `distance`. If the edges have no numeric column, each counts 1.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id`, `distance` and `parent`, which is the vertex before this one on the path.
        Without a path the distance is `inf`. The parent is null there, and at a source.

    Raises:
        NegativeCycleError: A source reaches a cycle of negative length.

    Example:
        >>> graph = bsp.from_edges([("a", "b", 2.0), ("b", "c", 3.0), ("a", "c", 9.0)])
        >>> bsp.algorithms.bellman_ford(graph, "a").to_dict()
        {'a': 0.0, 'b': 2.0, 'c': 5.0}
    """
    if target is None:
        return run(BellmanFord(source, weight), graph, **job)
    program = ToTarget(source, target, weight)
    return _route.Route(run(program, graph, **job), *program.stops)


class BellmanFord(Incremental):
    """The search counts a weight of 1 as `unit`, which differs for negative or fading weights."""

    name, weighs_by_default = "bellman-ford", True
    paths: Any = None

    def __init__(self, source: Vertices, weight: Weight = None) -> None:
        self.source, self.weight = source, weight

    def prepare(self, graph: GraphData) -> None:
        name = weights.choose(graph, self.weight, guess=True)
        self.paths = searches_along(graph, "out", name, self.paths, signed=True)
        self.unit, self.is_whole = 1.0, True
        if name and self.paths.signed:
            safe = partial(_negative.safe_lengths, graph, name, self.paths.lengths)
            lengths, self.unit, self.is_whole = graph.cached(("safe lengths", name), safe)
            self.paths = DeltaStepping(self.paths.view, graph.keys, lengths)

    def initial_state(self) -> State:
        return State()

    def start(self, state: State) -> None:
        # A state without a unit was rounded to the nearest, and its parents may form a cycle.
        is_sound = "unit" in state.scalars or (self.is_whole and self.unit == 1)
        self.paths.start(select(self.graph, self.source), saved=state if is_sound else None)

    def resume(self) -> None:
        """Only a stream calls this."""
        self.ids = stream_ids(self.graph, self.source)

    def follow(self, change: Change) -> int:
        self.unit = 1 / self.paths.scale
        return int(self.paths.follow(change, {"": start_at(self.graph, self.ids)}))

    def step(self, superstep: int) -> int:
        return _negative.checked_step(self.graph, self.paths, superstep)

    def state(self) -> State:
        state: State = self.paths.state()
        state.scalars["unit"] = self.unit
        return state

    def output(self) -> Output:
        if self.paths.signed:
            _negative.finish(self.graph, self.paths)  # in case `start` began a finished search anew
            _negative.refuse_hidden_cycle(self.graph, self.paths, self.is_whole)
        search = self.paths.searches[""]
        distances = parallel.elementwise(lambda x: x / self.unit, search.distances)
        parents = pl.Series("parent", parallel.elementwise(np.copy, search.parents))
        parents = parents.scatter(arrays.where(~search.has_parent), None)
        return Output([pl.Series("distance", distances), parents], ("parent",))


class ToTarget(BellmanFord):
    """Ends once no waiting vertex is as near as a target. Not for streams."""

    name = BellmanFord.name

    def __init__(self, source: Vertices, target: Vertices, weight: Weight = None) -> None:
        super().__init__(source, weight)
        self.target = target

    def start(self, state: State) -> None:
        self.targets = select(self.graph, self.target)
        super().start(state)

    def step(self, superstep: int) -> int:
        waiting, search = super().step(superstep), self.paths.searches[""]
        if self.paths.signed:
            return waiting
        return waiting * (search.nearest <= _route.least_distance(self.graph, search, self.targets))

    def output(self) -> Output:
        distances, search = super().output().columns[:1], self.paths.searches[""]
        self.stops = _route.stops_to(self.graph, search, self.targets, self.paths.signed)
        return Output(distances)
