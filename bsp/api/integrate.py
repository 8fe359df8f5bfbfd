"""One graph from several typed tables, each with ids of its own."""

import difflib
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

import polars as pl

from bsp.api import arguments
from bsp.api.graph import Graph
from bsp.engine.table import Rows
from bsp.errors import InputError, brief, unknown
from bsp.graph import build
from bsp.graph.data import LINE_BITS, ORIGIN, Schema
from bsp.io.assembly import sets
from bsp.io.options import FileOptions, ReadOptions
from bsp.io.read import finish
from bsp.partition.exchange.shuffle import homes, shuffle
from bsp.partition.runtime.comm import Comm
from bsp.partition.runtime.world import communicator
from bsp.tables.columns import Column, stacked, unused, without
from bsp.tables.evaluate import evaluate, filtered
from bsp.tables.expressions import Expression, Expressions, bind_all
from bsp.tables.frame import Frame
from bsp.words import counted

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


class Vertices:
    """For `bsp.integrate`: a table whose rows become vertices with one label, and ids `LABEL:ID`.

    Args:
        label: Text without a colon.
        table: A table or a file.
        id: Its id column, which the expressions know as `id`.
        columns: The properties, as names, or a dict from new names to expressions; by default all.
        where: Only the rows that pass.
        distinct: Rows that agree in the id and the properties are one vertex. So a table of edges
            can give the vertices at one of its ends.
        **options: How to read a file, as for `bsp.read`.

    Example:
        >>> bsp.integrate(bsp.Vertices("user", {"id": [7]})).vertices.gather().rows()
        [('user:7', 'user')]
    """

    def __init__(
        self,
        label: str,
        table: Rows,
        *,
        id: Column | None = None,
        columns: Expressions = None,
        where: Expression | None = None,
        distinct: bool = False,
        **options: Unpack[FileOptions],
    ) -> None:
        self.label, self.table, self.columns, self.where = label, table, columns, where
        self.options, self.kinds = arguments.options(options, id=id), {"id": _checked(label)}
        self.distinct = distinct


class Edges:
    """For `bsp.integrate`: a table whose rows become edges with one label.

    Args:
        label: Of the edges.
        table: A table or a file. A row that lacks an end is an error, unless `skip_bad_rows` is
            true.
        source: The label of the sources, and the column of their ids, such as `("order", "no")`. A
            label that has no `Vertices` gets a vertex for each id at its ends.
        target: The same for the targets. The expressions know the two as `source` and `target`.
        columns: The properties, as for `Vertices`.
        where: Only the rows that pass.
        **options: How to read a file, as for `bsp.read`.

    Example:
        >>> sales = {"who": [7], "what": [7]}
        >>> bought = bsp.Edges("bought", sales, source=("user", "who"), target=("item", "what"))
        >>> bsp.integrate(bought).edges.gather().rows()
        [('user:7', 'item:7', 'bought')]
    """

    def __init__(
        self,
        label: str,
        table: Rows,
        *,
        source: tuple[str, Column],
        target: tuple[str, Column],
        columns: Expressions = None,
        where: Expression | None = None,
        **options: Unpack[FileOptions],
    ) -> None:
        if any(isinstance(end, str) or len(end) != 2 for end in (source, target)):
            raise InputError(
                f"each end of {label!r} is a label and a column, as in ('order', 'no')"
            )
        self.label, self.table, self.columns, self.where = label, table, columns, where
        self.options = arguments.options(options, columns=(source[1], target[1]), bipartite=False)
        self.kinds = {"source": _checked(source[0]), "target": _checked(target[0])}


def _checked(label: str) -> str:
    if not isinstance(label, str) or not label or ":" in label:
        raise InputError(f"a label is text without a colon, not {label!r}")
    return label


@brief
def integrate(
    *tables: Vertices | Edges, directed: bool | None = None, comm: "Intracomm | None" = None
) -> Graph:
    """Build one graph from several tables, each with ids of its own. Every rank must call this.

    Args:
        *tables: Any number of `bsp.Vertices` and `bsp.Edges`.
        directed: Overrules the direction that the tables state. With neither, edges are directed.
        comm: An mpi4py communicator; by default all the job's ranks.

    Returns:
        A graph with the property `label` on its vertices and edges.

    Example:
        >>> users = bsp.Vertices("user", {"id": [7], "name": ["Ann"]})
        >>> sales = {"who": [7], "what": [7]}
        >>> bought = bsp.Edges("bought", sales, source=("user", "who"), target=("item", "what"))
        >>> bsp.integrate(users, bought).vertices["id"].to_list()
        ['item:7', 'user:7']
    """
    ranks, started = communicator(comm), time.perf_counter()
    if not tables or not all(isinstance(table, Vertices | Edges) for table in tables):
        raise InputError("integrate takes one or more of bsp.Vertices and bsp.Edges")
    labels = list(dict.fromkeys(x.label for x in tables if isinstance(x, Vertices)))
    ends = {label for x in tables if isinstance(x, Edges) for label in x.kinds.values()}
    derived = ends - set(labels)
    for label in sorted(derived):
        # A label that is nearly that of a table which no edge names is a slip of the pen.
        if difflib.get_close_matches(label.lower(), [x.lower() for x in labels if x not in ends]):
            raise unknown("vertex table with the label", label, labels)
    common = {"label": pl.String, ORIGIN: pl.Int64}
    edges = [pl.DataFrame(schema=dict.fromkeys(build.ENDS, pl.String) | common)]
    vertices = [pl.DataFrame(schema={"id": pl.String} | common)]
    places: list[str] = []
    at_ends, directions = vertices.copy(), {}
    for table in tables:
        rows, schema = _rows(ranks, table, directed)
        rows = rows.with_columns(pl.col(ORIGIN) + (len(places) << LINE_BITS))
        places += [f"the {table.label} {x[4:]}" if x[:4] == "the " else x for x in schema.places]
        if isinstance(table, Vertices):
            vertices.append(_distinct(ranks, rows) if table.distinct else rows)
            continue
        edges.append(rows)
        directions[schema.directed] = table.label
        for end, label in table.kinds.items():
            if label in derived:
                at_ends.append(
                    rows.select(pl.col(end).alias("id"), pl.lit(label).alias("label"), ORIGIN)
                )
    if len(directions) > 1:
        raise InputError(
            f"the table of {directions[False]!r} is undirected, and that of {directions[True]!r} "
            "is not. Say directed=False or directed=True"
        )
    edges, listed = [stacked(edges)], stacked([*vertices, _distinct(ranks, pl.concat(at_ends))])
    schema = Schema(next(iter(directions), directed is not False), places=tuple(places))
    graph = build.from_ids(
        ranks, schema.with_columns(listed.columns, edges[0].columns), edges, listed
    )
    if ranks.total(graph.vertex_properties["label"].has_nulls()):
        graph = sets.labelled(graph, labels, has_labels=True)
    return Graph(finish(graph, counted(len(tables), "table"), ReadOptions(), started))


def _distinct(comm: Comm, rows: pl.DataFrame) -> pl.DataFrame:
    """Collective. The first of the rows that differ only in their origin."""

    def firsts(table: pl.DataFrame) -> pl.DataFrame:
        table = table.sort(ORIGIN)
        return table.filter(without(table, ORIGIN).to_struct().is_first_distinct())

    rows = firsts(rows)
    return firsts(shuffle(comm, rows, homes(comm, [rows["id"]])))


def _rows(
    comm: Comm, given: Vertices | Edges, directed: bool | None
) -> tuple[pl.DataFrame, Schema]:
    """This rank's rows, and the table's direction and the places that their origins refer to."""
    is_edges = isinstance(given, Edges)
    try:
        rows = arguments.rows(
            comm, given.table, is_edges, replace(given.options, directed=directed)
        )
        table = rows.edge_table() if is_edges else rows.vertex_table()
        frame = Frame.in_order(comm, table, ORIGIN)
        frame = frame if given.where is None else filtered(frame, given.where)
        others = [name for name in frame.names if name not in given.kinds]
        properties = evaluate(
            frame, bind_all(frame, others if given.columns is None else given.columns)
        )
    except InputError as error:
        raise InputError(f"the table of {given.label!r}: {error}") from None
    result = [sets.prefixed(frame.column(name), label) for name, label in given.kinds.items()]
    result += [
        pl.repeat(given.label, frame.height, eager=True).alias("label"),
        frame.column(ORIGIN),
    ]
    for column in properties:
        result.append(column.alias(unused(column.name, [x.name for x in result])))
    return pl.DataFrame(result), rows.schema
