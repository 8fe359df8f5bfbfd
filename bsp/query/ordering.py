"""The operators that sort the rows, and cut them. All is collective."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from bsp.kernels.primitives import arrays
from bsp.kernels.types import Locals
from bsp.partition.exchange.sorting import cut_places, sample_places
from bsp.query import comparing
from bsp.query import rows as batching
from bsp.query.expressions import Expression
from bsp.query.plan import Batches, Operator
from bsp.query.rows import PARENT, Pace, Rows, Run
from bsp.tables.columns import HIDDEN


@dataclass(frozen=True)
class Sort(Operator):
    """Stable. Each key comes with whether it falls. Only the `first` so many rows may be needed.

    Only the columns `kept` stay, if any are named.
    """

    keys: tuple[tuple[Expression, bool], ...]
    first: int | None = None
    kept: tuple[str, ...] | None = None

    def rows(self, run: Run, batches: Batches) -> Batches:
        is_few = (
            self.first is not None and self.first <= batching.BATCH_ROWS and run.parents is None
        )
        keyed = (self._keyed(run, rows, is_few) for rows in batches)
        if is_few:
            rows = self._best(run, next(keyed))
            for more in keyed:
                rows = self._best(run, Rows.stacked([rows, more]))
            if run.is_spread:
                rows = self._best(run, run.sent(rows, np.zeros(rows.height, np.uint32)))
        else:
            rows = run.held(keyed, "sorting the rows")
            if run.is_spread:
                rows = run.sent(rows, self._ranks(run, self._sortable(run, rows)))
            keys = [] if run.parents is None else [rows[PARENT]]
            falling = [False] * len(keys) + self._falling
            rows = rows.take(comparing.order(keys + self._sortable(run, rows), falling))
        rows = Rows({x: y for x, y in rows.columns.items() if x not in self._names}, rows.height)
        yield from map(rows.part, Pace(run).cut(rows.height))

    @property
    def _names(self) -> list[str]:
        return [f"{HIDDEN}key {place}" for place in range(len(self.keys))]

    @property
    def _falling(self) -> list[bool]:
        return [falls for _, falls in self.keys]

    def _keyed(self, run: Run, rows: Rows, is_few: bool) -> Rows:
        """With a column for each key. The first rules out most rows before the others are read."""
        (name, *names), ((key, falls), *others) = self._names, self.keys
        rows = rows.plus({name: (column := key.evaluate(run, rows))})
        if is_few and self.first:
            column = comparing.sortable(column, run.access.order)
            if rows.height > self.first and not column.dtype.is_nested():
                rows = rows.where(_may_lead(column, self.first, falls))
        rows = rows.plus(
            {x: y.evaluate(run, rows) for x, (y, _) in zip(names, others, strict=True)}
        )
        return rows if self.kept is None else rows.only([*self.kept, *self._names])

    def _sortable(self, run: Run, rows: Rows) -> list[pl.Series]:
        return [comparing.sortable(rows[name], run.access.order) for name in self._names]

    def _best(self, run: Run, rows: Rows) -> Rows:
        return rows.take(
            comparing.order(self._sortable(run, rows), self._falling)[: self.first]
        ).solid()

    def _ranks(self, run: Run, keys: list[pl.Series]) -> Locals:
        """For each row, which of the ranges of like size it lies in."""
        comm = run.comm

        def cut(samples: list[list[pl.Series]]) -> list[pl.Series]:
            sample = [pl.concat(some) for some in zip(*samples, strict=True)]
            rows = comparing.order(sample, self._falling)[cut_places(len(sample[0]), comm.size)]
            return [column[rows] for column in sample]

        places = sample_places(comm, len(keys[0]), comm.size).astype(np.uint32)
        cuts, *_ = firsts = comm.decide(cut, [key[places] for key in keys])
        both = [pl.concat(two) for two in zip(firsts, keys, strict=True)]
        order = comparing.order(both, self._falling)
        return (order < len(cuts)).cumsum(dtype=np.uint32)[arrays.inverse(order)[len(cuts) :]]

    def __str__(self) -> str:
        keys = ", ".join(f"{key}{' DESC' * falls}" for key, falls in self.keys)
        return f"Sort by {keys}" + (
            "" if self.first is None else f", keeping the first {self.first}"
        )


def _may_lead(column: pl.Series, count: int, falls: bool) -> np.ndarray:
    """Flags for the values that are among the first so many, or tie with one. Not collective."""
    known = column.drop_nulls() if column.has_nulls() else column
    if len(known) <= count:
        return np.ones(len(column), bool)
    best = known.top_k(count) if falls else known.bottom_k(count)
    bound = best.sort(descending=falls)[-1:]
    return (column >= bound if falls else column <= bound).fill_null(falls).to_numpy()


@dataclass(frozen=True)
class Slice(Operator):
    """So many rows, after some that are skipped. It asks for no more batches than it needs.

    Unless they are to be `in_order`, it takes those that come first on any rank.
    """

    skip: int = 0
    limit: int | None = None
    in_order: bool = False

    def rows(self, run: Run, batches: Batches) -> Batches:
        stop = 2**62 if self.limit is None else min(self.skip + self.limit, 2**62)
        if run.parents is not None:
            yield from self._of_each(run, batches, stop)
            return
        if self.in_order and run.is_spread:
            batches = iter([run.held(self._leading(run, batches, stop), "cutting the rows")])
        done = 0
        for rows in batches:
            heights = [int(x) for x in run.comm.gather_numbers(rows.height)[0]]
            before = done + sum(heights[: run.comm.rank])
            yield rows.part(slice(max(self.skip - before, 0), max(stop - before, 0)))
            if (done := done + sum(heights)) >= stop:
                return

    def _leading(self, run: Run, batches: Batches, stop: int) -> Batches:
        """Each rank's first rows, until rank 0 alone has enough."""
        for rows in batches:
            yield rows.part(slice(0, max(stop, 0)))
            stop -= rows.height
            if run.most(int(run.comm.rank == 0 and stop <= 0)):
                return

    def _of_each(self, run: Run, batches: Batches, stop: int) -> Batches:
        done = np.zeros(run.parents or 0, np.int64)
        for rows in batches:
            parents = rows[PARENT].to_numpy()
            counts, places = arrays.count(parents, len(done)), np.empty(rows.height, np.int64)
            places[parents.argsort(kind="stable")] = np.arange(rows.height)
            places += (done - counts.cumsum() + counts)[parents]
            yield rows.where((places >= min(self.skip, stop)) & (places < stop))
            done += counts
            if not run.most(int((done < stop).any())):
                return

    def __str__(self) -> str:
        words = [f"skip {self.skip}"] * bool(self.skip) + [f"limit {self.limit}"] * (
            self.limit is not None
        )
        return ", ".join(words or ["skip 0"]).capitalize()
