"""Union, intersection and difference of graphs. Every function is collective.

A vertex is known by its id. An edge is known by its ends and its `id`, if it has one, and
otherwise by its ends and the properties that all the graphs have; equal edges then pair off.
"""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from bsp.errors import InputError
from bsp.graph import derive, rekey
from bsp.graph.collection import GRAPHS, as_column, memberships
from bsp.graph.data import ORIGIN, GraphData
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.types import Array
from bsp.operators.parallel_edges import are_found, equal_groups, first_equal, occurrences
from bsp.partition.adjacency.build import merged
from bsp.partition.exchange.shuffle import gathered, gathered_rows
from bsp.partition.runtime.comm import Comm
from bsp.tables import pieces, tree
from bsp.tables.columns import HIDDEN, nameless, nulls, stacked, updated, visible, without
from bsp.tables.grouping import Groups

ROW, KEY = f"{HIDDEN}row", f"{HIDDEN}key "
COPY = f"{KEY}{HIDDEN}copy"


def _require_alike(graphs: Sequence[GraphData]) -> None:
    if len({graph.schema.directed for graph in graphs}) > 1:
        raise InputError("one graph is directed and another is not; see `as_undirected`")
    if len({id(graph.comm) for graph in graphs}) > 1:
        raise InputError("the graphs lie on different communicators")


def _have_ids(graphs: Sequence[GraphData]) -> bool:
    return all("id" in graph.edge_properties.schema for graph in graphs if graph.num_edges)


def _identified(graphs: Sequence[GraphData]) -> tuple[list[GraphData], list[str]]:
    """The graphs, perhaps with hidden columns, and the columns that tell their edges apart."""
    full = [graph.edge_properties for graph in graphs if graph.num_edges]
    names = [
        x for table in full[:1] for x in visible(table).columns if all(x in y.schema for y in full)
    ]
    if "id" not in names:
        return list(graphs), names
    if not graphs[0].comm.total(any(table["id"].has_nulls() for table in full)):
        return list(graphs), ["id"]
    keys = {
        f"{KEY}{name}": pl.when(pl.col("id").is_null()).then(tree.column(name)) for name in names
    }
    marked = [
        x.with_properties(edges=x.edge_properties.with_columns(**keys)) if x.num_edges else x
        for x in graphs
    ]
    return marked, ["id", *keys]


def _beside(graph: GraphData, other: GraphData) -> tuple[GraphData, GraphData]:
    _require_alike([graph, other])
    return derive.oriented(graph), derive.oriented(rekey.rekeyed(other, graph.ids))


def _shared_vertices(graph: GraphData, other: GraphData) -> Array:
    if graph.ids == other.ids:
        return are_found(other.local_numbers(graph.keys))
    return other.rows_of(graph.vertex_column("id"), pl.DataFrame())[1]


def mask(graph: GraphData, other: GraphData) -> GraphData:
    """What the other has too. Edges without ids go by their ends alone, as in GraphX."""
    graph, other = _beside(graph, other)
    by_id = graph.num_edges and other.num_edges and _have_ids([graph, other])
    found = first_equal(graph, other, ["id"] if by_id else [])
    return derive.restricted(graph, _shared_vertices(graph, other), are_found(found))


def overlap(graph: GraphData, other: GraphData) -> GraphData:
    graph, other = _beside(graph, other)
    (marked, other), names = _identified([graph, other])
    names = names if graph.num_edges and other.num_edges else []
    found = first_equal(marked, other, names)
    keep = are_found(found)
    if graph.stored.repeats[0]:
        copies = arrays.count(first_equal(other, other, names), len(other.stored.targets))
        rows, before = arrays.where(keep), occurrences(graph, found)
        pair_off = parallel.elementwise(lambda x: before[x] < copies[found[x]], rows)
        arrays.put(pair_off, rows, keep, distinct=True)
    return derive.restricted(graph, _shared_vertices(graph, other), keep)


def exclude(graph: GraphData, other: GraphData) -> GraphData:
    """Without the other's vertices, and their edges."""
    return derive.restricted(graph, ~_shared_vertices(graph, other))


def without_edges(graph: GraphData, other: GraphData) -> GraphData:
    """Without any edge between the ends of one of the other's."""
    graph, other = _beside(graph, other)
    return derive.restricted(graph, edges=~are_found(first_equal(graph, other)))


def concatenated(graphs: Sequence[GraphData], strict: bool = False) -> GraphData:
    """Every edge of each graph, and each vertex once.

    A property takes the first value that is not null. If `strict`, another value is an error.
    """
    _require_alike(graphs)
    comm, ids = graphs[0].comm, rekey.joint_ids(graphs)
    graphs = [rekey.rekeyed(graph, ids) for graph in graphs]
    keys, stored, rows, order = merged(
        ids.placement, [(graph.keys, graph.stored) for graph in graphs]
    )
    edges = _stacked(
        comm, [(without(x.edge_properties, ORIGIN), len(x.stored.targets)) for x in graphs]
    )
    first, groups = graphs[0], Groups(parallel.concatenate(rows), len(keys))
    if all(x.vertex_properties is first.vertex_properties for x in graphs) and keys is first.keys:
        vertices, clash = first.vertex_properties, None
    else:
        tables = [(graph.vertex_properties, len(graph.keys)) for graph in graphs]
        vertices, clash = _merged(_stacked(comm, tables), groups, strict)
    schema = replace(first.schema, places=()).with_columns(vertices.columns, edges.columns)
    edges, total = gathered_rows(edges, order), first.comm.total(len(keys))
    graph = GraphData(first.comm, ids, schema, keys, stored, vertices, edges, total)
    _refuse_clash(graph, "vertex", clash and (clash[0], [int(keys[clash[1]])]))
    return graph


def _stacked(comm: Comm, tables: list[tuple[pl.DataFrame, int]]) -> pl.DataFrame:
    """Tables of properties with their heights, which one of no columns does not know."""
    sized = [updated(table, [nulls(ROW, pl.Null(), height)]) for table, height in tables]
    # A column without a value has no say in the type: an empty one in a file is read as text.
    places = [(number, name) for number, table in enumerate(sized) for name in table.columns]
    counts = dict(zip(places, comm.totals([sized[x][y].count() for x, y in places]), strict=True))
    filled = {name for (_, name), count in counts.items() if count}
    for number, name in (place for place in places if not counts[place] and place[1] in filled):
        sized[number] = updated(sized[number], [nulls(name, pl.Null(), sized[number].height)])
    return pl.DataFrame([*map(pieces.rechunked, without(stacked(sized), ROW))])


def combine(graphs: Sequence[GraphData], strict: bool = False) -> GraphData:
    """Each vertex and each edge once, with properties as in `concatenated`."""
    parts, names = _identified([derive.oriented(graph) for graph in graphs])
    if any(graph.stored.repeats[0] for graph in parts):
        parts, names = [_with_copies(graph, names) for graph in parts], [*names, COPY]
    every = concatenated(parts, strict)
    (groups, is_first), properties = equal_groups(every, names), every.edge_properties
    results, clash = pieces.filtered(pl.DataFrame([properties[x] for x in names]), is_first), None
    if (others := without(properties, *names)).width:
        others, clash = _merged(others, groups, strict)
    every_column = updated(others, results)
    properties = pl.DataFrame(
        [every_column[x] for x in properties.columns if not x.startswith(KEY)]
    )
    graph = replace(every, stored=every.stored.masked(is_first)).with_properties(edges=properties)
    if graph.comm.total(clash is not None):
        ends = graph.edge_keys()
        _refuse_clash(graph, "edge", clash and (clash[0], list(ends.row(clash[1])[:2])))
    return graph


def _with_copies(graph: GraphData, names: list[str]) -> GraphData:
    copies = occurrences(graph, first_equal(graph, graph, names if graph.num_edges else []))
    return graph.with_properties(edges=updated(graph.edge_properties, [pl.Series(COPY, copies)]))


def _merged(
    table: pl.DataFrame, groups: Groups, strict: bool
) -> tuple[pl.DataFrame, tuple[str, int] | None]:
    """A row for each group; and if `strict`, a column and a group whose values differ."""
    results, clash = [], None
    for column in table:
        if column.name == GRAPHS:
            rows, graph_ids = memberships(column)
            results.append(as_column(arrays.take(groups.of_row, rows), graph_ids, groups.size))
            continue
        results.append(gathered(column, groups.firsts(column)))
        if strict:
            own, first = nameless(column), gathered(results[-1], groups.of_row)
            differs = own.is_not_null() & own.ne_missing(first)
            if differs.any():
                clash = column.name, int(groups.of_row[differs.arg_max()])
    return pl.DataFrame(results), clash


def _refuse_clash(graph: GraphData, kind: str, clash: tuple[str, list[int]] | None) -> None:
    if clashes := [found for found in graph.comm.gather(clash) if found]:
        name, keys = min(clashes)
        which = " -> ".join(repr(graph.ids.id_of(key)) for key in keys)
        raise InputError(
            f"{kind} {which} has different values of {name!r} in two graphs. The graphs of a "
            "collection share their vertices and edges, so give each value a name of its own"
        )
