"""What a vertex can look up about its neighbours and about other vertices."""

from collections.abc import Sequence
from typing import Any

NO_EDGE = "edge_to(): the vertex has no edge to that id. Ask has_edge() first"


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
