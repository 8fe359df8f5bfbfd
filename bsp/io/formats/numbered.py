"""What formats share that number their vertices, or that list neighbours by line."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.io.assembly.batch import Batch, Faults
from bsp.io.schema.layout import Layout, Lines, Mark
from bsp.kernels.types import Array
from bsp.partition.runtime.comm import Comm
from bsp.tables import spellings

MOST_VERTICES = 2**32 - 2**20  # on one rank


def counts(
    layout: Layout, lines: Lines, meaning: str, fewest: int, most: int
) -> tuple[list[str], Mark]:
    """The numbers in the first line that is no comment, and where the next line starts."""
    text, after = next((line for line in lines if line[0] and line[0][0] != "%"), ("", Mark(0, 2)))
    fields = text.split()
    if not fewest <= len(fields) <= most or not all(
        re.fullmatch(r"[0-9]{1,18}", f) for f in fields
    ):
        raise InputError(f"{layout.place} {after.line - 1}: expected the numbers of {meaning}")
    return fields, after


def promised(comm: Comm, layout: Layout) -> list[Batch]:
    """This rank's share of the ids that the file promises, named after their ends."""
    if (count := layout.vertices or 0) > MOST_VERTICES * comm.size:
        raise InputError(f"{layout.path}: {count:,} vertices need more than {comm.size} rank(s)")
    ends = dict(zip(("source", "target"), layout.stated.ids, strict=True))
    if not layout.stated.sets:
        ends = {"id": max(layout.stated.ids, key=len)}
    shares = {
        end: ids[comm.share(len(ids)).start : comm.share(len(ids)).stop]
        for end, ids in ends.items()
    }
    columns = (pl.int_range(x.start, x.stop, eager=True).alias(end) for end, x in shares.items())
    return [Batch(column.to_frame(), 0, 0, typed=True) for column in columns]


def check_range(batch: Batch, layout: Layout, faults: Faults) -> None:
    """Reject the rows with an end that is not among the promised ids."""
    for end, ids in zip(("source", "target"), layout.stated.ids, strict=False):
        written, limits = batch.table[end], f"{ids.start} to {ids.stop - 1}"
        numbers = spellings.integers(written)
        if written.dtype == pl.String:  # which can only be numbers here, so 007 is one too
            numbers = numbers.cast(pl.Int64, strict=False).fill_null(
                written.cast(pl.Int64, strict=False)
            )
        batch.table = batch.table.with_columns(numbers)
        faults.reject(
            batch,
            ~numbers.is_between(ids.start, ids.stop - 1).fill_null(False).to_numpy(),
            lambda row, written=written, limits=limits: (  # type: ignore[misc]
                f"vertex {written[row]!r} is not from {limits}, as the format demands"
            ),
        )


def check_count(comm: Comm, layout: Layout, rows: int, skipped: int) -> None:
    """Collective. A count that differs from the promise means a file that was cut short."""
    total = comm.total(rows)
    if layout.rows is not None and not total <= layout.rows <= total + skipped:
        raise InputError(
            f"{layout.place} {layout.data.line - 1}: promises {layout.rows:,} edges, "
            f"but the file holds {total:,}"
        )


def lines_of(batch: Batch) -> tuple[Array, Array, Array]:
    """For a batch of ragged cells: where each line starts, and each cell's line and place in it."""
    assert batch.lines is not None
    opens = np.r_[True, batch.lines[1:] != batch.lines[:-1]]
    starts, line = np.flatnonzero(opens), np.cumsum(opens) - 1
    return starts, line, np.arange(len(line)) - starts[line] - 1


def rows_at(batch: Batch, cells: Array, **columns: pl.Series | Array) -> Batch:
    """A row for each of these cells, on its line."""
    assert batch.lines is not None
    return replace(batch, table=pl.DataFrame(columns), lines=batch.lines[cells])


def first_rows(comm: Comm, sizes: dict[int, int]) -> tuple[dict[int, int], int]:
    """Collective. Given the rows of each batch by its first line: the rows before it, and all."""
    before, total = {}, 0
    for first_line, count in sorted(comm.gather_items(sizes.items())):
        before[first_line], total = total, total + count
    return before, total
