"""Graphs made from one other graph, sharing what did not change. Every function is collective."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph import build, frames, weights
from bsp.graph.data import ORIGIN, GraphData
from bsp.graph.split import guarded
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.types import Array
from bsp.partition.adjacency.transpose import TransposedView
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.shuffle import as_array, gathered_rows, homes, shuffle
from bsp.partition.exchange.sorting import sort_order
from bsp.tables.columns import HIDDEN, updated, without
from bsp.tables.evaluate import evaluate, passing
from bsp.tables.expressions import Expression, Expressions, bind_all
from bsp.tables.frame import Frame
from bsp.tables.pieces import filtered

Kind = Literal["vertices", "edges"]
Filter = tuple[Kind, Expression]
LENGTH = f"{HIDDEN}length"


def restricted(
    graph: GraphData, vertices: Array | None = None, edges: Array | None = None
) -> GraphData:
    """The flagged vertices, and the flagged edges between them. None flags all."""
    graph = graph.partial if edges is None else graph  # the flags line up with its edges
    stored = graph.stored
    if vertices is not None:
        slots = stored.extended(vertices)
        edges = _both(stored.inside(slots), edges)
        keys = arrays.compress(graph.keys, vertices)
        graph = replace(
            graph,
            keys=keys,
            stored=stored.restricted(slots, edges),
            vertex_properties=filtered(graph.vertex_properties, vertices),
            num_vertices=graph.comm.total(len(keys)),
        )
    elif edges is not None:
        graph = replace(graph, stored=stored.masked(edges))
    else:
        return guarded(graph)
    properties = filtered(graph.edge_properties, edges)
    return guarded(replace(graph, edge_properties=properties, head=pl.DataFrame()))


def _both(flags: Array, others: Array | None) -> Array:
    return flags if others is None else parallel.elementwise(np.logical_and, flags, others)


def filters(vertices: Expression | None = None, edges: Expression | None = None) -> list[Filter]:
    given: list[tuple[Kind, Expression | None]] = [("vertices", vertices), ("edges", edges)]
    return [(kind, predicate) for kind, predicate in given if predicate is not None]


def subgraph(graph: GraphData, filters: Iterable[Filter]) -> GraphData:
    """Each filter sees only what those before it have left, and the graph is copied once."""
    graph, vertices, edges = graph.partial, None, None
    for kind, predicate in filters:
        if kind == "vertices":
            vertices = _narrowed(frames.vertices(graph), vertices, predicate)
            continue
        if vertices is not None:
            edges = _both(graph.stored.inside(graph.stored.extended(vertices)), edges)
        edges = _narrowed(frames.triplets(graph), edges, predicate)
    return restricted(graph, vertices, edges)


def _narrowed(frame: Frame, flags: Array | None, predicate: Expression) -> Array:
    if flags is None:
        return passing(frame, predicate)
    rows, narrower = arrays.where(flags), np.zeros(len(flags), bool)
    arrays.put(passing(frame.taken(rows), predicate), rows, narrower, distinct=True)
    return narrower


def mapped(graph: GraphData, kind: Kind, given: Expressions, keeps_others: bool) -> GraphData:
    """With new properties. The others may go, but for the labels and the edges' ids."""
    graph, is_vertices = graph.partial, kind == "vertices"
    frame = frames.vertices(graph) if is_vertices else frames.triplets(graph)
    # A selector such as `pl.all()` does not mean the properties of the ends.
    bound = bind_all(frame, given, None if is_vertices else frames.edges(graph).names)
    results = pl.DataFrame(evaluate(frame, bound))
    if not is_vertices:
        require_edge_names(results.columns)
    fixed = [name for name in (["id"] if is_vertices else build.ENDS) if name in results.schema]
    for name in fixed:
        if graph.comm.total(not results[name].equals(frame.column(name))):
            raise InputError(f"a mapping cannot change {name!r}; give its result another name")
    old = graph.vertex_properties if is_vertices else graph.edge_properties
    if not keeps_others:
        old = pl.DataFrame([c for c in old if c.name in ("id", "label") or c.name[:1] == HIDDEN])
    return guarded(graph.with_properties(**{kind: updated(old, without(results, *fixed))}))


def require_edge_names(names: Iterable[str]) -> None:
    """Not collective."""
    if taken := [name for name in names if name.startswith(("source.", "target."))]:
        raise InputError(f"{taken[0]!r} would hide that of the triplets; give the result a name")


def reverse(graph: GraphData) -> GraphData:
    graph = graph.partial
    view = TransposedView(graph.stored, with_out=False)
    stored = View(view.offsets, view.targets, view.plan, hubs=view.hubs)
    properties = view.arrange_table(graph.edge_properties)
    return guarded(replace(graph, stored=stored, edge_properties=properties))


def oriented(graph: GraphData) -> GraphData:
    """An undirected graph with each edge stored from its smaller end; a directed one as it is."""
    if graph.schema.directed:
        return graph
    falling = pl.col("source") > pl.col("target")
    ends = replace(frames.edges(graph.partial), fields=frames.end_keys(graph.partial))
    if not graph.comm.total(bool(passing(ends, falling).any())):
        return graph
    edges = [_from_the_smaller(graph.partial.edge_keys())]
    return build.from_keys(graph.comm, graph.ids, graph.schema, edges, graph.vertex_keys())


def _from_the_smaller(edges: pl.DataFrame) -> pl.DataFrame:
    ends = [as_array(edges[end]) for end in build.ENDS]
    low, high = (parallel.elementwise(choose, *ends) for choose in (np.minimum, np.maximum))
    return edges.with_columns(source=low, target=high)


def simple(graph: GraphData, lengths: Array | None) -> GraphData:
    """Drop loops, and of parallel edges keep one: the shortest, then the least by properties."""
    graph = graph.partial if lengths is None else graph  # they line up with its edges
    tables = [_distinct_edges(graph, lengths)]
    return build.from_keys(graph.comm, graph.ids, graph.schema, tables, graph.vertex_keys())


def _distinct_edges(graph: GraphData, lengths: Array | None) -> pl.DataFrame:
    edges = graph.edge_keys()
    if lengths is not None:
        edges = edges.with_columns(pl.Series(LENGTH, lengths).fill_nan(None))
    if graph.stored.has_loops:
        edges = filtered(edges, ~parallel.generated(graph.stored.are_loops, edges.height, bool))
    if not graph.schema.directed:
        edges = _from_the_smaller(edges)
        if not graph.stored.hubs:
            ranks = graph.owners(as_array(edges["source"]))
        else:
            ranks = homes(graph.comm, [edges[end] for end in build.ENDS])
        edges = shuffle(graph.comm, edges, ranks)
    first = [*build.ENDS, *([LENGTH] if lengths is not None else [])]
    rest = [c for c in edges if c.name not in (*first, ORIGIN) and not c.dtype.is_nested()]
    order = sort_order([*edges[first], *rest])
    is_new = (arrays.run_starts(arrays.take(as_array(edges[end]), order)) for end in build.ENDS)
    order = arrays.compress(order, parallel.elementwise(np.logical_or, *is_new))
    return gathered_rows(without(edges, LENGTH), order)


def simple_undirected(graph: GraphData, weight: str | None) -> GraphData:
    """The simple graph underneath, kept for later jobs. The lightest of parallel edges stays."""

    def build_simple() -> GraphData:
        lengths = weights.checked(graph, weight, signed=True) if weight else None
        return simple(graph.with_schema(directed=False), lengths)

    return graph.cached(("simple", weight), build_simple)
