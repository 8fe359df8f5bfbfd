"""Errors at run time that give their line, and their index or key.

A compiled function that has raised returns a code, and any above 1 means what 1 does. So each of
the author's statements turns a 1 into the number of its place, and the entry point keeps that.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from bsp.vertex.compiled.arrays import lengths_of
from bsp.vertex.compiled.exact import I64, Emitter
from bsp.vertex.compiled.memory import Memory
from bsp.vertex.compiled.types import Span

RAISED = ir.IntType(32)(1)


def _outside(index: int, length: int) -> None:
    raise IndexError(index, length)


def _missing(key: Any) -> None:
    raise KeyError(key)


def _all_within(indices: Any, length: int) -> None:
    for index in indices.flat:
        if not -length <= index < length:
            raise IndexError(int(index), length)


def _lengths(emit: Memory, kind: Any, value: Any) -> list[Any]:
    if isinstance(kind, types.Array):
        return lengths_of(emit, kind, value)
    is_sized = isinstance(kind, types.List | types.UniTuple | types.NumpyFlatType | Span)
    return [emit.apply(len, (kind, value))[1]] if is_sized else []


def _axes_of(index: Any) -> int:
    is_mask = isinstance(index, types.Array) and index.dtype == types.boolean
    return index.ndim if is_mask else index not in (types.none, types.ellipsis)


def require_indices(emit: Memory, sequence: Any, index: Any) -> None:
    """Given two operands. Numba's check tells no numbers, and passes over arrays of indices."""
    builder, lengths, parts = emit.builder, _lengths(emit, *sequence), [index]
    if isinstance(index[0], types.BaseTuple):
        parts = list(zip(index[0], cgutils.unpack_tuple(builder, index[1]), strict=True))
    skipped = len(lengths) - sum(_axes_of(kind) for kind, _ in parts)
    for kind, value in parts if skipped >= 0 else ():
        axes = skipped if kind == types.ellipsis else _axes_of(kind)
        own, lengths = lengths[:axes], lengths[axes:]
        if isinstance(kind, types.Integer):
            _require_index(emit, emit.context.cast(builder, value, kind, types.int64), own[0])
        elif isinstance(kind, types.Array) and kind.dtype != types.boolean:
            emit.call(_all_within, types.none, (kind, value), (types.int64, own[0]))
        elif isinstance(kind, types.Array):
            for pair in zip(_lengths(emit, kind, value), own, strict=True):
                is_alike = builder.icmp_signed("==", *pair)
                emit.require(is_alike, "a mask must have the shape of its array", IndexError)


def _require_index(emit: Memory, index: Any, length: Any) -> None:
    builder = emit.builder
    place = builder.select(
        builder.icmp_signed("<", index, I64(0)), builder.add(index, length), index
    )
    with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", place, length)):
        emit.call(_outside, types.none, (types.int64, index), (types.int64, length))


def require_key(emit: Emitter, is_found: Any, kind: Any, key: Any) -> None:
    if isinstance(kind, types.Integer):
        with cgutils.if_unlikely(emit.builder, emit.builder.not_(is_found)):
            number = emit.context.cast(emit.builder, key, kind, types.int64)
            emit.context.compile_internal(emit.builder, _missing, types.none(types.int64), [number])
    emit.require(is_found, "this key is not in the dict", KeyError)  # in a `try` that call returns


@contextmanager
def exits(builder: Any) -> Iterator[list[Any]]:
    """When the block ends, the list has the `ret` instructions that were written in it."""
    found: list[Any] = []
    first, count = builder.block, len(builder.function.blocks)
    yield found
    blocks = [first, *builder.function.blocks[count:]]
    found += [block.terminator for block in blocks if isinstance(block.terminator, ir.Ret)]


def mark(exit: Any, place: int) -> None:
    builder, code = ir.IRBuilder(), exit.return_value
    builder.position_before(exit)
    is_unplaced = builder.icmp_signed("==", code, RAISED)
    exit.replace_usage(code, builder.select(is_unplaced, RAISED.type(place), code))


def keep(exit: Any, address: Any, frame: Any) -> None:
    builder = ir.IRBuilder()
    builder.position_before(exit)
    address = builder.add(address, I64(frame.dtype.fields["failed_at"][1]))
    builder.store(builder.sext(exit.return_value, I64), builder.inttoptr(address, I64.as_pointer()))
