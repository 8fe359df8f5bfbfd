"""The class that authors subclass. Its methods are those that an interpreted program calls;
`compiled/runtime.py` holds their compiled twins."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any, ClassVar, NoReturn

from bsp.vertex.lookups import Lookups
from bsp.vertex.phases import Phased

UNSET: Any = object()
REMOVE_EDGE, REMOVE_VERTEX, ADD_VERTEX, ADD_EDGE = range(4)
# What gives way to a class's own names, and so is no part of its digest.
YIELDING = {name: x for name, x in (vars(Lookups) | vars(Phased)).items() if name[0] != "_"}


class Vertex(Lookups, Phased):
    """One vertex's part in a Pregel program. Define `compute`, and pass the class to `bsp.run`.

    A class that declares its types is compiled. Any other is interpreted, and its values and
    messages are any objects that pickle. Every plain class attribute that you add is a parameter.

    Attributes:
        value_type: The type of `self.value`, such as `float`, `bsp.Id` or a dict of fields.
        message_type: The type of a message.
        edge_value_type: The type of `edge.value`.
        combiner: How to merge the messages for one vertex: "sum", "min", "max", "any", "all", or
            a function of two messages.
        aggregators: A dict from names to `bsp.Aggregator` objects, or to names such as "sum".
        vertex_properties: The columns to read as attributes of `self`: a list of names, or a dict
            from attribute to column. A type in place of the column, as in
            `{"walk": list[bsp.Id]}`, reads the column of that name in that type.
        edge_properties: The same for the attributes of an edge.
        simple_undirected: Show the class no directions, loops or parallel edges.
        missing_vertex: What a message or a new edge does to a vertex that does not exist:
            "error", "drop" or "create".
        ordered_messages: Give `compute` its messages in the order of their senders' ids, and those
            of one sender in the order of sending.
        seed: The seed of `self.random()`.
        value: All that the vertex keeps from one superstep to the next.
        id: The vertex's id.
        out_degree: The number of its out-edges.
        superstep: The number of this superstep, from 0.
        num_vertices: The number of vertices in the whole graph.

    Example:
        >>> class Largest(bsp.Vertex):
        ...     def initial_value(self):
        ...         return self.id
        ...     def compute(self, messages):
        ...         largest = max([self.value, *messages])
        ...         if self.superstep == 0 or largest > self.value:
        ...             self.value = largest
        ...             self.send_to_neighbors(largest)
        ...         self.vote_to_halt()
        >>> bsp.run(Largest, bsp.from_edges([(3, 1), (1, 2), (2, 4)])).to_dict()
        {1: 3, 2: 3, 3: 3, 4: 4}
    """

    __slots__ = ("_degree", "_id", "_index", "_run", "value")

    value_type: ClassVar[Any] = None
    message_type: ClassVar[Any] = None
    edge_value_type: ClassVar[Any] = None
    combiner: ClassVar[Any] = None
    aggregators: ClassVar[Mapping[str, Any]] = {}
    vertex_properties: ClassVar[Sequence[str] | Mapping[str, Any]] = ()
    edge_properties: ClassVar[Sequence[str] | Mapping[str, Any]] = ()
    simple_undirected: ClassVar[bool] = False
    missing_vertex: ClassVar[str] = "error"
    seed = 0

    value: Any
    superstep: int
    num_vertices: int
    _index: int
    _run: Any

    def initial_value(self) -> object:
        """Define this to give the vertex its first value.

        Returns:
            By default zero, or the vertex's own id for a `bsp.Id`. In a class without types, None.
        """
        return self.value

    def compute(self, messages: Sequence[Any]) -> None:
        """Define this to say what the vertex does in one superstep.

        It runs if the vertex has messages, or has not voted to halt.

        Args:
            messages: Those that were sent to the vertex in the last superstep, in no set order.
                With a combiner there is at most one.
        """
        raise NotImplementedError

    def master(self) -> None:
        """Define this to steer the job.

        It runs once before each superstep, even if all have halted.

        Example:
            >>> class Rounds(bsp.Vertex):
            ...     aggregators = {"round": "sum"}
            ...     def master(self):
            ...         self.set_aggregate("round", 10 * self.superstep)
            ...         self.wake_all()
            ...         if self.superstep == 3:
            ...             self.stop()
            ...     def compute(self, messages):
            ...         self.value = self.aggregated("round")
            ...         self.vote_to_halt()
            >>> bsp.run(Rounds, bsp.from_edges([(1, 2)])).to_dict()
            {1: 20, 2: 20}
        """

    id: Any = property(attrgetter("_id"))
    out_degree: Any = property(attrgetter("_degree"))

    @property
    def in_degree(self) -> int:
        """The number of its in-edges."""
        return self._run.in_degree(self._index)  # type: ignore[no-any-return]

    @property
    def edges(self) -> Sequence[Any]:
        """Its out-edges, sorted by target.

        Each has `source`, `target`, `weight`, a writable `value`, and the `edge_properties`.
        `edge.send(message)` sends to its far end.
        """
        return self._run.edges_of(self._index, "out")  # type: ignore[no-any-return]

    @property
    def in_edges(self) -> Sequence[Any]:
        """Its in-edges, sorted by source. They have no `value`."""
        return self._run.edges_of(self._index, "in")  # type: ignore[no-any-return]

    def send(self, target: Any, message: Any) -> None:
        """Deliver a copy of a message to any vertex, in the next superstep.

        Args:
            target: The id of the recipient, which need not be a neighbour.
            message: A value of the `message_type`.

        Example:
            >>> class Enrol(bsp.Vertex):
            ...     def compute(self, messages):
            ...         if self.superstep == 0:
            ...             self.send(1, self.id)
            ...         self.value = sorted(messages)
            ...         self.vote_to_halt()
            >>> bsp.run(Enrol, bsp.from_edges([(1, 2), (2, 3)])).to_dict()
            {1: [1, 2, 3], 2: [], 3: []}
        """
        run = self._run
        run.direct += self._index, run.ids.checked(target), run.seal(message)

    def send_to_neighbors(self, message: Any) -> None:
        """Send a message along each out-edge. This is much faster than a loop that calls `send`.

        Args:
            message: A value of the `message_type`.
        """
        run = self._run
        if type(message) is not run.bare:
            message = run.seal(message)
        run.outward.append(self._index)
        run.outward.append(message)

    def send_to_in_neighbors(self, message: Any) -> None:
        """Send a message backwards along each in-edge.

        Args:
            message: A value of the `message_type`.

        Example:
            >>> class Targets(bsp.Vertex):
            ...     def compute(self, messages):
            ...         if self.superstep == 0:
            ...             self.send_to_in_neighbors(self.id)
            ...         self.value = sorted(messages)
            ...         self.vote_to_halt()
            >>> bsp.run(Targets, bsp.from_edges([(1, 2), (2, 3)])).to_dict()
            {1: [2], 2: [3], 3: []}
        """
        self._run.inward += self._index, self._run.seal(message)

    def vote_to_halt(self) -> None:
        """Sleep until a message comes. The job ends when all sleep and no message is on its way."""
        self._run.halted.append(self._index)

    def aggregate(self, name: str, value: Any) -> None:
        """Add a value to an aggregator.

        Args:
            name: A key of the class's `aggregators`.
            value: What to add.

        Example:
            >>> class Share(bsp.Vertex):
            ...     aggregators = {"edges": "sum"}
            ...     def compute(self, messages):
            ...         if self.superstep == 0:
            ...             self.aggregate("edges", self.out_degree)
            ...         else:
            ...             self.value = self.out_degree / self.aggregated("edges")
            ...             self.vote_to_halt()
            >>> bsp.run(Share, bsp.from_edges([(1, 2), (2, 3)])).to_dict()
            {1: 0.5, 2: 0.5, 3: 0.0}
        """
        self._run.aggregates.add(name, value)

    def aggregated(self, name: str) -> Any:
        """Read an aggregator. `aggregate` has an example.

        Args:
            name: A key of the class's `aggregators`.

        Returns:
            What the vertices added in the last superstep, unless `master` has set it since.
        """
        return self._run.readings[name]

    def random(self) -> float:
        """Draw a random number, which is the same on any number of ranks.

        Returns:
            A float from 0 up to 1. It depends only on `seed`, the id, the superstep, and the
            number of calls that the vertex has made in this superstep.

        Example:
            >>> class Draw(bsp.Vertex):
            ...     def compute(self, messages):
            ...         self.value = 0 <= self.random() < 1
            ...         self.vote_to_halt()
            >>> bsp.run(Draw, bsp.from_edges([(1, 2)])).to_dict()
            {1: True, 2: True}
        """
        return self._run.random(self._index)  # type: ignore[no-any-return]

    def remove_edge(self, source: Any, target: Any) -> None:
        """Remove an edge and all that are parallel to it, before the next superstep.

        Args:
            source: The id at which it starts.
            target: The id at which it ends.

        Example:
            >>> class Cut(bsp.Vertex):
            ...     def compute(self, messages):
            ...         if self.id == 1:
            ...             self.remove_edge(1, 2)
            ...         self.vote_to_halt()
            >>> bsp.run(Cut, bsp.from_edges([(1, 2), (2, 3)])).graph.edges.gather().rows()
            [(2, 3)]
        """
        self._run.request(REMOVE_EDGE, self._index, source, target)

    def remove_vertex(self, id: Any) -> None:
        """Remove a vertex and all its edges, before the next superstep.

        Args:
            id: Its id.

        Example:
            >>> class Drop(bsp.Vertex):
            ...     def compute(self, messages):
            ...         if self.id == 1:
            ...             self.remove_vertex(3)
            ...         self.vote_to_halt()
            >>> bsp.run(Drop, bsp.from_edges([(1, 2), (2, 3)])).graph.edges.gather().rows()
            [(1, 2)]
        """
        self._run.request(REMOVE_VERTEX, self._index, id, id)

    def add_vertex(self, id: Any, value: Any = UNSET) -> None:
        """Add an active vertex before the next superstep, unless it exists.

        Args:
            id: Its id.
            value: Its first value. By default that of `initial_value`.

        Example:
            >>> class Grow(bsp.Vertex):
            ...     def compute(self, messages):
            ...         if self.id == 1:
            ...             self.add_vertex(9)
            ...         self.vote_to_halt()
            >>> bsp.run(Grow, bsp.from_edges([(1, 2), (2, 3)])).graph.num_vertices
            4
        """
        self._run.request(ADD_VERTEX, self._index, id, id, value=value)

    def add_edge(self, source: Any, target: Any, weight: float = 1.0, value: Any = UNSET) -> None:
        """Add an edge before the next superstep.

        Args:
            source: The id at which it starts.
            target: The id at which it ends.
            weight: Its `edge.weight`.
            value: Its `edge.value`. By default zero, or None in a class without types.

        Example:
            >>> class Close(bsp.Vertex):
            ...     def compute(self, messages):
            ...         if self.id == 1:
            ...             self.add_edge(3, 1)
            ...         self.vote_to_halt()
            >>> bsp.run(Close, bsp.from_edges([(1, 2), (2, 3)])).graph.num_edges
            3
        """
        self._run.request(ADD_EDGE, self._index, source, target, weight, value)

    def set_aggregate(self, name: str, value: Any) -> None:
        """In `master`, set what the vertices read from an aggregator in this superstep.

        Args:
            name: A key of the class's `aggregators`.
            value: The new value.
        """
        _only_in_master("set_aggregate")

    def wake_all(self) -> None:
        """In `master`, make every vertex compute in this superstep."""
        _only_in_master("wake_all")

    def stop(self) -> None:
        """In `master`, end the job before this superstep."""
        _only_in_master("stop")


def _only_in_master(name: str) -> NoReturn:
    raise RuntimeError(f"only master() can call {name}(); tell it through an aggregator")
