"""Running the machine code on the threads.

A superstep is cut into pieces, and a *round* runs the first that are not done, each until it has
sent its quota. Neither the pieces nor the rounds depend on the threads. A class that prints runs
one piece at a time.
"""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives.ids import UNIFORM_ADDRESS, salt_for
from bsp.kernels.primitives.mailboxes import GROW_ADDRESS, Mailboxes, PagePool, address_of
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.runtime import memory
from bsp.vertex.compiled import cache
from bsp.vertex.compiled.frame import COMPUTE, INITIALIZE, MERGE, SIDES, CodeSpec
from bsp.vertex.compiled.name_words import NameWords, ids_in
from bsp.vertex.compiled.outbox import Outbox
from bsp.vertex.compiled.pieces import Piece, cut_vertices
from bsp.vertex.compiled.records import Records
from bsp.vertex.declaration import Declaration
from bsp.vertex.failure import locate
from bsp.vertex.runner import KeyedMessages, Runner

LANES = 32  # pieces of a round
ROUND_BYTES = 1 << 25  # of the messages that a rank holds before they are combined or sent on
SPARSE_SHARE = 64  # a frontier is sparse with under one vertex in so many
ROUTED_COPIES = 2  # of what is routed by id all at once


class Compiled(Runner):
    """`frame` is what each piece's frame starts as. It holds addresses only, so every array in it
    is an attribute here or elsewhere. `posts` takes the messages that go by slot."""

    source: "Compiled"
    posts: Mailboxes
    readable: Mailboxes | None = None  # if pieces take their mail from there
    words: NameWords | None

    def __init__(self, *context: Any) -> None:
        super().__init__(*context)
        declaration = self.declaration
        self.spec = spec = CodeSpec(declaration, self.topology, self.ids)
        self._fields = np.zeros((), spec.frame.dtype)  # the frame again, for declared types
        self.frame = np.ctypeslib.as_ctypes_type(spec.frame.dtype).from_buffer(self._fields)
        self.frame.uniform, self.frame.grow = UNIFORM_ADDRESS, GROW_ADDRESS
        for name in self._fields["parameters"].dtype.names or ():
            self._fields["parameters"][name] = declaration.parameters[name]
        self.width = 1 if declaration.references.prints else LANES
        self.mail_type, self.posted_type = spec.mail.dtype, spec.posted.dtype
        self.pool = PagePool(self.posted_type, self.budget.take)
        self._records = {
            name: Records(kind.dtype, self.budget.take, name == "asks" or not declaration.mutates)
            for name, kind in (spec.records | {"keyed": spec.keyed}).items()
        }
        self._keyed = self._records["keyed"]
        self._entries: dict[Declaration, Any] = {}
        self.frame.is_directed = self.topology.graph.schema.directed
        self._version, self._ways = -1, spec.spreads or spec.shares
        columns = (1 + spec.is_listed) * len(self._ways) + 2 * (not spec.is_listed)
        size = columns * self.topology.count * self.mail_type.itemsize
        memory.require(self.comm, size, f"a message of {declaration.name} for each vertex")
        self._bind()

    def compile(self, incoming: Declaration) -> None:
        if incoming not in self._entries:
            spec = CodeSpec(self.declaration, self.topology, self.ids, incoming)
            self._entries[incoming] = cache.machine_code(self.comm, spec)
        self.entry = self._entries[incoming]

    def _bind(self) -> None:
        """Follow the topology's arrays. They move only while no mail is pending."""
        topology, frame = self.topology, self._fields
        if self._version == topology.version:
            return
        self._version = topology.version
        point(frame["vertices"], **topology.columns)
        for direction, edges in topology.edges.items():
            point(frame[SIDES[direction]], starts=edges.starts, stops=edges.stops)
            point(frame[SIDES[direction]]["columns"], **edges.columns)
        self.frame.own_count = topology.count
        self.outboxes = self._new_outboxes()
        self._sent: dict[str, int] = {}  # for each outbox, the `count` of its side on all ranks
        self._make_room(topology.count, len(topology.keys))

    def _new_outboxes(self) -> dict[str, Outbox]:
        return {way: Outbox(self.topology, way, self.mail_type) for way in self.spec.shares}

    @property
    def pulled(self) -> list[Outbox]:
        """The outboxes that pieces take their mail from."""
        return []

    @abstractmethod
    def _make_room(self, capacity: int, slots: int) -> None:
        """For the mail of so many own vertices, and so many slots."""

    @abstractmethod
    def open(self, piece: Piece) -> None:
        """Show a piece, of any runner, the mail that was delivered last. Runs on its thread."""

    @abstractmethod
    def _round(self, pieces: list[Piece]) -> None:
        """`_compute` each, with a lane for its posts."""

    @abstractmethod
    def _end_round(self) -> int:
        """Return 0 if no post waits for another rank."""

    @abstractmethod
    def _post(self, outbox: Outbox) -> None:
        """Collective. Post a message along each edge of its senders."""

    def _close_outboxes(self) -> list[Outbox]:
        """Collective. Return those from which the recipients are to pull."""
        for direction, outbox in self.outboxes.items():
            if edges := self._sent.pop(direction, 0):
                outbox.close(self.frontier, edges)
                if not outbox.pulls:
                    self._post(outbox)
                    outbox.clear()
        return [outbox for outbox in self.outboxes.values() if outbox.pulls]

    def _cut(self, task: int, vertices: Locals) -> list[Piece]:
        edges: list[Any] = [self.topology.edges[direction] for direction in self.spec.walks]
        mail = self.source.readable if task == COMPUTE else None
        edges += [outbox.rows for outbox in self.source.pulled if mail is not None]
        cuts = cut_vertices(vertices, self.spec.vertex_cost, edges, mail)
        return [Piece(self.frame, task, vertices[cut]) for cut in cuts]

    def _call(self, piece: Piece) -> None:
        try:
            self.entry(piece.frame.progress)
            self.budget.stand()
        except Exception as error:
            self.budget.stand()  # which is no one vertex's doing
            piece.error = locate(error, self.declaration.references.files, piece.frame.failed_at)
            raise

    def _compute(self, piece: Piece) -> None:
        if not piece.frame.inbox:
            self.source.open(piece)
        piece.frame.quota = self._quota
        self._call(piece)
        piece.arrays = () if piece.is_done else piece.arrays

    def _guard(self, pieces: list[Piece], doing: str = "") -> AbstractContextManager[None]:
        """Blames an error on the first piece that has one."""

        def key() -> int | None:
            failed = (piece.frame.vertex for piece in pieces if piece.error)
            return next((int(self.topology.keys[vertex]) for vertex in failed), None)

        return self.failure.guard(doing, key)

    def _start(self, superstep: int, stream: int) -> None:
        frame, salt = self.frame, salt_for(self.declaration.parameters["seed"], stream)
        frame.superstep, frame.num_vertices = superstep, self.topology.num_vertices
        frame.value_heap = self.topology.heap.address
        frame.salt = salt - (salt >> 63 << 64)
        for number, (name, (_, reduction)) in enumerate(self.declaration.aggregators.items()):
            cell = self._fields["aggregates"][f"number_{number}"]
            value = self.aggregates.values[name]
            cell["has_value"] = value is not None
            if value is not None:
                cell["value"] = reduction.kind.pack([value], self.ids)[0]  # type: ignore[union-attr]
        self._bind()

    def _ids_met(self, vertices: Locals, computes: bool) -> Iterator[Keys]:
        """Collective. All that the vertices can hash."""
        yield from self.words.held_by(vertices)  # type: ignore[union-attr]
        for name, (_, reduction) in self.declaration.aggregators.items():
            kind, value = reduction.kind, self.aggregates.values[name]
            if kind and kind.has_ids and value is not None:
                yield from ids_in(kind, kind.pack([value], self.ids))
        if computes and self.responses is not None:
            yield from ids_in(self.declaration.value, self.responses.answers)
        source, kind = self.source, self.source.declaration.mail
        if computes and self.declaration.reads_mail and kind and kind.has_ids:
            _, messages = source.waiting(vertices)
            yield from ids_in(kind, messages["message"] if source.spec.is_signed else messages)
            for outbox in source.pulled:
                yield from ids_in(kind, outbox.messages[outbox.has_sent.view(bool)])

    def initialize(self, vertices: Locals, superstep: int) -> None:
        self._start(superstep, ~superstep)
        if self.words is not None:
            self.words.learn(self._ids_met(vertices, computes=False))
        if len(vertices) and self.declaration.initializes and self.failure.error is None:
            with self._guard(pieces := self._cut(INITIALIZE, vertices)):
                for first in range(0, len(pieces), self.width):
                    threads.each(self._call, pieces[first : first + self.width])

    def begin(self, frontier: Locals, superstep: int) -> None:
        self._start(superstep, superstep)
        if self.words is not None:
            self.words.forget()
            self.words.learn(self._ids_met(frontier, computes=True))
        if (known := self.responses) is not None:
            point(self._fields, asked=known.keys, places=known.places, answers=known.answers)
            self.frame.last_answer = len(known.places) - 1
        self.frame.is_sparse = SPARSE_SHARE * len(frontier) < self.topology.count
        for direction, outbox in self.outboxes.items():
            side = getattr(self.frame, SIDES[direction])
            columns = outbox.messages, outbox.numbers, outbox.has_sent
            side.outbox, side.numbers, side.has_sent = map(address_of, columns)
        self.frontier, self._pieces = frontier, (pieces := self._cut(COMPUTE, frontier))
        self.budget.begin(lambda: sum(piece.begun for piece in pieces) / max(len(frontier), 1))
        self._left = self._pieces if len(frontier) else []
        for lane, piece in enumerate(self._left):
            frame, vertices = piece.frame, piece.items
            frame.first = frame.hint = vertices.item(0)
            frame.is_range = vertices.item(-1) - frame.first == len(vertices) - 1
            for name, records in self._records.items():
                setattr(frame, name, records.address(lane))

    def advance(self) -> list[int]:
        running = self._left[: self.width]
        if running and self.failure.error is None:
            self._quota = ROUND_BYTES // (max(self.posted_type.itemsize, 16) * len(running)) + 1
            with self._guard(running):
                try:
                    self._round(running)
                except Exception:
                    self._raise_first_error(running)
                    raise
            self._left = [x for x in running if not x.is_done] + self._left[len(running) :]
        frames = [piece.frame for piece in (() if self._left else self._pieces)]
        sent = [sum(getattr(x, SIDES[way]).count for x in frames) for way in self._ways]
        return [len(self._left) > 0, len(self._keyed), self._end_round(), *sent]

    def _raise_first_error(self, pieces: list[Piece]) -> None:
        """The pieces before one that has failed need not have ended."""
        for piece in pieces if any(piece.error for piece in pieces) else ():
            while not (piece.error or piece.is_done):
                self._keyed.drop()
                self.posts.drop()
                self._round([piece])
            if piece.error:
                raise piece.error from None

    def outgoing(self, traffic: list[int], is_last: bool) -> KeyedMessages | None:
        self._sent = dict(zip(self._ways, traffic[2:], strict=True))
        if not traffic[0] or (self.declaration.mutates and not is_last):
            return None
        if self.declaration.mutates:
            self._require_copies("the mail by id", self._keyed)
        return KeyedMessages(*self._keyed.take().values())

    def _require_copies(self, what: str, *records: Records) -> None:
        size = ROUTED_COPIES * sum(len(some) * some.dtype.itemsize for some in records)
        memory.require(self.comm, size, f"in superstep {self.failure.superstep}, routing {what}")

    def requests(self) -> list[dict[str, Array]]:
        changes = list(self._records.values())[:4]
        self._require_copies("the changes to the graph", *changes)
        return [records.take() for records in changes]

    def asked(self) -> Keys:
        return self._records["asks"].take()["key"]

    def free_pages(self) -> None:
        self.pool, self._version = PagePool(self.posted_type, self.budget.take), -1
        self._bind()
        memory.trim()

    def still_awake(self) -> Locals:
        count = sum(piece.frame.awake_count for piece in self._pieces)
        return self.frontier[:count] if count in (0, len(self.frontier)) else super().still_awake()

    def contributions(self) -> list[dict[str, Any]]:
        joined = b"".join(bytes(piece.frame.aggregates) for piece in self._pieces)
        cells = np.frombuffer(joined, self.spec.cells.dtype)
        if len(cells) > 1:
            with self.failure.guard("'s aggregators"):
                self._call(merged := Piece(self.frame, MERGE, cells))
            cells = np.frombuffer(merged.frame.aggregates, cells.dtype)
        for number, (name, (_, reduction)) in enumerate(self.declaration.aggregators.items()):
            cell, kind = cells[f"number_{number}"], reduction.kind
            for value in kind.unpack(cell["added"][cell["has_added"]], self.ids):  # type: ignore[union-attr]
                self.aggregates.added[name] = value
        return super().contributions()


def point(record: Any, /, **columns: Array) -> None:
    for name, column in columns.items():
        record[name] = address_of(column)
