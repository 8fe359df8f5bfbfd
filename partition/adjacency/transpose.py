"""The views with each vertex's in-edges."""

from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from bsp.kernels.primitives import arrays, csr, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.counting import CountingSort, Items
from bsp.kernels.types import Array, Locals, Offsets
from bsp.partition.adjacency.indexes import Index, Indexes
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.plan import Plan
from bsp.partition.exchange.shuffle import exchange_table, gathered_rows, merge_runs, moved
from bsp.partition.runtime import memory

ROWS = "rows"  # the index that holds such a view


class TransposedView(View):
    """Each vertex's in-edges, after its out-edges if `with_out`.

    In a row the in-edges from this rank come first, and then those of each other rank.
    With `loops_once`, a loop is not counted again as an in-edge.
    On one rank, the rows' `lengths` with all loops save a pass over the edges.
    """

    def __init__(
        self,
        out: View,
        with_out: bool,
        loops_once: bool = False,
        indexes: Indexes | None = None,
        lengths: Offsets | None = None,
    ) -> None:
        self._shape, indexes, plan = (out, with_out, loops_once), indexes or Indexes(), out.plan

        def build() -> Index:
            memory.require(plan.comm, (10 if with_out else 6) * out.size, "transposing the edges")
            self._transposer = _Transposer(*self._shape, lengths)
            return self._transposer.rows()

        offsets, targets, *shared = indexes.get(ROWS, build)
        plan = Plan(plan.comm, plan.vertices, *shared) if shared else plan
        super().__init__(offsets, targets, plan, indexes, out.hubs)

    @cached_property
    def _transposer(self) -> "_Transposer":
        return _Transposer(*self._shape, self.degrees)

    def arrange(self, values: Array) -> Array:
        by_target = self._transposer.by_target(values, values.dtype)
        return self._transposer.merged(values, by_target, self._transposer.swapped(by_target))

    def arrange_table(self, table: pl.DataFrame) -> pl.DataFrame:
        """`arrange`, for rows."""
        comm, transposer = self.plan.comm, self._transposer

        def arrange_others(others: pl.DataFrame) -> pl.DataFrame:
            rows = arrays.positions(others.height)
            by_target = transposer.by_target(rows, rows.dtype)
            sent = gathered_rows(others, transposer.of_ghosts(by_target))
            theirs = exchange_table(comm, sent, transposer.outgoing, transposer.incoming)
            arrived = arrays.positions(theirs.height) + np.uint32(others.height)
            places = transposer.merged(rows, by_target, arrived)
            return gathered_rows(pl.concat([others, theirs]), places)

        return moved(comm, table, self.arrange, arrange_others)


class _Transposer:
    """Sorts an item an edge by its target, straight into the view's rows.

    Behind those rows lie for a while the rows of the ghosts, which go to their owners, and a row
    of the loops that are left out.
    """

    def __init__(self, out: View, with_out: bool, loops_once: bool, lengths: Offsets | None):
        self._out, self._with_out, old = out, with_out, out.plan
        self._drops_loops = loops_once and out.has_loops
        behind, theirs = np.zeros(1, np.int64), np.zeros(0, np.int64)
        if lengths is None or self._drops_loops or old.comm.size > 1:
            counts = arrays.count(self._buckets(), old.slots + 1)
            (lengths, behind), theirs = np.split(counts, [old.vertices]), old.collect(counts)
            merge_runs(theirs, old.shared, old.shared_counts, Combiner.SUM, lengths)
            if with_out:
                parallel.sliced(np.add, lengths, out.degrees, lengths)
        self._offsets, self._their_starts = arrays.starts_of(lengths), arrays.starts_of(theirs)
        self._behind = self._offsets[-1] + arrays.starts_of(behind)
        self._ghost_starts = self._behind[old.slot_starts - old.vertices]  # of each rank's
        self.outgoing = np.diff(self._ghost_starts)
        self.incoming = np.diff(self._their_starts[old.shared_starts])

    def _buckets(self) -> Locals:
        out, targets = self._out, self._out.targets
        if not self._drops_loops:
            return targets
        return parallel.generated(
            lambda at: np.where(out.are_loops(at), out.plan.slots, targets[at]), out.size, np.uint32
        )

    def rows(self) -> Index:
        """The view's offsets and targets, and on several ranks what makes its plan."""
        sources = self.by_target(self._out.sources, np.dtype(np.uint32))
        if self._out.plan.comm.size == 1:
            return self._offsets, self.merged(self._out.targets, sources, self.swapped(sources))
        plan, slots = self._share(sources)
        theirs, runs = self.swapped(sources), pairwise(arrays.starts_of(self.incoming))
        for first, (start, stop) in zip(plan.slot_starts.tolist(), runs, strict=False):
            parallel.sliced(lambda x, first=first: np.add(x, first, x), theirs[start:stop])
        targets = self.merged(lambda at: arrays.take(slots, self._out.targets[at]), sources, theirs)
        return self._offsets, targets, plan.shared, plan.shared_counts

    def by_target(self, items: Items, dtype: np.dtype) -> Array:
        """The rows, with only the in-edges from this rank in place, and what lies behind them."""
        out, own = self._out, self._out.plan.vertices
        starts = np.empty(out.plan.slots + 1, np.int64)
        starts[own:] = self._behind[:-1]
        parallel.sliced(np.copyto, starts[:own], self._offsets[:-1])
        if self._with_out:
            parallel.sliced(
                lambda x, a, b: np.add(x, b - a, x), starts[:own], out.starts, out.stops
            )
        rows = parallel.empty(self._behind[-1], dtype)
        CountingSort(self._buckets(), len(starts)).place(items, rows, starts)
        return rows

    def _share(self, sources: Locals) -> tuple[Plan, Locals]:
        """Make the plan, and rewrite each source bound for another rank as its place among the
        vertices shared with that rank. If the out-edges stay, also return their slots' new ones."""
        old = self._out.plan
        places = np.empty(old.vertices, np.uint32)
        shared, kept_places = [], []
        for rank, (start, stop) in enumerate(pairwise(self._ghost_starts)):
            run = sources[start:stop]
            kept = old.shared[old.shared_starts[rank] : old.shared_starts[rank + 1]]
            kept = kept if self._with_out else kept[:0]
            shared.append(arrays.unique([run, kept], old.vertices))
            arrays.put(arrays.positions(len(shared[-1])), shared[-1], places, distinct=True)
            arrays.take(places, run, run)
            kept_places.append(arrays.take(places, kept))
        counts = np.array([len(vertices) for vertices in shared], np.int64)
        plan = Plan(old.comm, old.vertices, parallel.concatenate(shared), counts)
        if not self._with_out:
            return plan, places[:0]
        ghosts = old.distribute(parallel.concatenate(kept_places))
        ghosts += np.repeat(plan.slot_starts[:-1].astype(np.uint32), old.slot_counts)
        return plan, parallel.concatenate([arrays.positions(old.vertices), ghosts])

    def of_ghosts(self, by_target: Array) -> Array:
        return by_target[self._ghost_starts[0] : self._ghost_starts[-1]]

    def swapped(self, by_target: Array) -> Array:
        """Send the items of the edges to ghosts, and return those of other ranks' edges."""
        return self._out.plan.comm.exchange(self.of_ghosts(by_target), self.outgoing, self.incoming)

    def merged(self, outgoing: Items, by_target: Array, theirs: Array) -> Array:
        """Complete the rows of `by_target`, of which no slice may be left, and cut off the rest."""
        old = self._out.plan
        by_target.resize(self._offsets[-1], refcheck=False)
        if self._with_out:
            cursors, rows = (
                parallel.elementwise(np.copy, self._offsets),
                arrays.positions(old.vertices),
            )
            csr.append_rows(self._out.offsets, outgoing, rows, cursors, by_target)
        if len(theirs):
            cursors = parallel.elementwise(np.copy, self._offsets[1:])
            lengths = parallel.elementwise(
                np.subtract, self._their_starts[:-1], self._their_starts[1:]
            )
            merge_runs(lengths, old.shared, old.shared_counts, Combiner.SUM, cursors)
            for start, stop in pairwise(old.shared_starts.tolist()):
                runs = self._their_starts[start : stop + 1]
                csr.append_rows(runs, theirs, old.shared[start:stop], cursors, by_target)
        return by_target
