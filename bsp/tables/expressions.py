"""Binding what users give to a frame's columns, and inspecting it. Nothing here is collective."""

import operator
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from typing import Any

import polars as pl

from bsp.errors import InputError, unknown
from bsp.tables import arithmetic, selectors, sql, tree
from bsp.tables.folds import FOLDS
from bsp.tables.frame import Frame
from bsp.tables.tree import Node

Expression = str | pl.Expr
Value = Expression | float | date | time | timedelta | None  # an expression, or a constant
Expressions = Expression | Iterable[Any] | Mapping[str, Any] | None

MOST_COMPARED = 20  # values of a list, one by one
SHORTHAND = re.compile(rf"\s*({'|'.join(FOLDS)}|median|n_unique)\s*:(?!:)\s*(.+?)\s*")


@contextmanager
def refusing(given: object) -> Iterator[None]:
    """Turn what Polars says of an expression into one line."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OverflowError) as error:
        raise refusal(given, error) from None


def refusal(given: object, cause: object) -> InputError:
    text = " ".join(str(given).replace(f'.alias("{arithmetic.FROM_TEXT}")', "").split())
    text = text if len(text) <= 200 else f"{text[:197]}..."
    return InputError(f"cannot evaluate {text!r}: {str(cause).strip().splitlines()[0]}")


def bind(frame: Frame, given: Any) -> pl.Expr:
    """The expression of a column's name, of SQL, or of a constant. Its columns exist."""
    if len(results := _expanded(frame, _bound(frame, given), frame.names)) != 1:
        raise refusal(given, f"it gives {len(results)} columns, where one is needed")
    return results[0]


def _bound(frame: Frame, given: Any) -> pl.Expr:
    if not isinstance(given, str | pl.Expr):
        if isinstance(given, list | set | tuple):
            raise refusal(given, "give a Polars expression such as pl.col('id').is_in(ids), or SQL")
        if callable(given) or hasattr(given, "__len__"):
            raise refusal(given, "give a Polars expression such as pl.col('x') > 1, or SQL")
        return pl.lit(given, pl.Int64 if type(given) is int else None)
    with refusing(given):
        expression = given if isinstance(given, pl.Expr) else _parsed(frame, given)
        prefixes = {name.partition(".")[0] for name in frame.fields if "." in name}
        if roots := set(expression.meta.root_names()) & (prefixes | {"source", "target"}):
            expression = _with_dotted_names(frame, expression, roots)
    for name in expression.meta.root_names():
        try:
            found = frame.find(name)
        except InputError as error:
            if isinstance(given, str) and re.search(rf"(=|<>)\s*\"?{re.escape(name)}\b", given):
                raise InputError(f"{error} If it is text, write '{name}'") from None
            raise
        if found != name and name.strip().isdecimal():  # "2" is not the second column
            raise unknown(frame.kind, name, frame.names)
    return expression


def _parsed(frame: Frame, text: str) -> pl.Expr:
    if text in frame.fields:
        return tree.column(text)
    if text == "count":
        return pl.len().alias(text)
    if len(text) <= sql.MOST_CHARACTERS and (short := SHORTHAND.fullmatch(text)):
        name = frame.find(short[2])
        return getattr(tree.column(name), short[1])().alias(f"{short[1]}_{name}")  # type: ignore[no-any-return]
    try:
        return sql.parsed(text)
    except InputError as error:
        raise refusal(text, error) from None


def _with_dotted_names(frame: Frame, expression: pl.Expr, roots: set[str]) -> pl.Expr:
    """SQL reads `source.age` as a field of a struct, and here it is a column's name."""
    roots = {x for x in roots if not (x in frame.fields and frame.fields[x].dtype == pl.Struct)}

    def dotted(node: Node) -> Node | None:
        if tree.kind(node).startswith("Function.StructExpr.FieldByName"):
            (struct,) = tree.parts(node)
            name = node["Function"]["function"]["StructExpr"]["FieldByName"]
            if tree.kind(struct) == "Column" and (root := struct["Column"]) in roots:
                is_end = name == "id" and root in ("source", "target")
                return {"Column": root if is_end else f"{root}.{name}"}
        return None

    return tree.from_the_top(expression, dotted)


def bind_all(frame: Frame, given: Expressions, among: Sequence[str] | None = None) -> list[pl.Expr]:
    """One expression or several; or a mapping from the names of the results.

    Selectors, such as `pl.all()`, choose `among` these columns, or among all.
    """
    if isinstance(given, Mapping):
        return [bind(frame, item).alias(name) for name, item in given.items()]
    items = [] if given is None else [given] if isinstance(given, str | pl.Expr) else given
    bound = []
    for item in items:
        if isinstance(item, list | tuple | Mapping) or item is None:
            bound += bind_all(frame, item, among)
        else:
            bound += _expanded(frame, _bound(frame, item), frame.names if among is None else among)
    return bound


def _expanded(frame: Frame, expression: pl.Expr, among: Sequence[str]) -> list[pl.Expr]:
    if not selectors.found(expression):
        return [expression]
    known = frame.names + expression.meta.root_names()
    schema = pl.Schema({name: frame.fields[frame.find(name)].dtype for name in known})
    with refusing(expression):
        return selectors.expanded(expression, schema, among)


def is_among(value: pl.Expr, known: list[Any]) -> pl.Expr:
    """`is_in`, but 2 is among [2.0], and 2.0 among [2]."""
    if any(isinstance(item, float) for item in known):
        return value.cast(pl.Float64).is_in(pl.Series(known, strict=False).to_list())
    if len(known) > MOST_COMPARED:
        return value.is_in(known)
    return pl.any_horizontal(pl.lit(False), *(value == item for item in known))


def conjuncts(expression: pl.Expr) -> list[pl.Expr]:
    """The parts that `and` joins."""
    return tree.joined_by(expression, operator.and_)


def inputs(frame: Frame, expressions: Iterable[pl.Expr]) -> list[str]:
    """The names of the columns that are read."""
    names: list[str] = []
    for expression in expressions:
        for selector in selectors.found(expression):
            names += pl.DataFrame(schema=frame.names).select(selector).columns
        names += expression.meta.root_names()
    return list(dict.fromkeys(names))


def schema_of(frame: Frame, expression: pl.Expr) -> pl.Schema:
    return pl.Schema({x: frame.fields[frame.find(x)].dtype for x in inputs(frame, [expression])})


def is_rowwise(frame: Frame, expression: pl.Expr) -> bool:
    """Whether each row gets one value, which depends on no other row."""
    meta, schema = expression.meta, schema_of(frame, expression)
    with refusing(expression):
        return meta.is_row_separable(schema=schema) and (
            meta.is_length_preserving(schema=schema) or meta.is_scalar(schema=schema)
        )


def type_of(frame: Frame, expression: pl.Expr) -> pl.DataType:
    with refusing(expression):
        empty = pl.LazyFrame(schema=schema_of(frame, expression))
        return empty.select(expression).collect_schema().dtypes()[0]


def constant_for(dtype: pl.DataType, value: Any, from_text: bool = False) -> Any:
    """A value to compare with a column: a date may be text, and with `from_text` anything may."""
    if value is None or dtype == pl.Duration:
        return value
    if dtype.is_temporal() and isinstance(value, int | float):
        raise InputError(f"{value} is no date or time; write one as '2020-01-31' or '10:00:00'")
    if isinstance(value, str) and (dtype.is_temporal() or (from_text and dtype != pl.String)):
        kinds: dict[Any, Any] = {pl.Date: date, pl.Time: time, pl.Datetime: datetime}
        try:
            if kind := kinds.get(dtype.base_type()):
                value = kind.fromisoformat(value)
            elif dtype == pl.Boolean:
                value = {"true": True, "false": False}[value.lower()]
            return pl.Series([value], dtype=dtype if kind else None).cast(dtype).item()
        except (KeyError, ValueError, pl.exceptions.PolarsError):
            raise InputError(f"{value!r} is not a value of the type {dtype}") from None
    return (
        pl.Series([value], dtype=dtype).item()
        if dtype == pl.Float32 and isinstance(value, float)
        else value
    )


def is_scalar(frame: Frame, expression: pl.Expr) -> bool:
    return expression.meta.is_scalar(schema=schema_of(frame, expression))


def is_one_a_row(frame: Frame, expression: pl.Expr) -> bool:
    return is_rowwise(frame, expression) and not is_scalar(frame, expression)


def checked(frame: Frame, expression: pl.Expr) -> pl.Expr:
    """The form that Polars is to compute; see `arithmetic`."""
    with refusing(expression):
        return arithmetic.checked(expression, schema_of(frame, expression))
