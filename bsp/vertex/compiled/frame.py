"""The one record that Python and the machine code share, and all else that the code depends on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bsp.graph.data import Direction
from bsp.kernels.types import Array
from bsp.vertex import lists, properties
from bsp.vertex.compiled.forms import VALUE_HEAP, received, sealed, viewed
from bsp.vertex.declaration import Declaration
from bsp.vertex.declared_types import (
    BOOL,
    FLOAT,
    ID,
    INT,
    DeclaredType,
    Kind,
    Listed,
    Scalar,
    Struct,
    Vector,
)
from bsp.vertex.ids import Ids
from bsp.vertex.references import unwrapped
from bsp.vertex.topology import Fixed, Topology

COMPUTE, INITIALIZE, POST, ABSORB, MERGE, GATHER = range(6)
LOCAL, FLAG, UNSIGNED = (Scalar(np.dtype(dtype)) for dtype in (np.uint32, np.uint8, np.uint64))
WORD = np.dtype(np.int64)
SIDES = {"out": "outward", "in": "inward"}
OPPOSITE: dict[str, Direction] = {"out": "in", "in": "out"}
WAYS = {"out": ("edges", "send_to_neighbors"), "in": ("in_edges", "send_to_in_neighbors")}


@dataclass(frozen=True)
class Pointer(Kind):
    """The address of an array."""

    item: Any
    dtype = WORD


@dataclass(frozen=True)
class TextPointer(Kind):
    """The address of a Python string."""

    dtype = WORD


class Packed(Struct):
    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype([(name, kind.dtype) for name, kind in self.fields])


def record(**fields: Any) -> Struct:
    return Struct(tuple((name, kind) for name, kind in fields.items() if kind is not None))


def _parameter_kind(value: Any) -> Scalar | None:
    if type(value) is int:
        return INT if -(2**63) <= value < 2**63 else UNSIGNED if 0 <= value < 2**64 else None
    return {bool: BOOL, float: FLOAT}.get(type(value))


def _pointers(
    columns: dict[str, Array], value: DeclaredType | None, declared: dict[str, DeclaredType]
) -> dict[str, Pointer]:
    return {
        name: Pointer(value if name == "value" else viewed(declared.get(name) or _kind_of(c.dtype)))
        for name, c in columns.items()
    }


def _kind_of(dtype: np.dtype[Any]) -> Any:
    """Of a column that has no declared type."""
    if dtype.hasobject or dtype == properties.TEXT:
        return TextPointer()
    if lists.is_cell(dtype):
        return Listed(_kind_of(dtype["_item"].base))
    if dtype.names == ("_rows",):
        return Vector(Scalar(dtype[0].base), dtype[0].shape)
    return record(**{n: _kind_of(dtype[n]) for n in dtype.names}) if dtype.names else Scalar(dtype)


class CodeSpec:
    """Parameters that are numbers live in the frame, so a sweep over them compiles once.
    Any others are `constants`. `names` holds the keys of the strings that could be ids, and
    `new_ids` for each such key that the graph lacks how many of its ids sort before."""

    def __init__(
        self,
        declaration: Declaration,
        topology: Topology,
        ids: Ids,
        incoming: Declaration | None = None,
    ) -> None:
        incoming = incoming or declaration  # which has sent the mail that is read
        self.reads = incoming.message and ("listed" if incoming.is_listed else "combined")
        self.unwraps = incoming.has_envelopes and declaration.reads_mail
        self.declaration, self.flavor = declaration, ids.flavor
        self.names, self.new_ids = ids.adopt(declaration.strings()), ids.places_of_new_names()
        numbers = {n: _parameter_kind(value) for n, value in declaration.parameters.items()}
        self.constants = {
            name: value
            for name in sorted(declaration.uses)
            if not name.startswith("__")
            and not numbers.get(name)
            and (value := declaration.member(name, self)) is not self
            and not callable(unwrapped(value))
        }
        self.message, self.mail = (
            sealed(x or FLOAT) for x in (declaration.message, declaration.mail)
        )
        self.reads_lists = declaration.reads_mail and (incoming.message or FLOAT).has_lists
        self.fold = incoming.combiner.function if incoming.is_listed and incoming.combiner else None
        self.is_listed = declaration.is_listed
        self.kernel = (
            declaration.combiner.kernel if declaration.combiner and declaration.message else None
        )
        is_named = bool(declaration.combiner and declaration.combiner.name)
        self.is_elementwise = is_named and isinstance(self.mail, Vector)
        self.spreads = [
            direction
            for direction, (_, method) in WAYS.items()
            if self.kernel is not None and method in declaration.uses
        ]
        # The same without the kernels. Listed mail is read later, from rows that must not change.
        self.shares = [
            direction
            for direction, (_, method) in WAYS.items()
            if self.kernel is None and declaration.message and method in declaration.uses
            if not declaration.has_envelopes
            if isinstance(topology, Fixed)
            or (not self.is_listed and OPPOSITE[direction] in topology.views)
        ]
        self.is_signed, self.posted = declaration.is_signed and self.is_listed, self.mail
        if self.is_signed:
            self.posted = record(sender=ID, number=INT, message=self.message)
        # The edges that a vertex may go through one by one, and its cost beside an edge's.
        uses = declaration.uses | (
            {"edges"} if "neighbors" in declaration.lookups & declaration.uses else set()
        )
        self.walks = [
            direction
            for direction, (listing, method) in WAYS.items()
            if direction in topology.edges
            and {listing, None if direction in self.spreads else method} & uses
        ]
        self.vertex_cost = 2 + ((declaration.value or FLOAT).dtype.itemsize + 7) // 8
        keyed = self.posted if self.is_signed else self.message
        self.keyed = record(target=ID, sender=ID, message=keyed)
        value, edge_value = (
            sealed(x, VALUE_HEAP) for x in (declaration.value, declaration.edge_value)
        )
        # Beside the mail by id: the changes to the graph, in their order, and the requests.
        self.records = (
            {
                "edge_removals": record(source=ID, target=ID),
                "vertex_removals": record(by=ID, source=ID),
                "new_vertices": record(by=ID, source=ID, given=BOOL, value=value),
                "new_edges": record(
                    by=ID, source=ID, target=ID, weight=FLOAT, given=BOOL, edge_value=edge_value
                ),
            }
            if declaration.mutates
            else {}
        )
        if declaration.lookups & {"request", "response"}:
            self.records["asks"] = record(key=INT)
        post = Packed((("low", Scalar(np.dtype(np.uint16))), ("message", self.mail)))
        cells = {
            f"number_{number}": record(
                **dict.fromkeys(["added", "stage", "value", "reading"], reduction.kind),
                **dict.fromkeys(["has_added", "has_value"], BOOL),
            )
            for number, (_, reduction) in enumerate(declaration.aggregators.values())
        }
        self.cells = record(**cells)
        self.frame = record(
            vertex=INT,  # first, so that `progress` is the frame's own address
            progress=Pointer(INT),
            failed_at=INT,
            **dict.fromkeys(["task", "place", "stop", "first", "hint", "draws", "salt"], INT),
            **dict.fromkeys(["superstep", "num_vertices", "uniform", "grow", "quota"], INT),
            **dict.fromkeys(["own_count", "awake_count", "reached_count", "shift"], INT),
            **dict.fromkeys(["halts", "is_sparse", "is_range", "is_direct"], BOOL),
            **dict.fromkeys(["frontier", "reached"], Pointer(LOCAL)),
            **dict.fromkeys(["has_mail", "marked"], Pointer(FLAG)),
            # For look-ups, and `Responses`.
            **{"sought": ID, "is_directed": BOOL, "next_answer": INT, "last_answer": INT},
            **{"asked": Pointer(INT), "places": Pointer(LOCAL)},
            answers=Pointer(viewed(declaration.value)),
            **dict.fromkeys(["value_heap", "mail_heap"], INT),
            **{"has_flags": BOOL, "inbox_bits": Pointer(INT), "no_mail": INT},
            inbox_starts=Pointer(INT),
            inbox=Pointer(received(incoming.mail or FLOAT)),
            folded=Pointer(sealed(incoming.mail or FLOAT)),  # the same array, to be written
            **dict.fromkeys(["pending", "arrived"], Pointer(self.mail)),
            # Lanes of `Mailboxes`.
            **dict.fromkeys(["posts", "forwards"], Pointer(self.posted)),
            pages=Pointer(record(posts=Pointer(post), count=INT, high=INT)),
            arrival=self.mail,
            sends=INT,
            rows=record(  # of an `Outbox`
                **dict.fromkeys(["starts", "stops"], Pointer(INT)),
                slots=Pointer(LOCAL),
                last=INT,
                has_sent=Pointer(FLAG),
                messages=Pointer(self.mail),
            ),
            keyed=Pointer(self.keyed),
            **{name: Pointer(kind) for name, kind in self.records.items()},
            stage=self.message,
            nothing=self.mail if self.kernel is not None else None,
            parameters=record(**numbers),
            aggregates=self.cells if cells else None,
            others=Pointer(self.cells),
            vertices=record(
                **_pointers(
                    topology.columns, declaration.value, {"_key": ID} | declaration.vertex_kinds
                )
            ),
            outward=self._side(topology, "out"),
            inward=self._side(topology, "in"),
        )

    def _side(self, topology: Topology, direction: str) -> Struct | None:
        if direction not in topology.edges:
            return None
        declared = self.declaration.edge_value, self.declaration.edge_kinds
        return record(
            starts=Pointer(INT),
            stops=Pointer(INT),
            columns=record(**_pointers(topology.edges[direction].columns, *declared)),
            outbox=Pointer(self.mail),
            numbers=Pointer(INT),
            has_sent=Pointer(FLAG),
            count=INT,
        )
