"""Ranges change no result, and `info` foretells what a job will hold."""

import itertools
import random
from collections import Counter

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import bsp
from bsp import algorithms
from bsp.algorithms.louvain import louvain
from bsp.kernels.primitives.ids import owners
from bsp.partition.exchange import placement
from bsp.partition.exchange.sorting import sort_order
from tests.collective.helpers import arcs, random_graph, rows


class Gossip(bsp.Vertex):
    """Has mail in flight, and changes the graph."""

    def compute(self, messages):
        self.value = (self.value or 0) + len(messages)
        if self.superstep < 3:
            for edge in self.edges:
                self.send(edge.target, 1)
                if self.superstep == 1 and edge.weight < 3:
                    self.remove_edge(self.id, edge.target)
        self.vote_to_halt()


def answers(graph, source):
    graph = graph.join(algorithms.degrees(graph))
    other = graph.subgraph(edges="weight > 4").repartition("hash")
    yield from (algorithms.bellman_ford(graph, source), algorithms.bfs(graph, source))
    yield algorithms.landmarks(graph, k=2, pairs=graph.edges.select("source", "target"))
    for name in ("pagerank", "cdlp", "louvain", "k_core", "clustering", "strong_components"):
        yield getattr(algorithms, name)(graph)
    yield from (bsp.run(Gossip, graph), graph.collect_edges("both"))
    yield from (graph.combine(other).edges, other.overlap(graph).edges, graph.merge_edges().edges)
    yield from (graph.summarize("degree").edges, graph.match("(a)-->(b)-->(a) RETURN a, b"))
    yield graph.split("degree").aggregate("count", "count").heads
    yield graph.add_edges([(source, source, 1)]).remove_vertices([source]).triplets


@pytest.mark.parametrize("seed", [0, 2, 3, 5])
def test_no_result_changes(seed):
    hashed, ids, edges, directed = random_graph(seed, large=seed != 0)
    ranged = bsp.from_edges(edges, ids, directed=directed, partition="range")
    assert (hashed.stats["partition"], ranged.stats["partition"]) == ("hash", "range")
    for found, expected in zip(answers(ranged, ids[0]), answers(hashed, ids[0]), strict=True):
        assert_frame_equal(found.gather(), expected.gather(), rel_tol=1e-9, abs_tol=0)


def test_louvain_is_the_same_on_a_larger_graph():
    graph = bsp.generate("social", 10, shuffle=False)
    assert rows(louvain(graph.repartition("range"))) == rows(louvain(graph))


@pytest.mark.parametrize("directed", [True, False])
def test_ranges_balance_edges_and_not_vertices(comm, directed):
    rng = random.Random(1)
    edges = [(int(3000 * rng.random() ** 2), rng.randrange(3000)) for _ in range(20_000)]
    graph = bsp.from_edges(edges, directed=directed, partition="range").data
    walked = comm.gather(len(graph.view().targets))
    assert max(walked) < 1.15 * sum(walked) / comm.size
    runs = comm.gather((graph.keys.min(), graph.keys.max()))
    assert all(before[1] < after[0] for before, after in itertools.pairwise(runs))


def test_a_filter_comes_before_the_ranges(comm):
    edges = [(n, n + 1) for n in range(3000)]
    graph = bsp.from_edges(edges, where="id < 300", partition="range")
    assert max(graph.stats["by_rank"]["edges"]) <= 300 / comm.size + 1


@pytest.mark.parametrize("seed", range(8))
def test_info_against_plain_counts(comm, seed):
    graph, ids, edges, directed = random_graph(seed)
    keys = dict(
        zip(ids, graph.data.ids.to_keys(pl.Series(ids, dtype=graph.data.ids.dtype))[0], strict=True)
    )
    homes = dict(zip(ids, owners(np.array([*keys.values()]), 5).tolist(), strict=True))
    every = arcs(edges, directed)
    slots = {(homes[a], b) for a, b, _ in every if homes[a] != homes[b]}
    found = graph.info(5)["partitions"]["hash"]
    assert found["most_vertices"] == max(Counter(homes.values()).values())
    assert found["most_edges"] == max(Counter(homes[a] for a, _, _ in every).values())
    assert found["cut_edges"] == sum(homes[a] != homes[b] for a, b, _ in edges)
    assert found["superstep_bytes"] == 8 * len(slots)


@pytest.mark.parametrize("partition", ["hash", "range"])
def test_one_rank_foretells_a_jobs_traffic(comm, alone, partition):
    told = bsp.generate("road", 12, shuffle=False, comm=alone).info(comm.size)["partitions"]
    graph = bsp.generate("road", 12, shuffle=False).repartition(partition)
    stats = algorithms.pagerank(graph, iterations=3).stats
    assert stats["bytes_sent"] == 3 * told[partition]["superstep_bytes"]
    assert max(stats["by_rank"]["vertices"]) == told[partition]["most_vertices"]
    assert 10 * told["range"]["cut_edges"] <= told["hash"]["cut_edges"]


@pytest.mark.parametrize(
    ("shape", "shuffle", "kind"),
    [("road", False, "range"), ("road", True, "hash"), ("kron", False, "hash")],
)
def test_auto_takes_ranges_where_they_cut_far_fewer(comm, folder, shape, shuffle, kind):
    graph = bsp.generate(shape, 12 if shape == "road" else 9, shuffle=shuffle)
    exact = graph.info(comm.size if comm.size > 1 else 16)["partitions"]
    assert (3 * exact["range"]["cut_edges"] < exact["hash"]["cut_edges"]) == (kind == "range")
    graph.write(folder / "g.csv")
    graph.repartition("range" if kind == "hash" else "hash").write(folder / "g.bsp")
    read = [bsp.read(folder / name, partition="auto") for name in ("g.csv", "g.bsp")]
    for found in [*read, graph.repartition("auto"), bsp.from_edges(graph.edges, partition="auto")]:
        assert (found.stats["partition"], found.num_edges) == (kind, graph.num_edges)


@pytest.mark.parametrize("count", [0, 1, 2, 3])
def test_auto_on_next_to_no_edges(count):
    edges = [(n, n + 1) for n in range(count)]
    assert rows(bsp.from_edges(edges, [0], partition="auto").edges) == edges


@pytest.mark.parametrize(("step", "partition"), [(1, None), (1, "hash"), (40_503, None)])
def test_the_default_stays_a_hash_and_points_out_ranges(comm, caplog, step, partition):
    path = np.arange(70_001) * step % 70_001
    with caplog.at_level("INFO", "bsp"):
        graph = bsp.from_edges({"source": path[1:], "target": path[:-1]}, partition=partition)
    assert graph.stats["partition"] == "hash"
    is_hinted = comm.size > 1 and (comm.rank, step, partition) == (0, 1, None)
    assert ("ranges of ids would cut 0%: partition='auto'" in caplog.text) == is_hinted


def test_cuts_at_the_ends_of_the_keys(comm):
    keys = [np.array([-(2**63), -1, 0, 2**63 - 1])]
    assert placement.by_edges(comm, 4, False, keys, keys).cuts == (-1, 0, 2**63 - 1)


@pytest.mark.parametrize("seed", [1, 3])
def test_saved_ranges_open_on_any_ranks(alone, folder, seed):
    graph, _, edges, _ = random_graph(seed, large=True)
    graph.repartition("range").subgraph("id is not null").write(folder / "g.bsp")
    for ranks, asked in [(None, None), (alone, None), (None, "hash")]:
        again = bsp.read(folder / "g.bsp", comm=ranks, partition=asked)
        assert (again.stats["partition"], rows(again.edges)) == (asked or "range", sorted(edges))
        assert rows(algorithms.components(again)) == rows(algorithms.components(graph))


def test_a_checkpoint_resumes_under_the_other_partition(folder):
    graph = random_graph(4, large=True)[0]
    bsp.run(Gossip, graph, max_iterations=2, checkpoint=folder)
    resumed = bsp.run(Gossip, graph.repartition("range"), checkpoint=folder)
    assert resumed.stats["resumed_from"] == 2
    assert rows(resumed) == rows(bsp.run(Gossip, graph))


def test_refusals():
    graph = bsp.from_edges([(1, 2)])
    for call, message in [
        (lambda: graph.repartition("metis"), "there are: hash, range"),
        (lambda: bsp.from_edges([(1, 2)], partition="ranges"), "Did you mean 'range'"),
        (lambda: graph.info(0), "from 1 to 1,000,000"),
    ]:
        with pytest.raises(bsp.InputError, match=message):
            call()
    assert (
        bsp.from_edges([], [1, 2], partition="range").info(3)["partitions"]["range"]["cut_edges"]
        == 0
    )


@pytest.mark.parametrize("seed", range(60))
def test_sort_order_against_sorted(seed, monkeypatch):
    monkeypatch.setattr("bsp.kernels.threads.PIECE_ITEMS", [5, 40, 1000][seed % 3])
    monkeypatch.setattr("bsp.kernels.threads.count", 2)
    rng, inf = random.Random(seed), float("inf")
    pools = [
        (pl.Int64, [-(2**63), 2**63 - 1, 0, 1, 2**40, 2**40 + 1]),
        (pl.Int64, range(50)),
        (pl.Int64, [7]),
        (pl.UInt32, [0, 5, 2**32 - 1]),
        (pl.Float64, [-inf, -1.5, -1.0, -0.0, 0.0, 5e-324, 0.1, 0.1 + 2**-55, inf]),
        (pl.Int64, [None, 1, 2]),
        (pl.String, ["a", "b", "é"]),
    ]
    size = rng.choice([1, 2, 3, 300])
    columns = [
        pl.Series(rng.choices(x, k=size), dtype=y) for y, x in rng.choices(pools, k=1 + seed % 4)
    ]
    table = [tuple((x is None, x or 0) for x in row) for row in zip(*columns, strict=True)]
    assert sort_order(columns).tolist() == sorted(range(size), key=table.__getitem__)
