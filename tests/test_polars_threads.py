"""Operators, cubes and tables give the same bits on any threads, Polars' among them.

Polars sizes its pool once, so each count gets a process, which runs this file.
"""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import bsp

VERTICES, EDGES = 140_000, 270_000  # Polars splits at 100,000 rows, and bsp at 131,072
x, few, many = pl.col("x"), pl.col("few"), pl.col("many")
OF_GROUPS = {
    "sum": x.sum(),
    "mean": x.mean(),
    "std": x.std(),
    "narrow": x.cast(pl.Float32).sum(),
}
BY_POLARS = {
    "first": x.first(),
    "last": x.last(),
    "median": x.median(),
    "biased": x.std(ddof=0),
    "skew": x.skew(),
    "product": (1 + x / 1e9).product(),
    "dot": x.dot(x),
    "corr": pl.corr(x, many),
    "best": x.sort_by(few).first(),
    "best of two": x.sort_by(few, "word", descending=True).first(),
    "top": x.top_k_by(few, 2).sum(),
    "at the top": x.max_by(few),
    "distinct sum": x.unique().sum(),
    "distinct": many.unique().first(),
    "mode": many.mode().first(),
    "commonest": many.value_counts(sort=True).first().struct[0],
    "any value": many.value_counts().first().struct[0],
    "place": few.arg_sort().last(),
}


def tables():
    rng = np.random.default_rng(0)

    def properties(count):
        return {
            "x": rng.normal(size=count) * 10.0 ** rng.integers(-3, 4, count),
            "few": rng.integers(5, size=count),
            "many": rng.integers(20_000, size=count),
            "word": "a long word " + pl.Series(rng.integers(300, size=count)).cast(pl.String),
        }

    ends = (VERTICES * rng.random((2, EDGES)) ** 2).astype(np.int64)
    edges = pl.DataFrame({"source": ends[0], "target": ends[1]} | properties(EDGES))
    return edges, pl.DataFrame({"id": rng.permutation(VERTICES)} | properties(VERTICES))


def results(folder):
    graph = bsp.from_edges(*tables())
    edges, half = graph.edges, graph.subgraph("few > 0", "x * source.x > 0")
    yield "scalars", edges.aggregate(OF_GROUPS)
    for by in ("few", "many"):
        yield f"folds by {by}", edges.aggregate(OF_GROUPS, by=[by, "word"][: len(by) - 2])
        # Polars takes other ways when it knows all the functions.
        yield f"first by {by}", edges.aggregate("sum:x", "mean:x", first=x.first(), by=by)
        yield f"others by {by}", edges.aggregate(OF_GROUPS | BY_POLARS, by=by)
        windows = OF_GROUPS | {"running": x.cum_sum(), "rank": few.rank("ordinal")}
        yield f"over {by}", edges.select({name: y.over(by) for name, y in windows.items()})
    yield "ordered window", edges.select(x.cum_sum().over("word", order_by="few"))
    yield "one window", edges.select(x.sum().over(pl.lit(1)), y=x.mean().over(few * 0))
    yield "rows", graph.triplets.select(x / 3, a=x.exp() / x.std(), b=pl.sum_horizontal("^.*x$"))
    terms = [x * n / 7 for n in range(20)]
    yield "many terms", edges.select(pl.sum_horizontal(terms), mean=pl.mean_horizontal(terms))
    lists = pl.concat_list(many % 7, few, many % 3)
    yield "lists", edges.select(lists.list.unique(), n=lists.list.set_union([2, 1]))
    inner = lists.list.eval(pl.element().mode()), lists.list.eval(pl.element().value_counts())
    yield "in lists", edges.filter("many < 500").select(modes=inner[0], counts=inner[1])
    yield "sorted", edges.sort("word", "few", descending=[True, False])
    yield "top", edges.select("few", "x").top(100, "few")
    yield "summary", graph.summarize("word", edges_by="few", vertex_agg="sum:x", edge_agg="mean:x")
    yield "merged", graph.merge_edges(OF_GROUPS, first=x.first())
    yield "sets", half.combine(graph.sample(edges=0.5)).overlap(graph.reverse().reverse())
    yield "joined", graph.join(n=graph.aggregate_messages(["sum", "mean"], to_target=x / 3))
    yield "neighbours", half.collect_edges("both")
    yield "split", graph.split("word").aggregate(OF_GROUPS, {"e": x.median()}).heads
    yield "match", half.match("(a)-[e]->(b)-->(c) WHERE a.few = 1 AND a.x < c.x RETURN a, e.x / 3")
    cube = graph.cube(["few", "word"], vertex_agg="mean:x", edge_agg="sum:x")
    yield "cells", cube.cells()
    yield "edge cells", cube.merge(cube).dice("few > 1").roll_up("word").edges
    written = {"c.cube": cube, "g.bsp": half, "e.parquet/": edges, "e.npy": edges.select("x")}
    mapped = edges.with_columns(x / 3, pl.col("word") + "s")
    for name, data in (
        written | dict.fromkeys(["e.csv.gz", "e.parquet", "e.arrow"], mapped)
    ).items():
        data.write(f"{folder}/{name}")


def digests(folder):
    found = {}
    for name, result in results(folder):
        for part in (result.vertices, result.edges) if isinstance(result, bsp.Graph) else [result]:
            for column in part.gather() if isinstance(part, bsp.Table) else part:
                assert len(column), name
                hashes = column.to_frame().hash_rows().to_numpy()
                found[f"{name}: {column.name} {len(found)}"] = hashlib.sha1(hashes).hexdigest()
    for path in filter(Path.is_file, folder.rglob("*")):
        found[str(path.relative_to(folder))] = hashlib.sha1(path.read_bytes()).hexdigest()
    return found


@pytest.mark.slow
def test_the_same_bits_on_any_threads(tmp_path):
    def run(count):
        environment = os.environ | dict.fromkeys(["BSP_THREADS", "POLARS_MAX_THREADS"], count)
        command = [sys.executable, "-P", __file__, tmp_path / count]
        return json.loads(subprocess.check_output(command, env=environment, timeout=240))

    expected = run("1")
    differing = {
        count: [name for name, digest in run(count).items() if digest != expected[name]]
        for count in ("2", "7", "16")
    }
    assert differing == {"2": [], "7": [], "16": []}


if __name__ == "__main__":
    assert pl.thread_pool_size() == int(os.environ["BSP_THREADS"])
    print(json.dumps(digests(Path(sys.argv[1]))))
