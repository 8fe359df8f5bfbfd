"""The columns of a query: their kinds, and how they are put together. Nothing here is collective.

A column is a Polars series, and a list or a map is Polars' own. A vertex, an edge and a path are
structs with tagged fields. So is a column of *mixed* types: it has a field, its *variant*, for
each. No type ever depends on the rows, so a rank that has none agrees with the others.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.kernels.primitives import arrays, indexing, parallel
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.partition.exchange.shuffle import gathered
from bsp.tables import columns, grouping, nested

TAG = "\x01"  # starts the first field of a struct that is no map; the kind follows
VERTEX, EDGE, PATH, MIXED, MAP, LIST = "vertex", "edge", "path", "mixed", "map", "list"
NUMBERS = ("integer", "float")
TIMES = ("date", "datetime", "time", "duration")
KINDS: dict[Any, str] = {pl.Null: "null", pl.Boolean: "boolean", pl.String: "text"}
KINDS |= {pl.List: LIST, pl.Array: LIST, pl.Date: "date", pl.Datetime: "datetime"}
KINDS |= {pl.Time: "time", pl.Duration: "duration", pl.Categorical: "text", pl.Enum: "text"}
NONE = -1  # the address of a null
MOST_DEPTH = 50


@dataclass(frozen=True, eq=False)
class Elements:
    """Vertices or edges outside any list, as a bare array. Only `Access` can read an address."""

    kind: str
    addresses: Keys
    run: slice | None = None  # if they are this rank's own, one after another

    def __len__(self) -> int:
        return len(self.addresses)


Column = pl.Series | Elements


def kind(column: Column) -> str:
    if isinstance(column, Elements):
        return column.kind
    dtype = column.dtype
    if isinstance(dtype, pl.Struct):
        first = dtype.fields[0].name if dtype.fields else ""
        return first[1:].partition(" ")[0] if first.startswith(TAG) else MAP
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "float"
    return KINDS.get(dtype.base_type(), "bytes")


def named(column: Column) -> str:
    """Its kind, for a message."""
    name = kind(column)
    special = {"text": "text", "null": "null", "bytes": "bytes", MIXED: "values of several types"}
    return special.get(name) or f"{'an' if name[0] in 'ei' else 'a'} {name}"


def series(column: Column) -> pl.Series:
    if isinstance(column, pl.Series):
        return column
    whole = pl.Series(TAG + column.kind, column.addresses).to_frame().to_struct()
    return masked(whole, column.addresses != NONE)


def elements(column: Column, wanted: str) -> Elements:
    """The vertices or the edges of a column. In one of mixed types, other values count as null."""
    if kind(column) not in (wanted, MIXED, "null"):
        raise InputError(
            f"expected {'an edge' if wanted == EDGE else 'a vertex'}, not {named(column)}"
        )
    if isinstance(column, Elements):
        return column
    found = [numbers(fields(x)[TAG + wanted], NONE) for x in variants(column) if kind(x) == wanted]
    return Elements(wanted, found[0] if found else np.full(len(column), NONE))


def numbers(column: pl.Series, null: int = 0) -> Keys:
    column = column.cast(pl.Int64)
    return (column.fill_null(null) if column.has_nulls() else column).to_numpy()


def flags(column: Column) -> Array:
    """Where a condition is true."""
    column = truth(column)
    return (column.fill_null(False) if column.has_nulls() else column).to_numpy()


def truth(column: Column) -> pl.Series:
    if kind(column) not in ("boolean", "null"):
        raise InputError(
            f"conditions, NOT, AND, OR and XOR take true or false, not {named(column)}"
        )
    return series(column).cast(pl.Boolean)


def known(column: Column) -> Array:
    """Flags for the values that are not null."""
    if isinstance(column, Elements):
        return column.addresses != NONE  # type: ignore[no-any-return]
    return column.is_not_null().to_numpy() if column.has_nulls() else np.ones(len(column), bool)


def nulls(length: int, dtype: Any = pl.Null) -> pl.Series:
    return columns.nulls("", dtype, length)


def repeated(column: pl.Series, length: int) -> pl.Series:
    """A constant, which is a column of one row, at the length of the others."""
    if len(column) == length:
        return column
    return column.new_from_index(0, length) if length else column.clear()


def take(column: Any, rows: Locals) -> Any:
    if isinstance(column, Elements):
        return Elements(column.kind, arrays.take(column.addresses, rows))
    return column[rows] if parallel.is_small(len(rows)) else gathered(column, rows)


def take_or_null(column: Any, rows: Array) -> Any:
    """A row below 0 gives null."""
    if isinstance(column, Elements):
        return Elements(column.kind, np.append(column.addresses, NONE)[np.maximum(rows, -1)])
    return column.gather(pl.Series(rows).cast(pl.UInt32, strict=False))


def masked(column: pl.Series, is_known: Array) -> pl.Series:
    if is_known.all():
        return column
    return take_or_null(column, np.where(is_known, np.arange(len(column)), -1))  # type: ignore[no-any-return]


def lists(column: Column, lengths: Offsets) -> pl.Series:
    """Consecutive runs of the values."""
    column, offsets = series(column).alias(""), arrays.starts_of(lengths)
    if "Null" not in str(column.dtype):  # which Arrow's libraries do not pass on
        return grouping.lists(column, offsets)
    owners = pl.DataFrame({"row": owners_of(lengths), "x": column})
    found = owners.group_by("row", maintain_order=True).agg("x")["x"]
    both = pl.concat([column.clear().implode().alias("x"), found])
    return both.gather((lengths > 0).cumsum() * (lengths > 0))


def items(column: pl.Series) -> tuple[Offsets, pl.Series]:
    """The reverse of `lists`. A null has no items."""
    if column.dtype == pl.Null:
        return np.zeros(len(column), np.int64), column.clear()
    return nested.items_of(column.alias(""))


def owners_of(lengths: Offsets) -> Locals:
    """The list that each item is in."""
    offsets = arrays.starts_of(lengths)
    return indexing.expand(offsets, 0, int(offsets[-1]))


def record(parts: Mapping[str, Column], length: int) -> pl.Series:
    """A column of maps."""
    named = [series(column).alias(name) for name, column in parts.items()]
    return pl.DataFrame(named or [nulls(length, pl.Boolean).alias(TAG + MAP)]).to_struct()


def fields(column: pl.Series) -> dict[str, pl.Series]:
    """The reverse of `record`."""
    return {x.name: x.alias("") for x in column.struct.unnest() if x.name != TAG + MAP}


def paths(vertices: pl.Series, edges: pl.Series) -> pl.Series:
    """From lists. `fields` gives them back in this order."""
    whole = record({TAG + PATH: vertices, "edges": edges}, len(vertices))
    return masked(whole, known(vertices) & known(edges))


def variants(column: pl.Series) -> list[pl.Series]:
    """Columns of one type each. A row is null in all but at most one."""
    return list(fields(column).values()) if kind(column) == MIXED else [column]


def _family(column: pl.Series) -> str:
    """Values of one family can share a plain column."""
    name = kind(column)
    if name == "datetime":
        return f"{name} {column.dtype.time_zone}"  # type: ignore[attr-defined]
    return f"{name} {sorted(column.struct.fields)}" if name == MAP else name


def stacked(parts: Sequence[Column]) -> Any:
    """One after another, in a column of mixed types if need be."""
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(x, Elements) and x.kind == kind(parts[0]) for x in parts):
        return Elements(kind(parts[0]), parallel.concatenate([x.addresses for x in parts]))  # type: ignore[union-attr]
    every = [series(part) for part in parts]
    if all(x.dtype == every[0].dtype for x in every):
        return pl.concat(every, rechunk=True)
    split = [({_family(x): x for x in variants(part)}, nulls(len(part))) for part in every]
    families = sorted({name for some, _ in split for name in some} - {"null"})
    found = {
        f"{TAG}{MIXED} {name}": _stacked_alike([some.get(name, none) for some, none in split])
        for name in families
    }
    if len(found) == 1:
        return found.popitem()[1]
    return masked(record(found, 0), reduce(np.logical_or, map(known, found.values())))


def _stacked_alike(parts: list[pl.Series]) -> pl.Series:
    typed = [x for x in parts if x.dtype != pl.Null]
    if kind(typed[0]) == LIST:
        lengths, inner = zip(*map(items, parts), strict=True)
        whole = lists(stacked(inner), np.concatenate(lengths))
    elif kind(typed[0]) == MAP:
        split = [({} if x.dtype == pl.Null else fields(x), nulls(len(x))) for x in parts]
        inside = {x: stacked([y.get(x, none) for y, none in split]) for x in fields(typed[0])}
        whole = record(inside, sum(map(len, parts)))
    else:
        dtype = columns.common_type("a column", [x.dtype for x in typed])
        alike = [nulls(len(x), dtype) if x.dtype == pl.Null else x.cast(dtype) for x in parts]
        return pl.concat(alike, rechunk=True)
    return masked(whole, np.concatenate([known(x) for x in parts]))


def scattered(parts: Sequence[tuple[Locals, Column]], length: int) -> Any:
    """A column with each part at its rows, and null elsewhere."""
    if not parts:
        return nulls(length)
    rows, places = np.concatenate([rows for rows, _ in parts]), np.full(length, -1)
    places[rows] = np.arange(len(rows))
    return take_or_null(stacked([column for _, column in parts]), places)


def coalesced(parts: Sequence[Column]) -> Any:
    """Each row's first value that is not null."""
    if len(parts) == 1:
        return parts[0]
    is_open, chosen = np.ones(len(parts[0]), bool), []
    for part in parts:
        rows = arrays.where(is_open & known(part))
        is_open[rows] = False
        chosen.append((rows, take(part, rows)))
    return scattered(chosen, len(is_open))


SCALARS = (bool, float, str, date, time, timedelta, Decimal, bytes, type(None))


def of_python(given: Sequence[Any], depth: int = 0) -> pl.Series:
    """A column of Python's values."""
    if depth > MOST_DEPTH:
        raise InputError(f"a value is nested over {MOST_DEPTH} deep")
    types = set(map(type, given))
    if types == {int} and min(given) >= -(2**63) and max(given) < 2**63:
        return pl.Series(given, dtype=pl.Int64)
    if types <= {str, type(None)} or types == {float} or types == {bool}:
        return pl.Series(given)
    alike: dict[Any, list[int]] = {}
    for row, value in enumerate(given := [_plain(value) for value in given]):
        key = tuple(value) if isinstance(value, dict) else type(value)
        alike.setdefault((key, getattr(value, "tzinfo", None)), []).append(row)
    parts = [(np.array(x), _of_alike([given[row] for row in x], depth + 1)) for x in alike.values()]
    return parts[0][1] if len(parts) == 1 else scattered(parts, len(given))


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        is_time = value.dtype == np.dtype("datetime64[ns]")  # which would become an integer
        return (value.astype("datetime64[us]") if is_time else value).tolist()
    if isinstance(value, list | tuple | range | pl.Series):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=lambda x: (type(x).__name__, x))  # alike on all ranks
    if isinstance(value, Mapping) and all(isinstance(x, str) and TAG not in x for x in value):
        return dict(value)
    if not isinstance(value, (int, *SCALARS)):
        raise InputError(
            "a value is a number, text, a date, a list, or a dict whose keys are text; not "
            + type(value).__name__
        )
    return value


def _of_alike(given: list[Any], depth: int) -> pl.Series:
    if isinstance(first := given[0], list):
        inner = of_python([item for some in given for item in some], depth)
        return lists(inner, np.array([len(some) for some in given]))
    if isinstance(first, dict):
        return record({x: of_python([y[x] for y in given], depth) for x in first}, len(given))
    if isinstance(first, int) and not isinstance(first, bool):
        if min(given) < -(2**63) or max(given) >= 2**64:
            raise InputError(f"{max(given, key=abs)} does not fit an integer of 64 bits")
        return pl.Series(given, dtype=pl.Int64 if max(given) < 2**63 else pl.Int128)
    return pl.Series(given)
