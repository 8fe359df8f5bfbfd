"""A graph's vertices, edges and triplets as tables.

Making them is not collective, unless it gathers split hubs. Pass `graph.partial` where the edges
need not line up with `graph.stored`.
"""

from functools import cache, partial

import polars as pl

from bsp.graph.data import GraphData
from bsp.tables.columns import HIDDEN
from bsp.tables.frame import Field, Frame, Places, sortable


def of_vertices(graph: GraphData, columns: list[pl.Series], kind: str = "column") -> Frame:
    """`id`, and columns with a row for each own vertex."""
    ids = Field.of_keys(graph.ids, lambda: pl.Series("id", graph.keys))
    fields = {"id": ids} | {column.name: Field.of(column) for column in columns}
    return Frame(graph.comm, graph.ids, len(graph.keys), graph.num_vertices, fields, (ids,), kind)


def vertices(graph: GraphData) -> Frame:
    return of_vertices(graph, list(graph.vertex_properties), "vertex column")


def _targets(graph: GraphData) -> Places:
    return lambda: graph.stored.targets


def edges(graph: GraphData) -> Frame:
    """Parallel edges go by their properties, so the order is the same on any ranks."""
    sources, row_keys = cache(graph.stored.sources), partial(graph.stored.of_rows, graph.keys)
    fields = {
        "source": Field.of_keys(graph.ids, lambda: pl.Series(row_keys()), sources),
        "target": Field.of_keys(graph.ids, lambda: pl.Series(graph.slot_keys()), _targets(graph)),
    }
    fields |= {column.name: Field.of(column) for column in graph.edge_properties}
    order = sortable(field for name, field in fields.items() if not name.startswith(HIDDEN))
    height, total = graph.stored.size, graph.num_edges
    return Frame(graph.comm, graph.ids, height, total, fields, order, "edge column")


def end_keys(graph: GraphData) -> dict[str, Field]:
    """The fields `source` and `target`, with keys for values."""
    ends = {name: edges(graph).fields[name] for name in ("source", "target")}
    return {name: Field(pl.Int64(), x.keys or x.values, x.places) for name, x in ends.items()}


def at_ends(graph: GraphData, frame: Frame, column: pl.Series) -> tuple[Field, Field]:
    """For a frame of the edges, a vertex column at their sources and at their targets.

    A value is sent once to each rank that has edges to its vertex.
    """
    sources, targets = (frame.fields[end].places for end in ("source", "target"))
    extended = cache(lambda: graph.stored.extended_column(column))
    near = (
        Field(column.dtype, extended, sources) if graph.stored.hubs else Field.of(column, sources)
    )
    return near, Field(column.dtype, extended, targets)


def triplets(graph: GraphData, transposed: bool = False) -> Frame:
    """The edges, with `source.NAME` and `target.NAME` for each vertex property.

    If `transposed`, each end goes by the other's name.
    """
    frame, names = edges(graph), ("target", "source") if transposed else ("source", "target")
    ends = frame.fields["source"], frame.fields["target"]
    pairs = {c.name: at_ends(graph, frame, c) for c in graph.vertex_properties}
    added = {
        f"{end}.{name}": pair[side]
        for side, end in enumerate(names)
        for name, pair in pairs.items()
        if not name.startswith(HIDDEN) and f"{end}.{name}" not in frame.fields
    }
    return frame.with_fields(dict(zip(names, ends, strict=True)) | added)
