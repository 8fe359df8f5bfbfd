"""Reading messages where they lie: fetching them ahead, and the named combiners on arrays."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bsp.vertex import lists
from bsp.vertex.compiled.exact import I64, Emitter
from bsp.vertex.declared_types import Vector

CHUNK_BYTES = 64
LINE = 64  # bytes of a cache line
MOST_LINES = 8  # that are fetched ahead; the processor goes on from there
LIST_LINES = 3
I32 = ir.IntType(32)


def _merged(builder: Any, how: str, item: np.dtype[Any], a: Any, b: Any) -> Any:
    if how == "sum":
        return builder.fadd(a, b) if item.kind == "f" else builder.add(a, b)
    sign = "<" if how == "min" else ">"
    if item.kind == "f":  # a NaN wins
        wins = builder.or_(builder.fcmp_ordered(sign, b, a), builder.fcmp_unordered("uno", b, b))
    else:
        wins = (builder.icmp_signed if item.kind == "i" else builder.icmp_unsigned)(sign, b, a)
    return builder.select(wins, b, a)


def _overflows(builder: Any, item: np.dtype[Any], a: Any, b: Any) -> Any:
    total = builder.add(a, b)
    if item.kind == "u":
        flags = builder.icmp_unsigned("<", total, a)
    else:
        turned = builder.and_(builder.xor(a, total), builder.xor(b, total))
        flags = builder.icmp_signed("<", turned, a.type(None))
    bits = builder.bitcast(flags, ir.IntType(a.type.count))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


def _each_chunk(builder: Any, kind: Vector, arrays: Any, visit: Callable[..., None]) -> None:
    """Calls `visit` with a pointer to a chunk of the first array, that chunk, and the second's."""
    item = kind.item.dtype
    floats = {4: ir.FloatType(), 8: ir.DoubleType()}
    number = floats[item.itemsize] if item.kind == "f" else ir.IntType(8 * item.itemsize)
    lanes = CHUNK_BYTES // item.itemsize

    def chunk(start: Any, count: int) -> None:
        vector = ir.VectorType(number, count).as_pointer()
        pointers = [builder.bitcast(builder.gep(data, [start]), vector) for data in arrays]
        visit(pointers[0], *(builder.load(pointer, align=1) for pointer in pointers))

    with cgutils.for_range(builder, I64(kind.length // lanes)) as loop:
        chunk(builder.mul(loop.index, I64(lanes)), lanes)
    if rest := kind.length % lanes:
        chunk(I64(kind.length - rest), rest)


def array_merger(kind: Vector, how: str | None) -> Any:
    """`merge(held, message)`, which with None is a copy. If it fails, `held` is unchanged."""
    item = kind.item.dtype

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        def check(_: Any, a: Any, b: Any) -> None:
            fits = builder.not_(_overflows(builder, item, a, b))
            Emitter(context, builder).require(fits, f"a value does not fit {item}")

        def merge(held: Any, a: Any, b: Any) -> None:
            builder.store(_merged(builder, how, item, a, b) if how else b, held, align=1)

        arrays = [
            cgutils.create_struct_proxy(array)(context, builder, value).data
            for array, value in zip(sig.args, args, strict=True)
        ]
        if how == "sum" and item.kind != "f":
            _each_chunk(builder, kind, arrays, check)
        _each_chunk(builder, kind, arrays, merge)
        return context.get_dummy_value()

    def merge(_: Any, held: Any, message: Any) -> Any:
        return types.none(held, message), emit

    return intrinsic(merge)


def fetch(builder: Any, start: Any, offsets: Iterable[int], writes: bool = False) -> None:
    shape = ir.FunctionType(ir.VoidType(), [start.type, I32, I32, I32])
    function = builder.module.declare_intrinsic("llvm.prefetch", [start.type], shape)
    for offset in offsets:  # to keep, and data
        builder.call(
            function, [builder.gep(start, [I64(offset)]), I32(int(writes)), I32(3), I32(1)]
        )


@intrinsic
def prefetch(_: Any, column: Any, index: Any) -> Any:
    """An entry of an array in the frame; or, if it has lists, their first items."""
    dtype = column.detail.dtype

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        entry = builder.gep(args[0], [builder.mul(args[1], I64(size := dtype.itemsize))])
        for offset in (cells := _cell_offsets(dtype)):
            cell = builder.bitcast(builder.gep(entry, [I64(offset)]), entry.type.as_pointer())
            fetch(builder, builder.load(cell), range(0, LIST_LINES * LINE, LINE))
        if not cells:
            last = [size - 1] if LINE % size and size % LINE else []
            fetch(builder, entry, [*range(0, size, LINE), *last][:MOST_LINES])
        return context.get_dummy_value()

    return types.none(column, types.int64), emit


def _cell_offsets(dtype: np.dtype[Any]) -> list[int]:
    if lists.is_cell(dtype):
        return [0]
    fields: Any = (dtype.fields or {}).values()
    return [offset + inner for part, offset in fields for inner in _cell_offsets(part)]
