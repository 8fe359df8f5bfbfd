"""What the formats of typed tables share: each rank reads its own run of the rows."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from bsp.errors import InputError
from bsp.graph.build import ENDS
from bsp.io import files
from bsp.io.assembly.batch import Batch, intern_ends
from bsp.io.formats import FORMATS
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import HEAD_ROWS, MOST_COLUMNS, Description, Head, Layout
from bsp.partition.exchange.shuffle import shares
from bsp.partition.exchange.strings import Interner
from bsp.partition.runtime import progress
from bsp.partition.runtime.comm import Comm

BATCH_ROWS = 1 << 20
UNNAMED_INDEX = ("__index_level_", "__null_dask_index__")

RowRange = Callable[[int, int], pl.LazyFrame]  # the rows from a start to a stop; can be pickled


@contextmanager
def guarded(path: Path, noun: str) -> Iterator[None]:
    """Libraries raise errors of every class about a damaged file, and Rust's panic."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).strip().partition("\n")[0][:300] or type(error).__name__
        raise InputError(f"{path}: cannot be read as {noun}: {cause}") from None


def require_unpacked(path: Path) -> None:
    if files.compression_of(path):
        raise InputError(f"{path}: ranks cannot share this format while it is packed; unpack it")


def head(path: Path, rows: RowRange, size: int, pandas: str | None = None) -> Head:
    """`pandas` is the metadata of that name."""
    if len(schema := (start := rows(0, HEAD_ROWS)).collect_schema()) > MOST_COLUMNS:
        raise InputError(f"{path}: over {MOST_COLUMNS:,} columns")
    if levels := _index_levels(pandas, schema, size):
        start = (rows := partial(_with_index, rows, levels))(0, HEAD_ROWS)
    names = enumerate((first := start.collect()).columns)
    numbers = [n for n, name in names if name.startswith(UNNAMED_INDEX) and name not in levels]
    return Head(first, size, Description(passed_over=tuple(numbers)), detail=rows)


def _index_levels(pandas: str | None, schema: pl.Schema, rows: int) -> dict[str, range | None]:
    """The levels of a pandas index that hold data. A range is stored in the metadata alone."""
    levels: dict[str, range | None] = {}
    index = json.loads(pandas).get("index_columns", []) if pandas else []
    # Two levels beside one column are the row and the column of a value.
    are_keys = len(index) == 2 and len(schema) <= 3
    for level in index:
        if isinstance(level, dict):
            numbers, name = range(level["start"], level["stop"], level["step"]), level["name"]
            if isinstance(name, str) and name not in schema and len(numbers) == rows:
                levels |= {} if name.startswith(UNNAMED_INDEX) else {name: numbers}
        elif level in schema and (
            are_keys or not (level.startswith(UNNAMED_INDEX) and schema[level].is_integer())
        ):
            levels[level] = None
    return levels


def _with_index(
    rows: RowRange, levels: dict[str, range | None], start: int, stop: int
) -> pl.LazyFrame:
    """With the index first, where pandas shows it."""
    names = (table := rows(start, stop)).collect_schema().names()
    place = pl.int_range(pl.len()) + start
    index = [
        pl.nth(names.index(name)) if x is None else (place * x.step + x.start).alias(name)
        for name, x in levels.items()
    ]
    return table.select(*index, *(pl.nth(n) for n, name in enumerate(names) if name not in levels))


def count(table: pl.LazyFrame) -> int:
    return int(table.select(pl.len()).collect().item())


def read(comm: Comm, layouts: dict[int, Layout], options: ReadOptions) -> list[Batch]:
    """Collective. `layouts` are by file number. Polars decodes on threads of its own."""
    numbers, batches = list(layouts), []
    runs = shares(comm, [layout.size for layout in layouts.values()])
    total, done = sum(stop - start for _, start, stop in runs), 0
    interner = Interner(2 * total)
    if comm.rank == 0:  # an empty file still has columns
        runs += [(which, 0, 0) for which, n in enumerate(numbers) if not layouts[n].size]
    with comm.together():
        for which, start, stop in runs:
            layout = layouts[numbers[which]]
            types = [layout.dtypes[place] for place in layout.stated.keys]
            ends = ENDS if layout.has_plain_ends and types == [pl.String] * 2 else ()
            with guarded(layout.path, FORMATS[layout.format].noun):
                table = layout.detail(start, stop)
                # Ids that are strings are interned as they come, so that each is held once.
                is_long = ends and stop - start > BATCH_ROWS
                some = (
                    table.collect_batches(chunk_size=BATCH_ROWS) if is_long else [table.collect()]
                )
                for rows in some:
                    rows.columns = list(layout.names)
                    batch = Batch(rows, numbers[which], start + 1, typed=True)
                    batch.text_ends, start = {end: rows[end] for end in ends}, start + rows.height
                    batches += intern_ends(interner, [batch])
                    progress.report((done := done + rows.height) / max(total, 1))
    return batches
