"""Giving each column one type, from all its rows on all ranks."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from bsp.io.assembly.batch import Batch, Faults, examined
from bsp.io.schema import numerals
from bsp.kernels import threads
from bsp.partition.runtime.comm import Comm
from bsp.tables.columns import common_type, nulls
from bsp.tables.ids import INTEGER, integer_type

PADDED = r"^[-+]?0[0-9]"  # a code such as 007, which would not survive as a number
DECLARED_TYPES = {"integer": pl.Int64, "float": pl.Float64, "boolean": pl.Boolean}
TRUTH = {"true": True, "false": False, "1": True, "0": False}


@dataclass(frozen=True)
class TypeEvidence:
    """What some of a column's values are."""

    text: bool = False
    floats: bool = False
    digits: bool = False  # whether any is a finite number: NA and NAN alone are words
    low: int = 0
    high: int = 0
    stated: frozenset[pl.DataType] = frozenset()  # by the files that have types
    is_inferred: bool = True  # whether any file has none

    @classmethod
    def of_integers(cls, column: pl.Series) -> "TypeEvidence":
        low: Any = column.min()
        high: Any = column.max()
        return cls(digits=low is not None, low=low or 0, high=high or 0)

    def __or__(self, other: "TypeEvidence") -> "TypeEvidence":
        return TypeEvidence(
            self.text or other.text,
            self.floats or other.floats,
            self.digits or other.digits,
            min(self.low, other.low),
            max(self.high, other.high),
            self.stated | other.stated,
            self.is_inferred or other.is_inferred,
        )

    @property
    def dtype(self) -> pl.DataType:
        if self.text or not self.digits:
            return pl.String()
        return pl.Float64() if self.floats else integer_type(self.low, self.high) or pl.String()


def _evidence(column: pl.Series, decimal: str) -> TypeEvidence:
    if column.dtype != pl.String:
        return TypeEvidence.of_integers(column)
    if len(column) > 1000 and _evidence(column.head(100), decimal).text:
        return TypeEvidence(text=True)
    written = numerals.plain(column, decimal).alias("").drop_nulls()
    if written.head(100).str.contains(INTEGER).all() and written.str.contains(INTEGER).all():
        integers = written.cast(pl.Int128, strict=False)
        return (
            TypeEvidence(text=True) if integers.has_nulls() else TypeEvidence.of_integers(integers)
        )
    numbers = written.cast(pl.Float64, strict=False)
    if numbers.has_nulls() or written.str.contains(PADDED).any():
        return TypeEvidence(text=True)
    return TypeEvidence(floats=True, digits=numbers.is_finite().any())


def _converted(column: pl.Series, dtype: pl.DataType, decimal: str) -> pl.Series:
    if decimal and column.dtype == pl.String and dtype != pl.String:
        column = numerals.plain(column, decimal)
    return column.cast(dtype, strict=False)


def settle_properties(
    comm: Comm,
    batches: list[Batch],
    names: list[str],
    faults: Faults,
    narrowed: set[str] | None = None,
) -> dict[str, pl.DataType]:
    """Collective. Give every batch these columns, each of one type on all ranks.

    Given `narrowed`, Int64 from text stays Int32 if all fit, and its column's name is added there.
    """

    def examine(batch: Batch) -> dict[str, TypeEvidence]:
        found, own = {}, set(batch.table.columns)
        for name in (name for name in names if name in own):
            if batch.typed or name in batch.declared:
                _apply_declared(batch, name, faults)
                stated = frozenset([batch.table[name].dtype])
                found[name] = TypeEvidence(stated=stated, is_inferred=False)
            else:
                found[name] = _evidence(batch.table[name], batch.decimal)
        return found

    def convert(batch: Batch) -> None:
        table = batch.table.to_dict()
        settled = [
            _converted(table.pop(name), dtype, batch.decimal)
            if name in table
            else nulls(name, dtype, batch.table.height)
            for name, dtype in dtypes.items()
        ]
        batch.table = pl.DataFrame([*table.values(), *settled])

    if not names:
        return {}
    faults.found += numerals.questions(comm, batches, names)
    found = dict.fromkeys(names, TypeEvidence()) | examined(comm, examine, batches)
    dtypes = {x: common_type(x, [*y.stated, *[y.dtype] * y.is_inferred]) for x, y in found.items()}
    for name, x in found.items():
        fits = dtypes[name] == pl.Int64 and not x.stated and -(2**31) <= x.low <= x.high < 2**31
        if fits and narrowed is not None:
            dtypes[name] = pl.Int32()
            narrowed.add(name)
    threads.each(convert, batches)
    return dtypes


def _apply_declared(batch: Batch, name: str, faults: Faults) -> None:
    column, declared = batch.table[name], batch.declared.get(name)
    if declared not in DECLARED_TYPES:
        if declared or column.dtype in (pl.Categorical, pl.Enum):
            batch.table = batch.table.with_columns(column.cast(pl.String))
        return
    column = column.alias("")  # Polars would read a name such as ^x$ as a pattern
    given = numerals.plain(column, batch.decimal) if column.dtype == pl.String else column
    if declared == "boolean":
        lower = given.cast(pl.String).str.to_lowercase()
        values = lower.replace_strict(TRUTH, default=None, return_dtype=pl.Boolean)
    else:
        values = given.cast(DECLARED_TYPES[declared], strict=False)
    batch.table = batch.table.with_columns(values.alias(name))
    bad = (values.is_null() & given.is_not_null()).to_numpy()
    faults.reject(batch, bad, lambda row: f"{name} is declared {declared}, but is {column[row]!r}")
