"""A series' methods run on one thread. These cut it into pieces. Nothing here is collective."""

from collections.abc import Callable
from typing import Any, TypeVar

import polars as pl

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.types import Array
from bsp.partition.exchange.shuffle import as_array, is_plain

MOST_PIECES = 24
R = TypeVar("R")
Method = Callable[[pl.Series], pl.Series]


def cut(length: int, most: int = MOST_PIECES) -> list[slice]:
    """Few and large pieces, since a call of Polars holds the interpreter's lock for a while."""
    return threads.cut(length, 0.5, min(most, MOST_PIECES))


def each(column: pl.Series, work: Callable[[pl.Series], R]) -> list[R]:
    nameless = column.alias("value")
    return threads.each(lambda rows: work(nameless[rows]), cut(len(column)))


def mapped(column: pl.Series, method: Method) -> pl.Series:
    """What the method makes of each piece, in their order and under the column's name."""
    return pl.concat(each(column, method)).alias(column.name)


def computed(column: pl.Series, method: Method) -> Array:
    """The same as an array, for a method that gives a number or a flag for each row."""
    return parallel.concatenate(each(column, lambda some: method(some).to_numpy()))


def numbers(column: pl.Series, dtype: Any = pl.Int64, null: float = 0) -> Array:
    """The values as an array, with this number for a null. Copies only if it must."""
    if column.dtype == dtype and is_plain(column):
        return as_array(column)
    if column.has_nulls():
        return computed(column, lambda some: some.cast(dtype).fill_null(null))
    return computed(column, lambda some: some.cast(dtype))


def cast(column: pl.Series, dtype: Any) -> pl.Series:
    return column if column.dtype == dtype else mapped(column, lambda some: some.cast(dtype))


def rechunked(column: pl.Series) -> pl.Series:
    if is_plain(column) and column.n_chunks() > 1:
        return pl.Series(column.name, as_array(column))
    return column.rechunk()


def filtered(table: pl.DataFrame, flags: Array) -> pl.DataFrame:
    def kept(column: pl.Series) -> pl.Series:
        if is_plain(column):
            return pl.Series(column.name, arrays.compress(as_array(column), flags))
        return pl.concat(threads.each(lambda x: column[x].filter(flags[x]), cut(len(flags))))

    return pl.DataFrame([*map(kept, table)])


def extremes(column: pl.Series) -> list[Any]:
    """A few of the values, among which are the smallest and the largest. No null is."""
    found = each(column, lambda some: (some.min(), some.max()))
    return [value for pair in found for value in pair if value is not None]
