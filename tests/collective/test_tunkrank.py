import numpy as np
import pytest
import scipy.sparse as sparse
from scipy.sparse.linalg import spsolve

import bsp
from bsp.algorithms import tunkrank
from tests.collective.helpers import arcs, random_graph


def shares(ids, edges, weighted):
    place = {vertex: n for n, vertex in enumerate(ids)}
    sources, targets = ([place[edge[end]] for edge in edges] for end in (0, 1))
    weights = np.array([float(edge[2]) if weighted else 1.0 for edge in edges])
    totals = np.bincount(sources, weights, len(ids))[sources]
    values = np.divide(weights, totals, out=np.zeros_like(weights), where=totals > 0)
    return sparse.csc_array((values, (targets, sources)), shape=(len(ids), len(ids)))


@pytest.mark.parametrize("seed", range(24))
def test_equals_a_linear_solve(seed):
    graph, ids, edges, directed = random_graph(seed, weights=[0, 0.5, 1, 7.25])
    weighted, p = seed % 3 == 0, [0.05, 0.6][seed % 5 == 0]
    matrix = shares(ids, arcs(edges, directed), weighted)
    exact = spsolve(sparse.identity(len(ids), format="csc") - p * matrix, matrix.sum(axis=1))
    result = tunkrank(graph, p=p, weight="weight" if weighted else None)
    assert result.converged
    assert result.to_dict() == pytest.approx(dict(zip(ids, exact, strict=True)), abs=2e-9)


def test_exact_rounds_across_many_tiles():
    graph = bsp.generate("road", 18, weighted=True)
    edges, ids = graph.edges.gather().rows(), graph.vertices.gather()["id"].to_list()
    matrix, expected = shares(ids, arcs(edges, False), True), np.zeros(len(ids))
    for _ in range(3):
        expected = matrix @ (1 + 0.05 * expected)
    result = tunkrank(graph, iterations=3, weight="weight")
    assert (result.supersteps, result.converged) == (3, False)
    np.testing.assert_allclose(result.gather()["score"], expected, rtol=1e-12)


def test_a_small_frontier_is_pushed(comm):
    """Fans end at once; only a chain and a cycle go on, so late rounds send little."""
    edges = [(1000 + n, 9000 + n // 2, 1 + n % 3) for n in range(4000)]
    edges += [(n, n + 1, 2) for n in range(30)] + [(30, 0, 1), (30, 7, 3)]
    graph, ids = bsp.from_edges(edges), sorted({end for edge in edges for end in edge[:2]})
    matrix = shares(ids, edges, True)
    exact = spsolve(sparse.identity(len(ids), format="csc") - 0.5 * matrix, matrix.sum(axis=1))
    result = tunkrank(graph, p=0.5, weight=3)
    np.testing.assert_allclose(result.gather()["score"], exact, atol=1e-8)
    first = tunkrank(graph, iterations=1).stats["bytes_sent"]
    assert result.supersteps > 30
    assert result.stats["bytes_sent"] <= 3 * first


def test_weights_count_only_when_named():
    edges = [(1, 2, 3), (1, 3, 1)]
    assert tunkrank(bsp.from_edges(edges)).to_dict() == {1: 0, 2: 0.5, 3: 0.5}
    assert tunkrank(bsp.from_edges(edges, weight="weight")).to_dict() == {1: 0, 2: 0.75, 3: 0.25}


def test_refusals():
    graph = bsp.from_edges([(1, 2, -3)])
    with pytest.raises(bsp.InputError, match="edge 1 -> 2: weight is -3"):
        tunkrank(graph, weight=True)
    with pytest.raises(bsp.InputError, match="p must be"):
        tunkrank(graph, p=1)
    with pytest.raises(bsp.InputError, match="iterations must be"):
        tunkrank(graph, iterations=-1)
