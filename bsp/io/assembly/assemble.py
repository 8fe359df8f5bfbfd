"""From batches of rows to a graph, with the user's options applied."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from bsp.graph import build, derive, rekey, weights
from bsp.graph.data import ORIGIN, GraphData, Schema
from bsp.io.assembly import column_types, ids
from bsp.io.assembly.batch import Batch, Faults
from bsp.io.options import ReadOptions
from bsp.kernels.text.interning import StringNumbering
from bsp.partition.exchange.placement import Partition
from bsp.partition.runtime.comm import Comm
from bsp.words import counted


@dataclass
class Rows:
    """All that one rank has read."""

    schema: Schema
    edges: list[Batch] = field(default_factory=list)
    vertices: list[Batch] = field(default_factory=list)  # from a vertex table
    implied: list[Batch] = field(default_factory=list)  # vertices that a graph format mentions
    faults: Faults = field(default_factory=Faults)
    dtypes: list[pl.Schema] = field(default_factory=list)  # of the edges and of the vertices

    def settle(self, comm: Comm, skip_bad_rows: bool | None) -> None:
        """Collective. Find the columns and their types, and stop at any bad row."""

        def names(batches: list[Batch], keys: tuple[str, ...]) -> tuple[str, ...]:
            mine = list(dict.fromkeys(name for batch in batches for name in batch.table.columns))
            every = sorted(comm.gather(mine), key=len, reverse=True)
            return tuple(dict.fromkeys(name for some in [*every, keys] for name in some))

        edges, vertices = names(self.edges, build.ENDS), names(self.vertices, ("id",))
        self.schema = replace(self.schema, edge_columns=edges, vertex_columns=vertices)
        self.settle_properties(comm, self.settle_ids(comm))
        self.faults.settle(comm, self.schema, skip_bad_rows)
        self.schema = self.schema.with_columns(vertices, edges)  # without the hidden ones

    def settle_ids(self, comm: Comm) -> pl.DataType:
        return ids.settle(comm, self.edges, self.vertices + self.implied, self.faults)

    def settle_properties(self, comm: Comm, id_type: pl.DataType) -> None:
        """Collective."""
        for batches, keys, names in (
            (self.edges, build.ENDS, self.schema.edge_columns),
            (self.vertices + self.implied, ("id",), self.schema.vertex_columns),
        ):
            properties = [name for name in names if name not in keys]
            dtypes = column_types.settle_properties(comm, batches, properties, self.faults)
            self.dtypes.append(pl.Schema(dict.fromkeys(keys, id_type) | dtypes))

    def edge_tables(
        self, traced: bool, strings: StringNumbering | None = None
    ) -> list[pl.DataFrame]:
        """Uses up the edges. If `traced`, they have the column ORIGIN.

        Ends that `strings` numbers stay numbers.
        """
        edges = [_table(batch, self.dtypes[0], traced, strings) for batch in self.edges]
        self.edges.clear()
        empty = pl.DataFrame(schema=dict(self.dtypes[0]) | ({ORIGIN: pl.Int64} if traced else {}))
        return [*edges, empty]

    def vertex_table(self) -> pl.DataFrame:
        schema, no_origin = self.dtypes[1], pl.lit(None, pl.Int64).alias(ORIGIN)
        vertices = [pl.DataFrame(schema=dict(schema) | {ORIGIN: pl.Int64})]
        vertices += [_table(batch, schema, True) for batch in self.vertices]
        vertices += [_table(b, schema, False).with_columns(no_origin) for b in self.implied]
        return pl.concat(vertices)

    def graph(self, comm: Comm, by: Partition | None = None) -> GraphData:
        """Collective. Uses up the edges."""
        traced = comm.total(any(_could_be_a_bad_weight(batch.table) for batch in self.edges))
        strings = next((batch.strings for batch in self.edges if batch.strings is not None), None)
        edges = self.edge_tables(traced > 0, strings)
        return build.from_ids(comm, self.schema, edges, self.vertex_table(), by, strings)


def _table(
    batch: Batch, schema: pl.Schema, traced: bool, strings: StringNumbering | None = None
) -> pl.DataFrame:
    origins = [pl.Series(ORIGIN, batch.origins())] if traced else []
    column = batch.table.get_column if batch.strings is strings else batch.column
    return pl.DataFrame([column(name) for name in schema] + origins)


def _could_be_a_bad_weight(table: pl.DataFrame) -> bool:
    return any(
        column.has_nulls()
        or column.dtype == pl.String
        or (column.dtype.is_float() and not column.alias("").is_finite().all())
        for column in table
        if column.name not in build.ENDS
    )


def apply_options(graph: GraphData, options: ReadOptions) -> GraphData:
    """Collective. Filters come first, so that rows which they drop need no weight."""
    as_read = graph.stored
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
        weights.checked(graph, name, signed=True)
    if options.reverse:
        graph = derive.reverse(graph)
    if options.simple:
        name = name or weights.usual_length(graph)
        graph = derive.simple(
            graph, weights.as_numbers(graph.edge_properties[name]) if name else None
        )
    present = graph.ids.placement.partition
    if (by := options.partition or present) != present or graph.stored is not as_read:
        graph = rekey.repartitioned(graph, by)
    return graph


def _without_bad_weights(graph: GraphData, name: str) -> GraphData:
    usable = np.isfinite(weights.as_numbers(graph.edge_properties[name]))
    if not (rows := graph.comm.total(int((~usable).sum()))):
        return graph
    message = f"skipped {counted(rows, 'bad row')} whose {name} is not a number"
    if ORIGIN in graph.edge_properties.schema:
        first = graph.comm.bounds([graph.edge_properties[ORIGIN].filter(~usable)])[0]
        message += f"; the first is {graph.schema.place(first)}"
    graph.comm.warn(message)
    return derive.restricted(graph, edges=usable)
