"""Sorting rows, on one rank and across all."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import polars as pl

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.primitives.indexing import locate
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.exchange.shuffle import as_array, gathered, gathered_rows, shuffle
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

    def cut_values(samples: list[pl.Series]) -> tuple[pl.Series, pl.Series]:
        sample = pl.concat(samples).sort()
        half = len(sample) // (2 * ranges) + 1
        common = sample[half:].filter(sample[half:] == sample[:-half]).unique()
        return sample.gather(cut_places(len(sample), ranges)), common

    def cut_rows(samples: list[pl.DataFrame]) -> pl.DataFrame:
        rows = pl.concat(samples)
        return rows[sort_order(rows.get_columns())[cut_places(rows.height, ranges)]]

    places = sample_places(comm, len(values), ranges)
    firsts, common = comm.decide(cut_values, values.gather(places))
    numbers = _located(firsts, values)
    if len(common) and (others := ties()):
        table = _side_by_side([values, *others])
        cuts = comm.decide(cut_rows, table[places])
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
    if _is_plain(values) and _is_plain(cuts):
        return locate(np.r_[0, _as_keys(cuts)], _as_keys(values))
    found = threads.each(lambda x: cuts.search_sorted(values[x], "right"), threads.cut(len(values)))
    return pl.concat(found).to_numpy(writable=True)


def _cuts_before(cuts: pl.DataFrame, rows: pl.DataFrame) -> Array:
    both = pl.concat([cuts, rows], rechunk=True)
    order = sort_order(list(both))
    counts = arrays.starts_of(order < cuts.height)
    return arrays.take(counts, arrays.inverse(order)[cuts.height :])


def sort(comm: Comm, table: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    """Sort across ranks, so that rank 0 has the first rows. by[0] has keys or strings."""
    memory.require(comm, int(table.estimated_size()) + 24 * table.height, "sorting the rows")
    if comm.size > 1:
        homes = ranges_of(comm, table[by[0]], comm.size, lambda: [table[x] for x in by[1:]])
        table = shuffle(comm, table, homes)
    return gathered_rows(table, sort_order([table[name] for name in by]))


def sort_order(columns: list[pl.Series]) -> Locals:
    """The rows in ascending order of the columns, with nulls last. Stable, and not collective.

    A sample sort: the first column is cut into ranges, and the threads sort a range each. One
    thread spares itself the cutting, since the order is the same.
    """
    if not _is_plain(columns[0]):
        return _compared(columns)
    keys, rest = _as_keys(columns[0]), [column.rechunk() for column in columns[1:]]
    low, high = arrays.bounds(keys) or (0, 0)
    if not rest and high - low < min(2 * len(keys), 2**32):
        buckets = parallel.generated(lambda rows: keys[rows] - low, len(keys), np.uint32)
        return CountingSort(buckets, high - low + 1).order()
    if (count := threads.piece_count(len(keys), MOST_RANGES)) == 1 or threads.count == 1:
        return _sorted(arrays.positions(len(keys)), keys, rest)
    sample = np.sort(keys[np.random.default_rng(0).integers(len(keys), size=SAMPLES * count)])
    cuts = sample[cut_places(len(sample), count)]
    # A value that fills a range gets one to itself, so that the next column can cut it further.
    common = cuts[1:][cuts[1:] == cuts[:-1]]
    bounds = np.unique(np.r_[cuts, common[common < 2**63 - 1] + 1])
    by_range = CountingSort(locate(np.r_[0, bounds], keys), len(bounds) + 1)
    order, keys = by_range.order(), by_range.sorted(keys)
    ranges = [slice(*ends) for ends in pairwise(by_range.starts.tolist())]
    del by_range
    for number in reversed(np.flatnonzero(np.isin(bounds, common)) + 1):
        rows = order[ranges.pop(number)]
        if rest:
            rows[:] = arrays.take(rows, sort_order([gathered(column, rows) for column in rest]))
    threads.each(lambda at: np.copyto(order[at], _sorted(order[at], keys[at], rest)), ranges)
    return order


def _sorted(order: Locals, keys: Keys, rest: list[pl.Series]) -> Locals:
    """These rows, sorted by a key for each, and then by their values in the columns.

    A sort of plain words with the row packed in is several times as fast as any argsort. So numbers
    go as many bits at a time as fit, and each further pass takes only the rows that are still tied.
    """
    rows, tied, runs = order, None, np.zeros(1, np.uint64)  # `rows` stand at `tied` in the order
    while len(rows) > 1:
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
            if not (bits or rest):
                return order
            packed >>= row_bits
            is_new = np.r_[True, packed[1:] != packed[:-1], True]
            if not len(stay := arrays.where(~(is_new[:-1] & is_new[1:]))):
                return order
            rows, runs = arrays.take(rows, stay), arrays.take(is_new, stay).cumsum(dtype=np.uint64)
            tied, runs = stay if tied is None else arrays.take(tied, stay), runs - np.uint64(1)
            if bits:
                words = arrays.take(words, arrays.take(ranked, stay)) & np.uint64((1 << bits) - 1)
        if not rest or not _is_plain(rest[0]):
            break
        keys, rest = _as_keys(gathered(rest[0], rows)), rest[1:]
    if len(rows) < 2 or not rest:
        return order
    rest = [gathered(column, rows) for column in rest]
    ranked = _compared(rest if tied is None else [pl.Series(runs), *rest])
    return _with_rows(order, tied, arrays.take(rows, ranked))


def _with_rows(order: Locals, tied: Locals | None, rows: Locals) -> Locals:
    if tied is None:
        return rows
    arrays.put(rows, tied, order)
    return order


def _is_plain(column: pl.Series) -> bool:
    return column.dtype in NUMBERS and not column.has_nulls()


def _as_keys(column: pl.Series) -> Keys:
    """Integers in the order of these plain numbers."""
    numbers = as_array(column)
    return numbers if column.dtype == pl.Int64 else parallel.elementwise(_widened, numbers)


def _widened(numbers: Array) -> Keys:
    if numbers.dtype == np.float64:
        numbers = np.where(np.isnan(numbers), np.nan, numbers + 0.0).view(np.int64)  # one zero
        numbers ^= (numbers >> 63) & np.int64(2**63 - 1)
    return numbers.astype(np.int64, copy=False)


def _side_by_side(columns: list[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({str(place): column for place, column in enumerate(columns)})


def _compared(columns: list[pl.Series]) -> Locals:
    if len(columns) == 1 and columns[0].dtype == pl.String and not columns[0].has_nulls():
        return Strings.of(columns[0]).sort_order()
    table = _side_by_side(columns)
    order = pl.arg_sort_by(table.columns, nulls_last=True, maintain_order=True)
    return table.select(order).to_series().to_numpy()
