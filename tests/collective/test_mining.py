"""Isomorphism, transaction graphs and frequent subgraphs, against brute force and NetworkX."""

import itertools
import random
from collections import Counter

import networkx as nx
import pytest

import bsp
from tests.collective.helpers import rows


def random_graphs(seed, count, vertices, edges):
    """Each is its vertices' labels, and its edges with theirs."""
    rng, graphs = random.Random(seed), []
    for _ in range(count):
        labels = rng.choices("AAB"[: 1 + seed % 3], k=rng.randint(1, vertices))
        ends = range(len(labels))
        graphs.append(
            (
                labels,
                [
                    (*rng.choices(ends, k=2), rng.choice("aab"[: 3 - seed % 2]))
                    for _ in range(rng.randint(0, edges))
                ],
            )
        )
    return graphs


def as_tlf(graphs):
    lines = []
    for number, (labels, edges) in enumerate(graphs):
        lines += [f"t # {number}", *(f"v {v} {label}" for v, label in enumerate(labels))]
        lines += [f"e {a} {b} {label}" for a, b, label in edges]
    return "\n".join([*lines, "t # -1"])


def canonical(labels, edges, directed):
    """The least form under every numbering. `labels` is a dict."""
    order = tuple if directed else sorted
    return min(
        (
            tuple(labels[v] for v in numbering),
            tuple(
                sorted((*order((numbering.index(a), numbering.index(b))), x) for a, b, x in edges)
            ),
        )
        for numbering in itertools.permutations(labels)
    )


def forms(collection, directed):
    """Each graph's canonical form, by its id."""
    vertices = collection.vertices.select("graph", "id", "label").gather().rows_by_key("graph")
    edges = (
        collection.edges.select("graph", "source", "target", "label").gather().rows_by_key("graph")
    )
    return {x: canonical(dict(vertices[x]), edges[x], directed) for x in vertices}


@pytest.mark.parametrize("seed", range(6))
def test_mining_against_brute_force(file, seed, small_pieces, monkeypatch):
    monkeypatch.setattr("bsp.operators.patterns.mining.ROUND_PATTERNS", 50)
    graphs, directed, threshold = random_graphs(seed, 10, 5, 7), seed < 3, [0.1, 0.2, 0.3][seed % 3]
    supports = Counter()
    for labels, edges in graphs:
        parts = (x for size in range(len(edges)) for x in itertools.combinations(edges, size + 1))
        connected = (x for x in parts if nx.is_connected(nx.Graph([edge[:2] for edge in x])))
        supports.update(
            {canonical({v: labels[v] for e in x for v in e[:2]}, x, directed) for x in connected}
        )
    expected = {form: n for form, n in supports.items() if n >= round(10 * threshold)}
    collection = bsp.read_collection(file("g.tlf", as_tlf(graphs)), directed=directed)
    patterns = collection.frequent_subgraphs(threshold)
    found = forms(patterns, directed)
    assert len(found) == len(patterns) == len(expected)
    assert {found[x]: n for x, n in rows(patterns.heads.select("id", "support"))} == expected
    # Another mining, with other labels in its dictionaries, gives its patterns the same ids.
    few = collection.top(3).frequent_subgraphs(1 / 3, max_edges=3)
    assert set(forms(few.intersect(patterns), directed).values()) == set(
        forms(few, directed).values()
    ) & set(expected)
    largest = patterns.top(1, "edge_count").heads.gather().row(0, named=True)
    hosts = collection.reduce().match(largest["id"], distinct_vertices=True).gather()["v0"]
    assert hosts.str.split(":").list.first().n_unique() == largest["support"]


@pytest.mark.timeout(60)
def test_symmetric_patterns_and_limits():
    star = bsp.from_edges([(0, leaf) for leaf in range(1, 41)]).split("1")
    assert rows(
        star.frequent_subgraphs(1, max_edges=31).heads.aggregate("max:edge_count", "count:id")
    ) == [(31, 31)]
    for options, message in (
        ({"threshold": 1}, "over 31 edges are frequent: set max_edges"),
        ({"threshold": 1, "max_edges": 32}, "max_edges must be from 1 to 31"),
        ({"threshold": 70}, "a share above 0 and at most 1"),
    ):
        with pytest.raises(bsp.InputError, match=message):
            star.frequent_subgraphs(**options)
    sixths = bsp.from_edges([(v, v) for v in range(5)], range(6)).split("id")
    assert len(sixths.frequent_subgraphs(5 / 6)) == 1
    assert len(star.select(False).frequent_subgraphs(0.5)) == 0


@pytest.mark.parametrize("seed", range(6))
def test_distinct_by_isomorphism_against_brute_force(file, seed):
    graphs, directed, firsts = random_graphs(seed, 300, 4, 4), seed < 3, {}
    for number, (labels, edges) in enumerate(graphs):
        firsts.setdefault(canonical(dict(enumerate(labels)), edges, directed), number)
    collection = bsp.read_collection(file("g.tlf", as_tlf(graphs)), directed=directed)
    assert rows(collection.distinct_by_isomorphism().heads) == [(x,) for x in firsts.values()]


def shuffled(network, seed=0):
    names = list(range(len(network)))
    random.Random(seed).shuffle(names)
    return nx.relabel_nodes(network, dict(zip(network, names, strict=True)))


def test_regular_graphs_that_only_a_search_tells_apart(file):
    networks = [nx.random_regular_graph(3, 10, seed) for seed in range(60)]
    firsts = [
        n for n, x in enumerate(networks) if not any(nx.is_isomorphic(x, y) for y in networks[:n])
    ]
    text = as_tlf([("A" * 10, [(a, b, "a") for a, b in x.edges]) for x in networks])
    distinct = bsp.read_collection(file("g.tlf", text), directed=False).distinct_by_isomorphism()
    assert distinct.heads.gather()["id"].to_list() == firsts


@pytest.mark.timeout(60)
def test_isomorphism():
    def same(a, b):
        return bsp.from_networkx(shuffled(a, 1)).is_isomorphic(bsp.from_networkx(shuffled(b, 2)))

    triangle = nx.cycle_graph(3)
    assert not same(nx.cycle_graph(6), nx.disjoint_union(triangle, triangle))
    rook = nx.cartesian_product(nx.complete_graph(4), nx.complete_graph(4))
    shrikhande = nx.grid_2d_graph(4, 4, periodic=True)
    shrikhande.add_edges_from(((x, y), ((x + 1) % 4, (y + 1) % 4)) for x, y in list(shrikhande))
    assert not same(rook, shrikhande)
    both = nx.disjoint_union_all([rook, shrikhande, rook])
    for network in (
        both,
        nx.cycle_graph(20_000),
        nx.star_graph(20_000),
        nx.balanced_tree(3, 8),
        nx.Graph(),
    ):
        assert same(network, network)
    a, b = (bsp.from_edges([(1, 2)], {"id": [1, 2], "label": list(x)}) for x in ("AB", "BA"))
    assert (
        a.is_isomorphic(b),
        a.is_isomorphic(b.reverse()),
        a.is_isomorphic(b, vertices_by=[]),
    ) == (False, True, True)


def test_the_four_transaction_graphs(data):
    given = bsp.read_collection(data / "gradoop" / "gdl" / "iig_btgs.gdl")

    def contents(collection):
        tables = (x.select("graph", "id").gather() for x in (collection.vertices, collection.edges))
        return [sorted(map(sorted, table.rows_by_key("graph").values())) for table in tables]

    found = given["iig"].transaction_graphs()
    assert len(found) == 4
    assert contents(found) == contents(given.select("id != 'iig'"))


def test_foodbroker(data):
    graph = bsp.read(data / "gradoop" / "foodbroker")
    cases = graph.transaction_graphs().aggregate("count", "count")
    network = graph.to_networkx()
    inner = network.subgraph(v for v, kind in network.nodes(data="superType") if kind == "T")
    expected = [
        (min(part), len(part.union(*(network[v] for v in part))), len(network.out_edges(part)))
        for part in nx.weakly_connected_components(inner)
    ]
    assert len(expected) == 150
    assert rows(cases.heads) == sorted(expected)
    assert len(bsp.read_collection(data / "gradoop" / "foodbroker")) == 167


def test_the_profit_of_the_worked_example(read):
    text = """(c {superType: "M"}), (o {superType: "T"})-->(c)-->(o), (:Other {superType: "T"})-->(c)
        ({superType: "T", revenue: 5000})-->(o)<--({superType: "T", expense: 500})
        ({superType: "T", expense: 2000})-->(o)<--({superType: "T", expense: 1500})"""
    cases = (
        read(text, "g.gdl")
        .transaction_graphs()
        .aggregate({"x": "sum(revenue) - sum(expense)"}, "count")
    )
    assert sorted(row[1:] for row in rows(cases.heads)) == [(0, 1), (1000, 5)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("v 0 A", "line 1: no `t # GRAPH` comes before it"),
        ("t # 0\nv 0 A\nx", "line 3: not `t # GRAPH`"),
        ("t # 0\nv 0 A\ne 0 1 a", "line 3: no `v` line gives the target"),
        ("t # 0\nv 0 A\nv 0 B", "line 3: vertex '0:0' is listed twice"),
    ],
)
def test_bad_tlf(read, text, message):
    with pytest.raises(bsp.InputError, match=message):
        read(text, "g.tlf")


def test_json_types_are_those_of_all_the_lines(file, folder):
    values = ["1", "2.5", '"n/a"', '{"p": 1}', "3"]
    file(
        "nodes.json",
        "\n".join(f'{{"id": {n}, "age": 7, "data": {{"x": {x}}}}}' for n, x in enumerate(values)),
    )
    file("edges.json", '{"source": 0, "target": 1}')
    assert rows(bsp.read(folder).vertices.select("x", "age")) == [(x.strip('"'), 7) for x in values]


def test_bad_json(file, folder):
    file("nodes.json", '{"id": "a", "data": {"x": 1}}\n{"id": "b", "data": {"x": 2.5}}\n{"id": \n')
    file("edges.json", '{"source": "a", "target": "b"}')
    with pytest.raises(bsp.InputError, match="nodes.json, line 3: not a JSON object"):
        bsp.read(folder)
    assert rows(bsp.read(folder, skip_bad_rows=True).vertices) == [("a", None, 1), ("b", None, 2.5)]
