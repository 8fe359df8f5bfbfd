"""A file gives the graph that it means, or one question that names the options to answer it."""

import argparse
import io
import random
import re
import shlex

import networkx as nx
import numpy as np
import pandas
import pytest

import bsp
from bsp.cli.options.input import add_input
from tests.collective.helpers import ends, rows

PATH = [(1, 2), (2, 3), (3, 4)]
BANNER = "%%MatrixMarket matrix coordinate"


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


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_a_name_that_ends_like_a_type_survives_writing(folder, suffix):
    if suffix == ".xlsx":
        pytest.importorskip("python_calamine")
    edges = {"source": [1], "target": [2], "a:string": ["x"], "a:long": [3], "b:int": ["y"]}
    edges |= {"c:date": [0.5], "d:text": [True], "osm:id": [7]}
    bsp.from_edges(edges).write(path := folder / f"g{suffix}")
    assert bsp.read(path).edges.head(1).to_dict(as_series=False) == edges
