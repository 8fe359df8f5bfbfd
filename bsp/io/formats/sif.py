"""Cytoscape's simple interaction format: lines of `source interaction target target ...`."""

from dataclasses import replace

import numpy as np

from bsp.io.assembly.batch import Batch, Fault, Faults
from bsp.io.formats.numbered import lines_of, rows_at
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import Layout, Lines
from bsp.partition.runtime.comm import Comm


def describe(layout: Layout, lines: Lines, options: ReadOptions) -> Layout:
    """In a file with a tab, a blank is part of a name. The format has no comments."""
    if lines and lines[0][0].lower().split()[::2] == ["source", "target"]:
        layout = replace(layout, data=lines[0][1])
    return replace(
        layout,
        names=("source", "target", "interaction"),
        separator="\t" if any("\t" in text for text, _ in lines) else " ",
        comments="",
        declared={"interaction": "text"},
        is_ragged=True,
        unfold=_unfold,
    )


def _unfold(
    comm: Comm, layout: Layout, batches: list[Batch], faults: Faults
) -> tuple[list[Batch], list[Batch]]:
    edges, vertices = [], []
    for batch in batches:
        cells, (starts, line, place) = batch.table.to_series(), lines_of(batch)
        is_filled = cells.is_not_null().to_numpy()
        ends, heads = (np.flatnonzero(x & is_filled) for x in (place > 1, place == 0))
        firsts = starts[line[ends]] + 1
        kinds = np.flatnonzero((place == 1) & is_filled)
        if len(lone := kinds[~np.isin(line[kinds], line[ends])]):
            cause = "an interaction without a target"
            faults.found.append(Fault(int(batch.origins()[lone[0]]), cause, len(lone)))
        source, kind, target = (cells.gather(x) for x in (firsts, firsts + 1, ends))
        edges.append(rows_at(batch, ends, source=source, target=target, interaction=kind))
        vertices.append(rows_at(batch, heads, id=cells.gather(heads)))
    return edges, vertices
