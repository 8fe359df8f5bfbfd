import random

import numpy as np
import polars as pl
import pytest

import bsp
from bsp.algorithms import cdlp, label_propagation
from tests.collective.helpers import random_graph, tallies


def plain_cdlp(edges, directed, labels, weighted, rounds):
    for _ in range(rounds):
        votes = tallies(edges, directed, labels, weighted)
        labels = labels | {
            vertex: min(label for label, n in count.items() if n == max(count.values()))
            for vertex, count in votes.items()
        }
    return labels


@pytest.mark.parametrize("seed", range(32))
def test_cdlp_follows_the_definition(seed):
    graph, ids, edges, directed = random_graph(seed, weights=[0.25, 1, 2, 3.5])
    weighted, rounds = seed % 3 == 0, 1 + seed % 7
    expected = plain_cdlp(edges, directed, {v: v for v in ids}, weighted, rounds)
    assert cdlp(graph, iterations=rounds, weight=weighted).to_dict() == expected


def test_cdlp_with_hubs_and_few_late_movers():
    graph = bsp.generate("kron", 11)
    edges = graph.edges.gather().rows()
    start = {v: v for v in graph.vertices.gather()["id"]}
    assert cdlp(graph, iterations=7).to_dict() == plain_cdlp(edges, False, start, False, 7)


@pytest.mark.parametrize("seed", range(32))
def test_label_propagation_settles(seed):
    graph, _, edges, directed = random_graph(seed)
    weighted = seed % 3 == 0
    result = label_propagation(graph, weight=weighted, seed=seed)
    labels = result.to_dict()
    assert result.converged
    for vertex, count in tallies(edges, directed, labels, weighted).items():
        assert count[labels[vertex]] == max(count.values())


@pytest.mark.parametrize("edges", [[(1, 2)], [(0, leaf) for leaf in range(1, 40)]])
def test_oscillation(edges):
    graph = bsp.from_edges(edges, directed=False)
    for seed in range(5):
        assert len(set(label_propagation(graph, seed=seed).to_dict().values())) == 1
    flipping = cdlp(graph)
    assert (flipping.converged, flipping.supersteps) == (False, 100)


def test_planted_communities_are_recovered():
    found = label_propagation(bsp.generate("social", 14)).keep("community").gather()

    def entropy(*columns):
        shares = found.group_by(columns).agg(pl.len())["len"].to_numpy() / found.height
        return -(shares * np.log(shares)).sum()

    apart = entropy("label") + entropy("community")
    assert 2 * (apart - entropy("label", "community")) / apart >= 0.99


def test_the_seed_matters():
    graph = bsp.generate("road", 8)
    first, again, other = (label_propagation(graph, seed=seed).to_dict() for seed in (1, 1, 2))
    assert first == again != other


def test_starting_labels_spread_to_vertices_without():
    vertices = {"id": [1, 2, 3, 4, 5, 6, 7], "team": ["red", None, None, "blue", None, None, None]}
    graph = bsp.from_edges([(1, 2), (2, 3), (4, 5), (6, 7)], vertices)
    labels = list(label_propagation(graph, labels="team").to_dict().values())
    assert labels == ["red", "red", "red", "blue", "blue", None, None]


@pytest.mark.parametrize("seed", range(4))
def test_cdlp_from_starting_labels(seed):
    _, ids, edges, directed = random_graph(8 + seed)
    start = dict(zip(ids, random.Random(seed).choices([-5, 3, 40, None], k=len(ids)), strict=True))
    graph = bsp.from_edges(edges, list(start.items()), directed=directed)
    expected = plain_cdlp(edges, directed, start, False, 3)
    assert cdlp(graph, labels=2, iterations=3).to_dict() == expected


def test_ids_at_both_ends_of_the_range():
    low, high = -(2**63), 2**63 - 1
    assert cdlp(bsp.from_edges([(low, high)]), iterations=1).to_dict() == {low: high, high: low}
