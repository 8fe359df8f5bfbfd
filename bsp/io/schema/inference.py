"""Settling how each file of an input is read, where its neighbours have a say in that."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bsp.errors import InputError
from bsp.io.formats import ldbc, neo4j
from bsp.io.inputs import Source
from bsp.io.options import ReadOptions
from bsp.io.schema import naming
from bsp.io.schema.columns import NO_HINTS, EdgeHints
from bsp.io.schema.guess import Verdict
from bsp.io.schema.layout import PASSED_OVER, Layout
from bsp.io.schema.sampling import FileSample, layout_of, sample_file
from bsp.partition.runtime.comm import Comm
from bsp.words import option

THIRD_NAMES = ({"time", "weight"}, {"rating", "weight"})


class FirstRow(NamedTuple):
    """What every rank learns of a table's sample."""

    path: Path
    fields: Sequence[str]  # of its first row, of a header in a comment, or of a typed table
    header: Verdict
    is_typed: bool = False
    has_rows: bool = True


def infer_layouts(
    comm: Comm, edges: Sequence[Source], vertices: Sequence[Source], options: ReadOptions
) -> tuple[list[Layout], list[Layout]]:
    """Collective. The layouts of the edge files and of the vertex files that hold any rows."""
    of_vertices = replace(options, is_of_vertices=not options.is_plain)
    if edges:
        separator = None if options.format else options.separator
        of_vertices = replace(of_vertices, format=None, names=None, separator=separator)
    edge_files = _Files(comm, edges, True, options, NO_HINTS)
    if misplaced := edge_files.vertex_tables():
        vertices = [*(x for x in edges if x.path in misplaced), *vertices]
        others = [x for x in edges if x.path not in misplaced]
        edge_files = _Files(comm, others, True, options, NO_HINTS)
    hints = edge_files.hints()
    vertex_files = _Files(comm, vertices, False, of_vertices, hints)

    # --header settles the files that leave it open. If none does, it was meant for the edges,
    # unless they agree with it anyway.
    settled: set[Verdict] = {None}
    every: set[Verdict] = {None, True, False, "unlikely"}
    is_spare = None not in edge_files.verdicts() | vertex_files.verdicts()
    edge_layouts = edge_files.layouts(every if is_spare else settled, hints)
    if options.is_plain or (is_spare and not edges):
        settled = every
    elif is_spare and edge_files.verdicts() <= {options.header}:
        settled = {"unlikely"}
    sets = dict.fromkeys(name for layout in edge_layouts for name in layout.stated.sets)
    vertex_layouts = vertex_files.layouts(settled, hints._replace(sets=tuple(sets)))
    edge_layouts += [merged for x in vertex_layouts for merged in ldbc.merged_edges(x)]
    return edge_layouts, vertex_layouts


class _Files:
    """Those of the edges, or of the vertices. Each rank samples its share. All is collective."""

    def __init__(
        self,
        comm: Comm,
        tables: Sequence[Source],
        is_edges: bool,
        options: ReadOptions,
        hints: EdgeHints,
    ) -> None:
        self.comm, self.is_edges, self.options = comm, is_edges, options
        self.samples: list[FileSample] = []
        with comm.together():
            for place in comm.share(len(tables)):
                if not (sample := sample_file(tables[place], is_edges, options, hints)):
                    continue
                if sample.text and self.samples:  # only the first file's are asked for
                    sample = sample._replace(text=sample.text._replace(ids=frozenset()))
                self.samples.append(sample)
        self.first_rows = comm.gather_items(filter(None, map(_first_row, self.samples)))
        self.header_files = _header_files([x for x in self.first_rows if not x.is_typed])

    def hints(self) -> EdgeHints:
        """What the first file tells."""
        return next(iter(self.comm.gather_items(map(_hints, self.samples[:1]))), NO_HINTS)

    def verdicts(self) -> set[Verdict]:
        return {x.header for x in self.first_rows if x.path not in self.header_files}

    def vertex_tables(self) -> set[Path]:
        """The files among those of the edges whose headers are those of vertices."""
        first_rows = {x.path: self.header_files.get(x.path, x) for x in self.first_rows}
        headers = {path: x.fields for path, x in first_rows.items() if x.header is True}
        others = {path: header for path, header in headers.items() if not _names_ends(header)}
        found = {path for path, header in others.items() if len(neo4j.stated(header).keys) == 1}
        if len(others) < len(headers):
            found |= {path for path, header in others.items() if naming.words(header[0]) == {"id"}}
        return set() if self.options.ends else found

    def layouts(self, overruled: set[Verdict], hints: EdgeHints) -> list[Layout]:
        """--header takes the place of the verdicts that are `overruled`."""
        options, own = self.options, []
        # A later part of a file that was cut up has the columns of the part with the header.
        texts = [x for x in reversed(self.first_rows) if x.header is True and not x.is_typed]
        is_denied = options.header is False and True in overruled
        headed = {} if is_denied else {len(x.fields): x for x in texts}
        with self.comm.together():
            for sample in self.samples:
                found, header_file = sample.text, self.header_files.get(sample.layout.path)
                has_header = options.header if found and found.header in overruled else None
                model = header_file or (found and headed.get(len(found.first.fields)))
                has_header = False if header_file else has_header
                borrowed = model.fields if model else ()
                layout = layout_of(sample, self.is_edges, options, hints, has_header, borrowed)
                if model and not header_file and found and layout.header != (*found.first.fields,):
                    _require_usual_order(layout, model, options, bool(found.remark))
                own.append(layout)
        return _alike(self.comm.gather_items(own))


def _first_row(sample: FileSample) -> FirstRow | None:
    path, found = sample.layout.path, sample.text
    if sample.head and sample.head.is_named:
        return FirstRow(path, sample.head.table.columns, True, is_typed=True)
    if found and found.remark:
        return FirstRow(path, found.remark, True)
    has_rows = bool(found and (found.header is not True or found.rows > 1))
    return found and FirstRow(path, found.first.fields, found.header, has_rows=has_rows)


def _hints(sample: FileSample) -> EdgeHints:
    if sample.head:
        ends = sample.head.table.get_columns()[:2]
        ids = frozenset(str(x) for column in ends for x in column.to_list())
        return EdgeHints(ids, tuple(column.name for column in ends))
    if not (found := sample.text):
        return NO_HINTS
    names = found.remark or found.first.fields * (found.header in (True, None))
    return EdgeHints(found.ids, tuple(names[:2]))


def _names_ends(header: Sequence[str]) -> bool:
    return len(neo4j.stated(header).keys) == 2 or naming.usual_ends(header) is not None


def _header_files(first_rows: Sequence[FirstRow]) -> dict[Path, FirstRow]:
    """For each file whose header is a file of its own, as Neo4j allows, that file: the one that
    is named after it, as `roles_header.csv` is after `roles.csv`, or else the last before it."""
    stems = {
        re.sub(r"(?i)[-_]?headers?[-_]?", "", x.path.name.partition(".")[0]): x
        for x in first_rows
        if not x.has_rows and "header" in x.path.name.lower()
    }
    found: dict[Path, FirstRow] = {}
    last = None
    for first in first_rows:
        if not first.has_rows:
            last = first
            continue
        stem = max(filter(first.path.name.startswith, stems), key=len, default=None)
        header = last if stem is None else stems[stem]
        if header and len(first.fields) == len(header.fields):
            has_own = first.fields == header.fields or (first.header is True and not stem)
            found |= {} if has_own else {first.path: header}
    return found


def _require_usual_order(
    layout: Layout, model: FirstRow, options: ReadOptions, is_own: bool
) -> None:
    """A file that borrows a header might be no part of the other, and have its ends first."""
    keys = ("source", "target") if "source" in layout.names else ("id",)
    names = tuple(name for name in layout.names if not name.startswith(PASSED_OVER))
    is_chosen = options.ends or options.id or options.names or options.is_plain
    if not (is_own or is_chosen or layout.unfold or names[: len(keys)] == keys):
        raise InputError(
            f"{layout.path} has no header, and {model.path} has its columns in another "
            f"order. Give it one, or choose by position with {option('columns')} or {option('id')}"
        )


def _alike(layouts: list[Layout]) -> list[Layout]:
    """An unnamed third column is the same in all parts, whatever the values of each look like."""
    first = next((x.names for x in layouts if not x.header and x.is_text), ())
    return [
        replace(x, names=first) if not x.header and {*x.names} ^ {*first} in THIRD_NAMES else x
        for x in layouts
    ]
