"""Queries on a stream's snapshots. Methods are collective unless they say otherwise.

A stream that nobody asks keeps neither in-edges nor properties. So the first query reads them from
the store, and from then on each epoch changes them in place.
"""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.kernels.primitives import arrays, indexing
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.partition.adjacency.growing import Crowded
from bsp.partition.runtime.comm import Comm
from bsp.query.access import Access, Csr, kept_entries
from bsp.query.values import EDGE, NONE, VERTEX, Elements
from bsp.storage import store
from bsp.streaming.numbered import PROPERTIES, NumberedGraph

T = TypeVar("T")


class SnapshotAccess(Access):
    """Of one snapshot. What it keeps for later queries goes with it."""

    graph: NumberedGraph
    is_lasting = False

    def __init__(self, graph: NumberedGraph, snapshot: dict[str, Any]) -> None:
        super().__init__(graph)
        self.snapshot, self._has_loops = snapshot, graph.comm.total(graph.loops) > 0
        self._kept: dict[Hashable, Any] = {}

    def kept(self, name: Hashable, build: Callable[[], T]) -> T:
        if name not in self._kept:
            self._kept[name] = build()
        return self._kept[name]  # type: ignore[no-any-return]

    def size(self, kind: str) -> int:
        return len(self.graph.keys if kind == VERTEX else self.graph.table["source"])

    def living(self) -> Keys:
        return self.kept("living", lambda: self.graph.living() + self.first)

    def has_loops(self) -> bool:
        return self._has_loops

    def _column(self, edges: Elements, name: str) -> pl.Series:
        return self.ask(edges, lambda at: pl.Series(self.graph.table[name][at]))

    def values(self, asked: Elements, name: str) -> pl.Series:
        if asked.kind != EDGE or name not in PROPERTIES:
            return super().values(asked, name)
        column, settings = self._column(asked, name), self.graph.settings
        if name != "weight" or not settings.half_life:
            return column
        rows = pl.DataFrame({"weight": column, "time": self._column(asked, "time")})
        return store.faded(settings, self.snapshot, rows)["weight"].alias("")

    def end(self, edges: Elements, which: str) -> Elements:
        keys = self._column(edges, which)
        route = self.graph.route(known := keys.fill_null(0).to_numpy())
        found = route.reply(self.graph.local_numbers(route.send(known)) + self.first)
        return Elements(VERTEX, np.where(keys.is_null().to_numpy(), NONE, found))

    def _sides(self, direction: str) -> list[Any]:
        is_double = self.is_directed and direction in ("both", "twice")
        return [*self.graph.views.values()] if is_double else [self.graph.view(direction)]  # type: ignore[arg-type]

    def bounds(self, direction: str, own: Locals) -> Offsets:
        return sum(arrays.take(view.degrees, own) for view in self._sides(direction))  # type: ignore[return-value]

    def entries(self, direction: str, own: Locals, with_edges: bool) -> Csr:
        offsets = arrays.starts_of(self.bounds(direction, own))
        fars, edges = np.empty(offsets[-1], np.uint32), np.empty(offsets[-1], np.int64)
        stays, starts = np.ones(len(fars), bool), offsets[:-1]
        for number, view in enumerate(self._sides(direction)):
            places, nears = view.entries(own)
            stops = starts + arrays.take(view.degrees, own)
            at = indexing.row_places(starts, stops, arrays.positions(len(own)))
            fars[at], starts = arrays.take(view.targets, places), stops
            if with_edges:
                edges[at] = arrays.take(view.columns["edge"], places)
            if number and direction == "both":  # a loop is among the out-edges too
                stays[at] = fars[at] != nears
        found = Csr(offsets[:-1], offsets[1:], fars, edges if with_edges else None)
        return found if stays.all() else kept_entries(found, stays)

    def whole(self, direction: str, with_edges: bool) -> Csr | None:
        view, *others = self._sides(direction)
        edges = view.columns["edge"] if with_edges else None
        return None if others else Csr(view.starts, view.stops, view.targets, edges)

    def addresses(self, direction: str, slots: Locals) -> Array:
        return self._named("all", self.graph.stored, slots)  # the views share a plan


class Graphs:
    """Gives each snapshot of one stream its own graph, and never another's."""

    def __init__(self, comm: Comm, folder: Path) -> None:
        self.comm, self.folder = comm, folder.absolute()
        self._live: SnapshotAccess | None = None
        self._outdated: SnapshotAccess | None = None  # the last that was asked
        self._latest = 0
        self._lock = threading.RLock()  # so that another thread's query holds back the change

    def advance(self, snapshot: dict[str, Any], rows: pl.DataFrame | None) -> None:
        """Take the updates that made the next snapshot."""
        with self._lock:
            before, self._live, self._latest = self._live, None, snapshot["id"]
            if before and rows is not None and not before.graph.is_worn(snapshot["time"]):
                with suppress(Crowded):
                    before.graph.apply(rows, snapshot["time"])
                    self._live = SnapshotAccess(before.graph, snapshot)

    @contextmanager
    def of(self, snapshot: dict[str, Any]) -> Iterator[Access]:
        with self._lock:
            if snapshot["id"] == self._latest:
                self._live = access = self._live or self._read(snapshot)
            elif self._outdated and self._outdated.snapshot is snapshot:
                access = self._outdated
            else:
                self._outdated = None
                self._outdated = access = self._read(snapshot)
            yield access

    def _read(self, snapshot: dict[str, Any]) -> SnapshotAccess:
        settings, found, rows = store.at(self.comm, self.folder, snapshot["id"])
        if abs(found["committed"] - snapshot["committed"]) > 1e-5:  # the log may round it
            raise InputError(f"{self.folder} is no longer the store of snapshot {snapshot['id']}")
        graph = NumberedGraph(self.comm, settings)
        graph.apply(rows, snapshot["time"])
        return SnapshotAccess(graph, snapshot)
