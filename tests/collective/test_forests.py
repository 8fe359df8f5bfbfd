"""Spanning forests and bridges, against Kruskal's method and NetworkX."""

import networkx as nx
import numpy as np
import pytest

import bsp
from bsp.algorithms import bridges, spanning_forest
from bsp.engine.primitives import forest
from tests.collective.helpers import rows
from tests.collective.test_checkpoints import crashed, restart  # noqa: F401


def random_edges(seed, count, size):
    """With loops, parallel edges and many equal weights. Odd seeds have ids at int64's ends."""
    rng = np.random.default_rng(seed)
    ids = list(range(count))
    if seed % 2:
        ids = [-(2**63), 2**63 - 1, *rng.integers(-(2**62), 2**62, count - 2).tolist()]
    ends, weights = rng.integers(count, size=(size, 2)), rng.integers(-2, 3, size).tolist()
    return [(ids[a], ids[b], x) for (a, b), x in zip(ends, weights, strict=True)]


def kruskal(edges, sign):
    sets, chosen = nx.utils.UnionFind(), []
    for weight, a, b in sorted((sign * x, min(a, b), max(a, b)) for a, b, x in edges):
        if sets[a] != sets[b]:
            sets.union(a, b)
            chosen.append((a, b, sign * weight))
    return sorted(chosen)


@pytest.mark.parametrize(("seed", "size"), [(0, 60), (1, 110), (2, 140), (3, 900)])
def test_random_graphs(monkeypatch, seed, size):
    edges = random_edges(seed, 100, size)
    graph = bsp.from_edges(edges, directed=seed < 2)
    for sign in (1, -1):
        found = spanning_forest(graph, maximum=sign < 0)
        assert rows(found) == (expected := kruskal(edges, sign))
        assert found.stats["total_weight"] == sum(x for *_, x in expected)
    monkeypatch.setattr(forest, "FIRST_BATCH", 20)
    for scale in (0.3, 2.0**60):
        found = spanning_forest(bsp.from_edges(scaled := [(a, b, scale * x) for a, b, x in edges]))
        assert rows(found) == kruskal(scaled, 1)
    assert rows(spanning_forest(graph, weight=False)) == kruskal([(*x[:2], 1) for x in edges], 1)
    expected = sorted(tuple(sorted(x)) for x in nx.bridges(nx.MultiGraph([x[:2] for x in edges])))
    for share in (0, 0.1, 9):
        monkeypatch.setattr(forest, "GATHERED_SHARE", share)
        assert rows(bridges(graph)) == expected


def test_a_long_path_takes_few_supersteps(monkeypatch):
    monkeypatch.setattr(forest, "GATHERED_SHARE", 0.01)
    path = [(n, n + 1, -n / 2) for n in range(20_000)]
    graph = bsp.from_edges([*path, (100, 19_000, 1.0)])
    found = spanning_forest(graph)
    assert rows(found) == path and found.supersteps < 17
    found = bridges(graph)
    assert found["source"].to_list() == [*range(100), *range(19_000, 20_000)]
    assert found.supersteps < 50


def test_tiny_graphs_and_string_ids():
    for graph in (bsp.from_edges([(5, 5)], where="id < 0"), bsp.from_edges([(5, 5)], [5, 6])):
        assert not len(spanning_forest(graph)) and not len(bridges(graph))
    assert rows(bridges(graph := bsp.from_edges([("b", "a")]))) == [("a", "b")]
    assert rows(spanning_forest(graph, maximum=True)) == [("a", "b", 1)]
    assert not len(bridges(bsp.from_edges([("b", "a"), ("a", "b")])))
    with pytest.raises(bsp.InputError, match="not a finite number"):
        spanning_forest(bsp.from_edges([(1, 2, np.nan)]))


@pytest.mark.parametrize(("job", "superstep"), [(spanning_forest, 3), (bridges, 2), (bridges, 9)])
def test_checkpoints(monkeypatch, folder, crashed, restart, job, superstep):  # noqa: F811
    monkeypatch.setattr(forest, "GATHERED_SHARE", 0.1)
    monkeypatch.setattr(forest, "FIRST_BATCH", 16)
    graph = bsp.from_edges(random_edges(0, 100, 120))
    kept = {"checkpoint": folder / "ck", "checkpoint_every": 1}
    crashed(superstep, lambda: job(graph, **kept))
    resumed = job(graph, **kept)
    assert resumed.stats["resumed_from"] == superstep - 1
    restart()
    assert rows(resumed) == rows(job(graph, **kept)) == rows(job(graph))
