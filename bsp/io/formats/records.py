"""What the formats share that list a graph's nodes and edges as records, for one rank to parse."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph.data import GraphData, Schema
from bsp.io.assembly import direction
from bsp.io.assembly.assemble import Rows
from bsp.io.assembly.batch import Batch
from bsp.io.assembly.column_types import settle_properties
from bsp.io.formats import relabel
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import MOST_COLUMNS
from bsp.io.text.rows import dealt
from bsp.partition.runtime import memory
from bsp.partition.runtime.comm import Comm
from bsp.tables.columns import HIDDEN, nulls, unused, without

KEYS = {"graph": (), "node": ("id",), "edge": ("source", "target")}
DIRECTED = f"{HIDDEN}directed"  # an edge's own direction: "1", "0", or null for the graph's
BLOCK_BYTES = 1 << 22
MOST_DEPTH = 200

Row = dict[str, str | None]


@dataclass
class Records:
    """The nodes, the edges or the graph itself: their columns, and the rows not yet handed on."""

    # Each column's declared kind, or None where its values have to tell.
    kinds: dict[str, str | None]
    rows: list[Row] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)

    def add(self, row: Row, line: int) -> None:
        self.rows.append(row)
        self.lines.append(line)

    def column(self, name: str, kind: str | None) -> str:
        """Add a column, under a name that no other has."""
        self.kinds[name := unused(name, self.kinds)] = kind
        return name

    def batch(self) -> Batch:
        table = pl.DataFrame(self.rows, schema=dict.fromkeys(self.kinds, pl.String))
        declared = {name: kind for name, kind in self.kinds.items() if kind}
        numbers = [
            table[name].str.strip_chars().replace("", None)
            for name, kind in declared.items()
            if kind != "text"
        ]
        batch = Batch(table.with_columns(numbers), 0, 0, np.array(self.lines), declared=declared)
        self.rows, self.lines = [], []
        return batch


class Parser:
    """Fills `records`. A subclass parses one format."""

    unit = "line"  # in which a record's place is counted
    labels = ""  # the column by which users know the nodes, where ids only count them

    def __init__(self, path: Path) -> None:
        self.path = path
        self.records = {tag: Records(dict.fromkeys(keys)) for tag, keys in KEYS.items()}
        self.records["edge"].kinds[DIRECTED] = "text"
        self.directed = True  # for the edges that do not say
        self.missing: dict[str, str] = {}  # for some columns of the edges, what no value means
        self.renamed: dict[str, str] = {}  # columns of the edges, once all are known

    def parse(self, options: ReadOptions) -> Iterator[None]:
        """Pauses after each block of the file."""
        raise NotImplementedError

    def refuse(self, line: int, cause: str) -> NoReturn:
        raise InputError(f"{self.path}, {self.unit} {line}: {cause}")

    def batches(self, options: ReadOptions) -> Iterator[Batch]:
        for _ in self.parse(options):
            yield from (self.records[x].batch() for x in ("node", "edge") if self.records[x].rows)

    def column(self, tag: str, name: str, kind: str | None, line: int) -> str:
        if len(self.records[tag].kinds) > MOST_COLUMNS:
            self.refuse(line, f"over {MOST_COLUMNS:,} attributes")
        return self.records[tag].column(name, kind)


@memory.making_objects()
def read(comm: Comm, parser: Parser, options: ReadOptions) -> GraphData:
    """Collective. Rank 0 parses, and deals the rows round the ranks."""
    batches = dealt(comm, parser.batches(options) if comm.rank == 0 else iter(()))
    names = {tag: list(records.kinds) for tag, records in parser.records.items()}
    names, default = comm.broadcast((names, parser.directed))
    missing, renamed = comm.broadcast((parser.missing, parser.renamed))
    edges: list[Batch] = []
    vertices: list[Batch] = []
    for batch in batches:
        tag, table = "edge" if DIRECTED in batch.table.schema else "node", batch.table
        # A column may first have appeared after this batch.
        batch.table = pl.DataFrame(
            [table.get_column(x, default=nulls(x, pl.String(), table.height)) for x in names[tag]]
        )
        (edges if tag == "edge" else vertices).append(batch)
    undirected = [(x.table[DIRECTED] == "0").fill_null(not default).to_numpy() for x in edges]
    for batch in edges:
        filled = [batch.table[name].fill_null(value) for name, value in missing.items()]
        batch.table = without(batch.table.with_columns(filled), DIRECTED).rename(renamed)
    directed = direction.settle(comm, edges, undirected, options, default)
    rows = Rows(Schema(directed, places=(f"{parser.path}, {parser.unit}",)), edges, vertices)
    own = [parser.records["graph"].batch()] if comm.rank == 0 else []
    settle_properties(comm, own, names["graph"], rows.faults)
    rows.settle(comm, options.skip_bad_rows)
    head = comm.broadcast([batch.table for batch in own])[0]
    graph = rows.graph(comm).with_properties(head=head if head.height else None)
    return relabel.settled(graph, options, parser.labels)
