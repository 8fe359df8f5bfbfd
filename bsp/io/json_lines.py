"""Reading JSON lines, and the folders of them that older versions of Gradoop wrote."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from bsp.graph import build
from bsp.graph.collection import GRAPHS, CollectionData
from bsp.graph.data import Schema
from bsp.io import files, lines
from bsp.io.assemble import Rows
from bsp.io.batch import Batch, Faults
from bsp.io.options import ReadOptions
from bsp.partition.comm import Comm
from bsp.tables.columns import nulls, unused

TABLES = {"graphs": ("graphs",), "vertices": ("vertices", "nodes"), "edges": ("edges",)}


def is_folder(path: Path) -> bool:
    return (path / "edges.json").exists() and any(
        (path / f"{x}.json").exists() for x in TABLES["vertices"]
    )


def listing(folder: Path) -> dict[str, list[Path]]:
    return {
        kind: files.tables([path for name in names if (path := folder / f"{name}.json").exists()])
        for kind, names in TABLES.items()
    }


def decoded(batch: Batch, faults: Faults) -> pl.DataFrame:
    """The objects of a batch of lines, which loses those that hold none."""

    def decode() -> pl.DataFrame:
        if batch.table.is_empty():
            return pl.DataFrame()
        text = batch.table["line"].str.join("\n").item().encode()
        return pl.read_ndjson(text, infer_schema_length=None)

    try:
        return decode()
    except pl.exceptions.PolarsError as error:
        bad = np.array([not _is_object(line) for line in batch.table["line"]])
        cause = "not a JSON object" if bad.any() else f"from here on: {str(error).splitlines()[0]}"
        faults.reject(batch, bad if bad.any() else ~bad, lambda _: cause)
        return decoded(batch, faults)


def _is_object(line: str) -> bool:
    try:
        return isinstance(json.loads(line, parse_constant=int), dict)
    except (ValueError, RecursionError):
        return False


def _flattened(objects: pl.DataFrame, kind: str) -> pl.DataFrame:
    def fields(name: str) -> dict[str, pl.Series]:
        is_object = objects.schema.get(name) == pl.Struct
        return objects[name].struct.unnest().to_dict() if is_object else {}

    given, names = objects.to_dict() | fields("meta"), ["id", "label"]
    names = [*build.ENDS, *names] if kind == "edges" else names
    table = {x: given.get(x, nulls(x, pl.String(), objects.height)) for x in names}
    table["label"] = table["label"].cast(pl.String).replace("", None)
    if kind != "graphs":
        members = given.get("graphs", nulls("", pl.Null(), objects.height))
        table[GRAPHS] = (
            members.cast(pl.List(pl.String)).list.drop_nulls().list.unique(maintain_order=True)
        )
    for name, column in fields("data").items():
        table[unused(name, table)] = column
    return pl.DataFrame(table)


def read_folder(comm: Comm, folder: Path, options: ReadOptions) -> CollectionData:
    """Collective. Each line has `id`, `data` and `meta`, and that of an edge its ends too."""
    with comm.together():
        found = listing(folder) if comm.rank == 0 else {}
    found = comm.broadcast(found)
    paths = [path for some in found.values() for path in some]
    schema = Schema(options.directed is not False, places=tuple(f"{x}, line" for x in paths))
    heads, pool = Rows(schema), Rows(schema)
    targets = {"graphs": heads.vertices, "vertices": pool.vertices, "edges": pool.edges}
    for kind, some in found.items():
        for batch in lines.read(comm, some, options, paths.index(some[0]) if some else 0):
            table = _flattened(decoded(batch, pool.faults), kind)
            targets[kind].append(replace(batch, table=table))
        empty = _flattened(pl.DataFrame(), kind)
        targets[kind].append(Batch(empty, 0, 0, typed=True))
    for rows in (heads, pool):
        rows.settle(comm, options.skip_bad_rows)
    return CollectionData(heads.graph(comm), pool.graph(comm))
