"""Running a class as plain Python. Only the author's own code runs once a vertex."""

import contextlib
import copy
import itertools
import pickle
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.ids import salt_for, uniform
from bsp.kernels.types import Array, Locals
from bsp.partition.adjacency.dynamic import taken
from bsp.partition.runtime import memory
from bsp.vertex import declared_types
from bsp.vertex.aggregates import Aggregates
from bsp.vertex.base import ADD_EDGE, UNSET, Vertex
from bsp.vertex.declared_types import Scalar
from bsp.vertex.interpreted.lookups import UNSEEN, ObjectLookups
from bsp.vertex.interpreted.mail import ROUTED_BYTES, WATCH_EVERY
from bsp.vertex.typed_records import Record
from bsp.vertex.values import objects

BATCH = 4096  # vertices whose values are in lists at once
ROUND_SECONDS = 0.25  # between looks at whether another rank has failed


class Interpreted(ObjectLookups):
    """Values are stored plain. `Vertex`'s methods work on the attributes that `_open` sets, in
    which a vertex is its place in the batch."""

    source: "Interpreted"

    def __init__(self, *context: Any) -> None:
        super().__init__(*context)
        self.vertex = self._vertex_class()()
        self.vertex._run = self
        self._requests: list[tuple[Any, ...]] = []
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
        if self.declaration.has_envelopes:
            members |= self._sends_in_envelopes()
        return type(self.declaration.name, (self.declaration.program,), members)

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
        if not len(self._requests) % WATCH_EVERY and self._requests:
            self.watch()
        self._requests.append((op, by, *ends, weight, value is not UNSET, plain))

    def requests(self) -> list[dict[str, Array]]:
        size = 4 * ROUTED_BYTES * len(self._requests)
        what = f"in superstep {self.failure.superstep}, routing the changes to the graph"
        memory.require(self.comm, size, what)
        op, by, sources, targets, weights, given, values = (
            [request[field] for request in self._requests] for field in range(7)
        )
        self._requests = []
        columns = {
            "by": np.array(by, np.int64),
            "source": self.ids.to_keys(sources),
            "target": self.ids.to_keys(targets),
            "weight": np.array(weights, np.float64),
            "given": np.array(given, bool),
            "value": objects(values),
            "edge_value": objects(values),
        }
        return [taken(columns, arrays.where(np.equal(op, kind))) for kind in range(4)]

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
        self._envelopes = ()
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
        stray, plain = vars(vertex), not isinstance(kind, Scalar) and kind and kind.plain
        # What a list was given is checked when its vertex is done.
        checks_edges = getattr(self.declaration.edge_value, "has_lists", False)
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
                if checks_edges:
                    self._close_edges()
                values.append(plain(vertex._held, self.ids) if plain else vertex._held)
            self.budget.stand()
            self.topology.columns["value"][batch] = objects(values)
            self._close_edges()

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
        self._batch, self._resident = frontier[:0], 0
        self.budget.begin(self._share_done)

    def _share_done(self) -> float:
        return float(self.frontier.searchsorted(self._batch[self.vertex._index]) + 1) / len(
            self.frontier
        )

    def _compute(self, frontier: Locals) -> Iterator[None]:
        flags = self.topology.columns["_awake"]
        for batch in _batches(frontier):
            mail, is_wrapped = self.source.read(batch), self.source.declaration.has_envelopes
            self._call_each(
                batch, self.vertex._bsp_step, self._unwrapped(mail) if is_wrapped else mail
            )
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
        self._records: dict[str, Record] = {}

    def __missing__(self, name: str) -> Any:
        value = self.aggregates.read(name)
        if isinstance(value, np.ndarray):
            return value if self.aggregates.is_typed else value.copy()
        if isinstance(value, Record):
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
