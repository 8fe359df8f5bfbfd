"""A cuboid's occupied cells: keys with each dimension's code packed in, and parts of measures.

All cuboids of a cube share one packing, so a roll-up is a mask and a reduce.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np
import polars as pl

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, ids, parallel
from bsp.kernels.types import Keys
from bsp.partition.exchange.shuffle import gathered, shuffle
from bsp.partition.runtime.comm import Comm
from bsp.tables import pieces
from bsp.tables.grouping import Groups, paired, unpaired
from bsp.tables.measures import merged_parts

WORD_BITS = 63  # so that a word is never negative, and words sort as the codes do
DENSE = 2  # up to so many pairs of keys for each cell, every pair has a counter and needs no hash
ENDS = {"vertices": ("s",), "edges": ("s", "t")}  # a cell's key, or its source's and its target's

Choice = int  # a set of dimensions, one a bit


def members(choice: Choice) -> Iterator[int]:
    return (place for place in range(choice.bit_length()) if choice >> place & 1)


@dataclass(frozen=True)
class Packing:
    """A dimension with n values has the codes 0 to n, of which n is null. The first is highest."""

    sizes: tuple[int, ...]

    @cached_property
    def fields(self) -> list[tuple[int, int, int]]:
        """Each dimension's word, its shift, and its width."""
        words: list[list[int]] = [[]]
        for width in (size.bit_length() for size in self.sizes):
            if sum(words[-1]) + width > WORD_BITS:
                words.append([])
            words[-1].append(width)
        return [
            (word, sum(widths[place + 1 :]), width)
            for word, widths in enumerate(words)
            for place, width in enumerate(widths)
        ]

    @property
    def words(self) -> int:
        return self.fields[-1][0] + 1

    def names(self, *ends: str) -> list[str]:
        return [f"{end}{word}" for end in ends for word in range(self.words)]

    def pack(self, codes: Sequence[Keys], end: str) -> list[pl.Series]:
        def word_of(number: int, *some: Keys) -> Keys:
            pairs = zip(self.fields, some, strict=True)
            return sum(code << shift for (word, shift, _), code in pairs if word == number)  # type: ignore[return-value]

        words = (parallel.elementwise(partial(word_of, n), *codes) for n in range(self.words))
        return [*map(pl.Series, self.names(end), words)]

    def codes(self, cells: pl.DataFrame, end: str, dimension: int) -> Keys:
        word, shift, width = self.fields[dimension]
        words = pieces.numbers(cells[f"{end}{word}"])
        return parallel.elementwise(lambda some: (some >> shift) & ((1 << width) - 1), words)

    def masked(self, cells: pl.DataFrame, choices: dict[str, Choice]) -> pl.DataFrame:
        """The cells with only the chosen dimensions left in the key of each end."""
        masks = dict.fromkeys(self.names(*choices), 0)
        for end, choice in choices.items():
            for word, shift, width in (self.fields[dimension] for dimension in members(choice)):
                masks[f"{end}{word}"] |= (1 << width) - 1 << shift
        return _with_keys(cells, [pl.col(name) & mask for name, mask in masks.items()])

    def turned(self, cells: pl.DataFrame, where: pl.Expr | bool = True) -> pl.DataFrame:
        """The cells of edges, with their ends swapped."""
        pairs = zip(self.names("s", "t"), self.names("t", "s"), strict=True)
        return _with_keys(cells, [pl.when(where).then(b).otherwise(a).alias(a) for a, b in pairs])

    def from_the_smaller(self, cells: pl.DataFrame) -> pl.DataFrame:
        falling = pl.lit(False)
        for word in reversed(range(self.words)):
            source, target = pl.col(f"s{word}"), pl.col(f"t{word}")
            falling = (source > target) | ((source == target) & falling)
        return self.turned(cells, falling)

    def possible(self, choice: Choice) -> float:
        return float(np.prod([self.sizes[dimension] + 1.0 for dimension in members(choice)]))


def _with_keys(cells: pl.DataFrame, keys: list[pl.Expr]) -> pl.DataFrame:
    parts = threads.each(lambda rows: cells[rows].select(keys), pieces.cut(cells.height))
    return cells.with_columns(map(pieces.rechunked, pl.concat(parts)))


def reduced(comm: Comm, cells: pl.DataFrame, keys: list[str], is_sparse: bool) -> pl.DataFrame:
    """Collective. One cell for each key. If few keys repeat, they are not merged before sending."""
    if comm.size > 1:
        cells = cells if is_sparse else _folded(cells, keys)
        mixed = parallel.elementwise(_mixed, *(pieces.numbers(cells[name]) for name in keys))
        cells = shuffle(comm, cells, ids.owners(mixed, comm.size))
    return _folded(cells, keys)


def _mixed(*words: Keys) -> Keys:
    return reduce(lambda mixed, word: ids.hashed(mixed, 0).view(np.int64) ^ word, words)


def groups_of(words: list[pl.Series]) -> Groups:
    """Words are joined while they fit 63 bits, without the low bits that all of them lack."""
    joined: list[Keys] = []
    room = 0
    for word in map(pieces.numbers, words):
        used = int(np.bitwise_or.reduce(parallel.sliced(np.bitwise_or.reduce, word)))
        shift = max((used & -used).bit_length() - 1, 0)
        width = used.bit_length() - shift
        high = [joined.pop()] if joined and width <= room else []
        if high or shift:
            word = parallel.elementwise(partial(_appended, width, shift), word, *high)
        joined, room = [*joined, word], (room if high else WORD_BITS) - width
    return Groups.by([pl.Series(word) for word in joined], len(words[0]))


def _appended(width: int, shift: int, low: Keys, high: Keys | int = 0) -> Keys:
    return high << width | low >> shift


def _folded(cells: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    words, parts = [pieces.rechunked(cells[name]) for name in keys], cells[:, len(keys) :]
    if len(words) == 2:
        (first, a), (second, b) = (arrays.numbered(word.to_numpy()) for word in words)
        if (size := len(first) * len(second)) <= min(DENSE * cells.height, 2**32 - 1):
            totals = merged_parts(Groups(paired(a, b, len(second), np.uint32), size), parts)
            used = arrays.where(pieces.computed(totals[0], lambda counts: counts > 0))
            ends = map(arrays.take, (first.keys(), second.keys()), unpaired(used, len(second)))
            return pl.DataFrame([*map(pl.Series, keys, ends), *(gathered(x, used) for x in totals)])
    groups = groups_of(words)
    if groups.size == cells.height:
        return pl.DataFrame([*words, *map(pieces.rechunked, parts)])
    return pl.DataFrame([*groups.keys(words), *merged_parts(groups, parts)])
