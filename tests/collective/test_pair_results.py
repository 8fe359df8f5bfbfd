"""Programs whose result is a table of edges or of pairs."""

import numpy as np
import polars as pl
import pytest

import bsp

NUMBERED = [(v, v * 7 % 23, float(v % 5)) for v in range(40)] + [(3, 21, 9.0), (3, 21, 4.0)]
NAMED = [(f"v{a}", f"v{b}", weight) for a, b, weight in NUMBERED]


class Shown(bsp.Program):
    def __init__(self, make):
        self.make = make

    def step(self, superstep):
        return 0

    def output(self):
        return self.make(self.graph)


def heavy_edges(graph):
    weights = graph.edge_column("weight")
    return bsp.Output([weights.filter(weights > 2)], edges=np.flatnonzero(weights > 2))


def turned_pairs(graph):
    view = graph.view("out")
    ends = view.plan.extended(graph.keys)[view.targets], np.repeat(graph.keys, view.degrees)
    return bsp.Output([pl.Series("score", graph.edge_column("weight"))], pairs=ends)


@pytest.mark.parametrize("edges", [NUMBERED, NAMED, NAMED[3:4]])
def test_edges_and_pairs_are_sorted_tables_of_ids(edges, folder):
    graph = bsp.from_edges(edges)
    heavy, turned = (bsp.run(Shown(make), graph) for make in (heavy_edges, turned_pairs))
    assert heavy.columns == ["source", "target", "weight"]
    assert heavy.gather().rows() == sorted(edge for edge in edges if edge[2] > 2)
    expected = sorted((b, a, weight) for a, b, weight in edges)
    turned.write(folder / "pairs.csv")
    assert pl.read_csv(folder / "pairs.csv").rows() == expected
    assert turned.to_dict() == {(a, b): weight for a, b, weight in expected}
    assert turned.top(1).rows() == [max(expected, key=lambda row: row[2])]
    with pytest.raises(bsp.InputError, match="this result has pairs"):
        turned.keep("id")


def test_edges_need_no_column():
    every = Shown(lambda graph: bsp.Output([], edges=np.arange(len(graph.view("out").targets))))
    assert bsp.run(every, bsp.from_edges(NAMED)).gather().rows() == sorted(x[:2] for x in NAMED)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (bsp.Output([], edges=[10**6]), "edges"),
        (bsp.Output([], edges=[], pairs=([], [])), "not both"),
        (bsp.Output([], pairs=([1], [1, 2])), "1 sources, but 2 targets"),
        (bsp.Output([], pairs=([1], [10**6])), "the key of any id"),
        (bsp.Output([pl.Series("x", [1, 2])], pairs=([1], [1])), "each of the 1 pairs"),
        (bsp.Output([pl.Series("source", [1])], pairs=([1], [1])), "must differ in name"),
    ],
)
def test_mistakes_are_named(output, message):
    with pytest.raises(bsp.InputError, match=message):
        bsp.run(Shown(lambda _: output), bsp.from_edges(NAMED))
