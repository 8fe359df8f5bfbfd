"""The folders of JSON lines that older versions of Gradoop wrote."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from bsp.errors import InputError
from bsp.graph import build
from bsp.graph.collection import GRAPHS, CollectionData
from bsp.io import files
from bsp.io.assembly.assemble import GraphRows
from bsp.io.assembly.batch import Batch
from bsp.io.formats import json_lines
from bsp.io.options import ReadOptions
from bsp.io.text import lines
from bsp.partition.runtime.comm import Comm
from bsp.tables.columns import nulls, unused

TABLES = {"graphs": ("graphs",), "vertices": ("vertices", "nodes"), "edges": ("edges",)}


def is_folder(path: Path) -> bool:
    has_vertices = any((path / f"{x}.json").exists() for x in TABLES["vertices"])
    return has_vertices and (path / "edges.json").exists()


def listing(folder: Path) -> dict[str, list[Path]]:
    return {
        kind: files.tables([path for name in names if (path := folder / f"{name}.json").exists()])
        for kind, names in TABLES.items()
    }


def _flattened(objects: pl.DataFrame, kind: str) -> pl.DataFrame:
    def fields(name: str) -> dict[str, pl.Series]:
        is_object = objects.schema.get(name) == pl.Struct
        return given.pop(name).struct.unnest().to_dict() if is_object else {}

    given, names = objects.to_dict(), ["id", "label"]
    data, meta = fields("data"), fields("meta")
    given, names = given | meta, [*build.ENDS, *names] if kind == "edges" else names
    table = {x: given.pop(x, nulls(x, pl.String(), objects.height)) for x in names}
    members = given.pop("graphs", nulls("", pl.List(pl.String), objects.height))
    if table["label"].dtype.is_nested() or members.dtype != pl.List(pl.String):
        raise InputError(f"among the {kind}, `label` must be text, and `graphs` a list of texts")
    table["label"] = table["label"].cast(pl.String).replace("", None)
    if kind != "graphs":
        table[GRAPHS] = members.list.drop_nulls().list.unique(maintain_order=True)
    for name, column in (*data.items(), *given.items()):
        table[unused(name, table)] = column
    return pl.DataFrame(table)


def read(comm: Comm, folder: Path, options: ReadOptions) -> CollectionData:
    """Collective. Each line has `id`, `data` and `meta`, and that of an edge its ends too."""
    found = comm.once(listing, folder)
    paths = [path for some in found.values() for path in some]
    schema = lines.schema_of(paths, options)
    heads, pool = GraphRows(schema), GraphRows(schema)
    targets = {"graphs": heads.vertices, "vertices": pool.vertices, "edges": pool.edges}
    for kind, some in found.items():
        batches = lines.read(comm, paths, options, some)
        json_lines.decode(comm, batches, pool.faults)
        with comm.together():
            targets[kind] += [replace(x, table=_flattened(x.table, kind)) for x in batches]
        empty = _flattened(pl.DataFrame(), kind)
        targets[kind].append(Batch(empty, 0, 0, typed=True))
    for rows in (heads, pool):
        rows.settle(comm, options.skip_bad_rows)
    return CollectionData(heads.graph(comm), pool.graph(comm))
