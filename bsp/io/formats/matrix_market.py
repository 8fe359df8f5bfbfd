"""Matrix Market's matrices. Row i and column j are an edge from i to j."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.io.assembly.batch import Batch, Faults
from bsp.io.formats.numbered import broken_promise, counts, first_rows, rows_at, unfold_each
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import MATRIX_SETS, Description, Layout, Lines
from bsp.kernels import threads
from bsp.partition.runtime.comm import Comm
from bsp.words import option


def describe(layout: Layout, lines: Lines, options: ReadOptions) -> Layout:
    banner = next((text for text, _ in lines if text), "").lower().lstrip("%").split()
    if len(banner) != 5 or banner[:2] != ["matrixmarket", "matrix"]:
        raise InputError(
            f"{layout.place} 1: expected `%%MatrixMarket matrix coordinate ...`. "
            f"If it is a list of edges, say {option('format', 'edgelist')}"
        )
    storage, values, symmetry = banner[2:]
    is_dense = storage == "array" and values != "pattern"
    is_known = (is_dense or storage == "coordinate") and symmetry in ("general", "symmetric")
    if not is_known or values == "complex":
        raise InputError(
            f"{layout.place} 1: a {' '.join(banner[2:])} matrix is not a graph that bsp reads; "
            "it reads matrices that are general or symmetric, and not complex"
        )
    meaning, width = ("rows and columns", 2) if is_dense else ("rows, columns and entries", 3)
    sizes, data = counts(layout, lines, meaning, width, width)
    rows, columns, *entries = map(int, sizes)
    is_half = symmetry == "symmetric"
    if is_half and rows != columns:
        raise InputError(f"{layout.place} {data.line - 1}: a symmetric matrix must be square")
    unfold_entries = partial(unfold_each, _plain)
    return replace(
        layout,
        names=("source", "target", "weight")[: 2 if values == "pattern" else 3],
        data=data,
        comments="%",
        stated=Description(
            directed=not is_half,
            is_symmetric=is_half,
            sets=MATRIX_SETS if rows != columns or options.bipartite else (),
            ids=(range(1, rows + 1), range(1, columns + 1)),
        ),
        rows=None if is_dense else entries[0],
        is_ragged=is_dense,
        unfold=None if values == "pattern" else _unfold if is_dense else unfold_entries,
    )


def _unfold(comm: Comm, layout: Layout, batches: list[Batch], faults: Faults) -> list[Batch]:
    """Collective. An array lists its entries column by column; a symmetric one from the diagonal
    down. A zero is no edge."""

    def edges_of(batch: Batch) -> Batch:
        cells = batch.table.to_series()
        filled = cells.is_not_null().arg_true().to_numpy()
        place = before[batch.first_line] + np.arange(len(filled))
        column = np.searchsorted(starts, place, "right") - 1
        row = place - starts[column] + tops[column]
        edges = rows_at(batch, filled, source=row + 1, target=column + 1, weight=cells[filled])
        weights = _plain(edges, layout, faults)[0].table["weight"]
        edges.keep(weights.cast(pl.Float64, strict=False).ne_missing(0).to_numpy())
        return edges

    (rows, columns), is_half = map(len, layout.stated.ids), layout.stated.is_symmetric
    before, total = first_rows(comm, batches, lambda batch: batch.table.to_series().count())
    if total != (promised := rows * (rows + 1) // 2 if is_half else rows * columns):
        raise broken_promise(layout, f"{promised:,} entries", f"holds {total:,}")
    tops = np.arange(columns if total else 0) * is_half  # the first row of each column
    starts = np.cumsum(rows - tops) - (rows - tops)
    return threads.each(edges_of, batches)


def _plain(batch: Batch, layout: Layout, faults: Faults) -> list[Batch]:
    """With plain exponents, where Fortran writes 1.5D+00."""
    values = batch.table["weight"]
    if values.dtype == pl.String and values.str.contains_any(["D", "d"]).any():
        batch.table = batch.table.with_columns(values.str.replace(r"([\d.])[Dd]", "${1}e"))
    return [batch]
