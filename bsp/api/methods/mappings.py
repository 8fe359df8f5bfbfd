"""The methods of a graph that change its properties or the form of its edges."""

from typing import Literal

import polars as pl

from bsp.api import arguments
from bsp.api.methods.base import Graph, GraphBase
from bsp.engine.table import Rows
from bsp.errors import InputError
from bsp.graph import derive, rekey
from bsp.graph.split import guarded
from bsp.operators import collections, join, parallel_edges
from bsp.partition.exchange.placement import Partition
from bsp.tables.columns import Column, updated
from bsp.tables.evaluate import settled
from bsp.tables.expressions import Expression, Expressions, Value


class Mappings(GraphBase[Graph]):
    def map_vertices(self, *expressions: Expressions, **named: Value) -> Graph:
        """Compute vertex properties. Each replaces any that has its name.

        Args:
            *expressions: Expressions on the vertices, in SQL or Polars.
            **named: Expressions or constants, each under the name of its keyword.

        Returns:
            A graph with those properties too.

        Example:
            >>> bsp.from_edges([(1, 2)]).map_vertices(twice="id * 2").vertices.gather().rows()
            [(1, 2), (2, 4)]
        """
        return self._graph(derive.mapped(self.data, "vertices", [*expressions, named], True))

    def map_edges(self, *expressions: Expressions, **named: Value) -> Graph:
        """Compute edge properties. `map_triplets` is another name for this.

        Args:
            *expressions: Expressions on the triplets, which may name `source.NAME` and
                `target.NAME`.
            **named: Expressions or constants, each under the name of its keyword.

        Returns:
            A graph with those properties too.

        Example:
            >>> graph = bsp.from_edges([(1, 2), (2, 3)], {"id": [1, 2, 3], "age": [20, 30, 30]})
            >>> graph.map_edges(gap="target.age - source.age").edges.gather().rows()
            [(1, 2, 10), (2, 3, 0)]
        """
        return self._graph(derive.mapped(self.data, "edges", [*expressions, named], True))

    map_triplets = map_edges

    def project(self, vertices: Expressions = None, edges: Expressions = None) -> Graph:
        """Keep only some properties. The ids and the labels always stay.

        Args:
            vertices: The vertex properties, as names or expressions. None keeps all, and `[]` none.
            edges: The same for edges.

        Returns:
            A graph with the same vertices and edges.

        Example:
            >>> bsp.from_edges([(1, 2, 5)]).project(edges=[]).edges.columns
            ['source', 'target']
        """
        data = self.data
        if vertices is not None:
            data = derive.mapped(data, "vertices", vertices, False)
        if edges is not None:
            mapped = derive.mapped(self.data, "edges", edges, False).partial
            data = guarded(data.partial.with_properties(edges=mapped.edge_properties))
        return self._graph(data)

    def join(
        self,
        table: Rows | None = None,
        /,
        *,
        on: Column = "id",
        how: Literal["left", "inner", "update"] = "left",
        **named: Rows,
    ) -> Graph:
        """Add the columns of a result, a table or a file as vertex properties.

        Args:
            table: It has at most one row for each value of `on`.
            on: The vertex column to match with the table's column of that name, or with its ids.
            how: `left` gives nulls where no row matches, and `inner` drops those vertices. `update`
                replaces the values of existing properties where a row matches.
            **named: More tables or results. The first column after the id is named by the keyword,
                and any further one `KEYWORD_COLUMN`. A dict from ids to values works too.

        Returns:
            A graph with those properties too.

        Example:
            >>> graph = bsp.from_edges([(1, 2), (2, 3)])
            >>> graph.join(rank=bsp.algorithms.pagerank(graph)).vertices.columns
            ['id', 'rank']
        """
        data, tables = self.data, [(None, table)] * (table is not None) + list(named.items())
        if not tables:
            raise InputError("join takes a table or a result")
        for name, given in tables:
            rows = given if name is None else arguments.values_as_table(given, on)
            keyed = arguments.keyed_table(self.data, rows, on)
            data = join.join(data, keyed if name is None else join.named(keyed, name), on, how)
        return self._graph(data)

    def aggregate(self, vertices: Expressions = None, edges: Expressions = None) -> Graph:
        """Compute aggregates, and keep them among the graph's own `properties`.

        Args:
            vertices: Aggregates of the vertices, or a dict from their names to them.
            edges: The same for the triplets.

        Returns:
            A graph with those properties too.

        Example:
            >>> graph = bsp.from_edges([(1, 2, 5), (2, 3, 9)])
            >>> graph.aggregate(edges={"km": "sum(weight)"}).properties
            {'km': 14}
        """
        return self._graph(collections.aggregate_one(self.data, vertices, edges))

    def with_properties(self, **values: object) -> Graph:
        """Set some of the graph's own `properties`.

        Args:
            **values: Numbers, texts, dates or lists, each under the name of its keyword.

        Returns:
            A graph with those properties too.

        Example:
            >>> bsp.from_edges([(1, 2)]).with_properties(year=2020).properties
            {'year': 2020}
        """
        head = updated(self.data.head, (settled(pl.Series(x, [y])) for x, y in values.items()))
        return self._graph(self.data.with_properties(head=head))

    def with_edge_ids(self) -> Graph:
        """Number the sorted edges from 0.

        Returns:
            A graph with the edge property `id`.

        Example:
            >>> bsp.from_edges([(5, 6), (1, 2)]).with_edge_ids().edges.gather().rows()
            [(1, 2, 0), (5, 6, 1)]
        """
        return self._graph(parallel_edges.with_ids(self.data))

    def merge_edges(self, *aggregates: Expressions, **named: Expression) -> Graph:
        """Merge parallel edges into one.

        Args:
            *aggregates: The properties of a merged edge, such as `"sum:weight"`; by default
                `count`.
            **named: More aggregates, each under the name of its keyword.

        Returns:
            A graph with one edge for each pair of ends.

        Example:
            >>> graph = bsp.from_edges([(1, 2, 5), (1, 2, 9)])
            >>> graph.merge_edges(weight="min(weight)").edges.gather().rows()
            [(1, 2, 5)]
        """
        return self._graph(parallel_edges.merge(self.data, [*aggregates, named]))

    def reverse(self) -> Graph:
        """Turn the edges round.

        Returns:
            A graph in which each edge's source is its former target.

        Example:
            >>> bsp.from_edges([(1, 2)]).reverse().edges.gather().rows()
            [(2, 1)]
        """
        return self._graph(derive.reverse(self.data))

    def as_undirected(self) -> Graph:
        """Let each edge run both ways.

        An edge and its reverse stay two edges, until `merge_edges` makes them one.

        Returns:
            An undirected graph with the same edges.

        Example:
            >>> bsp.from_edges([(1, 2)]).as_undirected().neighbors(2)
            [1]
        """
        return self._graph(self.data.with_schema(directed=False))

    def repartition(self, by: Partition) -> Graph:
        """Spread the graph over the ranks in another way.

        Args:
            by: `hash`, `range` for the ranges of ids that balance the edges, or `auto` for ranges
                if they cut far fewer edges.

        Returns:
            The same graph.

        Example:
            >>> bsp.from_edges([(1, 2)]).repartition("range").stats["partition"]
            'range'
        """
        return self._graph(rekey.repartitioned(self.data, by))
