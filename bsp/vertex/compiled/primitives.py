"""Attributes, sequences, and the few operations that the runtime is written in."""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import impl_ret_borrowed, lower_getattr_generic
from numba.core.typing.templates import (
    AttributeTemplate,
    infer_getattr,
)
from numba.extending import intrinsic, lower_cast

from bsp.vertex.compiled import views  # noqa: F401
from bsp.vertex.compiled.exact import DOUBLE, I64, Emitter
from bsp.vertex.compiled.memory import BYTES, Memory
from bsp.vertex.compiled.merging import fetch
from bsp.vertex.compiled.places import place
from bsp.vertex.compiled.spans import packed
from bsp.vertex.compiled.types import (
    Cursor,
    Edge,
    Method,
    Neighbors,
    Owned,
    Ref,
    Span,
    refusal,
    type_of,
)
from bsp.vertex.declared_types import INT, Records, Struct, Vector

SIDES = {"edges": "outward", "in_edges": "inward", "out_degree": "outward", "in_degree": "inward"}
SIDES |= {"_neighbors": "outward", "_in_neighbors": "inward"}
CHAIN_BYTES = 64  # of a `chain_t` in the kernel `mailboxes`


def _own_name(owner: Any, name: str) -> str:
    """The runtime reads `_neighbors`, since a class may have taken the name."""
    is_ours = isinstance(owner, Cursor) and name in owner.build.spec.declaration.lookups
    return "_neighbors" if is_ours and name == "neighbors" else name


def _computed_type(context: Any, owner: Any, name: str) -> Any:
    build = owner.build
    if isinstance(owner, Edge) and name == "weight":
        return types.float64
    if isinstance(owner, Edge):
        way_out = (
            "declare edge_value_type; in-edges have none"
            if name == "value"
            else "list it in edge_properties"
        )
        raise refusal(f"an edge has no {name!r}: {way_out}")
    if isinstance(owner, Ref):
        raise refusal(f"{owner.detail} has no field {name!r}")
    if name in SIDES and name.endswith("neighbors"):
        return Neighbors(build, Edge(build, SIDES[name]))
    if name in SIDES:
        return Span(build, Edge(build, SIDES[name])) if name.endswith("edges") else types.int64
    if name in build.spec.constants:
        return context.resolve_value_type_prefer_literal(build.constant(name))
    if isinstance(build.member(name), property):
        return build.call(name, (), {})[2].return_type
    return Method(build, name)


@infer_getattr
class _Attributes(AttributeTemplate):
    key = Owned

    def generic_resolve(self, owner: Any, name: str) -> Any:
        if not isinstance(owner, Cursor | Edge | Ref) or name.startswith("__"):
            return None
        if found := place(owner, name):
            return type_of(owner.build, found.kind)
        if isinstance(owner, Edge) and name == "send":
            return None  # it is in `edge_mail`
        return _computed_type(self.context, owner, _own_name(owner, name))


def _get_attribute(context: Any, builder: Any, owner: Any, value: Any, name: str) -> Any:
    build, memory = owner.build, Memory(owner.build, context, builder)
    if found := place(owner, name):
        return memory.load(found.kind, found.address(memory, value))
    name = _own_name(owner, name)
    result = _computed_type(context.typing_context, owner, name)
    if isinstance(owner, Edge):
        return DOUBLE(1)
    if name in SIDES:
        vertex = memory.word(value, "vertex")
        start, stop = (
            memory.load(INT, memory.entry(value, vertex, SIDES[name], end))
            for end in ("starts", "stops")
        )
        return (
            packed(builder, value, start, stop)
            if isinstance(result, Span)
            else builder.sub(stop, start)
        )
    if name in build.spec.constants:
        constant = context.get_constant_generic(builder, result, build.constant(name))
        return impl_ret_borrowed(context, builder, result, constant)
    if isinstance(result, Method):
        return value
    function, full, _ = build.call(name, (), {})
    return context.get_function(function, full)(builder, [value])


for _owner in (Cursor, Edge, Ref):
    lower_getattr_generic(_owner)(_get_attribute)
lower_cast(Method, Cursor)(lambda context, builder, source, target, frame: frame)


@intrinsic
def span(_: Any, column: Any, start: Any, length: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        base = Memory(column.build, context, builder).at(args[0], column.detail, args[1])
        return packed(builder, base, I64(0), args[2])

    return Span(column.build, column.detail)(column, types.int64, types.int64), emit


@intrinsic(prefer_literal=True)
def field(_: Any, record: Any, name: Any) -> Any:
    """A record in a record, by a constant name."""
    found: Any = place(record, name.literal_value)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return found.address(Memory(record.build, context, builder), args[0])

    return Ref(record.build, found.kind)(record, name), emit


@intrinsic
def precedes(_: Any, first: Any, second: Any) -> Any:
    """`first < second`, for two records taken as tuples."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        memory = Memory(first.build, context, builder)
        result = cgutils.alloca_once_value(builder, cgutils.false_bit)
        end = builder.append_basic_block()

        def compare(kind: Any, addresses: Any) -> None:
            if isinstance(kind, Struct):
                for name, part in kind.fields:
                    compare(part, [memory.field(x, kind, name)[1] for x in addresses])
            elif isinstance(kind, Vector | Records):
                with cgutils.for_range(builder, I64(kind.length)) as loop:
                    compare(kind.item, [memory.at(x, kind.item, loop.index) for x in addresses])
            else:
                pair = [type_of(first.build, kind)] * 2, [memory.load(kind, x) for x in addresses]
                with builder.if_then(memory.compare(operator.ne, *pair)):
                    builder.store(memory.compare(operator.lt, *pair), result)
                    builder.branch(end)

        compare(first.detail, args)
        builder.branch(end)
        builder.position_at_end(end)
        return builder.load(result)

    return types.boolean(first, second), emit


def _call(builder: Any, address: Any, result: Any, *args: Any) -> Any:
    shape = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(builder.inttoptr(address, shape.as_pointer()), args)


@intrinsic
def call_uniform(_: Any, address: Any, salt: Any, key: Any, draw: Any) -> Any:
    words = [types.int64] * 4
    return types.float64(*words), lambda _, b, __, args: _call(b, args[0], DOUBLE, *args[1:])


@intrinsic
def append(_: Any, lane: Any, slot: Any, shift: Any, grow: Any) -> Any:
    """Make room for an item in a lane of `Mailboxes`, and return it as an array of one."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        chain = builder.gep(
            args[0], [builder.mul(builder.lshr(args[1], args[2]), I64(CHAIN_BYTES))]
        )
        free = builder.bitcast(chain, BYTES.as_pointer())
        end = builder.load(builder.gep(free, [I64(1)]))
        with cgutils.if_unlikely(builder, builder.icmp_unsigned("==", builder.load(free), end)):
            has_grown = builder.icmp_signed(">", _call(builder, args[3], I64, chain), I64(0))
            Emitter(context, builder).require(has_grown, "no room for what is sent", MemoryError)
        record, low = builder.load(free), builder.trunc(args[1], ir.IntType(16))
        fetch(builder, record, [96], writes=True)
        builder.store(builder.gep(record, [I64(2 + lane.detail.dtype.itemsize)]), free)
        builder.store(low, builder.bitcast(record, low.type.as_pointer()), align=1)
        return builder.gep(record, [I64(2)])

    return lane(lane, *[types.int64] * 3), emit


@intrinsic
def merge_aggregates(_: Any, cursor: Any, cells: Any) -> Any:
    """Only now is it known which aggregators the class adds to. The others need not compile."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        for merge in cursor.build.merges.values():
            callee = types.Dispatcher(cursor.build.jit(merge))
            full = callee.get_call_type(context.typing_context, sig.args, {})
            context.get_function(callee, full)(builder, args)
        return context.get_dummy_value()

    return types.none(cursor, cells), emit


def frame_copies(cursor: Cursor) -> tuple[Any, Any]:
    """`enter(address)` copies the frame to the stack, where its words can live in registers,
    and `leave(self, address)` copies it back."""
    size = cursor.build.spec.frame.dtype.itemsize

    def copy_in(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        frame = builder.bitcast(cgutils.alloca_once(builder, ir.ArrayType(I64, size // 8)), BYTES)
        cgutils.raw_memcpy(builder, frame, builder.inttoptr(args[0], BYTES), I64(size), 1)
        return frame

    def copy_out(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        cgutils.raw_memcpy(builder, builder.inttoptr(args[1], BYTES), args[0], I64(size), 1)
        return context.get_dummy_value()

    def enter(_: Any, address: Any) -> Any:
        return cursor(types.int64), copy_in

    def leave(_: Any, frame: Any, address: Any) -> Any:
        return types.none(cursor, types.int64), copy_out

    return intrinsic(enter), intrinsic(leave)


@intrinsic(prefer_literal=True)
def require_bound(_: Any, is_bound: Any, message: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        Emitter(context, builder).require(args[0], message.literal_value, UnboundLocalError)
        return context.get_dummy_value()

    return types.none(types.boolean, message), emit
