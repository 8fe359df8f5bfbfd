"""Changes to a function's Numba IR, before its types are inferred."""

import enum
import inspect
import operator
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core import analysis, errors, ir, ir_utils

from bsp.vertex.compiled.builtins import TWINS
from bsp.vertex.compiled.passes import names_read
from bsp.vertex.compiled.primitives import require_bound
from bsp.vertex.compiled.types import MARK
from bsp.vertex.hashing import hash64
from bsp.vertex.references import is_authors, unwrapped

OWN = "bsp.vertex"
RANDOM = ("random", "numpy.random")


def compile_callees(function: Any, jit: Callable[[FunctionType], Any]) -> None:
    """Compile each Python function that is named, also by way of a module or a class."""
    known: dict[str, Any] = {}
    builtins: dict[str, Any] = {}
    for label in ir_utils.find_topo_order(function.blocks):
        _pair_up(function, function.blocks[label])
        for step in function.blocks[label].find_insts(ir.Assign):
            value = step.value
            if isinstance(value, ir.Global | ir.FreeVar):
                thing = value.value
            elif isinstance(value, ir.Expr) and value.op == "getattr" and value.value.name in known:
                thing = inspect.getattr_static(known[value.value.name], value.attr, None)
            else:
                if isinstance(value, ir.Var) and value.name in known:
                    known[step.target.name] = known[value.name]
                if isinstance(value, ir.Expr) and value.op == "getattr" and value.attr == "sort":
                    builtins[step.target.name] = step
                if isinstance(value, ir.Expr) and value.op == "call" and not value.vararg:
                    _use_twin(builtins.pop(value.func.name, None), value, jit)
                continue
            _refuse_traps(thing, step.loc)
            if isinstance(thing, ModuleType | type):
                known[step.target.name] = thing
            if (
                isinstance(thing, type)
                and is_authors(thing)
                and not issubclass(thing, (tuple, enum.Enum, Exception))
            ):
                step.value = ir.Const(None, step.loc)  # only its functions and constants are wanted
            if isinstance(thing, list):
                step.value = ir.Global("a list", tuple(thing), step.loc)
            if inspect.isbuiltin(thing):
                builtins[step.target.name] = step
            plain = unwrapped(thing)
            if isinstance(plain, FunctionType) and (
                is_authors(plain) or (plain.__module__.startswith(OWN) and plain is not hash64)
            ):
                step.value = ir.Global(plain.__name__, jit(plain), step.loc)
            elif isinstance(value, ir.Expr) and isinstance(
                thing, int | float | str | tuple | np.ndarray
            ):
                step.value = ir.Global(value.attr, thing, step.loc)


def _pair_up(function: Any, block: Any) -> None:
    """Turn `min(a, b, c)` into `min(min(a, b), c)`, and so for any number, and for `max`."""
    for step in list(block.find_insts(ir.Assign)):
        call = step.value
        if getattr(call, "op", None) != "call" or len(call.args) < 3:
            continue
        named = ir_utils.guard(ir_utils.get_definition, function, call.func)
        if isinstance(named, ir.Global) and (named.value is min or named.value is max):
            while len(call.args) > 2:
                name, first = (block.scope.make_temp(step.loc) for _ in range(2))
                pair = ir.Expr.call(name, call.args[:2], (), step.loc)
                place = next(n for n, other in enumerate(block.body) if other is step)
                block.body[place:place] = [
                    ir.Assign(ir.Global(named.name, named.value, step.loc), name, step.loc),
                    ir.Assign(pair, first, step.loc),
                ]
                call.args = [first, *call.args[2:]]


def _use_twin(naming: Any, call: Any, jit: Callable[[Any], Any]) -> None:
    if naming is None:
        return
    is_method = isinstance(naming.value, ir.Expr) and naming.value.attr == "sort"
    if is_method or isinstance(naming.value, ir.Global | ir.FreeVar):
        function = list.sort if is_method else naming.value.value
        args = [naming.value.value] * is_method + list(call.args)
        if twin := TWINS.get((function, len(args), *sorted(name for name, _ in call.kws))):
            naming.value, call.args = ir.Global(twin.__name__, jit(twin), naming.loc), args


def _refuse_traps(thing: Any, loc: Any) -> None:
    home = thing.__name__ if isinstance(thing, ModuleType) else None
    if callable(thing) and not isinstance(thing, type):
        home = type(getattr(thing, "__self__", None)).__module__.removesuffix(".mtrand")
    cause = None
    if home in RANDOM:
        cause = "these random numbers would not repeat: use self.random()"
    elif thing is super:
        cause = "super() cannot be compiled: name the class, as in Base.compute(self, messages)"
    if cause:
        raise errors.TypingError(f"{MARK}{cause}{MARK}", loc=loc)


def negate_truths(function: Any) -> None:
    """Turn `not x` into `not bool(x)`: Numba negates no sequence."""
    for block in function.blocks.values():
        body = []
        for step in block.body:
            value = step.value if isinstance(step, ir.Assign) else None
            if isinstance(value, ir.Expr) and value.op == "unary" and value.fn is operator.not_:
                name, truth = (block.scope.make_temp(step.loc) for _ in range(2))
                call = ir.Expr.call(name, [value.value], (), step.loc)
                body.append(ir.Assign(ir.Global("bool", bool, step.loc), name, step.loc))
                body.append(ir.Assign(call, truth, step.loc))
                value.value = truth
            body.append(step)
        block.body = body


def check_unbound(function: Any) -> None:
    """Raise where a variable is read before it is set. Numba would read a zero."""
    blocks = function.blocks
    live = _read_first(blocks)
    first = blocks[min(blocks)]
    flags = {
        name: first.scope.redefine(f"{name}_is_bound", first.loc)
        for name in live
        if name.isidentifier() and name not in function.arg_names
    }
    for block in blocks.values() if flags else ():
        body = []
        for step in block.body:
            target = step.target.name if isinstance(step, ir.Assign) else None
            for name in flags.keys() & names_read(step):
                body += _check(block.scope, flags[name], name, step.loc)
            body.append(step)
            if target in flags:
                body.append(ir.Assign(ir.Const(True, step.loc), flags[target], step.loc))
        block.body = body
    first.body[:0] = [
        ir.Assign(ir.Const(False, first.loc), flag, first.loc) for flag in flags.values()
    ]


def _read_first(blocks: dict[int, Any]) -> set[str]:
    """The variables that some path from the start reads before it sets them."""
    uses = analysis.compute_use_defs(blocks)
    live, before = {label: set(names) for label, names in uses.usemap.items()}, -1
    while before < (before := sum(map(len, live.values()))):
        for label, block in blocks.items():
            for successor in block.terminator.get_targets():
                live[label] |= live[successor] - uses.defmap[label]
    return live[min(blocks)]


def _check(scope: Any, flag: Any, name: str, loc: Any) -> list[Any]:
    function, message, result = (scope.make_temp(loc) for _ in range(3))
    text = f"{name!r} is read before it has a value (line {loc.line})"
    return [
        ir.Assign(ir.Global("require_bound", require_bound, loc), function, loc),
        ir.Assign(ir.Const(text, loc), message, loc),
        ir.Assign(ir.Expr.call(function, [flag, message], (), loc), result, loc),
    ]
