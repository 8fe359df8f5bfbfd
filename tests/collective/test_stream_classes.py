"""`Vertex` classes on streams, against Pregel in plain Python on a plain replay."""

import tracemalloc
from collections import Counter

import numpy as np
import polars as pl
import pytest

import bsp
from bsp.engine.incremental import IncrementalRun
from bsp.partition.adjacency.growing import GrowingDictionary
from bsp.storage.store import Settings
from bsp.storage.updates import ADD, DELETE
from bsp.streaming.graph import LiveGraph
from bsp.vertex.declaration import Declaration
from bsp.vertex.incremental import IncrementalVertex
from tests.collective.helpers import arcs, rows
from tests.collective.pregel import pregel
from tests.collective.test_streams import random_updates
from tests.replay import replay

FIELDS = {"fields": "source,target,weight,time", "snapshot_every": 25}


class Chatter(bsp.Vertex):
    """Its value depends on each waking, on the order of edges and ids, and on all mail."""

    value_type = message_type = edge_value_type = int
    aggregators = {"woken": bsp.Aggregator("sum", int)}

    def initial_value(self):
        return self.out_degree

    def compute(self, messages):
        value = self.value + sum(messages) + self.num_vertices + self.aggregated("woken")
        for edge in self.edges:
            edge.value = (edge.value or 0) + 1
            value = (3 * value + int(1000 * edge.weight + 0.1) + edge.value) % 1009
            if edge.target < self.id and self.superstep == 0:
                self.send(edge.target, value + 1)
        for edge in self.in_edges:
            value = (5 * value + int(edge.source > self.id)) % 1009
        if self.superstep < 2 and value % 3 == 0:
            self.send_to_in_neighbors(value + 1)
        self.value = value
        self.aggregate("woken", 1)
        self.vote_to_halt()


class Summed(Chatter):
    combiner = "sum"


class Simple(Summed):
    simple_undirected = True


class Untyped(Summed):
    value_type = message_type = edge_value_type = None


def expected_values(program, updates, directed, **aging):
    """For each snapshot. Each edge is told apart by its place in the updates."""
    values, before = {}, Counter()
    for end in range(25, len(updates) + 1, 25):
        edges = replay(updates[:end], directed, **aging)
        stamps = [(*x[:3], n, x[4]) for n, x in enumerate(updates[:end])]
        now = Counter(replay(stamps, directed, aging.get("window", np.inf)))
        woken = {v for edge in (now - before) + (before - now) for v in edge[:2]}
        ids, both, before = {v for edge in edges for v in edge[:2]}, arcs(edges, directed), now
        if program.simple_undirected:
            lightest = {(a, b): w for a, b, w in sorted(arcs(edges, False))[::-1] if a != b}
            both = [(*pair, weight) for pair, weight in lightest.items()]
        kept = {v: value for v, value in values.items() if v in ids}
        values = pregel(program, ids, both, kept, woken)[0]
        yield sorted(values.items())


@pytest.mark.parametrize(
    ("program", "seed", "interpret"),
    [
        *((Chatter, 0, True), (Summed, 1, True), (Simple, 2, True), (Untyped, 5, True)),
        *(
            pytest.param(x, n, False, marks=pytest.mark.slow)
            for x, n in ((Chatter, 4), (Summed, 1), (Simple, 0))
        ),
    ],
)
def test_random_streams(program, seed, interpret, folder):
    """Beside TunkRank, which shares the graph's rows."""
    name, directed = [int, "v{}".format][seed % 2], seed < 3
    aging = [{}, {"window": 70}, {"half_life": 50, "window": 150}][seed % 3]
    updates = random_updates(seed, 250, name)
    run = {program: {"interpret": interpret}, "tunkrank": {}}
    snapshots = bsp.stream(
        updates, store=folder / "s", run=run, directed=directed, **FIELDS, **aging
    )
    for snapshot, values in zip(
        snapshots, expected_values(program, updates, directed, **aging), strict=True
    ):
        assert [row[:2] for row in rows(snapshot.result)] == values
    graph = bsp.read(folder / "s")
    scores = bsp.algorithms.tunkrank(graph).gather()["score"]
    assert np.allclose(snapshot.result.gather()["score"], scores, rtol=1e-5)


@pytest.mark.parametrize(("program", "name"), [(Summed, "v{}".format), (Untyped, int)])
def test_values_outlive_resumes_kills_and_new_graphs(
    program, name, folder, alone, once, monkeypatch
):
    updates = [x for x in random_updates(3, 300, name) if x[0] != "="][:200]
    expected = list(expected_values(program, updates, True, window=70))

    def follow(first, last, **options):
        options = {"store": folder / "s", "run": program, "interpret": True} | options
        feed = updates[25 * first : 25 * last]
        return [rows(x.result) for x in bsp.stream(feed, window=70, **FIELDS, **options)]

    assert follow(0, 3) == expected[:3]
    assert once(lambda: follow(3, 4, comm=alone)) == expected[2:4]
    # As if killed between a snapshot's commit and the saving of its values.
    list(bsp.stream(updates[100:125], store=folder / "s", **FIELDS))
    monkeypatch.setattr("bsp.streaming.graph.LiveGraph.is_worn", lambda self, now: True)
    assert follow(5, 8) == expected[4:]
    assert len(list(folder.glob("s/_values/*/*.json"))) == 1


class Remembers(bsp.Vertex):
    """Counts the snapshots in which it woke, and remembers its first two neighbours."""

    value_type = {"times": int, "first": (bsp.Id, 2), "is_x": bool}
    step = 1

    def compute(self, messages):
        self.value.times += self.step
        self.value.is_x = self.id == "x"
        for edge in self.edges:
            if self.value.first[0] == self.id:
                self.value.first[0] = edge.target
        self.vote_to_halt()


@pytest.mark.parametrize("interpret", [pytest.param(False, marks=pytest.mark.slow), True])
def test_values_may_name_vertices_that_have_gone(folder, interpret):
    def follow(*updates, **options):
        options |= {"store": folder / "s", "snapshot_every": 1, "interpret": interpret}
        return rows([*bsp.stream(updates, run=Remembers, **options)][-1].result)

    follow([("m", "q"), ("y", "x")], [("a", "m")], [("m", "b"), ("-", "m", "q")])
    assert follow(("q", "y")) == [
        ("a", 1, ["m", "a"], False),
        ("b", 1, ["b", "b"], False),
        ("m", 3, ["q", "m"], False),
        ("q", 1, ["y", "q"], False),
        ("x", 1, ["x", "x"], True),
        ("y", 2, ["x", "y"], False),
    ]
    assert [row[1] for row in follow(("a", "b"), step=10)] == [20, 20, 10, 10, 10, 10]


class Reader(bsp.Vertex):
    vertex_properties = {"name": "id"}
    edge_properties = {"length": "weight"}

    def compute(self, messages):
        self.value = f"{self.name}{sum(edge.length for edge in self.edges):g}"
        self.vote_to_halt()


def test_the_id_and_the_weight_are_properties(folder):
    feed = [("a", "b", 2), ("a", "c", 3)]
    *_, last = bsp.stream(feed, store=folder / "s", run=Reader, snapshot_every=1)
    assert rows(last.result) == [("a", "a5"), ("b", "b0"), ("c", "c0")]


class Endless(bsp.Vertex):
    value_type = message_type = int
    combiner = "sum"

    def compute(self, messages):
        self.value += 1 + 100 * sum(messages)
        self.send_to_neighbors(1)


@pytest.mark.parametrize("interpret", [pytest.param(False, marks=pytest.mark.slow), True])
def test_a_limit_leaves_no_mail_for_the_next_snapshot(folder, interpret):
    options = {"run": Endless, "max_iterations": 2, "interpret": interpret, "snapshot_every": 1}
    *_, last = bsp.stream([(1, 2), (2, 3)], store=folder / "s", **options)
    assert (rows(last.result), last.stats["converged"]) == ([(1, 2), (2, 104), (3, 102)], False)


class Ripple(bsp.Vertex):
    value_type = message_type = int
    combiner = "sum"
    aggregators = {"calls": bsp.Aggregator("sum", int, persistent=True)}

    def compute(self, messages):
        self.aggregate("calls", 1)
        self.value += sum(messages)
        if self.superstep == 0:
            self.send_to_in_neighbors(1)
            for edge in self.edges:
                self.send(edge.target, int(edge.weight))
        self.vote_to_halt()


@pytest.mark.parametrize("interpret", [pytest.param(False, marks=pytest.mark.slow), True])
@pytest.mark.parametrize("ids", ["integer", "string"])
def test_the_work_follows_the_batch(ids, interpret, comm):
    """On a ring, count the calls of `compute`, the values to save, and the bytes allocated. One
    more byte for each vertex, as from any pass that makes an array, would show."""

    def work(size):
        def updates(op, sources, step):
            table = pl.DataFrame({"source": sources, "target": (sources + step) % size})
            table = table.cast(graph.settings.columns["source"]).with_row_index("number")
            table = table.with_columns(op=pl.lit(op, pl.UInt8), weight=2.0, time=0.0)
            return table.gather_every(comm.size, comm.rank)

        graph = LiveGraph(comm, Settings(True, ids, None, None, False))
        program = IncrementalVertex(Declaration(Ripple, {}), None, interpret, None)
        run, costs = IncrementalRun(program, graph), []
        run.update(graph.apply(updates(ADD, np.arange(size), 1), 0.0))
        for first in range(0, 500, 100):
            some = np.arange(first, first + 50, 10)
            batch = pl.concat([updates(ADD, some, 3), updates(DELETE, some + 5, 1)])
            tracemalloc.start()
            run.update(graph.apply(batch, 0.0))
            saved, peak = program.changed_values(False).height, tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            costs.append((program.aggregates.values["calls"], comm.total(saved), peak))
        return np.median(costs, axis=0)

    size = 30_000 if interpret else 300_000
    small, large = work(1000), work(size)
    assert (large[:2] == small[:2]).all()
    assert large[2] < small[2] + size / comm.size / 2


def test_pickled_values_must_be_private(folder, once):
    list(bsp.stream([(1, 2)], store=folder / "s", run=Untyped))
    once(lambda: next(folder.glob("s/_values/*")).chmod(0o777))
    with pytest.raises(bsp.InputError, match="others can write"):
        list(bsp.stream([(2, 3)], store=folder / "s", run=Untyped))


@pytest.mark.parametrize(
    "name",
    [lambda n: f"m{n:07}", lambda n: f"m{10**7 - n:07}", str, lambda n: f"{n * 7919 % 10007}"],
    ids=["rising", "falling", "unpadded", "scattered"],
)
def test_a_growing_dictionary_keeps_the_order(name, comm, monkeypatch):
    monkeypatch.setattr("bsp.partition.adjacency.growing.LEAST_SURPLUS", 0)
    dictionary, known = GrowingDictionary(comm, pl.Series(dtype=pl.String), np.zeros(0, int)), {}
    for batch in (["a", "z"], *([*map(name, range(n, n + 110))] for n in range(0, 3000, 100))):
        dictionary, codes = dictionary.extended(
            pl.Series(mine := batch[comm.rank :: comm.size], dtype=pl.String)
        )
        for string, code in comm.gather_items(zip(mine, codes.tolist(), strict=True)):
            assert known.setdefault(string, code) == code
    codes = np.array([known[string] for string in sorted(known)])
    assert (np.diff(codes) > 0).all()
    assert dictionary.decode(np.r_[codes, -1]).to_list() == [*sorted(known), None]
    assert dictionary.encode(pl.Series([*sorted(known), "b"])).tolist() == [*codes, -1]
    assert len(dictionary.shard) <= 2 * len(known) // comm.size
