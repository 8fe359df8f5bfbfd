"""From the batches of all the tables of an input to its rows, as each table describes them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import polars as pl

from bsp.errors import InputError
from bsp.graph import build
from bsp.graph.data import ORIGIN, GraphData, Schema
from bsp.io.assembly import column_types, direction, non_data, sets
from bsp.io.assembly.assemble import GraphRows, columns_of, union
from bsp.io.assembly.batch import Batch, Fault, cut
from bsp.io.formats import numbered, parts
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import PASSED_OVER, Layout
from bsp.kernels import threads
from bsp.partition.exchange.placement import Choice
from bsp.partition.runtime.comm import Comm
from bsp.tables.columns import position, unused, updated, without
from bsp.words import option


class TableRows(GraphRows):
    """Each batch's file is a place in `layouts`, where the tables of edges come first."""

    def __init__(
        self, edges: Sequence[Layout], vertices: Sequence[Layout], options: ReadOptions
    ) -> None:
        self.layouts, self.edge_files = [*edges, *vertices], len(edges)
        places = tuple(layout.place for layout in self.layouts)
        super().__init__(Schema(options.directed is not False, places=places))
        self.implied_columns: list[str] = []  # the properties of implied vertices, as in METIS
        self.comments: list[Fault] = []  # those that are in doubt if the ids are text

    def graph(self, comm: Comm, by: Choice | None = None) -> GraphData:
        graph = super().graph(comm, by)
        if self.implied_columns and len(self.layouts) > self.edge_files:
            # A listed vertex has taken the place of the same one that the file of edges implied.
            implied = self.vertex_table().filter(pl.col(ORIGIN).is_null())
            own = build.by_vertex(graph, implied[["id", *self.implied_columns]].unique("id"))
            filled = (graph.vertex_properties[x.name].fill_null(x) for x in own)
            graph = graph.with_properties(updated(graph.vertex_properties, filled))
        if layout := next((x for x in self.layouts if x.suggested), None):
            sets.require_apart(graph, layout)
        if not (names := sets.of_input(self.layouts)):
            return graph
        has_labels = any(":LABEL" in layout.header for layout in self.layouts)
        return sets.labelled(graph, names, has_labels)

    def add(self, comm: Comm, batches: Sequence[Batch]) -> None:
        """Take this rank's batches, as they were read."""
        batches = [x for x in batches if not x.typed] + cut([x for x in batches if x.typed])
        non_data.reject_repeated_headers(batches, self.layouts, self.faults)
        threads.each(self._tidy, batches)
        by_file: list[list[Batch]] = [[] for _ in self.layouts]
        for batch in batches:
            by_file[batch.file].append(batch)
        for number, (layout, own) in enumerate(zip(self.layouts, by_file, strict=True)):
            implied: list[Batch] = []
            if layout.unfold:
                made = layout.unfold(comm, layout, own, self.faults)
                own = [x for x in made if {*build.ENDS} <= {*x.table.columns}]
                implied = [x for x in made if not {*build.ENDS} <= {*x.table.columns}]
            if layout.stated.ids and not comm.total(len(implied)):
                implied = cut(numbered.promised(comm, layout))
            self.implied += [replace(batch, file=number) for batch in implied]
            (self.edges if number < self.edge_files else self.vertices).extend(own)
        texts = [batch for batch in self.vertices if self.layouts[batch.file].is_text]
        non_data.reject_footers(comm, texts, self.faults)

    def _tidy(self, batch: Batch) -> None:
        layout = self.layouts[batch.file]
        if not layout.is_ragged:
            numbered.check_range(batch, layout, self.faults)
        if passed := [name for name in layout.names if name.startswith(PASSED_OVER)]:
            batch.table = without(batch.table, *passed)
        if not layout.unfold:
            parts.add_keys(layout.path, batch)
        if layout.stated.label and batch.file < self.edge_files:
            names = {"label": unused("label", batch.table.columns)}
            batch.table = batch.table.rename(names, strict=False)
            batch.table = batch.table.with_columns(label=pl.lit(layout.stated.label))

    def settle_input(self, comm: Comm, options: ReadOptions) -> Self:
        """Find the direction, the columns and their types, and stop at any bad row."""
        counts = [0] * len(self.layouts)
        for batch in self.edges:
            counts[batch.file] += batch.table.height
        ends = [batch.table.columns[0] for batch in self.implied]
        for batch, end in zip(self.implied, ends, strict=True):
            batch.table = batch.table.rename({end: "id"})
        edges, vertices = self._columns(comm)
        dropped = self._settle_direction(comm, options, edges)
        if sets.of_input(self.layouts):
            has_text = sets.prefix_ids(comm, self._keys(ends), self.faults)
            id_type = self.settle_ids(comm)
        else:
            has_text = (id_type := self.settle_ids(comm)) == pl.String
        self.faults.found += self.comments if has_text else []
        self.settle_properties(comm, id_type, [x for x in edges if x != dropped], vertices)
        skipped = self.faults.settle(comm, self.schema, options.skip_bad_rows)
        for layout, count in zip(self.layouts[: self.edge_files], counts, strict=False):
            numbered.check_count(comm, layout, count, skipped)
        return self

    def plain_table(self, comm: Comm, skip_bad_rows: bool) -> pl.DataFrame:
        """In place of `settle_input`, for tables of which no column is an id."""
        names = list(self._columns(comm)[1])
        dtypes = column_types.settle_properties(comm, self.vertices, names, self.faults)
        self.faults.settle(comm, self.schema, skip_bad_rows)
        self.dtypes = [pl.Schema(), pl.Schema(dtypes)]
        return self.vertex_table()

    def _columns(self, comm: Comm) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Of the edges and the vertices. A batch may have more than the start of its file."""
        edges, vertices = self.layouts[: self.edge_files], self.layouts[self.edge_files :]
        more = [columns_of(comm, some) for some in (self.edges, self.vertices, self.implied)]
        self.implied_columns = [name for name in union(more[2]) if name != "id"]
        edge_names = [*(x.names for x in edges if not x.unfold), self.schema.edge_columns, *more[0]]
        vertex_names = [*(x.names for x in vertices), *more[1], *more[2]]
        return union(edge_names), union(vertex_names + [("id",)] * bool(edges or self.edges))

    def _settle_direction(
        self, comm: Comm, options: ReadOptions, names: Sequence[str]
    ) -> str | None:
        """Returns the column of the edges' directions, if it has become untrue."""
        layouts = self.layouts[: self.edge_files]
        if options.directed and layouts:
            halves = [x for x in self.edges if layouts[x.file].stated.is_symmetric]
            self.edges += threads.each(direction.way_back, halves)
        if not layouts or options.directed is not None:
            return None
        name = direction.type_column(comm, [x.table for x in self.edges], names)
        stated = {x.stated.directed: x for x in layouts if name not in x.names}
        if stated.keys() >= {False, None}:
            raise InputError(
                f"{stated[False].path} is undirected, and {stated[None].path} states no direction. "
                f"Say {option('directed', False)} or {option('directed', True)}"
            )
        if name is None and False not in stated:
            return None
        flags = threads.each(
            lambda x: direction.by_type(x.table, name, layouts[x.file].stated.directed is False),
            self.edges,
        )
        before = len(self.edges)
        is_directed = direction.settle(comm, self.edges, flags, options, False not in stated)
        self.schema = replace(self.schema, directed=is_directed)
        # Every edge may now be directed, and must be so when it is written and read again.
        return name if comm.total(len(self.edges) > before) else None

    def _keys(self, ends: Sequence[str]) -> list[tuple[Batch, dict[str, str]]]:
        """Each batch, and the set of each of its key columns. `ends` are of the implied ones."""

        def set_of(batch: Batch, end: str) -> str:
            return (self.layouts[batch.file].stated.sets or ("", ""))[end == "target"]

        keys = [(batch, {end: set_of(batch, end) for end in build.ENDS}) for batch in self.edges]
        keys += [(batch, {"id": set_of(batch, "id")}) for batch in self.vertices]
        return keys + [(x, {"id": set_of(x, y)}) for x, y in zip(self.implied, ends, strict=True)]


def options_taken(edges: Sequence[Layout], vertices: Sequence[Layout]) -> set[str]:
    taken = {name for layout in edges for name in layout.takes} - {"id"}
    taken |= {"vertex_set"} if vertices and len(sets.of_input(edges)) > 1 else set()
    of_edges = {"columns", "bipartite", "names"} if edges else {"columns"}
    return taken | {name for layout in vertices for name in layout.takes} - of_edges


def with_weight_named(options: ReadOptions, edges: Sequence[Layout]) -> ReadOptions:
    """A weight's position counts the file's columns, of which the graph may have fewer."""
    names = edges[0].names if edges and not edges[0].unfold else ()
    if options.weight is None or isinstance(options.weight, bool):
        return options
    if (place := position(options.weight, names)) is None:
        return options
    if names[place].startswith(PASSED_OVER):
        raise InputError(f"column {place + 1} only numbers the rows, and cannot be the weight")
    return replace(options, weight=names[place])
