"""Saved graphs: a folder of each rank's arrays, which any number of ranks can open.

docs/formats.md describes the files. Every function that takes a graph or `comm` is collective.
"""

import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bsp.graph import build
from bsp.graph.collection import GRAPHS, CollectionData
from bsp.graph.data import GraphData, Schema
from bsp.kernels.primitives import arrays, indexing
from bsp.kernels.types import Array
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.dictionary import Dictionary
from bsp.partition.exchange.placement import Placement
from bsp.partition.exchange.plan import Plan
from bsp.partition.exchange.shuffle import shares
from bsp.partition.runtime import memory
from bsp.partition.runtime.comm import Comm
from bsp.storage import atomic, manifests, parts
from bsp.storage.paths import PathLike
from bsp.tables.ids import IdSpace

FORMAT_VERSION = 1
MANIFEST = "bsp-graph.json"
FILE = re.compile(rf"\d{{5,}}\.\w+\.(npy|arrow)|{re.escape(MANIFEST)}")
ARRAYS = ("keys", "offsets", "targets", "shared", "shared_counts")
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
    shard = pl.DataFrame() if names is None else names.shard.to_frame()
    tables = {"vertices": graph.vertex_properties, "edges": graph.edge_properties, "names": shard}
    tables["head"] = graph.head if comm.rank == 0 else pl.DataFrame()
    values = (
        graph.slot_keys(),
        view.offsets,
        view.targets,
        view.plan.shared,
        view.plan.shared_counts,
    )
    contents: dict[str, Any] = dict(zip(ARRAYS, values, strict=True))
    contents |= {name: table for name, table in tables.items() if table.width}
    checksums = {}
    with comm.together():
        folder.mkdir(mode, exist_ok=True)
        for name, content in contents.items():
            with parts.writing(_file(folder, comm.rank, name), is_summed=True) as file:
                (_save_array if name in ARRAYS else _save_table)(file, content)
            checksums[name] = file.crc32
    part = {
        "vertices": len(graph.keys),
        "edges": len(view.targets),
        "names": shard.height,
        "crc32": checksums,
    }
    manifest = {
        "version": FORMAT_VERSION,
        "ids": graph.ids.describe(),
        "ranges": graph.ids.placement.cuts,
        "schema": asdict(graph.schema),
        "notes": notes,
        "parts": comm.gather(part),
    }
    manifests.write(comm, folder / MANIFEST, manifest)


def _save_array(file: parts.PartWriter, array: Array) -> None:
    """As `np.save`, which would copy the array."""
    np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
    file.write(np.ascontiguousarray(array).data)


def _save_table(file: Any, table: pl.DataFrame) -> None:
    """Chunks and views of strings would show how many threads made the table."""
    table.rechunk().write_ipc(file, compat_level=pl.CompatLevel.oldest())


def manifest_of(comm: Comm, folder: Path) -> dict[str, Any]:
    return manifests.read(comm, folder / MANIFEST, FORMAT_VERSION)


def load_whole(comm: Comm, folder: Path) -> GraphData | CollectionData:
    graph = load(comm, folder)
    is_collection = GRAPHS in graph.vertex_properties.schema
    return CollectionData(load(comm, folder / HEADS), graph) if is_collection else graph


class _Parts:
    """The files of a saved graph. Only making it is collective."""

    def __init__(self, comm: Comm, folder: Path, listed: list[dict[str, Any]]) -> None:
        self.comm, self.folder, self.parts = comm, folder, listed
        self.own: dict[str, Array] = {}  # the arrays of a part that this rank opens as it is
        own = [
            (_file(folder, n, x), x, y)
            for n in comm.share(len(listed))
            for x, y in listed[n]["crc32"].items()
        ]
        with parts.together(comm):
            sizes = [parts.size_of(path) for path, _, _ in own]
        memory.require(comm, comm.total(sum(sizes)) // comm.size, f"opening {folder}")
        with parts.together(comm):
            for (path, name, checksum), size in zip(own, sizes, strict=True):
                if name not in ARRAYS or len(listed) != comm.size:
                    parts.verify(path, checksum)
                    continue
                parts.verify(path, checksum, (content := np.empty(size, np.uint8)).data)
                mapped = self.array(comm.rank, name)  # only its header is read
                self.own[name] = content[size - mapped.nbytes :].view(mapped.dtype)

    def array(self, part: int, name: str) -> Array:
        return np.load(_file(self.folder, part, name), "r")  # type: ignore[no-any-return]

    def table(self, part: int, name: str, start: int = 0, stop: int | None = None) -> pl.DataFrame:
        if name not in self.parts[part]["crc32"]:
            return pl.DataFrame()
        path = _file(self.folder, part, name).absolute()
        rows = pl.scan_ipc(path, glob=False, hive_partitioning=False)
        return rows.slice(start, None if stop is None else stop - start).collect()

    def runs(self, name: str) -> list[tuple[int, int, int]]:
        """This rank's even share of the rows, after an empty run that brings the columns."""
        return [(0, 0, 0), *shares(self.comm, [part[name] for part in self.parts])]

    def edges(self, part: int, start: int, stop: int) -> pl.DataFrame:
        keys, targets = self.array(part, "keys"), self.array(part, "targets")[start:stop]
        sources = indexing.expand(self.array(part, "offsets"), start, stop)
        ends = (arrays.take(keys, slots) for slots in (sources, targets))
        return pl.DataFrame(
            [*map(pl.Series, build.ENDS, ends), *self.table(part, "edges", start, stop)]
        )

    def vertices(self, part: int, start: int, stop: int) -> pl.DataFrame:
        keys = pl.Series("id", np.array(self.array(part, "keys")[start:stop]))
        return pl.DataFrame([keys, *self.table(part, "vertices", start, stop)])


def load(comm: Comm, folder: Path) -> GraphData:
    manifest = manifest_of(comm, folder)
    files = _Parts(comm, folder, manifest["parts"])
    fields: dict[str, Any] = manifest["schema"]
    schema = Schema(**{x: tuple(y) if isinstance(y, list) else y for x, y in fields.items()})  # type: ignore[arg-type]
    names = None
    if manifest["ids"] == "string":
        shards = (files.table(part, "names", *rows) for part, *rows in files.runs("names"))
        names = Dictionary(comm, pl.concat(shards).to_series())
    is_unsigned = manifest["ids"] == "unsigned integer"
    ids = IdSpace(is_unsigned, names, Placement.from_json(manifest["ranges"]))
    head = comm.once(files.table, 0, "head")

    if len(files.parts) != comm.size:
        edges = [files.edges(*run) for run in files.runs("edges")]
        vertices = pl.concat(files.vertices(*run) for run in files.runs("vertices"))
        ids = build.placed(comm, ids, ids.placement.partition, schema, edges)
        return replace(build.from_keys(comm, ids, schema, edges, vertices), head=head)
    keys, offsets, targets, shared, counts = (files.own[name] for name in ARRAYS)
    stored = View(offsets, targets, Plan(comm, len(offsets) - 1, shared, counts))
    properties = files.table(comm.rank, "vertices"), files.table(comm.rank, "edges")
    keys = keys[: stored.plan.vertices].copy()
    return GraphData(comm, ids, schema, keys, stored, *properties, comm.total(len(keys)), head=head)
