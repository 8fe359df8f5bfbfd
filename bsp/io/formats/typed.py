"""What the formats of typed tables share: each rank reads its own run of the rows."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from bsp.errors import InputError
from bsp.graph.build import ENDS
from bsp.io import files
from bsp.io.assembly.batch import Batch
from bsp.io.schema.description import Description
from bsp.io.schema.layout import HEAD_ROWS, MOST_COLUMNS, Head, Layout
from bsp.kernels.text.interning import StringNumbering
from bsp.partition.exchange.shuffle import shares
from bsp.partition.runtime.comm import Comm

BATCH_ROWS = 1 << 20
UNNAMED_INDEX = ("__index_level_", "__null_dask_index__")

Run = Callable[[Layout, int, int], pl.LazyFrame]  # the rows from a start to a stop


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


def head(path: Path, table: pl.LazyFrame, rows: int, pandas: str | None = None) -> Head:
    """`pandas` is the metadata of that name. It becomes the detail, for `with_index`."""
    if len(table.collect_schema()) > MOST_COLUMNS:
        raise InputError(f"{path}: over {MOST_COLUMNS:,} columns")
    levels = _index_levels(pandas, table.collect_schema(), rows)
    first = with_index(table.head(HEAD_ROWS), levels, 0).collect()
    numbers = [
        place
        for place, column in enumerate(first)
        if column.name.startswith(UNNAMED_INDEX) and column.name not in levels
    ]
    return Head(first, rows, Description(passed_over=tuple(numbers)), detail=levels)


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


def with_index(table: pl.LazyFrame, levels: dict[str, range | None], start: int) -> pl.LazyFrame:
    """The rows from `start` on, with the index first, where pandas shows it."""
    if not levels:
        return table
    names = table.collect_schema().names()
    place = pl.int_range(pl.len()) + start
    index = [
        pl.nth(names.index(name)) if x is None else (place * x.step + x.start).alias(name)
        for name, x in levels.items()
    ]
    return table.select(*index, *(pl.nth(n) for n, name in enumerate(names) if name not in levels))


def count(table: pl.LazyFrame) -> int:
    return int(table.select(pl.len()).collect().item())


def read(comm: Comm, layouts: dict[int, Layout], noun: str, run: Run) -> list[Batch]:
    """Collective. `layouts` are by file number."""
    numbers, batches, strings = list(layouts), [], StringNumbering()
    runs = shares(comm, [layout.size for layout in layouts.values()])
    if comm.rank == 0:  # an empty file still has columns
        runs += [(which, 0, 0) for which, n in enumerate(numbers) if not layouts[n].size]
    with comm.together():
        for which, start, stop in runs:
            layout = layouts[numbers[which]]
            dtypes = dict(zip(layout.names, layout.dtypes, strict=False))
            has_names = not layout.unfold and all(dtypes.get(end) == pl.String for end in ENDS)
            with guarded(layout.path, noun):
                table = run(layout, start, stop)
                # Ids that are strings are numbered as they come, so that each is held once.
                in_batches = has_names and stop - start > BATCH_ROWS
                for rows in (
                    table.collect_batches(chunk_size=BATCH_ROWS)
                    if in_batches
                    else [table.collect()]
                ):
                    rows.columns = list(layout.names)
                    batches.append(Batch(rows, numbers[which], start + 1, typed=True))
                    start += rows.height
                    if has_names:
                        batches[-1].number_ids(strings)
    return batches
