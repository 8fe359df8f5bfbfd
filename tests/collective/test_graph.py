"""The options that derive a graph, `info`, and the generators."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

import bsp
from tests.collective.helpers import random_graph, rows


@pytest.mark.parametrize("seed", range(16))
def test_info_reverse_and_simple(seed):
    graph, ids, edges, directed = random_graph(seed)
    pairs = [(a, b, w) if directed else (min(a, b), max(a, b), w) for a, b, w in edges]
    degrees = Counter(end for edge in edges for end in edge[:2])
    expected = {
        "vertices": len(ids),
        "edges": len(edges),
        "loops": sum(a == b for a, b, _ in edges),
        "duplicates": len(edges) - len({pair[:2] for pair in pairs}),
        "isolated": len(ids) - len(degrees),
        "max_degree": max(degrees.values()),
    }
    assert expected.items() <= graph.info().items()
    turned = bsp.from_edges(edges, ids, directed=directed, reverse=True)
    assert rows(turned.edges) == sorted((b, a, w) for a, b, w in edges)
    lightest = {(a, b): w for a, b, w in sorted(pairs, reverse=True) if a != b}
    simple = bsp.from_edges(edges, ids, directed=directed, simple=True)
    assert rows(simple.edges) == sorted((*pair, w) for pair, w in lightest.items())
    assert simple.num_vertices == len(ids)


@pytest.mark.parametrize("direction", ["out", "in", "both"])
@pytest.mark.parametrize("seed", range(8))
def test_views_hold_the_right_edges(comm, small_pieces, seed, direction):
    graph, _, edges, directed = random_graph(4 * seed)
    data, view = graph.data, graph.data.view(direction)
    keys, weights = view.plan.extended(data.keys), data.edge_properties["weight"].to_numpy()
    mine = zip(keys[view.sources()], keys[view.targets], view.arrange(weights), strict=True)
    turned = [(b, a, w) for a, b, w in edges if directed or a != b]
    expected = {"out": edges, "in": turned}.get(direction if directed else "", edges + turned)
    assert sorted(edge for some in comm.gather(list(mine)) for edge in some) == sorted(expected)


def test_looks_undirected():
    def hint(edges):
        return bsp.from_edges(edges).info()["looks_undirected"]

    assert hint([(1, 2), (2, 1), (3, 3), (2, 1)]) == "every edge has its reverse"
    assert hint([(1, 2), (2, 3)]) == "every edge runs from the smaller id"
    assert hint([(1, 2), (3, 2)]) is None


def test_filters(read):
    text, towns = (
        "~from,~to,~label,km:int\n1,2,road,5\n2,3,road,\n1,3,air,9",
        "id,pop\n1,5\n2,6\n3,",
    )
    assert read(text, edges_where="\"~label\" in ('air') or KM < 6").num_edges == 2
    assert read(text, edges_where=pl.col("source") == 2).num_vertices == 3
    graph = read(text, vertices=towns, where="pop > 0", weight="km")
    assert (rows(graph.vertices), rows(graph.edges)) == ([(1, 5), (2, 6)], [(1, 2, "road", 5)])
    assert read(text, where="id > 9").num_vertices == 0
    for expression, message in [
        ("km > first(km)", "looks at other rows"),
        ("km +", "cannot evaluate"),
        ("km", "not true or false"),
        ("kms > 1", "no edge column 'kms'"),
        ("label = 1", "cannot evaluate"),
    ]:
        with pytest.raises(bsp.InputError, match=message):
            read(text, edges_where=expression)


def test_an_empty_graph():
    graph = bsp.from_edges([])
    for name in ("tunkrank", "cdlp", "label_propagation"):
        assert getattr(bsp.algorithms, name)(graph).gather().height == 0
    assert (graph.summarize().num_vertices, graph.info()["edges"]) == (0, 0)


def test_parts_from_each_rank(comm):
    graph = bsp.from_edges(np.array([[comm.rank, comm.rank + 1]]), each_rank=True)
    assert rows(graph.edges) == [(rank, rank + 1) for rank in range(comm.size)]
    assert rows(bsp.from_edges([(comm.rank, 9)]).edges) == [(0, 9)]


@pytest.mark.parametrize(
    ("shape", "edges_a_vertex", "largest_degree"),
    [
        ("kron", (10, 16), (500, 4096)),
        ("social", (8.5, 9.5), (20, 50)),
        ("road", (1.4, 1.55), (4, 4)),
    ],
)
def test_shapes(shape, edges_a_vertex, largest_degree):
    graph = bsp.generate(shape, 12)
    info, weights = graph.info(), graph.edges.gather()["weight"]
    assert (info["loops"], info["duplicates"], info["directed"]) == (0, 0, False)
    assert edges_a_vertex[0] <= info["edges"] / 4096 <= edges_a_vertex[1]
    assert largest_degree[0] <= info["max_degree"] <= largest_degree[1]
    assert (weights.min(), weights.max()) == (1, 255)
    assert not graph.edges.gather().equals(bsp.generate(shape, 12, seed=1).edges.gather())
