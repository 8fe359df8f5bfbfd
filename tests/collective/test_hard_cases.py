"""Inputs on which the built-ins could be wrong in silence, beside exact arithmetic and NetworkX."""

import math
import random
import sys
from fractions import Fraction

import networkx as nx
import polars as pl
import pytest

import bsp
from bsp import algorithms
from bsp.algorithms import bellman_ford, betweenness
from tests.collective.helpers import network, rows

STAR = [(0, leaf) for leaf in range(1, 6)]


@pytest.mark.parametrize("seed", [1, 4, 8])
def test_every_louvain_community_is_connected(seed):
    """Sparse graphs with hubs, in which a hub may leave the community that it held together."""
    rng, edges = random.Random(seed), [(0, 1, 1)]
    for _ in range(5000):
        source = rng.randrange(3000)
        target = rng.choice(edges)[1] if rng.random() < 0.7 else rng.randrange(3000)
        edges.append((source, target, rng.randrange(4)))
    weight, oracle = "weight" if seed % 2 else None, network([], edges, nx.MultiGraph)
    found = algorithms.louvain(bsp.from_edges(edges, directed=seed < 4), weight=weight, seed=seed)
    groups = found.gather().group_by("label").agg("id")["id"].to_list()
    assert all(nx.is_connected(oracle.subgraph(group)) for group in groups)
    assert found.stats["modularity"] == pytest.approx(
        nx.community.modularity(oracle, groups, weight)
    )


def check_tree(result, source):
    parents = {vertex: parent for vertex, distance, parent in rows(result) if distance < math.inf}
    assert parents.pop(source) is None
    assert not parents or nx.is_arborescence(nx.DiGraph((b, a) for a, b in parents.items()))


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32])
def test_decimal_weights_add_up_exactly(dtype):
    def paths(*edges):
        schema = {"source": pl.Int64, "target": pl.Int64, "weight": dtype}
        return rows(bellman_ford(bsp.from_edges(pl.DataFrame(edges, schema, orient="row")), 0))

    found = paths((0, 1, 0.1), (1, 2, 7.3), (2, 1, -7.3), (2, 3, 1))
    assert found == [(0, 0, None), (1, 0.1, 0), (2, 7.4, 1), (3, 8.4, 2)]
    found = paths((0, 1, 0.3), (1, 2, 0.6), (2, 3, -0.9), (3, 0, 0))
    assert found == [(0, 0, None), (1, 0.3, 0), (2, 0.9, 1), (3, 0, 2)]


@pytest.mark.parametrize("seed", range(30))
def test_cycles_of_length_zero_beside_exact_fractions(seed):
    """Heights change no cycle's length, and most cycles here have length 0."""
    rng = random.Random(seed)
    step = [Fraction(1, 10), Fraction(1, 7), Fraction(1, 10**200), Fraction(10**200)][seed % 4]
    height = [rng.randrange(10 ** rng.choice([2, 2, 9])) for _ in range(12)]
    pairs = [(v, (v + 1) % 12) for v in range(12)]
    pairs += [(rng.randrange(12), rng.randrange(12)) for _ in range(20)]
    edges = [(a, b, step * (height[a] - height[b] + rng.choice([0, 0, 0, 3]))) for a, b in pairs]
    exact = nx.single_source_bellman_ford_path_length(network([], edges), 0)

    def paths(edges):
        return bellman_ford(bsp.from_edges([(a, b, float(w)) for a, b, w in edges]), 0)

    check_tree(found := paths(edges), 0)
    expected = {vertex: float(distance) for vertex, distance in exact.items()}
    assert found.to_dict() == pytest.approx(expected, rel=0, abs=float(step) * 1e-4)
    with pytest.raises(bsp.NegativeCycleError):
        paths([*edges, (5, 0, -exact[5] - step)])


@pytest.mark.parametrize(
    ("far", "lack"), [(1, 1e-14), (1e9 + 1 / 3, 1e-14), (1e17, 1), (1e17, 1e-9), (1e25, 1)]
)
def test_a_slight_negative_cycle_is_found_far_from_the_source(far, lack):
    def paths(lack):
        edges = [(0, 1, far), (1, 2, 0.3), (2, 3, 0.6), (3, 1, -0.9 - lack), (9, 1, 1.0)]
        return bellman_ford(bsp.from_edges([(a, b, float(w)) for a, b, w in edges]), 0)

    check_tree(paths(0), 0)
    with pytest.raises(bsp.NegativeCycleError, match="vertex [123] "):
        paths(lack)


@pytest.mark.parametrize("seed", range(8))
def test_lengths_that_vanish_in_sums_leave_a_tree(seed):
    rng, lengths = random.Random(seed), [0.0, 5e-324, 0.1, 0.7, 1e17, 1e300]
    edges = [(v // 3, rng.randrange(30), rng.choice(lengths)) for v in range(90)]
    graph = bsp.from_edges(edges, directed=seed < 4)
    oracle = network([], edges, nx.MultiDiGraph if seed < 4 else nx.MultiGraph)
    expected = dict.fromkeys(oracle, math.inf) | nx.single_source_dijkstra_path_length(oracle, 0)
    check_tree(found := bellman_ford(graph, 0), 0)
    assert found.to_dict() == expected
    assert dict(rows(algorithms.landmarks(graph, source=0).select("id", "from_0"))) == expected


def test_betweenness_is_exact_by_default():
    oracle = nx.gnm_random_graph(130, 300, seed=1)
    found = betweenness(bsp.from_edges(list(oracle.edges), list(oracle), directed=False))
    assert found.to_dict() == pytest.approx(nx.betweenness_centrality(oracle, normalized=False))
    assert found.stats["estimate"] is False


@pytest.mark.parametrize("limit", ["EXACT_VERTICES", "EXACT_EDGES"])
def test_an_estimate_says_so(limit, monkeypatch, caplog, comm, folder):
    monkeypatch.setattr(sys.modules["bsp.algorithms._brandes"], limit, 200)
    found = betweenness(bsp.generate("social", 8))
    assert (found.stats["estimate"], found.stats["sources"]) == (True, 100)
    assert "is an estimate, from 100 of the 256" in comm.broadcast(caplog.text)
    bsp.report(found, folder / "page.html")
    for text in (repr(found), (folder / "page.html").read_text()):
        assert "an estimate from 100 random sources" in text


@pytest.mark.parametrize("seed", range(8))
def test_a_normalized_estimate_is_never_above_1(seed):
    graph = bsp.from_edges(STAR, directed=False)
    found = betweenness(graph, samples=2 + seed % 3, seed=seed, normalized=True).to_dict()
    assert found == {0: 1} | dict.fromkeys(range(1, 6), 0)


EDGES = [(1, 2, 1), (1, 3, 3), (2, 3, 2), (3, 1, 3), (3, 2, 3), (4, 5, 3), (5, 4, 1), (5, 1, 1)]
FACTORS = [5e-324, 2.0**-1030, 2.0**-600, 2.0**600, 2.0**1022]


@pytest.mark.parametrize("factor", FACTORS)
@pytest.mark.parametrize("name", ["pagerank", "tunkrank", "louvain", "label_propagation", "cdlp"])
def test_only_the_weights_proportions_matter(name, factor):
    plain, scaled = (
        getattr(algorithms, name)(
            bsp.from_edges([(a, b, w * by) for a, b, w in EDGES]), weight=True
        )
        for by in (1.0, factor)
    )
    assert scaled.to_dict() == pytest.approx(plain.to_dict(), rel=1e-12)
    assert scaled.stats.get("modularity") == pytest.approx(plain.stats.get("modularity"))


@pytest.mark.parametrize("algorithm", [algorithms.pagerank, algorithms.tunkrank])
def test_each_vertex_divides_by_its_own_weights(algorithm):
    mixed = bsp.from_edges([(a, b, w * FACTORS[a * 4 % 5]) for a, b, w in EDGES])
    expected = algorithm(bsp.from_edges(EDGES), weight=True).to_dict()
    assert algorithm(mixed, weight=True).to_dict() == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("factor", FACTORS)
def test_an_extreme_personalization(factor):
    liked = {1: 3, 2: 0, 3: 2, 4: 3, 5: 1}
    graph = bsp.from_edges(EDGES, {"id": [*liked], "liked": [x * factor for x in liked.values()]})
    expected = nx.pagerank(network([], EDGES), 0.85, liked, 500, 1e-14, weight=None)
    assert algorithms.pagerank(graph, personalization="liked").to_dict() == pytest.approx(expected)


def test_a_heavy_edge_without_a_vote_drowns_no_other():
    labels = {"id": [1, 2, 3], "side": [None, None, "left"]}
    graph = bsp.from_edges([(1, 2, 1e30), (2, 3, 1.0)], labels)
    found = algorithms.label_propagation(graph, weight=True, labels="side")
    assert found.to_dict() == dict.fromkeys([1, 2, 3], "left")


@pytest.mark.parametrize("second", [(1, 3, 1e308), (3, 1, 1e308)])
def test_sums_that_overflow_are_refused(second):
    graph = bsp.from_edges([(1, 2, 1e308), second])
    with pytest.raises(bsp.InputError, match="at vertex 1 add up past"):
        algorithms.degrees(graph, weight=True)


@pytest.mark.parametrize("directed", [True, False])
def test_a_distance_is_refused_only_if_it_overflows(directed):
    most = sys.float_info.max
    edges = [(1, 2, most), (1, 3, 1.0), (3, 4, 2.0), (2, 4, most)]
    found = bellman_ford(bsp.from_edges(edges, directed=directed), 1)
    assert found.to_dict() == {1: 0, 2: most, 3: 1, 4: 3}
    for algorithm in (bellman_ford, algorithms.landmarks):
        with pytest.raises(bsp.InputError, match="a distance overflows"):
            algorithm(bsp.from_edges([*edges, (2, 5, 1e308)], directed=directed), source=1)


@pytest.mark.parametrize(
    "name", ["pagerank", "tunkrank", "louvain", "label_propagation", "degrees", "landmarks"]
)
def test_an_infinite_weight_is_refused(name):
    with pytest.raises(bsp.InputError, match="not a finite number"):
        getattr(algorithms, name)(bsp.from_edges([(1, 2, 1.0), (2, 1, math.inf)]), weight=True)
