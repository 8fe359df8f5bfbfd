"""The operators and functions of single values. Nothing here is collective.

Each takes columns and gives one, whose type follows from theirs alone.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.query import comparing, lists, values
from bsp.query.values import LIST, MAP, MIXED, NUMBERS, PATH, TIMES, VERTEX, kind
from bsp.tables import arithmetic

Compute = Callable[..., pl.Series]
NUMBER, SEQUENCE, SCALAR = "integer float", "list text", "integer float text boolean"


@dataclass(frozen=True)
class Function:
    """`takes` has the kinds of each argument, and then a null gives null. With None, `compute`
    sees all values itself. If it `broadcasts`, a constant comes as a column of one row."""

    name: str
    compute: Compute
    takes: tuple[str, ...] | None
    counts: range  # of arguments
    broadcasts: bool = False

    def __call__(self, *columns: pl.Series) -> pl.Series:
        if self.takes is None:
            return self.compute(*columns)
        kinds = [kind(column) for column in columns]
        if MIXED in kinds:
            return comparing.by_variant(self, *columns)
        for column, name, wanted in zip(columns, kinds, self.takes, strict=False):
            if wanted and name != "null" and name not in wanted.split():
                listed = " or ".join(wanted.replace(NUMBER, "number").split())
                raise InputError(f"{self.name} takes {listed} values, not {values.named(column)}")
        if "null" in kinds:
            return values.nulls(next((len(x) for x in columns if len(x) != 1), 1))
        return self.compute(*columns)


FUNCTIONS: dict[str, Function] = {}  # by their names in small letters


def define(
    name: str, compute: Compute, *takes: str, optional: int = 0, broadcasts: bool = False
) -> None:
    counts = range(len(takes) - optional, len(takes) + 1)
    FUNCTIONS[name.lower()] = Function(name, compute, takes, counts, broadcasts)


def define_bare(
    name: str, compute: Compute, least: int, most: int = 1 << 20, broadcasts: bool = False
) -> None:
    FUNCTIONS[name.lower()] = Function(name, compute, None, range(least, most + 1), broadcasts)


def _wide(column: pl.Series) -> pl.Series:
    if not column.dtype.is_integer():
        return column.cast(pl.Float64)
    return column.cast(pl.Int128 if column.dtype in (pl.UInt64, pl.Int128) else pl.Int64)


def _exact(sign: str, a: pl.Series, b: pl.Series) -> pl.Series:
    """A sum, difference or product. An integer that outgrows its type is an error."""
    if kind(a) in NUMBERS and kind(b) in NUMBERS:
        a, b = _wide(a), _wide(b)
        if kind(a) == kind(b) == "integer":
            return arithmetic.exactly(sign, a.dtype if a.dtype == b.dtype else pl.Int128(), (a, b))
    elif sign == "+" and LIST in (kind(a), kind(b)):
        return lists.joined(*_even(a, b))
    elif sign == "+" and "text" in (kind(a), kind(b)) and {kind(a), kind(b)} <= {"text", *NUMBERS}:
        a, b = a.cast(pl.String), b.cast(pl.String)
    elif sign == "*" or not {kind(a), kind(b)} <= {*TIMES}:
        raise InputError(f"{sign} cannot join {values.named(a)} and {values.named(b)}")
    return arithmetic.OPERATORS[sign](a, b)  # type: ignore[no-any-return]


def _even(*columns: pl.Series) -> list[pl.Series]:
    length = next((len(x) for x in columns if len(x) != 1), 1)
    return [values.repeated(x, length) for x in columns]


def _divided(sign: str, a: pl.Series, b: pl.Series) -> pl.Series:
    """Polars would round a quotient down, and multiply by a constant's reciprocal."""
    a, b = _even(_wide(a), _wide(b))
    is_known = values.known(a) & values.known(b)
    if kind(a) == kind(b) == "integer":
        is_known &= values.flags(b != 0)
        b = values.masked(b, is_known)
        quotient = a // b
        rest = a - quotient * b
        is_rounded = ((rest != 0) & ((a < 0) != (b < 0))).cast(pl.Int64)
        if sign == "%":
            return rest - is_rounded * b
        _exact("-", pl.Series([0]), a.filter(b == -1))  # the one quotient that can overflow
        return quotient + is_rounded
    x, y = (side.cast(pl.Float64).to_numpy() for side in (a, b))
    with np.errstate(all="ignore"):
        return values.masked(pl.Series(np.fmod(x, y) if sign == "%" else x / y), is_known)


def _of_floats(compute: Callable[..., Any], *columns: pl.Series) -> pl.Series:
    with np.errstate(all="ignore"):
        result = pl.Series(compute(*(x.cast(pl.Float64).to_numpy() for x in columns)))
    return values.masked(result, np.logical_and.reduce([values.known(x) for x in columns]))


def _negated(column: pl.Series) -> pl.Series:
    if kind(column) not in NUMBERS:
        hint = ". A pattern in a condition has its vertices in brackets, as in (a)<--(b)"
        raise InputError(
            f"{values.named(column)} has a minus sign{hint * (kind(column) == VERTEX)}"
        )
    return _exact("*", column, pl.Series([-1]))


def _absolute(column: pl.Series) -> pl.Series:
    return _negated(column).zip_with(column < 0, _wide(column)) if len(column) else _wide(column)


def _rounded(numbers: Any, digits: Any = 0) -> Any:
    """A half goes up, or with digits, away from zero."""
    if np.ndim(digits) == 0:
        return np.floor(numbers) + (numbers - np.floor(numbers) >= 0.5)
    scaled = np.abs(numbers) * 10.0**digits
    return np.where(scaled < 2**52, np.sign(numbers) * _rounded(scaled) / 10.0**digits, numbers)


def _logic(combine: Callable[[Any, Any], Any], *columns: pl.Series) -> pl.Series:
    return reduce(combine, map(values.truth, columns))


def _text_test(method: str, text: pl.Series, part: pl.Series) -> pl.Series:
    if not kind(text) == kind(part) == "text":
        return values.nulls(len(_even(text, part)[0]), pl.Boolean)
    options = {"literal": True} if method == "contains" else {}
    return getattr(_even(text, part)[0].str, method)(part, **options)  # type: ignore[no-any-return]


def _counted(name: str, column: pl.Series) -> pl.Series:
    if (column < 0).any():
        raise InputError(f"{name} takes no negative number")
    return column.cast(pl.Int64)


def _substring(text: pl.Series, start: pl.Series, length: pl.Series | None = None) -> pl.Series:
    given = [_counted("substring", x) for x in (start, length) if x is not None]
    return values.masked(text.str.slice(*given), values.known(given[-1]))


def _replaced(text: pl.Series, old: pl.Series, new: pl.Series) -> pl.Series:
    """Polars takes only one text to look for."""
    parts = text.str.split(old)
    if (is_empty := old == "").any():
        parts = lists.joined(lists.joined(text.str.head(0), parts), text.str.head(0)).zip_with(
            is_empty, parts
        )
    return values.masked(parts.list.join(new), values.known(old))


def _to_integer(column: pl.Series) -> pl.Series:
    if kind(column) != "text":
        return column.cast(pl.Int64, strict=False)
    whole = column.cast(pl.Int64, strict=False)
    return whole.fill_null(column.cast(pl.Float64, strict=False).cast(pl.Int64, strict=False))


def _to_boolean(column: pl.Series) -> pl.Series:
    if kind(column) != "text":
        return column.cast(pl.Boolean)
    text = column.str.to_lowercase()
    return values.masked(text == "true", values.flags(text.is_in(["true", "false"])))


def _to_time(dtype: pl.DataType, column: pl.Series) -> pl.Series:
    return comparing.like(column, dtype) if kind(column) == "text" else column.cast(dtype)


def _of_path(part: int, path: pl.Series) -> pl.Series:
    return list(values.fields(path).values())[part]


def _size(column: pl.Series) -> pl.Series:
    if kind(column) == "text":
        return column.str.len_chars().cast(pl.Int64)
    return lists.lengths(_of_path(1, column) if kind(column) == PATH else column)


def _indexed(whole: pl.Series, index: pl.Series) -> pl.Series:
    if (kind(whole), kind(index)) == (LIST, "integer"):
        return lists.item(whole, index)
    if (kind(whole), kind(index)) != (MAP, "text"):
        raise InputError(f"{values.named(whole)} cannot be indexed by {values.named(index)}")
    parts = [values.masked(y, values.flags(index == x)) for x, y in values.fields(whole).items()]
    return values.coalesced([values.nulls(len(whole)), *parts])  # type: ignore[no-any-return]


for _sign in comparing.SIGNS:
    define_bare(_sign, partial(comparing.compared, _sign), 2, 2, broadcasts=True)
for _sign in "+-*":
    define(_sign, partial(_exact, _sign), "", "", broadcasts=True)
for _sign in "/%":
    define(_sign, partial(_divided, _sign), NUMBER, NUMBER, broadcasts=True)
define("^", partial(_of_floats, np.power), NUMBER, NUMBER)
define("minus", _negated, "")

for _name, _combine in {"and": operator.and_, "or": operator.or_, "xor": operator.xor}.items():
    define_bare(_name, partial(_logic, _combine), 1)
define_bare("not", lambda x: ~values.truth(x), 1, 1)
define_bare("one if", lambda x: pl.Series(values.flags(x).astype(np.int64)), 1, 1)
define_bare("is null", lambda x: x.is_null(), 1, 1)
define_bare("coalesce", lambda *x: values.series(values.coalesced(x)), 1)

define("abs", _absolute, NUMBER)
define(
    "sign",
    lambda x: (x > 0).cast(pl.Int64) * (x == x.cast(pl.Float64).fill_nan(0)) - (x < 0),
    NUMBER,
)
define("round", partial(_of_floats, _rounded), NUMBER, "integer", optional=1)
define("atan2", partial(_of_floats, np.arctan2), NUMBER, NUMBER)
define("isNaN", lambda x: x.cast(pl.Float64).is_nan(), NUMBER)
for _name in "ceil floor sqrt exp log log10 sin cos tan asin acos atan degrees radians".split():  # noqa: SIM905
    define(_name, partial(_of_floats, getattr(np, _name)), NUMBER)
CONSTANTS = {"pi": math.pi, "e": math.e}

for _name in ("starts with", "ends with", "contains"):
    define(_name, partial(_text_test, _name.replace(" ", "_")), "", "", broadcasts=True)
define("toUpper", lambda x: x.str.to_uppercase(), "text")
define("toLower", lambda x: x.str.to_lowercase(), "text")
define("trim", lambda x: x.str.strip_chars(), "text")
define("lTrim", lambda x: x.str.strip_chars_start(), "text")
define("rTrim", lambda x: x.str.strip_chars_end(), "text")
define("left", lambda x, n: x.str.head(_counted("left", n)), "text", "integer")
define("right", lambda x, n: x.str.tail(_counted("right", n)), "text", "integer")
define("substring", _substring, "text", "integer", "integer", optional=1)
define("replace", _replaced, "text", "text", "text")
define("split", lambda x, by: x.str.split(by), "text", "text")

define("toString", lambda x: x.cast(pl.String), f"{SCALAR} date datetime time")
define("toInteger", _to_integer, SCALAR)
define("toFloat", lambda x: x.cast(pl.Float64, strict=False), f"{NUMBER} text")
define("toBoolean", _to_boolean, "integer text boolean")
define("date", partial(_to_time, pl.Date()), "text date datetime")
define("datetime", partial(_to_time, pl.Datetime("us")), "text date datetime")

define("size", _size, SEQUENCE)
define("length", _size, f"{PATH} {SEQUENCE}")
define("isEmpty", lambda x: _size(x) == 0, SEQUENCE)
define("reverse", lambda x: x.str.reverse() if kind(x) == "text" else lists.reversed_(x), SEQUENCE)
define("head", lambda x: lists.item(x, pl.Series([0])), LIST)
define("last", lambda x: lists.item(x, pl.Series([-1])), LIST)
define("tail", lambda x: lists.sliced(x, pl.Series([1]), lists.lengths(x)), LIST)
define("range", lists.ranges, "integer", "integer", "integer", optional=1)
define("distinct items", lists.distinct, LIST)
define("item of", _indexed, "", "")
define("slice of", lists.sliced, LIST, "integer", "integer")
define_bare("list of", lists.of_columns, 1)
define_bare("in", lists.contains, 2, 2, broadcasts=True)
define("nodes", partial(_of_path, 0), PATH)
define("relationships", partial(_of_path, 1), PATH)
define("path of", values.paths, LIST, LIST)
