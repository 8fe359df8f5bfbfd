"""The graph in a checkpoint folder, stored once so that a resume parses nothing."""

import hashlib
import os
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from bsp.coordinator import checkpoints
from bsp.coordinator.folder import Folder
from bsp.graph.data import GraphData
from bsp.graph.fingerprint import FINGERPRINT, fingerprint
from bsp.io import read as reader
from bsp.io.options import ReadOptions
from bsp.partition.runtime.comm import Comm
from bsp.storage import paths, saved
from bsp.storage.parts import Damaged
from bsp.storage.paths import PathLike

NAME = re.compile(r"graph-\d+\.bsp")
BLOCK_BYTES = 1 << 24


def read(
    folder: Folder, inputs: Sequence[PathLike], vertices: Sequence[PathLike], options: ReadOptions
) -> GraphData:
    """Collective. Like `io.read.read`, by way of the folder."""
    comm, started = folder.comm, time.perf_counter()
    comm.once(paths.check_working_folder, folder.shown)  # a script's is leased before it reads
    found = reader.find(comm, inputs, vertices, options)
    if found.graph_file and found.graph_file[1] in ("saved", "store") and not found.vertices:
        return reader.read(comm, inputs, vertices, options)
    digest = _digest(comm, [found.edges, found.vertices], options)
    folder.graphs += 1
    path, notes = folder.path / f"graph-{folder.graphs:04}.bsp", {}
    if path.name in folder.names(NAME):
        try:
            notes = saved.manifest_of(comm, path).get("notes", {})
            if notes.get("input") == digest:
                graph = saved.load(comm, path, is_copied=True)
                source = f"{folder.shown / path.name} (stored from the same input)"
                graph = reader.finish(graph, source, ReadOptions(), started)
                graph.cached(FINGERPRINT, lambda: notes["graph"])
                return graph
        except Damaged as error:
            comm.warn(f"reading the input again, since its stored copy cannot be used: {error}")
            notes = {}
    graph = reader.read(comm, inputs, vertices, options)
    identity = fingerprint(graph)
    if notes and notes.get("graph") != identity and folder.names(checkpoints.NAME):
        raise folder.refusal("another input")
    if notes.get("graph") != identity:
        folder.require_held()
        saved.save(graph, path, {"input": digest, "graph": identity}, 0o700)
    graph = graph.changed(store_seconds=time.perf_counter() - started - graph.load_seconds)
    graph.cached(FINGERPRINT, lambda: identity)
    return graph


def _digest(comm: Comm, groups: list[list[Path]], options: ReadOptions) -> str:
    """Of the options, the files' contents, and the parts of their names that may mean something."""
    files = [path for group in groups for path in group]
    sizes = comm.once(lambda: [path.stat().st_size for path in files])
    blocks = [(n, start) for n, size in enumerate(sizes) for start in range(0, size, BLOCK_BYTES)]
    total = 0
    with comm.together():
        for number, start in blocks[comm.rank :: comm.size]:
            with files[number].open("rb") as file:
                file.seek(start)
                block = hashlib.sha256(file.read(BLOCK_BYTES))
            block.update(f"{number} {start}".encode())
            total += int.from_bytes(block.digest())
    settings = _plain(vars(options))
    # An extension may tell a format, and among several files a name may tell a label or a column.
    common = os.path.commonpath([path.absolute() for path in files] or [Path("/")])
    names = [
        [(path.suffixes[-2:], os.path.relpath(path, common)) for path in group] for group in groups
    ]
    return hashlib.sha256(repr((sum(comm.gather(total)), names, settings)).encode()).hexdigest()


def _plain(value: object) -> object:
    """In a form whose `repr` is whole, and the same in any process."""
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.meta.serialize() if isinstance(value, pl.Expr) else value
