"""From batches of rows to a graph, with the user's options applied."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from bsp.graph import build, derive, rekey, weights
from bsp.graph.data import ORIGIN, GraphData, Schema
from bsp.io.assembly import column_types, ids
from bsp.io.assembly.batch import Batch, Faults, cut
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import PASSED_OVER
from bsp.kernels import threads
from bsp.partition.exchange.placement import Choice
from bsp.partition.exchange.strings import Interner
from bsp.partition.runtime.comm import Comm
from bsp.words import counted


@dataclass
class GraphRows:
    """All that one rank has read. Every method that takes a `Comm` is collective."""

    schema: Schema
    edges: list[Batch] = field(default_factory=list)
    vertices: list[Batch] = field(default_factory=list)  # from a vertex table
    implied: list[Batch] = field(default_factory=list)  # vertices that a graph format mentions
    faults: Faults = field(default_factory=Faults)
    dtypes: list[pl.Schema] = field(default_factory=list)  # of the edges and of the vertices
    narrowed: set[str] = field(default_factory=set)  # properties of the edges, to become Int64

    def settle(self, comm: Comm, skip_bad_rows: bool | None) -> None:
        """Find the columns and their types, and stop at any bad row."""
        self.edges, self.vertices = cut(self.edges), cut(self.vertices)
        edges = union([*columns_of(comm, self.edges), build.ENDS])
        vertices = union([*columns_of(comm, self.vertices), ["id"]])
        self.settle_properties(comm, self.settle_ids(comm), edges, vertices)
        self.faults.settle(comm, self.schema, skip_bad_rows)

    def settle_ids(self, comm: Comm) -> pl.DataType:
        return ids.settle(comm, self.edges, self.vertices + self.implied, self.faults)

    def settle_properties(
        self, comm: Comm, id_type: pl.DataType, edges: Sequence[str], vertices: Sequence[str]
    ) -> None:
        """Given the names of all columns."""
        for batches, keys, names, narrowed in (
            (self.edges, build.ENDS, edges, self.narrowed),
            (self.vertices + self.implied, ("id",), vertices, None),
        ):
            properties = [name for name in names if name not in keys]
            dtypes = column_types.settle_properties(
                comm, batches, properties, self.faults, narrowed
            )
            self.dtypes.append(pl.Schema(dict.fromkeys(keys, id_type) | dtypes))
        self.schema = replace(self.schema, edge_columns=(*edges,), vertex_columns=(*vertices,))
        self.schema = self.schema.with_columns(vertices, edges)  # without the hidden ones

    def edge_tables(self, traced: bool, interner: Interner | None = None) -> list[pl.DataFrame]:
        """Uses up the edges. If `traced`, they have ORIGIN. The interner's numbers stay numbers."""
        edges = threads.each(lambda x: _table(x, self.dtypes[0], traced, interner), self.edges)
        self.edges.clear()
        empty = pl.DataFrame(schema=dict(self.dtypes[0]) | ({ORIGIN: pl.Int64} if traced else {}))
        return [*edges, empty]

    def edge_table(self) -> pl.DataFrame:
        """Uses up the edges. They have ORIGIN."""
        table = pl.concat(self.edge_tables(traced=True))
        return pl.DataFrame([x.cast(pl.Int64) if x.name in self.narrowed else x for x in table])

    def vertex_table(self) -> pl.DataFrame:
        schema = self.dtypes[1]
        vertices = [pl.DataFrame(schema=dict(schema) | {ORIGIN: pl.Int64})]
        vertices += threads.each(lambda x: _table(x, schema, True), self.vertices)
        vertices += threads.each(lambda x: build.unlisted(_table(x, schema, False)), self.implied)
        return pl.concat(vertices)

    def graph(self, comm: Comm, by: Choice | None = None) -> GraphData:
        """Uses up the edges."""
        traced = comm.total(any(threads.each(_could_have_a_bad_weight, self.edges)))
        interner = next((x.interner for x in self.edges if x.interner is not None), None)
        edges = self.edge_tables(traced > 0, interner)
        return build.from_ids(
            comm, self.schema, edges, self.vertex_table(), by, interner, self.narrowed
        )


def columns_of(comm: Comm, batches: Sequence[Batch]) -> list[tuple[str, ...]]:
    """Collective. The names of each rank's columns, the longest list first."""
    found = comm.gather(union([batch.table.columns for batch in batches]))
    return sorted(set(found), key=lambda names: (-len(names), names))


def union(names: Sequence[Sequence[str]]) -> tuple[str, ...]:
    every = dict.fromkeys(name for some in names for name in some)
    return tuple(name for name in every if not name.startswith(PASSED_OVER))


def _table(
    batch: Batch, schema: pl.Schema, traced: bool, interner: Interner | None = None
) -> pl.DataFrame:
    origins = [pl.Series(ORIGIN, batch.origins())] if traced else []
    column = batch.table.get_column if batch.interner is interner else batch.column
    return pl.DataFrame([column(name) for name in schema] + origins)


def _could_have_a_bad_weight(batch: Batch) -> bool:
    return any(
        column.has_nulls()
        or column.dtype == pl.String
        or (column.dtype.is_float() and not column.alias("").is_finite().all())
        for column in batch.table
        if column.name not in build.ENDS
    )


def apply_options(graph: GraphData, options: ReadOptions) -> GraphData:
    """Collective. Filters come first, so that rows which they drop need no weight."""
    as_read = graph.partial.stored
    if filters := derive.filters(edges=options.edges_where) + derive.filters(options.where):
        graph = derive.subgraph(graph, filters)
    if options.map:
        graph = derive.mapped(graph, "vertices", options.map, keeps_others=True)
    if options.edges_map:
        graph = derive.mapped(graph, "edges", options.edges_map, keeps_others=True)
    if options.weight is not None:
        graph = graph.with_schema(weight=weights.choose(graph, options.weight, True) or False)
    if (name := graph.schema.weight) and options.weight is not None:
        if options.skip_bad_rows:
            graph = _without_bad_weights(graph, name)
        weights.checked(graph.partial, name, signed=True)
    if options.reverse:
        graph = derive.reverse(graph)
    if options.simple:
        name = name or weights.usual_length(graph)
        lengths = weights.as_numbers(graph.partial.edge_properties[name]) if name else None
        graph = derive.simple(graph.partial, lengths)
    present = graph.ids.placement.partition
    if (by := options.partition or present) != present or graph.partial.stored is not as_read:
        graph = rekey.repartitioned(graph, by)
    return graph


def _without_bad_weights(graph: GraphData, name: str) -> GraphData:
    properties = graph.partial.edge_properties
    usable = np.isfinite(weights.as_numbers(properties[name]))
    if not (rows := graph.comm.total(int((~usable).sum()))):
        return graph
    message = f"skipped {counted(rows, 'bad row')} whose {name} is not a number"
    if ORIGIN in properties.schema:
        first = graph.comm.bounds([properties[ORIGIN].filter(~usable)])[0]
        message += f"; the first is {graph.schema.place(first)}"
    graph.comm.warn(message)
    return derive.restricted(graph.partial, edges=usable)
