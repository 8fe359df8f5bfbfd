"""Compiling one class."""

import gc
import inspect
import warnings
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types

from bsp.errors import CompileError, unknown
from bsp.vertex.base import Vertex
from bsp.vertex.compiled import (
    edge_mail,
    hashing,  # noqa: F401
    linear,
    lookups,
    reports,
    runtime,
)
from bsp.vertex.compiled.forms import Received
from bsp.vertex.compiled.frame import CodeSpec
from bsp.vertex.compiled.lists import Notes
from bsp.vertex.compiled.passes import Compiler, adopt_parts
from bsp.vertex.compiled.translation import UNKNOWN
from bsp.vertex.compiled.types import Cursor, Edge, Empty, Name, Unsigned, refusal, type_of
from bsp.vertex.declaration import IN_BOTH_MODES
from bsp.vertex.declared_types import Listed
from bsp.vertex.references import is_authors, unwrapped
from bsp.words import option

LONGEST_TUPLE = 64
WAY_OUT = (
    "Compiled code takes numbers, tuples, lists, sets, dicts and NumPy arrays. To use any Python, "
    "declare no types, or run with "
)


def _positional(function: FunctionType) -> Any:
    """A copy without keyword-only arguments, whose values Numba would mix up."""
    code, defaults = function.__code__, function.__defaults__ or ()
    for name in code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]:
        if name in (function.__kwdefaults__ or ()):
            defaults += (function.__kwdefaults__[name],)  # type: ignore[index]
        elif defaults:
            raise refusal(
                f"{function.__name__}: give {name} a default, or put it before the others"
            )
    if code.co_kwonlyargcount and code.co_flags & inspect.CO_VARARGS:
        raise refusal(f"{function.__name__} cannot take arguments after *arguments")
    code = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)
    return FunctionType(code, function.__globals__, None, defaults, function.__closure__)


class Build:
    """`label` keeps the symbols of this build apart from any other's in the process."""

    notes = Notes

    def __init__(self, spec: CodeSpec, label: str, views_mail: bool = True) -> None:
        self.views_mail = views_mail
        self.spec, self.label, self.program = spec, label, spec.declaration.program
        self.id_type = {"signed": types.int64, "unsigned": Unsigned()}.get(spec.flavor) or Name(
            spec.names, spec.new_ids
        )
        self.cursor = Cursor(self)
        self.files = spec.declaration.references.files
        self.stack: list[Any] = []
        self.merges: dict[str, Any] = {}  # of the aggregators that the class adds to
        self._dispatchers: dict[Any, Any] = {}
        self._methods = runtime.METHODS | lookups.METHODS | runtime.sending(spec)
        post, absorb = self._methods.pop("post"), self._methods.pop("absorb")
        self._aggregators = {n: runtime.aggregating(spec, n) for n in spec.declaration.aggregators}
        self._entry = runtime.entry_point(spec, self.cursor, post, absorb)
        self._methods |= edge_mail.sending(spec, self._methods["send"])
        self._methods["edge_messages"] = edge_mail.reading(self._entry.messages_of)
        self.send_along = self._methods.pop("along")
        self._blames = {f: getattr(self.program, name) for f, name in self._entry.blames.items()}
        if combiner := spec.declaration.combiner:
            self._blames[absorb] = combiner.function

    def compile(self) -> Any:
        """Numba's result for the entry point."""
        entry = self.jit(self._entry, is_entry=True)
        collects = gc.isenabled()
        gc.disable()  # Numba makes many objects and frees few
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", numba.NumbaWarning)
                entry.compile((types.int64,))
        except numba.NumbaError as error:
            if self.views_mail and any(isinstance(x, Received) for x in self.spec.frame.parts()):
                return Build(self.spec, f"{self.label}_copying", views_mail=False).compile()
            reason = "\n".join(reports.listed(error))
            reason += f"\n{WAY_OUT}{option('interpret', True)}" * (IN_BOTH_MODES not in reason)
            raise CompileError(f"{self.program.__name__} cannot be compiled: {reason}") from None
        finally:
            if collects:
                gc.enable()
        adopt_parts(result := entry.overloads[types.int64,])
        return result

    def jit(self, function: FunctionType, is_entry: bool = False) -> Any:
        if function not in self._dispatchers:
            twin = _positional(function)
            twin.__qualname__, twin.build = f"{function.__name__}_{self.label}", self
            # Whoever loads the machine code imports this module, which the author's may not allow.
            twin.is_entry, twin.__module__ = is_entry, "bsp"
            blamed = self._blames.get(function, function)
            twin.blamed = (
                blamed if isinstance(blamed, FunctionType) and is_authors(blamed) else None
            )
            self._dispatchers[function] = numba.njit(
                twin,
                pipeline_class=Compiler,
                boundscheck=function.__module__ != linear.__name__,
                nogil=is_entry,
                forceinline=not is_entry,
                no_cpython_wrapper=not is_entry,
                no_cfunc_wrapper=True,
            )
        return self._dispatchers[function]

    def constant(self, name: str) -> Any:
        value = self.spec.constants[name]
        if isinstance(value, list | set | frozenset | range):
            value = tuple(sorted(value) if isinstance(value, set | frozenset) else value)
        if (
            isinstance(value, tuple)
            and len(value) > LONGEST_TUPLE
            and not isinstance(value[0], str)
        ):
            value = np.array(value)
            value.flags.writeable = False
        try:
            numba.typeof(value)
        except ValueError:
            raise refusal(
                f"self.{name} is a {type(value).__name__}: "
                "make it a number, a string, a tuple or an array"
            ) from None
        return value

    def member(self, name: str) -> Any:
        member = inspect.getattr_static(self.program, name, None)
        own = inspect.getattr_static(Vertex, name, None)
        if name == "initial_value" or (member is not None and member is not own):
            return member
        if name in self._methods or name in ("aggregate", "aggregated"):
            return self._methods.get(name)
        if name == "phase":
            raise refusal("only master() can read self.phase")
        if member is not None:
            raise refusal(f"only master() can call {name}(); tell it through an aggregator")
        raise refusal(
            f"self.{name} is not declared. A vertex keeps only self.value; a class attribute is a "
            "parameter, and vertex_properties lists the columns to read"
        )

    def inherited(self, owner: type, name: str) -> Any:
        """What `super().name` is in a method of the class `owner`, or UNKNOWN."""
        bases = self.program.__mro__
        for base in bases[bases.index(owner) + 1 :] if owner in bases else ():
            if name in vars(base):
                is_written = is_authors(base) or name == "initial_value"
                return vars(base)[name] if is_written else self._methods.get(name, UNKNOWN)
        return UNKNOWN

    def makes(self, item: Any) -> bool:
        """Whether the class may hold NumPy's whole numbers of this type, besides declared ones."""
        given = {str(getattr(value, "dtype", "")) for value in self.spec.constants.values()}
        return isinstance(item, types.Integer) and str(item) in self.spec.declaration.uses | given

    def binds(self, name: str) -> bool:
        return not isinstance(self.member(name), staticmethod)

    def _with_items(self, given: Any) -> Any:
        """For a `[]` that a method is given, the class's type of list, if it has only one."""
        declared = {x for x in self.spec.frame.parts() if isinstance(x, Listed)}
        is_settled = isinstance(given, Empty) and len(declared) == 1
        return type_of(self, *declared) if is_settled else given

    def call(self, name: str, args: Any, kws: Any) -> tuple[Any, Any, Any]:
        """A method's function type, its signature, and its signature without `self`."""
        function = unwrapped(self.member(name))
        if name == "send" and args and isinstance(args[0], Edge):
            raise refusal("send() takes an id, such as edge.target, and not the edge")
        if name in ("aggregate", "aggregated"):
            chosen = getattr(args[0] if args else kws.get("name"), "literal_value", None)
            if chosen is None:
                raise refusal("an aggregator's name must be written out, or be a parameter")
            if chosen not in self._aggregators:
                raise refusal(str(unknown("aggregator", chosen, self._aggregators)))
            function = self._aggregators[chosen][name]
            if name == "aggregate":
                self.merges[chosen] = self._aggregators[chosen]["merge"]
        if not isinstance(function, FunctionType):
            raise refusal(f"self.{name} is no plain Python function")
        if is_authors(function):
            args = list(map(self._with_items, args))
        dispatcher, binds = self.jit(function), self.binds(name)
        args = (self.cursor,) * binds + tuple(args)
        try:
            inspect.signature(function).bind(*args, **kws)
        except TypeError as error:
            raise refusal(f"{name}(): {error}") from None
        callee = types.Dispatcher(dispatcher)
        full = callee.get_call_type(dispatcher.typingctx, args, kws)
        return callee, full, full.as_method() if binds else full
