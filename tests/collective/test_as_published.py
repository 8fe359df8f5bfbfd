"""The shapes in which data sets are published, and in which people then edit them."""

import random
import re

import pytest

import bsp
from tests.collective.helpers import ends, rows

PAIRS = [(1, 2), (2, 3), (3, 4), (5, 4)]
LISTED = "1 2\n2 3\n3 4\n5 4\n"
ROADS = """<NUMBER OF ZONES> 1\t\t
<NUMBER OF NODES> 3
<NUMBER OF LINKS> 3
<END OF METADATA>\t\t

~\tInit node\tTerm node\tCapacity\tLength (ft)\tFree Flow Time\t;
\t1\t2\t900\t5\t0.5\t;
\t2\t3\t800\t6\t0.5\t;
\t1\t3\t700\t20\t0.1;
"""


def ratings(count, separator, with_times):
    rng = random.Random(count)
    stars = rng.choices([1, 2, 3, 4, 5], [1, 2, 5, 7, 4], k=count)
    table = [(n % 7 + 1, n % 11 + 1, x, 900_000_000 + n) for n, x in enumerate(stars)]
    return "".join(separator.join(map(str, row[: 3 + with_times])) + "\n" for row in table)


@pytest.mark.parametrize("shape", [(30, "\t", True), (150, " ", False), (30, "::", True)])
def test_ratings_without_a_header_may_join_two_sets(read, shape):
    text = ratings(*shape)
    with pytest.raises(bsp.InputError, match="hold ratings.*bipartite=.*bipartite=False"):
        read(text)
    assert read(text, bipartite=False).num_vertices == 11
    graph = read(text, bipartite=True)
    assert (graph.num_vertices, graph.num_edges) == (18, shape[0])
    with pytest.raises(bsp.InputError, match="weight='rating'"):
        bsp.algorithms.bellman_ford(graph, source="source:1")


def test_small_weights_are_no_ratings(read):
    graph = read("".join(f"{n} {n + 1} {n % 5 + 1}\n" for n in range(150)))
    assert graph.edges.columns == ["source", "target", "weight"]


def test_a_column_of_ratings_suggests_two_sets_unless_the_ends_are_alike(read):
    with pytest.raises(bsp.InputError, match="bipartite="):
        read("uid,iid,rating\n1,2,4\n2,1,3")
    assert read("source,target,rating\n1,2,4\n2,1,3").num_vertices == 2


def test_double_colons(read):
    movies = "2::Up: Again, and On (1999)::Drama\n3::Down (2001)::Comedy\n"
    graph = read("1::2::5::900000000\n1::3::4::900000001\n", vertices=movies)
    assert ends(graph) == [(1, 2), (1, 3)]
    assert rows(graph.vertices)[1] == (2, "Up: Again, and On (1999)", "Drama")
    assert ends(read("2001::1 2001::2\n2001::2 2001::3"))[0] == ("2001::1", "2001::2")


def test_double_colons_across_the_ends_of_blocks(read):
    pairs = [(n, n * n % 1009) for n in range(100_000)]
    assert ends(read("".join(f"{a}::{b}::7\n" for a, b in pairs))) == pairs


@pytest.mark.parametrize("text", ["5 4\n" + LISTED, "5 5 4\n" + LISTED.replace("\n", " 7\n")])
def test_a_first_row_that_may_count_the_others(read, text):
    with pytest.raises(bsp.InputError, match="count the vertices and the 4 edges. Say header="):
        read(text)
    graph = read(text, header=True)
    assert ends(graph) == PAIRS
    assert graph.edges.columns[2:] in ([], ["weight"])
    assert read(text, header=False).num_edges == 5
    assert read(text + text.splitlines()[1]).num_edges == 6


@pytest.mark.parametrize("top", ["5\n", "5\n4\n", "5 5 4\n", "Friends\n"])
def test_odd_first_lines_are_bad_rows_that_can_be_skipped(read, top):
    with pytest.raises(bsp.InputError, match="line 1: .*skip_bad_rows=True would leave out"):
        read(top + LISTED)
    assert ends(read(top + LISTED, skip_bad_rows=True)) == PAIRS


def test_skipping_is_not_offered_for_many_rows(read):
    with pytest.raises(bsp.InputError, match="the target is empty$"):
        read("source,target\n1,2\n" + "3,\n" * 11)


def test_a_title_above_a_header_in_a_comment(read):
    assert ends(read("Friends\n# Nodes: 5\n# FromNodeId ToNodeId\n" + LISTED)) == PAIRS


def test_flags_are_no_ends(read):
    below = "".join(f"7,2020-01-01,{n},{n + 1},{n % 2},0\n" for n in range(12))
    graph = read("room,day,send_id,receive_id,to_all,from_all\n" + below)
    assert ends(graph) == [(n, n + 1) for n in range(12)]
    with pytest.raises(bsp.InputError, match="which columns are the ends"):
        read("room,day,who,whom,to_all,from_all\n" + below)


def test_two_things_with_a_column_between_them(read):
    with pytest.raises(bsp.InputError, match="columns=.'film', 'actor'."):
        read("film,part,actor\nUp,Pilot,Ann\nDown,Diver,Bob", header=True)


def test_a_table_with_a_column_of_parents(read):
    text = "id,name,size,parent\n1,root,9,\n2,left,2,1\n3,right,3,1\n4,leaf,1,3"
    with pytest.raises(bsp.InputError, match="columns=.'id', 'parent'."):
        read(text)
    graph = read(text, columns=["id", "parent"], skip_bad_rows=True)
    assert ends(graph) == [(2, 1), (3, 1), (4, 3)]


@pytest.mark.parametrize(
    "text",
    [
        "id,pick1,pick2,pick3\n1,2,3,\n2,,,\n3,1,,2\n4,,,\n",
        '"pupil";"pick1";"pick2";"pick3"\n1;2;3;NA\n2;NA;NA;NA\n3;1;2;NA\n4;NA;NA;NA\n',
        "1, 2, 3\n2\n3, 1, 2\n4\n",
        "1: 2 3\n2:\n3: 1 2\n4:\n",
        "1: 2, 3\n2:\n3: 1, 2\n4:\n",
    ],
)
def test_adjacency_lists(read, text):
    graph = read(text, format="adjacency")
    assert (graph.num_vertices, ends(graph)) == (4, [(1, 2), (1, 3), (3, 1), (3, 2)])


def test_nominations_are_offered_as_an_adjacency_list(read):
    with pytest.raises(bsp.InputError, match="format='adjacency'"):
        read("id,pick1,pick2,pick3\n1,2,3,\n2,1,,")
    assert ends(read("Lee,A Roy,B\nRoy,B\n", "g.adj")) == [("Lee,A", "Roy,B")]
    assert read("v0 v1 v2 v3\nv1 v2\n", "g.adj").num_edges == 4


def test_a_labelled_table_of_flags_is_a_matrix(read):
    graph = read(",a,b,c,d,e\nann,1,0,0,0,1\nbob,0,1,0,0,0")
    assert ends(graph) == [
        ("row:ann", "column:a"),
        ("row:ann", "column:e"),
        ("row:bob", "column:b"),
    ]


def test_tntp(read):
    graph = read(ROADS, "town_net.tntp")
    assert graph.edges.columns == ["source", "target", "capacity", "length", "free_flow_time"]
    assert rows(graph.edges)[1] == (1, 3, 700, 20, 0.1)
    assert bsp.algorithms.bellman_ford(graph, source=1).to_dict() == {1: 0, 2: 5, 3: 11}
    named = re.sub("~.*", "~ init_node term_node lanes length minutes ;", ROADS)
    assert read(named).edges.columns[2:] == ["lanes", "length", "minutes"]
    with pytest.raises(bsp.InputError, match="line 8: fewer values"):
        read(ROADS.replace("800", ""))
    with pytest.raises(bsp.InputError, match="promises 4 edges"):
        read(ROADS.replace("LINKS> 3", "LINKS> 4"))
    with pytest.raises(bsp.InputError, match="expected a TNTP network"):
        read("<NUMBER OF ZONES> 2\n<END OF METADATA>\nOrigin 1\n2 : 5.0;")


def test_the_start_and_the_end_of_a_spell_are_no_ends(read):
    text = "start_time,end_time,send_col,receive_col\n0.5,1.5,1,2\n2.5,2.75,2,3"
    assert ends(read(text)) == [(1, 2), (2, 3)]
    with pytest.raises(bsp.InputError, match="columns=.'student1', 'student2'."):
        read("start_time,end_time,student1,student2\n10,30,1,2\n20,50,2,3")


def test_half_stars(read):
    with pytest.raises(bsp.InputError, match="hold ratings"):
        read("".join(f"{n % 7} {n % 11} {(n % 8 + 1) / 2}\n" for n in range(120)))


def test_a_comment_that_only_names_the_kind_of_graph(read):
    assert not read("# Unweighted, undirected\n" + LISTED).directed
    assert read("# made from an undirected network\n" + LISTED).directed


def test_rows_of_many_lengths_may_list_neighbours(read):
    text = "1 2 3 4 5\n2 3 4 5\n3 4 5\n4 5\n5\n"
    with pytest.raises(bsp.InputError, match="say format='adjacency'"):
        read(text)
    assert read(text, format="adjacency").num_edges == 10
