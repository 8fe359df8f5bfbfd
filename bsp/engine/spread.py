"""Sending one value a vertex along all its edges, combined at the sender and at the owner."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from bsp.engine.frontier import SlotSet
from bsp.kernels.primitives import arrays, messages
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Array, Locals
from bsp.partition.adjacency.views import View
from bsp.partition.runtime import memory

# Pushing along an edge costs about as much as gathering along this many.
PUSH_COST = 12


def nothing(combiner: Combiner, dtype: np.dtype[Any]) -> float:
    """The combiner's identity. A float sum's is -0.0, so that mail which adds up to 0.0 shows."""
    return -0.0 if combiner is Combiner.SUM and dtype.kind == "f" else combiner.identity(dtype)


class Pusher:
    """Sends from a frontier with a sparse exchange, at a cost that follows the frontier's edges.

    Values are float64 or int64. `scales`, one for each edge of the view, multiply them.
    """

    def __init__(
        self, view: View, dtype: DTypeLike, combiner: Combiner, scales: Array | None = None
    ) -> None:
        self.view, self.combiner, self.scales = view, combiner, scales
        self.identity = nothing(combiner, np.dtype(dtype))
        self._inbox = np.empty(view.plan.slots, dtype)
        self._reached = SlotSet(view.plan.slots, view.plan.vertices)
        self._used: Locals | None = None  # the inbox's entries that hold something; None for all

    def spread(self, values: Array, frontier: Locals | None) -> tuple[Array, Locals | None]:
        """Collective. Return each own vertex's combined mail, and the vertices that got any.

        The next call reuses the array.
        """
        assert frontier is not None
        arrays.fill(self._inbox, self._used, self.identity)
        self._used = self._push(values, frontier)
        return self._inbox[: self.view.plan.vertices], self._used

    def spread_only(self, senders: Locals, values: Array | int) -> tuple[Array, Locals | None]:
        """Collective. `spread`, for distinct senders with a value each, or one for all."""
        arrays.put(np.full(len(senders), values, self._outbox.dtype), senders, self._outbox)
        spread = self.spread(self._outbox, senders)
        arrays.fill(self._outbox, senders, self.identity)
        return spread

    def send(self, senders: Locals, values: Array | int) -> tuple[Locals, Array]:
        """Collective. The same, but return the vertices with mail, and only their mail."""
        inbox, recipients = self.spread_only(senders, values)
        recipients = arrays.where(inbox != self.identity) if recipients is None else recipients
        return recipients, arrays.take(inbox, recipients)

    @cached_property
    def _outbox(self) -> Array:
        return np.full(self.view.plan.vertices, self.identity, self._inbox.dtype)

    def _push(self, values: Array, frontier: Locals) -> Locals:
        view, inbox, reached = self.view, self._inbox, self._reached
        reached.count = messages.push(
            view.starts,
            view.stops,
            view.targets,
            self.scales,
            frontier,
            values,
            self.combiner,
            inbox,
            reached.marked,
            reached.listed,
            reached.count,
        )
        slots = reached.members
        recipients, mail = view.plan.to_owners(slots, inbox)
        arrays.fill(inbox, slots.compress(slots >= view.plan.vertices), self.identity)
        messages.combine(mail, recipients, self.combiner, inbox)
        reached.add(recipients)
        return reached.drain()


class Spreader(Pusher):
    """Pushes from a small frontier, and gathers with a dense exchange otherwise.

    Making one is collective.
    """

    def __init__(
        self, view: View, dtype: DTypeLike, combiner: Combiner, scales: Array | None = None
    ) -> None:
        super().__init__(view, dtype, combiner, scales)
        size = 4 * ("tiles" not in vars(view)) + 8 * (scales is not None)
        memory.require(view.plan.comm, size * len(view.targets), "indexing the edges")
        self.tiles = view.tiles
        self.tiled_scales = None if scales is None else view.tiled(scales)

    def spread(self, values: Array, frontier: Locals | None) -> tuple[Array, Locals | None]:
        """Outside the frontier, `values` must hold the combiner's identity. None stands for all
        vertices, here on every rank or on none, and in the answer."""
        view, plan, inbox = self.view, self.view.plan, self._inbox
        if frontier is not None:
            edges = plan.comm.total(int(arrays.take(view.degrees, frontier).sum()))
            if PUSH_COST * edges <= view.total_edges:
                return super().spread(values, frontier)
        messages.gather(*self.tiles, self.tiled_scales, values, self.combiner, inbox, self.identity)
        plan.reduce(inbox, self.combiner)
        self._used = None
        return inbox[: plan.vertices], None
