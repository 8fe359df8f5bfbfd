"""Gradoop's operators on collections of logical graphs. Every function is collective.

None of them visits the graphs one by one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph import build, collection, derive, frames
from bsp.graph.collection import GRAPHS, PLACE, CollectionData, memberships
from bsp.graph.data import GraphData
from bsp.kernels.primitives import arrays, ids
from bsp.kernels.types import Array
from bsp.operators import sets
from bsp.operators.join import rows_for
from bsp.partition.exchange.shuffle import gathered
from bsp.tables.aggregate import Aggregation
from bsp.tables.columns import nameless, unused, updated, without
from bsp.tables.evaluate import evaluate_one, passing, require_distinct, scalars, sorted_frame
from bsp.tables.expressions import Expression, Expressions, bind_all
from bsp.tables.frame import Field, Frame


def split(graph: GraphData, column: pl.Series) -> CollectionData:
    """A graph for each value: the vertices that have it, and the edges among them."""
    is_list = column.dtype == pl.List
    inner = column.dtype.inner if isinstance(column.dtype, pl.List) else column.dtype
    if inner.is_nested():
        raise InputError(f"cannot split by {column.name!r}: it holds {column.dtype}")
    is_number = inner.is_integer() and inner != pl.Int128
    dtype = pl.String() if not is_number else pl.UInt64() if inner == pl.UInt64 else pl.Int64()
    name, column = column.name, nameless(column)
    if is_list:
        column = column.list.drop_nulls().list.unique().list.sort()
    members = column.cast(pl.List(dtype) if is_list else dtype)
    values = memberships(column)[1].unique()
    heads = pl.DataFrame({"id": values.cast(dtype)} | {unused(name, ["id"]): values})

    frame = frames.edges(graph)
    frame = frame.with_fields(dict(zip("ab", frames.at_ends(graph, frame, members), strict=True)))
    a, b = pl.col("a"), pl.col("b")
    edges = evaluate_one(frame, a.list.set_intersection(b) if is_list else pl.when(a == b).then(a))
    pool = collection.with_members(graph, members, edges)
    return CollectionData(build.without_edges(graph.comm, heads), pool, is_tight=False)


def _names(frame: Frame, given: Expressions, noun: str) -> list[pl.Expr]:
    """A bare `count` is the number of vertices, or of edges."""
    count = pl.len().alias(f"{noun}_count")
    if isinstance(given, Mapping):
        return bind_all(frame, {x: count if _is_count(y) else y for x, y in given.items()})
    items = [] if given is None else [given] if isinstance(given, str | pl.Expr) else given
    return bind_all(frame, [count if _is_count(item) else item for item in items])


def _is_count(item: object) -> bool:
    return isinstance(item, str) and item == "count"


def _require_free(results: list[pl.Series]) -> list[pl.Series]:
    if any(column.name == "id" for column in results):
        raise InputError("an aggregate cannot be called 'id'; give it another name")
    return require_distinct(results)


def aggregate_one(graph: GraphData, vertices: Expressions, edges: Expressions) -> GraphData:
    """With aggregates of all its vertices and edges among the graph's own properties."""
    results = []
    for frame, given, noun in (
        (frames.vertices(graph), vertices, "vertex"),
        (frames.triplets(graph.partial), edges, "edge"),
    ):
        results += scalars(frame, _names(frame, given, noun))
    return graph.with_properties(head=updated(graph.head, _require_free(results)))


def _members(frame: Frame) -> tuple[Frame, pl.Series]:
    """A row for each element and each graph that it is in, and those graphs' ids."""
    column = frame.column(GRAPHS)
    rows, graph_ids = memberships(column)
    is_all = column.dtype != pl.List and not frame.comm.total(column.has_nulls())
    return frame if is_all else frame.taken(rows), graph_ids.alias("id")


def member_frame(frame: Frame) -> Frame:
    """The vertices or edges of each graph, after a column `graph`."""
    frame, graph_ids = _members(frame)
    first = {unused("graph", frame.names): Field.of(graph_ids)}
    return replace(frame.sorted_by([(graph_ids, False)]), fields=first | frame.fields)


def aggregate(data: CollectionData, vertices: Expressions, edges: Expressions) -> CollectionData:
    """With aggregates of each graph among its properties."""
    results, pool = [], data.elements if data.has_lost_graphs else data.pool
    for frame, given, noun in (
        (frames.vertices(pool), vertices, "vertex"),
        (frames.triplets(pool), edges, "edge"),
    ):
        if bound := _names(frame, given, noun):
            results += _per_graph(data.heads, frame, bound)
    properties = updated(data.heads.vertex_properties, _require_free(results))
    return replace(data, heads=data.heads.with_properties(properties))


def _per_graph(heads: GraphData, frame: Frame, bound: list[pl.Expr]) -> list[pl.Series]:
    frame, graph_ids = _members(frame)
    aggregation = Aggregation(frame, bound)
    (graph_ids,), results = aggregation.by([graph_ids])
    keys, is_key = heads.ids.to_keys(graph_ids)
    numbered = [column.alias(str(place)) for place, column in enumerate(results)]
    table = build.to_owners(
        heads.comm, heads.ids, pl.DataFrame([pl.Series("id", keys), *numbered]).filter(is_key)
    )
    own = heads.local_numbers(table["id"].to_numpy())
    rows = np.full(len(heads.keys), table.height, np.uint32)
    arrays.put(arrays.where(own != ids.MISSING), own[own != ids.MISSING], rows)
    return [
        gathered(pl.concat([column, empty.cast(column.dtype)], rechunk=True), rows).alias(
            empty.name
        )
        for column, empty in zip(table[:, 1:], aggregation.of_nothing(), strict=True)
    ]


def select(data: CollectionData, predicate: Expression) -> CollectionData:
    return data.with_heads(passing(data.head_frame(), predicate))


def sort_by(
    data: CollectionData, by: Expressions, descending: bool | Sequence[bool]
) -> CollectionData:
    places = pl.Series(PLACE, sorted_frame(data.head_frame(), by, descending).positions())
    properties = updated(data.heads.vertex_properties, [places])
    return replace(data, heads=data.heads.with_properties(properties))


def top(data: CollectionData, count: int) -> CollectionData:
    if not isinstance(count, int) or count < 0:
        raise InputError(f"top takes a number of graphs, not {count!r}")
    return data.with_heads(data.head_frame().positions() < count)


def distinct(data: CollectionData, by: Expressions) -> CollectionData:
    """Of the graphs with equal properties, or else with the same elements, the first."""
    frame = data.head_frame()
    keys = [evaluate_one(frame, x) for x in bind_all(frame, by)] or _contents(data)
    return first_of_each(data, keys)


def first_of_each(data: CollectionData, keys: list[pl.Series]) -> CollectionData:
    names, frame = [f"key {number}" for number in range(len(keys))], data.head_frame()
    frame = replace(frame, fields=dict(zip(names, map(Field.of, keys), strict=True)))
    return data.with_heads(passing(frame, pl.int_range(pl.len()).over(names) == 0))


def _contents(data: CollectionData) -> list[pl.Series]:
    """Sums of random numbers, 124 bits' worth for each element of a graph."""
    pool, sums = data.pool, []
    for stream, frame in enumerate((frames.vertices(pool), frames.edges(pool))):
        elements = np.arange(frame.height) + (pool.comm.rank << 32)
        draws = [ids.hashed(elements, ids.salt_for(stream, n)) for n in (0, 1)]
        halves = [half for x in draws for half in (x >> 33, x & 0x7FFFFFFF)]
        fields = {str(n): Field.of(pl.Series(x.view(np.int64))) for n, x in enumerate(halves)}
        frame = frame.with_fields(fields)
        sums += _per_graph(data.heads, frame, [pl.col(name).sum() for name in fields])
    return sums


def shared_heads(data: CollectionData, other: CollectionData) -> Array:
    return rows_for(data.heads, other.heads.with_properties(pl.DataFrame()), "id")[1]


def union(parts: Sequence[CollectionData]) -> CollectionData:
    """Their graphs; of those with one id, that of the first part. The ids are distinct if there
    are more than two parts."""
    if len(parts) == 2:
        parts = [parts[0], parts[1].with_heads(~shared_heads(parts[1], parts[0]))]
    heads = sets.concatenated(
        [x.heads.with_properties(without(x.heads.vertex_properties, PLACE)) for x in parts]
    )
    if all(part.pool is parts[0].pool and not part.is_tight for part in parts):
        return CollectionData(heads, parts[0].pool, False, True)
    pools = []
    for pool in (part.elements for part in parts):
        columns = (
            collection.as_lists(x[GRAPHS]) for x in (pool.vertex_properties, pool.edge_properties)
        )
        pools.append(
            collection.with_members(pool, *(x.cast(pl.List(heads.ids.dtype)) for x in columns))
        )
    return CollectionData(heads, sets.combine(pools, strict=True))


def collected(graphs: Sequence[GraphData], given_ids: Sequence[int | str] | None) -> CollectionData:
    """These graphs, in their order. One without an id of its own is known by its position."""
    if not graphs:
        raise InputError("a collection needs at least one graph")
    parts = {}
    for place, graph in enumerate(graphs):
        if given_ids is not None:
            head = updated(graph.head, [pl.Series("id", [given_ids[place]])])
            graph = graph.with_properties(head=head)
        name = str(graph.head["id"][0] if "id" in graph.head.schema else place)
        if name in parts:
            raise InputError(f"two graphs have the id {name}; give a dict from new ids to graphs")
        parts[name] = collection.of_one(graph, place)
    data = union(list(parts.values()))
    places = data.heads.vertex_column("id").cast(pl.String)
    places = places.replace_strict(list(parts), range(len(parts)), return_dtype=pl.Int64)
    properties = updated(data.heads.vertex_properties, [places.cast(pl.Int64).alias(PLACE)])
    return replace(data, heads=data.heads.with_properties(properties))


def _counts(properties: pl.DataFrame, head_id: pl.Series | None = None) -> Array:
    """In how many graphs each element is; or whether it is in the one named."""
    rows, graph_ids = memberships(properties[GRAPHS])
    if head_id is not None:
        rows = rows[(graph_ids == head_id).to_numpy()]
    return arrays.count(rows, properties.height)


def one(data: CollectionData, head_id: int | str) -> GraphData:
    """A logical graph, with its properties."""
    frame, wanted = (
        data.head_frame(),
        pl.Series([head_id] if isinstance(head_id, bool) else [str(head_id)]).cast(pl.String),
    )
    keys, valid = data.heads.ids.to_keys(wanted)
    rows = arrays.where((data.heads.keys == keys[0]) & valid[0])
    if not (head := pl.concat(frame.comm.gather(frame.taken(rows).table()))).height:
        raise InputError(f"no graph of the collection has the id {head_id!r}; see its `heads`")
    pool = data.pool
    flags = (_counts(x, head["id"]) > 0 for x in (pool.vertex_properties, pool.edge_properties))
    return derive.restricted(collection.without_members(pool), *flags).with_properties(head=head)


def reduce(data: CollectionData, operator: str) -> GraphData:
    """All the graphs under `combine`, `overlap` or `exclude`."""
    pool, count = data.elements, data.heads.num_vertices
    tables = pool.vertex_properties, pool.edge_properties
    if operator == "combine" or not count:
        flags = [_counts(table) > 0 for table in tables]
    elif operator == "overlap":
        flags = [_counts(table) == count for table in tables]
    else:
        first = data.head_frame().first(1)["id"]
        flags = [_counts(table, first) > 0 for table in tables]
        flags[0] &= _counts(tables[0]) == 1
    return derive.restricted(collection.without_members(pool), *flags)
