"""The direction of a graph whose edges state theirs. Every function is collective."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from bsp.io.assembly.batch import Batch
from bsp.io.options import ReadOptions
from bsp.kernels import threads
from bsp.kernels.types import Array
from bsp.partition.runtime.comm import Comm

TYPES = {"directed": False, "undirected": True, "mutual": True}  # whether it goes both ways


def settle(
    comm: Comm,
    batches: list[Batch],
    undirected: Sequence[Array | bool],
    options: ReadOptions,
    default: bool = True,
) -> bool:
    """Whether the graph is directed, given the flags of each batch's undirected edges.

    Where there are both kinds it is, and the batches gain the way back for each undirected edge.
    `default` is for a graph without edges.
    """
    if options.directed is not None:
        return options.directed
    flags = [np.broadcast_to(x, y.table.height) for x, y in zip(undirected, batches, strict=True)]
    counts = threads.each(np.count_nonzero, flags)
    some, every = comm.totals([sum(counts), sum(map(len, flags))])
    if 0 < some < every:
        mixed = np.flatnonzero(counts).tolist()
        batches += threads.each(lambda n: way_back(batches[n], flags[n]), mixed)
    return some < every if every else default


def way_back(batch: Batch, flags: Array | bool = True) -> Batch:
    """The flagged edges, turned round. A loop is its own way back. Not collective."""
    source, target = batch.table["source"], batch.table["target"]
    written = [batch.column(end).cast(pl.String) for end in ("source", "target")]
    is_loop = (written[0] == written[1]).fill_null(True).to_numpy()
    back = replace(batch, table=batch.table.with_columns(source=target, target=source))
    back.keep(flags & ~is_loop)
    return back


def type_column(comm: Comm, tables: Sequence[pl.DataFrame], names: Sequence[str]) -> str | None:
    """The column in which Gephi calls each edge Directed or Undirected."""
    if (name := next((x for x in names if x.casefold() == "type"), None)) is None:
        return None
    columns = [table[name] for table in tables if name in table.schema]

    def others(column: pl.Series) -> int:
        if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
            return column.count()
        return int((~column.unique().cast(pl.String).str.to_lowercase().is_in([*TYPES])).sum())

    is_other = any(others(x.head(1)) for x in columns) or any(threads.each(others, columns))
    values, unknown = comm.totals([sum(x.count() for x in columns), is_other])
    return name if values and not unknown else None


def by_type(table: pl.DataFrame, name: str | None, otherwise: bool) -> Array | bool:
    """The flags of the undirected edges. Not collective."""
    if name is None or name not in table.schema:
        return otherwise
    words = table[name].cast(pl.String).str.to_lowercase()
    return words.replace_strict(TYPES, default=otherwise, return_dtype=pl.Boolean).to_numpy()
