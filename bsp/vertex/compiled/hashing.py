"""`bsp.hash64` in compiled code. A string id is only a key there, so `NameWords` has its word."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, types
from numba.extending import intrinsic, overload, register_jitable

from bsp.vertex.compiled.keys import key_of
from bsp.vertex.compiled.name_words import SYMBOL
from bsp.vertex.compiled.types import WHOLE, Name, Unsigned, refusal
from bsp.vertex.hashing import FIRST, NAN_BITS, SECOND, STEP, hash64, word_of

U = np.uint64


@intrinsic
def _table(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        module, pointer = builder.module, context.get_value_type(sig.return_type)
        cells = module.globals.get(SYMBOL) or ir.GlobalVariable(module, pointer, SYMBOL)
        return builder.load(builder.gep(cells, args))

    return types.CPointer(types.int64)(types.int64), emit


@register_jitable
def _mixed(x: Any) -> Any:
    x += U(STEP)
    x = (x ^ x >> U(30)) * U(FIRST)
    x = (x ^ x >> U(27)) * U(SECOND)
    return x ^ x >> U(31)


@register_jitable
def _of_name(x: Any) -> Any:
    key = key_of(x)
    for number in range(2):
        count = _table(number)[0]
        table = carray(_table(number), 1 + 2 * count)[1:]
        low, high = (key, key) if key < count and table[key] == key else (0, count)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if table[middle] < key else (low, middle)
        if low < count and table[low] == key:
            return U(table[count + low])
    raise LookupError("hash64 was given a string id that has not reached this rank")


@register_jitable
def _of_float(x: Any) -> Any:
    if -(2.0**63) <= x < 2.0**64 and x == np.floor(x):
        return U(np.int64(x)) if x < 0 else U(x)
    return U(NAN_BITS) if x != x else np.float64(x).view(np.uint64)


def _word(x: Any) -> Any:
    raise NotImplementedError


@overload(_word, prefer_literal=True, strict=False)
def _compiled_word(x: Any) -> Any:
    if isinstance(x, types.StringLiteral):
        word = U(word_of(x.literal_value))
        return lambda x: word
    if isinstance(x, Name):
        return lambda x: _of_name(x)
    if isinstance(x, Unsigned):
        return lambda x: U(key_of(x)) ^ U(1 << 63)
    if isinstance(x, WHOLE):
        return lambda x: U(np.int64(x))
    return lambda x: _of_float(x)


@overload(hash64, prefer_literal=True, strict=False)
def _compiled_hash64(x: Any, seed: Any = 0) -> Any:
    if not isinstance(x, (*WHOLE, Unsigned, Name, types.Float, types.StringLiteral)):
        raise refusal(f"hash64 takes a number or an id, not {x}")
    if not isinstance(seed, (*WHOLE, Unsigned, int, types.Omitted)):
        raise refusal(f"the seed of hash64 is a whole number, not {seed}")
    return lambda x, seed=0: np.int64(_mixed(_word(x) ^ _mixed(_word(seed))) >> U(1))
