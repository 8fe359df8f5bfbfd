"""A `Propagator`'s supersteps in which most vertices send, and the recipients pull."""

from collections.abc import Callable, Sequence

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives import combining
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.tiles import Tiles
from bsp.kernels.types import Array, Floats
from bsp.partition.adjacency.indexes import Index, Indexes
from bsp.partition.adjacency.views import View
from bsp.partition.runtime import memory

# Takes a block of the messages, of the next values, and of each array of a program's state.
Rule = Callable[..., Sequence[float]]


class TiledEdges:
    """A view's tiles, and its weights in their order. Making it is collective."""

    def __init__(
        self, view: View, combiner: Combiner, weights: Floats | None, adds: bool, kept: Indexes
    ) -> None:
        def tiles() -> Index:
            memory.require(view.plan.comm, 4 * len(view.targets), "indexing the edges")
            return Tiles.of(view.offsets, view.targets, view.plan.slots)

        def arranged() -> Index:
            assert weights is not None
            memory.require(view.plan.comm, 8 * len(weights), "indexing the edges")
            return [self.tiles.arranged(view.offsets, view.targets, weights)]

        self.tiles = Tiles(*view.indexes.get("tiles", tiles))
        self.weights = None if weights is None else kept.get("tiled weights", arranged)[0]
        self.combiner, self.adds, self.blocks = combiner, adds, self.tiles.blocks()
        longest = np.diff(self.tiles.bounds).max()
        self.scratch = threads.Scratch(lambda: np.empty(longest))

    def pull(self, values: Array, inbox: Array) -> None:
        """Set each slot's entry to what its sources' values combine to."""
        numbers = range(len(self.blocks))
        threads.each(lambda block: self._pull(block, values, inbox[self.blocks[block]]), numbers)

    def relay(self, values: Floats, rule: Rule, *arrays: Array) -> list[Sequence[float]]:
        """Hand each block's messages to the rule while they are in the cache, and keep none."""

        def relay_block(block: int) -> Sequence[float]:
            at = self.blocks[block]
            self._pull(block, values, messages := self.scratch.own[: at.stop - at.start])
            return rule(messages, *(array[at] for array in arrays))

        return threads.each(relay_block, range(len(self.blocks)))

    def _pull(self, block: int, values: Array, messages: Array) -> None:
        messages.fill(self.combiner.no_message(messages.dtype))
        tiles, width = self.tiles, messages[:1].size
        edges = tiles.starts[block], tiles.pairs, tiles.sizes[1], tiles.bounds[block]
        sent = self.weights, self.adds, values.ravel(), self.combiner
        combining.pull_tiles(*edges, *sent, messages.ravel(), width)
