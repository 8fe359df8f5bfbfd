"""Answers that others published, or that were computed apart from bsp."""

import math

import networkx as nx
import polars as pl
import pytest

import bsp
from bsp.algorithms import bellman_ford, label_propagation, tunkrank
from tests.collective.helpers import graphalytics, published, rows

KINDS = {
    "BFS": "bfs",
    "CDLP": "cdlp",
    "LCC": "clustering",
    "PR": "pagerank",
    "SSSP": "bellman_ford",
    "WCC": "components",
}


def assert_published(kind, result, expected):
    found = result.to_dict()
    if kind == "BFS":
        found = {v: min(hops, 2**63 - 1) for v, hops in found.items()}
    if kind == "WCC":  # up to renaming
        names = {label: v for v, label in sorted(expected.items(), reverse=True)}
        expected = {v: names[label] for v, label in expected.items()}
    is_exact = kind in ("BFS", "CDLP", "WCC")
    assert found == (expected if is_exact else pytest.approx(expected, rel=1e-4, abs=0))


def arguments(kind, source, rounds):
    return (
        {"source": source}
        if kind in ("BFS", "SSSP")
        else {"iterations": rounds}
        if kind in ("CDLP", "PR")
        else {}
    )


@pytest.mark.parametrize("name", ["dir", "undir", "example-directed", "example-undirected"])
@pytest.mark.parametrize("kind", KINDS)
def test_graphalytics(data, kind, name):
    graph, source, rounds, expected = graphalytics(data, kind, name)
    algorithm = getattr(bsp.algorithms, KINDS[kind])
    assert_published(kind, algorithm(graph, **arguments(kind, source, rounds)), expected)
    if name.startswith("example"):
        described = bsp.read(data / "graphalytics" / "example" / f"{name}.properties")
        assert_published(kind, algorithm(described), expected)


def test_a_properties_file_gives_way_and_names_its_faults(file):
    file("g.e", "1 2 9 5\n2 3 9 7\n")
    lines = [
        "edge-file = g.e",
        "directed: FALSE",
        "edge-properties.names = age, cost",
        "sssp.weight-property=cost",
        "sssp.source-vertex = 3",
    ]
    text = "\ufeff# about\r\n" + "".join(f"graph.g.{line}\r\n" for line in lines)
    graph = bsp.read(file("g.properties", text))
    assert bellman_ford(graph).to_dict() == {1: 12, 2: 7, 3: 0}
    assert bellman_ford(graph, 1, weight=False).to_dict() == {1: 0, 2: 1, 3: 2}
    with pytest.raises(bsp.InputError, match="bfs needs source="):
        bsp.algorithms.bfs(graph)
    with pytest.raises(bsp.InputError, match="line 3: directed cannot be 'maybe'"):
        bsp.read(file("g.properties", text.replace("FALSE", "maybe")))


@pytest.mark.parametrize("answer", [*KINDS, "BFS-directed", "SSSP-directed"])
def test_p2p(data, answer):
    kind, _, directed = answer.partition("-")
    graph = bsp.read(data / "p2p-31" / "p2p-31.e", directed=bool(directed))
    assert (graph.num_vertices, graph.num_edges) == (62_586, 147_892)
    expected = published(
        data / "p2p-31" / f"p2p-31-{answer}", float if kind in ("LCC", "PR", "SSSP") else int
    )
    assert_published(
        kind, getattr(bsp.algorithms, KINDS[kind])(graph, **arguments(kind, 6, 10)), expected
    )


def test_graphx_sample(data):
    graph = bsp.read(data / "graphx" / "followers.txt")
    assert bsp.algorithms.components(graph).to_dict() == {1: 1, 2: 1, 4: 1, 3: 3, 6: 3, 7: 3}
    scores = 6 * bsp.algorithms.pagerank(graph).gather()["score"]
    assert scores.to_list() == pytest.approx([1.4595, 1.3905, 1.0, 0.15, 0.7018, 1.2982], abs=1e-4)


@pytest.mark.parametrize(
    ("name", "weak", "strong", "triangles"),
    [
        ("wiki-Vote.txt", (24, 7_066), (5_816, 1_300), 608_389),
        ("facebook_combined.txt", (1,), (), 1_612_010),
        ("higgs-reply_network.edgelist", (10_641, 12_839), (36_132, 322), 244),
        ("bcsstk13.mtx", (1,), (), 342_300),
        ("rome99.gr", (1,), (1,), 132),
        ("NY.gr.xz", (1,), (), 6_529),
        ("CollegeMsg.txt", (4,), (601,), 14_319),
    ],
)
def test_published_counts(data, name, weak, strong, triangles):
    graph = bsp.read(data / "real" / name)
    for algorithm, expected in [
        (bsp.algorithms.components, weak),
        (bsp.algorithms.strong_components, strong),
    ]:
        if expected:
            sizes = algorithm(graph).gather()["component"].unique_counts()
            assert (len(sizes), sizes.max())[: len(expected)] == expected
    assert bsp.algorithms.triangles(graph).stats["triangles"] == triangles


def test_rome(data):
    distances = bellman_ford(bsp.read(data / "real" / "rome99.gr"), 1).gather()["distance"]
    assert (distances.max(), distances.sum()) == (69_102, 116_006_476)


@pytest.mark.parametrize(
    ("name", "vertices", "edges", "directed"),
    [
        ("wiki-Vote.txt", 7_115, 103_689, True),
        ("higgs-reply_network.edgelist", 38_918, 32_523, True),
        ("bcsstk13.mtx", 2_003, 42_943, False),
        ("NY.gr.xz", 264_346, 365_050, False),
        ("CollegeMsg.txt", 1_899, 59_835, True),
    ],
)
def test_real_files(data, name, vertices, edges, directed):
    graph = bsp.read(data / "real" / name)
    assert (graph.num_vertices, graph.num_edges, graph.directed) == (vertices, edges, directed)


def test_college_messages_repeat_their_pairs(data):
    assert bsp.read(data / "real" / "CollegeMsg.txt").info()["duplicates"] == 59_835 - 20_296


def air_routes(data, **options):
    edges, nodes = (data / "air-routes" / f"air-routes-latest-{n}.csv" for n in ("edges", "nodes"))
    return bsp.read(edges, vertices=nodes, **options)


def test_air_routes_figures(data):
    graph = air_routes(data)
    summary = graph.summarize("label", edges_by="label", edge_agg="mean:dist")
    counts = dict(summary.vertices.gather().select("label", "count").rows())
    assert counts == {"version": 1, "airport": 3_504, "country": 237, "continent": 7}
    routes = summary.edges.gather().filter(label="route").row(0, named=True)
    assert (routes["count"], round(routes["mean_dist"], 3)) == (50_637, 1_212.918)
    countries = dict(row[1:] for row in rows(graph.summarize("country").vertices))
    assert (countries["US"], countries["NA"], countries[None]) == (586, 5, 245)


def test_air_routes_from_austin(data):
    graph = air_routes(data, edges_where="label = 'route'")
    found = bellman_ford(graph, "code=AUS").keep("city").gather()
    routes = pl.read_csv(data / "air-routes" / "air-routes-latest-edges.csv")
    oracle = nx.DiGraph()
    oracle.add_weighted_edges_from(routes.drop_nulls().select("~from", "~to", "dist:int").rows())
    reached = found.filter(pl.col("distance") < math.inf)
    assert dict(reached[:, :2].rows()) == nx.single_source_dijkstra_path_length(oracle, 3)
    assert found.row(1) == (1, 809, 3, "Atlanta")


def test_air_routes_unfiltered_lack_a_weight(data):
    with pytest.raises(bsp.InputError, match="edges.csv, line 50639: the weight 'dist' is missing"):
        bellman_ford(air_routes(data), "code=AUS")


def test_facebook_modularity(data):
    path = data / "real" / "facebook_combined.txt"
    labels = label_propagation(bsp.read(path, directed=False)).gather()
    communities = labels.group_by("label").agg("id")["id"].to_list()
    assert nx.community.modularity(nx.read_edgelist(path, nodetype=int), communities) >= 0.78
    # NetworKit's PLM reaches 0.835.
    assert bsp.algorithms.louvain(bsp.read(path)).stats["modularity"] >= 0.98 * 0.835


def test_tunkrank_worked_example():
    scores = tunkrank(bsp.from_edges([(1, 2), (1, 3), (2, 3), (3, 1)])).to_dict()
    assert scores == pytest.approx({1: 1.0776644346, 2: 0.5269416109, 3: 1.5532886914}, abs=1e-10)


def test_summarize_worked_example():
    pairs = ["01", "10", "12", "21", "23", "32", "40", "41", "52", "53"]
    towns = {"id": list(range(6)), "city": list("LLDDDB")}
    summary = bsp.from_edges([(int(a), int(b)) for a, b in pairs], towns).summarize("city")
    assert rows(summary.vertices) == [(0, "L", 2), (2, "D", 3), (5, "B", 1)]
    assert rows(summary.edges) == [(0, 0, 2), (0, 2, 1), (2, 0, 3), (2, 2, 2), (5, 2, 2)]


def test_leiden_on_a_real_graph(data):
    """igraph's Leiden scores 0.269 here on average, and Louvain about 0.26."""
    graph = bsp.read(data / "real" / "CollegeMsg.txt", directed=False)
    assert bsp.algorithms.leiden(graph.merge_edges()).stats["modularity"] >= 0.269
