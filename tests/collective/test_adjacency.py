"""The vertices' numbers and the order in rows follow from the input, whatever the threads."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import bsp
from bsp.graph import build
from bsp.graph.data import Schema
from bsp.kernels import threads
from bsp.partition.adjacency.views import View
from bsp.tables.ids import IdSpace


def built(comm, edges, lonely, directed, dtype):
    own = edges[comm.share(len(edges))]
    table = pl.DataFrame(own, ["source", "target", "line"], orient="row")
    table = table.cast({"source": dtype, "target": dtype})
    table = table.with_columns(text=pl.col("line").cast(pl.String))
    vertices = pl.DataFrame({"id": lonely if comm.rank == 0 else lonely[:0]})
    tables = [table[:7], table.clear(), table[7:]]
    graph = build.from_keys(comm, IdSpace(), Schema(directed), tables, vertices)
    lines, texts = graph.edge_properties
    assert texts.cast(pl.Int64).to_list() == lines.to_list()
    result = [graph.keys.tolist(), graph.degrees().tolist()]
    for view in map(graph.view, ("out", "in", "both")):
        keys = view.plan.extended(graph.keys)
        columns = keys[view.sources()], keys[view.targets], view.arrange(lines.to_numpy())
        result.append(list(zip(*(column.tolist() for column in columns), strict=True)))
    return result


@pytest.mark.parametrize("seed", range(12))
def test_numbers_and_rows(comm, monkeypatch, seed):
    random, directed = np.random.default_rng(seed), seed % 2 == 0
    # Keys that are their own numbers, that are numbered through an array, and by hashing.
    first, spacing, dtype = [(0, 1, pl.Int32), (-9, 1, pl.Int32), (5, 10**12, pl.Int64)][seed % 3]
    ends = first + spacing * (random.random((random.integers(2, 500), 2)) ** 3 * 90).astype(int)
    if seed >= 6:  # in runs of one source, of which some come again
        ends = np.repeat(ends[:40], random.integers(1, 30, len(ends[:40])), axis=0)
        ends[:, 1] = random.permutation(ends[:, 1])
    edges, lonely = np.c_[ends, np.arange(len(ends))], first + spacing * np.array([0, 95])
    expected, before = built(comm, edges, lonely, directed, dtype), threads.count
    monkeypatch.setattr(threads, "PIECE_ITEMS", 3 + seed)
    threads.start(7)
    try:
        keys, counts, out, incoming, both = found = built(comm, edges, lonely, directed, dtype)
    finally:
        threads.start(before)
    assert found == expected

    degrees = Counter(ends.ravel().tolist())
    assert counts == [degrees[key] for key in keys]
    assert sorted(comm.gather_items(keys)) == sorted({*degrees, *lonely.tolist()})
    forward = [edge for edge in map(tuple, edges.tolist()) if edge[0] in keys]
    backward = [(b, a, n) for a, b, n in edges.tolist() if b in keys and (directed or a != b)]
    assert sorted(both) == sorted(forward + backward)
    if directed:
        assert out == sorted(forward, key=lambda edge: keys.index(edge[0]))
        assert sorted(incoming) == sorted(backward)


@pytest.mark.parametrize("directed", [False, True])
def test_a_graph_with_the_same_edges_builds_nothing_again(monkeypatch, directed):
    ends = np.random.default_rng(0).integers(0, 40, (300, 2))
    graph = bsp.from_edges(ends, directed=directed).data
    before, view = graph.edge_keys(), graph.view("both")
    facts = view.repeats, view.has_loops, graph.stored.has_loops
    lines = view.arrange(numbers := np.arange(graph.stored.size, dtype=np.uint16))
    assert graph.edge_keys().equals(before)
    assert replace(graph, load_seconds=1.0).view("both") is view
    assert graph.with_schema(directed=not directed).view("both").total_edges != view.total_edges

    stored = View(graph.stored.offsets, graph.stored.targets, graph.stored.plan)
    opened = replace(graph, stored=stored)
    assert not opened.indexes.built
    opened.indexes.saved.update({x: lambda y=y: y for x, y in graph.indexes.built.items()})
    with monkeypatch.context() as patch:
        patch.setattr(threads, "each", None)
        again = opened.view("both")
        assert again.targets is view.targets
        assert (again.repeats, again.has_loops, opened.stored.has_loops) == facts
    assert np.array_equal(again.arrange(numbers), lines)


def test_hubs_come_first():
    ends = (np.random.default_rng(0).random((9000, 2)) ** 6 * 900).astype(int)
    keys, degrees = bsp.from_edges(ends).data.keys.tolist(), Counter(ends.ravel().tolist())
    assert keys == sorted(keys, key=lambda key: (-degrees[key], key))


@pytest.mark.parametrize("spacing", [1, 10**12])
@pytest.mark.parametrize("partition", ["hash", "range"])
def test_neighbours_on_a_grid_get_near_numbers(comm, monkeypatch, spacing, partition):
    cells = np.arange(6000).reshape(-1, 20)
    across, down = (np.c_[x[:, :-1].ravel(), x[:, 1:].ravel()] for x in (cells, cells.T))
    ends = np.r_[across, down]
    keys = bsp.from_edges(spacing * ends, partition=partition).data.keys
    assert (np.diff(keys) > 0).all()

    shuffled = spacing * np.random.default_rng(0).permutation(cells.size)
    graph = bsp.from_edges(shuffled[ends], partition=partition).data
    assert sorted(comm.gather_items(graph.keys)) == sorted(shuffled)
    if comm.size == 1:
        spans = abs(graph.stored.sources().astype(int) - graph.stored.targets)
        assert np.quantile(spans, 0.9) <= 2 * 20
        monkeypatch.setattr(threads, "PIECE_ITEMS", 100)
        assert np.array_equal(bsp.from_edges(shuffled[ends]).data.keys, graph.keys)


def test_places_of_edges_that_would_not_fit_32_bits_are_refused(monkeypatch):
    graph = bsp.from_edges([(a, b) for a in range(9) for b in range(a)])
    both = graph.data.view("both")
    monkeypatch.setattr("bsp.partition.adjacency.views.MOST_EDGES", 3)
    with pytest.raises(bsp.InputError, match="use more ranks"):
        both.ordered_by(np.arange(both.plan.slots, dtype=np.uint32))
    with pytest.raises(bsp.InputError, match="use more ranks"):
        bsp.algorithms.triangles(graph)
