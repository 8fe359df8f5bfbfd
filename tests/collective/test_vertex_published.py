"""The longer classes in examples/vertex, beside NetworkX, SciPy and NumPy."""

import itertools
import math

import networkx as nx
import numpy as np
import polars as pl
import pytest
from beliefs import AGREEMENT, Beliefs
from boruvka import Boruvka
from coloring import Coloring
from contraction import Contraction
from deepwalk import DeepWalk
from features import Features
from hits import Hits
from hyperball import HyperBall
from least_squares import FACTORS, LeastSquares
from triangles import Triangles

import bsp
from tests.collective.helpers import network, random_graph

slow = pytest.mark.slow  # each class takes seconds to compile
modes = pytest.mark.parametrize("interpret", [True, pytest.param(False, marks=slow)])
# Whole numbers and strings for ids. Seed 2 has fewer vertices than ranks.
seeded = pytest.mark.parametrize(
    ("seed", "interpret"),
    [(2, True), (3, True), (8, True), *(pytest.param(x, False, marks=slow) for x in (3, 8))],
)


def simple(seed):
    """A graph, and the simple one under it, which has the lightest of parallel edges."""
    graph, ids, edges, _ = random_graph(seed, large=seed > 2)
    heavy_first = sorted((e for e in edges if e[0] != e[1]), key=lambda e: -e[2])
    return graph, network(ids, heavy_first, nx.Graph)


def with_columns(oracle, **columns):
    vertices = pl.DataFrame({"id": list(oracle), **columns})
    edges = list(oracle.edges(data="weight", default=1.0))
    return bsp.from_edges(edges, vertices, directed=oracle.is_directed())


@seeded
@pytest.mark.parametrize("program", [Boruvka, Contraction])
def test_spanning_forest(program, seed, interpret):
    graph, oracle = simple(seed)
    found = bsp.run(program, graph, interpret=interpret)
    edges = found.gather().remove(pl.col("low") == pl.col("high"))["low", "high", "weight"].rows()
    forest, best = network(oracle, edges, nx.Graph), nx.minimum_spanning_tree(oracle)
    assert nx.is_forest(forest) and len(edges) == len(best.edges)
    assert all(oracle[a][b]["weight"] == weight for a, b, weight in edges)
    assert found.aggregates["total"] == forest.size("weight") == best.size("weight")


@pytest.mark.parametrize("program", [Boruvka, Contraction, Coloring, Hits, Triangles])
def test_without_vertices(program):
    graph = bsp.from_edges([(1, 2)]).remove_vertices([1, 2])
    assert bsp.run(program, graph, interpret=True).to_dict() == {}


@seeded
def test_triangles(seed, interpret):
    graph, oracle = simple(seed)
    assert bsp.run(Triangles, graph, interpret=interpret).to_dict() == nx.triangles(oracle)


@seeded
def test_coloring(seed, interpret):
    graph, oracle = simple(seed)
    order = sorted(oracle, key=lambda v: (oracle.degree[v], v), reverse=True)
    colors = nx.greedy_color(oracle, lambda *_: order)
    found = bsp.run(Coloring, graph, interpret=interpret).to_dict()
    assert found == {v: (color + 1, 0) for v, color in colors.items()}


@seeded
def test_hyperball(seed, interpret):
    graph, ids, edges, _ = random_graph(seed, large=seed > 2)
    oracle, errors = network(ids, edges), []
    centrality = nx.harmonic_centrality(oracle)
    for v, (counter, size, harmonic) in (
        bsp.run(HyperBall, graph, interpret=interpret).to_dict().items()
    ):
        ball, expected = nx.ancestors(oracle, v) | {v}, [0] * 64
        for bits in (f"{bsp.hash64(member):063b}" for member in ball):
            register = int(bits[-6:], 2)
            expected[register] = max(expected[register], bits.index("1") + 1)
        assert list(counter) == expected
        errors += [size / len(ball) - 1, (harmonic + 1) / (centrality[v] + 1) - 1]
    assert np.abs(errors).mean() < 0.26  # twice the standard error of 64 registers


@seeded
def test_walks(seed, interpret):
    graph, ids, edges, _ = random_graph(seed, large=seed > 2)
    oracle = network(ids, edges)
    walks = bsp.run(DeepWalk, graph, length=6, interpret=interpret).to_dict()
    for start, walk in walks.items():
        assert walk[0] == start and nx.is_path(oracle, walk)
        assert len(walk) == 6 or (len(walk) < 6 and not oracle.out_degree[walk[-1]])
    assert interpret or walks == bsp.run(DeepWalk, graph, length=6, interpret=True).to_dict()


@modes
def test_hits(interpret):
    oracle = nx.gnp_random_graph(30, 0.2, seed=1, directed=True)
    found = bsp.run(Hits, bsp.from_edges(list(oracle.edges)), rounds=30, interpret=interpret)
    for name, scores in zip(("hub", "authority"), nx.hits(oracle), strict=True):
        expected = np.array([scores[v] for v in sorted(oracle)])
        column = found.gather().sort("id")[name].to_numpy()
        assert column == pytest.approx(expected / np.linalg.norm(expected), abs=1e-6)


@modes
def test_features(interpret):
    oracle = nx.gnp_random_graph(12, 0.2, seed=2, directed=True)
    x = np.random.default_rng(0).random((12, 128), np.float32)
    found = bsp.run(Features, with_columns(oracle, x=x), interpret=interpret).to_dict()
    mean = nx.to_numpy_array(oracle).T + np.eye(12)
    mean /= mean.sum(axis=1, keepdims=True)
    assert np.array([found[v] for v in oracle]) == pytest.approx(mean @ mean @ x, rel=1e-5)


@modes
def test_beliefs_are_exact_on_a_tree(interpret):
    tree, labels = nx.balanced_tree(2, 2), [0, 1, 2, 2, 0, 1, 1]
    expected = np.zeros((7, 3))
    for states in itertools.product(range(3), repeat=7):
        chance = math.prod(AGREEMENT[states[a], states[b]] for a, b in tree.edges)
        expected[range(7), states] += chance * 4 ** np.equal(states, labels).sum()
    found = bsp.run(Beliefs, with_columns(tree, label=labels), interpret=interpret).to_dict()
    assert np.array([found[v] for v in tree]) == pytest.approx(expected / expected[0].sum())


@modes
def test_least_squares(interpret):
    oracle = nx.bipartite.random_graph(9, 7, 0.6, seed=1)
    nx.set_edge_attributes(oracle, {(a, b): 1.0 + a * b % 5 for a, b in oracle.edges}, "weight")
    graph = with_columns(oracle, is_user=[v < 9 for v in oracle])
    factors = bsp.run(LeastSquares, graph, rounds=0, interpret=interpret).to_dict()
    for v in [*range(9), *range(9, 16)] * 2:  # as ridge regression, by extra rows
        ridge = math.sqrt(0.05 * oracle.degree[v]) * np.eye(FACTORS)
        ratings = [edge["weight"] for edge in oracle[v].values()] + [0] * FACTORS
        factors[v] = np.linalg.lstsq([*map(factors.get, oracle[v]), *ridge], ratings)[0]
    found = bsp.run(LeastSquares, graph, rounds=4, interpret=interpret)
    assert all(x == pytest.approx(factors[v]) for v, x in found.to_dict().items())
    errors = [factors[a] @ factors[b] - rating for a, b, rating in oracle.edges(data="weight")]
    assert found.aggregates["error"] == pytest.approx(np.square(errors).sum())
