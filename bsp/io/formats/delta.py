"""Delta Lake tables, at their latest version. The log says which files and rows are in it."""

import zlib
from functools import partial
from pathlib import Path

import polars as pl

from bsp.io.formats import typed
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import Head
from bsp.storage import store


def is_folder(path: Path) -> bool:
    return store.is_store(path)


def _scan(path: Path, version: int | None) -> tuple[pl.LazyFrame, tuple[int, int]]:
    """The rows; and the version, with a checksum of the order of its files."""
    from deltalake import DeltaTable

    table = DeltaTable(path.absolute(), version)
    checksum = zlib.crc32("\n".join(table.file_uris()).encode())
    return pl.scan_delta(table), (table.version(), checksum)


def _rows(path: Path, state: tuple[int, int], start: int, stop: int) -> pl.LazyFrame:
    # All ranks read one version, whatever is committed meanwhile.
    rows, now = _scan(path, state[0])
    if now != state:
        raise ValueError("its list of files changed while it was read")
    return rows.slice(start, stop - start)


def describe(path: Path, options: ReadOptions, is_edges: bool) -> Head:
    rows, state = _scan(path, None)
    return typed.head(path, partial(_rows, path, state), typed.count(rows))
