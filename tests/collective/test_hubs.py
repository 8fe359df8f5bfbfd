"""Split hubs even out the ranks, and change no result."""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import bsp
from bsp import algorithms
from bsp.graph import shares
from bsp.graph.data import GraphData
from bsp.graph.info import info
from bsp.partition.adjacency import hubs
from tests.collective.helpers import rows
from tests.collective.test_checkpoints import crashed, restart  # noqa: F401
from tests.collective.test_same_bits import GENERAL, job

# The manual names these as the algorithms that gather no hub.
PARTIAL = {"bellman_ford", "bfs", "cdlp", "components", "degrees", "eigenvector", "hits"}
PARTIAL |= {"k_core", "katz", "label_propagation", "landmarks", "pagerank", "tunkrank"}


@pytest.fixture
def many_hubs(monkeypatch):
    monkeypatch.setattr(hubs, "HUB_DEGREE", 5)


@pytest.fixture
def gathers(monkeypatch):
    """A list that grows whenever hubs are gathered."""
    calls, gathered = [], GraphData._gathered
    monkeypatch.setattr(GraphData, "_gathered", lambda x: calls.append(x) or gathered(x))
    return calls


def skewed(seed, **options):
    """With loops, parallel edges, several components, and edges between any two kinds of vertex."""
    rng = np.random.default_rng(seed)
    ends = (150 * rng.random((2, 330)) ** 2.5).astype(int)
    edges = {"source": ends[0], "target": ends[1], "weight": rng.integers(0, 9, 330) / 4}
    vertices = {"id": np.arange(160), "group": np.arange(160) % 4}
    return bsp.from_edges(pl.DataFrame(edges), pl.DataFrame(vertices), **options)


def stars(centres, leaves, **options):
    """Of one size, and with leaves of their own."""
    far = np.arange(centres * leaves)
    return bsp.from_edges(pl.DataFrame({"a": far % centres, "b": far + centres}), **options)


def assert_alike(found, expected):
    assert_frame_equal(found.gather(), expected.gather(), rel_tol=1e-5, abs_tol=1e-7)


@pytest.mark.parametrize("name", GENERAL)
def test_every_algorithm(comm, alone, many_hubs, gathers, name):
    for directed in (True, False):
        graph, model = (skewed(1, directed=directed, comm=ranks) for ranks in (None, alone))
        assert bool(graph.data.partial.stored.hubs) == (comm.size > 1)
        assert_alike(job(name, graph, 1), job(name, model, 1))
    assert bool(gathers) == (comm.size > 1 and name not in PARTIAL)


def test_operators_on_rows_of_edges_gather_nothing(alone, folder, many_hubs, gathers):
    def answers(graph):
        part = graph.subgraph("id % 7 > 0", "weight > 0.3").map_edges(x="source.group + weight")
        yield from (part.triplets, part.reverse().edges, part.merge_edges().edges)
        yield from (part.drop_loops().with_edge_ids().edges, part.largest_component().edges)
        yield from (graph.sample(edges=0.5).edges, graph.drop_isolated().project(edges=[]).edges)
        yield from (graph.summarize("group").with_keys().edges, graph.cube("group").edge_cells())
        yield from (graph.ego(vertex, direction="both").edges for vertex in (0, 40, 149))
        yield graph.aggregate_messages("sum", to_target="source.group", to_source="weight")
        yield algorithms.pagerank(part.as_undirected().join(algorithms.degrees(part)))

    for options in ({}, {"directed": False, "simple": True, "partition": "range"}):
        graph, model = (skewed(2, comm=ranks, **options) for ranks in (None, alone))
        for found, expected in zip(answers(graph), answers(model), strict=True):
            assert_alike(found, expected)
        assert info(graph.data) == info(model.data) and repr(graph) == repr(model)
        assert graph.neighbors(0, "in") == model.neighbors(0, "in")
        for by in ("hash", "range"):
            np.testing.assert_equal(*(tuple(shares.of(x.data, by, 7)) for x in (graph, model)))
        for name in ("g.csv", "g.graphml", "g.bsp"):
            graph.write(folder / name)
            assert bsp.read(folder / name).num_edges == graph.num_edges
    assert not gathers


class Neighbours(bsp.Program):
    total = bsp.VertexState(np.int64, result=True)

    def step(self, superstep):
        if self.graph.comm.rank == 0:  # one rank may ask alone
            self.graph.view("out"), self.graph.edge_column("weight")
        view = self.graph.view("out")
        np.add.at(self.total, view.sources(), view.plan.extended(self.graph.keys)[view.targets])
        return 0


def test_whole_rows_are_gathered_once(comm, many_hubs, monkeypatch):
    graph, builds, partition = skewed(3), [], bsp.graph.data.partition
    monkeypatch.setattr(
        "bsp.graph.data.partition", lambda *a, **k: builds.append(1) or partition(*a, **k)
    )
    totals = Counter()
    for source, target, _ in rows(graph.edges):
        totals[source] += target
    for same in (graph, graph.map_vertices(x="1"), bsp.Graph(replace(graph.data, load_seconds=1))):
        assert Counter(bsp.run(Neighbours(), same).to_dict()) == totals
    assert len(builds) == (comm.size > 1)
    again = graph.combine(graph).repartition("hash")
    assert again.stats["by_rank"]["edges"] == graph.stats["by_rank"]["edges"]


def test_a_saved_graph_opens_on_any_ranks(alone, folder, once, many_hubs):
    graph, model = (skewed(4, directed=False, comm=ranks) for ranks in (None, alone))
    graph.write(folder / "split.bsp")
    once(model.write, folder / "whole.bsp")
    for name, ranks in [("split", None), ("split", alone), ("whole", None)]:
        again = bsp.read(folder / f"{name}.bsp", comm=ranks)
        assert (
            again.data.partial.stored.size == (model if ranks else graph).data.partial.stored.size
        )
        assert rows(again.triplets) == rows(model.triplets)
        for algorithm in ("pagerank", "bfs", "bellman_ford", "triangles"):
            assert_alike(job(algorithm, again, 1), job(algorithm, model, 1))


@pytest.mark.parametrize("name", ["bfs", "bellman_ford", "cdlp"])
@pytest.mark.parametrize("stop", [1, 2, 3])
def test_a_checkpoint_resumes_with_other_hubs(folder, crashed, monkeypatch, name, stop):  # noqa: F811
    kept = {"checkpoint": folder / "ck", "checkpoint_every": 1}
    monkeypatch.setattr("bsp.engine.primitives.delta_stepping.MOST_VISITS", 4)
    monkeypatch.setattr(hubs, "HUB_DEGREE", 3)
    crashed(stop, lambda: job(name, skewed(5, directed=False), 1, **kept))
    monkeypatch.setattr(hubs, "HUB_DEGREE", [0, 3, 9][stop - 1])
    resumed = job(name, graph := skewed(5, directed=False), 1, **kept)
    assert resumed.stats["resumed_from"] == (stop - 1 or None)
    assert rows(resumed) == rows(job(name, graph, 1))


@pytest.mark.parametrize("seed", range(4))
def test_deep_searches(alone, monkeypatch, seed):
    """In which ranks run ahead, and correct each other through hubs."""
    monkeypatch.setattr(hubs, "HUB_DEGREE", 4)
    rng = random.Random(seed)
    edges = [(n, n + rng.randint(1, 3), rng.randrange(3)) for n in range(150) for _ in range(2)]
    options = {"directed": seed < 2, "partition": ["hash", "range"][seed % 2]}
    graph, model = (bsp.from_edges(edges, comm=ranks, **options) for ranks in (None, alone))
    for search in (algorithms.bfs, algorithms.bellman_ford):
        assert rows(search(graph, 0)) == rows(search(model, 0))


@pytest.mark.parametrize("partition", ["hash", "range"])
@pytest.mark.parametrize("directed", [True, False])
def test_one_rank_foretells_the_layout(comm, alone, many_hubs, partition, directed):
    told = shares.of(skewed(6, directed=directed, comm=alone).data, partition, comm.size)
    graph = skewed(6, directed=directed, partition=partition)
    view = graph.data.partial.view("out")
    own = len(graph.data.keys), graph.data.partial.stored.size, view.size
    held = comm.gather([*own, view.plan.slots - view.plan.vertices, view.plan.vertices - own[0]])
    assert np.transpose(told[:5]).tolist() == held
    sent = algorithms.pagerank(graph, iterations=3).stats["bytes_sent"]
    assert sent == 3 * graph.info()["partitions"][partition]["superstep_bytes"]


@pytest.mark.parametrize("partition", ["hash", "range"])
@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("centres", [1, 3])
def test_stars_are_even_by_default(comm, partition, directed, centres):
    graph = stars(centres, 9000 // centres, directed=directed, partition=partition)
    walked = comm.gather(graph.data.partial.view("out").size)
    assert max(walked) < 1.2 * np.mean(walked)
    told = graph.info(8)["partitions"][partition]
    assert told["hubs"] == centres and told["edge_balance"] < 1.2


def test_a_sample_finds_the_hubs_that_the_degrees_show(comm):
    """Though one comes at a fixed stride, and others are just above or below the limit."""
    ends = np.arange(300_000) + 1000
    ends[::4] = 0
    least = int(max(hubs.LEAST_DEGREE, hubs.HEAVY_SHARE * len(ends) / comm.size))
    ends[1::4][: 40 * least].reshape(40, least)[:] = np.arange(1, 41)[:, None]
    ends[2::4][:20] = np.arange(1, 21)
    own = comm.share(len(ends))
    found = hubs.among(comm, np.array_split(ends[own.start : own.stop], 9))
    assert np.flatnonzero(found.flags(np.arange(99))).tolist() == [*range(21 * (comm.size > 1))]


def test_an_even_graph_is_not_split():
    graph = bsp.generate("social", 10)
    assert graph.data.partial is graph.data and not graph.info(8)["partitions"]["hash"]["hubs"]
