"""Building a graph from tables that are already in memory."""

import os
import time
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph.data import ORIGIN, GraphData
from bsp.io.assembly import table_rows
from bsp.io.assembly.assemble import GraphRows
from bsp.io.assembly.batch import Batch
from bsp.io.formats import FORMATS
from bsp.io.interchange import typed_column
from bsp.io.options import ReadOptions
from bsp.io.read import finish, read_plain
from bsp.io.schema import roles
from bsp.io.schema.columns import NO_HINTS, EdgeHints
from bsp.io.schema.layout import HEAD_ROWS, Head, Layout
from bsp.partition.exchange.shuffle import shuffle
from bsp.partition.runtime.comm import Comm
from bsp.tables.evaluate import settled
from bsp.tables.frame import Frame
from bsp.words import option

DEFAULT_NAMES = {True: ("source", "target", "weight"), False: ("id",)}


def collected(given: Any) -> Any:
    """The value of a lazy step, or any other as it is."""
    return given.collect() if hasattr(type(given), "_deferring") else given


def from_tables(
    comm: Comm, edges: Any, vertices: Any, options: ReadOptions, each_rank: bool
) -> GraphData:
    """Collective. Takes rank 0's tables, or with `each_rank` every rank's part."""
    started = time.perf_counter()
    rows = rows_of(comm, edges, vertices, options, each_rank)
    graph = rows.graph(comm, options.partition or "unstated")
    return finish(graph, "a table in memory", replace(options, partition=None), started)


def rows_of(
    comm: Comm, edges: Any, vertices: Any, options: ReadOptions, each_rank: bool
) -> GraphRows:
    """Collective. A `bsp.Table` is a part on each rank."""
    tables = {True: collected(edges), False: collected(vertices)}
    distributed = {
        kind for kind, x in tables.items() if isinstance(getattr(x, "frame", None), Frame)
    }
    tables |= {kind: tables[kind].frame.table() for kind in sorted(distributed)}
    owner = f" of rank {comm.rank}" if each_rank or distributed else ""
    own: dict[bool, tuple[Layout, pl.DataFrame]] = {}
    hints, beside_edges = NO_HINTS, replace(options, names=None, format=None)
    with comm.together():
        for is_edges, given in tables.items():
            if given is not None and (each_rank or is_edges in distributed or comm.rank == 0):
                chosen = options if is_edges or edges is None else beside_edges
                own[is_edges] = layout, table = _table(given, is_edges, chosen, owner, hints)
                hints = roles.hints_of(layout, table)
    layouts = [comm.gather_items([own[x][0]] if x in own else []) for x in (True, False)]
    options.require_used(table_rows.options_taken(*layouts), "a table in memory")
    if options.format not in (None, "matrix"):
        raise InputError(f"{option('format')} does not apply to a table in memory")
    rows = table_rows.TableRows(layouts[0], layouts[1], options)
    numbers = {layout.path: number for number, layout in enumerate(rows.layouts)}
    rows.add(comm, [Batch(table, numbers[x.path], 1, typed=True) for x, table in own.values()])
    return rows.settle_input(comm, options)


def frame(comm: Comm, given: Any, options: ReadOptions) -> Frame:
    """Collective. Plain rows, from a `bsp.Table`, a file or memory."""
    if isinstance(rows := getattr(given := collected(given), "frame", None), Frame):
        options.require_used([], "a table that is already read")
        return rows
    if comm.broadcast(isinstance(given, str | os.PathLike)):
        return read_plain(comm, [given], options)
    return plain(comm, given, options)


def plain(comm: Comm, given: Any, options: ReadOptions | None = None) -> Frame:
    """Collective. Rank 0's table, in its order, shared out among the ranks."""
    options = replace(options or ReadOptions(), is_plain=True)
    options.require_used(["names"], "a table in memory")
    with comm.together():
        table = _table(given, False, options)[1] if comm.rank == 0 else pl.DataFrame()
        origins = pl.int_range(table.height, eager=True).alias(ORIGIN)
        table = pl.DataFrame([*map(settled, table), origins])
    empty = comm.broadcast(table.clear())
    table = table if comm.rank == 0 else empty
    ranks = (np.arange(table.height) * comm.size // max(table.height, 1)).astype(np.uint32)
    return Frame.in_order(comm, shuffle(comm, table, ranks), ORIGIN)


def _table(
    given: Any, is_edges: bool, options: ReadOptions, owner: str = "", hints: EdgeHints = NO_HINTS
) -> tuple[Layout, pl.DataFrame]:
    label = "the edges" if is_edges else "the vertices"
    if isinstance(given, str | bytes) or hasattr(given, "__fspath__"):
        raise InputError(f"{label} must be a table; `bsp.read` takes files")
    if any(getattr(getattr(given, "index", None), "names", ())):  # pandas, after `set_index`
        given = given.reset_index()
    try:
        has_fields = isinstance(given, np.ndarray) and given.dtype.names is not None
        if isinstance(given, dict) or hasattr(given, "columns") or has_fields:
            table = pl.DataFrame(given)
        else:
            table = _from_rows(given, DEFAULT_NAMES[is_edges])
    except (TypeError, ValueError, OverflowError, ImportError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{label} are not a table: {str(error).splitlines()[0]}") from None
    table = pl.DataFrame([*map(_with_plain_uuids, table)])
    if any(dtype == pl.Object for dtype in table.dtypes):
        raise InputError(f"{label} hold Python objects; use numbers, strings, dates or lists")
    layout = Layout(Path(label + owner), "parquet", (), takes=FORMATS["parquet"].takes)
    head = Head(table.head(HEAD_ROWS), table.height)
    layout = roles.of_typed(layout, head, is_edges, options, hints)
    named = [column.alias(name) for column, name in zip(table, layout.names, strict=True)]
    return layout, pl.DataFrame(named)


def _with_plain_uuids(column: pl.Series) -> pl.Series:
    """Database drivers give them as objects."""
    if column.dtype != pl.Object or not all(isinstance(x, uuid.UUID | None) for x in column):
        return column
    return pl.Series(column.name, [x and str(x) for x in column], pl.String)


def _from_rows(rows: Any, names: tuple[str, ...]) -> pl.DataFrame:
    if isinstance(rows, np.ndarray):
        table = pl.DataFrame(rows[:, None] if rows.ndim == 1 else rows, orient="row")
    elif not (rows := list(rows)):
        return pl.DataFrame(schema=dict.fromkeys(names[:2], pl.Int64))
    elif isinstance(rows[0], dict):
        return pl.DataFrame(rows, infer_schema_length=None)
    elif isinstance(rows[0], tuple | list):
        table = pl.DataFrame([typed_column(values) for values in zip(*rows, strict=True)])
    else:
        table = typed_column(rows).to_frame()
    more = (f"column_{n + 1}" for n in range(len(names), table.width))
    table.columns = [*names[: table.width], *more]
    return table
