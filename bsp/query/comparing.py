"""Comparing, ordering and grouping values of any kind. Nothing here is collective."""

import math
import operator
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.kernels.primitives import arrays
from bsp.kernels.types import Locals
from bsp.query import values
from bsp.query.values import EDGE, LIST, MAP, MIXED, NUMBERS, PATH, TIMES, VERTEX, Column, kind
from bsp.tables.expressions import constant_for
from bsp.tables.grouping import Groups

SIGNS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, "<=": operator.le}
SIGNS |= {">": operator.gt, ">=": operator.ge}
# Values of different kinds are sorted in this order.
ORDER = (MAP, VERTEX, EDGE, LIST, PATH, *TIMES, "bytes", "text", "boolean", "number", "null")


def by_variant(compute: Callable[..., pl.Series], *columns: pl.Series) -> pl.Series:
    """A function that gives null for null, on columns of mixed types."""
    length = next((len(x) for x in columns if len(x) != 1), 1)
    parts = []
    for some in product(*(values.variants(values.repeated(x, length)) for x in columns)):
        rows = arrays.where(np.logical_and.reduce([values.known(x) for x in some]))
        try:
            parts.append((rows, compute(*(values.take(x, rows) for x in some))))
        except InputError:
            if len(rows):
                raise
    return values.scattered(parts, length)  # type: ignore[no-any-return]


def are_alike(a: Column, b: Column) -> bool:
    """Whether any of their values could be equal."""
    kinds = {kind(a), kind(b)}
    is_time = (bool(kinds & {*TIMES}) and kinds <= {"text", "date", "datetime"}) or kinds == {
        "text",
        "time",
    }
    return len(kinds) == 1 or kinds == {*NUMBERS} or bool(kinds & {"null", MIXED}) or is_time


def require_alike(a: Column, b: Column) -> None:
    """In typed columns, such a comparison is a mistake, which would silently match nothing."""
    if not are_alike(a, b):
        hint = "; write a date as text, as in '2020-01-31'" * bool({kind(a), kind(b)} & {*TIMES})
        raise InputError(f"{values.named(a)} cannot be compared with {values.named(b)}{hint}")


def like(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Constants to compare with this type. Text may spell a date, and 0.1 is rounded like it."""
    if dtype == pl.Float32 and column.dtype == pl.Float64:
        return column.cast(dtype)
    if column.dtype != pl.String or dtype.base_type() not in (pl.Date, pl.Datetime, pl.Time):
        return column
    texts = column.drop_nulls().unique()
    times = pl.Series([constant_for(dtype, text) for text in texts], dtype=dtype)
    return column.replace_strict(texts, times) if len(texts) else values.nulls(len(column), dtype)


def compared(sign: str, a: pl.Series, b: pl.Series) -> pl.Series:
    """Null if either is. NaN and values of different kinds pass only `<>`."""
    kinds, length = {kind(a), kind(b)}, len(b) if len(a) == 1 else len(a)
    is_equality = sign in ("=", "<>")
    if MIXED in kinds:
        return by_variant(lambda x, y: compared(sign, x, y), a, b).cast(pl.Boolean)
    if "null" in kinds or not (is_equality or are_alike(a, b)):
        return values.nulls(length, pl.Boolean)
    if kinds & {LIST, MAP, VERTEX, EDGE, PATH} or not are_alike(a, b):
        if not is_equality:
            raise InputError(f"{sign} does not compare {values.named(a)}; use an id or a property")
        equal = _equal(values.repeated(a, length), values.repeated(b, length))
        return equal if sign == "=" else ~equal
    if len(kinds) > 1 and "text" in kinds:
        a, b = like(a, b.dtype), like(b, a.dtype)
    result: pl.Series = SIGNS[sign](a, b)
    for side in (a, b):
        if side.dtype.is_float() and math.isnan(side.sum()):  # to Polars, the largest number
            is_nan = side.is_nan() & result.is_not_null()
            result = result | is_nan if sign == "<>" else result & ~is_nan
    return result


def _equal(a: pl.Series, b: pl.Series) -> pl.Series:
    equal = pl.Series(np.zeros(len(a), bool))
    if kind(a) == kind(b) == LIST:
        rows = arrays.where(values.items(a)[0] == values.items(b)[0])
        (lengths, x), (_, y) = (values.items(values.take(side, rows)) for side in (a, b))
        equal = equal.scatter(
            rows, ~any_of(~compared("=", x, y), values.owners_of(lengths), len(rows))
        )
    elif kind(a) == kind(b) and values.fields(a).keys() == (theirs := values.fields(b)).keys():
        equal = ~equal
        for name, field in values.fields(a).items():
            equal &= compared("=", field, theirs[name])
    return values.masked(equal, values.known(a) & values.known(b))


def any_of(truths: pl.Series, owners: Locals, size: int) -> pl.Series:
    """For each of so many lists: true if an item is, else null if an item is."""
    is_true = arrays.count(owners[values.flags(truths)], size) > 0
    is_unknown = arrays.count(owners[~values.known(truths)], size) > 0
    return values.masked(pl.Series(is_true), is_true | ~is_unknown)


def sortable(column: Column, of_elements: Callable[[Any], pl.Series] | None = None) -> pl.Series:
    """A column that Polars sorts and groups as queries do. Vertices and edges go by their
    addresses, unless `of_elements` gives something else."""
    name = kind(column)
    if name in (VERTEX, EDGE):
        found = values.elements(column, name)
        return of_elements(found) if of_elements else pl.Series(found.addresses)
    column = values.series(column)
    if name == LIST:
        lengths, inner = values.items(column)
        whole = values.lists(_ranked(inner, of_elements), lengths)
    elif name in (MAP, PATH):
        parts = sorted(values.fields(column).items())
        whole = values.record({x: _ranked(y, of_elements) for x, y in parts}, len(column))
    elif name == MIXED:
        whole = _ranked(column, of_elements)
    else:
        return column.cast(pl.Boolean) if name == "null" else column
    return values.masked(whole, values.known(column))


def _ranked(column: pl.Series, of_elements: Callable[[Any], pl.Series] | None) -> pl.Series:
    """With the rank of each value's kind in front, which also puts nulls last."""
    ranks, parts = np.full(len(column), ORDER.index("null"), np.uint8), {}
    some = values.variants(column)
    numbers = [x for x in some if kind(x) in NUMBERS]
    for place, variant in enumerate(some):
        ranks[values.known(variant)] = ORDER.index(
            "number" if kind(variant) in NUMBERS else kind(variant)
        )
        if kind(variant) not in NUMBERS or len(numbers) == 1:
            parts[str(place)] = sortable(variant, of_elements)
    if len(numbers) > 1:  # as a float, and what that loses of an integer
        floats, whole = numbers[0].cast(pl.Float64), numbers[1].cast(pl.Int128)
        parts["number"] = floats.fill_null(whole.cast(pl.Float64))
        parts["rest"] = (whole - whole.cast(pl.Float64).cast(pl.Int128)).fill_null(0)
    return values.record({"rank": pl.Series(ranks)} | parts, len(column))


def groups(columns: Sequence[Column], height: int) -> Groups:
    """Equal values share a group, and so do nulls."""
    keys = []
    for key in map(sortable, columns):
        if key.dtype.is_nested():
            table = pl.DataFrame({"key": key, "row": arrays.positions(height)})
            key = table.select(pl.col("row").min().over("key")).to_series()
        keys.append(key)
    return Groups.by(keys, height)


def order(keys: Sequence[pl.Series], falling: Sequence[bool]) -> Locals:
    """The rows in the order of sortable columns. It is stable, and null is the largest value."""
    table = pl.DataFrame({str(place): key for place, key in enumerate(keys)})
    last = [not flag for flag in falling]
    rows = pl.arg_sort_by(table.columns, descending=falling, nulls_last=last, maintain_order=True)
    return table.select(rows).to_series().to_numpy()
