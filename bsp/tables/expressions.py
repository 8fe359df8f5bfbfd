"""Reading, inspecting and rewriting Polars expressions. Nothing here is collective."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time
from typing import Any

import polars as pl

from bsp.errors import InputError
from bsp.tables.frame import Frame

Expression = str | pl.Expr
Expressions = Expression | Iterable[Any] | Mapping[str, Any] | None

MOST_CHARACTERS = 100_000  # of SQL
MOST_COMPARED = 20  # values of a list, one by one
FOLDS = ("sum", "mean", "min", "max", "count")  # these skip nulls, and merge across ranks
SHORTHAND = re.compile(rf"\s*({'|'.join(FOLDS)})\s*:(?!:)\s*(.+?)\s*")

Rule = Callable[[pl.Expr], pl.Expr]


def _variance(x: pl.Expr) -> pl.Expr:
    return pl.when(x.count() > 1).then(((x - x.mean()) ** 2).sum() / (x.count() - 1))


# Aggregates that can be said in terms of FOLDS.
RESTATEMENTS: dict[str, Rule] = {
    "var": _variance,
    "std": lambda x: _variance(x).sqrt(),
    "any": lambda x: x.sum() > 0,
    "all": lambda x: x.sum() == x.count(),
    "null_count": lambda x: x.is_null().sum(),
    "len": lambda x: x.is_null().count(),
}


@contextmanager
def refusing(given: object) -> Iterator[None]:
    """Turn what Polars says of an expression into one line."""
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise refusal(given, error) from None


def refusal(given: object, cause: object) -> InputError:
    text = " ".join(str(given).split())
    text = text if len(text) <= 200 else f"{text[:197]}..."
    return InputError(f"cannot evaluate {text!r}: {str(cause).strip().splitlines()[0]}")


def bind(frame: Frame, given: Any) -> pl.Expr:
    """The expression of a column's name, of SQL, or of a constant. Its columns exist."""
    if len(results := _expanded(frame, _bound(frame, given), frame.names)) != 1:
        raise refusal(given, f"it gives {len(results)} columns, where one is needed")
    return results[0]


def _bound(frame: Frame, given: Any) -> pl.Expr:
    if not isinstance(given, str | pl.Expr):
        if callable(given) or hasattr(given, "__len__"):
            raise refusal(given, "give a Polars expression such as pl.col('x') > 1, or SQL")
        return pl.lit(given, pl.Int64 if type(given) is int else None)
    with refusing(given):
        expression = given if isinstance(given, pl.Expr) else _parsed(frame, given)
        prefixes = {name.partition(".")[0] for name in frame.fields if "." in name}
        if roots := set(expression.meta.root_names()) & (prefixes | {"source", "target"}):
            expression = _with_dotted_names(frame, expression, roots)
    for name in expression.meta.root_names():
        frame.find(name)
    return expression


def _parsed(frame: Frame, text: str) -> pl.Expr:
    if text in frame.fields:
        return pl.col(text)
    if text == "count":
        return pl.len().alias(text)
    if len(text) > MOST_CHARACTERS:
        raise refusal(text, f"it has over {MOST_CHARACTERS:,} characters; join a table instead")
    if short := SHORTHAND.fullmatch(text):
        name = frame.find(short[2])
        return getattr(pl.col(name), short[1])().alias(f"{short[1]}_{name}")  # type: ignore[no-any-return]
    expression = pl.sql_expr(text)
    # SQL takes 1.5 for a decimal, and would give a quotient six places.
    for node in list(nodes(expression)) if re.search(r"\d\.|\.\d", text) else ():
        if node.meta.is_literal() and (value := pl.select(node).to_series()).dtype.is_decimal():
            expression = replaced(expression, node, pl.lit(float(value[0])))
    return expression


def _with_dotted_names(frame: Frame, expression: pl.Expr, roots: set[str]) -> pl.Expr:
    """SQL reads `source.age` as a field of a struct, and here it is a column's name."""
    roots = {x for x in roots if not (x in frame.fields and frame.fields[x].dtype == pl.Struct)}
    for node in list(nodes(expression)):
        if len(children := node.meta.pop()) == 1 and children[0].meta.is_column():
            root, name = (
                x.meta.output_name(raise_if_undetermined=False) for x in (*children, node)
            )
            if root in roots and name and node.meta.eq(children[0].struct.field(name)):
                dotted = root if name == "id" and root in ("source", "target") else f"{root}.{name}"
                expression = replaced(expression, node, pl.col(dotted))
    return expression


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


def _selectors(expression: pl.Expr) -> list[pl.Expr]:
    if not expression.meta.has_multiple_outputs():
        return []
    return [x for x in nodes(expression) if x.meta.has_multiple_outputs() and not x.meta.pop()]


def _expanded(frame: Frame, expression: pl.Expr, among: Sequence[str]) -> list[pl.Expr]:
    """An expression for each result, in which a selector names its columns or is gone."""
    if not (selectors := _selectors(expression)):
        return [expression]
    with refusing(expression):
        empty = pl.DataFrame(schema={name: frame.fields[name].dtype for name in among})
        chosen = [empty.select(selector).columns for selector in selectors]
        every = pl.DataFrame(schema={name: frame.fields[name].dtype for name in frame.names})
        pinned = expression
        for selector, names in zip(selectors, chosen, strict=True):
            pinned = replaced(pinned, selector, pl.selectors.by_name(names).as_expr())
        count = len(every.lazy().select(pinned).collect_schema())
        if any(len(names) != count for names in chosen):  # as in `sum_horizontal`
            return [pinned]
        results = [expression] * count
        for selector, names in zip(selectors, chosen, strict=True):
            results = [
                replaced(x, selector, pl.col(y)) for x, y in zip(results, names, strict=True)
            ]
        return results


def nodes(expression: pl.Expr) -> Iterator[pl.Expr]:
    """Every part of an expression, each before its own parts."""
    waiting = [expression]
    while waiting:
        yield (node := waiting.pop())
        waiting += node.meta.pop()


def is_among(value: pl.Expr, known: list[Any]) -> pl.Expr:
    """`is_in`, but 2 is among [2.0], and 2.0 among [2]."""
    if any(isinstance(item, float) for item in known):
        return value.cast(pl.Float64).is_in(pl.Series(known, strict=False).to_list())
    if len(known) > MOST_COMPARED:
        return value.is_in(known)
    return pl.any_horizontal(pl.lit(False), *(value == item for item in known))


def conjuncts(expression: pl.Expr) -> list[pl.Expr]:
    """The parts that `and` joins."""
    parts: list[pl.Expr] = []
    waiting = [expression]
    while waiting:
        pair = (node := waiting.pop()).meta.pop()
        is_both = len(pair) == 2 and node.meta.eq(pair[1] & pair[0])
        (waiting if is_both else parts).extend(pair if is_both else [node])
    return parts


def inputs(frame: Frame, expressions: Iterable[pl.Expr]) -> list[str]:
    """The names of the columns that are read."""
    names: list[str] = []
    for expression in expressions:
        for selector in _selectors(expression):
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


def replaced(expression: pl.Expr, part: pl.Expr, new: pl.Expr) -> pl.Expr:
    # Polars cannot rebuild a tree, but the serial form of a part lies inside that of the whole.
    whole = expression.meta.serialize().replace(part.meta.serialize(), new.meta.serialize())
    return pl.Expr.deserialize(io.BytesIO(whole))


def window_keys(node: pl.Expr) -> list[pl.Expr] | None:
    """What the node partitions by, if it is an `over`."""
    if not node.meta.serialize().startswith(b"\x81\xa4Over"):
        return None
    keys = json.loads(node.meta.serialize(format="json"))["Over"]["partition_by"]
    return [pl.Expr.deserialize(io.StringIO(json.dumps(key)), format="json") for key in keys]


def restated(node: pl.Expr) -> pl.Expr | None:
    """The node in terms of FOLDS, if it is an aggregate that needs and has such a form."""
    children = node.meta.pop()
    for name, rule in RESTATEMENTS.items() if len(children) == 1 else ():
        if node.meta.eq(getattr(children[0], name)()):
            return rule(children[0])
    for total in children if len(children) == 3 else ():
        for x in total.meta.pop():  # SQL's sum of nothing is null, and ours is 0
            if node.meta.eq(pl.when(x.count() > pl.sql_expr("0")).then(x.sum()).otherwise(None)):
                return x.sum()
    return None


def as_fold(node: pl.Expr) -> tuple[str, pl.Expr | None] | None:
    """The function and the input of one of FOLDS. The count of rows has no input."""
    if node.meta.eq(pl.len()):
        return "count", None
    if len(children := node.meta.pop()) != 1:
        return None
    (folded,) = children
    function = next((x for x in FOLDS if node.meta.eq(getattr(folded, x)())), None)
    if len(pair := folded.meta.pop()) == 2 and folded.meta.eq(pair[1].filter(pair[0])):
        folded = pl.when(pair[0]).then(pair[1])
    return (function, folded) if function else None


def keeping_name(original: pl.Expr, rewritten: pl.Expr) -> pl.Expr:
    name = original.meta.output_name(raise_if_undetermined=False)
    return rewritten if name is None or rewritten is original else rewritten.alias(name)
