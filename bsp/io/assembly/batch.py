"""Rows as they were read, and the rows that could not be."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph.build import ENDS
from bsp.graph.data import LINE_BITS, ORIGIN, Schema
from bsp.kernels.text.interning import StringNumbering
from bsp.kernels.types import Array, Keys
from bsp.partition.exchange.strings import held_by, numbers_of
from bsp.partition.runtime.comm import Comm
from bsp.words import counted

FEW_BAD_ROWS = 10  # more speak of a wrong option, which skipping would hide


@dataclass
class Batch:
    """Consecutive rows of one file."""

    table: pl.DataFrame
    file: int
    first_line: int
    lines: Array | None = None  # each row's distance from the first line, if not 0, 1, 2...
    typed: bool = False  # else the columns hold integers or text, yet to be typed
    decimal: str = ""  # the mark that the user stated, or both if the file may use either
    declared: dict[str, str] = field(default_factory=dict)
    strings: StringNumbering | None = None  # for which the ends stand, where they are UInt32

    def is_numbered(self, name: str) -> bool:
        return self.strings is not None and name in ENDS and self.table[name].dtype == pl.UInt32

    def column(self, name: str, rows: slice = slice(None)) -> pl.Series:
        """A column as it was written, also if its strings are numbered."""
        column = self.table[name][rows]
        if self.strings is None or not self.is_numbered(name):
            return column
        if column.null_count() == len(column):
            return column.cast(pl.String)
        texts = held_by(self.strings).take(column.fill_null(0).to_numpy()).series().alias(name)
        return texts.set(column.is_null(), None) if column.has_nulls() else texts

    def holds(self, name: str, text: str) -> Array:
        """Flags for the rows that have this text in a column."""
        column, value = self.table[name].alias(""), pl.Series([text])
        if self.strings is not None and self.is_numbered(name):
            value = pl.Series(numbers_of(self.strings, value))
        elif column.dtype != pl.String:
            return np.zeros(len(column), bool)
        return column.eq_missing(value).to_numpy()

    def number_ids(self, strings: StringNumbering) -> None:
        """Hold each distinct string of the ends once, in `strings`, however many rows have it."""
        if any(self.table.schema.get(end) != pl.String for end in ENDS):
            return
        self.strings = strings
        for column in self.table[list(ENDS)]:
            is_empty = (column.str.len_bytes() == 0).fill_null(True).to_numpy()
            numbers = with_gaps(numbers_of(strings, column), is_empty)
            self.table = self.table.with_columns(numbers.alias(column.name))

    def origins(self) -> Keys:
        lines = np.arange(self.table.height) if self.lines is None else self.lines
        return lines.astype(np.int64) + origin(self.file, self.first_line)

    def keep(self, flags: Array) -> None:
        self.lines = np.flatnonzero(flags) if self.lines is None else self.lines[flags]
        self.table = self.table.filter(flags)


def with_gaps(values: Array | pl.Series, is_empty: Array) -> pl.Series:
    """A column with nulls for the empty fields."""
    column = pl.Series("", values)
    return column.set(pl.Series(is_empty), None) if is_empty.any() else column


def origin(file: int, line: int) -> int:
    return (file << LINE_BITS) + line


class Fault(NamedTuple):
    origin: int
    cause: str
    rows: int = 1
    fatal: bool = False  # more than a row is in doubt, so it cannot be skipped


class Faults:
    """This rank's bad rows. All ranks read on, so that the first is the same on any ranks."""

    def __init__(self) -> None:
        self.found: list[Fault] = []

    def reject(self, batch: Batch, bad: Array, cause: Callable[[int], str]) -> None:
        """Drop the flagged rows. `cause` is asked about the first, by its place in the batch."""
        if bad.any():
            first = int(bad.argmax())
            self.found.append(Fault(int(batch.origins()[first]), cause(first), int(bad.sum())))
            batch.keep(~bad)

    def without(self, table: pl.DataFrame, is_bad: pl.Expr, cause: pl.Expr) -> pl.DataFrame:
        """`reject`, for a table that has the column ORIGIN."""
        if (bad := table.filter(is_bad)).is_empty():
            return table
        first = bad.sort(ORIGIN).head(1)
        self.found.append(Fault(first[ORIGIN][0], first.select(cause).item()[:300], bad.height))
        return table.remove(is_bad)

    def settle(self, comm: Comm, schema: Schema, skip: bool | None) -> int:
        """Collective. Raise the first fault; or if told to skip, warn and return their number.

        `skip` is None where no option can skip them.
        """
        stoppers = [fault for fault in self.found if fault.fatal or not skip]
        mine = min(stoppers, default=None), min(self.found, default=None)
        stops, skips = (
            [fault for fault in c if fault] for c in zip(*comm.gather(mine), strict=True)
        )
        rows = comm.total(sum(fault.rows for fault in self.found))
        if stops:
            can_skip = skip is False and not comm.total(any(x.fatal for x in self.found))
            is_stray = can_skip and rows <= FEW_BAD_ROWS
            hint = f". --skip-bad-rows would leave out {counted(rows, 'row')}" * is_stray
            raise InputError(f"{schema.place(min(stops).origin)}: {min(stops).cause}{hint}")
        if rows:
            first = f"{schema.place(min(skips).origin)}: {min(skips).cause}"
            comm.warn(f"skipped {counted(rows, 'bad row')}; the first is {first}")
        return rows
