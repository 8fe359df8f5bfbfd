"""An input that states its direction is read so, unless an option overrules it."""

import io

import polars as pl
import pytest

import bsp
from tests.collective.helpers import ends, rows

PATH = [(1, 2), (2, 3), (3, 4)]
BANNER = "%%MatrixMarket matrix coordinate"


@pytest.mark.parametrize(
    ("text", "directed"),
    [
        ("Source,Target,Type\n1,2,Undirected\n2,3,undirected\n3,4,UNDIRECTED", False),
        ("Source,Target,Type\n1,2,Directed\n2,3,Directed\n3,4,", True),
        ("source,target,type\n1,2,undirected\n2,3,friend\n3,4,friend", True),
        ("% sym unweighted\n% 3 4 4\n1 2\n2 3\n3 4", False),
        ("% asym unweighted\n1 2\n2 3\n3 4", True),
        ("# Undirected graph: x.txt\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n3\t4", False),
        ("# Directed graph (each unordered pair is saved once): x\n1 2\n2 3\n3 4", True),
        ("# undirected graphs are elsewhere\n1 2\n2 3\n3 4", True),
    ],
)
def test_stated_direction_and_the_options_that_overrule_it(read, text, directed):
    for chosen in (None, True, False):
        graph = read(text, directed=chosen)
        assert (graph.directed, ends(graph)) == (directed if chosen is None else chosen, PATH)


def test_each_edge_of_a_mixed_input_goes_its_own_way(read, file, folder):
    text = "Source,Target,Type,Weight\n1,2,Directed,5\n2,3,Undirected,6\n3,3,Undirected,7\n"
    both_ways = [(1, 2, 5), (2, 3, 6), (3, 2, 6), (3, 3, 7)]
    graph = read(text)
    assert (graph.directed, rows(graph.edges)) == (True, both_ways)
    graph.write(folder / "again.csv")
    assert rows(bsp.read(folder / "again.csv").edges) == both_ways
    assert rows(bsp.from_edges(pl.read_csv(io.StringIO(text))).edges) == both_ways
    assert read(text, directed=False).num_edges == 3
    one_way, two_way = file("a", "% asym unweighted\n1 2"), file("b", "% sym unweighted\n2 3")
    assert ends(bsp.read(one_way, two_way)) == [(1, 2), (2, 3), (3, 2)]
    with pytest.raises(
        bsp.InputError, match="states no direction. Say directed=False or directed=True"
    ):
        bsp.read(two_way, file("c", "3 4"))


def test_undirected_edges_are_not_added_as_directed_unasked():
    graph, more = bsp.from_edges([(1, 2)]), {"src": [2], "dst": [3], "Type": ["Undirected"]}
    with pytest.raises(bsp.InputError, match="one graph is directed and another is not"):
        graph.add_edges(more)
    assert ends(graph.add_edges(more, directed=True)) == PATH[:2]


def test_a_symmetric_matrix_read_as_directed_has_both_halves(read):
    graph = read(f"{BANNER} pattern symmetric\n2 2 2\n2 1\n2 2\n", "g.mtx", directed=True)
    assert ends(graph) == [(1, 2), (2, 1), (2, 2)]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_column_that_was_overruled_does_not_decide_once_written(read, folder, suffix):
    read("Source,Target,Type\n1,2,Undirected", directed=True).write(path := folder / f"g{suffix}")
    again = bsp.read(path)
    assert (again.directed, rows(again.edges)) == (True, [(1, 2, "Undirected")])
