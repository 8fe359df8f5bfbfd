"""Naming the vertices of a graph file by one of their properties. Every function is collective."""

from contextlib import suppress

import polars as pl

from bsp.errors import InputError
from bsp.graph import frames
from bsp.graph.data import ORIGIN, GraphData, Schema
from bsp.io.assembly.assemble import GraphRows
from bsp.io.assembly.batch import Batch
from bsp.io.options import ReadOptions
from bsp.tables.columns import find, unused, updated, without


def settled(graph: GraphData, options: ReadOptions, labels: str = "") -> GraphData:
    """By `--id`; or by the format's `labels`, if the file's ids only count its nodes."""
    if options.id is not None:
        name = find(options.id, graph.schema.vertex_columns)
        try:
            return graph if name == "id" else _named_by(graph, name)
        except InputError as error:
            raise InputError(
                f"{name} cannot be the id, since some node has none, or shares it"
            ) from error
    if labels and labels in graph.vertex_properties.schema and _are_replaceable(graph, labels):
        with suppress(InputError):  # two nodes have one label
            return _named_by(graph, labels)
    return graph


def _are_replaceable(graph: GraphData, name: str) -> bool:
    ids, labels = graph.vertex_column("id"), graph.vertex_properties[name]
    if not ids.dtype.is_integer():
        return False
    low, high = graph.comm.bounds([ids])
    differ = (labels.cast(pl.String) != ids.cast(pl.String)).any()
    lacking, differing = graph.comm.totals([labels.null_count(), differ])
    return low in (0, 1) and high - low + 1 == graph.num_vertices and differing > 0 and not lacking


def _named_by(graph: GraphData, name: str) -> GraphData:
    graph = graph.partial
    comm, properties, edges = graph.comm, graph.vertex_properties, frames.edges(graph)
    names = properties[name].cast(pl.String)
    numbers = names.cast(pl.Int64, strict=False)
    names = names if comm.total(not numbers.cast(pl.String).equals(names)) else numbers
    sources, targets = (end.read() for end in frames.at_ends(graph, edges, names))
    old = graph.vertex_column("id").alias(unused("original_id", properties.columns))
    tables = (
        updated(without(edges.table(), ORIGIN), [sources.alias("source"), targets.alias("target")]),
        pl.DataFrame([names.alias("id"), *without(properties, name), old]),
    )
    first = sum(comm.gather(len(names))[: comm.rank]) + 1
    schema = Schema(graph.schema.directed, places=("vertex",))
    links, nodes = (Batch(table, 0, first, typed=True) for table in tables)
    rows = GraphRows(schema, [links], [nodes])
    rows.settle(comm, None)
    return rows.graph(comm).with_properties(head=graph.head)
