"""Shortest paths on deep graphs: the work, which is counted and not timed, and the parents."""

import random

import networkx as nx
import numpy as np
import pytest

import bsp
from bsp.algorithms.bellman_ford import BellmanFord
from tests.collective.helpers import random_graph, rows


def skips(n):
    """The path of the most edges is the shortest, and Bellman-Ford finds it last."""
    return [(v, v + step, -1) for v in range(n) for step in (1, 2)]


def far_skips(n):
    rng = random.Random(n)
    edges = [(v, v + 1, -3) for v in range(n)]
    edges += [(v, rng.randint(v + 1, n), -rng.randrange(3)) for v in range(n)]
    return [*edges, (-1, -2, 1), (-2, -1, 1), (-1, n // 2, -1), (5, 5, 0)]  # -1 is not reached


def ladder(n):
    """Its rungs go both ways, and the shortest path crosses each."""
    edges = [(v, v + 2, -1) for v in range(n)]
    for v in range(0, n, 2):
        a, b = (v, v + 1) if v % 4 else (v + 1, v)
        edges += [(b, a, -2), (a, b, 3)]
    return edges


SHAPES = {
    "path": lambda n: [(v, v + 1, -1) for v in range(n)],
    "skips": skips,
    "far skips": far_skips,
    "ladder": ladder,
    "way back": lambda n: [*skips(n), (n, 0, 2 * n)],
}


def searched(edges, monkeypatch, **layout):
    """The rows, and the edges that were visited by all the searches."""
    visits, adapt = [], bsp.DeltaStepping._adapt
    monkeypatch.setattr(
        bsp.DeltaStepping, "_adapt", lambda *given: (visits.append(given[2]), adapt(*given))
    )
    return rows(bsp.algorithms.bellman_ford(bsp.from_edges(edges, **layout), 0)), sum(visits)


@pytest.mark.parametrize("partition", ["hash", "range"])
@pytest.mark.parametrize("shape", SHAPES)
def test_negative_weights_take_linear_work(shape, partition, monkeypatch):
    edges = SHAPES[shape](400)
    if partition == "hash":
        ids = [0, *random.Random(1).sample(range(1, 500), 499)]
        edges = [(ids[a], ids[b], w) for a, b, w in edges]
    found, visits = searched(edges, monkeypatch, partition=partition)
    oracle = nx.MultiDiGraph()
    oracle.add_weighted_edges_from(edges)
    expected = nx.single_source_bellman_ford_path_length(oracle, 0)
    assert {v: distance for v, distance, _ in found if distance < np.inf} == expected
    assert visits < 20 * len(edges)


@pytest.mark.parametrize("back", [(390, 380, 9), (400, 0, 399), (400, 400, -1)])
def test_a_negative_cycle_deep_down(back):
    with pytest.raises(bsp.NegativeCycleError) as error:
        bsp.algorithms.bellman_ford(bsp.from_edges([*skips(400), back], partition="range"), 0)
    assert back[1] <= error.value.vertex <= back[0]


@pytest.mark.slow
def test_each_stage_resumes(folder):
    graph = bsp.from_edges(far_skips(120), partition="range")
    whole = bsp.run(BellmanFord(0), graph)
    for limit in range(1, whole.supersteps + 3, 3):
        found = bsp.run(BellmanFord(0), graph, max_iterations=limit, checkpoint=folder / "ck")
    assert rows(found) == rows(whole)


def test_a_rank_works_on_between_barriers():
    graph = bsp.from_edges([(v, v + 1, 1 + v % 7) for v in range(20_000)], partition="range")
    result = bsp.algorithms.bellman_ford(graph, 0)
    assert result.to_dict()[20_000] == sum(1 + v % 7 for v in range(20_000))
    assert result.supersteps < 100


@pytest.mark.parametrize("seed", range(12))
def test_a_parent_has_the_fewest_hops_and_then_the_smallest_id(seed):
    _, ids, edges, _ = random_graph(seed, [0, 0, 1, 2], large=True)
    height = {v: seed % 2 * (n % 5) for n, v in enumerate(ids)}
    edges = [(a, b, w + height[a] - height[b]) for a, b, w in edges]
    found = rows(bsp.algorithms.bellman_ford(bsp.from_edges(edges, ids), ids[0]))
    distance, is_signed = {v: d for v, d, _ in found}, min(w for *_, w in edges) < 0
    tight = [(a, b, w) for a, b, w in edges if distance[a] + w == distance[b] < np.inf]
    best = {ids[0]: (0, None)}
    for _ in ids:
        for a, b, w in tight:
            if a in best and b != ids[0]:
                offer = best[a][0] + 1 if is_signed or not w else 0, a
                best[b] = min(best.get(b, offer), offer)
    assert {v: p for v, d, p in found if d < np.inf} == {v: p for v, (_, p) in best.items()}


def test_rounded_sums_give_the_same_parents_on_one_rank(alone):
    rng = random.Random(3)
    height = [rng.random() * 10 ** rng.randrange(4) for _ in range(200)]
    pairs = [(v // 4, rng.randrange(200)) for v in range(800)]
    edges = [(a, b, 1 / 3 + height[a] - height[b]) for a, b in pairs]
    graphs = bsp.from_edges(edges), bsp.from_edges(edges[::-1], comm=alone)
    first, second = (rows(bsp.algorithms.bellman_ford(graph, 0)) for graph in graphs)
    assert first == second


@pytest.mark.parametrize("factor", [1, 200, 0.5, 2**30 + 1])
def test_held_back_offers_arrive_whatever_the_weights_type(factor, monkeypatch):
    edges = rows(bsp.generate("social", 9).edges)
    graph = bsp.from_edges([(a, b, w // 8 * factor) for a, b, w in edges], directed=False)
    pulls, pull = [], bsp.DeltaStepping._pull
    monkeypatch.setattr(bsp.DeltaStepping, "_pull", lambda *given: pulls.append(pull(*given)))
    both = [(x, y, w // 8 * factor) for a, b, w in edges for x, y in ((a, b), (b, a))]
    found, expected = (bsp.algorithms.bellman_ford(g, 5) for g in (graph, bsp.from_edges(both)))
    assert (rows(found), len(pulls)) == (rows(expected), 1)
