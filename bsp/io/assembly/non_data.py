"""Lines among a table's rows that are no rows, though they have the fields of one."""

import math
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from bsp.graph.build import ENDS
from bsp.io.assembly.batch import Batch, Faults
from bsp.io.schema.layout import Layout
from bsp.kernels import threads
from bsp.partition.runtime.comm import Comm

FOOTER = re.compile(r"```|\(\d+ rows?( affected)?\)")  # of a code block, and of psql and sqlcmd
TOTAL = re.compile(r"(?i)(grand )?(totals?|sum):?")


def reject_repeated_headers(batches: list[Batch], layouts: list[Layout], faults: Faults) -> None:
    """Files that were joined end to end would gain an edge from `source` to `target`."""

    def reject(batch: Batch) -> None:
        layout, repeats = layouts[batch.file], np.ones(len(batch.table), bool)
        for name, word in zip(layout.names, layout.header, strict=True):
            column = batch.table[name].alias("")
            if not word:
                continue
            if batch.interner is not None and name in ENDS:
                repeats &= column.to_numpy() == numbers[batch.interner, word]
            else:
                repeats &= column.dtype == pl.String and column.eq_missing(word).to_numpy()
            if not repeats.any():
                return
        # In a bare list of names, one may well be the word `id`.
        if len(layout.names) > 1 or column.cast(pl.Int64, strict=False).count():
            faults.reject(batch, repeats, lambda _: "the header again, in place of a row")

    # A header of numbers may be an edge.
    has_words = [any(x.header) and not all(map(str.isdecimal, x.header)) for x in layouts]
    batches = [batch for batch in batches if not batch.typed and has_words[batch.file]]
    interned = [(x.interner, layouts[x.file]) for x in batches if x.interner is not None]
    ends = {(interner, x.header[place]) for interner, x in interned for place in x.stated.keys}
    numbers = {(interner, word): interner.number_of(word) for interner, word in ends}
    threads.each(reject, batches)


def reject_footers(comm: Comm, batches: Sequence[Batch], faults: Faults) -> None:
    """Collective. In a table of vertices or of plain rows, a footer would pass for one more."""

    def reject(batch: Batch, cause: str) -> None:
        faults.reject(batch, np.arange(len(batch.table)) == len(batch.table) - 1, lambda _: cause)

    batches = [batch for batch in batches if batch.table.height]
    finals = dict(sorted(comm.gather_items((x.file, x.first_line) for x in batches)))
    lasts = [(x, str(x.table[-1, 0])) for x in batches if x.first_line == finals[x.file]]
    for batch in (batch for batch, text in lasts if FOOTER.fullmatch(text)):
        reject(batch, "a footer, in place of a row")
    totals = [batch for batch, text in lasts if TOTAL.fullmatch(text)]
    for file in sorted(comm.gather_items(batch.file for batch in totals)):
        own = [batch.table for batch in batches if batch.file == file]
        sums = np.sum(comm.gather_items(threads.each(_sums, own)), 0)
        rows = comm.total(sum(map(len, own)))
        for batch in (x for x in totals if x.file == file and rows > 2):
            pairs = zip(_sums(batch.table[-1:]), sums, strict=True)
            if any(last and math.isclose(2 * last, total) for last, total in pairs):
                reject(batch, "the totals of the rows above it")


def _sums(table: pl.DataFrame) -> list[float]:
    """Of the numbers in each column but the first."""
    texts = (column.cast(pl.String).str.replace(",", ".") for column in table.get_columns()[1:])
    return [float(text.cast(pl.Float64, strict=False).sum()) for text in texts]
