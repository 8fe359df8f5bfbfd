"""Shortest paths by Bellman-Ford, with negative weights allowed.

Result: each vertex's distance from the nearest source, and its parent on that path.
Message: a distance and its sender. Combiner: the smaller distance, fewer hops, the smaller sender.
Stops: when no distance improves, or when the parents form a cycle, which is a negative one.
"""

from typing import Any, Unpack

import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms._paths import distances_of, searches_along, start_at, stream_ids
from bsp.algorithms._route import Route, least_distance, stops_to
from bsp.coordinator.job import JobOptions, run
from bsp.engine.incremental import Incremental
from bsp.engine.program import Output
from bsp.engine.result import Result
from bsp.engine.state import State
from bsp.graph import weights
from bsp.graph.data import GraphData, GraphLike, Length, Weight
from bsp.graph.dynamic import Change, DynamicGraph
from bsp.graph.select import Vertices, select


@built_in
def bellman_ford(
    graph: GraphLike,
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
    return Route(run(program, graph, **job), *program.stops)


class BellmanFord(Incremental):
    name, weighs_by_default = "bellman-ford", True
    paths: Any = None
    _takes_partial_rows = True

    def __init__(self, source: Vertices, weight: Weight = None) -> None:
        self.source, self.weight = source, weight

    def prepare(self, graph: GraphData) -> None:
        name = weights.choose(graph, self.weight, guess=True)
        self.paths = searches_along(graph, "out", name, self.paths, signed=True)

    def initial_state(self) -> State:
        return State()

    def start(self, state: State) -> None:
        self.paths.start(select(self.graph, self.source), saved=state)

    def resume(self) -> None:
        """Only a stream calls this."""
        self.ids = stream_ids(self.graph, self.source)

    def follow(self, change: Change) -> int:
        return int(self.paths.follow(change, {"": start_at(self.graph, self.ids)}))

    def step(self, superstep: int) -> int:
        return int(self.paths.step())

    def state(self) -> State:
        return self.paths.state()  # type: ignore[no-any-return]

    def output(self) -> Output:
        (distances,), search = distances_of(self.paths), self.paths.searches[""]
        is_live = isinstance(self.graph, DynamicGraph)  # then the search goes on
        keys = pl.Series("parent", search.parents.copy() if is_live else search.parents)
        parents = pl.when(pl.Series(search.has_parent)).then(keys)
        return Output([pl.Series("distance", distances), *pl.select(parents)], ("parent",))


class ToTarget(BellmanFord):
    """Ends once no waiting vertex is as near as a target. Not for streams."""

    name = BellmanFord.name

    def __init__(self, source: Vertices, target: Vertices, weight: Weight = None) -> None:
        super().__init__(source, weight)
        self.target = target

    def start(self, state: State) -> None:
        self.targets, self.signed = select(self.graph, self.target), self.paths.extremes[0] < 0
        super().start(state)
        self._end_at_target()

    def step(self, superstep: int) -> int:
        return super().step(superstep) * (not self._end_at_target())

    def _end_at_target(self) -> bool:
        search = self.paths.searches[""]
        if not self.signed and search.nearest > least_distance(self.graph, search, self.targets):
            search.active = 0
        return not search.active

    def output(self) -> Output:
        (distances,), search = distances_of(self.paths), self.paths.searches[""]
        self.stops = stops_to(self.graph, search, self.targets, self.signed)
        return Output([pl.Series("distance", distances)])
