"""What vertices send to all their neighbours, which is held once for each sender and rank.

Where many have sent, each recipient goes through its row of the opposite edges, and reads the
entries of its senders. Where few have, that would cost more than a post along each of their edges.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, indexing, reading
from bsp.kernels.primitives.mailboxes import address_of
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.partition.adjacency.views import View
from bsp.vertex.compiled.frame import OPPOSITE
from bsp.vertex.compiled.merging import LINE
from bsp.vertex.mail import signed
from bsp.vertex.topology import Topology

POST_COST = 16  # of a short message, in edges that a recipient passes over


class Outbox:
    """Each array has an entry a slot. `numbers` are those of signed messages.

    After `close`, either the recipients `pull`, or the mail is to be `posts`.
    """

    def __init__(self, topology: Topology, direction: str, dtype: np.dtype[Any]) -> None:
        self.topology, self.direction, slots = topology, direction, len(topology.keys)
        self.messages, self.numbers = _aligned(slots, dtype), np.empty(slots, np.int64)
        self.has_sent = np.zeros(slots, np.uint8)
        self.senders, self.pulls, self.have_all_sent = arrays.positions(0), False, False

    def close(self, frontier: Locals, edges: int) -> None:
        """Given along how many edges the frontiers of all ranks have sent."""
        total = self.topology.views[self.direction].total_edges
        self.senders = arrays.compress(frontier, arrays.take(self.has_sent.view(bool), frontier))
        cost = POST_COST + self.messages.itemsize // 4
        self.pulls = cost * edges > total + self.topology.num_vertices
        self.have_all_sent = edges == total

    def clear(self) -> None:
        arrays.fill(self.has_sent, None if self.pulls else self.senders, 0, distinct=True)
        self.senders, self.pulls = self.senders[:0], False

    def posts(self) -> tuple[Locals, Locals]:
        """For each edge of the senders, its slot and its sender."""
        view, senders = self.topology.views[self.direction], self.senders
        slots = arrays.take(view.targets, indexing.row_places(view.starts, view.stops, senders))
        return slots, senders.repeat(view.stops[senders] - view.starts[senders])

    @cached_property
    def _opposite(self) -> tuple[View, Keys]:
        topology, back = self.topology, OPPOSITE[self.direction]
        if back in topology.views:
            return topology.views[back], topology.keys
        return topology.graph.view(back), topology.graph.view_keys(back)

    def share(self, by_id: bool, numbered: bool, export: Callable[[Array, Locals], Array]) -> None:
        """Collective. Fill the ghosts' entries, and set `rows`, sorted if `by_id`."""
        topology, (view, self.keys) = self.topology, self._opposite
        self.rows, plan, comm = view, view.plan, topology.comm
        if by_id and not (topology.declaration.lists_edges and view in topology.views.values()):
            name = "senders", self.direction, len(topology.views)
            self.rows = topology.graph.cached(
                name, lambda: view.sorted_by(view.slot_ranks(self.keys))
            )
        if comm.size == 1:
            return
        if plan.slots > len(self.has_sent):
            self.messages, self.numbers, self.has_sent = (
                _aligned(plan.slots, column.dtype, column[: plan.vertices])
                for column in (self.messages, self.numbers, self.has_sent)
            )
        goes = arrays.take(self.has_sent, plan.shared)
        ghosts = plan.distribute(goes, self.has_sent[plan.vertices : plan.slots]).view(bool)
        places, slots = (
            arrays.where(goes.view(bool)),
            arrays.where(ghosts) + np.uint32(plan.vertices),
        )
        counts = np.diff(places.searchsorted(plan.shared_starts))
        incoming = np.diff(slots.searchsorted(plan.slot_starts))
        senders, ranks = (
            arrays.take(plan.shared, places),
            arrays.positions(comm.size).repeat(counts),
        )
        for column in (self.messages, self.numbers)[: 1 + numbered]:
            sent = export(arrays.take(column, senders), ranks)
            if len(slots) == len(ghosts):
                comm.exchange(sent, counts, incoming, column[plan.vertices : plan.slots])
            else:
                arrays.put(comm.exchange(sent, counts, incoming), slots, column, distinct=True)

    def cuts(self) -> list[slice]:
        """Of the recipients."""
        return threads.cut_rows(arrays.starts_of(self.rows.degrees))

    def flag_recipients(self, flags: Array) -> None:
        rows, out = self.rows, flags.view(np.uint8)

        def flag(at: slice) -> None:
            reading.flag(rows.starts[at], rows.stops[at], rows.targets, self.has_sent, out[at])

        threads.each(flag, self.cuts())

    def heard_by(self, readers: Locals) -> tuple[Offsets, Locals]:
        """Where each reader's senders start, and their slots."""
        rows, has_sent = self.rows, None if self.have_all_sent else self.has_sent
        return reading.senders(rows.starts, rows.stops, rows.targets, has_sent, readers)

    def taken(self, slots: Locals, keys: Keys | None = None) -> Array:
        """These slots' messages. Given the slots' keys, they are signed."""
        messages = np.empty(len(slots), self.messages.dtype)
        reading.take(self.messages.view(np.uint8), slots, messages.view(np.uint8))
        if keys is None:
            return messages
        return signed(arrays.take(keys, slots), arrays.take(self.numbers, slots), messages)


def _aligned(length: int, dtype: np.dtype[Any], first: Array | None = None) -> Array:
    """So that a message lies in as few cache lines as it can."""
    memory = np.empty(length * dtype.itemsize + LINE, np.uint8)
    array = memory[-address_of(memory) % LINE :][: length * dtype.itemsize].view(dtype)
    if first is not None:
        array[: len(first)] = first
    return array
