"""Frequent subgraphs of a collection. Every function is collective.

Each rank keeps its own graphs, and for each pattern a list of those that contain it. Patterns grow
by one edge a round, and only their counts are sent. No embedding is stored.
Source: Petermann, Junghanns and Rahm, "DIMSpan" (2017).
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph import build, frames
from bsp.graph.collection import GRAPHS, CollectionData
from bsp.graph.data import Schema
from bsp.io.syntax import quoted
from bsp.kernels import threads
from bsp.kernels.patterns import mining
from bsp.kernels.primitives import arrays, csr, ids, parallel
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.operators.patterns import small_graphs
from bsp.operators.patterns.small_graphs import IN, LOOP, OUT, SmallGraphs
from bsp.partition.exchange.dictionary import Dictionary
from bsp.partition.exchange.shuffle import homes, shuffle
from bsp.partition.runtime.comm import Comm
from bsp.tables.columns import Column, nulls
from bsp.tables.frame import Frame
from bsp.tables.grouping import Groups

MOST_EDGES = mining.MOST_EDGES - 1
MOST_PATTERNS = 1_000_000
ROUND_PATTERNS = 1 << 12  # that grow at once, which bounds the candidates held
PATIENCE = 10**9  # steps to look for one pattern in one graph
SEARCH_COST, GROWTH_COST = 50, 5000  # of looking in one graph, and of growing one pattern
MEND = "raise the threshold, or set max_edges lower"
KIND, ENDS = ["near", "way", "far"], ("near", "far")


def check(threshold: float, max_edges: int | None) -> None:
    if not isinstance(threshold, int | float) or not 0 < threshold <= 1:
        raise InputError(f"the threshold is a share above 0 and at most 1, not {threshold!r}")
    if max_edges is not None and not (isinstance(max_edges, int) and 0 < max_edges <= MOST_EDGES):
        raise InputError(f"max_edges must be from 1 to {MOST_EDGES}, not {max_edges!r}")


def frequent(
    data: CollectionData, threshold: float, max_edges: int | None, labels: list[Column | None]
) -> CollectionData:
    check(threshold, max_edges)
    pool, count = data.elements, data.heads.num_vertices
    comm, directed = pool.comm, pool.schema.directed
    least = max(math.ceil(threshold * count * (1 - 1e-14)), 1)  # 0.7 * 10 is over 7 in floats
    pairs = zip((frames.vertices(pool), frames.edges(pool)), labels, strict=True)
    dictionaries, codes = zip(*(_labels(*pair) for pair in pairs), strict=True)
    graphs = SmallGraphs(small_graphs.of_collection(data, data.heads.keys, codes), directed)
    kinds, of_arcs = _frequent_kinds(comm, graphs, least)
    table = _kind_table(kinds, directed)
    finder = partial(mining.Finder, graphs.starts, graphs.labels, *graphs.arcs(of_arcs), table)

    own = len(graphs.starts) - 1
    patterns, offsets = np.empty((1, 0), mining.STEP), np.array([0, own])
    hosts = arrays.positions(own)
    found: list[tuple[Array, Offsets]] = []
    supports = np.array([count])
    while len(patterns) and patterns.shape[1] != max_edges:
        rounds, spare = [], supports - least
        for start in range(0, len(patterns), ROUND_PATTERNS):
            grown, parents = _grown(comm, patterns[start : start + ROUND_PATTERNS], table)
            parents += np.uint32(start)
            lengths, kept = _hosts(comm, finder, grown, parents, (offsets, hosts, spare))
            supports = np.array(comm.totals(lengths), np.int64)
            stays = supports >= least
            kept = arrays.compress(kept, np.repeat(stays, lengths))
            rounds.append((grown[stays], supports[stays], lengths[stays], kept))
            if sum(len(x[0]) for x in (*found, *rounds)) > MOST_PATTERNS:
                raise InputError(f"over {MOST_PATTERNS:,} patterns are frequent: {MEND}")
        patterns, supports, lengths, hosts = map(np.concatenate, zip(*rounds, strict=True))
        if len(patterns) and patterns.shape[1] > MOST_EDGES:
            raise InputError(f"patterns of over {MOST_EDGES} edges are frequent: set max_edges")
        found.append((patterns, supports))
        offsets = arrays.starts_of(lengths)
    described = pl.DataFrame({x: dictionaries[0].decode(kinds[x].to_numpy() - 1) for x in ENDS})
    label = dictionaries[1].decode(kinds["way"].to_numpy() // 3 - 1)
    described = described.with_columns(label=label, way=kinds["way"] % 3)
    return _collection(comm, found, described, count, directed)


def _labels(frame: Frame, given: Column | None) -> tuple[Dictionary, Keys]:
    """Codes in the order of the labels' texts, so that any mining picks the same least code."""
    names = small_graphs.label_columns([frame], given)
    if names and (dtype := frame.fields[frame.find(names[0])].dtype).is_nested():
        raise InputError(f"{names[0]!r} cannot be a label: it holds {dtype}")
    labels = frame.column(names[0]) if names else nulls("", pl.Null(), frame.height)
    dictionary, codes = Dictionary.build(frame.comm, labels.cast(pl.String))
    return dictionary, codes + 1


def _frequent_kinds(comm: Comm, graphs: SmallGraphs, least: int) -> tuple[pl.DataFrame, Keys]:
    """The sorted kinds of arcs that enough graphs have, and each arc's place there, or -1."""
    near, far = (arrays.take(graphs.labels, ends) for ends in (graphs.nears, graphs.fars))
    arcs = pl.DataFrame({"near": near, "way": graphs.ways, "far": far})
    groups = Groups.by(list(arcs), arcs.height)
    owners = arrays.take(graphs.graph_of, graphs.nears)
    starts = arrays.starts_of(arrays.count(owners, len(graphs.starts) - 1))
    _, present = csr.distinct_rows(starts, arrays.group(groups.of_row, owners, starts), groups.size)
    own = arcs[groups.members].with_columns(graphs=arrays.count(present, groups.size))
    totals = shuffle(comm, own, homes(comm, list(own[KIND]))).group_by(KIND).sum()
    kinds = pl.concat(comm.gather(totals.filter(pl.col("graphs") >= least)[KIND])).sort(KIND)
    places = own.join(kinds.with_row_index(), KIND, "left", maintain_order="left")["index"]
    return kinds, arrays.take(places.cast(pl.Int64).fill_null(-1).to_numpy(), groups.of_row)


def _kind_table(kinds: pl.DataFrame, directed: bool) -> Array:
    way = pl.col("way")
    turn = pl.when(way % 3 == OUT).then(IN - OUT).when(way % 3 == IN).then(OUT - IN).otherwise(0)
    backs = kinds.select(near="far", way=way + turn * directed, far="near")
    table = np.empty(kinds.height, mining.KIND)
    table["near_label"], table["far_label"] = kinds["near"], kinds["far"]
    table["back"] = backs.join(kinds.with_row_index(), KIND, "left", maintain_order="left")["index"]
    table["is_loop"] = kinds["way"] % 3 == LOOP
    return table


def _grown(comm: Comm, patterns: Array, kinds: Array) -> tuple[Array, Array]:
    """The ranks share the work, and each gets all the candidates."""
    share = comm.share(len(patterns))

    def grow(rows: slice) -> tuple[Array, Array]:
        grown, parents = mining.grow(patterns[share.start :][rows], kinds)
        return grown, parents + np.uint32(share.start + rows.start)

    parts = comm.gather_items(threads.each(grow, threads.cut(len(share), GROWTH_COST)))
    return np.concatenate([x for x, _ in parts]), np.concatenate([x for _, x in parts])


def _hosts(
    comm: Comm,
    finder: Callable[[], mining.Finder],
    codes: Array,
    parents: Locals,
    of_parents: tuple[Offsets, Locals, Offsets],
) -> tuple[Offsets, Locals]:
    """`Finder.hosts`, on the threads."""

    def find(rows: slice) -> tuple[Offsets, Locals]:
        if not (found := finder().hosts(codes[rows], parents[rows], *of_parents, PATIENCE)):
            raise InputError(f"looking for one pattern took over {PATIENCE:,} steps: {MEND}")
        return found

    searches = arrays.starts_of(np.diff(of_parents[0])[parents])
    with comm.together():
        found = threads.each(find, threads.cut_rows(searches, SEARCH_COST))
    return np.concatenate([x for x, _ in found]), parallel.concatenate([x for _, x in found])


def _collection(
    comm: Comm, found: list[tuple[Array, Offsets]], kinds: pl.DataFrame, count: int, directed: bool
) -> CollectionData:
    """A pattern's id is its least code, written as a pattern that `match` takes."""
    found = [(x[comm.rank :: comm.size], y[comm.rank :: comm.size]) for x, y in found]
    sizes = np.concatenate([np.full(len(codes), codes.shape[1]) for codes, _ in found])
    every = np.concatenate([codes.ravel() for codes, _ in found])
    texts = {
        f"{name} text": pl.Series(
            ["" if x is None else f":{quoted(x)}" for x in kinds[name]], dtype=pl.String
        )
        for name in ("near", "label", "far")
    }
    steps = kinds.with_columns(**texts)[every["kind"].astype(np.uint32)].with_columns(
        pattern=np.repeat(np.arange(len(sizes)), sizes),
        a=every["near"].astype(np.int64),
        b=every["far"].astype(np.int64),
    )
    a, b, is_in = pl.col("a"), pl.col("b"), pl.col("way") == IN
    is_first = pl.col("pattern").is_first_distinct()
    text = pl.format(
        "(v{}{}){}-[{}]-{}(v{}{})",
        a,
        pl.when(is_first).then("near text").otherwise(pl.lit("")),
        pl.when(is_in).then(pl.lit("<")).otherwise(pl.lit("")),
        "label text",
        pl.when(~is_in & directed).then(pl.lit(">")).otherwise(pl.lit("")),
        b,
        pl.when(b > a).then("far text").otherwise(pl.lit("")),
    )
    patterns = steps.with_columns(id=text).group_by("pattern", maintain_order=True)
    heads = patterns.agg(pl.col("id").str.join(", "), vertex_count=b.max() + 1)
    supports = np.concatenate([supports for _, supports in found])
    heads = heads.select(
        "id",
        support=supports,
        frequency=supports / max(count, 1),
        vertex_count="vertex_count",
        edge_count=sizes,
    )

    # A vertex's id follows from its pattern's, so that two minings agree on it.
    joined = np.frombuffer(heads["id"].str.join("").item().encode(), np.uint8)
    bases = ids.hashed_runs(joined, heads["id"].str.len_bytes().to_numpy()) >> 6 << 5 & 2**63 - 1
    steps = steps.with_columns(
        heads["id"].gather(steps["pattern"]).alias(GRAPHS), base=np.repeat(bases, sizes)
    )
    a, b = a + pl.col("base"), b + pl.col("base")
    vertices = pl.concat(
        [
            steps.filter(is_first).select(GRAPHS, id=a, label="near"),
            steps.filter(b > a).select(GRAPHS, id=b, label="far"),
        ]
    )
    ends = {
        "source": pl.when(is_in).then(b).otherwise(a),
        "target": pl.when(is_in).then(a).otherwise(b),
    }
    edges = steps.select(**ends, label="label").with_columns(steps[GRAPHS])
    schema = Schema(directed).with_columns(["label"], ["label"])
    pool = build.from_ids(comm, schema, [edges], build.unlisted(vertices))
    if pool.num_vertices != comm.total(vertices.height):
        raise RuntimeError("two patterns have the same hash")
    return CollectionData(build.without_edges(comm, heads), pool)
