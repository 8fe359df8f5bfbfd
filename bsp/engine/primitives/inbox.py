"""Where a `Propagator`'s messages are combined, and their way from the ghosts to the owners."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bsp.engine.frontier import SCAN_SHARE
from bsp.errors import InputError
from bsp.kernels.primitives import arrays, messages, parallel, routing
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Array, Flags, Locals
from bsp.partition.exchange.plan import Plan
from bsp.partition.exchange.shuffle import merge_runs

LIST_SHARE = 8  # with more than a message for so many slots, a scan finds the recipients
NONE = arrays.positions(0)


class Inbox:
    """`entries` has a number or a row for each slot. One that no message has reached equals
    `nothing`, an array of one such entry, and is not `marked`. What reaches a delegate goes on to
    its hub, by the plan `hubs`."""

    def __init__(self, plan: Plan, hubs: Plan | None, nothing: Array, combiner: int) -> None:
        self.plan, self.nothing, self.combiner = plan, nothing, combiner
        self._plans, self.vertices = [plan, *filter(None, [hubs])], (hubs or plan).vertices
        self.entries = np.empty((plan.slots, *nothing.shape[1:]), nothing.dtype)
        self.marked = np.zeros(plan.slots, np.uint8)
        self.used: Locals | None = None  # the entries that were not drained; None for all
        # An exchange moves each row as one item.
        self._items = self.entries.view(f"V{nothing.nbytes}").ravel()

    def clear(self) -> None:
        if self.used is None:
            parallel.sliced(lambda some: np.copyto(some, self.nothing), self.entries)
        elif len(self.used):
            self.drain(self.used, None)
        self.used = NONE

    def drain(self, slots: Locals, flags: Flags | None) -> Array:
        """Take these entries out, and clear any flags for them."""
        taken = np.empty((len(slots), *self.nothing.shape[1:]), self.nothing.dtype)
        inbox = self.entries, self.nothing, self.marked, flags
        parallel.sliced(lambda some, out: routing.drain(some, *inbox, out), slots, taken)
        return taken

    def deliver(
        self,
        make: Callable[[int, int], tuple[Locals, Array]],
        count: int,
        mask: Flags | None,
        once: bool,
    ) -> Locals:
        """Collective. `messages.deliver`, then a sparse exchange. Return the own recipients."""
        plan, into = self.plan, (self.combiner, self.entries, self.marked)
        lists = LIST_SHARE * count <= plan.slots
        found = messages.deliver(make, count, *into, lists)
        if plan.comm.size > 1:
            slots = self._listed(found if lists else None, plan.slots)
            found = []
            for way in self._plans:
                middle = slots.searchsorted(np.uint32(way.vertices))
                slots, ghosts = slots[:middle], slots[middle:]
                vertices, arrived = way.to_owners(ghosts, self._items)
                self.drain(ghosts, mask if once else None)
                receive = partial(self._passing, vertices, arrived, mask)
                found += messages.deliver(receive, len(vertices), *into, lists)
            found.append(slots)
        return self._listed(found if lists else None, self.vertices)

    def _passing(
        self, vertices: Locals, arrived: Array, mask: Flags | None, start: int, stop: int
    ) -> tuple[Locals, Array]:
        some, items = vertices[start:stop], arrived[start:stop]
        if mask is not None:
            passes = mask.take(some).view(bool).nonzero()[0]
            some, items = some.take(passes), items.take(passes)
        return some, self._rows(items)

    def reduce(self) -> None:
        """Collective. The dense exchange."""
        for plan in self._plans:
            arrived, how = self._rows(plan.collect(self._items)), Combiner(self.combiner)
            merge_runs(arrived, plan.shared, plan.shared_counts, how, self.entries)

    def _rows(self, items: Array) -> Array:
        return items.view(self.nothing.dtype).reshape(-1, *self.nothing.shape[1:])

    def _listed(self, found: list[Locals] | None, stop: int) -> Locals:
        """The marked slots, which are below `stop`, in rising order."""
        if found is None or SCAN_SHARE * sum(map(len, found)) > len(self.marked):
            return arrays.where(self.marked[:stop].view(bool))
        slots = np.concatenate(found)
        slots.sort()
        return slots


def in_lanes(plan: Plan, lanes: int) -> Plan:
    """Collective. The plan that has a slot for each slot and lane."""
    if lanes == 1:
        return plan
    if plan.comm.total(plan.slots * lanes >= 2**32):
        raise InputError("lanes times a rank's slots must be below 2^32")
    shared = (plan.shared[:, None] * np.uint32(lanes) + arrays.positions(lanes)).ravel()
    return Plan(plan.comm, plan.vertices * lanes, shared, plan.shared_counts * lanes)
