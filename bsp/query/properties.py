"""The expressions that read the graph's vertices and edges. Evaluating one is collective."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from bsp.errors import InputError
from bsp.query import values
from bsp.query.access import ENDS
from bsp.query.expressions import Expression
from bsp.query.lists import lengths, of_columns
from bsp.query.rows import Pace, Rows, Run
from bsp.query.values import EDGE, LIST, MAP, MIXED, VERTEX, Column, Elements, kind

PARTS_OF_TIMES = {"date": ("year", "month", "day"), "time": ("hour", "minute", "second")}
PARTS_OF_TIMES["datetime"] = (*PARTS_OF_TIMES["date"], *PARTS_OF_TIMES["time"])  # type: ignore[assignment]


def _of_each(column: Column, read: Callable[[Column], Column | None], asked: object) -> Column:
    """What is read from each type of its values. For a type that has no such thing, None."""
    if kind(column) == "null":
        return column
    every: list[Column] = [column] if isinstance(column, Elements) else [*values.variants(column)]
    every = [values.elements(x, kind(x)) if kind(x) in (VERTEX, EDGE) else x for x in every]
    found = [x for x in map(read, every) if x is not None]
    if not found and kind(column) != MIXED:
        raise InputError(f"{asked} cannot be read from {values.named(column)}")
    return values.coalesced(found or [values.nulls(len(column))])  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Property(Expression):
    """Of a vertex, an edge or a map; a part of a date; or the `length` of a list of edges."""

    name: str

    def evaluate(self, run: Run, rows: Rows) -> Column:
        whole, access = self.args[0].evaluate(run, rows), run.access

        def read(column: Column) -> Column | None:
            if isinstance(column, Elements):
                if run.is_strict and kind(whole) != MIXED:
                    return access.values(column, access.find(column.kind, self.name))
                if self.name in access.names(column.kind):
                    return access.values(column, self.name)
                return values.nulls(len(column))
            if kind(column) == MAP:
                return values.fields(column).get(self.name, values.nulls(len(column)))
            if self.name in PARTS_OF_TIMES.get(kind(column), ()):
                return getattr(column.dt, self.name)().cast(pl.Int64)  # type: ignore[no-any-return]
            return lengths(column) if (kind(column), self.name) == (LIST, "length") else None

        return _of_each(whole, read, self)

    def __str__(self) -> str:
        return f"{self.args[0]}.{self.name}"


@dataclass(frozen=True)
class HasLabel(Expression):
    """Whether a vertex or an edge has any of the labels."""

    labels: tuple[str, ...]

    def evaluate(self, run: Run, rows: Rows) -> Column:
        def read(column: Column) -> Column | None:
            return (
                run.access.labelled(column, self.labels) if isinstance(column, Elements) else None
            )

        return _of_each(self.args[0].evaluate(run, rows), read, "a label")

    def __str__(self) -> str:
        return f"{self.args[0]}:{'|'.join(self.labels)}"


@dataclass(frozen=True)
class Is(Expression):
    """Whether the value is a vertex, or else an edge. It is an error if none could be."""

    kind: str

    def evaluate(self, run: Run, rows: Rows) -> Column:
        column = self.args[0].evaluate(run, rows)
        if kind(column) not in (self.kind, MIXED, "null"):
            raise InputError(f"{self.args[0]} is {values.named(column)}, and so no {self.kind}")
        return pl.Series(values.known(values.elements(column, self.kind)))

    def __str__(self) -> str:
        return f"{self.args[0]} is not null"


def _end(which: str, run: Run, column: Column) -> Column | None:
    return run.access.end(column, which) if kind(column) == EDGE else None  # type: ignore[arg-type]


def _label(wanted: str, run: Run, column: Column) -> pl.Series | None:
    if not isinstance(column, Elements) or column.kind != wanted:
        return None
    found = run.access.values(column, run.access.find(wanted, "label"))
    if wanted == EDGE:
        return found
    counts, inner = (
        values.items(found)
        if kind(found) == LIST
        else (values.known(found) * 1, found.drop_nulls())
    )
    return values.masked(values.lists(inner, counts), values.known(column))


def _properties(run: Run, column: Column) -> pl.Series | None:
    if not isinstance(column, Elements):
        return column if kind(column) == MAP else None
    names = [x for x in run.access.names(column.kind) if x not in ("id", "label", *ENDS)]
    whole = values.record({name: run.access.values(column, name) for name in names}, len(column))
    return values.masked(whole, values.known(column))


def _keys(run: Run, column: Column) -> pl.Series | None:
    if (whole := _properties(run, column)) is None:
        return None
    names = [
        values.masked(
            values.repeated(pl.Series([x]), len(y)),
            values.known(y if isinstance(column, Elements) else whole),
        )
        for x, y in values.fields(whole).items()
    ]
    listed = of_columns(values.nulls(len(whole), pl.String), *names).list.drop_nulls()
    return values.masked(listed, values.known(whole))


def _id(run: Run, column: Column) -> pl.Series | None:
    if not isinstance(column, Elements):
        return None
    return run.access.values(column, run.access.find(column.kind, "id"))


READERS: dict[str, Callable[[Run, Column], Column | None]] = {
    "id": _id,
    "startnode": lambda run, column: _end("source", run, column),
    "endnode": lambda run, column: _end("target", run, column),
    "labels": lambda run, column: _label(VERTEX, run, column),
    "type": lambda run, column: _label(EDGE, run, column),
    "properties": _properties,
    "keys": _keys,
}


@dataclass(frozen=True)
class Read(Expression):
    """One of the READERS."""

    name: str

    def evaluate(self, run: Run, rows: Rows) -> Column:
        return _of_each(
            self.args[0].evaluate(run, rows), lambda x: READERS[self.name](run, x), self
        )

    def __str__(self) -> str:
        return f"{self.name}({self.args[0]})"


@dataclass(frozen=True)
class Once(Expression):
    """A value that follows from one vertex or edge alone, which it knows by `name`. Once the rows
    are a quarter as many as those, it is computed for each, and from then on looked up."""

    name: str
    value: Expression

    def evaluate(self, run: Run, rows: Rows) -> Column:
        column = self.args[0].evaluate(run, rows)
        if (
            isinstance(column, Elements)
            and (table := self.table(run, column.kind, len(column) * (column.run is None)))
            is not None
        ):
            return run.access.fetch(column, table)
        return self.value.evaluate(run, Rows({self.name: column}, rows.height))

    def table(self, run: Run, of: str, coming: int) -> pl.Series | None:
        """The value for each own vertex or edge, if it is time, with so many rows coming."""
        state, access = run.state.setdefault(id(self), {"rows": 0, "owner": self}), run.access
        if "table" not in state:
            state["rows"] += run.comm.total(coming)
            if 4 * state["rows"] <= access.total(of) or access.living() is not None:
                return None
            some = (access.own(of, at) for at in Pace(run).cut(access.size(of)))
            parts = [self.value.evaluate(run, Rows({self.name: x}, len(x))) for x in some]
            state["table"] = values.series(values.stacked(parts))
        return state["table"]  # type: ignore[no-any-return]

    def __str__(self) -> str:
        return str(self.value.substituted({self.name: self.args[0]}))
