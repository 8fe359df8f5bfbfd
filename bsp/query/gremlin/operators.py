"""The operators that only traversals need. All is collective."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.query import comparing, values
from bsp.query.expressions import Expression
from bsp.query.grouping import homes_of
from bsp.query.plan import Batches, Operator, Plan, flow
from bsp.query.rows import PARENT, Pace, Rows, Run
from bsp.query.values import Column

OBJECT, KEY = "it", "key"
MOST_LOOPS = 10_000


@dataclass(frozen=True)
class Computed(Expression):
    """What a function makes of the run and the columns of the arguments."""

    name: str
    compute: Callable[..., Column]

    def evaluate(self, run: Run, rows: Rows) -> Column:
        return self.compute(run, *(x.evaluate(run, rows) for x in self.args))

    def __str__(self) -> str:
        inside = ", ".join(map(str, self.args))
        return f"{self.name}({inside})" if self.name else inside


@dataclass(frozen=True)
class Repeat(Operator):
    """In each loop, the body gets all the rows that are left. Each of the `checks` says whether
    it comes before the body, whether the rows that pass leave, and its condition."""

    name: str | None
    body: Plan
    checks: tuple[tuple[bool, bool, Expression], ...]

    def rows(self, run: Run, batches: Batches) -> Batches:
        run, pace = replace(run, seen={} if run.seen is None else run.seen), Pace(run)
        for loop in count():
            run, left = replace(run, loops={**run.loops, None: loop, self.name: loop}), []
            growth = run.growth("repeating")
            for rows in batches:
                yield rows.part(slice(0))  # for the types, and so that a limit can end it
                for comes_before, leave, condition in self.checks:
                    if loop or comes_before:
                        yield rows.where(flags := values.flags(condition.evaluate(run, rows)))
                        rows = rows.where(~flags) if leave else rows
                left.append(rows.solid())
                growth.add(left[-1].size())
            if not run.most((rows := Rows.stacked(left)).height):
                return
            if loop == MOST_LOOPS:
                raise InputError(f"repeat() has not ended after {MOST_LOOPS:,} loops")
            batches = flow(run, self.body, map(rows.part, pace.cut(rows.height)))

    def plans(self) -> tuple[Plan, ...]:
        return (self.body,)

    def __str__(self) -> str:
        return "Repeat" + "".join(f" {'until' if y else 'emit'} {z}" for _, y, z in self.checks)


@dataclass(frozen=True)
class Grouped(Operator):
    """A row for each KEY, with the last object that a plan makes of all that key's rows."""

    plan: Plan

    def rows(self, run: Run, batches: Batches) -> Batches:
        rows = run.held(batches, "grouping the rows")
        if run.is_spread:
            rows = run.sent(rows, homes_of(run, rows, [KEY]))
        groups = comparing.groups([rows[x] for x in (KEY, PARENT) if x in rows], rows.height)
        inner = replace(run, parents=groups.size, seen=None)
        members = rows.plus({PARENT: pl.Series(groups.of_row)})
        found = run.held(flow(inner, self.plan, iter([members])), "grouping the rows")
        last = np.full(groups.size, -1)
        last[found[PARENT].to_numpy()] = np.arange(found.height)
        heads = rows.take(groups.members).only([KEY])
        yield heads.plus({OBJECT: values.take_or_null(found[OBJECT], last)}).where(last >= 0)

    def plans(self) -> tuple[Plan, ...]:
        return (self.plan,)

    def __str__(self) -> str:
        return "For each key"


@dataclass(frozen=True)
class Tail(Operator):
    count: int

    def rows(self, run: Run, batches: Batches) -> Batches:
        rows = run.held(batches, "finding the last rows")
        if run.parents is None:
            later = sum(run.comm.gather(rows.height)[run.comm.rank + 1 :])
            yield rows.part(slice(max(rows.height + later - self.count, 0), None))
        else:
            after = pl.int_range(pl.len()).reverse().over(pl.first())
            yield rows.where(rows[PARENT].to_frame().select(after < self.count).to_numpy()[:, 0])

    def __str__(self) -> str:
        return f"Keep the last {self.count}"


@dataclass(frozen=True)
class Remember(Operator):
    """Keeps what a plan makes of the rows for a side effect, and only then passes them on."""

    name: str
    plan: Plan

    def rows(self, run: Run, batches: Batches) -> Batches:
        rows = run.held(batches, "keeping a side effect")
        kept = run.held(flow(run, self.plan, iter([rows])), "keeping a side effect")
        kept.columns.pop(PARENT, None)
        run.state.setdefault(("remembered", self.name), []).append(kept)
        yield from map(rows.part, Pace(run).cut(rows.height))

    def __str__(self) -> str:
        return f"Remember the rows as {self.name}"


def remembered(run: Run, name: str, plan: Plan, columns: list[str]) -> pl.Series:
    """On every rank, the one object that a plan makes of a side effect's rows so far."""
    parts = run.state.get(("remembered", name), [])
    if (key := ("made", name, len(parts))) not in run.state:
        none = Rows(dict.fromkeys([OBJECT, KEY, *columns], values.nulls(0)), 0)
        whole = replace(run, parents=None, seen=None)
        found = run.held(flow(whole, plan, iter(parts or [none])), "making a side effect")
        run.state[key] = values.stacked(run.comm.gather_large(values.series(found[OBJECT])))
    return run.state[key]  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Insert(Operator):
    """First a row for each of these objects, which a plan completes; then the rows that come."""

    objects: Column
    plan: Plan
    is_start: bool  # then the one row that comes is no traverser

    def rows(self, run: Run, batches: Batches) -> Batches:
        new = Rows({OBJECT: self.objects}, len(self.objects))
        yield from flow(run, self.plan, iter([new.part(slice(None if run.comm.rank == 0 else 0))]))
        yield from () if self.is_start else batches

    def __str__(self) -> str:
        return f"Insert {len(self.objects)} objects"


@dataclass(frozen=True)
class InTurn(Operator):
    """Makes the order of the batches that of the rows, which otherwise go by rank first."""

    def rows(self, run: Run, batches: Batches) -> Batches:
        for rows in batches:
            yield run.sent(rows, np.zeros(rows.height, np.uint32)) if run.is_spread else rows

    def __str__(self) -> str:
        return "Keep the branches in turn"
