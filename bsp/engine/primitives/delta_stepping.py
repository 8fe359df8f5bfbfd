"""Shortest paths by delta-stepping (Meyer and Sanders, 2003), with a delta that adapts.

A vertex whose distance has improved *waits*. Each superstep relaxes the edges of one bucket: the
waiting vertices within a window, the delta, of the nearest one. With negative lengths the window
is unbounded, which is Bellman-Ford.

On symmetric edges, once a search gathers pace, offers beyond a horizon are held back. Most would
lose. When all within the horizon is settled, the few vertices beyond it fetch theirs.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import accumulate, chain
from typing import Any, TypeVar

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
from bsp.engine.state import State
from bsp.engine.weights import extremes
from bsp.errors import InputError
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, indexing, parallel, paths
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.adjacency.views import View

T = TypeVar("T")
Figures = tuple[float, int, int, int]  # the nearest distance, who waits, visits and revisits

SUPERSTEP_COST = 4000  # what an empty superstep costs, in edge visits
WAITING_PER_VISIT = 4  # waiting vertices that can be scanned for the cost of one visit
PACE_SHARE = 1 / 128  # of the edges are visited before the horizon is set
HORIZON_STRIDES = 6
VISIT_COST, SLOT_COST = 2, 8  # in the items of `threads.cut`
BATCH_PIECES = 32  # list their offers before those are accepted
SCALARS = "window", "horizon", "lead"  # the lead is the visits left before the horizon is set
NONE = arrays.positions(0)
SLOT_BYTES = paths.ROUTE.itemsize + 2  # in each search
WIDE = np.complex128  # as wide as a route, and NumPy moves it far faster than a record
TAGGED = np.dtype([("route", WIDE), ("search", np.uint32)])


class Search:
    """One rank's part of a search. For each own vertex it has `distances`, inf where there is no
    path yet, and where `has_parent` says so, the key of the vertex before it in `parents`."""

    def __init__(self, slots: int, vertices: int) -> None:
        self.routes = arrays.full(slots, np.inf, WIDE).view(paths.ROUTE)
        self._status, self._bounds = np.zeros(slots, np.uint8), np.empty(slots, np.uint8)
        own, self.status = self.routes[:vertices], self._status[:vertices]
        self.distances, self.parents = own["distance"], own["parent"]
        self.window = self.horizon = self.lead = self.nearest = math.inf
        self.active = self.visits = self.revisits = 0

    @property
    def has_parent(self) -> Array:
        return np.asarray(self.status & paths.HAS_PARENT != 0)

    def arrays(self) -> dict[str, Array]:
        return {"distance": self.distances, "parent": self.parents, "status": self.status}

    def forget(self, slots: Locals | slice) -> None:
        """Take their paths away. None of them may wait."""
        self.routes["distance"][slots], self._status[slots], self._bounds[slots] = np.inf, 0, 255

    def attach(self, edges: "DeltaStepping") -> None:
        """Take note of the `arrays`, after they were set from outside."""
        shape, slots = (edges.view, edges.lengths, edges.keys), (self._status, self._bounds)
        self.relaxer = paths.Relaxer(*shape, (self.routes, *slots), edges.longest, edges.signed)
        self.scan(self.relaxer.scan)

    def scan(self, kernel: Callable[[int, int], tuple[Locals, float]], cost: float = 1) -> None:
        pieces = threads.cut(len(self.routes), cost)
        lists, lows = zip(*threads.each(lambda x: kernel(x.start, x.stop), pieces), strict=True)
        self._let_wait(lists, min(lows))

    def _let_wait(self, lists: Sequence[Locals], nearest: float) -> None:
        self.waiting, self.own_nearest = parallel.concatenate(lists), nearest
        self._kept, self._improved = (self.waiting,), NONE

    def expand(self) -> Locals:
        """Relax the edges of the bucket, and return the slots that improved."""
        select, limit = self.relaxer.select, self.nearest + self.window
        parts = _on_pieces(lambda some: select(some, limit), self.waiting)
        rows, self._kept, lows, visits, revisits = zip(*parts, strict=True)
        for some, before in zip(rows[1:], accumulate(visits), strict=False):
            some[:, 3] += before
        self.own_nearest, self.visits, self.revisits = min(lows), sum(visits), sum(revisits)
        self._improved = self._offer(None, parallel.concatenate(rows), self.visits)
        return self._improved

    def close(self, vertices: Locals = NONE, routes: Array | None = None) -> Figures:
        """Consider these routes to own vertices too, and end the superstep."""
        received, lists, nearest = NONE, [*self._kept], self.own_nearest
        if routes is not None and len(routes):
            received = self._offer(vertices, routes.view(np.int64).reshape(-1, 2), len(routes))
        for improved in filter(len, (self._improved, received)):
            for fresh, low in _on_pieces(self.relaxer.close, improved):
                lists.append(fresh)
                nearest = min(nearest, low)
        self._let_wait(lists, nearest)
        return nearest, len(self.waiting), self.visits, self.revisits

    def _offer(self, vertices: Locals | None, senders: Array, count: int) -> Locals:
        """Pieces list offers while no route changes, and then blocks of slots accept them."""
        relax = partial(self.relaxer.relax, self.horizon, vertices, senders)
        if parallel.is_small(VISIT_COST * count):
            return relax(0, count) if count else NONE
        improved, pieces = [], threads.cut(count, VISIT_COST, most=count)
        for first in range(0, len(pieces), BATCH_PIECES):
            batch = pieces[first : first + BATCH_PIECES]
            offers = paths.Offers(senders, batch[0].start, batch[-1].stop, len(batch))
            spans = [(some.start, some.stop, offers, n) for n, some in enumerate(batch)]
            threads.each(lambda span: relax(*span), spans)
            improved += threads.each(partial(self.relaxer.accept, offers), range(len(batch)))
        return parallel.concatenate(improved)


def _on_pieces(work: Callable[[Locals], T], slots: Locals) -> list[T]:
    if parallel.is_small(SLOT_COST * len(slots)):
        return [work(slots)]
    return threads.each(work, [slots[some] for some in threads.cut(len(slots), SLOT_COST)])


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
    """

    is_symmetric = False  # set it if each edge has a reverse of the same length

    @checked(keys=per_vertex(np.int64), lengths=optional(_lengths))
    def __init__(self, view: View, keys: Keys, lengths: Array | None = None) -> None:
        self.view, self.keys, self.searches = view, keys, dict[str, Search]()
        self.lengths = np.ones(1, np.float32) if lengths is None else lengths
        self._shortest, self.longest = extremes(self.plan.comm, self.lengths)
        self.signed, self._vertices = self._shortest < 0, self.plan.comm.total(len(keys))

    @property
    def _stride(self) -> float:
        """A vertex of average degree has about one edge this short."""
        return self.longest * self._vertices / max(self.view.total_edges, 1)

    @checked(sources=own_vertices, name=_free_name)
    def start(self, sources: Locals, name: str = "", saved: State | None = None) -> Search:
        """Add a search from some own vertices, or as `saved` has it from a call of `state`."""
        if not isinstance(saved, State | None):
            raise InputError(f"DeltaStepping.start: saved must be a bsp.State, not {shown(saved)}")
        search = self.searches[name] = Search(self.plan.slots, len(self.keys))
        prefix = f"{name} ".lstrip()
        if saved and f"{prefix}status" in saved.arrays:
            for field, array in search.arrays().items():
                array[:] = saved.arrays[prefix + field]
            vars(search).update({field: saved.scalars[prefix + field] for field in SCALARS})
        else:
            search.distances[sources], search.status[sources] = 0, paths.WAITING
            search.window = math.inf if self.signed else self._stride / 4
            if self.is_symmetric and 0 <= self._shortest < self._stride:
                search.lead = PACE_SHARE * self.view.total_edges
        search.attach(self)
        self._count(search)
        return search

    def state(self) -> State:
        """That of all the searches, for a checkpoint."""
        state = State()
        for name, search in self.searches.items():
            prefix = f"{name} ".lstrip()
            state.arrays |= {prefix + field: array for field, array in search.arrays().items()}
            state.scalars |= {prefix + field: getattr(search, field) for field in SCALARS}
        return state

    @checked()
    def step(self) -> int:
        """Run a superstep of each search. Return how many vertices wait on all ranks."""
        searches = [search for search in self.searches.values() if search.active]
        if len(searches) == 1:
            (search,) = searches
            figures = [search.close(*self.plan.to_owners(search.expand(), search.routes))]
        else:
            figures = self._step_together(searches) if searches else []
        gathered = self.plan.comm.gather_numbers(*chain(*figures))
        for place, search in enumerate(searches):
            self._adapt(search, *gathered[4 * place : 4 * place + 4])
        return min(sum([search.active for search in searches]), self._vertices)

    def _step_together(self, searches: list[Search]) -> list[Figures]:
        # Searches that would give few pieces each run side by side, and others in turn.
        work = VISIT_COST * sum(x.visits + len(x.waiting) for x in searches) / len(searches)
        groups = threads.cut(len(searches), 8 * work * (threads.piece_count(work) < len(searches)))

        def each(call: Callable[[int], T]) -> list[T]:
            numbers = range(len(searches))
            return [*chain(*threads.each(lambda group: [*map(call, numbers[group])], groups))]

        if self.plan.comm.size == 1:
            return each(lambda n: (searches[n].expand(), searches[n].close())[1])

        def expand(number: int) -> tuple[Locals, Array]:
            slots = searches[number].expand()
            slots = slots.compress(slots >= self.plan.vertices)
            sent = np.empty(len(slots), TAGGED)
            sent["route"], sent["search"] = searches[number].routes.view(WIDE).take(slots), number
            return slots, sent

        def close(number: int) -> Figures:
            rows = order[by_search.starts[number] : by_search.starts[number + 1]]
            return searches[number].close(vertices.take(rows), arrived.take(rows)["route"].copy())

        # The improved routes of all the searches' ghosts go to their owners in one exchange.
        slots, sent = map(parallel.concatenate, zip(*each(expand), strict=True))
        vertices, arrived = self.plan.forward(slots, sent)
        order = (by_search := CountingSort(arrived["search"].copy(), len(searches))).order()
        return each(close)

    def _adapt(self, search: Search, lows: list[float], *counts: list[float]) -> None:
        waiting, visits, revisits = map(sum, counts)
        search.nearest, search.active = min(lows), int(waiting)
        # Counts, never timings: the windows, and so the parents, are the same on any ranks.
        overhead = SUPERSTEP_COST + waiting / WAITING_PER_VISIT
        if revisits > overhead and 8 * revisits > visits:
            search.window /= 1.5
        elif visits < overhead:
            search.window = min(1.25 * search.window, max(search.window, 64 * self.longest))
        search.lead -= visits
        if search.lead <= 0:
            search.lead, search.horizon = math.inf, search.nearest + HORIZON_STRIDES * self._stride
        if search.nearest > search.horizon:
            known = self.plan.extended(search.distances)
            pull = partial(search.relaxer.pull, known, self._slot_keys, search.horizon)
            search.scan(pull, 1 + len(self.view.targets) / max(len(known), 1))
            search.horizon = math.inf
            self._count(search)
        if not search.active and math.isinf(2 * self.longest * self._vertices):
            self._refuse_overflow(search)

    def _count(self, search: Search) -> None:
        lows, waiting = self.plan.comm.gather_numbers(search.own_nearest, len(search.waiting))
        search.nearest, search.active = min(lows), int(sum(waiting))

    @cached_property
    def _slot_keys(self) -> Keys:
        return self.plan.extended(self.keys)

    def _refuse_overflow(self, search: Search) -> None:
        """A vertex beyond the largest float looks unreachable."""
        view, is_reached = self.view, np.isfinite(search.distances)
        ends = view.targets[indexing.row_places(view.starts, view.stops, arrays.where(is_reached))]
        own = np.r_[ends[ends < len(is_reached)], self.plan.to_owners(ends)[0]]
        if self.plan.comm.total(not is_reached[own].all()):
            raise InputError("a distance overflows, past 1e308; scale the weights down")
