"""Operations on single numbers that round as in Python, and raise where it does.

`compared`, `calculated` and `called` write their checks, and return a value only where Numba's
own would be another.
"""

import math
import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from bsp.vertex.compiled import exact
from bsp.vertex.compiled.arrays import require_fit
from bsp.vertex.compiled.exact import DOUBLE, I64, I128, Emitter
from bsp.vertex.compiled.memory import Memory
from bsp.vertex.compiled.types import NUMBERS, WHOLE, Key, Unsigned, refusal
from bsp.vertex.declared_types import EXACT_FLOATS

TO_WHOLE = (int, round, math.floor, math.ceil, math.trunc)
AS_OPERATORS: dict[Any, Any] = {pow: operator.pow, divmod: operator.floordiv}
QUOTIENT_BITS = 62  # more than a float keeps, and a last one for whether anything remains
MOST_DIGITS = 22  # a float holds the powers of ten up to this one exactly


def is_number(kind: Any) -> bool:
    return isinstance(kind.type if isinstance(kind, types.Optional) else kind, NUMBERS)


def compared(emit: Emitter, op: Any, kinds: Any, values: Any) -> Any:
    builder = emit.builder
    if op in exact.COMPARISONS and exact.compares_roughly(kinds):
        return emit.compare(op, kinds, values)
    if not isinstance(kinds[0], types.BaseTuple):
        return None
    items = [(kind, builder.extract_value(values[0], n)) for n, kind in enumerate(kinds[0])]
    is_float = isinstance(kinds[1], types.Float) and all(isinstance(k, NUMBERS) for k in kinds[0])
    if op is operator.contains and (is_float or isinstance(kinds[1], Key | types.Integer)):
        found = cgutils.false_bit
        for kind, item in items:
            is_equal = emit.compare(operator.eq, (kind, kinds[1]), (item, values[1]))
            found = builder.or_(found, is_equal)
        return found
    if op in exact.COMPARISONS and isinstance(kinds[1], types.BaseTuple):
        others = [(kind, builder.extract_value(values[1], n)) for n, kind in enumerate(kinds[1])]
        for pair in zip(items, others, strict=False):
            for kind, item in pair if exact.compares_roughly([k for k, _ in pair]) else ():
                if exact.is_long(kind):
                    emit.exact_float(kind, item)
    return None


def calculated(emit: Memory, op: Any, kinds: Any, values: Any, result: Any) -> Any:
    if not all(isinstance(kind, (*NUMBERS, Unsigned)) for kind in kinds):
        return None
    are_whole = all(isinstance(kind, (*WHOLE, Unsigned)) for kind in kinds)
    if op is operator.truediv and are_whole:
        return _quotient(emit, kinds, values)
    if op is operator.pow and result == types.float64:
        return _power(emit, *map(emit.rounded, kinds, values))
    if are_whole and result == types.int64 and Unsigned() not in kinds:
        emit.guard(op, kinds, values)
    elif result == types.uint64 and op in exact.OVERFLOWING and not emit.build.makes(result):
        emit.arithmetic(op, kinds, values, Unsigned())  # NumPy's own wrap round in both modes
    return None


def called(emit: Memory, callee: Any, kinds: Any, values: Any, result: Any) -> Any:
    function, is_float = getattr(callee, "typing_key", None), isinstance(kinds[0], types.Float)
    if isinstance(callee, types.NumberClass) and isinstance(result, types.Integer):
        if is_float:
            whole = _call(emit, "trunc", emit.rounded(kinds[0], values[0]))
            emit.require(emit.is_within(whole, 2.0 ** (64 - result.signed), True), exact.OVERFLOW)
            if result.bitwidth < 64:
                require_fit(emit, result, types.float64, whole)
        elif types.uint64 not in (result, kinds[0]):
            require_fit(emit, result, kinds[0], values[0])
    elif function in TO_WHOLE and len(kinds) == 1 and is_float:
        number = emit.rounded(kinds[0], values[0])
        emit.require(emit.is_within(number, 2.0**63, True), exact.OVERFLOW)
    elif function in TO_WHOLE and len(kinds) == 1 and result == types.int64:
        return emit.from_wide(emit.wide(kinds[0], values[0]), result)
    elif function is round and len(kinds) == 2:
        if not is_float:
            raise refusal("round() with digits takes a float: for whole numbers use //")
        digits = emit.context.cast(emit.builder, values[1], kinds[1], types.int64)
        return _rounded_to(emit, emit.rounded(kinds[0], values[0]), digits)
    elif function is abs:
        require_negatable(emit, kinds[0], values[0])
    elif function is range:
        for kind, number in zip(kinds, values, strict=True):
            require_fit(emit, types.int64, kind, number)
    elif function in AS_OPERATORS or getattr(function, "__module__", None) == "_operator":
        op, item = AS_OPERATORS.get(function, function), getattr(result, "dtype", result)
        return calculated(emit, op, kinds, values, item) if len(kinds) == 2 else None
    return None


def require_negatable(emit: Emitter, kind: Any, value: Any) -> None:
    if kind == types.int64:
        emit.require(emit.builder.icmp_signed("!=", value, exact.TOP_BIT), exact.OVERFLOW)


def _call(emit: Emitter, name: str, *numbers: Any) -> Any:
    shape = ir.FunctionType(DOUBLE, [DOUBLE] * len(numbers))
    function = cgutils.get_or_insert_function(emit.builder.module, shape, f"llvm.{name}.f64")
    return emit.builder.call(function, numbers)


def require_defined(emit: Emitter, name: str, result: Any, arguments: list[Any]) -> None:
    """Raise if a function has made a NaN out of numbers, or an infinity out of finite ones."""
    builder = emit.builder
    with cgutils.if_unlikely(builder, builder.not_(emit.is_within(result, math.inf, True))):
        is_nan, is_passed_on = builder.fcmp_unordered("uno", result, result), cgutils.false_bit
        for number in arguments:
            was_nan = builder.fcmp_unordered("uno", number, number)
            was_endless = builder.not_(emit.is_within(number, math.inf, True))
            is_passed_on = builder.or_(is_passed_on, builder.select(is_nan, was_nan, was_endless))
        emit.require(is_passed_on, f"{name} has no finite result for these numbers", ValueError)


def _power(emit: Emitter, base: Any, exponent: Any) -> Any:
    """Numba multiplies for a whole exponent, and rounds each time."""
    result = _call(emit, "pow", base, exponent)
    require_defined(emit, "**", result, [base, exponent])
    return result


def _quotient(emit: Emitter, kinds: Any, values: Any) -> Any:
    """Of two whole numbers, rounded once. Numba rounds each of them first."""
    builder, doubles = emit.builder, list(map(emit.rounded, kinds, values))
    is_defined = builder.fcmp_ordered("!=", doubles[1], DOUBLE(0))
    emit.require(is_defined, "division by zero", ZeroDivisionError)
    result = cgutils.alloca_once_value(builder, rough := builder.fdiv(*doubles))
    are_exact = builder.and_(*(emit.is_within(x, EXACT_FLOATS, True) for x in doubles))
    with cgutils.if_unlikely(builder, builder.not_(are_exact)):
        size = _long_division(emit, *map(emit.wide, kinds, values))
        builder.store(_call(emit, "copysign", size, rough), result)
    return builder.load(result)


def _long_division(emit: Emitter, *wides: Any) -> Any:
    """The size of the quotient. Bit by bit, since LLVM needs a library to divide 128 bits."""
    builder = emit.builder
    sizes = [builder.select(builder.icmp_signed("<", x, I128(0)), builder.neg(x), x) for x in wides]
    zeros = [builder.ctlz(builder.or_(size, I128(1)), cgutils.false_bit) for size in sizes]
    a, b = (builder.shl(x, builder.sub(n, I128(1))) for x, n in zip(sizes, zeros, strict=True))
    rest, bits = (cgutils.alloca_once_value(builder, x) for x in (a, I64(0)))
    with cgutils.for_range(builder, I64(QUOTIENT_BITS)):
        fits = builder.icmp_unsigned(">=", left := builder.load(rest), b)
        builder.store(builder.shl(builder.select(fits, builder.sub(left, b), left), I128(1)), rest)
        higher = builder.shl(builder.load(bits), I64(1))
        builder.store(builder.or_(higher, builder.zext(fits, I64)), bits)
    remains = builder.zext(builder.icmp_unsigned("!=", builder.load(rest), I128(0)), I64)
    exponent = builder.sub(builder.trunc(builder.sub(*zeros[::-1]), I64), I64(QUOTIENT_BITS - 1))
    scale = _call(emit, "exp2", builder.sitofp(exponent, DOUBLE))
    return builder.fmul(builder.sitofp(builder.or_(builder.load(bits), remains), DOUBLE), scale)


def _rounded_to(emit: Emitter, number: Any, digits: Any) -> Any:
    """`round(number, digits)`. Scaling may make a tie of what is none; its error then decides."""
    builder = emit.builder
    limits = -MOST_DIGITS, MOST_DIGITS, f"round() takes at most {MOST_DIGITS} digits"
    emit.narrowed(emit.wide(types.int64, digits), *limits)
    goes_up = builder.icmp_signed(">=", digits, I64(0))
    scale = _call(emit, "pow", DOUBLE(10), _call(emit, "fabs", builder.sitofp(digits, DOUBLE)))
    scaled = builder.select(goes_up, builder.fmul(number, scale), builder.fdiv(number, scale))
    error = builder.select(
        goes_up,
        _call(emit, "fma", number, scale, builder.fneg(scaled)),
        _call(emit, "fma", builder.fneg(scaled), scale, number),
    )
    whole = _call(emit, "rint", scaled)
    distance = _call(emit, "fabs", builder.fsub(scaled, whole))
    is_false_tie = builder.and_(
        builder.fcmp_ordered("==", distance, DOUBLE(0.5)),
        builder.fcmp_ordered("!=", error, DOUBLE(0)),
    )
    nearer = builder.fadd(scaled, _call(emit, "copysign", DOUBLE(0.5), error))
    whole = _call(emit, "copysign", builder.select(is_false_tie, nearer, whole), number)
    result = builder.select(goes_up, builder.fdiv(whole, scale), builder.fmul(whole, scale))
    return builder.select(emit.is_within(scaled, EXACT_FLOATS, True), result, number)
