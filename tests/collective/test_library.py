"""The wider library beside NetworkX, on seeded multigraphs with every kind of id."""

import itertools
import math
import sys

import networkx as nx
import pytest

import bsp
from bsp import algorithms
from bsp.names import NOT_BY_VERTEX
from tests.collective.helpers import arcs, network, random_graph, rows

seeded = pytest.mark.parametrize("seed", range(24))


def module(name):
    return sys.modules[f"bsp.algorithms.{name}"]


def case(seed):
    graph, ids, edges, directed = random_graph(seed, large=seed > 7)
    return graph, ids, edges, network(ids, arcs(edges, directed))


def simple(ids, edges):
    return network(ids, [edge for edge in edges if edge[0] != edge[1]], nx.Graph)


def smallest(groups):
    return {v: min(group) for group in groups for v in group}


@seeded
def test_pagerank(seed):
    graph, ids, _, oracle = case(seed)
    weight, sources = "weight" if seed % 3 else None, ids[:2] if seed % 2 else None
    jumps = sources and dict.fromkeys(sources, 1)
    expected = nx.pagerank(oracle, 0.7, jumps, max_iter=500, tol=1e-14, weight=weight)
    found = algorithms.pagerank(graph, damping=0.7, weight=weight, source=sources)
    assert found.to_dict() == pytest.approx(expected, abs=1e-9)


def test_pagerank_by_a_column_and_with_a_sink():
    graph = bsp.from_edges([(1, 2)], {"id": [1, 2, 3], "liked": [3, None, 1], "bad": [1, -1, 1]})
    expected = nx.pagerank(
        network([1, 2, 3], [(1, 2, 1)]), personalization={1: 3, 3: 1}, tol=1e-12, max_iter=500
    )
    assert algorithms.pagerank(graph, personalization="liked").to_dict() == pytest.approx(expected)
    with pytest.raises(bsp.InputError, match="from 0 up"):
        algorithms.pagerank(graph, personalization="bad")
    scores = algorithms.pagerank(bsp.from_edges([(1, 2)])).to_dict()
    assert scores == pytest.approx({1: 0.350877193, 2: 0.649122807}, abs=1e-9)


@seeded
def test_bfs(seed):
    graph, ids, _, oracle = case(seed)
    sources = ids[-1 - seed % 2 :]
    hops = nx.multi_source_dijkstra_path_length(oracle, sources, weight=lambda *_: 1)

    def parent(v):
        return min((u for u in oracle.pred[v] if hops.get(u) == hops.get(v, 0) - 1), default=None)

    assert rows(algorithms.bfs(graph, sources)) == [
        (v, hops.get(v, math.inf), parent(v)) for v in sorted(ids)
    ]


def test_bfs_writes_whole_numbers(folder):
    result = algorithms.bfs(bsp.from_edges([(1, 2), (3, 1)]), 1)
    for name, text in [
        ("h.csv", "id,distance,parent\n1,0,\n2,1,1\n3,inf,\n"),
        ("h.txt", f"1 0\n2 1\n3 {2**63 - 1}\n"),
    ]:
        result.write(folder / name)
        assert (folder / name).read_text() == text


@seeded
def test_components(seed):
    graph, _, _, oracle = case(seed)
    assert algorithms.components(graph).to_dict() == smallest(
        nx.weakly_connected_components(oracle)
    )


def test_a_long_path_takes_few_exchanges():
    graph = bsp.from_edges({"source": range(1, 10**6), "target": range(10**6 - 1)})
    before, result = graph.data.comm.exchanges, algorithms.components(graph)
    assert graph.data.comm.exchanges - before < 500 and result.gather()["component"].max() == 0


@seeded
def test_strong_components(seed):
    graph, _, _, oracle = case(seed)
    expected = smallest(nx.strongly_connected_components(oracle))
    assert algorithms.strong_components(graph).to_dict() == expected


def test_a_dense_order_of_cycles_takes_few_rounds():
    pairs = [(2 * a, 2 * b) for a, b in itertools.combinations(range(300), 2)]
    result = algorithms.strong_components(bsp.from_edges(pairs + [(v, v ^ 1) for v in range(600)]))
    assert result.to_dict() == {v: v & ~1 for v in range(600)} and result.supersteps < 250


@seeded
def test_triangles_clustering_and_cores(seed, monkeypatch):
    monkeypatch.setattr(module("_triangles"), "ROUND_EDGES", 100)
    graph, ids, edges, oracle = case(seed)
    plain = simple(ids, edges)
    found = algorithms.triangles(graph)
    assert found.to_dict() == nx.triangles(plain)
    assert 3 * found.stats["triangles"] == sum(nx.triangles(plain).values())
    assert algorithms.k_core(graph).to_dict() == nx.core_number(plain)

    def coefficient(v):
        pairs = list(itertools.permutations(plain[v], 2))
        return sum(oracle.has_edge(*pair) for pair in pairs) / max(len(pairs), 1)

    assert algorithms.clustering(graph).to_dict() == pytest.approx({v: coefficient(v) for v in ids})


def test_a_multigraph_has_one_triangle():
    graph = bsp.from_edges([(1, 2), (1, 2), (2, 1), (2, 3), (3, 1), (3, 3)])
    assert algorithms.triangles(graph).stats["triangles"] == 1


@seeded
def test_degrees(seed):
    graph, ids, edges, _ = case(seed)
    oracle, weight = network(ids, edges), "weight" if seed % 2 else None
    kinds = [oracle.degree, oracle.in_degree, oracle.out_degree][: 3 if graph.directed else 1]
    expected = [(v, *(kind(v, weight) for kind in kinds)) for v in sorted(ids)]
    assert rows(algorithms.degrees(graph, weight=weight)) == expected


@seeded
def test_betweenness(seed):
    graph, ids, edges, _ = case(seed)
    oracle = network(ids, edges, nx.DiGraph if graph.directed else nx.Graph)
    exact = algorithms.betweenness(graph, samples=len(ids), normalized=seed % 2 == 1).to_dict()
    assert exact == pytest.approx(nx.betweenness_centrality(oracle, normalized=seed % 2 == 1))
    some = algorithms.betweenness(graph, source=ids[:3]).to_dict()
    assert some == pytest.approx(nx.betweenness_centrality_subset(oracle, ids[:3], ids))


def test_sampled_betweenness_is_scaled_up():
    graph = bsp.generate("social", 9)
    exact, sampled = (
        algorithms.betweenness(graph, samples=n).gather()["betweenness"] for n in (512, 128)
    )
    assert sampled.sum() == pytest.approx(exact.sum(), rel=0.03) and not sampled.equals(exact)


def test_more_paths_than_a_double_holds():
    diamonds = [
        (3 * i + a, 3 * i + b) for i in range(1100) for a, b in [(0, 1), (0, 2), (1, 3), (2, 3)]
    ]
    found = algorithms.betweenness(bsp.from_edges(diamonds), source=0).to_dict()
    assert (found[3], found[1]) == pytest.approx((3297, 3298 / 2))


@seeded
def test_louvain(seed):
    graph, ids, edges, _ = case(seed)
    oracle, weight = network(ids, edges, nx.MultiGraph), "weight" if seed % 2 else None
    found = algorithms.louvain(graph, weight=weight, resolution=1 + seed % 3 / 2)
    groups = found.gather().group_by("label").agg("id")["id"].to_list()
    assert found.to_dict() == smallest(groups)
    modularity = nx.community.modularity(oracle, groups, weight, 1 + seed % 3 / 2)
    assert found.stats["modularity"] == pytest.approx(modularity)
    theirs = nx.community.louvain_communities(oracle, weight, 1 + seed % 3 / 2, seed=0)
    assert modularity > nx.community.modularity(oracle, theirs, weight, 1 + seed % 3 / 2) - 0.03


@seeded
def test_landmarks(seed):
    graph, ids, _, oracle = case(seed)
    found = algorithms.landmarks(graph, k=3)
    scores = algorithms.tunkrank(graph).to_dict()
    assert found.landmarks == sorted(ids, key=lambda v: (-round(scores[v], 7), v))[:3]
    lengths = dict(nx.all_pairs_dijkstra_path_length(oracle))

    def d(a, b):
        return lengths[a].get(b, math.inf)

    assert rows(found) == [
        (v, *(x for mark in found.landmarks for x in (d(v, mark), d(mark, v)))) for v in sorted(ids)
    ]
    pairs = list(itertools.product(ids[:6], ids[-6:]))
    assert rows(found.estimate(pairs)) == [
        (a, b, 0 if a == b else min(d(a, mark) + d(mark, b) for mark in found.landmarks))
        for a, b in sorted(pairs)
    ]


def test_landmarks_answer_a_file_of_pairs(file):
    graph = bsp.from_edges([("a", "b", 2), ("b", "7", 3)])
    asked = file("pairs.csv", "from,to\na,7\n7,a\n")
    assert rows(algorithms.landmarks(graph, source="b", pairs=asked)) == [
        ("7", "a", math.inf),
        ("a", "7", 5),
    ]
    with pytest.raises(bsp.InputError, match="bad.txt: no vertex has the id 8"):
        algorithms.landmarks(graph, pairs=file("bad.txt", "7 8\n"))


@pytest.mark.parametrize(
    "name", sorted(set(algorithms.__all__) - NOT_BY_VERTEX - {"bfs", "bellman_ford"})
)
def test_graphs_without_edges(name):
    for ids in ([5], [5, 6, 7]):
        graph = bsp.from_edges([(5, 5)], ids, edges_where="source < 0")
        assert getattr(algorithms, name)(graph).gather()["id"].to_list() == ids
    empty = bsp.from_edges([(5, 5)], where="id < 0")
    assert getattr(algorithms, name)(empty).gather().is_empty()
