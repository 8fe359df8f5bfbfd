"""The methods of a graph that add and remove elements, or combine it with another."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Unpack

from bsp.api import arguments
from bsp.api.methods.base import Graph, GraphBase
from bsp.engine.table import Rows
from bsp.errors import InputError
from bsp.graph.data import GraphData
from bsp.io.options import GraphOptions
from bsp.operators import sets


class Changes(GraphBase[Graph]):
    def add_vertices(self, vertices: Rows, **options: Unpack[GraphOptions]) -> Graph:
        """Add vertices. One that exists keeps its values, and takes new ones where it has none.

        Args:
            vertices: Ids, a table of ids and properties, or a file.
            **options: How to read them, as for `bsp.read`.

        Returns:
            The larger graph.

        Example:
            >>> bsp.from_edges([(1, 2)]).add_vertices([2, 3]).num_vertices
            3
        """
        return self._added([self._vertex_part(vertices, **options)])

    def add_edges(self, edges: Rows, **options: Unpack[GraphOptions]) -> Graph:
        """Add edges. New ends become vertices.

        Args:
            edges: Rows, a table or a file.
            **options: How to read them, as for `bsp.read`.

        Returns:
            The larger graph.

        Example:
            >>> bsp.from_edges([(1, 2)]).add_edges([(2, 3)]).num_edges
            2
        """
        return self._added([self._edge_part(edges, **options)])

    def _vertex_part(self, vertices: Any, **options: Any) -> GraphData:
        _refuse(options, "vertices", ("edges", "edges_where", "edges_map", "partition"))
        return arguments.part(self.data, vertices=vertices, **options)

    def _edge_part(self, edges: Any, **options: Any) -> GraphData:
        _refuse(options, "edges", ("vertices", "partition"))
        return arguments.part(self.data, edges=edges, **options)

    def _added(self, parts: Sequence[GraphData]) -> Graph:
        return self._graph(sets.concatenated([self.data, *parts]))

    def remove_vertices(self, vertices: Rows, **options: Unpack[GraphOptions]) -> Graph:
        """Remove vertices and their edges.

        Args:
            vertices: Ids, a table or a file. An id that the graph lacks is passed over.
            **options: How to read them, as for `bsp.read`.

        Returns:
            The smaller graph.

        Example:
            >>> graph = bsp.from_edges([(1, 2), (2, 3)])
            >>> graph.remove_vertices([1]).edges.gather().rows()
            [(2, 3)]
        """
        if any(options.get(x) is not None for x in ("where", "map", "edges_where", "edges_map")):
            return self._graph(sets.exclude(self.data, self._vertex_part(vertices, **options)))
        return self._graph(sets.exclude(self.data, arguments.ids(self.data, vertices, **options)))

    def remove_edges(self, edges: Rows, **options: Unpack[GraphOptions]) -> Graph:
        """Remove every edge between some pairs of ends.

        Args:
            edges: The pairs, as rows, a table or a file.
            **options: How to read them, as for `bsp.read`.

        Returns:
            A graph with the same vertices.

        Example:
            >>> graph = bsp.from_edges([(1, 2), (2, 3)])
            >>> graph.remove_edges([(1, 2)]).edges.gather().rows()
            [(2, 3)]
        """
        pairs = self._edge_part(edges, **options)
        return self._graph(sets.without_edges(self.data, pairs))

    def mask(self, other: Graph) -> Graph:
        """Keep the vertices and the edges that another graph has too.

        Args:
            other: That graph. Its properties play no part.

        Returns:
            A graph with this one's properties.

        Example:
            >>> a, b = bsp.from_edges([(1, 2), (2, 3)]), bsp.from_edges([(2, 3), (3, 4)])
            >>> a.mask(b).edges.gather().rows()
            [(2, 3)]
        """
        return self._graph(sets.mask(self.data, arguments.graph(other)))

    def combine(self, other: Graph) -> Graph:
        """Take the union of two graphs.

        Args:
            other: The second graph. Where both have a value for a property, this one's stays.

        Returns:
            A graph of the vertices and the edges of both.

        Example:
            >>> a, b = bsp.from_edges([(1, 2), (2, 3)]), bsp.from_edges([(2, 3), (3, 4)])
            >>> a.combine(b).edges.gather().rows()
            [(1, 2), (2, 3), (3, 4)]
        """
        return self._graph(sets.combine([self.data, arguments.graph(other)]))

    def overlap(self, other: Graph) -> Graph:
        """Take the intersection of two graphs.

        Args:
            other: The second graph.

        Returns:
            A graph of what both have, with this one's properties.

        Example:
            >>> a, b = bsp.from_edges([(1, 2), (2, 3)]), bsp.from_edges([(2, 3), (3, 4)])
            >>> a.overlap(b).vertices["id"].to_list()
            [2, 3]
        """
        return self._graph(sets.overlap(self.data, arguments.graph(other)))

    def exclude(self, other: Graph) -> Graph:
        """Remove another graph's vertices, and their edges.

        Args:
            other: That graph.

        Returns:
            A graph of what is left.

        Example:
            >>> a, b = bsp.from_edges([(1, 2), (2, 3)]), bsp.from_edges([(2, 3), (3, 4)])
            >>> a.exclude(b).vertices["id"].to_list()
            [1]
        """
        return self._graph(sets.exclude(self.data, arguments.graph(other)))


def _refuse(options: Mapping[str, Any], rows: str, names: Iterable[str]) -> None:
    if given := [name for name in names if options.get(name) is not None]:
        raise InputError(f"{given[0]}= does not apply when {rows} are added or removed")
