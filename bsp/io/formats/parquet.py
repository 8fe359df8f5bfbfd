"""Parquet files."""

from pathlib import Path

import polars as pl

from bsp.io.assembly.batch import Batch
from bsp.io.formats import parts, typed
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import Head, Layout
from bsp.partition.runtime.comm import Comm


def scan(*paths: Path) -> pl.LazyFrame:
    return pl.scan_parquet([x.absolute() for x in paths], glob=False, hive_partitioning=False)


def pandas_metadata(path: Path) -> str | None:
    with path.open("rb") as file:  # by its name, it would be taken for a glob
        return pl.read_parquet_metadata(file).get("pandas")


def describe(path: Path, options: ReadOptions, is_edges: bool) -> Head:
    typed.require_unpacked(path)
    with typed.guarded(path, "Parquet"):
        head = typed.head(path, scan(path), typed.count(scan(path)), pandas_metadata(path))
    if not options.format:
        parts.check_alone(path, head.table.columns)
    return head


def _run(layout: Layout, start: int, stop: int) -> pl.LazyFrame:
    return typed.with_index(scan(layout.path).slice(start, stop - start), layout.detail, start)


def read(comm: Comm, layouts: dict[int, Layout], options: ReadOptions) -> list[Batch]:
    """Collective."""
    return typed.read(comm, layouts, "Parquet", _run)
