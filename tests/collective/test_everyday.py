"""Parts of a graph, looks at one vertex, routes and distances, against NetworkX."""

import math
import random
import tracemalloc

import networkx as nx
import pytest

import bsp
from bsp.api import arguments
from tests.collective.helpers import network, random_graph, rows


def both(seed):
    graph, ids, edges, directed = random_graph(seed)
    graph = graph.map_vertices(name="CAST(id AS VARCHAR)")
    graph = graph.repartition("range") if seed % 3 == 0 else graph
    return graph, network(ids, edges, nx.MultiDiGraph if directed else nx.MultiGraph)


def assert_is(part, oracle):
    def plain(edges):
        return sorted((a, b, w) if part.directed or a <= b else (b, a, w) for a, b, w in edges)

    assert part.directed == oracle.is_directed()
    assert rows(part.vertices) == [(x, str(x)) for x in sorted(oracle)]
    assert plain(rows(part.edges)) == plain(oracle.edges(data="weight"))


@pytest.mark.parametrize("seed", range(8))
def test_largest_component_and_isolated_vertices(seed):
    graph, oracle = both(seed)
    assert_is(graph.drop_isolated(), oracle.subgraph(set(oracle) - set(nx.isolates(oracle))))
    finders = nx.weakly_connected_components, nx.strongly_connected_components
    for strong, find in enumerate(finders):
        largest = max(sorted(find(oracle.to_directed()), key=min), key=len)
        assert_is(graph.largest_component(strong=bool(strong)), oracle.subgraph(largest))


def test_parts_of_a_graph_without_edges():
    graph = bsp.from_edges([], [3, 1, 2])
    assert rows(graph.largest_component().vertices) == [(1,)]
    assert graph.drop_isolated().largest_component().num_vertices == 0
    assert (graph.neighbors(2), rows(graph.ego(2, 10**9).vertices)) == ([], [(2,)])


@pytest.mark.parametrize("seed", range(8))
def test_neighbors_and_ego(seed, monkeypatch):
    graph, oracle = both(seed)
    ways = {"out": oracle, "in": oracle.to_directed().reverse(), "both": oracle.to_undirected()}
    for hops, (direction, seen) in enumerate([*ways.items(), ("out", oracle)]):
        vertex = random.Random(seed + hops).choice(sorted(oracle))
        assert graph.neighbors(vertex, direction) == sorted(seen[vertex])
        near = oracle.subgraph(nx.ego_graph(seen, vertex, hops))
        for share in (0, 10**9):  # built anew, and cut out
            monkeypatch.setattr("bsp.operators.parts.SMALL_SHARE", share)
            assert_is(graph.ego(f"name={vertex}", hops, direction=direction), near)


@pytest.mark.slow
def test_a_look_at_one_vertex_makes_no_pass_over_the_graph():
    graph = bsp.generate("road", 18)
    for _ in range(2):  # the first builds the indexes
        tracemalloc.start()
        near, ego = graph.neighbors(7), graph.ego(7)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert ego.vertices["id"].to_list() == sorted([7, *near])
    assert peak < 3 * graph.num_vertices  # a flag for each, which stays untouched


@pytest.mark.parametrize("seed", range(8))
def test_routes_and_distances(seed, monkeypatch):
    monkeypatch.setattr("bsp.operators.distances.SEARCHED_AT_ONCE", 130)
    graph, oracle = both(seed)
    chosen = random.Random(seed).sample(sorted(oracle), min(3, len(oracle)))
    for weight in (None, False):
        name = "weight" if weight is None else None
        far = {a: nx.shortest_path_length(oracle, a, weight=name) for a in chosen}
        matrix = graph.distance_matrix([*chosen, chosen[0]], weight=weight)
        assert matrix.columns == ["id", *map(str, chosen)]
        assert matrix.rows() == [(a, *(far[a].get(b, math.inf) for b in chosen)) for a in chosen]
        for a, b in [chosen[:2], chosen[:1] * 2]:
            route = graph.shortest_path(a, b, weight=weight)
            assert (route is None) == (b not in far[a])
            if route:
                length = nx.path_weight(oracle, route, name) if name else len(route) - 1
                assert (route[0], route[-1], length) == (a, b, far[a][b])


@pytest.mark.parametrize("name", [int, "v{}".format])
def test_a_dict_gives_a_property_that_labels_a_matrix(name):
    graph = bsp.from_edges([(name(1), name(2), 5), (name(2), name(3), 9)])
    graph = graph.join(code={name(3): "NAP", name(1): "AUS"})
    assert graph.vertices["code"].to_list() == ["AUS", None, "NAP"]
    assert graph.distance_matrix(["code=NAP", "code=AUS"], label="code").to_dicts() == [
        {"code": "NAP", "NAP": 0, "AUS": math.inf},
        {"code": "AUS", "NAP": 14, "AUS": 0},
    ]


def test_a_dict_of_networkx_mixes_integers_and_floats():
    network = nx.Graph([(0, 1), (1, 2), (2, 3), (3, 1)])
    graph, shares = bsp.from_networkx(network), nx.clustering(network)
    assert graph.join(share=shares).vertices["share"].to_list() == list(shares.values())
    values = arguments.vertex_values(graph.data, shares)  # as `plot` takes them
    assert sorted(graph.data.comm.gather_items(values.to_list())) == sorted(shares.values())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: g.neighbors(9), "no vertex has the id '9'"),
        (lambda g: g.neighbors(2**70), "no vertex has the id"),
        (lambda g: g.neighbors([1, 2]), "names 2 vertices"),
        (lambda g: g.neighbors(1, "up"), "no direction 'up'"),
        (lambda g: g.ego("kind=a"), "names 2 vertices, where one"),
        (lambda g: g.ego(1, -1), "hops must be"),
        (lambda g: g.shortest_path(1, 9), "no vertex has the id '9'"),
        (lambda g: g.shortest_path(1, "kind=a"), "names 2 vertices, where one"),
        (lambda g: g.shortest_path("a", "b"), "the id 'a'. To go by a property, write kind=a"),
        (lambda g: g.distance_matrix([]), "at least one"),
        (lambda g: g.distance_matrix([1, 2], label="kind"), "'kind' cannot label"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(bsp.InputError, match=message):
        call(bsp.from_edges([(1, 2)], {"id": [1, 2], "kind": ["a", "a"]}))
