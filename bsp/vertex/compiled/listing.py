"""The mail of a compiled class that reads each of its messages."""

from typing import Any

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, parallel, reading
from bsp.kernels.primitives.mailboxes import Mailboxes, address_of
from bsp.kernels.types import Array, Locals, Offsets
from bsp.partition.runtime import memory
from bsp.vertex.compiled.outbox import Outbox
from bsp.vertex.compiled.pieces import MOST_PIECES, Piece, bucket_shift, cut_work
from bsp.vertex.compiled.runner import LANES, Compiled
from bsp.vertex.exports import exported
from bsp.vertex.lists import Heap
from bsp.vertex.mail import in_order
from bsp.vertex.runner import KeyedMessages

SORT_COPIES = 3  # of a piece's mail, while it is put in order
FEW = 256  # messages, for which there is room whatever their size


class ListingRunner(Compiled):
    """A piece sorts the mail that it is about to read, so posts may take any lane that is free.

    Those to remote slots are `forwards`, and leave after each round. While one set of posts and
    outboxes is written, the other is read.
    """

    readable: Mailboxes

    def __init__(self, *context: Any) -> None:
        super().__init__(*context)
        self.heap: Heap = Heap()

    def begin(self, frontier: Locals, superstep: int) -> None:
        if self.spec.mail.has_lists:
            self._read_heap, self.heap = self.heap, Heap(self.budget.take)
            self.frame.mail_heap = self.heap.address
        super().begin(frontier, superstep)

    def _make_room(self, capacity: int, slots: int) -> None:
        edges, pool = self.topology.edges["out"], self.pool
        work = 16 * capacity + int(edges.stops.sum() - edges.starts.sum())
        self.frame.shift = shift = bucket_shift(capacity, threads.piece_count(work, MOST_PIECES))
        self.posts, self.readable = (Mailboxes(pool, LANES, capacity, shift) for _ in range(2))
        self.forwards, self._free_lanes = Mailboxes(pool, LANES, slots), list(range(LANES))[::-1]
        self._read = self._new_outboxes()

    @property
    def pulled(self) -> list[Outbox]:
        return [outbox for outbox in self._read.values() if outbox.pulls]

    def open(self, piece: Piece) -> None:
        """A message is copied here, for a moment, since its reader may change it."""
        if self.pulled and self._is_in_order:
            starts, slots = self.pulled[0].heard_by(piece.items)
            messages = self.pulled[0].taken(slots)
        else:
            starts, messages = self._gathered(piece.items)
            messages = in_order(messages, starts, self.declaration.is_signed)
        piece.arrays = messages, starts
        frame = piece.frame
        frame.inbox, frame.inbox_starts = map(address_of, piece.arrays)
        frame.folded, frame.mail_heap = frame.inbox, frame.mail_heap or self.heap.address

    def _gathered(self, readers: Locals) -> tuple[Offsets, Array]:
        """Where each reader's messages start, and those that came in any way."""
        parts = [self.readable.open(readers)]
        for outbox in self.pulled:
            starts, slots = outbox.heard_by(readers)
            keys = outbox.keys if self.declaration.is_signed else None
            parts.append((starts, outbox.taken(slots, keys)))
        if len(parts := [part for part in parts if len(part[1])] or parts[:1]) == 1:
            return parts[0]
        starts = np.sum([starts for starts, _ in parts], axis=0)
        messages, free = np.empty(starts[-1], parts[0][1].dtype), starts[:-1].copy()
        for firsts, some in parts:
            reading.append_runs(some.view(np.uint8), firsts, free, messages.view(np.uint8))
        return starts, messages

    def _round(self, pieces: list[Piece]) -> None:
        def compute(piece: Piece) -> None:
            frame, lane = piece.frame, self._free_lanes.pop()
            frame.posts, frame.forwards = self.posts.address(lane), self.forwards.address(lane)
            try:
                self._compute(piece)
            finally:
                self._free_lanes.append(lane)

        threads.each(compute, pieces)

    def _end_round(self) -> int:
        return len(self.forwards)

    def outgoing(self, traffic: list[int], is_last: bool) -> KeyedMessages | None:
        if traffic[1]:
            self._forward(*self.forwards.take())
        return super().outgoing(traffic, is_last)

    def _forward(self, slots: Locals, messages: Array) -> None:
        plan = self.topology.views["out"].plan
        if self.spec.mail.has_lists:
            ranks = plan.slot_starts.searchsorted(slots, "right").astype(np.uint32) - np.uint32(1)
            messages = self.exported(messages, ranks)
        self.receive(*plan.forward(slots, messages))

    def exported(self, messages: Array, ranks: Locals) -> Array:
        return exported(self.comm, messages, ranks, self.heap)

    def receive(self, vertices: Locals, messages: Array) -> None:
        def post(cut: slice) -> None:
            lane = self._free_lanes.pop()
            self.posts.add(lane, vertices[cut], messages[cut].view(np.uint8))
            self._free_lanes.append(lane)

        self._bind()
        if self.failure.error is None:
            with self.failure.guard(""):
                threads.each(post, threads.cut(len(vertices), most=LANES))

    def _post(self, outbox: Outbox) -> None:
        slots, senders = outbox.posts()
        messages = outbox.taken(senders, self.topology.keys if self.declaration.is_signed else None)
        if self.comm.size > 1:
            is_own = slots < self.topology.count
            self._forward(slots[~is_own], messages[~is_own])
            slots, messages = slots[is_own], messages[is_own]
        self.receive(slots, messages)

    def deliver(self) -> Locals | None:
        pulled, is_signed = self._close_outboxes(), self.declaration.is_signed
        if pulled:
            is_alone = not self.comm.total(len(self.posts)) and len(pulled) == 1
            self._is_in_order = is_signed and is_alone
        for outbox in pulled:
            outbox.share(self._is_in_order, is_signed and not is_alone, self.exported)
        for outbox in self.pulled:
            outbox.clear()
        self.readable, self.posts = self.posts, self.readable
        self._read, self.outboxes = self.outboxes, self._read
        counts = self.readable.counts()
        if pulled or len(self.readable) > FEW:
            self._require_room_to_read(counts)
        recipients = parallel.joined(self.readable.recipients, cut_work(counts))
        if not pulled:
            return recipients
        self._flags = np.zeros(self.topology.count, bool)
        arrays.fill(self._flags, recipients, True, distinct=True)
        for outbox in pulled:
            outbox.flag_recipients(self._flags)
        return None

    def _require_room_to_read(self, counts: Offsets) -> None:
        """Given each bucket's posts. So many pieces may be open as there are lanes."""
        for outbox in self.pulled:
            firsts = np.arange(len(counts) + 1) << self.readable.shift
            counts = counts + np.diff(outbox.rows.offsets[np.minimum(firsts, self.topology.count)])
        size, largest = self.posted_type.itemsize, np.sort(counts)[::-1]
        held = int(largest[:LANES].sum() + (SORT_COPIES - 1) * largest[: threads.count].sum())
        if size * held >= memory.UNCHECKED_BYTES:
            with self.failure.guard(""):
                self.budget.require(size * held)

    def has_mail(self) -> Array:
        return self._flags

    def waiting(self, frontier: Locals, keep: bool = True) -> tuple[Locals, Array]:
        size = SORT_COPIES * len(self.readable) * self.posted_type.itemsize
        memory.require(self.comm, size, f"in superstep {self.failure.superstep}, copying the mail")
        starts, messages = self.readable.open(frontier, keep)
        return frontier.repeat(np.diff(starts)), messages

    def shared(self) -> dict[str, tuple[Locals, Array]]:
        keys = self.topology.keys if self.declaration.is_signed else None
        return {x.direction: (x.senders, x.taken(x.senders, keys)) for x in self.pulled}

    def share_again(self, direction: str, senders: Locals, messages: Array) -> None:
        outbox = self.outboxes[direction]
        if self.declaration.is_signed:
            outbox.numbers[senders], messages = messages["number"], messages["message"]
        outbox.messages[senders], outbox.has_sent[senders] = messages, 1
        edges = self.topology.views[direction].degrees[senders].sum()
        self.frontier, self._sent[direction] = self.topology.living(), self.comm.total(edges)
