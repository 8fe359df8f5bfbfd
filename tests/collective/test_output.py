import errno
import math
import os
from itertools import pairwise

import duckdb
import numpy as np
import openpyxl
import polars as pl
import pytest
from pyarrow import feather, parquet

import bsp
from bsp.algorithms import bellman_ford, tunkrank
from tests.collective.helpers import random_graph, rows

AWKWARD = ["a;b|c,d\ne", ' say "hi" ', "#tag", "%", "007", "NA", "two words", "tab\there"]


def test_result_files(folder):
    result = bellman_ford(bsp.from_edges([(10, 9, 0.1), (9, 2**40, 0.2), (5, 10, 1)]), 10)
    result.write(folder / "d.csv")
    result.write(folder / "d.txt")
    assert (folder / "d.csv").read_text() == (
        f"id,distance,parent\n5,inf,\n9,0.1,10\n10,0.0,\n{2**40},{0.1 + 0.2},9\n"
    )
    assert (folder / "d.txt").read_text() == f"5 infinity\n9 0.1\n10 0.0\n{2**40} {0.1 + 0.2}\n"


def test_large_results_are_sorted_and_exact(folder, small_pieces):
    result = tunkrank(bsp.generate("kron", 9))
    expected = result.gather()
    assert expected["id"].is_sorted()
    for name in ("s.tsv", "s.csv.gz", "s.parquet", "parts/", "parts.parquet/"):
        result.write(f"{folder}/{name}")
    assert pl.read_csv(folder / "s.tsv", separator="\t").equals(expected)
    assert pl.read_csv(folder / "s.csv.gz").equals(expected)
    assert pl.read_parquet(folder / "s.parquet").equals(expected)
    assert pl.concat(map(pl.read_csv, sorted((folder / "parts").iterdir()))).equals(expected)
    assert pl.read_parquet(folder / "parts.parquet").equals(expected)
    assert result.top(3).equals(expected.sort("score", "id", descending=[True, False]).head(3))


@pytest.mark.parametrize("count", [0, 1, 400])
def test_other_readers_open_a_parquet_file_of_many_runs(folder, small_pieces, monkeypatch, count):
    monkeypatch.setattr("bsp.io.output.binary.GROUP_ROWS", 16)
    monkeypatch.setattr("bsp.io.output.row_groups.CHUNK_BYTES", 999)
    n = pl.first()
    table = pl.select(n=pl.int_range(count)).with_columns(
        text=pl.when(n % 3 > 0).then((n % 7).cast(pl.String)),
        kind=(n % 2).cast(pl.String).cast(pl.Categorical),
        is_odd=n % 2 == 1,
        half=-n / 2,
        day=n.cast(pl.Date),
        run=pl.int_ranges(n % 4),
        both=pl.struct(a=n, b=n.cast(pl.String)),
    )
    bsp.read_table(table).sort("n").write(path := folder / "t.parquet")
    assert pl.read_parquet(path).equals(table)
    assert parquet.read_table(path).to_pylist() == table.to_dicts()
    assert parquet.read_metadata(path).num_rows == count
    late = duckdb.connect().execute("FROM read_parquet(?) WHERE n > 333", [str(path)]).fetchall()
    assert late == table[334:].rows() == pl.scan_parquet(path).filter(n > 333).collect().rows()


@pytest.mark.parametrize("partition", ["hash", "range"])
def test_edges_written_in_many_rounds_are_sorted_and_whole(folder, small_pieces, partition):
    edges = [(f"v{n * n % 23 * (n % 3)}", f"v{n % 41}", n) for n in range(700)]  # v0 is a hub
    bsp.from_edges(edges, partition=partition).write(folder / "g.csv")
    written = pl.read_csv(folder / "g.csv").rows()
    assert sorted(written) == sorted(edges)
    assert [row[:2] for row in written] == sorted(row[:2] for row in edges)


@pytest.mark.parametrize("values", [[0], ["a", "b", None], [0] * 50 + list(range(-9, 9))])
def test_parts_stay_small_when_the_first_key_repeats(folder, small_pieces, values):
    table = pl.DataFrame({"k": [values[n % len(values)] for n in range(900)], "n": range(900)})
    bsp.read_table(table).sort("k").write(f"{folder}/parts/")
    parts = [pl.read_csv(x, schema=table.schema) for x in sorted((folder / "parts").iterdir())]
    assert pl.concat(parts).equals(table.sort("k", "n", nulls_last=True))
    assert max(part.height for part in parts) < 150


@pytest.mark.parametrize("name", ["g.csv", "g.tsv.xz", "g.parquet", "g/", "g.bsp"])
def test_awkward_text_survives(folder, name):
    edges = [(a, b, a) for a, b in pairwise(AWKWARD)]
    graph = bsp.from_edges(edges, {"id": [*AWKWARD, "alone"], "note": [*AWKWARD, None]})
    graph.write(f"{folder}/{name}")
    beside = list(folder.glob("g.vertices.*"))
    again = bsp.read(folder / name, vertices=beside)
    assert rows(again.edges) == sorted(edges)
    assert rows(again.vertices) == rows(graph.vertices)


@pytest.mark.parametrize("seed", range(8))
def test_graphalytics_pair_round_trip(folder, seed):
    graph, ids, edges, directed = random_graph(seed)
    graph.write(folder / "g.e")
    again = bsp.read(folder / "g.e", directed=directed)
    assert (rows(again.vertices), rows(again.edges)) == ([(v,) for v in sorted(ids)], sorted(edges))


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out/", "out.bsp"])
def test_a_failed_write_leaves_the_earlier_output(folder, comm, monkeypatch, name):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    bsp.generate("road", 6).write(f"{folder}/{name}")
    comm.total(0)
    before = contents()
    with monkeypatch.context() as patch:
        if comm.rank == (0 if name in ("out.csv", "out.parquet") else comm.size - 1):
            patch.setattr(os, "fsync", full_disk)
        with pytest.raises(bsp.InputError, match="cannot write .*No space left"):
            bsp.generate("road", 8).write(f"{folder}/{name}")
    comm.total(0)
    assert contents() == before
    bsp.generate("road", 4).write(f"{folder}/{name}")
    assert bsp.read(folder / name).num_vertices <= 16


@pytest.mark.parametrize("name", ["mine/", "mine.bsp"])
def test_a_folder_of_other_files_is_not_replaced(file, folder, name):
    thesis = file(f"{name}/thesis.tex", "mine")
    with pytest.raises(bsp.InputError, match="holds thesis.tex"):
        bsp.from_edges([(1, 2)]).write(f"{folder}/{name}")
    assert thesis.read_text() == "mine"


def test_damaged_saved_graphs(folder, file):
    bsp.generate("road", 6).write(folder / "g.bsp")
    for name in ("00000.arrays", "bsp-graph.json"):
        whole = (folder / "g.bsp" / name).read_bytes()
        for damaged in (whole[:-4], whole[:-3] + b"\1\1\1"):
            file(f"g.bsp/{name}", damaged)
            with pytest.raises(bsp.InputError, match=f"{name} is damaged"):
                bsp.read(folder / "g.bsp")
        file(f"g.bsp/{name}", whole)


def test_a_graph_of_a_later_format_is_refused(folder, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr("bsp.storage.saved.FORMAT_VERSION", 99)
        bsp.generate("road", 6).write(folder / "g.bsp")
    with pytest.raises(bsp.InputError, match="version 99; open it with a newer bsp"):
        bsp.read(folder / "g.bsp")


def test_a_saved_graph_takes_a_vertex_table(folder, file):
    bsp.from_edges([(1, 2, 3)], {"id": [1, 2], "a": ["x", "y"]}).write(folder / "g.bsp")
    graph = bsp.read(folder / "g.bsp", vertices=file("v.csv", "id,b\n2,5\n9,6"))
    assert rows(graph.vertices) == [(1, None, "x"), (2, 5, "y"), (9, 6, None)]
    assert bellman_ford(graph, 1).to_dict() == {1: 0, 2: 3, 9: math.inf}


def test_arrow_and_npy_hold_what_other_libraries_expect(folder, small_pieces):
    graph = bsp.from_edges([(2**62 + n, 2**62 + n * n % 97, n / 7) for n in range(200)])
    for name in ("e.arrow", "e.npy"):
        graph.edges.write(folder / name)
    assert pl.from_arrow(feather.read_table(folder / "e.arrow")).rows() == rows(graph.edges)
    assert np.load(folder / "e.npy").tolist() == rows(graph.edges)

    bellman_ford(bsp.from_edges([("é", "long name", 2), ("x", "é", 1)]), "é").write(
        folder / "d.npy"
    )
    assert np.load(folder / "d.npy").tolist() == [
        ("long name", 2, "é"),
        ("x", math.inf, ""),
        ("é", 0, ""),
    ]
    with pytest.raises(bsp.InputError, match="cannot hold the nulls in 'parent' exactly"):
        bellman_ford(graph, 2**62 + 2).write(folder / "d.npy")


def test_text_in_a_spreadsheet_stays_text(folder):
    texts = ["=1+1", "{=1+1}", "+1", "@SUM(A1)", "http://a.example", "007", "<r><t>x</t></r>", " a"]
    table = {"=name": texts, "id": [2**53 + 1] * 8, "n": range(8), "x": [0.5, math.inf] * 4}
    bsp.read_table(pl.DataFrame(table)).write(folder / "t.xlsx")
    cells = list(openpyxl.load_workbook(folder / "t.xlsx").active.iter_rows())
    assert [tuple(cell.value for cell in row) for row in cells] == [
        tuple(table),
        *zip(texts, [str(2**53 + 1)] * 8, range(8), [0.5, "inf"] * 4, strict=True),
    ]
    assert {(row[0].data_type, row[0].hyperlink) for row in cells} == {("s", None)}


def test_a_table_too_long_for_a_sheet_is_refused(folder, monkeypatch):
    monkeypatch.setattr("bsp.io.output.binary.SHEET_ROWS", 2)
    with pytest.raises(bsp.InputError, match="a sheet holds 2 rows"):
        bsp.read_table({"n": [1, 2, 3]}).write(folder / "t.xlsx")


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_an_earlier_graphs_vertices_do_not_stay_beside_new_edges(folder, suffix):
    edges, vertices = folder / f"g{suffix}", folder / f"g.vertices{suffix}"
    bsp.from_edges([(1, 2)], {"id": [1, 2, 3], "x": [4, 5, 6]}).write(edges)
    for ends in (7, 8), (8, 9):
        bsp.from_edges([ends]).write(edges)
        assert rows(bsp.read(edges, vertices=vertices).vertices) == [(x,) for x in ends]


def test_a_users_own_vertex_table_stays_beside_new_edges(folder, file, once):
    own = file("g.vertices.csv", "id,x\n1,a\n")
    once(os.utime, own, (0, 0))
    for _ in range(2):
        bsp.from_edges([(1, 2)]).write(folder / "g.csv")
    assert own.read_text() == "id,x\n1,a\n"


def test_a_folder_of_input_takes_only_what_readers_pass_over(folder, file):
    file("in/edges.csv", "1,2\n")
    for _ in range(2):
        graph = bsp.read(folder / "in", checkpoint=folder / "in" / ".checkpoints")
        graph.degrees().write(folder / "in" / "_degrees.csv")
        assert rows(graph.edges) == [(1, 2)]
    with pytest.raises(bsp.InputError, match="will not write"):
        graph.degrees().write(folder / "in" / "degrees.csv")
    with pytest.raises(bsp.InputError, match="will not write"):
        tunkrank(graph, checkpoint=folder / "in")


def test_npy_refuses_a_sum_of_over_64_bits(folder):
    sums = bsp.read_table({"x": [2**62] * 4}).aggregate("sum(x)")
    with pytest.raises(bsp.InputError, match="cannot hold"):
        sums.write(folder / "sums.npy")


def test_no_checkpoint_folder_is_made_among_the_input(folder, file):
    edges = file("in/edges.csv", "1,2\n")
    with pytest.raises(bsp.InputError, match="will not write"):
        bsp.read(edges.parent, checkpoint=edges.parent / "checkpoints")
    assert list(edges.parent.iterdir()) == [edges]


@pytest.mark.parametrize("name", ["g.csv", "g/", "g.xlsx"])
def test_string_ids_that_spell_one_number_stay_apart(folder, name):
    graph = bsp.from_edges([("1", "1.0"), ("1.0", "2")], ["1", "1.0", "2", "1e1"])
    graph.write(f"{folder}/{name}")
    again = bsp.read(folder / name, vertices=list(folder.glob("g.vertices.*")))
    assert (rows(again.vertices), rows(again.edges)) == (rows(graph.vertices), rows(graph.edges))
    with pytest.raises(bsp.InputError, match="read back as numbers"):
        graph.write(folder / "h.txt")
