"""A table of vertices is told from the edges, and its header and footer from its rows."""

import pytest

import bsp
from tests.collective.helpers import ends, rows


@pytest.mark.parametrize("header", [None, True])
def test_a_header_is_no_vertex(read, header):
    graph = read("userId,movieId\n1,7\n2,8", vertices="movieId,title\n7,Up\n8,It", header=header)
    assert rows(graph.vertices) == [(1, None), (2, None), (7, "Up"), (8, "It")]
    assert read("from,to\na,b", vertices="person\na\nb", header=header).num_vertices == 2


def test_a_footer_is_no_vertex(read):
    for footer, cause in (("Total,30", "the totals"), ("(2 rows)", "a footer")):
        table = f"id,age\n1,10\n2,20\n{footer}\n"
        with pytest.raises(bsp.InputError, match=f"towns.csv, line 4: {cause}"):
            read("1 2", vertices=table)
        assert rows(read("1 2", vertices=table, skip_bad_rows=True).vertices) == [(1, 10), (2, 20)]
    assert read("BP Total", vertices="id,age\nBP,10\nEni,20\nTotal,99").num_vertices == 3


def test_a_vertex_table_finds_its_ids_and_must_have_some(read):
    assert rows(read("a b", vertices="age,name,\n5,a,\n6,b,").vertices) == [("a", 5), ("b", 6)]
    with pytest.raises(bsp.InputError, match="towns.csv: holds no vertices"):
        read("a b", vertices="")


def test_a_folder_tells_its_vertices_from_its_edges(file, folder):
    for place, name in enumerate(["nodes.csv", "g.vertices.csv", "people.csv"]):
        file(f"{place}/{name}", "Id,Label\n1,2\n2,1\n3,1")
        file(f"{place}/g.csv", "Source,Target\n1,2")
        for given in (folder / str(place), folder / str(place) / "*.csv"):
            graph = bsp.read(given)
            assert (graph.num_vertices, ends(graph)) == (3, [(1, 2)])


@pytest.mark.parametrize("text", ['"1" 1 "a b"\n"2" 2 "c"\n', '1 "a b"\n2 "c"\n'])
def test_a_vertex_table_from_write_table_may_be_called_csv(read, text):
    assert rows(read("1,2", vertices='"id" "name"\n' + text).vertices) == [(1, "a b"), (2, "c")]
