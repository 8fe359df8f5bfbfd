"""Rows as they were read, and the rows that could not be."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph.data import LINE_BITS, ORIGIN, Schema
from bsp.kernels.types import Array, Keys
from bsp.partition.comm import Comm
from bsp.words import counted


@dataclass
class Batch:
    """Consecutive rows of one file."""

    table: pl.DataFrame
    file: int
    first_line: int
    lines: Array | None = None  # each row's distance from the first line, if not 0, 1, 2...
    typed: bool = False  # else the columns hold integers or text, yet to be typed
    decimal_comma: bool = False
    declared: dict[str, str] = field(default_factory=dict)

    def origins(self) -> Keys:
        lines = np.arange(self.table.height) if self.lines is None else self.lines
        return lines.astype(np.int64) + origin(self.file, self.first_line)

    def keep(self, flags: Array) -> None:
        self.lines = np.flatnonzero(flags) if self.lines is None else self.lines[flags]
        self.table = self.table.filter(flags)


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

    def settle(self, comm: Comm, schema: Schema, skip: bool) -> int:
        """Collective. Raise the first fault; or if told to skip, warn and return their number."""
        stoppers = [fault for fault in self.found if fault.fatal or not skip]
        mine = min(stoppers, default=None), min(self.found, default=None)
        stops, skips = (
            [fault for fault in c if fault] for c in zip(*comm.gather(mine), strict=True)
        )
        if stops:
            raise InputError(f"{schema.place(min(stops).origin)}: {min(stops).cause}")
        if rows := comm.total(sum(fault.rows for fault in self.found)):
            first = f"{schema.place(min(skips).origin)}: {min(skips).cause}"
            comm.warn(f"skipped {counted(rows, 'bad row')}; the first is {first}")
        return rows
