"""Giving each column one type, from all its rows on all ranks."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from bsp.io.assembly.batch import Batch, Faults
from bsp.io.schema import numerals
from bsp.partition.runtime.comm import Comm
from bsp.tables.columns import common_type, nulls
from bsp.tables.ids import INTEGER, integer_type

PADDED = r"^[-+]?0[0-9]"  # a code such as 007, which would not survive as a number
DECLARED_TYPES = {"integer": pl.Int64, "float": pl.Float64, "boolean": pl.Boolean}
TRUTH = {"true": True, "false": False, "1": True, "0": False}


@dataclass(frozen=True)
class Evidence:
    """What some of a column's values are."""

    text: bool = False
    floats: bool = False
    digits: bool = False  # whether any is a finite number: NA and NAN alone are words
    low: int = 0
    high: int = 0

    @classmethod
    def of_integers(cls, column: pl.Series) -> "Evidence":
        low: Any = column.min()
        high: Any = column.max()
        return cls(digits=low is not None, low=low or 0, high=high or 0)

    def __or__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            self.text or other.text,
            self.floats or other.floats,
            self.digits or other.digits,
            min(self.low, other.low),
            max(self.high, other.high),
        )

    @property
    def dtype(self) -> pl.DataType:
        if self.text or not self.digits:
            return pl.String()
        return pl.Float64() if self.floats else integer_type(self.low, self.high) or pl.String()


def _evidence(column: pl.Series, decimal: str) -> Evidence:
    if column.dtype != pl.String:
        return Evidence.of_integers(column)
    if len(column) > 1000 and _evidence(column.head(100), decimal).text:
        return Evidence(text=True)
    written = numerals.plain(column, decimal).alias("").drop_nulls()
    if written.head(100).str.contains(INTEGER).all() and written.str.contains(INTEGER).all():
        integers = written.cast(pl.Int128, strict=False)
        return Evidence(text=True) if integers.has_nulls() else Evidence.of_integers(integers)
    numbers = written.cast(pl.Float64, strict=False)
    if numbers.has_nulls() or written.str.contains(PADDED).any():
        return Evidence(text=True)
    return Evidence(floats=True, digits=numbers.is_finite().any())


def _converted(column: pl.Series, dtype: pl.DataType, decimal: str) -> pl.Series:
    if decimal and column.dtype == pl.String and dtype != pl.String:
        column = numerals.plain(column, decimal)
    return column.cast(dtype, strict=False)


def settle_properties(
    comm: Comm, batches: list[Batch], names: list[str], faults: Faults
) -> dict[str, pl.DataType]:
    """Collective. Give every batch these columns, each of one type on all ranks."""
    faults.found += numerals.questions(comm, batches, names)
    evidence = dict.fromkeys(names, Evidence())
    fixed: dict[str, set[pl.DataType]] = {name: set() for name in names}
    inferred = set()
    for batch in batches:
        for name in evidence.keys() & batch.table.columns:
            if batch.typed or name in batch.declared:
                _apply_declared(batch, name, faults)
                fixed[name].add(batch.table[name].dtype)
            else:
                inferred.add(name)
                if not evidence[name].text:
                    evidence[name] |= _evidence(batch.table[name], batch.decimal)
    for their_evidence, their_fixed, their_inferred in comm.gather((evidence, fixed, inferred)):
        evidence = {name: evidence[name] | their_evidence[name] for name in names}
        fixed = {name: fixed[name] | their_fixed[name] for name in names}
        inferred = inferred | their_inferred
    dtypes = {
        name: common_type(
            name, fixed[name] | ({evidence[name].dtype} if name in inferred else set())
        )
        for name in names
    }
    for batch in batches:
        table = batch.table
        settled = [
            _converted(table[name], dtype, batch.decimal)
            if name in table.columns
            else nulls(name, dtype, table.height)
            for name, dtype in dtypes.items()
        ]
        batch.table = pl.DataFrame([c for c in table if c.name not in dtypes] + settled)
    return dtypes


def _apply_declared(batch: Batch, name: str, faults: Faults) -> None:
    column, kind = batch.table[name], batch.declared.get(name)
    if kind not in DECLARED_TYPES:
        if kind or column.dtype in (pl.Categorical, pl.Enum):
            batch.table = batch.table.with_columns(column.cast(pl.String))
        return
    column = column.alias("")  # Polars would read a name such as ^x$ as a pattern
    given = numerals.plain(column, batch.decimal) if column.dtype == pl.String else column
    if kind == "boolean":
        lower = given.cast(pl.String).str.to_lowercase()
        values = lower.replace_strict(TRUTH, default=None, return_dtype=pl.Boolean)
    else:
        values = given.cast(DECLARED_TYPES[kind], strict=False)
    batch.table = batch.table.with_columns(values.alias(name))
    bad = (values.is_null() & given.is_not_null()).to_numpy()
    faults.reject(batch, bad, lambda row: f"{name} is declared {kind}, but is {column[row]!r}")
