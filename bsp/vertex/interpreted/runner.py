"""Running a class as plain Python. Only the author's own code runs once a vertex."""

import bisect
import contextlib
import copy
import functools
import itertools
import pickle
import time
from collections import namedtuple
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bsp.kernels.primitives.ids import salt_for, uniform
from bsp.kernels.types import Array, Locals
from bsp.vertex import declared_types
from bsp.vertex.aggregates import Aggregates
from bsp.vertex.base import ADD_EDGE, UNSET, Vertex
from bsp.vertex.declared_types import Scalar
from bsp.vertex.interpreted.mail import ObjectMail, objects

BATCH = 4096  # vertices whose values are in lists at once
ROUND_SECONDS = 0.25  # between looks at whether another rank has failed
UNSEEN = (
    "bsp did not see this use in the class's code, so it is not prepared. Write {} out in the class"
)


class Interpreted(ObjectMail):
    """Values are stored plain. `Vertex`'s methods work on the attributes that `_open` sets, in
    which a vertex is its place in the batch."""

    def __init__(self, *context: Any) -> None:
        super().__init__(*context)
        self.vertex: Any = self._vertex_class()()
        self.vertex._run = self
        self._edge_class = {direction: self._edge_type(direction) for direction in ("out", "in")}
        self._requests: list[tuple[Any, ...]] = []
        self._opened_edges: dict[int, Any] = {}
        self._work: Iterator[None] = iter(())

    def _vertex_class(self) -> type:
        kind, held = self.declaration.value, vars(Vertex)["value"]
        members: dict[str, Any] = {"_held": held}
        if kind is not None:

            def assign(vertex: Any, value: Any) -> None:
                vertex._held = declared_types.assigned(kind, vertex._held, value, self.ids)

            members["value"] = property(held.__get__, assign)
            for name in self.declaration.uses:
                if isinstance(member := self.declaration.member(name, None), set | frozenset):
                    members[name] = _Ascending(member)
        for name in self.declaration.vertex_properties:
            members[name] = property(lambda v, name=name: self._properties[name][v._index])  # type: ignore[misc]
        return type(self.declaration.name, (self.declaration.program,), members)

    def _edge_type(self, direction: str) -> Any:
        ends = ["source", "target"] if direction == "out" else ["target", "source"]
        fields = [*ends, "weight", *self.declaration.edge_properties, "entry_"]
        members: dict[str, Any] = {"__slots__": (), "__iter__": None}
        if not self.declaration.has_weights:

            def refuse(_: Any) -> None:
                raise RuntimeError(UNSEEN.format("edge.weight"))

            members["weight"] = property(refuse)
        if direction == "out" and self.topology.edge_storage is not None:
            members["value"] = property(self._edge_value, self._set_edge_value)
        return type("Edge", (namedtuple("Edge", fields),), members)

    def _edge_value(self, edge: Any) -> Any:
        if edge.entry_ not in self._opened_edges:
            plain = self.topology.edges["out"].columns["value"][edge.entry_]
            self._opened_edges[edge.entry_] = self._live(
                self.declaration.edge_value, plain, edge.target
            )
        return self._opened_edges[edge.entry_]

    def _set_edge_value(self, edge: Any, value: Any) -> None:
        if kind := self.declaration.edge_value:
            value = declared_types.assigned(kind, self._edge_value(edge), value, self.ids)
        self._opened_edges[edge.entry_] = value

    def _live(self, kind: declared_types.DeclaredType | None, plain: Any, own_id: Any) -> Any:
        if kind is None:
            return plain
        return kind.live(kind.blank(own_id) if plain is None else plain, self.ids)

    def _entries(self, place: int, direction: str) -> range:
        if not self.declaration.lists_edges or direction not in self.topology.edges:
            raise AttributeError(UNSEEN.format("self.edges or self.in_edges"))
        edges, vertex = self.topology.edges[direction], self._batch[place]
        return range(edges.starts[vertex], edges.stops[vertex])

    def entries_to(self, place: int, id: Any, direction: str = "out") -> range:
        entries, key = self._entries(place, direction), self.ids.known_key(id)
        if key is None:
            return range(0)
        far = functools.partial(self.topology.far_keys, self.topology.edges[direction])
        return entries[
            bisect.bisect_left(entries, key, key=far) : bisect.bisect_right(entries, key, key=far)
        ]

    def neighbors(self, place: int) -> Sequence[Any]:
        entries, edges = self._entries(place, "out"), self.topology.edges["out"]
        keys = self.topology.far_keys(edges, slice(entries.start, entries.stop))
        return tuple(self.ids.to_list(keys))

    def edges_of(self, place: int, direction: str, entries: range | None = None) -> Sequence[Any]:
        entries = self._entries(place, direction) if entries is None else entries
        edges = self.topology.edges[direction]
        span, columns = slice(entries.start, entries.stop), edges.columns
        fields = zip(
            itertools.repeat(self.own_ids[place]),
            self.ids.to_list(self.topology.far_keys(edges, span)),
            columns["weight"][span].tolist() if "weight" in columns else itertools.repeat(1.0),
            *(columns[name][span].tolist() for name in self.declaration.edge_properties),
            entries,
        )
        return tuple(map(tuple.__new__, itertools.repeat(self._edge_class[direction]), fields))

    def in_degree(self, place: int) -> int:
        if (edges := self.topology.edges.get("in")) is None:
            raise AttributeError(UNSEEN.format("self.in_degree"))
        return int(edges.stops[self._batch[place]] - edges.starts[self._batch[place]])

    def random(self, place: int) -> float:
        draw = self._draws[place] = self._draws.get(place, -1) + 1
        return uniform(self._salt, self.topology.keys[self._batch[place]], draw)

    def request(
        self, op: int, place: int, source: Any, target: Any, weight: Any = 1.0, value: Any = UNSET
    ) -> None:
        if not self.declaration.mutates:
            raise AttributeError(UNSEEN.format("each method that changes the graph"))
        kind = self.declaration.edge_value if op == ADD_EDGE else self.declaration.value
        if value is not UNSET and kind is None and self.declaration.is_typed:
            raise TypeError("an edge's value needs an edge_value_type")
        ends = self.ids.checked(source), self.ids.checked(target)
        plain = None
        if value is not UNSET:
            plain = kind.plain(value, self.ids) if kind else pickle.loads(pickle.dumps(value))
        by, weight = (
            self.topology.keys[self._batch[place]],
            declared_types.FLOAT.plain(weight, self.ids),
        )
        self._requests.append((op, by, *ends, weight, value is not UNSET, plain))

    def requests(self) -> dict[str, Array]:
        op, by, sources, targets, weights, given, values = (
            [request[field] for request in self._requests] for field in range(7)
        )
        self._requests = []
        return {
            "op": np.array(op, np.int64),
            "by": np.array(by, np.int64),
            "source": self.ids.to_keys(sources),
            "target": self.ids.to_keys(targets),
            "weight": np.array(weights, np.float64),
            "given": np.array(given, bool),
            "value": objects(values),
            "edge_value": objects(values),
        }

    def _start(self, superstep: int, stream: int) -> None:
        vertex_class = type(self.vertex)
        vertex_class.superstep, vertex_class.num_vertices = superstep, self.topology.num_vertices
        self.readings = _Readings(self.aggregates)
        vertex_class.aggregated = self.readings.__getitem__  # saves a call
        self._salt = salt_for(self.declaration.parameters["seed"], stream)

    def _open(self, batch: Locals) -> list[Any]:
        """Set up a batch, and return its values."""
        topology, kind = self.topology, self.declaration.value
        self._batch, self.own_ids = batch, self.ids.to_list(topology.keys[batch])
        names = self.declaration.vertex_properties
        self._properties = {name: topology.columns[name][batch].tolist() for name in names}
        self._draws: dict[int, int] = {}
        self.halted: list[int] = []
        self.direct: list[Any] = []
        self.outward: list[Any] = []
        self.inward: list[Any] = []
        values: list[Any] = topology.columns["value"][batch].tolist()
        if kind is not None and not (isinstance(kind, Scalar) and None not in values):
            return [self._live(kind, *pair) for pair in zip(values, self.own_ids, strict=True)]
        return values

    def _call_each(self, batch: Locals, method: Any, arguments: Iterable[Any]) -> None:
        vertex, kind, edges = self.vertex, self.declaration.value, self.topology.edges["out"]
        degrees = (edges.stops[batch] - edges.starts[batch]).tolist()
        rows = zip(itertools.count(), self._open(batch), self.own_ids, degrees, arguments)
        values: list[Any] = []
        stray = vars(vertex)
        with self.failure.guard(
            "", lambda: int(self.topology.keys[batch[len(values) % len(batch)]])
        ):
            for vertex._index, vertex._held, vertex._id, vertex._degree, argument in rows:
                method(argument)
                if stray:
                    raise AttributeError(
                        f"self.{next(iter(stray))} cannot be assigned: a vertex keeps only "
                        "self.value from one superstep to the next"
                    )
                values.append(vertex._held)
            if kind is not None and not isinstance(kind, Scalar):
                values = [kind.plain(value, self.ids) for value in values]
            self.topology.columns["value"][batch] = objects(values)
            self._close_edges()

    def _close_edges(self) -> None:
        if opened := self._opened_edges:
            kind, values = self.declaration.edge_value, list(opened.values())
            values = [kind.plain(value, self.ids) for value in values] if kind else values
            self.topology.edges["out"].columns["value"][list(opened)] = objects(values)
            self.topology.has_edge_values = True
            opened.clear()

    def initialize(self, vertices: Locals, superstep: int) -> None:
        self._start(superstep, ~superstep)

        def start(_: None) -> None:
            if (value := self.vertex.initial_value()) is not None or self.declaration.is_typed:
                self.vertex.value = value

        for batch in _batches(vertices):
            if self.failure.error is None:
                self._call_each(batch, start, itertools.repeat(None))

    def begin(self, frontier: Locals, superstep: int) -> None:
        self._start(superstep, superstep)
        self.frontier, self._work = frontier, self._compute(frontier)

    def _compute(self, frontier: Locals) -> Iterator[None]:
        flags = self.topology.columns["_awake"]
        for batch in _batches(frontier):
            self._call_each(batch, self.vertex.compute, self.source.read(batch))
            if self.failure.error is not None:
                return
            flags[batch] = True
            flags[batch[self.halted]] = False
            self.collect(batch, self.direct, self.outward, self.inward)
            yield
        with self.failure.guard(""):
            _require_unchanged(self.readings, self.aggregates.values, "aggregate")
        superstep = self.failure.superstep
        if superstep & (superstep - 1) == 0:  # ever more rarely, since parameters may be large
            self.check_parameters()

    def check_parameters(self) -> None:
        with self.failure.guard(""):
            declaration = self.declaration
            _require_unchanged(declaration.copies, declaration.parameters, "parameter")

    def advance(self) -> list[int]:
        due = time.monotonic() + ROUND_SECONDS
        has_more = any(time.monotonic() > due for _ in self._work)
        return [has_more, *self.traffic()]


class _Ascending(frozenset[Any]):
    """A typed class's parameter that is a set. Compiled, it is a sorted tuple."""

    def __iter__(self) -> Iterator[Any]:
        return iter(sorted(super().__iter__()))


class _Readings(dict[str, Any]):
    """One superstep's aggregates. Each reading renews an array, and resets the one record."""

    def __init__(self, aggregates: Aggregates) -> None:
        self.aggregates = aggregates
        self._records: dict[str, declared_types.Record] = {}

    def __missing__(self, name: str) -> Any:
        value = self.aggregates.read(name)
        if isinstance(value, np.ndarray):
            return value if self.aggregates.is_typed else value.copy()
        if isinstance(value, declared_types.Record):
            held = self._records.setdefault(name, value)
            return declared_types.assigned(value._kind, held, value, self.aggregates.ids)
        self[name] = value = copy.deepcopy(value)
        return value


def _require_unchanged(shared: Mapping[str, Any], originals: Mapping[str, Any], what: str) -> None:
    """All of a rank's vertices see one object, so a change would depend on the number of ranks."""
    for name, value in shared.items():
        if isinstance(value, list | set | dict):
            with contextlib.suppress(ValueError):  # arrays inside have no one truth
                if value != originals[name]:
                    raise RuntimeError(f"a vertex changed the {what} {name!r}: change a copy of it")


def _batches(vertices: Locals) -> Iterator[Locals]:
    return (vertices[start : start + BATCH] for start in range(0, len(vertices), BATCH))
