"""The operators that bring equal rows together. All is collective."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.kernels.primitives import arrays
from bsp.kernels.types import Locals
from bsp.partition.exchange.shuffle import Route, homes
from bsp.query import comparing, values
from bsp.query import rows as batching
from bsp.query.expressions import Expression, computed, shown
from bsp.query.folds import AGGREGATORS
from bsp.query.plan import Batches, Items, Operator, listed
from bsp.query.rows import PARENT, WEIGHT, Pace, Rows, Run
from bsp.query.values import Column
from bsp.tables.columns import HIDDEN
from bsp.tables.grouping import Groups

VALUE, TOTAL = f"{HIDDEN}value", f"{HIDDEN}total"


@dataclass(frozen=True)
class Fold(Expression):
    """One of the AGGREGATORS, which only `Aggregate` evaluates. A bare count is of the rows."""

    name: str
    is_distinct: bool = False

    def __str__(self) -> str:
        return (
            f"{self.name}({'DISTINCT ' * self.is_distinct}{', '.join(map(str, self.args)) or '*'})"
        )


def _grouped(rows: Rows, names: Sequence[str]) -> Groups:
    return comparing.groups([rows[name] for name in names], rows.height)


def _firsts(rows: Rows, names: Sequence[str]) -> Locals:
    """The first row of each group, in their order."""
    groups = _grouped(rows, names)
    found = np.empty(groups.size, np.uint32)
    arrays.put(arrays.positions(rows.height)[::-1].copy(), groups.of_row[::-1].copy(), found)
    return np.sort(found)


def homes_of(run: Run, rows: Rows, names: Sequence[str]) -> Locals:
    if not names:
        return np.zeros(rows.height, np.uint32)
    return homes(run.comm, [comparing.sortable(rows[name]) for name in names])


def _checked(run: Run, compute: Callable[..., Any], groups: Groups, *columns: Any) -> Any:
    """As `expressions.computed`, for a function of groups and columns."""
    try:
        return compute(groups, *columns)
    except (InputError, OverflowError) as error:
        none = arrays.positions(0)
        empty = compute(
            Groups(none, groups.size), *(x if x is None else values.take(x, none) for x in columns)
        )
        run.fail(str(error))
        return empty


class _Merged:
    """Rows that are merged whenever they have doubled, and at last over the ranks."""

    def __init__(self, run: Run, merge: Callable[[Rows], Rows]) -> None:
        self.run, self.merge, self.growth = run, merge, run.growth("grouping the rows")
        self.parts: list[Rows] = []

    def add(self, rows: Rows) -> None:
        self.parts.append(rows)
        if sum(x.height for x in self.parts[1:]) > max(self.parts[0].height, batching.BATCH_ROWS):
            self.parts = [self.merge(Rows.stacked(self.parts))]
        self.growth.add(sum(x.size() for x in self.parts) - self.growth.size)

    def whole(self, by: Sequence[str]) -> Rows:
        """Those that agree in these columns are on one rank."""
        rows = self.parts[0] if len(self.parts) == 1 else self.merge(Rows.stacked(self.parts))
        return (
            self.merge(self.run.sent(rows, homes_of(self.run, rows, by)))
            if self.run.is_spread
            else rows
        )


@dataclass(frozen=True)
class Aggregate(Operator):
    """A row for each value of the keys, or one in all. If weights may be negative, and so `cancel`,
    a group whose weight is 0 is none."""

    keys: Items
    folds: tuple[tuple[str, Fold], ...]
    cancel: bool = False

    def rows(self, run: Run, batches: Batches) -> Batches:
        keys = [name for name, _ in self.keys] + [PARENT] * (run.parents is not None)
        folds = dict(self.folds) | ({TOTAL: Fold((), "count")} if self.cancel and self.keys else {})
        merged = _Merged(run, lambda rows: self._merged(run, rows, keys, folds))
        distinct = {
            name: _Merged(run, lambda rows: rows.take(_firsts(rows, [*keys, VALUE])).solid())
            for name, fold in folds.items()
            if fold.is_distinct
        }
        for rows in batches:
            keyed = rows.only([]).plus({name: key.evaluate(run, rows) for name, key in self.keys})
            given = {
                name: [x.evaluate(run, rows) for x in fold.args] for name, fold in folds.items()
            }
            for name, some in distinct.items():
                names = [VALUE, f"{VALUE} 2"]
                listed = dict(zip(names, given.pop(name), strict=False))
                some.add(some.merge(Rows({x: keyed[x] for x in keys} | listed, rows.height)))
            if given:
                merged.add(self._started(run, keyed, keys, folds, given))
        for name, some in distinct.items():
            rows = some.whole(keys if folds[name].name == "collect" else [*keys, VALUE])
            given = {name: [rows[x] for x in rows.columns if x not in keys]}
            merged.add(self._started(run, rows, keys, folds, given))
        if not self.keys and run.parents is not None:  # also for a row that led to none
            merged.add(Rows({PARENT: pl.Series(arrays.positions(run.parents))}, run.parents))
        yield from self._finished(run, merged.whole(keys), keys, folds)

    @staticmethod
    def _groups(rows: Rows, keys: list[str]) -> tuple[Groups, dict[str, Column]]:
        groups = _grouped(rows, keys) if keys else Groups.one(rows.height)
        return groups, {name: values.take(rows[name], groups.members) for name in keys}

    def _started(
        self,
        run: Run,
        rows: Rows,
        keys: list[str],
        folds: dict[str, Fold],
        given: dict[str, list[Column]],
    ) -> Rows:
        groups, columns = self._groups(rows, keys)
        weights = rows[WEIGHT] if WEIGHT in rows.columns else None
        for name, arguments in given.items():
            parts = _checked(run, AGGREGATORS[folds[name].name].start, groups, weights, *arguments)
            columns |= {f"{HIDDEN}{place} {name}": part for place, part in enumerate(parts)}
        return Rows(columns, groups.size)

    def _merged(self, run: Run, rows: Rows, keys: list[str], folds: dict[str, Fold]) -> Rows:
        groups, columns = self._groups(rows, keys)
        for name, fold in folds.items():
            for place, merge in enumerate(AGGREGATORS[fold.name].merges):
                if (part := f"{HIDDEN}{place} {name}") in rows:
                    columns[part] = _checked(run, merge, groups, rows[part])
        return Rows(columns, groups.size)

    def _finished(self, run: Run, rows: Rows, keys: list[str], folds: dict[str, Fold]) -> Batches:
        rows = rows if keys or run.comm.rank == 0 else rows.part(slice(0, 0))
        columns = {name: rows[name] for name in keys}
        for name, fold in folds.items():
            aggregator = AGGREGATORS[fold.name]
            parts = [rows[f"{HIDDEN}{place} {name}"] for place in range(len(aggregator.merges))]
            columns[name] = computed(run, rows.height, aggregator.finish, *parts)
        total = columns.pop(TOTAL, None)
        rows = Rows(columns, rows.height)
        rows = rows if total is None else rows.where(values.numbers(total) != 0)
        yield from map(rows.part, Pace(run).cut(rows.height))

    def __str__(self) -> str:
        return f"Aggregate {listed(self.folds)}" + (f" by {listed(self.keys)}" if self.keys else "")


@dataclass(frozen=True)
class Distinct(Operator):
    """The first row with each value of these columns. It does not wait for all rows, so on several
    ranks "first" is sure only after a `Gather`."""

    names: tuple[str, ...]

    def rows(self, run: Run, batches: Batches) -> Batches:
        keys = [*self.names] + [PARENT] * (run.parents is not None)
        earlier = {} if run.seen is None else run.seen
        seen, waiting, pace = earlier.get(id(self), Rows({}, 0)), list[Rows](), Pace(run)
        growth = run.growth("finding the distinct rows")

        def release() -> Batches:
            nonlocal seen
            rows = Rows.stacked(waiting)
            waiting.clear()
            asked = Rows({name: rows[name] for name in keys}, rows.height)
            if run.is_spread:
                if seen.columns and _types(seen) != _types(
                    Rows.stacked([seen.part(slice(0)), asked.part(slice(0))])
                ):
                    seen = Rows.stacked(
                        [seen, asked.part(slice(0))]
                    )  # a wider type has other hashes
                    seen = run.sent(seen, homes_of(run, seen, keys))
                asked = Rows.stacked([asked, seen.part(slice(0))]) if seen.columns else asked
                route = Route(run.comm, homes_of(run, asked, keys))
                asked = run.sent(asked, route.ranks)
            both = Rows.stacked([seen, asked]) if seen.columns else asked
            is_first = np.zeros(both.height, bool)
            is_first[_firsts(both, keys)] = True
            is_new, seen = is_first[seen.height :], both.where(is_first).solid()
            earlier[id(self)] = seen
            growth.add(seen.size() - growth.size)
            rows = rows.where(route.reply(is_new) if run.is_spread else is_new)
            return map(rows.part, pace.cut(rows.height))

        for rows in batches:
            rows = Rows({x: y for x, y in rows.columns.items() if x != WEIGHT}, rows.height)
            waiting.append(rows.take(_firsts(rows, keys)).solid())
            # Each release reads all that was seen, so it waits until as much has come again.
            if not run.most(int(seen.height > 2 * sum(x.height for x in waiting) + pace.size)):
                yield from release()
        if waiting:
            yield from release()

    def __str__(self) -> str:
        return f"Distinct {', '.join(map(shown, self.names))}"


def _types(rows: Rows) -> list[pl.DataType]:
    return [values.series(rows.part(slice(0))[name]).dtype for name in rows.columns]
