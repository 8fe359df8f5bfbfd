"""The methods of a graph that take a part of it."""

from collections.abc import Sequence

from bsp.api.methods.base import Graph, GraphBase
from bsp.graph import derive
from bsp.operators import parallel_edges
from bsp.tables.expressions import Expression


class Parts(GraphBase[Graph]):
    def subgraph(
        self, vertices: Expression | None = None, edges: Expression | None = None
    ) -> Graph:
        """The vertices that pass, and of the edges among them those whose triplets pass."""
        return self._filtered(derive.filters(vertices, edges))

    def _filtered(self, filters: Sequence[derive.Filter]) -> Graph:
        return self._graph(derive.subgraph(self.data, filters))

    def drop_loops(self) -> Graph:
        return self._graph(parallel_edges.drop_loops(self.data))

    def sample(self, vertices: float = 1.0, edges: float = 1.0, *, seed: int = 0) -> Graph:
        """Each vertex stays with the first chance, and each edge among those with the second."""
        return self._graph(parallel_edges.sample(self.data, vertices, edges, seed))
