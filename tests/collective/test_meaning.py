"""A file gives the graph that it means, or one question that names the options to answer it."""

import argparse
import io
import random
import re
import shlex

import networkx as nx
import numpy as np
import pandas
import polars as pl
import pytest

import bsp
from bsp.cli.options.input import add_input
from tests.collective.helpers import rows

PATH = [(1, 2), (2, 3), (3, 4)]
BANNER = "%%MatrixMarket matrix coordinate"


def ends(graph):
    return rows(graph.edges.select("source", "target"))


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


@pytest.mark.parametrize(
    ("name", "text", "options", "sets"),
    [
        ("out.x", "% bip unweighted\n1 2\n2 1", {}, ("left", "right")),
        ("e.csv", ":START_ID(Actor),:END_ID(Movie)\n1,2\n2,1", {}, ("Actor", "Movie")),
        ("e.csv", "Person.id|Organisation.id\n1|2\n2|1", {}, ("Person", "Organisation")),
        ("e.csv", "userId,movieId\n1,2\n2,1", {"bipartite": True}, ("userId", "movieId")),
        ("e.txt", "1 2\n2 1", {"bipartite": True}, ("source", "target")),
        ("e.txt", "1 2\n2 1", {"bipartite": True, "names": "a,b"}, ("a", "b")),
        ("e.adj", "1 2\n2 1", {"bipartite": True}, ("source", "target")),
        (
            "m.mtx",
            f"{BANNER} pattern general\n2 2 2\n1 2\n2 1",
            {"bipartite": True},
            ("row", "column"),
        ),
    ],
)
def test_two_sets_of_ids(read, name, text, options, sets):
    left, right = sets
    graph = read(text, name, **options)
    assert ends(graph) == [(f"{left}:1", f"{right}:2"), (f"{left}:2", f"{right}:1")]
    assert rows(graph.vertices) == sorted((f"{x}:{n}", x) for x in sets for n in (1, 2))
    assert ends(read(text, name, bipartite=False)) == [(1, 2), (2, 1)]


def test_each_set_has_its_own_type_of_ids(read):
    text = "u,i\n1,x\nNA,y\n1.0,NA"
    with pytest.raises(bsp.InputError, match="line 3: the .* is NA, a missing value"):
        read(text, bipartite=True)
    assert ends(read(text, bipartite=True, skip_bad_rows=True)) == [("u:1", "i:NA"), ("u:1", "i:x")]
    assert bsp.from_edges([], bipartite=True).num_vertices == 0


def test_a_rectangular_matrix_keeps_its_empty_rows_and_columns(read):
    expected = ["column:1", "column:2", "column:3", "row:1", "row:2"]
    graph = read(f"{BANNER} real general\n2 3 1\n1 1 .5\n", "m.mtx")
    assert (graph.vertices.gather()["id"].to_list(), graph.num_edges) == (expected, 1)
    with pytest.raises(bsp.InputError, match="line 3: vertex 3 is not from 1 to 2"):
        read(f"{BANNER} real general\n2 3 1\n3 1 .5\n", "m.mtx")


def test_a_header_that_suggests_two_sets_asks_only_if_they_overlap(read, file):
    apart = "userId,movieId\n" + "".join(f"{n},{9000 + n}\n" for n in range(2500))
    assert read(apart).num_vertices == 5000
    for ask in (
        lambda: read(apart + "1,2\n"),
        lambda: bsp.from_edges({"userId": [1, 2], "movieId": [2, 3]}),
    ):
        with pytest.raises(bsp.InputError, match="bipartite=True .* columns=.'userId', 'movieId'."):
            ask()
    for header in ("follower_id,followee_id", "node1,node2", "post_id,parent_post_id", "who,whom"):
        assert ends(read(f"{header}\n1,2\n2,3\n3,4")) == PATH


def test_vertex_tables_join_the_set_that_they_are_named_after(read, file):
    tables = [file("m.csv", "title,movieId,label\nUp,1,U"), file("users.csv", "id,age\n1,30")]
    graph = bsp.read(file("r.csv", "userId,movieId\n1,1"), vertices=tables, bipartite=True)
    assert rows(graph.vertices.select("id", "label", "title", "label_2", "age")) == [
        ("movieId:1", "movieId", "Up", "U", None),
        ("userId:1", "userId", None, None, 30),
    ]


def test_a_vertex_table_of_no_known_set_asks(read):
    with pytest.raises(bsp.InputError, match="Say vertex_set='left' or vertex_set='right'"):
        read("% bip unweighted\n1 1", vertices="id,age\n1,30")
    for table, chosen in (("id,age\n1,30", "right"), ("id,age\nright:1,30", None)):
        graph = read("% bip unweighted\n1 1", vertices=table, vertex_set=chosen)
        assert rows(graph.vertices.select("id", "age")) == [("left:1", None), ("right:1", 30)]


def test_neo4j_files_in_any_arrangement(file, folder):
    parts = {
        "actors": ("name,personId:ID(Actor),x:IGNORE,:LABEL\n", "Ann,1,0,Star\nBo,2,0,\n"),
        "movies": ("movieId:ID(Movie),name\n", "1,Up\n"),
        "roles": (":START_ID(Actor),role:string[],:END_ID(Movie),:TYPE\n", "1,Rex,1,ACTED_IN\n"),
    }
    whole = {x: file(f"whole/{x}.csv", "".join(y)) for x, y in parts.items()}
    cut = {
        x: [file(f"cut/{x}_header.csv", header), file(f"cut/{x}.csv", data)]
        for x, (header, data) in parts.items()
    }
    for graph in (
        bsp.read(whole["roles"], vertices=[whole["actors"], whole["movies"]]),
        bsp.read(cut["roles"], vertices=cut["actors"] + cut["movies"]),
        bsp.read(folder / "whole"),
        bsp.read(folder / "cut"),
    ):
        assert rows(graph.edges) == [("Actor:1", "Movie:1", "Rex", "ACTED_IN")]
        assert rows(graph.vertices) == [
            ("Actor:1", "Ann", "Star"),
            ("Actor:2", "Bo", "Actor"),
            ("Movie:1", "Up", "Movie"),
        ]
    assert rows(bsp.read(whole["movies"]).vertices) == [(1, "Up")]


@pytest.mark.parametrize(
    "tables",
    [
        {
            "dynamic/person_0_0.csv": "id|name\n1|Ann\n2|Bo",
            "static/place_0_0.csv": "id|name\n1|Rome",
            "dynamic/person_knows_person_0_0.csv": "Person.id|Person.id\n1|2",
            "dynamic/person_isLocatedIn_place_0_0.csv": "Person.id|Place.id\n2|1",
            "dynamic/person_speaks_language_0_0.csv": "Person.id|language\n1|it",
        },
        {
            "Person/part-00000.csv": "creationDate|id|name\n2010-01-02|1|Ann",
            "Person/part-00001.csv": "creationDate|id|name\n2010-01-03|2|Bo",
            "Place/part-00000.csv": "id|name\n1|Rome",
            "Person_knows_Person/part.csv": "creationDate|Person1Id|Person2Id\n2011-01-01|1|2",
            "Person_isLocatedIn_City/part.csv": "creationDate|PersonId|CityId\n2011-01-01|2|1",
        },
        {
            "Person.csv": "id|name|LocationCityId\n1|Ann|\n2|Bo|1",
            "Place.csv": "id|name\n1|Rome",
            "Person_knows_Person.csv": "Person1Id|Person2Id\n1|2",
        },
    ],
    ids=["files", "folders", "merged"],
)
def test_ldbc_tables_give_what_integrate_builds(file, folder, tables):
    for name, text in tables.items():
        file(f"snb/{name}", text)
    graph = bsp.read(folder / "snb")
    expected = bsp.integrate(
        bsp.Vertices("Person", {"id": [1, 2], "name": ["Ann", "Bo"]}),
        bsp.Vertices("Place", {"id": [1], "name": ["Rome"]}),
        bsp.Edges("knows", [(1, 2)], source=("Person", 1), target=("Person", 2)),
        bsp.Edges("isLocatedIn", [(2, 1)], source=("Person", 1), target=("Place", 2)),
    )
    assert rows(graph.vertices.select("id", "label", "name")) == rows(expected.vertices)
    assert rows(graph.edges.select("source", "target", "label")) == rows(expected.edges)


def test_integrate_derives_vertices_from_edges():
    rated = {"user": [1, 1, 2], "name": ["Ann", "Ann", "Bo"], "film": [1, 2, 1]}
    edges = bsp.Edges("rated", rated, source=("user", "user"), target=("film", "film"), columns=[])
    films = [("film:1", "film"), ("film:2", "film")]
    assert rows(bsp.integrate(edges).vertices) == [*films, ("user:1", "user"), ("user:2", "user")]
    users = bsp.Vertices("user", rated, id="user", columns=["name"], distinct=True)
    assert rows(bsp.integrate(users, edges).vertices)[2:] == [
        ("user:1", "user", "Ann"),
        ("user:2", "user", "Bo"),
    ]
    with pytest.raises(bsp.InputError, match="'user:1' is listed twice"):
        bsp.integrate(bsp.Vertices("user", rated, id="user", distinct=True), edges)
    with pytest.raises(bsp.InputError, match="label 'user'; there are: users"):
        bsp.integrate(bsp.Vertices("users", [1]), edges)


@pytest.mark.parametrize(
    "text",
    [
        "a:START_ID,role,b:END_ID\n1,x,2\n2,y,3\n3,z,4",
        "subject,predicate,object\n1,7,2\n2,7,3\n3,7,4",
        "created|Person1.id|Person2.id\n2020-01-01|1|2\n2020-01-02|2|3\n2020-01-03|3|4",
        "score,gene_a,gene_b\n0.5,1,2\n0.25,2,3\n1,3,4",
        "time,who,whom\n5,1,2\n6,2,3\n7,3,4",
        "start,end,user_a,user_b\n2020-01-01,2020-01-02,1,2\n2020-01-01,2020-01-02,2,3\n"
        "2020-01-01,2020-01-02,3,4",
        "#node1\tnode2\tscore\n1\t2\t.5\n2\t3\t.5\n3\t4\t.5",
        "hash,nonce,to_address,from_address\nx,7,2,1\ny,7,3,2\nz,8,4,3",
        "year,exporter,importer\n2020,1,2\n2020,2,3\n2021,3,4",
        "callee,caller\n2,1\n3,2\n4,3",
        "| from | to |\n|---|---|\n| 1 | 2 |\n| 2 | 3 |\n| 3 | 4 |",
        "Pair,,Cost\nwho,whom,euros\n1,2,5\n2,3,5\n3,4,5",
        "#who,whom\n1,2\n2,3\n3,4",
    ],
    ids=lambda text: text[:20],
)
def test_ends_that_are_stated_or_the_only_plausible_ones(read, text):
    assert ends(read(text)) == PATH


def _options(flags):
    """What a question's flags are in Python."""
    add_input(parser := argparse.ArgumentParser())
    given = vars(parser.parse_args(["-", *shlex.split(flags)]))
    return {x: y for x, y in given.items() if y != parser.get_default(x) and x != "inputs"}


@pytest.mark.parametrize(
    ("text", "answer", "first"),
    [
        ("cup\tin\tset\nleg\tin\ttable\nset\ton\ttable", "--columns 1,3", ("cup", "set")),
        ("2020-01-01,1,2\n2020-01-02,2,3", "--columns 2,3", (1, 2)),
        ("1600000000 1 2\n1600000001 2 3", "--columns 2,3", (1, 2)),
        ("order_id,user_id,shop_id\n1,5,6\n2,5,7", "--columns user_id,shop_id", (5, 6)),
        ("tx,account1,account2\n7,1,2\n8,2,3", "--columns account1,account2", (1, 2)),
        ("block,nonce,from_city,to_city\n7,1,a,b", "--columns from_city,to_city", ("a", "b")),
        ("".join(f"{n} {n % 3} {n % 4} .5\n" for n in range(12)), "--columns 2,3", (0, 0)),
        ("".join(f"{n}00 {n % 5} {n % 7}\n" for n in range(1, 36)), "--columns 2,3", (0, 0)),
        ("ann,1\nbob,2", "--bipartite", ("source:ann", "target:1")),
        ("0,1,0\n1,0,1\n0,1,0", "--format matrix", (0, 1)),
        (",x,y,z\nann,0,1,1\nbob,1,0,0", "--format matrix", ("row:ann", "column:y")),
        ("#a,x\n#b,x\nc,x\nx,c", "--comments ''", ("#a", "x")),
        ("#a,x\n#b,y\n#a,y\n", "--comments ''", ("#a", "x")),
        ("#a x 1\n" * 3000 + "b x 2", "--comments ''", ("#a", "x")),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_question_names_an_option_that_answers_it(read, monkeypatch, text, answer, first):
    ((name, value),) = _options(answer).items()
    keyword = f"{name}={value.split(',') if name == 'columns' else value!r}"
    for in_command, spelled in ((False, keyword), (True, answer)):
        monkeypatch.setattr("bsp.words.in_command", in_command)
        with pytest.raises(bsp.InputError, match=re.escape(spelled)):
            read(text)
    assert ends(read(text, **_options(answer)))[0] == first


def test_rows_that_start_with_a_comment_sign_are_not_lost(read, file):
    for ask in (
        lambda: read("#a 1\n7 1"),
        lambda: read("a b\n#c d e", "g.adj"),
        lambda: bsp.read(file("1.csv", "#a,x"), file("2.csv", "b,x\nx,b")),
    ):
        with pytest.raises(bsp.InputError, match="a comment, or a row"):
            ask()
    assert ends(read("#vertices 2\n#edges 1\n1 2")) == [(1, 2)]
    assert bsp.read_table(file("t.csv", "#a,b\n3,4")).gather().to_dicts() == [{"a": 3, "b": 4}]


def test_all_questions_come_at_once(read):
    with pytest.raises(bsp.InputError, match="(?s)bipartite=.*weight='rating'"):
        read("user,item,rating\n1,2,4.5\n2,1,3", weight=True)
    with pytest.raises(bsp.InputError, match="(?s)header=False.*columns=.*line 4: a comment"):
        read("who,how,whom\nann,likes,bob\nbob,likes,cy\n#x,likes,cy")


@pytest.mark.parametrize("seed", range(3))
def test_matrices_as_pandas_and_numpy_write_them(read, small_pieces, seed):
    rng = np.random.default_rng(seed)
    cells = rng.integers(0, 4, (12, 12)) * rng.integers(0, 2, (12, 12)) / (1 + seed % 2)
    cells[3], cells[:, 3] = 0, 0
    np.fill_diagonal(cells, 0)
    names = [f"v{n}" for n in range(12)]
    frame, bare = pandas.DataFrame(cells, names, names), io.StringIO()
    np.savetxt(bare, cells)
    for text, labels in [
        (frame.to_csv(), names),
        (frame.to_csv(index_label="name", sep=";", decimal=","), names),
        (frame.to_csv(index_label=False, sep=" "), names),
        (frame.to_csv(index=False), names),
        (pandas.DataFrame(cells).to_csv(), range(12)),
        (bare.getvalue(), range(12)),
    ]:
        graph = read(text)
        expected = nx.from_pandas_adjacency(pandas.DataFrame(cells, labels, labels), nx.DiGraph)
        assert rows(graph.edges) == sorted(expected.edges(data="weight"))
        assert graph.num_vertices == 12


def test_a_matrix_has_only_numbers(read):
    with pytest.raises(bsp.InputError, match="line 3: the entry 'x' is not a number"):
        read(",a,b\na,0,1\nb,x,0", format="matrix")


@pytest.mark.parametrize(
    "text",
    [
        ",source,target\n0,1,2\n1,2,3\n5,3,4",
        ",Unnamed: 0,a,b\n0,0,1,2\n1,1,2,3\n2,2,3,4",
        ",0,1\n0,1,2\n1,2,3\n2,3,4",
        '"","V1","V2"\n"1",1,2\n"2",2,3\n"3",3,4',
        '"V1" "V2"\n"1" 1 2\n"2" 2 3\n"3" 3 4',
        "from\tto\n1\t1\t2\n2\t2\t3\n3\t3\t4",
    ],
)
def test_row_numbers_are_no_column(read, text):
    assert rows(read(text, weight=True).edges) == PATH


def test_row_numbers_in_other_tables(read, folder, once):
    frame = pandas.DataFrame({"a": [1, 1, 2, 3], "b": [2, 2, 3, 4]}).drop_duplicates()
    once(frame.to_parquet, folder / "e.parquet")
    assert rows(bsp.read(folder / "e.parquet").edges) == PATH
    assert read(",a,b,x,y\n0,1,2,7,8", weight=4).data.schema.weight == "x"
    assert rows(read("a b", vertices=",name,age\n0,a,5\n1,b,6").vertices) == [("a", 5), ("b", 6)]
    assert rows(read("0 1", vertices=",name\n0,a\n1,b").vertices) == [(0, "a"), (1, "b")]


@pytest.mark.parametrize(
    ("text", "length"),
    [
        ("1 2 5\n2 3 7", "weight"),
        ("src,dst,year,Dist\n1,2,1999,5", "Dist"),
        ("src,dst,cost,weight\n1,2,1,5", "weight"),
        ("src,dst,kind,edge_id\n1,2,x,5", False),
        ("1,2,2020-01-01\n2,3,2020-01-02", False),
        ("% asym positive\n1 2 1600000000\n2 3 1600000001", "weight"),
        ("1 2 1600000000\n2 3 1600000500", "weight='time'"),
        ("1 2 1999\n2 3 2004", "weight='time'"),
        ("src,dst,year\n1,2,1999", "weight='year'"),
        ("src,dst,cost,length\n1,2,1,5", "weight='cost' or weight='length'"),
    ],
)
def test_lengths(read, text, length):
    if str(length).startswith("weight="):
        with pytest.raises(bsp.InputError, match=f"Say {length}, or weight=False"):
            bsp.algorithms.bellman_ford(read(text), 1)
    else:
        assert read(text, weight=True).data.schema.weight == length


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


def test_names(read):
    graph = read("5,1,2,x\n6,2,3,y", names="time,source,target,kind")
    assert (graph.edges.columns, ends(graph)) == (["source", "target", "time", "kind"], PATH[:2])
    assert ends(read("a,b\nc,d", names=["to", "from"])) == [("b", "a"), ("d", "c")]
    assert rows(read("src,dst\n1,2", names="to,from").edges) == [(2, 1)]
    with pytest.raises(bsp.InputError, match="names= has 3 names for 2 columns"):
        read("1 2", names="a,b,c")


@pytest.mark.parametrize("delimiter", [" ", ","])
def test_networkx_attribute_dicts(folder, once, small_pieces, delimiter):
    rng, graph = random.Random(1), nx.gnm_random_graph(20, 40, seed=1, directed=True)
    for _, _, data in graph.edges(data=True):
        data["weight"] = rng.choice([np.float64(2.5), 1, 1e-7])
        data |= rng.choice([{}, {"note": rng.choice(["it's, {x}: 1", "a \"b'", "\\"])}])
    once(lambda: nx.write_edgelist(graph, folder / "g.txt", delimiter=delimiter))
    expected = sorted((u, v, x["weight"], x.get("note")) for u, v, x in graph.edges(data=True))
    assert rows(bsp.read(folder / "g.txt").edges) == expected


@pytest.mark.parametrize(
    ("name", "text", "options", "flag"),
    [
        ("g.mtx", f"{BANNER} pattern general\n1 1 0\n", {"columns": [2, 1]}, "columns="),
        ("g.gr", "p sp 1 0\n", {"header": False}, "header=False"),
        ("g.graph", "1 0\n\n", {"bipartite": True}, "bipartite="),
        ("g.tlf", "t # 0\nv 0 a\n", {"separator": ","}, "separator="),
        ("g.csv", "1,2", {"id": 1}, "id="),
        ("g.csv", "1,2", {"sheet": "Edges"}, "sheet="),
        ("g.csv", "1,2", {"snapshot": 1}, "snapshot="),
    ],
)
def test_an_option_that_a_format_cannot_use_is_refused(read, name, text, options, flag):
    with pytest.raises(bsp.InputError, match=f"{flag} does not apply to .*{name}"):
        read(text, name, **options)


def test_options_for_files_are_refused_for_a_table_in_memory():
    for options in ({"separator": ","}, {"format": "csv"}, {"encoding": "cp1252"}):
        with pytest.raises(bsp.InputError, match="does not apply to a table in memory"):
            bsp.from_edges(PATH, **options)


@pytest.mark.parametrize("seed", range(8))
def test_what_bsp_writes_reads_back_the_same(folder, seed):
    """With ids and names that resemble headers, comments, dates, types and matrices."""
    rng = random.Random(seed)
    ids = rng.choice(
        [
            [0, 1, 2],
            [2001, 2002, 7],
            ["source", "target", "id", "#a", "%b"],
            ["2020-01-01", "2020-01-02", "1.5", "a b", "{}"],
        ]
    )
    names = rng.sample(["weight", "time", "type", "osm:id", "Unnamed: 0", "user_id", "label"], 2)
    size = rng.choice([1, 3, 4])
    edges = {x: rng.choices(ids, k=size) for x in ("source", "target")}
    edges |= {x: rng.choices([0, 1, 2003], k=size) for x in names}
    graph = bsp.from_edges(edges, {"id": ids, names[0]: range(len(ids))})
    for name in ("g.csv", "g.tsv", "g.parquet"):
        graph.write(folder / name[2:] / name)
        again = bsp.read(folder / name[2:])
        assert (again.edges.columns, rows(again.edges)) == (graph.edges.columns, rows(graph.edges))
        assert rows(again.vertices) == rows(graph.vertices)


@pytest.mark.parametrize(
    "header", ["user_id,friend_id", "followerId,userId", "employee_id,manager_id"]
)
def test_people_and_their_peers_are_one_set(read, header):
    assert ends(read(f"{header}\n1,2\n2,3\n3,4")) == PATH
    with pytest.raises(bsp.InputError, match="bipartite="):
        read("store_id,manager_id\n1,2\n2,3")


@pytest.mark.parametrize("text", ['"1" 1 "a b"\n"2" 2 "c"\n', '1 "a b"\n2 "c"\n'])
def test_a_vertex_table_from_write_table_may_be_called_csv(read, text):
    assert rows(read("1,2", vertices='"id" "name"\n' + text).vertices) == [(1, "a b"), (2, "c")]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_a_name_that_ends_like_a_type_survives_writing(folder, suffix):
    if suffix == ".xlsx":
        pytest.importorskip("python_calamine")
    edges = {"source": [1], "target": [2], "a:string": ["x"], "a:long": [3], "b:int": ["y"]}
    edges |= {"c:date": [0.5], "d:text": [True], "osm:id": [7]}
    bsp.from_edges(edges).write(path := folder / f"g{suffix}")
    assert bsp.read(path).edges.head(1).to_dict(as_series=False) == edges


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_column_that_was_overruled_does_not_decide_once_written(read, folder, suffix):
    read("Source,Target,Type\n1,2,Undirected", directed=True).write(path := folder / f"g{suffix}")
    again = bsp.read(path)
    assert (again.directed, rows(again.edges)) == (True, [(1, 2, "Undirected")])
