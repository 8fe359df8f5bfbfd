"""Topological order and colouring, against NetworkX."""

import random
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest

import bsp
from bsp.algorithms import coloring, topological_order
from bsp.kernels import threads
from tests.collective.helpers import network, random_graph
from tests.collective.test_checkpoints import crashed, restart  # noqa: F401


@pytest.fixture(params=[(1, 1 << 16), (7, 3)], ids=["whole", "pieces"])
def pieces(request, monkeypatch):
    bsp.set_threads(request.param[0])
    monkeypatch.setattr(threads, "PIECE_ITEMS", request.param[1])
    yield
    bsp.set_threads(None)


def random_dag(seed):
    _, ids, edges, _ = random_graph(seed, large=seed > 2)
    place = {vertex: i for i, vertex in enumerate(random.Random(seed).sample(ids, len(ids)))}
    return ids, [(*sorted([a, b], key=place.get), w) for a, b, w in edges if a != b]


@pytest.mark.parametrize("seed", range(1, 7))
def test_levels_are_the_generations(seed, pieces):
    ids, edges = random_dag(seed)
    generations = enumerate(nx.topological_generations(network(ids, edges)))
    expected = {vertex: level for level, some in generations for vertex in some}
    assert topological_order(bsp.from_edges(edges, ids)).to_dict() == expected


def test_a_long_path_takes_a_superstep_for_each_rank(comm):
    ends = np.arange(50_000)
    path = bsp.from_edges({"source": ends, "target": ends + 1}).repartition("range")
    levels, colors = topological_order(path), coloring(path, by_id=True)
    assert levels.gather()["level"].to_list() == list(range(50_001))
    assert colors.gather()["color"].to_list() == [1, 0] * 25_000 + [1]
    assert max(levels.supersteps, colors.supersteps) <= comm.size + 1


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 8, 9])
def test_a_cycle_is_named(seed):
    ids, edges = random_dag(seed + 3)
    ring = ids[: seed + 1]
    edges += [(a, b, 1) for a, b in pairwise([*ring, ring[0]])]
    with pytest.raises(bsp.CycleError) as caught:
        topological_order(bsp.from_edges(edges, ids))
    named = caught.value.vertices
    assert set(pairwise(named)) <= {edge[:2] for edge in edges}
    assert named[0] == named[-1] and len(set(named)) == len(named) - 1
    assert " -> ".join(map(repr, named)) in str(caught.value)


def test_what_has_no_order():
    with pytest.raises(bsp.CycleError, match=r"cycle \.\.\. -> 50 -> 51 .* 99 -> 0$"):
        topological_order(bsp.from_edges([(i, (i + 1) % 100) for i in range(100)] + [(7, -1)]))
    with pytest.raises(bsp.InputError, match="needs a directed graph"):
        topological_order(bsp.from_edges([(1, 2)], directed=False))


@pytest.mark.parametrize("seed", range(6))
def test_colors_are_those_of_largest_first(seed, pieces, alone):
    graph, ids, edges, directed = random_graph(seed, large=seed > 2)
    oracle = network(sorted(ids), edges, nx.MultiGraph)
    assert coloring(graph, by_id=True).to_dict() == nx.greedy_color(oracle)
    result = coloring(graph, seed=seed)
    colors, lonely = result.to_dict(), bsp.from_edges(edges, ids, directed=directed, comm=alone)
    assert colors == coloring(lonely, seed=seed).to_dict()
    assert result.stats["colors"] == len(set(colors.values()))
    for vertex, color in colors.items():
        near = {colors[other] for other in oracle[vertex] if other != vertex}
        assert color not in near and near >= set(range(color))


def test_a_seed_orders_equal_degrees():
    ring = bsp.from_edges([(i, (i + 1) % 40) for i in range(40)])
    assert coloring(ring, seed=1).to_dict() != coloring(ring, seed=2).to_dict()
    with pytest.raises(bsp.InputError, match="not both"):
        coloring(ring, seed=1, by_id=True)


@pytest.mark.parametrize("algorithm", [topological_order, coloring])
def test_failing_at_each_superstep(folder, crashed, monkeypatch, algorithm):  # noqa: F811
    monkeypatch.setattr(threads, "PIECE_ITEMS", 3)
    graph = bsp.from_edges(random_dag(4)[1])
    whole, kept = algorithm(graph), {"checkpoint": folder / "ck", "checkpoint_every": 1}
    for superstep in range(1, min(whole.supersteps, 5) + 1):
        crashed(superstep, lambda: algorithm(graph, **kept))
    for _ in range(2):  # the second finds the last checkpoint
        assert algorithm(graph, **kept).to_dict() == whole.to_dict()
