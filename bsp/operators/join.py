"""Joining a table onto the vertices. Every function is collective."""

import polars as pl

from bsp.errors import InputError, unknown
from bsp.graph import derive
from bsp.graph.data import GraphData
from bsp.kernels.primitives.ids import MISSING
from bsp.kernels.types import Array
from bsp.tables.columns import Column, common_type, nameless, padded, updated, visible

HOWS = ("left", "inner", "update")


def rows_for(graph: GraphData, table: GraphData, on: Column) -> tuple[pl.DataFrame, Array]:
    """For each own vertex, the properties of the table's vertex whose id is its value of `on`."""
    if on == "id" and table.ids == graph.ids:
        if not graph.comm.total(table.keys is not graph.keys):
            return table.vertex_properties, graph.keys == graph.keys
        rows = table.local_numbers(graph.keys)
        return padded(table.vertex_properties, rows, rows != MISSING), rows != MISSING
    return table.rows_of(nameless(graph.vertex_column(on)), table.vertex_properties)


def named(table: GraphData, name: str) -> GraphData:
    """With its first property called `name`, and each other one NAME_PROPERTY. Not collective."""
    if name == "id" or not (properties := visible(table.vertex_properties)).width:
        raise InputError(
            f"cannot join {name!r}: it needs a table of ids and values, and a free name"
        )
    names = [name, *(f"{name}_{other}" for other in properties.columns[1:])]
    return table.with_properties(pl.DataFrame(dict(zip(names, properties, strict=True))))


def join(graph: GraphData, table: GraphData, on: Column, how: str) -> GraphData:
    """`table` has a vertex for each of its rows."""
    if how not in HOWS:
        raise unknown("kind of join", how, HOWS)
    old = graph.vertex_properties
    taken = [name for name in table.vertex_properties.columns if name in old.schema]
    if taken and how != "update":
        raise InputError(
            f"the vertices have a column {taken[0]!r} already. Give the new one another name, as "
            "in join(name=result), or replace the old values with how='update'"
        )
    rows, known = rows_for(graph, table, on)
    if table.num_vertices and graph.num_vertices and not graph.comm.total(bool(known.any())):
        graph.comm.warn(f"no row of the table matches a vertex's {on}")
    for name in taken:
        dtype = common_type(name, [old.schema[name], rows.schema[name]])
        kept = rows[name].cast(dtype).zip_with(pl.Series(known), old[name].cast(dtype))
        rows = updated(rows, [kept])
    graph = graph.with_properties(updated(old, rows))
    return derive.restricted(graph, known) if how == "inner" else graph
