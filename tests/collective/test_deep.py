"""Triangles among hubs; and the algorithms that go on for many levels between two barriers."""

import sys

import networkx as nx
import numpy as np
import pytest

import bsp
from bsp import algorithms
from bsp.engine.primitives import path_counts
from bsp.kernels.primitives import orienting


def module(name):
    return sys.modules[f"bsp.algorithms.{name}"]


def from_pairs(pairs, **options):
    pairs = np.asarray(pairs)
    return bsp.from_edges({"source": pairs[:, 0], "target": pairs[:, 1]}, **options)


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_triangles_of_long_and_short_rows(seed, ties, monkeypatch):
    monkeypatch.setattr(module("_triangles"), "ROUND_EDGES", 2000 << seed)
    if ties:  # most of the order is then left to the keys
        precedence = orienting.precedence
        monkeypatch.setattr(orienting, "precedence", lambda *given: precedence(*given) >> 23)
    rng, n = np.random.default_rng(seed), 400
    pairs = np.r_[(n * rng.random((5000, 2)) ** 3).astype(int), rng.integers(0, 90, (5000, 2))]
    graph = from_pairs(pairs, directed=seed % 2 == 0, partition=["hash", "range"][seed // 2])
    arcs = np.zeros((n, n))
    arcs[tuple(pairs.T)] = pairs[:, 0] != pairs[:, 1]
    links, ids = np.maximum(arcs, arcs.T), np.unique(pairs)
    triangles = (links @ links * links).sum(axis=1) / 2
    assert algorithms.triangles(graph).to_dict() == dict(zip(ids, triangles[ids], strict=True))
    among, degrees = (links @ (arcs if graph.directed else links) * links).sum(1), links.sum(1)
    shares = among / np.maximum(degrees * (degrees - 1), 1)
    assert algorithms.clustering(graph).gather()["clustering"].to_numpy() == pytest.approx(
        shares[ids]
    )


def path(n):
    return np.c_[np.arange(n - 1), np.arange(1, n)]


def ladder(n, seed):
    """Deep, with many shortest paths, and with edges that lead back."""
    rng = np.random.default_rng(seed)
    starts = rng.integers(0, n, 3 * n)
    return np.c_[starts, np.clip(starts + rng.integers(-3, 6, 3 * n), 0, n - 1)]


@pytest.mark.parametrize(("narrow", "budget"), [(0, 1), (25, 10**6), (10**4, 150), (10**4, 10**6)])
@pytest.mark.parametrize("directed", [False, True])
def test_betweenness_through_narrow_and_wide_levels(directed, narrow, budget, monkeypatch):
    monkeypatch.setattr(path_counts, "NARROW", narrow)
    monkeypatch.setattr(path_counts, "BUDGET", budget)
    pairs = ladder(200, narrow + budget)
    oracle = (nx.DiGraph if directed else nx.Graph)(pairs.tolist())
    graph, sources = from_pairs(pairs, directed=directed, partition="range"), [*oracle][:3]
    expected = nx.betweenness_centrality_subset(oracle, sources, [*oracle])
    assert algorithms.betweenness(graph, source=sources).to_dict() == pytest.approx(expected)


def test_betweenness_on_a_path_takes_few_supersteps(comm):
    n, sources = 20_000, np.array([5, 7_000, 13_000, 19_000])
    graph = from_pairs(path(n), directed=False, partition="range")
    result, ids = algorithms.betweenness(graph, source=sources.tolist()), np.arange(n)[:, None]
    beyond = (ids > sources) * (n - 1 - ids) + (ids < sources) * ids
    assert result.gather()["betweenness"].to_list() == (beyond.sum(axis=1) / 2).tolist()
    assert result.supersteps < 5 + 150 * (comm.size - 1)


N = 30_000
CHAINS = {  # the edges, and how many vertices in a row make a strong component
    "path": (path(N), 1),
    "cycle": (np.r_[path(N), [(N - 1, 0)]], N),
    "cycles": (np.r_[path(N), path(N + 1)[2::3, :1] - [0, 2]], 3),
}


@pytest.mark.parametrize("dense", [0, 6])
@pytest.mark.parametrize("shape", CHAINS)
def test_strong_components_of_a_chain_take_few_supersteps(shape, dense, monkeypatch):
    monkeypatch.setattr(module("strong_components"), "DENSE", dense)
    pairs, size = CHAINS[shape]
    result = algorithms.strong_components(from_pairs(pairs, partition="range"))
    assert result.to_dict() == {v: v - v % size for v in range(N)} and result.supersteps < 200


@pytest.mark.parametrize(("shape", "core"), [("path", 1), ("cycle", 2), ("cycles", 2)])
def test_cores_of_a_chain_take_few_supersteps(shape, core):
    result = algorithms.k_core(from_pairs(CHAINS[shape][0], partition="range"))
    assert set(result.to_dict().values()) == {core} and result.supersteps < 20


def test_a_lone_rank_does_not_mind_the_order_of_ids(alone):
    graph = from_pairs(np.random.default_rng(0).permutation(N)[path(N)], comm=alone)
    assert algorithms.k_core(graph).supersteps < 5
    assert algorithms.strong_components(graph).supersteps == 1


@pytest.mark.parametrize("partition", ["range", "hash"])
@pytest.mark.parametrize("seed", range(4))
def test_strong_components_and_cores_of_a_deep_graph(seed, partition, monkeypatch):
    monkeypatch.setattr(module("strong_components"), "DENSE", seed % 2 * 6)
    pairs = ladder(1500 if partition == "range" else 200, seed)
    graph, oracle = from_pairs(pairs, partition=partition), nx.DiGraph(pairs.tolist())
    expected = {v: min(group) for group in nx.strongly_connected_components(oracle) for v in group}
    assert algorithms.strong_components(graph).to_dict() == expected
    oracle.remove_edges_from([*nx.selfloop_edges(oracle)])
    assert algorithms.k_core(graph).to_dict() == nx.core_number(oracle.to_undirected())


def test_strong_components_when_the_last_round_only_trims():
    clique = [(a, b) for a in range(20) for b in range(20) if a != b]
    result = algorithms.strong_components(from_pairs([*clique, *path(11) + 19, (29, 29)]))
    assert result.to_dict() == {v: v * (v >= 20) for v in range(30)}
