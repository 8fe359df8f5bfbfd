"""`bsp.hash64` in compiled code.

A string id is only a key there. Its word is looked up in a table, which a plain function can reach
only through a symbol of the process, since it has no frame.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import carray, types
from numba.extending import intrinsic, overload, register_jitable

from bsp.kernels.primitives.ids import hashed_runs
from bsp.kernels.types import Keys
from bsp.partition.exchange.strings import Strings
from bsp.vertex.compiled.keys import key_of
from bsp.vertex.compiled.types import WHOLE, Name, Unsigned, refusal
from bsp.vertex.hashing import FIRST, NAN_BITS, SECOND, STEP, hash64, word_of
from bsp.vertex.ids import Ids

SYMBOL = "bsp_name_words"
U = np.uint64
_address = np.zeros(1, np.int64)
binding.add_symbol(SYMBOL, _address.ctypes.data)


class NameWords:
    """`table` holds the number of string ids, their keys in rising order, and their words."""

    def __init__(self, ids: Ids) -> None:
        self.ids = ids
        self._source: Any = None

    def show(self) -> None:
        """Collective. Point the compiled code to the table."""
        ids, names = self.ids, self.ids.space.names
        assert names is not None
        if self._source != (names, ids.new_names):
            self._source = names, list(ids.new_names)
            keys, strings = ids.own_names()
            text = Strings.of(strings)
            words = hashed_runs(text.text, text.lengths().astype(np.uint32))
            keys, words = map(np.concatenate, zip(*ids.comm.gather((keys, words)), strict=True))
            self.table: Keys = np.r_[len(keys), keys, words]
        _address[0] = self.table.ctypes.data


@intrinsic
def _table(_: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        module, pointer = builder.module, context.get_value_type(sig.return_type)
        cell = module.globals.get(SYMBOL) or ir.GlobalVariable(module, pointer, SYMBOL)
        return builder.load(cell)

    return types.CPointer(types.int64)(), emit


@register_jitable
def _mixed(x: Any) -> Any:
    x += U(STEP)
    x = (x ^ x >> U(30)) * U(FIRST)
    x = (x ^ x >> U(27)) * U(SECOND)
    return x ^ x >> U(31)


@register_jitable
def _of_name(x: Any) -> Any:
    key, count = key_of(x), _table()[0]
    table = carray(_table(), 1 + 2 * count)[1:]
    low, high = (key, key) if key < count and table[key] == key else (0, count)
    while low < high:  # a stream's keys have gaps
        middle = (low + high) // 2
        low, high = (middle + 1, high) if table[middle] < key else (low, middle)
    return U(table[count + low])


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
