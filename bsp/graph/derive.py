"""Graphs made from other graphs. Every function is collective."""

from dataclasses import replace

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph import build, columns, weights
from bsp.graph.data import ORIGIN, GraphData
from bsp.kernels import arrays
from bsp.kernels.ids import owners
from bsp.kernels.types import Array
from bsp.partition.shuffle import shuffle, sort_order

Predicate = str | pl.Expr


def keep_edges(graph: GraphData, keep: Array) -> GraphData:
    """The flagged edges, and all the vertices."""
    properties = graph.edge_properties
    properties = properties.filter(keep) if properties.width else properties
    return replace(graph, stored=graph.stored.masked(keep), edge_properties=properties)


def edges_where(graph: GraphData, predicate: Predicate) -> GraphData:
    def column(name: str) -> pl.Series:
        name = columns.find(name, graph.schema.edge_columns, "edge column")
        if name in build.ENDS:
            return graph.ids.to_ids(graph.edge_keys()[name])
        return graph.edge_properties[name]

    expression = _parsed(predicate)
    inputs = {name: column(name) for name in expression.meta.root_names()}
    return keep_edges(graph, _evaluate(graph, predicate, inputs, len(graph.stored.targets)))


def vertices_where(graph: GraphData, predicate: Predicate) -> GraphData:
    """The vertices that pass, and the edges between them."""
    inputs = {name: graph.vertex_column(name) for name in _parsed(predicate).meta.root_names()}
    keep = _evaluate(graph, predicate, inputs, len(graph.keys))
    view, slots = graph.stored, graph.stored.plan.extended(keep)
    inside = arrays.take(slots, view.sources()) & arrays.take(slots, view.targets)
    edges, vertices = [graph.edge_keys().filter(inside)], graph.vertex_keys().filter(keep)
    return build.from_keys(graph.comm, graph.ids, graph.schema, edges, vertices)


def reverse(graph: GraphData) -> GraphData:
    edges = [graph.edge_keys().with_columns(source=pl.col("target"), target=pl.col("source"))]
    return build.from_keys(graph.comm, graph.ids, graph.schema, edges, graph.vertex_keys())


def simple(graph: GraphData, lengths: Array | None) -> GraphData:
    """Drop loops, and of parallel edges keep one: the shortest, then the least by properties."""
    edges = graph.edge_keys()
    if lengths is not None:
        edges = edges.with_columns(pl.Series("\0length", lengths).fill_nan(None))
    edges = edges.filter(pl.col("source") != pl.col("target"))
    if not graph.schema.directed:
        ends = list(build.ENDS)
        edges = edges.with_columns(source=pl.min_horizontal(ends), target=pl.max_horizontal(ends))
        edges = shuffle(graph.comm, edges, owners(edges["source"].to_numpy(), graph.comm.size))
    first = [*build.ENDS, *(["\0length"] if lengths is not None else [])]
    rest = [c for c in edges if c.name not in (*first, ORIGIN) and not c.dtype.is_nested()]
    edges = edges[sort_order([*edges[first], *rest])].drop("\0length", strict=False)
    is_new = pl.any_horizontal(pl.col(end).ne_missing(pl.col(end).shift()) for end in build.ENDS)
    tables = [edges.filter(is_new)]
    del edges
    return build.from_keys(graph.comm, graph.ids, graph.schema, tables, graph.vertex_keys())


def simple_undirected(graph: GraphData, weight: str | None) -> GraphData:
    """The simple graph underneath, kept for later jobs. The lightest of parallel edges stays."""

    def build_simple() -> GraphData:
        lengths = weights.checked(graph, weight, signed=True) if weight else None
        return simple(graph.with_schema(directed=False), lengths)

    return graph.cached(("simple", weight), build_simple)


def _parsed(predicate: Predicate) -> pl.Expr:
    try:
        return pl.sql_expr(predicate) if isinstance(predicate, str) else predicate
    except pl.exceptions.PolarsError as error:
        raise _refusal(predicate, error) from None


def _evaluate(
    graph: GraphData, predicate: Predicate, inputs: dict[str, pl.Series], rows: int
) -> Array:
    """Flags for the rows where the predicate is true; null counts as false, as in SQL."""
    expression, table = _parsed(predicate), pl.DataFrame(inputs)
    with graph.comm.together():
        try:
            if not expression.meta.is_row_separable(schema=table.schema):
                raise _refusal(predicate, "it looks at other rows; compare with a number instead")
            passed = table.select(expression).to_series()
        except pl.exceptions.PolarsError as error:
            raise _refusal(predicate, error) from None
        if passed.dtype != pl.Boolean:
            raise _refusal(predicate, f"it gives {passed.dtype}, not true or false")
    flags = passed.fill_null(False).to_numpy()
    return flags if len(flags) == rows else np.full(rows, flags[0])


def _refusal(predicate: Predicate, cause: object) -> InputError:
    return InputError(f"cannot filter by {str(predicate)!r}: {str(cause).splitlines()[0]}")
