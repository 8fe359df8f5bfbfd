"""The graphs of a collection, each whole on one rank, as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from bsp.graph import frames
from bsp.graph.collection import GRAPHS, CollectionData, memberships
from bsp.graph.data import GraphData
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, ids, indexing, parallel
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.types import Keys, Locals, Offsets
from bsp.operators.summarize import Columns
from bsp.partition.exchange.dictionary import Dictionary
from bsp.partition.exchange.shuffle import gathered_rows, shuffle
from bsp.partition.exchange.sorting import sort_order
from bsp.partition.runtime.comm import Comm
from bsp.tables import pieces
from bsp.tables.columns import as_json, listed, nulls, position, stacked
from bsp.tables.frame import Frame
from bsp.tables.grouping import Groups

OUT, IN, LOOP = range(3)  # an arc's way; an undirected edge is OUT from both ends


@dataclass
class GraphTables:
    """Tables of `graph`; of `graph`, `key` and `label`; and of `graph`, the ends and `label`.

    Graphs are numbers, and labels are codes from 0. Nothing here but `sent` is collective.
    """

    graphs: pl.DataFrame
    vertices: pl.DataFrame
    edges: pl.DataFrame

    def sent(self, comm: Comm, homes: Locals | None = None) -> "GraphTables":
        """Each graph on one rank: by its number, or if they are whole already, at its home."""
        numbering = arrays.numbered(self.graphs["graph"].to_numpy())[0]

        def send(table: pl.DataFrame) -> pl.DataFrame:
            numbers = pieces.numbers(table["graph"])
            if homes is None:
                return shuffle(comm, table, ids.owners(numbers, comm.size))
            places = numbering.find(numbers)
            stays = places != ids.MISSING
            return shuffle(comm, table.filter(stays), arrays.take(homes, places[stays]))

        graphs, *rest = map(send, (self.graphs, self.vertices, self.edges))
        return GraphTables(graphs.sort("graph"), *rest)


class SmallGraphs:
    """Graph g has the vertices from starts[g]. Each edge is an arc at both ends, a loop at one."""

    def __init__(self, rows: GraphTables, directed: bool) -> None:
        graphs = arrays.numbered(rows.graphs["graph"].to_numpy())[0]
        places = graphs.find(pieces.numbers(rows.vertices["graph"]))
        by_graph = CountingSort(places, len(graphs))
        vertices, edges = gathered_rows(rows.vertices, by_graph.order()), rows.edges
        self.starts, self.labels = by_graph.starts, pieces.numbers(vertices["label"])
        self.graph_of = indexing.expand(self.starts, 0, vertices.height)
        numbers = pl.concat([vertices["graph"], edges["graph"], edges["graph"]])
        keys = pl.concat([vertices["key"], edges["source"], edges["target"]])
        groups = Groups.by([numbers, keys], len(keys))
        own, *ends = np.split(groups.of_row, [vertices.height, vertices.height + edges.height])
        vertex_of = arrays.full(groups.size, ids.MISSING, np.uint32)
        arrays.put(arrays.positions(len(own)), own, vertex_of)

        def arcs(some: slice) -> tuple[Locals, Locals, Keys]:
            sources, targets = (arrays.take(vertex_of, end[some]) for end in ends)
            # Gradoop lets an edge's end be elsewhere.
            kept = np.maximum(sources, targets) != ids.MISSING
            sources, targets = sources[kept], targets[kept]
            ways = 3 * edges["label"][some].to_numpy()[kept]
            twice = sources != targets
            ways = np.r_[ways + np.where(twice, OUT, LOOP), ways[twice] + (IN if directed else OUT)]
            return np.r_[sources, targets[twice]], np.r_[targets, sources[twice]], ways

        parts = zip(*threads.each(arcs, threads.cut(edges.height)), strict=True)
        self.nears, self.fars, self.ways = map(parallel.concatenate, parts)  # a way has the label

    def arcs(self, kinds: Keys) -> tuple[Offsets, Locals, Keys, Offsets]:
        """The offsets, far ends, kinds and copies of the distinct arcs whose kind is not negative,
        sorted by near end, kind and far end."""
        kept = parallel.elementwise(lambda some: some >= 0, kinds)
        columns = [arrays.compress(x, kept) for x in (self.nears, kinds, self.fars)]
        order = sort_order([*map(pl.Series, columns)])
        columns = [arrays.take(x, order) for x in columns]
        is_new = arrays.full(len(order), True, bool)
        differ = (parallel.elementwise(np.not_equal, x[1:], x[:-1]) for x in columns)
        is_new[1:] = parallel.elementwise(lambda a, b, c: a | b | c, *differ)
        firsts = arrays.where(is_new)
        nears, kinds, fars = (arrays.take(x, firsts) for x in columns)
        offsets = arrays.starts_of(arrays.count(nears, len(self.labels)))
        return offsets, fars, kinds, arrays.lengths_of(np.r_[firsts, np.int64(len(order))])


def label_columns(tables: Sequence[Frame], given: Columns) -> list[str]:
    """By default `label`, if any has it."""
    if given is None:
        return ["label"] * any(position("label", frame.names) is not None for frame in tables)
    return [tables[0].find(name) for name in listed(given)]


def _column(frame: Frame, name: str) -> pl.Series:
    is_absent = name == "label" and position(name, frame.names) is None
    return nulls(name, pl.Null(), frame.height) if is_absent else frame.column(name)


def coded(comm: Comm, columns: list[pl.Series], height: int) -> Keys:
    """Collective. Equal codes for equal rows, on all ranks."""
    codes = np.zeros(height, np.int64)
    for place, column in enumerate(columns):
        if column.dtype.is_nested():
            column = as_json(column)
        dictionary, more = Dictionary.build(comm, column)
        codes = codes * (len(dictionary) + 1) + more + 1
        codes = Dictionary.build(comm, pl.Series(codes))[1] if place else codes
    return codes


def keys_of(frame: Frame) -> dict[str, pl.Series]:
    """The key of each vertex, or those of each edge's ends."""
    names = (
        {"source": "source", "target": "target"} if frame.kind == "edge column" else {"key": "id"}
    )
    return {name: frame.fields[column].read(as_keys=True) for name, column in names.items()}


def of_collection(data: CollectionData, places: Keys, labels: Sequence[Keys]) -> GraphTables:
    """Collective. `places` number the heads, and `labels` are those of `data.elements`."""
    tables, pool = [], data.elements
    for frame, codes in zip((frames.vertices(pool), frames.edges(pool)), labels, strict=True):
        rows, graph_ids = memberships(frame.column(GRAPHS))
        found, known = data.heads.rows_of(graph_ids, pl.DataFrame({"graph": places}))
        table = gathered_rows(pl.DataFrame(keys_of(frame) | {"label": codes}), rows)
        tables.append(pl.DataFrame([found["graph"], *table]).filter(known))
    return GraphTables(pl.DataFrame({"graph": places}), *tables).sent(pool.comm)


def of_graphs(graphs: Sequence[GraphData], by: Sequence[Columns]) -> GraphTables:
    """Collective. The graphs, numbered in their order, with labels from these columns."""
    comm, tables = graphs[0].comm, []
    for make, given in zip((frames.vertices, frames.edges), by, strict=True):
        every = [make(graph) for graph in graphs]
        names = label_columns(every, given)
        parts = [
            pl.DataFrame(
                {"graph": np.full(frame.height, number)}
                | keys_of(frame)
                | {f"by {x}": _column(frame, x) for x in names}
            )
            for number, frame in enumerate(every)
        ]
        table = stacked(parts)
        codes = coded(comm, [table[f"by {name}"] for name in names], table.height)
        tables.append(table[:, : table.width - len(names)].with_columns(label=codes))
    numbers = pl.DataFrame({"graph": np.arange(len(graphs) * (comm.rank == 0))})
    return GraphTables(numbers, *tables).sent(comm)
