"""Strings that lie end to end, as the kernels take them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.text import arrow, strings
from bsp.kernels.text.interning import Sharded, StringTable, hashes
from bsp.kernels.types import Array, Locals, Offsets

ROUND_PIECES = 32  # of columns, which are copied at once to be numbered
MOST_SHARDS = 64
SAMPLES = 32  # for each bucket of a sort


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
        column = column.alias("")  # Arrow takes no hidden name
        filled = column.fill_null("") if column.has_nulls() else column
        return cls(*arrow.flattened(filled.rechunk()))

    def series(self) -> pl.Series:
        """Raises Polars' ComputeError if a string is not UTF-8."""
        return pl.Series(arrow.Binaries(self.text, self.starts)).cast(pl.String)

    def lengths(self) -> Offsets:
        return np.diff(self.starts)

    def are_empty(self) -> Array:
        return np.equal(self.starts[1:], self.starts[:-1])

    def part(self, rows: slice) -> "Strings":
        return Strings(self.text, self.starts[rows.start : rows.stop + 1])

    def take(self, places: Locals) -> "Strings":
        return _taken(strings.Interleaved([(self.text, self.starts)]), places)

    def sort_order(self) -> Locals:
        """Stable. A sample gives the bounds of buckets, which are sorted side by side."""
        if (count := _piece_count(len(self))) == 1:
            return strings.sort_order(self.text, self.starts)
        drawn = np.random.default_rng(0).integers(len(self), size=SAMPLES * count, dtype=np.uint32)
        sample = self.take(drawn)
        cuts = strings.sort_order(sample.text, sample.starts)[SAMPLES::SAMPLES].copy()
        buckets = CountingSort(self.locate(sample.take(cuts)), count)
        order, bounds = buckets.order(), buckets.starts
        source = strings.Interleaved([(self.text, self.starts)])

        def sort(places: Locals) -> None:
            places[:] = arrays.take(places, strings.sort_order(*source.take(places)))

        threads.each(sort, [order[start:stop] for start, stop in pairwise(bounds.tolist())])
        return order

    def sample(self, stride: int, salt: int) -> "Strings":
        """About one in `stride`, and the same ones whatever their order."""

        def is_drawn(rows: slice) -> Array:
            return np.equal(hashes(self.text, self.part(rows).starts, salt) % stride, 0)

        return self.take(arrays.where(parallel.generated(is_drawn, len(self), bool)))

    def locate(self, cuts: "Strings") -> Locals:
        """For each string, how many of the sorted cuts are no greater."""
        return parallel.generated(
            lambda rows: strings.locate(self.text, self.part(rows).starts, cuts.text, cuts.starts),
            len(self),
            np.uint32,
        )


def _piece_count(strings: int) -> int:
    """Strings are grouped or copied to be shared out, and a lone thread is spared that."""
    return threads.piece_count(strings, MOST_SHARDS) if threads.count > 1 else 1


def _taken(source: strings.Interleaved, places: Locals) -> Strings:
    if len(pieces := threads.cut(len(places), most=_piece_count(len(places)))) == 1:
        return Strings(*source.take(places))
    parts = threads.each(lambda rows: source.take(places[rows]), pieces)
    firsts = np.cumsum([0, *(len(text) for text, _ in parts)])
    joined = Strings(np.empty(firsts[-1], np.uint8), np.zeros(len(places) + 1, np.int64))

    def join(n: int) -> None:
        joined.text[firsts[n] : firsts[n + 1]], starts = parts[n]
        np.add(starts[1:], firsts[n], out=joined.starts[1:][pieces[n]])

    threads.each(join, range(len(parts)))
    return joined


class Interner:
    """Holds each distinct string once, under a number below its `len`.

    By default the numbers are 0, 1, 2... in the order of first appearance. Where many strings are
    `expected`, counting repeats, the threads share the work. The numbers then have gaps, and no
    result may depend on their order.
    """

    def __init__(self, expected: int = 0) -> None:
        self._bits = _piece_count(expected).bit_length() - 1
        self._seed = int.from_bytes(os.urandom(8))  # so that no file can aim at collisions
        self._tables = [StringTable(n, self._bits, self._seed) for n in range(1 << self._bits)]
        self._held = strings.Interleaved([])
        self._words: dict[str, int] = {}

    def __len__(self) -> int:
        return self._held.count

    @property
    def size(self) -> int:
        """Of the text, in bytes."""
        return self._held.size

    def add(self, columns: Sequence[pl.Series | Strings]) -> list[Locals]:
        """Return the number of each row of each column. A null counts as the empty string."""

        def sharded(piece: tuple[int, slice]) -> Sharded:
            column, rows = columns[piece[0]], piece[1]
            some = column.part(rows) if isinstance(column, Strings) else Strings.of(column[rows])
            return Sharded(some.text, some.starts, self._bits, self._seed)

        def add_round(pieces: list[tuple[int, slice]]) -> None:
            copies, outs = threads.each(sharded, pieces), [numbers[n][rows] for n, rows in pieces]
            threads.each(lambda table: table.add(copies), self._tables)
            threads.each(lambda n: copies[n].write_numbers(outs[n]), range(len(pieces)))

        numbers = [np.empty(len(column), np.uint32) for column in columns]
        pieces = [
            (n, x) for n, own in enumerate(numbers) for x in threads.cut(len(own), 1, 1 << 16)
        ]
        self._held = strings.Interleaved([])  # which would keep the text that the tables outgrow
        for some in threads.cut(len(pieces), threads.PIECE_ITEMS / ROUND_PIECES, len(pieces)):
            add_round(pieces[some])
        self._held = strings.Interleaved([table.strings() for table in self._tables])
        return numbers

    def number_of(self, text: str) -> int:
        if text not in self._words:
            self._words[text] = int(self.add([pl.Series([text])])[0][0])
        return self._words[text]

    def take(self, numbers: Locals) -> Strings:
        return _taken(self._held, numbers)

    def drain(self, numbers: Sequence[Locals]) -> tuple[Locals, Strings]:
        """The distinct ones among these numbers, in order, and their strings. Frees all else.

        Any other strings belong to rows that were dropped.
        """

        def flags_of(group: slice) -> Array:
            flags = np.zeros(len(self), np.uint8)
            for some in pieces[group]:
                arrays.fill(flags, some, 1)
            return np.packbits(flags)

        self._tables.clear()
        pieces = [some[rows] for some in numbers for rows in threads.cut(len(some), 1 / 4)]
        cost = sum(map(len, pieces)) / max(len(pieces), 1)
        flags = np.bitwise_or.reduce(threads.each(flags_of, threads.cut(len(pieces), cost, 16)))
        used = arrays.where(np.unpackbits(flags).view(bool))
        found, self._held = self.take(used), strings.Interleaved([])
        return used, found
