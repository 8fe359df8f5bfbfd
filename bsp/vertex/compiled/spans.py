"""Sequences that lie in memory: messages, edges, views of lists, arrays of records, and columns."""

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import intrinsic, lower_builtin, overload

from bsp.vertex.compiled.exact import I64, Emitter
from bsp.vertex.compiled.memory import Memory
from bsp.vertex.compiled.places import place
from bsp.vertex.compiled.types import (
    Edge,
    Neighbors,
    RawArray,
    Ref,
    Slots,
    Span,
    SpanIterator,
    refusal,
    type_of,
)


def packed(builder: Any, *parts: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, parts)


def _item(context: Any, builder: Any, span: Span, base: Any, index: Any) -> Any:
    if isinstance(span, Neighbors):
        far: Any = place(span.detail, "target" if span.detail.detail == "outward" else "source")
        memory = Memory(span.build, context, builder)
        return memory.load(far.kind, far.address(memory, packed(builder, base, index)))
    if isinstance(span.detail, Edge):
        return packed(builder, base, index)
    memory = Memory(span.build, context, builder)
    return memory.load(span.detail, memory.at(base, span.detail, index))


@lower_builtin(len, Span)
def _length(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    _, start, stop = cgutils.unpack_tuple(builder, args[0], 3)
    return builder.sub(stop, start)


@lower_builtin(operator.getitem, Span, types.Integer)
def _index(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    (base, start, stop), index = cgutils.unpack_tuple(builder, args[0], 3), args[1]
    length = builder.sub(stop, start)
    if sig.args[1].signed:
        index = builder.select(
            builder.icmp_signed("<", index, I64(0)), builder.add(index, length), index
        )
    message = f"{sig.args[0]} index out of range"
    Emitter(context, builder).require(
        builder.icmp_unsigned("<", index, length), message, IndexError
    )
    return _item(context, builder, sig.args[0], base, builder.add(start, index))


@lower_builtin(operator.getitem, Span, types.SliceType)
def _slice(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    if sig.args[1].has_step:
        raise refusal(f"a slice of {sig.args[0]} cannot have a step: slice list(...) of it")
    base, start, stop = cgutils.unpack_tuple(builder, args[0], 3)
    operands = (sig.args[1], args[1]), (types.int64, builder.sub(stop, start))
    bounds = Memory(None, context, builder).call(_bounds, types.UniTuple(types.int64, 2), *operands)
    ends = (builder.add(start, bound) for bound in cgutils.unpack_tuple(builder, bounds))
    return packed(builder, base, *ends)


def _bounds(cut: slice, length: int) -> tuple[int, int]:
    start, stop, _ = cut.indices(length)
    return start, max(start, stop)


@overload(operator.setitem, strict=False)
def _set_record(records: Any, index: Any, value: Any) -> Any:
    if isinstance(records, Slots) and isinstance(index, types.Integer):
        return lambda records, index, value: _overwrite(records, records[index], value)
    return None


@intrinsic
def _overwrite(_: Any, records: Any, record: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        address = args[1] if isinstance(record, Ref) else builder.extract_value(args[1], 0)
        Memory(records.build, context, builder).store(records.detail, address, value, args[2])
        return context.get_dummy_value()

    return types.none(records, record, value), emit


@lower_builtin("getiter", Span)
def _iterate(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    base, start, stop = cgutils.unpack_tuple(builder, args[0], 3)
    return packed(builder, base, cgutils.alloca_once_value(builder, start), stop)


@lower_builtin("iternext", SpanIterator)
@iternext_impl(RefType.NEW)
def _next(context: Any, builder: Any, sig: Any, args: Any, result: Any) -> None:
    base, cursor, stop = cgutils.unpack_tuple(builder, args[0], 3)
    index = builder.load(cursor)
    result.set_valid(goes_on := builder.icmp_signed("<", index, stop))
    with builder.if_then(goes_on):
        result.yield_(_item(context, builder, sig.args[0].span, base, index))
        builder.store(builder.add(index, I64(1)), cursor)


@infer_global(operator.getitem)
class _ReadColumn(AbstractTemplate):
    def generic(self, args: Any, kws: Any) -> Any:
        if isinstance(column := args[0], RawArray):
            return signature(type_of(column.build, column.detail), column, types.int64)
        return None


@infer_global(operator.setitem)
class _WriteColumn(AbstractTemplate):
    def generic(self, args: Any, kws: Any) -> Any:
        return signature(types.none, *args) if isinstance(args[0], RawArray) else None


@lower_builtin(operator.getitem, RawArray, types.Integer)
def _read(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return _item(context, builder, sig.args[0], *args)
