"""The mail of a compiled class: combined into one message a vertex, or listed."""

import threading
from collections import deque
from collections.abc import Callable

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives import parallel
from bsp.kernels.primitives.mailboxes import Mailboxes, address_of
from bsp.kernels.types import Array, Locals
from bsp.vertex.compiled.frame import ABSORB, POST, SIDES
from bsp.vertex.compiled.pieces import MOST_PIECES, Piece, cut_work
from bsp.vertex.compiled.runner import LANES, Compiled, point
from bsp.vertex.declaration import Declaration
from bsp.vertex.mail import CombinedMail, in_order
from bsp.vertex.runner import KeyedMessages

SPARSE_SHARE = 64  # with a frontier of under one vertex in so many, recipients are listed


def runner_for(declaration: Declaration) -> type[Compiled]:
    return ListingRunner if declaration.is_listed else CombiningRunner


def _shift(slots: int, buckets: int) -> int:
    return min((slots // buckets).bit_length(), 16)


class ListingRunner(Compiled):
    """A piece sorts the mail that it is about to read, so posts may take any lane that is free.

    Those to remote slots are `forwards`, and leave after each round.
    """

    readable: Mailboxes

    def _make_room(self, capacity: int, slots: int) -> None:
        edges, pool = self.topology.edges["out"], self.pool
        work = 16 * capacity + int(edges.stops.sum() - edges.starts.sum())
        self.frame.shift = shift = _shift(capacity, threads.piece_count(work, MOST_PIECES))
        self.posts, self.readable = (Mailboxes(pool, LANES, capacity, shift) for _ in range(2))
        self.forwards, self._free_lanes = Mailboxes(pool, LANES, slots), list(range(LANES))[::-1]

    def open(self, piece: Piece) -> None:
        starts, messages = self.readable.open(piece.items)
        piece.arrays = in_order(messages, starts), starts
        piece.frame.inbox, piece.frame.inbox_starts = map(address_of, piece.arrays)

    def _round(self, pieces: list[Piece]) -> None:
        def compute(piece: Piece) -> None:
            frame, lane = piece.frame, self._free_lanes.pop()
            frame.posts, frame.forwards = self.posts.address(lane), self.forwards.address(lane)
            try:
                self._compute(piece)
            finally:
                self._free_lanes.append(lane)

        threads.each(compute, pieces)

    def _traffic(self) -> list[int]:
        return [len(self.forwards)]

    def outgoing(self, traffic: list[int], is_last: bool) -> KeyedMessages | None:
        if traffic[1]:
            self.receive(*self.topology.views["out"].plan.forward(*self.forwards.take()))
        return super().outgoing(traffic, is_last)

    def receive(self, vertices: Locals, messages: Array) -> None:
        def post(cut: slice) -> None:
            lane = self._free_lanes.pop()
            self.posts.add(lane, vertices[cut], messages[cut].view(np.uint8))
            self._free_lanes.append(lane)

        self._bind()
        threads.each(post, threads.cut(len(vertices), most=LANES))

    def deliver(self) -> Locals | None:
        self.readable, self.posts = self.posts, self.readable
        return parallel.joined(self.readable.recipients, cut_work(self.readable.counts()))

    def waiting(self, frontier: Locals, keep: bool = True) -> tuple[Locals, Array]:
        starts, messages = self.readable.open(frontier, keep)
        return frontier.repeat(np.diff(starts)), in_order(messages, starts)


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
        frame.shift = _shift(slots, 64)
        self.posts = Mailboxes(self.pool, LANES, slots, frame.shift)
        self.mail = mail = CombinedMail(self.topology, spec.mail.dtype, spec.kernel, self._absorb)
        self._totals = [0]
        point(self._fields, pending=mail.pending)
        point(self._fields, marked=mail.reached.marked, reached=mail.reached.listed)
        if spec.kernel is not None:
            frame.nothing = mail.nothing[0]
        for direction in spec.spreads:
            getattr(frame, SIDES[direction]).outbox = address_of(mail.outbox(direction))
            mail.propagators[direction].build_tiles()

    def begin(self, frontier: Locals, superstep: int) -> None:
        self.frame.is_sparse = SPARSE_SHARE * len(frontier) < len(self.mail.flags)
        super().begin(frontier, superstep)

    def open(self, piece: Piece) -> None:
        piece.frame.inbox, piece.frame.has_mail = map(
            address_of, (self.mail.inbox, self.mail.flags)
        )

    def _round(self, pieces: list[Piece]) -> None:
        self._post(self._compute, pieces)

    def advance(self) -> list[int]:
        has_more, keyed, *traffic = super().advance()
        self._absorb_posts(self.frame.is_sparse)
        if not (has_more or self.frame.is_sparse):
            self.mail.reached.relist()
        return [has_more, keyed, self.mail.reached.count, *traffic]

    def _traffic(self) -> list[int]:
        done = () if self._left else self._pieces
        return [sum(getattr(x.frame, SIDES[d]).count for x in done) for d in self.spec.spreads]

    def _post(self, work: Callable[[Piece], None], pieces: list[Piece]) -> None:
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

    def _absorb(self, slots: Locals, messages: Array) -> None:
        if not len(slots) or self.failure.error is not None:
            return
        messages, pieces = np.ascontiguousarray(messages, self.spec.mail.dtype), []
        for cut in threads.cut(len(slots), most=self.width):
            pieces.append(piece := Piece(self.frame, POST, slots[cut]))
            piece.frame.arrived, piece.frame.is_sparse = address_of(messages[cut]), True
        with self.failure.guard(""):
            self._post(self._call, pieces)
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
        self._totals = traffic[1:]
        return super().outgoing(traffic, is_last)

    def receive(self, vertices: Locals, messages: Array) -> None:
        self._bind()
        self._absorb(vertices, messages)

    def deliver(self) -> Locals | None:
        (posts, *counts), self._totals = self._totals, [0]
        sent = dict(zip(self.spec.spreads, counts, strict=False))
        return self.mail.deliver(posts > 0, self.frontier, sent)

    def waiting(self, frontier: Locals, keep: bool = True) -> tuple[Locals, Array]:
        return self.mail.waiting()
