"""Reading and writing declared kinds, and where each attribute of a vertex or an edge lies."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.cpython.listobj import ListInstance
from numba.np.arrayobj import load_item, populate_array

from bsp.vertex.compiled.exact import DOUBLE, I64, TOP_BIT, Emitter
from bsp.vertex.compiled.frame import Pointer, TextPointer
from bsp.vertex.compiled.types import (
    TEXTS,
    WHOLE,
    Cursor,
    Edge,
    Name,
    Ref,
    Unsigned,
    item_type,
    refusal,
    type_of,
)
from bsp.vertex.declared_types import EXACT_FLOATS, ID, LARGEST_FLOAT32, Scalar, Struct, Vector
from bsp.vertex.lookups import NO_VALUE_BACK

BYTES = cgutils.voidptr_t


class Memory(Emitter):
    def __init__(self, build: Any, context: Any, builder: Any, where: str = "") -> None:
        super().__init__(context, builder, where)
        self.build = build

    def at(self, base: Any, kind: Any, index: Any) -> Any:
        return self.builder.gep(base, [self.builder.mul(index, I64(kind.dtype.itemsize))])

    def field(self, base: Any, kind: Struct, *path: str) -> tuple[Any, Any]:
        """The kind and the address of a field of a field."""
        offset, found = 0, kind
        for name in path:
            offset, found = offset + found.dtype.fields[name][1], dict(found.fields)[name]  # type: ignore[index,assignment]
        return found, self.builder.gep(base, [I64(offset)])

    def word(self, frame: Any, *path: str) -> Any:
        return self.load(*self.field(frame, self.build.spec.frame, *path))

    def entry(self, frame: Any, index: Any, *path: str) -> Any:
        """The address of an entry of the array that a field of the frame points to."""
        kind, address = self.field(frame, self.build.spec.frame, *path)
        return self.at(self.load(kind, address), kind.item, index)

    def _raw(self, llvm_type: Any, address: Any) -> Any:
        return self.builder.load(self.builder.bitcast(address, llvm_type.as_pointer()), align=1)

    def load(self, kind: Any, address: Any) -> Any:
        context, builder, result = self.context, self.builder, type_of(self.build, kind)
        if isinstance(kind, Struct):
            return address
        if isinstance(kind, Pointer):
            return self._raw(BYTES, address)
        if isinstance(kind, TextPointer):
            text, api = (
                cgutils.create_struct_proxy(result)(context, builder),
                context.get_python_api(builder),
            )
            _, *parts = api.string_as_string_size_and_kind(self._raw(api.pyobj, address))
            text.data, text.length, text.kind, text.is_ascii, _ = parts
            text.hash = text.hash.type(-1)  # not yet computed
            return text._getvalue()
        if isinstance(kind, Vector):
            array, size = context.make_array(result)(context, builder), kind.item.dtype.itemsize
            data = builder.bitcast(address, array.data.type)
            populate_array(array, data, [I64(kind.length)], [I64(size)], I64(size), None)
            return array._getvalue()
        stored = item_type(self.build, kind)
        value = context.data_model_manager[stored].from_data(
            builder, self._raw(context.get_data_type(stored), address)
        )
        return (
            builder.xor(value, TOP_BIT)
            if stored == types.uint64
            else context.cast(builder, value, stored, result)
        )

    def store(self, kind: Any, address: Any, given: Any, value: Any) -> None:
        context, builder, size = self.context, self.builder, I64(kind.dtype.itemsize)
        if isinstance(given, types.Optional):
            given, value = given.type, context.cast(builder, value, given, given.type)
        if isinstance(kind, Scalar):
            model = context.data_model_manager[item_type(self.build, kind)]
            data = model.as_data(builder, self.fitted(kind, given, value))
            builder.store(data, builder.bitcast(address, data.type.as_pointer()), align=1)
            return
        if not (isinstance(given, Ref) and given.detail == kind):
            # By way of a copy, since the new value may be made of parts of the old one.
            words = ir.ArrayType(I64, kind.dtype.itemsize // 8 + 1)
            copy = builder.bitcast(cgutils.alloca_once(builder, words, zfill=True), BYTES)
            self._fill(kind, copy, given, value)
            value = copy
        cgutils.raw_memmove(builder, address, value, size, 1)

    def _fill(self, kind: Vector | Struct, address: Any, given: Any, value: Any) -> None:
        context, builder = self.context, self.builder
        length = kind.length if isinstance(kind, Vector) else len(kind.fields)
        names = kind.dtype.names if isinstance(kind, Struct) else None
        is_named_otherwise = names and tuple(getattr(given, "fields", names)) != names
        if isinstance(given, types.BaseTuple) and len(given) == length and not is_named_otherwise:
            for place, part in enumerate(given):
                if isinstance(kind, Vector):
                    target = kind.item, self.at(address, kind.item, I64(place))
                else:
                    target = self.field(address, kind, kind.fields[place][0])
                self.store(*target, part, builder.extract_value(value, place))
            return
        is_array = isinstance(given, types.Array) and given.ndim == 1
        if isinstance(kind, Struct) or not (is_array or isinstance(given, types.List)):
            hint = ": give a tuple in that order" * isinstance(kind, Struct)
            raise refusal(f"{given} does not fit {kind}{hint}")
        items = (
            context.make_array(given)(context, builder, value)
            if is_array
            else ListInstance(context, builder, given, value)
        )
        count = items.nitems if is_array else items.size
        self.require(
            builder.icmp_signed("==", count, I64(length)),
            f"a sequence of another length does not fit {kind}",
            TypeError,
        )
        with cgutils.for_range(builder, count) as loop:
            if is_array:
                pointer = cgutils.get_item_pointer(context, builder, given, items, [loop.index])
                item = load_item(context, builder, given, pointer)
            else:
                item = items.getitem(loop.index)
            self.store(kind.item, self.at(address, kind.item, loop.index), given.dtype, item)

    def fitted(self, kind: Scalar, given: Any, value: Any) -> Any:
        """A scalar in the type of its kind, by the rules of `Scalar.plain`."""
        context, builder, stored = self.context, self.builder, item_type(self.build, kind)
        if isinstance(given, types.IntEnumMember):
            given = given.dtype
        misfit, is_float = f"a value does not fit {kind}", isinstance(given, types.Float)
        if isinstance(stored, Name) or isinstance(given, Name):
            if not (isinstance(stored, Name) and isinstance(given, (Name, *TEXTS))):
                raise refusal(
                    f"{types.unliteral(given)} does not fit {kind}. "
                    "This graph's ids are strings, which only bsp.Id holds"
                )
            return context.cast(builder, value, given, stored)
        if not (isinstance(given, (*WHOLE, Unsigned)) or (is_float and not kind.is_id)):
            raise refusal(f"{types.unliteral(given)} does not fit {kind}")
        if kind.dtype.kind == "f":
            number = (
                self.rounded(given, value) if is_float else self.exact_float(given, value, misfit)
            )
            if kind.dtype.itemsize == 4:
                is_finite = self.is_within(number, np.inf, strictly=True)
                self.require(
                    builder.or_(self.is_within(number, LARGEST_FLOAT32), builder.not_(is_finite)),
                    misfit,
                )
            return context.cast(builder, number, types.float64, stored)
        if is_float:
            number = self.rounded(given, value)
            self.require(self.is_within(number, EXACT_FLOATS), misfit)
            given, value = types.int64, builder.fptosi(number, I64)
            self.require(builder.fcmp_ordered("==", builder.sitofp(value, DOUBLE), number), misfit)
        if isinstance(stored, Unsigned):
            return self.from_wide(self.wide(given, value), stored)
        whole = self.narrowed(self.wide(given, value), *kind.bounds, misfit)
        return context.cast(builder, whole, types.int64, stored)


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
