"""Running the machine code on the threads, and taking its mail to the other ranks.

A superstep is cut into pieces, and a *round* runs the first that are not done, each until it has
sent its quota. With a combiner each piece of a round posts into a lane of its own, and the lanes
are then combined in their order, bucket by bucket. Without one, mail is sorted when it is read, so
any free lane will do. Neither the pieces nor the rounds depend on the threads.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.ids import UNIFORM_ADDRESS, salt_for
from bsp.kernels.primitives.mailboxes import GROW_ADDRESS, Mailboxes, PagePool, address_of
from bsp.kernels.types import Array, Locals
from bsp.vertex.compiled import cache
from bsp.vertex.compiled.frame import ABSORB, COMPUTE, INITIALIZE, MERGE, POST, CodeSpec
from bsp.vertex.compiled.pieces import MOST_PIECES, Piece, cut_vertices, cut_work
from bsp.vertex.mail import CombinedMail, in_order
from bsp.vertex.runner import KeyedMessages, Runner

SIDES = {"out": "outward", "in": "inward"}
LANES = 32  # pieces of a round
ROUND_BYTES = 1 << 25  # of the messages that a rank holds before they are combined or sent on
SPARSE_SHARE = 64  # with a frontier of under one vertex in so many, recipients are listed


class Compiled(Runner):
    """`frame` is what each piece's frame starts as. It holds addresses only, so every array in it
    is an attribute here or elsewhere."""

    def __init__(self, *context: Any) -> None:
        super().__init__(*context)
        declaration = self.declaration
        self.spec = spec = CodeSpec(declaration, self.topology, self.ids)
        self._fields = np.zeros((), spec.frame.dtype)  # the frame again, for declared types
        self.frame = np.ctypeslib.as_ctypes_type(spec.frame.dtype).from_buffer(self._fields)
        self.frame.uniform, self.frame.grow = UNIFORM_ADDRESS, GROW_ADDRESS
        for name in self._fields["parameters"].dtype.names:
            self._fields["parameters"][name] = declaration.parameters[name]
        self._pool, self._free_lanes = PagePool(spec.mail.dtype), list(range(LANES))[::-1]
        # These have a lane for each piece, and so keep the order of the vertices.
        self._keyed = Mailboxes(PagePool(spec.keyed.dtype), MOST_PIECES)
        self._requests = Mailboxes(PagePool(spec.request.dtype), MOST_PIECES)
        self._version, self._size, self._traffic = -1, (-1, -1), [0] * 5
        self._bind()
        for direction in spec.spreads:
            self.mail.spreader(direction)

    def compile(self) -> None:
        self.entry = cache.machine_code(self.comm, self.spec)

    def _bind(self) -> None:
        """Follow the topology's arrays. They move only while no mail is pending."""
        topology, frame = self.topology, self._fields
        if self._version == topology.version:
            return
        self._version = topology.version
        _point(frame["vertices"], **topology.columns)
        for direction, edges in topology.edges.items():
            _point(frame[SIDES[direction]], starts=edges.starts, stops=edges.stops)
            _point(frame[SIDES[direction]]["columns"], **edges.columns)
        if self._size != (size := (len(topology.columns["_awake"]), len(topology.keys))):
            self._size = size
            self._make_room(*size)

    def _make_room(self, capacity: int, slots: int) -> None:
        spec, frame, pool = self.spec, self.frame, self._pool
        frame.own_count, frame.is_sparse = capacity, True
        if spec.is_listed:
            edges = self.topology.edges["out"]
            work = 16 * capacity + int((edges.stops - edges.starts).sum())
            frame.shift = shift = _shift(capacity, threads.piece_count(work, MOST_PIECES))
            self.posts, self.readable = (Mailboxes(pool, LANES, capacity, shift) for _ in range(2))
            self.forwards = Mailboxes(pool, LANES, slots)
            return
        frame.shift = shift = _shift(slots, 64)
        self.posts, self.flags = Mailboxes(pool, LANES, slots, shift), np.zeros(capacity, np.uint8)
        self.mail = mail = CombinedMail(self.topology, spec.mail.dtype, spec.kernel, self._absorb)
        _point(self._fields, has_mail=self.flags, pending=mail.pending)
        _point(self._fields, marked=mail.reached.marked, reached=mail.reached.listed)
        if spec.kernel is not None:
            frame.nothing, frame.nothing_bits = mail.nothing[0], mail.nothing.view("i8")[0]
        self.outboxes = {direction: mail.nothing.repeat(capacity) for direction in spec.spreads}
        self._frontier = arrays.positions(0)
        for direction, outbox in self.outboxes.items():
            side = getattr(frame, SIDES[direction])
            side.outbox, side.said = address_of(outbox), mail.nothing[0]

    def _cut(self, task: int, vertices: Locals) -> list[Piece]:
        spec, edges = self.spec, self.topology.edges
        mail = self.readable if spec.is_listed and task == COMPUTE else None
        cuts = cut_vertices(vertices, spec.vertex_cost, [edges[d] for d in spec.walks], mail)
        return [Piece(self.frame, task, vertices[cut], number) for number, cut in enumerate(cuts)]

    def _call(self, piece: Piece) -> None:
        frame, piece.has_failed = piece.frame, True
        if is_direct := frame.is_direct:
            frame.reached_count = self.mail.reached.count
        self.entry(frame.progress)
        if is_direct:
            self.mail.reached.count = frame.reached_count
        piece.has_failed = False

    def _run(self, work: Callable[[Piece], None], pieces: list[Piece], doing: str = "") -> None:
        def failed_key() -> int | None:
            failed = (piece.frame.vertex for piece in pieces if piece.has_failed)
            return next((int(self.topology.keys[vertex]) for vertex in failed), None)

        if self.failure.error is None:
            with self.failure.guard(doing, failed_key):
                width = 1 if self.declaration.references.prints else MOST_PIECES
                for first in range(0, len(pieces), width):
                    self._run_to_first_error(work, pieces[first : first + width])

    def _run_to_first_error(self, work: Callable[[Piece], None], pieces: list[Piece]) -> None:
        try:
            threads.each(work, pieces)
        except Exception:
            for piece in pieces:  # one that its quota stopped may hold an earlier error
                if piece.has_failed:
                    break
                while not piece.is_done:
                    (self.forwards if self.spec.is_listed else self.posts).drop()
                    self._keyed.drop()
                    work(piece)
            raise

    def _start(self, superstep: int, stream: int) -> None:
        frame, salt = self.frame, salt_for(self.declaration.parameters["seed"], stream)
        frame.superstep, frame.num_vertices = superstep, self.topology.num_vertices
        frame.salt = salt - (salt >> 63 << 64)
        for number, (name, (_, reduction)) in enumerate(self.declaration.aggregators.items()):
            cell, value = (
                self._fields["aggregates"][f"number_{number}"],
                self.aggregates.values[name],
            )
            cell["has_value"] = value is not None
            if value is not None:
                cell["value"] = reduction.kind.pack([value], self.ids)[0]  # type: ignore[union-attr]
        self._bind()

    def initialize(self, vertices: Locals, superstep: int) -> None:
        self._start(superstep, ~superstep)
        if len(vertices):
            self._run(self._call, self._cut(INITIALIZE, vertices))

    def begin(self, frontier: Locals, superstep: int) -> None:
        self._start(superstep, superstep)
        if self.spec.spreads and len(frontier) < self.topology.count:  # else all is written anew
            stale = self._frontier if self.frame.is_sparse else None
            for outbox in self.outboxes.values():
                arrays.fill(outbox, stale, self.mail.nothing[0], distinct=True)
        self.frame.is_sparse = SPARSE_SHARE * len(frontier) < self._size[0]
        self._frontier, self._pieces = frontier, self._cut(COMPUTE, frontier)
        self._left = self._pieces if len(frontier) else []
        for piece in self._left:
            frame, vertices = piece.frame, piece.items
            frame.first = frame.hint = vertices.item(0)
            frame.is_range = vertices.item(-1) - frame.first == len(vertices) - 1
            frame.keyed = self._keyed.address(piece.number)
            frame.requests = self._requests.address(piece.number)

    def advance(self) -> list[int]:
        spec = self.spec
        if running := self._left[: 1 if self.declaration.references.prints else LANES]:
            self._quota = ROUND_BYTES // (max(spec.mail.dtype.itemsize, 16) * len(running)) + 1
            self._is_direct = not spec.is_listed and (len(running) == 1 or threads.count == 1)
            for lane, piece in enumerate(() if spec.is_listed else running):
                piece.frame.posts = self.posts.address(lane)
            self._run(self._compute_listed if spec.is_listed else self._compute, running)
            self._left = [x for x in running if not x.is_done] + self._left[len(running) :]
            if not (spec.is_listed or self._is_direct):
                self._absorb_posts()
            if not (spec.is_listed or self.frame.is_sparse or self._left):
                self.mail.reached.relist()
        posts = len(self.forwards) if spec.is_listed else self.mail.reached.count
        counted = () if self._left else self._pieces
        senders = [sum(getattr(x.frame, SIDES[d]).count for x in counted) for d in spec.spreads]
        return [len(self._left) > 0, len(self._keyed), posts, *senders]

    def _compute(self, piece: Piece) -> None:
        piece.frame.quota, piece.frame.is_direct = self._quota, self._is_direct
        self._call(piece)
        self._is_direct = piece.frame.is_direct

    def _compute_listed(self, piece: Piece) -> None:
        lane, frame = self._free_lanes.pop(), piece.frame
        if not piece.arrays:
            starts, messages = self.readable.open(piece.items)
            piece.arrays = in_order(messages, starts), starts
            frame.inbox, frame.inbox_starts = map(address_of, piece.arrays)
        try:
            frame.posts, frame.forwards = (
                self.posts.address(lane),
                self.forwards.address(lane),
            )
            self._compute(piece)
        finally:
            self._free_lanes.append(lane)
        if piece.is_done:
            piece.arrays = ()

    def _post(self, slots: Locals, messages: Array, cuts: list[slice]) -> None:
        def add(number: int) -> None:
            lane = self._free_lanes.pop() if self.spec.is_listed else number
            self.posts.add(lane, slots[cuts[number]], messages[cuts[number]].view(np.uint8))
            if self.spec.is_listed:
                self._free_lanes.append(lane)

        threads.each(add, range(len(cuts)))

    def _absorb(self, slots: Locals, messages: Array) -> None:
        messages = np.ascontiguousarray(messages, self.spec.mail.dtype)
        if len(cuts := threads.cut(len(slots), most=LANES)) > 1 and threads.count > 1:
            self._post(slots, messages, cuts)
            self._absorb_posts(must_list=True)
        elif len(slots):
            frame = (piece := Piece(self.frame, POST, slots)).frame
            frame.arrived, frame.posts = address_of(messages), self.posts.address(0)
            frame.is_direct = frame.is_sparse = True
            self._run(self._call, [piece])
            if not frame.is_direct:
                self._absorb_posts()

    def _absorb_posts(self, must_list: bool = False) -> None:
        if not len(self.posts):
            return
        counts, reached, pieces = self.posts.counts(), self.mail.reached, []
        for buckets in cut_work(counts):
            pieces.append(piece := Piece(self.frame, ABSORB, self.posts.pages(buckets)))
            piece.frame.is_sparse |= must_list
            piece.arrays = (np.empty(counts[buckets].sum() * piece.frame.is_sparse + 1, np.uint32),)
            piece.frame.reached = address_of(*piece.arrays)
        self._run(self._call, pieces, "'s combiner")
        self.posts.drop()
        for slots in (piece.arrays[0][: piece.frame.reached_count] for piece in pieces):
            reached.listed[reached.count : reached.count + len(slots)] = slots
            reached.count += len(slots)

    def outgoing(self, traffic: list[int], is_last: bool) -> KeyedMessages | None:
        self._traffic = keyed, posts, *_ = traffic
        if posts and self.spec.is_listed:
            self.receive(*self.topology.views["out"].plan.forward(*self.forwards.take()))
        if not keyed or (self.declaration.mutates and not is_last):
            return None
        return KeyedMessages(*_columns(self._keyed).values())

    def requests(self) -> dict[str, Array]:
        return _columns(self._requests)

    def receive(self, vertices: Locals, messages: Array) -> None:
        self._bind()
        if self.spec.is_listed:
            self._post(vertices, messages, threads.cut(len(vertices), most=LANES))
        else:
            self._absorb(vertices, messages)

    def deliver(self) -> Locals | None:
        if self.spec.is_listed:
            self.readable, self.posts = self.posts, self.readable
            cuts = cut_work(self.readable.counts())
            return np.concatenate(threads.each(self.readable.recipients, cuts))
        (_, posts, *totals), self._traffic, mail = self._traffic, [0] * 5, self.mail
        spreads = zip(self.outboxes.items(), totals, strict=False)
        mail.deliver(posts > 0, [(*box, self._frontier, total) for box, total in spreads if total])
        self.frame.inbox = self.frame.inbox_bits = address_of(mail.inbox)
        self.frame.is_dense = mail.recipients is None
        if mail.recipients is not None:
            arrays.fill(self.flags, mail.recipients, 1, distinct=True)
        return mail.recipients

    def has_mail(self) -> Array:
        return self.mail.has_mail()

    def still_awake(self) -> Locals:
        frontier, flags = self._frontier, self.topology.columns["_awake"]
        if (count := sum(x.frame.awake_count for x in self._pieces)) in (0, len(frontier)):
            return frontier[:count]
        return arrays.compress(frontier, arrays.take(flags, frontier))

    def contributions(self) -> list[dict[str, Any]]:
        dtype = self.spec.cells.dtype
        mine = b"".join(bytes(piece.frame.aggregates) for piece in self._pieces)
        if len(self._pieces) > 1:
            merged = Piece(self.frame, MERGE, np.frombuffer(mine, dtype))
            with self.failure.guard("'s aggregators"):
                self._call(merged)
            mine = bytes(merged.frame.aggregates)
        cells = np.frombuffer(b"".join(self.comm.gather(mine)), dtype)
        added: list[dict[str, Any]] = [{} for _ in cells]
        for number, (name, (_, reduction)) in enumerate(self.declaration.aggregators.items()):
            column = cells[f"number_{number}"]
            ranks = np.flatnonzero(column["has_added"])
            values = reduction.kind.unpack(column["added"][ranks], self.ids)  # type: ignore[union-attr]
            for rank, value in zip(ranks, values, strict=True):
                added[rank][name] = value
        return added

    def waiting(self, frontier: Locals, keep: bool = True) -> tuple[Locals, Array]:
        if self.spec.is_listed:
            starts, messages = self.readable.open(frontier, keep)
            return frontier.repeat(np.diff(starts)), in_order(messages, starts)
        recipients, messages = self.mail.waiting()
        if not keep:
            arrays.fill(self.flags, recipients, 0)
        return recipients, messages


def _point(record: Any, /, **columns: Array) -> None:
    for name, column in columns.items():
        record[name] = address_of(column)


def _shift(slots: int, buckets: int) -> int:
    return min((slots // buckets).bit_length(), 16)


def _columns(records: Mailboxes) -> dict[str, Array]:
    _, taken = records.take()
    return {name: taken[name].copy() for name in taken.dtype.names or ()}
