"""Grouping the rows on one rank, and folding columns by group. Nothing here is collective."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from bsp.kernels.primitives import arrays, messages
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Keys, Locals, Offsets
from bsp.tables.columns import nameless

NARROW_TYPES = (pl.Int8, pl.Int16, pl.Int32, pl.UInt8, pl.UInt16, pl.UInt32, pl.Float32)


@dataclass
class Groups:
    """Each row's group, from 0 to `size` - 1. Some groups may have no rows."""

    of_row: Locals
    size: int

    @classmethod
    def one(cls, rows: int) -> "Groups":
        groups = cls(np.zeros(rows, np.uint32), 1)
        groups.counts = np.array([rows])
        return groups

    @classmethod
    def by_keys(cls, keys: Keys) -> "Groups":
        numbering, numbers = arrays.numbered(keys)
        return cls(numbers, len(numbering))

    @classmethod
    def by(cls, columns: list[pl.Series], rows: int) -> "Groups":
        """Rows with equal values form a group, and so do nulls."""
        if not columns:
            return cls(np.zeros(rows, np.uint32), min(rows, 1))
        return cls.by_keys(_as_keys(columns[0])).split(columns[1:])

    def split(self, columns: list[pl.Series]) -> "Groups":
        """These groups, divided further by the columns."""
        groups = self
        for column in columns:
            finer = Groups.by_keys(_as_keys(column))
            pairs = groups.of_row.astype(np.uint64) * np.uint64(finer.size) + finer.of_row
            groups = Groups.by_keys(pairs.view(np.int64))
        return groups

    @cached_property
    def counts(self) -> Offsets:
        return arrays.count(self.of_row, self.size)

    @cached_property
    def members(self) -> Locals:
        """One row of each group."""
        rows = np.zeros(self.size, np.uint32)
        arrays.put(arrays.positions(len(self.of_row)), self.of_row, rows)
        return rows

    def lists(self, column: pl.Series) -> pl.Series:
        """Each group's values as a list. The rows are in the order of their groups."""
        return lists(column, arrays.starts_of(self.counts))

    def count(self, column: pl.Series) -> Offsets:
        """How many values of each group are not null."""
        if not column.has_nulls():
            return self.counts
        return arrays.count(self.of_row[nameless(column).is_not_null().to_numpy()], self.size)

    def fold(self, column: pl.Series, combiner: Combiner) -> pl.Series:
        """Each group's sum, minimum or maximum. Of no values, a sum is 0 and the others null."""
        # One name on every path, since ranks may take different ones and then exchange.
        column, function = column.alias("value"), combiner.name.lower()
        if self.size == 1 and not column.dtype.is_float():
            return column.to_frame().select(getattr(pl.first(), function)()).to_series()
        if column.dtype in NARROW_TYPES:
            wide = column.cast(pl.Int64 if column.dtype.is_integer() else pl.Float64)
            return self.fold(wide, combiner).cast(column.dtype)
        if column.dtype not in (pl.Int64, pl.Float64):
            table = pl.DataFrame({"group": self.of_row, "value": column})
            folded = table.group_by("group").agg(getattr(pl.col("value"), function)())
            every = pl.DataFrame({"group": arrays.positions(self.size)})
            return every.join(folded, "group", "left", maintain_order="left")["value"]
        if combiner is not Combiner.SUM and column.dtype == pl.Float64 and column.is_nan().any():
            numbers = self.fold(column.fill_nan(None), combiner)  # NaN only if there is no other
            return numbers.set(numbers.is_null() & pl.Series(self.count(column) > 0), np.nan)
        dtype = np.dtype(np.int64 if column.dtype == pl.Int64 else np.float64)
        identity = combiner.identity(dtype)
        totals = np.full(self.size, identity, dtype)
        messages.combine(column.fill_null(identity).to_numpy(), self.of_row, combiner, totals)
        if combiner is Combiner.SUM or (counts := self.count(column)).all():
            return pl.Series("value", totals)
        return pl.Series("value", totals).set(pl.Series(counts == 0), None)


def lists(column: pl.Series, offsets: Offsets) -> pl.Series:
    """The runs between the offsets, without a copy. Polars has no call for that."""
    from arro3.core import Array, list_array

    values = Array.from_arrow(column.alias("value").rechunk())
    return pl.Series(list_array(Array.from_numpy(offsets), values)).cast(pl.List(column.dtype))


def _as_keys(column: pl.Series) -> Keys:
    """Integers that are equal where the values are."""
    column = nameless(column)
    if column.dtype == pl.String:
        column = column.cast(pl.Categorical(pl.Categories.random())).to_physical()
    elif column.dtype in (pl.Boolean, pl.Null) or column.dtype.is_temporal():
        column = column.to_physical().cast(pl.Int64)
    elif not column.dtype.is_integer() or column.dtype in (pl.UInt64, pl.Int128):
        column = column.rank("dense")
    if column.has_nulls():
        smallest = column.cast(pl.Int64).min()
        if smallest == -(2**63):
            return _as_keys(column.rank("dense"))
        column = column.cast(pl.Int64).fill_null(int(smallest or 0) - 1)  # type: ignore[arg-type]
    return column.cast(pl.Int64).to_numpy()
