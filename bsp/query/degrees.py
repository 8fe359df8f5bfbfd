"""The expressions that count edges without listing them in rows. Evaluating one is collective."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from bsp.kernels import threads
from bsp.kernels.patterns import joins
from bsp.kernels.primitives import arrays
from bsp.kernels.types import Keys
from bsp.query import values
from bsp.query.access import Csr
from bsp.query.adjacency import Adjacency, Hop, fetched, narrow, steps
from bsp.query.expressions import Expression, computed
from bsp.query.folds import sums
from bsp.query.functions import FUNCTIONS
from bsp.query.properties import Once
from bsp.query.rows import Pace, Rows, Run
from bsp.query.traversal import drawn, shared
from bsp.query.values import VERTEX, Column, Elements
from bsp.tables.grouping import Groups


@dataclass(frozen=True)
class Degree(Expression):
    """How many edges a vertex has, without listing them in rows. Only an edge that `passes`
    counts, and as many times as its far end's `weight`."""

    hop: Hop
    passes: Once | None = None
    weight: Once | None = None

    def evaluate(self, run: Run, rows: Rows) -> Column:
        nears = values.elements(self.args[0].evaluate(run, rows), VERTEX).addresses
        adjacency = Adjacency(run, self.hop, self.passes is not None)
        lengths = adjacency.lengths(nears)
        adjacency.expect(work := int(lengths.sum()))
        if adjacency.index and not self.passes:
            if not self.weight:
                return pl.Series(adjacency.lengths(nears))
            if run.comm.size == 1 and (table := self.weight.table(run, VERTEX, work)) is not None:
                return self._summed(run, adjacency.rows(nears), values.numbers(table))
        numbering, places = arrays.numbered(nears)
        totals = pl.Series(np.zeros(len(numbering), np.int64))
        for parents, fars, edges in steps(Pace(run), adjacency, numbering.keys()):
            if self.passes and edges is not None:
                kept = arrays.where(values.flags(_of(run, self.passes, edges)))
                parents, fars = arrays.take(parents, kept), values.take(fars, kept)
            groups = Groups(parents, len(totals))
            more = (
                computed(run, len(totals), partial(sums, groups), _of(run, self.weight, fars))
                if self.weight
                else pl.Series(groups.counts)
            )
            totals = computed(run, len(totals), FUNCTIONS["+"], totals, more)
        return values.take(totals, places)  # type: ignore[no-any-return]

    def _summed(self, run: Run, rows: Csr, weights: Keys) -> pl.Series:
        out = np.empty(len(rows.starts), np.int64)
        pieces = threads.cut_rows(arrays.starts_of(rows.stops - rows.starts))
        if any(
            threads.each(
                lambda at: joins.sum_rows(
                    rows.starts[at], rows.stops[at], rows.fars, weights, out[at]
                ),
                pieces,
            )
        ):
            run.fail("integer overflow: the count does not fit Int64")
        return pl.Series(out)

    def __str__(self) -> str:
        edge, far = (x.name if x else None for x in (self.passes, self.weight))
        where = f" where {self.passes.value}" if self.passes else ""
        edges = drawn(self.args[0], self.hop, edge, far or "") + where
        return f"sum({self.weight.value} for {edges})" if self.weight else f"degree({edges})"


def _of(run: Run, value: Once, column: Elements) -> Column:
    return value.evaluate(run, Rows({value.name: column}, len(column)))


@dataclass(frozen=True)
class Between(Expression):
    """With one hop, how many edges lead from the first vertex to the second. With a hop for each,
    how many pairs of their edges lead to one vertex."""

    hops: tuple[Hop, ...]

    def evaluate(self, run: Run, rows: Rows) -> Column:
        ends = [values.elements(x.evaluate(run, rows), VERTEX).addresses for x in self.args]
        sides = [
            (Adjacency(run, x, in_order=True), y) for x, y in zip(self.hops, ends, strict=False)
        ]
        counts = np.empty(rows.height, np.int64)
        for at, found in fetched(Pace(run), sides):
            if len(found) == 1:
                narrow(found[0], ends[1][at])
            counts[at] = shared(*found) if len(found) == 2 else found[0].stops - found[0].starts
        return pl.Series(counts)

    def __str__(self) -> str:
        if len(self.hops) == 1:
            return f"edges({drawn(self.args[0], self.hops[0], None, self.args[1])})"
        sides = zip(self.args, self.hops, strict=True)
        return f"intersection({', '.join(drawn(x, y, None, '') for x, y in sides)})"
