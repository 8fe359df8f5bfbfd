"""The methods of a graph that change its properties or the form of its edges."""

from typing import Any

import polars as pl

from bsp.api import arguments
from bsp.api.methods.base import Graph, GraphBase
from bsp.errors import InputError
from bsp.graph import derive, rekey
from bsp.operators import collections, join, parallel_edges
from bsp.partition.exchange.placement import Partition
from bsp.tables.columns import Column, updated
from bsp.tables.evaluate import settled
from bsp.tables.expressions import Expressions


class Mappings(GraphBase[Graph]):
    def map_vertices(self, *expressions: Expressions, **named: Any) -> Graph:
        """With these vertex properties too, each in place of any that has its name."""
        return self._graph(derive.mapped(self.data, "vertices", [*expressions, named], True))

    def map_edges(self, *expressions: Expressions, **named: Any) -> Graph:
        """The same for edges. The expressions see the triplets."""
        return self._graph(derive.mapped(self.data, "edges", [*expressions, named], True))

    map_triplets = map_edges

    def project(self, vertices: Expressions = None, edges: Expressions = None) -> Graph:
        """With only these properties, beside the ids and labels. None keeps all, and [] none."""
        data = self.data
        if vertices is not None:
            data = derive.mapped(data, "vertices", vertices, False)
        if edges is not None:
            mapped = derive.mapped(self.data, "edges", edges, False)
            data = data.with_properties(edges=mapped.edge_properties)
        return self._graph(data)

    def join(
        self, table: Any = None, /, *, on: Column = "id", how: str = "left", **named: Any
    ) -> Graph:
        """With the columns of a result, a table or a file as vertex properties.

        Args:
            on: The vertex column to match with the table's column of that name, or its ids.
            how: `left` gives nulls where no row matches, and `inner` drops those vertices.
                `update` replaces the values of existing properties where a row matches.
            named: Tables or results. The first column after the id is joined under this name, and
                each further one as NAME_COLUMN.
        """
        data, tables = self.data, [(None, table)] * (table is not None) + list(named.items())
        if not tables:
            raise InputError("join takes a table or a result")
        for name, given in tables:
            keyed = arguments.keyed_table(self.data, given, on)
            data = join.join(data, keyed if name is None else join.named(keyed, name), on, how)
        return self._graph(data)

    def aggregate(self, vertices: Expressions = None, edges: Expressions = None) -> Graph:
        """With aggregates of the vertices and of the triplets among its `properties`."""
        return self._graph(collections.aggregate_one(self.data, vertices, edges))

    def with_properties(self, **values: Any) -> Graph:
        """With these values among its own `properties`."""
        head = updated(self.data.head, (settled(pl.Series(x, [y])) for x, y in values.items()))
        return self._graph(self.data.with_properties(head=head))

    def with_edge_ids(self) -> Graph:
        """With the edge property `id`, which numbers the sorted edges from 0."""
        return self._graph(parallel_edges.with_ids(self.data))

    def merge_edges(self, *aggregates: Expressions, **named: Any) -> Graph:
        """With one edge for each pair of ends, whose properties are these aggregates of the
        parallel edges; by default their `count`."""
        return self._graph(parallel_edges.merge(self.data, [*aggregates, named]))

    def reverse(self) -> Graph:
        """With the edges turned round."""
        return self._graph(derive.reverse(self.data))

    def as_undirected(self) -> Graph:
        """With each edge running both ways."""
        return self._graph(self.data.with_schema(directed=False))

    def repartition(self, by: Partition) -> Graph:
        """The same graph, spread by `hash`, or by the `range`s of ids that balance its edges."""
        return self._graph(rekey.repartitioned(self.data, by))
