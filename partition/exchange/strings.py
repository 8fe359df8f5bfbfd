"""Strings that lie end to end, as the kernels take them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from bsp.kernels.primitives import arrays
from bsp.kernels.text import arrow, strings
from bsp.kernels.text.interning import StringNumbering
from bsp.kernels.types import Array, Locals, Offsets

SLICE_ROWS = 1 << 16  # of a column, which is copied a slice at a time


@dataclass(frozen=True)
class Strings:
    """String i is text[starts[i] : starts[i + 1]]."""

    text: Array
    starts: Offsets

    def __len__(self) -> int:
        return len(self.starts) - 1

    @classmethod
    def of(cls, column: pl.Series) -> "Strings":
        """A null becomes the empty string."""
        filled = column.alias("").fill_null("") if column.has_nulls() else column
        return cls(*arrow.flattened(filled.rechunk()))

    def series(self) -> pl.Series:
        """Raises Polars' ComputeError if a string is not UTF-8."""
        return pl.Series(arrow.Binaries(self.text, self.starts)).cast(pl.String)

    def lengths(self) -> Offsets:
        return np.diff(self.starts)

    def are_empty(self) -> Array:
        return np.equal(self.starts[1:], self.starts[:-1])

    def take(self, places: Locals) -> "Strings":
        return Strings(*strings.take(self.text, self.starts, places))

    def sort_order(self) -> Locals:
        return strings.sort_order(self.text, self.starts)

    def locate(self, cuts: "Strings") -> Locals:
        """For each string, how many of the sorted cuts are no greater."""
        return strings.locate(self.text, self.starts, cuts.text, cuts.starts)


def held_by(numbering: StringNumbering) -> Strings:
    return Strings(*numbering.strings())


def numbers_of(numbering: StringNumbering, column: pl.Series) -> Locals:
    """Add a column of text, and return each row's number. A null counts as the empty string."""
    numbers = np.empty(len(column), np.uint32)
    for start in range(0, len(column), SLICE_ROWS):
        some = Strings.of(column.slice(start, SLICE_ROWS))
        numbers[start : start + SLICE_ROWS] = numbering.add(some.text, some.starts)
    return numbers


def occurring(numbering: StringNumbering, numbers: list[Locals]) -> Locals:
    """The distinct ones among these numbers, in order. Others belong to rows that were dropped."""
    flags = np.zeros(len(numbering), np.uint8)
    for some in numbers:
        arrays.fill(flags, some, 1)
    return arrays.where(flags)
