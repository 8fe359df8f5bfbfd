"""What an author's code refers to: names, strings, and a digest of all that it depends on."""

import dis
import enum
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Hashable, Iterable
from pathlib import Path
from types import CodeType, FunctionType, GenericAlias, ModuleType
from typing import Any

import numpy as np

from bsp.vertex import pickles
from bsp.vertex.aggregator import Aggregator
from bsp.vertex.base import YIELDING

LIBRARIES = ("bsp", "numba", "numpy", "scipy", "polars")
STANDARD = Path(sysconfig.get_path("stdlib"))


def is_authors(thing: Any) -> bool:
    """Whether a function, class or module is not from Python or a library that bsp knows."""
    name = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__ or ""
    top = name.partition(".")[0]
    if top in sys.stdlib_module_names:  # unless a file of the author's shadows it
        file = getattr(sys.modules.get(name), "__file__", None)
        return file is not None and not Path(file).is_relative_to(STANDARD)
    return top not in LIBRARIES


def unwrapped(member: Any) -> Any:
    """The function in a property, a static method or a Numba dispatcher."""
    if isinstance(member, property):
        return member.fget
    if isinstance(member, staticmethod | classmethod):
        return member.__func__
    return getattr(member, "py_func", member) if callable(member) else member


class References:
    """Follows the roots through the class's methods, globals, closures and modules.

    `digest` changes with any of those, and not with a file's name or a line's number.
    Checkpoints hold it, and it has the names of those of bsp's classes and functions that an author
    uses or inherits, and of the named combiners' functions. So those names must not change.
    """

    def __init__(self, owner: type | None, roots: Iterable[Any]) -> None:
        self.owner = owner
        self.names: set[str] = set()
        self.strings: set[str] = set()
        self.hashes = False  # whether it may make a set or call `hash`
        self.prints = False
        self.places: list[tuple[str, int]] = []
        self._hash = hashlib.sha256()
        self._seen: dict[Hashable, tuple[int, Any]] = {}
        for root in roots:
            self._visit(root)

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    @property
    def files(self) -> list[str]:
        return sorted({file for file, _ in self.places})

    def _note(self, *parts: object) -> None:
        self._hash.update(repr(parts).encode(errors="backslashreplace"))

    def _visit(self, thing: Any, names: tuple[str, ...] = ()) -> None:
        self._note(type(thing).__name__)
        thing = unwrapped(thing)
        self.prints |= thing is print
        if isinstance(thing, str):
            self.strings.add(thing)
        if thing is None or isinstance(thing, str | bytes | int | float | complex | np.dtype):
            self._note(thing)
        elif isinstance(thing, tuple | set | frozenset):
            self._note(len(thing), getattr(thing, "_fields", None))
            for item in thing if isinstance(thing, tuple) else sorted(thing, key=repr):
                self._visit(item)
        elif isinstance(thing, ModuleType | type):
            self._visit_namespace(thing, names)
        elif self._is_new(id(thing), thing):
            self._visit_object(thing)

    def _is_new(self, key: Hashable, thing: Any) -> bool:
        """Also note which of the things seen so far it is. Holding it keeps its id unique."""
        is_new = key not in self._seen
        self._note(self._seen.setdefault(key, (len(self._seen), thing))[0])
        return is_new

    def _visit_namespace(self, space: ModuleType | type, names: tuple[str, ...]) -> None:
        self._note(space.__name__ if not is_authors(space) else None)
        if not is_authors(space) or not self._is_new((id(space), names), space):
            return
        self._note(getattr(space, "_fields", None), getattr(space, "_field_defaults", None))
        if isinstance(space, enum.EnumMeta):
            self._note(space.__members__)
        for name in names:
            member = inspect.getattr_static(space, name, None)
            self._visit(None if member is YIELDING.get(name) else member, names)

    def _visit_object(self, thing: Any) -> None:
        if isinstance(thing, FunctionType) and is_authors(thing):
            self._visit((thing.__defaults__, thing.__kwdefaults__))
            names = self._visit_code(thing.__code__, thing.__globals__)
            for cell in thing.__closure__ or ():
                if cell != type(cell)():  # an empty cell has no contents
                    self._visit(cell.cell_contents, names)
        elif isinstance(thing, FunctionType):
            self._note(thing.__qualname__)
            self.names |= {thing.__name__} & {"hash64"}  # by whatever name it was imported
        elif isinstance(thing, list | dict):
            self._visit(tuple(thing.items() if isinstance(thing, dict) else thing))
        elif isinstance(thing, np.ndarray) and thing.dtype != object:
            self._note(thing.dtype, thing.shape)
            self._hash.update(thing.tobytes())
        elif isinstance(thing, GenericAlias):
            self._visit((thing.__origin__, thing.__args__))
        elif isinstance(thing, Aggregator):
            self._visit(vars(thing))
        else:
            try:
                self._hash.update(pickles.for_digest(thing))
            except Exception:  # no compiled code can hold it either
                self._note(type(thing).__qualname__)

    def _visit_code(self, code: CodeType, scope: dict[str, Any]) -> tuple[str, ...]:
        names = code.co_names
        self.names.update(names)
        self.prints |= "print" in names
        self.places += [(code.co_filename, line or 0) for *_, line in code.co_lines()]
        self._note(code.co_code, code.co_exceptiontable, names, code.co_varnames, code.co_argcount)
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                names += self._visit_code(constant, scope)
            else:
                self._visit(constant)
        for step in dis.get_instructions(code):
            self.hashes |= step.opname == "BUILD_SET" or isinstance(step.argval, frozenset)
            if step.opname == "LOAD_GLOBAL":
                self.hashes |= step.argval in ("hash", "set", "frozenset")
                self._visit(scope.get(step.argval), names)
        # A method that is reached through `super()` or an alias counts too.
        for base in self.owner.__mro__ if self.owner else ():
            for name in names if is_authors(base) else ():
                if callable(unwrapped(member := vars(base).get(name))):
                    self._visit(member)
        return names
