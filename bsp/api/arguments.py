"""From the tables, files and results that users pass to a graph's methods. All are collective."""

import os
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from bsp.engine.result import Result
from bsp.engine.table import Table
from bsp.errors import InputError, unknown
from bsp.graph import build, frames
from bsp.graph.data import ORIGIN, GraphData, Schema, data_of
from bsp.io import in_memory, read
from bsp.io.assembly.assemble import GraphRows
from bsp.io.in_memory import collected
from bsp.io.options import TABLE_OPTIONS, GraphOptions, ReadOptions
from bsp.operators.join import rows_for
from bsp.partition.runtime.comm import Comm
from bsp.tables.columns import Column, exactly, position, unused, visible, without
from bsp.tables.evaluate import evaluate_one
from bsp.tables.frame import Frame


def graph(given: Any) -> GraphData:
    return data_of(collected(given), "this")


def options(
    given: Mapping[str, Any], known: Sequence[str] = TABLE_OPTIONS, **more: Any
) -> ReadOptions:
    if others := given.keys() - set(known):
        raise unknown("option", min(others), known)
    return ReadOptions(**given, **more)


def checked(given: Mapping[str, Any], kind: type) -> ReadOptions:
    """The options that a TypedDict describes."""
    return options(given, list(kind.__annotations__))


def rows(comm: Comm, given: Any, is_edges: bool, options: ReadOptions) -> GraphRows:
    """A table of edges or of vertices, from a file or from memory."""
    given = collected(given)
    if comm.broadcast(isinstance(given, str | os.PathLike)):
        return read.read_rows(comm, given, is_edges, options)
    edges, vertices = (given, None) if is_edges else (None, given)
    return in_memory.rows_of(comm, edges, vertices, options, each_rank=False)


def part(base: GraphData, edges: Any = None, vertices: Any = None, **options: Any) -> GraphData:
    """A graph of edges alone or of vertices alone, in the direction of `base`."""
    options.setdefault("directed", None if base.schema.directed else False)
    chosen, started = checked(options, GraphOptions), time.perf_counter()
    is_edges = base.comm.broadcast(edges is not None)
    found = rows(base.comm, edges if is_edges else vertices, is_edges, chosen)
    return read.finish(found.graph(base.comm), "a table", chosen, started)


def ids(base: GraphData, given: Any, **options: Any) -> GraphData:
    """A graph of the vertices with these ids, which may repeat."""
    table = rows(base.comm, given, False, checked(options, GraphOptions)).vertex_table()
    return build.without_edges(base.comm, table.select("id"))


def values_as_table(given: Any, on: Column) -> Any:
    """Not collective. A dict from ids to values, as NetworkX gives, becomes a dict of columns."""
    if isinstance(given, Mapping) and all(np.isscalar(x) or x is None for x in given.values()):
        values = list(given.values())
        if any(isinstance(x, float) for x in values):  # NetworkX writes 0 among floats
            values = [float(x) if isinstance(x, int) else x for x in values]
        return {str(on): list(given), unused("value", [str(on)]): values}
    return given


def keyed_table(base: GraphData, given: Any, on: Column) -> GraphData:
    """A graph with a vertex for each row."""
    given, on = collected(given), frames.vertices(base).find(on)
    if isinstance(given, Result) and (on == "id" or on not in given.columns):
        return given.as_vertices()
    if on == "id":
        return rows(base.comm, given, False, ReadOptions()).graph(base.comm)
    wanted = frames.vertices(base).fields[on].dtype
    return _keyed_by(in_memory.frame(base.comm, given, ReadOptions()), on, wanted)


def _keyed_by(rows: Frame, on: str, wanted: pl.DataType) -> GraphData:
    """A key that is no integer goes by its text, and a null one matches nothing."""
    on = rows.find("id" if "id" in rows.names and position(on, rows.names) is None else on)
    keys, table = rows.column(on), without(rows.table(), on)
    if keys.dtype.is_nested():
        raise InputError(f"cannot join on {on!r}: it holds {keys.dtype}")
    if keys.dtype != wanted and all(
        x.is_numeric() or x.is_temporal() for x in (keys.dtype, wanted)
    ):
        keys = exactly(keys, wanted)
    is_number = keys.dtype.is_integer() and keys.dtype not in (pl.UInt64, pl.Int128)
    others = (
        c.alias(unused(c.name, ["id", *table.columns])) if c.name == "id" else c for c in table
    )
    keys, places = keys.cast(pl.Int64 if is_number else pl.String), rows.positions() + 1
    table = pl.DataFrame([keys.alias("id"), *others, pl.Series(ORIGIN, places)]).drop_nulls("id")
    return build.without_edges(rows.comm, table, Schema(places=("the table, row",)))


def vertex_values(base: GraphData, given: Any) -> pl.Series:
    """A value for each own vertex, from an expression, a dict, or the first column of a result."""
    if isinstance(given, Mapping):
        table = keyed_table(base, values_as_table(given, "id"), "id")
        if (values := visible(rows_for(base, table, "id")[0])).width:
            return values.to_series()
    if isinstance(given := collected(given), Table) and len(given.columns) > 1:
        name = next(name for name in given.columns if name != "id")
        return rows_for(base, keyed_table(base, given, "id"), "id")[0][name]
    return evaluate_one(frames.vertices(base), given)
