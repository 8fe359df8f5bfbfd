"""The views with each vertex's in-edges."""

from itertools import pairwise

import numpy as np
import polars as pl

from bsp.kernels.primitives import arrays, csr, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.types import Array, Locals
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.plan import Plan
from bsp.partition.exchange.shuffle import exchange_table, gathered_rows, merge_runs, moved
from bsp.partition.runtime import memory


class TransposedView(View):
    """Each vertex's in-edges, after its out-edges if `with_out`.

    The edges are sorted by their targets, and the rows of ghosts go to their owners. So in a row
    the in-edges from this rank come first, and then those of each other rank.
    With `loops_once`, a loop is not counted again as an in-edge.
    """

    def __init__(self, out: View, with_out: bool, loops_once: bool = False) -> None:
        self._out, self._with_out = out, with_out
        old, comm = out.plan, out.plan.comm
        memory.require(comm, (12 if with_out else 6) * len(out.targets), "transposing the edges")
        self._buckets = out.targets
        if loops_once and out.has_loops:  # they go to a spare bucket
            self._buckets = parallel.generated(
                lambda at: np.where(out.are_loops(at), old.slots, out.targets[at]),
                len(out.targets),
                np.uint32,
            )
        sort = CountingSort(self._buckets, old.slots + 1)
        sources, self._starts = sort.sorted(out.sources), sort.starts
        del sort
        self._outgoing = np.diff(self._starts[old.slot_starts])
        self._incoming = comm.swap_counts(self._outgoing)
        lengths = arrays.lengths_of(self._starts[old.vertices : old.slots + 1])
        lengths = comm.exchange(lengths, old.slot_counts, old.shared_counts)
        self._their_starts = arrays.starts_of(lengths)

        self.offsets = self._starts[: old.vertices + 1]
        if with_out:
            self.offsets = parallel.elementwise(np.add, self.offsets, out.offsets)
        if len(lengths):
            degrees = arrays.lengths_of(self.offsets)
            merge_runs(lengths, old.shared, old.shared_counts, Combiner.SUM, degrees)
            self.offsets = arrays.starts_of(degrees)
        plan, outgoing = (old, out.targets) if comm.size == 1 else self._share(sources)
        theirs = self._swap(sources)
        runs = pairwise(arrays.starts_of(self._incoming))
        for first, (start, stop) in zip(plan.slot_starts.tolist(), runs, strict=False):
            parallel.sliced(lambda x, first=first: np.add(x, first, x), theirs[start:stop])
        super().__init__(self.offsets, self._merge(outgoing, sources, theirs), plan)

    def arrange(self, values: Array) -> Array:
        by_target = arrays.group(values, self._buckets, self._starts)
        return self._merge(values, by_target, self._swap(by_target))

    def arrange_table(self, table: pl.DataFrame) -> pl.DataFrame:
        """`arrange`, for rows."""
        old = self._out.plan

        def arrange_others(others: pl.DataFrame) -> pl.DataFrame:
            rows = arrays.positions(others.height)
            by_target = arrays.group(rows, self._buckets, self._starts)
            sent = gathered_rows(others, self._of_ghosts(by_target))
            theirs = exchange_table(old.comm, sent, self._outgoing, self._incoming)
            arrived = arrays.positions(theirs.height) + np.uint32(others.height)
            return gathered_rows(pl.concat([others, theirs]), self._merge(rows, by_target, arrived))

        return moved(old.comm, table, self.arrange, arrange_others)

    def _share(self, sources: Locals) -> tuple[Plan, Locals]:
        """Make the plan, and rewrite each source bound for another rank as its place among the
        vertices shared with that rank. If they are needed, give the out-edges new slots too."""
        old, targets = self._out.plan, self._out.targets
        places = np.empty(old.vertices, np.uint32)
        shared, kept_places = [], []
        for rank, (start, stop) in enumerate(pairwise(self._starts[old.slot_starts])):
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
            return plan, targets
        ghosts = old.distribute(parallel.concatenate(kept_places))
        ghosts += np.repeat(plan.slot_starts[:-1].astype(np.uint32), old.slot_counts)
        slots = parallel.concatenate([arrays.positions(old.vertices), ghosts])
        return plan, arrays.take(slots, targets)

    def _of_ghosts(self, by_target: Array) -> Array:
        old = self._out.plan
        return by_target[self._starts[old.vertices] : self._starts[old.slots]]

    def _swap(self, by_target: Array) -> Array:
        """Send the items of the edges to ghosts, and return those of other ranks' edges."""
        comm = self._out.plan.comm
        return comm.exchange(self._of_ghosts(by_target), self._outgoing, self._incoming)

    def _merge(self, outgoing: Array, by_target: Array, theirs: Array) -> Array:
        old = self._out.plan
        if not self._with_out and not len(theirs) and len(by_target) == self.offsets[-1]:
            return by_target
        merged = np.empty(self.offsets[-1], by_target.dtype)
        cursors, rows = parallel.elementwise(np.copy, self.offsets), arrays.positions(old.vertices)
        if self._with_out:
            csr.append_rows(self._out.offsets, outgoing, rows, cursors, merged)
        csr.append_rows(self._starts[: old.vertices + 1], by_target, rows, cursors, merged)
        for start, stop in pairwise(old.shared_starts.tolist()):
            runs = self._their_starts[start : stop + 1]
            csr.append_rows(runs, theirs, old.shared[start:stop], cursors, merged)
        return merged
