"""The methods of a collection that work on all its graphs at once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Generic, TypeVar

from bsp.api.lazy import Chainable
from bsp.engine.table import Table
from bsp.errors import InputError
from bsp.graph import derive, frames
from bsp.graph.collection import CollectionData
from bsp.io.in_memory import collected
from bsp.io.output import export
from bsp.operators import collections
from bsp.operators.patterns import isomorphism
from bsp.operators.summarize import Columns
from bsp.storage.paths import PathLike
from bsp.tables.columns import Column
from bsp.tables.expressions import Expression, Expressions, Value

Collection = TypeVar("Collection")  # stands for `bsp.Collection`, which imports this file


class AllAtOnce(Chainable, Generic[Collection]):
    def __init__(self, data: CollectionData) -> None:
        self.data = data

    def __len__(self) -> int:
        return self.data.heads.num_vertices

    @property
    def heads(self) -> Table:
        """A table with a row for each graph, in order: its `id` and its properties."""
        return Table(self.data.head_frame())

    @property
    def vertices(self) -> Table:
        """A table with a row for each vertex of each graph, whose id is in the column `graph`."""
        return Table(collections.member_frame(frames.vertices(self.data.elements)))

    @property
    def edges(self) -> Table:
        """The same for edges."""
        return Table(collections.member_frame(frames.edges(self.data.elements)))

    def aggregate(self, vertices: Expressions = None, edges: Expressions = None) -> Collection:
        """Compute aggregates of each graph, and keep them among its properties.

        Args:
            vertices: Aggregates of its vertices, or a dict from their names to them.
            edges: The same for its triplets.

        Returns:
            A collection of the same graphs.
        """
        return self._collection(collections.aggregate(self.data, vertices, edges))

    def map_heads(self, *expressions: Expressions, **named: Value) -> Collection:
        """Compute further properties of each graph from those that it has.

        Args:
            *expressions: Expressions on `heads`.
            **named: Expressions or constants, each under the name of its keyword.

        Returns:
            A collection of the same graphs.
        """
        heads = derive.mapped(self.data.heads, "vertices", [*expressions, named], True)
        return self._collection(replace(self.data, heads=heads))

    def select(self, predicate: Expression) -> Collection:
        """Keep the graphs whose properties pass a filter.

        Args:
            predicate: An expression on `heads`.

        Returns:
            A collection of those.
        """
        return self._collection(collections.select(self.data, predicate))

    def distinct(self, *by: Expressions) -> Collection:
        """Drop repeated graphs. Of each set of equal graphs the first stays.

        Args:
            *by: The properties in which graphs must agree; by default, all their vertices and
                edges.

        Returns:
            A collection of those that stay.
        """
        return self._collection(collections.distinct(self.data, list(by)))

    def distinct_by_isomorphism(
        self, *, vertices_by: Columns = None, edges_by: Columns = None
    ) -> Collection:
        """Keep the first of each set of isomorphic graphs.

        Args:
            vertices_by: The vertex properties that must agree; by default any `label`.
            edges_by: The same for edges.

        Returns:
            A collection of those that stay.
        """
        return self._collection(isomorphism.distinct(self.data, vertices_by, edges_by))

    def frequent_subgraphs(
        self,
        threshold: float,
        *,
        max_edges: int | None = None,
        vertex_label: Column | None = None,
        edge_label: Column | None = None,
    ) -> Collection:
        """Find the connected patterns that many of the graphs contain.

        Args:
            threshold: The least share of the graphs, from 0 to 1.
            max_edges: Leave out larger patterns.
            vertex_label: The property that patterns go by; by default `label`, if there is one.
            edge_label: The same for edges.

        Returns:
            A graph for each pattern, with the properties `support`, `frequency`, `vertex_count` and
            `edge_count`. Its id is its text, as `Graph.match` takes it, and is the same in any
            mining.

        Example:
            >>> edge, path = bsp.from_edges([(1, 2)]), bsp.from_edges([(3, 4), (4, 5)])
            >>> graphs = bsp.collection([edge, path])
            >>> graphs.frequent_subgraphs(1.0).heads["edge_count"].to_list()
            [1]
        """
        from bsp.operators.patterns import mining

        labels = [vertex_label, edge_label]
        return self._collection(mining.frequent(self.data, threshold, max_edges, labels))

    def sort_by(self, *by: Expressions, descending: bool | Sequence[bool] = False) -> Collection:
        """Put the graphs in another order. Equal ones keep theirs, and nulls come last.

        Args:
            *by: Properties of the graphs, or expressions on them.
            descending: Put the largest first; one flag for all, or one for each.

        Returns:
            The sorted collection.
        """
        return self._collection(collections.sort_by(self.data, list(by), descending))

    def top(self, count: int, by: Expressions = None) -> Collection:
        """Keep the first graphs.

        Args:
            count: How many.
            by: Take those with the largest values of this property instead.

        Returns:
            A collection of those.
        """
        ordered = self.data if by is None else collections.sort_by(self.data, [by], True)
        return self._collection(collections.top(ordered, count))

    def union(self, other: Collection) -> Collection:
        """Take the graphs of two collections.

        Args:
            other: The second. Of two graphs with one id, this collection's stays.

        Returns:
            A collection in the order of the ids.
        """
        return self._collection(collections.union([self.data, _data(other)]))

    def intersect(self, other: Collection) -> Collection:
        """Keep the graphs whose ids another collection has too.

        Args:
            other: That collection.

        Returns:
            A collection of those.
        """
        return self._collection(
            self.data.with_heads(collections.shared_heads(self.data, _data(other)))
        )

    def difference(self, other: Collection) -> Collection:
        """Keep the graphs whose ids another collection lacks.

        Args:
            other: That collection.

        Returns:
            A collection of those.
        """
        return self._collection(
            self.data.with_heads(~collections.shared_heads(self.data, _data(other)))
        )

    def write(self, path: PathLike) -> None:
        """Write the collection, so that `bsp.read_collection` can open it.

        Args:
            path: `NAME.bsp` or `NAME.gradoop`.
        """
        export.write_collection(self.data, path)

    def _collection(self, data: CollectionData) -> Collection:
        return type(self)(data)  # type: ignore[return-value]


def _data(given: Any) -> CollectionData:
    if not isinstance(given := collected(given), AllAtOnce):
        raise InputError(f"this takes a bsp.Collection, not {type(given).__name__}")
    return given.data
