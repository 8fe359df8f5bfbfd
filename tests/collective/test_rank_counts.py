"""The same answer on any ranks."""

import pytest
from polars.testing import assert_frame_equal

import bsp
from bsp.algorithms.bellman_ford import BellmanFord
from bsp.algorithms.cdlp import Cdlp
from bsp.algorithms.label_propagation import LabelPropagation
from bsp.algorithms.tunkrank import TunkRank
from bsp.coordinator.job import run
from tests.collective.helpers import random_graph, rows


def programs(graph):
    source = graph.edges.head(1)["source"][0]
    return [
        lambda: BellmanFord(source, None),
        lambda: BellmanFord(source, False),
        lambda: LabelPropagation(None, None, 5),
        lambda: LabelPropagation(True, None, 5),
        lambda: Cdlp(True, None),
        lambda: TunkRank(0.05, True, 1e-9),
    ]


def assert_same_answers(graph, other):
    assert graph.edges.gather().equals(other.edges.gather())
    for make in programs(graph):
        first, second = (run(make(), g, max_iterations=500) for g in (graph, other))
        assert_frame_equal(first.gather(), second.gather(), rel_tol=1e-12, abs_tol=0)
        assert first.supersteps == second.supersteps or first.stats["job"] == "bellman-ford"


@pytest.mark.parametrize("shape", ["kron", "social", "road"])
def test_shapes_as_on_one_rank(alone, shape):
    assert_same_answers(bsp.generate(shape, 12), bsp.generate(shape, 12, comm=alone))


@pytest.mark.parametrize("seed", range(8))
def test_with_messages_of_64_bytes(alone, small_pieces, seed):
    graph, ids, edges, directed = random_graph(seed, weights=[0.1, 0.2, 0.3, 0.7])
    assert_same_answers(graph, bsp.from_edges(edges, ids, directed=directed, comm=alone))


@pytest.mark.parametrize("seed", range(8))
def test_saved_graphs_open_on_other_ranks(alone, folder, once, seed):
    graph, ids, edges, directed = random_graph(seed)
    graph.write(folder / "all.bsp")
    once(lambda: bsp.from_edges(edges, ids, directed=directed, comm=alone).write(folder / "1.bsp"))
    for name, ranks in [("all.bsp", None), ("all.bsp", alone), ("1.bsp", None)]:
        again = bsp.read(folder / name, comm=ranks)
        assert (rows(again.vertices), rows(again.edges)) == (
            [(v,) for v in sorted(ids)],
            sorted(edges),
        )
        found, expected = (bsp.algorithms.bellman_ford(g, ids[-1]) for g in (again, graph))
        assert rows(found) == rows(expected)


def test_each_rank_holds_a_share(comm, folder):
    bsp.generate("social", 12).write(folder / "g.txt.gz")
    data = bsp.read(folder / "g.txt.gz").data
    assert len(data.keys) < 1.15 * data.num_vertices / comm.size
    assert len(data.stored.targets) < 1.15 * data.num_edges / comm.size
