"""The mail of a compiled class that is combined into one message a vertex."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives.mailboxes import Mailboxes, address_of
from bsp.kernels.types import Array, Locals
from bsp.vertex.compiled.frame import ABSORB, GATHER, POST, SIDES
from bsp.vertex.compiled.listing import ListingRunner
from bsp.vertex.compiled.name_words import ids_in
from bsp.vertex.compiled.outbox import Outbox
from bsp.vertex.compiled.pieces import Piece, bucket_shift, cut_work
from bsp.vertex.compiled.runner import LANES, Compiled, point
from bsp.vertex.declaration import Declaration
from bsp.vertex.mail import CombinedMail
from bsp.vertex.runner import KeyedMessages


def runner_for(declaration: Declaration) -> type[Compiled]:
    return ListingRunner if declaration.is_listed else CombiningRunner


class CombiningRunner(Compiled):
    """A slot's posts are combined in the order of the pieces, and of their sending.

    The thread at the front of a round does that *directly*. The others take pieces from the back,
    and post into a lane for each, which is absorbed afterwards, bucket by bucket. Where the threads
    meet changes nothing. A post on which the combiner fails takes the second way, and all after it,
    so the error is the same too.
    """

    mail: CombinedMail

    def _make_room(self, capacity: int, slots: int) -> None:
        spec, frame = self.spec, self.frame
        frame.shift = bucket_shift(slots, 64)
        self.posts = Mailboxes(self.pool, LANES, slots, frame.shift)
        self.mail = mail = CombinedMail(self.topology, spec.mail.dtype, spec.kernel, self._absorb)
        self._has_posts = False
        point(self._fields, pending=mail.pending)
        point(self._fields, marked=mail.reached.marked, reached=mail.reached.listed)
        if spec.kernel is not None:
            frame.nothing = mail.nothing[0]
        for direction in spec.spreads:
            getattr(frame, SIDES[direction]).outbox = address_of(mail.outbox(direction))
            mail.propagators[direction].build_tiles()

    def begin(self, frontier: Locals, superstep: int) -> None:
        super().begin(frontier, superstep)
        self.mail.empty_outboxes(len(frontier) < self.topology.count)

    def open(self, piece: Piece) -> None:
        frame, (inbox, flags) = piece.frame, self.mail.shown()
        frame.inbox = frame.inbox_bits = address_of(inbox)
        frame.has_flags = flags is not None
        if flags is None:
            frame.no_mail = self.mail.nothing.view(np.int64).item()
        else:
            frame.has_mail = address_of(flags)

    def _round(self, pieces: list[Piece]) -> None:
        self._posting(self._compute, pieces)

    def _end_round(self) -> int:
        self._absorb_posts(self.frame.is_sparse)
        if not (self._left or self.frame.is_sparse):
            self.mail.reached.relist()
        return self.mail.reached.count

    def _posting(self, work: Callable[[Piece], None], pieces: list[Piece]) -> None:
        reached, left, front = self.mail.reached, deque(pieces), threading.Lock()
        is_direct = True

        def take_one(_: Piece) -> None:
            nonlocal is_direct
            is_front = front.acquire(blocking=False)
            piece = left.popleft() if is_front else left.pop()
            piece.frame.is_direct, piece.frame.reached_count = is_front and is_direct, reached.count
            work(piece)
            if is_front:
                is_direct, reached.count = piece.frame.is_direct, piece.frame.reached_count
                front.release()

        for lane, piece in enumerate(pieces):
            piece.frame.posts = self.posts.address(lane)
        threads.each(take_one, pieces)

    def _before_combining(self, messages: Array, which: Any = slice(None)) -> None:
        """Collective, unless the combiner is a named one."""
        combiner = self.declaration.combiner
        if self.words is not None and combiner and not combiner.name and self.spec.mail.has_ids:
            self.words.learn(ids_in(self.spec.mail, messages[which]))

    def _absorb(self, slots: Locals, messages: Array) -> None:
        self._before_combining(messages)
        if not len(slots) or self.failure.error is not None:
            return
        messages, pieces = np.ascontiguousarray(messages, self.spec.mail.dtype), []
        for cut in threads.cut(len(slots), most=self.width):
            pieces.append(piece := Piece(self.frame, POST, slots[cut]))
            piece.frame.arrived, piece.frame.is_sparse = address_of(messages[cut]), True
        with self.failure.guard(""):
            self._posting(self._call, pieces)
        self._absorb_posts(True)

    def _absorb_posts(self, lists_slots: bool) -> None:
        if not len(self.posts) or self.failure.error is not None:
            return
        counts, reached, pieces = self.posts.counts(), self.mail.reached, []
        for buckets in cut_work(counts):
            pieces.append(piece := Piece(self.frame, ABSORB, self.posts.pages(buckets)))
            piece.arrays = (np.empty(counts[buckets].sum() * lists_slots + 1, np.uint32),)
            piece.frame.reached, piece.frame.is_sparse = address_of(*piece.arrays), lists_slots
        with self._guard(pieces, "'s combiner"):
            threads.each(self._call, pieces)
        self.posts.drop()
        for slots in (piece.arrays[0][: piece.frame.reached_count] for piece in pieces):
            reached.listed[reached.count : reached.count + len(slots)] = slots
            reached.count += len(slots)

    def outgoing(self, traffic: list[int], is_last: bool) -> KeyedMessages | None:
        self._has_posts = traffic[1] > 0
        return super().outgoing(traffic, is_last)

    def receive(self, vertices: Locals, messages: Array) -> None:
        self._bind()
        self._absorb(vertices, messages)

    def _post(self, outbox: Outbox) -> None:
        slots, senders = outbox.posts()
        self._absorb(slots, outbox.taken(senders))
        self._has_posts = True

    def deliver(self) -> Locals | None:
        pulled = self._close_outboxes()
        recipients = self.mail.deliver(self._has_posts, self.frontier, self._sent)
        self._has_posts, self._sent = False, {}
        for outbox in pulled:
            outbox.share(False, False, self.exported)
            self._before_combining(outbox.messages, outbox.has_sent.view(bool))
            self._gather(outbox)
            outbox.clear()
        return None if pulled else recipients

    def _gather(self, outbox: Outbox) -> None:
        """Each recipient combines its senders' messages where they lie, into its inbox."""
        rows, fields, (inbox, flags) = outbox.rows, self._fields["rows"], self.mail.opened()
        point(fields, starts=rows.starts, stops=rows.stops, slots=rows.targets)
        point(fields, has_sent=outbox.has_sent, messages=outbox.messages)
        fields["last"], pieces = len(rows.targets) - 1, []
        for cut in outbox.cuts():
            pieces.append(piece := Piece(self.frame, GATHER, flags[cut]))
            piece.frame.pending, piece.frame.marked = address_of(inbox), address_of(flags)
            piece.frame.first, piece.frame.is_sparse = cut.start, False
        if self.failure.error is None:
            with self._guard(pieces, "'s combiner"):
                threads.each(self._call, pieces)

    def waiting(self, frontier: Locals, keep: bool = True) -> tuple[Locals, Array]:
        return self.mail.waiting()
