"""Typed tables, as pyarrow, pandas, DuckDB, deltalake, NumPy, SciPy and openpyxl write them."""

import datetime as dt
import json
import pickle
import struct
import sys
import zlib

import deltalake
import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.feather
import pytest
import scipy.sparse

import bsp
from tests.collective.helpers import rows

RNG = np.random.default_rng(3)
TABLE = pd.DataFrame(
    {
        "dst": RNG.permutation(50),
        "town": RNG.choice(["Köln", "a/b=c", "NA", "#1"], 50),
        "km": RNG.integers(1, 99, 50) / 8,
        "src": RNG.integers(0, 4, 50),
    }
)


def ordered(table, *names):
    return sorted(rows(table.select(*names)))


def stream(table, path):
    table = pa.Table.from_pandas(table)
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, 7)


def by_duckdb(table, path):
    with duckdb.connect() as database:
        database.register("t", table)
        database.sql(f"copy t to '{path}' (format parquet, partition_by (town, src))")
    (path / "_SUCCESS").touch()


def as_arrays(table):
    return {x: table[x].to_numpy(str if x == "town" else None) for x in table}


WRITERS = {
    "t.feather": lambda table, path: table.astype({"town": "category"}).to_feather(
        path, chunksize=7
    ),
    "t.arrows": lambda table, path: stream(table.astype({"town": "category"}), path),
    "t.jsonl.gz": lambda table, path: table.to_json(path, orient="records", lines=True),
    "lines.json": lambda table, path: table.to_json(path, orient="records", lines=True),
    "array.json": lambda table, path: table.to_json(path, orient="records", indent=1),
    "t.npy": lambda table, path: np.save(
        path, np.rec.fromarrays(as_arrays(table).values(), names=list(table))
    ),
    "t.npz": lambda table, path: np.savez_compressed(path, **as_arrays(table)),
    "t.xlsx": lambda table, path: table.to_excel(path, index=False),
    "delta": lambda table, path: deltalake.write_deltalake(path, table, partition_by=["src"]),
    "duckdb": by_duckdb,
    "arrows": lambda table, path: pyarrow.dataset.write_dataset(
        pa.table(table), path, format="ipc", partitioning=["src"], partitioning_flavor="hive"
    ),
    "pandas": lambda table, path: table.to_parquet(path, partition_cols=["src"]),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_table_as_edges_as_vertices_and_as_rows(folder, once, name, small_pieces):
    once(WRITERS[name], TABLE, path := folder / name)
    expected = sorted(TABLE.itertuples(index=False, name=None))
    assert ordered(bsp.read_table(path), *TABLE) == expected
    assert ordered(bsp.read(path).edges, "target", "town", "km", "source") == expected
    once((folder / "edges.txt").write_text, "1 2\n")
    graph = bsp.read(folder / "edges.txt", vertices=path, id="dst")
    assert ordered(graph.vertices, "id", "town", "km", "src") == expected


def test_string_ids_in_several_batches(folder, once, monkeypatch):
    monkeypatch.setattr("bsp.io.formats.typed.BATCH_ROWS", 4)
    table = pl.DataFrame(
        {"src": [f"v{n % 7}" for n in range(40)], "dst": [*map(str, range(39)), None]}
    )
    once(table.write_parquet, path := folder / "t[1].parquet")
    with pytest.raises(bsp.InputError, match="row 40: the target is empty"):
        bsp.read(path)
    assert rows(bsp.read(path, skip_bad_rows=True).edges) == sorted(table.drop_nulls().rows())


@pytest.mark.parametrize("suffix", [".arrow", ".npy", ".xlsx"])
def test_our_own_output(folder, suffix):
    graph = bsp.from_edges([("=1+1", "#b", 0.1 + 0.7), (" c", "007", 1e-12)])
    graph.write(folder / f"g{suffix}")
    found, expected = rows(bsp.read(folder / f"g{suffix}").edges), rows(graph.edges)
    assert [x[:2] for x in found] == [x[:2] for x in expected]
    assert [x[2] for x in found] == pytest.approx([x[2] for x in expected], rel=1e-15, abs=0)


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pyarrow.feather.write_feather, stream])
def test_a_pandas_index(folder, once, write):
    def saved(table):
        once(write, table, path := folder / "table")
        return path

    pairs = pd.DataFrame({"a": [1, 1, 2, 3], "b": [2, 2, 3, 4]})
    assert rows(bsp.read(saved(pairs.drop_duplicates())).edges) == [(1, 2), (2, 3), (3, 4)]
    counts = pairs.value_counts().to_frame()
    assert rows(bsp.read(saved(counts)).edges) == [(1, 2, 2), (2, 3, 1), (3, 4, 1)]
    ages = pd.DataFrame({"age": [30, 40, 50]}, pd.RangeIndex(1, 7, 2, name="person"))
    assert rows(bsp.read_table(saved(ages))) == [(1, 30), (3, 40), (5, 50)]
    assert rows(bsp.read_table(saved(ages.set_axis([*"xyz"])))) == [("x", 30), ("y", 40), ("z", 50)]


def test_deleted_rows_stay_deleted(folder, once):
    def write(path):
        deltalake.write_deltalake(path, TABLE[:30])
        deltalake.write_deltalake(path, TABLE[30:], mode="append")
        deltalake.DeltaTable(path).delete("src = 1")

    once(write, path := folder / "graph" / "edges")
    expected = sorted(TABLE[TABLE.src != 1][["src", "dst"]].itertuples(index=False, name=None))
    assert ordered(bsp.read_table(path), "src", "dst") == expected
    assert ordered(bsp.read(path.parent).edges, "source", "target") == expected
    with pytest.raises(bsp.InputError, match="part of a Delta table"):
        bsp.read(path / "*.parquet")


def test_a_deletion_vector(folder, once):
    """Laid out by Delta's protocol: a Roaring bitmap of the deleted rows, in a file of its own."""
    deleted = [0, 17, 18, 49]

    def write(path):
        deltalake.write_deltalake(path, TABLE)
        log = (path / "_delta_log" / f"{0:020}.json").read_text().splitlines()
        add = next(action["add"] for action in map(json.loads, log) if "add" in action)
        bitmap = struct.pack("<IQIIIHHI4H", 1681511377, 1, 0, 12346, 1, 0, 3, 16, *deleted)
        sizes = struct.pack(">I", len(bitmap)), struct.pack(">I", zlib.crc32(bitmap))
        name = "deletion_vector_00000000-0000-0000-0000-000000000000.bin"
        (path / name).write_bytes(b"\1" + bitmap.join(sizes))
        vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1}
        vector |= {"sizeInBytes": len(bitmap), "cardinality": len(deleted)}
        protocol = {key: ["deletionVectors"] for key in ("readerFeatures", "writerFeatures")}
        actions = [
            {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **protocol}},
            {"remove": {"path": add["path"], "dataChange": True}},
            {"add": add | {"deletionVector": vector}},
        ]
        (path / "_delta_log" / f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))

    once(write, folder / "t")
    assert rows(bsp.read_table(folder / "t")) == list(TABLE.drop(deleted).itertuples(index=False))


def test_hive_folders(folder, once, file):
    table = pl.DataFrame({"a": [1, 2, 3], "day": [dt.date(2024, 1, 2)] * 3, "b": [5, None, 7]})
    once(lambda: table.write_parquet(folder / "t", partition_by=["day", "b"]))
    expected = pl.scan_parquet(folder / "t").collect()
    assert bsp.read_table(folder / "t").gather().equals(expected)

    def part(name, **columns):
        once(pl.DataFrame(columns).write_parquet, file(name, b""))

    part("u/user=007/part-0.parquet", item=["x"])
    part("u/user=7/part-0.parquet", item=["y"], stars=[2])
    part("u/_temporary/user=8/part-0.parquet", item=["z"])
    with pytest.raises(bsp.InputError, match="its folders hold user. Choose with columns="):
        bsp.read(folder / "u")
    graph = bsp.read(folder / "u", columns=["user", "item"])
    assert rows(graph.edges) == [("007", "x", None), ("7", "y", 2)]
    part("v/src=1/part-0.parquet", dst=[2], weight=[3])
    with pytest.raises(bsp.InputError, match="lacks the column 'src'"):
        bsp.read(folder / "v/*/*.parquet")
    part("v/edges.parquet", dst=[2])
    with pytest.raises(bsp.InputError, match="partitioned in two ways"):
        bsp.read(folder / "v")


def test_folders_whose_log_says_which_files_count(folder, once, file):
    once(lambda: deltalake.write_deltalake(folder / "d", TABLE, partition_by=["town", "src"]))
    with pytest.raises(bsp.InputError, match="part of a Delta table"):
        bsp.read(folder / "d" / "town=NA")
    once(lambda: TABLE.to_parquet(folder / "h", partition_cols=["src"]))
    file("h/.hoodie/hoodie.properties", "")
    with pytest.raises(bsp.InputError, match="a Hudi table"):
        bsp.read_table(folder / "h")
    file("s/_spark_metadata/0", 'v1\n{"path":"file:///s/part-0-a.json","action":"add"}\n')
    file("s/part-0-a.json", '{"src": 1, "dst": 2}\n')
    assert bsp.read(folder / "s").num_edges == 1
    file("s/part-0-b.json", '{"src": 1, "dst": 2}\n')
    with pytest.raises(bsp.InputError, match="has not committed .*part-0-b"):
        bsp.read(folder / "s")


def test_text_in_hive_folders(file, folder):
    file("t/year=2023/part-00000.csv", "src,dst\n1,2\n")
    file("t/year=2024/part-00000.csv", "src,dst\n2,3\n")
    file("t/year=2025/part-00000.json", '{"dst": 4, "src": 3}')
    file("t/year=2025/part-00001.json", "")
    assert rows(bsp.read(folder / "t").edges) == [(1, 2, 2023), (2, 3, 2024), (3, 4, 2025)]
    assert rows(bsp.read(file("seed=1/edges.csv", "src,dst\n1,2\n")).edges) == [(1, 2)]


def test_json_lines_with_late_keys_and_bad_lines(read, monkeypatch):
    monkeypatch.setattr("bsp.io.text.blocks.BLOCK_BYTES", 5000)
    lines = [json.dumps({"from": n, "to": 2**53 + n, "x": 1}) for n in range(300)]
    lines += ["", '{"to": 1, "from": 300, "x": NaN, "late": {"a": ["NaN"]}}']
    graph = read("\ufeff" + "\r\n".join(lines), "g.jsonl")
    assert rows(graph.edges)[-2:] == [(299, 2**53 + 299, 1, None), (300, 1, None, {"a": ["NaN"]})]
    for line, cause in [
        ("[1, 2]", "not a JSON"),
        ('{"a": }', "not a JSON"),
        ('{"a":' * 9999 + "}", "nested"),
    ]:
        with pytest.raises(bsp.InputError, match=f"line 303: {cause}"):
            read("\n".join([*lines, line]), "g.jsonl")
        assert read("\n".join([*lines, line]), "g.jsonl", skip_bad_rows=True).num_edges == 301


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "dense", "fortran"])
def test_matrices(folder, once, form, monkeypatch):
    monkeypatch.setattr("bsp.io.formats.npy.CHUNK_ITEMS", 4)
    dense = np.zeros((15, 15))
    dense[2:12, :13] = np.random.default_rng(1).choice([0, 0, 0, 1.5, -2], (10, 13))
    if form in ("dense", "fortran"):
        once(np.save, path := folder / "m.npy", dense.copy("F" if form == "fortran" else "C"))
    else:
        matrix = scipy.sparse.coo_array(dense).asformat(form)
        once(scipy.sparse.save_npz, path := folder / "m.npz", matrix)
    assert np.array_equal(bsp.read(path).to_numpy(), dense)


def test_a_rectangular_matrix(folder, once):
    matrix = scipy.sparse.csr_array([[0, 2, 0], [3, 0, 0]])
    once(scipy.sparse.save_npz, folder / "m.npz", matrix)
    for graph in (bsp.read(folder / "m.npz"), bsp.from_scipy(matrix)):
        edges = ordered(graph.edges, "source", "target", "weight")
        assert edges == [("row:0", "column:1", 2), ("row:1", "column:0", 3)]
        assert [label for _, label in rows(graph.vertices)] == ["column"] * 3 + ["row"] * 2


def test_an_edge_index(folder, once):
    ends, x = np.array([[0, 1, 2, 2], [1, 2, 0, 3]], ">i4"), np.arange(10.0).reshape(5, 2)
    for array in (ends, ends.T, ends.T.copy()):
        once(np.save, folder / "e.npy", array)
        assert rows(bsp.read(folder / "e.npy").edges) == [(0, 1), (1, 2), (2, 0), (2, 3)]
    path = folder / "data.npz"
    once(lambda: np.savez(path, x=x, edge_index=ends, edge_weight=[4, 3, 2, 1], y=[7] * 5))
    assert bsp.read(path).num_vertices == 5
    graph = bsp.read(path, vertices=path)
    assert rows(graph.edges) == [(0, 1, 4), (1, 2, 3), (2, 0, 2), (2, 3, 1)]
    assert rows(graph.vertices) == [(n, list(x[n]), 7) for n in range(5)]


def test_an_array_of_several_readings(folder, once):
    once(np.save, path := folder / "a.npy", np.array([[0, 1], [2, 0]]))
    with pytest.raises(bsp.InputError, match="npy-rows.*npy-columns.*npy-matrix"):
        bsp.read(path)
    assert rows(bsp.read(path, format="npy-rows").edges) == [(0, 1), (2, 0)]
    assert rows(bsp.read(path, format="npy-columns").edges) == [(0, 2), (1, 0)]
    assert rows(bsp.read(path, format="npy-matrix").edges) == [(0, 1, 1), (1, 0, 2)]


def test_nothing_is_unpickled(folder, once, monkeypatch):
    once(np.save, folder / "a.npy", np.array([["a", 1]] * 4, object))
    once(lambda: np.savez(folder / "a.npz", edge_index=[[0], [1]], notes={"by": "me"}))
    monkeypatch.delattr(pickle, "load")
    with pytest.raises(bsp.InputError, match="pickled objects"):
        bsp.read(folder / "a.npy")
    assert rows(bsp.read(folder / "a.npz").edges) == [(0, 1)]


def test_a_workbook(folder, once, monkeypatch):
    book = openpyxl.Workbook()
    sheets = {
        "Roads": [
            [],
            [None, "All roads"],
            [None, "From", "To", "km"],
            [None, 1, "2", 1e-12],
            [],
            [None, 2, 3, 4],
        ],
        "Nodes": [["id", "age"], [1, None], ["3", 40]],
        "Bad": [["from", "to"], [1, 2], [], [3, "#N/A"]],
    }
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append(row)
    once(book.save, path := folder / "b.xlsx")
    with pytest.raises(bsp.InputError, match="sheet='Roads' or sheet='Nodes' or"):
        bsp.read(path)
    assert rows(bsp.read(path, sheet="roads").edges) == [(1, 2, 1e-12), (2, 3, 4)]
    graph = bsp.read(path, vertices=path, sheet="Roads,Nodes")
    assert rows(graph.vertices) == [(1, None), (2, None), (3, 40)]
    with pytest.raises(bsp.InputError, match="4: the target is empty"):
        bsp.read(path, sheet="Bad")
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(bsp.InputError, match="pip install python.calamine"):
        bsp.read(path, sheet="Sheet")


@pytest.mark.parametrize(
    "name", ["t.feather", "t.arrows", "array.json", "t.npy", "t.npz", "t.xlsx"]
)
def test_a_file_that_is_cut_short(folder, once, name):
    once(WRITERS[name], TABLE, path := folder / name)
    once(lambda: path.write_bytes(path.read_bytes()[:-101]))
    with pytest.raises(bsp.InputError, match=name):
        bsp.read(path)
