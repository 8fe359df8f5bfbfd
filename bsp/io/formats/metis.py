"""METIS, and DIMACS 10's extension of it: line i lists the neighbours of vertex i."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.io.assembly.batch import Batch, Faults
from bsp.io.formats import numbered
from bsp.io.formats.numbered import counts, lines_of, rows_at
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import MOST_COLUMNS, Description, Layout, Lines
from bsp.kernels import threads
from bsp.kernels.primitives.ids import hashed
from bsp.partition.runtime.comm import Comm


def describe(layout: Layout, lines: Lines, options: ReadOptions) -> Layout:
    fields, data = counts(layout, lines, "vertices, edges and perhaps a format code", 2, 4)
    code = fields[2].zfill(3) if len(fields) > 2 else "000"
    if not re.fullmatch("[01]{3}", code):
        raise InputError(f"{layout.place} {data.line - 1}: {code} is not a METIS format code")
    sizes, vertex_weights, edge_weights = map(int, code)
    vertex_weights *= int(fields[3]) if len(fields) > 3 else 1
    if vertex_weights > MOST_COLUMNS:
        raise InputError(f"{layout.place} {data.line - 1}: over {MOST_COLUMNS:,} weights a vertex")
    weights = tuple(f"weight_{n + 1}" for n in range(vertex_weights))
    names = ("size",) * sizes + (("weight",) if vertex_weights == 1 else weights)
    ids = range(1, int(fields[0]) + 1)
    return replace(
        layout,
        names=("source", "target", "weight")[: 2 + edge_weights],
        data=data,
        comments="%",
        stated=Description(directed=False, is_symmetric=True, ids=(ids, ids)),
        rows=None if code == "100" else int(fields[1]),
        is_ragged=True,
        unfold=partial(_unfold_100, int(fields[1])) if code == "100" else partial(_unfold, names),
    )


def _unfold_100(
    promised: int, comm: Comm, layout: Layout, batches: list[Batch], faults: Faults
) -> list[Batch]:
    """Collective. In METIS the code 100 puts a size before each vertex's neighbours. In DIMACS 10
    it marks a multigraph, whose first line counts the entries in place of the edges."""
    entries = comm.total(sum(batch.table.to_series().count() for batch in batches))
    if entries not in (promised, len(layout.stated.ids[0]) + 2 * promised):
        raise numbered.broken_promise(layout, f"{promised:,} edges", f"holds {entries:,} numbers")
    return _unfold(() if entries == promised else ("size",), comm, layout, batches, faults)


def _unfold(
    names: tuple[str, ...], comm: Comm, layout: Layout, batches: list[Batch], faults: Faults
) -> list[Batch]:
    """Collective. The edges, each once, and the vertices if they have properties."""

    def unfold(batch: Batch) -> tuple[list[Batch], int]:
        """Also a checksum, in which an edge cancels its way back."""
        cells, (starts, line, place) = batch.table.to_series(), lines_of(batch)
        ids = before[batch.first_line] + 1 + np.arange(len(starts))
        listed = np.diff(np.r_[starts, len(line)]) - 1 - len(names)
        is_spare = (ids > count) & (listed == -len(names))  # an empty line at the end
        if (uneven := ((listed < 0) | (listed % width != 0)) & ~is_spare).any():
            faults.add(batch, starts[uneven.argmax()], "a weight is missing", fatal=True)
            return [], 0
        ends = np.flatnonzero((place >= len(names)) & ((place - len(names)) % width == 0))
        values = {name: cells[ends + n] for n, name in enumerate(layout.names[1:])}
        made = [edges := rows_at(batch, ends, source=ids[line[ends]], **values)]
        numbered.check_range(edges, layout, faults)
        sources, targets = (edges.table[end].cast(pl.Int64).to_numpy() for end in layout.names[:2])
        pairs = hashed(np.minimum(sources, targets) * count + np.maximum(sources, targets), 0)
        edges.keep(sources <= targets)
        if names:
            starts, ids = starts[ids <= count], ids[ids <= count]
            values = {name: cells[starts + n] for n, name in enumerate(names, 1)}
            made.append(rows_at(batch, starts, id=ids, **values))
        return made, int((pairs.view(np.int64) * np.sign(targets - sources)).sum())

    count, width = len(layout.stated.ids[0]), len(layout.names) - 1
    before, total = numbered.first_rows(comm, batches, lambda batch: len(lines_of(batch)[0]))
    if total < count - 1:  # the last line of a file may be an empty one without a newline
        raise numbered.broken_promise(layout, f"{count:,} vertices", f"has lines for {total:,}")
    results = threads.each(unfold, batches)
    imbalance = sum(comm.gather(sum(checksum for _, checksum in results))) % 2**64
    if imbalance and not comm.total(len(faults.found)):
        raise InputError(f"{layout.path}: METIS lists each edge at both its ends, but some are not")
    return [batch for made, _ in results for batch in made]
