"""Lines among a table's rows that are no rows, though they have the fields of one."""

import math
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from bsp.io.assembly.batch import Batch, Faults
from bsp.io.schema.layout import Layout
from bsp.kernels.types import Array
from bsp.partition.runtime.comm import Comm

FOOTER = re.compile(r"```|\(\d+ rows?( affected)?\)")  # of a code block, and of psql and sqlcmd
TOTAL = re.compile(r"(?i)(grand )?(totals?|sum):?")


def reject_repeated_header(batch: Batch, layout: Layout, faults: Faults) -> None:
    """Files that were joined end to end would gain an edge from `source` to `target`."""
    if batch.typed or all(map(str.isdecimal, layout.header)):  # none, or one that may be an edge
        return
    repeats = np.ones(batch.table.height, bool)
    for name, written in zip(layout.names, layout.header, strict=True):
        if written and not (repeats := repeats & batch.holds(name, written)).any():
            return
    # In a bare list of names, one may well be the word `id`.
    is_list = (
        len(layout.names) == 1 and not batch.table.to_series().cast(pl.Int64, strict=False).count()
    )
    if any(layout.header) and not is_list:
        faults.reject(batch, repeats, lambda _: "the header again, in place of a row")


def reject_footers(comm: Comm, batches: Sequence[Batch], faults: Faults) -> None:
    """Collective. In a table of vertices or of plain rows, a footer would pass for one more."""
    lasts = [(x, str(x.table[-1, 0])) for x in batches if x.table.height]
    for batch in (batch for batch, text in lasts if FOOTER.fullmatch(text)):
        faults.reject(batch, _last(batch), lambda _: "a footer, in place of a row")
    totals = [batch for batch, text in lasts if TOTAL.fullmatch(text)]
    for file in sorted({*comm.gather_items(batch.file for batch in totals)}):
        own = [batch.table for batch in batches if batch.file == file]
        sums, rows = np.sum(comm.gather_items(map(_sums, own)), 0), comm.total(sum(map(len, own)))
        for batch in (x for x in totals if x.file == file and rows > 2):
            pairs = zip(_sums(batch.table[-1:]), sums, strict=True)
            if any(last and math.isclose(2 * last, total) for last, total in pairs):
                faults.reject(batch, _last(batch), lambda _: "the totals of the rows above it")


def _last(batch: Batch) -> Array:
    return np.equal(np.arange(batch.table.height), batch.table.height - 1)


def _sums(table: pl.DataFrame) -> list[float]:
    """Of the numbers in each column but the first."""
    texts = (column.cast(pl.String).str.replace(",", ".") for column in table.get_columns()[1:])
    return [float(text.cast(pl.Float64, strict=False).sum()) for text in texts]
