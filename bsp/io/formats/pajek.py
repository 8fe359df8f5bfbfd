"""Pajek's networks, and the partitions and vectors beside one in a project file.

Each rank reads its own share of the lines. The few that start a section go to all the ranks.
"""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph.build import ENDS
from bsp.graph.data import ORIGIN, GraphData, Schema
from bsp.io.assembly import direction
from bsp.io.assembly.assemble import GraphRows
from bsp.io.assembly.batch import Batch, Faults
from bsp.io.formats import relabel
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import MATRIX_SETS
from bsp.io.text import lines
from bsp.partition.adjacency import build
from bsp.partition.exchange.shuffle import shuffle
from bsp.partition.runtime import memory
from bsp.partition.runtime.comm import Comm
from bsp.tables.columns import HIDDEN, nulls, unused, without
from bsp.words import counted

LINKS = ("arcs", "edges", "arcslist", "edgeslist", "matrix")
VALUES = ("partition", "vector", "permutation")
UNDIRECTED = f"{HIDDEN}undirected"
MOST_SECTIONS = 10_000
MOST_PARAMETERS = 100

HEADING = re.compile(r"\*\s*(\w*)\s*(.*)")
RELATION = re.compile(r':\s*(\d+)\s*(?:"(.*)")?')
WORD = r'(?:"[^"]*"|\S+)'
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# A field ends with a blank, one of which is added to each line.
VERTEX = (
    rf"^(?<id>\S+)\s+(?:(?<name>{WORD})\s*)?(?:(?<x>{NUMBER})\s+(?<y>{NUMBER})\s+"
    rf"(?:(?<z>{NUMBER})\s+)?)?(?:(?<shape>ellipse|box|diamond|triangle|cross|empty|house|man|woman)"
    r"\s+)?(?<rest>.*)"
)
LINK = (
    r"^(?:(?<relation>\d+)\s*:\s*)?(?<source>\S+)\s+(?:(?<target>\S+)\s+)?"
    r"(?:(?<weight>[-+.\d]\S*|(?i:nan|inf))\s+)?(?<rest>.*)"
)
TIME = r"(^|\s)\[([\d\s,*-]*)\](\s)"


class Section(NamedTuple):
    kind: str
    line: int
    name: str | None = None  # of a relation, or of the column that a partition or vector gives


class Outline(NamedTuple):
    sections: list[Section]
    vertices: int
    first_mode: int  # the vertices in the first of two sets, or 0
    relations: dict[str, str]  # names by number


def _outline(path: Path, headings: list[tuple[int, str]]) -> Outline:
    sections, counts = [Section("", 0)], None
    relations: dict[str, str] = {}
    for line, text in sorted(headings):
        word, rest = HEADING.match(text).groups()  # type: ignore[union-attr]
        kind, name, last, where = word.lower(), None, sections[-1], f"{path}, line {line}"
        if kind == "vertices" and last.kind in VALUES:
            kind, name = "values", last.name
        elif kind in ("vertices", "network") and counts:
            raise InputError(f"{where}: a second network; save each as a .net file of its own")
        elif kind == "vertices":
            counts = re.match(r"(\d{1,18})(?:\s+(\d{1,18}))?\s*(%|$)", rest)
            if not counts or int(counts[2] or 0) > int(counts[1]):
                raise InputError(f"{where}: expected the number of vertices")
        elif kind in VALUES:
            name = rest or kind
        elif kind in LINKS:
            if not counts:
                raise InputError(f"{where}: *{word} comes before *Vertices")
            if relation := RELATION.match(rest):
                name = relation[1]
                relations |= {name: relation[2]} if relation[2] else {}
        elif kind not in ("network", "description", "cluster", "hierarchy"):
            raise InputError(f"{where}: Pajek has no section *{word}")
        sections.append(Section(kind, line, name))
    if not counts:
        raise InputError(f"{path}: not a Pajek network, since no line starts with *Vertices")
    return Outline(sections, int(counts[1]), int(counts[2] or 0), relations)


class PajekReader:
    """Every method is collective. Tables have the column ORIGIN, which is a line's number."""

    def __init__(self, comm: Comm, path: Path, options: ReadOptions) -> None:
        self.comm, self.path, self.faults = comm, path, Faults()
        text, run = pl.col("text"), pl.col(ORIGIN).first()
        rows = pl.concat(
            table.select(ORIGIN, text=pl.col("line").str.strip_chars() + " ", run=run)
            for table in lines.tables(lines.read(comm, [path], options))
        ).remove(text.str.starts_with("%"))
        headings = rows.filter(text.str.starts_with("*")).select(ORIGIN, text.str.strip_chars())
        if comm.total(headings.height) > MOST_SECTIONS:
            raise InputError(f"{path}: over {MOST_SECTIONS:,} lines start with *")
        self.outline = _outline(path, comm.gather_items(headings.rows()))
        size = build.least_bytes(0, count := self.outline.vertices, 0)
        memory.require(comm, size // comm.size, f"reading {count:,} vertices")
        schema = {"kind": pl.String, "section": pl.Int64, "of": pl.String}
        sections = pl.DataFrame(self.outline.sections, schema, orient="row")
        rows = rows.remove(text.str.starts_with("*"))
        self.rows = rows.hstack(sections[sections["section"].search_sorted(rows[ORIGIN]) - 1])

    def _lines(self, *kinds: str) -> pl.DataFrame:
        return self.rows.filter(pl.col("kind").is_in(kinds))

    def _numbered(self, table: pl.DataFrame, *names: str) -> pl.DataFrame:
        """The rows in which these columns hold the numbers of vertices."""
        for name in names:
            number, last = pl.col(name).cast(pl.Int64, strict=False), self.outline.vertices
            cause = pl.format(
                f"the {name} is {{}}, not a vertex's number from 1 to {last}",
                pl.col(name).fill_null("missing"),
            )
            table = self.faults.without(table, ~number.is_between(1, last).fill_null(False), cause)
            table = table.with_columns(number)
        return table

    def _cells(self, kind: str, wanted: int) -> pl.DataFrame:
        """The numbers in all sections of a kind, each with its `place` in its section."""
        cells = self._lines(kind).with_columns(pl.col("text").str.extract_all(r"\S+"))
        cells = cells.explode("text")
        size = pl.len().cast(pl.Int64)
        runs = pl.concat(self.comm.gather(cells.group_by("section", "run").agg(size)))
        sizes = dict(runs.group_by("section").agg(pl.sum("len")).rows())
        for section in self.outline.sections:
            if section.kind == kind and (found := sizes.get(section.line, 0)) != wanted:
                raise InputError(
                    f"{self.path}, line {section.line}: {counted(found, 'number')} follow, "
                    f"where {wanted:,} are expected"
                )
        before = (pl.col("len").cum_sum() - pl.col("len")).over("section")
        runs = runs.sort("run").select("section", "run", place=before)
        cells = cells.join(runs, ["section", "run"], maintain_order="left").with_columns(
            pl.col("place") + pl.int_range(pl.len()).over("section", "run")
        )
        is_bad = pl.col("text").cast(pl.Float64, strict=False).is_null()
        return self.faults.without(cells, is_bad, pl.format("'{}' is not a number", "text"))

    def _with_parameters(self, table: pl.DataFrame) -> pl.DataFrame:
        """In place of the column `rest`, one for its `[1-5]`, and one for each `key value`."""
        rest, table = table["rest"], table.drop("rest")
        if not self.comm.total((rest != "").any()):
            return table
        found = rest.str.replace(TIME, "$1$3").str.extract_all(rf"{WORD}\s+{WORD}")
        pairs = found.to_frame().with_row_index().explode("rest").drop_nulls()
        parts = pl.col("rest").str.extract_groups(rf"(?<key>{WORD})\s+(?<value>{WORD})")
        pairs = pairs.select("index", parts.struct.unnest()).with_columns(_unquoted("key", "value"))
        keys = set(self.comm.gather_items(pairs["key"].unique().head(MOST_PARAMETERS + 1)))
        if len(keys) > MOST_PARAMETERS:
            raise InputError(
                f"{self.path}: over {MOST_PARAMETERS} names of parameters follow the fields of its "
                "lines. A label that holds a blank needs quotes"
            )
        table = table.with_columns(time=rest.str.extract(TIME, 2))
        for key in sorted(keys):
            given = pairs.filter(pl.col("key") == key)
            column = nulls(unused(key, [*table.columns, "label"]), pl.String(), table.height)
            table = table.with_columns(column.scatter(given["index"], given["value"]))
        return table

    def edges(self) -> pl.DataFrame:
        kept = (pl.col(ORIGIN), pl.col("kind").str.starts_with("edges").alias(UNDIRECTED))
        text, total, first = pl.col("text"), self.outline.vertices, self.outline.first_mode
        pairs = self._lines("arcs", "edges").select(*kept, "of", _fields(LINK))
        pairs = pairs.with_columns(relation=pl.coalesce("relation", "of")).drop("of")
        pairs = self._with_parameters(self._numbered(pairs, *ENDS))
        # A minus in a list is no part of the number.
        numbers = text.str.replace_all(r"(^|\s)-", " ").str.extract_all(r"\S+")
        lists = self._lines("arcslist", "edgeslist").select(
            *kept, relation="of", source=numbers.list.first(), target=numbers.list.slice(1)
        )
        lists = lists.filter(pl.col("target").list.len() > 0).explode("target")
        lists = self._numbered(lists, *ENDS)
        width = total - first
        cells = self._cells("matrix", (first or total) * width)
        cells = cells.filter(text.cast(pl.Float64) != 0).select(
            ORIGIN,
            pl.lit(first > 0).alias(UNDIRECTED),
            relation="of",
            source=pl.col("place") // max(width, 1) + 1,
            target=pl.col("place") % max(width, 1) + 1 + first,
            weight=text,
        )
        table = pl.concat([pairs, lists, cells], how="diagonal")
        weight, cause = pl.col("weight"), pl.format("the weight is '{}', not a number", "weight")
        is_bad = weight.is_not_null() & weight.cast(pl.Float64, strict=False).is_null()
        table = self.faults.without(table, is_bad, cause)
        table = table.select(*ENDS, "weight", pl.exclude(*ENDS, "weight"))
        table = table.with_columns(pl.col("relation").replace(self.outline.relations))
        table = self._without_empty(table)
        return table.with_columns(pl.col("weight").fill_null("1")) if "weight" in table else table

    def vertices(self) -> pl.DataFrame:
        """Each rank gets a run of the numbers, whether or not they have a line."""
        comm, total = self.comm, self.outline.vertices
        own = comm.share(total)
        firsts = np.array(comm.gather(own.start + 1))

        def sent(table: pl.DataFrame) -> pl.DataFrame:
            ranks = firsts.searchsorted(table["id"].to_numpy(), "right") - 1
            return shuffle(comm, table, ranks.astype(np.uint32))

        listed = self._lines("vertices").select(ORIGIN, _fields(VERTEX))
        listed = self._numbered(listed.with_columns(_unquoted("name")), "id")
        table = pl.int_range(own.start + 1, own.stop + 1, eager=True).to_frame("id")
        table = table.join(sent(self._with_parameters(listed)), "id", "left")
        if first := self.outline.first_mode:
            rows, columns = map(pl.lit, MATRIX_SETS)
            label = pl.when(pl.col("id") <= first).then(rows).otherwise(columns)
            table = table.with_columns(label=label)
        cells = self._cells("values", total).select("section", "text", id=pl.col("place") + 1)
        parts = (cells := sent(cells)).partition_by("section", as_dict=True)
        for section in (x for x in self.outline.sections if x.kind == "values"):
            name = unused(section.name or "", [*table.columns, "label"])
            values = parts.get((section.line,), cells.clear())
            table = table.join(values.select("id", pl.col("text").alias(name)), "id", "left")
        return self._without_empty(table.with_columns(pl.col(ORIGIN).fill_null(0)))

    def _without_empty(self, table: pl.DataFrame) -> pl.DataFrame:
        counts = self.comm.totals([column.count() for column in table])
        kept = ("id", *ENDS, ORIGIN, UNDIRECTED)
        return pl.DataFrame([x for x, n in zip(table, counts, strict=True) if n or x.name in kept])


def _fields(pattern: str) -> pl.Expr:
    return pl.col("text").str.extract_groups(pattern).struct.unnest()


def _unquoted(*names: str) -> pl.Expr:
    return pl.col(names).str.replace(r'^"(.*)"$', "$1")


def _batch(table: pl.DataFrame) -> Batch:
    declared, origins = {"name": "text", "time": "text"}, table[ORIGIN].to_numpy()
    return Batch(without(table, ORIGIN, UNDIRECTED), 0, 0, origins, declared=declared)


def read(comm: Comm, path: Path, options: ReadOptions) -> GraphData:
    """Collective."""
    reader = PajekReader(comm, path, options)
    table = reader.edges()
    edges, vertices = [_batch(table)], [_batch(reader.vertices())]
    has_edges = any(section.kind.startswith("edges") for section in reader.outline.sections)
    directed = direction.settle(comm, edges, [table[UNDIRECTED].to_numpy()], options, not has_edges)
    rows = GraphRows(
        Schema(directed, places=(f"{path}, line",)), edges, vertices, faults=reader.faults
    )
    del reader, table
    rows.settle(comm, options.skip_bad_rows)
    return relabel.settled(rows.graph(comm), options, "name")
