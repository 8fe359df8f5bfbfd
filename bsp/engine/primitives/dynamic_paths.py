"""Shortest paths on a graph that changes. Each search keeps its tree of parents.

A deleted edge cuts off the vertices whose path ran through it. They ask their neighbours again,
new edges make their offers, and delta-stepping goes on from there.
Source: Vora, Gupta and Xu, "KickStarter" (2017).
"""

from collections.abc import Callable

import numpy as np

from bsp.engine.primitives.delta_stepping import DeltaStepping, Search
from bsp.graph.data import Direction
from bsp.graph.dynamic import Arcs, Change, DynamicGraph
from bsp.kernels.primitives import arrays, paths
from bsp.kernels.types import Array, Floats, Keys, Locals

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
        lengths = graph.weights(self.direction) if self._length is None else [self._length]
        super().__init__(self._forth, graph.keys, np.asarray(lengths))
        for name, old in searches.items():
            self.searches[name] = search = Search(self.plan.slots, len(self.keys))
            for field, array in old.arrays().items():
                search.arrays()[field][: len(array)] = array
            self._attach(search, arrays.positions(0))

    def follow(self, change: Change, starts: dict[str, Start]) -> int:
        """Collective. Mend or begin these searches and drop any others. Count those that wait."""
        self.extremes = [0, self.graph.longest if self._length is None else self._length]
        if self._version != self.graph.version:
            self._fit()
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
        useful = distances[added.nears] < np.inf
        known = (x[added.nears] for x in (distances, search.hops))
        offers = self._along(added, plan.keys[added.nears], *known)
        ends, *offers = plan.deliver(added.fars[useful], *(x[useful] for x in offers))
        if self._length == 0:  # any tree will do, and a new tie would only stir it
            ends, *offers = (x[offers[0] < distances[ends]] for x in (ends, *offers))
        fetched = (plan.fetch(asked.fars, x) for x in (distances, search.hops))
        every = [
            (ends, *offers),
            (asked.nears, *self._along(asked, plan.keys[asked.fars], *fetched)),
            (fresh, starts, plan.keys[fresh], np.zeros(len(fresh), np.uint32)),
        ]
        vertices, *offers = (np.concatenate(parts) for parts in zip(*every, strict=True))
        routes = np.zeros(len(vertices), paths.ROUTE)
        routes["distance"], routes["parent"], routes["hops"] = offers
        search.relaxer.receive(vertices, routes)
        search.status[fresh[distances[fresh] == starts]] &= ~np.uint8(paths.HAS_PARENT)
        self._set_window(search)
        self._count([search])

    def _along(self, arcs: Arcs, keys: Keys, distances: Floats, hops: Array) -> list[Array]:
        """What vertices with these keys, distances and hops offer across the arcs."""
        offered = distances + (arcs.weights if self._length is None else self._length)
        return [offered, keys, (hops + 1) * (offered == distances)]
