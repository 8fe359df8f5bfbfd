"""Expressions, which give a column for a batch. Evaluating one is collective."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.kernels.primitives import arrays
from bsp.query import comparing, values
from bsp.query.functions import FUNCTIONS
from bsp.query.rows import Rows, Run
from bsp.query.values import EDGE, LIST, MIXED, VERTEX, Column, Elements, kind
from bsp.tables.columns import HIDDEN

OPERATORS = {*comparing.SIGNS, *"+-*/%^", "and", "or", "xor", "in"}
OPERATORS |= {"starts with", "ends with", "contains"}
MOST_SHOWN = 60  # characters of a constant


@dataclass(frozen=True)
class Expression:
    """It reads the row only through its `args`, so that they can be found and renamed."""

    args: "tuple[Expression, ...]"

    def evaluate(self, run: Run, rows: Rows) -> Column:
        raise NotImplementedError

    def walk(self) -> "Iterator[Expression]":
        yield self
        for part in self.args:
            yield from part.walk()

    @cached_property
    def variables(self) -> frozenset[str]:
        return frozenset().union(*(part.variables for part in self.args))

    def rewritten(self, rule: "Callable[[Expression], Expression | None]") -> "Expression":
        """With each outermost part replaced for which the rule gives another."""
        if (new := rule(self)) is not None:
            return new
        parts = tuple(part.rewritten(rule) for part in self.args)
        is_same = all(a is b for a, b in zip(parts, self.args, strict=True))
        return self if is_same else replace(self, args=parts)

    def substituted(self, new: "Mapping[str, Expression]") -> "Expression":
        return self.rewritten(lambda x: new.get(x.name) if isinstance(x, Variable) else None)


def shown(name: str) -> str:
    return name.replace(HIDDEN, "_")


def computed(run: Run, height: int, compute: Callable[..., Any], *columns: Any) -> Any:
    """Not collective. If it fails without any rows too, it fails on every rank alike."""
    try:
        return compute(*columns)
    except (InputError, OverflowError, pl.exceptions.PolarsError) as error:
        message = str(error).strip().splitlines()[0]
    try:
        empty = compute(*(values.take(x, arrays.positions(0)) for x in columns))
    except (InputError, pl.exceptions.PolarsError) as error:
        raise InputError(str(error).strip().splitlines()[0]) from None
    run.fail(message)
    return values.take_or_null(empty, np.full(height, -1))


@dataclass(frozen=True)
class Variable(Expression):
    args: tuple[()] = field(default=(), init=False)
    name: str

    def evaluate(self, run: Run, rows: Rows) -> Column:
        return rows[self.name]  # type: ignore[no-any-return]

    @cached_property
    def variables(self) -> frozenset[str]:
        return frozenset([self.name])

    def __str__(self) -> str:
        return shown(self.name)


@dataclass(frozen=True, eq=False)
class Literal(Expression):
    """Any value that `values.of_python` takes."""

    args: tuple[()] = field(default=(), init=False)
    value: Any

    @cached_property
    def column(self) -> pl.Series:
        return values.of_python([self.value])

    def evaluate(self, run: Run, rows: Rows) -> Column:
        return values.repeated(self.column, rows.height)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Literal) or self.column.dtype != other.column.dtype:
            return False
        return self.column.equals(other.column)

    def __hash__(self) -> int:
        return 0

    def __str__(self) -> str:
        text = repr(self.value)
        return text if len(text) <= MOST_SHOWN else f"{text[:MOST_SHOWN]}..."


@dataclass(frozen=True)
class Call(Expression):
    """One of the FUNCTIONS."""

    name: str

    def evaluate(self, run: Run, rows: Rows) -> Column:
        function = FUNCTIONS[self.name]
        is_short = [function.broadcasts and isinstance(x, Literal) for x in self.args]
        given = [
            x.column if short and not all(is_short) else x.evaluate(run, rows)  # type: ignore[attr-defined]
            for x, short in zip(self.args, is_short, strict=True)
        ]
        if self.name in comparing.SIGNS or self.name == "in":
            if run.is_strict:
                self._require_alike(*given)
            a, b = given
            if self.name in ("=", "<>") and isinstance(a, Elements) and kind(b) == a.kind:
                b = values.elements(b, a.kind)
                equal = pl.Series(comparing.SIGNS[self.name](a.addresses, b.addresses))
                return values.masked(equal, values.known(a) & values.known(b))
            for side, other in ((0, b), (1, a)):
                if is_short[side] and isinstance(other, pl.Series) and other.dtype == pl.Float32:
                    given[side] = comparing.like(values.series(given[side]), other.dtype)
        return computed(run, rows.height, function, *map(values.series, given))  # type: ignore[no-any-return]

    def _require_alike(self, a: Column, b: Column) -> None:
        if self.name != "in":
            comparing.require_alike(a, b)
        elif isinstance(b, pl.Series) and kind(b) == LIST:
            comparing.require_alike(a, values.nulls(0, b.dtype.inner))  # type: ignore[attr-defined]

    def __str__(self) -> str:
        if self.name in OPERATORS:
            return f"({f' {self.name.upper()} '.join(map(str, self.args))})"
        return f"{FUNCTIONS[self.name].name.removesuffix(' of')}({', '.join(map(str, self.args))})"


def call(name: str, *args: Expression) -> Expression:
    return Call(args, name)


def conjuncts(condition: Expression) -> list[Expression]:
    if isinstance(condition, Call) and condition.name == "and":
        return [part for x in condition.args for part in conjuncts(x)]
    return [condition]


def all_of(conditions: Sequence[Expression]) -> Expression:
    return conditions[0] if len(conditions) == 1 else Call(tuple(conditions), "and")


@dataclass(frozen=True)
class MapOf(Expression):
    keys: tuple[str, ...]

    def evaluate(self, run: Run, rows: Rows) -> Column:
        parts = (part.evaluate(run, rows) for part in self.args)
        return values.record(dict(zip(self.keys, parts, strict=True)), rows.height)

    def __str__(self) -> str:
        return "{" + ", ".join(f"{x}: {y}" for x, y in zip(self.keys, self.args, strict=True)) + "}"


@dataclass(frozen=True)
class Case(Expression):
    """Conditions and values in turn, and then the value otherwise. Each sees only its own rows."""

    def evaluate(self, run: Run, rows: Rows) -> Column:
        left, parts = arrays.positions(rows.height), list[Any]()
        for condition, value in zip(self.args[:-1:2], self.args[1::2], strict=True):
            holds = values.flags(condition.evaluate(run, rows.take(left) if parts else rows))
            parts.append((left[holds], value.evaluate(run, rows.take(left[holds]))))
            left = left[~holds]
        parts.append((left, self.args[-1].evaluate(run, rows.take(left))))
        return values.scattered(parts, rows.height)  # type: ignore[no-any-return]

    def __str__(self) -> str:
        pairs = zip(self.args[:-1:2], self.args[1::2], strict=True)
        return f"CASE {''.join(f'WHEN {x} THEN {y} ' for x, y in pairs)}ELSE {self.args[-1]} END"


def as_lists(column: Column, taker: str) -> pl.Series:
    """The lists of a column. In one of mixed types, other values count as null."""
    if kind(column) not in (LIST, MIXED, "null"):
        raise InputError(f"{taker} takes a list, not {values.named(column)}")
    found = [x for x in values.variants(values.series(column)) if kind(x) == LIST]
    return found[0] if found else values.nulls(len(column))


@dataclass(frozen=True)
class Comprehension(Expression):
    """For the items of a list that pass a condition: the `list` of a value, or whether they are
    `all`, `any`, `none` or a `single` one. No other variable has the name of its `item`."""

    gives: str
    item: str

    @cached_property
    def variables(self) -> frozenset[str]:
        whole, *inside = (part.variables for part in self.args)
        return whole | (frozenset().union(*inside) - {self.item})

    def evaluate(self, run: Run, rows: Rows) -> Column:
        whole = as_lists(self.args[0].evaluate(run, rows), "IN")
        lengths, inner = values.items(whole)
        owners, size = values.owners_of(lengths), rows.height
        each = rows.take(owners).plus({self.item: inner})
        holds = values.truth(self.args[1].evaluate(run, each))
        counts = arrays.count(owners[flags := values.flags(holds)], size)
        if self.gives == LIST:
            result = values.lists(self.args[2].evaluate(run, each.where(flags)), counts)
        elif self.gives == "single":
            is_sure = arrays.count(owners[~values.known(holds)], size) == 0
            result = values.masked(pl.Series(counts == 1), is_sure | (counts > 1))
        else:
            result = comparing.any_of(~holds if self.gives == "all" else holds, owners, size)
            result = result if self.gives == "any" else ~result
        return values.masked(result, values.known(whole))

    def __str__(self) -> str:
        inside = f"{shown(self.item)} IN {self.args[0]} WHERE {self.args[1]}"
        return f"[{inside} | {self.args[2]}]" if self.gives == LIST else f"{self.gives}({inside})"


@dataclass(frozen=True)
class Differ(Expression):
    """Whether two variables have no vertex or edge in common. Each holds one, or a list."""

    def evaluate(self, run: Run, rows: Rows) -> Column:
        a, b = sorted((x.evaluate(run, rows) for x in self.args), key=lambda x: kind(x) == LIST)
        if kind(b) != LIST:
            name = EDGE if EDGE in (kind(a), kind(b)) else VERTEX
            return pl.Series(
                values.elements(a, name).addresses != values.elements(b, name).addresses
            )
        owners, flat = [], []
        for side in (a, b):
            is_list = kind(side) == LIST
            lengths, inner = values.items(side) if is_list else (np.ones(len(side), np.int64), side)  # type: ignore[arg-type]
            owners.append(values.owners_of(lengths))
            flat.append(values.elements(inner, kind(inner)))
        both = np.concatenate(owners)
        groups = comparing.groups([pl.Series(both), values.stacked(flat)], len(both))
        is_first = arrays.count(groups.of_row[: len(owners[0])], groups.size) > 0
        shared = owners[1][is_first[groups.of_row[len(owners[0]) :]]]
        return pl.Series(arrays.count(shared, rows.height) == 0)

    def __str__(self) -> str:
        return f"({self.args[0]} differs from {self.args[1]})"
