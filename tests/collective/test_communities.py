"""Leiden and modularity, against NetworkX."""

import shutil
from collections import defaultdict
from itertools import pairwise

import networkx as nx
import pytest

import bsp
from bsp.algorithms import leiden, modularity
from bsp.kernels import threads
from tests.collective.helpers import network, random_graph, rows
from tests.collective.test_checkpoints import crashed, restart  # noqa: F401


def groups_of(labels):
    groups = defaultdict(set)
    for vertex, label in labels:
        groups[label].add(vertex)
    return groups


@pytest.mark.parametrize("seed", range(8))
def test_modularity_is_that_of_networkx(seed, monkeypatch):
    monkeypatch.setattr(threads, "PIECE_ITEMS", 64)
    graph, ids, edges, directed = random_graph(seed, [0.5, 1, 2.25, 0], large=seed % 3 > 0)
    oracle = network(ids, edges, nx.MultiDiGraph if directed else nx.MultiGraph)
    labels = {vertex: f"team {i * i % 7}" for i, vertex in enumerate(ids)}
    graph = graph.join(team=labels)
    result = bsp.algorithms.cdlp(graph.reverse(), labels="team", iterations=0)
    groups = groups_of(labels.items()).values()
    for weight, resolution in (None, 1), ("weight", 0.6):
        expected = nx.community.modularity(oracle, groups, weight, resolution)
        for given in "team", result, {vertex: (label, 1) for vertex, label in labels.items()}:
            found = modularity(graph, given, weight=weight, resolution=resolution)
            assert found == pytest.approx(expected, abs=1e-12)


def test_modularity_needs_one_label_for_each_vertex():
    graph = bsp.from_edges([(1, 2), (2, 3)])
    for labels, message in [
        ({1: 0}, "vertex 2 has no label, nor have 1 more"),
        ({1: 0, 2: 0, 3: None}, "vertex 3 has no label$"),
        ({1: 0, 2: 0, 3: 0, 4: 0}, "no vertex has the id 4"),
        ({"a": 0}, "no vertex has the id 'a'"),
        (leiden(bsp.from_edges([(1, 2)])), "vertex 3 has no label"),
        ({(1, 2): 0}, "keys of the dict must be ids"),
        ({1: [1, 2], 2: [3]}, "not a list or a set"),
        ("team", "no vertex column 'team'"),
        ([0, 0, 1], "labels must be a vertex property's name"),
    ]:
        with pytest.raises(bsp.InputError, match=message):
            modularity(graph, labels)
    assert modularity(graph.subgraph(edges="source < 0"), "id") == 0
    assert modularity(graph.subgraph(vertices="id < 0"), {}) == 0


@pytest.mark.parametrize("seed", range(8))
def test_the_levels_are_nested_and_connected(seed):
    graph, ids, edges, _ = random_graph(seed, [0, 1, 1, 2.5], large=seed > 1)
    resolution = 1 + seed % 3 / 2
    found = leiden(graph, weight=True, resolution=resolution, seed=seed, levels=True, rounds=3)
    table, oracle = found.gather(), network(ids, [x for x in edges if x[2]], nx.MultiGraph)
    levels = [groups_of(zip(table["id"], x, strict=True)) for x in table[:, 2:]]
    assert table[:, -1].to_list() == table["label"].to_list()
    for label, group in (item for level in levels for item in level.items()):
        assert label == min(group) and nx.is_connected(oracle.subgraph(group))
    for fine, coarse in pairwise(table.columns[2:]):
        assert table.select(fine, coarse).n_unique() == table[fine].n_unique()
        assert table[fine].n_unique() > table[coarse].n_unique()
    score = nx.community.modularity(oracle, levels[-1].values(), resolution=resolution)
    assert found.stats["modularity"] == pytest.approx(score)
    theirs = nx.community.louvain_communities(oracle, resolution=resolution, seed=0)
    assert score >= nx.community.modularity(oracle, theirs, resolution=resolution) - 0.01


def test_leiden_finds_the_best_division_of_the_karate_club():
    graph = bsp.from_edges(list(nx.karate_club_graph().edges), directed=False)
    found = leiden(graph, rounds=2).stats["modularity"]
    assert found == pytest.approx(0.4197896)  # Brandes et al. (2008)
    with pytest.raises(bsp.InputError, match="rounds must be a whole number from 1 up"):
        leiden(graph, rounds=0)


def test_leiden_resumes_on_other_ranks(folder, crashed, alone, comm):  # noqa: F811
    graph, ids, edges, directed = random_graph(16, large=True)
    lonely = bsp.from_edges(edges[::-1], ids, directed=directed, comm=alone)
    options = {"weight": True, "levels": True, "rounds": 3}
    whole, own = leiden(lonely, **options), folder / f"own-{comm.rank}"
    options["checkpoint_every"] = 1
    for superstep in range(1, whole.supersteps, 1 if comm.size == 1 else 7):
        crashed(superstep, lambda: leiden(graph, checkpoint=folder / "ck", **options))
    shutil.copytree(folder / "ck", own)
    for each, kept in (lonely, own), (graph, folder / "ck"):
        again = leiden(each, checkpoint=kept, **options)
        assert (rows(again), again.supersteps) == (rows(whole), whole.supersteps)
