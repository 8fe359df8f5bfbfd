"""Sets of slots whose cost follows their size, not the graph's."""

from functools import partial

import numpy as np

from bsp.kernels.primitives import arrays, combining, parallel, routing
from bsp.kernels.types import Locals, Offsets
from bsp.partition.adjacency.views import View

# A set with more than one in so many vertices is read from its flags, which also sorts it.
SCAN_SHARE = 64


class SlotSet:
    """Kernels append to `listed` what is not yet `marked`, and return the new `count`."""

    def __init__(self, slots: int, vertices: int) -> None:
        self.vertices = vertices
        self.marked = np.zeros(slots, np.uint8)
        self.listed = np.empty(slots + 1, np.uint32)
        self.count = 0

    @property
    def members(self) -> Locals:
        return self.listed[: self.count]

    def add(self, slots: Locals) -> None:
        self.count = combining.mark(slots, self.marked, self.listed, self.count)

    def relist(self) -> None:
        """Catch up with slots that were marked and not listed."""
        self.count = len(members := arrays.where(self.marked.view(bool)))
        parallel.sliced(np.copyto, self.members, members)

    def drain(self) -> Locals:
        """Empty the set, and return the own vertices that were in it."""
        members, self.count = self.members, 0
        if SCAN_SHARE * len(members) > len(self.marked):
            own = arrays.where(self.marked[: self.vertices].view(bool))
            self.marked[:] = 0
            return own
        arrays.fill(self.marked, members, 0)
        return members.compress(members < self.vertices)


def number_edges(view: View, cells: Locals, lanes: int = 1) -> Offsets:
    """Number the cells' edges in a row. Return where each cell's begin, and the last one's end."""
    if parallel.is_small(len(cells)):
        return routing.number_edges(view.starts, view.stops, cells, lanes)
    number = partial(routing.number_edges, view.starts, view.stops, lanes=lanes)
    return arrays.starts_of(parallel.elementwise(lambda some: np.diff(number(some)), cells))
