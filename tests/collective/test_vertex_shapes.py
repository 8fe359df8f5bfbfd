"""Lists, arrays and records in a class, beside plain Python."""

import math
import shutil
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

import bsp
from bsp.vertex import topology
from tests.collective.helpers import arcs, random_graph, rows
from tests.collective.test_checkpoints import crashed, restart  # noqa: F401

MODES = [True, pytest.param(False, marks=pytest.mark.slow)]
ROUNDS = 3


@pytest.fixture(autouse=True)
def tight_heaps(monkeypatch):
    """So that lists move between supersteps."""
    monkeypatch.setattr(topology, "SPARE_BYTES", 0)


class Trip(NamedTuple):
    cost: float
    stops: list[bsp.Id]


class Trips(bsp.Vertex):
    """Each vertex keeps the two cheapest walks of each length that end at it."""

    value_type = {
        "best": list[Trip],
        "grew": int,
        "counts": (np.int16, (ROUNDS + 1, 2)),
        "last": ({"cost": float, "start": bsp.Id}, 2),
        "log": {"sizes": list[np.uint8]},
    }
    edge_value_type = list[float]
    message_type = Trip

    def initial_value(self):
        last = [(0.0, self.id), (0.0, self.id)]
        counts = np.zeros((ROUNDS + 1, 2))
        return {"grew": 0, "best": [], "counts": counts, "last": last, "log": {"sizes": []}}

    def compute(self, messages):
        me, before = self.value, self.value.best
        trips = [(cost, stops + [self.id]) for cost, stops in messages]  # noqa: RUF005
        trips = sorted(trips)[:2] if self.superstep else [(0.0, [self.id])]
        me.best = me.best[:]
        for place, trip in enumerate(trips):
            me.best.append(trip)
            me.last[place] = me.best[-1].cost, me.best[-1].stops[0]
            for edge in self.edges:
                edge.value += [trip[0]]
                if self.superstep < ROUNDS:
                    self.send(edge.target, {"stops": trip[1], "cost": trip[0] + edge.weight})
        me.grew += len(before) < len(me.best)
        me.counts[self.superstep, 0], me.counts[self.superstep][1] = len(messages), len(trips)
        me.log.sizes.append(len(trips))
        self.vote_to_halt()


def trips(ids, edges):
    found = {v: [[(0.0, [v])]] for v in ids}
    counts = {v: [[0, 1]] for v in ids}
    for step in range(ROUNDS):
        for v in ids:
            mail = [(c + w, [*x, v]) for a, b, w in edges if b == v for c, x in found[a][step]]
            found[v].append(sorted(mail)[:2])
            counts[v].append([len(mail), len(found[v][-1])])
    values = []
    for v in sorted(ids):
        last, sizes = [{"cost": 0.0, "start": v}] * 2, [len(some) for some in found[v] if some]
        for some in found[v]:
            last[: len(some)] = [{"cost": cost, "start": stops[0]} for cost, stops in some]
        best = [{"cost": cost, "stops": stops} for some in found[v] for cost, stops in some]
        values.append((v, best, len(sizes), counts[v], last, {"sizes": sizes}))
    return values, sorted((a, b, [c for x in found[a] for c, _ in x]) for a, b, _ in edges)


def both_tables(result):
    return rows(result), sorted(rows(result.edges))


@pytest.mark.parametrize(
    ("seed", "interpret"),
    [*((seed, True) for seed in range(6)), pytest.param(3, False, marks=pytest.mark.slow)],
)
def test_lists_of_records_of_lists(seed, interpret):
    graph, ids, edges, directed = random_graph(seed, large=seed == 3)
    found = bsp.run(Trips, graph, interpret=interpret)
    assert both_tables(found) == trips(ids, arcs(edges, directed))


@pytest.mark.parametrize("interpret", MODES)
def test_resuming_on_other_ranks(folder, crashed, alone, comm, interpret):  # noqa: F811
    graph, ids, edges, _ = random_graph(3, large=True)

    def job(graph, path):
        return bsp.run(Trips, graph, checkpoint=path, checkpoint_every=1, interpret=interpret)

    crashed(3, lambda: job(graph, folder / "ck"))
    shutil.copytree(folder / "ck", own := folder / str(comm.rank))
    comm.total(0)
    for again in job(bsp.from_edges(edges, ids, comm=alone), own), job(graph, folder / "ck"):
        assert again.stats["resumed_from"] == 2
        assert both_tables(again) == trips(ids, edges)


class Grows(bsp.Vertex):
    """Each vertex adds a child and an edge each way, and later reads that child's list."""

    value_type = list[np.int8]
    edge_value_type = list[int]
    edge_properties = ["tags"]
    missing_vertex = "drop"
    item = 1
    last = 4

    def compute(self, messages):
        self.value.append(self.item)
        for edge in self.edges:
            edge.value.extend(edge.tags)
        if self.id < 100 and self.superstep == 1:
            self.add_vertex(self.id + 100, self.value)
            self.add_edge(self.id, self.id + 100, 1.0, [self.id])
            self.add_edge(self.id + 100, self.id, 1.0, self.value)
            self.remove_vertex(3)
            self.value = []
        if self.id < 100 and self.superstep == 2:
            self.request(self.id + 100)
        if self.id < 100 and self.superstep == 3:
            self.value += self.response(self.id + 100)[1:]
        if self.superstep == self.last:
            self.vote_to_halt()


@pytest.mark.parametrize("interpret", MODES)
def test_lists_while_the_graph_changes(interpret):
    edges = {"source": [1, 1, 2], "target": [2, 2, 3], "tags": [[8, 9], [7], None]}
    found = bsp.run(Grows, bsp.from_edges(edges), interpret=interpret)
    assert found.to_dict() == dict.fromkeys([1, 2, 101, 102, 103], [1] * 5)
    expected = [(1, 2, [7] * 5), (1, 2, [8, 9] * 5), (1, 101, [1]), (2, 102, [2])]
    expected += [(101, 1, [1, 1]), (102, 2, [1, 1])]
    assert sorted(rows(found.edges)) == expected
    with pytest.raises(bsp.VertexError, match=r"vertex \d in superstep 0.*does not fit int8"):
        bsp.run(Grows, bsp.from_edges(edges), interpret=interpret, item=300)


class Reads(bsp.Vertex):
    value_type = {"y": (np.float32, 2), "total": float, "stops": list[bsp.Id], "flags": int}
    vertex_properties = {"x": "x", "m": "m", "pairs": "pairs", "walk": list[bsp.Id]}
    edge_properties = {"e": (float, 2)}

    def compute(self, messages):
        me = self.value
        me.y = self.x * self.m[1]
        me.stops = self.walk[1:] + [self.id]  # noqa: RUF005
        me.total = sum([edge.e[0] - edge.e[1] for edge in self.edges])
        me.flags = sum([pair.n for pair in self.pairs if pair.name == "on"])
        me.flags += 10 * (self.id in self.walk)
        self.vote_to_halt()


def described(walks):
    return pl.DataFrame(
        {
            "id": ["a", "b", "c"],
            "x": pl.Series([[1, 2], None, [0.5, -1]], dtype=pl.Array(pl.Float32, 2)),
            "m": np.arange(12).reshape(3, 2, 2),
            "pairs": [[{"name": "on", "n": 2}, {"name": "off", "n": 3}], None, []],
            "walk": walks,
        }
    )


@pytest.mark.parametrize("interpret", MODES)
def test_properties_of_any_shape(folder, once, interpret):
    edges = {"source": ["a", "a"], "target": ["b", "b"], "e": ["[3, 1]", "[inf,0.5]"]}
    graph = bsp.from_edges(edges, described([["a", "c"], None, ["b"]]))
    graph.write(folder / "saved.bsp")
    expected = [
        ("a", [2.0, 6.0], math.inf, ["c", "a"], 12),
        ("b", [math.nan] * 2, 0.0, ["b"], 0),
        ("c", [5.0, -11.0], 0.0, ["c"], 0),
    ]
    for given in graph, bsp.read(folder / "saved.bsp"):
        result = bsp.run(Reads, given, interpret=interpret)
        assert repr(rows(result)) == repr(expected)
    for name in "out.csv", "out.parquet":  # into the next program
        result.write(folder / name)
        walks = bsp.read_table(folder / name).gather()["stops"]
        again = bsp.run(Reads, bsp.from_edges(edges, described(walks)), interpret=interpret)
        assert [row[3] for row in rows(again)] == [["a", "a"], ["b"], ["c"]]


@pytest.mark.parametrize(
    ("walks", "cause"),
    [
        ([["a"], ["nobody"], []], "'nobody' is no id of this graph"),
        ([["a"], [None], []], "it has a null"),
        (["[]", "a, b", "[]"], "cannot be read as a list of bsp.Id"),
        ([1, 2, 3], "it holds Int64"),
    ],
)
def test_a_property_that_does_not_fit(walks, cause):
    edges = {"source": ["a"], "target": ["b"], "e": [[1, 2]]}
    with pytest.raises(bsp.InputError, match=cause):
        bsp.run(Reads, bsp.from_edges(edges, described(walks)))


def test_a_result_as_text(folder):
    link = {"to": bsp.Id, "ok": bool}

    class Spelled(bsp.Vertex):
        value_type = {"m": (float, (2, 1)), "r": list[link]}
        edge_value_type = list[float]

        def compute(self, messages):
            self.value = [[math.inf], [0.5]], [(e.target, True) for e in self.edges]
            self.vote_to_halt()

    result = bsp.run(Spelled, bsp.from_edges([("a", 'b"')]), interpret=True)
    result.write(folder / "v.csv")
    result.edges.write(folder / "e.csv")
    assert rows(bsp.read_table(folder / "v.csv")) == [
        ("a", "[[inf],[0.5]]", r'[{"to":"b\"","ok":true}]'),
        ('b"', "[[inf],[0.5]]", "[]"),
    ]
    assert rows(bsp.read_table(folder / "e.csv")) == [("a", 'b"', "[]")]


MET = {"who": bsp.Id, "among": list[int]}


class Acquaintances(bsp.Vertex):
    value_type = list[MET]

    def compute(self, messages):
        for edge in self.edges:
            if edge.target not in [row.who for row in self.value]:
                self.value.append((edge.target, [self.out_degree]))
        self.vote_to_halt()


@pytest.mark.parametrize("interpret", MODES)
def test_a_stream_keeps_lists_when_it_is_opened_again(folder, interpret):
    def follow(*updates):
        options = {"store": folder / "s", "snapshot_every": 1, "interpret": interpret}
        return dict(rows([*bsp.stream(updates, run=Acquaintances, **options)][-1].result))

    follow([("m", "q")], [("m", "b"), ("-", "m", "q")])
    found = follow([("m", "a"), ("b", "m")])
    assert {v: [tuple(row.values()) for row in some] for v, some in found.items()} == {
        "a": [],
        "b": [("m", [1])],
        "m": [("q", [1]), ("b", [1]), ("a", [2])],
    }


@pytest.mark.slow
def test_old_lists_are_freed(monkeypatch):
    sizes, reclaim = [], topology.Topology.reclaim

    def watched(self):
        reclaim(self)
        sizes.append(self.heap.nbytes)

    monkeypatch.setattr(topology.Topology, "reclaim", watched)
    edges = {"source": [100], "target": [101], "tags": [list(range(1000))]}
    found = bsp.run(Grows, bsp.from_edges(edges), last=99)
    assert rows(found.edges) == [(100, 101, list(range(1000)) * 100)]
    assert max(sizes) < 3 * 800_000  # of the 40 MB that were written


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"value_type": list}, "cannot be <class 'list'>"),
        ({"value_type": list[str]}, "cannot be <class 'str'>"),
        ({"value_type": (list[int], 2)}, "an array cannot hold lists"),
        ({"value_type": (float, (2**40, 2**40))}, "the limit is 65,536"),
        ({"value_type": list[np.dtype([("a", int)]), 2]}, "cannot hold an array of records"),
        ({"aggregators": {"all": bsp.Aggregator(max, list[int])}}, "cannot combine|cannot hold"),
        ({"message_type": list[int], "combiner": "sum"}, "cannot combine a list of int64"),
    ],
)
def test_types_that_are_refused(members, cause):
    with pytest.raises(bsp.InputError, match=cause):
        bsp.run(type("Odd", (Acquaintances,), members), bsp.from_edges([(1, 2)]))
