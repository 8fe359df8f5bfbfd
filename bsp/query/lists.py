"""The functions of lists, on their items laid end to end. Nothing here is collective."""

from typing import Any

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.kernels.primitives import arrays
from bsp.kernels.types import Array, Offsets
from bsp.partition.runtime import memory
from bsp.query import comparing, values
from bsp.query.values import LIST, MAP, MIXED, PATH, kind
from bsp.words import sized


def lengths(column: pl.Series) -> pl.Series:
    return (column.arr if column.dtype == pl.Array else column.list).len().cast(pl.Int64)


def require_room(count: float) -> None:
    if (size := int(32 * count)) > memory.UNCHECKED_BYTES and size > (room := memory.available()):
        raise InputError(f"the lists need {sized(size)}, and the host has {sized(room)} free")


def _within(counts: Offsets) -> Offsets:
    """Each item's place in its list."""
    return np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)  # type: ignore[no-any-return]


def _picked(inner: Any, places: Array, counts: Offsets, *given: pl.Series) -> pl.Series:
    """Lists of these items, and null where anything that was given is."""
    whole = values.lists(values.take(inner, places.astype(np.uint32)), counts)
    return values.masked(
        whole, np.logical_and.reduce([values.known(x) | (counts < 0) for x in given])
    )


def of_columns(*columns: values.Column) -> pl.Series:
    height, width = len(columns[0]), len(columns)
    places = np.arange(height * width, dtype=np.uint32).reshape(width, height).T.ravel()
    return values.lists(values.take(values.stacked(columns), places), np.full(height, width))


def joined(a: pl.Series, b: pl.Series) -> pl.Series:
    """A value that is no list counts as a list of itself."""
    sides = (values.items(x if kind(x) == LIST else of_columns(x)) for x in (a, b))
    (first, x), (second, y) = sides
    require_room(len(x) + len(y))
    order = np.concatenate([values.owners_of(first), values.owners_of(second)]).argsort(
        kind="stable"
    )
    listed = [side for side in (a, b) if kind(side) == LIST]
    return _picked(values.stacked([x, y]), order, first + second, *listed)


def item(column: pl.Series, index: pl.Series) -> pl.Series:
    """A negative index counts from the end."""
    (counts, inner), at = values.items(column), values.numbers(index)
    at = np.where(at < 0, at + counts, at)
    is_there = values.known(index) & (at >= 0) & (at < counts)
    return values.take_or_null(inner, np.where(is_there, counts.cumsum() - counts + at, -1))  # type: ignore[no-any-return]


def sliced(column: pl.Series, start: pl.Series, stop: pl.Series) -> pl.Series:
    counts, inner = values.items(column)
    ends = (values.numbers(x) for x in (start, stop))
    low, high = (np.clip(np.where(x < 0, x + counts, x), 0, counts) for x in ends)
    kept = np.maximum(high - low, 0)
    places = (counts.cumsum() - counts + low).repeat(kept) + _within(kept)
    return _picked(inner, places, kept, column, start, stop)


def reversed_(column: pl.Series) -> pl.Series:
    counts, inner = values.items(column)
    return _picked(inner, (counts.cumsum() - 1).repeat(counts) - _within(counts), counts, column)


def distinct(column: pl.Series) -> pl.Series:
    """Each list without its repeats."""
    counts, inner = values.items(column)
    owners = values.owners_of(counts)
    kept = np.sort(comparing.groups([pl.Series(owners), inner], len(inner)).members)
    return _picked(inner, kept, arrays.count(owners[kept], len(counts)), column)


def ranges(first: pl.Series, last: pl.Series, step: pl.Series | None = None) -> pl.Series:
    given = [first, last] if step is None else [first, last, step]
    is_known = np.logical_and.reduce([values.known(x) for x in given])
    low, high = values.numbers(first), values.numbers(last)
    by = np.ones(len(low), np.int64) if step is None else values.numbers(step, 1)
    if not by.all():
        raise InputError("the step of a range cannot be 0")
    require_room((np.maximum((1.0 * high - low) / by, 0) * is_known).sum())
    spans = (pl.Series(high).cast(pl.Int128) - pl.Series(low)) // pl.Series(by)
    counts = (values.numbers(spans.cast(pl.Int64, strict=False), -1) + 1).clip(0) * is_known
    inner = low.repeat(counts) + _within(counts) * by.repeat(counts)
    return values.masked(values.lists(pl.Series(inner), counts), is_known)


def contains(value: pl.Series, among: pl.Series) -> pl.Series:
    """True if an item equals the value, else null if it is unknown whether one does."""
    if kind(among) == MIXED:
        parts = [x for x in values.variants(among) if kind(x) == LIST]
        among = parts[0] if parts else values.nulls(len(among))
    if kind(among) not in (LIST, "null"):
        raise InputError(f"IN takes a list, such as [1, 2], not {values.named(among)}")
    height, inner = len(among) if len(value) == 1 else len(value), values.items(among)[1]
    if len(among) == 1 and len(inner) and kind(value) != "null":
        inner = comparing.like(inner, value.dtype)
        if (found := _hashed(value, inner)) is not None:
            return found | values.nulls(1, pl.Boolean) if inner.has_nulls() else found
    require_room(len(inner) * (height if len(among) == 1 else 1))
    counts, inner = values.items(among := values.repeated(among, height))
    owners = values.owners_of(counts)
    equal = comparing.compared("=", values.take(values.repeated(value, height), owners), inner)
    return values.masked(comparing.any_of(equal, owners, height), values.known(among))


def _hashed(value: pl.Series, inner: pl.Series) -> pl.Series | None:
    """Whether each value is among the same items, unless they are lists or maps."""
    if any(
        kind(x) in (LIST, MAP, PATH) for x in (*values.variants(value), *values.variants(inner))
    ):
        return None
    if value.dtype == inner.dtype and kind(value) in ("integer", "text"):
        return value.is_in(inner.drop_nulls().implode())
    groups = comparing.groups([values.stacked([value, inner])], len(value) + len(inner))
    is_listed = arrays.count(groups.of_row[len(value) :], groups.size) > 0
    is_equal = comparing.compared("=", value, value)  # which NaN is not
    return values.masked(
        pl.Series(is_listed[groups.of_row[: len(value)]]) & is_equal, values.known(value)
    )
