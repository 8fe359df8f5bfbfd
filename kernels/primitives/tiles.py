"""The transpose of a CSR in tiles that fit the cache, for when most vertices send."""

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives import combining, indexing, parallel, routing
from bsp.kernels.types import Array, Floats, Locals, Offsets

LEAST_BITS, MOST_BITS = 15, 19  # of the slots in a block
STRIPES = 1 << 13  # about so many; a block ends where one of them does
LEAST_BLOCKS = 20


class Tiles:
    """The slots are cut into blocks, each with one writer. A block lies within an aligned run of
    2^bits slots, and a run with many edges, like that of the hubs, is several blocks.

    A slot hears its sources in rising order, so no result depends on the cuts.
    """

    def __init__(self, offsets: Offsets, targets: Locals, slots: int) -> None:
        self._csr, vertices = (offsets, targets), len(offsets) - 1
        self._rows = threads.cut_rows(offsets, most=64)
        # Every block reads all the sources again. So a sparse graph gets large blocks, until a
        # cache line of eight sources serves a few edges.
        wanted = slots * vertices // (2 * len(targets) + 1)
        self.bits = min(max(wanted.bit_length(), LEAST_BITS), MOST_BITS)
        self._shift = min((slots // STRIPES).bit_length(), self.bits)
        counts = np.zeros((len(self._rows), (slots >> self._shift) + 1), np.int64)

        def count(piece: int) -> None:
            rows = self._rows[piece]
            some = targets[offsets[rows.start] : offsets[rows.stop]]
            for at in threads.cut(len(some)):
                indexing.count(some[at] >> np.uint32(self._shift), counts[piece])

        threads.each(count, range(len(counts)))
        # More blocks slow a sparse graph down, so it gets only as many as the threads need.
        least = max(2 * threads.count, LEAST_BLOCKS * (self.bits == LEAST_BITS))
        firsts = _cut(counts.sum(axis=0), 1 << self.bits - self._shift, least)
        self._blocks = (firsts.searchsorted(np.arange(counts.shape[1]), "right") - 1).astype("u4")
        self._bounds = [*(firsts << self._shift).tolist(), slots]
        lengths = np.add.reduceat(counts, firsts, axis=1).T
        ends = lengths.cumsum().reshape(lengths.shape)
        self._cursors = (ends - lengths).T
        self.starts = ends[:, -1:].repeat((vertices >> 32 - self.bits) + 2, axis=1)
        self.pairs = self.arrange(None)

    def arrange(self, weights: Floats | None) -> Array:
        """The edges' weights in the order of the tiles; with None, the edges' packed ends."""
        out = parallel.empty(len(self._csr[1]), np.uint32 if weights is None else np.float64)
        (offsets, targets), shape = self._csr, (self._blocks, self._shift, self.bits)

        def tile(piece: int) -> None:
            rows, cursors = self._rows[piece], self._cursors[piece].copy()
            routing.tile(offsets, targets, rows, *shape, cursors, self.starts, weights, out)

        threads.each(tile, range(len(self._rows)))
        return out

    def pull(
        self,
        values: Array,
        weights: Floats | None,
        adds: bool,
        combiner: int,
        nothing: float,
        inbox: Array,
    ) -> None:
        """Set each slot's inbox entry to what its sources' values combine to."""
        width, flat = inbox[:1].size, values.ravel()

        def pull_block(block: int) -> None:
            first, stop = self._bounds[block : block + 2]
            inbox[first:stop] = nothing
            run = inbox[first >> self.bits << self.bits :].ravel()
            tiles = self.starts[block], self.pairs, self.bits, weights, adds
            combining.pull_tiles(*tiles, flat, combiner, run, width)

        threads.each(pull_block, range(len(self.starts)))


def _cut(counts: Offsets, run: int, least: int) -> Offsets:
    """Given each stripe's edges and the stripes in a run, the first stripe of each block."""
    most = max(counts.sum() // least, 2 * threads.PIECE_ITEMS)
    firsts = []
    for first in range(0, len(counts), run):
        ends = counts[first : first + run].cumsum()
        blocks = -(-ends[-1] // most)
        firsts += [first, *(first + ends.searchsorted(ends[-1] * np.arange(1, blocks) // blocks))]
    return np.unique(firsts)
