"""The operators and conversions of ids that are no plain numbers: unsigned ones, and strings."""

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import box, intrinsic, lower_builtin, lower_cast, overload_method

from bsp.vertex.compiled.exact import (
    ARITHMETIC,
    COMPARISONS,
    I64,
    TOP_BIT,
    Emitter,
    is_signed,
)
from bsp.vertex.compiled.types import TEXTS, WHOLE, Key, Name, Unsigned, refusal

UNKNOWN_NAME = "an id can only meet a string that stands in the class's code or parameters"


def _result(op: Any, kinds: Any) -> Any:
    """The type of an operation with an id on either side."""
    others = [kind for kind in kinds if not isinstance(kind, Key)]
    if len(others) == 2 or not all(isinstance(k, (*WHOLE, *TEXTS, types.Float)) for k in others):
        return None
    if op in (operator.eq, operator.ne):
        return types.boolean
    if any(isinstance(kind, Name) for kind in kinds) and (others or op not in COMPARISONS):
        raise refusal("this graph's ids are strings: compare them with each other, or for equality")
    if op in COMPARISONS:
        return types.boolean
    if op is operator.truediv or any(isinstance(kind, types.Float) for kind in kinds):
        return types.float64
    return (
        types.int64 if op in (operator.mod, operator.and_) and is_signed(kinds[1]) else Unsigned()
    )


def _register(op: Any) -> None:
    class Typing(AbstractTemplate):
        prefer_literal = True  # so that a string's key is looked up once, when compiling

        def generic(self, args: Any, kws: Any) -> Any:
            result = _result(op, args) if len(args) == 2 else None
            return result and signature(result, *args)

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        if op in COMPARISONS:
            return Emitter(context, builder).compare(op, sig.args, args)
        return Emitter(context, builder).arithmetic(op, sig.args, args, sig.return_type)

    in_place = getattr(operator, f"i{op.__name__.strip('_')}", None)
    for function in filter(None, (op, in_place)):
        infer_global(function)(type("Typing", (Typing,), {"key": function}))
        for pair in ((Key, types.Any), (types.Any, Key), (Key, Key)):
            lower_builtin(function, *pair)(lower)


for _op in (*COMPARISONS, *ARITHMETIC):
    _register(_op)


def _conversion(function: Any, result: Any, convert: Any) -> None:
    class Typing(AbstractTemplate):
        def generic(self, args: Any, kws: Any) -> Any:
            return signature(result, *args) if tuple(args) == (Unsigned(),) else None

    infer_global(function)(Typing)
    lower_builtin(function, Unsigned)(lambda c, b, _, args: convert(Emitter(c, b), args[0]))


_conversion(int, Unsigned(), lambda _, key: key)
_conversion(float, types.float64, lambda emit, key: emit.rounded(Unsigned(), key))
_conversion(bool, types.boolean, lambda emit, key: emit.builder.icmp_signed("!=", key, TOP_BIT))


@lower_cast(types.Integer, Unsigned)
@lower_cast(types.IntegerLiteral, Unsigned)
@lower_cast(types.Boolean, Unsigned)
def _to_unsigned(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    emit = Emitter(context, builder)
    return emit.from_wide(emit.wide(source, value), target)


@lower_cast(Unsigned, types.Float)
def _to_float(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return context.cast(
        builder, Emitter(context, builder).exact_float(source, value), types.float64, target
    )


@lower_cast(types.StringLiteral, Name)
@lower_cast(types.UnicodeType, Name)
def _to_name(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    if (key := target.names.get(getattr(source, "literal_value", None))) is not None:
        return I64(key)
    text, key = context.cast(builder, value, source, types.unicode_type), I64(-1)
    pair = signature(types.boolean, types.unicode_type, types.unicode_type)
    for name, its_key in target.names.items():
        known = context.get_constant_generic(builder, types.unicode_type, name)
        is_same = context.compile_internal(builder, _same, pair, [text, known])
        key = builder.select(is_same, I64(its_key), key)
    Emitter(context, builder).require(
        builder.icmp_signed(">=", key, I64(0)), UNKNOWN_NAME, ValueError
    )
    return key


def _same(a: str, b: str) -> bool:
    return a == b


@lower_cast(Key, types.int64)
def _key(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    raise refusal("this id is no plain number. Declare what holds it as bsp.Id")


@box(Unsigned)
def _boxed(kind: Any, key: Any, boxer: Any) -> Any:
    return boxer.box(types.uint64, boxer.builder.xor(key, TOP_BIT))


@intrinsic
def key_of(_: Any, vertex: Any) -> Any:
    return types.int64(vertex), lambda context, builder, sig, args: args[0]


@intrinsic
def _number_of(_: Any, key: Any) -> Any:
    return types.uint64(key), lambda context, builder, sig, args: builder.xor(args[0], TOP_BIT)


@intrinsic
def _bits(_: Any, number: Any) -> Any:
    """Of its magnitude: how many bits it takes, and how many of them are 1."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        wide = Emitter(context, builder).wide(sig.args[0], args[0])
        size = builder.select(builder.icmp_signed("<", wide, wide.type(0)), builder.neg(wide), wide)
        size = builder.trunc(size, I64)
        counts = builder.sub(I64(64), builder.ctlz(size, cgutils.false_bit)), builder.ctpop(size)
        return context.make_tuple(builder, sig.return_type, counts)

    return types.UniTuple(types.int64, 2)(number), emit


for _kind in (types.Integer, Unsigned):
    overload_method(_kind, "bit_length")(lambda number: lambda number: _bits(number)[0])
    overload_method(_kind, "bit_count")(lambda number: lambda number: _bits(number)[1])


@overload_method(Key, "__hash__")
def _hash(key: Any) -> Any:
    """That of a string id only serves sets and dicts."""
    number_of: Any = _number_of if isinstance(key, Unsigned) else key_of

    def hashed(key: Any) -> Any:
        return hash(number_of(key))

    return hashed
