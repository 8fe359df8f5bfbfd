"""Feeding the machine code with arrays, and taking its mail to the other ranks."""

from typing import Any

import numpy as np

from bsp.engine.frontier import SlotSet
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.ids import UNIFORM_ADDRESS, salt_for
from bsp.kernels.primitives.mailboxes import GROW_ADDRESS, Log, MessageLists
from bsp.kernels.types import Array, Locals
from bsp.vertex.compiled import cache
from bsp.vertex.compiled.frame import ABSORB, COMPUTE, INITIALIZE, CodeSpec
from bsp.vertex.mail import CombinedMail, in_order
from bsp.vertex.runner import KeyedMessages, Runner

SIDES = {"out": "outward", "in": "inward"}
ROUND_MESSAGES = 1 << 20  # that a rank holds before they are sent on
OPENED_MESSAGES = 1 << 16  # that are sorted for their recipients at once
SPARSE_SHARE = 64  # with a frontier of under one vertex in so many, senders and slots are listed


def _address(array: Array) -> int:
    assert array.flags.c_contiguous
    return array.ctypes.data


class Compiled(Runner):
    """The frame holds addresses only, so every array in it is an attribute here or elsewhere."""

    def __init__(self, *context: Any) -> None:
        super().__init__(*context)
        declaration = self.declaration
        self.spec = spec = CodeSpec(declaration, self.topology, self.ids)
        self._memory = np.zeros(1, spec.frame.dtype)
        self.frame, self._frame_address = self._memory[0], _address(self._memory)
        self.logs = {name: Log(entry.dtype) for name, entry in spec.logs.items()}
        self.progress = np.zeros(1, np.uint32)
        self._point(progress=self.progress)
        self.frame["uniform"], self.frame["grow"] = UNIFORM_ADDRESS, GROW_ADDRESS
        self.frame["round"] = ROUND_MESSAGES
        for name, log in self.logs.items():
            self.frame[name] = log.address
        for name in self.frame["parameters"].dtype.names:
            self.frame["parameters"][name] = declaration.parameters[name]
        self._version, self._capacity, self._traffic = -1, -1, [0] * 5
        self._is_sparse = True
        self._bind()
        for direction in spec.spreads:
            self.mail.spreader(direction)

    def compile(self) -> None:
        self.entry = cache.machine_code(self.comm, self.spec)

    def _point(self, record: Any = None, /, **columns: Array) -> None:
        for name, column in columns.items():
            (self.frame if record is None else record)[name] = _address(column)

    def _bind(self) -> None:
        """Follow the topology's arrays. They move only while no mail is pending."""
        topology, frame = self.topology, self.frame
        if self._version == topology.version:
            return
        self._version = topology.version
        self._point(frame["vertices"], **topology.columns)
        for direction, edges in topology.edges.items():
            self._point(frame[SIDES[direction]], starts=edges.starts, stops=edges.stops)
            self._point(frame[SIDES[direction]]["columns"], **edges.columns)
        if self._capacity != (capacity := len(topology.columns["_awake"])):
            self._capacity = capacity
            self._make_room(capacity)

    def _make_room(self, capacity: int) -> None:
        spec = self.spec
        self.flags, self.frame["own_count"] = np.zeros(capacity, np.uint8), capacity
        self._point(has_mail=self.flags)
        if spec.is_listed:
            self.lists = MessageLists(capacity, spec.mail.dtype.itemsize)
            self.reached = SlotSet(capacity, capacity)
            return
        self.mail = mail = CombinedMail(self.topology, spec.mail.dtype, spec.kernel, self._absorb)
        self._point(pending=mail.pending, marked=mail.reached.marked, reached=mail.reached.listed)
        if spec.kernel is not None:
            self.frame["nothing"], self.frame["nothing_bits"] = (
                mail.nothing[0],
                mail.nothing.view(np.int64)[0],
            )
        self.outboxes = {direction: mail.nothing.repeat(capacity) for direction in spec.spreads}
        self.senders = {direction: np.empty(capacity + 1, np.uint32) for direction in spec.spreads}
        for direction in spec.spreads:
            side = self.frame[SIDES[direction]]
            self._point(side, outbox=self.outboxes[direction], senders=self.senders[direction])
            side["said"] = mail.nothing[0]

    def _call(self, task: int, vertices: Locals, doing: str = "") -> int:
        """Return how many of the vertices are done."""
        frame = self.frame
        if self.failure.error is not None or not len(vertices):
            return len(vertices)
        frame["task"], frame["place"], frame["stop"] = task, 0, len(vertices)
        frame["frontier"], frame["first"] = _address(vertices), vertices[0]
        frame["is_range"] = task == COMPUTE and vertices[-1] - vertices[0] == len(vertices) - 1
        frame["is_sparse"] = task != COMPUTE or self._is_sparse
        if not self.spec.is_listed:
            frame["reached_count"] = self.mail.reached.count
        with self.failure.guard(doing, lambda: int(self.topology.keys[self.progress[0]])):
            self.entry(self._frame_address)
            if not self.spec.is_listed:
                self.mail.reached.count = int(frame["reached_count"])
            return int(frame["place"])
        for log in self.logs.values():  # its last record may be half written
            log.take()
        return len(vertices)

    def _absorb(self, slots: Locals, messages: Array) -> None:
        self._point(arrived=(messages := np.ascontiguousarray(messages, self.spec.mail.dtype)))
        self._call(ABSORB, slots, "'s combiner")

    def _start(self, superstep: int, stream: int) -> None:
        frame, salt = self.frame, salt_for(self.declaration.parameters["seed"], stream)
        frame["superstep"], frame["num_vertices"] = superstep, self.topology.num_vertices
        frame["salt"] = salt - (salt >> 63 << 64)
        for number, (name, (_, reduction)) in enumerate(self.declaration.aggregators.items()):
            cell, value = frame["aggregates"][number], self.aggregates.values[name]
            cell["has_added"], cell["has_value"] = False, value is not None
            if value is not None:
                cell["value"] = reduction.kind.pack([value], self.ids)[0]  # type: ignore[union-attr]
        self._bind()

    def initialize(self, vertices: Locals, superstep: int) -> None:
        self._start(superstep, ~superstep)
        self._call(INITIALIZE, vertices)

    def begin(self, frontier: Locals, superstep: int) -> None:
        self._start(superstep, superstep)
        self._frontier, self._left, self._opened = frontier, frontier, 0
        was_sparse, self._is_sparse = self._is_sparse, SPARSE_SHARE * len(frontier) < self._capacity
        self.frame["awake_count"] = 0
        for direction in self.spec.spreads:
            side = self.frame[SIDES[direction]]
            if len(frontier) < self.topology.count:  # else every entry is written anew
                stale = self.senders[direction][: side["count"]] if was_sparse else slice(None)
                self.outboxes[direction][stale] = self.mail.nothing
            side["count"] = 0

    def advance(self) -> list[int]:
        if self.spec.is_listed:
            self._advance_listed()
        elif len(self._left):
            self._left = self._left[self._call(COMPUTE, self._left) :]
            if not (self._is_sparse or len(self._left)):
                self.mail.reached.relist()
        logs, spreads = self.logs, self.spec.spreads
        posts = len(logs["forwards"]) if self.spec.is_listed else self.mail.reached.count
        senders = [int(self.frame[SIDES[direction]]["count"]) for direction in spreads]
        return [len(self._left) > 0, len(logs["keyed"]), posts, *senders]

    def _advance_listed(self) -> None:
        while len(self._left):
            if not self._opened:
                self._starts, opened = self.lists.open(self._left, OPENED_MESSAGES)
                self._inbox = in_order(opened.view(self.spec.mail.dtype), self._starts)
                self._opened = len(self._starts) - 1
            self._point(inbox=self._inbox, inbox_starts=self._starts[-1 - self._opened :])
            done = self._call(COMPUTE, self._left[: self._opened])
            self._left, self._opened = self._left[done:], self._opened - done
            if self._opened:
                return

    def outgoing(self, traffic: list[int], is_last: bool) -> KeyedMessages | None:
        self._traffic = keyed, posts, *_ = traffic
        if len(self.logs["posts"]):
            self.receive(*self.logs["posts"].take().values())
        if posts and self.spec.is_listed:
            plan = self.topology.views["out"].plan
            self.receive(*plan.forward(*self.logs["forwards"].take().values()))
        if not keyed or (self.declaration.mutates and not is_last):
            return None
        return KeyedMessages(*self.logs["keyed"].take().values())

    def requests(self) -> dict[str, Array]:
        return self.logs["requests"].take()

    def receive(self, vertices: Locals, messages: Array) -> None:
        self._bind()
        if not self.spec.is_listed:
            self._absorb(vertices, messages)
        elif self._is_sparse:
            self.lists.add(vertices, messages.view(np.uint8), None)
            self.reached.add(vertices)
        else:
            self.lists.add(vertices, messages.view(np.uint8), self.reached.marked)

    def deliver(self) -> Locals | None:
        if self.spec.is_listed:
            self.lists.deliver()
            if not self._is_sparse:
                self.reached.relist()
            return self.reached.drain()
        (_, posts, *totals), self._traffic, mail = self._traffic, [0] * 5, self.mail
        spreads = [
            (d, self.outboxes[d], self._listed_senders(d), total)
            for d, total in zip(self.spec.spreads, totals, strict=False)
            if total
        ]
        mail.deliver(posts > 0, spreads)
        self.frame["inbox"] = self.frame["inbox_bits"] = _address(mail.inbox)
        self.frame["is_dense"] = mail.recipients is None
        if mail.recipients is not None:
            arrays.put(np.ones(len(mail.recipients), np.uint8), mail.recipients, self.flags)
        return mail.recipients

    def _listed_senders(self, direction: str) -> Locals | None:
        count = self.frame[SIDES[direction]]["count"]
        return self.senders[direction][:count] if self._is_sparse else None

    def has_mail(self) -> Array:
        return self.mail.has_mail()

    def still_awake(self) -> Locals:
        frontier, count = self._frontier, self.frame["awake_count"]
        if count in (0, len(frontier)):
            return frontier[:count]
        return frontier[arrays.take(self.topology.columns["_awake"], frontier)]

    def contributions(self) -> list[dict[str, Any]]:
        mine = self._memory["aggregates"]
        cells = np.frombuffer(b"".join(self.comm.gather(mine.tobytes())), mine.dtype)
        added: list[dict[str, Any]] = [{} for _ in cells]
        for number, (name, (_, reduction)) in enumerate(self.declaration.aggregators.items()):
            column = cells[f"number_{number}"]
            ranks = np.flatnonzero(column["has_added"])
            values = reduction.kind.unpack(column["added"][ranks], self.ids)  # type: ignore[union-attr]
            for rank, value in zip(ranks, values, strict=True):
                added[rank][name] = value
        return added

    def waiting(self, frontier: Locals) -> tuple[Locals, Array]:
        if not self.spec.is_listed:
            return self.mail.waiting()
        starts, messages = self.lists.open(frontier, 2**62, keep=True)
        return frontier.repeat(np.diff(starts)), messages.view(self.spec.mail.dtype)
