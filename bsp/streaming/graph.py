"""The graph of the latest snapshot: how a stream's updates become changes of a dynamic graph.

A vertex exists while it has an edge. Those that have gone keep their numbers until the stream
builds the graph anew. Every method is collective.
"""

import math

import numpy as np
import polars as pl

from bsp.engine.program import Output
from bsp.graph.data import Schema
from bsp.graph.dynamic import Change, DynamicGraph, ViewChange
from bsp.kernels.primitives import arrays, messages
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Locals
from bsp.partition.adjacency.dynamic import Columns, tally
from bsp.partition.adjacency.growing import GrowingDictionary
from bsp.partition.exchange.shuffle import gathered, shuffle
from bsp.partition.runtime.comm import Comm
from bsp.storage.store import Settings
from bsp.storage.updates import ADD, net
from bsp.tables.columns import unused
from bsp.tables.frame import Field, Frame
from bsp.tables.ids import IdSpace

MOST_HALF_LIVES = 400  # since the graph was built, so that scaled weights stay finite
LEAST_GARBAGE = 1 << 16  # slots that are worth building the graph anew for
ENDS = ["source", "target"]


class LiveGraph(DynamicGraph):
    """With a half-life, weights are kept as of `origin`, and `scale` brings them to the present.
    An edge that is ahead of the stream's time would outweigh all others, so it waits for that time.
    """

    num_edges = 0

    def __init__(self, comm: Comm, settings: Settings, extras: Columns | None = None) -> None:
        """`extras` are further columns of the edges, and empty."""
        names = GrowingDictionary(comm, pl.Series(dtype=pl.String), np.zeros(0, np.int64))
        ids = IdSpace(names=names if settings.ids == "string" else None)
        schema = Schema(
            settings.directed, "weight" if settings.half_life else None, (*ENDS, "weight")
        )
        times = {"time": np.zeros(0)} if settings.lifetime < math.inf else {}
        super().__init__(comm, ids, schema, times | (extras or {}))
        self.settings, self._is_cluttered, self._named = settings, False, 0
        self._now, self._due = -math.inf, math.inf  # `due`: when an edge that is left out joins
        self.origin: float | None = None
        # The edges here that end at each slot; for an own vertex also the ranks that have such.
        self._ends, self._ghosts_in_use = np.zeros(self.plan.slots, np.int64), 0

    def apply(self, rows: pl.DataFrame, now: float) -> Change:
        """Take a batch of updates that lie on any ranks, and drop the edges that have aged."""
        self.origin = now if self.origin is None else self.origin
        self._now, cutoff, is_added = now, now - self.settings.lifetime, pl.col("op") == ADD
        if half_life := self.settings.half_life:
            self.scale = 1 / 2 ** ((now - self.origin) / half_life)
            early = rows.filter(is_early := is_added & (pl.col("time") > now))["time"]
            self._due = min([self._due, *self.comm.gather_items(early.sort().head(1))])
            rows = rows.remove(is_early)
        rows = rows.select(*ENDS, "op", "number", "weight", "time")
        rows = rows.remove(is_added & (pl.col("time") <= cutoff))
        if self.ids.names is not None:
            known, keys = len(self.ids.names), self.keys_for(pl.concat(rows[ENDS]))
            self._named += len(self.ids.names) - known
            rows = rows.with_columns(source=keys[: rows.height], target=keys[rows.height :])
        pairs = ENDS
        if self.comm.total(bool(rows["op"].max())):
            if not self.settings.directed:
                rows = rows.with_columns(low=pl.min_horizontal(ENDS), high=pl.max_horizontal(ENDS))
                pairs = ["low", "high"]
            rows = shuffle(self.comm, rows, self.owners(rows[pairs[0]].to_numpy()))
        added, changed = net(rows, pairs)
        changes = (x.to_numpy() for x in changed.cast({"weight": pl.Float64}))
        views = self.update(
            self._additions(added), dict(zip([*ENDS, "weight"], changes, strict=True)), cutoff
        )
        self._count_edges(views["out"])
        return Change(views, *self._count_vertices(views["out"]))

    def _additions(self, added: pl.DataFrame) -> Columns:
        return self._weighed({name: added[name].to_numpy() for name in [*ENDS, *self._columns]})

    def _weighed(self, edges: Columns) -> Columns:
        if not (self.settings.half_life and "weight" in edges):
            return edges
        growth = np.exp2((edges["time"] - self.origin) / self.settings.half_life)
        return edges | {"weight": edges["weight"] * growth}

    def _renumber(self, moved: Locals) -> None:
        super()._renumber(moved)
        old, self._ends = self._ends, np.zeros(self.plan.slots, np.int64)
        self._ends[moved] = old

    def _count_edges(self, change: ViewChange) -> None:
        added, removed = (len(x.nears) + np.count_nonzero(x.nears == x.fars) for x in change[:2])
        self.num_edges += self.comm.total(added - removed) // 2  # undirected, a loop is one arc
        if self.settings.directed:
            self.num_edges = self.stored.total_edges
        longest = float(change.added.weights.max(initial=self.longest))
        self.longest = self.comm.greatest(longest)

    def _count_vertices(self, change: ViewChange) -> tuple[Locals, Locals]:
        """Returns those that were born, and those that died."""
        plan, ends, (added, removed, touched) = self.plan, self._ends, change

        def unused_among(slots: Locals) -> Locals:
            return tally(plan.slots, arrays.compress(slots, arrays.take(ends, slots) == 0))[0]

        gained = unused_among(added.fars)
        for sign, arcs in ((1, added), (-1, removed)):
            messages.combine(np.full(len(arcs.fars), sign), arcs.fars, Combiner.SUM, ends)
        slots = np.concatenate([gained, unused_among(removed.fars)])
        flips = np.where(np.arange(len(slots)) < len(gained), 1, -1)
        told, theirs = plan.forward(slots, flips)
        messages.combine(theirs, told, Combiner.SUM, ends)
        self._ghosts_in_use += int(flips[slots >= plan.vertices].sum())

        fresh = arrays.compress(touched, ~arrays.take(self.is_alive, touched))
        vertices = self.stored.distinct(fresh, removed.nears, told, slots[slots < plan.vertices])
        lives = arrays.take(ends, vertices) + arrays.take(self.stored.degrees, vertices) > 0
        lived = arrays.take(self.is_alive, vertices)
        born, died = vertices[lives & ~lived], vertices[lived & ~lives]
        arrays.put(lives, vertices, self.is_alive)
        gain, ghosts, slot_count = self.comm.totals(
            [len(born) - len(died), self._ghosts_in_use, plan.used]
        )
        self.num_vertices += gain
        used = self.num_vertices + ghosts
        garbage = max(slot_count - used, self._named - self.num_vertices)
        self._is_cluttered = garbage > max(used, LEAST_GARBAGE)
        return born, died

    def is_worn(self, now: float) -> bool:
        """Whether it should be built anew, before it takes the updates up to this time."""
        if self.origin is None:
            return False
        lives = (now - self.origin) / (self.settings.half_life or math.inf)
        return self._is_cluttered or lives > MOST_HALF_LIVES or not self._now <= now < self._due

    def frame(self, outputs: list[Output]) -> Frame:
        """`id` and the outputs' columns, which have a row for each own vertex or each living one.

        Later changes leave it alone.
        """
        living = self.living()
        fields = {"id": Field.of_keys(self.ids, pl.Series("id", self.keys[living]).rechunk)}
        for output in outputs:
            for column in output.columns:
                shown = column if len(column) == len(living) else gathered(column, living)
                shown = shown.alias(unused(column.name, list(fields)))
                is_keys = column.name in output.key_columns
                fields[shown.name] = (
                    Field.of_keys(self.ids, shown.rechunk) if is_keys else Field.of(shown)
                )
        return Frame(self.comm, self.ids, len(living), self.num_vertices, fields, (fields["id"],))
