"""Choosing what a picture shows, and sending only that to rank 0. Every function is collective."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import polars as pl

from bsp import algorithms
from bsp.engine.table import Table
from bsp.graph import derive, frames
from bsp.graph.data import GraphData
from bsp.kernels.primitives.ids import hashed, salt_for
from bsp.kernels.types import Array
from bsp.partition.runtime.comm import Comm
from bsp.words import counted, shown

MOST_EDGES = 100_000  # or two for each vertex that is drawn, if that is more
SUMMARY_EDGES = 4  # for each group that is drawn
MOST_COLORS = 12  # for groups; smaller ones are grey
FEW_NUMBERS = 8  # so many distinct integers are taken for groups
GROUPINGS = ("label", "component", "community", "cluster", "group")

# A value for each own vertex, as its `color`, `label`, and in floats its `size`, `x` and `y`.
Roles = dict[str, pl.Series]
Groups = list[tuple[str, int]] | None  # their names and sizes


@dataclass
class Sketch:
    """Only rank 0's tables have rows."""

    vertices: pl.DataFrame  # `id` as keys, `rank` by which labels are chosen, and the roles
    edges: pl.DataFrame  # `source` and `target` as rows of the vertices, and a summary's `count`
    directed: bool
    caption: str
    names: dict[str, str]  # of the roles, for the legend
    groups: Groups  # if `color` holds their numbers

    @property
    def is_summary(self) -> bool:
        return "count" in self.edges.columns


def of_graph(graph: GraphData, roles: Roles, most: int, seed: int) -> Sketch:
    """The whole graph, or else a sample of `most` vertices."""
    degrees = graph.degrees()
    roles = {"size": pl.Series("degree", degrees, pl.Float64)} | roles
    whole, groups, left_out = _placed(graph, roles, degrees, np.ones_like(degrees), pl.DataFrame())
    part, caption = whole, f"{counted(whole.num_vertices, 'vertex')} and"
    if whole.num_vertices > most:
        part, which = _sample(whole, most, seed)
        caption = f"A sample: the {part.num_vertices:,} of {whole.num_vertices:,} vertices {which}"
        caption += ", and"
    edges = part.edge_keys().unique()
    pairs, most_edges = graph.comm.total(edges.height), max(MOST_EDGES, 2 * part.num_vertices)
    if pairs > most_edges:
        caption += f" a random {100 * most_edges / pairs:.2g}% of"
    caption += " their" * (part is not whole or pairs > most_edges)
    caption += f" {counted(part.num_edges, 'edge')}.{left_out}"
    edges = _highest_edges(graph.comm, edges, np.zeros(edges.height), most_edges, seed)
    return _sketch(part, edges, caption, roles, groups)


def of_summary(graph: GraphData, roles: Roles, most: int, seed: int, noun: str) -> Sketch:
    """The `most` largest groups, and the largest edges between them."""
    counts = graph.vertex_properties["count"].fill_null(0)
    roles = {"size": counts.cast(pl.Float64), "label": group_names(graph.vertex_properties)} | roles
    widths = graph.edge_properties.select(pl.col("^count$"))
    whole, groups, left_out = _placed(graph, roles, counts.to_numpy(), counts.to_numpy(), widths)
    part = _top(whole, whole.vertex_properties["rank"].to_numpy(), most, seed)
    caption = f"The {part.num_vertices:,} largest of " * (whole.num_vertices > most)
    caption += counted(whole.num_vertices, noun)
    total = pl.col("count").sum() if part.num_edges else pl.len().alias("count")
    edges = part.edge_keys().group_by("source", "target").agg(total)
    pairs, most_edges = graph.comm.total(edges.height), SUMMARY_EDGES * max(part.num_vertices, 30)
    if pairs > most_edges:
        caption += f", and {most_edges:,} of their {pairs:,} edges, the largest of each and of all"
    elif pairs:
        caption += f", and their {counted(pairs, 'edge')}"
    caption += f".{left_out}"
    # So that a small group does not seem cut off.
    outward = pl.col("count") * (pl.col("source") != pl.col("target"))
    is_first = pl.col("target") == pl.col("target").sort_by(outward, "target").last().over("source")
    scores = edges.select(pl.when(is_first).then(np.inf).otherwise("count")).to_series()
    edges = _highest_edges(graph.comm, edges, scores.to_numpy(), most_edges, seed)
    return _sketch(part, edges, caption, roles, groups)


def group_names(groups: pl.DataFrame) -> pl.Series:
    """Not collective. From a summary's keys, which stand before its counts."""
    keys = [x for x in groups.columns[: groups.columns.index("count")] if x != "id"]
    texts = [as_text(groups[name]).fill_null("(none)") for name in keys]
    if not texts:
        return pl.repeat("all", groups.height, eager=True)
    return pl.DataFrame(texts).select(pl.concat_str(pl.all(), separator=", ")).to_series()


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Duration, pl.Binary):
        return pl.Series(column.name, [shown(x) or None for x in column.to_list()], pl.String)
    return column.cast(pl.String)


def are_groups(graph: GraphData, values: pl.Series) -> bool:
    """Whether the values name groups, or else measure something."""
    if not values.dtype.is_integer():
        return not values.dtype.is_numeric()
    distinct = len(_sizes(graph, values, np.ones(len(values), int)))
    # A community goes by the id of one of its members.
    own = 0 if graph.ids.names is not None else (values == graph.vertex_column("id")).sum()
    return distinct <= FEW_NUMBERS or distinct == graph.comm.total(int(own))


def _sizes(graph: GraphData, values: pl.Series, members: Array) -> Table:
    rows = Table(frames.of_vertices(graph, [values.alias("group"), pl.Series("members", members)]))
    return rows.filter(pl.col("group").is_not_null()).aggregate(count="sum:members", by="group")


def _colors(graph: GraphData, values: pl.Series, members: Array) -> tuple[pl.Series, Groups]:
    """Groups are numbered by falling size in the whole graph, and the smaller share a number."""
    if not are_groups(graph, values):
        return values.cast(pl.Float64), None
    sizes = _sizes(graph, values := as_text(values), members)
    largest = sizes.top(MOST_COLORS, "count")
    groups = [(shown(name), count) for name, count in largest.rows()]
    numbers = values.replace_strict(
        largest["group"], range(len(groups)), default=len(groups), return_dtype=pl.Float64
    )
    if more := len(sizes) - len(groups):
        total = graph.comm.total(members[values.is_not_null().to_numpy()].sum())
        groups.append((f"{more:,} more", total - largest["count"].sum()))
    return numbers.set(values.is_null(), None), groups


def _placed(
    graph: GraphData, roles: Roles, ranks: Array, members: Array, widths: pl.DataFrame
) -> tuple[GraphData, Groups, str]:
    """The graph with only what is drawn of it, its groups, and what lacks a position."""
    columns, groups = {"rank": pl.Series(ranks), **roles}, None
    if "color" in roles:
        columns["color"], groups = _colors(graph, roles["color"], members)
    table = pl.DataFrame(columns)
    whole = graph.with_properties(table, widths)
    if "x" in roles:
        whole = derive.restricted(whole, np.isfinite(table.select("x", "y").to_numpy()).all(axis=1))
    lost = graph.num_vertices - whole.num_vertices
    return whole, groups, f" Left out: {lost:,} without a position." * bool(lost)


def _sample(graph: GraphData, most: int, seed: int) -> tuple[GraphData, str]:
    """The hubs; or where those hardly touch, as with roads, the region round the largest."""
    degrees = graph.vertex_properties["rank"].to_numpy()
    hubs = _top(graph, degrees, most, seed)
    if hubs.num_edges < hubs.num_vertices and "x" not in graph.vertex_properties.columns:
        centre = Table(frames.vertices(hubs)).top(1, "rank")["id"][0]
        both_ways = SimpleNamespace(data=graph.with_schema(directed=False, weight=None))
        hops = algorithms.bfs(both_ways, centre).frame.column("distance").to_numpy()
        near = _top(graph, 1 / (1 + hops), most, seed)
        if near.num_edges > hubs.num_edges:
            return near, f"that are nearest to {shown(centre)}"
    return hubs, "with the most edges"


def _top(graph: GraphData, scores: Array, most: int, seed: int) -> GraphData:
    return derive.restricted(graph, _highest(graph.comm, scores, graph.keys, most, seed))


def _highest_edges(
    comm: Comm, edges: pl.DataFrame, scores: Array, most: int, seed: int
) -> pl.DataFrame:
    sources = hashed(edges["source"].to_numpy(writable=True), salt_for(seed, 1))
    pairs = sources.view(np.int64) ^ edges["target"].to_numpy()
    return edges.filter(_highest(comm, scores, pairs, most, seed))


def _highest(comm: Comm, scores: Array, keys: Array, most: int, seed: int) -> Array:
    """Flags for the `most` highest scores of all ranks, found by bisection. Lots settle ties."""
    if comm.total(len(keys)) <= most:
        return np.ones(len(keys), bool)
    # The bits of positive floats are in their order.
    ranked = scores.astype(np.float32).view(np.uint32).astype(np.int64) << 32
    ranked |= (hashed(keys, salt_for(seed, 0)) >> 32).view(np.int64)
    best, bound = np.sort(ranked)[-most - 1 :], 0
    for bit in reversed(range(63)):
        if comm.total(len(best) - best.searchsorted(bound | 1 << bit)) > most:
            bound |= 1 << bit
    return ranked > bound


def _sketch(
    part: GraphData,
    edges: pl.DataFrame,
    caption: str,
    roles: Roles,
    groups: Groups,
) -> Sketch:
    own = part.vertex_keys(), edges
    arrived = part.comm.exchange_objects([own, *[None] * (part.comm.size - 1)])
    vertices, edges = map(
        pl.concat, zip(*arrived or [(own[0].clear(), edges.clear())], strict=True)
    )
    vertices = vertices.sort("id")
    ends = (vertices["id"].search_sorted(edges[end]).alias(end) for end in ("source", "target"))
    edges = edges.with_columns(*ends).sort("source", "target")
    names = {role: shown(column.name, 24) for role, column in roles.items()}
    return Sketch(vertices, edges, part.schema.directed, caption, names, groups)
