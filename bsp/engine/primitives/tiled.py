"""A `Propagator`'s supersteps in which most vertices send, and the recipients pull."""

from collections.abc import Callable, Sequence
from itertools import chain, pairwise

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
        self.combiner, self.adds, self.groups = combiner, adds, self.tiles.groups()
        self.bounds: list[int] = self.tiles.bounds.tolist()
        longest = max(self.bounds[x.stop] - self.bounds[x.start] for x in self.groups)
        self.scratch = threads.Scratch(lambda: np.empty(longest))

    def pull(self, values: Array, inbox: Array) -> None:
        """Set each slot's entry to what its sources' values combine to."""
        threads.each(lambda x: self._pull(x, values, inbox[self.bounds[x.start] :]), self.groups)

    def relay(self, values: Floats, rule: Rule, *arrays: Array | None) -> list[Sequence[float]]:
        """Hand each block's messages to the rule while they are in the cache, and keep none."""

        def relay_group(group: slice) -> list[Sequence[float]]:
            self._pull(group, values, messages := self.scratch.own)
            first, *_ = bounds = self.bounds[group.start : group.stop + 1]
            return [
                rule(messages[start - first : stop - first], *blocks(arrays, slice(start, stop)))
                for start, stop in pairwise(bounds)
            ]

        return [*chain.from_iterable(threads.each(relay_group, self.groups))]

    def _pull(self, group: slice, values: Array, inbox: Array) -> None:
        tiles, inbox = self.tiles, inbox[: self.bounds[group.stop] - self.bounds[group.start]]
        edges = tiles.starts[group], tiles.pairs, tiles.sizes[1], tiles.bounds[group]
        nothing = np.full(1, self.combiner.no_message(inbox.dtype), inbox.dtype)
        sent = self.weights, self.adds, values.ravel(), self.combiner, nothing
        combining.pull_tiles(*edges, *sent, inbox.ravel(), inbox[:1].size)


def blocks(arrays: Sequence[Array | None], at: slice) -> list[Array | None]:
    return [None if array is None else array[at] for array in arrays]
