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
from bsp.io.assembly.assemble import GraphRows
from bsp.io.assembly.batch import Batch
from bsp.io.assembly.column_types import settle_properties
from bsp.io.formats import relabel
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import MOST_COLUMNS
from bsp.io.text.blocks import dealt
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

    # Each column's declared type, or None where its values have to tell.
    types: dict[str, str | None]
    rows: list[Row] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)

    def add(self, row: Row, line: int) -> None:
        self.rows.append(row)
        self.lines.append(line)

    def batch(self) -> Batch:
        table = pl.DataFrame(self.rows, schema=dict.fromkeys(self.types, pl.String))
        declared = {name: dtype for name, dtype in self.types.items() if dtype}
        texts = (table[name] for name, dtype in declared.items() if dtype != "text")
        numbers = [column.str.strip_chars().replace("", None) for column in texts]
        batch = Batch(table.with_columns(numbers), 0, 0, np.array(self.lines), declared=declared)
        self.rows, self.lines = [], []
        return batch


class RecordParser:
    """Fills `records`. A subclass parses one format."""

    noun = ""
    unit = "line"  # in which a record's place is counted
    labels = ""  # the column by which users know the nodes, where ids only count them

    def __init__(self, path: Path) -> None:
        self.path = path
        self.records = {tag: Records(dict.fromkeys(keys)) for tag, keys in KEYS.items()}
        self.records["edge"].types[DIRECTED] = "text"
        self.graphs = 0
        # For each tag, the column of each key that `column_for` has been asked about.
        self.named = {tag: {key: key for key in keys} for tag, keys in KEYS.items()}
        self.named["edge"]["directed"] = DIRECTED
        self.directed = True  # for the edges that do not say
        self.missing: dict[str, str] = {}  # for some columns of the edges, what no value means
        self.renamed: dict[str, str] = {}  # columns of the edges, once all are known

    def parse(self, options: ReadOptions) -> Iterator[None]:
        """Pauses after each block of the file."""
        raise NotImplementedError

    def refuse(self, line: int, cause: str) -> NoReturn:
        raise InputError(f"{self.path}, {self.unit} {line}: {cause}")

    def count_graph(self, line: int) -> None:
        self.graphs += 1
        if self.graphs > 1:
            self.refuse(line, "a second graph; give each a file of its own")

    def column(self, tag: str, name: str, dtype: str | None, line: int) -> str:
        """Add a column, under a name that no other has."""
        if len(types := self.records[tag].types) > MOST_COLUMNS:
            self.refuse(line, f"over {MOST_COLUMNS:,} attributes")
        types[name := unused(name, types)] = dtype
        return name

    def column_for(self, tag: str, key: str, dtype: str | None, line: int) -> str:
        """The one that the key got when it first came."""
        if key not in self.named[tag]:
            self.named[tag][key] = self.column(tag, key, dtype, line)
        return self.named[tag][key]

    def _batches(self, options: ReadOptions) -> Iterator[list[Batch]]:
        for _ in self.parse(options):
            yield [self.records[x].batch() for x in ("node", "edge") if self.records[x].rows]
        if not self.graphs:
            raise InputError(f"{self.path}: holds no {self.noun} graph")

    @classmethod
    @memory.making_objects()
    def read(cls, comm: Comm, path: Path, options: ReadOptions) -> GraphData:
        """Collective. Rank 0 parses, and deals the rows round the ranks."""
        parser = cls(path)
        batches = dealt(comm, parser._batches(options) if comm.rank == 0 else iter(()))
        names = {tag: list(records.types) for tag, records in parser.records.items()}
        names, default = comm.broadcast((names, parser.directed))
        missing, renamed = comm.broadcast((parser.missing, parser.renamed))
        edges = [batch for batch in batches if DIRECTED in batch.table.schema]
        vertices = [batch for batch in batches if DIRECTED not in batch.table.schema]
        for tag, some in (("edge", edges), ("node", vertices)):
            for batch in some:  # a column may first have appeared after it
                own, none = batch.table.to_dict(), nulls("", pl.String(), batch.table.height)
                batch.table = pl.DataFrame({name: own.get(name, none) for name in names[tag]})
        undirected = [(x.table[DIRECTED] == "0").fill_null(not default).to_numpy() for x in edges]
        for batch in edges:
            filled = [batch.table[name].fill_null(value) for name, value in missing.items()]
            batch.table = without(batch.table.with_columns(filled), DIRECTED).rename(renamed)
        directed = direction.settle(comm, edges, undirected, options, default)
        rows = GraphRows(Schema(directed, places=(f"{path}, {cls.unit}",)), edges, vertices)
        heads = [parser.records["graph"].batch()] if comm.rank == 0 else []
        settle_properties(comm, heads, names["graph"], rows.faults)
        rows.settle(comm, options.skip_bad_rows)
        head = comm.broadcast([batch.table for batch in heads])[0]
        graph = rows.graph(comm).with_properties(head=head if head.height else None)
        return relabel.settled(graph, options, cls.labels)
