"""Sorting rows, on one rank and across all."""

import numpy as np
import polars as pl

from bsp.kernels import arrays
from bsp.kernels.indexing import locate
from bsp.kernels.types import Array, Locals
from bsp.partition import memory
from bsp.partition.comm import Comm
from bsp.partition.shuffle import gathered, gathered_rows, shuffle

SAMPLES = 256  # for each range of a sort


def splitters(comm: Comm, values: pl.Series, ranges: int) -> pl.Series:
    """Values that cut all ranks' values into so many ranges of like size."""
    stride = max(1, comm.total(len(values)) // (SAMPLES * ranges))
    # Random places: a regular stride could fall in step with a pattern in the data.
    places = np.random.default_rng(0).integers(len(values) or 1, size=-(-len(values) // stride))
    sample = pl.concat(comm.gather(values.gather(places))).sort()
    return sample.gather(np.arange(1, ranges) * len(sample) // ranges if len(sample) else [])


def ranges_of(comm: Comm, values: pl.Series, ranges: int) -> Locals:
    """For each key or string, which of so many ranges it lies in."""
    cuts = splitters(comm, values, ranges)
    if values.dtype == pl.String:
        return cuts.search_sorted(values, "right").to_numpy()
    return locate(np.r_[0, cuts.to_numpy()], values.to_numpy())


def sort(comm: Comm, table: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    """Sort across ranks, so that rank 0 has the first rows. by[0] has keys or strings."""
    memory.require(comm, int(table.estimated_size()) + 24 * table.height, "sorting the rows")
    if comm.size > 1:
        table = shuffle(comm, table, ranges_of(comm, table[by[0]], comm.size))
    return gathered_rows(table, sort_order([table[name] for name in by]))


def sort_order(columns: list[pl.Series]) -> Locals:
    """The rows in ascending order of the columns, with nulls last. Not collective.

    A sort of plain words with the row packed in is several times as fast as any argsort. So numbers
    go as many bits at a time as fit, and each further pass takes only the rows that are still tied.
    """
    order = arrays.positions(len(columns[0]))
    rows, tied, runs = order, None, np.zeros(1, np.uint64)  # `rows` stand at `tied` in the order
    for place, column in enumerate(columns if len(order) > 1 else ()):
        if (words := _as_words(column if tied is None else gathered(column, rows))) is None:
            rest = [x if tied is None else gathered(x, rows) for x in columns[place:]]
            ranked = _by_polars(rest if tied is None else [pl.Series(runs), *rest])
            return _with_rows(order, tied, arrays.take(rows, ranked))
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
            rows = ranked if tied is None else arrays.take(rows, ranked)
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


def _as_words(column: pl.Series) -> Array | None:
    """Unsigned numbers from 0 in the column's order, if it holds plain numbers."""
    if column.has_nulls() or column.dtype not in (pl.Int64, pl.Int32, pl.UInt32, pl.Float64):
        return None
    numbers = column.to_numpy()
    if column.dtype == pl.Float64:
        numbers = np.where(np.isnan(numbers), np.nan, numbers + 0.0).view(np.int64)  # one zero
        numbers ^= (numbers >> 63) & np.int64(2**63 - 1)
    return np.subtract(numbers, numbers.min(), dtype=np.int64).view(np.uint64)  # type: ignore[no-any-return]


def _by_polars(columns: list[pl.Series]) -> Locals:
    if len(columns) == 1:
        return columns[0].arg_sort(nulls_last=True).to_numpy()
    table = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    return table.select(pl.arg_sort_by(table.columns, nulls_last=True)).to_series().to_numpy()
