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

from bsp.vertex.compiled.exact import I64, Emitter

RAISED = ir.IntType(32)(1)


def _outside(index: int, length: int) -> None:
    raise IndexError(index, length)


def _missing(key: Any) -> None:
    raise KeyError(key)


def require_index(emit: Emitter, index: Any, length: Any) -> None:
    builder = emit.builder
    place = builder.select(
        builder.icmp_signed("<", index, I64(0)), builder.add(index, length), index
    )
    with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", place, length)):
        shape = types.none(types.int64, types.int64)
        emit.context.compile_internal(builder, _outside, shape, [index, length])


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
