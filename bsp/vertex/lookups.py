"""What a vertex can look up about its neighbours and about other vertices."""

from collections.abc import Sequence
from typing import Any, NamedTuple

NO_EDGE = "edge_to(): the vertex has no edge to that id. Ask has_edge() first"
NOT_ASKED = "response(): the vertex did not request() that id in the last superstep"
NO_VALUE_BACK = "an in-edge has no value"


class Envelope(NamedTuple):
    """How a message travels in a class that reads `edge_messages`."""

    sender: Any
    number: int  # of the edge among its parallels, from 1; negative for an in-edge, and 0 for none
    body: Any


class Lookups:
    """A part of `Vertex`. Unlike its own names, these give way to a class's names."""

    __slots__ = ()

    _index: int
    _run: Any

    @property
    def neighbors(self) -> Sequence[Any]:
        """The targets of its out-edges, sorted. Parallel edges repeat their target."""
        return self._run.neighbors(self._index)  # type: ignore[no-any-return]

    def has_edge(self, id: Any) -> bool:
        """Search the vertex's out-edges, in time that grows as the logarithm of their number.

        Args:
            id: The id of any vertex.

        Returns:
            Whether an out-edge ends there.

        Example:
            >>> class Near(bsp.Vertex):
            ...     def compute(self, messages):
            ...         self.value = self.edge_to(3).weight if self.has_edge(3) else 0.0
            ...         self.vote_to_halt()
            >>> bsp.run(Near, bsp.from_edges([(1, 2, 5.0), (2, 3, 7.0)])).to_dict()
            {1: 0.0, 2: 7.0, 3: 0.0}
        """
        return bool(self._run.entries_to(self._index, id))

    def edge_to(self, id: Any) -> Any:
        """Find an out-edge by its target, or raise LookupError. `has_edge` has an example.

        Args:
            id: The id of a neighbour.

        Returns:
            The first of `edges` that ends there.
        """
        if not (entries := self._run.entries_to(self._index, id)):
            raise LookupError(NO_EDGE)
        return self._run.edges_of(self._index, "out", entries[:1])[0]

    @property
    def edge_messages(self) -> Sequence[tuple[Any, Any]]:
        """Those of its messages that came along an edge, as pairs `(edge, message)`.

        They were sent by `edge.send(message)`, `send_to_neighbors` or `send_to_in_neighbors`,
        without a combiner. The edge is this vertex's own end of it: an in-edge if the message
        followed a directed edge, and else an out-edge. So `edge.send` answers the sender.

        Example:
            >>> class Tolls(bsp.Vertex):
            ...     def compute(self, messages):
            ...         for edge in self.edges if self.superstep == 0 else ():
            ...             edge.send(10 * edge.weight)
            ...         self.value = [(edge.source, m) for edge, m in self.edge_messages]
            ...         self.vote_to_halt()
            >>> bsp.run(Tolls, bsp.from_edges([(1, 2, 5.0)])).to_dict()
            {1: [], 2: [(1, 50.0)]}
        """
        return self._run.edge_messages(self._index)  # type: ignore[no-any-return]

    def request(self, id: Any) -> None:
        """Ask for any vertex's value, which `response` gives in the next superstep.

        That vertex need not wake. This one computes then, even if it votes to halt.

        Args:
            id: The id of a vertex that exists when this superstep has ended.

        Example:
            >>> class Peek(bsp.Vertex):
            ...     def compute(self, messages):
            ...         if self.superstep == 0:
            ...             self.value = 10 * self.id
            ...             self.request(3)
            ...         else:
            ...             self.value += self.response(3)
            ...             self.vote_to_halt()
            >>> bsp.run(Peek, bsp.from_edges([(1, 2), (2, 3)])).to_dict()
            {1: 40, 2: 50, 3: 60}
        """
        self._run.ask(self._index, id)

    def response(self, id: Any) -> Any:
        """Read a value that this vertex asked for. `request` has an example.

        Args:
            id: One that it passed to `request` in the last superstep. Any other raises LookupError.

        Returns:
            That vertex's value at the end of the last superstep, to read and not to change.
        """
        return self._run.response(self._index, id)
