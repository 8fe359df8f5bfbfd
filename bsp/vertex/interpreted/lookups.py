"""An interpreted vertex's edges, the mail along them, and its requests."""

import bisect
import copy
import functools
import itertools
from collections import namedtuple
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bsp.kernels.types import Keys, Locals
from bsp.vertex import declared_types
from bsp.vertex.base import Vertex
from bsp.vertex.interpreted.mail import IMMUTABLE, ObjectMail
from bsp.vertex.lookups import NO_VALUE_BACK, NOT_ASKED, Envelope
from bsp.vertex.values import objects

UNSEEN = (
    "bsp did not see this use in the class's code, so it is not prepared. Write {} out in the class"
)


class ObjectLookups(ObjectMail):
    """The part of the interpreted runner that answers a vertex, given its place in the `_batch`."""

    vertex: Any
    own_ids: list[Any]
    _batch: Locals

    def __init__(self, *context: Any) -> None:
        super().__init__(*context)
        self._edge_class = {direction: self._edge_type(direction) for direction in ("out", "in")}
        self._opened_edges: dict[int, Any] = {}
        self._asked: list[Any] = []
        self._envelopes: Sequence[Any] = ()  # of the vertex that computes

    def _edge_type(self, direction: str) -> Any:
        ends = ["source", "target"] if direction == "out" else ["target", "source"]
        fields = [*ends, "weight", *self.declaration.edge_properties, "entry_"]
        members: dict[str, Any] = {"__slots__": (), "__iter__": None}
        if not self.declaration.has_weights:

            def refuse(_: Any) -> None:
                raise RuntimeError(UNSEEN.format("edge.weight"))

            members["weight"] = property(refuse)
        if direction == "out" and self.topology.edge_storage is not None:
            members["value"] = property(self._edge_value, self._set_edge_value)
        elif direction == "in":

            def lack(*_: Any) -> None:
                raise AttributeError(NO_VALUE_BACK)

            members["value"] = property(lack, lack)
        if "send" not in fields:
            members["send"] = lambda edge, message: self._send_along(edge, direction, message)
        return type("Edge", (namedtuple("Edge", fields),), members)

    def _edge_value(self, edge: Any) -> Any:
        if edge.entry_ not in self._opened_edges:
            plain = self.topology.edges["out"].columns["value"][edge.entry_]
            self._opened_edges[edge.entry_] = self._live(
                self.declaration.edge_value, plain, edge.target
            )
        return self._opened_edges[edge.entry_]

    def _set_edge_value(self, edge: Any, value: Any) -> None:
        if kind := self.declaration.edge_value:
            value = declared_types.assigned(kind, self._edge_value(edge), value, self.ids)
        self._opened_edges[edge.entry_] = value

    def _live(self, kind: declared_types.DeclaredType | None, plain: Any, own_id: Any) -> Any:
        if kind is None:
            return plain
        return kind.live(kind.blank(own_id) if plain is None else plain, self.ids)

    def _entries(self, place: int, direction: str) -> range:
        if not self.declaration.lists_edges or direction not in self.topology.edges:
            raise AttributeError(UNSEEN.format("self.edges or self.in_edges"))
        edges, vertex = self.topology.edges[direction], self._batch[place]
        return range(edges.starts[vertex], edges.stops[vertex])

    def entries_to(self, place: int, id: Any, direction: str = "out") -> range:
        entries, key = self._entries(place, direction), self.ids.known_key(id)
        if key is None:
            return range(0)
        far: Any = functools.partial(self.topology.far_keys, self.topology.edges[direction])
        return entries[
            bisect.bisect_left(entries, key, key=far) : bisect.bisect_right(entries, key, key=far)
        ]

    def neighbors(self, place: int) -> Sequence[Any]:
        entries, edges = self._entries(place, "out"), self.topology.edges["out"]
        keys = self.topology.far_keys(edges, slice(entries.start, entries.stop))
        return tuple(self.ids.to_list(keys))

    def edges_of(self, place: int, direction: str, entries: range | None = None) -> Sequence[Any]:
        entries = self._entries(place, direction) if entries is None else entries
        edges = self.topology.edges[direction]
        span, columns = slice(entries.start, entries.stop), edges.columns
        fields = zip(
            itertools.repeat(self.own_ids[place]),
            self.ids.to_list(self.topology.far_keys(edges, span)),
            columns["weight"][span].tolist() if "weight" in columns else itertools.repeat(1.0),
            *(columns[name][span].tolist() for name in self.declaration.edge_properties),
            entries,
        )
        return tuple(map(tuple.__new__, itertools.repeat(self._edge_class[direction]), fields))

    def in_degree(self, place: int) -> int:
        if (edges := self.topology.edges.get("in")) is None:
            raise AttributeError(UNSEEN.format("self.in_degree"))
        return int(edges.stops[self._batch[place]] - edges.starts[self._batch[place]])

    def _close_edges(self) -> None:
        if opened := self._opened_edges:
            kind, values = self.declaration.edge_value, list(opened.values())
            values = [kind.plain(value, self.ids) for value in values] if kind else values
            self.topology.edges["out"].columns["value"][list(opened)] = objects(values)
            self.topology.has_edge_values = True
            opened.clear()

    def _send_along(self, edge: Any, direction: str, message: Any) -> None:
        vertex, far = self.vertex, edge[1]
        if self.declaration.has_envelopes:
            number = 1 + edge.entry_ - self.entries_to(vertex._index, far, direction).start
            message = Envelope(vertex.id, number if direction == "out" else -number, message)
        Vertex.send(vertex, far, message)

    def _sends_in_envelopes(self) -> dict[str, Any]:
        def send(vertex: Any, target: Any, message: Any) -> None:
            Vertex.send(vertex, target, Envelope(vertex.id, 0, message))

        def along_all(direction: str, vertex: Any, message: Any) -> None:
            for edge in self.edges_of(vertex._index, direction):
                self._send_along(edge, direction, message)

        return {
            "send": send,
            "send_to_neighbors": lambda vertex, message: along_all("out", vertex, message),
            "send_to_in_neighbors": lambda vertex, message: along_all("in", vertex, message),
        }

    def _unwrapped(self, mail: Iterator[Sequence[Any]]) -> Iterator[Sequence[Any]]:
        for self._envelopes in mail:
            yield tuple(envelope.body for envelope in self._envelopes)

    def edge_messages(self, place: int) -> list[tuple[Any, Any]]:
        if not self.declaration.reads_edge_mail:
            raise AttributeError(UNSEEN.format("self.edge_messages"))
        pairs, is_directed = [], self.topology.graph.schema.directed
        for envelope in self._envelopes:
            if number := envelope.number:
                direction = "in" if is_directed and number > 0 else "out"
                parallels = self.entries_to(place, envelope.sender, direction)
                edges = self.edges_of(place, direction, parallels[abs(number) - 1 : abs(number)])
                pairs += [(edge, envelope.body) for edge in edges]
        return pairs

    def ask(self, place: int, id: Any) -> None:
        if self.responses is None:
            raise AttributeError(UNSEEN.format("self.request"))
        self._asked.append(self.ids.checked(id))
        self.topology.columns["_asks"][self._batch[place]] += 1

    def asked(self) -> Keys:
        asked, self._asked = self._asked, []
        return self.ids.to_keys(asked).copy()

    def response(self, place: int, id: Any) -> Any:
        key, responses, columns = self.ids.known_key(id), self.responses, self.topology.columns
        if key is not None and responses is not None:
            start, stop = (columns[x][self._batch[place]] for x in ("_asked_from", "_asked_to"))
            found = start + np.searchsorted(responses.keys[start:stop], key)
            if found < stop and responses.keys[found] == key:
                plain, kind = responses.answers[responses.places[found]], self.declaration.value
                if kind is None and type(plain) not in IMMUTABLE:
                    return copy.deepcopy(plain)
                return self._live(kind, plain, id)
        raise LookupError(NOT_ASKED)
