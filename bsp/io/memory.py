"""Building a graph from tables that are already in memory."""

import time
from typing import Any

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph.data import GraphData, Schema
from bsp.io.assemble import Rows
from bsp.io.batch import Batch
from bsp.io.options import ReadOptions
from bsp.io.read import finish
from bsp.io.survey import table_names
from bsp.partition.comm import Comm

DEFAULT_NAMES = {True: ("source", "target", "weight"), False: ("id",)}


def from_tables(
    comm: Comm, edges: Any, vertices: Any, options: ReadOptions, each_rank: bool
) -> GraphData:
    """Collective. Takes rank 0's tables, or with `each_rank` every rank's part."""
    started = time.perf_counter()
    batches: dict[bool, list[Batch]] = {True: [], False: []}
    with comm.together():
        for is_edges, given in ((True, edges), (False, vertices)):
            if given is not None and (each_rank or comm.rank == 0):
                table = _table(given, is_edges, options)
                batches[is_edges].append(
                    Batch(table, 2 * comm.rank + (not is_edges), 1, typed=True)
                )

    def names(is_edges: bool, keys: tuple[str, ...]) -> tuple[str, ...]:
        mine = [name for batch in batches[is_edges] for name in batch.table.columns]
        return tuple(dict.fromkeys(name for some in [*comm.gather(mine), keys] for name in some))

    owners = [f" of rank {rank}" for rank in range(comm.size)] if each_rank else [""]
    schema = Schema(
        options.directed is not False,
        edge_columns=names(True, ("source", "target")),
        vertex_columns=names(False, ("id",)),
        places=tuple(
            f"the {kind}{owner}, row" for owner in owners for kind in ("edges", "vertices")
        ),
    )
    rows = Rows(schema, batches[True], batches[False])
    schemas = rows.settle_properties(comm, rows.settle_ids(comm))
    rows.faults.settle(comm, schema, options.skip_bad_rows)
    return finish(rows.graph(comm, *schemas), "a table in memory", options, started)


def _table(given: Any, is_edges: bool, options: ReadOptions) -> pl.DataFrame:
    label = "the edges" if is_edges else "the vertices"
    if isinstance(given, str | bytes) or hasattr(given, "__fspath__"):
        raise InputError(f"{label} must be a table; `bsp.read` takes files")
    try:
        if isinstance(given, dict) or hasattr(given, "columns"):
            table = pl.DataFrame(given)
        else:
            table = _from_rows(given, DEFAULT_NAMES[is_edges])
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{label} are not a table: {str(error).splitlines()[0]}") from None
    if any(dtype == pl.Object for dtype in table.dtypes):
        raise InputError(f"{label} hold Python objects; use numbers, strings, dates or lists")
    names, _ = table_names(label, table.schema, is_edges, options)
    return pl.DataFrame([column.alias(name) for column, name in zip(table, names, strict=True)])


def _from_rows(rows: Any, names: tuple[str, ...]) -> pl.DataFrame:
    if isinstance(rows, np.ndarray):
        table = pl.DataFrame(rows[:, None] if rows.ndim == 1 else rows, orient="row")
    elif not (rows := list(rows)):
        return pl.DataFrame(schema=dict.fromkeys(names[:2], pl.Int64))
    elif isinstance(rows[0], dict):
        return pl.DataFrame(rows, infer_schema_length=None)
    elif isinstance(rows[0], tuple | list):
        table = pl.DataFrame([_column(values) for values in zip(*rows, strict=True)])
    else:
        table = _column(rows).to_frame()
    table.columns = [*names, *(f"column_{n + 1}" for n in range(len(names), table.width))][
        : table.width
    ]
    return table


def _column(values: Any) -> pl.Series:
    kinds = set(map(type, values))
    if kinds == {int}:
        column = pl.Series(values, dtype=pl.Int128)
        narrow = column.cast(pl.Int64, strict=False)
        return column if narrow.has_nulls() else narrow
    return pl.Series(values, strict=len(kinds) == 1)
