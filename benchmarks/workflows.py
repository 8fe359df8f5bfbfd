"""The property-graph operators, each beside the SQL that does the same work.

compare.py starts this on the ranks to time bsp, and imports it to time Polars and DuckDB.
"""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import polars as pl
from processes import require, timed_together

import bsp

ENDS = "join v s on e.source = s.id join v t on e.target = t.id"
BOTH = "a.source = b.source and a.target = b.target and a.weight = b.weight"
PARTS = {"a": "weight < 100", "b": "weight > 60 and weight < 160"}
# For each: bsp's call, the SQL, and a column whose sum checks the answer.
OPERATORS = {
    "aggregate_messages": (
        lambda x: x.graph.aggregate_messages("sum", to_target="source.age * weight"),
        "select target, sum(age * weight) as sum from e join v on source = id group by target",
        "sum",
    ),
    "filter triplets": (
        lambda x: x.graph.subgraph(edges="source.age > target.age and source.city != target.city"),
        f"select source, target, weight from e {ENDS} where s.age > t.age and s.city != t.city",
        "weight",
    ),
    "subgraph": (
        lambda x: x.graph.subgraph("age < 60"),
        f"select source, target, weight from e {ENDS} where s.age < 60 and t.age < 60",
        "weight",
    ),
    "reverse": (
        lambda x: x.graph.reverse(),
        "select target, source, weight from e order by target",
        "weight",
    ),
    "map_edges": (
        lambda x: x.graph.map_edges(gap="source.age - target.age"),
        f"select source, target, weight, s.age - t.age as gap from e {ENDS}",
        "gap",
    ),
    "drop_loops": (
        lambda x: x.graph.drop_loops(),
        "select * from e where source != target",
        "weight",
    ),
    "merge_edges": (
        lambda x: x.graph.merge_edges(weight="sum:weight"),
        "select source, target, sum(weight) as weight from e group by source, target",
        "weight",
    ),
    "join": (
        lambda x: x.graph.join(x.scores).vertices,
        "select v.*, score from v left join scores on v.id = scores.id",
        "score",
    ),
    "collect_neighbors": (
        lambda x: x.graph.collect_neighbors(),
        "select source, array_agg(target order by target) as neighbors from e group by source",
        "neighbors",
    ),
    "overlap": (lambda x: x.a.overlap(x.b), f"select a.* from a semi join b on {BOTH}", "weight"),
    "combine": (lambda x: x.a.combine(x.b), "select * from a union select * from b", "weight"),
    "split, aggregate": (
        lambda x: x.graph.split("community").aggregate(edges={"total": "sum:weight"}).heads,
        f"select s.community, sum(weight) as total from e {ENDS} "
        "where s.community = t.community group by s.community",
        "total",
    ),
}


def write_tables(folder: Path) -> None:
    """Vertex properties for a case's graph: a million communities, if it has enough vertices."""
    draw = pl.col("id").hash
    vertices = pl.read_parquet(folder / "groups.parquet").select(
        "id",
        age=(18 + draw(1) % 70).cast(pl.Int64),
        city=pl.format("city {}", draw(2) % 50),
        community=(draw(3) % 1_000_000).cast(pl.Int64),
    )
    vertices.write_parquet(folder / "v.parquet")
    scores = vertices.select("id", score=pl.col("age") * 3).sample(
        fraction=0.9, shuffle=True, seed=0
    )
    scores.write_parquet(folder / "scores.parquet")


def summed(column: str) -> pl.Expr:
    return (pl.col(column).list.sum() if column == "neighbors" else pl.col(column)).sum()


def time_ours(folder: Path, repeats: int, names: list[str]) -> None:
    graph = bsp.read(folder / "edges.parquet", vertices=folder / "v.parquet")
    comm, figures = graph.data.comm, {}
    given = SimpleNamespace(graph=graph, **{x: graph.subgraph(edges=y) for x, y in PARTS.items()})
    table = pl.read_parquet(folder / "scores.parquet")
    given.scores = bsp.from_edges([], table).vertices

    def timed(call):
        return timed_together(comm, lambda: call(given), repeats)

    for name in names:
        call, _, column = OPERATORS[name]
        seconds, result = timed(call)
        total = getattr(result, "edges", result).aggregate(summed(column)).gather().item()
        figures[name] = seconds, int(total)
        del result
    part = pl.read_parquet(folder / "edges.parquet").gather_every(comm.size, comm.rank)
    vertices = pl.read_parquet(folder / "v.parquet").gather_every(comm.size, comm.rank)
    figures["building"] = timed(lambda _: bsp.from_edges(part, vertices, each_rank=True))[0], 0
    if comm.rank == 0:
        (folder / "operators.json").write_text(json.dumps(figures))


def beside_peers(folder: Path, peers):
    """For each operator: its name, bsp's seconds, and its peers' times."""
    import duckdb
    from peers import Time

    ours = json.loads((folder / "operators.json").read_text())
    tables = {name: pl.read_parquet(folder / f"{name}.parquet") for name in ("v", "scores")}
    tables |= {"e": peers.edges} | {x: peers.edges.filter(pl.sql_expr(y)) for x, y in PARTS.items()}
    context, building = pl.SQLContext(tables), ours.pop("building")[0]
    with duckdb.connect(config={"threads": peers.threads}) as database:
        for name, table in tables.items():
            database.from_arrow(table).create(name)
        for name, (seconds, total) in ours.items():
            _, sql, column = OPERATORS[name]
            polars, answer = peers.timed(context.execute(sql).collect)
            require(answer.select(summed(column)).item() == total, name)
            del answer
            duck, _ = peers.timed(
                lambda x=sql: database.execute(f"create or replace table r as {x}")
            )
            yield name, seconds, [Time("Polars", polars), Time("DuckDB", duck)]
            if name in ("subgraph", "reverse"):
                yield name, seconds, [Time("building from arrays", building)]


if __name__ == "__main__":
    time_ours(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:] or list(OPERATORS))
