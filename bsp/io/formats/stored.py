"""What bsp itself stores, as input: a saved graph, and a stream's store."""

from pathlib import Path

from bsp.graph.collection import CollectionData
from bsp.graph.data import GraphData
from bsp.io.options import ReadOptions
from bsp.io.text import times
from bsp.partition.runtime.comm import Comm
from bsp.storage import saved, store

is_saved = saved.is_saved


def saved_files(folder: Path) -> list[Path]:
    return [folder / saved.MANIFEST]


def read_saved(comm: Comm, folder: Path, options: ReadOptions) -> GraphData | CollectionData:
    return saved.load_whole(comm, folder)


def store_files(folder: Path) -> list[Path]:
    return []


def read_store(comm: Comm, folder: Path, options: ReadOptions) -> GraphData:
    return store.read(comm, folder, times.moment(options.snapshot))
