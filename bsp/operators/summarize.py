"""Graph summarization: one vertex for each group of vertices, one edge for each group of edges.

A group's id is its smallest member's. Each rank folds its own rows first, so what is sent
follows the number of groups. Source: Junghanns et al., Gradoop's grouping operator.
"""

from collections.abc import Iterable
from functools import partial
from itertools import takewhile

import numpy as np
import polars as pl

from bsp.engine.stats import Meter, Stats
from bsp.graph import build, frames
from bsp.graph.data import GraphData, Schema
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.cells import edge_cells
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.ids import owners
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.exchange.shuffle import Route, gathered, homes, shuffle
from bsp.tables import columns
from bsp.tables.columns import Column
from bsp.tables.frame import Field
from bsp.tables.grouping import Groups, unpaired
from bsp.tables.measures import Aggregates, Measures

Columns = Column | Iterable[Column] | None

# Up to so many pairs of groups, or one an edge, each pair has its own counter and needs no hash.
DENSE_CELLS = 1 << 16


def summarize(
    graph: GraphData, by: Columns, edges_by: Columns, vertex_agg: Aggregates, edge_agg: Aggregates
) -> tuple[GraphData, Stats]:
    """Collective."""
    graph, comm, meter = graph.partial, graph.comm, Meter(graph)
    with meter.timing("compute"):
        vertex_keys = _distinct(map(graph.vertex_column, columns.listed(by)))
        edge_keys = _distinct(map(graph.edge_column, columns.listed(edges_by)))
        vertex_measures = Measures.parsed(comm, vertex_agg, graph.vertex_column)
        edge_measures = Measures.parsed(comm, edge_agg, graph.edge_column)
        vertices, group_keys = _vertices(graph, vertex_keys, vertex_measures)
        edges = _edges(graph, group_keys, edge_keys, edge_measures)
        schema = Schema(
            graph.schema.directed,
            edge_columns=tuple(edges.columns),
            vertex_columns=tuple(vertices.columns),
        )
        summary = build.from_keys(comm, graph.ids.hashed(), schema, [edges], vertices)
    stats = meter.stats("summarize", supersteps=1)
    comm.note(
        f"summarize: {summary.num_vertices:,} groups, {summary.num_edges:,} edges; "
        f"compute {stats['seconds']['compute']:.2f} s"
    )
    return summary, stats


def keys_at_ends(summary: GraphData) -> list[pl.Series]:
    """For a summary's edges, the keys of the groups at their ends.

    A group's id is that of a member, and among numeric keys it would pass for one of them.
    """
    edges = frames.edges(summary)
    fields: dict[str, Field] = {}
    keys = takewhile(lambda column: column.name != "count", summary.vertex_properties)
    pairs = {key.name: frames.at_ends(summary, edges, key) for key in keys}
    for side, end in enumerate(build.ENDS):
        for name, pair in pairs.items():
            fields[columns.unused(f"{end}_{name}", [*edges.names, *fields])] = pair[side]
    return [field.read().alias(name) for name, field in fields.items()]


def _vertices(
    graph: GraphData, keys: list[pl.Series], measures: Measures
) -> tuple[pl.DataFrame, Keys]:
    """This rank's groups, and the key of each own vertex's group."""
    comm, local = graph.comm, Groups.by(keys, len(graph.keys))
    values = _numbered(local.keys(keys))
    smallest = local.fold(pl.Series(graph.keys), Combiner.MIN).alias("id")
    route = Route(comm, homes(comm, values) if keys else np.zeros(local.size, np.uint32))
    parts = route.send_table(pl.DataFrame([smallest, *values, *measures.parts(local)]))

    values = [parts[value.name] for value in values]
    groups = Groups.by(values, parts.height)
    ids = groups.fold(parts["id"], Combiner.MIN).alias("id")
    group_keys = route.reply(arrays.take(ids.to_numpy(), groups.of_row))
    table = _table([ids], keys, groups.keys(values), measures.merged(groups, parts))
    return table, arrays.take(group_keys, local.of_row)


def edge_groups(
    graph: GraphData, slot_groups: Locals, count: int, keys: list[pl.Series]
) -> tuple[Groups, Locals, Locals | None, list[Locals]]:
    """This rank's edges, grouped by the groups of their ends and by the keys. Not collective.

    Also returns the groups that have edges; one edge of each if there are keys; and their ends.
    """
    view = graph.stored
    dense = count**2 <= max(DENSE_CELLS, len(view.targets))
    cells: Array = np.empty(len(view.targets), np.uint32 if dense else np.uint64)
    narrowed = slot_groups.astype(np.uint8) if count <= 256 else slot_groups
    given = view.offsets, view.targets, narrowed, count, graph.schema.directed, cells
    threads.each(partial(edge_cells, *given), threads.cut_rows(view.offsets))
    local = Groups(cells, count**2) if dense else Groups.by_keys(cells.view(np.int64))
    local = local.split(keys)
    used = arrays.where(local.counts)
    members = arrays.take(local.members, used) if keys or not dense else None
    pairs = used if members is None else arrays.take(cells, members)
    return local, used, members, unpaired(pairs, count)


def _edges(
    graph: GraphData, group_keys: Keys, keys: list[pl.Series], measures: Measures
) -> pl.DataFrame:
    comm, directed = graph.comm, graph.schema.directed
    numbering, slot_groups = arrays.numbered(graph.stored.extended(group_keys))
    local, used, members, groups_of_ends = edge_groups(graph, slot_groups, len(numbering), keys)
    ends = [arrays.take(numbering.keys(), numbers) for numbers in groups_of_ends]
    if not directed:
        ends = [parallel.elementwise(end, *ends) for end in (np.minimum, np.maximum)]
    values = _numbered([gathered(key, members) for key in keys])  # type: ignore[arg-type]
    folded = (gathered(part, used) for part in measures.parts(local))
    parts = pl.DataFrame([*map(pl.Series, build.ENDS, ends), *values, *folded])
    del local, members, groups_of_ends, ends
    parts = shuffle(comm, parts, owners(parts["source"].to_numpy(), comm.size))

    grouped_by = [parts[name] for name in (*build.ENDS, *(value.name for value in values))]
    groups = Groups.by(grouped_by, parts.height)
    grouped_by = groups.keys(grouped_by)
    return _table(grouped_by[:2], keys, grouped_by[2:], measures.merged(groups, parts))


def _distinct(keys: Iterable[pl.Series]) -> list[pl.Series]:
    return list({key.name: key for key in keys}.values())


def _numbered(values: list[pl.Series]) -> list[pl.Series]:
    """Under names that no part of a measure has."""
    return [value.alias(str(place)) for place, value in enumerate(values)]


def _table(
    ids: list[pl.Series], keys: list[pl.Series], values: list[pl.Series], results: list[pl.Series]
) -> pl.DataFrame:
    taken, named = [column.name for column in (*ids, *results)], []
    for key, value in zip(keys, values, strict=True):
        taken.append(columns.unused(key.name, taken))
        named.append(value.alias(taken[-1]))
    return pl.DataFrame([*ids, *named, *results])
