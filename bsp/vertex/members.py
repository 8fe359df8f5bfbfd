"""The names in an author's class: which are bsp's, which are parameters, and which are mistakes."""

import difflib
import inspect
import keyword
from collections.abc import Mapping
from typing import Any

from bsp.errors import InputError
from bsp.vertex import phases, type_syntax
from bsp.vertex.base import YIELDING, Vertex
from bsp.vertex.declared_types import DeclaredType
from bsp.vertex.references import References, unwrapped

SETTINGS = frozenset(
    name for name, hint in Vertex.__annotations__.items() if "ClassVar" in str(hint)
)
HOOK_ARGUMENTS = {"initial_value": "self", "compute": "self, messages", "master": "self"}
HOOKS = frozenset(HOOK_ARGUMENTS)
RUN_OPTIONS = frozenset({"interpret", "checkpoint", "checkpoint_every"})
RESERVED = {n for n in (*vars(Vertex), *Vertex.__annotations__) if not n.startswith("__")} - (
    SETTINGS | HOOKS | {"seed"}
)
SENDS = frozenset({"send", "send_to_neighbors", "send_to_in_neighbors"})
MUTATIONS = frozenset({"add_edge", "add_vertex", "remove_edge", "remove_vertex"})
ORDERED = "ordered_messages"


def parameters_of(program: type[Vertex]) -> dict[str, Any]:
    """The plain class attributes, with their defaults."""
    return {
        name: member
        for name, member in phases.members_of(program).items()
        if not (name.startswith("_") or name in SETTINGS or name in RESERVED)
        and not (callable(member) or hasattr(member, "__get__"))
    }


def yielding(program: type[Vertex]) -> set[str]:
    """The names of `Lookups` that the class has not taken for its own."""
    return {name for name, x in YIELDING.items() if inspect.getattr_static(program, name) is x}


def check_class(program: Any) -> None:
    if not (isinstance(program, type) and issubclass(program, Vertex)):
        raise InputError(f"a program is a subclass of bsp.Vertex, not {program!r}")
    marks = phases.marked(program)
    if program.compute is Vertex.compute and not marks:
        raise InputError(f"{program.__name__} defines no compute(self, messages)")
    for name, arguments in (HOOK_ARGUMENTS | dict.fromkeys(marks, "self, messages")).items():
        hook = unwrapped(getattr(program, name))
        try:
            inspect.signature(hook).bind(*arguments.split(","))
        except TypeError:
            hook = None
        if hook is None or inspect.isgeneratorfunction(hook) or inspect.iscoroutinefunction(hook):
            raise InputError(
                f"{program.__name__}.{name} must be a plain method, {name}({arguments})"
            )
    if taken := sorted(RUN_OPTIONS.intersection(dir(program))):
        raise InputError(f"{program.__name__} cannot define {taken[0]!r}: bsp.run has that option")
    for base in program.__mro__[: program.__mro__.index(Vertex)]:
        if "__init__" in vars(base):
            raise InputError(
                f"{base.__name__} cannot have __init__: make its settings class attributes, "
                "which are parameters, and keep a vertex's state in self.value"
            )
        if taken := sorted(RESERVED.intersection(vars(base))):
            hint = "; a first value comes from initial_value" if taken[0] == "value" else ""
            raise InputError(f"{base.__name__} cannot define {taken[0]!r}: Vertex has it{hint}")


def check_uses(program: type[Vertex], uses: set[str], offered: set[str]) -> None:
    """Given the names that the vertices use, and those of `yielding` that are still bsp's."""
    marks = phases.marked(program)
    used = uses | References(program, [program.master]).names | SETTINGS | HOOKS | RESERVED
    has_choice = len({*marks, "compute"}) > 1 + (program.compute is Vertex.compute)
    if has_choice and "set_phase" not in used & offered:
        raise InputError(f"{program.__name__} has phases, but no master() that calls set_phase()")
    for name in sorted(set(dir(program)) - used - marks.keys()):
        if meant := _meant(program, name):
            raise InputError(f"{program.__name__}.{name} is never used. Did you mean {meant}?")
    effects = SENDS | MUTATIONS | {"aggregate", "vote_to_halt"}
    if early := sorted(References(program, [program.initial_value]).names & effects):
        raise InputError(
            f"{program.__name__}.initial_value cannot call {early[0]}: "
            "do so in superstep 0 of compute"
        )


def _meant(program: type[Vertex], name: str) -> str | None:
    """A setting or a hook with a name like this one, which the class does not define."""
    if not hasattr(program, ORDERED) and difflib.get_close_matches(name, [ORDERED], 1, 0.9):
        return ORDERED
    close = difflib.get_close_matches(name, SETTINGS | HOOKS, 1, 0.85)
    close += ["master"] * (name == "master_compute")
    is_unset = close and inspect.getattr_static(program, close[0]) is vars(Vertex)[close[0]]
    return close[0] if is_unset else None


def properties_of(
    declared: Any, taken: set[str], what: str
) -> tuple[dict[str, str], dict[str, DeclaredType]]:
    """By each property's attribute: its column, and its type if that stands in for the column."""
    if not isinstance(declared, Mapping):
        declared = {n: n for n in ([declared] if isinstance(declared, str) else declared)}
    for name, column in declared.items():
        if name in taken or not name.isidentifier() or keyword.iskeyword(name) or name[0] == "_":
            raise InputError(
                f"{name!r} cannot be an attribute. Give the column another name, as in "
                f"{what}_properties = {{'other': {column!r}}}"
            )
    kinds = {
        name: type_syntax.parse(given, f"{what}_properties[{name!r}]")
        for name, given in declared.items()
        if not isinstance(given, str | int)
    }
    return {name: name if name in kinds else given for name, given in declared.items()}, kinds
