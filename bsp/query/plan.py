"""Plans, and the operators that know nothing of the graph. All is collective.

A plan is a tuple of operators, each of which turns batches into batches. An operator yields at
least one batch, if only to show the types, and as many on every rank.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from bsp.kernels.primitives import arrays, indexing
from bsp.query import values
from bsp.query.expressions import Expression, Variable, computed, conjuncts, shown
from bsp.query.folds import sums
from bsp.query.functions import FUNCTIONS
from bsp.query.lists import of_columns
from bsp.query.rows import PARENT, WEIGHT, Pace, Rows, Run
from bsp.query.values import LIST, Column, kind
from bsp.tables.columns import HIDDEN
from bsp.tables.grouping import Groups

KEPT = f"{HIDDEN}kept "  # starts the name of a column that is only carried along

Batches = Iterator[Rows]
Plan = tuple["Operator", ...]
Items = tuple[tuple[str, Expression], ...]  # each with the name of its column


@dataclass(frozen=True)
class Operator:
    def rows(self, run: Run, batches: Batches) -> Batches:
        raise NotImplementedError

    def plans(self) -> tuple[Plan, ...]:
        """Those inside it, for `explained`."""
        return ()


def flow(run: Run, plan: Plan, batches: Batches) -> Batches:
    for operator in plan:
        batches = operator.rows(run, batches)
    return batches


def answers(run: Run, plan: Plan) -> Batches:
    """The rows of a whole plan, which starts from one row without columns."""
    yield from flow(run, plan, iter([Rows({}, int(run.comm.rank == 0))]))
    run.most(0)  # raises any error that is still waiting


def for_each_row(run: Run, plan: Plan, rows: Rows) -> Batches:
    """The rows of a sub-plan. Its sorts, limits and aggregates hold for each PARENT by itself."""
    columns = {name: column for name, column in rows.columns.items() if name != WEIGHT}
    numbered = Rows(columns | {PARENT: pl.Series(arrays.positions(rows.height))}, rows.height)
    return flow(replace(run, parents=rows.height, seen=None), plan, iter([numbered]))


def explained(plan: Plan) -> list[str]:
    """A line for each operator, in the order that rows pass them. Not collective."""
    lines = []
    for operator in plan:
        lines.append(str(operator))
        for inner in operator.plans():
            lines += [f"  {'  ' if n else '- '}{x}" for n, x in enumerate(explained(inner))]
    return lines


def listed(items: Items) -> str:
    items = tuple(item for item in items if not item[0].startswith(KEPT))
    return ", ".join(str(y) if str(y) == shown(x) else f"{y} AS {shown(x)}" for x, y in items)


@dataclass(frozen=True)
class Filter(Operator):
    """Each part of a conjunction sees only the rows that have passed those before it."""

    condition: Expression

    def rows(self, run: Run, batches: Batches) -> Batches:
        for rows in batches:
            for part in conjuncts(self.condition):
                rows = rows.where(values.flags(part.evaluate(run, rows)))
            yield rows

    def __str__(self) -> str:
        return f"Filter {self.condition}"


@dataclass(frozen=True)
class Project(Operator):
    """Adds columns. Unless it `keeps` them, the others go."""

    items: Items
    keeps: bool = True

    def rows(self, run: Run, batches: Batches) -> Batches:
        for rows in batches:
            new = {
                name: partial(rows.__getitem__, x.name)
                if isinstance(x, Variable)
                else x.evaluate(run, rows)
                for name, x in self.items
            }
            yield (rows if self.keeps else rows.only([])).plus(new)

    def __str__(self) -> str:
        return f"{'Compute' if self.keeps else 'Project'} {listed(self.items)}"


@dataclass(frozen=True)
class Weigh(Operator):
    """Lets each row stand for so many times as many. Only aggregates heed that."""

    factor: Expression

    def rows(self, run: Run, batches: Batches) -> Batches:
        for rows in batches:
            weights = self.factor.evaluate(run, rows)
            if WEIGHT in rows:
                weights = computed(run, rows.height, FUNCTIONS["*"], rows[WEIGHT], weights)
            yield rows.plus({WEIGHT: weights}).where(values.numbers(values.series(weights)) != 0)

    def __str__(self) -> str:
        return f"Count each row {self.factor} times"


@dataclass(frozen=True)
class Unwind(Operator):
    """A row for each item of a list. A null gives none, and any other value one."""

    name: str
    value: Expression

    def rows(self, run: Run, batches: Batches) -> Batches:
        pace = Pace(run)
        for rows in batches:
            whole = values.variants(values.series(self.value.evaluate(run, rows)))
            every = [
                x if kind(x) == LIST else values.masked(of_columns(x), values.known(x))
                for x in whole
            ]
            lengths, inner = values.items(values.coalesced(every))
            offsets = arrays.starts_of(lengths)
            for at in pace.cut(len(inner)):
                yield rows.take(indexing.expand(offsets, at.start, at.stop)).plus(
                    {self.name: inner[at]}
                )

    def __str__(self) -> str:
        return f"Unwind {self.value} AS {shown(self.name)}"


@dataclass(frozen=True)
class Apply(Operator):
    """Each row with the columns `names` of each row that a sub-plan makes of it. If there is none
    and that is `optional`, with nulls. `in_order` keeps the rows' order, but holds more at once."""

    plan: Plan
    names: tuple[str, ...]
    optional: bool = False
    in_order: bool = False

    def rows(self, run: Run, batches: Batches) -> Batches:
        for rows in batches:
            found = self._found(run, rows)
            if self.in_order:
                whole = run.held(found, "keeping the rows in order")
                found = iter(
                    [whole.take(whole[PARENT].to_numpy().argsort(kind="stable").astype(np.uint32))]
                )
            for some in found:
                joined = rows.take(some[PARENT].to_numpy())
                new = {name: some.columns[name] for name in (*self.names, WEIGHT) if name in some}
                if WEIGHT in rows and WEIGHT in some:
                    new[WEIGHT] = computed(
                        run, some.height, FUNCTIONS["*"], joined[WEIGHT], some[WEIGHT]
                    )
                yield joined.plus(new)

    def _found(self, run: Run, rows: Rows) -> Batches:
        is_alone = np.ones(rows.height, bool)
        for some in for_each_row(run, self.plan, rows):
            is_alone[some[PARENT].to_numpy()] = False
            yield some.only(self.names)
        if self.optional:
            alone = arrays.where(is_alone)
            none = {x: values.take_or_null(some[x], np.full(len(alone), -1)) for x in self.names}
            yield Rows(none | {PARENT: pl.Series(alone)}, len(alone))

    def plans(self) -> tuple[Plan, ...]:
        return (self.plan,)

    def __str__(self) -> str:
        return "For each row" + ", or else with nulls" * self.optional


@dataclass(frozen=True)
class Union(Operator):
    """The rows that each plan makes of each batch."""

    branches: tuple[Plan, ...]

    def rows(self, run: Run, batches: Batches) -> Batches:
        for rows in batches:
            for plan in self.branches:
                yield from flow(run, plan, iter([rows]))

    def plans(self) -> tuple[Plan, ...]:
        return self.branches

    def __str__(self) -> str:
        return "Union"


@dataclass(frozen=True)
class Gather(Operator):
    """All of each rank's rows as one batch."""

    def rows(self, run: Run, batches: Batches) -> Batches:
        yield run.held(batches, "holding the rows")

    def __str__(self) -> str:
        return "Gather"


@dataclass(frozen=True)
class Subquery(Expression):
    """Of the rows that a plan makes of each row: whether any `exists`; their `count`; or the `list`
    or the `first` of their `column`. The plan knows the arguments by the `names`."""

    names: tuple[str, ...]
    plan: Plan
    gives: str
    column: str = ""

    def evaluate(self, run: Run, rows: Rows) -> Column:
        given = {x: y.evaluate(run, rows) for x, y in zip(self.names, self.args, strict=True)}
        found, size = for_each_row(run, self.plan, Rows(given, rows.height)), rows.height
        if self.gives in ("exists", "count"):
            counts = pl.Series(np.zeros(size, np.int64))
            for some in found:
                groups = Groups(some[PARENT].to_numpy(), size)
                is_weighed = WEIGHT in some and self.gives == "count"
                more = (
                    computed(run, size, partial(sums, groups), some[WEIGHT])
                    if is_weighed
                    else pl.Series(groups.counts)
                )
                counts = computed(run, size, FUNCTIONS["+"], counts, more)
                if self.gives == "exists" and not run.most(int((counts == 0).any())):
                    break
            return counts if self.gives == "count" else counts > 0
        whole = run.held((some.only([self.column]) for some in found), "making the lists")
        parents = whole[PARENT].to_numpy()
        order, lengths = (
            parents.argsort(kind="stable").astype(np.uint32),
            arrays.count(parents, size),
        )
        inner = values.take(whole[self.column], order)
        if self.gives == LIST:
            return values.lists(inner, lengths)
        return values.take_or_null(inner, np.where(lengths > 0, lengths.cumsum() - lengths, -1))  # type: ignore[no-any-return]

    def __str__(self) -> str:
        return f"{self.gives} {{ {'; '.join(map(str.strip, explained(self.plan)))} }}"
