"""Answers that others published, or that were computed apart from bsp."""

import math

import networkx as nx
import polars as pl
import pytest

import bsp
from bsp.algorithms import bellman_ford, cdlp, label_propagation, tunkrank
from tests.collective.helpers import graphalytics, published, rows


@pytest.mark.parametrize("name", ["dir", "undir", "example-directed", "example-undirected"])
@pytest.mark.parametrize("kind", ["CDLP", "SSSP"])
def test_graphalytics(data, kind, name):
    graph, source, rounds, expected = graphalytics(data, kind, name)
    found = {
        "CDLP": lambda: cdlp(graph, iterations=rounds),
        "SSSP": lambda: bellman_ford(graph, source),
    }[kind]().to_dict()
    assert found == (expected if kind == "CDLP" else pytest.approx(expected))


def test_p2p(data):
    folder = data / "p2p-31"
    graph = bsp.read(folder / "p2p-31.e", directed=False)
    assert (graph.num_vertices, graph.num_edges) == (62_586, 147_892)
    assert cdlp(graph, iterations=10).to_dict() == published(folder / "p2p-31-CDLP", int)
    assert bellman_ford(graph, 6).to_dict() == published(folder / "p2p-31-SSSP", float)
    directed = bellman_ford(bsp.read(folder / "p2p-31.e"), 6)
    assert directed.to_dict() == published(folder / "p2p-31-SSSP-directed", float)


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


def test_tunkrank_worked_example():
    scores = tunkrank(bsp.from_edges([(1, 2), (1, 3), (2, 3), (3, 1)])).to_dict()
    assert scores == pytest.approx({1: 1.0776644346, 2: 0.5269416109, 3: 1.5532886914}, abs=1e-10)


def test_summarize_worked_example():
    pairs = ["01", "10", "12", "21", "23", "32", "40", "41", "52", "53"]
    towns = {"id": list(range(6)), "city": list("LLDDDB")}
    summary = bsp.from_edges([(int(a), int(b)) for a, b in pairs], towns).summarize("city")
    assert rows(summary.vertices) == [(0, "L", 2), (2, "D", 3), (5, "B", 1)]
    assert rows(summary.edges) == [(0, 0, 2), (0, 2, 1), (2, 0, 3), (2, 2, 2), (5, 2, 2)]
