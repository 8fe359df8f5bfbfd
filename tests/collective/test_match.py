"""Patterns, against SQL joins and NetworkX; and GDL files."""

import random
from collections import Counter
from datetime import date

import networkx as nx
import polars as pl
import pytest

import bsp
from tests.collective.helpers import rows
from tests.collective.properties import bag

ARCS = "select rowid n, * from e"
BOTH = f"({ARCS} union all select rowid, target, source, km, kind from e where source != target)"
# A pattern, and SQL in which {E} is the edges as arrows see them, and {U} as plain lines do.
QUERIES = [
    (
        "(a)-[x]->(b)-[y]->(c) WHERE a.age < c.age RETURN a, b, c",
        """select x.source, x.target, y.target from {E} x join {E} y on x.target = y.source
        join v a on a.id = x.source join v c on c.id = y.target where x.n != y.n and a.age < c.age""",
    ),
    (
        "MATCH (a:Ayr|Bude)<-[:a]-(b), (b)--(c {age: 22}), (c)-[z]->(a) WHERE z.km IS NOT NULL RETURN a, b, c",
        """select x.target, x.source, y.target from {E} x join {U} y on y.source = x.source
        join {E} z on (z.source, z.target) = (y.target, x.target) join v a on a.id = x.target
        join v c on c.id = y.target where a.city in ('Ayr', 'Bude') and x.kind = 'a' and c.age = 22
        and z.km not null and x.n != y.n and y.n != z.n and x.n != z.n""",
    ),
    (
        "(a)-[x]-(a), (b)-[:b*0..1]->(c) where (b:Ayr or a.age / 2 = 11) and not c = a return a, b, c",
        """select x.source, y.source, y.target from {U} x join (select n, source, target from {E}
        where kind = 'b' union all select -1, id, id from v) y join v a on a.id = x.source
        join v b on b.id = y.source where x.source = x.target and x.n != y.n
        and (b.city = 'Ayr' or a.age / 2 = 11) and y.target != x.source""",
    ),
    (
        "(a)-[p*1..2 {km: 4}]->(b) WHERE a.city STARTS WITH 'it' XOR b.age IN [20, 21] RETURN a, b, a AS c, p.length",
        """select s, t, s, l from (select source s, target t, 1 l from {E} where km = 4 union all
        select x.source, y.target, 2 from {E} x join {E} y on x.target = y.source where x.n != y.n
        and x.km = 4 and y.km = 4) join v a on a.id = s join v b on b.id = t
        where (a.city like 'it%') != (b.age in (20, 21))""",
    ),
    (
        "(a)-->(b)-[:a]->(c) WHERE NOT (a)<--(b) AND (c.age > 22 OR (c)-[:b]-(:Ayr)) RETURN a, b, c",
        """select x.source, x.target, y.target from {E} x join {E} y on x.target = y.source
        join v c on c.id = y.target where y.kind = 'a' and x.n != y.n
        and (x.target, x.source) not in (select source, target from {E}) and (c.age > 22 or c.id in
        (select source from {U} join v on id = target where kind = 'b' and city = 'Ayr'))""",
    ),
    (
        "(a)-[:a]->(b), (c {age: 21}) WHERE exists((a {city: 'Ayr'})-[*0..2]->(c)) RETURN a, b, c",
        """select x.source, x.target, c.id from {E} x join v a on a.id = x.source join v c
        where kind = 'a' and c.age = 21 and a.city = 'Ayr' and (a.id, c.id) in (select id, id from v
        union select source, target from {E} union select p.source, q.target from {E} p
        join {E} q on p.target = q.source where p.n != q.n)""",
    ),
    (
        "(a) WHERE EXISTS { ()-[{km: 4}]->() } RETURN a, a AS b, a AS c, exists((a)-->(a)), NOT ()-[:a]->(a)",
        """select id, id, id, id in (select source from e where source = target),
        id not in (select target from {E} where kind = 'a') from v
        where exists (select * from e where km = 4)""",
    ),
]


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("bsp.query.rows.BATCH_ROWS", 97)


@pytest.mark.parametrize(("pattern", "query"), QUERIES, ids=range(len(QUERIES)))
def test_against_sql(case, pattern, query, small_batches):
    graph = case.graph.map_vertices(label="city").map_edges(label="kind")
    expected = case.sql(query.format(E=f"({ARCS})" if case.directed else BOTH, U=BOTH), 3)
    assert bag(graph.match(pattern)) == Counter(expected)
    assert graph.count_matches(pattern) == len(expected)


@pytest.mark.parametrize("seed", range(6))
def test_against_networkx(seed, alone):
    rng = random.Random(seed)
    network = nx.gnm_random_graph(14, 50, seed, directed=seed % 2 == 0)
    shape = nx.gnm_random_graph(4, rng.randint(3, 5), seed, directed=seed % 2 == 0)
    text = ", ".join([*(f"(v{v})" for v in shape), *(f"(v{a})-->(v{b})" for a, b in shape.edges)])
    matcher = nx.isomorphism.DiGraphMatcher if shape.is_directed() else nx.isomorphism.GraphMatcher
    found = matcher(network, shape).subgraph_monomorphisms_iter()
    expected = sorted(tuple(sorted(mapping, key=mapping.get)) for mapping in found)
    assert rows(bsp.from_networkx(network).match(text, distinct_vertices=True)) == expected
    walks = (nx.to_numpy_array(network) @ nx.to_numpy_array(network)).sum()
    assert bsp.from_networkx(network).count_matches("()-[*2]->()", distinct_edges=False) == walks


def test_a_pattern_is_a_condition():
    graph = bsp.from_edges([(1, 2), (2, 1), (2, 3)])
    for condition, expected in {
        "NOT (a)<--(b)": [(2, 3)],
        "(b)--(a) AND NOT ( b ) --> ( )": [(2, 3)],
        "NOT((a)<-[]-(b)) XOR (a.id)<-(-2)": [(1, 2), (2, 3)],
    }.items():
        assert rows(graph.match(f"(a)-->(b) WHERE {condition}")) == expected


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("WHERE NOT a<--b", "has its vertices in brackets"),
        ("WHERE NOT (a)<-(b)", "has its vertices in brackets"),
        ("WHERE (b)-->(c)", "no variable 'c'"),
        ("WHERE a.x > 2020-01-31", "write a date in quotes"),
        ("RETURN a.x // 10", "starts a comment"),
        ("RETURN NOT a.x", "take true or false"),
        ("WHERE a = e", "vertex cannot be compared with an edge"),
        (", (c {x: 1, x: 2})", "gives the property x twice"),
    ],
)
def test_text_that_would_mean_something_else(rest, message):
    with pytest.raises(bsp.InputError, match=message):
        bsp.from_edges([(1, 2)], {"id": [1], "x": [5]}).match(f"(a)-[e]->(b) {rest}")


def test_text_means_what_it_says():
    graph = bsp.from_edges([(1, 2, 7)], {"id": [1, 2], "path": ["C:\\data", "x"]})
    assert rows(graph.match("(a)-->(A) RETURN a.Path, A.Path")) == [("C:\\data", "x")]
    assert graph.count_matches("(a {path: 'C:\\data'}) // 1") == 1
    assert graph.match("()-[e]->() RETURN e AS road").columns[-1] == "road.weight"


def test_a_count_holds_no_matches():
    star = bsp.from_edges([(0, leaf) for leaf in range(1, 200_001)], directed=False)
    assert star.count_matches("(a)--(b)--(c)", distinct_edges=False) == 200_000**2 + 200_000


def test_numbers_and_dates():
    people = {
        "id": [1, 2, 3],
        "x": pl.Series([3, 3, -7], dtype=pl.Int8),
        "born": [date(1980, 1, 1)] * 3,
    }
    graph = bsp.from_edges([(1, 3)], people)
    for condition, count in {
        "a.x / 10.0 = 0.3": 2,
        "a.x / 2 = -3 AND a.x % 2 = -1 AND a.x * a.x * a.x = -343": 1,
        "a.x" + " / 1" * 40 + " = 3": 2,
        "a.x / 0 = 1 OR a.x = null": 0,
        "'1979-12-31' < a.born AND a.born IN ['1980-01-01']": 3,
        r"'\ud55c\ud83d\ude00' = '한😀';": 3,
    }.items():
        assert graph.count_matches(f"(a) WHERE {condition}") == count
    with pytest.raises(bsp.InputError, match="write a date as text"):
        graph.match("(a) WHERE a.born > 1995")


def test_columns_and_collections():
    graph = bsp.from_edges([("a", "b", 1), ("a", "b", 2), ("b", "c", 3)], {"id": ["a"], "x": [7]})
    table = graph.match("(p)-[e]->(q)")
    assert table.columns == ["p", "q", "p.x", "q.x", "e.source", "e.target", "e.weight"]
    assert rows(table.filter("p.x = 7").select("q", "e.weight")) == [("b", 1), ("b", 2)]
    assert rows(graph.match("()-->()-->()").select("_1", "_3")) == [("a", "c")] * 2
    assert rows(graph.match("(p)-->() return count(*)")) == [(3,)]
    assert rows(graph.match("(p {id: 'b'})-[e]-() RETURN -e.weight % 2 * 1.5 AS w")) == [
        (-1.5,),
        (-1.5,),
        (0,),
    ]
    paths = graph.match_graphs("(p)-[*1..2]->(q {id: 'c'})").aggregate("count", "sum:weight")
    assert rows(paths.heads) == [(0, "a", "c", 3, 4), (1, "a", "c", 3, 5), (2, "b", "c", 2, 3)]
    assert len(graph.match_graphs("(p)-->(p)")) == len(graph.match("(p)-->(p)")) == 0


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(a)-->(b", r"line 1, column 9: expected '\)' or ':' or '{', found the end"),
        ("(a)\n  -[x]=>(b)", r"line 2, column 7: expected '-' or '->', found '=>\(b\)'"),
        ("(a) WHERE b.x > 1", "no variable 'b'; there are: a"),
        ("(a)-->(b) WHERE a.x > b.y", "no vertex property 'y'; there are: id, x"),
        ("(a:Person)", "no vertex property 'label'; there are: id, x"),
        ("(a) SET a.x = 3", "SET is not supported, since a query only reads"),
        ("CALL db.labels()", "CALL is not supported"),
        ("(a) RETURN rand()", "the function rand is not supported"),
        ("(a) WHERE a.x = $x", "no parameter 'x'"),
        ("(a)-[a]->()", "both a vertex and an edge"),
        ("(a)" + "-->()" * 128, "over 128 vertices"),
        ("(a) WHERE " + "(" * 5000 + "true" + ")" * 5000, "nested over 50 deep"),
        ("(a) WHERE a.x = 'seven'", "an integer cannot be compared with text"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes(pattern, message):
    with pytest.raises(bsp.InputError, match=message):
        bsp.from_edges([(1, 2)], {"id": [1], "x": [7]}).match(pattern)


def test_gradoops_social_network(data):
    path = data / "gradoop" / "gdl" / "social_network.gdl"
    graph, graphs = bsp.read(path), bsp.read_collection(path).aggregate("count", "count")
    assert rows(graph.vertices.aggregate(n="count(*)", by="label")) == [
        ("Forum", 2),
        ("Person", 6),
        ("Tag", 3),
    ]
    assert dict(rows(graph.edges.aggregate(n="count(*)", by="label"))) == {
        **{"knows": 10, "hasInterest": 4, "hasMember": 4, "hasTag": 4, "hasModerator": 2}
    }
    counts = rows(graphs.heads.select("vertexCount", "vertex_count", "edge_count"))
    assert counts == [(3, 3, 4), (3, 3, 4), (4, 4, 6), (None, 3, 4)]
    cities = graphs.select("label = 'Community'").reduce().summarize("city")
    assert [row[2] for row in rows(cities.edges)] == [2, 1, 3, 2, 2]
    mutual = graph.match(
        "(a:Person)-[:knows]->(b)-[:knows]->(a) WHERE a.name < b.name RETURN a.name, b.name"
    )
    assert rows(mutual) == [("Alice", "Bob"), ("Bob", "Carol"), ("Carol", "Dave")]


@pytest.mark.parametrize(
    ("folder_name", "expected"),
    [
        ("input_graph_collection", "expected_graph_collection"),
        ("input_indexed_graph_collection_no_edges", "expected_no_edges"),
        ("input_indexed", "expected"),
    ],
)
def test_gradoops_folders_hold_their_expected_graphs(data, folder_name, expected):
    ours = bsp.read_collection(data / "gradoop" / "csv" / folder_name)
    theirs = bsp.read_collection(data / "gradoop" / "csv" / "expected" / f"{expected}.gdl")
    for a, b in zip(ours, theirs, strict=True):
        a = a.map_vertices(a='coalesce("a:string", "a:long"::text)')
        by = ["label", "a", "b"] if a.num_edges else []
        assert a.is_isomorphic(b, vertices_by=["label", "a", "c"], edges_by=by)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(a)\n(b {x 1})", "g.gdl, line 2, column 7: expected ':'"),
        ("(a:A)\n(a:B)", "line 2: a has another label or value in line 1"),
        ("(a)-[e]->(b), (b)-[e]->(a)", "the edge e has other ends"),
        ("(a)--(b)", "an edge one direction"),
    ],
)
def test_bad_gdl(read, text, message):
    with pytest.raises(bsp.InputError, match=message):
        read(text, "g.gdl")
