"""Sorting rows, on one rank and across all."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import polars as pl

from bsp.kernels import threads
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.indexing import locate
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.exchange.shuffle import gathered, gathered_rows, shuffle
from bsp.partition.exchange.strings import Strings
from bsp.partition.runtime import memory
from bsp.partition.runtime.comm import Comm

SAMPLES = 256  # for each range of a sort
MOST_RANGES = 32  # on one rank
NUMBERS = (pl.Int64, pl.Int32, pl.UInt32, pl.Float64)


def ranges_of(
    comm: Comm, values: pl.Series, ranges: int, ties: Callable[[], list[pl.Series]] = list
) -> Locals:
    """For each value, which of so many ranges of like size it lies in.

    A value that fills half a range is cut by the columns from `ties`, which is collective.
    """
    places = sample_places(comm, len(values), ranges)
    sample = pl.concat(comm.gather(values.gather(places))).sort()
    at = cut_places(len(sample), ranges)
    numbers = _located(sample.gather(at), values)
    half = len(sample) // (2 * ranges) + 1
    common = sample[half:].filter(sample[half:] == sample[:-half]).unique()
    if len(common) and (others := ties()):
        table = _side_by_side([values, *others])
        rows = pl.concat(comm.gather(table[places]))
        cuts = rows[sort_order(rows.get_columns())[at]]
        is_common = pl.first().is_in(common.implode())
        tied = arrays.where(table.select(is_common).to_series().to_numpy())
        numbers[tied] = _cuts_before(cuts, gathered_rows(table, tied))
    return numbers


def sample_places(comm: Comm, rows: int, ranges: int) -> Array:
    """Which of this rank's rows go into the sample from which so many ranges are cut."""
    stride = max(1, comm.total(rows) // (SAMPLES * ranges))
    # Random places: a regular stride could fall in step with a pattern in the data.
    return np.random.default_rng(0).integers(rows or 1, size=-(-rows // stride))


def cut_places(samples: int, ranges: int) -> Array:
    """Where in the sorted sample each range after the first begins. Not collective."""
    return np.arange(1, ranges if samples else 1) * samples // ranges


def _located(cuts: pl.Series, values: pl.Series) -> Locals:
    """For each value, how many of the sorted cuts are no greater."""
    numbers = np.empty(len(values), np.uint32)
    starts = np.r_[0, _as_keys(cuts)] if _is_plain(values) and _is_plain(cuts) else None

    def find(rows: slice) -> None:
        if starts is None:
            numbers[rows] = cuts.search_sorted(values[rows], "right").to_numpy()
        else:
            numbers[rows] = locate(starts, _as_keys(values[rows]))

    threads.each(find, threads.cut(len(values), 0.5))
    return numbers


def _cuts_before(cuts: pl.DataFrame, rows: pl.DataFrame) -> Array:
    both = pl.concat([cuts, rows], rechunk=True)
    order = sort_order(list(both))
    counts = np.empty(both.height, np.uint32)
    arrays.put((order < cuts.height).cumsum(dtype=np.uint32), order, counts)
    return counts[cuts.height :]


def sort(comm: Comm, table: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    """Sort across ranks, so that rank 0 has the first rows. by[0] has keys or strings."""
    memory.require(comm, int(table.estimated_size()) + 24 * table.height, "sorting the rows")
    if comm.size > 1:
        homes = ranges_of(comm, table[by[0]], comm.size, lambda: [table[x] for x in by[1:]])
        table = shuffle(comm, table, homes)
    return gathered_rows(table, sort_order([table[name] for name in by]))


def sort_order(columns: list[pl.Series]) -> Locals:
    """The rows in ascending order of the columns, with nulls last. Stable, and not collective.

    A sample sort: the first column is cut into ranges, and the threads sort a range each.
    """
    first, length = columns[0], len(columns[0])
    if not _is_plain(first):
        return _compared(columns)
    columns = [column.rechunk() for column in columns]
    if (count := threads.piece_count(length, MOST_RANGES)) == 1:
        return _sorted(columns, arrays.positions(length))
    if all(threads.each(lambda x: _rises(first[x.start : x.stop + 1]), threads.cut(length))):
        return arrays.positions(length)
    sample = first.gather(np.random.default_rng(0).integers(length, size=SAMPLES * count)).sort()
    cuts = sample.gather(cut_places(len(sample), count))
    # A value that fills a range gets one to itself, so that the next column can cut it further.
    common = _as_keys(cuts.filter(cuts.is_duplicated()))
    bounds = np.unique(np.r_[_as_keys(cuts), common[common < 2**63 - 1] + 1])
    numbers = _located(pl.Series(bounds), first)
    starts = arrays.starts_of(arrays.count(numbers, len(bounds) + 1))
    order = arrays.group(arrays.positions(length), numbers, starts)
    ranges = [order[start:stop] for start, stop in pairwise(starts)]
    for number in reversed(np.flatnonzero(np.isin(bounds, common)) + 1):
        rows = ranges.pop(number)
        if columns[1:]:
            rows[:] = arrays.take(rows, sort_order([gathered(x, rows) for x in columns[1:]]))
    threads.each(lambda rows: np.copyto(rows, _sorted(columns, rows)), ranges)
    return order


def _sorted(columns: list[pl.Series], order: Locals) -> Locals:
    """These rows, sorted.

    A sort of plain words with the row packed in is several times as fast as any argsort. So numbers
    go as many bits at a time as fit, and each further pass takes only the rows that are still tied.
    """
    rows, tied, runs = order, None, np.zeros(1, np.uint64)  # `rows` stand at `tied` in the order
    for place, column in enumerate(columns if len(order) > 1 else ()):
        if not _is_plain(column):
            rest = [gathered(x, rows) for x in columns[place:]]
            ranked = _compared(rest if tied is None else [pl.Series(runs), *rest])
            return _with_rows(order, tied, arrays.take(rows, ranked))
        keys = _as_keys(gathered(column, rows))
        words = (keys - keys.min()).view(np.uint64)
        bits = int(words.max()).bit_length()
        while bits:
            row_bits = (len(rows) - 1).bit_length()
            taken = min(bits, 64 - row_bits - int(runs[-1]).bit_length())
            bits -= taken
            packed = words >> bits
            packed |= runs << taken
            packed <<= row_bits
            packed |= arrays.positions(len(rows))
            packed.sort()
            ranked = packed.astype(np.uint32) & np.uint32((1 << row_bits) - 1)
            rows = arrays.take(rows, ranked)
            order = _with_rows(order, tied, rows)
            if not bits and place + 1 == len(columns):
                return order
            packed >>= row_bits
            is_new = np.r_[True, packed[1:] != packed[:-1], True]
            if not len(stay := arrays.where(~(is_new[:-1] & is_new[1:]))):
                return order
            rows, runs = arrays.take(rows, stay), arrays.take(is_new, stay).cumsum(dtype=np.uint64)
            tied, runs = stay if tied is None else arrays.take(tied, stay), runs - np.uint64(1)
            if bits:
                words = arrays.take(words, arrays.take(ranked, stay)) & np.uint64((1 << bits) - 1)
    return order


def _with_rows(order: Locals, tied: Locals | None, rows: Locals) -> Locals:
    if tied is None:
        return rows
    arrays.put(rows, tied, order)
    return order


def _is_plain(column: pl.Series) -> bool:
    return column.dtype in NUMBERS and not column.has_nulls()


def _as_keys(column: pl.Series) -> Keys:
    """Integers in the order of these plain numbers."""
    numbers = column.to_numpy()
    if column.dtype == pl.Float64:
        numbers = np.where(np.isnan(numbers), np.nan, numbers + 0.0).view(np.int64)  # one zero
        numbers ^= (numbers >> 63) & np.int64(2**63 - 1)
    return numbers.astype(np.int64, copy=False)


def _rises(column: pl.Series) -> bool:
    keys = _as_keys(column)
    return bool((keys[1:] > keys[:-1]).all())


def _side_by_side(columns: list[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({str(place): column for place, column in enumerate(columns)})


def _compared(columns: list[pl.Series]) -> Locals:
    if len(columns) == 1 and columns[0].dtype == pl.String and not columns[0].has_nulls():
        return Strings.of(columns[0]).sort_order()
    table = _side_by_side(columns)
    order = pl.arg_sort_by(table.columns, nulls_last=True, maintain_order=True)
    return table.select(order).to_series().to_numpy()
