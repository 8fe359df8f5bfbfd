"""Adjacency lists: lines of `vertex neighbour neighbour ...`."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from bsp.io import files
from bsp.io.assembly.batch import Batch, Faults
from bsp.io.formats.numbered import lines_of, rows_at, unfold_each
from bsp.io.options import ReadOptions
from bsp.io.schema import naming
from bsp.io.schema.layout import Layout, Lines
from bsp.tables.spellings import MISSING


def describe(layout: Layout, lines: Lines, options: ReadOptions) -> Layout:
    if len(lines) > 2 and lines[1][0].startswith("# GMT") and layout.comments:
        layout = replace(layout, data=lines[1][1])  # NetworkX's first comment looks like a row
    rows = [line for line in lines if line[0] and line[0][0] not in layout.comments]
    texts = [text.replace('"', "") for text, _ in rows]
    has_colons = all(re.match(r"\S+:(\s|$)", text) for text in texts)
    separator = options.chosen_separator or (" " if has_colons else _separator(layout, texts))
    first, *below = [text.split(separator.strip() or None) or [""] for text in texts or [""]]
    are_numbers = bool(below) and all(row[0].isdecimal() for row in below)
    # Numbered names may be vertices too, as in `v0 v1 v2 v3`.
    is_header = naming.are_numbered(first[1:]) and (
        are_numbers or first[0].lower() in ("id", "name")
    )
    if rows and (is_header if options.header is None else options.header):
        layout = replace(layout, data=rows[0][1])
    unfold = partial(unfold_each, partial(_unfold, has_colons, are_numbers and separator != " "))
    return replace(
        layout, names=("source", "target"), separator=separator, is_ragged=True, unfold=unfold
    )


def _separator(layout: Layout, rows: list[str]) -> str:
    """Where blanks stand between words, a comma is part of a name."""
    has_blanks = any(re.search(r"[^,;\s]\s+[^,;\s]", row) for row in rows)
    if has_blanks and files.suffix_of(layout.path) != ".csv":
        return " "
    return next((sign for sign in ";," if any(sign in row for row in rows)), " ")


def _unfold(
    has_colons: bool, is_padded: bool, batch: Batch, layout: Layout, faults: Faults
) -> list[Batch]:
    """`is_padded` if a missing value, as R writes it, only fills up a row."""
    cells, (starts, line, place) = batch.table.to_series(), lines_of(batch)
    if cells.dtype == pl.String and has_colons:
        cells = cells.str.replace(r"[:,]$", "")
    is_filled = cells.is_not_null()
    if cells.dtype == pl.String and is_padded:
        is_filled &= ~cells.is_in(MISSING)
    ends, heads = np.flatnonzero((place > 0) & is_filled.to_numpy()), np.flatnonzero(place == 0)
    edges = rows_at(batch, ends, source=cells[starts[line[ends]] + 1], target=cells[ends])
    return [edges, rows_at(batch, heads, source=cells[heads])]
