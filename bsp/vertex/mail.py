"""Messages that wait in the kernels' arrays: one combined value a vertex, or all in order."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bsp.engine.frontier import SlotSet
from bsp.engine.primitives.propagator import PUSH_COST, Spreader
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.mailboxes import sort_runs
from bsp.kernels.types import Array, Locals, Offsets
from bsp.vertex.topology import Topology

# Whole numbers above 0 and under this add up to neither nothing nor an overflow.
SMALL = 2**31

Spread = tuple[str, Array, Locals, int]


def in_order(messages: Array, starts: Offsets) -> Array:
    """Each vertex's messages, sorted by their bits: an order that owes nothing to the way by which
    they came, and so is the same in both modes and on any ranks. `messages` is used up."""
    dtype, width = messages.dtype, -(-messages.itemsize // 8)
    words = messages.view(np.uint64) if dtype.kind != "V" and dtype.itemsize == 8 else None
    if words is None:  # into whole words, without the bytes between fields
        words = np.zeros(len(messages) * width, np.uint64)
        rows: Array = np.ndarray(len(messages), dtype, words, strides=(8 * width,))
        for copy, field in zip(_fields(rows), _fields(messages), strict=True):
            copy[...] = field
        messages = rows
    for field in _fields(messages):
        if field.dtype.kind == "f":
            field[np.isnan(field)] = np.nan  # whose sign depends on how it came about
    sort_runs(words, starts, width)
    return np.ascontiguousarray(messages)


def _fields(array: Array) -> Iterator[Array]:
    if array.dtype.names is None:
        yield array
    for name in array.dtype.names or ():
        yield from _fields(array[name])


class CombinedMail:
    """Mail comes two ways. A *post* merges one message into `pending` and marks its slot as
    `reached`. A *spread* takes one value a vertex along all its edges.

    `absorb` posts many messages. `inbox` holds the mail that was delivered last.
    """

    def __init__(
        self,
        topology: Topology,
        dtype: np.dtype[Any],
        kernel: Combiner | None,
        absorb: Callable[[Locals, Array], None],
    ) -> None:
        self.topology, self.kernel, self.absorb = topology, kernel, absorb
        self.capacity = len(topology.columns["_awake"])
        self.nothing = (
            np.zeros(1, dtype) if kernel is None else np.array([kernel.no_message(dtype)], dtype)
        )
        # With a kernel's combiner, a slot that is not reached holds nothing.
        self.pending = (
            self.nothing.repeat(len(topology.keys))
            if kernel is not None
            else np.empty(len(topology.keys), dtype)
        )
        self.reached = SlotSet(len(topology.keys), self.capacity)
        self.inbox = self._posted = np.empty(self.capacity, dtype)
        self.recipients: Locals | None = arrays.positions(0)  # None: all whose inbox is something
        self._spreaders: dict[str, Spreader] = {}

    def spreader(self, direction: str) -> Spreader:
        if direction not in self._spreaders:
            assert self.kernel is not None
            view = self.topology.views[direction]
            self._spreaders[direction] = Spreader(view, self.pending.dtype, self.kernel)
            self._spreaders[direction].build_tiles()
        return self._spreaders[direction]

    def deliver(self, has_posts: bool, spreads: list[Spread]) -> None:
        """Collective. `has_posts` says whether any rank posted to a remote slot.

        A spread is a direction, the outbox, vertices that include its senders,
        and how many senders all ranks have.
        """
        results = [self._spread(*spread) for spread in spreads]
        if has_posts:
            plan = self.topology.views["out"].plan
            self.absorb(*plan.to_owners(self.reached.members, self.pending))
        if len(results) == 1 and not self.reached.count:
            self.inbox, self.recipients = results[0]
            return
        for self.inbox, self.recipients in results:
            self.absorb(*self.waiting())
        slots = self.reached.members
        self.inbox, self.recipients = self._posted, self.reached.drain()
        arrays.put(arrays.take(self.pending, self.recipients), self.recipients, self.inbox)
        if self.kernel is not None:
            is_much = 8 * len(slots) > len(self.pending)
            self.pending[slice(None) if is_much else slots] = self.nothing

    def _spread(
        self, direction: str, outbox: Array, vertices: Locals, total: int
    ) -> tuple[Array, Locals | None]:
        senders, topology = None, self.topology
        if PUSH_COST * total <= topology.num_vertices or topology.views[direction].is_dynamic:
            senders = vertices[self._is_something(arrays.take(outbox, vertices))]
        return self.spreader(direction).spread(outbox, senders)

    def _is_something(self, values: Array) -> Array:
        return arrays.bits(values) != arrays.bits(self.nothing)[0]  # type: ignore[no-any-return]

    def has_mail(self) -> Array:
        """Flags for the own vertices, after a delivery that lists no recipients."""
        return self._is_something(self.inbox)

    def waiting(self) -> tuple[Locals, Array]:
        """The recipients of the last delivery, and their mail."""
        recipients = arrays.where(self.has_mail()) if self.recipients is None else self.recipients
        return recipients, arrays.take(self.inbox, recipients)
