"""A `Propagator`'s supersteps in which most vertices send, and the recipients pull."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from bsp.engine.primitives.inbox import Inbox
from bsp.engine.primitives.vertices import summed
from bsp.kernels import threads
from bsp.kernels.primitives import combining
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
        self, view: View, inbox: Inbox, weights: Floats | None, adds: bool, kept: Indexes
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
        self.view, self.inbox, self.adds, self.groups = view, inbox, adds, self.tiles.groups()
        self.bounds: list[int] = self.tiles.bounds.tolist()
        longest = max(self.bounds[x.stop] - self.bounds[x.start] for x in self.groups)
        self.scratch = threads.Scratch(lambda: np.empty(longest))

    def pull(self, values: Array) -> Array:
        """Collective. Given a value for each row, what those of each own vertex's sources make."""
        inbox, bounds = self.inbox, self.bounds
        if inbox.used is not None:
            inbox.clear()  # its marks
        threads.each(lambda x: self._pull(x, values, inbox.entries[bounds[x.start] :]), self.groups)
        inbox.used = None
        inbox.reduce()
        return inbox.entries[: inbox.vertices]

    def relay(self, values: Floats, rule: Rule, *state: Array | None) -> tuple[Floats, list[float]]:
        """Collective. A lone rank hands each block's messages to the rule while they are cached."""
        if (comm := self.inbox.plan.comm).size > 1:  # no block is whole before the exchange
            every, pieces = (
                (self.pull(self.view.of_rows(values)), values, *state),
                threads.cut(len(values)),
            )
            return values, summed(comm, threads.each(lambda at: rule(*_blocks(every, at)), pieces))
        out, self._spare = self._spare, values

        def relay_group(group: slice) -> list[Sequence[float]]:
            self._pull(group, values, messages := self.scratch.own)
            first, *_ = bounds = self.bounds[group.start : group.stop + 1]
            return [
                rule(
                    messages[start - first : stop - first],
                    *_blocks((out, *state), slice(start, stop)),
                )
                for start, stop in pairwise(bounds)
            ]

        return out, summed(comm, [*chain.from_iterable(threads.each(relay_group, self.groups))])

    @cached_property
    def _spare(self) -> Floats:
        return np.empty(self.inbox.plan.vertices)

    def _pull(self, group: slice, values: Array, inbox: Array) -> None:
        tiles, inbox = self.tiles, inbox[: self.bounds[group.stop] - self.bounds[group.start]]
        edges = tiles.starts[group], tiles.pairs, int(tiles.sizes[1]), tiles.bounds[group]
        merging = values.ravel(), self.inbox.combiner, self.inbox.nothing.ravel(), inbox.ravel()
        combining.pull_tiles(*edges, self.weights, self.adds, *merging, inbox[:1].size)


def _blocks(arrays: Sequence[Array | None], at: slice) -> list[Array | None]:
    return [None if array is None else array[at] for array in arrays]
