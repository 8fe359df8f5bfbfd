"""What a report condenses. tests/test_report.py opens the pages."""

import numpy as np
import pytest

import bsp
from bsp import algorithms
from bsp.engine import stats
from bsp.reports import digest
from tests.collective.helpers import rows


class Constant(bsp.Vertex):
    values = ()

    def compute(self, messages):
        self.value = self.values[self.id]
        self.vote_to_halt()


def histogram_of(values):
    graph = bsp.from_edges([], range(len(values)))
    return digest.of(bsp.run(Constant, graph, values=tuple(values))).histogram


@pytest.mark.parametrize(
    "values",
    [
        [3, 3],
        [0.0, 0.0],
        [1e-9, 1e-9 + 1e-25],
        list(range(-5, 200)),
        [0, *(2**n for n in range(60))],
        [0.0, *(0.5**n for n in range(90)), float("inf"), float("nan"), None],
        [2**62, 2**62 + 1],
    ],
)
def test_every_value_is_counted_once(values):
    found = histogram_of(values)
    assert found.counts.sum() + sum(found.others.values()) == len(values)
    drawn = [
        x for x in values if x is not None and np.isfinite(x) and (x or "zero" not in found.others)
    ]
    assert found.counts.tolist() == np.histogram(drawn, found.bounds)[0].tolist()


def test_communities_are_shown_by_their_sizes():
    found = digest.of(algorithms.components(bsp.from_edges([("a", "b"), ("b", "c"), ("x", "y")])))
    assert found.tables["The largest of 2 groups"].rows() == [("a", 3), ("x", 2)]
    assert found.histogram.counts.tolist() == [1, 1]


def test_a_summary_and_a_cube_are_drawn_alike(comm):
    people = {"id": [1, 2, 3, 4], "town": ["Ayr", "Ayr", "Ayr", None]}
    graph = bsp.from_edges([(1, 2), (2, 3), (3, 4)], people)
    for subject in (graph.summarize("town"), graph.cube("town")):
        drawing = digest.of(subject).drawing
        vertices, edges = comm.broadcast((drawing.vertices, drawing.edges))
        assert vertices.select("label", "size").rows() == [("Ayr", 3), ("(none)", 1)]
        assert edges.rows() == [(0, 0, 2), (0, 1, 1)]


def test_a_long_job_keeps_a_short_trace(monkeypatch):
    monkeypatch.setattr(stats, "MOST_SAMPLES", 8)
    result = algorithms.pagerank(bsp.from_edges([(n, n + 1) for n in range(50)]), iterations=51)
    trace = result.stats["trace"]
    assert trace["superstep"] == [0, 8, 16, 24, 32, 40, 48, 51]
    assert trace["active"][1:7] == [51] * 6
    assert trace["bytes_sent"][-1] == result.stats["bytes_sent"]
    assert len(rows(result)) == 51
