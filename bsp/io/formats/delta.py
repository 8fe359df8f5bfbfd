"""Delta Lake tables, at their latest version. The log says which files and rows are in it."""

import zlib
from pathlib import Path

import polars as pl

from bsp.io.assembly.batch import Batch
from bsp.io.formats import typed
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import Head, Layout
from bsp.partition.runtime.comm import Comm
from bsp.storage import store

NOUN = "a Delta table"


def is_folder(path: Path) -> bool:
    return (path / store.LOG).is_dir()


def is_store(path: Path) -> bool:
    """Whether it is the Delta table in which a stream keeps its snapshots."""
    if not is_folder(path):
        return False
    with typed.guarded(path, NOUN):
        if (first := path / store.LOG / f"{0:020}.json").exists():  # quicker than the whole log
            return f'"{store.SETTINGS}"'.encode() in first.read_bytes()
        from deltalake import DeltaTable

        return store.SETTINGS in DeltaTable(path.absolute()).metadata().configuration


def _scan(path: Path, version: int | None) -> tuple[pl.LazyFrame, tuple[int, int]]:
    """The rows; and the version, with a checksum of the order of its files."""
    from deltalake import DeltaTable

    table = DeltaTable(path.absolute(), version)
    return pl.scan_delta(table), (
        table.version(),
        zlib.crc32("\n".join(table.file_uris()).encode()),
    )


def describe(path: Path, options: ReadOptions, is_edges: bool) -> Head:
    with typed.guarded(path, NOUN):
        rows, state = _scan(path, None)
        return typed.head(path, rows, typed.count(rows))._replace(detail=state)


def _run(layout: Layout, start: int, stop: int) -> pl.LazyFrame:
    # All ranks read one version, whatever is committed meanwhile.
    rows, state = _scan(layout.path, layout.detail[0])
    if state != layout.detail:
        raise ValueError("its list of files changed while it was read")
    return rows.slice(start, stop - start)


def read(comm: Comm, layouts: dict[int, Layout], options: ReadOptions) -> list[Batch]:
    """Collective."""
    return typed.read(comm, layouts, NOUN, _run)
