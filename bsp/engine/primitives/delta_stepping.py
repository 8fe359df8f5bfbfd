"""Shortest paths by delta-stepping (Meyer and Sanders, 2003), with a delta that adapts.

A vertex whose distance has improved *waits*. Each round relaxes the edges of one bucket: the
waiting vertices within a *window*, the delta, of the nearest one. With negative lengths the window
is unbounded, which is Bellman-Ford.

In a superstep a rank runs many rounds. It stops at a *reach* beyond the nearest vertex of all
ranks, since another rank may yet undo what lies further, or once it has used its quota of work.

On symmetric edges, once a search gathers pace, offers beyond a *horizon* are held back. Most would
lose. When all within the horizon is settled, the few vertices beyond it fetch theirs.
"""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from bsp.engine.checked.calls import shown
from bsp.engine.primitives.checks import (
    Primitive,
    checked,
    optional,
    own_vertices,
    per_edge,
    per_vertex,
)
from bsp.engine.primitives.hub_news import HubNews
from bsp.engine.state import State
from bsp.engine.weights import extremes
from bsp.errors import InputError
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, indexing, parallel, paths
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.adjacency.views import View

SUPERSTEP_COST = 10_000  # what an empty superstep costs, in edge visits
MOST_VISITS = 1 << 23  # after so many, a rank begins no further round in a superstep
SCALARS = "nearest", "window", "reach", "horizon", "visits", "revisits"
PACE_SHARE = 1 / 256  # of the edges are visited, and of the vertices wait, before it has a horizon
HORIZON_STRIDES = 9
SLOT_BYTES = 21  # in each search
LISTED, FAR_WAITING = paths.FRESH | paths.FAR, paths.FAR | paths.WAITING
TAGGED = np.dtype([("route", f"V{paths.ROUTE.itemsize}"), ("search", np.uint32)])


class Search:
    """One rank's part of a search of `DeltaStepping`. Read its arrays, but do not change them.

    Attributes:
        distances: Each own vertex's distance, or `inf` if no path has been found yet.
        has_parent: Whether each own vertex has a vertex before it on its path.
        parents: The key of that vertex, where there is one.
    """

    relaxer: paths.Relaxer
    news: HubNews  # if hubs are split

    def __init__(self, slots: int, vertices: int) -> None:
        others = (np.zeros(slots, dtype) for dtype in (np.int64, np.uint32, np.uint8))
        self.slots = arrays.full(slots, np.inf, np.float64), *others
        self.distances, self.parents, self.hops, self.status = (x[:vertices] for x in self.slots)
        # These are the same on all ranks. Visits of edges count from the start.
        self.nearest = self.window = self.reach = self.horizon = math.inf
        self.active = self.fresh = self.visits = self.revisits = self.work = 0

    @property
    def has_parent(self) -> Array:
        return parallel.elementwise(lambda some: some & paths.HAS_PARENT != 0, self.status)

    @property
    def quota(self) -> int:
        """It doubles, so a search that is ended at a barrier has wasted little."""
        return min(self.visits + 1, MOST_VISITS)

    def arrays(self) -> dict[str, Array]:
        own = self.distances, self.parents, self.hops, self.status
        return dict(zip(("distance", "parent", "hops", "status"), own, strict=True))

    def routes(self, slots: Locals) -> Array:
        """As a `Relaxer` receives them.

        :meta private:
        """
        distances, parents, hops, status = (arrays.take(array, slots) for array in self.slots)
        routes = np.zeros(len(slots), paths.ROUTE)
        routes["distance"], routes["parent"] = distances, parents * (status & paths.HAS_PARENT != 0)
        routes["hops"] = hops * (status & paths.HAS_HOPS != 0)
        return routes

    def forget(self, slots: Locals | slice) -> None:
        """Take their paths away. None of them may wait."""
        for array, value in zip(self.slots, (np.inf, 0, 0, 0), strict=True):
            array[slots] = value


def _lengths(self: Primitive, name: str, given: Any) -> Array:
    lengths: Array = per_edge(np.float64)(self, name, given)
    if len(bad := lengths[~(np.isfinite(lengths) & (lengths >= 0))]):
        raise InputError(f"{name} must be finite and not negative, unlike {bad[0]}")
    return lengths


def _free_name(self: "DeltaStepping", name: str, given: Any) -> str:
    if (search := self.searches.get(str(given))) and search.active:
        raise InputError(f"the search {str(given)!r} is still running; give each its own {name}")
    return str(given)


class DeltaStepping(Primitive):
    """Searches for shortest paths, which share their supersteps. Every method is collective.

    Args:
        view: The edges, from `graph.view`.
        keys: The key of each own vertex.
        lengths: One for each edge of the view. By default all are 1.

    Example:
        >>> class Hops(bsp.Program):
        ...     def initial_state(self):
        ...         return bsp.State()
        ...     def start(self, state):
        ...         self.paths = bsp.DeltaStepping(self.graph.view("out"), self.graph.keys)
        ...         sources = np.flatnonzero(self.graph.keys == 1)
        ...         self.search = self.paths.start(sources, saved=state)
        ...     def step(self, superstep):
        ...         return self.paths.step()
        ...     def state(self):
        ...         return self.paths.state()
        ...     def output(self):
        ...         return bsp.Output([pl.Series("hops", self.search.distances)])
        >>> bsp.run(Hops(), bsp.from_edges([(1, 2), (2, 3)])).to_dict()
        {1: 0.0, 2: 1.0, 3: 2.0}
    """

    _is_symmetric = False  # whether each edge has a reverse of the same length
    _takes_partial_rows = True

    @checked(keys=per_vertex(np.int64), lengths=optional(_lengths))
    def __init__(self, view: View, keys: Keys, lengths: Array | None = None) -> None:
        self.view, self.keys, self.searches = view, view.of_rows(keys), dict[str, Search]()
        self.lengths = np.ones(1, np.uint8) if lengths is None else lengths
        self._vertices = self.plan.comm.total(len(keys))

    @cached_property
    def extremes(self) -> list[float]:
        """Of the lengths and 0. Whoever knows them sets this, and saves a pass.

        :meta private:
        """
        return extremes(self.plan.comm, self.lengths).tolist()  # type: ignore[no-any-return]

    @checked(sources=own_vertices, name=_free_name)
    def start(self, sources: Locals, name: str = "", saved: State | None = None) -> Search:
        """Add a search, and return it.

        Args:
            sources: The own vertices at which its paths start.
            name: Tells it from the other searches.
            saved: What `state` returned. If it has a search of that name, that one goes on.
        """
        if not isinstance(saved, State | None):
            raise InputError(f"DeltaStepping.start: saved must be a bsp.State, not {shown(saved)}")
        search = self.searches[name] = Search(
            self.plan.slots, (self.view.hubs or self.plan).vertices
        )
        prefix = f"{name} ".lstrip()
        if saved and f"{prefix}hops" in saved.arrays:
            for field, array in search.arrays().items():
                array[:] = saved.arrays[prefix + field]
            self._begin(search, arrays.where(search.status & LISTED))
            vars(search).update({field: saved.scalars[prefix + field] for field in SCALARS})
        else:
            search.distances[sources], search.status[sources] = 0, FAR_WAITING
            self._begin(search, np.unique(sources))
            self._set_window(search)
        return search

    def state(self) -> State:
        """Return the state of all the searches, for a checkpoint."""
        state = State()
        for name, search in self.searches.items():
            prefix = f"{name} ".lstrip()
            state.arrays |= {prefix + field: array for field, array in search.arrays().items()}
            if self.view.hubs:  # a hub waits for as long as any of its delegates does
                waits = (search.slots[3][: self.plan.vertices] & paths.WAITING).astype(np.int64)
                waits = self.view.of_vertices(waits, Combiner.MAX) > search.status & paths.WAITING
                state.arrays[f"{prefix}status"] = search.status | waits * np.uint8(FAR_WAITING)
            state.scalars |= {prefix + field: getattr(search, field) for field in SCALARS}
        return state

    @checked()
    def step(self) -> int:
        """Run a superstep of each search. Return how many vertices wait on all ranks."""
        if searches := [search for search in self.searches.values() if search.active]:
            _side_by_side(searches, lambda number: self._run(searches[number]))
            if self.plan.comm.size > 1:
                self._exchange(searches, lambda x: x.relaxer.send(), self.plan.forward)
                self._tell_hubs(searches)
            self._count(searches, adapts=True)
        return min(sum([search.active for search in searches]), self._vertices)

    def finish(self) -> None:
        """All the supersteps that are left, as when an older checkpoint had to be set aside.

        :meta private:
        """
        while self.step():
            pass

    def _begin(self, search: Search, listed: Locals) -> None:
        """Given the own vertices' arrays. A delegate begins as its hub does."""
        if hubs := self.view.hubs:
            for array in search.slots:
                hubs.broadcast(array[: hubs.slots])
            listed = arrays.where(search.slots[3][: hubs.slots] & LISTED)
            search.news = HubNews(hubs, search.routes)
        self._attach(search, listed)

    def _attach(self, search: Search, listed: Locals, pending: Array | None = None) -> None:
        """Take note of its arrays, after they were set from outside."""
        edges, is_signed = (self.view, self.lengths, self.keys), self.extremes[0] < 0
        search.relaxer = paths.Relaxer(*edges, search.slots, is_signed, listed, pending)
        self._count([search])

    @property
    def _stride(self) -> float:
        """A vertex of average degree has about one edge this short."""
        return self.extremes[1] * self._vertices / max(self.view.total_edges, 1)

    def _set_window(self, search: Search) -> None:
        is_signed = self.extremes[0] < 0
        search.window = search.reach = math.inf if is_signed else self._stride / 4 or math.inf

    def _run(self, search: Search) -> None:
        reach = search.reach if self.plan.comm.size > 1 else math.inf
        ceiling = min(search.nearest + reach, search.horizon)
        search.relaxer.run(search, ceiling, 64 * self.extremes[1], search.quota)

    def _tell_hubs(self, searches: list[Search]) -> None:
        if hubs := self.view.hubs:
            self._exchange(searches, lambda search: search.news.of_delegates(), hubs.forward)
            self._exchange(searches, lambda search: search.news.of_hubs(), hubs.to_ghosts)
            for search in searches:
                search.news.agree()

    def _exchange(
        self,
        searches: list[Search],
        news: Callable[[Search], tuple[Locals, Array]],
        move: Callable[[Locals, Array], tuple[Locals, Array]],
    ) -> None:
        """The news of all the searches move at once."""
        if len(searches) == 1:
            searches[0].relaxer.receive(*move(*news(searches[0])))
            return

        def send(number: int) -> tuple[Locals, Array]:
            slots, routes = news(searches[number])
            sent = np.empty(len(slots), TAGGED)
            sent["route"], sent["search"] = routes.view(TAGGED["route"]), number
            return slots, sent.view(f"V{TAGGED.itemsize}")

        def receive(number: int) -> None:
            rows = order[by_search.starts[number] : by_search.starts[number + 1]]
            routes = arrived.take(rows)["route"].copy()
            searches[number].relaxer.receive(vertices.take(rows), routes)

        slots, sent = map(parallel.concatenate, zip(*_side_by_side(searches, send), strict=True))
        vertices, arrived = move(slots, sent)
        arrived = arrived.view(TAGGED)
        order = (by_search := CountingSort(arrived["search"].copy(), len(searches))).order()
        _side_by_side(searches, receive)

    def _count(self, searches: list[Search], adapts: bool = False) -> None:
        own = [search.relaxer.figures() for search in searches]
        counts, lows = [n for x in own for n in x[2:]], [x[0] for x in own]
        agreed = self.plan.comm.reduce(counts, lows, pairs=[(x[4], x[1]) for x in own])
        lows, windows = agreed[4 * len(own) :], agreed[5 * len(own) + 1 :: 2]
        for place, search in enumerate(searches):
            fresh, far, visits, revisits = map(int, agreed[4 * place : 4 * place + 4])
            search.nearest, search.fresh, search.active = lows[place], fresh, fresh + far
            if adapts:
                search.window = windows[place]  # that of the rank with the most visits
                self._adapt(search, visits, revisits)

    def _adapt(self, search: Search, visits: int, revisits: int) -> None:
        search.visits, search.revisits = search.visits + visits, search.revisits + revisits
        longest, search.work = self.extremes[1], visits + search.active
        overhead = SUPERSTEP_COST + search.active / 4
        search.reach = paths.adapted(search.reach, 4096 * longest, visits, revisits, overhead, 0.1)
        if search.visits - visits <= PACE_SHARE * self.view.total_edges < search.visits:
            is_dense = self._is_symmetric and 8 * self._stride < longest
            if is_dense and search.active > PACE_SHARE * self._vertices:
                search.horizon = search.nearest + HORIZON_STRIDES * self._stride
        elif search.nearest > search.horizon:
            self._pull(search)
        if not search.active and math.isinf(2 * longest * self._vertices):
            self._refuse_overflow(search)

    def _pull(self, search: Search) -> None:
        keys = self.plan.extended(self.keys) if self.plan.comm.size > 1 else self.keys
        self.plan.broadcast(search.slots[0])
        search.relaxer.pull(keys)
        ghosts = search.slots[0][self.plan.vertices :]
        ghosts[ghosts > search.horizon], search.horizon = np.inf, math.inf
        self._tell_hubs([search])
        self._count([search])

    def _refuse_overflow(self, search: Search) -> None:
        """A vertex beyond the largest float looks unreachable."""
        view, is_reached = self.view, np.isfinite(search.slots[0][: self.plan.vertices])
        ends = view.targets[indexing.row_places(view.starts, view.stops, arrays.where(is_reached))]
        own = np.r_[ends[ends < len(is_reached)], self.plan.to_owners(ends)[0]]
        if self.plan.comm.total(not is_reached[own].all()):
            raise InputError("a distance overflows, past 1e308; scale the weights down")


def _side_by_side(searches: list[Search], call: Callable[[int], Any]) -> list[Any]:
    """On the threads, unless there are too few searches for them all, or too little work."""
    numbers = range(len(searches))
    if len(searches) < max(threads.count, 2):
        return [*map(call, numbers)]
    groups = threads.cut(len(searches), 16 * sum([x.work for x in searches]) / len(searches))
    return [*chain(*threads.each(lambda group: [*map(call, numbers[group])], groups))]
