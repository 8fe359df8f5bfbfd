"""Saved graphs: a folder of each rank's arrays, which any number of ranks can open.

docs/formats.md describes the files. Every function that takes a graph or `comm` is collective.
"""

import re
import zlib
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph import build
from bsp.graph.collection import GRAPHS, CollectionData
from bsp.graph.data import GraphData, Schema
from bsp.io import atomic, manifests
from bsp.io.options import PathLike
from bsp.kernels import arrays, indexing
from bsp.kernels.types import Array
from bsp.partition import memory
from bsp.partition.comm import Comm
from bsp.partition.dictionary import Dictionary
from bsp.partition.placement import Placement
from bsp.partition.plan import Plan
from bsp.partition.shuffle import shares
from bsp.partition.views import View
from bsp.tables.ids import IdSpace

FORMAT_VERSION = 1
MANIFEST = "bsp-graph.json"
FILE = re.compile(rf"\d{{5,}}\.\w+\.(npy|arrow)|{re.escape(MANIFEST)}")
ARRAYS = ("keys", "offsets", "targets", "shared", "shared_counts")
TABLES = ("vertices", "edges", "names", "head")
HEADS = "heads"  # the folder of a collection's heads, inside that of its elements


def has_suffix(output: PathLike) -> bool:
    return Path(output).suffix.lower() == ".bsp"


def is_saved(path: Path) -> bool:
    return (path / MANIFEST).is_file() or (has_suffix(path) and path.is_dir())


def check(comm: Comm, folder: Path) -> None:
    atomic.check_folder(comm, folder, _is_ours)


def _is_ours(entry: Path) -> bool:
    if entry.name == HEADS and entry.is_dir():
        return all(map(_is_ours, entry.iterdir()))
    return FILE.fullmatch(entry.name) is not None


def _file(folder: Path, part: int, name: str) -> Path:
    return folder / f"{part:05}.{name}.{'npy' if name in ARRAYS else 'arrow'}"


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def save(
    data: GraphData | CollectionData,
    destination: Path,
    notes: dict[str, str] | None = None,
    mode: int = 0o777,
) -> None:
    graph = data.elements if isinstance(data, CollectionData) else data
    check(graph.comm, destination)
    with atomic.staging(graph.comm, destination) as stage:
        _write(graph, stage / "graph", notes or {}, mode)
        if isinstance(data, CollectionData):
            _write(data.heads, stage / "graph" / HEADS, {}, mode)
        atomic.commit(graph.comm, {stage / "graph": destination})


def _write(graph: GraphData, folder: Path, notes: dict[str, str], mode: int) -> None:
    comm, view, names = graph.comm, graph.stored, graph.ids.names
    values = (
        graph.slot_keys(),
        view.offsets,
        view.targets,
        view.plan.shared,
        view.plan.shared_counts,
    )
    shard = pl.DataFrame() if names is None else names.shard.to_frame()
    tables = (
        graph.vertex_properties,
        graph.edge_properties,
        shard,
        graph.head if comm.rank == 0 else pl.DataFrame(),
    )
    contents: dict[str, Any] = dict(zip(ARRAYS, values, strict=True))
    contents |= {name: table for name, table in zip(TABLES, tables, strict=True) if table.width}
    checksums = {}
    with comm.together():
        folder.mkdir(mode, exist_ok=True)
        for name, content in contents.items():
            with atomic.synced(path := _file(folder, comm.rank, name)) as file:
                np.save(file, content) if name in ARRAYS else content.write_ipc(file)
            checksums[name] = _checksum(path)
    part = {"vertices": len(graph.keys), "edges": len(view.targets), "crc32": checksums}
    manifest = {
        "version": FORMAT_VERSION,
        "ids": graph.ids.describe(),
        "ranges": graph.ids.placement.cuts,
        "schema": asdict(graph.schema),
        "notes": notes,
        "parts": comm.gather(part),
    }
    manifests.write(comm, folder / MANIFEST, manifest)


def manifest_of(comm: Comm, folder: Path) -> dict[str, Any]:
    with comm.together():
        manifest = manifests.read(folder / MANIFEST, FORMAT_VERSION) if comm.rank == 0 else {}
    return comm.broadcast(manifest)


def load_whole(comm: Comm, folder: Path) -> GraphData | CollectionData:
    graph = load(comm, folder)
    is_collection = GRAPHS in graph.vertex_properties.schema
    return CollectionData(load(comm, folder / HEADS), graph) if is_collection else graph


def load(comm: Comm, folder: Path) -> GraphData:
    manifest = manifest_of(comm, folder)
    parts = manifest["parts"]
    mine = range(*(len(parts) * rank // comm.size for rank in (comm.rank, comm.rank + 1)))
    with comm.together():
        size = sum(
            _file(folder, x, name).stat().st_size for x in mine for name in parts[x]["crc32"]
        )
    memory.require(comm, comm.total(size) // comm.size, f"opening {folder}")
    with comm.together():
        for part in mine:
            for name, checksum in parts[part]["crc32"].items():
                if _checksum(path := _file(folder, part, name)) != checksum:
                    raise InputError(f"{path} is damaged: its checksum differs")

    def array(part: int, name: str) -> Array:
        return np.load(_file(folder, part, name), "r" if len(parts) != comm.size else None)  # type: ignore[no-any-return]

    def table(part: int, name: str, start: int = 0, stop: int | None = None) -> pl.DataFrame:
        if name not in parts[part]["crc32"]:
            return pl.DataFrame()
        rows = pl.scan_ipc(
            _file(folder, part, name).absolute(), glob=False, hive_partitioning=False
        )
        return rows.slice(start, None if stop is None else stop - start).collect()

    fields: dict[str, Any] = manifest["schema"]
    fields = {name: tuple(x) if isinstance(x, list) else x for name, x in fields.items()}
    schema = Schema(**fields)
    ids = IdSpace(unsigned=manifest["ids"] == "unsigned integer")
    if manifest["ids"] == "string":
        shards = [table(0, "names", 0, 0), *(table(part, "names") for part in mine)]
        ids = IdSpace(names=Dictionary(comm, pl.concat(shards).to_series()))

    ids = replace(ids, placement=Placement.from_json(manifest["ranges"]))
    head = comm.broadcast(table(0, "head") if comm.rank == 0 else pl.DataFrame())
    if len(parts) == comm.size:
        keys, offsets, targets, shared, counts = (array(comm.rank, name) for name in ARRAYS)
        stored = View(offsets, targets, Plan(comm, len(offsets) - 1, shared, counts))
        properties = table(comm.rank, "vertices"), table(comm.rank, "edges")
        total = sum(part["vertices"] for part in parts)
        return GraphData(
            comm,
            ids,
            schema,
            keys[: len(offsets) - 1].copy(),
            stored,
            *properties,
            total,
            head=head,
        )

    edges, vertices = [], []
    for part, start, stop in [(0, 0, 0), *shares(comm, [part["edges"] for part in parts])]:
        keys, sources = array(part, "keys"), indexing.expand(array(part, "offsets"), start, stop)
        ends = sources, array(part, "targets")[start:stop]
        columns = [
            pl.Series(n, arrays.take(keys, end)) for n, end in zip(build.ENDS, ends, strict=True)
        ]
        edges.append(pl.DataFrame([*columns, *table(part, "edges", start, stop)]))
    del columns
    for part, start, stop in [(0, 0, 0), *shares(comm, [part["vertices"] for part in parts])]:
        own = pl.Series("id", np.array(array(part, "keys")[start:stop]))
        vertices.append(pl.DataFrame([own, *table(part, "vertices", start, stop)]))
    ids = build.placed(comm, ids, ids.placement.partition, schema, edges)
    return replace(build.from_keys(comm, ids, schema, edges, pl.concat(vertices)), head=head)
