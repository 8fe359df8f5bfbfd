"""`edge.send` and `self.edge_messages`, compiled.

An edge of either direction is one number: its entry among the out-edges, or ~entry for an in-edge.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic, overload_method

from bsp.vertex.compiled.frame import CodeSpec
from bsp.vertex.compiled.keys import key_of
from bsp.vertex.compiled.lookups import first_from
from bsp.vertex.compiled.types import Edge


@intrinsic
def _parts(_: Any, edge: Any) -> Any:
    """The vertex that holds an edge, and the edge's number."""
    result = types.Tuple([edge.build.cursor, types.int64])

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        frame, entry = (builder.extract_value(args[0], place) for place in (0, 1))
        entry = builder.not_(entry) if edge.detail == "inward" else entry
        return context.make_tuple(builder, result, [frame, entry])

    return result(edge), emit


@intrinsic
def _edge(_: Any, cursor: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        edge = builder.insert_value(context.get_constant_undef(sig.return_type), args[0], 0)
        return builder.insert_value(edge, args[1], 1)

    return Edge(cursor.build, "either")(cursor, types.int64), emit


@overload_method(Edge, "send", strict=False, jit_options={"forceinline": True})
def _send(edge: Any, message: Any) -> Any:
    along = edge.build.jit(edge.build.send_along)
    return lambda edge, message: along(edge, message)


def _parallels_before(neighbors: Any, place: int) -> int:
    key = key_of(neighbors[place])
    if place and key_of(neighbors[place - 1]) == key:
        return place - first_from(neighbors, key)
    return 0


def sending(spec: CodeSpec, plain_send: Any) -> dict[str, Any]:
    """`along` is `edge.send`. Any others replace the vertex's own methods."""
    has_envelopes = spec.declaration.has_envelopes

    def along(edge: Any, message: Any) -> None:
        self, entry = _parts(edge)
        if has_envelopes:
            run = self._run
            if entry >= 0:
                place = entry - run.outward.starts[run.vertex]
                number = 1 + _parallels_before(self._neighbors, place)
            else:
                place = ~entry - run.inward.starts[run.vertex]
                number = -1 - _parallels_before(self._in_neighbors, place)
            plain_send(self, edge._far, (self.id, number, message))
        else:
            plain_send(self, edge._far, message)

    def send(self: Any, target: Any, message: Any) -> None:
        plain_send(self, target, (self.id, 0, message))

    def send_to_neighbors(self: Any, message: Any) -> None:
        for edge in self.edges:
            along(edge, message)

    def send_to_in_neighbors(self: Any, message: Any) -> None:
        for edge in self.in_edges:
            along(edge, message)

    wrapped = (send, send_to_neighbors, send_to_in_neighbors) if has_envelopes else ()
    return {f.__name__: f for f in (along, *wrapped)}


def bodies(envelopes: Any) -> Any:
    return [envelope.body for envelope in envelopes]


def reading(messages_of: Any) -> property:
    def edge_messages(self: Any) -> Any:
        run, pairs = self._run, []
        for envelope in messages_of(self, run.place):
            number, key = envelope.number, key_of(envelope.sender)
            if run.is_directed and number > 0:
                place = _parallel(self._in_neighbors, key, number)
                entry = ~(run.inward.starts[run.vertex] + place)
            else:
                place = _parallel(self._neighbors, key, abs(number))
                entry = run.outward.starts[run.vertex] + place
            if number and place >= 0:
                pairs.append((_edge(self, entry), envelope.body))
        return pairs

    return property(edge_messages)


def _parallel(neighbors: Any, key: int, number: int) -> int:
    """The place of the edge with this number among those to the key, or -1."""
    place = first_from(neighbors, key) + number - 1
    return place if 0 <= place < len(neighbors) and key_of(neighbors[place]) == key else -1
