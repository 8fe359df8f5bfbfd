"""The methods of a graph that take a part of it."""

from collections.abc import Sequence

from bsp.api.methods.base import Graph, GraphBase
from bsp.graph import derive
from bsp.graph.data import Direction
from bsp.operators import parallel_edges, parts
from bsp.tables.expressions import Expression


class Parts(GraphBase[Graph]):
    def subgraph(
        self, vertices: Expression | None = None, edges: Expression | None = None
    ) -> Graph:
        """Keep the vertices and the edges that pass a filter.

        Args:
            vertices: An expression on the vertices. Edges go with their ends.
            edges: An expression on the triplets, so it may name `source.NAME` and `target.NAME`.

        Returns:
            A graph of what passed, with all its properties.

        Example:
            >>> graph = bsp.from_edges([(1, 2, 5), (2, 3, 9)])
            >>> graph.subgraph(edges="weight > 6").edges.gather().rows()
            [(2, 3, 9)]
        """
        return self._filtered(derive.filters(vertices, edges))

    def _filtered(self, filters: Sequence[derive.Filter]) -> Graph:
        return self._graph(derive.subgraph(self.data, filters))

    def largest_component(self, strong: bool = False) -> Graph:
        """Keep the connected component with the most vertices.

        Of several that are as large, it is the one with the smallest id.

        Args:
            strong: Each vertex must reach every other along the edges' direction.

        Returns:
            A graph of those vertices and the edges among them.

        Example:
            >>> graph = bsp.from_edges([(1, 2), (2, 3), (8, 9)])
            >>> graph.largest_component().vertices["id"].to_list()
            [1, 2, 3]
        """
        return self._graph(parts.largest_component(self.data, strong))

    def ego(self, id: int | str, hops: int = 1, *, direction: Direction = "out") -> Graph:
        """Keep a vertex and its surroundings, which is its ego network.

        The first call builds an index. Later ones cost only by the degrees that they touch.

        Args:
            id: The vertex at the centre, or `column=value`.
            hops: How many edges away a vertex may be.
            direction: Follow the edges `out`, `in` or `both` ways.

        Returns:
            A graph of those vertices and all the edges among them.

        Example:
            >>> graph = bsp.from_edges([(1, 2), (2, 3), (3, 4)])
            >>> graph.ego(1, hops=2).edges.gather().rows()
            [(1, 2), (2, 3)]
        """
        return self._graph(parts.ego(self.data, id, hops, direction))

    def drop_isolated(self) -> Graph:
        """Drop the vertices that have no edge. A loop counts as an edge.

        Returns:
            A graph with the same edges.

        Example:
            >>> bsp.from_edges([(1, 2)], [1, 2, 3]).drop_isolated().num_vertices
            2
        """
        return self._graph(parts.drop_isolated(self.data))

    def drop_loops(self) -> Graph:
        """Drop the edges from a vertex to itself.

        Returns:
            A graph with the same vertices.

        Example:
            >>> bsp.from_edges([(1, 1), (1, 2)]).drop_loops().num_edges
            1
        """
        return self._graph(parallel_edges.drop_loops(self.data))

    def sample(self, vertices: float = 1.0, edges: float = 1.0, *, seed: int = 0) -> Graph:
        """Keep vertices and edges at random. The choice is the same on any number of ranks.

        Args:
            vertices: The chance that a vertex stays.
            edges: The chance that an edge among those vertices stays.
            seed: Another seed gives another sample.

        Returns:
            A graph of what stayed.

        Example:
            >>> graph = bsp.generate("road", 8)
            >>> graph.sample(edges=0.5).num_edges < graph.num_edges
            True
        """
        return self._graph(parallel_edges.sample(self.data, vertices, edges, seed))
