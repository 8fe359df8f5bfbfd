"""Arithmetic on arrays where Numba's would wrap round, or read what it has just written."""

import functools
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.core.imputils import for_iter
from numba.np import arrayobj, ufunc_db

from bsp.vertex.compiled.exact import I128
from bsp.vertex.compiled.linear import SHAPES
from bsp.vertex.compiled.memory import Memory
from bsp.vertex.compiled.types import NUMBERS
from bsp.vertex.declared_types import Scalar
from bsp.vertex.typed_arrays import GROWING


def _kind_of(item: Any) -> Scalar:
    return Scalar(np.dtype(str(item)))


def require_fit(emit: Memory, item: Any, given: Any, value: Any) -> None:
    """Raise unless all that is about to be cast to the type `item` fits it."""
    if given == item or not isinstance(item, (*NUMBERS, types.BaseTuple)):
        return
    if isinstance(given, types.BaseTuple):
        items = item if isinstance(item, types.BaseTuple) else [item] * len(given)
        for number, (wanted, part) in enumerate(zip(items, given, strict=False)):
            require_fit(emit, wanted, part, emit.builder.extract_value(value, number))
    elif isinstance(given, NUMBERS) and isinstance(item, NUMBERS):
        emit.fitted(_kind_of(types.unliteral(item)), given, value)
    elif isinstance(given, types.Array | types.List | types.Set) and given.dtype != item:
        with for_iter(emit.context, emit.builder, given, value) as loop:
            require_fit(emit, item, given.iterator_type.yield_type, loop.value)


def checking(emit: Memory) -> Any:
    """A context in which to lower one operation on arrays."""
    context, where = emit.context, emit.where

    def loops(ufunc: Any) -> dict[str, Any]:
        return {
            typecodes: functools.partial(_checked_loop, ufunc, loop, where)
            if ufunc in GROWING | {np.right_shift} and typecodes[-1] in np.typecodes["AllInteger"]
            else loop
            for typecodes, loop in ufunc_db.get_ufunc_info(ufunc).items()
        }

    def cast(builder: Any, value: Any, given: Any, wanted: Any) -> Any:
        are_numbers = isinstance(given, types.Number) and isinstance(wanted, types.Integer)
        if are_numbers and not np.can_cast(str(types.unliteral(given)), str(wanted)):
            return Memory(None, context, builder, where).fitted(_kind_of(wanted), given, value)
        return context.cast(builder, value, given, wanted)

    return context.subtarget(get_ufunc_info=loops, cast=cast)


def _checked_loop(
    ufunc: Any, loop: Any, where: str, context: Any, builder: Any, sig: Any, args: Any
) -> Any:
    emit, kind = Memory(None, context, builder, where), _kind_of(sig.return_type)
    a, b = emit.wide(sig.args[0], args[0]), emit.wide(sig.args[-1], args[-1])
    if ufunc in (np.left_shift, np.right_shift):
        bits = sig.return_type.bitwidth - 1
        emit.narrowed(b, 0, bits, f"a shift must be from 0 to {bits} bits")
        exact = builder.shl(a, b) if ufunc is np.left_shift else a
    elif ufunc is np.power:
        emit.require_small_power(sig.args, args)
        exact = context.get_function(pow, types.int64(types.int64, types.int64))(
            builder, [builder.trunc(x, cgutils.intp_t) for x in (a, b)]
        )
        exact = emit.wide(types.int64, exact)
    elif ufunc is np.negative:
        exact = builder.neg(a)
    elif ufunc is np.absolute:
        exact = builder.select(builder.icmp_signed("<", a, I128(0)), builder.neg(a), a)
    else:
        exact = {np.add: builder.add, np.subtract: builder.sub}.get(ufunc, builder.mul)(a, b)
    emit.narrowed(exact, *kind.bounds, f"a value does not fit {kind}")
    return loop(context, builder, sig, args)


def lengths_of(emit: Memory, kind: Any, value: Any) -> list[Any]:
    shape = emit.context.make_array(kind)(emit.context, emit.builder, value).shape
    return list(cgutils.unpack_tuple(emit.builder, shape, kind.ndim))


def require_broadcast(emit: Memory, target: Any, source: Any) -> None:
    """Given where to write, Numba repeats or drops the items that do not fit."""
    ours, theirs = (lengths_of(emit, *operand)[::-1] for operand in (target, source))
    for length, given in zip(ours, theirs, strict=False):
        fits = (emit.builder.icmp_signed("==", given, x) for x in (length, length.type(1)))
        emit.require(emit.builder.or_(*fits), SHAPES, ValueError)


def apart(emit: Memory, target: Any, source: Any) -> Any:
    """A new reference to an operand: to a copy if it may overlap the target, as in NumPy."""
    context, builder = emit.context, emit.builder
    kinds, values = zip(target, source, strict=True)
    arrays = [
        context.make_array(k)(context, builder, v) for k, v in zip(kinds, values, strict=True)
    ]
    shapes, strides = (
        [cgutils.unpack_tuple(builder, getattr(array, name)) for array in arrays]
        for name in ("shape", "strides")
    )
    extents = [
        arrayobj.get_array_memory_extents(context, builder, *parts, parts[1].data)
        for parts in zip(kinds, arrays, shapes, strides, strict=True)
    ]
    overlaps = arrayobj.extents_may_overlap(context, builder, *extents[0], *extents[1])
    result = cgutils.alloca_once_value(builder, values[1])
    with builder.if_else(overlaps, likely=False) as (then, otherwise):
        with then:
            copied = kinds[1].copy(layout="F" if kinds[1].layout == "F" else "C", readonly=False)
            copy = arrayobj._array_copy(context, builder, copied(kinds[1]), values[1:])
            builder.store(copy, result)
        with otherwise:
            context.nrt.incref(builder, kinds[1], values[1])
    return builder.load(result)
