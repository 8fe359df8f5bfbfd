"""From the batches of all the tables of an input to its rows, as each table describes them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from bsp.errors import InputError
from bsp.graph import build
from bsp.graph.data import ORIGIN, GraphData, Schema
from bsp.io.assembly import direction, sets
from bsp.io.assembly.assemble import Rows
from bsp.io.assembly.batch import Batch, Fault
from bsp.io.formats import numbered, parts
from bsp.io.options import ReadOptions
from bsp.io.schema import strays
from bsp.io.schema.layout import PASSED_OVER, Layout
from bsp.io.text.sniff import ROW_OR_COMMENT
from bsp.partition.exchange.placement import Partition
from bsp.partition.runtime.comm import Comm
from bsp.tables.columns import position, unused, updated, without


@dataclass
class Input(Rows):
    """Each batch's file is a place in `layouts`, where the tables of edges come first."""

    layouts: Sequence[Layout] = ()
    edge_files: int = 0
    implied_columns: Sequence[str] = ()  # the properties of implied vertices, as in METIS
    rowlike_comment: int | None = None  # the origin of this rank's first

    def graph(self, comm: Comm, by: Partition | None = None) -> GraphData:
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
        """Collective. Take this rank's batches, as they were read."""
        by_file: list[list[Batch]] = [[] for _ in self.layouts]
        for batch in batches:
            by_file[batch.file].append(batch)
        for number, (layout, own) in enumerate(zip(self.layouts, by_file, strict=True)):
            passed = [name for name in layout.names if name.startswith(PASSED_OVER)]
            for batch in own:
                strays.reject_repeated_header(batch, layout, self.faults)
                if not layout.is_ragged:
                    numbered.check_range(batch, layout, self.faults)
                batch.table = without(batch.table, *passed) if passed else batch.table
            if not layout.unfold:
                parts.add_keys(layout.path, own)
            implied: list[Batch] = []
            if layout.unfold:
                own, implied = layout.unfold(comm, layout, own, self.faults)
            if layout.stated.ids and not comm.total(len(implied)):
                implied = numbered.promised(comm, layout)
            self.implied += [replace(batch, file=number) for batch in implied]
            (self.edges if number < self.edge_files else self.vertices).extend(own)
        strays.reject_footers(
            comm, [x for x in self.vertices if self.layouts[x.file].is_text], self.faults
        )

    def settle_input(self, comm: Comm, options: ReadOptions) -> None:
        """Collective. Find the direction, the columns and their types, and stop at any bad row."""
        edge_layouts = self.layouts[: self.edge_files]
        counts = [0] * len(self.layouts)
        for batch in self.edges:
            counts[batch.file] += batch.table.height
        ends = [batch.table.columns[0] for batch in self.implied]
        for batch, end in zip(self.implied, ends, strict=True):
            batch.table = batch.table.rename({end: "id"})
        self.settle_columns(comm)
        self._settle_direction(comm, options)
        if sets.of_input(self.layouts):
            has_text = sets.prefix_ids(comm, self._keys(ends), self.faults)
            id_type = self.settle_ids(comm)
        else:
            has_text = (id_type := self.settle_ids(comm)) == pl.String
        if self.rowlike_comment is not None and has_text and options.comments is None:
            self.faults.found.append(Fault(self.rowlike_comment, ROW_OR_COMMENT, fatal=True))
        self.settle_properties(comm, id_type)
        skipped = self.faults.settle(comm, self.schema, options.skip_bad_rows)
        for layout, count in zip(edge_layouts, counts, strict=False):
            if layout.rows is not None:
                numbered.check_count(comm, layout, count, skipped)
            if layout.counted and comm.total(count) == layout.counted + 1:
                raise InputError(
                    f"{layout.path}: the first row may be no edge, but count the vertices and the "
                    f"{layout.counted:,} edges. Say --header if it does, or --no-header"
                )
        self.schema = self.schema.with_columns(self.schema.vertex_columns, self.schema.edge_columns)

    def settle_columns(self, comm: Comm) -> None:
        """Collective."""
        edges, vertices = self.layouts[: self.edge_files], self.layouts[self.edge_files :]
        for batch in self.edges:
            if label := self.layouts[batch.file].stated.label:
                renamed = batch.table.rename(
                    {"label": unused("label", batch.table.columns)}, strict=False
                )
                batch.table = renamed.with_columns(label=pl.lit(label))
        # A batch may have columns that the start of its file did not show.
        own = (self.edges, self.vertices, self.implied)
        found = comm.gather([_union([x.table.columns for x in some]) for some in own])
        more = [sorted({x[kind] for x in found}, key=lambda x: (-len(x), x)) for kind in range(3)]
        edge_names = [*(x.names for x in edges if not x.unfold), self.schema.edge_columns, *more[0]]
        vertex_names = [*(x.names for x in vertices), *more[1], *more[2]]
        self.implied_columns = [name for name in _union(more[2]) if name != "id"]
        self.schema = replace(
            self.schema,
            edge_columns=_union(edge_names),
            vertex_columns=_union(vertex_names + [("id",)] * bool(edges or self.edges)),
        )

    def _settle_direction(self, comm: Comm, options: ReadOptions) -> None:
        layouts = self.layouts[: self.edge_files]
        if options.directed:
            halves = [x for x in self.edges if layouts[x.file].stated.is_symmetric]
            self.edges += map(direction.way_back, halves)
        if not layouts or options.directed is not None:
            return
        name = direction.type_column(comm, self.edges, self.schema.edge_columns)
        stated = {x.stated.directed: x for x in layouts if name not in x.names}
        if stated.keys() >= {False, None}:
            raise InputError(
                f"{stated[False].path} is undirected, and {stated[None].path} states no direction. "
                "Say --undirected or --directed"
            )
        if name is None and False not in stated:
            return
        flags = [
            direction.by_type(x, name, layouts[x.file].stated.directed is False) for x in self.edges
        ]
        before = len(self.edges)
        is_directed = direction.settle(comm, self.edges, flags, options, False not in stated)
        self.schema = replace(self.schema, directed=is_directed)
        if name and comm.total(len(self.edges) > before):
            # Every edge is now directed, and must be so when it is written and read again.
            columns = tuple(x for x in self.schema.edge_columns if x != name)
            self.schema = replace(self.schema, edge_columns=columns)
            for batch in self.edges:
                batch.table = without(batch.table, name)

    def _keys(self, ends: Sequence[str]) -> list[tuple[Batch, dict[str, str]]]:
        """Each batch, and the set of each of its key columns. `ends` are of the implied ones."""

        def set_of(batch: Batch, end: str) -> str:
            return (self.layouts[batch.file].stated.sets or ("", ""))[end == "target"]

        keys = [(batch, {end: set_of(batch, end) for end in build.ENDS}) for batch in self.edges]
        keys += [(batch, {"id": set_of(batch, "id")}) for batch in self.vertices]
        return keys + [(x, {"id": set_of(x, y)}) for x, y in zip(self.implied, ends, strict=True)]


def of_layouts(edges: Sequence[Layout], vertices: Sequence[Layout], options: ReadOptions) -> Input:
    """Yet without rows."""
    layouts = [*edges, *vertices]
    schema = Schema(options.directed is not False, places=tuple(x.place for x in layouts))
    return Input(schema, layouts=layouts, edge_files=len(edges))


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


def _union(names: Sequence[Sequence[str]]) -> tuple[str, ...]:
    every = dict.fromkeys(name for some in names for name in some)
    return tuple(name for name in every if not name.startswith(PASSED_OVER))
