"""`P` and `TextP` on columns. A comparison of unlike objects, or with NaN, is false.

Nothing here is collective. The right side of a test may be a constant, which has one row.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl
from gremlin_python.process.traversal import P

from bsp.errors import InputError
from bsp.kernels.primitives import arrays
from bsp.kernels.types import Array
from bsp.query import comparing, values
from bsp.query.gremlin import objects
from bsp.query.gremlin.bytecode import unsupported
from bsp.query.gremlin.objects import kind, variants
from bsp.query.values import LIST, NUMBERS, Column

SIGNS = {"eq": "=", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}
RANGES = {
    "between": ("and", "gte", "lt"),
    "inside": ("and", "gt", "lt"),
    "outside": ("or", "lt", "gt"),
}
OPPOSITES = {"neq": "eq", "without": "within"}
TEXT_TESTS: dict[str, Callable[[pl.Series, pl.Series], pl.Series]] = {
    "containing": lambda whole, part: whole.str.contains(part, literal=True),  # type: ignore[arg-type]
    "startingWith": lambda whole, part: whole.str.starts_with(part),  # type: ignore[arg-type]
    "endingWith": lambda whole, part: whole.str.ends_with(part),  # type: ignore[arg-type]
    "regex": lambda whole, part: whole.str.contains(part, strict=False),  # type: ignore[arg-type]
}
NOT_TEXT = {f"not{name[0].upper()}{name[1:]}": name for name in TEXT_TESTS}


def simplified(given: Any) -> P:
    """With no ranges, `neq` or `without`. A bare value means `eq`."""
    if not isinstance(given, P):
        return P("eq", given)
    name = given.operator
    if name in RANGES:
        connective, low, high = RANGES[name]
        return P(connective, P(low, given.value), P(high, given.other))
    if name in OPPOSITES:
        return P("not", P(OPPOSITES[name], given.value))
    if name in ("and", "or"):
        return P(name, simplified(given.value), simplified(given.other))
    if name == "not":
        return P(name, simplified(given.value))
    if name not in (*SIGNS, "within", *TEXT_TESTS, *NOT_TEXT):
        raise unsupported(f"the predicate {name}()")
    if NOT_TEXT.get(name, name) == "regex":
        _require_regex(given.value)
    return given


def _require_regex(pattern: Any) -> None:
    try:
        pl.Series([""]).str.contains(pattern)
    except (pl.exceptions.PolarsError, TypeError) as error:
        cause = str(error).split("error: ")[-1].splitlines()[0]
        raise InputError(f"cannot use the regular expression {pattern!r}: {cause}") from None


def leaves(test: P) -> Iterator[P]:
    """The simple tests of a simplified predicate, from left to right."""
    if test.operator not in ("and", "or", "not"):
        yield test
    else:
        for inner in (test.value, test.other):
            yield from () if inner is None else leaves(inner)


def combined(test: P, answers: Iterator[Array]) -> Array:
    """Given the answers to its `leaves`."""
    if test.operator == "not":
        return ~combined(test.value, answers)
    if test.operator in ("and", "or"):
        left, right = combined(test.value, answers), combined(test.other, answers)
        return left & right if test.operator == "and" else left | right
    return next(answers)


def answered(name: str, left: Column, right: Column) -> Array:
    """Flags for the rows that pass one simple test."""
    flags = np.zeros(len(left), bool)
    for b in variants(right):
        if name == "within" and kind(b) in (LIST, "set"):
            flags |= _within(left, values.series(b) if kind(b) == LIST else objects.part(b))  # type: ignore[arg-type]
            continue
        for a in variants(left):
            if _family(a) == _family(b):
                flags |= _compared("eq" if name == "within" else name, a, b)
    return flags


def _family(column: Column) -> str:
    name = kind(column)
    return "number" if name in NUMBERS else "date" if name == "datetime" else name


def _alike(a: Column, b: Column) -> tuple[pl.Series, pl.Series]:
    """Of one family, as plain series where they are not nested."""
    if kind(a) in objects.ELEMENTS:
        a, b = (pl.Series(values.elements(x, kind(a)).addresses) for x in (a, b))
        return a.set(a == values.NONE, None), b.set(b == values.NONE, None)
    a, b = values.series(a), values.series(b)
    if _family(a) == "date":
        return a.dt.epoch("us"), b.dt.epoch("us")
    return a, comparing.like(b, a.dtype) if _family(a) == "number" else b


def _compared(name: str, left: Column, right: Column) -> Array:
    if name not in SIGNS:
        if kind(left) != "text":
            return np.zeros(len(left), bool)
        found = TEXT_TESTS[NOT_TEXT.get(name, name)](values.series(left), values.series(right))
        return values.flags(~found if name in NOT_TEXT else found)
    a, b = _alike(left, right)
    if not a.dtype.is_nested():
        return values.flags(comparing.compared(SIGNS[name], a, b))
    if name != "eq":
        raise unsupported(f"{name}() between {objects.named(a)} and another")
    groups = comparing.groups([values.stacked([a, b])], len(a) + len(b)).of_row
    return (groups[: len(a)] == groups[len(a) :]) & values.known(a)  # type: ignore[no-any-return]


def _within(left: Column, lists: pl.Series) -> Array:
    lengths, items = values.items(lists)
    if len(lists) == 1:
        return among(left, items)
    owners = values.owners_of(lengths)
    return arrays.count(owners[answered("eq", values.take(left, owners), items)], len(left)) > 0


def among(left: Column, items: Column) -> Array:
    """Flags for the rows that equal any of the items."""
    flags = np.zeros(len(left), bool)
    for x, y in ((x, y) for x in variants(left) for y in variants(items)):
        if _family(x) != _family(y):
            continue
        a, b = _alike(x, y)
        if a.dtype != b.dtype or a.dtype.is_nested():
            groups = comparing.groups([values.stacked([a, b])], len(a) + len(b)).of_row
            found = np.isin(groups[: len(a)], groups[len(a) :]) & values.known(a)
        else:
            found = values.flags(a.is_in(b.implode()))
        flags |= found & values.flags(a.is_not_nan()) if a.dtype.is_float() else found
    return flags
