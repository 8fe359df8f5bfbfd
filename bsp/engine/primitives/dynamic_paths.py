"""Shortest paths on a graph that changes. Each search keeps its tree of parents.

A deleted edge cuts off the vertices whose path ran through it. They ask their neighbours again,
new edges make their offers, and delta-stepping goes on from there.
Source: Vora, Gupta and Xu, "KickStarter" (2017).
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bsp.engine.primitives.delta_stepping import DeltaStepping, Search
from bsp.graph.data import Direction
from bsp.graph.dynamic import Arcs, Change, DynamicGraph
from bsp.kernels.primitives import arrays, paths
from bsp.kernels.types import Array, Floats, Locals

OPPOSITE: dict[Direction, Direction] = {"out": "in", "in": "out", "both": "both"}
Start = Callable[[Locals], Floats]  # own vertices' distances without any edge: 0 for a source


class DynamicPaths(DeltaStepping):
    """Make it while the graph is empty. Edges have this `length`, or with None their weights."""

    def __init__(self, graph: DynamicGraph, direction: Direction, length: float | None) -> None:
        self.graph, self.direction, self._length, self.searches = graph, direction, length, {}
        self._forth, self._back = graph.view(direction), graph.view(OPPOSITE[direction])
        self._fit()

    @property
    def scale(self) -> float:
        """What brings the distances to the present, when weights fade."""
        return self.graph.scale if self._length is None else 1

    def _fit(self) -> None:
        """Move the searches to the graph's present arrays."""
        graph, searches, self._version = self.graph, self.searches, self.graph.version
        longest = graph.longest if self._length is None else self._length
        super().__init__(self._forth, graph.keys, np.array([longest]))
        if self._length is None:
            self.lengths = graph.weights(self.direction)
        for name, old in searches.items():
            self.searches[name] = search = Search(self.plan.slots, len(self.keys))
            for field, array in old.arrays().items():
                search.arrays()[field][: len(array)] = array
            search.attach(self)

    def follow(self, change: Change, starts: dict[str, Start]) -> int:
        """Collective. Mend or begin these searches and drop any others. Count those that wait."""
        if self._version != self.graph.version:
            self._fit()
        if self._length is None:
            self.longest = self.graph.longest
        known, (added, removed, _) = self.searches, change.of(self.direction)
        self.searches = {}
        for name, start in starts.items():
            if search := known.get(name):
                self.searches[name], cut = search, self._cut_off(search, removed)
                self._offer(search, start, np.r_[cut, change.born], self._back.arcs(cut), added)
            else:
                search, none = self.start(change.born[:0], name), self._back.arcs(change.born[:0])
                self._offer(search, start, self.graph.living(), none, none)
        return sum(search.active for search in self.searches.values())

    def _cut_off(self, search: Search, arcs: Arcs) -> Locals:
        """Forget the paths of the vertices below these arcs in the tree, and return them."""
        plan, cut = self.graph.plan, [arcs.nears[:0]]
        while plan.comm.total(len(arcs.nears)):
            vertices, senders = plan.deliver(arcs.fars, arrays.take(plan.keys, arcs.nears))
            is_child = search.status[vertices] & paths.HAS_PARENT != 0
            below = self._forth.distinct(vertices[is_child & (search.parents[vertices] == senders)])
            search.forget(below)
            cut.append(below)
            arcs = self._forth.arcs(below)
        if len(cut) > 1:  # a ghost would turn down what is no better than its lost path
            search.forget(slice(plan.vertices, None))
        return np.concatenate(cut)

    def _offer(self, search: Search, start: Start, fresh: Locals, asked: Arcs, added: Arcs) -> None:
        """Give the fresh vertices their start, and make the offers against and along these arcs."""
        plan, distances, starts = self.graph.plan, search.distances, start(fresh)
        fresh, starts = fresh[starts < np.inf], starts[starts < np.inf]
        offered = distances[added.nears] + self._lengths(added)
        is_useful = offered < np.inf
        sent = added.fars[is_useful], offered[is_useful], plan.keys[added.nears[is_useful]]
        fetched = plan.fetch(asked.fars, distances) + self._lengths(asked)
        own = (asked.nears, fetched, plan.keys[asked.fars]), (fresh, starts, plan.keys[fresh])
        every: list[Sequence[Array]] = [plan.deliver(*sent), *own]
        vertices, *offers = (np.concatenate(parts) for parts in zip(*every, strict=True))
        routes = np.empty(len(vertices), paths.ROUTE)
        routes["distance"], routes["parent"] = offers
        search.close(vertices, routes)
        search.status[fresh[distances[fresh] == starts]] &= ~np.uint8(paths.HAS_PARENT)
        search.window = self._stride / 4 or math.inf
        self._count(search)

    def _lengths(self, arcs: Arcs) -> Floats | float:
        return arcs.weights if self._length is None else self._length
