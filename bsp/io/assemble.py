"""From batches of rows to a graph, with the user's options applied."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from bsp.graph import build, derive, weights
from bsp.graph.data import ORIGIN, GraphData, Schema
from bsp.io import kinds
from bsp.io.batch import Batch, Faults
from bsp.io.options import ReadOptions
from bsp.partition.comm import Comm


@dataclass
class Rows:
    """All that one rank has read."""

    schema: Schema
    edges: list[Batch] = field(default_factory=list)
    vertices: list[Batch] = field(default_factory=list)  # from a vertex table
    implied: list[Batch] = field(default_factory=list)  # vertices that a graph format mentions
    faults: Faults = field(default_factory=Faults)

    def settle_ids(self, comm: Comm) -> pl.DataType:
        return kinds.settle_ids(comm, self.edges, self.vertices + self.implied, self.faults)

    def settle_properties(self, comm: Comm, id_type: pl.DataType) -> tuple[pl.Schema, pl.Schema]:
        """Collective. Return the schemas of the edges and of the vertices."""
        schemas = []
        for batches, keys, names in (
            (self.edges, build.ENDS, self.schema.edge_columns),
            (self.vertices + self.implied, ("id",), self.schema.vertex_columns),
        ):
            properties = [name for name in names if name not in keys]
            dtypes = kinds.settle_properties(comm, batches, properties, self.faults)
            schemas.append(pl.Schema(dict.fromkeys(keys, id_type) | dtypes))
        return schemas[0], schemas[1]

    def graph(self, comm: Comm, edge_schema: pl.Schema, vertex_schema: pl.Schema) -> GraphData:
        """Collective. Uses up the edges."""
        traced = comm.total(any(_could_be_a_bad_weight(batch.table) for batch in self.edges))
        edges = [_table(batch, edge_schema, bool(traced)) for batch in self.edges]
        self.edges.clear()
        edges.append(
            pl.DataFrame(schema=dict(edge_schema) | ({ORIGIN: pl.Int64} if traced else {}))
        )
        vertices = [pl.DataFrame(schema=dict(vertex_schema) | {ORIGIN: pl.Int64})]
        vertices += [_table(batch, vertex_schema, True) for batch in self.vertices]
        no_origin = pl.lit(None, pl.Int64).alias(ORIGIN)
        vertices += [_table(b, vertex_schema, False).with_columns(no_origin) for b in self.implied]
        return build.from_ids(comm, self.schema, edges, pl.concat(vertices))


def _table(batch: Batch, schema: pl.Schema, traced: bool) -> pl.DataFrame:
    origins = [pl.Series(ORIGIN, batch.origins())] if traced else []
    return pl.DataFrame([batch.table[name] for name in schema] + origins)


def _could_be_a_bad_weight(table: pl.DataFrame) -> bool:
    return any(
        column.has_nulls()
        or column.dtype == pl.String
        or (column.dtype.is_float() and not column.is_finite().all())
        for column in table
        if column.name not in build.ENDS
    )


def apply_options(graph: GraphData, options: ReadOptions) -> GraphData:
    """Collective. Filters come first, so that rows which they drop need no weight."""
    if options.edges_where is not None:
        graph = derive.edges_where(graph, options.edges_where)
    if options.where is not None:
        graph = derive.vertices_where(graph, options.where)
    if options.weight is not None:
        graph = graph.with_schema(weight=weights.choose(graph, options.weight, True) or False)
    if (name := graph.schema.weight) and options.weight is not None:
        if options.skip_bad_rows:
            graph = _without_bad_weights(graph, name)
        weights.checked(graph, name, signed=True)
    if options.reverse:
        graph = derive.reverse(graph)
    if options.simple:
        name = name or next((c for c in graph.edge_properties.columns if c == "weight"), None)
        graph = derive.simple(
            graph, weights.as_numbers(graph.edge_properties[name]) if name else None
        )
    return graph


def _without_bad_weights(graph: GraphData, name: str) -> GraphData:
    usable = np.isfinite(weights.as_numbers(graph.edge_properties[name]))
    if not (rows := graph.comm.total(int((~usable).sum()))):
        return graph
    first = graph.edge_properties[ORIGIN].filter(~usable).min()
    first = min(origin for origin in graph.comm.gather(first) if origin is not None)
    graph.comm.warn(
        f"skipped {rows:,} bad row{'s' * (rows > 1)} whose {name} is not a number; "
        f"the first is {graph.schema.place(first)}"  # type: ignore[arg-type]
    )
    return derive.keep_edges(graph, usable)
