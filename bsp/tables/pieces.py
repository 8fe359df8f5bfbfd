"""A series' methods run on one thread. These cut it into pieces. Nothing here is collective."""

from collections.abc import Callable
from typing import Any

import polars as pl

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.types import Array
from bsp.partition.exchange.shuffle import PLAIN_TYPES

Method = Callable[[pl.Series], pl.Series]


def mapped(column: pl.Series, method: Method) -> pl.Series:
    """What the method makes of each piece, in their order and under the column's name."""
    nameless = column.alias("value")
    parts = threads.each(lambda rows: method(nameless[rows]), threads.cut(len(column), 0.5))
    return pl.concat(parts).alias(column.name)


def as_array(column: pl.Series, method: Method = lambda some: some) -> Array:
    """The same as an array, for a method that gives a number or a flag for each row."""
    nameless = column.alias("value")
    dtype = method(nameless.clear()).to_numpy().dtype
    return parallel.generated(lambda rows: method(nameless[rows]).to_numpy(), len(column), dtype)


def numbers(column: pl.Series, dtype: Any = pl.Int64, null: float = 0) -> Array:
    """The values as an array, with this number for a null. Copies only if it must."""
    if column.dtype == dtype and column.n_chunks() == 1 and not column.has_nulls():
        return column.to_numpy()
    return as_array(column, lambda some: some.cast(dtype).fill_null(null))


def is_plain(column: pl.Series) -> bool:
    return column.dtype in PLAIN_TYPES and not column.has_nulls()


def rechunked(column: pl.Series) -> pl.Series:
    if is_plain(column) and column.n_chunks() > 1:
        return pl.Series(column.name, as_array(column))
    return column.rechunk()


def filtered(column: pl.Series, flags: Array) -> pl.Series:
    if is_plain(column):
        return pl.Series(column.name, arrays.compress(numbers(column, column.dtype), flags))
    return pl.concat(threads.each(lambda x: column[x].filter(flags[x]), threads.cut(len(column))))


def extremes(column: pl.Series) -> pl.Series:
    """A few of the values, among which are the smallest and the largest."""

    def ends(some: pl.Series) -> pl.Series:
        return pl.Series([some.min(), some.max()], dtype=column.dtype)

    return mapped(column, ends).alias("value").drop_nulls()
