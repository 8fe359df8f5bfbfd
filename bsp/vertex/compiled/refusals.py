"""What Numba would compile to something else than Python does, told by the types in a function."""

import operator
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import TypingError, types
from numba.core import ir

from bsp.vertex.compiled.lowering import try_setting
from bsp.vertex.compiled.table_methods import count_common
from bsp.vertex.compiled.table_types import Table, is_set
from bsp.vertex.compiled.tables import new_table, put, read_only
from bsp.vertex.compiled.types import TEXTS, Method, Name, Owned, refusal
from bsp.vertex.declaration import IN_BOTH_MODES

SET_ORDER = f"a set has no fixed order: use sorted(...) of it. {IN_BOTH_MODES}"
TEXT_HASH = (
    "the hash of a string, and so of this graph's ids, differs from one process to the next: "
    f"use self.random(), or a property that is a number. {IN_BOTH_MODES}"
)


def find(state: Any, known: dict[str, Any], is_lost: bool) -> Iterator[Exception]:
    """The refusals in an author's function, as far as its types are known. If it `is_lost`, no code
    will be written for it, and so its stores are tried here."""
    function, typemap = state.func_ir, defaultdict(lambda: types.unknown, known)
    steps = (step for block in function.blocks.values() for step in block.body)
    for step in steps if state.func_id.func.blamed else ():
        try:
            if isinstance(step, ir.Assign) and isinstance(step.value, ir.Expr):
                _check(step.value, typemap, function)
            elif is_lost and isinstance(step, ir.SetAttr) and step.value.name in known:
                try_setting(state, typemap[step.target.name], step.attr, known[step.value.name])
        except TypingError as error:
            error.loc = step.loc
            yield error


def _check(expr: Any, typemap: Any, function: Any) -> None:
    if expr.op == "call":
        keywords = {name: typemap[arg.name] for name, arg in expr.kws}
        _check_call(typemap[expr.func.name], [typemap[arg.name] for arg in expr.args], keywords)
        return
    kinds = [typemap[variable.name] for variable in expr.list_vars()]
    op = expr._kws.get("immutable_fn") or expr._kws.get("fn")
    are_flags = all(isinstance(kind, types.Boolean) for kind in kinds)
    if any(map(is_set, kinds)) and (
        (expr.op in ("getiter", "exhaust_iter") and not expr._kws.get("is_blind"))
        or op is operator.add
        or (expr.op == "getattr" and expr.attr == "pop")
    ):
        raise refusal(SET_ORDER)
    if op in (operator.is_, operator.is_not) and all(isinstance(kind, Owned) for kind in kinds):
        raise refusal("records and edges do not compare: compare their fields")
    if op is operator.invert and are_flags:
        raise refusal("`~` makes -1 or -2 of a bool: write `not`")
    is_sum_of_flags = op is operator.add and are_flags
    if is_sum_of_flags and any(_is_numpys(x, typemap, function, set()) for x in expr.list_vars()):
        raise refusal("NumPy adds its bools as `or`: put int(...) round each")


def _check_call(callee: Any, args: list[Any], keywords: dict[str, Any]) -> None:
    key = getattr(callee, "typing_key", None)
    if any(map(is_set, args)) and not _takes_sets(callee):
        raise refusal(SET_ORDER)
    if key is hash and _holds_text(args[0]):
        raise refusal(TEXT_HASH)
    if key is str and args and not isinstance(args[0], (types.Integer, *TEXTS)):
        raise refusal("only whole numbers can be turned into text")
    is_stable = getattr(keywords.get("kind"), "literal_value", None) == "mergesort"
    if key in (np.argsort, "array.argsort") and not is_stable:
        raise refusal('argsort puts equal items in any order: give it kind="mergesort"')


def _takes_sets(callee: Any) -> bool:
    """Whether it ignores their order, or is the author's and so is checked itself."""
    if isinstance(callee, types.Dispatcher):
        return callee.dispatcher.py_func.blamed is not None
    key = getattr(callee, "typing_key", None)
    return (
        isinstance(callee, Method)
        or is_set(getattr(callee, "this", None))
        or key
        in (len, bool, count_common, put, read_only, new_table, "table.get", (Table, "setdefault"))
    )


def _holds_text(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return any(map(_holds_text, kind))
    return isinstance(kind, (Name, *TEXTS))


def _is_numpys(variable: Any, typemap: Any, function: Any, seen: set[str]) -> bool:
    """Whether Python would hold a NumPy scalar here, as far as this function shows."""
    kind = typemap[variable.name]
    if isinstance(kind, types.Array) or isinstance(getattr(kind, "typing_key", None), np.ufunc):
        return True
    if variable.name in seen:
        return False
    seen.add(variable.name)
    for value in function._definitions[variable.name]:
        sources = [value] if isinstance(value, ir.Var) else getattr(value, "list_vars", list)()
        callee = typemap[value.func.name] if getattr(value, "op", None) == "call" else None
        if getattr(callee, "typing_key", None) in (len, int, bool):
            continue
        if any(_is_numpys(source, typemap, function, seen) for source in sources):
            return True
    return False
