"""Shortest paths, landmarks and components on a live graph, each as a tree of best routes.

A deleted edge cuts off the vertices whose route ran through it. They ask their neighbours again,
new edges make their offers, and the search of batch runs goes on from there.
Source: Vora, Gupta and Xu, "KickStarter" (2017).
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import polars as pl

from bsp.algorithms._distances import Roads, Search
from bsp.algorithms.landmarks import MOST_LANDMARKS, highest
from bsp.engine.incremental import Incremental, IncrementalRun
from bsp.engine.primitives.owners import least_of_each
from bsp.engine.program import Output
from bsp.engine.state import State
from bsp.errors import InputError, require
from bsp.graph import weights
from bsp.graph.data import Direction
from bsp.graph.dynamic import Arcs, Change, DynamicGraph
from bsp.kernels.primitives import arrays, paths
from bsp.kernels.types import Array, Floats, Keys, Locals
from bsp.partition.adjacency.dynamic import padded
from bsp.streaming.ranking import TunkRank

OPPOSITE: dict[Direction, Direction] = {"out": "in", "in": "out", "both": "both"}
RANKING_TOLERANCE = 1e-13  # so that the landmarks are those that a batch run would choose


class LiveRoads(Roads):
    def __init__(self, graph: DynamicGraph, direction: Direction, length: float | None) -> None:
        view = graph.view(direction)
        self.keys, self.view = graph.keys, view  # type: ignore[assignment]
        self.lengths = (
            view.columns["weight"]
            if length is None
            else np.full(len(view.targets), length, np.float32)
        )
        self.longest = graph.longest if length is None else length
        self.stride = self.longest * graph.comm.total(graph.plan.own) / max(view.total_edges, 1)


class Tree:
    """`base` gives own vertices' distances before any edge; `length` is None for the weights."""

    def __init__(
        self,
        graph: DynamicGraph,
        direction: Direction,
        base: Callable[[Locals], Floats],
        length: float | None,
    ) -> None:
        self.graph, self.direction, self.base, self.length = graph, direction, base, length
        self.search: Search | None = None
        self._known = 0

    def wake(self, change: Change) -> int:
        graph, plan = self.graph, self.graph.plan
        (added, removed, _), search = change.of(self.direction), self.search
        old = (
            (search.distances, search.parents, paths.has_parent(search.status))
            if search
            else (np.empty(0), np.empty(0, np.int64), np.empty(0, bool))
        )
        distances = padded(old[0], plan.vertices, np.inf)
        parents, is_child = padded(old[1], plan.vertices), padded(old[2], plan.vertices)
        cut = self._cut_off(removed, parents, is_child)
        fresh = np.r_[cut, np.arange(self._known, plan.own, dtype=np.uint32)]
        distances[fresh], self._known = (bases := self.base(fresh)), plan.own

        back = graph.view(OPPOSITE[self.direction])
        asked = back.arcs(cut)
        added = added if search else Arcs._make(column[:0] for column in added)
        offered = distances[added.nears] + self._lengths(added)
        is_useful = offered < np.inf
        sent = added.fars[is_useful], offered[is_useful], plan.keys[added.nears[is_useful]]
        fetched: tuple[Any, ...] = (
            asked.nears,
            plan.fetch(asked.fars, distances) + self._lengths(asked),
            plan.keys[asked.fars],
        )
        vertices, *offers = (
            np.concatenate(x) for x in zip(plan.deliver(*sent), fetched, strict=True)
        )
        routes = np.empty(len(vertices), paths.ROUTE)
        routes["distance"], routes["parent"] = offers

        roads = LiveRoads(graph, self.direction, self.length)
        status = paths.start_status(is_child, fresh[bases < np.inf])
        scalars = {"window": roads.stride / 4 or math.inf, "horizon": math.inf, "lead": math.inf}
        self.search = Search(
            roads, State({"distance": distances, "parent": parents, "status": status}, scalars)
        )
        return self.search.take(vertices, routes)

    def _lengths(self, arcs: Arcs) -> Floats | float:
        return arcs.weights if self.length is None else self.length

    def _cut_off(self, arcs: Arcs, parents: Keys, is_child: Array) -> Locals:
        """The vertices below these arcs in the tree, which lose their parents."""
        plan, view = self.graph.plan, self.graph.view(self.direction)
        cut = [np.empty(0, np.uint32)]
        while plan.comm.total(len(arcs.nears)):
            vertices, senders = plan.deliver(arcs.fars, arrays.take(plan.keys, arcs.nears))
            cut.append(view.distinct(vertices[is_child[vertices] & (parents[vertices] == senders)]))
            is_child[cut[-1]] = False
            arcs = view.arcs(cut[-1])
        return np.concatenate(cut)

    def step(self) -> int:
        assert self.search is not None
        return self.search.step()

    def distances(self) -> Floats:
        assert self.search is not None
        distances: Floats = self.search.distances
        return distances * (self.graph.scale if self.length is None else 1)


def _ids(graph: DynamicGraph, given: Any) -> pl.Series:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    texts = pl.Series([str(item) for item in (given if several else [given])], dtype=pl.String)
    if texts.is_empty():
        raise InputError("name at least one vertex")
    if graph.ids.names is not None:
        return texts
    if (ids := texts.cast(pl.Int64, strict=False)).has_nulls():
        raise InputError(
            f"this store's ids are integers, unlike {texts.filter(ids.is_null())[0]!r}"
        )
    return ids


def _is_weighted(graph: DynamicGraph, weight: bool | str | None) -> bool:
    graph.view("in")
    if name := weights.choose(graph, weight, guess=True):
        graph.weights("out")
    return bool(name)


def _tree_from(follower: Any, ids: pl.Series, direction: Direction) -> Tree:
    graph = follower.graph

    def base(vertices: Locals) -> Floats:
        return np.where(np.isin(graph.keys[vertices], graph.ids.to_keys(ids)[0]), 0, np.inf)

    return Tree(graph, direction, base, None if follower.weighted else 1.0)


class BellmanFord(Incremental):
    name, weighs_by_default = "bellman-ford", True

    def __init__(self, *, source: Any, weight: bool | str | None = None) -> None:
        self.source, self.weight = source, weight

    def prepare(self, graph: Any) -> None:
        self.weighted = _is_weighted(graph, self.weight)
        if not graph.version:
            self.tree = _tree_from(self, _ids(graph, self.source), "out")

    def follow(self, change: Change) -> int:
        return self.tree.wake(change)

    def step(self, superstep: int) -> int:
        return self.tree.step()

    def output(self) -> Output:
        search = self.tree.search
        assert search is not None
        parents = pl.Series("parent", search.parents.copy())
        parents = parents.set(pl.Series(~paths.has_parent(search.status)), None)
        return Output([pl.Series("distance", self.tree.distances()), parents], ("parent",))


class Landmarks(Incremental):
    """A landmark keeps its trees for as long as it stays among the top k."""

    name, weighs_by_default = "landmarks", True

    def __init__(self, *, k: int = 8, source: Any = None, weight: bool | str | None = None) -> None:
        require(
            isinstance(k, int) and 0 < k <= MOST_LANDMARKS, "k", f"from 1 to {MOST_LANDMARKS:,}", k
        )
        self.k, self.source, self.weight = k, source, weight

    def prepare(self, graph: Any) -> None:
        self.weighted = _is_weighted(graph, self.weight)
        if graph.version:
            return
        self.trees: dict[Any, list[Tree]] = {}
        if self.source is None:
            self.ranking = IncrementalRun(
                TunkRank(tolerance=RANKING_TOLERANCE, weight=False), graph
            )
        elif len(_ids(graph, self.source)) > MOST_LANDMARKS:
            raise InputError(f"the limit is {MOST_LANDMARKS:,} landmarks")

    def _chosen(self, change: Change) -> pl.Series:
        graph = self.ranking.graph if self.source is None else self.graph
        if self.source is not None:
            return _ids(graph, self.source).unique().sort()
        self.ranking.update(change)
        living, scores = graph.living(), self.ranking.program.output().columns[0]
        keys = highest(graph.comm, pl.Series(graph.keys[living]), scores.gather(living), self.k)
        return graph.ids.to_ids(keys)

    def follow(self, change: Change) -> int:
        ids = self._chosen(change)
        ways: list[Direction] = ["in", "out"] if self.graph.schema.directed else ["out"]
        self.trees = {
            name: self.trees.get(name)
            or [_tree_from(self, ids[place : place + 1], x) for x in ways]
            for place, name in enumerate(ids)
        }
        self._busy = [tree for trees in self.trees.values() for tree in trees if tree.wake(change)]
        return len(self._busy)

    def step(self, superstep: int) -> int:
        self._busy = [tree for tree in self._busy if tree.step()]
        return len(self._busy)

    def output(self) -> Output:
        return Output(
            [
                pl.Series(f"{way}_{name}", trees[place].distances())
                for name, trees in self.trees.items()
                for way, place in (("to", 0), ("from", -1))
            ]
        )


class Components(Incremental):
    """Each vertex starts at a number of its own and edges have no length, so a component's
    vertices end at one number. The oldest have the smallest, so that seldom changes."""

    name = "components"

    def __init__(self) -> None:
        pass

    def prepare(self, graph: Any) -> None:
        size, rank, _ = graph.comm.size, graph.comm.rank, graph.view("both")
        if not graph.version:
            self.tree = Tree(graph, "both", lambda vertices: vertices * float(size) + rank, 0.0)

    def follow(self, change: Change) -> int:
        return self.tree.wake(change)

    def step(self, superstep: int) -> int:
        return self.tree.step()

    def output(self) -> Output:
        tokens = np.nan_to_num(self.tree.distances(), posinf=-1).astype(np.int64)
        least = least_of_each(self.graph.comm, tokens, pl.Series(self.graph.keys))
        return Output([least.alias("component")], ("component",))
