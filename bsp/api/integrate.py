"""One graph from several typed tables, each with ids of its own."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from bsp.api import arguments
from bsp.api.graph import Graph
from bsp.errors import InputError, unknown
from bsp.graph import build
from bsp.graph.data import LINE_BITS, ORIGIN, Schema
from bsp.io.options import ReadOptions
from bsp.io.read import finish
from bsp.partition.comm import Comm
from bsp.partition.world import communicator
from bsp.tables.columns import Column, stacked, unused, updated
from bsp.tables.evaluate import evaluate, filtered
from bsp.tables.expressions import Expression, Expressions, bind_all
from bsp.tables.frame import Frame

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


class Vertices:
    """A table or a file whose rows become vertices with one label, and ids `LABEL:ID`.

    Args:
        id: Its id column, which the expressions know as `id`.
        columns: The properties, as names, or a dict from new names to expressions; by default all.
        where: Only the rows that pass.
        options: Those of `bsp.read` for a file, such as `separator`.
    """

    def __init__(
        self,
        label: str,
        table: Any,
        *,
        id: Column | None = None,
        columns: Expressions = None,
        where: Expression | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(label, str) or not label or ":" in label:
            raise InputError(f"a label is text without a colon, not {label!r}")
        self.label, self.table, self.columns, self.where = label, table, columns, where
        self.options, self.kinds = ReadOptions(id=id, **options), {"id": label}


class Edges:
    """A table or a file whose rows become edges with one label.

    Args:
        source: The label of the sources, and the column of their ids, such as ("order", "no").
        target: The same for the targets. The expressions know the two as `source` and `target`.
        columns: As for `Vertices`, and so are the rest. Rows that lack an end are an error,
            unless `skip_bad_rows` is true.
    """

    def __init__(
        self,
        label: str,
        table: Any,
        *,
        source: tuple[str, Column],
        target: tuple[str, Column],
        columns: Expressions = None,
        where: Expression | None = None,
        **options: Any,
    ) -> None:
        if any(isinstance(end, str) or len(end) != 2 for end in (source, target)):
            raise InputError(
                f"each end of {label!r} is a label and a column, as in ('order', 'no')"
            )
        self.label, self.table, self.columns, self.where = label, table, columns, where
        self.options = ReadOptions(columns=(source[1], target[1]), **options)
        self.kinds = {"source": source[0], "target": target[0]}


def integrate(
    *tables: Vertices | Edges, directed: bool = True, comm: "Intracomm | None" = None
) -> Graph:
    """Collective. Build one graph, with the property `label` on its vertices and edges."""
    ranks, started = communicator(comm), time.perf_counter()
    if not tables or not all(isinstance(table, Vertices | Edges) for table in tables):
        raise InputError("integrate takes one or more of bsp.Vertices and bsp.Edges")
    labels = list(dict.fromkeys(x.label for x in tables if isinstance(x, Vertices)))
    for label in (label for table in tables for label in table.kinds.values()):
        if label not in labels:
            raise unknown("vertex table with the label", label, labels)
    common = {"label": pl.String, ORIGIN: pl.Int64}
    edges = [pl.DataFrame(schema=dict.fromkeys(build.ENDS, pl.String) | common)]
    vertices = [pl.DataFrame(schema={"id": pl.String} | common)]
    places: list[str] = []
    for table in tables:
        rows, more = _rows(ranks, table)
        rows = rows.with_columns(pl.col(ORIGIN) + (len(places) << LINE_BITS))
        (edges if isinstance(table, Edges) else vertices).append(rows)
        places += more
    edges, listed = [stacked(edges)], stacked(vertices)
    schema = Schema(directed, places=tuple(places)).with_columns(listed.columns, edges[0].columns)
    graph = build.from_ids(ranks, schema, edges, listed)
    if ranks.total(graph.vertex_properties["label"].has_nulls()):
        prefixes = graph.vertex_column("id").str.extract("^([^:]*)").alias("label")
        graph = graph.with_properties(updated(graph.vertex_properties, [prefixes]))
    return Graph(finish(graph, f"{len(tables)} tables", ReadOptions(), started))


def _rows(comm: Comm, given: Vertices | Edges) -> tuple[pl.DataFrame, Sequence[str]]:
    """This rank's rows, and the places that their origins refer to."""
    is_edges = isinstance(given, Edges)
    try:
        rows = arguments.rows(comm, given.table, is_edges, given.options)
        table = pl.concat(rows.edge_tables(traced=True)) if is_edges else rows.vertex_table()
        frame = Frame.in_order(comm, table, ORIGIN)
        frame = frame if given.where is None else filtered(frame, given.where)
        others = [name for name in frame.names if name not in given.kinds]
        properties = evaluate(
            frame, bind_all(frame, others if given.columns is None else given.columns)
        )
    except InputError as error:
        raise InputError(f"the table of {given.label!r}: {error}") from None
    result = [
        (f"{x}:" + frame.column(name).cast(pl.String)).alias(name)
        for name, x in given.kinds.items()
    ]
    result += [
        pl.repeat(given.label, frame.height, eager=True).alias("label"),
        frame.column(ORIGIN),
    ]
    for column in properties:
        result.append(column.alias(unused(column.name, [x.name for x in result])))
    places = [
        x.replace("the ", f"the {given.label} ", 1) if x[:4] == "the " else x
        for x in rows.schema.places
    ]
    return pl.DataFrame(result), places
