"""Times each call in Python, on a graph without indexes: the better of two, or one if it is long.

__main__.py starts this on the ranks.

Usage: calls.py FOLDER [NAME...]
"""

import json
import shutil
import sys
import time
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import polars as pl

import bsp
from bsp import algorithms
from bsp.partition.adjacency.views import View
from bsp.partition.runtime.world import communicator

sys.path.append(str(Path(__file__).parents[2] / "examples" / "vertex"))
from pagerank import PageRank

folder, comm = Path(sys.argv[1]), communicator()
out = folder / "out"


class Untyped(PageRank):
    value_type = message_type = None


class Given:
    """What the calls start from. A call's time leaves out the making of these."""

    @cached_property
    def whole(self):
        return bsp.read(folder / "edges.parquet", vertices=folder / "vertices.parquet")

    @cached_property
    def lesser(self):
        return bsp.read(folder / "lesser.csv", vertices=folder / "lesser-vertices.csv")

    @property
    def g(self):
        stored = self.whole.data.stored
        return bsp.Graph(
            replace(self.whole.data, stored=View(stored.offsets, stored.targets, stored.plan))
        )

    @cached_property
    def hub(self):
        return self.whole.degrees().top(1, "out_degree")["id"][0]

    @cached_property
    def scores(self):
        return algorithms.pagerank(self.g, iterations=1)

    @property
    def half(self):
        return self.whole.subgraph(edges="weight < 3.5")

    @property
    def few(self):
        return self.whole.sample(edges=0.01).edges

    @property
    def some(self):
        return self.whole.sample(0.01).vertices.select("id")

    @cached_property
    def groups(self):
        return self.whole.split("block").aggregate("count", {"total": "sum:weight"})

    @cached_property
    def little(self):
        return self.lesser.split("block")

    @property
    def cube(self):
        return self.whole.cube(["label", "city", "age"], edge_agg="sum:weight")

    @property
    def lesser_cube(self):
        return self.lesser.cube(["label", "city", "age"], edge_agg="sum:weight")

    @property
    def frames(self):
        return self.lesser.edges.gather(), self.lesser.vertices.gather()

    @property
    def network(self):
        return self.lesser.to_networkx()

    @property
    def matrix(self):
        return self.lesser.to_scipy()

    @property
    def edges(self):
        return self.whole.edges


def follow(feed, **options):
    for snapshot in bsp.stream(folder / feed, store=out / "store", once=True, **options):
        snapshot.result.head()


# A call's parameters name what it is given. A * marks those on the lesser input.
CALLS = {
    "read": {
        "edge list": lambda: bsp.read(folder / "edges.txt"),
        "csv": lambda: bsp.read(folder / "edges.csv"),
        "csv, with vertices": lambda: bsp.read(
            folder / "edges.csv", vertices=folder / "vertices.csv"
        ),
        "csv, by range": lambda: bsp.read(folder / "edges.csv", partition="range"),
        "csv, simple": lambda: bsp.read(folder / "edges.csv", simple=True, directed=False),
        "csv, string ids": lambda: bsp.read(folder / "names.csv"),
        "parquet": lambda: bsp.read(folder / "edges.parquet"),
        "mtx": lambda: bsp.read(folder / "edges.mtx"),
        "plain table": lambda: bsp.read_table(folder / "edges.csv"),
        "saved graph": lambda: bsp.read(folder / "graph.bsp"),
        "gzip*": lambda: bsp.read(folder / "lesser.csv.gz"),
        "dimacs*": lambda: bsp.read(folder / "lesser.gr"),
        "metis*": lambda: bsp.read(folder / "lesser.graph"),
        "adjacency*": lambda: bsp.read(folder / "lesser.adj"),
        "graphml*": lambda: bsp.read(folder / "lesser.graphml"),
        "gradoop*": lambda: bsp.read(folder / "lesser.gradoop"),
        "json*": lambda: bsp.read(folder / "json"),
        "tlf*": lambda: bsp.read_collection(folder / "lesser.tlf"),
        "gdl**": lambda: bsp.read(folder / "lesser.gdl"),
        "from_edges*": lambda frames: bsp.from_edges(*frames),
        "from_scipy*": lambda matrix: bsp.from_scipy(matrix),
        "from_networkx*": lambda network: bsp.from_networkx(network),
        "integrate*": lambda frames: bsp.integrate(
            bsp.Vertices("v", frames[1]),
            bsp.Edges("e", frames[0], source=("v", "source"), target=("v", "target")),
        ),
        "stream of rows*": lambda: follow("lesser.csv"),
        "stream of posts*": lambda: follow("posts.jsonl", run="tunkrank"),
        "stream, all algorithms*": lambda: follow(
            "lesser.csv", run=["components", "bellman-ford", "label-propagation"], source=1
        ),
    },
    "write": {
        "csv": lambda g: g.write(out / "g.csv"),
        "parts": lambda g: g.write(f"{out}/parts/"),
        "parquet": lambda g: g.write(out / "g.parquet"),
        "saved graph": lambda g: g.write(out / "g.bsp"),
        "result": lambda scores: scores.write(out / "scores.csv"),
        "report": lambda scores: bsp.report(scores, out / "run.html"),
        "cube": lambda cube: cube.write(out / "cube"),
        "gzip*": lambda lesser: lesser.write(out / "g.csv.gz"),
        "bzip2*": lambda lesser: lesser.write(out / "g.csv.bz2"),
        "xz*": lambda lesser: lesser.write(out / "g.csv.xz"),
        "zstd*": lambda lesser: lesser.write(out / "g.csv.zst"),
        "graphml*": lambda lesser: lesser.write(out / "g.graphml"),
        "gradoop*": lambda lesser: lesser.write(out / "g.gradoop"),
        "gather*": lambda lesser: lesser.edges.gather(),
        "to_scipy*": lambda lesser: lesser.to_scipy(),
        "to_networkx*": lambda lesser: lesser.to_networkx(),
    },
    "algorithm": {
        "degrees": lambda g: algorithms.degrees(g),
        "pagerank": lambda g: algorithms.pagerank(g, iterations=10),
        "tunkrank": lambda g: algorithms.tunkrank(g),
        "with checkpoints": lambda g: algorithms.tunkrank(
            g, checkpoint=out / "ck", checkpoint_every=5
        ),
        "cdlp": lambda g: algorithms.cdlp(g, iterations=10),
        "label-propagation": lambda g: algorithms.label_propagation(g),
        "louvain": lambda g: algorithms.louvain(g),
        "bfs": lambda g, hub: algorithms.bfs(g, hub),
        "bellman-ford": lambda g, hub: algorithms.bellman_ford(g, hub),
        "landmarks": lambda g: algorithms.landmarks(g, k=2),
        "betweenness": lambda g: algorithms.betweenness(g, samples=4),
        "components": lambda g: algorithms.components(g),
        "strong-components": lambda g: algorithms.strong_components(g),
        "triangles": lambda g: algorithms.triangles(g),
        "clustering": lambda g: algorithms.clustering(g),
        "k-core": lambda g: algorithms.k_core(g),
        "compiled class": lambda g: bsp.run(PageRank, g, rounds=10),
        "interpreted class*": lambda lesser: bsp.run(Untyped, lesser, rounds=10),
    },
    "operator": {
        "info": lambda g: g.info(64),
        "repartition": lambda g: g.repartition("range"),
        "subgraph": lambda g: g.subgraph("age < 60", "source.city != target.city"),
        "map_vertices": lambda g: g.map_vertices(
            older=pl.col("age") > pl.col("age").mean().over("city")
        ),
        "map_edges": lambda g: g.map_edges(gap="source.age - target.age"),
        "project": lambda g: g.project(["age"], []),
        "reverse": lambda g: g.reverse(),
        "drop_loops": lambda g: g.drop_loops(),
        "merge_edges": lambda g: g.merge_edges("sum:weight"),
        "merge_edges, undirected": lambda g: g.as_undirected().merge_edges("sum:weight"),
        "with_edge_ids": lambda g: g.with_edge_ids(),
        "sample": lambda g: g.sample(0.9, 0.5),
        "join": lambda g, scores: g.join(scores),
        "join a file": lambda g: g.project([]).join(folder / "vertices.parquet", how="update"),
        "add_edges": lambda g, few: g.add_edges(few),
        "remove_edges": lambda g, few: g.remove_edges(few),
        "add_vertices": lambda g: g.add_vertices([1, 2, 3]),
        "remove_vertices": lambda g, some: g.remove_vertices(some),
        "mask": lambda g, half: g.mask(half),
        "combine": lambda g, half: g.combine(half),
        "overlap": lambda g, half: g.overlap(half),
        "exclude": lambda g: g.exclude(g.subgraph("age < 30")),
        "aggregate": lambda g: g.aggregate("mean:age", ["sum:weight", "max:source.age"]),
        "aggregate_messages": lambda g: g.aggregate_messages("mean", to_target="source.age"),
        "collect_neighbors": lambda g: g.collect_neighbors("both"),
        "collect_edges": lambda g: g.collect_edges(),
        "table aggregate": lambda edges: edges.aggregate("sum:weight", by="target"),
        "table top": lambda edges: edges.top(10, "weight"),
        "table head": lambda edges: edges.head(),
        "table sort": lambda edges: edges.sort("weight").head(),
        "summarize": lambda g: g.summarize(["city", "label"], edge_agg="mean:weight"),
        "cube": lambda g: g.cube(["label", "city", "age"], edge_agg="sum:weight"),
        "cube query": lambda cube: cube.dice("age > 40").cuboid("city").graph(),
        "cube merge*": lambda lesser_cube: lesser_cube.merge(lesser_cube),
        "count_matches": lambda g: g.count_matches("(a)-->(b)-->(a)"),
        "match": lambda g: g.match("(a {age: 20})-->(b:kind1)-->(c {age: 30})"),
        "match_graphs": lambda g: g.match_graphs("(a {age: 20})-->(b:kind1)-->(c {age: 30})"),
        "split, aggregate": lambda g: g.split("block").aggregate("count", "sum:weight"),
        "select, reduce": lambda groups: groups.select("total > 20").reduce(),
        "collection top": lambda groups: groups.top(10, "total"),
        "collection union": lambda groups: groups.select("id < 99").union(
            groups.select("id > 999")
        ),
        "collection distinct": lambda groups: groups.distinct(),
        "collection apply": lambda groups: groups.apply(lambda x: x.subgraph("age > 30")),
        "transaction_graphs": lambda g: g.transaction_graphs("age < 22"),
        "is_isomorphic*": lambda lesser: lesser.is_isomorphic(lesser.drop_loops().combine(lesser)),
        "distinct_by_isomorphism*": lambda little: little.distinct_by_isomorphism(),
        "frequent_subgraphs*": lambda little: little.frequent_subgraphs(0.05, max_edges=4),
    },
}


def timed(call, given: Given) -> float:
    if comm.rank == 0:
        shutil.rmtree(out, ignore_errors=True)
    code = call.__code__
    arguments = [getattr(given, name) for name in code.co_varnames[: code.co_argcount]]
    comm.total(0)
    started = time.perf_counter()
    call(*arguments)
    return max(comm.gather(time.perf_counter() - started))


def main(wanted: list[str]) -> None:
    given = Given()
    if not comm.broadcast((folder / "graph.bsp").exists()):
        given.whole.write(folder / "graph.bsp")
        given.lesser.write(folder / "lesser.graphml")
        given.lesser.write(folder / "lesser.gradoop")
    for kind, calls in CALLS.items():
        for name, call in calls.items():
            if wanted and not {kind, name.rstrip("*"), f"{kind}:{name.rstrip('*')}"} & set(wanted):
                continue
            seconds = timed(call, given)
            seconds = min(seconds, timed(call, given)) if seconds < 2 else seconds
            print(json.dumps([kind, name, seconds]), flush=True)


if __name__ == "__main__":
    main(sys.argv[2:])
