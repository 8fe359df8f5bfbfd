"""The class that authors subclass. Its methods are those that an interpreted program calls;
`compiled/runtime.py` holds their compiled twins."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, ClassVar, NoReturn

UNSET: Any = object()
REMOVE_EDGE, REMOVE_VERTEX, ADD_VERTEX, ADD_EDGE = range(4)


@dataclass(frozen=True)
class Aggregator:
    """A value that all vertices add to, and read one superstep later.

    Args:
        combine: "sum", "min", "max", "any", "all", or a function of two values.
        type: As for values. By default float64, or bool for "any" and "all"; in an untyped
            class any object.
        persistent: Keep accumulating, instead of starting afresh in each superstep.
        initial: The value before anything is added. By default the one that changes nothing;
            for a function, or for ids, there is then no value.
    """

    __module__ = "bsp"  # for pickles

    combine: str | Callable[[Any, Any], Any] = "sum"
    type: Any = None
    persistent: bool = False
    initial: Any = None


class Vertex:
    """One vertex's part in a Pregel program. Define `compute`, and pass the class to `bsp.run`.

    With declared types the class is compiled. Without, it is interpreted, and values and messages
    are any objects that pickle. Every other plain class attribute is a parameter.
    """

    __slots__ = ("_degree", "_id", "_index", "_run", "value")

    value_type: ClassVar[Any] = None
    message_type: ClassVar[Any] = None
    edge_value_type: ClassVar[Any] = None
    combiner: ClassVar[Any] = None  # "sum", "min", "max", or a function of two messages
    aggregators: ClassVar[Mapping[str, Any]] = {}
    # Columns to read as attributes: names, or a dict from attribute to column.
    vertex_properties: ClassVar[Sequence[str] | Mapping[str, str]] = ()
    edge_properties: ClassVar[Sequence[str] | Mapping[str, str]] = ()
    simple_undirected: ClassVar[bool] = False  # see no loops, parallel edges or directions
    missing_vertex: ClassVar[str] = "error"  # or "drop" or "create", for mail and new edges
    seed = 0

    value: Any
    superstep: int
    num_vertices: int
    _index: int
    _run: Any

    def initial_value(self) -> Any:
        """By default zero, with the vertex's own id for a `bsp.Id`; in an untyped class None."""
        return self.value

    def compute(self, messages: Sequence[Any]) -> None:
        """Runs in each superstep in which the vertex has mail or has not voted to halt."""
        raise NotImplementedError

    def master(self) -> None:
        """Runs once before each superstep, also when all vertices have halted."""

    id: Any = property(attrgetter("_id"))
    out_degree: Any = property(attrgetter("_degree"))

    @property
    def in_degree(self) -> int:
        return self._run.in_degree(self._index)  # type: ignore[no-any-return]

    @property
    def edges(self) -> Sequence[Any]:
        """Out-edges by rising target: `source`, `target`, `weight`, `value` and properties."""
        return self._run.edges_of(self._index, "out")  # type: ignore[no-any-return]

    @property
    def in_edges(self) -> Sequence[Any]:
        """In-edges by rising source, without `value`."""
        return self._run.edges_of(self._index, "in")  # type: ignore[no-any-return]

    def send(self, target: Any, message: Any) -> None:
        """Deliver a copy of the message to any vertex, in the next superstep."""
        run = self._run
        run.direct += self._index, run.ids.checked(target), run.seal(message)

    def send_to_neighbors(self, message: Any) -> None:
        """Send along each out-edge."""
        run = self._run
        if type(message) is not run.bare:
            message = run.seal(message)
        run.outward.append(self._index)
        run.outward.append(message)

    def send_to_in_neighbors(self, message: Any) -> None:
        """Send against each in-edge."""
        self._run.inward += self._index, self._run.seal(message)

    def vote_to_halt(self) -> None:
        """Sleep until a message comes."""
        self._run.halted.append(self._index)

    def aggregate(self, name: str, value: Any) -> None:
        self._run.aggregates.add(name, value)

    def aggregated(self, name: str) -> Any:
        """What the last superstep added up to, unless `master` has set it since."""
        return self._run.readings[name]

    def random(self) -> float:
        """From 0 up to 1. Depends only on `seed`, the id, the superstep and the calls before."""
        return self._run.random(self._index)  # type: ignore[no-any-return]

    def remove_edge(self, source: Any, target: Any) -> None:
        """Remove the edge and its parallels, before the next superstep."""
        self._run.request(REMOVE_EDGE, self._index, source, target)

    def remove_vertex(self, id: Any) -> None:
        """Remove a vertex and all its edges."""
        self._run.request(REMOVE_VERTEX, self._index, id, id)

    def add_vertex(self, id: Any, value: Any = UNSET) -> None:
        """Add an active vertex, unless it exists. Without a value it gets `initial_value`."""
        self._run.request(ADD_VERTEX, self._index, id, id, value=value)

    def add_edge(self, source: Any, target: Any, weight: float = 1.0, value: Any = UNSET) -> None:
        self._run.request(ADD_EDGE, self._index, source, target, weight, value)

    def set_aggregate(self, name: str, value: Any) -> None:
        """In `master`: set what the vertices read in this superstep."""
        _only_in_master("set_aggregate")

    def wake_all(self) -> None:
        """In `master`: make every vertex compute in this superstep."""
        _only_in_master("wake_all")

    def stop(self) -> None:
        """In `master`: end the job before this superstep."""
        _only_in_master("stop")


def _only_in_master(name: str) -> NoReturn:
    raise RuntimeError(f"only master() can call {name}(); tell it through an aggregator")
