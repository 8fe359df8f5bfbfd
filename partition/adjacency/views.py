"""Adjacency in CSR form: a rank's edges, and the views of some of them or in another order."""

import copy
from functools import cached_property

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, csr, edges, indexing
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Array, Locals, Offsets
from bsp.partition.adjacency.indexes import Index, Indexes
from bsp.partition.exchange.plan import Plan
from bsp.partition.exchange.sorting import sort_order
from bsp.partition.runtime.comm import Comm

MOST_EDGES = 2**32 - 2  # on one rank: their places are numbered in 32 bits


def require_room(comm: Comm, edges: int) -> None:
    if comm.total(edges > MOST_EDGES):
        raise InputError(f"one rank would hold over {MOST_EDGES:,} edges: use more ranks")


class View:
    """A rank's edges in one direction, from `graph.view`.

    Own vertex v has an edge to each slot in `targets[offsets[v]:offsets[v + 1]]`.

    Attributes:
        degrees: Each own vertex's number of edges.
        plan: Moves values between the slots and the ranks that own their vertices.
    """

    is_dynamic = False  # else its rows have gaps, and only `starts` and `stops` bound them
    # Only in `graph.partial`: after the own vertices' rows come those of *delegates*, each with the
    # edges that a remote hub has here. They are the ghosts of `hubs`, and own vertices to `plan`.
    hubs: Plan | None = None
    starts: Offsets
    stops: Offsets
    size: int

    def __init__(
        self,
        offsets: Offsets,
        targets: Locals,
        plan: Plan,
        indexes: Indexes | None = None,
        hubs: Plan | None = None,
    ) -> None:
        self.offsets, self.targets, self.plan, self.hubs = offsets, targets, plan, hubs
        self.indexes = indexes or Indexes()  # a saved graph keeps those of the graph's own views
        self.starts, self.stops = offsets[:-1], offsets[1:]
        self.size, self.total_edges = len(targets), plan.comm.total(len(targets))

    @cached_property
    def targets(self) -> Locals:
        """Copied back after `lend_targets`. Not collective."""
        starts, held = self._holder
        csr.gather_rows(starts, held, self.offsets, targets := np.empty(self.size, np.uint32))
        return targets

    def kept_in(self, indexes: Indexes) -> "View":
        """The same rows, with other indexes. Not collective."""
        view = copy.copy(self)
        view.indexes = indexes
        return view

    def lend_targets(self, holder: "View") -> None:
        """Free them until they are read again. Each row of the `holder` begins with this view's."""
        self._holder = holder.starts, holder.targets
        vars(self).pop("targets", None)

    @cached_property
    def degrees(self) -> Offsets:
        """Not collective."""
        return arrays.lengths_of(self.offsets)

    def of_rows(self, values: Array) -> Array:
        """Given an entry for each own vertex, one for each row."""
        return _as_entries(self.hubs.extended(_as_items(values)), values) if self.hubs else values

    def of_vertices(self, values: Array, combiner: Combiner = Combiner.SUM) -> Array:
        """Given a number for each row, what those of each own vertex combine to."""
        if not self.hubs:
            return values
        self.hubs.reduce(values := values.copy(), combiner)
        return values[: self.hubs.vertices]

    def rows_of(self, vertices: Locals) -> Locals:
        """Given some own vertices on each rank, the rows that they all have here."""
        return self.with_delegates(vertices, vertices)[0]

    def with_delegates(self, vertices: Locals, values: Array) -> tuple[Locals, Array]:
        """The same with an entry for each vertex, which each of its rows gets."""
        if not self.hubs:
            return vertices, values
        delegates, items = self.hubs.to_ghosts(vertices, _as_items(values))
        return np.r_[vertices, delegates], np.concatenate([values, _as_entries(items, values)])

    def extended(self, values: Array) -> Array:
        """Given a value for each own vertex, one for each slot."""
        return self.plan.extended(self.of_rows(values))

    def extended_column(self, column: pl.Series) -> pl.Series:
        """`extended`, for values of any type."""
        return self.plan.extended_column(self.hubs.extended_column(column) if self.hubs else column)

    @cached_property
    def repeats(self) -> list[int]:
        """On all ranks, the edges that repeat another's ends: all, and the loops among them."""
        return self.indexes.get("repeats", self._count_repeats)[0].tolist()  # type: ignore[no-any-return]

    def _count_repeats(self) -> Index:
        firsts = csr.first_in_row(self.offsets, self.targets, self.plan.slots)

        def count(at: slice) -> tuple[np.intp, np.intp]:
            repeats = np.count_nonzero(are_repeats := ~firsts[at])
            return repeats, repeats and np.count_nonzero(are_repeats & self.are_loops(at))

        counts = np.sum(threads.each(count, threads.cut(len(firsts))), axis=0)
        return [np.array(self.plan.comm.totals(counts))]

    @cached_property
    def has_loops(self) -> bool:
        """On any rank."""
        return bool(self.indexes.get("has loops", self._find_loops)[0][0])

    def _find_loops(self) -> Index:
        pieces = threads.cut(len(self.targets))
        found = threads.each(lambda at: self.are_loops(at).any(), pieces)
        return [np.array([self.plan.comm.total(any(found))])]

    def are_loops(self, at: slice) -> Array:
        """Flags for a slice of the edges. Not collective."""
        return self.sources(at) == self.targets[at]  # type: ignore[no-any-return]

    def sources(self, rows: slice = slice(None)) -> Locals:
        """The own vertex of each edge. Not collective."""
        start, stop, _ = rows.indices(len(self.targets))
        return indexing.expand(self.offsets, start, stop)

    def at_ends(self, values: Array, rows: slice = slice(None)) -> tuple[Array, Array]:
        """Given a value a slot, those of the edges' sources and targets. Not collective."""
        return arrays.take(values, self.sources(rows)), arrays.take(values, self.targets[rows])

    def arrange(self, values: Array) -> Array:
        """Given a number for each stored edge, one for each edge of this view."""
        return values

    def masked(self, keep: Array) -> "View":
        """The view of the edges that are flagged, on the same plan."""
        return View(*csr.compact(self.offsets, self.targets, keep), self.plan, hubs=self.hubs)

    def inside(self, slots: Array) -> Array:
        """Flags for the edges between flagged slots. Not collective."""
        return self.between(slots, slots)

    def between(self, sources: Array, slots: Array) -> Array:
        """Flags for the edges from a flagged vertex to a flagged slot. Not collective."""
        near, far, out = arrays.bits(sources), arrays.bits(slots), np.zeros(len(self.targets), "u1")
        csr.by_rows(lambda x, at: edges.between(x, self.targets, near[at], far, out), self.offsets)
        return out.view(bool)

    def restricted(self, slots: Array, keep: Array) -> "View":
        """The view of the flagged slots, and of flagged edges, all of which lie between those."""
        plan, numbers = self.plan.restricted(slots)
        offsets, targets = csr.compact(self.offsets, self.targets, keep)
        offsets = arrays.compress(offsets, np.r_[slots[: self.plan.vertices], True])
        hubs = self.hubs and self.hubs.restricted(slots[: self.hubs.slots])[0]
        return View(offsets, arrays.take(numbers, targets, targets), plan, hubs=hubs)

    def slot_ranks(self, *columns: Array) -> Locals:
        """Each slot's place in the order of these values of the slots. Not collective."""
        return arrays.inverse(sort_order([*map(pl.Series, columns)]))

    def sorted_by(self, ranks: Locals) -> "View":
        """The view with each row in the order of its slots' ranks."""
        targets, _ = csr.order_rows(self.offsets, self.targets, ranks, self.targets)
        return View(self.offsets, targets, self.plan, hubs=self.hubs)

    def ordered_by(self, ranks: Locals) -> "tuple[View, Locals, bool]":
        """`sorted_by`, with each edge's old position, and whether any row repeats a slot."""
        require_room(self.plan.comm, len(self.targets))  # "both" has twice the stored edges
        order, repeats = csr.order_rows(self.offsets, self.targets, ranks)
        targets = arrays.take(self.targets, order)
        return View(self.offsets, targets, self.plan, hubs=self.hubs), order, repeats


def _as_items(entries: Array) -> Array:
    """An exchange moves a row of numbers as one item."""
    if entries.ndim == 1:
        return entries
    return np.ascontiguousarray(entries).view(f"V{entries.itemsize * entries.shape[1]}").ravel()


def _as_entries(items: Array, like: Array) -> Array:
    return items.view(like.dtype).reshape(-1, *like.shape[1:])
