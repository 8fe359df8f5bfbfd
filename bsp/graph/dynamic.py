"""The one graph that changes in place. A stream's epochs and a `Vertex` class both change it.

It offers programs what a `GraphData` does. Methods are collective unless they say otherwise.
"""

import copy
import heapq
import itertools
import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bsp.graph.data import Direction, GraphData, Schema
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.ids import MISSING
from bsp.kernels.types import Array, Floats, Keys, Locals
from bsp.partition.adjacency.dynamic import Columns, DynamicRows, joined, padded, taken, tally
from bsp.partition.adjacency.growing import GrowingDictionary, GrowingPlan
from bsp.partition.adjacency.views import View
from bsp.partition.runtime.comm import Comm
from bsp.tables.ids import IdSpace

# The columns that trade places when an edge is seen from its other end.
REVERSED = {"source": "target", "target": "source", "value": "back_value", "back_value": "value"}


class Arcs(NamedTuple):
    """Edges as one view has them: from an own vertex to a slot."""

    nears: Locals
    fars: Locals
    weights: Floats

    @classmethod
    def of(cls, edges: Columns) -> "Arcs":
        weights = edges["weight"] if "weight" in edges else np.ones(len(edges["row"]))
        return cls(edges["row"], edges["slot"], weights)


class ViewChange(NamedTuple):
    """A new weight is a removal and an addition."""

    added: Arcs
    removed: Arcs
    touched: Locals  # the rows of either, in rising order


class DynamicView(DynamicRows, View):
    """Beside `slot`, its columns may be `weight`, `time`, `is_reversed`, or any other.

    `kept` has the rows that the last change touched, without what it added. No method here is
    collective.
    """

    is_dynamic = True
    plan: GrowingPlan
    kept: "DynamicView"

    def __init__(self, plan: GrowingPlan, columns: Columns) -> None:
        super().__init__(plan.vertices, {"slot": arrays.positions(0)} | columns)
        self.plan, self.total_edges = plan, 0
        # A heap of the batches: the earliest time, a serial number, and the sorted times and rows.
        self._aging: list[tuple[float, int, Floats, Locals]] = []
        self._serials = itertools.count()
        self.rebind()

    def rebind(self) -> None:
        """After any array was replaced."""
        self.targets = self.columns["slot"]
        vars(self).pop("kept", None)
        self.kept = copy.copy(self)
        self.kept.stops, self.kept.degrees = self.stops.copy(), self.degrees.copy()

    def distinct(self, *vertices: Locals) -> Locals:
        return tally(self.plan.vertices, *vertices)[0]

    def arcs(self, rows: Locals) -> Arcs:
        places, nears = self.entries(rows)
        columns = {name: self.columns[name] for name in self.columns.keys() & {"slot", "weight"}}
        return Arcs.of(taken(columns, places) | {"row": nears})

    def clear(self, rows: Locals) -> Locals:
        """Empty distinct rows, and return the slots that they held."""
        slots = arrays.take(self.targets, self.places(rows))
        self.stops[rows], self.degrees[rows] = self.starts[rows], 0
        self.size -= len(slots)
        return slots

    def sort_by_keys(self, rows: Locals) -> None:
        """By their far ends' keys, and then by any weights. That spoils `kept`."""

        def keys(places: Locals) -> list[Array]:
            weights = [self.columns["weight"][places]] if "weight" in self.columns else []
            return [arrays.take(self.plan.keys, arrays.take(self.targets, places)), *weights]

        self.sort(rows, keys)

    def append(self, rows: Locals, entries: Columns) -> None:
        super().append(rows, entries)
        if "time" in self.columns and len(rows):
            order = entries["time"].argsort(kind="stable")
            self._age(entries["time"][order], rows[order])

    def _age(self, times: Floats, rows: Locals) -> None:
        if len(times):
            heapq.heappush(self._aging, (times[0], next(self._serials), times, rows))

    def aged(self, cutoff: float) -> list[Locals]:
        """The rows with an edge whose time is not after the cutoff. Each edge is named once."""
        aged = []
        while self._aging and self._aging[0][0] <= cutoff:
            _, _, times, rows = heapq.heappop(self._aging)
            aged.append(rows[: (count := times.searchsorted(cutoff, "right"))])
            self._age(times[count:], rows[count:])
        return aged


class DynamicGraph(GraphData):
    """`keys` has room for more vertices, and keeps those that have gone: see `is_alive`.

    Ask for each view, and for weights, before any edge comes. `version` rises on all ranks when
    any has replaced an array. Stored weights times `scale` are the present ones.
    """

    __setattr__ = object.__setattr__
    ids: IdSpace
    keys: Keys
    stored: DynamicView
    num_vertices: int
    scale, longest = 1.0, 0.0  # no stored weight exceeds `longest`

    def __init__(self, comm: Comm, ids: IdSpace, schema: Schema, columns: Columns) -> None:
        """`columns` are the edges', and empty."""
        self.plan, self._columns = GrowingPlan(comm, ids.placement), columns
        self.views = {"out": DynamicView(self.plan, columns)}
        properties = pl.DataFrame(schema=dict.fromkeys(schema.edge_columns[2:], pl.Float64))
        keys, out = self.plan.keys[: self.plan.vertices], self.views["out"]
        super().__init__(comm, ids, schema, keys, out, pl.DataFrame(), properties, 0)
        self.derived: list[DynamicView] = []  # on the same plan, but changed by their owners
        self.is_alive, self.version = np.zeros(len(keys), bool), 0
        self._moves = 0

    def __post_init__(self) -> None:
        """Its views change in place, and so are not copied."""

    def view(self, direction: Direction = "out") -> DynamicView:
        """Not collective, nor are `weights`, `view_keys`, `local_numbers` and `living`."""
        name = direction if self.schema.directed else "out"
        if name not in self.views:
            assert not self.stored.total_edges
            # An edge and its reverse share a row of "both", and must be told apart.
            sides = {"is_reversed": np.zeros(0, bool)} if name == "both" else {}
            self.views[name] = DynamicView(self.plan, self._columns | sides)
        return self.views[name]

    def weights(self, direction: Direction) -> Floats:
        if "weight" not in self._columns:
            assert not self.stored.total_edges
            self._columns = self._columns | {"weight": np.zeros(0)}
            for view in self.views.values():
                view.columns["weight"] = np.zeros(len(view.targets))
        return self.view(direction).columns["weight"]

    def view_keys(self, direction: Direction) -> Keys:
        return self.plan.keys

    def local_numbers(self, keys: Keys) -> Locals:
        slots = self.plan.find(keys)
        slots[~self.is_alive[np.minimum(slots, len(self.keys) - 1)]] = MISSING  # the last is spare
        return slots

    def living(self) -> Locals:
        return arrays.where(self.is_alive)

    def keys_for(self, strings: pl.Series) -> Keys:
        """Give string ids their keys for good, in a `GrowingDictionary`. May raise `Crowded`."""
        assert isinstance(self.ids.names, GrowingDictionary)
        names, keys = self.ids.names.extended(strings)
        self.ids = replace(self.ids, names=names)
        return keys

    def slots_for(self, *keys: Keys) -> list[Locals]:
        """Give new keys slots. That may renumber the ghosts."""
        slots, moved = self.plan.add(*keys)
        if moved is not None:
            self._renumber(moved)
            self.settle()
        return slots

    def _renumber(self, moved: Locals) -> None:
        self.keys = self.plan.keys[: self.plan.vertices]
        self.is_alive = padded(self.is_alive, len(self.keys))
        for view in (*self.views.values(), *self.derived):
            view.grow(len(self.keys))
            if self.comm.size > 1:
                view.columns["slot"] = arrays.take(moved, view.columns["slot"])

    def settle(self) -> None:
        """After the views' rows have changed."""
        views = [*self.views.values(), *self.derived]
        moves, *sizes = self.comm.totals([sum(x.moves for x in views), *(x.size for x in views)])
        if moves != self._moves:
            self._moves, self.version = moves, self.version + 1
            self._cache.clear()
            self._indexes.clear()
            for view in views:
                view.rebind()
        for view, size in zip(views, sizes, strict=True):
            view.total_edges = view.kept.total_edges = size

    def update(
        self, added: Columns | None, changed: Columns | None, cutoff: float = -math.inf
    ) -> dict[str, ViewChange]:
        """Change each view. Both tables have the keys `source` and `target`, and lie on any ranks.

        The edges between each pair of `changed` get its `weight`, or go if that is NaN. So do those
        whose time is not after the cutoff. Then `added` come, with the views' columns.
        """
        none = {"source": self.keys[:0], "target": self.keys[:0], "weight": np.zeros(0)}
        routed = [self._routed(added or none, direction) for direction in self.views]
        ends = self.slots_for(*(edges[end] for edges in routed for end in ("source", "target")))
        changes = {}
        for (direction, view), new in zip(self.views.items(), routed, strict=True):
            new["row"], new["slot"], *ends = ends
            gone, again = self._remove(view, self._routed(changed or none, direction), cutoff)
            new = joined(again, new) if len(again["row"]) else new
            touched = view.distinct(gone["row"], new["row"])
            degrees = arrays.take(view.degrees, touched)
            if added:
                view.append(new["row"], new)
            changes[direction] = ViewChange(Arcs.of(new), Arcs.of(gone), touched), degrees
        self.settle()
        for direction, ((_, _, touched), degrees) in changes.items():
            kept = self.views[direction].kept
            arrays.put(degrees, touched, kept.degrees)
            arrays.put(arrays.take(kept.starts, touched) + degrees, touched, kept.stops)
        return {direction: change for direction, (change, _) in changes.items()}

    def remove_vertices(self, vertices: Locals) -> None:
        """Distinct living own ones, with all their edges. A directed graph needs the view "in"."""
        is_gone = np.zeros(self.plan.slots, bool)
        is_gone[vertices], self.is_alive[vertices] = True, False
        self.plan.broadcast(is_gone, vertices)
        views = dict.fromkeys([self.view("out"), self.view("in")])
        fars = [tally(self.plan.slots, view.clear(vertices))[0] for view in views]
        for view, slots in zip(reversed(views), fars, strict=True):
            rows = view.distinct(slots[slots < self.plan.vertices], self.plan.to_owners(slots)[0])
            view.remove(rows, lambda places, _, view=view: is_gone[view.targets[places]])  # type: ignore[misc]
        self.num_vertices -= self.comm.total(len(vertices))
        self.settle()

    def _routed(self, edges: Columns, direction: str) -> Columns:
        """With the owners of a view's rows, and seen from there."""
        count = len(edges["source"])
        back = {REVERSED.get(name, name): column for name, column in edges.items()}
        if direction == "both" or not self.schema.directed:
            if not self.schema.directed:
                back = taken(back, arrays.where(back["source"] != back["target"]))
            edges = joined(edges, back)
            edges["is_reversed"] = np.arange(len(edges["source"])) >= count
        elif direction == "in":
            edges = back
        route = self.route(edges["source"])
        return {name: route.send(column) for name, column in edges.items()}

    def _remove(self, view: DynamicView, pairs: Columns, cutoff: float) -> tuple[Columns, Columns]:
        """Returns the entries that went, and those of them that come again with a new weight."""
        ends = {"row": self.plan.find(pairs["source"]), "slot": self.plan.find(pairs["target"])}
        matters = np.isnan(pairs["weight"]) | ("weight" in view.columns)
        pairs = taken(pairs | ends, arrays.where(matters & (np.maximum(*ends.values()) != MISSING)))
        has_sides = view is self.views.get("both")

        def packed(rows: Locals, edges: Columns, places: Any = slice(None)) -> Keys:
            words: Keys = rows.astype(np.int64) << 32 | edges["slot"][places]
            return np.where(edges["is_reversed"][places], ~words, words) if has_sides else words

        numbering, _ = arrays.numbered(packed(pairs["row"], pairs))

        def goes(places: Locals, rows: Locals) -> Array:
            flags = np.zeros(len(places), bool)
            if len(numbering):
                flags = numbering.find(packed(rows, view.columns, places)) != MISSING
            if "time" in view.columns:
                flags |= arrays.take(view.columns["time"], places) <= cutoff
            return flags

        gone = view.remove(view.distinct(pairs["row"], *view.aged(cutoff)), goes)
        found = np.minimum(numbering.find(packed(gone["row"], gone)), len(pairs["row"]))
        weights = np.r_[pairs["weight"], np.nan][found]
        stays = ~np.isnan(weights) & (gone.get("time", math.inf) > cutoff)
        return gone, self._weighed(taken(gone | {"weight": weights}, arrays.where(stays)))

    def _weighed(self, edges: Columns) -> Columns:
        """With their weights as they are stored."""
        return edges


class Change(NamedTuple):
    """What a batch did. A vertex is `born` with its first edge, and has `died` with its last."""

    views: dict[str, ViewChange]
    born: Locals
    died: Locals

    def of(self, direction: Direction) -> ViewChange:
        return self.views.get(direction, self.views["out"])
