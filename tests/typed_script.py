"""A user's script, on which `make lint` checks that bsp's types come through. It is never run.

mypy reports a `type: ignore` that is not needed, so each one marks a mistake that it must catch.
"""

from collections.abc import Sequence
from typing import assert_type

import polars as pl

import bsp


class Largest(bsp.Vertex):
    def compute(self, messages: Sequence[int]) -> None:
        self.value = max([self.id, *messages])
        self.vote_to_halt()


class Nothing(bsp.Program):
    def step(self, superstep: int) -> int:
        assert_type(self.graph.view("out"), bsp.View)
        return 0


def analyse() -> None:
    graph = bsp.read("emails.csv", directed=False).largest_component()
    assert_type(graph, bsp.Graph)
    assert_type(bsp.algorithms.pagerank(graph, checkpoint="ck").top(3), pl.DataFrame)
    assert_type(bsp.algorithms.landmarks(graph), bsp.Landmarks)
    assert_type(bsp.run(Largest, graph, limit=3), bsp.VertexResult)
    assert_type(bsp.run(Nothing(), graph), bsp.Result)
    assert_type(bsp.run(Largest, graph.lazy()).collect(), bsp.Result)
    assert_type(graph.vertices.filter("id > 1")["id"], pl.Series)
    assert_type(graph.cube("team").roll_up("team").graph(), bsp.Summary)
    assert_type(graph.split("team").reduce("combine"), bsp.Graph)
    assert_type(next(bsp.stream("calls/", store="live")).result, bsp.Table)

    bsp.raed("emails.csv")  # type: ignore[attr-defined]
    bsp.from_edges([(1, 2)], direted=False)  # type: ignore[call-arg]
    bsp.algorithms.pagerank(graph, damping="high")  # type: ignore[arg-type]
    bsp.algorithms.pagerank(graph, alpha=0.9)  # type: ignore[call-arg]
    bsp.algorithms.components("emails.csv")  # type: ignore[arg-type]
    graph.nodes()  # type: ignore[attr-defined]
