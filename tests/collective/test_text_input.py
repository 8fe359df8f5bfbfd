"""Files as people save them."""

import csv
import importlib
import io
import random

import polars as pl
import pytest

import bsp
from bsp.io.files import COMPRESSIONS
from tests.collective.helpers import rows

EDGES = [(1, 2, 5), (1, 3, 7.5), (2, 3, 1)]
CLEAN = "source,target,weight\n1,2,5\n1,3,7.5\n2,3,1\n"
SAME_GRAPH = {
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas, no header": "1;2;5,0\n1;3;7,5\n2;3;1,0\n",
    "pipes": CLEAN.replace(",", "|"),
    "runs of blanks": "  1   2 5\n1\t3  7.5 \n2 \t3\t\t1\n",
    "doubled tabs": "1\t\t2\t5\n1\t3\t7.5\n2\t3\t1\n",
    "crlf, no last newline": CLEAN.replace("\n", "\r\n").strip(),
    "bare carriage returns": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "byte-order mark, no header": "\ufeff1 2 5\n1 3 7.5\n2 3 1",
    "comments": "# it's \"open\n% two\n1 2 5\n# 9 9 9\n1 3 7.5 # far\n2 3 1\n",
    "header in a comment": "# ToNodeId\tFromNodeId\tweight\n2\t1\t5\n3\t1\t7.5\n3\t2\t1\n",
    "empty lines": "\n\n" + CLEAN.replace("\n", "\n\n") + ",,\n \n",
    "title": "Roads of the north\n\n" + CLEAN,
    "title with a comma": "Roads, 2024\n" + CLEAN,
    "title padded by a spreadsheet": "Roads,,\n,,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "upper case": CLEAN.upper(),
    "text above numbers": CLEAN.replace("source,target", "payer,payee"),
    "typed header": CLEAN.replace("source,target,weight", "~from,~to,weight:double"),
    "other order": "dst,weight,src\n2,5,1\n3,7.5,1\n3,1,2\n",
    "spaces": CLEAN.replace(",", " , "),
    "all quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "trailing separators": "source,target,weight\n1,2,5,\n1,3,7.5,,\n2,3,1\n",
}


@pytest.mark.parametrize("name", ["edges.csv", "edges.txt"])
@pytest.mark.parametrize("variant", SAME_GRAPH)
def test_same_graph(read, variant, name):
    assert rows(read(SAME_GRAPH[variant], name).edges) == EDGES


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zst"])
def test_compressed(read, suffix):
    packed = importlib.import_module(COMPRESSIONS[suffix]).compress(CLEAN.encode())
    assert rows(read(packed, f"edges.csv{suffix}").edges) == EDGES
    with pytest.raises(bsp.InputError, match=f"cut.csv{suffix}: .*damaged"):
        read(packed[:-12], f"cut.csv{suffix}")


def test_encodings(read):
    text = "from,to\nKöln,Genève\n"
    for encoding in ("utf-16", "cp1252"):
        assert rows(read(text.encode(encoding), encoding=encoding).edges) == [("Köln", "Genève")]
        with pytest.raises(bsp.InputError, match="encoding="):
            read(text.encode(encoding))


@pytest.mark.parametrize("name", ["edges.csv", "edges.csv.gz"])
@pytest.mark.parametrize("seed", range(6))
def test_quotes_wherever_a_range_begins(read, small_pieces, seed, name):
    rng = random.Random(seed)
    pieces = ["a", "1,2,x", '"', "\n", "\n7,8,y\n", "#", ";", "é", "\n" * 30]
    notes = ["<" + "".join(rng.choices(pieces, k=rng.choice([1, 5, 90]))) + ">" for _ in range(40)]
    edges = [(n, n + 1, note) for n, note in enumerate(notes)]
    csv.writer(buffer := io.StringIO()).writerows([("source", "target", "note"), *edges])
    text = buffer.getvalue() + '40,41,5" disk\n'
    pack = importlib.import_module("gzip").compress if name.endswith("gz") else bytes
    assert rows(read(pack(text.encode()), name).edges) == [*edges, (40, 41, '5" disk')]
    with pytest.raises(bsp.InputError, match=f"line {text.count(chr(10)) + 1}: one field"):
        read(pack(text.encode() + b"9\n1,2,z\n"), name)


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("7 900000000", [7, 900000000]),
        ("1 5\n5 1", [1, 5]),
        ("9007199254740992 9007199254740993", [9007199254740992, 9007199254740993]),
        ("-9223372036854775808 9223372036854775807", [-(2**63), 2**63 - 1]),
        ("0 18446744073709551615", [0, 2**64 - 1]),
        ("-1 18446744073709551615", ["-1", "18446744073709551615"]),
        ("1 18446744073709551616", ["1", "18446744073709551616"]),
        ("007 7", ["007", "7"]),
        ("1 2\n" * 3000 + "2 x", ["1", "2", "x"]),
        ("from,to\nNA,NAN\nnull,ZA", ["NA", "NAN", "ZA", "null"]),
        ("from:string,to:string\n1,2", ["1", "2"]),
        ("a b\nc d", ["a", "b", "c", "d"]),
        ("a,b\nb,c", ["a", "b", "c"]),
        ("a,b,1.5\nc,d,2", ["a", "b", "c", "d"]),
        ("New York,Los Angeles\nLos Angeles,Rome", ["Los Angeles", "New York", "Rome"]),
        ("source,target\n", []),
    ],
    ids=lambda value: str(value)[:30],
)
def test_ids(read, text, ids):
    assert read(text).vertices.gather()["id"].to_list() == ids


@pytest.mark.parametrize(
    ("last", "dtype", "first", "value"),
    [
        ("7", pl.Int64, 1, 7),
        ("NA", pl.Int64, 1, None),
        ("\\N", pl.Int64, 1, None),
        ("", pl.Int64, 1, None),
        ("1e3", pl.Float64, 1.0, 1000.0),
        ("007", pl.String, "1", "007"),
        ("x", pl.String, "1", "x"),
        (str(2**64 - 1), pl.UInt64, 1, 2**64 - 1),
        (str(2**70), pl.String, "1", str(2**70)),
    ],
)
def test_the_last_row_can_set_a_type(read, small_pieces, last, dtype, first, value):
    text = "src,dst,x\n" + "".join(f"{n},0,1\n" for n in range(200)) + f"200,0,{last}\n"
    column = read(text).edges.gather()["x"]
    assert (column.dtype, column[0], column[-1]) == (dtype, first, value)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("7", "one field, where 3 are expected: the target is missing"),
        ("7,8", "2 fields, where 3 are expected: the weight is missing"),
        ("7,8,9,10", "4 fields"),
        (",8,9", "the source is empty"),
        ("7,NULL,9", "the target is NULL, a missing value"),
        ("7,8,", "the weight is missing"),
        ("7,8,far", "the weight is 'far'"),
        ("7,8,NaN", "the weight is nan"),
        ('7,"8"x,9', "text follows a closing quote"),
        ('7,"8,9', "a quote opens here and never closes"),
    ],
)
@pytest.mark.parametrize("before", [1, 150])
def test_bad_rows(read, small_pieces, caplog, comm, bad, message, before):
    text = "# note\n" + "1,2,3\n" * before + bad + "\n" + "4,5,6\n" * 50
    with pytest.raises(bsp.InputError, match=f"edges.csv, line {before + 2}: {message}"):
        read(text, weight=True)
    assert read(text, weight=True, skip_bad_rows=True).num_edges == before + 50
    assert "skipped 1 bad row" in comm.broadcast(caplog.text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("who,whom\nann,bob\ncy,di", "line 1: cannot tell .* header=True or header=False"),
        ("ann,1\nbob,2\nann,3", "cannot tell which columns .* columns="),
        ("id,a,b\n1,2,3", "cannot tell which columns"),
        ("from,to\na,b\n#c,d", "line 3: a comment, or a row"),
        ("from,to\n1,2\nfrom,to\n3,4", "line 3: the header again"),
        ("from,to,n:int\n1,2,3\n1,2,3.5", "line 3: n is declared integer, but is '3.5'"),
        ("1\n2\n", "line 1: one field"),
        ("", "holds no edges"),
        ("1 2\r2 3\n", "carriage return"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "edges.csv: a binary file"),
        (b"from,to\na,b\nc,\xff\n", "line 3: not UTF-8"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(bsp.InputError, match=message):
        read(text)


def test_options_settle_what_is_open(read):
    text = "who,whom\nann,bob\ncy,di"
    assert [read(text, header=header).num_edges for header in (True, False)] == [2, 3]
    assert rows(read(text, columns=["whom", "who"]).edges) == [("bob", "ann"), ("di", "cy")]
    assert rows(read("x,1,2\ny,3,4", columns=[3, 2]).edges) == [(2, 1, "x"), (4, 3, "y")]
    assert rows(read("0,1\n5,6", header=True).edges) == [(5, 6)]
    assert rows(read("1:2", separator=":").edges) == [(1, 2)]
    assert read("from,to\na,b\n#c,d", comments="").num_edges == 2
    # The flag is for the vertex table, which leaves it open; the edges do not.
    graph = read("a b\nb c", vertices="who,home\na,Rome", header=True)
    assert (graph.num_edges, graph.vertices.columns) == (2, ["id", "home"])


def test_dates_are_not_ends(read):
    graph = read("user,friend,valid_from,valid_to\n1,2,2001,2002")
    assert rows(graph.edges) == [(1, 2, 2001, 2002)]


def test_vertex_tables(read):
    assert rows(read("1 2", vertices="1\n2\n3\n").vertices) == [(1,), (2,), (3,)]
    assert rows(read("1 2", vertices="1,Ann,A B\n2,Bo\n").vertices) == [
        (1, "Ann", "A B"),
        (2, "Bo", None),
    ]
    towns = "id,code\n1,AUS\n2,NAN"
    assert rows(read("AUS NAN", vertices=towns, id="code").vertices) == [("AUS", 1), ("NAN", 2)]
    assert rows(read("a b", vertices="code,city\na,X\nb,Y").vertices) == [("a", "X"), ("b", "Y")]
    with pytest.raises(bsp.InputError, match="matches no edge.*id="):
        read("AUS NAN", vertices=towns)
    with pytest.raises(bsp.InputError, match="line 4: vertex 1 is listed twice; first at .*line 2"):
        read("1 2", vertices="id\n1\n2\n1")


def test_folders_and_globs(file, folder):
    file("g/part-0.csv", "src,dst,km\na,b,1")
    file("g/part-1.csv", "c,d,2.5")
    file("g/part-2.csv", "")
    file("g/_SUCCESS", "\0")
    expected = [("a", "b", 1.0), ("c", "d", 2.5)]
    assert rows(bsp.read(folder / "g").edges) == expected
    assert rows(bsp.read(folder / "g" / "part-*").edges) == expected
    with pytest.raises(bsp.InputError, match="nothing.csv: no such file"):
        bsp.read(folder / "nothing.csv")


@pytest.mark.parametrize("run", [1, 50])
def test_integer_properties_have_64_bits_whatever_they_need(read, run):
    edges = [(n // run, n, -n, n or None, 2**31 - 199 + n) for n in range(200)]
    text = "".join(",".join(map(str, edge)).replace("None", "") + "\n" for edge in edges)
    table = read("source,target,small,gap,large\n" + text).edges.gather()
    assert table.dtypes == [pl.Int64] * 5
    assert table.rows() == edges
