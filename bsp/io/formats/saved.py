"""A graph or a collection that bsp has saved, as input."""

from pathlib import Path

from bsp.graph.collection import CollectionData
from bsp.graph.data import GraphData
from bsp.io.options import ReadOptions
from bsp.partition.runtime.comm import Comm
from bsp.storage import saved

is_folder = saved.is_saved


def contents(folder: Path) -> list[Path]:
    return [folder / saved.MANIFEST]


def read(comm: Comm, folder: Path, options: ReadOptions) -> GraphData | CollectionData:
    return saved.load_whole(comm, folder)
