"""A matrix written out as a table. An entry that is neither 0 nor empty is an edge's weight."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.io.assembly.batch import Batch, Faults, origin
from bsp.io.formats.numbered import first_rows, unfold_each
from bsp.io.options import ReadOptions
from bsp.io.schema import guess
from bsp.io.schema.columns import ColumnSample
from bsp.io.schema.layout import MATRIX_SETS, Description, Layout
from bsp.partition.runtime.comm import Comm
from bsp.tables.spellings import MISSING
from bsp.words import option


def layout_of(
    layout: Layout, columns: Sequence[ColumnSample], rows: int | None, options: ReadOptions
) -> Layout:
    """Rows and columns are two sets, unless they have the same labels or, with none, number."""
    is_labelled = guess.has_row_labels(columns)
    labels = [column.name or str(n) for n, column in enumerate(columns[is_labelled:])]
    if len(set(labels)) < len(labels):
        raise InputError(f"{layout.path}: two columns of the matrix have the same label")
    is_square = rows == len(labels) or (rows is None and len(columns[0].values) <= len(labels))
    if is_labelled and any(column.name for column in columns):
        is_square = is_square and set(columns[0].values) <= set(labels)
    two_sets = not is_square if options.bipartite is None else options.bipartite
    must_be_square = not two_sets and options.bipartite is None
    return replace(
        layout,
        names=tuple(f"column_{column.place + 1}" for column in columns),
        described="a matrix",
        stated=Description(sets=MATRIX_SETS if two_sets else ()),
        short_rows=False,
        unfold=partial(_unfold, pl.Series("target", labels), is_labelled, must_be_square),
    )


def _unfold(
    labels: pl.Series,
    has_row_labels: bool,
    must_be_square: bool,
    comm: Comm,
    layout: Layout,
    batches: list[Batch],
    faults: Faults,
) -> list[Batch]:
    """Collective."""

    def unfold(batch: Batch, layout: Layout, faults: Faults) -> list[Batch]:
        columns, lines = batch.table.get_columns(), batch.origins() - origin(batch.file, 0)
        own = before[batch.first_line] + np.arange(len(lines))
        if has_row_labels:
            sources = columns.pop(0).cast(pl.String)
        else:
            sources = pl.Series(own) if layout.stated.sets else labels.gather(own % len(labels))
        entries = pl.concat(_as_text(column) for column in columns).alias("weight")
        numbers = entries.str.replace(",", ".").cast(pl.Float64, strict=False)
        is_entry = (numbers != 0).fill_null(entries.is_not_null()) & ~entries.is_in(MISSING)
        cells = is_entry.arg_true().to_numpy()
        column, row = np.divmod(cells, max(len(lines), 1))
        table = pl.DataFrame([sources[row].alias("source"), labels[column], entries[cells]])
        edges = replace(batch, table=table, first_line=0, lines=lines[row], typed=False)
        faults.reject(edges, numbers[cells].is_null().to_numpy(), partial(_no_number, table))
        return [edges, replace(edges, table=sources.to_frame("source"), lines=lines)]

    before, rows = first_rows(comm, batches, lambda batch: batch.table.height)
    if must_be_square and rows != len(labels):
        raise InputError(
            f"{layout.path}: a matrix of {rows:,} rows and {len(labels):,} columns. Say "
            f"{option('bipartite', True)} if they are two sets of ids, "
            f"{option('bipartite', False)} if one, "
            f"or {option('columns', ['SRC', 'DST'])} for a list of edges"
        )
    targets = Batch(labels[comm.rank :: comm.size].to_frame(), 0, 0)
    return [*unfold_each(unfold, comm, layout, batches, faults), targets]


def _no_number(table: pl.DataFrame, row: int) -> str:
    return f"the entry {table['weight'][row]!r} is not a number"


def _as_text(column: pl.Series) -> pl.Series:
    return (column.cast(pl.Int8) if column.dtype == pl.Boolean else column).cast(pl.String)
