"""The graphs and the collections that users hold. Each gives the other, so they share a file.

Only the methods that lead from one kind to another are here. `methods/` has the rest.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from typing import Any

import polars as pl

from bsp.algorithms._indexes import build_indexes
from bsp.api import arguments
from bsp.api.cube import Cube
from bsp.api.methods.changes import Changes
from bsp.api.methods.collection import AllAtOnce
from bsp.api.methods.contents import Contents
from bsp.api.methods.drawing import Drawing
from bsp.api.methods.mappings import Mappings
from bsp.api.methods.neighbors import Neighbors
from bsp.api.methods.parts import Parts
from bsp.api.methods.patterns import Patterns
from bsp.api.methods.queries import question_of
from bsp.engine.stats import writing
from bsp.engine.table import Table, caption, preview
from bsp.errors import InputError, brief, unknown
from bsp.graph.collection import CollectionData
from bsp.graph.data import GraphData
from bsp.graph.split import guarded
from bsp.io.output import export
from bsp.operators import collections, transactions
from bsp.operators.cubes import build as cubes
from bsp.operators.every import EveryGraph, OneByOne
from bsp.operators.summarize import Columns, keys_at_ends, summarize
from bsp.storage import saved
from bsp.storage.paths import PathLike
from bsp.tables.columns import HIDDEN, updated
from bsp.tables.expressions import Expression
from bsp.tables.measures import Aggregates
from bsp.words import counted

MOST_VISITED = 10_000  # graphs of a collection that a function is called on, one by one
REDUCERS = ("combine", "overlap", "exclude")


class Graph(
    Contents["Graph"],
    Parts["Graph"],
    Mappings["Graph"],
    Changes["Graph"],
    Neighbors["Graph"],
    Patterns["Graph"],
    Drawing["Graph"],
):
    """A multigraph with properties, spread over the ranks. It never changes: calls give new ones.

    Make one with `bsp.read`, `bsp.from_edges` or `bsp.generate`. Every rank must make each call.
    The exceptions are printing and the attributes, which one rank may use alone.

    An expression is a column's name, SQL text such as `"age > 30"`, or a Polars expression.

    Attributes:
        stats: The figures of its loading, as `--stats` writes them.

    Example:
        >>> bsp.from_edges([("ann", "bo", 2), ("bo", "cy", 5)])
        <bsp.Graph: 3 vertices, 2 directed edges (weight)>
    """

    def _graph(self, data: GraphData) -> "Graph":
        return Graph(data)

    def split(self, by: Expression | Table) -> "Collection":
        """Make a graph for each value of a vertex expression, or of a result.

        Args:
            by: Such as a column, or the result of `louvain`. A vertex with a null is in no graph,
                and one with a list is in several.

        Returns:
            A collection in which each graph's id is its value.

        Example:
            >>> graph = bsp.from_edges([(1, 2), (8, 9)])
            >>> graph.split(bsp.algorithms.components(graph)).heads["id"].to_list()
            [1, 8]
        """
        return Collection(collections.split(self.data, arguments.vertex_values(self.data, by)))

    def summarize(
        self,
        by: Columns = None,
        *,
        edges_by: Columns = None,
        vertex_agg: Aggregates = None,
        edge_agg: Aggregates = None,
    ) -> "Summary":
        """Group the vertices by their properties, and the edges by the groups of their ends.

        Args:
            by: Vertex columns. Nulls form a group. With no column, all vertices form one.
            edges_by: Edge columns that divide the edges between two groups further.
            vertex_agg: Aggregates beside `count`, each `count|sum|min|max|mean:COLUMN`.
            edge_agg: The same for edges.

        Returns:
            A graph with a vertex for each group.

        Example:
            >>> graph = bsp.from_edges([(1, 2), (2, 3)], {"id": [1, 2, 3], "age": [20, 30, 30]})
            >>> graph.summarize("age").vertices.select("age", "count").gather().rows()
            [(20, 1), (30, 2)]
        """
        return Summary(*summarize(self.data, by, edges_by, vertex_agg, edge_agg))

    def cube(
        self,
        by: Columns,
        *,
        vertex_agg: Aggregates = None,
        edge_agg: Aggregates = None,
        cuboids: Iterable[Columns] | None = None,
        counted: Expression | bool = True,
    ) -> "Cube[Summary]":
        """Summarize the graph for each choice of some dimensions.

        Args:
            by: The dimensions, which are vertex columns.
            vertex_agg: Aggregates, as for `summarize`.
            edge_agg: The same for edges.
            cuboids: The choices to compute now, beside the finest; by default all.
            counted: The vertices to count, where some belong to a cube that it will be merged with.

        Returns:
            A cube, which can be queried, saved and merged.

        Example:
            >>> graph = bsp.from_edges([(1, 2), (2, 3)], {"id": [1, 2, 3], "age": [20, 30, 30]})
            >>> graph.cube("age")
            <bsp.Cube...age...>
        """
        aggregates = {"vertices": vertex_agg, "edges": edge_agg}
        return Cube(cubes.build(self.data, by, aggregates, cuboids, counted), Summary)

    def match_graphs(
        self,
        pattern: str,
        *,
        parameters: Mapping[str, Any] | None = None,
        distinct_vertices: bool = False,
        distinct_edges: bool = True,
    ) -> "Collection":
        """Make a graph of each match of a pattern.

        Args:
            pattern: As for `match`.
            parameters: The value of each `$name` in it.
            distinct_vertices: No vertex may be bound twice in a match.
            distinct_edges: No edge may be bound twice in a match.

        Returns:
            A collection of those graphs.

        Example:
            >>> len(bsp.from_edges([(1, 2), (2, 3)]).match_graphs("(a)-->(b)"))
            2
        """
        question = question_of(pattern, parameters, distinct_vertices, distinct_edges)
        with self._opened() as access:
            return Collection(question.graphs(access))

    def transaction_graphs(self, transactional: Expression = "superType = 'T'") -> "Collection":
        """Make a graph of each business transaction.

        That is a weak component of the transactional vertices, with the edges that leave them, and
        the master data that those reach.

        Args:
            transactional: An expression that is true of the transactional vertices.

        Returns:
            A collection of those graphs.

        Example:
            >>> graph = bsp.from_edges([("order1", "ann"), ("order2", "ann")])
            >>> len(graph.transaction_graphs("id LIKE 'order%'"))
            2
        """
        return Collection(transactions.extract(self.data, transactional))

    def __repr__(self) -> str:
        return f"<bsp.{type(self).__name__}: {described(self.data)}>"

    def _repr_html_(self) -> str:
        with pl.Config(tbl_hide_dataframe_shape=True):
            own = self.data.head._repr_html_() if self.data.head.width else ""
        return caption(self) + own + preview(self.vertices.frame) + preview(self.edges.frame)


def described(data: GraphData) -> str:
    def naming(names: Iterable[str]) -> str:
        return f" ({', '.join(shown)})" if (shown := [x for x in names if x[:1] != HIDDEN]) else ""

    edge = "directed edge" if data.schema.directed else "undirected edge"
    return (
        f"{counted(data.num_vertices, 'vertex')}{naming(data.vertex_properties.columns)}, "
        f"{counted(data.num_edges, edge)}{naming(data.partial.edge_properties.columns)}"
    )


class Summary(Graph):
    """A graph with a vertex for each group, as `Graph.summarize` gives it.

    Example:
        >>> graph = bsp.from_edges([(1, 2), (2, 3)], {"id": [1, 2, 3], "age": [20, 30, 30]})
        >>> summary = graph.summarize("age")
        >>> summary.with_keys().edges.select("source_age", "target_age", "count").gather().rows()
        [(20, 30, 1), (30, 30, 1)]
        >>> summary.write("by_age/")
    """

    _is_summary = True

    def with_keys(self) -> Graph:
        """Copy the groups' keys onto the edges.

        Returns:
            A graph whose edges also have `source_KEY` and `target_KEY` for each key.
        """
        data = self.data.partial
        edges = updated(data.edge_properties, keys_at_ends(data))
        return Graph(guarded(data.with_properties(edges=edges)))

    def write(self, path: PathLike, *, indexes: bool = True) -> None:
        """Write the summary, with the keys on its edges.

        Args:
            path: A folder for `vertices.csv` and `edges.csv`, or `NAME.bsp`.
            indexes: As for `Graph.write`.
        """
        if not indexes:
            saved.require_indexed(path)
        with writing(self.data.comm, self.stats):
            export.write_pair(self.with_keys().data, path, build_indexes if indexes else None)


class Collection(AllAtOnce["Collection"]):
    """Graphs that each have an id and properties, and may share vertices and edges.

    It is kept as columns, however many graphs it has. `collection[id]` gives one graph, and a loop
    visits each. Every rank must make each call, except for `len` and printing.

    Example:
        >>> graph = bsp.from_edges([(1, 2), (2, 3), (5, 6), (8, 9)])
        >>> parts = graph.split(bsp.algorithms.components(graph)).aggregate({"size": "count"})
        >>> parts.map_heads(big="size > 2").sort_by("size").heads["big"].to_list()
        [False, False, True]
        >>> small, largest = parts.select("size = 2"), parts.top(1, "size")
        >>> len(small.union(largest)), len(small.intersect(largest)), len(parts.difference(small))
        (3, 0, 1)
        >>> len(parts.distinct("size")), len(parts.distinct_by_isomorphism())
        (2, 2)
        >>> small.apply(lambda part: part.reverse()).reduce().edges.gather().rows()
        [(6, 5), (9, 8)]
        >>> parts.write("parts.bsp")
    """

    def __getitem__(self, graph_id: int | str) -> Graph:
        return Graph(collections.one(self.data, graph_id))

    def __iter__(self) -> Iterator[Graph]:
        if len(self) > MOST_VISITED:
            raise InputError(
                f"{len(self):,} graphs are too many to visit one by one; the limit is "
                f"{MOST_VISITED:,}. Take fewer with select or top, or keep to aggregate, subgraph, "
                "the mappings and project, which work on all at once"
            )
        tight = Collection(CollectionData(self.data.heads, self.data.elements))
        return map(tight.__getitem__, self.heads.select("id").gather()["id"])

    def apply(self, function: Callable[[Graph], Graph]) -> "Collection":
        """Replace each graph by what a function makes of it.

        Args:
            function: From a graph to a graph. If it only filters, maps, projects, reverses and
                aggregates, it is called once for all the graphs. Any other is then called on each
                in turn, so it should have no side effect.

        Returns:
            A collection with the same ids.
        """
        try:
            every = function(EveryGraph(self.data, Graph))  # type: ignore[arg-type]
            if isinstance(every, EveryGraph):
                return Collection(every.collection)
        except OneByOne:
            pass
        results = {}
        for graph in self:
            result = Graph(arguments.graph(function(graph)))
            results[graph.properties["id"]] = result.with_properties(
                **graph.properties | result.properties
            )
        return collection(results) if results else self

    def reduce(self, function: str | Callable[[Graph, Graph], Graph] = "combine") -> Graph:
        """Make one graph from all, in their order.

        Args:
            function: `combine`, `overlap`, `exclude`, or a function from two graphs to one.

        Returns:
            That graph.
        """
        name = next((x for x in REDUCERS if function in (x, getattr(Graph, x))), None)
        if name is None and isinstance(function, str):
            raise unknown("way to reduce", function, REDUCERS)
        if name or not len(self) or isinstance(function, str):
            return Graph(collections.reduce(self.data, name or "combine"))
        return reduce(function, self)

    def __repr__(self) -> str:
        return f"<bsp.Collection: {counted(len(self), 'graph')} ({', '.join(self.heads.columns)})>"

    def _repr_html_(self) -> str:
        return caption(self) + preview(self.heads.frame)


@brief
def collection(graphs: Iterable[Graph] | Mapping[Any, Graph]) -> Collection:
    """Make a collection of some graphs. Every rank must call this.

    Args:
        graphs: A dict from ids to graphs, or a list. In a list, each graph's id is its own property
            `id`, or else its position.

    Returns:
        A collection in their order.

    Example:
        >>> old, new = bsp.from_edges([(1, 2)]), bsp.from_edges([(2, 3)])
        >>> graphs = bsp.collection({"old": old, "new": new})
        >>> graphs["new"].edges.gather().rows()
        [(2, 3)]
    """
    ids = list(graphs) if isinstance(graphs, Mapping) else None
    given = graphs.values() if isinstance(graphs, Mapping) else graphs
    return Collection(collections.collected([arguments.graph(x) for x in given], ids))
