"""Whole numbers and ids that behave as in Python, or raise. Numba's own wrap round, and compare
through floats."""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import signature

from bsp.vertex.compiled.types import TEXTS, Name, Unsigned

I64, I128, DOUBLE = ir.IntType(64), ir.IntType(128), ir.DoubleType()
TOP_BIT = I64(-(2**63))
COMPARISONS = {
    **{operator.eq: "==", operator.ne: "!=", operator.lt: "<"},
    **{operator.le: "<=", operator.gt: ">", operator.ge: ">="},
}
OVERFLOWING = {operator.add: "add", operator.sub: "sub", operator.mul: "mul"}
ARITHMETIC = OVERFLOWING | {
    **{operator.floordiv: "udiv", operator.mod: "urem", operator.rshift: "lshr"},
    **{operator.and_: "and_", operator.or_: "or_", operator.xor: "xor", operator.truediv: ""},
}
OVERFLOW = "a whole number does not fit 64 bits"
INEXACT = (
    "a whole number above 2^53 would be rounded to a float. A variable that also holds floats, "
    "such as np.inf, is always a float: start it from a whole number"
)


class Emitter:
    """Writes checked code. `where` is added to the messages of the errors that it raises."""

    def __init__(self, context: Any, builder: Any, where: str = "") -> None:
        self.context, self.builder, self.where = context, builder, where

    def require(self, holds: Any, message: str, error: type = OverflowError) -> None:
        with cgutils.if_unlikely(self.builder, self.builder.not_(holds)):
            self.context.call_conv.return_user_exc(self.builder, error, (message + self.where,))

    def wide(self, kind: Any, value: Any) -> Any:
        """Any whole number, in 128 bits."""
        if isinstance(kind, Unsigned):
            value = self.builder.xor(value, TOP_BIT)
        return (self.builder.sext if is_signed(kind) else self.builder.zext)(value, I128)

    def narrowed(self, wide: Any, low: int, high: int, message: str) -> Any:
        builder = self.builder
        above_low = builder.sub(wide, I128(low))
        self.require(builder.icmp_unsigned("<=", above_low, I128(high - low)), message)
        return builder.trunc(wide, I64)

    def from_wide(self, wide: Any, kind: Any) -> Any:
        if not isinstance(kind, Unsigned):
            return self.narrowed(wide, -(2**63), 2**63 - 1, OVERFLOW)
        number = self.narrowed(wide, 0, 2**64 - 1, "an unsigned id or number left its range")
        return self.builder.xor(number, TOP_BIT)

    def rounded(self, kind: Any, value: Any) -> Any:
        """Any number, as a double."""
        if isinstance(kind, types.Float):
            return self.context.cast(self.builder, value, kind, types.float64)
        convert = self.builder.sitofp if is_signed(kind) else self.builder.uitofp
        return convert(self.builder.trunc(self.wide(kind, value), I64), DOUBLE)

    def _round_trip(self, kind: Any, value: Any) -> tuple[Any, Any]:
        """A whole number as a double, and that double as a wide number."""
        builder, rounded, signed = self.builder, self.rounded(kind, value), is_signed(kind)
        limit = 2**63 if signed else 2**64
        back = (builder.fptosi if signed else builder.fptoui)(rounded, I64)
        back = (builder.sext if signed else builder.zext)(back, I128)
        return rounded, builder.select(
            builder.fcmp_ordered("<", rounded, DOUBLE(limit)), back, I128(limit)
        )

    def exact_float(self, kind: Any, value: Any, message: str = INEXACT) -> Any:
        rounded, back = self._round_trip(kind, value)
        self.require(self.builder.icmp_signed("==", back, self.wide(kind, value)), message)
        return rounded

    def is_within(self, number: Any, bound: float, strictly: bool = False) -> Any:
        magnitude = self.builder.module.declare_intrinsic("llvm.fabs", [DOUBLE])
        sign = "<" if strictly else "<="
        return self.builder.fcmp_ordered(
            sign, self.builder.call(magnitude, [number]), DOUBLE(bound)
        )

    def compare(self, op: Any, kinds: Any, values: Any) -> Any:
        builder, sign = self.builder, COMPARISONS[op]
        if any(isinstance(kind, Name) for kind in kinds):
            name = next(kind for kind in kinds if isinstance(kind, Name))
            if not all(isinstance(kind, (Name, *TEXTS)) for kind in kinds):
                return cgutils.bool_t(op is operator.ne)
            keys = [
                self.context.cast(builder, v, k, name) for k, v in zip(kinds, values, strict=True)
            ]
            if name.new_ids and op not in (operator.eq, operator.ne):
                keys = [self._place_of(name, key) for key in keys]
            return builder.icmp_signed(sign, *keys)
        if any(isinstance(kind, TEXTS) for kind in kinds):
            return cgutils.bool_t(op is operator.ne)
        if not any(isinstance(kind, types.Float) for kind in kinds):
            return builder.icmp_signed(sign, *map(self.wide, kinds, values))
        doubles = list(map(self.rounded, kinds, values))
        roughly = (builder.fcmp_unordered if sign == "!=" else builder.fcmp_ordered)(sign, *doubles)
        if all(isinstance(kind, types.Float) for kind in kinds):
            return roughly
        # Where the rounded numbers are equal, the float is whole, and the wide ones decide.
        whole = int(isinstance(kinds[0], types.Float))
        wides = [
            self.wide(kinds[whole], values[whole]),
            self._round_trip(kinds[whole], values[whole])[1],
        ]
        exactly = builder.icmp_signed(sign, *(wides[::-1] if whole else wides))
        return builder.select(builder.fcmp_ordered("==", *doubles), exactly, roughly)

    def _place_of(self, name: Name, key: Any) -> Any:
        """A wide number that orders as the id does. The new ids' keys follow all others."""
        builder, first = self.builder, min(name.new_ids)
        place = builder.shl(builder.sext(key, I128), I128(64))
        number = builder.sub(key, I64(first))
        result = cgutils.alloca_once_value(builder, place)
        is_new = builder.icmp_unsigned("<", number, I64(len(name.new_ids)))
        with cgutils.if_unlikely(builder, is_new):
            # Just before the graph's next id. Among themselves, their keys are in order.
            places = [((after << 64) - 2**63) + key for key, after in sorted(name.new_ids.items())]
            table = ir.ArrayType(I128, len(places))(places)
            table = cgutils.global_constant(builder.module, "places", table)
            builder.store(builder.load(builder.gep(table, [I64(0), number])), result)
        return builder.load(result)

    def arithmetic(self, op: Any, kinds: Any, values: Any, result: Any) -> Any:
        """With an unsigned id on either side."""
        builder = self.builder
        if isinstance(result, types.Float):
            floats = signature(result, result, result)
            doubles = list(map(self.rounded, kinds, values))
            return self.context.get_function(op, floats)(builder, doubles)
        a, b = map(self.wide, kinds, values)
        if op in (operator.floordiv, operator.mod, operator.rshift):
            a, b = (
                self.narrowed(x, 0, 2**64 - 1, "an unsigned id met a negative number")
                for x in (a, b)
            )
            if op is operator.rshift:
                self.require(builder.icmp_unsigned("<", b, I64(64)), OVERFLOW)
            else:
                self.require(
                    builder.icmp_unsigned("!=", b, I64(0)), "division by zero", ZeroDivisionError
                )
            return self.from_wide(
                builder.zext(getattr(builder, ARITHMETIC[op])(a, b), I128), result
            )
        return self.from_wide(getattr(builder, ARITHMETIC[op])(a, b), result)

    def guard(self, op: Any, kinds: Any, values: Any) -> None:
        """Check an operation on two whole numbers whose result is signed, before Numba does it."""
        builder = self.builder
        if op in OVERFLOWING and all(map(is_signed, kinds)):
            words = (
                self.context.cast(builder, v, k, types.int64)
                for k, v in zip(kinds, values, strict=True)
            )
            result = getattr(builder, f"s{OVERFLOWING[op]}_with_overflow")(*words)
            self.require(builder.not_(builder.extract_value(result, 1)), OVERFLOW)
            return
        a, b = map(self.wide, kinds, values)
        if op in OVERFLOWING:
            self.from_wide(getattr(builder, OVERFLOWING[op])(a, b), types.int64)
        elif op in (operator.lshift, operator.rshift):
            self.narrowed(b, 0, 63, "a shift must be from 0 to 63 bits")
            if op is operator.lshift:
                self.from_wide(builder.shl(a, b), types.int64)
        elif op is operator.pow:
            self.require_small_power(kinds, values)
        elif op in ARITHMETIC:
            for wide in (a, b):
                self.from_wide(wide, types.int64)
            if op is operator.floordiv:
                is_least = builder.icmp_signed("==", a, I128(-(2**63)))
                is_negation = builder.icmp_signed("==", b, I128(-1))
                self.require(builder.not_(builder.and_(is_least, is_negation)), OVERFLOW)

    def require_small_power(self, kinds: Any, values: Any) -> None:
        exponent = self.wide(kinds[1], values[1])
        self.narrowed(exponent, 0, 2**63, "a negative power needs a float, as in 2.0 ** -1")
        power = self.builder.module.declare_intrinsic("llvm.pow", [DOUBLE])
        size = self.builder.call(power, list(map(self.rounded, kinds, values)))
        self.require(self.is_within(size, 2.0**63, strictly=True), OVERFLOW)


def is_signed(kind: Any) -> bool:
    return isinstance(kind, types.Integer) and kind.signed


def compares_roughly(kinds: Any) -> bool:
    """Whether Numba would compare the two through a float that may not hold them."""
    if not all(isinstance(kind, types.Integer | types.Float) for kind in kinds):
        return False
    long = [kind for kind in kinds if is_long(kind)]
    families = {
        isinstance(kind, types.Integer) and ("signed", "not")[not kind.signed] for kind in kinds
    }
    return bool(long) and len(families) == 2


def is_long(kind: Any) -> bool:
    """Whether a type may hold a whole number that no double does."""
    if isinstance(kind, types.IntegerLiteral):
        return bool(abs(kind.literal_value) > 2**53)
    return isinstance(kind, types.Integer) and kind.bitwidth == 64
