"""Folders of Parquet or Arrow files in Hive's partitions, as in `year=2024/month=1/part-0`."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.io import files
from bsp.io.formats import arrow, parquet, parts, refused, typed
from bsp.io.options import ReadOptions
from bsp.io.schema import naming
from bsp.io.schema.layout import Head
from bsp.tables.columns import stacked
from bsp.words import option

MOST_DEPTH = 32
# Tables are often partitioned by these, which are no ends of edges.
USUAL_KEYS = {"date", "dt", "ds", "year", "month", "week", "day", "hour", "time", "version"}
USUAL_KEYS |= {"part", "partition", "bucket", "shard", "batch", "split", "type", "label"}


class Parts(NamedTuple):
    """The files of a table."""

    paths: list[Path]
    is_parquet: bool  # or else Arrow
    sizes: list[int]  # in rows
    forms: list[int]  # the same number for files that have the same columns
    keys: pl.DataFrame  # what each file's folders say
    schema: pl.Schema  # of the table: a later file may have gained a column


def _files(folder: Path, depth: int = 0) -> Iterator[Path]:
    if depth > MOST_DEPTH:
        raise InputError(f"{folder}: folders are nested over {MOST_DEPTH} deep")
    for entry in sorted(folder.iterdir()):
        if entry.is_dir() and parts.PARTITION.fullmatch(entry.name) and entry.name[0] != ".":
            yield from _files(entry, depth + 1)
        elif files.is_data(entry) and (entry.is_dir() or entry.stat().st_size):
            yield from files.tables([entry])


def is_folder(path: Path) -> bool:
    """Parts that are text are read one by one, as those of any folder are."""
    if not any(x.is_dir() and parts.PARTITION.fullmatch(x.name) for x in path.iterdir()):
        return False
    first = next(_files(path), path)
    return first.is_file() and files.start_of(first).startswith((b"PAR1", arrow.MAGIC))


def _rows(table: Parts, start: int, stop: int) -> pl.LazyFrame:
    bounds = np.cumsum([0, *table.sizes])
    counts = np.diff(bounds.clip(start, stop))
    runs = [pl.LazyFrame(schema=table.schema)]
    # One scan of many files is much quicker than many scans, but needs them alike.
    for _, alike in groupby(np.flatnonzero(counts).tolist(), table.forms.__getitem__):
        numbers = list(alike)
        scan = (parquet if table.is_parquet else arrow).scan(*(table.paths[n] for n in numbers))
        runs.append(scan.slice(max(start - int(bounds[numbers[0]]), 0), int(counts[numbers].sum())))
    places = np.repeat(np.arange(len(counts), dtype=np.uint32), counts)
    rows = pl.concat(runs, how="diagonal_relaxed")
    return rows.with_columns(column.gather(places) for column in table.keys)


def _parts(folder: Path) -> Parts:
    paths, schemas = list(_files(folder)), []
    if len(paths) > files.MOST_FILES:
        raise InputError(f"{folder}: over {files.MOST_FILES:,} files")
    is_parquet = files.start_of(paths[0]).startswith(b"PAR1")
    scans = list(map(parquet.scan if is_parquet else arrow.scan, paths))
    keys = [parts.keys_of(path.relative_to(folder).parts[:-1]) for path in paths]
    for path, own, scan in zip(paths, keys, scans, strict=True):
        if list(own) != list(keys[0]):
            raise InputError(
                f"{folder} is partitioned in two ways: compare {paths[0]} with {path}. "
                "Name the folder of one table"
            )
        with typed.guarded(path, "a part of its table"):
            schemas.append(scan.collect_schema())
    sizes = pl.concat([scan.select(pl.len()) for scan in scans]).collect().to_series().to_list()
    # A file that has the column itself knows its type better than a folder's name does.
    names = [name for name in keys[0] if not all(name in schema for schema in schemas)]
    values = pl.DataFrame([parts.typed_values(x, [own[x] for own in keys]) for x in names])
    distinct: dict[tuple[tuple[str, pl.DataType], ...], int] = {}
    forms = [distinct.setdefault(tuple(x.items()), len(distinct)) for x in schemas]
    schema = stacked([*(pl.DataFrame(schema=dict(x)) for x in distinct), values.clear()]).schema
    return Parts(paths, is_parquet, sizes, forms, values, schema)


def describe(path: Path, options: ReadOptions, is_edges: bool) -> Head:
    refused.refuse_folder(path)
    if not options.format:
        refused.refuse_inside(path, parts.table_of(path / "part"))
    table = _parts(path)
    pandas = (parquet if table.is_parquet else arrow).pandas_metadata(table.paths[0])
    head = typed.head(path, partial(_rows, table), sum(table.sizes), pandas)
    names = [x for n, x in enumerate(head.table.columns) if n not in head.stated.passed_over]
    # The columns of the folders come last, wherever they stood when the table was written.
    is_open = is_edges and not options.columns and not naming.usual_ends(names)
    doubtful = [x.name for x in table.keys if not naming.words(x.name) & USUAL_KEYS]
    if is_open and (doubtful or len(names) <= table.keys.width + 1) and table.keys.width:
        raise InputError(
            f"{path}: cannot tell which columns are the ends, since its folders hold "
            f"{', '.join(table.keys.columns)}. Choose with "
            f"{option('columns', ['SRC', 'DST'])} ({', '.join(names)})"
        )
    return head
