"""What the release stored on 2 ranks opens whole, and resumes, on any number."""

import shutil
from collections import Counter

import networkx as nx
import polars as pl
import pytest

import bsp
from tests.collective.helpers import rows
from tests.release import jobs
from tests.release.archive import ANSWERS, same_python, superstep_of, unpack


@pytest.fixture
def stored(folder, once):
    def unpacked(name):
        once(unpack, folder, name)
        return folder / name

    return unpacked


def edge_counts(edges, directed):
    return Counter((*(row[:2] if directed else sorted(row[:2])), *row[2:]) for row in edges)


@pytest.mark.parametrize("partition", ["hash", "range"])
@pytest.mark.parametrize("kind", jobs.ID_KINDS)
def test_a_saved_graph(stored, kind, partition):
    graph, directed = bsp.read(stored(f"{kind}-{partition}.bsp")), partition == "hash"
    edges, vertices = jobs.tables(kind)
    assert graph.vertices.gather().equals(vertices.sort("id"))
    assert graph.edges.columns == edges.columns
    assert edge_counts(rows(graph.edges), directed) == edge_counts(edges.rows(), directed)
    oracle = nx.MultiDiGraph() if directed else nx.MultiGraph()
    oracle.add_weighted_edges_from(edges[:, :3].rows())
    source = vertices["id"][0]
    reached = {v: d for v, d, _ in rows(bsp.algorithms.bellman_ford(graph, source)) if d < 1e9}
    assert reached == nx.single_source_dijkstra_path_length(oracle, source)


def test_a_collection(stored):
    groups, (edges, vertices) = bsp.read_collection(stored("collection.bsp")), jobs.tables("string")
    size = dict(vertices["id", "size"].rows())
    inside = [(size[row[0]], *row) for row in edges.rows() if size[row[0]] == size[row[1]]]
    counts = [(n, 24, sum(row[0] == n for row in inside)) for n in range(5)]
    assert rows(groups.heads.select("id", "vertex_count", "edge_count")) == counts
    assert Counter(rows(groups.edges.select("graph", *edges.columns))) == Counter(inside)
    members = groups.vertices.select("graph", *vertices.columns)
    assert Counter(rows(members)) == Counter((row[2], *row) for row in vertices.rows())


def test_a_cube(stored):
    cube, (edges, vertices) = bsp.read_cube(stored("cube")), jobs.tables("integer")
    for by in (["land", "size"], ["land"], ["size"]):
        cuboid = cube.cuboid(*by)
        cells = vertices.group_by(by).agg(pl.len(), total=pl.sum("size"))
        assert Counter(rows(cuboid.vertices)) == Counter(cells.rows())
        ends = edges
        for end in ("source", "target"):
            ends = ends.join(vertices.select("id", *by), left_on=end, right_on="id", suffix="2")
        links = ends.group_by(ends.columns[4:]).agg(pl.len(), pl.mean("weight"))
        assert {row[:-1]: row[-1] for row in rows(cuboid.edges)} == pytest.approx(
            {row[:-1]: row[-1] for row in links.rows()}
        )


@pytest.mark.parametrize("name", jobs.STREAMS)
def test_every_snapshot_of_a_store(stored, name):
    store, answers = stored(f"streams/{name}") / "store", ANSWERS["streams"][name]
    assert bsp.Store(store).snapshots()[:, 0].to_list() == [*map(int, answers)]
    for snapshot, edges in answers.items():
        found = rows(bsp.read(store, snapshot=int(snapshot)).edges)
        assert found == [pytest.approx(tuple(edge)) for edge in edges]


@pytest.mark.parametrize(
    ("name", "line", "added", "expired"),
    [
        ("plain", "3 4 7", (3, 4, 7.0), 0),
        ("strings", "cy di", ("cy", "di", 1.0), 0),
        ("window", "+ 20 21 2 1700007800", (20, 21, 2.0), 2),
    ],
)
def test_a_feed_goes_on_where_it_stopped(stored, once, name, line, added, expired):
    home, (options, lines) = stored(f"streams/{name}"), jobs.STREAMS[name]
    *_, (last, edges) = ANSWERS["streams"][name].items()
    once((home / "feed.txt").write_text, "\n".join([*lines, line]) + "\n")
    stream = bsp.stream(
        home / "feed.txt", store=home / "store", run="components", once=True, **options
    )
    assert [snapshot.id for snapshot in stream][-1] == int(last) + 1
    found = rows(bsp.read(home / "store").edges.select("source", "target", "weight"))
    assert found == sorted([*(tuple(edge[:3]) for edge in edges[expired:]), added])


def check(name, result):
    answer = ANSWERS["checkpoints"][name]
    if name.startswith("louvain"):  # the release's moves depended on the ranks
        assert result.stats["modularity"] == pytest.approx(answer["modularity"], rel=0.02)
        return
    found = result.to_dict()
    if name == "betweenness":  # the release took a sample, where the default is now exact
        oracle = nx.DiGraph(jobs.tables("integer")[0][:, :2].rows())
        exact = nx.betweenness_centrality(oracle, normalized=False)
        assert found == pytest.approx(dict.fromkeys(found, 0) | exact)
        return
    if name == "betweenness-sampled":  # the release scaled the same sums up by 120 / 7
        for vertex, value in answer["values"]:
            scaled = [pytest.approx(value * 7 / 120 * 119 / others) for others in (6, 7)]
            assert found[vertex] in scaled
        return
    assert list(found) == [vertex for vertex, _ in answer["values"]]
    for vertex, value in answer["values"]:
        assert found[vertex] == pytest.approx(value), vertex
    if "aggregates" in answer:
        assert result.aggregates == answer["aggregates"]


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[same_python] * (x in jobs.CLASSES)) for x in jobs.JOBS]
)
def test_a_checkpoint_resumes(stored, folder, once, name):
    """From two places in the run, from just before its end, and from its end."""
    original = stored(f"checkpoints/{name}")
    steps = sorted(original.glob("run-*"))
    for step in (step for step in steps if step.name[:8] == steps[-1].name[:8]):
        later = shutil.ignore_patterns(*(other.name for other in steps if other > step))
        once(shutil.copytree, original, folder / step.name, False, later)
        result = jobs.JOBS[name](checkpoint=folder / step.name)
        assert result.stats["resumed_from"] == superstep_of(step)
        check(name, result)


def test_a_checkpoint_that_holds_nan_is_refused(stored):
    with pytest.raises(bsp.InputError, match="an earlier bsp"):
        jobs.spoilt_ranking(checkpoint=stored("spoilt"))


def test_the_graph_in_a_checkpoint_folder(stored):
    graph = bsp.read(stored("commands/tunkrank") / "graph-0001.bsp")
    expected = Counter(row[:3] for row in jobs.tables("integer")[0].rows())
    assert Counter(row[:3] for row in rows(graph.edges)) == expected
