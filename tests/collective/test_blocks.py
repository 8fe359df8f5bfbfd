"""Text gives the rows that Python's csv module finds, however it is cut among ranks and threads."""

import csv
import gzip
import io
import random

import numpy as np
import polars as pl
import pytest

import bsp
from bsp.kernels import threads
from tests.collective.helpers import rows

# A block that starts inside one of these takes what follows for rows, or for an open quote.
NOTES = ["x", "a\nb", "\n", '1,2,"\n3,4,"', "7,8,9\n" * 30, 'say "hi"\n', "é,\n"]


@pytest.fixture(autouse=True, params=[(1, 1 << 16), (2, 20), (7, 2)])
def cuts(request, monkeypatch):
    before, (count, items) = threads.count, request.param
    monkeypatch.setattr(threads, "PIECE_ITEMS", items)
    monkeypatch.setattr("bsp.io.text.blocks.SLACK_BYTES", items)
    monkeypatch.setattr("bsp.io.text.blocks.CHUNK_BYTES", 5 * items)
    monkeypatch.setattr("bsp.io.text.blocks.ROUND_BLOCKS", 16)
    monkeypatch.setattr("bsp.io.text.blocks.BLOCK_BYTES", 40 * items)
    threads.start(count)
    yield
    threads.start(before)


def edges(seed, count, spell=str):
    rng = random.Random(seed)
    return [
        (spell(rng.randrange(40)), spell(rng.randrange(40)), f"{n}:{rng.choice(NOTES)}")
        for n in range(count)
    ]


def text(some, name=""):
    csv.writer(written := io.StringIO()).writerows([("source", "target", "note"), *some])
    return (gzip.compress if name.endswith(".gz") else bytes)(written.getvalue().encode())


@pytest.mark.parametrize("name", ["g.csv", "g.csv.gz"])
@pytest.mark.parametrize("spell", [int, "user {}".format])
def test_quoted_newlines(read, name, spell):
    expected = edges(0, 100, spell)
    assert sorted(rows(read(text(expected, name).rstrip(b"\r\n"), name).edges)) == sorted(expected)


def test_rows_keep_their_order(file):
    expected = edges(1, 100, "v{}".format)
    assert rows(bsp.read_table(file("t.csv", text(expected)))) == expected


@pytest.mark.parametrize("name", ["g.csv", "g.csv.gz"])
def test_bad_rows_and_their_lines(read, name, caplog, comm):
    good = edges(2, 80, int)
    some = [*good[:50], (1, 2, 3, 4), *good[50:70], ("NA", 2, "x"), *good[70:]]
    line = text(good[:50]).count(b"\n") + 1
    with pytest.raises(bsp.InputError, match=f"line {line}: 4 fields.* leave out 2 rows"):
        read(text(some, name), name)
    assert sorted(rows(read(text(some, name), name, skip_bad_rows=True).edges)) == sorted(good)
    assert comm.rank or f"{name}, line {line}: 4 fields" in caplog.text


def test_many_files(file, folder):
    parts = {f"g/{n}.csv{'.gz' * (n % 2)}": edges(n, n, "v{}".format) for n in range(1, 21)}
    for name, some in parts.items():
        file(name, text(some, name))
    expected = sorted(edge for some in parts.values() for edge in some)
    assert sorted(rows(bsp.read(folder / "g").edges)) == expected


def test_lines_of_neighbours_stay_together(read):
    lines = "".join(f"{n} {' '.join(map(str, range(n)))}\n" for n in range(30))
    assert rows(read(lines, "g.adj").edges) == [(n, m) for n in range(30) for m in range(n)]


def test_a_row_that_is_too_long(read, monkeypatch):
    monkeypatch.setattr("bsp.io.files.MOST_ROW_BYTES", 500)
    with pytest.raises(bsp.InputError, match="line 451: a row of over"):
        read("1 2\n" * 450 + "3" * 3000 + " 4\n" + "1 2\n" * 50, "g.txt")


def test_ids_of_dropped_rows_are_no_vertices(read):
    graph = read("source,target\n" + "a,b\n" * 50 + "c,\nsource,target\nb,d\n", skip_bad_rows=True)
    assert rows(graph.vertices) == [("a",), ("b",), ("d",)]


def test_typed_tables_keep_their_row_numbers():
    ends = np.arange(300.0)
    assert bsp.from_edges({"source": ends, "target": ends + 1}).num_vertices == 301
    with pytest.raises(bsp.InputError, match="row 201: the target is empty"):
        bsp.from_edges({"source": ends, "target": np.where(ends == 200, np.nan, ends)})


def test_columns_named_like_ends_are_plain_text_elsewhere(read, file, folder, once):
    table = pl.DataFrame({"id": [1, 2], "source": ["web", "app"], "target": ["old", "new"]})
    once(table.write_parquet, folder / "v.parquet")
    for path in (file("v.csv", table.write_csv()), folder / "v.parquet"):
        assert rows(bsp.read(file("g.txt", "1 2\n"), vertices=path).vertices) == table.rows()
        assert rows(bsp.read_table(path)) == table.rows()
