"""A cuboid's occupied cells: keys with each dimension's code packed in, and parts of measures.

All cuboids of a cube share one packing, so a roll-up is a mask and a reduce.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from bsp.kernels.primitives import arrays, ids
from bsp.kernels.types import Keys
from bsp.partition.exchange.shuffle import gathered, shuffle
from bsp.partition.runtime.comm import Comm
from bsp.tables.grouping import Groups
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
        words = np.zeros((self.words, len(codes[0])), np.int64)
        for (word, shift, _), code in zip(self.fields, codes, strict=True):
            words[word] |= code << shift
        return [pl.Series(name, word) for name, word in zip(self.names(end), words, strict=True)]

    def codes(self, cells: pl.DataFrame, end: str, dimension: int) -> Keys:
        word, shift, width = self.fields[dimension]
        words: Keys = cells[f"{end}{word}"].to_numpy()
        return (words >> shift) & ((1 << width) - 1)

    def masked(self, cells: pl.DataFrame, choices: dict[str, Choice]) -> pl.DataFrame:
        """The cells with only the chosen dimensions left in the key of each end."""
        masks = dict.fromkeys(self.names(*choices), 0)
        for end, choice in choices.items():
            for word, shift, width in (self.fields[dimension] for dimension in members(choice)):
                masks[f"{end}{word}"] |= (1 << width) - 1 << shift
        return cells.with_columns(pl.col(name) & mask for name, mask in masks.items())

    def turned(self, cells: pl.DataFrame, where: pl.Expr | bool = True) -> pl.DataFrame:
        """The cells of edges, with their ends swapped."""
        pairs = zip(self.names("s", "t"), self.names("t", "s"), strict=True)
        return cells.with_columns(pl.when(where).then(b).otherwise(a).alias(a) for a, b in pairs)

    def from_the_smaller(self, cells: pl.DataFrame) -> pl.DataFrame:
        falling = pl.lit(False)
        for word in reversed(range(self.words)):
            source, target = pl.col(f"s{word}"), pl.col(f"t{word}")
            falling = (source > target) | ((source == target) & falling)
        return self.turned(cells, falling)

    def possible(self, choice: Choice) -> float:
        return float(np.prod([self.sizes[dimension] + 1.0 for dimension in members(choice)]))


def reduced(comm: Comm, cells: pl.DataFrame, keys: list[str], is_sparse: bool) -> pl.DataFrame:
    """Collective. One cell for each key. If few keys repeat, they are not merged before sending."""
    if comm.size > 1:
        cells = cells if is_sparse else _folded(cells, keys)
        mixed = cells[keys[0]].to_numpy()
        for name in keys[1:]:
            mixed = ids.hashed(mixed, 0).view(np.int64) ^ cells[name].to_numpy()
        cells = shuffle(comm, cells, ids.owners(mixed, comm.size))
    return _folded(cells, keys)


def groups_of(words: list[pl.Series]) -> Groups:
    """Words are joined while they fit 63 bits, without the low bits that all of them lack."""
    joined: list[Keys] = []
    room = 0
    for word in (column.to_numpy() for column in words):
        used = int(np.bitwise_or.reduce(word, initial=0))
        shift = max((used & -used).bit_length() - 1, 0)
        word, width = word >> shift if shift else word, used.bit_length() - shift
        if joined and width <= room:
            joined[-1], room = joined[-1] << width | word, room - width
        else:
            joined, room = [*joined, word], WORD_BITS - width
    return Groups.by([pl.Series(word) for word in joined], len(words[0]))


def _folded(cells: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    words, parts = [cells[name] for name in keys], cells[:, len(keys) :]
    if len(words) == 2:
        (first, a), (second, b) = (arrays.numbered(word.to_numpy()) for word in words)
        if len(first) * len(second) <= min(DENSE * cells.height, 2**32 - 1):
            a *= np.uint32(len(second))
            a += b
            totals = merged_parts(Groups(a, len(first) * len(second)), parts)
            used = arrays.where(totals[0].to_numpy() > 0)  # the count
            ends = map(
                arrays.take,
                (first.keys(), second.keys()),
                np.divmod(used, np.uint32(len(second) or 1)),
            )
            return pl.DataFrame([*map(pl.Series, keys, ends), *(gathered(x, used) for x in totals)])
    groups = groups_of(words)
    if groups.size == cells.height:
        return cells.rechunk()
    words = [gathered(word.rechunk(), groups.members) for word in words]
    return pl.DataFrame([*words, *merged_parts(groups, parts)])
