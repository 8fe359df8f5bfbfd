"""The transpose of a CSR in tiles that fit the cache, for when most vertices send."""

from typing import NamedTuple, Self

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives import parallel, routing
from bsp.kernels.types import Array, Floats, Locals, Offsets

LEAST_BITS, MOST_BITS = 15, 19  # of the slots in a block
STRIPES = 1 << 13  # about so many; a block ends where one of them does
LEAST_BLOCKS = 32
GROUP_SLOTS = 1 << 18
LINE = 8  # sources in a cache line


class Tiles(NamedTuple):
    """The slots are cut into blocks, each with one writer. A block lies within an aligned run of
    2^bits slots, and a run with many edges, like that of the hubs, is several blocks.

    A slot hears its sources in rising order, so no result depends on the cuts.
    """

    pairs: Locals  # each edge's source and target, as `routing.tile` packs them
    starts: Offsets  # for each block, where its tiles begin
    bounds: Offsets  # each block's first slot, and then the number of slots
    sizes: Offsets  # the bits of a stripe, and those of a run
    rows: Offsets  # the first row of each piece of the CSR, and then the number of rows
    cursors: Offsets  # for each such piece, where its edges begin in each block

    @classmethod
    def of(cls, offsets: Offsets, targets: Locals, slots: int) -> Self:
        pieces, vertices = threads.cut_rows(offsets, most=64), len(offsets) - 1
        rows = np.array([0, *(piece.stop for piece in pieces)])
        shift = min((slots // STRIPES).bit_length(), LEAST_BITS)
        counts = np.zeros((len(pieces), (slots >> shift) + 1), np.int64)

        def count(piece: int) -> None:
            start, stop = offsets[rows[piece : piece + 2]]
            routing.count_stripes(targets[start:stop], shift, counts[piece])

        threads.each(count, range(len(pieces)))
        bits = _run_bits(counts, np.diff(rows), shift)
        firsts = _cut(counts.sum(axis=0), 1 << bits - shift)
        lengths = np.add.reduceat(counts, firsts, axis=1).T
        ends = lengths.cumsum().reshape(lengths.shape)
        tiles = cls(
            parallel.empty(int(offsets[-1]), np.uint32),
            ends[:, -1:].repeat((vertices >> 32 - bits) + 2, axis=1),
            np.r_[firsts << shift, slots],
            np.array([shift, bits]),
            rows,
            (ends - lengths).T.copy(),
        )
        tiles._fill(offsets, targets, None, tiles.pairs)
        return tiles

    def arranged(self, offsets: Offsets, targets: Locals, weights: Floats) -> Floats:
        """The weights of the CSR's edges, in the order of the tiles."""
        self._fill(offsets, targets, weights, out := parallel.empty(len(targets), np.float64))
        return out

    def _fill(self, offsets: Offsets, targets: Locals, weights: Floats | None, out: Array) -> None:
        shift, bits = self.sizes.tolist()
        stripes = np.arange(0, self.bounds[-1] + 1, 1 << shift)
        blocks = (self.bounds[:-1].searchsorted(stripes, "right") - 1).astype(np.uint32)
        starts = self.starts if weights is None else self.starts.copy()

        def tile(piece: int) -> None:
            rows, cursors = slice(*self.rows[piece : piece + 2]), self.cursors[piece].copy()
            routing.tile(offsets, targets, rows, blocks, shift, bits, cursors, starts, weights, out)

        threads.each(tile, range(len(self.cursors)))

    def groups(self) -> list[slice]:
        """Blocks that one thread does together, which changes no result. If each hears from most
        columns, they then share the reading of those."""
        blocks, tiles = len(self.starts), np.diff(self.starts)
        is_wide = tiles.shape[1] > 2 and 2 * np.count_nonzero(tiles) > tiles.size
        size = max(min(blocks // (4 * threads.count), is_wide * GROUP_SLOTS >> self.sizes[1]), 1)
        return [slice(first, min(first + size, blocks)) for first in range(0, blocks, size)]


def _run_bits(counts: Offsets, rows: Offsets, shift: int) -> int:
    """Given each piece's edges to each stripe, and its rows. Every block reads its sources again,
    so a sparse graph without locality gets long runs, until a line of them serves a few edges."""
    for bits in range(LEAST_BITS, MOST_BITS):
        runs = np.add.reduceat(counts, np.arange(0, counts.shape[1], 1 << bits - shift), axis=1)
        if 4 * np.minimum(runs, rows[:, None] // LINE).sum() <= counts.sum():
            return bits
    return MOST_BITS


def _cut(counts: Offsets, run: int) -> Offsets:
    """Given each stripe's edges and the stripes in a run, the first stripe of each block."""
    most = max(counts.sum() // LEAST_BLOCKS, 2 * threads.PIECE_ITEMS)
    firsts = []
    for first in range(0, len(counts), run):
        ends = counts[first : first + run].cumsum()
        blocks = -(-ends[-1] // most)
        firsts += [first, *(first + ends.searchsorted(ends[-1] * np.arange(1, blocks) // blocks))]
    return np.unique(firsts)
