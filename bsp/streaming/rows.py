"""Adjacency that changes in place, at a cost that follows the change."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from bsp.engine.frontier import SlotSet
from bsp.errors import InputError
from bsp.kernels.primitives import arrays, indexing
from bsp.kernels.primitives.ids import MISSING
from bsp.kernels.types import Array, Floats, Locals
from bsp.partition.adjacency.build import MOST_EDGES
from bsp.streaming.slots import Slots, padded

SPARE = 1.5  # a row that moves, and the pool, get so many times the room that they need


class Arcs(NamedTuple):
    """Edges as one view has them: from an own vertex to a slot."""

    nears: Locals
    fars: Locals
    weights: Floats


class Rows:
    """Like a View: own vertex v has the entries from starts[v] to stops[v] of each column.

    A row has room up to limits[v], and one that outgrows it moves to the end of the pool. When
    the pool is full, all rows are packed into a new one. Nothing here is collective.
    """

    def __init__(self, plan: Slots, names: list[str]) -> None:
        self.plan, self.total_edges, self._used, self._vertices = plan, 0, 0, plan.vertices
        self.columns: dict[str, Array] = {name: np.zeros(1) for name in names}
        self.columns["target"] = np.zeros(1, np.uint32)
        self.starts, self.stops, self._limits, self.degrees, self._coming = np.zeros(
            (5, 1), np.int64
        )
        self._set = SlotSet(1, 1)
        self._aging: deque[tuple[Floats, Locals]] = deque()  # for each batch, sorted times and rows
        self._constants: dict[float, Array] = {}
        self.edges = 0  # on this rank

    @property
    def targets(self) -> Locals:
        return self.columns["target"]

    def constant(self, value: float) -> Array:
        """The same weight for every entry."""
        if len(self._constants.get(value, ())) != len(self.targets):
            self._constants[value] = np.full(len(self.targets), value, np.float32)
        return self._constants[value]

    def fit(self) -> None:
        """Follow the plan, if that has made room."""
        if (size := self.plan.vertices) != self._vertices:
            self.columns["target"] = self.plan.moved(self.targets, self._vertices)
            self.starts, self.stops, self._limits, self.degrees, self._coming = (
                padded(x, size)
                for x in (self.starts, self.stops, self._limits, self.degrees, self._coming)
            )
            self._vertices, self._set = size, SlotSet(size, size)

    def distinct(self, *vertices: Locals) -> Locals:
        for some in vertices:
            self._set.add(some)
        return self._set.drain()

    def entries(self, rows: Locals) -> tuple[Locals, Locals]:
        """The places of the rows' entries, and the vertex of each."""
        places = indexing.row_places(self.starts, self.stops, rows)
        return places, np.repeat(rows, arrays.take(self.degrees, rows))

    def arcs(self, places: Locals, nears: Locals) -> Arcs:
        has_weights = "weight" in self.columns
        weights = (
            arrays.take(self.columns["weight"], places) if has_weights else np.ones(len(places))
        )
        return Arcs(nears, arrays.take(self.targets, places), weights)

    def aged(self, cutoff: float) -> Locals:
        """The rows with an edge whose time is not after the cutoff. Each edge is named once."""
        rows = [np.empty(0, np.uint32)]
        for _ in range(len(self._aging)):
            times, nears = self._aging.popleft()
            if times[0] <= cutoff:
                rows.append(nears[: (count := times.searchsorted(cutoff, "right"))])
                times, nears = times[count:], nears[count:]
            if len(times):
                self._aging.append((times, nears))
        return self.distinct(*rows)

    def matches(self, places: Locals, nears: Locals, pairs: Arcs, sides: Any) -> Locals:
        """For each entry, which of the distinct pairs has its ends and any side, or MISSING."""
        if not len(pairs.nears):
            return np.full(len(places), MISSING, np.uint32)
        wanted = pairs.nears.astype(np.int64) << 32 | pairs.fars
        own = nears.astype(np.int64) << 32 | arrays.take(self.targets, places)
        if sides is not None:
            wanted[np.asarray(sides, bool)] ^= -1
            own[arrays.take(self.columns["side"], places).view(bool)] ^= -1
        return arrays.numbered(wanted)[0].find(own)

    def remove(self, rows: Locals, places: Locals, nears: Locals, goes: Array) -> None:
        """Given the `entries` of some rows, drop the flagged ones."""
        np.subtract.at(self.degrees, nears[goes], 1)
        self.stops[rows] = self.starts[rows] + self.degrees[rows]
        self.edges -= int(np.count_nonzero(goes))
        kept, new = places[~goes], indexing.row_places(self.starts, self.stops, rows)
        for column in self.columns.values():
            arrays.put(arrays.take(column, kept), new, column)

    def append(self, nears: Locals, values: dict[str, Array]) -> None:
        indexing.count(nears, self._coming)
        rows = self.distinct(nears)
        needs = arrays.take(self.degrees, rows) + arrays.take(self._coming, rows)
        is_full = arrays.take(self.starts, rows) + needs > arrays.take(self._limits, rows)
        rooms = (SPARE * needs[is_full]).astype(np.int64) + 1
        if self._used + rooms.sum() <= len(self.targets):
            self._lay_out(rows[is_full], rooms, self.columns)
        else:
            self._pack()
        stops = arrays.take(self.stops, rows)
        for name, column in self.columns.items():
            arrays.put(stops, rows, self.stops)
            indexing.scatter(arrays.bits(values[name]), nears, self.stops, arrays.bits(column))
        arrays.put(needs, rows, self.degrees)
        arrays.fill(self._coming, rows, 0)
        self.edges += len(nears)
        if "time" in self.columns and len(nears):
            order = values["time"].argsort(kind="stable")
            self._aging.append((values["time"][order], nears[order]))

    def _pack(self) -> None:
        needs = self.degrees + self._coming
        rooms = needs + (needs + 1) // 3
        if (size := int(SPARE * rooms.sum()) + 1) > MOST_EDGES:
            raise InputError(f"one rank would hold over {MOST_EDGES // 2:,} edges: use more ranks")
        old, self._used = self.columns, 0
        self.columns = {name: np.zeros(size, column.dtype) for name, column in old.items()}
        self._lay_out(arrays.positions(len(needs)), rooms, old)

    def _lay_out(self, rows: Locals, rooms: Array, old: dict[str, Array]) -> None:
        """Move rows to the end of the pool."""
        places, bounds = (
            indexing.row_places(self.starts, self.stops, rows),
            self._used + arrays.starts_of(rooms),
        )
        self.starts[rows], self._limits[rows], self._used = bounds[:-1], bounds[1:], int(bounds[-1])
        self.stops[rows] = bounds[:-1] + arrays.take(self.degrees, rows)
        new = indexing.row_places(self.starts, self.stops, rows)
        for name, column in self.columns.items():
            arrays.put(arrays.take(old[name], places), new, column)
