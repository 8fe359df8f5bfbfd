"""Parquet files."""

from functools import partial
from pathlib import Path

import polars as pl

from bsp.io.formats import parts, typed
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import Head


def scan(*paths: Path) -> pl.LazyFrame:
    return pl.scan_parquet([x.absolute() for x in paths], glob=False, hive_partitioning=False)


def pandas_metadata(path: Path) -> str | None:
    with path.open("rb") as file:  # by its name, it would be taken for a glob
        return pl.read_parquet_metadata(file).get("pandas")


def _rows(path: Path, start: int, stop: int) -> pl.LazyFrame:
    return scan(path).slice(start, stop - start)


def describe(path: Path, options: ReadOptions, is_edges: bool) -> Head:
    typed.require_unpacked(path)
    head = typed.head(path, partial(_rows, path), typed.count(scan(path)), pandas_metadata(path))
    if not options.format:
        parts.check_alone(path, head.table.columns)
    return head
