"""Columns of arrays, lists and records: their items, and their text."""

import json
from typing import Any

import numpy as np
import polars as pl

from bsp.kernels.primitives import arrays
from bsp.kernels.types import Offsets
from bsp.tables.columns import as_json
from bsp.tables.grouping import lists

ENDLESS = r"([\[,:]\s*)(-?inf|NaN)\b"  # for which JSON has no words


def items_of(column: pl.Series) -> tuple[Offsets, pl.Series]:
    """The lengths of lists or arrays, of which a null has none, and all their items."""
    column = column.arr.to_list() if column.dtype == pl.Array else column
    lengths = column.list.len().fill_null(0).cast(pl.Int64).to_numpy()
    return lengths, column.explode(empty_as_null=False, keep_nulls=False)


def array_items(column: pl.Series) -> pl.Series:
    """The items of arrays. A null array has null items."""
    dtype: Any = column.dtype
    items = column.explode(empty_as_null=False, keep_nulls=False)
    if not column.has_nulls():
        return items
    is_there = column.is_not_null().to_numpy().repeat(dtype.size)
    return items.gather(pl.Series(is_there.cumsum() - 1).scatter(np.flatnonzero(~is_there), None))


def as_text(column: pl.Series) -> pl.Series:
    """In the manner of JSON, but for `inf` and `NaN`. Any other column stays as it is."""
    if isinstance(column.dtype, pl.Struct):
        texts = pl.repeat("{", len(column), eager=True)
        for number, field in enumerate(column.struct.unnest()):
            texts += f"{',' * bool(number)}{json.dumps(field.name)}:" + _item_text(field)
        texts += "}"
    elif isinstance(column.dtype, pl.List | pl.Array):
        lengths, items = items_of(column)
        texts = "[" + lists(_item_text(items), arrays.starts_of(lengths)).list.join(",") + "]"
    else:
        return column
    return texts.set(column.is_null(), None).alias(column.name)


def _item_text(items: pl.Series) -> pl.Series:
    if items.dtype.is_numeric():
        return items.cast(pl.String).fill_null("null")
    return as_text(items).fill_null("null") if items.dtype.is_nested() else as_json(items)


def from_text(column: pl.Series, dtype: pl.DataType, has_floats: bool) -> pl.Series:
    """The reverse of `as_text`. Each item of `dtype` is a string, for the caller to convert."""
    column = column.str.replace_all(ENDLESS, '${1}"${2}"') if has_floats else column
    return column.str.json_decode(dtype)
