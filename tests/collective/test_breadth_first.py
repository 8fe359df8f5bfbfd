"""BFS against SciPy on graphs that are deep, wide or both, on every path and in tiny pieces."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import csgraph

import bsp
from bsp.algorithms.bfs import Bfs
from bsp.engine import loop
from bsp.engine.primitives import breadth_first
from bsp.kernels import threads


def tadpole(seed):
    """A strip with gaps and a few shortcuts, between two dense blobs. Has loops and repeats."""
    rng, n, blob = np.random.default_rng(seed), 900, 150
    near = rng.integers(n, size=3 * n)
    far = (near + rng.choice([-6, -1, 0, 1, 5, 6], len(near))).clip(0, n - 1)
    dense = rng.integers(blob, size=(2, 6 * blob))
    ends = np.c_[np.stack([near, far]), dense, n - 1 - dense, rng.integers(n, size=(2, seed % 3))]
    order = rng.permutation(n) if seed % 4 == 0 else np.arange(n)
    ids = np.sort(rng.integers(-(2**63), 2**63 - 1, n))
    return ids, order[ends], order[[0, n // 2][: 1 + (seed % 5 == 0)]]


def expected_rows(ids, ends, sources, directed):
    near, far = ends if directed else np.c_[ends, ends[::-1]]
    matrix = sparse.csr_array((np.ones(len(near)), (near, far)), (len(ids),) * 2)
    hops = csgraph.dijkstra(matrix, indices=sources, unweighted=True, min_only=True)
    parents, leads = np.full(len(ids), len(ids)), np.isfinite(hops[near])
    leads &= hops[near] + 1 == hops[far]
    np.minimum.at(parents, far[leads], near[leads])
    return [*zip(ids.tolist(), hops, np.array([*ids.tolist(), None])[parents], strict=True)]


def job(seed):
    (ids, ends, sources), directed = tadpole(seed), seed % 3 == 1
    edges = {"source": ids[ends[0]], "target": ids[ends[1]]}
    partition = "range" if seed % 2 else "hash"
    graph = bsp.from_edges(edges, {"id": ids}, directed=directed, partition=partition)
    return graph, ids[sources].tolist(), expected_rows(ids, ends, sources, directed)


@pytest.fixture
def three_threads():
    bsp.set_threads(3)
    yield
    bsp.set_threads(None)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("items", "push_cost"), [(12, 0), (12, 10**6), (50, 14), (10**5, 14)])
def test_hops_and_parents(seed, items, push_cost, monkeypatch, three_threads):
    graph, sources, expected = job(seed)
    monkeypatch.setattr(threads, "PIECE_ITEMS", items)
    monkeypatch.setattr(threads, "MOST_PIECES", 6)
    monkeypatch.setattr(breadth_first, "PUSH_COST", push_cost)
    monkeypatch.setattr(breadth_first, "SHALLOW", 16 * (seed % 2))
    assert bsp.algorithms.bfs(graph, sources).gather().rows() == expected


@pytest.mark.parametrize("seed", [0, 3])
def test_resuming_after_ranks_ran_ahead(seed, monkeypatch):
    monkeypatch.setattr(breadth_first, "SHALLOW", 0)
    graph, sources, expected = job(seed)
    result = loop.run(program := Bfs(sources), graph, loop.Limits(4))
    while not result.stats["converged"]:
        resume = loop.Resume(0, 1, program.state())
        result = loop.run(program := Bfs(sources), graph, loop.Limits(4), resume=resume)
    assert result.gather().rows() == expected


def test_a_long_path_takes_few_supersteps():
    near = np.arange(20_000)
    graph = bsp.from_edges({"source": near, "target": near + 1}, partition="range")
    result = bsp.algorithms.bfs(graph, 0)
    assert result.gather()["distance"].to_list() == [*range(20_001)]
    assert result.supersteps < 50 + 2 * graph.data.comm.size
