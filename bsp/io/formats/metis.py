"""METIS, and DIMACS 10's extension of it: line i lists the neighbours of vertex i."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.io.assembly.batch import Batch, Fault, Faults
from bsp.io.formats.numbered import check_range, counts, first_rows, lines_of, rows_at
from bsp.io.options import ReadOptions
from bsp.io.schema.description import Description
from bsp.io.schema.layout import MOST_COLUMNS, Layout, Lines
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
) -> tuple[list[Batch], list[Batch]]:
    """Collective. In METIS the code 100 puts a size before each vertex's neighbours. In DIMACS 10
    it marks a multigraph, whose first line counts the entries in place of the edges."""
    entries = comm.total(sum(batch.table.to_series().count() for batch in batches))
    if entries not in (promised, (layout.vertices or 0) + 2 * promised):
        raise InputError(
            f"{layout.place} {layout.data.line - 1}: promises {promised:,} edges, "
            f"but the file holds {entries:,} numbers"
        )
    return _unfold(() if entries == promised else ("size",), comm, layout, batches, faults)


def _unfold(
    names: tuple[str, ...], comm: Comm, layout: Layout, batches: list[Batch], faults: Faults
) -> tuple[list[Batch], list[Batch]]:
    """Collective. The edges, each once, and the vertices if they have properties."""
    before, total = first_rows(comm, {x.first_line: len(lines_of(x)[0]) for x in batches})
    assert layout.vertices is not None
    # The last line of a file may be an empty one without a newline.
    if total < layout.vertices - 1:
        raise InputError(
            f"{layout.place} {layout.data.line - 1}: promises {layout.vertices:,} vertices, "
            f"but the file has lines for {total:,}"
        )
    edge_weights = len(layout.names) - 2
    edges, vertices, imbalance = [], [], 0
    for batch in batches:
        cells, (starts, line, place) = batch.table.to_series(), lines_of(batch)
        ids = before[batch.first_line] + 1 + np.arange(len(starts))
        listed = np.diff(np.r_[starts, len(line)]) - 1 - len(names)
        is_spare = (ids > layout.vertices) & (listed == -len(names))  # an empty line at the end
        uneven = ((listed < 0) | (listed % (1 + edge_weights) != 0)) & ~is_spare
        if uneven.any():
            where = int(batch.origins()[starts[uneven.argmax()]])
            faults.found.append(Fault(where, "a weight is missing", fatal=True))
            continue
        place -= len(names)
        ends = np.flatnonzero((place >= 0) & (place % (1 + edge_weights) == 0))
        weights = {"weight": cells.gather(ends + 1)} if edge_weights else {}
        part = rows_at(batch, ends, source=ids[line[ends]], target=cells.gather(ends), **weights)
        check_range(part, layout, faults)
        sources, targets = (part.table[end].cast(pl.Int64).to_numpy() for end in layout.names[:2])
        pairs = hashed(
            np.minimum(sources, targets) * layout.vertices + np.maximum(sources, targets), 0
        )
        imbalance += int((pairs.view(np.int64) * np.sign(targets - sources)).sum())
        part.keep(sources <= targets)
        edges.append(part)
        if names:
            starts, ids = starts[ids <= layout.vertices], ids[ids <= layout.vertices]
            values = {name: cells.gather(starts + 1 + n) for n, name in enumerate(names)}
            vertices.append(rows_at(batch, starts, id=ids, **values))
    if sum(comm.gather(imbalance)) % 2**64 and not comm.total(len(faults.found)):
        raise InputError(f"{layout.path}: METIS lists each edge at both its ends, but some are not")
    return edges, vertices
