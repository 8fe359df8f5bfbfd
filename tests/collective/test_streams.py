"""Each snapshot's results against NetworkX and SciPy on a plain replay, and against the store."""

import datetime as dt
import itertools
import json
import math
import random

import networkx as nx
import numpy as np
import polars as pl
import pytest
from deltalake import DeltaTable

import bsp
from bsp import algorithms
from bsp.algorithms.tunkrank import IncrementalTunkRank
from bsp.engine.incremental import IncrementalRun
from bsp.kernels import threads
from bsp.storage.store import Settings
from bsp.streaming.graph import LiveGraph
from tests.collective.helpers import arcs, published, rows, tallies
from tests.replay import replay, tunkrank_of

ALL = ["tunkrank", "bellman-ford", "components", "label-propagation", "landmarks"]


def random_updates(seed, count, name=int):
    """Rows of op, source, target, weight and time. Vertices come and go, and times jitter."""
    rng, updates = random.Random(seed), []
    for n in range(count):
        a, b = (rng.choice([0, rng.randrange(12), n // 12 + rng.randrange(9)]) for _ in range(2))
        op = rng.choice("+++++--=")
        a, b = rng.choice(updates)[1:3] if op != "+" and updates else (name(a), name(b))
        updates.append((op, a, b, rng.choice([0, 1, 2, 5, 9]), n + rng.randrange(30)))
    return updates


def check(snapshot, edges, directed, source, weighted=False):
    table, both = snapshot.result.gather(), arcs(edges, directed)
    network = nx.MultiDiGraph()
    network.add_weighted_edges_from(both)
    assert (table["id"].to_list(), snapshot.num_edges) == (sorted(network), len(edges))
    found = {
        name: dict(table.select("id", pl.col(name).alias("x")).rows()) for name in table.columns
    }
    assert found["score"] == pytest.approx(tunkrank_of(both, weighted), rel=1e-5, abs=1e-9)

    def distances(network, start):
        lengths = nx.single_source_dijkstra_path_length(network, start) if start in network else {}
        return pytest.approx({v: lengths.get(v, math.inf) for v in network}, rel=1e-9, abs=0)

    assert found["distance"] == distances(network, source)
    for vertex, parent in found["parent"].items():
        assert (parent is None) == (vertex == source or found["distance"][vertex] == math.inf)
        if parent is not None:
            step = min(edge["weight"] for edge in network[parent][vertex].values())
            assert found["distance"][parent] + step == pytest.approx(found["distance"][vertex])
    parts = nx.weakly_connected_components(network)
    assert found["component"] == {v: min(part) for part in parts for v in part}
    for vertex, votes in tallies(edges, directed, found["label"], weighted).items():
        assert votes[found["label"][vertex]] >= max(votes.values()) * (1 - 1e-9)
    plain = tunkrank_of(both, False)
    for landmark in sorted(plain, key=lambda v: (-round(plain[v], 8), v))[:2]:
        assert found[f"from_{landmark}"] == distances(network, landmark)
        assert found[f"to_{landmark}"] == distances(network.reverse(), landmark)


@pytest.mark.parametrize("seed", range(6))
def test_random_streams(seed, folder, monkeypatch):
    monkeypatch.setattr("bsp.streaming.graph.LEAST_GARBAGE", 0)
    monkeypatch.setattr("bsp.streaming.graph.MOST_HALF_LIVES", 20)
    name, directed = [int, "v{}".format][seed % 2], seed < 3
    aging = [{}, {"window": 70}, {"half_life": 5, "window": 150}][seed % 3]
    updates, seen = random_updates(seed, 400, name), {}
    run = {name: {} for name in ALL} | {"bellman-ford": {"source": name(0)}, "landmarks": {"k": 2}}
    options = {"fields": "source,target,weight,time", "snapshot_every": 40, "directed": directed}
    for snapshot in bsp.stream(updates, store=folder / "s", run=run, **options, **aging):
        seen[snapshot.id] = replay(updates[: 40 * snapshot.id], directed, **aging)
        check(snapshot, seen[snapshot.id], directed, name(0), "half_life" in aging)
    store = bsp.Store(folder / "s")
    for upkeep in (lambda: None, store.compact, lambda: store.expire(keep_latest=4)):
        upkeep()
        for number in store.snapshots()["id"].gather([0, 2, -1]):
            stored = sorted(
                rows(bsp.read(folder / "s", snapshot=number).edges.select(pl.nth(0, 1, 2)))
            )
            assert stored == [(a, b, pytest.approx(w)) for a, b, w in sorted(seen[number])]
    with pytest.raises(bsp.InputError, match="has no snapshot 6; it keeps 7 to 10"):
        bsp.read(folder / "s", snapshot=6)


@pytest.mark.slow
def test_the_same_bits_on_any_threads(folder, monkeypatch):
    monkeypatch.setattr(threads, "PIECE_ITEMS", 8)
    run = {name: {} for name in ALL} | {"bellman-ford": {"source": "v0"}, "landmarks": {"k": 2}}
    options = {"fields": "source,target,weight,time", "snapshot_every": 100, "half_life": 50}
    before, results = threads.count, []
    try:
        for count in (1, 2, 7, 16):
            threads.start(count)
            feed = random_updates(1, 300, "v{}".format)
            snapshots = bsp.stream(feed, store=folder / str(count), run=run, window=150, **options)
            results.append([rows(snapshot.result) for snapshot in snapshots])
    finally:
        threads.start(before)
    assert results[1:] == results[:-1]


@pytest.mark.slow
def test_no_drift_in_a_thousand_epochs(comm):
    updates = random_updates(0, 4000)
    updates = [
        (op, a % 40, b % 40, 10.0 ** (n % 9), t) for n, (op, a, b, _, t) in enumerate(updates)
    ]
    table = pl.DataFrame(updates, ["op", "source", "target", "weight", "time"], orient="row")
    table = table.with_columns(
        pl.col("op").replace_strict(list("+-="), range(3), return_dtype=pl.UInt8)
    )
    table = table.with_row_index("number").cast({"time": pl.Float64})
    graph = LiveGraph(comm, Settings(True, "integer", 300, None, True))
    run = IncrementalRun(IncrementalTunkRank(p=0.3, weight=True), graph)
    step = 4 if comm.size < 3 else 40  # ranks that share a core are slow
    for start in range(0, 4000, step):
        batch = table[start : start + step].gather_every(comm.size, comm.rank)
        run.update(graph.apply(batch, table["time"][: start + step].max()))
    expected = tunkrank_of(replay(updates, True, window=300), True, 0.3)
    assert dict(rows(bsp.Table(graph.frame([run.program.output()])))) == pytest.approx(
        expected, rel=3e-6, abs=1e-9
    )


@pytest.mark.parametrize("window", [None, "14d"])
def test_college_messages(data, folder, window):
    path = data / "real" / "CollegeMsg.txt"
    options = {"fields": "source,target,time", "snapshot_every": 10_000, "window": window}
    for snapshot in bsp.stream(
        path, store=folder / "s", run=ALL[:3], source=1, once=True, **options
    ):
        graph, table = bsp.read(folder / "s", snapshot=snapshot.id), snapshot.result.gather()
        assert np.allclose(table["score"], algorithms.tunkrank(graph).gather()["score"], rtol=1e-5)
        assert table["component"].equals(algorithms.components(graph).gather()["component"])
        if 1 in table["id"]:
            assert table["distance"].equals(algorithms.bellman_ford(graph, 1).gather()["distance"])
    assert snapshot.stats["records"] == 59_835
    assert window or (snapshot.num_vertices, snapshot.num_edges) == (1899, 59_835)
    times = bsp.Store(folder / "s").snapshots()["time"]
    for moment in (times[2], (times[3] - dt.timedelta(seconds=1)).isoformat()):
        assert (
            bsp.read(folder / "s", snapshot=moment).edges.gather()["time"].max()
            == times[2].timestamp()
        )


def test_the_published_answers_after_changes(data, folder):
    base, delta = (data / "p2p-31" / f"p2p-31.e.mutable_{name}" for name in ("base", "delta"))
    options = {"run": ALL[1:3], "source": 6, "directed": False, "once": True}
    *_, last = bsp.stream(base, delta, store=folder / "s", snapshot_every=40_000, **options)
    table = last.result.gather()
    assert dict(table["id", "distance"].rows()) == pytest.approx(
        published(data / "p2p-31" / "p2p-31-SSSP", float)
    )
    theirs = published(data / "p2p-31" / "p2p-31-WCC", int)
    pairs = {(ours, theirs[v]) for v, ours in table["id", "component"].rows()}
    assert len(pairs) == len(set(theirs.values())) == table["component"].n_unique()


def edges_of(folder):
    return rows(bsp.read(folder / "s").edges.select("source", "target", "weight"))


def rejects_of(folder):
    return pl.read_csv(folder / "s" / "_rejects" / "*.csv").select("sequence", "reason").rows()


@pytest.mark.parametrize(
    "text",
    [
        "1 2 5\n2\t3\n3 4\n- 3 4\n= 2 3 0.5\n",
        '\ufeff# a comment\r\nWeight,Source,note,Target\r\n5, 1,"x,y",2\r\n\r\n0.5,"2",,3\r\n',
        "1;2;5\n2;3;0,5\n",
        "user1,user2,count\n1,2,5\n2,3,0.5\n",
        "All calls\n\nfrom,to,weight\n1,2,5\n,,\n2,3,0.5\n",
        "weight caller callee\n5 1 2\n0.5 2 3\n",
        "a 1 2 4\na 2 3 0.5\nu 1 2 5\na 3 4\nd 3 4\n",
        '{"source": 1, "target": "2", "weight": 5}\n[{"source": 2, "target": 3, "weight": 0.5},'
        '{"source": 3, "target": 4}]\n{"op": "delete", "source": 3, "target": 4, "other": {}}\n',
    ],
    ids=["signs", "csv", "semicolons", "names", "title", "weight-first", "letters", "json"],
)
def test_forms_of_records(file, folder, text):
    list(bsp.stream(file("feed", text), store=folder / "s", once=True))
    assert edges_of(folder) == [(1, 2, 5), (2, 3, 0.5)]
    assert not (folder / "s" / "_rejects").exists()


def test_bad_records_are_set_aside(file, folder, monkeypatch):
    monkeypatch.setattr("bsp.streaming.feeds.BLOCK_BYTES", 5000)
    bad = {
        b"7": "needs a source and a target",
        b"1 2 heavy": "the weight is not a number",
        b"1 2 -1": "the weight is not a number",
        b"1 2 3 4": "4 fields",
        b"1 x": "not an integer",
        b"1 \xff": "not plain UTF-8",
        b'{"source": 1': "not a JSON object",
        b'[{"source": 8, "target": 9}, {"source": 8}]': "needs a source and a target",
        b'{"source": 1, "target": 2, "time": "noon"}': "the time is neither",
        b'{"source": 1, "target": 2, "time": "2999-01-01"}': "over a day ahead",
        b"[" * 4000: "not a JSON object",
        b"1" * 12_000: "a line of over 4 MiB",
    }
    path = file("feed", b"\n".join([b"1 2", *bad, b"2 3\n"]))
    *_, last = bsp.stream(path, store=folder / "s", once=True, ids="integer")
    assert (edges_of(folder), last.stats["rejected"]) == ([(1, 2, 1), (2, 3, 1)], len(bad))
    for (line, reason), (place, expected) in zip(
        rejects_of(folder), enumerate(bad.values(), 2), strict=True
    ):
        assert line == place
        assert expected in reason


def test_posts(folder):
    posts = [
        {
            "author": "Alice",
            "text": "@Bob, see these #Kittens! (@bob) a@b.c x.org/#top",
            "time": "2020-01-01T10:00Z",
        },
        json.dumps({"author": "@bob", "text": "#é \ud83d", "time": 1577872801000}),
        {"author": "cy", "text": "nothing"},
        {"text": "#orphan"},
    ]
    (last,) = bsp.stream(iter(posts), store=folder / "s", run="tunkrank")
    assert edges_of(folder) == [("@alice", "#kittens", 1), ("@alice", "@bob", 1), ("@bob", "#é", 1)]
    assert last.time == dt.datetime(2020, 1, 1, 10, 0, 1, tzinfo=dt.UTC)
    assert last.result.top(1, "score").row(0) == ("#é", pytest.approx(1.025))
    assert rejects_of(folder) == [(4, "a post needs an author's name and a text")]


def test_a_parser_of_ones_own(file, folder):
    def calls(line):
        caller, *others = line.split()
        return [(caller, other, 6 / len(others)) for other in others] or 1 / 0

    list(
        bsp.stream(
            file("feed", "ann bo cy\nlonely\n"),
            iter(["bo ann"]),
            store=folder / "s",
            parser=calls,
            once=True,
        )
    )
    assert edges_of(folder) == [("ann", "bo", 3), ("ann", "cy", 3), ("bo", "ann", 6)]
    assert rejects_of(folder) == [(2, "ZeroDivisionError: division by zero")]


def test_growing_files_arriving_files_and_resuming(file, folder, alone, once):
    def follow():
        return bsp.stream(folder / "in", store=folder / "s", snapshot_every=2, run="components")

    file("in/part-9", "1 2\n2 3\n3 4")
    file("in/part-99.tmp", "7 7\n")
    snapshots = follow()
    assert next(snapshots).progress == {"in/part-9": 2}
    with pytest.raises(bsp.InputError, match="in use by another job"):
        next(follow())
    file("in/part-9", "1 2\n2 3\n3 45\n")
    file("in/part-10", "- 3 45\n5 6\n")
    assert next(snapshots).progress == {"in/part-9": 3, "in/part-10": 1}
    snapshots.close()
    resumed = once(
        lambda: [
            (x.id, x.num_edges)
            for x in bsp.stream(folder / "in", store=folder / "s", once=True, comm=alone)
        ]
    )
    assert resumed == [(2, 2), (3, 3)]
    with pytest.raises(bsp.InputError, match="was made with window = None"):
        next(bsp.stream(folder / "in", store=folder / "s", window="1h"))
    file("in/part-9", "8 2\n2 3\n3 45\n9 9\n")
    with pytest.raises(bsp.InputError, match="part-9 was cut short or replaced"):
        list(follow())
    assert edges_of(folder) == [(1, 2, 1), (2, 3, 1), (5, 6, 1)]


def test_moves_repeat_no_record_and_keep_the_fields(file, folder, once):
    def grow(path, text):
        once(lambda: path.write_text(path.read_text() + text))

    first = file("in/a", "1 2 1500000000\n2 3 1500000001\n")
    snapshots = bsp.stream(
        folder / "in", store=folder / "deep", snapshot_every=1, fields="source,target,time"
    )
    next(snapshots)
    grow(moved := once(first.rename, folder / "in/b"), "3 4 1500000002\n")
    assert [next(snapshots).num_edges for _ in range(2)] == [2, 3]
    snapshots.close()
    file("other/empty", "")
    once((folder / "deep").rename, folder / "other/s")
    grow(moved, "4 5 1500000003\n")
    file("in/c", "1 2 1500000000\n")
    list(bsp.stream(folder / "in", store=folder / "other/s", once=True))
    assert edges_of(folder / "other") == [(1, 2, 1), (1, 2, 1), (2, 3, 1), (3, 4, 1), (4, 5, 1)]
    assert bsp.read(folder / "other/s", snapshot=1500000001).num_edges == 2


@pytest.mark.parametrize("header", [True, False])
def test_a_doubtful_header_is_asked_about(file, folder, header):
    pairs = [(f"u{n % 9}", f"u{n % 7}") for n in range(63)]
    text = "who,whom\n" + "".join(f"{a},{b}\n" for a, b in pairs)
    feeds = file("feeds/1.csv", text).parent
    with pytest.raises(bsp.InputError, match="1.csv, line 1: cannot tell whether .* is a header"):
        list(bsp.stream(feeds, store=folder / "s", once=True))
    list(bsp.stream(feeds, store=folder / "s", once=True, header=header))
    file("feeds/2.csv", text)
    list(bsp.stream(feeds, store=folder / "s", once=True))
    expected = pairs if header else [*pairs, ("who", "whom")]
    assert [edge[:2] for edge in edges_of(folder)] == sorted(2 * expected)


def test_a_later_file_may_open_with_newcomers(file, folder):
    text = "".join(f"{a},{b}\n" for a, b in itertools.permutations("abcdefghij", 2))
    for name, start in (("1.csv", ""), ("2.csv", "zed,yan\n")):
        list(bsp.stream(file(f"feeds/{name}", start + text).parent, store=folder / "s", once=True))
    assert edges_of(folder)[-1] == ("zed", "yan", 1)


def test_an_id_like_a_comment_is_not_lost_silently(file, folder):
    path = file("feed", '# tags\n#cats ann\nann #cats\n"#dogs" bo\n')
    list(bsp.stream(path, store=folder / "s", once=True))
    assert edges_of(folder) == [("#dogs", "bo", 1), ("ann", "#cats", 1)]
    assert [line for line, _ in rejects_of(folder)] == [2]
    with pytest.raises(bsp.InputError, match="is UTF-16"):
        list(bsp.stream(file("wide", "1 2\n".encode("utf-16")), store=folder / "s", once=True))


def test_a_fast_iterator_is_held_back(folder, monkeypatch):
    monkeypatch.setattr("bsp.streaming.feeds.BUFFER_BYTES", 10_000)
    counter = itertools.count()
    snapshots = bsp.stream((f"{n} 1" for n in counter), store=folder / "s", snapshot_every=100)
    assert [x.num_edges for x in itertools.islice(snapshots, 3)] == [100, 200, 300]
    snapshots.close()
    assert next(counter) < 3000


def test_other_tools_read_the_store(folder):
    list(bsp.stream([(1, 2), ("-", 1, 2)], store=folder / "s", snapshot_every=1))
    table = pl.read_delta(str(folder / "s")).sort("number")
    assert table["snapshot", "sequence", "op", "source"].rows() == [
        (1, 1, "add", 1),
        (2, 2, "delete", 1),
    ]
    assert bsp.read(folder / "s").num_vertices == 0


@pytest.mark.parametrize("name", ["run#2", "what?", "50% a%20b", "[x]* {é日本}"])
def test_a_store_on_any_path(folder, name):
    path = folder / name / name
    for edge in ((1, 2), (2, 3)):
        *_, last = bsp.stream([edge, "oops"], store=path)
    assert (last.id, last.num_edges) == (2, 2)
    assert len(list(path.glob("_rejects/*.csv"))) == 2
    store = bsp.Store(path)
    store.compact()
    store.expire(keep_latest=1)
    assert (store.snapshots()["id"].to_list(), bsp.read(path).num_edges) == ([2], 2)


def test_upkeep_between_and_during_a_streams_commits(folder, alone, monkeypatch):
    store, real = bsp.Store(folder / "s", comm=alone), DeltaTable.create_write_transaction
    rivals = [lambda: store.expire(keep_latest=1), store.compact]

    def overtaken(table, actions, *arguments, **options):
        if table.version() > 3 and rivals and options["commit_properties"].custom_metadata:
            rivals.pop(0)()
        real(table, actions, *arguments, **options)

    monkeypatch.setattr(DeltaTable, "create_write_transaction", overtaken)
    for snapshot in bsp.stream([(n, 0) for n in range(8)], store=folder / "s", snapshot_every=1):
        if snapshot.id == 7:
            bsp.Store(folder / "s").expire(6)
    assert edges_of(folder) == [(n, 0, 1) for n in range(8)]
    assert store.snapshots()["id"].to_list() == [6, 7, 8]


def test_string_ids_that_crowd_one_gap_stay_apart(folder, monkeypatch):
    monkeypatch.setattr("bsp.partition.adjacency.growing.CODES", 2**8)
    names = ["a", "z", *("m" * n + "az"[n % 2] for n in range(1, 12))]
    for snapshot in bsp.stream(
        itertools.pairwise(names), store=folder / "s", snapshot_every=1, run="components"
    ):
        assert rows(snapshot.result) == [(x, "a") for x in sorted(names[: snapshot.id + 1])]


def test_mistakes_come_before_anything_is_stored(file, folder):
    for options, message in (
        ({"run": "pagerank"}, "no incremental algorithm 'pagerank'"),
        ({"run": "bellman-ford"}, "needs source="),
        ({"run": "bellman-ford", "source": "x"}, "ids are integers"),
        ({"run": "tunkrank", "q": 1}, "no parameter 'q'"),
        ({"window": "1h"}, "is the third field a weight or a time"),
        ({"fields": "from,to"}, "no field 'from'"),
    ):
        with pytest.raises(bsp.InputError, match=message):
            list(bsp.stream(file("feed", "1 2 15\n"), store=folder / "s", once=True, **options))
    assert not (folder / "s" / "_delta_log").exists()
    with pytest.raises(bsp.InputError, match="it holds"):
        list(bsp.stream([(1, 2)], store=folder))
