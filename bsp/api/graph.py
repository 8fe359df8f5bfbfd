"""The graphs and the collections that users hold. Each gives the other, so they share a file.

Only the methods that lead from one kind to another are here. `methods/` has the rest.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from typing import Any

import polars as pl

from bsp.api import arguments
from bsp.api.cube import Cube
from bsp.api.methods.changes import Changes
from bsp.api.methods.collection import AllAtOnce
from bsp.api.methods.contents import Contents
from bsp.api.methods.mappings import Mappings
from bsp.api.methods.neighbors import Neighbors
from bsp.api.methods.parts import Parts
from bsp.api.methods.patterns import Patterns
from bsp.engine.stats import writing
from bsp.engine.table import caption, preview
from bsp.errors import InputError, unknown
from bsp.graph.collection import CollectionData
from bsp.graph.data import GraphData
from bsp.io.output import export
from bsp.operators import collections, transactions
from bsp.operators.cubes import build as cubes
from bsp.operators.every import EveryGraph, OneByOne
from bsp.operators.summarize import Columns, keys_at_ends, summarize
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
):
    """An immutable multigraph with properties, spread over the ranks.

    Make one with `bsp.read`, `bsp.from_edges` or `bsp.generate`. Every method is collective.
    Printing it and reading its attributes are not. Expressions are Polars', or SQL text.
    """

    def _graph(self, data: GraphData) -> "Graph":
        return Graph(data)

    def split(self, by: Any) -> "Collection":
        """A collection with a graph for each value of a vertex expression, or of a result. Its id
        is that value. A vertex with a null is in no graph, and one with a list in several."""
        return Collection(collections.split(self.data, arguments.vertex_values(self.data, by)))

    def summarize(
        self,
        by: Columns = None,
        *,
        edges_by: Columns = None,
        vertex_agg: Aggregates = None,
        edge_agg: Aggregates = None,
    ) -> "Summary":
        """Group the vertices by properties, and the edges by their ends' groups.

        Args:
            by: Vertex columns. Nulls form a group. With none, all vertices form one.
            edges_by: Edge columns that divide the edges between two groups further.
            vertex_agg: Aggregates beside `count`, each `count|sum|min|max|mean:COLUMN`.
            edge_agg: The same for edges.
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
        """A summary for each choice of the dimensions `by`, with aggregates as for `summarize`.

        Args:
            cuboids: The choices to compute now, beside the finest; by default all.
            counted: The vertices to count, where some belong to a cube that it will be merged with.
        """
        aggregates = {"vertices": vertex_agg, "edges": edge_agg}
        return Cube(cubes.build(self.data, by, aggregates, cuboids, counted), Summary)

    def match_graphs(
        self, pattern: str, *, distinct_vertices: bool = False, distinct_edges: bool = True
    ) -> "Collection":
        """A logical graph for each match."""
        from bsp.operators.patterns import match

        return Collection(match.graphs(self.data, pattern, (distinct_vertices, distinct_edges)))

    def transaction_graphs(self, transactional: Expression = "superType = 'T'") -> "Collection":
        """A graph for each weak component of the transactional vertices, with the edges that leave
        them, and the master data that those reach."""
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
        f"{counted(data.num_edges, edge)}{naming(data.edge_properties.columns)}"
    )


class Summary(Graph):
    """A graph of groups."""

    def with_keys(self) -> Graph:
        """With its groups' keys on each edge too, as `source_KEY` and `target_KEY`."""
        edges = updated(self.data.edge_properties, keys_at_ends(self.data))
        return Graph(self.data.with_properties(edges=edges))

    def write(self, path: PathLike) -> None:
        """Write `with_keys()` as a folder of `vertices.csv` and `edges.csv`, or as `NAME.bsp`."""
        with writing(self.data.comm, self.stats):
            export.write_pair(self.with_keys().data, path)


class Collection(AllAtOnce["Collection"]):
    """Logical graphs, each with an id and properties, which may share vertices and edges.

    It is kept as columns, however many graphs it has. Every method is collective, except `len`
    and printing.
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
        """What the function makes of each graph, under the same id.

        A function that only filters, maps, projects, reverses and aggregates is called once, for
        all the graphs. Any other is then called on each in turn, so it should have no side effect.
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
        """One graph from all, in their order: by `combine`, `overlap`, `exclude` or a function."""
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


def collection(graphs: Iterable[Graph] | Mapping[Any, Graph]) -> Collection:
    """Collective. A collection of some graphs, in their order.

    Their ids are the keys of a dict; else each graph's own property `id`; else its position.
    """
    ids = list(graphs) if isinstance(graphs, Mapping) else None
    given = graphs.values() if isinstance(graphs, Mapping) else graphs
    return Collection(collections.collected([arguments.graph(x) for x in given], ids))
