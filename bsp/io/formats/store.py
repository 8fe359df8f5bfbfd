"""A stream's store as input: the Delta table in which it keeps its snapshots."""

from contextlib import suppress
from pathlib import Path

from bsp.graph.data import GraphData
from bsp.io.formats import delta, typed
from bsp.io.options import ReadOptions
from bsp.io.text import times
from bsp.partition.runtime.comm import Comm
from bsp.storage import store, store_log


def is_folder(path: Path) -> bool:
    if not delta.is_folder(path):
        return False
    with typed.guarded(path, "a Delta table"):
        with suppress(FileNotFoundError):
            first = path / store_log.LOG / f"{0:020}.json"
            return f'"{store.SETTINGS}"'.encode() in first.read_bytes()
        return (path / store_log.LIST).exists()  # made before the first commit is cleaned away


def contents(folder: Path) -> list[Path]:
    return []


def read(comm: Comm, folder: Path, options: ReadOptions) -> GraphData:
    return store.read(comm, folder, times.moment(options.snapshot))
