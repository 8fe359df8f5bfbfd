"""Grouping the rows on one rank, and folding columns by group. Nothing here is collective."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from math import isqrt

import numpy as np
import polars as pl

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, ids, messages, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.counting import CountingSort, row_numbers
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.partition.exchange.shuffle import gathered
from bsp.partition.exchange.strings import Interner
from bsp.tables import pieces
from bsp.tables.columns import nameless

MOST_TABLES = 64
NARROW_TYPES = (pl.Int8, pl.Int16, pl.Int32, pl.UInt8, pl.UInt16, pl.UInt32, pl.Float32)


@dataclass
class Groups:
    """Each row's group, from 0 to `size` - 1. Some groups may have no rows."""

    of_row: Locals
    size: int

    @classmethod
    def one(cls, rows: int) -> "Groups":
        groups = cls(arrays.full(rows, 0, np.uint32), 1)
        groups.counts = np.array([rows])
        return groups

    @classmethod
    def by_keys(cls, keys: Keys) -> "Groups":
        """One table would take new keys on one thread, so if most are new, several share them."""
        count = threads.piece_count(len(keys), MOST_TABLES)
        if count == 1 or not _are_many_and_sparse(keys):
            return cls._in_one_table(keys)
        by_table = CountingSort(ids.owners(keys, count), count)
        rows, keys, numbers = (
            by_table.order(),
            by_table.sorted(keys),
            np.empty(len(keys), np.uint32),
        )
        shares = [slice(*ends) for ends in pairwise(by_table.starts)]
        found = threads.each(lambda at: cls._in_one_table(keys[at]), shares)
        firsts = [0, *accumulate(groups.size for groups in found)]

        def place(n: int) -> None:
            arrays.put(found[n].of_row + firsts[n], rows[shares[n]], numbers)

        threads.each(place, range(count))
        return cls(numbers, firsts[-1])

    @classmethod
    def _in_one_table(cls, keys: Array) -> "Groups":
        """Numbered by their first rows, whatever the keys are."""
        numbering, numbers = arrays.numbered(keys)
        return cls(numbers, len(numbering))

    @classmethod
    def by(cls, columns: list[pl.Series], rows: int) -> "Groups":
        """Rows with equal values form a group, and so do nulls."""
        if not columns:
            return cls(np.zeros(rows, np.uint32), min(rows, 1))
        first, *rest = map(nameless, columns)
        if first.dtype != pl.String:
            return cls.by_keys(_as_keys(first)).split(rest)
        if first.has_nulls():  # which the interner takes for empty strings
            rest.append(first.is_null())
        return cls._in_one_table(Interner(len(first)).add([first])[0]).split(rest)

    def split(self, columns: list[pl.Series]) -> "Groups":
        """These groups, divided further by the columns."""
        groups = self
        for finer in (Groups.by([column], len(column)) for column in columns):
            pairs = paired(groups.of_row, finer.of_row, finer.size, np.uint64)
            groups = Groups.by_keys(pairs.view(np.int64))
        return groups

    @cached_property
    def counts(self) -> Offsets:
        return arrays.count(self.of_row, self.size)

    @cached_property
    def members(self) -> Locals:
        """One row of each group."""

        def lasts(rows: slice) -> Locals:
            found = np.zeros(self.size, np.uint32)
            arrays.put(row_numbers(rows), self.of_row[rows], found)
            return found

        most = len(self.of_row) // (8 * self.size + 1)  # since each piece has a whole result
        return reduce(np.maximum, threads.each(lasts, pieces.cut(len(self.of_row), most)))

    def firsts(self, column: pl.Series) -> Locals:
        """The first row of each group whose value is not null, or else one whose value is."""
        is_null, length = pieces.computed(column, pl.Series.is_null), len(column)
        ranks = parallel.generated(lambda x: row_numbers(x) + is_null[x] * 2**32, length, np.int64)
        return self.fold(pl.Series(ranks), Combiner.MIN).to_numpy().astype(np.uint32)

    def keys(self, columns: Iterable[pl.Series]) -> list[pl.Series]:
        """Each group's values of the columns that it was made by."""
        return [gathered(column, self.members) for column in columns]

    def lists(self, column: pl.Series) -> pl.Series:
        """Each group's values as a list. The rows are in the order of their groups."""
        return lists(column, arrays.starts_of(self.counts))

    def count(self, column: pl.Series) -> Offsets:
        """How many values of each group are not null."""
        if not column.has_nulls():
            return self.counts
        known = pieces.computed(column, pl.Series.is_not_null)
        return arrays.count(arrays.compress(self.of_row, known), self.size)

    def fold(self, column: pl.Series, combiner: Combiner) -> pl.Series:
        """Each group's sum, minimum or maximum. Of no values, a sum is 0 and the others null."""
        # One name on every path, since ranks may take different ones and then exchange.
        column, function = column.alias("value"), combiner.name.lower()
        if self.size == 1 and not column.dtype.is_float():
            whole = getattr(pl.first(), function)()
            parts = pieces.mapped(column, lambda some: some.to_frame().select(whole).to_series())
            return parts.to_frame().select(whole).to_series()
        if column.dtype in NARROW_TYPES:
            wide = pieces.cast(column, pl.Int64 if column.dtype.is_integer() else pl.Float64)
            return self.fold(wide, combiner).cast(column.dtype)
        if column.dtype not in (pl.Int64, pl.Float64):
            table = pl.DataFrame({"group": self.of_row, "value": column})
            folded = table.group_by("group").agg(getattr(pl.col("value"), function)())
            every = pl.DataFrame({"group": arrays.positions(self.size)})
            return every.join(folded, "group", "left", maintain_order="left")["value"]
        dtype = np.dtype(np.int64 if column.dtype == pl.Int64 else np.float64)
        values = pieces.numbers(column, column.dtype, identity := combiner.identity(dtype))
        may_meet_nan = combiner is not Combiner.SUM and column.dtype == pl.Float64
        if may_meet_nan and any(parallel.sliced(lambda some: np.isnan(some).any(), values)):
            numbers = self.fold(column.fill_nan(None), combiner)  # NaN only if there is no other
            return numbers.set(numbers.is_null() & pl.Series(self.count(column) > 0), np.nan)
        totals = arrays.full(self.size, identity, dtype)
        messages.combine(values, self.of_row, combiner, totals)
        if combiner is Combiner.SUM or (counts := self.count(column)).all():
            return pl.Series("value", totals)
        return pl.Series("value", totals).set(pl.Series(counts == 0), None)


def _are_many_and_sparse(keys: Keys) -> bool:
    """Whether about an eighth or more are distinct, by how often a sample repeats itself.

    Among m draws from d keys, about m^2 / 2d are repeats.
    """
    sample = np.sort(keys[np.random.default_rng(0).integers(len(keys), size=8 * isqrt(len(keys)))])
    is_sparse = int(sample[-1]) - int(sample[0]) > arrays.DIRECT_SPAN * len(keys)
    return is_sparse and bool(np.count_nonzero(sample[1:] == sample[:-1]) < 256)


def paired(a: Locals, b: Locals, size: int, dtype: type[np.unsignedinteger]) -> Array:
    """For each row, one number that tells two groups, of which the second is below `size`."""
    return parallel.elementwise(lambda x, y: x * dtype(size) + y, a, b)


def unpaired(pairs: Array, size: int) -> list[Locals]:
    """The reverse of `paired`."""
    return [
        parallel.generated(lambda rows, f=part: f(pairs[rows], max(size, 1)), len(pairs), np.uint32)  # type: ignore[misc]
        for part in (np.floor_divide, np.remainder)
    ]


def lists(column: pl.Series, offsets: Offsets) -> pl.Series:
    """The runs between the offsets, without a copy. Polars has no call for that."""
    from arro3 import core

    values = core.Array.from_arrow(pieces.rechunked(column.alias("value")))
    runs = pl.Series(core.list_array(core.Array.from_numpy(offsets), values))
    return runs.cast(pl.List(column.dtype))


def _as_keys(column: pl.Series) -> Keys:
    """Integers that are equal where the values are."""
    if column.dtype in (pl.Boolean, pl.Null) or column.dtype.is_temporal():
        column = pieces.cast(column.to_physical(), pl.Int64)
    elif not column.dtype.is_integer() or column.dtype in (pl.UInt64, pl.Int128):
        column = column.rank("dense")
    smallest = min(pieces.extremes(column), default=0) if column.has_nulls() else 1
    if smallest == -(2**63):
        return _as_keys(column.rank("dense"))
    return pieces.numbers(column, null=smallest - 1)
