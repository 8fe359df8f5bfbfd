"""What formats share that number their vertices, or that list neighbours by line."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.io.assembly.batch import Batch, Faults
from bsp.io.schema.layout import Layout, Lines, Mark
from bsp.kernels import threads
from bsp.kernels.types import Array
from bsp.partition.runtime.comm import Comm
from bsp.tables import spellings
from bsp.words import option

COUNT = re.compile(r"[0-9]{1,18}")
MOST_VERTICES = 2**32 - 2**20  # on one rank


def counts(
    layout: Layout, lines: Lines, meaning: str, fewest: int, most: int
) -> tuple[list[str], Mark]:
    """The numbers in the first line that is no comment, and where the next line starts."""
    text, after = next((line for line in lines if line[0] and line[0][0] != "%"), ("", Mark(0, 2)))
    fields = text.split()
    if not fewest <= len(fields) <= most or not all(map(COUNT.fullmatch, fields)):
        raise InputError(f"{layout.place} {after.line - 1}: expected the numbers of {meaning}")
    return fields, after


def promised(comm: Comm, layout: Layout) -> list[Batch]:
    """This rank's share of the ids that the file promises, named after their ends."""
    if (count := layout.vertices or 0) > MOST_VERTICES * comm.size:
        raise InputError(f"{layout.path}: {count:,} vertices need more than {comm.size} rank(s)")
    ends = dict(zip(("source", "target"), layout.stated.ids, strict=True))
    if not layout.stated.sets:
        ends = {"id": max(layout.stated.ids, key=len)}
    own = {end: ids[(x := comm.share(len(ids))).start : x.stop] for end, ids in ends.items()}
    columns = (pl.int_range(x.start, x.stop, eager=True).alias(end) for end, x in own.items())
    return [Batch(column.to_frame(), 0, 0, typed=True) for column in columns]


def check_range(batch: Batch, layout: Layout, faults: Faults) -> None:
    """Reject the rows with an end that is not among the promised ids."""
    for end, ids in zip(("source", "target"), layout.stated.ids, strict=False):
        numbers = spellings.integers(written := batch.table[end])
        if written.dtype == pl.String:  # which can only be numbers here, so 007 is one too
            padded = written.cast(pl.Int64, strict=False)
            numbers = numbers.cast(pl.Int64, strict=False).fill_null(padded)
        batch.table = batch.table.with_columns(numbers)
        is_known = numbers.is_between(ids.start, ids.stop - 1).fill_null(False).to_numpy()
        faults.reject(batch, ~is_known, partial(_unknown_vertex, written, ids))


def _unknown_vertex(written: pl.Series, ids: range, row: int) -> str:
    limits = f"{ids.start} to {ids.stop - 1}"
    return f"vertex {written[row]!r} is not from {limits}, as the format demands"


def check_count(comm: Comm, layout: Layout, rows: int, skipped: int) -> None:
    """Collective. A count that differs from the promise means a file that was cut short."""
    if layout.rows is not None and not 0 <= layout.rows - (total := comm.total(rows)) <= skipped:
        raise broken_promise(layout, f"{layout.rows:,} edges", f"holds {total:,}")
    if layout.counted and comm.total(rows) == layout.counted + 1:
        raise InputError(
            f"{layout.path}: the first row may be no edge, but count the vertices and the "
            f"{layout.counted:,} edges. Say {option('header', True)} if it does, "
            f"or {option('header', False)}"
        )


def broken_promise(layout: Layout, promise: str, fact: str) -> InputError:
    line = layout.data.line - 1
    return InputError(f"{layout.place} {line}: promises {promise}, but the file {fact}")


def unfold_each(
    unfold: Callable[[Batch, Layout, Faults], list[Batch]],
    comm: Comm,
    layout: Layout,
    batches: list[Batch],
    faults: Faults,
) -> list[Batch]:
    """With its first argument bound, an `Unfold` that takes batch by batch on the threads."""
    with comm.together():
        made = threads.each(lambda batch: unfold(batch, layout, faults), batches)
    return [batch for some in made for batch in some]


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


def first_rows(
    comm: Comm, batches: list[Batch], count: Callable[[Batch], int]
) -> tuple[dict[int, int], int]:
    """Collective. By each batch's first line, what is counted in those before it; and in all."""
    before, total = {}, 0
    sizes = threads.each(lambda batch: (batch.first_line, count(batch)), batches)
    for first_line, size in sorted(comm.gather_items(sizes)):
        before[first_line], total = total, total + size
    return before, total
