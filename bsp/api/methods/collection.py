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
from bsp.tables.expressions import Expression, Expressions

Collection = TypeVar("Collection")  # stands for `bsp.Collection`, which imports this file


class AllAtOnce(Chainable, Generic[Collection]):
    def __init__(self, data: CollectionData) -> None:
        self.data = data

    def __len__(self) -> int:
        return self.data.heads.num_vertices

    @property
    def heads(self) -> Table:
        """A row for each graph, in order: its `id` and its properties."""
        return Table(self.data.head_frame())

    @property
    def vertices(self) -> Table:
        """Collective. A row for each vertex of each graph, whose id is in the column `graph`."""
        return Table(collections.member_frame(frames.vertices(self.data.elements)))

    @property
    def edges(self) -> Table:
        """Collective. The same for edges."""
        return Table(collections.member_frame(frames.edges(self.data.elements)))

    def aggregate(self, vertices: Expressions = None, edges: Expressions = None) -> Collection:
        """With aggregates of each graph's vertices and triplets among its properties."""
        return self._collection(collections.aggregate(self.data, vertices, edges))

    def map_heads(self, *expressions: Expressions, **named: Any) -> Collection:
        """With further properties of each graph, computed from those that it has."""
        heads = derive.mapped(self.data.heads, "vertices", [*expressions, named], True)
        return self._collection(replace(self.data, heads=heads))

    def select(self, predicate: Expression) -> Collection:
        """The graphs whose properties pass."""
        return self._collection(collections.select(self.data, predicate))

    def distinct(self, *by: Expressions) -> Collection:
        """The first of the graphs that agree in these properties, or else in all their elements."""
        return self._collection(collections.distinct(self.data, list(by)))

    def distinct_by_isomorphism(
        self, *, vertices_by: Columns = None, edges_by: Columns = None
    ) -> Collection:
        """The first of the graphs that are isomorphic, as for `Graph.is_isomorphic`."""
        return self._collection(isomorphism.distinct(self.data, vertices_by, edges_by))

    def frequent_subgraphs(
        self,
        threshold: float,
        *,
        max_edges: int | None = None,
        vertex_label: Column | None = None,
        edge_label: Column | None = None,
    ) -> Collection:
        """The connected patterns that at least this share of the graphs contain.

        A pattern's id is its text, as `Graph.match` takes it, and is the same in any mining. It has
        the properties `support`, `frequency`, `vertex_count` and `edge_count`.

        Args:
            max_edges: Leave out larger patterns.
            vertex_label: The property that patterns go by; by default `label`, if there is one.
            edge_label: The same for edges.
        """
        from bsp.operators.patterns import mining

        labels = [vertex_label, edge_label]
        return self._collection(mining.frequent(self.data, threshold, max_edges, labels))

    def sort_by(self, *by: Expressions, descending: bool | Sequence[bool] = False) -> Collection:
        """In the order of these properties. Equal graphs keep theirs, and nulls come last."""
        return self._collection(collections.sort_by(self.data, list(by), descending))

    def top(self, count: int, by: Expressions = None) -> Collection:
        """The first graphs; with `by`, those with its largest values."""
        ordered = self if by is None else self.sort_by(by, descending=True)
        return self._collection(collections.top(ordered.data, count))

    def union(self, other: Collection) -> Collection:
        """The graphs of both, in the order of their ids. Of two with one id, this one's stays."""
        return self._collection(collections.union([self.data, _data(other)]))

    def intersect(self, other: Collection) -> Collection:
        """The graphs whose ids the other has too."""
        return self._collection(
            self.data.with_heads(collections.shared_heads(self.data, _data(other)))
        )

    def difference(self, other: Collection) -> Collection:
        """The graphs whose ids the other lacks."""
        return self._collection(
            self.data.with_heads(~collections.shared_heads(self.data, _data(other)))
        )

    def write(self, path: PathLike) -> None:
        """Write `NAME.bsp` or `NAME.gradoop`, which `bsp.read_collection` opens."""
        export.write_collection(self.data, path)

    def _collection(self, data: CollectionData) -> Collection:
        return type(self)(data)  # type: ignore[return-value]


def _data(given: Any) -> CollectionData:
    if not isinstance(given := collected(given), AllAtOnce):
        raise InputError(f"this takes a bsp.Collection, not {type(given).__name__}")
    return given.data
