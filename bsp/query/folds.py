"""The aggregate functions. Nothing here is collective.

Each is said in terms of *parts*: sums, extremes and lists, which merge over batches and ranks.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.combiners import Combiner
from bsp.query import comparing, lists, values
from bsp.query.functions import FUNCTIONS
from bsp.query.values import MIXED, NUMBERS, Column, kind
from bsp.tables import arithmetic, pieces
from bsp.tables.grouping import Groups

Merge = Callable[[Groups, pl.Series], pl.Series]


def sums(groups: Groups, column: pl.Series) -> pl.Series:
    """Of no values, 0. An integer that outgrows its type is an error."""
    if not len(column):
        return pl.Series(np.zeros(groups.size, np.int64)).cast(column.dtype)
    if column.dtype == pl.Int64:
        largest = max(map(abs, pieces.extremes(column)), default=0)
        if largest * len(column) >= 2**63:
            wide = sums(groups, column.cast(pl.Int128))
            if (lost := wide.filter(wide.cast(pl.Int64, strict=False).is_null())).len():
                raise arithmetic.overflow(float(lost[0]), pl.Int64())
            return wide.cast(pl.Int64)
    totals = groups.fold(column, Combiner.SUM).alias("")
    return totals.fill_null(0) if totals.has_nulls() else totals


def _extreme(is_largest: bool) -> Merge:
    def merge(groups: Groups, column: pl.Series) -> pl.Series:
        is_plain = kind(column) == "integer" or (
            column.dtype == pl.Float64 and not math.isnan(column.sum())
        )
        if is_plain and len(column):
            return groups.fold(column, Combiner.MAX if is_largest else Combiner.MIN).alias("")
        rows = arrays.where(values.known(column))
        if kind(column) in ("text", "date", "datetime") and len(rows):
            return groups.fold(column, Combiner.MAX if is_largest else Combiner.MIN).alias("")
        rows = rows[
            comparing.order([comparing.sortable(values.take(column, rows))], [not is_largest])
        ]
        best = np.full(groups.size, -1)
        best[groups.of_row[rows]] = rows  # the last one wins
        return values.take_or_null(column, best)  # type: ignore[no-any-return]

    return merge


def _joined(groups: Groups, column: pl.Series) -> pl.Series:
    lengths, inner = values.items(column)
    return _collected(Groups(groups.of_row.repeat(lengths), groups.size), inner)


def _collected(groups: Groups, column: Column) -> pl.Series:
    order = groups.of_row.argsort(kind="stable").astype(np.uint32)
    return values.lists(values.take(column, order), groups.counts)


def _numbers(name: str, column: Column) -> pl.Series:
    column = values.series(column)
    if kind(column) not in (*NUMBERS, MIXED, "null"):
        raise InputError(f"{name} takes numbers, not {values.named(column)}")
    if kind(column) == MIXED:
        every = values.variants(column)
        if wrong := [x for x in every if kind(x) not in NUMBERS and x.count()]:
            raise InputError(f"{name} takes numbers, not {values.named(wrong[0])}")
        every = [x for x in every if kind(x) in NUMBERS] or [values.nulls(len(column), pl.Int64)]
        return (
            _numbers(name, every[0])
            if len(every) == 1
            else every[0].fill_null(every[1].cast(pl.Float64))
        )
    if kind(column) == "float":
        return column.cast(pl.Float64)
    return column.cast(pl.Int128 if column.dtype in (pl.UInt64, pl.Int128) else pl.Int64)


def _count(groups: Groups, column: Column | None, weights: pl.Series | None) -> pl.Series:
    is_known = None if column is None else values.known(column)
    if weights is not None:
        return sums(groups, weights if is_known is None else values.masked(weights, is_known))
    if is_known is None or is_known.all():
        return pl.Series(groups.counts)
    return pl.Series(arrays.count(groups.of_row[is_known], groups.size))


def _sum(groups: Groups, column: pl.Series, weights: pl.Series | None) -> pl.Series:
    return sums(groups, column if weights is None else FUNCTIONS["*"](column, weights))


def _collect(groups: Groups, column: Column, weights: pl.Series | None) -> pl.Series:
    rows = arrays.where(values.known(column))
    rows = rows if weights is None else rows.repeat(values.numbers(weights)[rows])
    return _collected(Groups(groups.of_row[rows], groups.size), values.take(column, rows))


def _percentile(is_exact: bool, column: pl.Series, share: pl.Series) -> pl.Series:
    if ((share < 0) | (share > 1)).any():
        raise InputError("a percentile lies between 0 and 1")
    ordered, counts = column.list.sort(), values.items(column)[0]
    shares = share.cast(pl.Float64).fill_null(0).to_numpy()
    if is_exact:
        place = np.maximum(np.ceil(shares * counts) - 1, 0)
        return values.masked(lists.item(ordered, pl.Series(place)), values.known(share))
    place = shares * np.maximum(counts - 1, 0)
    low, high = (
        lists.item(ordered, pl.Series(x(place))).cast(pl.Float64) for x in (np.floor, np.ceil)
    )
    between = low + (high - low) * pl.Series(place % 1)
    return values.masked(low.zip_with(low == high, between), values.known(share))


def _deviation(column: pl.Series, lost: int) -> pl.Series:
    found = column.list.sort().list.std(lost).cast(pl.Float64)
    return found.zip_with(lists.lengths(column) > 1, pl.Series(np.zeros(len(column))))


@dataclass(frozen=True)
class Aggregator:
    """`start` gives the parts of a batch's groups from its arguments and weights, each part has a
    way to merge, and `finish` gives the result from the parts."""

    start: Callable[..., list[pl.Series]]
    merges: tuple[Merge, ...]
    finish: Callable[..., pl.Series] = lambda part: part
    arguments: int = 1
    keeps_values: bool = False  # and so gains nothing from weights


def _listing(name: str, finish: Callable[..., pl.Series], arguments: int = 1) -> Aggregator:
    def start(groups: Groups, weights: pl.Series | None, *given: Column) -> list[pl.Series]:
        first, *rest = (_numbers(name, x) for x in given)
        return [_collect(groups, first, weights), *(LARGEST(groups, x) for x in rest)]

    return Aggregator(start, (_joined, LARGEST)[:arguments], finish, arguments, True)


def _mean_parts(groups: Groups, weights: pl.Series | None, column: Column) -> list[pl.Series]:
    numbers = _numbers("avg", column).cast(pl.Float64)
    return [_sum(groups, numbers, weights), _count(groups, numbers, weights)]


SMALLEST, LARGEST = _extreme(False), _extreme(True)
AGGREGATORS = {
    "count": Aggregator(lambda g, w, x=None: [_count(g, x, w)], (sums,)),
    "sum": Aggregator(lambda g, w, x: [_sum(g, _numbers("sum", x), w)], (sums,)),
    "avg": Aggregator(
        _mean_parts,
        (sums, sums),
        lambda x, n: values.masked(FUNCTIONS["/"](x, n), values.numbers(n) != 0),
    ),
    "min": Aggregator(lambda g, _, x: [SMALLEST(g, values.series(x))], (SMALLEST,)),
    "max": Aggregator(lambda g, _, x: [LARGEST(g, values.series(x))], (LARGEST,)),
    "collect": Aggregator(lambda g, w, x: [_collect(g, x, w)], (_joined,), keeps_values=True),
    "percentiledisc": _listing("percentileDisc", lambda *x: _percentile(True, *x), 2),
    "percentilecont": _listing("percentileCont", lambda *x: _percentile(False, *x), 2),
    "stdev": _listing("stDev", lambda x: _deviation(x, 1)),
    "stdevp": _listing("stDevP", lambda x: _deviation(x, 0)),
}
