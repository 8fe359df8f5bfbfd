"""Rewriting a function into the plain constructs that Numba compiles as Python means them."""

import enum
import inspect
import operator
from collections import deque
from collections.abc import Hashable
from types import FunctionType, ModuleType
from typing import Any

from numba import NumbaError
from numba.core import ir
from numba.core.registry import cpu_target

from bsp.vertex.compiled import displays, linear, table_methods
from bsp.vertex.compiled.builtins import (
    BLIND_TO_ORDER,
    DTYPES,
    JOINING,
    METHOD_TWINS,
    OF_ARRAYS,
    TWINS,
    listed,
    member,
)
from bsp.vertex.compiled.inlining import Callee, Inliner, bound
from bsp.vertex.compiled.translation import UNKNOWN, op_of
from bsp.vertex.compiled.types import Cursor, Refused
from bsp.vertex.references import is_authors, unwrapped

OWN = "bsp.vertex"
RANDOM = ("random", "numpy.random")
ONE_USE = "a generator can be compiled only for one use: put it in [brackets]"


class Rewriter(Inliner):
    """`first` is the type of the function's first argument."""

    def __init__(self, function: Any, build: Any, first: Any) -> None:
        self.function, self.build = function, build
        self._self = function.arg_names[0] if isinstance(first, Cursor) else None
        self._waiting: deque[Any] = deque()
        self._generators: list[tuple[Any, Callee]] = []
        self._depths: dict[int, tuple[Any, ...]] = {}  # the codes that a statement came in by
        super().__init__(function)

    def adopt(self, function: Any, steps: list[Any], cells: dict[str, Any], first: Any) -> None:
        super().adopt(function, steps, cells, first)
        self._waiting += steps
        code = function.__code__
        if "__class__" in code.co_freevars and "super" in code.co_names and first:
            owner = function.__closure__[code.co_freevars.index("__class__")].cell_contents
            for step in steps:
                call: Any = getattr(step, "value", None)
                if op_of(call) == "call" and not call.args and self.known(call.func) is super:
                    step.value = self.call(step, super, owner, self.scope.get_exact(first[0]))

    def run(self) -> None:
        while self._waiting or self._generators:
            if self._waiting:
                self._visit(self._waiting.popleft())
            else:
                self._unroll(*self._generators.pop())
        for step in list(self.steps()):
            displays.rewrite(self, step)
        for step in list(self.steps()):
            if isinstance(step, ir.Assign) and op_of(step.value) == "make_function":
                self._free(step)
        self.sweep()
        for step in list(self.steps()):
            if isinstance(step, ir.Assign):
                self._finish(step)
        self.renumber()

    def refuse(self, step: Any, cause: str) -> None:
        """It fails when its type is sought, along with all else that does."""
        step.value = self.call(step, Refused(cause))

    def known(self, variable: Any) -> Any:
        if op_of(self.value(variable)) == "getattr":
            self._look_up(self.origin(variable))
        return super().known(variable)

    def _look_up(self, step: Any) -> None:
        """Settle an attribute of a module or a class."""
        name, thing = step.value.attr, UNKNOWN
        space = self.known(step.value.value) if step.value.value != step.target else None
        if isinstance(space, ModuleType | enum.EnumMeta) or space is dict:
            thing = getattr(space, name, UNKNOWN)
        elif isinstance(space, type):
            thing = inspect.getattr_static(space, name, UNKNOWN)
        if thing is not UNKNOWN:
            step.value = ir.Global(name, thing, step.loc)

    def _visit(self, step: Any) -> None:
        value: Any = step.value if isinstance(step, ir.Assign) else None
        if op_of(value) == "getattr":
            self._look_up(step)
            self._from_base(step)
        elif op_of(value) == "call" and not (value.vararg or value.varkwarg):
            self._visit_call(step)
        elif op_of(value) == "binop" and value.fn is operator.matmul:
            step.value = self.call(step, linear.product, value.lhs, value.rhs)
        elif op_of(value) == "unary" and value.fn is operator.not_:  # Numba negates no sequence
            value.value = self.evaluate(step, bool, value.value).target

    def _from_base(self, step: Any) -> None:
        """`super().name`."""
        call: Any = self.value(step.value.value) if op_of(step.value) == "getattr" else None
        if op_of(call) != "call" or self.known(call.func) is not super or len(call.args) != 2:
            return
        found = self.build.inherited(self.known(call.args[0]), step.value.attr)
        if isinstance(found, FunctionType):
            for reader in self.readers(step.target):
                if op_of(reader.value) == "call" and self.origin(reader.value.func) is step:
                    reader.value.args = [call.args[1], *reader.value.args]
        self.origin(step.value.value).value = ir.Const(None, step.loc)
        if found is UNKNOWN:
            self.refuse(step, f"no base class has a {step.value.attr!r} that can be compiled")
        elif isinstance(found, property):
            step.value = self.call(step, found.fget, call.args[1])
        else:
            step.value = ir.Global(step.value.attr, found, step.loc)

    def _visit_call(self, step: Any) -> None:
        call = step.value
        thing, source = unwrapped(self.known(call.func)), self.value(call.func)
        if op_of(source) == "make_function":
            function, captured = self.closure(self.origin(call.func))
            if (arguments := bound(function, call.args, call.kws)) is None:
                names = ", ".join(inspect.signature(function).parameters)
                self.refuse(step, f"these arguments do not fit {function.__name__}({names})")
            else:
                self._expand(step, Callee(function, captured, arguments))
        elif op_of(source) == "getattr":
            self._visit_method(step, source.value, source.attr)
        elif isinstance(thing, FunctionType) and is_authors(thing):
            self._try(step, [thing] * self._passes_code(call), call.args)
        elif isinstance(thing, enum.EnumMeta) and len(call.args) == 1:
            self._try(step, [member], [tuple(thing), *call.args])
        elif callable(thing) and isinstance(thing, Hashable):
            self._visit_library(step, thing)

    def _visit_method(self, step: Any, owner: Any, name: str) -> None:
        call, candidates = step.value, METHOD_TWINS.get(name, [])
        origin = self.value(owner)
        if (method := inspect.getattr_static(self.build.program, name, None)) is not None:
            is_own = isinstance(origin, ir.Arg) and origin.name == self._self
            is_plain = is_own and isinstance(method, FunctionType) and is_authors(method)
            candidates = [method] * (is_plain and self._passes_code(call))
        elif name == "dot" and len(call.args) == 1:
            step.value = self.call(step, linear.product, owner, *call.args)
        elif name == "astype":
            self._name_dtypes(step)
        naming = self.origin(call.func)
        if self._try(step, candidates, [owner, *call.args]) and not self.readers(naming.target):
            naming.value = ir.Const(None, step.loc)

    def _visit_library(self, step: Any, function: Any) -> None:
        call = step.value
        if function in (min, max):
            while len(call.args) > 2:
                first = self.evaluate(step, function, *call.args[:2], **dict(call.kws))
                call.args = [first.target, *call.args[2:]]
                self._waiting.append(first)
        if function is filter and call.args and self.known(call.args[0]) is None:
            call.args = self.call(step, filter, bool, *call.args[1:]).args
        if getattr(function, "__module__", None) == "numpy":
            self._name_dtypes(step)
        stand_in: Any = linear.STAND_INS.get(function)
        if function is len and len(call.args) == 1:
            self._count_common(step)
        elif function is dict and call.kws and not call.args:
            keys = [self.constant(name, step.loc) for name, _ in call.kws]
            self.insert(step, *keys)
            entries = [(key.target, value) for key, (_, value) in zip(keys, call.kws, strict=True)]
            step.value = ir.Expr.build_map(entries, len(entries), None, None, step.loc)
        elif function in JOINING and call.args:
            self._as_tuple(call.args[0])
        elif stand_in and bound(stand_in, call.args, call.kws):
            step.value = self.call(step, stand_in, *call.args, **dict(call.kws))
        elif not self._try(step, TWINS.get(function, []), call.args) and function in OF_ARRAYS:
            arrays = [self.evaluate(step, linear.as_array, x).target for x in call.args[:1]]
            call.args = [*arrays, *call.args[1:]]

    def _name_dtypes(self, step: Any) -> None:
        """Numba knows `np.int64` as a type of items, but not `int`."""

        def named(variable: Any) -> Any:
            known = self.known(variable)
            if not (isinstance(known, type) and known in DTYPES):
                return variable
            self.insert(step, dtype := self.constant(DTYPES[known], step.loc))
            return dtype.target

        step.value.args = list(map(named, step.value.args))
        step.value.kws = [(name, named(value)) for name, value in step.value.kws]

    def _as_tuple(self, variable: Any) -> None:
        """A list that is written out, and has one use."""
        origin = self.origin(variable)
        if origin and op_of(origin.value) == "build_list" and len(self.readers(origin.target)) == 1:
            origin.value = ir.Expr.build_tuple(origin.value.items, origin.loc)

    def _count_common(self, step: Any) -> None:
        """`len(a.intersection(b))` needs no new set."""
        inner = self.origin(step.value.args[0])
        call: Any = inner.value if inner and op_of(inner.value) == "call" else None
        naming: Any = call and len(call.args) == 1 and self.value(call.func)
        is_meeting = op_of(naming) == "getattr" and naming.attr == "intersection"
        if is_meeting and len(self.readers(inner.target)) == 1:
            inner.value = self.call(inner, table_methods.count_common, naming.value, *call.args)
            step.value = step.value.args[0]

    def _passes_code(self, call: Any) -> bool:
        """Whether an argument is a lambda or a generator, which only an inlined callee can take."""
        origins = [self.origin(x) for x in (*call.args, *(value for _, value in call.kws))]
        return any(
            op_of(origin.value) == "make_function" or any(origin is x for x, _ in self._generators)
            for origin in origins
            if origin
        )

    def _try(self, step: Any, candidates: list[Any], args: list[Any]) -> bool:
        for function in candidates:
            is_lazy = inspect.isgeneratorfunction(function) and is_authors(function)
            if not is_lazy and (arguments := bound(function, args, step.value.kws)) is not None:
                self._expand(step, Callee(function, {}, arguments))
                return True
        return False

    def _expand(self, step: Any, callee: Callee) -> None:
        code, outer = callee.function.__code__, self._depths.get(id(step), ())
        if outer.count(code) > 1 and is_authors(callee.function):
            self.refuse(step, f"{code.co_name} calls itself: write it as a loop")
        elif not inspect.isgeneratorfunction(callee.function):
            is_blind = step.value._kws.get("is_blind") or code.co_name in BLIND_TO_ORDER
            self._came(self.inline(step, callee), callee, outer, is_blind)
        elif code.co_name == "<genexpr>" or not is_authors(callee.function):
            self._generators.append((step, callee))
        else:
            self.refuse(step, "an inner function cannot yield: let it return a list")

    def _came(self, steps: list[Any], callee: Callee, outer: Any, is_blind: bool) -> None:
        """Mark the loops that may go through a set. A comprehension is given its first iterator."""
        self._depths |= dict.fromkeys(map(id, steps), (*outer, callee.function.__code__))
        sources = [self.origin(x) for x in callee.arguments if isinstance(x, ir.Var)]
        for step in [*steps, *sources] if is_blind else ():
            value: Any = getattr(step, "value", None)
            is_copying = op_of(value) == "call" and self.known(value.func) in (list, sorted)
            if op_of(value) == "getiter" or (is_copying and not is_authors(callee.function)):
                value.is_blind = True

    def _unroll(self, step: Any, callee: Callee) -> None:
        """Join a generator to the loop that reads it, or else make a list of it."""
        readers = self.readers(step.target, "getiter")
        for place, (other, _) in enumerate(self._generators):
            if any(other is reader for reader in readers):  # which must be a loop first
                self._generators += [(step, callee), self._generators.pop(place)]
                return
        if loop := self.loop_over(step):
            is_blind = self.value(loop.value.value)._kws.get("is_blind")
            steps = self.splice(step, callee, loop)
            self._came(steps, callee, self._depths.get(id(step), ()), is_blind)
            return
        is_used_at_once = len(readers) == 1 and self.is_once(step, readers[0])
        if not is_used_at_once and is_authors(callee.function):
            self.refuse(step, ONE_USE)
            return
        self.insert(step, inner := self.assign(step.value, step.loc))
        whole = self.evaluate(step, list, inner.target)
        step.value = whole.target if is_used_at_once else self.call(step, iter, whole.target)
        self._generators.append((inner, callee))
        self._try(whole, [listed], [inner.target])

    def _finish(self, step: Any) -> None:
        """Turn a global into what Numba can hold."""
        if not isinstance(step.value, ir.Global | ir.FreeVar):
            return
        name, thing = step.value.name, step.value.value
        plain = unwrapped(thing)
        if cause := _trap(name, thing):
            self.refuse(step, cause)
        elif isinstance(thing, list):
            step.value = ir.Global("a list", tuple(thing), step.loc)
        elif isinstance(plain, FunctionType) and _is_compiled_here(plain):
            step.value = ir.Global(plain.__name__, self.build.jit(plain), step.loc)
        elif not _has_type(step.value.value):
            what = "cannot be compiled" if callable(thing) else "is no number, tuple or array"
            self.refuse(step, f"this uses {name!r}, which {what}")

    def _free(self, step: Any) -> None:
        """Make a function of its own of a lambda that is still in use."""
        if not self.readers(step.target):
            return
        function, captured = self.closure(step)
        variables = [*captured.values(), *function.__defaults__]  # type: ignore[misc]
        if any(self.known(variable) is UNKNOWN for variable in variables):
            self.refuse(step, "a lambda that uses variables can be called or passed, but not kept")
            return
        function.__defaults__ = tuple(map(self.known, function.__defaults__ or ()))
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            if name in captured:
                cell.cell_contents = self.known(captured[name])
        step.value = ir.Global(function.__name__, function, step.loc)


def _is_compiled_here(function: FunctionType) -> bool:
    """Not if Numba's extension interface knows it."""
    return is_authors(function) or (function.__module__.startswith(OWN) and not _has_type(function))


def _has_type(thing: Any) -> bool:
    try:
        cpu_target.typing_context.resolve_value_type(thing)
    except (ValueError, NumbaError):
        return False
    return True


def _trap(name: str, thing: Any) -> str | None:
    home = thing.__name__ if isinstance(thing, ModuleType) else None
    if callable(thing) and not isinstance(thing, type):
        home = type(getattr(thing, "__self__", None)).__module__.removesuffix(".mtrand")
    if home in RANDOM or getattr(thing, "__module__", None) in RANDOM:
        return "these random numbers would not repeat: use self.random()"
    if thing is ir.UNDEFINED:
        return f"name {name!r} is not defined"
    return None
