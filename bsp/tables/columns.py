"""Finding a column by the name or position that a user gives, and putting columns together."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from bsp.errors import InputError, unknown
from bsp.kernels.types import Array, Locals
from bsp.partition.exchange.shuffle import gathered_rows

Column = str | int

HIDDEN = "\0"  # starts the name of each column that bsp keeps for itself

TYPE_NAMES = {
    "integer": {"int", "integer", "long", "short", "byte"},
    "float": {"float", "double", "real"},
    "boolean": {"bool", "boolean"},
    "text": {
        "string",
        "str",
        "text",
        "date",
        "datetime",
        "id",
        "start_id",
        "end_id",
        "label",
        "type",
    },
}


def split_type(header: str) -> tuple[str, str | None]:
    """The name and the declared kind in a header such as `~dist:int`."""
    name, _, suffix = header.strip().rpartition(":")
    suffix = re.sub(r"\(.*\)$", "", suffix.strip().lower())
    kind = next((kind for kind, names in TYPE_NAMES.items() if suffix in names), None)
    if ":" not in header or kind is None:
        return header.strip().lstrip("~"), None
    # An id may be a number whatever it is called, so only the data can tell.
    return name.strip().lstrip("~") or suffix, None if suffix.endswith("id") else kind


def position(column: Column, names: Sequence[str]) -> int | None:
    """A column's place: by its name, else by that in any letter case, else as a number from 1."""
    text = str(column).strip()
    if isinstance(column, str):
        if text in names:
            return names.index(text)
        folded = [name.casefold() for name in names]
        if (wanted := split_type(text)[0].casefold()) in folded:
            return folded.index(wanted)
    return int(text) - 1 if text.isdecimal() and 0 < int(text) <= len(names) else None


def find(column: Column, names: Sequence[str], kind: str = "column") -> str:
    """The name of a column, or an error that lists them."""
    if (place := position(column, names)) is None:
        raise unknown(kind, column, names)
    return names[place]


def listed(columns: Column | Iterable[Column] | None) -> list[Column]:
    if columns is None:
        return []
    return [columns] if isinstance(columns, str | int) else list(columns)


def unused(name: str, taken: Iterable[str]) -> str:
    """The name, or if it is taken, the first free one of name_2, name_3..."""
    taken, candidate, number = set(taken), name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def without(table: pl.DataFrame, *names: str) -> pl.DataFrame:
    """The other columns. Unlike `drop`, this never reads a user's name as a pattern."""
    return pl.DataFrame([column for column in table if column.name not in names])


def nameless(column: pl.Series) -> pl.Series:
    """Many methods of a series read its name as a pattern, if it looks like `^x$`."""
    return column.alias("value")


def visible(table: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([column for column in table if not column.name.startswith(HIDDEN)])


def common_type(name: str, dtypes: Iterable[pl.DataType]) -> pl.DataType:
    """The type that holds the values of all these."""
    dtypes = sorted(set(dtypes), key=str) or [pl.String()]
    try:
        tables = [pl.DataFrame(schema={"x": dtype}) for dtype in dtypes]
        return pl.concat(tables, how="vertical_relaxed").dtypes[0]
    except pl.exceptions.PolarsError:
        kinds = " and ".join(map(str, dtypes))
        raise InputError(f"the inputs disagree on the type of {name!r}: {kinds}") from None


def exactly(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """In this type, with nulls for what it cannot hold: 1.0 is 1, and 1.5 is no integer."""
    same = values.cast(dtype, strict=False)
    return same.set(same.cast(values.dtype, strict=False).ne_missing(values), None)


def stacked(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """All the rows, with nulls for the columns that a table lacks."""
    names = dict.fromkeys(name for table in tables for name in table.columns)
    dtypes = {n: common_type(n, (t.schema[n] for t in tables if n in t.schema)) for n in names}
    alike = [pl.DataFrame([x.cast(dtypes[x.name]) for x in table]) for table in tables]
    return pl.concat(alike, how="diagonal")


def as_json(column: pl.Series) -> pl.Series:
    """Each value's text. Polars encodes only structs."""
    encoded = column.to_frame("x").to_struct(column.name).struct.json_encode()
    return encoded.str.strip_prefix('{"x":').str.strip_suffix("}")


def nulls(name: str, dtype: pl.DataType, length: int) -> pl.Series:
    return pl.Series(dtype=dtype).clear(length).alias(name)


def padded(table: pl.DataFrame, rows: Locals, known: Array) -> pl.DataFrame:
    """The table's rows, and nulls in place of those that are not flagged as known."""
    if known.all() or not table.width:
        return gathered_rows(table, rows)
    places = np.where(known, rows, np.uint32(table.height))
    blank = pl.DataFrame([nulls(name, dtype, 1) for name, dtype in table.schema.items()])
    return gathered_rows(pl.concat([table, blank]), places)


def updated(table: pl.DataFrame, new: Iterable[pl.Series]) -> pl.DataFrame:
    """With new columns, which replace those of their names. A table of none has no height."""
    return pl.DataFrame({column.name: column for column in (*table, *new)})
