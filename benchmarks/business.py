"""Cubes, patterns, transaction graphs and mining, beside DuckDB and a gSpan from PyPI.

compare.py starts this on the ranks to time bsp, and imports it to time the peers.
"""

import contextlib
import io
import itertools
import json
import os
import resource
import sys
from pathlib import Path

import numpy as np
import polars as pl
from polars import col
from processes import require, timed_together

import bsp
from bsp.partition.runtime.world import communicator

DIMENSIONS = {"sex": 2, "tier": 5, "trade": 10, "region": 20}
SPARSE_ROWS, SPARSE = 1_500_000, {"a": 48_128, "b": 10_432, "c": 18_085, "d": 24}
CASES, MASTERS, THRESHOLD = 1_000_000, 10_000, 0.1
YEAST = Path(os.environ.get("BSP_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
YEAST /= "gradoop/tlf/yeast.tlf"
TWO_HOPS = """from e x join e y on x.target = y.source join v a on a.id = x.source and a.label = 'A'
    join v b on b.id = x.target and b.label = 'B' join v c on c.id = y.target and c.label = 'C'"""
PATTERNS = {
    "two hops": ("(a:A)-->(b:B)-->(c:C)", TWO_HOPS),
    "triangles": (
        "(a:A)-->(b:B)-->(c:C), (a)-->(c)",
        f"{TWO_HOPS} join e z on z.source = x.source and z.target = y.target",
    ),
}


def write_tables(folder: Path) -> None:
    draw, rng = col("id").hash, np.random.default_rng(0)
    vertices = pl.read_parquet(folder / "groups.parquet").select(
        "id",
        label=(draw(0) % 3).replace_strict([0, 1, 2], list("ABC")),
        **{name: (draw(size) % size).cast(pl.Int64) for name, size in DIMENSIONS.items()},
    )
    vertices.write_parquet(folder / "people.parquet")
    columns = {name: rng.integers(size, size=SPARSE_ROWS) for name, size in SPARSE.items()}
    pl.DataFrame(columns | {"x": rng.integers(100, size=SPARSE_ROWS)}).write_parquet(
        folder / "sparse.parquet"
    )
    # Five documents a case. Each refers to one master, and all but the first to an earlier one.
    places, names = np.arange(5 * CASES), rng.permutation(5 * CASES + MASTERS)
    later = places[places % 5 > 0]
    earlier = later - 1 - rng.integers(later % 5)
    masters = 5 * CASES + rng.integers(MASTERS, size=len(places))
    ends = {"source": names[np.r_[later, places]], "target": names[np.r_[earlier, masters]]}
    pl.DataFrame(ends).write_parquet(folder / "references.parquet")
    is_document = pl.int_range(pl.len()) < len(places)
    pl.DataFrame({"id": names, "amount": rng.integers(-99, 99, len(names))}).with_columns(
        superType=pl.when(is_document).then(pl.lit("T")).otherwise(pl.lit("M")),
        amount=pl.when(is_document).then("amount"),
    ).write_parquet(folder / "documents.parquet")


def time_ours(folder: Path, repeats: int) -> None:
    comm, figures = communicator(), {}

    def measure(name, call, check):
        seconds, result = timed_together(comm, call, repeats)
        figures[name] = seconds, check(result)
        return result

    def total(table):
        return len(table), *table.aggregate(pl.nth(-1).sum()).gather().row(0)

    rows = bsp.read_table(folder / "sparse.parquet")
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    cube = bsp.cube(rows, list(SPARSE), "sum:x")
    growth = comm.total(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024
    figures["bytes a cell"] = growth / len(cube.cells()), 0
    measure(
        "sparse cube",
        lambda: bsp.cube(rows, list(SPARSE), "sum:x"),
        lambda x: total(x.cells().select("sum_x")),
    )

    graph = bsp.read(folder / "edges.parquet", vertices=folder / "people.parquet")
    cube = measure(
        "cube",
        lambda: graph.cube(list(DIMENSIONS), edge_agg="sum:weight"),
        lambda x: total(x.edge_cells().select("sum_weight")),
    )
    cube.write(folder / "cube")
    queries = {
        "roll-up": lambda x: x.cuboid("region").edges,
        "slice": lambda x: x.slice(sex=1).cuboid("tier", "trade").edges,
        "dice": lambda x: x.dice("region < 5", tier=[1, 2]).cuboid("trade").edges,
        "crossboid": lambda x: x.crossboid("region", "trade"),
    }
    for name, query in queries.items():
        measure(f"query: {name}", lambda x=query: x(bsp.read_cube(folder / "cube")).gather(), len)
    for name, (pattern, _) in PATTERNS.items():
        measure(name, lambda x=pattern: graph.count_matches(x), int)
        measure(
            f"{name}, listed",
            lambda x=pattern: graph.match(x).aggregate(n="sum(a + b + c)"),
            lambda x: x.gather().item(),
        )

    graph = bsp.read(folder / "references.parquet", vertices=folder / "documents.parquet")
    measure(
        "transaction graphs",
        lambda: graph.transaction_graphs().aggregate("sum:amount"),
        lambda x: total(x.heads.select("sum_amount")),
    )
    inner = graph.subgraph("superType = 'T'")
    parts = bsp.algorithms.components(inner)
    measure("components", lambda: bsp.algorithms.components(inner), len)
    measure(
        "group-by",
        lambda: inner.join(parts).vertices.aggregate("sum:amount", by="component"),
        total,
    )
    if YEAST.exists():
        molecules = bsp.read_collection(YEAST, directed=False)
        measure("mining", lambda: molecules.frequent_subgraphs(THRESHOLD), _codes)
    if comm.rank == 0:
        (folder / "business.json").write_text(json.dumps(figures))


def _codes(patterns: bsp.Collection) -> list:
    """What tells the patterns apart, short of a test of isomorphism."""
    ends = (
        pl.concat_list("source.label", "target.label").list.sort().list.join(" ")
        + " "
        + col("label")
    )
    heads = patterns.aggregate(edges={"code": ends.sort().str.join(",")}).heads
    return sorted(map(list, heads.select("support", "vertex_count", "code").gather().rows()))


def _gspan() -> list:
    from gspan_mining.gspan import gSpan

    found = []

    class Quiet(gSpan):
        def _report(self, projected):
            found.append((self._support, self._DFScode.to_graph(is_undirected=True)))

    with contextlib.redirect_stdout(io.StringIO()):
        Quiet(str(YEAST), min_support=round(100 * THRESHOLD), min_num_vertices=2).run()
    return found


def _described(support: int, graph) -> list:
    labels = {number: vertex.vlb for number, vertex in graph.vertices.items()}
    edges = (x for vertex in graph.vertices.values() for x in vertex.edges.values() if x.frm < x.to)
    texts = sorted(" ".join([*sorted((labels[x.frm], labels[x.to])), x.elb]) for x in edges)
    return [support, len(labels), ",".join(texts)]


def beside_peers(folder: Path, peers):
    """For each job: its name, bsp's seconds, and its peer's time; or a note."""
    import duckdb
    from peers import Time

    ours = json.loads((folder / "business.json").read_text())
    choices = (x for size in range(5) for x in itertools.combinations(DIMENSIONS, size))
    sets = ", ".join("(" + ", ".join(f"s.{x}, t.{x}" for x in some) + ")" for some in choices)
    ends = ", ".join(f"s.{name}, t.{name}" for name in DIMENSIONS)
    queries = {
        "cube": f"""select {ends}, count(*), sum(weight) x from e join v s on source = s.id
            join v t on target = t.id group by grouping sets ({sets})""",
        "sparse cube": "select a, b, c, d, count(*), sum(x) x from s group by cube (a, b, c, d)",
    }
    with duckdb.connect(config={"threads": peers.threads}) as database:
        for table, name in (("e", "edges"), ("v", "people"), ("s", "sparse")):
            database.read_parquet(str(folder / f"{name}.parquet")).create(table)
        for name, sql in queries.items():
            seconds, _ = peers.timed(
                lambda x=sql: database.execute(f"create or replace table r as {x}")
            )
            require(
                list(database.execute("select count(*), sum(x) from r").fetchone())
                == ours[name][1],
                name,
            )
            yield name, ours[name][0], Time("DuckDB", seconds)
        for pattern, (_, joins) in PATTERNS.items():
            for name, total in (
                (pattern, "count(*)"),
                (f"{pattern}, listed", "sum(a.id + b.id + c.id)"),
            ):
                seconds, (answer,) = peers.timed(
                    lambda x=f"select {total} {joins}": database.execute(x).fetchone()
                )
                require(answer == ours[name][1], name)
                yield name, ours[name][0], Time("DuckDB", seconds)
    require(ours["transaction graphs"][1] == ours["group-by"][1], "the profits")
    both = Time("bsp's components and a group-by", ours["components"][0] + ours["group-by"][0])
    yield "transaction graphs", ours["transaction graphs"][0], both
    if "mining" in ours:
        seconds, found = peers.timed(_gspan)
        require(sorted(_described(*pattern) for pattern in found) == ours["mining"][1], "patterns")
        yield f"mining {len(found):,} patterns", ours["mining"][0], Time("gspan-mining", seconds)
    times = (f"{x[7:]} {1000 * y[0]:.0f} ms" for x, y in ours.items() if x.startswith("query: "))
    yield f"opening the saved cube and a first query: {', '.join(times)}"
    yield f"the sparse cube takes {ours['bytes a cell'][0]:.0f} bytes a cell at its peak"


if __name__ == "__main__":
    time_ours(Path(sys.argv[1]), int(sys.argv[2]))
