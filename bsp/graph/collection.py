"""One rank's part of a collection of logical graphs. Every function is collective."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from bsp.graph import build, derive, frames
from bsp.graph.data import GraphData
from bsp.kernels.primitives import arrays, csr, indexing
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.types import Array, Locals
from bsp.partition.exchange.shuffle import gathered
from bsp.tables.columns import HIDDEN, updated, without
from bsp.tables.frame import Frame
from bsp.tables.grouping import Groups, lists

# A hidden column of vertices and edges: the id of the graph that each is in, or a list of ids.
GRAPHS = f"{HIDDEN}graphs"
PLACE = f"{HIDDEN}place"  # a hidden column of heads that are in an order other than their ids'


@dataclass(frozen=True, eq=False)
class CollectionData:
    """`heads` has a vertex for each logical graph, and `pool` has each of their elements once.

    So the operators on graphs serve for both. Unless `is_tight`, elements may be in no graph, and
    if it `has_lost_graphs`, they may name some that have left.
    """

    heads: GraphData
    pool: GraphData
    is_tight: bool = True
    has_lost_graphs: bool = False

    @cached_property
    def elements(self) -> GraphData:
        """The pool, without what belongs to no graph."""
        if self.is_tight:
            return self.pool
        pool = self.pool
        vertices, edges = (self._pruned(x) for x in (pool.vertex_properties, pool.edge_properties))
        pool = pool.with_properties(vertices, edges)
        return derive.restricted(pool, _counts(vertices[GRAPHS]) > 0, _counts(edges[GRAPHS]) > 0)

    def _pruned(self, properties: pl.DataFrame) -> pl.DataFrame:
        column = properties[GRAPHS]
        rows, ids = memberships(column)
        known = self.heads.rows_of(ids, pl.DataFrame())[1]
        if column.dtype == pl.List:
            column = Groups(rows[known], len(column)).lists(ids.filter(known))
        else:
            stays = np.zeros(len(column), bool)
            arrays.put(known, rows, stays)
            column = column.set(pl.Series(~stays), None)
        return updated(properties, [column.alias(GRAPHS)])

    def with_heads(self, flags: Array) -> "CollectionData":
        return CollectionData(derive.restricted(self.heads, flags), self.pool, False, True)

    def head_frame(self) -> Frame:
        frame = replace(frames.vertices(self.heads), kind="graph property")
        return replace(frame, order=(frame.fields[PLACE],)) if PLACE in frame.fields else frame


def memberships(column: pl.Series) -> tuple[Locals, pl.Series]:
    """From a column GRAPHS, pairs of a row and a graph's id. Not collective."""
    if column.dtype == pl.List:
        starts = arrays.starts_of(_counts(column))
        return indexing.expand(starts, 0, int(starts[-1])), column.explode().drop_nulls()
    if not column.has_nulls():
        return arrays.positions(len(column)), column
    return arrays.where(column.is_not_null().to_numpy()), column.drop_nulls()


def _counts(column: pl.Series) -> Array:
    counts = column.list.len().fill_null(0) if column.dtype == pl.List else column.is_not_null()
    return counts.to_numpy()


def as_column(rows: Locals, graph_ids: pl.Series, size: int) -> pl.Series:
    """The reverse of `memberships`, for pairs in any order that may repeat. Not collective."""
    graphs = Groups.by([graph_ids], len(rows))
    numbers = (sort := CountingSort(rows, size)).sorted(graphs.of_row)
    starts, numbers = csr.distinct_rows(sort.starts, numbers, graphs.size)
    values = gathered(gathered(graph_ids, graphs.members), numbers)
    return lists(values, starts).alias(GRAPHS)


def as_lists(column: pl.Series) -> pl.Series:
    """Not collective."""
    if column.dtype == pl.List:
        return column
    rows, ids = memberships(column)
    return Groups(rows, len(column)).lists(ids).alias(GRAPHS)


def with_members(graph: GraphData, vertices: pl.Series, edges: pl.Series) -> GraphData:
    return graph.with_properties(
        updated(graph.vertex_properties, [vertices.alias(GRAPHS)]),
        updated(graph.edge_properties, [edges.alias(GRAPHS)]),
        pl.DataFrame(),
    )


def without_members(graph: GraphData) -> GraphData:
    tables = graph.vertex_properties, graph.edge_properties
    return graph.with_properties(*(without(table, GRAPHS) for table in tables))


def of_one(graph: GraphData, head_id: int | str = 0) -> CollectionData:
    """A collection of one graph. Its id is the graph's own, if it has one."""
    comm, head = graph.comm, graph.head
    head = head if "id" in head.schema else updated(pl.DataFrame({"id": [head_id]}), head)
    heads = build.without_edges(comm, head if comm.rank == 0 else head.clear(), graph.schema)
    sizes = len(graph.keys), graph.stored.size
    members = (head["id"].cast(heads.ids.dtype).new_from_index(0, size) for size in sizes)
    return CollectionData(heads, with_members(graph, *members))


def as_one(collection: CollectionData) -> GraphData:
    """All the elements as one graph. If there is one logical graph, it lends its properties."""
    graph = without_members(collection.elements)
    if collection.heads.num_vertices != 1:
        return graph
    head = pl.concat(graph.comm.gather(collection.head_frame().table()))
    return graph.with_properties(head=head)
