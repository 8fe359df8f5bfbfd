"""Searches on split hubs, in which a hub and each of its delegates keep the best offer so far.

After a superstep the delegates that improved tell their hubs, and then the hubs that improved tell
all their delegates. The best offer is the same in any order, so all of them then agree.
"""

from collections.abc import Callable

import numpy as np

from bsp.kernels.primitives import arrays
from bsp.kernels.types import Array, Locals
from bsp.partition.exchange.plan import Plan


class HubNews:
    """`read` gives some rows' offers as records. Nothing here is collective."""

    def __init__(self, plan: Plan, read: Callable[[Locals], Array]) -> None:
        self._read, self._hubs = read, arrays.unique([plan.shared], plan.vertices)
        self._delegates = np.arange(plan.vertices, plan.slots, dtype=np.uint32)
        self._rows = np.r_[self._hubs, self._delegates]
        self.agree()

    def of_delegates(self) -> tuple[Locals, Array]:
        """For `plan.forward`."""
        return self._news(self._delegates, self._agreed[len(self._hubs) :])

    def of_hubs(self) -> tuple[Locals, Array]:
        """For `plan.to_ghosts`, once the hubs have heard their delegates."""
        return self._news(self._hubs, self._agreed[: len(self._hubs)])

    def agree(self) -> None:
        """Once the delegates have heard their hubs."""
        self._agreed = self._read(self._rows)

    def _news(self, rows: Locals, agreed: Array) -> tuple[Locals, Array]:
        differs = (offers := self._read(rows)) != agreed
        return rows[differs], offers[differs].view(f"V{offers.itemsize}")
