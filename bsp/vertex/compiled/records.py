"""What the pieces of a superstep append, such as mail by id. It keeps the order of the vertices."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.mailboxes import Mailboxes, PagePool
from bsp.kernels.types import Array
from bsp.partition.runtime import memory

TWICE_BYTES = 1 << 26  # of records that do not recur, which may be held twice


class Records:
    """There is a lane for each piece. Unless they `recur` in most supersteps, records give back
    their memory as they are taken, so that only few are held twice."""

    def __init__(self, dtype: np.dtype[Any], admit: Callable[[int], None], recur: bool) -> None:
        self.dtype, self._admit = dtype, admit
        self._pool = PagePool(dtype, admit) if recur else None
        self._lanes: list[Mailboxes] = []
        self._used = 0

    def _new_lane(self) -> Mailboxes:
        return Mailboxes(self._pool or PagePool(self.dtype, self._admit), 1)

    def address(self, lane: int) -> int:
        """For compiled code. A superstep asks for its lanes in order."""
        if lane == len(self._lanes):
            self._lanes.append(self._new_lane())
        self._used = lane + 1
        return self._lanes[lane].address(0)

    def __len__(self) -> int:
        return sum(map(len, self._lanes[: self._used]))

    def drop(self) -> None:
        for lane in self._lanes:
            lane.drop()

    def take(self) -> dict[str, Array]:
        """By field. Unless they recur, the lanes then have new addresses."""
        starts = arrays.starts_of(np.array([len(x) for x in self._lanes[: self._used]], np.int64))
        columns = {name: np.empty(starts[-1], self.dtype[name]) for name in self.dtype.names or ()}

        def take_lane(number: int) -> None:
            taken = self._lanes[number].take()[1]
            for name, column in columns.items():
                column[starts[number] : starts[number + 1]] = taken[name]
            if self._pool is None and not parallel.is_small(taken.nbytes // 8):
                self._lanes[number] = self._new_lane()

        filled = np.flatnonzero(np.diff(starts)).tolist()
        if parallel.is_small(starts[-1]):
            list(map(take_lane, filled))
            return columns
        groups = 1 if self._pool else 1 + int(starts[-1]) * self.dtype.itemsize // TWICE_BYTES
        for group in np.array_split(filled, groups):
            threads.each(take_lane, group.tolist())
            if groups > 1:
                memory.trim()
        return columns
