"""PageRank's accelerated rounds, against a direct solution."""

import copy

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

import bsp
from bsp.algorithms.pagerank import PageRank
from bsp.engine import loop
from bsp.kernels import threads
from bsp.kernels.primitives import tiles

N = 300
# A long path with uneven weights, a star, and vertices without edges: all slow for plain rounds.
NEAR, FAR = np.r_[0:199, 201:290], np.r_[1:200, np.full(89, 200)]
WEIGHTS = 1.0 + NEAR % 5
EDGES = sparse.csr_array((WEIGHTS, (NEAR, FAR)), (N, N))
TOTALS = (EDGES + EDGES.T).sum(axis=1)
STEP = (EDGES + EDGES.T) / np.maximum(TOTALS, 1)


@pytest.fixture
def graph():
    edges = {"source": NEAR, "target": FAR, "weight": WEIGHTS}
    return bsp.from_edges(edges, {"id": np.arange(N)}, directed=False)


def scores(result):
    return result.gather()["score"].to_numpy()


@pytest.mark.parametrize("source", [None, 3])
@pytest.mark.parametrize(("damping", "tolerance"), [(0.85, 1e-10), (0.85, 1e-3), (0.95, 1e-14)])
def test_fewer_rounds_keep_the_bound_on_the_error(graph, source, damping, tolerance):
    jumps = np.ones(N) if source is None else 1.0 * (np.arange(N) == source)
    exact = spsolve(sparse.csc_array(sparse.eye(N) - damping * STEP), jumps)
    result = bsp.algorithms.pagerank(
        graph, damping=damping, weight=True, source=source, tolerance=tolerance
    )
    found = scores(result)
    assert abs(found - exact / exact.sum()).sum() <= tolerance * damping / (1 - damping) + 1e-14
    assert found.min() >= 0
    assert found.sum() == pytest.approx(1, abs=1e-13)
    if tolerance < 1e-6:
        assert result.supersteps < 0.6 * np.log(tolerance / 2) / np.log(damping)


def test_a_number_of_iterations_is_of_plain_rounds(graph):
    expected = np.full(N, 1 / N)
    for _ in range(20):
        expected = 0.85 * (STEP @ expected + expected[TOTALS == 0].sum() / N) + 0.15 / N
    found = scores(bsp.algorithms.pagerank(graph, weight=True, iterations=20))
    np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_a_run_that_stops_early_has_no_negative_score(graph):
    found = scores(bsp.algorithms.pagerank(graph, weight=True, source=3, max_iterations=25))
    assert found.min() >= 0
    assert found.sum() == pytest.approx(1)


def test_a_resumed_run_has_the_same_bits(graph):
    def run(**options):
        program = PageRank(0.85, True, None, None, 1e-10)
        program.accelerates, states = True, []

        def keep(barrier):
            states.append(copy.deepcopy(loop.Resume(*barrier[:2], program.state())))

        return scores(loop.run(program, graph, loop.Limits(), hooks=[keep], **options)), states

    whole, states = run()
    assert {"previous" in resume.state.arrays for resume in states} == {False, True}
    for resume in states[1::9]:
        np.testing.assert_array_equal(run(resume=resume)[0], whole)


@pytest.mark.parametrize("bits", [4, 28])
def test_blocks_in_groups_give_the_same_bits(graph, bits, monkeypatch):
    """With 28 bits for a target, the tiles have many columns."""
    monkeypatch.setattr(tiles, "LEAST_BITS", bits)
    monkeypatch.setattr(tiles, "MOST_BITS", bits)
    monkeypatch.setattr(threads, "PIECE_ITEMS", 10)
    found = set()
    for size in (1, 3, 99):

        def groups(self, size=size):
            blocks = len(self.starts)
            return [slice(at, min(at + size, blocks)) for at in range(0, blocks, size)]

        monkeypatch.setattr(tiles.Tiles, "groups", groups)
        found.add(scores(bsp.algorithms.pagerank(graph, weight=True, iterations=3)).tobytes())
    assert len(found) == 1


@pytest.mark.parametrize("source", [None, 1])
@pytest.mark.parametrize("damping", [0.99, 0.999999])
def test_a_change_that_oscillates_does_not_slow_the_run(damping, source):
    graph = bsp.from_edges([(1, 2), (2, 3), (1, 3), (3, 4)], directed=False)
    result = bsp.algorithms.pagerank(graph, damping=damping, source=source)
    assert result.supersteps < 70  # which plain rounds take
