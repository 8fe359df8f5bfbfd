"""Votes, communities, contraction, owners and intersections, as a user's program calls them."""

import random
import sys
from collections import Counter

import networkx as nx
import numpy as np
import pytest

import bsp
from bsp.algorithms import louvain
from bsp.kernels import threads
from tests.collective.helpers import arcs, network, rows, tallies


def case(seed):
    """A multigraph with loops and a hub, whose ids are its keys; and a random label for each."""
    rng = random.Random(seed)
    ids = [n * 1009 ** (seed % 3) for n in range(rng.choice([2, 40, 120]))]
    ends = ids + ids[:1] * (len(ids) // 3)
    edges = [(rng.choice(ends), rng.choice(ends), rng.randrange(5)) for _ in range(4 * len(ids))]
    names = rng.sample(ids, rng.choice([1, 2, len(ids)]))
    labels, directed = {v: rng.choice(names) for v in ids}, seed % 2 == 0
    return bsp.from_edges(edges, ids, directed=directed), edges, directed, labels


def inside(graph, work):
    """What `work` returns on each rank, when a program calls it with its graph."""

    class Once(bsp.Program):
        unused = bsp.VertexState(np.int64, result=True)

        def step(self, superstep):
            results.extend(self.graph.comm.gather(work(self.graph)))
            return 0

    results = []
    bsp.run(Once(), graph)
    return results


def own(part, values):
    return np.array([values[key] for key in part.keys], np.int64)


def weights_of(part, view):
    return view.arrange(part.edge_column("weight").to_numpy())


def by_key(results):
    return {key: value for keys, values in results for key, value in zip(keys, values, strict=True)}


@pytest.fixture(params=range(8))
def seed(request, monkeypatch):
    if request.param >= 4:
        monkeypatch.setattr(threads, "PIECE_ITEMS", 16)
    return request.param


def test_contraction(seed):
    graph, edges, directed, labels = case(seed)

    def contract(part):
        view = part.view("out")
        merged = bsp.Contraction(view, part, own(part, labels), weights_of(part, view))
        view = merged.graph.view("out")
        keys = view.plan.extended(merged.graph.keys)
        ends = zip(merged.graph.keys.repeat(view.degrees), keys[view.targets], strict=True)
        return merged.graph.keys, list(zip(ends, merged.weights, strict=True))

    expected, results = Counter(), inside(graph, contract)
    for a, b, weight in edges + [(b, a, w) for a, b, w in edges if not directed]:
        expected[labels[a], labels[b]] += weight
    assert sorted(key for keys, _ in results for key in keys) == sorted(set(labels.values()))
    assert sorted(edge for _, some in results for edge in some) == sorted((+expected).items())


def test_the_contraction_of_communities_leads_back_to_their_members(seed):
    graph, _, _, labels = case(seed)

    def names(part):
        view = part.view("both")
        merged = bsp.Contraction(view, part, bsp.Communities(view, part, own(part, labels)))
        assert merged.weights.dtype == np.float64
        return part.keys, merged.owners.fetch(merged.graph.keys)

    assert by_key(inside(graph, names)) == labels


def test_owners(seed):
    graph, _, _, labels = case(seed)

    def largest_member(part):
        owners, largest = bsp.Owners(part, own(part, labels)), np.full(len(part.keys), -1)
        owners.reduce(part.keys, bsp.Combiner.MAX, largest)
        return part.keys, owners.fetch(largest)

    expected = {v: max(u for u in labels if labels[u] == labels[v]) for v in labels}
    assert by_key(inside(graph, largest_member)) == expected


def test_owners_reduce_an_array_into_itself(seed):
    graph, _, _, labels = case(seed)

    def add_members(part):
        sizes = np.ones_like(part.keys)
        bsp.Owners(part, own(part, labels)).reduce(sizes, bsp.Combiner.SUM, sizes)
        return part.keys, sizes

    members = Counter(labels.values())
    assert by_key(inside(graph, add_members)) == {v: 1 + members[v] for v in labels}


def test_only_the_voters_move_and_dissenters_wake(seed):
    graph, edges, directed, labels = case(seed)
    voter = max(labels)
    count = tallies(edges, directed, labels, False)[voter] or {labels[voter]: 1}
    after = labels | {voter: min(count, key=lambda label: (-count[label], label))}

    def vote(part):
        view = part.view("both")
        votes, slots = bsp.Votes(view), view.plan.extended(own(part, labels))
        movers = votes.vote(slots, np.flatnonzero(part.keys == voter).repeat(2))
        return view.plan.extended(part.keys), slots, part.keys[votes.wake(slots, movers)]

    results = inside(graph, vote)
    assert all([after[key] for key in keys] == slots.tolist() for keys, slots, _ in results)
    near = {b for a, b, _ in arcs(edges, False) if a == voter and after != labels}
    woken = {key for *_, some in results for key in some}
    assert woken in ({v for v in near if after[v] != after[voter]}, set(labels))


def test_the_modularity_before_and_after_moves(seed):
    graph, edges, _, labels = case(seed)

    def move(part):
        view = part.view("both")
        division = bsp.Communities(view, part, own(part, labels), weights_of(part, view), 1.5)
        before = division.modularity()
        division.move(np.arange(len(part.keys)), seed)
        return (part.keys, division.labels), (before, division.modularity())

    moved, figures = zip(*inside(graph, move), strict=True)
    oracle = network(labels, edges, nx.MultiGraph)
    for division, found in zip((labels, by_key(moved)), figures[0], strict=True):
        groups = nx.utils.groups(division).values()
        assert found == pytest.approx(nx.community.modularity(oracle, groups, resolution=1.5))


def test_the_gain_of_a_lone_move_is_the_change_in_modularity(seed):
    graph, _, _, labels = case(seed)

    def move(part):
        view = part.view("both")
        division = bsp.Communities(view, part, own(part, labels), weights_of(part, view), 1.5)
        before = division.modularity()
        division.move(np.flatnonzero(part.keys == max(labels)))
        return division.gain, division.modularity() - before

    for gain, change in inside(graph, move):
        assert gain == pytest.approx(change, abs=1e-12)


def test_communities_split_into_their_connected_pieces(seed):
    graph, edges, _, labels = case(seed)

    def split(part):
        view = part.view("both")
        division = bsp.Communities(view, part, own(part, labels), weights_of(part, view))
        division.split()
        return (part.keys, division.labels), division.modularity()

    found, figures = zip(*inside(graph, split), strict=True)
    within = [(a, b, weight) for a, b, weight in edges if weight and labels[a] == labels[b]]
    pieces = list(nx.connected_components(network(labels, within, nx.MultiGraph)))
    assert by_key(found) == {vertex: min(piece) for piece in pieces for vertex in piece}
    oracle = network(labels, edges, nx.MultiGraph)
    assert figures[0] == pytest.approx(nx.community.modularity(oracle, pieces))


def test_louvain_has_one_answer_for_weights_of_any_width():
    """Small whole weights are added in 32 bits, and others as floats."""
    _, edges, directed, _ = case(5)
    graphs = (
        bsp.from_edges([(a, b, weight * factor) for a, b, weight in edges], directed=directed)
        for factor in (1, 2**-3, 2**21, 2**22)
    )
    first, *others = (louvain(graph, weight=True) for graph in graphs)
    assert all(rows(found) == rows(first) for found in others)
    assert {found.stats["modularity"] for found in others} == {first.stats["modularity"]}


def test_louvain_is_about_as_good_with_the_few_sweeps_of_a_large_graph(monkeypatch):
    graph = bsp.generate("social", 10)
    thorough = louvain(graph).stats
    monkeypatch.setattr(sys.modules[louvain.__module__], "FREE_READS", 0)
    brief = louvain(graph).stats
    assert brief["supersteps"] < thorough["supersteps"]
    assert brief["modularity"] > 0.995 * thorough["modularity"]


@pytest.mark.parametrize("shape", ["kron", "social", "road"])
def test_louvain_has_one_answer_on_any_ranks(alone, shape):
    edges = bsp.generate(shape, 10).edges.gather()
    edges = [(a, b, 0.1 + (a ^ b) % 7 / 3) for a, b in edges[:, :2].rows()]
    graph, lonely = bsp.from_edges(edges), bsp.from_edges(edges[::-1], comm=alone)
    found, expected = (louvain(g, weight=True) for g in (graph.repartition("range"), lonely))
    assert rows(found) == rows(expected)
    assert found.stats["modularity"] == expected.stats["modularity"]


def zeros(view, dtype=np.int64):
    return np.zeros(view.plan.slots, dtype)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda g, v: bsp.Votes(v, -np.ones(len(v.targets))), "weights must be 0 or more"),
        (lambda g, v: bsp.Votes(v).vote(zeros(v, float), []), "labels must hold integers"),
        (lambda g, v: bsp.Votes(v).vote(zeros(v) - 2, []), "labels must be 0 or more"),
        (lambda g, v: bsp.Votes(v).vote(zeros(v), [9]), "voters holds 9"),
        (lambda g, v: bsp.Votes(v).vote(zeros(v), [], salt=0.5), "salt must be a whole number"),
        (lambda g, v: bsp.Communities(g.view("out"), g), "each edge from both its ends"),
        (lambda g, v: bsp.Communities(v, None), "graph must be the graph of the view"),
        (lambda g, v: bsp.Communities(v, g, g.keys + 1), "no vertex has the key 4"),
        (lambda g, v: bsp.Communities(v, g, resolution=-1), "resolution must be 0 or more"),
        (lambda g, v: bsp.Contraction(v, g, g.keys - 1), "no vertex has the key 0"),
        (lambda g, v: bsp.Owners(g, [1]).fetch(np.zeros(9)), "an entry for each own vertex"),
        (lambda g, v: bsp.Owners(g, [1]).reduce([1], "sum", g.keys + 0), "combiner must be"),
        (lambda g, v: bsp.Owners(g, [1]).reduce([1], bsp.Combiner.SUM, g.keys / 2), "out must be"),
        (lambda g, v: bsp.Intersections(g).add([-1]), "vertices holds -1"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(bsp.InputError, match=message):
        inside(bsp.from_edges([(1, 2), (2, 3)]), lambda part: mistake(part, part.view("both")))
