"""Adjacency in CSR form: a rank's out-edges, and the views that are derived from them."""

from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from bsp.kernels.primitives import arrays, edges, indexing, messages
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Array, Locals, Offsets
from bsp.partition.exchange.plan import Plan
from bsp.partition.exchange.shuffle import exchange_table, moved
from bsp.partition.exchange.sorting import sort_order
from bsp.partition.runtime import memory


class View:
    """Own vertex v has an edge to each slot in targets[offsets[v]:offsets[v + 1]]."""

    is_dynamic = False  # else its rows have gaps, and only `starts` and `stops` bound them

    def __init__(self, offsets: Offsets, targets: Locals, plan: Plan) -> None:
        self.offsets, self.targets, self.plan = offsets, targets, plan
        self.starts, self.stops = offsets[:-1], offsets[1:]
        self.total_edges = plan.comm.total(len(targets))

    @cached_property
    def degrees(self) -> Offsets:
        """Not collective."""
        return arrays.lengths_of(self.offsets)

    @cached_property
    def repeats(self) -> list[int]:
        """On all ranks, the edges that repeat another's ends: all, and the loops among them."""
        repeats = indexing.count_repeats(self.offsets, self.targets, self.plan.slots)
        return self.plan.comm.totals(repeats)

    @cached_property
    def has_loops(self) -> bool:
        """On any rank."""
        return self.plan.comm.total(edges.has_loops(self.offsets, self.targets)) > 0

    @cached_property
    def tiles(self) -> tuple[Offsets, Array, int]:
        """The transpose, in the cache-sized blocks of `kernels.messages.tile`. Not collective."""
        bits = messages.block_bits(self.plan.vertices, self.plan.slots, len(self.targets))
        return *messages.tile(self.offsets, self.targets, self.plan.slots, bits), bits

    def tiled(self, values: Array) -> Array:
        """An 8-byte value for each edge of this view, in the order of `tiles`. Not collective."""
        shape = self.offsets, self.targets, self.plan.slots, self.tiles[2]
        return messages.tile(*shape, values.view(np.uint64))[1].view(values.dtype)

    def sources(self, rows: slice = slice(None)) -> Locals:
        """The own vertex of each edge. Not collective."""
        start, stop, _ = rows.indices(len(self.targets))
        return indexing.expand(self.offsets, start, stop)

    def arrange(self, values: Array) -> Array:
        """Given a number for each stored edge, one for each edge of this view."""
        return values

    def masked(self, keep: Array) -> "View":
        """The view of the edges that are flagged, on the same plan."""
        return View(*edges.compact(self.offsets, self.targets, keep.view(np.uint8)), self.plan)

    def inside(self, slots: Array) -> Array:
        """Flags for the edges between flagged slots. Not collective."""
        return self.between(slots, slots)

    def between(self, sources: Array, slots: Array) -> Array:
        """Flags for the edges from a flagged vertex to a flagged slot. Not collective."""
        flags = sources.view(np.uint8), slots.view(np.uint8)
        return edges.between(self.offsets, self.targets, *flags)

    def restricted(self, slots: Array, keep: Array) -> "View":
        """The view of the flagged slots, and of flagged edges, all of which lie between those."""
        plan, numbers = self.plan.restricted(slots)
        offsets, targets = edges.compact(self.offsets, self.targets, keep.view(np.uint8))
        indexing.take(numbers, targets, targets)
        return View(offsets[np.r_[slots[: self.plan.vertices], True]], targets, plan)

    def slot_ranks(self, *columns: Array) -> Locals:
        """Each slot's place in the order of these values of the slots. Not collective."""
        ranks = np.empty(self.plan.slots, np.uint32)
        arrays.put(arrays.positions(len(ranks)), sort_order([*map(pl.Series, columns)]), ranks)
        return ranks

    def sorted_by(self, ranks: Locals) -> "View":
        """The view with each row in the order of its slots' ranks."""
        slots, targets = np.empty_like(ranks), arrays.take(ranks, self.targets)
        arrays.put(arrays.positions(len(ranks)), ranks, slots)
        indexing.sort_rows(self.offsets, targets)
        indexing.take(slots, targets, targets)
        return View(self.offsets, targets, self.plan)

    def ordered_by(self, ranks: Locals) -> "tuple[View, Locals, bool]":
        """`sorted_by`, with each edge's old position, and whether any row repeats a slot."""
        order, repeats = indexing.order_rows(self.offsets, self.targets, ranks)
        return View(self.offsets, arrays.take(self.targets, order), self.plan), order, repeats


class TransposedView(View):
    """Each vertex's in-edges, after its out-edges if `with_out`.

    With `loops_once`, a loop is not counted again as an in-edge.
    """

    def __init__(self, out: View, with_out: bool, loops_once: bool = False) -> None:
        self._out, self._with_out = out, with_out
        old, comm = out.plan, out.plan.comm
        memory.require(comm, (20 if with_out else 12) * len(out.targets), "turning the edges round")
        sources = out.sources()
        self._buckets = out.targets
        if loops_once and (loops := sources == out.targets).any():
            self._buckets = np.where(loops, np.uint32(old.slots), out.targets)  # a spare bucket
        lengths = arrays.count(self._buckets, old.slots + 1)
        self._own_lengths, self._their_lengths = lengths[: old.vertices], old.collect(lengths)
        self._starts = arrays.starts_of(lengths)
        self._outgoing = np.diff(self._starts[old.slot_starts])
        self._incoming = comm.swap_counts(self._outgoing)

        sources = arrays.group(sources, self._buckets, self._starts)
        plan, kept_places = self._share(sources)
        own, theirs = self._split(sources)
        for first, (start, stop) in zip(
            plan.slot_starts.tolist(), pairwise(arrays.starts_of(self._incoming)), strict=False
        ):
            theirs[start:stop] += first
        moved = None
        if with_out:
            firsts = np.repeat(plan.slot_starts[:-1].astype(np.uint32), old.slot_counts)
            new_slots = np.r_[arrays.positions(old.vertices), old.distribute(kept_places) + firsts]
            moved = arrays.take(new_slots, out.targets)

        degrees = self._own_lengths + out.degrees if with_out else self._own_lengths.copy()
        messages.combine(self._their_lengths, old.shared, Combiner.SUM, degrees)
        self.offsets = arrays.starts_of(degrees)
        super().__init__(self.offsets, self._merge(moved, own, theirs), plan)

    def arrange(self, values: Array) -> Array:
        own, theirs = self._split(arrays.group(values, self._buckets, self._starts))
        return self._merge(values if self._with_out else None, own, theirs)

    def arrange_table(self, table: pl.DataFrame) -> pl.DataFrame:
        """`arrange`, for rows."""
        old = self._out.plan

        def arrange_others(others: pl.DataFrame) -> pl.DataFrame:
            rows = arrays.positions(others.height)
            by_target = arrays.group(rows, self._buckets, self._starts)
            middle, end = self._starts[old.vertices], self._starts[old.slots]
            sent = others[by_target[middle:end]]
            theirs = exchange_table(old.comm, sent, self._outgoing, self._incoming)
            arrived = arrays.positions(theirs.height) + np.uint32(others.height)
            places = self._merge(rows if self._with_out else None, by_target[:middle], arrived)
            return pl.concat([others, theirs])[places]

        return moved(old.comm, table, self.arrange, arrange_others)

    def _share(self, sources: Locals) -> tuple[Plan, Locals]:
        """Make the plan, and rewrite each source bound for another rank as its place among the
        vertices shared with that rank. Also return those places for the old plan's `shared`."""
        old = self._out.plan
        places = np.empty(old.vertices, np.uint32)
        shared, kept_places = [], []
        for rank, (start, stop) in enumerate(pairwise(self._starts[old.slot_starts])):
            run = sources[start:stop]
            kept = old.shared[old.shared_starts[rank] : old.shared_starts[rank + 1]]
            kept = kept if self._with_out else kept[:0]
            shared.append(_distinct([run, kept], old.vertices))
            arrays.put(arrays.positions(len(shared[-1])), shared[-1], places)
            indexing.take(places, run, run)
            kept_places.append(arrays.take(places, kept))
        counts = np.array([len(vertices) for vertices in shared], np.int64)
        plan = Plan(old.comm, old.vertices, np.concatenate(shared), counts)
        return plan, np.concatenate(kept_places)

    def _split(self, by_target: Array) -> tuple[Array, Array]:
        """Keep the items of edges to own vertices, and swap the others with their owners."""
        old = self._out.plan
        middle, end = self._starts[old.vertices], self._starts[old.slots]
        theirs = old.comm.exchange(by_target[middle:end], self._outgoing, self._incoming)
        return by_target[:middle], theirs

    def _merge(self, outgoing: Array | None, own: Array, theirs: Array) -> Array:
        old = self._out.plan
        merged, cursors = np.empty(self.offsets[-1], own.dtype), self.offsets[:-1].copy()
        rows = arrays.positions(old.vertices)
        for items, lengths, buckets in (
            (outgoing, self._out.degrees, rows),
            (own, self._own_lengths, rows),
            (theirs, self._their_lengths, old.shared),
        ):
            if items is not None:
                indexing.scatter_runs(
                    arrays.bits(items), lengths, buckets, cursors, arrays.bits(merged)
                )
        return merged


def _distinct(runs: list[Locals], bound: int) -> Locals:
    """The sorted distinct values, in time that follows the runs' length and not the bound."""
    if 32 * sum(map(len, runs)) < bound:
        return np.unique(np.concatenate(runs))
    present = np.zeros(bound, np.uint8)
    for run in runs:
        arrays.put(np.ones(len(run), np.uint8), run, present)
    return arrays.where(present)
