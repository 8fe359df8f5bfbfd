"""Numba's passes, without the steps in them that change what a program means."""

import inspect
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from numba.core import errors, inline_closurecall, ir, ir_utils, postproc, typed_passes, types
from numba.core import untyped_passes as untyped
from numba.core.compiler_machinery import register_pass
from numba.core.interpreter import Interpreter
from numba.core.typeinfer import TypeInferer
from numba.core.utils import INPLACE_BINOPS_TO_OPERATORS
from numba.np.ufunc.array_exprs import RewriteArrayExprs

from bsp.vertex.compiled.types import refusal

TEMPORARY = re.compile(r"(\$|__v)\d")  # in a variable's name, also once it is inlined

_numbas_arguments = inline_closurecall._get_callee_args
_numbas_array_call = inline_closurecall._find_arraycall
_numbas_match = RewriteArrayExprs.match
_numbas_resolve = TypeInferer.resolve_call


def _remove_inlined_closures(function: Any, **_: Any) -> None:
    """In place of Numba's removal of dead code, which follows any inlining: of a comprehension, a
    lambda, an inner function, `reduce`, or a list that becomes an array.

    That takes a write to an array for dead unless it can trace the array to an argument or a later
    read. It cannot through a loop's item, a call or a tuple. It also drops what could raise.
    """
    while True:
        blocks = function.blocks.values()
        read = {name for block in blocks for step in block.body for name in names_read(step)}
        read.update(function.func_id.code.co_freevars)  # the enclosing function may read them
        before = sum(len(block.body) for block in blocks)
        for block in blocks:
            block.body = [step for step in block.body if not _is_unread_closure(step, read)]
        if before == sum(len(block.body) for block in blocks):
            break
    ir_utils.remove_dels(function.blocks)
    function._definitions = ir_utils.build_definitions(function.blocks)
    postproc.PostProcessor(function).run()


def names_read(step: Any) -> list[str]:
    read = step.value if isinstance(step, ir.Assign) else step
    variables = [read] if isinstance(read, ir.Var) else getattr(read, "list_vars", list)()
    return [variable.name for variable in variables]


def _is_unread_closure(step: Any, read: set[str]) -> bool:
    """Or a part of one, or the `append` of a list that has become an array. None has effects."""
    return (
        isinstance(step, ir.Assign)
        and step.target.name not in read
        and (
            isinstance(step.value, ir.Var | ir.Const | ir.Global | ir.FreeVar)
            or getattr(step.value, "op", None) in ("make_function", "build_tuple")
            or (getattr(step.value, "op", None) == "getattr" and step.value.attr == "append")
        )
    )


def _closure_arguments(call: Any, callee: Any, loc: Any, function: Any) -> Any:
    """Numba's own ignores keywords, and gives the first default to whichever argument is next."""
    if not isinstance(callee, ir.Expr) or call.vararg:
        return _numbas_arguments(call, callee, loc, function)
    code, defaults = callee.code, callee.defaults or ()
    if isinstance(defaults, ir.Var):
        defaults = function.get_definition(defaults).items
    names = code.co_varnames[: code.co_argcount]
    values = dict(zip(names[::-1], defaults[::-1], strict=False))
    given = dict(zip(names, call.args, strict=False))
    is_plain = not (code.co_kwonlyargcount or code.co_flags & inspect.CO_VARARGS)
    fits = len(call.args) <= len(names) and given.keys().isdisjoint(dict(call.kws))
    values |= given | dict(call.kws)
    if not (is_plain and fits and values.keys() == set(names)):
        error: Any = refusal(f"these arguments do not fit {code.co_name}({', '.join(names)})")
        error.loc = loc
        raise error
    return [values[name] for name in names]


def _array_of_comprehension(function: Any, block: Any) -> Any:
    """Numba fills the array in place of the list. A named list may be read or cut short on the
    way, and a type after the list would be ignored."""
    items, place, keywords = _numbas_array_call(function, block)
    ir_utils.require(TEMPORARY.search(items.name))
    ir_utils.require(len(getattr(block.body[place].value, "args", ())) < 2)
    return items, place, keywords


def _match_fusible(rewrite: Any, function: Any, block: Any, typemap: Any, calltypes: Any) -> bool:
    """Numba fuses array operations into one loop, at the last of them. That skips the checks of
    whole numbers, is too late if a call has changed an operand, and loses a step that is named."""
    if not _numbas_match(rewrite, function, block, typemap, calltypes):
        return False
    fusible = rewrite.array_assigns
    waiting: set[str] = set()  # those whose readers are yet to come
    steps = (step for other in function.blocks.values() for step in other.body)
    reads = Counter(name for step in steps for name in names_read(step))
    for step in block.body:
        waiting.difference_update(read := names_read(step))
        name = step.target.name if isinstance(step, ir.Assign) else ""
        if name in fusible:
            arrays = [typemap[x] for x in (name, *read) if isinstance(typemap[x], types.Array)]
            waiting.add(name)
            if reads[name] > 1 or not all(isinstance(array.dtype, types.Float) for array in arrays):
                del fusible[name]
        elif not name or getattr(step.value, "op", None) in ("call", "inplace_binop"):
            for name in waiting if not isinstance(step, ir.Del) else ():
                fusible.pop(name, None)
    return bool(fusible)


def _resolve_widened(inferer: Any, callee: Any, args: Any, keywords: Any) -> Any:
    """Python's operators and functions take an item of a narrow array as a Python number."""
    key = getattr(callee, "typing_key", None)
    if key in INPLACE_BINOPS_TO_OPERATORS.values() and _is_unfilled(args[-1]):
        # Numba would crash on an array from a comprehension. After this error it asks again.
        raise errors.TypingError(f"the type of the items of {args[1]} is not known")
    is_pythons = getattr(key, "__module__", None) in ("_operator", "math", "builtins")
    are_numbers = all(isinstance(arg, types.Number | types.Boolean) for arg in args)
    if (
        is_pythons
        and are_numbers
        and types.uint64 not in args
        and hasattr(inferer.func_id.func, "build")
    ):
        args = type(args)(map(_widened, args))
    return _numbas_resolve(inferer, callee, args, keywords)


def _is_unfilled(kind: Any) -> bool:
    return isinstance(kind, types.Array) and not kind.is_precise()


def _widened(kind: Any) -> Any:
    if isinstance(kind, types.Integer) and kind.bitwidth < 64:
        return types.int64
    return types.float64 if kind == types.float32 else kind


@contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Numba compiles under one lock, so no other thread's function meets the replacement."""
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def _mended(step: Any, *replacements: tuple[Any, str, Any]) -> Any:
    """Numba's pass, run with some of its helpers replaced. It has no hooks for them."""

    def run_pass(self: Any, state: Any) -> bool:
        with ExitStack() as stack:
            for replacement in replacements:
                stack.enter_context(_replaced(*replacement))
            return bool(step.run_pass(self, state))

    members = {"_name": f"bsp_{step.name()}", "run_pass": run_pass}
    register = register_pass(mutates_CFG=True, analysis_only=False)
    return register(type(step.__name__, (step,), members))


# Numba removes the value of `(x := ...)` while that is still in use.
_KEEP_TEMPORARIES = Interpreter, "_remove_unused_temporaries", lambda _: None

_REPLACEMENTS: dict[Any, list[tuple[Any, str, Any]]] = {
    untyped.TranslateByteCode: [_KEEP_TEMPORARIES],
    untyped.InlineClosureLikes: [
        _KEEP_TEMPORARIES,
        (inline_closurecall, "dead_code_elimination", _remove_inlined_closures),
        (inline_closurecall, "_get_callee_args", _closure_arguments),
        (inline_closurecall, "_find_arraycall", _array_of_comprehension),
    ],
    typed_passes.NopythonTypeInference: [(TypeInferer, "resolve_call", _resolve_widened)],
    typed_passes.InlineOverloads: [
        (typed_passes, "dead_code_elimination", _remove_inlined_closures)
    ],
    typed_passes.NopythonRewrites: [(RewriteArrayExprs, "match", _match_fusible)],
}
MENDED = {step: _mended(step, *replacements) for step, replacements in _REPLACEMENTS.items()}
