"""What a picture holds, on any ranks."""

import networkx as nx
import numpy as np
import polars as pl
import pytest
from matplotlib.collections import LineCollection, PathCollection
from mpi4py import MPI

import bsp
from bsp.partition.runtime.world import communicator
from bsp.pictures import sketch

KARATE = nx.karate_club_graph()


def drawn(picture):
    """On every rank: the discs by their places, the lines, and the texts."""

    def read():
        (panel,) = picture.figure.axes
        (dots,) = (x for x in panel.collections if isinstance(x, PathCollection))
        lines = [x for x in panel.collections if isinstance(x, LineCollection)]
        looks = zip(dots.get_sizes(), map(tuple, dots.get_facecolors()), strict=True)
        discs = dict(zip(map(tuple, dots.get_offsets().tolist()), looks, strict=True))
        ends = [tuple(map(tuple, x.tolist())) for some in lines for x in some.get_segments()]
        return discs, ends, [x.get_text() for x in panel.texts]

    return communicator().once(read)


def on_a_line(network, **more):
    """With the vertex n at x = n, so that a disc's place tells its vertex."""
    table = {"id": list(network), "x": list(network), "y": [n % 3 for n in network], **more}
    return bsp.from_edges(list(network.edges), vertices=pl.DataFrame(table), directed=False)


def test_discs_and_lines_are_the_graphs():
    clubs = [KARATE.nodes[n]["club"] for n in KARATE]
    graph = on_a_line(KARATE, club=clubs)
    discs, lines, texts = drawn(graph.plot(color="club", size="pagerank", position=("x", "y")))
    vertex = {place: n for n, place in enumerate(sorted(discs))}
    assert sorted(sorted(map(vertex.get, x)) for x in lines) == sorted(map(sorted, KARATE.edges))
    areas, colors = zip(*map(discs.get, vertex), strict=True)
    assert len(set(colors)) == len(set(zip(colors, clubs, strict=True))) == 2
    scores = list(nx.pagerank(KARATE, weight=None, tol=1e-12).values())
    assert np.corrcoef(areas, scores)[0, 1] > 0.99999
    assert {"club", "Mr. Hi (17)", "Officer (17)", "pagerank", "33"} <= set(texts)


def test_a_sample_is_the_hubs_and_the_same_on_any_ranks(monkeypatch):
    monkeypatch.setattr(sketch, "MOST_EDGES", 0)
    network = nx.gnm_random_graph(60, 700, seed=1)
    graph = on_a_line(network)
    picture = graph.plot(max_vertices=20, position=("x", "y"), label=False)
    assert picture.caption.startswith(
        "A sample: the 20 of 60 vertices with the most edges, and a r"
    )
    discs, lines, _ = drawn(picture)
    assert (len(discs), len(lines)) == (20, 40)
    kept = communicator().broadcast(sketch.of_graph(graph.data, {}, 20, 0).vertices["id"].to_list())
    degrees = sorted((d for _, d in network.degree), reverse=True)
    assert sorted((network.degree[n] for n in kept), reverse=True) == degrees[:20]

    edges = [(f"v{a}", f"v{b}") for a, b in network.edges]
    alone = bsp.from_edges(edges, directed=False, comm=MPI.COMM_SELF)
    pictures = (x.plot(max_vertices=20) for x in (bsp.from_edges(edges, directed=False), alone))
    assert drawn(next(pictures)) == drawn(next(pictures))


def test_a_sample_of_a_road_is_connected():
    picture = bsp.from_edges(list(nx.cycle_graph(200).edges), directed=False).plot(max_vertices=21)
    assert "that are nearest to" in picture.caption
    assert nx.is_tree(road := nx.Graph(drawn(picture)[1])) and len(road) == 21


def test_communities():
    graph = bsp.from_edges(list(nx.ring_of_cliques(4, 5).edges), directed=False)
    picture = graph.plot(communities=True)
    discs, lines, texts = drawn(picture)
    assert picture.caption == "4 communities, and their 4 edges."
    assert len(discs) == 4 and nx.is_isomorphic(nx.Graph(lines), nx.cycle_graph(4))
    assert {"louvain", "0 (5)", "15 (5)"} <= set(texts)


def test_fewer_vertices_than_ranks():
    assert len(drawn(bsp.from_edges([(1, 1)]).plot(color="louvain"))[0]) == 1
    assert bsp.from_edges([]).plot(color="pagerank").caption == "0 vertices and 0 edges."
    with pytest.raises(bsp.InputError, match="ends in .png or .svg"):
        bsp.from_edges([]).plot("graph.gif")
