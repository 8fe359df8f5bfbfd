"""Searches from many sources, in *batches* of sources that lie close together.

A vertex has a row with a lane for each source of the batch, and sends all lanes along an edge at
once. Near sources reach a vertex at about the same time, so it sends far less often than once for
each. A thread works on a batch of its own. On several ranks, the batches of a *wave* share their
exchanges. A superstep finishes its batches, so a checkpoint holds no search in progress.
Source: Then and others, "The More the Merrier" (2014); Yanagisawa, "A Multi-Source Label-Correcting
Algorithm for the All-Pairs Shortest Paths Problem" (2010); Brandes (2001).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bsp.engine.weights import extremes
from bsp.errors import InputError
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, distances, parallel
from bsp.kernels.primitives.dependencies import Dependencies
from bsp.kernels.types import Array, Floats, Locals
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.shuffle import Route
from bsp.partition.runtime import memory, progress

T = TypeVar("T")
VERTEX_COST = 16  # in edges
PIECE_COST, STEP_COST = 1 << 20, 1 << 26
LEAST_PIECES = 8  # in a superstep
WAVE_BYTES = 1 << 26  # up to which a wave outnumbers the threads


class Space:
    """The memory in which a batch is searched, and the totals of those that it has served."""

    def __init__(self, searches: "ManySearches") -> None:
        self.searches, self.totals = searches, np.zeros(searches.shape)

    def drain(self) -> Floats:
        totals = self.totals.copy()
        self.totals.fill(0)
        return totals

    @cached_property
    def hops(self) -> distances.Hops:
        return distances.Hops(self.searches.view, self.totals)

    @cached_property
    def distances(self) -> distances.Distances:
        return distances.Distances(self.searches.view, self.searches.lengths)


class Batch(NamedTuple):
    space: Space
    sources: Locals  # the own ones
    lane: int  # of the first of those


class Trip(NamedTuple):
    """One exchange: for each search, the ghosts that it sent, and the vertices that heard."""

    route: Route
    ghosts: Sequence[Locals]
    places: list[Locals]  # among what arrived
    vertices: list[Locals]


class ManySearches(ABC):
    """Along a view's edges, whose lengths are 1 by default. Every method is collective."""

    lanes = 8
    shape: tuple[int, ...]  # of the totals
    space_bytes: int

    def __init__(self, view: View, lengths: Floats | None) -> None:
        self.view, self.lengths, self.plan, self.comm = view, lengths, view.plan, view.plan.comm
        vertices = self.comm.total(self.plan.vertices)
        self._cost = view.total_edges + VERTEX_COST * vertices + 1
        if lengths is not None and np.isinf(float(extremes(self.comm, lengths)[1]) * vertices**2):
            raise InputError("the distances may add up past 1e308; scale the weights down")

    @abstractmethod
    def search(self, batches: list[Batch]) -> None:
        """Add to their spaces' totals."""

    def join(self, totals: Floats, more: Floats) -> None:
        """Not collective."""
        totals += more

    def start(self, sources: Array, searched: Array, totals: Floats) -> None:
        """Given flags for the own vertices. `step` changes `searched` and the totals in place."""
        self._searched, self._totals, comm = searched, totals, self.comm
        first, self._all = self._place(int(np.count_nonzero(sources)))
        order = distances.nearby_order(self.view, arrays.bits(sources), self.lanes, first)
        self._order = order.compress(~searched[order])
        (self._first, self._count), self._done = self._place(len(self._order)), 0
        # A lone rank's piece is a run of batches.
        batches = -(-self._all // self.lanes)
        run = max(min(PIECE_COST // self._cost, batches // 16), 1) if comm.size == 1 else 1
        pieces = 1 << (STEP_COST // (run * self._cost)).bit_length()
        pieces = min(max(pieces, LEAST_PIECES), threads.MOST_PIECES)
        self._piece, self._step = run * self.lanes, pieces * run * self.lanes
        # A wave holds the totals of all its pieces, and on several ranks their spaces too.
        totals_bytes = self._totals.nbytes + 1
        held = totals_bytes + (comm.size > 1) * self.space_bytes
        counts, sizes = comm.gather_numbers(threads.count, held)
        self._wave = int(min(max(*counts, WAVE_BYTES // max(sizes)), pieces, max(batches, 1)))
        spaces = self._wave if comm.size > 1 else min(self._wave, threads.count)
        size = spaces * (self.space_bytes + totals_bytes) + self._wave * totals_bytes
        memory.require(comm, size, "searching from many vertices")
        self._spaces = [Space(self) for _ in range(spaces)]

    def _place(self, count: int) -> tuple[int, int]:
        """How many the ranks before this one have, and how many all have."""
        (counts,) = self.comm.gather_numbers(count)
        return int(sum(counts[: self.comm.rank])), int(sum(counts))

    def step(self) -> int:
        """Return how many sources are left."""
        stop = min(self._done + self._step, self._count)
        firsts = range(self._done, stop, self._piece)
        for at in range(0, len(firsts), self._wave):
            for totals in self._search_wave(firsts[at : at + self._wave]):
                parallel.sliced(self.join, self._totals, totals)
        self._done = stop
        progress.report(1 - (self._count - stop) / max(self._all, 1))
        return self._count - stop

    def _batch(self, space: Space, first: int) -> Batch:
        at = first - self._first
        sources = self._order[max(at, 0) : max(at + self.lanes, 0)]
        self._searched[sources] = True
        return Batch(space, sources, max(-at, 0))

    def _search_wave(self, firsts: range) -> list[Floats]:
        """Return the totals of each piece."""
        if self.comm.size == 1:
            return self._each(self._search_alone, firsts)
        spaces = self._spaces[: len(firsts)]
        self.search([*map(self._batch, spaces, firsts)])
        return self._each(Space.drain, spaces)

    def _search_alone(self, start: int) -> Floats:
        space = self._spaces.pop()
        for first in range(start, min(start + self._piece, self._count), self.lanes):
            self.search([self._batch(space, first)])
        totals = space.drain()
        self._spaces.append(space)
        return totals

    def _each(self, work: Callable[[T], Any], items: Sequence[T], share: float = 1) -> list[Any]:
        """On the threads, if so much of a batch's cost repays that."""
        is_small = self._cost * share * len(items) < threads.PIECE_ITEMS * self.comm.size
        return [*map(work, items)] if is_small else threads.each(work, items)

    def _settle(self, searches: Sequence[Any]) -> None:
        """Pass on the changes until there are none."""
        passes, waiting = -1 if self.comm.size == 1 else 1, self._cost
        while waiting:
            waiting = self._run(searches, passes, waiting)
            if waiting:
                self._exchange(searches)

    def _run(self, searches: Sequence[Any], passes: int, waiting: int) -> int:
        share = waiting / len(searches) / max(self.plan.slots, 1)
        return self.comm.total(sum(self._each(lambda x: x.run(passes), searches, share)))

    def _exchange(self, searches: Sequence[Any]) -> Trip:
        """The ghosts' rows go to their owners."""
        ghosts, rows = zip(*(search.send() for search in searches), strict=True)
        slots, (owners, numbers) = np.concatenate(ghosts), self._homes
        route = Route(self.comm, owners.take(slots))
        tags = arrays.positions(len(searches)).repeat([*map(len, ghosts)])
        sent = np.column_stack([tags, numbers.take(slots), np.concatenate(rows).view(np.uint32)])
        arrived = _as_rows(route.send(_as_items(sent)), sent)
        order = arrived[:, 0].argsort(kind="stable").astype(np.uint32)
        places = np.split(order, arrived[order, 0].searchsorted(np.arange(1, len(searches))))
        trip = Trip(route, ghosts, places, [arrived[some, 1] for some in places])
        for search, some, vertices in zip(searches, places, trip.vertices, strict=True):
            search.receive(vertices, arrived[some, 2:].view(search.rows.dtype))
        return trip

    @cached_property
    def _homes(self) -> tuple[Locals, Locals]:
        """Each slot's owner, and its number there."""
        plan = self.plan
        ranks = np.full(plan.vertices, self.comm.rank, np.uint32)
        return plan.extended(ranks), plan.extended(arrays.positions(plan.vertices))

    def _find_distances(self, batches: list[Batch]) -> None:
        self._each(lambda x: x.space.distances.begin(x.sources, x.lane), batches)
        self._settle([batch.space.distances for batch in batches])


def _as_items(rows: Array) -> Array:
    return rows.view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]


def _as_rows(items: Array, like: Array) -> Array:
    return items.view(like.dtype).reshape(len(items), like.shape[1])


class DistanceSums(ManySearches):
    """The totals have a row for each own vertex: the sources that reach it, their distances, the
    reciprocals of those that are not 0, and the greatest distance."""

    def __init__(self, view: View, lengths: Floats | None) -> None:
        super().__init__(view, lengths)
        self.lanes = 512 if lengths is None else 8
        self.shape, self.space_bytes = (self.plan.vertices, 4), 144 * self.plan.slots

    def search(self, batches: list[Batch]) -> None:
        if self.lengths is None:
            self._each(lambda x: x.space.hops.begin(x.sources, x.lane), batches)
            self._settle([batch.space.hops for batch in batches])
        else:
            self._find_distances(batches)
            self._each(lambda x: x.space.distances.add_to(x.space.totals), batches)

    def join(self, totals: Floats, more: Floats) -> None:
        greatest = np.maximum(totals[:, 3], more[:, 3])
        totals += more
        totals[:, 3] = greatest


class PathShares(ManySearches):
    """The totals are the shares of the shortest paths that pass through each own vertex, or
    `by_edge` along each edge of the view. An edge stands for its share of a path."""

    def __init__(
        self, view: View, lengths: Floats | None, shares: Floats | None, by_edge: bool
    ) -> None:
        super().__init__(view, lengths)
        self.shares, self.by_edge = shares, by_edge
        self.shape = (view.size if by_edge else self.plan.vertices,)
        self.space_bytes = 270 * self.plan.slots + view.size
        self._counters: dict[tuple[Space, Any], Dependencies] = {}

    def search(self, batches: list[Batch]) -> None:
        self._find_distances(batches)
        for batch in batches if self.comm.size > 1 else ():
            self.plan.broadcast(_as_items(batch.space.distances.rows))
        # The counts of a large grid overflow a double.
        for dtype in np.float64, np.longdouble:
            if not (batches := self._share_out(batches, dtype)):
                return
        raise InputError("this graph has too many shortest paths between two vertices to count")

    def _counter(self, batch: Batch, dtype: Any) -> Dependencies:
        if (key := (batch.space, dtype)) not in self._counters:
            scores = batch.space.totals, self.by_edge
            self._counters[key] = Dependencies(self.view, self.shares, *scores, dtype)
        self._counters[key].begin(*batch[1:], batch.space.distances.rows, self.lengths)
        return self._counters[key]

    def _share_out(self, batches: list[Batch], dtype: Any) -> list[Batch]:
        """Return the batches whose counts are too large for this type."""
        counters = self._each(lambda batch: self._counter(batch, dtype), batches)
        rounds, waiting = [], self._cost
        while waiting:
            trip = self._exchange(counters) if self.comm.size > 1 else None
            rounds.append((trip, [counter.visits for counter in counters]))
            waiting = self._run(counters, -1, waiting)
        most = np.finfo(dtype).max / 2**24
        unvisited = sum(counter.unvisited for counter in counters)
        overflows = self._each(lambda x: not x.rows.max(initial=0) < most, counters)
        unvisited, *overflows = self.comm.totals([unvisited, *overflows])
        if unvisited:
            raise InputError(
                "shortest paths cannot be counted, since they may go round in circles: some edges "
                "have a length of 0, or one too small to change a distance"
            )
        fitting = [number for number, flag in enumerate(overflows) if not flag]
        for trip, visits in reversed(rounds):
            share = (counters[0].visits - visits[0]) / max(self.plan.slots, 1)
            self._each(lambda i, kept=visits: counters[i].undo(kept[i]), fitting, share)  # type: ignore[misc]
            if trip and trip is not rounds[0][0]:
                _reply(trip, counters)
        return [batch for batch, flag in zip(batches, overflows, strict=True) if flag]


def _reply(trip: Trip, searches: Sequence[Dependencies]) -> None:
    """The ghosts that were sent get their owners' rows."""
    rows = np.concatenate([x.rows[some] for x, some in zip(searches, trip.vertices, strict=True)])
    answers = _as_items(rows).take(arrays.inverse(np.concatenate(trip.places)))
    rows = _as_rows(trip.route.reply(answers), rows)
    for search, ghosts, at in zip(
        searches, trip.ghosts, parallel.slices_of(trip.ghosts), strict=True
    ):
        search.rows[ghosts] = rows[at]
