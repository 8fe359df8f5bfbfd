"""What an author's class declares, and what its code needs of the engine."""

import copy
import dis
import inspect
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bsp.errors import InputError, unknown
from bsp.vertex import declared_types, phases, type_syntax
from bsp.vertex.aggregator import Aggregator
from bsp.vertex.base import YIELDING, Vertex
from bsp.vertex.declared_types import DeclaredType, Struct
from bsp.vertex.ids import Id
from bsp.vertex.lookups import Envelope
from bsp.vertex.members import (
    MUTATIONS,
    ORDERED,
    RESERVED,
    SENDS,
    SETTINGS,
    check_class,
    check_uses,
    parameters_of,
    properties_of,
    yielding,
)
from bsp.vertex.reductions import Reduction, reduction_of
from bsp.vertex.references import References, unwrapped

LOOKS_BACK = frozenset({"in_edges", "in_degree", "send_to_in_neighbors"})
SEARCHES = frozenset({"neighbors", "has_edge", "edge_to", "edge_messages"})
WALKS = frozenset({"edges", "in_edges", "neighbors"})
EDGE_FIELDS = ("source", "target", "weight", "value")
PARSERS = {
    "value_type": type_syntax.parse,
    "message_type": type_syntax.parse_copied,
    "edge_value_type": type_syntax.parse,
}
LONGEST_NAME = 1000  # of a string in the code that is taken for a possible id
IN_BOTH_MODES = "A typed class cannot do this interpreted either"


def _reads_messages(method: Any) -> bool:
    code = getattr(unwrapped(method), "__code__", None)
    if code is None or code.co_argcount < 2 or (name := code.co_varnames[1]) in code.co_cellvars:
        return True
    loaded = (x.argval for x in dis.get_instructions(code) if "LOAD_FAST" in x.opname)
    return any(name in (x if isinstance(x, tuple) else (x,)) for x in loaded)


def _own_copy(value: Any) -> Any:
    """A parameter as one run sees it."""
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    elif isinstance(value, list | set | dict):
        value = copy.deepcopy(value)
    return staticmethod(value) if inspect.isfunction(value) else value


class Declaration:
    """A class with its parameters set. `program` is a subclass that holds them.

    `phases` has a copy for each method that can run, with that method as `program._bsp_step`, and
    with the `message` and the `combiner` of what it sends.
    """

    phase: str
    sends: bool
    reads_mail: bool  # in `messages` or `edge_messages`
    reads_edge_mail: bool
    has_envelopes: bool  # whether `message` wraps the declared type, for `edge_messages`

    def __init__(self, program: type[Vertex], parameters: Mapping[str, Any]) -> None:
        check_class(program)
        self.name, self.parameters = program.__name__, parameters_of(program)
        for name, value in parameters.items():
            if name not in self.parameters:
                raise unknown(f"parameter of {self.name} called", name, self.parameters)
            is_float = type(self.parameters[name]) is float and type(value) is int
            value = value.item() if isinstance(value, np.generic) else value
            self.parameters[name] = float(value) if is_float else value
        if not isinstance(self.parameters["seed"], int):
            raise InputError(f"seed must be a whole number, not {self.parameters['seed']!r}")
        self.copies = {name: _own_copy(value) for name, value in self.parameters.items()}
        members = self.copies | {"__module__": program.__module__}
        self.program: Any = type(self.name, (program,), members)
        hints = {
            n: x
            for base in program.__mro__
            for n, x in vars(base).get("__annotations__", {}).items()
        }
        self.id_parameters = [
            name
            for name in self.parameters
            if name == "source" or hints.get(name) in (Id, "Id", "bsp.Id")
        ]

        self.value, self.message, self.edge_value = (
            None if (given := getattr(program, name)) is None else parse(given, name)
            for name, parse in PARSERS.items()
        )
        self.is_typed = self.value is not None
        self.combiner = None
        if (given := inspect.getattr_static(program, "combiner")) is not None:
            self.combiner = reduction_of(given, self.message, "combiner")
        self.aggregators = {n: self._aggregator(n, x) for n, x in program.aggregators.items()}
        taken = {*dir(program), *RESERVED} - yielding(program)
        self.vertex_properties, self.vertex_kinds = properties_of(
            program.vertex_properties, taken, "vertex"
        )
        self.edge_properties, self.edge_kinds = properties_of(
            program.edge_properties, set(EDGE_FIELDS), "edge"
        )
        self.missing = program.missing_vertex
        if self.missing not in ("error", "drop", "create"):
            raise unknown("missing_vertex called", self.missing, ["error", "drop", "create"])

        self._marks = phases.marked(program)
        names = ["compute"] * (program.compute is not Vertex.compute) + list(self._marks)
        sending = {name: self._sending(name) for name in names}
        reductions = [combiner for _, combiner in sending.values()]
        reductions += [reduction for _, reduction in self.aggregators.values()]
        functions = [reduction.function for reduction in reductions if reduction]
        self.references = References(
            self.program,
            [*(getattr(program, x) for x in sending), program.initial_value, *functions],
        )
        self.uses = self.references.names
        self.yielding = yielding(program) - self.vertex_properties.keys()
        self.lookups = self.yielding & self.uses
        self.mutates = bool(self.uses & MUTATIONS) or self.missing == "create"
        self.looks_back = bool(self.uses & LOOKS_BACK) or "edge_messages" in self.lookups
        self.lists_edges = bool(self.uses & {"edges", "in_edges"} or self.lookups & SEARCHES)
        self.has_weights = "add_edge" in self.uses or (
            self.lists_edges and "weight" in self.uses | self.references.strings
        )
        self.initializes = program.initial_value is not Vertex.initial_value
        self.has_master = program.master is not Vertex.master
        self.is_ordered = self._is_ordered(sending.values())
        check_uses(program, self.uses, self.yielding)
        self.phases = {name: self._phase(name, *sent) for name, sent in sending.items()}

    def _sending(self, name: str) -> tuple[DeclaredType | None, Reduction | None]:
        if name not in self._marks:
            return self.message, self.combiner
        (declared, given), message = self._marks[name], self.message
        if declared is not None:
            message = type_syntax.parse_copied(declared, f"the message_type of {name}")
        if given is phases.THE_CLASS:
            return message, self.combiner
        return message, None if given is None else reduction_of(
            given, message, f"combiner of {name}"
        )

    def _phase(
        self, name: str, message: DeclaredType | None, combiner: Reduction | None
    ) -> "Declaration":
        step, phase = inspect.getattr_static(self.program, name), copy.copy(self)
        names = References(self.program, [step]).names if self._marks else self.uses
        members = {"_bsp_step": step, "__module__": self.program.__module__}
        phase.phase, phase.program = name, type(self.name, (self.program,), members)
        phase.uses, phase.sends = self.uses - ((SENDS | WALKS) - names), bool(names & SENDS)
        phase.reads_edge_mail = "edge_messages" in self.lookups & names
        phase.reads_mail = phase.reads_edge_mail or not self._marks or _reads_messages(step)
        phase.has_envelopes = "edge_messages" in self.lookups and combiner is None
        lacks = None
        if not self.is_typed and (message or self.edge_value):
            lacks = "value_type"
        elif self.is_typed and message is None and phase.sends:
            lacks = "message_type" + f" for {name}" * bool(self._marks)
        if lacks:
            raise InputError(
                f"{self.name} declares some types, but no {lacks}. Declare it to be compiled, "
                "or declare none to be interpreted"
            )
        if phase.reads_edge_mail and combiner and not self._marks:
            raise InputError(f"{self.name} reads edge_messages, which its combiner would merge")
        if phase.has_envelopes and self.is_typed:
            kinds = declared_types.ID, declared_types.INT, message or declared_types.FLOAT
            message = Struct(tuple(zip(Envelope._fields, kinds, strict=True)))
        phase.message, phase.combiner = message, combiner
        return phase

    @property
    def mail(self) -> DeclaredType | None:
        """The type in which messages wait."""
        return self.combiner.kind if self.combiner else self.message

    @property
    def is_listed(self) -> bool:
        """Whether a typed class's messages wait one by one. Lists are combined as they are read."""
        return self.message is not None and (self.combiner is None or self.message.has_lists)

    @property
    def is_signed(self) -> bool:
        """Whether messages are read in the order of their senders, and not of what they hold.

        Where all go to all neighbours in one direction, that is the order in which they lie.
        """
        if self.message is not None and self.message.has_lists:
            return True
        is_shared = len(self.uses & SENDS) == 1 and "send" not in self.uses and not self.mutates
        return self.combiner is None and (self.is_ordered or (self.is_listed and is_shared))

    def member(self, name: str, default: Any) -> Any:
        """An attribute of the class that is the author's own."""
        member = inspect.getattr_static(self.program, name, default)
        return default if name in RESERVED or member is YIELDING.get(name, self) else member

    def strings(self) -> list[str]:
        """Those in the code and the parameters that could be ids, sorted."""
        values = [self.member(name, None) for name in sorted(self.uses)]
        strings = self.references.strings | References(None, values).strings
        return sorted(text for text in strings if len(text) <= LONGEST_NAME and text.isprintable())

    def digest(self) -> str:
        """Changes with the code and the declarations."""
        program = self.program
        settings = [inspect.getattr_static(program, name) for name in sorted(SETTINGS)]
        roots = [self.references.digest, program.master, *settings]
        roots += [self.member(name, None) for name in sorted(self.uses) if re.match("_[^_]", name)]
        roots += self._marks.items()
        return References(program.__base__, roots).digest

    def _aggregator(self, name: str, given: Any) -> tuple[Aggregator, Reduction]:
        aggregator = given if isinstance(given, Aggregator) else Aggregator(given)
        kind, what = None, f"aggregator {name!r}"
        if aggregator.type is not None:
            kind = type_syntax.parse(aggregator.type, what)
            if kind.has_lists:
                raise InputError(f"the {what} cannot hold a list: declare (TYPE, LENGTH)")
        elif self.is_typed:
            kind = (
                declared_types.BOOL
                if aggregator.combine in ("any", "all")
                else declared_types.FLOAT
            )
        reduction = reduction_of(aggregator.combine, kind, what)
        return aggregator, Reduction(reduction.function, reduction.name, kind)

    def _is_ordered(self, sending: Iterable[tuple[Any, Reduction | None]]) -> bool:
        """The setting is a parameter, since a class may have one of that name for its own use."""
        given = self.parameters.get(ORDERED, False)
        if ORDERED not in self.uses and not isinstance(given, bool):
            raise InputError(f"{self.name}.{ORDERED} must be True or False, not {given!r}")
        if ORDERED not in self.uses and given and all(combiner for _, combiner in sending):
            raise InputError(
                f"{self.name} has a combiner, which leaves one message and so no order: "
                f"remove it, or {ORDERED}"
            )
        return given is True
