"""The graphs and the collections that users hold. Each gives the other, so they share a file.

A method states its arguments and calls an operator.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import polars as pl

from bsp import algorithms
from bsp.api import arguments
from bsp.api.cube import Cube
from bsp.api.lazy import Chainable
from bsp.engine.program import Output
from bsp.engine.result import Result
from bsp.engine.stats import Meter, Stats, writing
from bsp.engine.table import Table, caption, preview
from bsp.errors import InputError, unknown
from bsp.graph import derive, frames, rekey, sizing
from bsp.graph.collection import CollectionData
from bsp.graph.data import Direction, GraphData, Weight
from bsp.graph.info import info
from bsp.io import interchange
from bsp.io.in_memory import collected
from bsp.io.output import export
from bsp.kernels.types import Array
from bsp.operators import collections, join, neighbors, parallel_edges, sets, transactions
from bsp.operators.cubes import build as cubes
from bsp.operators.every import EveryGraph, OneByOne
from bsp.operators.patterns import isomorphism
from bsp.operators.summarize import Columns, keys_at_ends, summarize
from bsp.partition.exchange.placement import Partition
from bsp.storage.paths import PathLike
from bsp.tables.columns import HIDDEN, Column, listed, updated
from bsp.tables.evaluate import settled
from bsp.tables.expressions import Expression, Expressions
from bsp.tables.measures import Aggregates
from bsp.words import counted

MOST_VISITED = 10_000  # graphs of a collection that a function is called on, one by one
REDUCERS = ("combine", "overlap", "exclude")


class Graph(Chainable):
    """An immutable multigraph with properties, spread over the ranks.

    Make one with `bsp.read`, `bsp.from_edges` or `bsp.generate`. Every method is collective.
    Printing it and reading its attributes are not. Expressions are Polars', or SQL text.
    """

    def __init__(self, data: GraphData, stats: Stats | None = None) -> None:
        self.data = data
        self.stats = stats or Meter(data).stats("load")

    @property
    def num_vertices(self) -> int:
        return self.data.num_vertices

    @property
    def num_edges(self) -> int:
        """An undirected edge counts once."""
        return self.data.num_edges

    @property
    def directed(self) -> bool:
        return self.data.schema.directed

    @property
    def properties(self) -> dict[str, Any]:
        """The graph's own properties, such as its `label` and its aggregates."""
        return self.data.head.row(0, named=True) if self.data.head.width else {}

    @property
    def vertices(self) -> Table:
        """`id` and the vertex properties."""
        return Table(frames.vertices(self.data))

    @property
    def edges(self) -> Table:
        """`source`, `target` and the edge properties."""
        return Table(frames.edges(self.data))

    @property
    def triplets(self) -> Table:
        """The edges, with `source.NAME` and `target.NAME` for each vertex property."""
        return Table(frames.triplets(self.data))

    def subgraph(
        self, vertices: Expression | None = None, edges: Expression | None = None
    ) -> "Graph":
        """The vertices that pass, and of the edges among them those whose triplets pass."""
        return self._filtered(derive.filters(vertices, edges))

    def _filtered(self, filters: Sequence[derive.Filter]) -> "Graph":
        return Graph(derive.subgraph(self.data, filters))

    def map_vertices(self, *expressions: Expressions, **named: Any) -> "Graph":
        """With these vertex properties too, each in place of any that has its name."""
        return Graph(derive.mapped(self.data, "vertices", [*expressions, named], True))

    def map_edges(self, *expressions: Expressions, **named: Any) -> "Graph":
        """The same for edges. The expressions see the triplets."""
        return Graph(derive.mapped(self.data, "edges", [*expressions, named], True))

    map_triplets = map_edges

    def project(self, vertices: Expressions = None, edges: Expressions = None) -> "Graph":
        """With only these properties, beside the ids and labels. None keeps all, and [] none."""
        data = self.data
        if vertices is not None:
            data = derive.mapped(data, "vertices", vertices, False)
        if edges is not None:
            mapped = derive.mapped(self.data, "edges", edges, False)
            data = data.with_properties(edges=mapped.edge_properties)
        return Graph(data)

    def reverse(self) -> "Graph":
        """With the edges turned round."""
        return Graph(derive.reverse(self.data))

    def as_undirected(self) -> "Graph":
        """With each edge running both ways."""
        return Graph(self.data.with_schema(directed=False))

    def drop_loops(self) -> "Graph":
        return Graph(parallel_edges.drop_loops(self.data))

    def merge_edges(self, *aggregates: Expressions, **named: Any) -> "Graph":
        """With one edge for each pair of ends, whose properties are these aggregates of the
        parallel edges; by default their `count`."""
        return Graph(parallel_edges.merge(self.data, [*aggregates, named]))

    def with_edge_ids(self) -> "Graph":
        """With the edge property `id`, which numbers the sorted edges from 0."""
        return Graph(parallel_edges.with_ids(self.data))

    def sample(self, vertices: float = 1.0, edges: float = 1.0, *, seed: int = 0) -> "Graph":
        """Each vertex stays with the first chance, and each edge among those with the second."""
        return Graph(parallel_edges.sample(self.data, vertices, edges, seed))

    def join(
        self, table: Any = None, /, *, on: Column = "id", how: str = "left", **named: Any
    ) -> "Graph":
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
        return Graph(data)

    def add_vertices(self, vertices: Any, **options: Any) -> "Graph":
        """With more vertices, from ids, a table or a file. One that exists keeps its values, and
        takes the new ones where it has none. The options are those of `bsp.read`."""
        return self._added([self._vertex_part(vertices, **options)])

    def add_edges(self, edges: Any, **options: Any) -> "Graph":
        """With more edges, from rows, a table or a file. New ends become vertices."""
        return self._added([self._edge_part(edges, **options)])

    def _vertex_part(self, vertices: Any, **options: Any) -> GraphData:
        _refuse(options, "vertices", ("edges", "edges_where", "edges_map", "partition"))
        return arguments.part(self.data, vertices=vertices, **options)

    def _edge_part(self, edges: Any, **options: Any) -> GraphData:
        _refuse(options, "edges", ("vertices", "partition"))
        return arguments.part(self.data, edges=edges, **options)

    def _added(self, parts: Sequence[GraphData]) -> "Graph":
        return Graph(sets.concatenated([self.data, *parts]))

    def remove_vertices(self, vertices: Any, **options: Any) -> "Graph":
        """Without these vertices and their edges. Ids that it lacks are passed over."""
        if any(options.get(x) is not None for x in ("where", "map", "edges_where", "edges_map")):
            return Graph(sets.exclude(self.data, self._vertex_part(vertices, **options)))
        return Graph(sets.exclude(self.data, arguments.ids(self.data, vertices, **options)))

    def remove_edges(self, edges: Any, **options: Any) -> "Graph":
        """Without any edge between these pairs of ends."""
        pairs = self._edge_part(edges, **options)
        return Graph(sets.without_edges(self.data, pairs))

    def mask(self, other: "Graph") -> "Graph":
        """The vertices and edges that the other has too, with this graph's properties."""
        return Graph(sets.mask(self.data, arguments.graph(other)))

    def combine(self, other: "Graph") -> "Graph":
        """The union. Where both have a value for a property, this graph's stays."""
        return Graph(sets.combine([self.data, arguments.graph(other)]))

    def overlap(self, other: "Graph") -> "Graph":
        """The intersection, with this graph's properties."""
        return Graph(sets.overlap(self.data, arguments.graph(other)))

    def exclude(self, other: "Graph") -> "Graph":
        """Without the other's vertices and their edges."""
        return Graph(sets.exclude(self.data, arguments.graph(other)))

    def aggregate(self, vertices: Expressions = None, edges: Expressions = None) -> "Graph":
        """With aggregates of the vertices and of the triplets among its `properties`."""
        return Graph(collections.aggregate_one(self.data, vertices, edges))

    def with_properties(self, **values: Any) -> "Graph":
        """With these values among its own `properties`."""
        head = updated(self.data.head, (settled(pl.Series(x, [y])) for x, y in values.items()))
        return Graph(self.data.with_properties(head=head))

    def degrees(self, *, weight: Weight = None) -> Result:
        """`degree`, and on a directed graph `in_degree` and `out_degree`."""
        return algorithms.degrees(self, weight=weight)

    def collect_neighbors(self, direction: Direction = "out", properties: Columns = None) -> Result:
        """`neighbors`: a sorted list with the far end of each edge, `out`, `in` or `both`. With
        `properties`, each is a struct of its id and those."""
        return self._result(
            "neighbors", lambda: [neighbors.neighbors(self.data, direction, properties)]
        )

    def collect_edges(self, direction: Direction = "out") -> Result:
        """`edges`: a sorted list with a struct for each edge, `out`, `in` or `both`."""
        return self._result("edges", lambda: [neighbors.incident_edges(self.data, direction)])

    def aggregate_messages(
        self,
        combine: str | Iterable[str] = "sum",
        *,
        to_target: Any = None,
        to_source: Any = None,
        where: Expression | None = None,
    ) -> Result:
        """Send a value along each edge, and combine those that reach each vertex.

        Args:
            combine: `sum`, `mean`, `min`, `max` or `count`, or several. Each gives a column.
            to_target: An expression on the triplets. A null is not sent.
            to_source: The same, for the other way. An undirected edge is seen from both ends.
            where: Only the triplets that pass send.
        """
        given = list(map(str, listed(combine))), to_target, to_source, where
        return self._result("messages", lambda: neighbors.aggregate_messages(self.data, *given))

    def _result(self, job: str, compute: Callable[[], list[pl.Series]]) -> Result:
        meter = Meter(self.data)
        with meter.timing("compute"):
            columns = compute()
        return Result(self.data, Output(columns), meter.stats(job, supersteps=1))

    def split(self, by: Any) -> "Collection":
        """A collection with a graph for each value of a vertex expression, or of a result. Its id
        is that value. A vertex with a null is in no graph, and one with a list in several."""
        return Collection(collections.split(self.data, arguments.vertex_values(self.data, by)))

    def to_networkx(self) -> Any:
        """The whole graph on every rank; a multigraph if it has parallel edges."""
        return interchange.to_networkx(self.data)

    def to_scipy(self, weight: Weight = None) -> Any:
        """The adjacency matrix in CSR form, on every rank, with the rows in the order of the ids.

        Parallel edges add up. The weight is chosen as for shortest paths.
        """
        return interchange.to_scipy(self.data, weight)

    def to_numpy(self, weight: Weight = None) -> Array:
        """`to_scipy`, as a dense array."""
        return interchange.to_numpy(self.data, weight)

    def info(self, ranks: int | None = None) -> dict[str, Any]:
        """What `bsp info --json` prints: counts, and how the graph would lie on so many ranks."""
        planned = self.data.comm.size if ranks is None else ranks
        partitions = sizing.partitions(self.data, planned)
        return info(self.data) | {"ranks": planned, "partitions": partitions}

    def repartition(self, by: Partition) -> "Graph":
        """The same graph, spread by `hash`, or by the `range`s of ids that balance its edges."""
        return Graph(rekey.repartitioned(self.data, by))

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

    def match(
        self, pattern: str, *, distinct_vertices: bool = False, distinct_edges: bool = True
    ) -> Table:
        """A row for each match of a Cypher-style pattern: the id of each named vertex, then
        `VARIABLE.NAME` for each property; or else what the pattern says to RETURN."""
        from bsp.operators.patterns import match

        return Table(match.table(self.data, pattern, (distinct_vertices, distinct_edges)))

    def count_matches(
        self, pattern: str, *, distinct_vertices: bool = False, distinct_edges: bool = True
    ) -> int:
        """How many there are, in bounded memory."""
        from bsp.operators.patterns import match

        return match.count(self.data, pattern, (distinct_vertices, distinct_edges))

    def match_graphs(
        self, pattern: str, *, distinct_vertices: bool = False, distinct_edges: bool = True
    ) -> "Collection":
        """A logical graph for each match."""
        from bsp.operators.patterns import match

        return Collection(match.graphs(self.data, pattern, (distinct_vertices, distinct_edges)))

    def is_isomorphic(
        self, other: "Graph", *, vertices_by: Columns = None, edges_by: Columns = None
    ) -> bool:
        """Whether the two are the same but for their ids. Both are gathered on one rank.

        Args:
            vertices_by: The properties that must agree; by default any `label`.
            edges_by: The same for edges.
        """
        return isomorphism.are_isomorphic(self.data, arguments.graph(other), vertices_by, edges_by)

    def transaction_graphs(self, transactional: Expression = "superType = 'T'") -> "Collection":
        """A graph for each weak component of the transactional vertices, with the edges that leave
        them, and the master data that those reach."""
        return Collection(transactions.extract(self.data, transactional))

    def write(self, path: PathLike) -> None:
        """Write the edges in the format of the extension, and beside them a vertex table if
        vertices have properties or lack edges. `.bsp`, `.graphml`, `.gexf` and `.gradoop` hold
        both.
        """
        with writing(self.data.comm, self.stats):
            export.write_graph(self.data, path)

    def __repr__(self) -> str:
        return f"<bsp.{type(self).__name__}: {described(self.data)}>"

    def _repr_html_(self) -> str:
        with pl.Config(tbl_hide_dataframe_shape=True):
            own = self.data.head._repr_html_() if self.data.head.width else ""
        return caption(self) + own + preview(self.vertices.frame) + preview(self.edges.frame)


def _refuse(options: dict[str, Any], rows: str, names: Iterable[str]) -> None:
    if given := [name for name in names if options.get(name) is not None]:
        raise InputError(f"{given[0]}= does not apply when {rows} are added or removed")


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


class Collection(Chainable):
    """Logical graphs, each with an id and properties, which may share vertices and edges.

    It is kept as columns, however many graphs it has. Every method is collective, except `len`
    and printing.
    """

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

    def aggregate(self, vertices: Expressions = None, edges: Expressions = None) -> "Collection":
        """With aggregates of each graph's vertices and triplets among its properties."""
        return Collection(collections.aggregate(self.data, vertices, edges))

    def map_heads(self, *expressions: Expressions, **named: Any) -> "Collection":
        """With further properties of each graph, computed from those that it has."""
        heads = derive.mapped(self.data.heads, "vertices", [*expressions, named], True)
        return Collection(replace(self.data, heads=heads))

    def select(self, predicate: Expression) -> "Collection":
        """The graphs whose properties pass."""
        return Collection(collections.select(self.data, predicate))

    def distinct(self, *by: Expressions) -> "Collection":
        """The first of the graphs that agree in these properties, or else in all their elements."""
        return Collection(collections.distinct(self.data, list(by)))

    def distinct_by_isomorphism(
        self, *, vertices_by: Columns = None, edges_by: Columns = None
    ) -> "Collection":
        """The first of the graphs that are isomorphic, as for `Graph.is_isomorphic`."""
        return Collection(isomorphism.distinct(self.data, vertices_by, edges_by))

    def frequent_subgraphs(
        self,
        threshold: float,
        *,
        max_edges: int | None = None,
        vertex_label: Column | None = None,
        edge_label: Column | None = None,
    ) -> "Collection":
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
        return Collection(mining.frequent(self.data, threshold, max_edges, labels))

    def sort_by(self, *by: Expressions, descending: bool | Sequence[bool] = False) -> "Collection":
        """In the order of these properties. Equal graphs keep theirs, and nulls come last."""
        return Collection(collections.sort_by(self.data, list(by), descending))

    def top(self, count: int, by: Expressions = None) -> "Collection":
        """The first graphs; with `by`, those with its largest values."""
        ordered = self if by is None else self.sort_by(by, descending=True)
        return Collection(collections.top(ordered.data, count))

    def union(self, other: "Collection") -> "Collection":
        """The graphs of both, in the order of their ids. Of two with one id, this one's stays."""
        return Collection(collections.union([self.data, _data(other)]))

    def intersect(self, other: "Collection") -> "Collection":
        """The graphs whose ids the other has too."""
        return Collection(self.data.with_heads(collections.shared_heads(self.data, _data(other))))

    def difference(self, other: "Collection") -> "Collection":
        """The graphs whose ids the other lacks."""
        return Collection(self.data.with_heads(~collections.shared_heads(self.data, _data(other))))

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

    def write(self, path: PathLike) -> None:
        """Write `NAME.bsp` or `NAME.gradoop`, which `bsp.read_collection` opens."""
        export.write_collection(self.data, path)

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


def _data(given: Any) -> CollectionData:
    if not isinstance(given := collected(given), Collection):
        raise InputError(f"this takes a bsp.Collection, not {type(given).__name__}")
    return given.data
