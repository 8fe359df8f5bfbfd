"""Bringing graphs into one space of ids, where a vertex has one key and one owner. Collective."""

from collections.abc import Sequence

import polars as pl

from bsp.graph import build, derive
from bsp.graph.data import GraphData
from bsp.kernels.primitives import arrays
from bsp.partition.adjacency import hubs
from bsp.partition.exchange import placement
from bsp.partition.exchange.dictionary import Dictionary
from bsp.partition.exchange.placement import Partition
from bsp.tables.ids import IdSpace, integer_type


def joint_ids(graphs: Sequence[GraphData]) -> IdSpace:
    """A space for all their ids. Integers become strings if they must, as in reading."""
    spaces = [graph.ids for graph in graphs if graph.num_vertices] or [graphs[0].ids]
    if all(ids.hashed() == spaces[0].hashed() for ids in spaces):
        return spaces[0]
    comm, columns = graphs[0].comm, [x.vertex_column("id") for x in graphs if x.num_vertices]
    if all(ids.names is None for ids in spaces) and (dtype := integer_type(*comm.bounds(columns))):
        return IdSpace(unsigned=dtype == pl.UInt64)
    return _named(graphs[0], pl.concat([column.cast(pl.String) for column in columns]))


def _named(graph: GraphData, names: pl.Series) -> IdSpace:
    return IdSpace(names=Dictionary.build(graph.comm, names)[0])


def rekeyed(graph: GraphData, ids: IdSpace) -> GraphData:
    """The graph in another space, without the vertices whose ids that lacks."""
    if graph.ids == ids:
        return graph
    keys, known = ids.to_keys(graph.vertex_column("id"))
    part = derive.restricted(graph, known) if graph.comm.total(not known.all()) else graph
    keys, part = arrays.compress(keys, known), part.partial
    edges = [part.edge_keys(slot_keys=part.stored.extended(keys))]
    vertices = part.vertex_keys().with_columns(id=keys)
    return build.from_keys(graph.comm, ids, graph.schema, edges, vertices).changed(head=graph.head)


def without_spare_names(graph: GraphData) -> GraphData:
    """A subgraph shares its parent's string ids, and must not give them away when it is saved."""
    if graph.ids.names is None or len(graph.ids.names) == graph.num_vertices:
        return graph
    renamed = rekeyed(graph, _named(graph, graph.vertex_column("id")))
    return repartitioned(renamed, graph.ids.placement.partition)


def repartitioned(graph: GraphData, by: Partition) -> GraphData:
    """By hash, or by the ranges that balance the edges which it has now. So it is with hubs."""
    placement.check(by)
    is_split_well = _has_its_hubs_split(graph.partial)
    if by == graph.ids.placement.partition == "hash" and is_split_well:
        return graph
    edges = [graph.partial.edge_keys()]
    ids = build.placed(graph.comm, graph.ids, by, graph.schema, edges)
    if ids == graph.ids and is_split_well:
        return graph
    moved = build.from_keys(graph.comm, ids, graph.schema, edges, graph.vertex_keys())
    return moved.changed(head=graph.head, load_seconds=graph.load_seconds)


def _has_its_hubs_split(graph: GraphData) -> bool:
    """And no other vertex, as after reading its edges."""
    if (comm := graph.comm).size == 1:
        return True
    view, keys = graph.stored, graph.keys
    wanted = hubs.by_degrees(comm, keys, graph.degrees(), graph.num_edges, comm.size)
    if not (view.hubs and wanted.count):
        return not (view.hubs or wanted.count)
    is_split = arrays.count(view.hubs.shared, len(keys)) > 0
    return not comm.total((is_split != wanted.flags(keys)).any())
