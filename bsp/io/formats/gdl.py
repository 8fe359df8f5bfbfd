"""Reading GDL, Gradoop's notation for small graphs and collections."""

from pathlib import Path
from typing import Any

import polars as pl

from bsp.errors import InputError
from bsp.graph import build
from bsp.graph.collection import GRAPHS, CollectionData
from bsp.graph.data import Schema
from bsp.io import files, syntax
from bsp.io.interchange import attribute_table
from bsp.io.options import ReadOptions
from bsp.partition.runtime import memory
from bsp.partition.runtime.comm import Comm
from bsp.tables.columns import HIDDEN, unused

KINDS = ("graph", "vertex", "edge")


class Database:
    """An element's id is its variable. One without gets `_1`, `_2` and so on."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.elements: dict[str, dict[str, syntax.Element]] = {kind: {} for kind in KINDS}
        self.ends: dict[str, tuple[str, str]] = {}
        self.graphs: dict[tuple[str, str], dict[str, None]] = {}

    def _refuse(self, element: syntax.Element, cause: str) -> None:
        raise InputError(f"{self.path}, line {element.line}: {cause}")

    def add(self, kind: str, element: syntax.Element, graph: str | None = None) -> str:
        known = self.elements[kind]
        name = element.name or f"{HIDDEN}{len(known) + 1}"
        first = known.setdefault(name, element)
        if len(element.labels) > 1 or element.points == "both":
            self._refuse(element, "in a graph, an element has one label, and an edge one direction")
        first.labels = first.labels or element.labels
        first.properties = element.properties | first.properties
        is_changed = first.properties | element.properties != first.properties
        if is_changed or element.labels not in ([], first.labels):
            self._refuse(element, f"{name} has another label or value in line {first.line}")
        if graph is not None:
            self.graphs.setdefault((kind, name), {})[graph] = None
        return name

    def add_path(self, elements: syntax.Path, graph: str | None) -> None:
        vertices = [self.add("vertex", element, graph) for element in elements[::2]]
        for edge, *pair in zip(elements[1::2], vertices, vertices[1:], strict=False):
            ends = (pair[1], pair[0]) if edge.points == "left" else (pair[0], pair[1])
            if self.ends.setdefault(self.add("edge", edge, graph), ends) != ends:
                self._refuse(edge, f"the edge {edge.name} has other ends elsewhere")

    def tables(self) -> list[pl.DataFrame]:
        """The heads, the vertices and the edges."""
        ids = {kind: {x: _id(x, known) for x in known} for kind, known in self.elements.items()}
        tables = []
        for kind, known in self.elements.items():
            keys: dict[str, Any] = {}
            for side, end in enumerate(build.ENDS if kind == "edge" else ()):
                keys[end] = [ids["vertex"][self.ends[name][side]] for name in known]
            keys["id"] = list(ids[kind].values())
            keys["label"] = [next(iter(x.labels), None) for x in known.values()]
            keys = {name: pl.Series(values, dtype=pl.String) for name, values in keys.items()}
            if kind != "graph":
                lists = [[ids["graph"][x] for x in self.graphs.get((kind, y), ())] for y in known]
                keys[GRAPHS] = pl.Series(lists, dtype=pl.List(pl.String))
            tables.append(attribute_table(keys, [x.properties for x in known.values()]))
        return tables


def _id(name: str, taken: dict[str, Any]) -> str:
    wanted = name.replace(HIDDEN, "_")
    return unused(wanted, taken) if wanted != name and wanted in taken else wanted


@memory.making_objects()
def _tables(path: Path, options: ReadOptions) -> list[pl.DataFrame]:
    with files.opened(path, options) as file:
        text = file.read(4 * syntax.MOST_CHARACTERS).decode("utf-8-sig")
    database = Database(path)
    for tree in syntax.parse(text, str(path)).children:
        if tree.data == "path":  # type: ignore[union-attr]
            database.add_path(syntax.path(tree), None)
            continue
        name = database.add("graph", syntax.element(tree))
        for inner in tree.children[3:]:  # type: ignore[union-attr]
            database.add_path(syntax.path(inner), name)
    return database.tables()


def read(comm: Comm, path: Path, options: ReadOptions) -> CollectionData:
    """Collective. Rank 0 parses."""
    with comm.together():
        tables = _tables(path, options) if comm.rank == 0 else []
    empty = comm.broadcast([table.clear() for table in tables])
    heads, vertices, edges = tables or empty
    schema = Schema(options.directed is not False).with_columns(vertices.columns, edges.columns)
    pool = build.from_ids(comm, schema, [edges], build.unlisted(vertices))
    return CollectionData(build.without_edges(comm, heads), pool)
