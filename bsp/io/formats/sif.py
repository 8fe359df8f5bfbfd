"""Cytoscape's simple interaction format: lines of `source interaction target target ...`."""

from dataclasses import replace
from functools import partial

import numpy as np

from bsp.io.assembly.batch import Batch, Faults
from bsp.io.formats.numbered import lines_of, rows_at, unfold_each
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import Layout, Lines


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
        unfold=partial(unfold_each, _unfold),
    )


def _unfold(batch: Batch, layout: Layout, faults: Faults) -> list[Batch]:
    cells, (starts, line, place) = batch.table.to_series(), lines_of(batch)
    is_filled = cells.is_not_null().to_numpy()
    ends, heads, names = (
        np.flatnonzero(x & is_filled) for x in (place > 1, place == 0, place == 1)
    )
    if len(lone := names[~np.isin(line[names], line[ends])]):
        faults.add(batch, lone[0], "an interaction without a target", len(lone))
    firsts = starts[line[ends]] + 1
    edges = {"source": cells[firsts], "target": cells[ends], "interaction": cells[firsts + 1]}
    return [rows_at(batch, ends, **edges), rows_at(batch, heads, id=cells[heads])]
