"""The methods of a graph that add and remove elements, or combine it with another."""

from collections.abc import Iterable, Sequence
from typing import Any

from bsp.api import arguments
from bsp.api.methods.base import Graph, GraphBase
from bsp.errors import InputError
from bsp.graph.data import GraphData
from bsp.operators import sets


class Changes(GraphBase[Graph]):
    def add_vertices(self, vertices: Any, **options: Any) -> Graph:
        """With more vertices, from ids, a table or a file. One that exists keeps its values, and
        takes the new ones where it has none. The options are those of `bsp.read`."""
        return self._added([self._vertex_part(vertices, **options)])

    def add_edges(self, edges: Any, **options: Any) -> Graph:
        """With more edges, from rows, a table or a file. New ends become vertices."""
        return self._added([self._edge_part(edges, **options)])

    def _vertex_part(self, vertices: Any, **options: Any) -> GraphData:
        _refuse(options, "vertices", ("edges", "edges_where", "edges_map", "partition"))
        return arguments.part(self.data, vertices=vertices, **options)

    def _edge_part(self, edges: Any, **options: Any) -> GraphData:
        _refuse(options, "edges", ("vertices", "partition"))
        return arguments.part(self.data, edges=edges, **options)

    def _added(self, parts: Sequence[GraphData]) -> Graph:
        return self._graph(sets.concatenated([self.data, *parts]))

    def remove_vertices(self, vertices: Any, **options: Any) -> Graph:
        """Without these vertices and their edges. Ids that it lacks are passed over."""
        if any(options.get(x) is not None for x in ("where", "map", "edges_where", "edges_map")):
            return self._graph(sets.exclude(self.data, self._vertex_part(vertices, **options)))
        return self._graph(sets.exclude(self.data, arguments.ids(self.data, vertices, **options)))

    def remove_edges(self, edges: Any, **options: Any) -> Graph:
        """Without any edge between these pairs of ends."""
        pairs = self._edge_part(edges, **options)
        return self._graph(sets.without_edges(self.data, pairs))

    def mask(self, other: Graph) -> Graph:
        """The vertices and edges that the other has too, with this graph's properties."""
        return self._graph(sets.mask(self.data, arguments.graph(other)))

    def combine(self, other: Graph) -> Graph:
        """The union. Where both have a value for a property, this graph's stays."""
        return self._graph(sets.combine([self.data, arguments.graph(other)]))

    def overlap(self, other: Graph) -> Graph:
        """The intersection, with this graph's properties."""
        return self._graph(sets.overlap(self.data, arguments.graph(other)))

    def exclude(self, other: Graph) -> Graph:
        """Without the other's vertices and their edges."""
        return self._graph(sets.exclude(self.data, arguments.graph(other)))


def _refuse(options: dict[str, Any], rows: str, names: Iterable[str]) -> None:
    if given := [name for name in names if options.get(name) is not None]:
        raise InputError(f"{given[0]}= does not apply when {rows} are added or removed")
