"""Queries beside Ladybug and DuckDB, each on a graph that it has loaded. Run nothing else.

A time is the median of the runs after the first, up to the answer as a Polars table.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import duckdb
import ladybug
import numpy as np
import polars as pl
from processes import print_row, ratio, require
from timing import timed

import bsp

BOTH = "(select source a, target b from knows union all select target, source from knows)"
FRIENDS = "MATCH (a:Person {id: $id})-[:knows]-(b:Person)"
TOP = "ORDER BY n DESC, k LIMIT 10"
# Each in Cypher's syntax, and in SQL.
ANY_GRAPH = {
    "one hop": (f"{FRIENDS} RETURN b.id", f"select b from {BOTH} where a = $id"),
    "two hops": (
        f"{FRIENDS}-[:knows]-(c:Person) WHERE c.id <> $id RETURN c.id",
        f"select y.b from {BOTH} x join {BOTH} y on x.b = y.a where x.a = $id and y.b <> $id",
    ),
    "count of paths": (
        "MATCH (:Person)-[:knows]->(:Person)-[:knows]->(:Person) RETURN count(*)",
        "select count(*) from knows x join knows y on x.target = y.source",
    ),
    "group by vertex": (
        f"MATCH (a:Person)-[:knows]->(b:Person) RETURN b.id AS k, count(*) AS n {TOP}",
        f"select target k, count(*) n from knows group by k {TOP}",
    ),
    "count of triangles": (
        "MATCH (a:Person)-[:knows]->(b:Person)-[:knows]->(c:Person), (a)-[:knows]->(c) "
        "RETURN count(*)",
        "select count(*) from knows x join knows y on x.target = y.source "
        "join knows z on z.source = x.source and z.target = y.target",
    ),
}
WITH_POSTS = {
    "friends' latest posts": (
        f"{FRIENDS}<-[:creator]-(p:Post) RETURN p.id AS k, p.day AS n {TOP}",
        f"select id k, day n from {BOTH} join creator on target = b join Post on id = source "
        f"where a = $id {TOP}",
    ),
    "group by property": (
        "MATCH (a:Person)-[:likes]->(p:Post) WHERE p.day > 500 "
        f"RETURN a.city AS k, count(*) AS n {TOP}",
        "select city k, count(*) n from likes join Person a on a.id = source "
        f"join Post p on p.id = target where day > 500 group by k {TOP}",
    ),
    "likes of friends' posts": (
        "MATCH (a:Person)-[:likes]->(:Post)-[:creator]->(b:Person), (a)-[:knows]->(b) "
        "RETURN count(*)",
        "select count(*) from likes l join creator c on l.target = c.source "
        "join knows k on k.source = l.source and k.target = c.target",
    ),
}
ENDS = {"knows": ("Person", "Person"), "creator": ("Post", "Person"), "likes": ("Person", "Post")}


def social(scale: int, seed: int) -> dict[str, pl.DataFrame]:
    knows = bsp.generate("social", scale, seed=seed).edges.gather().select("source", "target")
    return {"Person": pl.DataFrame({"id": np.arange(1 << scale)}), "knows": knows}


def forum(scale: int, seed: int) -> dict[str, pl.DataFrame]:
    """In the manner of LDBC's social network. A third of the likes are of a friend's post."""
    tables, rng, people = social(scale, seed), np.random.default_rng(seed), 1 << scale
    posts, knows = people + np.arange(16 * people), tables["knows"]
    cities = pl.Series((1000 * rng.random(people) ** 2).astype(int)).cast(pl.String)
    tables["Person"] = tables["Person"].with_columns(city="city " + cities)
    tables["Post"] = pl.DataFrame({"id": posts, "day": rng.integers(1000, size=len(posts))})
    authors = (people * rng.random(len(posts)) ** 2).astype(int)
    tables["creator"] = creator = pl.DataFrame({"source": posts, "target": authors})
    near = knows.join(creator.rename({"source": "post"}), on="target", maintain_order="left")
    near = near.select("source", target="post").sample(len(posts) * 2 // 3, seed=seed)
    popular = rng.permutation(posts)[(len(posts) * rng.random(2 * near.height) ** 2).astype(int)]
    far = pl.DataFrame({"source": rng.integers(people, size=len(popular)), "target": popular})
    return tables | {"likes": pl.concat([near, far]).unique(maintain_order=True)}


def loaded(tables: dict[str, pl.DataFrame], folder: str, cores: int) -> list:
    """For each system, a function from a query and its parameters to the answer."""
    labelled = {name: table.with_columns(label=pl.lit(name)) for name, table in tables.items()}
    edges = pl.concat(table for name, table in labelled.items() if name in ENDS)
    vertices = pl.concat((x for name, x in labelled.items() if name not in ENDS), how="diagonal")
    is_plain = len(tables) == 2
    graph = bsp.from_edges(edges.drop("label") if is_plain else edges, vertices)
    sql = duckdb.connect(config={"threads": cores})
    embedded = ladybug.Connection(ladybug.Database(Path(folder, "db"), max_num_threads=cores))
    for name in sorted(tables, key=ENDS.__contains__):
        tables[name].write_parquet(path := Path(folder, f"{name}.parquet"))
        sql.execute(f"create table {name} as from '{path}'")
        types = (f"{x.name} {'STRING' if x.dtype == pl.String else 'INT64'}" for x in tables[name])
        if name in ENDS:
            embedded.execute(f"CREATE REL TABLE {name}(FROM {' TO '.join(ENDS[name])})")
        else:
            embedded.execute(f"CREATE NODE TABLE {name}({', '.join(types)}, PRIMARY KEY (id))")
        embedded.execute(f"COPY {name} FROM '{path}'")

    def ours(texts: tuple[str, str], given: dict) -> pl.DataFrame:
        text = texts[0].replace(":Person", "").replace("[:knows]", "") if is_plain else texts[0]
        return graph.match(text, parameters=given).gather()

    return [
        ours,
        lambda texts, given: embedded.execute(texts[0], given).get_as_pl(),
        lambda texts, given: sql.sql(texts[1], params=given or None).pl(),
    ]


def measured(ask) -> tuple[float, float, list]:
    """The seconds of the first run and of a later one, and the rows."""
    first, found = timed(ask, 1)
    return first, first if first > 5 else timed(ask, 21)[0], sorted(found.rows())


def compare(title: str, tables: dict, queries: dict, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory(prefix="bsp-bench-") as folder:
        systems = loaded(tables, folder, options.cores)
        start = tables["knows"]["source"].sample(seed=options.seed).item()
        for name, texts in queries.items():
            given = {"id": start} if "$id" in texts[0] else {}
            firsts, times, found = zip(
                *(measured(partial(x, texts, given)) for x in systems), strict=True
            )
            require(found[0] == found[1] == found[2], f"{name} on {title}")
            print_row(name, title, firsts[0], *times, ratio(min(times[1:]), times[0]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--social", type=int, nargs="*", default=[15, 21], metavar="SCALE")
    parser.add_argument("--forum", type=int, nargs="*", default=[17], metavar="SCALE")
    chosen = parser.parse_args()
    bsp.set_threads(chosen.cores)
    print_row("Query", "Graph", "bsp, first run", "bsp", "Ladybug", "DuckDB", "Ratio")
    print_row(*["---"] * 7)
    for scale in chosen.social:
        compare(f"social{scale}", social(scale, chosen.seed), ANY_GRAPH, chosen)
    for scale in chosen.forum:
        compare(f"forum{scale}", forum(scale, chosen.seed), ANY_GRAPH | WITH_POSTS, chosen)
