"""Building a graph from tables of edges and vertices that lie on any ranks."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph.data import DEGREES, ORIGIN, GraphData, Schema
from bsp.graph.split import guarded
from bsp.kernels import threads
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.ids import MISSING
from bsp.kernels.types import Array, Keys
from bsp.partition.adjacency.build import ENDS as ENDS
from bsp.partition.adjacency.build import hubs_of, partition
from bsp.partition.exchange import placement
from bsp.partition.exchange.dictionary import Dictionary
from bsp.partition.exchange.placement import Choice
from bsp.partition.exchange.shuffle import as_array, runs_of, shuffle
from bsp.partition.exchange.strings import Interner
from bsp.partition.runtime.comm import Comm
from bsp.tables.columns import padded, unused, without
from bsp.tables.ids import IdSpace
from bsp.words import option


def from_ids(
    comm: Comm,
    schema: Schema,
    edges: list[pl.DataFrame],
    vertices: pl.DataFrame,
    by: Choice | None = None,
    interner: Interner | None = None,
    narrowed: Collection[str] = (),
) -> GraphData:
    """Like `from_keys`, for users' ids: integers, UInt64 or strings, alike in all three columns.

    Vertices with an ORIGIN come from a user's table, and are checked. The others may repeat.
    Among string ids, a column of UInt32 holds numbers from `interner`, which is used up.
    """
    ids = IdSpace(unsigned=vertices["id"].dtype == pl.UInt64)
    if vertices["id"].dtype == pl.String:
        ids, vertices = _with_string_keys(comm, edges, vertices, interner)
    elif ids.unsigned:
        _replace_ends(edges, ids.integer_keys)
        vertices = vertices.with_columns(id=ids.integer_keys(vertices["id"]))
    ids = placed(comm, ids, by or "hash", schema, edges)
    vertices = to_owners(comm, ids, vertices)
    listed = vertices.filter(pl.col(ORIGIN).is_not_null())
    _refuse_repeats(comm, ids, schema, listed)
    if listed.height < vertices.height:
        vertices = pl.concat([listed, vertices]).filter(pl.col("id").is_first_distinct())
    graph = from_keys(comm, ids, schema, edges, without(vertices, ORIGIN), narrowed)
    _report_unlisted(graph, listed)
    return graph


def _replace_ends(edges: list[pl.DataFrame], change: Callable[[pl.Series], Array]) -> None:
    """Table by table, so that the old ends are freed meanwhile."""

    def replace_ends(n: int) -> None:
        columns = [pl.Series(x.name, change(x)) if x.name in ENDS else x for x in edges[n]]
        edges[n] = pl.DataFrame(columns)

    threads.each(replace_ends, range(len(edges)))


def _with_string_keys(
    comm: Comm, edges: list[pl.DataFrame], vertices: pl.DataFrame, interner: Interner | None
) -> tuple[IdSpace, pl.DataFrame]:
    """Put keys in place of the ends. Returns their space, and the vertices with keys too."""
    if interner is None:
        interner = Interner(vertices.height + 2 * sum(table.height for table in edges))
    texts = [(n, end) for n, x in enumerate(edges) for end in ENDS if x[end].dtype == pl.String]
    own, *found = interner.add([vertices["id"], *(edges[n][end] for n, end in texts)])
    for n, end in reversed(texts):
        edges[n] = edges[n].with_columns(pl.Series(end, found.pop()))
    ends = (table[end].to_numpy() for table in edges for end in ENDS)
    names, keys = Dictionary.of_strings(comm, interner, [own, *ends])
    _replace_ends(edges, lambda numbers: arrays.take(keys, numbers.to_numpy()))
    return IdSpace(names=names), vertices.with_columns(id=arrays.take(keys, own))


def unlisted(vertices: pl.DataFrame) -> pl.DataFrame:
    """For `from_ids`, vertices that come from no line of a user's table."""
    return vertices.with_columns(pl.lit(None, pl.Int64).alias(ORIGIN))


def without_edges(comm: Comm, vertices: pl.DataFrame, schema: Schema | None = None) -> GraphData:
    """Collective. A graph of these vertices alone, which serves to find a table's rows by id."""
    vertices = vertices if ORIGIN in vertices.schema else unlisted(vertices)
    edges = pl.DataFrame(schema=dict.fromkeys(ENDS, vertices.schema["id"]))
    schema = replace(schema or Schema(), vertex_columns=()).with_columns(vertices.columns, ())
    return from_ids(comm, schema, [edges], vertices)


def placed(
    comm: Comm, ids: IdSpace, by: Choice, schema: Schema, edges: list[pl.DataFrame]
) -> IdSpace:
    """Collective. The space, with owners that suit these edges, whose ends are keys."""
    if by == "hash" or not comm.total(sum(table.height for table in edges)):
        return ids.hashed()
    ends = [[run for table in edges for run in runs_of(table[end])] for end in ENDS]
    if placement.chosen(comm, by, schema.directed, *ends) == "hash":
        return ids.hashed()
    if (hubs := hubs_of(comm, edges)).count:
        moved = [hubs.moved(*(as_array(table[end]) for end in ENDS)) for table in edges]
        ends = [[pair[side] for pair in moved] for side in (0, 1)]
    return replace(ids, placement=placement.by_edges(comm, comm.size, schema.directed, *ends))


def to_owners(comm: Comm, ids: IdSpace, vertices: pl.DataFrame) -> pl.DataFrame:
    vertices = vertices.with_columns(pl.col("id").cast(pl.Int64))
    return shuffle(comm, vertices, ids.placement.owners(as_array(vertices["id"]), comm.size))


def _refuse_repeats(comm: Comm, ids: IdSpace, schema: Schema, listed: pl.DataFrame) -> None:
    if not comm.total(len(arrays.numbered(listed["id"].to_numpy())[0]) < listed.height):
        return
    rows = listed.select("id", ORIGIN).sort(ORIGIN)
    rows = rows.with_columns(first=pl.col(ORIGIN).min().over("id"))
    repeat = rows.remove(pl.col("id").is_first_distinct()).head(1)
    key, origin, first = pl.concat(comm.gather(repeat)).sort(ORIGIN).row(0)
    raise InputError(
        f"{schema.place(origin)}: vertex {ids.id_of(key)!r} is listed twice; "
        f"first at {schema.place(first)}"
    )


def _report_unlisted(graph: GraphData, listed: pl.DataFrame) -> None:
    comm = graph.comm
    total = comm.total(listed.height)
    if total in (0, graph.num_vertices):
        return
    degrees = graph.degrees()
    matched = np.count_nonzero(degrees[graph.local_numbers(listed["id"].to_numpy())])
    if graph.num_edges and not comm.total(int(matched)):
        key, origin = pl.concat(comm.gather(listed.select("id", ORIGIN).head(1))).row(0)
        end = min(comm.gather_items(graph.keys[degrees > 0][:1]))
        raise InputError(
            f"{graph.schema.place(origin)}: the vertex table matches no edge. It has ids such as "
            f"{graph.ids.id_of(key)!r}, and the edges such as {graph.ids.id_of(end)!r}. "
            f"Name the id column with {option('id')}"
        )
    comm.warn(
        f"the vertex table lacks {graph.num_vertices - total:,} of the vertices; "
        "their properties are null"
    )


def from_keys(
    comm: Comm,
    ids: IdSpace,
    schema: Schema,
    edges: list[pl.DataFrame],
    vertices: pl.DataFrame,
    narrowed: Collection[str] = (),
) -> GraphData:
    """Collective. Empties `edges`, so that their memory is freed as the graph grows.

    `edges` holds at least one table of `source`, `target` and properties, and `vertices` holds
    distinct `id`s and properties. An end that is not in `vertices` gets null properties.
    The `narrowed` properties of the edges travel as Int32, and end as Int64.
    """
    vertices = to_owners(comm, ids, vertices)
    listed = as_array(vertices["id"])
    keys, degrees, stored, table = partition(comm, ids.placement, edges, listed, narrowed)
    graph = GraphData(comm, ids, schema, keys, stored, pl.DataFrame(), table, comm.total(len(keys)))
    graph.indexes.get(DEGREES, lambda: [degrees])
    if vertices.width > 1:
        graph = replace(graph, vertex_properties=aligned(graph, listed, without(vertices, "id")))
    return guarded(graph)


def by_vertex(graph: GraphData, table: pl.DataFrame) -> pl.DataFrame:
    """Collective. The other columns of a table whose `id` holds ids of the graph's vertices, with
    a row for each own vertex."""
    table = to_owners(
        graph.comm, graph.ids, table.with_columns(id=graph.ids.to_keys(table["id"])[0])
    )
    return aligned(graph, table["id"].to_numpy(), without(table, "id"))


def with_vertex_properties(graph: GraphData, table: pl.DataFrame) -> GraphData:
    """Collective. Add the columns of a table as for `by_vertex`."""
    names, added = list(graph.schema.vertex_columns), []
    for column in by_vertex(graph, table) if table.width > 1 else ():
        names.append(unused(column.name, names))
        added.append(column.alias(names[-1]))
    return graph.with_properties(pl.DataFrame([*graph.vertex_properties, *added]))


def aligned(graph: GraphData, own_keys: Keys, table: pl.DataFrame) -> pl.DataFrame:
    """The table's rows in the order of the vertices, with nulls for those not in `own_keys`."""
    rows = arrays.full(len(graph.keys), MISSING, np.uint32)
    arrays.put(arrays.positions(table.height), graph.local_numbers(own_keys), rows)
    return padded(table, rows, rows != MISSING)
