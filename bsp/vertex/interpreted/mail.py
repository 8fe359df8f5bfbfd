"""An interpreted program's messages. Numbers under a named combiner go through the kernels, and
any other objects are routed in arrays and combined when they are read."""

import functools
import itertools
import pickle
from collections.abc import Iterator, Sequence
from itertools import pairwise, repeat
from typing import Any

import numpy as np
import psutil

from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.messages import combine
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.runtime import memory
from bsp.vertex import declared_types
from bsp.vertex.mail import SMALL, CombinedMail, in_order
from bsp.vertex.runner import KeyedMessages, Runner
from bsp.vertex.values import objects

IMMUTABLE = frozenset({int, float, bool, str, bytes, complex, type(None)})
SIZED = frozenset({tuple, bytearray, bytes, str})
WAYS = ("direct", "out", "in")
FORMS = ("floats", "integers", "large integers", "objects")
WATCH_EVERY = 1024  # messages, of which a long one counts as several
ROUTED_BYTES = 128  # that a message takes on its way, beside its object


class ObjectMail(Runner):
    """The half of the interpreted runner that holds the mail."""

    def __init__(self, *context: Any) -> None:
        super().__init__(*context)
        self.kind, self.combiner = self.declaration.message, self.declaration.combiner
        self.kernel = self.combiner.kernel if self.combiner else None
        self.bare = float if self.kind in (None, declared_types.FLOAT) else None  # needs no sealing
        self.is_signed = self.declaration.is_signed
        self.bare = None if self.is_signed else self.bare
        self._numbers, self._process = itertools.count(), psutil.Process()
        self._unwatched, self._resident = 0, 0
        self._targets: list[Any] = []
        self._sent: dict[str, list[tuple[Locals, Array]]] = {way: [] for way in WAYS}
        self._forms: set[str] = set()
        self._boxes: dict[np.dtype[Any], CombinedMail] = {}
        self._in_outboxes: dict[str, int] = {}
        self._arrived: list[tuple[Locals, Array]] = []
        self._readable = arrays.positions(0), objects([])
        self._version = self.topology.version

    def seal(self, message: Any) -> Any:
        """What could change is pickled into a bytearray, so each recipient opens its own copy."""
        if self.kind is not None:
            message = self.kind.plain(message, self.ids)
        elif isinstance(message, np.number | np.bool_):
            message = message.item()
        elif not IMMUTABLE.issuperset(map(type, message if type(message) is tuple else (message,))):
            message = bytearray(pickle.dumps(message))
        self._unwatched += 1 + (len(message) >> 6 if type(message) in SIZED else 0)
        if self._unwatched > WATCH_EVERY:
            self.watch()
        return (next(self._numbers), message) if self.is_signed else message

    def watch(self) -> None:
        """Objects tell no size, so all that the process has gained counts as mail."""
        before, self._resident = self._resident, self._process.memory_info().rss
        self._unwatched = 0
        if before and self._resident > before:
            self.budget.take(self._resident - before)

    @staticmethod
    def signed(senders: Keys, numbers: Array, messages: Array) -> Array:
        numbered = zip(numbers.tolist(), messages, strict=True)
        return objects(list(zip(senders.tolist(), numbered, strict=True)))

    def _opened(self, message: Any) -> Any:
        if self.kind is not None:
            return self.kind.live(message, self.ids)
        return pickle.loads(message) if type(message) is bytearray else message

    def _merged(self, first: Any, second: Any) -> Any:
        assert self.combiner is not None
        kind = self.combiner.kind
        if isinstance(kind, declared_types.Struct) and not self.is_signed:
            # The smaller first, so that ties go one way.
            first, second = sorted((first, second), key=lambda x: kind.plain(x, self.ids))
        merged = self.combiner.function(first, second)
        return kind.live(kind.plain(merged, self.ids), self.ids) if kind else merged

    def read(self, batch: Locals) -> Iterator[Sequence[Any]]:
        """Each vertex's messages."""
        if (box := self.mail) is not None:
            mail = zip(box.inbox[batch].tolist())
            if (flags := box.flags[batch]).all():
                return mail
            return map(tuple.__mul__, mail, flags.tolist())
        recipients, messages = self._readable
        if not len(recipients):
            return repeat(())
        starts = np.searchsorted(recipients, np.append(batch, batch[-1] + 1))
        items = messages[starts[0] : starts[-1]].tolist()
        items = [message for _, (_, message) in items] if self.is_signed else items
        runs = (
            tuple(map(self._opened, items[a:b])) for a, b in pairwise((starts - starts[0]).tolist())
        )
        if self.combiner is None:
            return runs
        return (run and (functools.reduce(self._merged, run),) for run in runs)

    def collect(self, batch: Locals, direct: list[Any], *along: list[Any]) -> None:
        """Take a batch's sends: flat lists of a sender's place, any target, and the message."""
        self._targets += direct[1::3]
        columns = [(direct[::3], direct[2::3]), *((flat[::2], flat[1::2]) for flat in along)]
        for way, (places, messages) in zip(WAYS, columns, strict=True):
            if places:
                senders = batch[np.array(places)]
                if self.is_signed:
                    messages = list(
                        zip(self.topology.keys[senders].tolist(), messages, strict=True)
                    )
                self._sent[way].append((senders, self._array(messages)))

    def _array(self, messages: list[Any]) -> Array:
        types = set(map(type, messages))
        form, array = "objects", None
        if self.kernel is not None and types <= {int, float}:
            whole = [m for m in messages if type(m) is int] if len(types) > 1 else messages
            largest = max(max(whole), -min(whole)) if int in types else 0
            if largest < (SMALL if self.kernel is Combiner.SUM else declared_types.EXACT_FLOATS):
                array = np.array(messages, np.float64 if float in types else np.int64)
                if not np.isnan(array).any():
                    form = "floats" if float in types else "integers"
            elif largest < 2**63 and types == {int} and self.kernel is not Combiner.SUM:
                form, array = "large integers", np.array(messages, np.int64)
        self._forms.add(form)
        return objects(messages) if array is None else array

    def traffic(self) -> list[int]:
        counts = [sum(len(senders) for senders, _ in self._sent[way]) for way in WAYS]
        return [*counts, *(form in self._forms for form in FORMS)]

    def outgoing(self, traffic: list[int], is_last: bool) -> KeyedMessages | None:
        """Collective. Leave what can go there in the outboxes, and return the rest."""
        if not is_last:
            return None
        floats, _, large, others = traffic[len(WAYS) :]
        dtype: np.dtype[Any] = np.dtype(np.float64 if floats else np.int64)
        dtype = np.dtype(object) if others or (floats and large) else dtype
        parts, topology = [], self.topology
        for way, total in zip(WAYS, traffic, strict=False):
            if not total:
                continue
            sent = [(arrays.positions(0), np.empty(0, dtype)), *self._sent[way]]
            senders = np.concatenate([senders for senders, _ in sent])
            messages = np.concatenate([messages.astype(dtype, copy=False) for _, messages in sent])
            if way == "direct":
                self._require_room(total, len(senders))
                parts.append((self.ids.to_keys(self._targets), senders, messages))
                continue
            if dtype.kind != "O":
                spread = self._spread(way, senders, messages, total)
                senders, messages = senders[~spread], messages[~spread]
            edges = topology.edges[way]
            count = (edges.stops[senders] - edges.starts[senders]).sum()
            self._require_room(self.comm.total(count), count)
            entries, places = edges.entries(senders)
            targets = topology.far_keys(edges, entries)
            parts.append((targets, senders[places], messages[places]))
        self._targets, self._sent, self._forms = [], {way: [] for way in WAYS}, set()
        if not topology.comm.total(sum(len(part[0]) for part in parts)):
            return None
        targets, senders, messages = map(np.concatenate, zip(*parts, strict=True))
        return KeyedMessages(targets, topology.keys[senders], messages)

    def _require_room(self, total: int, count: int) -> None:
        """Collective. To route so many messages, of all ranks and of this one."""
        if ROUTED_BYTES * total >= memory.UNCHECKED_BYTES:
            what = f"in superstep {self.failure.superstep}, routing {total:,} messages"
            memory.require(self.comm, ROUTED_BYTES * int(count), what)

    def _spread(self, direction: str, senders: Locals, messages: Array, total: int) -> Array:
        """Flag the messages that cannot vanish into the combiner's identity, and keep those."""
        assert self.kernel is not None
        box = self._box_for(messages.dtype)
        if self.kernel is not Combiner.SUM:
            spread: Array = messages != box.nothing
        elif messages.dtype.kind == "f":
            messages, spread = messages + 0.0, np.ones(len(messages), bool)
        else:
            spread = messages > 0
        box.empty_outboxes()
        combine(messages[spread], senders[spread], self.kernel, box.outbox(direction))
        self._in_outboxes[direction] = total
        self.receive(senders[:0], messages[:0])  # which tells `deliver` the type
        return spread

    def _box_for(self, dtype: np.dtype[Any]) -> CombinedMail:
        if self._version != self.topology.version:
            self._version, self._boxes = self.topology.version, {}
        if dtype not in self._boxes:

            def absorb(slots: Locals, messages: Array) -> None:
                assert self.kernel is not None
                combine(messages, slots, self.kernel, box.pending)
                box.reached.add(slots)

            box = self._boxes[dtype] = CombinedMail(self.topology, dtype, self.kernel, absorb)
        return self._boxes[dtype]

    def receive(self, vertices: Locals, messages: Array) -> None:
        self._arrived.append((vertices, messages))

    def deliver(self) -> Locals | None:
        # Beside numbers, any array of objects is empty.
        numbers = [part for part in self._arrived if part[1].dtype != object]
        arrived = numbers or [(arrays.positions(0), objects([])), *self._arrived]
        vertices, messages = map(np.concatenate, zip(*arrived, strict=True))
        sent, self._arrived, self._in_outboxes = self._in_outboxes, [], {}
        if numbers:
            self.mail = self._box_for(messages.dtype)
            self.mail.absorb(vertices, messages)
            return self.mail.deliver(False, self.frontier, sent)
        if self.is_signed:
            sends = np.fromiter((number for _, (number, _) in messages), np.int64)
            order = np.lexsort([sends, np.fromiter((x[0] for x in messages), np.int64), vertices])
        else:
            order = np.argsort(vertices, kind="stable")
        vertices, messages = vertices[order], messages[order]
        recipients, firsts = np.unique(vertices, return_index=True)
        if self.kind is not None and self.combiner is None and not self.is_signed:
            packed = self.kind.pack(messages.tolist(), self.ids)
            packed = in_order(packed.copy(), np.append(firsts, len(vertices)))
            messages = objects(self.kind.unpack(packed, self.ids))
        self.mail, self._readable = None, (vertices, messages)
        return recipients

    def waiting(self, frontier: Locals, keep: bool = True) -> tuple[Locals, Array]:
        if self.mail is None:
            return self._readable
        recipients, messages = self.mail.waiting()
        return recipients, messages.astype(object) if keep else messages
