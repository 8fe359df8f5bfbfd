"""Rows as they were read, and the rows that could not be."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph.build import ENDS
from bsp.graph.data import LINE_BITS, ORIGIN, Schema
from bsp.kernels import threads
from bsp.kernels.types import Array, Keys
from bsp.partition.exchange.strings import Interner, Strings
from bsp.partition.runtime.comm import Comm
from bsp.words import counted, option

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
    interner: Interner | None = None  # if the ends are its numbers, in place of strings
    text_ends: dict[str, Strings | pl.Series] = field(default_factory=dict)  # for `intern_ends`

    def column(self, name: str, rows: slice = slice(None)) -> pl.Series:
        """A column as it was written, also if its strings are interned."""
        column = self.table[name][rows]
        if self.interner is None or name not in ENDS:
            return column
        texts = self.interner.take(column.fill_null(0).to_numpy()).series()
        return with_gaps(texts, column.is_null().to_numpy()).alias(name)

    def origins(self) -> Keys:
        lines = np.arange(self.table.height) if self.lines is None else self.lines
        return lines.astype(np.int64) + origin(self.file, self.first_line)

    def keep(self, flags: Array) -> None:
        self.lines = np.flatnonzero(flags) if self.lines is None else self.lines[flags]
        self.table = self.table.filter(flags)


def cut(batches: Sequence[Batch]) -> list[Batch]:
    """The same rows, in batches that suit the threads. Nothing is copied."""

    def part(batch: Batch, rows: slice) -> Batch:
        if batch.lines is not None:
            return replace(batch, table=batch.table[rows], lines=batch.lines[rows])
        return replace(batch, table=batch.table[rows], first_line=batch.first_line + rows.start)

    total = sum(len(batch.table) for batch in batches)
    step = total // threads.piece_count(total / 2, 64) or 1
    pieces = [threads.cut(len(x.table), most=len(x.table) // step) for x in batches]
    return [part(x, rows) for x, some in zip(batches, pieces, strict=True) for rows in some]


def intern_ends(interner: Interner, batches: list[Batch]) -> list[Batch]:
    """Put numbers for the `text_ends`, so that a string is held once, however many rows have it."""

    def put(n: int) -> None:
        batch, pair = some[n], zip(ENDS, numbers[2 * n : 2 * n + 2], strict=True)
        ends = [with_gaps(x, x == empty).alias(end) for end, x in pair]
        batch.table = pl.DataFrame([*ends, *(x for x in batch.table if x.name not in ENDS)])
        batch.interner, batch.text_ends = interner, {}

    if some := [batch for batch in batches if batch.text_ends]:
        columns = [batch.text_ends[end] for batch in some for end in ENDS]
        numbers, empty = interner.add(columns), interner.number_of("")
        threads.each(put, range(len(some)))
    return batches


def examined(
    comm: Comm, examine: Callable[[Batch], dict[str, Any]], batches: Sequence[Batch]
) -> dict[str, Any]:
    """Collective. For each column, what all ranks' batches show of it, joined by `|`."""

    def joined(findings: Iterable[dict[str, Any]]) -> dict[str, Any]:
        total: dict[str, Any] = {}
        for found in findings:
            total |= {name: total[name] | x if name in total else x for name, x in found.items()}
        return total

    return joined(comm.gather(joined(threads.each(examine, batches))))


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


@dataclass
class Faults:
    """This rank's bad rows. All ranks read on, so that the first is the same on any ranks."""

    found: list[Fault] = field(default_factory=list)  # in any order, since threads add to it

    def add(self, batch: Batch, row: int, cause: str, rows: int = 1, fatal: bool = False) -> None:
        self.found.append(Fault(int(batch.origins()[row]), cause, rows, fatal))

    def reject(self, batch: Batch, bad: Array, cause: Callable[[int], str]) -> None:
        """Drop the flagged rows. `cause` is asked about the first, by its place in the batch."""
        if bad.any():
            self.add(batch, first := int(bad.argmax()), cause(first), int(bad.sum()))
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
        stops, skips = (comm.gather_items(sorted(x)[:1]) for x in (stoppers, self.found))
        rows = comm.total(sum(fault.rows for fault in self.found))
        if stops:
            can_skip = skip is False and not comm.total(any(x.fatal for x in self.found))
            are_few = can_skip and rows <= FEW_BAD_ROWS
            remedy = option("skip_bad_rows", True)
            hint = f". {remedy} would leave out {counted(rows, 'row')}" * are_few
            raise InputError(f"{schema.place(min(stops).origin)}: {min(stops).cause}{hint}")
        if rows:
            first = f"{schema.place(min(skips).origin)}: {min(skips).cause}"
            comm.warn(f"skipped {counted(rows, 'bad row')}; the first is {first}")
        return rows
