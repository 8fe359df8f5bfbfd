"""From the text to the written answer, any number of threads gives the same bytes."""

from functools import cache

import numpy as np
import polars as pl
import pytest

import bsp
from bsp import algorithms
from bsp.kernels import threads
from tests.collective.test_checkpoints import crashed, restart  # noqa: F401

COUNTS = (1, 2, 7, 16)
WEIGHTED = ("leiden", "pagerank", "tunkrank", "cdlp", "label_propagation", "louvain", "degrees")
OPTIONS = {
    "betweenness": {"samples": 3},
    "cdlp": {"iterations": 3},
    "fastrp": {"dimensions": 9},
    "edge_betweenness": {"samples": 20},
    "eigenvector": {"tolerance": 0.1},
    "hits": {"tolerance": 0.1},
    "katz": {"alpha": 1e-4},
    "landmarks": {"k": 2},
    "leiden": {"levels": True, "rounds": 1},
    "pagerank": {"iterations": 3},
    "tunkrank": {"iterations": 3},
    "walks": {"length": 5, "q": 2},
}
# These take only some graphs, or give no table. Their own files test them on threads.
SPECIAL = {"modularity", "topological_order"}
GENERAL = [name for name in algorithms.__all__ if name not in SPECIAL]


@pytest.fixture(autouse=True)
def many_pieces(monkeypatch):
    monkeypatch.setattr(threads, "PIECE_ITEMS", 64)
    yield
    bsp.set_threads(None)


@cache
def text_of(names):
    """Hubs, loops and repeated edges, with weights whose sums depend on their order."""
    rng = np.random.default_rng(len(names))
    ends = (400 * rng.random((2, 2500)) ** 3).astype(int)
    rows = zip(*ends, rng.lognormal(0, 2, 2500), strict=True)
    return "from,to,weight\n" + "".join(f"{names}{a},{names}{b},{x}\n" for a, b, x in rows)


def job(name, graph, first, **options):
    if name == "projection":
        graph = graph.map_vertices(label=pl.col("id").cast(pl.String).str.tail(1) < "5")
        found = algorithms.projection(graph, onto="true")
        edges = found.edges
        edges.stats = found.stats
        return edges
    options |= OPTIONS.get(name, {}) | (
        {"source": first} if name in ("bfs", "bellman_ford") else {}
    )
    weighs = name in WEIGHTED and graph.directed
    return getattr(algorithms, name)(graph, **options, **({"weight": "weight"} if weighs else {}))


KINDS = [("", True), pytest.param("v", False, marks=pytest.mark.slow)]


@pytest.mark.parametrize("name", ["pagerank", "walks"])
@pytest.mark.parametrize(("names", "directed"), KINDS)
def test_reading_and_writing(file, folder, name, names, directed):
    path, written = file("edges.csv", text_of(names)), set()
    for count in COUNTS:
        bsp.set_threads(count)
        job(name, bsp.read(path, directed=directed), None).write(output := folder / f"{count}.csv")
        written.add(output.read_bytes())
    assert len(written) == 1 and output.read_text().count("\n") > 300


@pytest.mark.parametrize("name", GENERAL)
@pytest.mark.parametrize(("names", "directed"), KINDS)
def test_an_algorithm(file, monkeypatch, name, names, directed):
    """Only the job itself, with its indexes, is cut into small pieces."""
    path, found = file("edges.csv", text_of(names)), set()
    for count in COUNTS:
        bsp.set_threads(count)
        monkeypatch.setattr(threads, "PIECE_ITEMS", 1 << 16)
        graph = bsp.read(path, directed=directed)
        monkeypatch.setattr(threads, "PIECE_ITEMS", 64)
        result = job(name, graph, f"{names}1")
        if name != "walks":  # which are taken as they are read
            monkeypatch.setattr(threads, "PIECE_ITEMS", 1 << 16)
        assert result.stats["threads"] == count
        found.add((repr(result.gather().rows()), result.stats["supersteps"]))
    assert len(found) == 1 and len(result) > (3 if name == "bridges" else 300)


@pytest.mark.parametrize("name", ["pagerank", "bellman_ford", "louvain", "betweenness"])
def test_a_checkpoint_resumes_on_other_threads(read, folder, crashed, name):  # noqa: F811
    graph, kept = read(text_of("")), {"checkpoint": folder / "ck", "checkpoint_every": 1}
    bsp.set_threads(1)
    unbroken = job(name, graph, 1)
    bsp.set_threads(7)
    crashed(2, lambda: job(name, graph, 1, **kept))
    bsp.set_threads(2)
    resumed = job(name, graph, 1, **kept)
    assert resumed.stats["resumed_from"] == 1
    assert resumed.gather().equals(unbroken.gather())
