"""The operators, most of them beside the SQL that does the same work.

In the SQL, `e` is the edges and `v` the vertices. A subgraph is only its edges there.
"""

import contextlib
import io
import itertools

import duckdb
import polars as pl
from given import Feature, size
from gspan_mining.gspan import gSpan

import bsp

ENDS = "e join v s on e.source = s.id join v t on e.target = t.id"
SAME = "e.source = x.source and e.target = x.target"
DIMENSIONS = ["label", "city"]
CHAIN = "(a {age: 20})-->(b:kind1)-->(c {age: 30})"
CHAINS = f"""from {ENDS} join e x on x.source = t.id join v u on x.target = u.id
    where s.age = 20 and t.label = 'kind1' and u.age = 30"""
CYCLES = """from e join e x on e.target = x.source and e.source = x.target
    where e.rowid != x.rowid"""
INSIDE = f"from {ENDS} where s.block = t.block"
SUPPORT = 0.1


def grouping_sets(dimensions: list[str]) -> str:
    counts = range(len(dimensions) + 1)
    choices = (x for count in counts for x in itertools.combinations(dimensions, count))
    sets = ", ".join("(" + ", ".join(f"s.{x}, t.{x}" for x in some) + ")" for some in choices)
    ends = ", ".join(f"s.{name}, t.{name}" for name in dimensions)
    return f"select {ends}, count(*), sum(weight) from {ENDS} group by grouping sets ({sets})"


def sql(ours, query: str, column: str | None = None, in_polars: bool = True) -> Feature:
    """The answers must agree in their rows, or in the sum of a column."""

    def by_duckdb(database):
        database.execute(f"create or replace table answer as {query}")
        return database.table("answer")

    def total(answer):
        if isinstance(answer, duckdb.DuckDBPyRelation):
            answer = answer.pl()
        elif not isinstance(answer, pl.DataFrame):
            answer = getattr(answer, "edges", answer).gather()
        return answer[column].cast(pl.Float64).sum()

    peers = {"Polars": lambda tables: pl.SQLContext(tables).execute(query, eager=True)}
    return Feature(ours, {"DuckDB": by_duckdb} | (peers if in_polars else {}), column and total)


def mined(folder) -> int:
    found = []

    class Quiet(gSpan):
        def _report(self, projected):
            found.append(self._support)

    path = folder / "molecules.tlf"
    least = SUPPORT * path.read_text().count("t #")
    with contextlib.redirect_stdout(io.StringIO()):
        Quiet(str(path), min_support=least, min_num_vertices=2).run()
    return len(found)


OPERATORS = {
    "subgraph": sql(
        lambda g: g.subgraph("age < 60", "source.city != target.city"),
        f"select source, target, weight from {ENDS} "
        "where s.age < 60 and t.age < 60 and s.city != t.city",
        "weight",
    ),
    "map_vertices": sql(
        lambda g: g.map_vertices(gap="age - avg(age) over (partition by city)").vertices,
        "select *, age - avg(age) over (partition by city) as gap from v",
    ),
    "map_edges": sql(
        lambda g: g.map_edges(gap="source.age - target.age"),
        f"select source, target, weight, s.age - t.age as gap from {ENDS}",
        "gap",
    ),
    "project": sql(lambda g: g.project(["age"], []), "select source, target from e"),
    "reverse": sql(lambda g: g.reverse(), "select * from e order by target", "weight"),
    "drop_loops": sql(lambda g: g.drop_loops(), "select * from e where source != target", "weight"),
    "merge_edges": sql(
        lambda g: g.merge_edges("sum:weight"),
        "select source, target, sum(weight) from e group by source, target",
    ),
    "merge_edges, undirected": sql(
        lambda g: g.as_undirected().merge_edges("sum:weight"),
        "select least(source, target) a, greatest(source, target) b, sum(weight) from e "
        "group by least(source, target), greatest(source, target)",
    ),
    "with_edge_ids": sql(
        lambda g: g.with_edge_ids(),
        "select *, row_number() over (order by source, target, weight) - 1 as id from e",
        "id",
    ),
    "sample": sql(
        lambda g: g.sample(edges=0.5), "select * from e where random() < 0.5", in_polars=False
    )._replace(measure=lambda answer: size(answer).bit_length()),
    "join": sql(
        lambda g, scores: g.join(scores).vertices,
        "select v.*, score from v left join scores on v.id = scores.id",
        "score",
    ),
    "add_edges": sql(
        lambda g, few: g.add_edges(few), "select * from e union all select * from few"
    ),
    "remove_edges": sql(
        lambda g, few: g.remove_edges(few), f"select e.* from e anti join few x on {SAME}"
    ),
    "add_vertices": sql(
        lambda g: g.add_vertices([1, 2, 3]).vertices,
        "select * from v union all by name select unnest([1, 2, 3]) id",
        in_polars=False,
    ),
    "remove_vertices": sql(
        lambda g, some: g.remove_vertices(some),
        'select e.* from e anti join "some" s on source = s.id anti join "some" t on target = t.id',
    ),
    "mask": sql(lambda g, half: g.mask(half), f"select e.* from e semi join half x on {SAME}"),
    "overlap": sql(
        lambda g, half: g.overlap(half),
        f"select e.* from e semi join half x on {SAME} and e.weight = x.weight",
    ),
    "combine": sql(
        lambda g, half: g.combine(half),
        "select * from e union all "
        f"select x.* from half x anti join e on {SAME} and e.weight = x.weight",
    ),
    "exclude": sql(
        lambda g, young: g.exclude(young),
        "select e.* from e anti join young s on source = s.id anti join young t on target = t.id",
    ),
    "aggregate": sql(
        lambda g: pl.DataFrame(g.aggregate(edges={"x": "sum(weight * source.age)"}).properties),
        "select sum(weight * age) as x from e join v on source = id",
        "x",
    ),
    "aggregate_messages": sql(
        lambda g: g.aggregate_messages("sum", to_target="source.age * weight"),
        "select target, sum(age * weight) as sum from e join v on source = id group by target",
        "sum",
    ),
    "collect_neighbors": sql(
        lambda g: g.collect_neighbors().filter(pl.col("neighbors").list.len() > 0),
        "select source, array_agg(target order by target) from e group by source",
    ),
    "collect_edges": sql(
        lambda g: g.collect_edges().filter(pl.col("edges").list.len() > 0),
        "select source, list_sort(array_agg((source, target, weight))) from e group by source",
        in_polars=False,
    ),
    "table aggregate": sql(
        lambda g: g.edges.aggregate("sum:weight", by="target"),
        "select target, sum(weight) from e group by target",
    ),
    "table top": sql(
        lambda g: g.edges.top(10, "weight"),
        "select * from e order by weight desc limit 10",
        "weight",
    ),
    "table sort": sql(lambda g: g.edges.sort("weight").gather(), "select * from e order by weight"),
    "summarize": sql(
        lambda g: g.summarize(DIMENSIONS, edge_agg="mean:weight").edges,
        "select s.city a, s.label b, t.city c, t.label d, count(*) n, avg(weight) "
        f"from {ENDS} group by s.city, s.label, t.city, t.label",
    ),
    "cube": sql(
        lambda g: g.cube(DIMENSIONS, edge_agg="sum:weight").edge_cells(),
        grouping_sets(DIMENSIONS),
        in_polars=False,
    ),
    "cube query": sql(
        lambda g, cube: cube.dice(label=["kind1", "kind2"]).cuboid("city").edges,
        """select "source.city", "target.city", sum("count") n, sum(sum_weight) w from cells
        where "source.label" in ('kind1', 'kind2') and "target.label" in ('kind1', 'kind2')
        group by "source.city", "target.city" """,
    ),
    "cube merge": sql(
        lambda cube: cube.merge(cube).edges,
        'select columns(* exclude ("count", sum_weight)), sum("count"), sum(sum_weight) '
        "from (from cells union all from cells) group by all",
        in_polars=False,
    ),
    "count_matches": sql(
        lambda g: pl.DataFrame({"n": g.count_matches("(a)-->(b)-->(a)")}),
        f"select count(*) n {CYCLES}",
        "n",
        in_polars=False,
    ),
    "match": sql(lambda g: g.match(CHAIN), f"select s.id a, t.id b, u.id c {CHAINS}"),
    "match_graphs": sql(lambda g: g.match_graphs(CHAIN), f"select s.id a, t.id b, u.id c {CHAINS}"),
    "split, aggregate": sql(
        lambda g: g.split("block").aggregate(edges={"total": "sum:weight"}).heads,
        f"select s.block, sum(weight) as total {INSIDE} group by s.block",
        "total",
    ),
    "select, reduce": sql(
        lambda groups: groups.select("total > 20").reduce(),
        f"select e.* {INSIDE} and s.block in (select id from heads where total > 20)",
        in_polars=False,
    ),
    "collection top": sql(
        lambda groups: groups.top(10, "total").heads,
        "select * from heads order by total desc limit 10",
        "total",
    ),
    "collection union": sql(
        lambda groups: groups.select("id < 99").union(groups.select("id > 999")),
        "select * from heads where id < 99 union select * from heads where id > 999",
    ),
    "collection apply": sql(
        lambda groups: groups.apply(lambda x: x.subgraph("age > 30")).edges.select("weight"),
        f"select weight {INSIDE} and s.age > 30 and t.age > 30",
    ),
    "collection distinct": Feature(lambda groups: groups.distinct(), {}),
    "transaction_graphs": Feature(lambda g: g.transaction_graphs("age < 22"), {}),
    "info": Feature(lambda g: g.info(64), {}),
    "repartition": Feature(lambda g: g.repartition("range"), {}),
    "is_isomorphic*": Feature(
        lambda bare: bare.is_isomorphic(bare.reverse().reverse()),
        {"igraph": lambda simple: simple.isomorphic(simple.copy())},
    ),
    "distinct_by_isomorphism*": Feature(lambda little: little.distinct_by_isomorphism(), {}),
    "frequent_subgraphs*": Feature(
        lambda folder: bsp.read_collection(
            folder / "molecules.tlf", directed=False
        ).frequent_subgraphs(SUPPORT),
        {"gspan-mining": mined},
    ),
}
