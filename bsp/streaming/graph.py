"""The graph of the latest snapshot, which takes updates in place. Every method is collective.

A vertex exists while it has an edge. Those that have gone keep their numbers until the stream
builds the graph anew.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import polars as pl

from bsp.graph.data import Direction
from bsp.kernels.primitives import arrays, messages
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.ids import MISSING, owners
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.exchange.shuffle import Route, shuffle
from bsp.partition.runtime.comm import Comm
from bsp.storage.store import Settings
from bsp.storage.updates import ADD, net
from bsp.streaming.rows import Arcs, Rows
from bsp.streaming.slots import Slots
from bsp.tables.frame import Field, Frame
from bsp.tables.ids import IdSpace

MOST_HALF_LIVES = 400  # since the graph was built, so that scaled weights stay finite
LEAST_GARBAGE = 1 << 16  # slots that are worth building the graph anew for


class Collision(Exception):
    """Two string ids have one hash, so the graph must be built anew with another seed."""


@dataclass
class Change:
    """Of one view. A new weight is a removal and an addition."""

    added: Arcs
    removed: Arcs
    touched: Locals  # the rows that may have changed


class Listener(Protocol):
    def before(self, touched: Locals) -> None:
        """These rows of the out-edges are about to change, and there may be new vertices."""


@dataclass
class _Batch:
    """A view's share of the updates. The ends are numbers from `Slots.mention`, then slots."""

    added: pl.DataFrame
    changed: pl.DataFrame
    ends: list[Locals] = field(default_factory=list)


class LiveGraph:
    """With a half-life, weights are kept as of `origin`, and `scale` brings them to the present.
    An edge that is ahead of the stream's time would outweigh all others, so it waits for that time.
    """

    def __init__(
        self,
        comm: Comm,
        settings: Settings,
        directions: Iterable[Direction],
        weighted: bool,
        seed: int = 0,
    ) -> None:
        self.comm, self.settings, self.seed, self.plan = comm, settings, seed, Slots(comm)
        names = ["weight"] * weighted + ["time"] * (settings.lifetime < math.inf)
        self.views = {self.name_of(x): Rows(self.plan, names) for x in ("out", *directions)}
        if (
            "both" in self.views
        ):  # an edge and its reverse share a row there, and must be told apart
            self.views["both"].columns["side"] = np.zeros(1, np.uint8)
        self._is_cluttered = False
        self._now, self._due = -math.inf, math.inf  # `due`: when an edge that is left out joins
        self.origin: float | None = None
        self.scale, self.longest, self.num_edges = 1.0, 0.0, 0
        self._ends = np.zeros(1, np.int64)  # how many of this rank's edges end at each slot
        self._names = pl.Series("id", dtype=pl.String) if settings.ids == "string" else None
        self.living = np.empty(0, np.uint32)  # as of the last `count_vertices`
        self.num_vertices, self._order = 0, self.living

    def name_of(self, direction: Direction) -> Direction:
        """Not collective, nor is `view`."""
        return direction if self.settings.directed else "out"

    def view(self, direction: Direction) -> Rows:
        return self.views[self.name_of(direction)]

    @property
    def keys(self) -> Keys:
        return self.plan.keys[: self.plan.vertices]

    def keys_of(self, ids: pl.Series) -> Keys:
        """Not collective."""
        return (
            ids.to_numpy() if self._names is None else ids.hash(self.seed).to_numpy().view(np.int64)
        )

    def ids_of(self, keys: pl.Series) -> pl.Series:
        """The ids of keys that the graph has had. Nulls stay null."""
        if self._names is None:
            return keys
        distinct, places = arrays.numbered(keys.drop_nulls().to_numpy())
        route = Route.by_hash(self.comm, distinct.keys())
        names = self._names.gather(self.plan.find(route.send(distinct.keys())))
        names = route.reply_table(names.to_frame()).to_series().gather(places)
        return names.gather(
            keys.is_not_null().cum_sum().cast(pl.Int64).set(keys.is_null(), None) - 1
        ).alias(keys.name)

    def own_ids(self, vertices: Locals) -> pl.Series:
        """Not collective."""
        return (
            pl.Series("id", self.keys[vertices])
            if self._names is None
            else self._names.gather(vertices)
        )

    def apply(
        self, rows: pl.DataFrame, now: float, listeners: Sequence[Listener]
    ) -> dict[Direction, Change]:
        """Take a batch of updates that lie on any ranks, and drop the edges that have aged."""
        self.origin = now if self.origin is None else self.origin
        self.scale, cutoff = 1 / float(self._growth(np.array(now))), now - self.settings.lifetime
        self._now, is_added = now, pl.col("op") == ADD
        if self.settings.half_life:
            early = rows.filter(is_early := is_added & (pl.col("time") > now))["time"]
            self._due = min([self._due, *self.comm.gather_items(early.sort().head(1))])
            rows = rows.remove(is_early)
        rows, named = self._keyed(rows.remove(is_added & (pl.col("time") <= cutoff)))
        has_changes = self.comm.total(bool(rows["op"].max())) > 0
        needed = ["op", "number", "weight"] if has_changes else []
        needed = list(dict.fromkeys([*needed, *self.views["out"].columns.keys() - {"target"}]))
        rows = rows.select("source", "target", *sorted(needed))
        batches = {x: self._routed(rows, x, has_changes) for x in self.views}
        before = self.plan.vertices
        self.plan.settle()
        if len(self._ends) != self.plan.slots:
            self._ends = self.plan.widened(self._ends, before)
        if named is not None:
            self._learn(named)
        shrinking, changes = {}, {}
        for direction, view in self.views.items():
            view.fit()
            ends = batches[direction].ends = list(map(self.plan.slots_of, batches[direction].ends))
            shrinking[direction] = view.distinct(view.aged(cutoff), ends[2])
        touched = {x: y.distinct(shrinking[x], batches[x].ends[0]) for x, y in self.views.items()}
        for listener in listeners:
            listener.before(touched["out"])
        for direction, view in self.views.items():
            arcs = self._change(view, batches[direction], shrinking[direction], cutoff)
            changes[direction], view.total_edges = (
                Change(*arcs, touched[direction]),
                self.comm.total(view.edges),
            )
        self._count(changes["out"])
        return changes

    def _growth(self, times: Array) -> Array:
        half_life = self.settings.half_life
        return np.exp2((times - self.origin) / half_life) if half_life else np.ones_like(times)

    def _keyed(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame | None]:
        """With keys for ends; and for strings, the keys and ids that have come to their owner."""
        if self._names is None:
            return rows, None
        names = pl.concat([rows["source"], rows["target"]], rechunk=True)
        numbering, places = arrays.numbered(keys := self.keys_of(names))
        firsts = np.empty(len(numbering), np.uint32)
        arrays.put(arrays.positions(len(keys)), places, firsts)
        distinct = pl.DataFrame({"key": numbering.keys(), "id": names.gather(firsts)})
        if self.comm.total(not distinct["id"].gather(places).equals(names)):
            raise Collision
        named = shuffle(self.comm, distinct, owners(numbering.keys(), self.comm.size))
        return rows.with_columns(source=keys[: rows.height], target=keys[rows.height :]), named

    def _learn(self, named: pl.DataFrame) -> None:
        assert self._names is not None
        vertices, known = self.plan.find(named["key"].to_numpy()), len(self._names)
        named, vertices = named.filter(vertices != MISSING), vertices[vertices != MISSING]
        new, rows = arrays.where(vertices >= known), np.empty(self.plan.own - known, np.uint32)
        rows[vertices[new] - known] = new
        # A fresh copy, or each name would keep its whole block of text alive.
        fresh = named[rows].select(pl.concat_str("id", pl.lit("")))["id"]
        self._names = pl.concat([self._names, fresh], rechunk=True)
        if self.comm.total(not self._names.gather(vertices).equals(named["id"])):
            raise Collision

    def _routed(self, rows: pl.DataFrame, direction: Direction, has_changes: bool) -> _Batch:
        turned = rows.with_columns(source="target", target="source")
        if not self.settings.directed:
            rows = pl.concat([rows, turned.remove(pl.col("source") == pl.col("target"))])
        elif direction != "out":
            sides = [x.with_columns(side=pl.lit(n, pl.UInt8)) for n, x in enumerate((rows, turned))]
            rows = turned if direction == "in" else pl.concat(sides)
        rows = shuffle(self.comm, rows, owners(rows["source"].to_numpy(), self.comm.size))
        ends = ["source", "target", *(["side"] if "side" in rows.schema else [])]
        batch = (
            _Batch(*net(rows, ends))
            if has_changes
            else _Batch(rows, rows.clear().with_columns(weight=0.0).clear())
        )
        tables = batch.added, batch.changed
        batch.ends = [self.plan.mention(x[end].to_numpy()) for x in tables for end in ends[:2]]
        return batch

    def _change(self, view: Rows, batch: _Batch, rows: Locals, cutoff: float) -> tuple[Arcs, Arcs]:
        """Returns the added arcs and the removed ones."""
        places, nears = view.entries(rows)
        pairs = Arcs(batch.ends[2], batch.ends[3], batch.changed["weight"].to_numpy())
        found = view.matches(places, nears, pairs, batch.changed.get_column("side", default=None))
        weights = np.r_[pairs.weights, 0][np.minimum(found, len(pairs.nears))]
        goes = np.isnan(weights)
        times = (
            arrays.take(view.columns["time"], places)
            if "time" in view.columns
            else np.zeros(len(places))
        )
        goes |= times <= cutoff
        is_set = (found != MISSING) & ~goes & ("weight" in view.columns)
        removed = view.arcs(places[goes | is_set], nears[goes | is_set])
        if is_set.any():
            view.columns["weight"][places[is_set]] = weights[is_set] * self._growth(times[is_set])
        again = view.arcs(places[is_set], nears[is_set])
        view.remove(rows, places, nears, goes)

        values = {name: batch.added[name].to_numpy() for name in view.columns if name != "target"}
        if "weight" in values and self.settings.half_life:
            values["weight"] = values["weight"] * self._growth(values["time"])
        view.append(batch.ends[0], values | {"target": batch.ends[1]})
        new = Arcs(batch.ends[0], batch.ends[1], values.get("weight", np.ones(batch.added.height)))
        if len(again.nears):
            new = Arcs._make(np.concatenate([again[n], new[n]]) for n in range(3))
        return new, removed

    def _count(self, change: Change) -> None:
        loops = 0
        for sign, arcs in ((1, change.added), (-1, change.removed)):
            for ends in (arcs.nears, arcs.fars):
                messages.combine(np.full(len(ends), sign), ends, Combiner.SUM, self._ends)
            loops += sign * int(np.count_nonzero(arcs.nears == arcs.fars))
        arcs_gained, loops = self.comm.totals(
            [len(change.added.nears) - len(change.removed.nears), loops]
        )
        self.num_edges += arcs_gained if self.settings.directed else (arcs_gained + loops) // 2
        self.longest = max(
            self.longest, *self.comm.gather(float(change.added.weights.max(initial=0)))
        )

    def count_vertices(self) -> None:
        """This passes over all the slots."""
        plan, is_living = self.plan, self._ends > 0
        is_living[plan.to_owners(arrays.where(is_living))[0]] = True
        self.living = arrays.where(is_living[: plan.own])
        if self._names is not None:  # in order, which makes each snapshot's sort a mere merge
            order = np.r_[self._order, np.arange(len(self._order), plan.own, dtype=np.uint32)]
            self._order = order[self._names.gather(order).arg_sort().to_numpy()]
            self.living = self._order[arrays.take(is_living, self._order)]
        self.num_vertices, used, every = self.comm.totals(
            [len(self.living), int(np.count_nonzero(is_living)), plan.own + plan.remote]
        )
        self._is_cluttered = every - used > max(used, LEAST_GARBAGE)

    def is_worn(self, now: float) -> bool:
        """Whether it should be built anew, before it takes the updates up to this time."""
        if self.origin is None:
            return False
        lives = (now - self.origin) / (self.settings.half_life or math.inf)
        return self._is_cluttered or lives > MOST_HALF_LIVES or not self._now <= now < self._due

    def frame(self, columns: list[pl.Series]) -> Frame:
        """`id`, and columns with a row for each living vertex."""
        comm, ids = self.comm, self.own_ids(self.living)
        fields = {column.name: Field.of(column) for column in (ids, *columns)}
        return Frame(comm, IdSpace(), len(ids), self.num_vertices, fields, (fields["id"],))

    def edges(self) -> pl.DataFrame:
        """This rank's share, with ids and present weights."""
        view = self.views["out"]
        arcs = view.arcs(*view.entries(arrays.positions(self.plan.own)))
        sources, targets = (arrays.take(self.plan.keys, ends) for ends in arcs[:2])
        table = pl.DataFrame(
            {"source": sources, "target": targets, "weight": arcs.weights * self.scale}
        )
        table = table if self.settings.directed else table.filter(sources <= targets)
        return table.with_columns(self.ids_of(table["source"]), self.ids_of(table["target"]))
