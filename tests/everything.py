"""A script that uses each part of bsp once, and writes every answer into the working folder."""

import sys

import polars as pl
from polars.testing import assert_frame_equal

import bsp


class Smallest(bsp.Vertex):
    """Interpreted, and with mail that is not combined."""

    def compute(self, messages):
        self.value = min(messages, default=self.id)
        if self.superstep == 0:
            self.send_to_neighbors(self.id)
        self.vote_to_halt()


def main(partition):
    algorithms = bsp.algorithms
    bsp.generate("kron", 10).write("edges.csv")
    graph = bsp.read("edges.csv", partition=partition).map_vertices(group="id % 5")
    source = graph.edges.head(1)["source"][0]
    named = bsp.from_edges(graph.edges.select(pl.col("source", "target").cast(pl.String)))
    answers = {
        "pagerank": algorithms.pagerank(graph, iterations=5),
        "tunkrank": algorithms.tunkrank(graph),
        "cdlp": algorithms.cdlp(graph, iterations=3),
        "bellman-ford": algorithms.bellman_ford(graph, source),
        "bfs": algorithms.bfs(graph, source),
        "components": algorithms.components(named),
        "triangles": algorithms.triangles(graph),
        "vertex": bsp.run(Smallest, graph),
        "summary": graph.summarize("group", edge_agg="sum:weight").edges,
        "cube": graph.cube("group").edge_cells(),
        "matches": graph.match("(a {group: 0})-->(b {group: 1})-->(c {group: 0}) RETURN a, b, c"),
    }
    for name, table in answers.items():
        table.write(f"{name}.parquet")


def one_rank_answers(folder):
    from tests.processes import run

    folder.mkdir()
    done = run(sys.executable, __file__, cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder


def assert_same_files(folder, model):
    assert (folder / "edges.csv").read_bytes() == (model / "edges.csv").read_bytes()
    paths = sorted(model.glob("*.parquet"))
    assert len(paths) == 11
    for path in paths:
        found, expected = pl.read_parquet(folder / path.name), pl.read_parquet(path)
        assert expected.height > 1
        assert_frame_equal(found, expected, rel_tol=1e-12, abs_tol=0)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "hash")
