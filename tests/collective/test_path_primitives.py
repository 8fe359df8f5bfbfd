"""`bsp.DeltaStepping` and `bsp.ConnectedSets`, as a user's program has them, and on threads."""

import math

import networkx as nx
import numpy as np
import polars as pl
import pytest

import bsp
from bsp import algorithms
from bsp.kernels import threads
from bsp.storage.store import Settings
from bsp.streaming.graph import LiveGraph
from tests.collective.helpers import arcs, random_graph, rows


class TwoSearches(bsp.Program):
    def __init__(self, first, second):
        self.sources = {"first": first, "second": second}

    def prepare(self, graph):
        view = graph.view("out")
        lengths = view.arrange(graph.edge_column("weight").to_numpy())
        self.paths = bsp.DeltaStepping(view, graph.keys, lengths)

    def initial_state(self):
        return bsp.State()

    def start(self, state):
        ids = self.graph.vertex_column("id")
        for name, source in self.sources.items():
            self.paths.start(np.flatnonzero(ids == source), name, saved=state)

    def step(self, superstep):
        return self.paths.step()

    def state(self):
        return self.paths.state()

    def output(self):
        return bsp.Output([pl.Series(name, x.distances) for name, x in self.paths.searches.items()])


class Once(bsp.Program):
    value = bsp.VertexState(np.int64, result=True)

    def __init__(self, call):
        self.call = call

    def step(self, superstep):
        self.value = self.call(self.graph, self.graph.view("out"))
        return 0


@pytest.mark.parametrize("seed", range(4))
def test_searches_share_their_supersteps_and_resume(seed, folder):
    graph, ids, edges, directed = random_graph(seed, [0, 1, 2.5, 40])
    oracle = nx.MultiDiGraph()
    oracle.add_nodes_from(ids)
    oracle.add_weighted_edges_from(arcs(edges, directed))
    found = [nx.single_source_dijkstra_path_length(oracle, v) for v in (ids[0], ids[-1])]
    bsp.run(TwoSearches(ids[0], ids[-1]), graph, max_iterations=1, checkpoint=folder / "ck")
    result = bsp.run(TwoSearches(ids[0], ids[-1]), graph, checkpoint=folder / "ck")
    assert rows(result) == [(v, *(x.get(v, math.inf) for x in found)) for v in sorted(ids)]


def test_the_smallest_of_any_values():
    graph = bsp.from_edges([(1, 2), (3, 2), (5, 4)], [1, 2, 3, 4, 5, 6])
    largest = Once(lambda graph, view: -bsp.ConnectedSets(view).smallest(-graph.keys))
    assert bsp.run(largest, graph).to_dict() == {1: 3, 2: 3, 3: 3, 4: 5, 5: 5, 6: 6}


def test_sets_of_a_graph_that_has_changed(comm):
    graph = LiveGraph(comm, Settings(True, "integer", None, None, False))
    adding, deleting = [(0, v, v + 1) for v in range(1, 9)], [(1, 4, 5)]
    for updates in (adding, deleting):
        table = pl.DataFrame(updates, {"op": pl.UInt8, "source": int, "target": int}, orient="row")
        table = table.with_columns(weight=1.0, time=0.0).with_row_index("number")
        graph.apply(table.gather_every(comm.size, comm.rank), 0.0)
    least, living = bsp.ConnectedSets(graph.view("out")).smallest(graph.keys), graph.living()
    assert least[living].tolist() == [1 if v < 5 else 5 for v in graph.keys[living]]


MISTAKES = {
    "view must come from graph.view": lambda g, v: bsp.ConnectedSets(g),
    "values must be int64": lambda g, v: bsp.ConnectedSets(v).smallest(g.keys / 2),
    "keys must have an entry for each": lambda g, v: bsp.DeltaStepping(v, range(9)),
    "lengths must have an entry": lambda g, v: bsp.DeltaStepping(v, g.keys, range(9)),
    "not negative, unlike -1": lambda g, v: bsp.DeltaStepping(v, g.keys, -np.ones(len(v.targets))),
    "unlike nan": lambda g, v: bsp.DeltaStepping(v, g.keys, v.targets * np.nan),
    "sources holds 7": lambda g, v: bsp.DeltaStepping(v, g.keys).start([7]),
    "saved must be a bsp.State": lambda g, v: bsp.DeltaStepping(v, g.keys).start([], saved=3),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes(message):
    with pytest.raises(bsp.InputError, match=message):
        bsp.run(Once(MISTAKES[message]), bsp.from_edges([(1, 2), (2, 3)]))


@pytest.mark.parametrize("shape", ["kron", "social", "road"])
def test_pieces_and_threads_change_no_bit(shape, monkeypatch):
    graph = bsp.generate(shape, 9)
    sources = graph.edges.gather()["source"].unique().sort()[:3].to_list()

    def answers():
        results = [algorithms.bellman_ford(graph, sources[0], weight=x) for x in (None, False)]
        results += [algorithms.landmarks(graph, source=sources), algorithms.components(graph)]
        return [(rows(result), result.supersteps) for result in results]

    expected, before = answers(), threads.count
    monkeypatch.setattr(threads, "PIECE_ITEMS", 24)
    try:
        bsp.set_threads(7)
        assert answers() == expected
    finally:
        bsp.set_threads(before)


@pytest.mark.parametrize("shape", ["kron", "social", "road"])
def test_components_with_and_without_both_directions(shape):
    graph = bsp.generate(shape, 10).subgraph(edges="weight > 60")
    oracle = nx.Graph(edge[:2] for edge in rows(graph.edges))
    oracle.add_nodes_from(graph.vertices.gather()["id"])
    expected = {v: least for x in nx.connected_components(oracle) for least in [min(x)] for v in x}
    assert algorithms.components(graph).to_dict() == expected
    graph.data.view("both")
    assert algorithms.components(graph).to_dict() == expected
