"""Where each attribute of a vertex, an edge or a record lies."""

from collections.abc import Callable
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils

from bsp.vertex.compiled.exact import I64
from bsp.vertex.compiled.memory import BYTES, Memory
from bsp.vertex.compiled.types import Cursor, Edge, Ref, refusal, type_of
from bsp.vertex.declared_types import ID, Struct
from bsp.vertex.lookups import NO_VALUE_BACK


class Location(NamedTuple):
    kind: Any
    is_writable: bool
    address: Callable[[Memory, Any], Any]  # given the owner's value


def place(owner: Any, name: str) -> Location | None:
    """Where an attribute lies, if it is one that lies in memory."""
    if isinstance(owner, Ref):
        if (kind := dict(owner.detail.fields).get(name)) is None:
            return None
        return Location(kind, True, lambda memory, base: memory.field(base, owner.detail, name)[1])
    return _vertex_place(owner, name) if isinstance(owner, Cursor) else _edge_place(owner, name)


def _kind(frame: Struct, *path: str) -> Any:
    kind: Any = frame
    for name in path:
        kind = kind and dict(kind.fields).get(name)
    return kind


def _vertex_place(owner: Cursor, name: str) -> Location | None:
    spec = owner.build.spec
    if name == "_run":
        return Location(spec.frame, False, lambda _, frame: frame)
    if name in ("id", "value", *spec.declaration.vertex_properties):
        path: tuple[str, ...] = "vertices", "_key" if name == "id" else name
        return Location(
            _kind(spec.frame, *path).item,
            name == "value",
            lambda memory, frame: memory.entry(frame, memory.word(frame, "vertex"), *path),
        )
    path = (name,) if name in ("superstep", "num_vertices") else ("parameters", name)
    kind = _kind(spec.frame, *path)
    return kind and Location(kind, False, lambda m, frame: m.field(frame, spec.frame, *path)[1])


def _edge_place(owner: Edge, name: str) -> Location | None:
    spec, side = owner.build.spec, owner.detail
    if side == "either":
        return _either_place(owner, name)
    near, far = ("source", "target") if side == "outward" else ("target", "source")

    def entry(memory: Memory, edge: Any, column: str) -> Any:
        frame, index = cgutils.unpack_tuple(memory.builder, edge, 2)
        return memory.entry(frame, index, side, "columns", column)

    def key(memory: Memory, edge: Any) -> Any:
        frame = memory.builder.extract_value(edge, 0)
        if name == near:
            return memory.entry(frame, memory.word(frame, "vertex"), "vertices", "_key")
        # `send` tries the slot that was seen last. After inlining, that test folds away.
        slot = memory.load(
            _kind(spec.frame, side, "columns", "_slot").item, entry(memory, edge, "_slot")
        )
        memory.store(*memory.field(frame, spec.frame, "hint"), types.int64, slot)
        return memory.entry(frame, slot, "vertices", "_key")

    if name in (near, far, "_far"):
        return Location(ID, False, key)
    column = _kind(spec.frame, side, "columns", name)
    if column is None or (name == "value" and side == "inward"):
        return None
    return Location(column.item, name == "value", lambda memory, edge: entry(memory, edge, name))


def _either_place(owner: Edge, name: str) -> Location | None:
    """Of an edge that is an in-edge if its entry is negative, as ~entry."""
    outward, inward = (_edge_place(Edge(owner.build, x), name) for x in ("outward", "inward"))

    def address(memory: Memory, edge: Any) -> Any:
        assert outward is not None
        builder, entry = memory.builder, memory.builder.extract_value(edge, 1)
        is_out = builder.icmp_signed(">=", entry, I64(0))
        if inward is None:
            memory.require(is_out, NO_VALUE_BACK, AttributeError)
            return outward.address(memory, edge)
        found = cgutils.alloca_once(builder, BYTES)
        with builder.if_else(is_out) as (then, otherwise):
            with then:
                builder.store(outward.address(memory, edge), found)
            with otherwise:
                turned = builder.insert_value(edge, builder.not_(entry), 1)
                builder.store(inward.address(memory, turned), found)
        return builder.load(found)

    return outward and outward._replace(address=address)


def require_declared_items(owner: Any, name: str, used: Any) -> None:
    """Numba widens the type of a list to that of what is added. A stored one cannot follow."""
    found = place(owner, name)
    if found and type_of(owner.build, found.kind).dtype != used.dtype:
        raise refusal(f"{name} is {found.kind}, and cannot take {used.dtype}")
