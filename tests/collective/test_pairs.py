"""Similarity and projection, against sets of neighbours and NetworkX."""

import math
from collections import defaultdict
from fractions import Fraction

import networkx as nx
import numpy as np
import polars as pl
import pytest

import bsp
from bsp.algorithms import projection, similarity
from bsp.engine.primitives import shared_neighbors
from tests.collective.helpers import rows
from tests.collective.test_checkpoints import crashed, restart  # noqa: F401


@pytest.fixture
def in_parts(monkeypatch):
    """Hubs and several supersteps on a small graph."""
    monkeypatch.setattr(shared_neighbors, "HUB_DEGREE", 4)
    monkeypatch.setattr(shared_neighbors, "HUB_SHARE", 0)
    monkeypatch.setattr(shared_neighbors, "MOST_HUBS", 7)
    monkeypatch.setattr(shared_neighbors, "ROUND_COST", 6000)


def skewed(seed, count=50, size=170):
    return (count * np.random.default_rng(seed).random((size, 2)) ** 2.5).astype(int).tolist()


def scores(edges, measure, direction="both"):
    """Of all ordered pairs with a shared neighbour, also of a vertex and itself."""
    near, far = defaultdict(set), defaultdict(set)
    for a, b in edges * (direction != "in") + [x[::-1] for x in edges] * (direction != "out"):
        if a != b:
            near[a].add(b), far[b].add(a)

    def score(a, b):
        degrees = sorted(len(far[x]) for x in a & b)
        return {
            "jaccard": lambda: len(a & b) / len(a | b),
            "overlap": lambda: len(a & b) / min(len(a), len(b)),
            "cosine": lambda: math.sqrt(Fraction(len(a & b) ** 2, len(a) * len(b))),
            "common": lambda: len(a & b),
            "adamic-adar": lambda: np.cumsum([0] + [1 / math.log(x) for x in degrees if x > 1])[-1],
            "resource-allocation": lambda: np.cumsum([1 / x for x in degrees])[-1],
        }[measure]()

    return {(u, v): score(a, b) for u, a in near.items() for v, b in near.items() if a & b}


def best(found, top):
    by_source = defaultdict(list)
    for (u, v), score in sorted(found.items(), key=lambda x: (x[0][0], -x[1], x[0][1])):
        by_source[u] += [(u, v, score)] * (u != v)
    return [row for some in by_source.values() for row in some[:top]]


@pytest.mark.parametrize("measure", shared_neighbors.MEASURES)
def test_the_best_matches_and_given_pairs(in_parts, measure):
    for seed, top, direction in [(0, 1, "both"), (1, 4, "out"), (2, None, "in"), (3, 6, "both")]:
        graph = bsp.from_edges(edges := skewed(seed))
        expected, options = scores(edges, measure, direction), {"direction": direction}
        found = similarity(graph, measure=measure, top=top, **options)
        assert rows(found) == best(expected, top)
        asked = sorted((a, b) for (a, _), (_, b) in zip(edges, edges[::-1], strict=True))
        found = similarity(graph, measure=measure, pairs=asked, **options)
        assert rows(found) == [(*pair, expected.get(pair, 0)) for pair in asked]


def test_networkx_means_the_same(file):
    club = nx.relabel_nodes(nx.karate_club_graph(), "m{}".format)
    graph, asked = bsp.from_edges(list(club.edges), directed=False), list(nx.non_edges(club))
    path = file("asked.csv", "from,to\n" + "".join(f"{a},{b}\n" for a, b in sorted(asked)))
    asked = pl.read_csv(path).rows()
    for measure, theirs in [
        ("jaccard", nx.jaccard_coefficient),
        ("adamic_adar", nx.adamic_adar_index),
        ("resource-allocation", nx.resource_allocation_index),
    ]:
        expected = {(a, b): score for a, b, score in theirs(club, asked)}
        assert similarity(graph, measure=measure, pairs=path).to_dict() == pytest.approx(expected)
    chosen = [row for row in rows(similarity(graph)) if row[0] in ("m0", "m9")]
    assert rows(similarity(graph, source=["m9", "m0"])) == chosen


@pytest.mark.parametrize("first", ["", "x,y\n"])
def test_the_graph_tells_whether_pairs_have_a_header(file, first):
    graph = bsp.from_edges([("ann", "bo"), ("bo", "cy"), ("cy", "di")])
    found = similarity(graph, pairs=file("asked.csv", f"{first}ann,cy\nbo,di\n"))
    assert rows(found) == [("ann", "cy", 0.5), ("bo", "di", 0.5)]


def two_sides(seed):
    edges = [(f"a:{a}", f"b:{b}") for a, b in skewed(seed)]
    ids = sorted({end for edge in edges for end in edge} | {"a:alone"})
    vertices = {"id": ids, "label": [x[0] for x in ids], "name": [x.upper() for x in ids]}
    ignored = [("a:0", "a:1"), ("a:1", "a:1"), edges[0][::-1]]
    return edges, ids, bsp.from_edges(edges + ignored, vertices)


@pytest.mark.parametrize("measure", ["common", "jaccard", "resource-allocation"])
def test_projection(in_parts, measure):
    edges, ids, graph = two_sides(5)
    every = {x: y for x, y in scores(edges, measure).items() if x[0][0] == "a"}
    middle = 2 if measure == "common" else 0.25
    for least, top in [(None, None), (middle, None), (None, 2), (middle, 3)]:
        kept = best({x: y for x, y in every.items() if y >= (least or 0)}, top)
        found = projection(graph, onto="a", measure=measure, min_weight=least, top=top)
        assert rows(found.edges) == sorted({(min(a, b), max(a, b), x) for a, b, x in kept})
    assert rows(found.vertices) == [(x, "a", x.upper()) for x in ids if x[0] == "a"]
    assert not found.directed and found.stats["job"] == "projection"


def test_a_projection_is_a_graph_like_any_other():
    edges, ids, graph = two_sides(6)
    theirs = nx.bipartite.weighted_projected_graph(nx.Graph(edges), [x for x in ids if x[0] == "b"])
    found = graph.lazy().call(projection, onto="label=b").collect()
    degrees = bsp.algorithms.degrees(found, weight="weight").to_dict()
    assert degrees == dict(theirs.degree(weight="weight"))


def test_a_hub_costs_no_square_and_a_result_too_large_is_refused(monkeypatch):
    leaves = np.arange(1, 100_001)
    star = bsp.from_edges({"leaf": leaves, "hub": 0 * leaves}, bipartite=False)
    found = similarity(star, top=2)
    assert found.supersteps == 1 and len(found) == 2 * len(leaves)
    assert found.filter("source = 2")["target"].to_list() == [1, 3]
    star = star.map_vertices(label=pl.col("id") > 0)
    assert projection(star, onto="true", min_weight=2).num_edges == 0
    monkeypatch.setenv("BSP_FREE_BYTES", str(10**9))
    with pytest.raises(bsp.InputError, match="4,999,9.* pairs or more needs at least 120.0 GB"):
        projection(star, onto="true")


def test_a_result_that_outgrows_the_memory_is_refused(monkeypatch):
    graph = two_sides(0)[2]
    assert projection(graph, onto="a", min_weight=2).num_edges > 10  # which builds the view too
    monkeypatch.setattr("bsp.partition.runtime.memory.UNCHECKED_BYTES", 0)
    monkeypatch.setenv("BSP_FREE_BYTES", "120")
    with pytest.raises(bsp.InputError, match="pairs needs at least .* min_weight"):
        projection(graph, onto="a", min_weight=2)


def test_tiny_graphs():
    empty = bsp.from_edges([(5, 5)], where="id < 0")
    for graph in (empty, bsp.from_edges([(5, 5)]), bsp.from_edges([(5, 6)])):
        assert not len(similarity(graph)) and not len(similarity(graph, measure="adamic-adar"))
    assert rows(similarity(bsp.from_edges([(5, 5)]), pairs=[(5, 5)])) == [(5, 5, 0)]
    found = projection(bsp.from_edges([(5, 6)], bipartite=True), onto="source", top=1)
    assert (found.num_vertices, found.num_edges) == (1, 0)


def test_checkpoints(in_parts, monkeypatch, folder, crashed):  # noqa: F811
    monkeypatch.setattr(shared_neighbors, "ROUND_COST", 300)
    edges, _, graph = two_sides(7)
    for name, job in enumerate(
        [
            lambda **x: similarity(graph, top=2, **x),
            lambda **x: similarity(graph, pairs=[(a, "a:0") for a, _ in edges], **x),
            lambda **x: projection(graph, onto="b", **x).edges,
        ]
    ):
        kept = {"checkpoint": folder / str(name), "checkpoint_every": 2}
        crashed(3, lambda job=job, kept=kept: job(**kept))
        monkeypatch.setattr(shared_neighbors, "ROUND_COST", 6000)
        assert rows(job(**kept)) == rows(job())
        monkeypatch.setattr(shared_neighbors, "ROUND_COST", 300)


@pytest.mark.parametrize(
    ("call", "options", "message"),
    [
        (similarity, {"measure": "jacard"}, "Did you mean 'jaccard'"),
        (similarity, {"top": 0}, "top must be a whole number from 1 up"),
        (similarity, {"direction": "up"}, "both, out or in"),
        (similarity, {"top": 3, "pairs": [(1, 2)]}, "not both"),
        (similarity, {"source": 1, "pairs": [(1, 2)]}, "not both"),
        (similarity, {"pairs": [(1, 9)]}, "no vertex has the id 9"),
        (projection, {"onto": "user"}, "the vertices have no label"),
        (projection, {"onto": "id=1", "min_weight": math.nan}, "min_weight must be 0 or more"),
    ],
)
def test_refusals(call, options, message):
    with pytest.raises(bsp.InputError, match=message):
        call(bsp.from_edges([(1, 2)]), **options)
