import math
import random

import networkx as nx
import pytest

import bsp
from bsp.algorithms import bellman_ford
from bsp.algorithms.bellman_ford import BellmanFord
from bsp.engine.loop import Limits, run
from tests.collective.helpers import arcs, random_graph, rows

INF = math.inf


def check_against_networkx(graph, ids, edges, sources):
    oracle = nx.MultiDiGraph()
    oracle.add_weighted_edges_from(edges + [("start", source, 0) for source in sources])
    expected = nx.single_source_bellman_ford_path_length(oracle, "start")
    found = {v: (distance, parent) for v, distance, parent in rows(bellman_ford(graph, sources))}
    assert {v: pair[0] for v, pair in found.items()} == {v: expected.get(v, INF) for v in ids}
    tight = {(a, b) for a, b, w in edges if found[a][0] + w == found[b][0] < INF}
    tree = nx.DiGraph((parent, v) for v, (_, parent) in found.items() if parent is not None)
    assert set(tree.edges) <= tight
    assert nx.is_directed_acyclic_graph(tree)
    for vertex, (distance, parent) in found.items():
        assert (parent is None) == (distance == INF or (vertex in sources and distance == 0))


@pytest.mark.parametrize("seed", range(32))
def test_random_graphs(seed):
    weights = [[0, 0, 1], range(1, 200), [0.1, 0.25, 1e6]][seed % 3]
    graph, ids, edges, directed = random_graph(seed, weights)
    check_against_networkx(graph, ids, arcs(edges, directed), ids[: 1 + seed % 2])


@pytest.mark.parametrize("seed", range(12))
def test_negative_weights(seed):
    _, ids, edges, _ = random_graph(seed, range(4))
    height = dict(zip(ids, random.Random(seed).choices(range(30), k=len(ids)), strict=True))
    edges = [(a, b, w + height[a] - height[b]) for a, b, w in edges]  # no cycle changes its length
    check_against_networkx(bsp.from_edges(edges, ids), ids, edges, ids[:2])


@pytest.mark.parametrize(("shape", "scale"), [("road", 12), ("kron", 9), ("social", 10)])
def test_generated_shapes(shape, scale):
    graph = bsp.generate(shape, scale)
    ids = graph.vertices.gather()["id"].to_list()
    check_against_networkx(graph, ids, arcs(rows(graph.edges), False), ids[5:6])


def test_direction_and_early_halt():
    graph = bsp.from_edges([(1, 2), (2, 3)])
    assert rows(bellman_ford(graph, 3)) == [(1, INF, None), (2, INF, None), (3, 0, None)]
    assert bellman_ford(bsp.from_edges([(1, 2)]), 1).supersteps <= 3
    chain = bsp.from_edges([(5, 4), (4, 3), (3, 2), (2, 1)], directed=False)
    assert bellman_ford(chain, 1).to_dict() == {1: 0, 2: 1, 3: 2, 4: 3, 5: 4}


def test_a_cycle_is_an_error_only_if_negative_and_reached():
    assert bellman_ford(bsp.from_edges([(0, 1, 1), (1, 0, 1)]), 0).to_dict() == {0: 0, 1: 1}
    apart = bsp.from_edges([(0, 1, 1), (2, 3, 1), (3, 2, -2), (3, 0, 1)])
    assert bellman_ford(apart, 0).to_dict() == {0: 0, 1: 1, 2: INF, 3: INF}
    for edges in ([(0, 1, 1), (1, 0, -2)], [(0, 0, -1)]):
        with pytest.raises(bsp.NegativeCycleError, match="vertex [01] is on a negative cycle"):
            bellman_ford(bsp.from_edges(edges), 0)


@pytest.mark.timeout(30)
def test_a_negative_cycle_is_found_early_and_named():
    n = 300_000
    sources, targets = [*range(n), 12], [*range(1, n + 1), 10]
    graph = bsp.from_edges({"source": sources, "target": targets, "weight": [1] * n + [-3]})
    seen = []
    with pytest.raises(bsp.NegativeCycleError) as error:
        run(
            BellmanFord(0, None), graph, Limits(), hooks=[lambda barrier: seen.append(barrier.done)]
        )
    assert error.value.vertex in (10, 11, 12)
    assert seen[-1] < 40


def test_sources_by_property():
    towns = {"id": [1, 2, 3, 4], "kind": ["port", "farm", "farm", "port"], "size": [5, 6, 7, 8]}
    graph = bsp.from_edges([(1, 2), (2, 3), (4, 3)], towns)
    assert bellman_ford(graph, "kind=port").to_dict() == {1: 0, 2: 1, 3: 1, 4: 0}
    assert bellman_ford(graph, ["size=6", "4"]).to_dict() == {1: INF, 2: 0, 3: 1, 4: 0}
    for source, message in [(9, "no vertex has the id '9'"), ("kind=mine", "no vertex has kind")]:
        with pytest.raises(bsp.InputError, match=message):
            bellman_ford(graph, source)


@pytest.mark.parametrize(
    ("text", "distance"),
    [
        ("1 2", 1),
        ("1 2 5", 5),
        ("1 2 5 77", 5),
        ("src,dst,dist\n1,2,5", 5),
        ("id,src,dst,kind,trip_id,cost\n9,1,2,bus,44,5", 5),
        ("src,dst,km,Weight\n1,2,9,5", 5),
        ("src,dst,kind\n1,2,bus", 1),
    ],
)
def test_choice_of_weight(read, text, distance):
    assert bellman_ford(read(text), 1).to_dict()[2] == distance


def test_doubtful_weights(read):
    graph = read("src,dst,km,minutes\n1,2,5,6")
    with pytest.raises(bsp.InputError, match="weight='km' or weight='minutes'"):
        bellman_ford(graph, 1)
    assert [bellman_ford(graph, 1, weight=w).to_dict()[2] for w in ("KM", 4, False)] == [5, 6, 1]
    with pytest.raises(bsp.InputError, match="line 3: the weight 'cost' is '5o'"):
        bellman_ford(read("src,dst,cost\n1,2,5\n2,3,5o\n3,4,1"), 1)


@pytest.mark.parametrize("seed", range(9))
def test_a_route_follows_the_parents(seed):
    graph, ids, edges, _ = random_graph(seed, [0, 1, 1, 2.5])
    if seed % 3 == 2:
        edges = [(a, b, w + ids.index(a) - ids.index(b)) for a, b, w in edges]
        graph = bsp.from_edges(edges, ids)
    found = {v: pair for v, *pair in rows(bellman_ford(graph, ids[0]))}
    for targets in (ids[:1], ids[-1:], ids[-3:]):
        length, stop = min((found[v][0], v) for v in targets)
        expected = []
        while stop is not None and length < INF:
            expected, stop = [(stop, found[stop][0]), *expected], found[stop][1]
        assert rows(bellman_ford(graph, ids[0], target=targets)) == expected


def test_a_route_keeps_properties_and_its_order(folder):
    towns = {"id": ["a", "b", "c", "d"], "size": [5, 6, 7, 8]}
    graph = bsp.from_edges([("c", "a", 2), ("a", "b", 0), ("c", "b", 3), ("d", "c", 1)], towns)
    bellman_ford(graph, "c", target="size=6").keep("size").write(folder / "route.csv")
    lines = ["id,distance,size", "c,0.0,7", "a,2.0,5", "b,2.0,6"]
    assert (folder / "route.csv").read_text().split() == lines
    none = bellman_ford(graph, "c", target="d")
    assert (none.columns, rows(none)) == (["id", "distance"], [])
    with pytest.raises(bsp.InputError, match="no vertex has the id 'e'"):
        bellman_ford(graph, "c", target="e")


def test_a_search_ends_at_a_near_target():
    graph = bsp.from_edges({"source": range(5000), "target": range(1, 5001)})
    route = bellman_ford(graph, 0, target=3)
    assert rows(route) == [(v, v) for v in range(4)]
    assert route._whole.filter("distance < 1e9").gather().height < 100
