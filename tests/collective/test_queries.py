"""Generated queries and traversals, against DuckDB's SQL and NetworkX."""

import random
from collections import Counter

import duckdb
import networkx as nx
import polars as pl
import pytest
from gremlin_python.process.graph_traversal import __
from gremlin_python.process.traversal import Order, P

import bsp
from bsp.streaming.queries import Graphs
from tests.collective.helpers import rows

# Each in both languages, for a variable {0}.
VERTEX_TESTS = [
    ("{0}.age > 22", "{0}.age > 22"),
    ("{0}:A", "{0}.label = 'A'"),
    ("{0}.id = 1", "{0}.id = 1"),
    ("{0}.id IN [0, 3, 3, 99]", "{0}.id in (0, 3)"),
    ("{0}.name = 'n7'", "{0}.name = 'n7'"),
    ("({0}.age IS NULL OR {0}.age % 2 = 0)", "({0}.age is null or {0}.age % 2 = 0)"),
    (
        "NOT ({0})-[:x]->(:B)",
        "{0}.id not in (select source from o join v on target = id where o.label = 'x' and v.label = 'B')",
    ),
]
# What is returned of the vertices {0} and {1}, and whether it has an order.
ENDINGS = [
    ("{0}, {1}.age", "{0}.id, {1}.age", ""),
    ("count(*)", "count(*)", ""),
    ("{0}, count(*)", "{0}.id, count(*)", "group by all"),
    ("DISTINCT {0}.age, {1}", "distinct {0}.age, {1}.id", ""),
    (
        "{0}.label, count(DISTINCT {1}), min({1}.age)",
        "{0}.label, count(distinct {1}.id), min({1}.age)",
        "group by all",
    ),
    (
        "{1}.age, sum({0}.id), count({0}.age), max({0}.name)",
        "{1}.age, sum({0}.id), count({0}.age), max({0}.name)",
        "group by all",
    ),
    (
        "{0}, count(*) AS n ORDER BY n DESC, {0}.id SKIP 1 LIMIT 4",
        "{0}.id, count(*) n",
        "group by all order by n desc, 1 offset 1 limit 4",
    ),
    ("{0}.name AS k, {1}.id AS m ORDER BY k DESC, m", "{0}.name k, {1}.id m", "order by k desc, m"),
]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("bsp.query.rows.BATCH_ROWS", 61)


def made(seed):
    """A multigraph with loops and hubs. In SQL, `o` has its edges forwards and `u` either way."""
    rng, directed = random.Random(seed), seed % 3 > 0
    count = rng.choice([2, 12, 25])
    people = [(n, rng.choice("AB"), rng.choice([None, 20, 23, 24]), f"n{n}") for n in range(count)]
    v = pl.DataFrame(people, {"id": int, "label": str, "age": int, "name": str}, orient="row")
    ends = [*range(count), 0, 0, 1]
    arcs = [(*rng.choices(ends, k=2), rng.choice("xy"), rng.randrange(3)) for _ in range(2 * count)]
    e = pl.DataFrame(arcs, ["source", "target", "label", "km"], orient="row")
    database = duckdb.connect(config={"threads": 1})
    database.register("v", v.to_arrow()).register("e", e.with_row_index("n").to_arrow())
    database.execute(
        f"""create view u as from e union all select n, target, source, label, km from e
        where source != target; create view o as from {"e" if directed else "u"}"""
    )
    return rng, bsp.from_edges(e, v, directed=directed), database


def generated(rng):
    """A connected pattern with conditions and an ending, and its SQL."""
    names, paths, tables, ours, theirs = ["a"], ["(a)"], [], [], []
    for edge in range(rng.randint(1, 3)):
        near, far = rng.choice(names), rng.choice([*names, *[f"v{edge}"] * 2 * len(names)])
        names += [far] * (far not in names)
        label, arrow = (
            rng.choice(["", "", ":x", ":y"]),
            rng.choice(["-[{}]->", "<-[{}]-", "-[{}]-"]),
        )
        paths.append(f"({near}){arrow.format(f'e{edge}{label}')}({far})")
        source, target = (far, near) if "<" in arrow else (near, far)
        tables.append(f"{'u' if arrow == '-[{}]-' else 'o'} e{edge}")
        theirs += [f"e{edge}.source = {source}.id", f"e{edge}.target = {target}.id"]
        theirs += [f"e{edge}.n != e{other}.n" for other in range(edge)]
        theirs += [f"e{edge}.label = '{label[1:]}'"] * bool(label)
        if rng.random() < 0.2:
            ours, theirs = ([*x, f"e{edge}.km > 0"] for x in (ours, theirs))
    for test in rng.sample(VERTEX_TESTS, rng.randrange(3)):
        name = rng.choice(names)
        ours, theirs = [*ours, test[0].format(name)], [*theirs, test[1].format(name)]
    two = rng.choices(names, k=2)
    if rng.random() < 0.3:
        ours.append(rng.choice(["{0} <> {1}", "{0}.id < {1}.id"]).format(*two))
        theirs.append(("{0}.id <> {1}.id" if "<>" in ours[-1] else "{0}.id < {1}.id").format(*two))
    returned, selected, rest = (x.format(*two) for x in rng.choice(ENDINGS))
    tables += [f"v {name}" for name in names]
    return (
        f"MATCH {', '.join(paths)} WHERE {' AND '.join(ours) or 'true'} RETURN {returned}",
        f"select {selected} from {', '.join(tables)} where {' and '.join(theirs)} {rest}",
    )


@pytest.mark.parametrize("seed", range(9))
def test_generated_queries_equal_sql(seed):
    rng, graph, database = made(seed)
    for _ in range(20):
        query, sql = generated(rng)
        arrange = list if "ORDER" in query else Counter
        assert arrange(rows(graph.match(query))) == arrange(database.sql(sql).fetchall()), query


@pytest.mark.parametrize("seed", range(3))
def test_clauses_equal_sql(seed):
    _, graph, database = made(seed + 3)
    for query, sql in {
        "MATCH (a:A) OPTIONAL MATCH (a)-[e:x]->(b) WHERE b.age > 20 RETURN a, b, e.km": """
            select a.id, b.id, km from v a left join (o join v b on b.id = target and age > 20
            and o.label = 'x') on source = a.id where a.label = 'A'""",
        "MATCH (a)-->() WITH a, count(*) AS n WHERE n > 1 MATCH (a)--(b) RETURN n, count(b)": """
            select c, count(*) from (select source, count(*) c from o group by 1) join u
            using (source) where c > 1 group by c""",
        "UNWIND [0, 1, 1] AS x MATCH ({id: x})-->(b) RETURN b.age UNION MATCH (b:B) RETURN b.age": """
            select age from o join v on id = target where source < 2 union
            select age from v where label = 'B'""",
        "MATCH (a) RETURN a, COUNT { (a)-->() }, CASE WHEN a.age > 20 THEN toUpper(a.name) END": """
            select id, (select count(*) from o where source = id),
            case when age > 20 then upper(name) end from v""",
    }.items():
        assert Counter(rows(graph.match(query))) == Counter(database.sql(sql).fetchall()), query


@pytest.mark.parametrize("seed", range(4))
def test_paths_equal_networkx(seed):
    network = nx.gnm_random_graph(14, 24, seed, directed=seed % 2 == 0)
    graph = bsp.from_networkx(network)
    pairs = "MATCH p = {}((a)-[*]->(b)) WHERE a <> b RETURN nodes(p)"
    every = [
        path
        for _, paths in nx.all_pairs_all_shortest_paths(network)
        for path in sum(paths.values(), [])  # noqa: RUF017
        if len(path) > 1
    ]
    assert sorted(x for (x,) in rows(graph.match(pairs.format("allShortestPaths")))) == sorted(
        every
    )
    some = [x for (x,) in rows(graph.match(pairs.format("shortestPath")))]
    assert all(path in every for path in some)
    assert sorted((x[0], x[-1]) for x in some) == sorted({(x[0], x[-1]) for x in every})
    found = graph.match(
        "MATCH p = ({id: 0})-[*..4]->({id: 5}) RETURN nodes(p)", distinct_vertices=True
    )
    assert sorted(x for (x,) in rows(found)) == sorted(nx.all_simple_paths(network, 0, 5, 4))
    reached = graph.match("MATCH (a)-[*]->(b) WHERE a <> b RETURN DISTINCT a, b")
    assert rows(reached) == sorted((a, b) for a in network for b in nx.descendants(network, a))


@pytest.mark.parametrize("seed", range(6))
def test_generated_traversals_equal_sql(seed):
    rng, graph, database = made(seed)
    g = graph.traversal()
    for _ in range(8):
        walk, sql = g.V(), "select id from v"
        for _ in range(rng.randint(1, 4)):
            step, label = rng.choice(["out", "in_", "has", "where"]), rng.choice("xy")
            near, far = ("target", "source") if step == "in_" else ("source", "target")
            if step == "has":
                walk, sql = (
                    walk.has("age", P.gt(20)),
                    f"select id from ({sql}) join v using (id) where age > 20",
                )
            elif step == "where":
                walk = walk.where(__.out(label))
                sql = f"from ({sql}) where id in (select source from o where label = '{label}')"
            else:
                walk = (
                    walk.out_e(label).in_v()
                    if step == "out" and seed % 2
                    else getattr(walk, step)(label)
                )
                sql = f"select {far} id from ({sql}) join o on {near} = id where label = '{label}'"
        ids = sorted(id for (id,) in database.sql(sql).fetchall())
        assert walk.clone().id_().to_list() == ids, walk
        assert walk.clone().count().next() == len(ids), walk
        assert walk.clone().group_count().by("name").next() == Counter(f"n{x}" for x in ids), walk
        largest = walk.dedup().id_().order().by(Order.desc).limit(3)
        assert largest.to_list() == sorted(set(ids), reverse=True)[:3], walk


def test_counts_list_no_rows_and_a_limit_stops_early(monkeypatch):
    monkeypatch.undo()
    leaves = 200_000
    star = bsp.from_edges([(0, leaf + 1) for leaf in range(leaves)], directed=False)
    assert star.count_matches("(a)--(b)--(c)") == leaves * (leaves - 1)
    assert len(star.match("MATCH (a)--(b)--(c) RETURN a, c LIMIT 7")) == 7
    assert star.traversal().V().repeat(__.both()).times(4).count().next() == leaves**2 * (
        leaves + 1
    )
    assert len(star.traversal().V().both().both().limit(7).to_list()) == 7


def test_a_query_that_cannot_fit_says_so(monkeypatch):
    monkeypatch.undo()
    star = bsp.from_edges([(0, leaf + 1) for leaf in range(50_000)], directed=False)
    monkeypatch.setenv("BSP_FREE_BYTES", str(100_000_000))
    with pytest.raises(bsp.InputError, match="count the rows, set a LIMIT"):
        star.match("(a)--(b)--(c)")
    with pytest.raises(bsp.InputError, match="count the rows, set a LIMIT"):
        star.traversal().V().both().both().to_list()


def test_a_parameter_is_a_value():
    sly = "x'}) RETURN 1 //"
    graph = bsp.from_edges([(1, 2)], {"id": [1, 2], "name": [sly, "x"]})
    assert rows(graph.match("MATCH (a {name: $name}) RETURN a", parameters={"name": sly})) == [(1,)]
    with pytest.raises(bsp.InputError, match="has no \\$spare"):
        graph.match("(a)", parameters={"spare": 1})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g: g.add_v("x"), r"addV\(\): traversals only read"),
        (lambda g: g.V().map(lambda: "it.get()"), "lambdas, as in map"),
        (lambda g: g.V().page_rank(), r"the step pageRank\(\)"),
        (lambda g: g.with_sack(0).V(), r"withSack\(\)"),
        (lambda g: g.V().id_().out(), r"out\(\) cannot work on an integer"),
        (lambda g: g.V().repeat(__.out()), "has not ended after 20 loops"),
    ],
)
def test_refused_traversals(build, message, monkeypatch):
    monkeypatch.setattr("bsp.query.gremlin.operators.MOST_LOOPS", 20)
    with pytest.raises(bsp.InputError, match=message):
        build(bsp.from_edges([(1, 2), (2, 1)]).traversal()).to_list()


@pytest.mark.parametrize("seed", range(4))
def test_a_snapshot_is_asked_as_it_was(seed, folder, monkeypatch):
    rng, name = random.Random(seed), [int, "v{}".format][seed % 2]
    lines = [
        f"{rng.choice('++-')} {name(rng.randrange(9))} {name(rng.randrange(9))} {rng.randint(1, 3)}"
        for _ in range(100)
    ]
    lines = [line.rpartition(" ")[0] if line[0] == "-" else line for line in lines]
    queries = [
        "MATCH (a) RETURN a",
        "MATCH (a)-[e]->(b)<--(c) RETURN a, c, e.weight",
        "MATCH (a)--(b)--(c)--(a) RETURN a, count(*)",
        f"MATCH p = shortestPath((a {{id: {name(1)!r}}})-[*]->(b)) WHERE a <> b RETURN b, length(p)",
    ]

    def answers(graph):
        g = graph.traversal()
        walked = g.V().both().group_count().by(__.id_()).next(), g.E().values("weight").to_list()
        return walked, [Counter(rows(graph.match(query))) for query in queries]

    reads, read = [], Graphs._read
    monkeypatch.setattr(Graphs, "_read", lambda *x: reads.append(1) or read(*x))
    store, seen = folder / "store", []
    for snapshot in bsp.stream(
        ["+ " + lines[0][2:], *lines], store=store, snapshot_every=20, directed=seed < 2
    ):
        seen.append((snapshot, answers(snapshot)))
        assert seen[-1][1] == answers(bsp.read(store, snapshot=snapshot.id))
    assert len(seen) > 4 and len(reads) == 1
    assert answers(seen[1][0]) == seen[1][1]
