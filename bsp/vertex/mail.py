"""Messages that wait in the kernels' arrays: one combined value a vertex, or all in order."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bsp.engine.frontier import SlotSet
from bsp.engine.primitives.propagator import PUSH_COST, Propagator
from bsp.kernels.primitives import arrays, parallel, reading
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.vertex.topology import Topology

# Whole numbers above 0 and under this add up to neither nothing nor an overflow.
SMALL = 2**31


def signed(senders: Keys, numbers: Array, messages: Array) -> Array:
    """Each message with its sender, and a number that rises with each send of that sender."""
    fields = [("sender", np.int64), ("number", np.int64), ("message", messages.dtype)]
    records = np.empty(len(messages), np.dtype(fields, align=True))
    records["sender"], records["number"], records["message"] = senders, numbers, messages
    return records


def in_order(messages: Array, starts: Offsets, are_signed: bool = False) -> Array:
    """Each vertex's messages in an order that owes nothing to the way by which they came, and so is
    the same in both modes and on any ranks: that of their signatures, which go, or else of their
    bits. `messages` is used up."""
    if are_signed:
        bare = np.empty(len(messages), messages.dtype["message"])
        reading.unsign(messages.view(np.uint8), starts, bare.view(np.uint8))
        return bare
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
    reading.sort_runs(words, starts, width)
    return np.ascontiguousarray(messages)


def _fields(array: Array) -> Iterator[Array]:
    if array.dtype.names is None:
        yield array
    for name in array.dtype.names or ():
        yield from _fields(array[name])


class CombinedMail:
    """Mail comes two ways. A *post* merges one message into `pending`, and marks its slot as
    `reached`; `absorb` posts many. What a vertex leaves in an *outbox* goes along all its edges.

    `inbox` holds the mail that was delivered last, for the own vertices that have their `flags`.
    After a dense superstep those are set only on demand, since an entry without mail is `nothing`.
    """

    def __init__(
        self,
        topology: Topology,
        dtype: np.dtype[Any],
        kernel: Combiner | None,
        absorb: Callable[[Locals, Array], None],
    ) -> None:
        self.topology, self.kernel, self.absorb = topology, kernel, absorb
        capacity, slots = len(topology.columns["_awake"]), len(topology.keys)
        # With a kernel's combiner, this is what a slot holds that is not reached.
        self.nothing = np.zeros(1, dtype)
        self.pending, self.reached = np.empty(slots, dtype), SlotSet(slots, capacity)
        if kernel is not None:
            self.nothing[0] = kernel.no_message(dtype)
            arrays.fill(self.pending, None, self.nothing[0])
        self.inbox = self._posted = np.empty(capacity, dtype)
        self._flags, self.has_flags = np.zeros(capacity, bool), True
        self.recipients: Locals | None = arrays.positions(0)  # None for very many
        self.propagators: dict[str, Propagator] = {}
        self._outboxes: dict[str, Array] = {}
        self._stale: set[str] = set()  # outboxes that still hold the last superstep's mail

    @property
    def flags(self) -> Array:
        if not self.has_flags:
            nothing, inbox = arrays.bits(self.nothing)[0], arrays.bits(self.inbox)
            parallel.sliced(lambda a, b: np.not_equal(a, nothing, b), inbox, self._flags)
            self.has_flags = True
        return self._flags

    def empty_outboxes(self, is_needed: bool = True) -> None:
        """Before vertices send. It is not needed if all will set their own entries."""
        while self._stale:
            outbox = self._outboxes[self._stale.pop()]
            if is_needed:
                self._clear(outbox, None)

    def shown(self) -> tuple[Array, Array | None]:
        """The inbox, and its flags if they are set."""
        return self.inbox, self._flags if self.has_flags else None

    def outbox(self, direction: str) -> Array:
        if direction not in self._outboxes:
            assert self.kernel is not None
            view = self.topology.views[direction]
            self.propagators[direction] = Propagator(view, self.pending.dtype, self.kernel)
            self._outboxes[direction] = self.nothing.repeat(len(self._flags))
        return self._outboxes[direction]

    def deliver(self, has_posts: bool, frontier: Locals, sent: dict[str, int]) -> Locals | None:
        """Collective. `has_posts` says whether any rank posted to a remote slot, and `sent` how
        many messages the frontiers of all ranks left in each outbox. Return the recipients."""
        results = [self._propagate(way, frontier, total) for way, total in sent.items() if total]
        if has_posts:
            plan = self.topology.views["out"].plan
            self.absorb(*plan.to_owners(self.reached.members, self.pending))
        for result in results:
            self._show(*result)
            if len(results) == 1 and not self.reached.count:
                return self.recipients
            self.absorb(*self.waiting())
        slots, recipients = self.reached.members, self.reached.drain()
        arrays.put(arrays.take(self.pending, recipients), recipients, self._posted, distinct=True)
        self._show(self._posted, recipients)
        if self.kernel is not None:
            self._clear(self.pending, slots)
        return recipients

    def _propagate(self, way: str, frontier: Locals, total: int) -> tuple[Array, Locals | None]:
        outbox, senders, topology = self._outboxes[way], None, self.topology
        if PUSH_COST * total <= topology.num_vertices or topology.views[way].is_dynamic:
            has_sent = arrays.take(arrays.bits(outbox), frontier) != arrays.bits(self.nothing)
            senders = arrays.compress(frontier, has_sent)
        result = self.propagators[way].spread(outbox, senders)
        if senders is None:
            self._stale.add(way)
        else:
            self._clear(outbox, senders)
        return result

    def _clear(self, values: Array, slots: Locals | None) -> None:
        is_much = slots is None or 8 * len(slots) > len(values)
        arrays.fill(values, None if is_much else slots, self.nothing[0], distinct=True)

    def _show(self, inbox: Array, recipients: Locals | None) -> None:
        self.has_flags = recipients is not None
        if recipients is not None:
            arrays.fill(self._flags, self.recipients, False, distinct=True)
            arrays.fill(self._flags, recipients, True, distinct=True)
        self.inbox, self.recipients = inbox, recipients

    def opened(self) -> tuple[Array, Array]:
        """The inbox and its flags after a delivery, for more mail to be merged into."""
        self.recipients = None
        return self.inbox, self._flags

    def waiting(self) -> tuple[Locals, Array]:
        """The recipients of the last delivery, and their mail."""
        recipients = arrays.where(self.flags) if self.recipients is None else self.recipients
        return recipients, arrays.take(self.inbox, recipients)
