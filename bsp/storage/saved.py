"""Saved graphs: a folder of each rank's arrays, which any number of ranks can open.

docs/formats.md describes the files. Every function that takes a graph or `comm` is collective.
"""

import re
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from bsp.errors import InputError
from bsp.graph import build
from bsp.graph.collection import GRAPHS, CollectionData
from bsp.graph.data import GraphData, Schema
from bsp.graph.split import guarded
from bsp.partition.adjacency.indexes import LAYOUT, Index
from bsp.partition.adjacency.views import View
from bsp.partition.exchange import shuffle
from bsp.partition.exchange.dictionary import Dictionary
from bsp.partition.exchange.placement import Placement
from bsp.partition.exchange.plan import Plan
from bsp.partition.runtime import memory
from bsp.partition.runtime.comm import Comm
from bsp.storage import array_files, atomic, manifests, parts
from bsp.storage.paths import PathLike
from bsp.storage.saved_part import ARRAYS, HUB_ARRAYS, INDEXES, Part, file_of
from bsp.tables.ids import IdSpace
from bsp.words import counted

FORMAT_VERSION = 2
MANIFEST = "bsp-graph.json"
FILE = re.compile(rf"\d{{5,}}\.(arrays|\w+\.(npy|arrow))|{re.escape(MANIFEST)}")
HEADS = "heads"  # the folder of a collection's heads, inside that of its elements


def has_suffix(output: PathLike) -> bool:
    return Path(output).suffix.lower() == ".bsp"


def require_indexed(output: PathLike) -> None:
    if not has_suffix(output):
        raise InputError(f"only a saved graph, NAME.bsp, has indexes to leave out; not {output}")


def is_saved(path: Path) -> bool:
    return (path / MANIFEST).is_file() or (has_suffix(path) and path.is_dir())


def check(comm: Comm, folder: Path) -> None:
    atomic.check_folder(comm, folder, _is_ours)


def _is_ours(entry: Path) -> bool:
    if entry.name == HEADS and entry.is_dir():
        return all(map(_is_ours, entry.iterdir()))
    return FILE.fullmatch(entry.name) is not None


def save(
    data: GraphData | CollectionData,
    destination: Path,
    notes: dict[str, str] | None = None,
    mode: int = 0o777,
    with_indexes: bool = False,
) -> None:
    graph = data.elements if isinstance(data, CollectionData) else data
    check(graph.comm, destination)
    with atomic.staging(graph.comm, destination) as stage:
        _write(graph, stage / "graph", notes or {}, mode, with_indexes)
        if isinstance(data, CollectionData):
            _write(data.heads, stage / "graph" / HEADS, {}, mode, with_indexes)
        atomic.commit(graph.comm, {stage / "graph": destination})


def _write(
    graph: GraphData, folder: Path, notes: dict[str, str], mode: int, with_indexes: bool
) -> None:
    graph = graph.partial
    comm, view, names = graph.comm, graph.stored, graph.ids.names
    plan = view.plan
    base: Index = graph.slot_keys(), view.offsets, view.targets, plan.shared, plan.shared_counts
    groups: dict[str, Index] = {name: [x] for name, x in zip(ARRAYS, base, strict=True)}
    if view.hubs:
        groups |= dict(
            zip(HUB_ARRAYS, ([view.hubs.shared], [view.hubs.shared_counts]), strict=True)
        )
    shard = pl.DataFrame() if names is None else names.shard.to_frame()
    tables = {"names": shard, "head": graph.head if comm.rank == 0 else pl.DataFrame()}
    properties = {"vertices": graph.vertex_properties, "edges": graph.edge_properties}
    for name, table in properties.items():  # Polars copies an Arrow file, so numbers go beside it
        groups |= {f"{name}/{x.name}": [shuffle.as_array(x)] for x in table if shuffle.is_plain(x)}
        tables[name] = pl.DataFrame([x for x in table if not shuffle.is_plain(x)])
    for kind in INDEXES if with_indexes else ():
        groups |= {f"{kind}/{x}": y for x, y in getattr(graph, kind).every().items()}
    checksums = {}
    with comm.together():
        folder.mkdir(mode, exist_ok=True)
        listing = array_files.write(file_of(folder, comm.rank, "arrays"), groups)
        for name, table in tables.items():
            if table.width:
                with parts.writing(file_of(folder, comm.rank, f"{name}.arrow"), True) as file:
                    # Chunks and views of strings would show how many threads made the table.
                    table.rechunk().write_ipc(file, compat_level=pl.CompatLevel.oldest())
                checksums[name] = file.crc32
    counts = {"vertices": len(graph.keys), "edges": len(view.targets), "names": shard.height}
    manifest = {
        "version": FORMAT_VERSION,
        "ids": graph.ids.describe(),
        "ranges": graph.ids.placement.cuts,
        "schema": asdict(graph.schema),
        "columns": {name: table.columns for name, table in properties.items()},
        "layout": LAYOUT,
        "notes": notes,
        "parts": comm.gather(counts | {"crc32": checksums, "arrays": listing}),
    }
    manifests.write(comm, folder / MANIFEST, manifest)


def manifest_of(comm: Comm, folder: Path) -> dict[str, Any]:
    return manifests.read(comm, folder / MANIFEST, FORMAT_VERSION)


def load_whole(comm: Comm, folder: Path) -> GraphData | CollectionData:
    graph = load(comm, folder)
    is_collection = GRAPHS in graph.vertex_properties.schema
    return CollectionData(load(comm, folder / HEADS), graph) if is_collection else graph


def load(comm: Comm, folder: Path, is_copied: bool = False) -> GraphData:
    """With `is_copied` nothing is mapped, so any host may remove the folder afterwards."""
    manifest = manifest_of(comm, folder)
    count = len(manifest["parts"])
    part = partial(Part, folder, manifest)  # a mapping holds a descriptor, so none is kept idle
    with parts.together(comm):
        own = part(comm.rank, is_copied) if count == comm.size else None
        size = sum((own or part(n)).size() for n in comm.share(count))
    memory.require(comm, comm.total(size) // comm.size, f"opening {folder}")
    with parts.together(comm):
        for number in comm.share(count):
            (own or part(number)).verify()

    def rows(name: str, read: Callable[[Part, slice], pl.DataFrame]) -> list[pl.DataFrame]:
        """This rank's even share of the rows, after an empty run that brings the columns."""
        runs = shuffle.shares(comm, [listed[name] for listed in manifest["parts"]])
        with parts.together(comm):
            return [read(part(n), slice(*ends)) for n, *ends in [(0, 0, 0), *runs]]

    fields: dict[str, Any] = manifest["schema"]
    schema = Schema(**{x: tuple(y) if isinstance(y, list) else y for x, y in fields.items()})  # type: ignore[arg-type]
    names = None
    if manifest["ids"] == "string":
        names = Dictionary(comm, pl.concat(rows("names", Part.names)).to_series())
    is_unsigned = manifest["ids"] == "unsigned integer"
    ids = IdSpace(is_unsigned, names, Placement.from_json(manifest["ranges"]))
    head = comm.once(lambda: part(0).table("head"))

    if own is None:
        comm.note(f"{folder} was saved by {counted(count, 'rank')}, so it is partitioned again")
        edges, vertices = rows("edges", Part.edges), pl.concat(rows("vertices", Part.vertices))
        ids = build.placed(comm, ids, ids.placement.partition, schema, edges)
        return build.from_keys(comm, ids, schema, edges, vertices).changed(head=head)
    keys, offsets, targets, shared, counts = map(own.array, ARRAYS)
    listed = manifest["parts"][comm.rank]
    is_split = HUB_ARRAYS[0] in listed.get("arrays", ())
    hubs = Plan(comm, listed["vertices"], *map(own.array, HUB_ARRAYS)) if is_split else None
    stored = View(offsets, targets, Plan(comm, len(offsets) - 1, shared, counts), hubs=hubs)
    keys, properties = keys[: listed["vertices"]], (own.table("vertices"), own.table("edges"))
    graph = GraphData(
        comm, ids, schema, keys, stored, *properties, comm.total(len(keys)), head=head
    )
    if manifest.get("layout") == LAYOUT:
        for kind in INDEXES:
            getattr(graph, kind).saved.update(own.openers(comm, kind))
    return guarded(graph)
