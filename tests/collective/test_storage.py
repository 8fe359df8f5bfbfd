"""Nothing that a job reads or has kept is lost, whatever the disk does."""

import errno
import resource
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest

import bsp
from bsp.algorithms import pagerank
from bsp.coordinator import folder as checkpoint_folders
from bsp.storage import parts

OUTPUTS = ["g.csv", "g.tsv.gz", "g.parquet", "g.arrow", "g.npy", "g.xlsx", "g/", "g.parquet/"]
OUTPUTS += ["g.bsp", "g.graphml", "g.gradoop", "g.cube"]


def write(graph, folder, name):
    (graph.cube("community") if name == "g.cube" else graph).write(f"{folder}/{name}")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_python_refuses_to_write_over_its_input(folder, file):
    edges = file("parts/part-00000.csv", "source,target\n1,2\n")
    towns = file("g.vertices.csv", "id,land\n1,a\n2,b\n")
    prices = file("prices.csv", "a,b\n1,2\n")
    graph, table = bsp.read(folder / "parts", vertices=towns), bsp.read_table(prices)
    before = contents(folder)
    for attempt in (
        lambda: pagerank(graph).write(edges),
        lambda: pagerank(graph).write(edges.parent),
        lambda: pagerank(graph).write(edges.with_name("scores.csv")),
        lambda: graph.write(folder / "g.csv"),
        lambda: graph.summarize("land").write(edges.parent),
        lambda: table.write(folder / "parts" / ".." / "prices.csv"),
        lambda: bsp.report(graph, towns),
    ):
        with pytest.raises(bsp.InputError, match="will not write"):
            attempt()
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["g.csv", "g/", "g.bsp"])
def test_a_script_may_read_its_own_output_and_write_it_anew(folder, name):
    for edges in ([(1, 2)], [(1, 2), (2, 3)]):
        bsp.from_edges(edges).write(f"{folder}/{name}")
        assert bsp.read(folder / name).num_edges == len(edges)


@pytest.mark.parametrize("name", OUTPUTS)
def test_each_file_has_one_writer(folder, comm, monkeypatch, small_pieces, name):
    """Hosts that write beside each other in one file zero each other's bytes on NFS."""
    opened, start = [], parts.PartWriter.__init__
    monkeypatch.setattr(
        parts.PartWriter, "__init__", lambda *x: (start(*x), opened.append(x[0].file.name))[0]
    )
    write(bsp.generate("social", 6), folder, name)
    every = comm.gather_items(opened)
    assert len(set(every)) == len(every) >= len(contents(folder)) > 0


@pytest.mark.parametrize("size", [0, 1, 6, 7, 8, 1000])
def test_a_checksum_by_blocks_is_that_of_the_file(tmp_path, monkeypatch, size):
    monkeypatch.setattr(parts, "BLOCK_BYTES", 7)
    content, path = np.random.default_rng(size).bytes(size), tmp_path / "file"
    with parts.writing(path, is_summed=True) as file:
        file.write(content[: size // 3])
        file.write(content[size // 3 :])
    assert (path.read_bytes(), file.crc32) == (content, zlib.crc32(content))
    parts.verify(path, file.crc32)
    assert parts.read(path, file.crc32) == content
    with pytest.raises(parts.Damaged):
        parts.verify(path, file.crc32 ^ 1)


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_disk_that_fills_is_named_with_the_output(folder, comm, name):
    graph, limits = bsp.generate("social", 9), resource.getrlimit(resource.RLIMIT_FSIZE)
    write(bsp.generate("social", 6), folder, name)
    before = contents(folder)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(bsp.InputError) as raised:
            write(graph, folder, name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert str(raised.value) == f"cannot write {folder / name}: File too large"
    comm.total(0)
    assert contents(folder) == before


@pytest.mark.parametrize("failing", ["*.part", "checkpoint.json", "*.arrays", "bsp-graph.json"])
def test_a_passing_error_stops_the_job_and_keeps_every_checkpoint(
    folder, file, comm, monkeypatch, failing
):
    def job(rounds):
        for held in checkpoint_folders._held.values():
            held.graphs, held.finished = 0, []  # as in a new process
        graph = bsp.read(edges, checkpoint=kept)
        return pagerank(graph, max_iterations=rounds, checkpoint=kept, checkpoint_every=1)

    def unreadable(path, *arguments, open=Path.open, **options):
        if path.match(failing) and comm.rank == 0:
            raise OSError(errno.EIO, "Input/output error")
        return open(path, *arguments, **options)

    edges, kept = file("g.csv", "1,2\n2,3\n3,1\n1,3\n"), folder / "ck"
    job(3)
    comm.total(0)
    before = contents(kept)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", unreadable)
        with pytest.raises(bsp.InputError, match="cannot read .*ck/.*: Input/output error"):
            job(5)
    assert contents(kept) == before
    assert job(5).stats["resumed_from"] == 3


def test_a_cube_that_another_job_has_grown_is_not_written_over(folder, once):
    for name, sales in (("cube", 1), ("theirs", 20)):
        bsp.cube({"land": ["a"], "sales": [sales]}, "land", "sum:sales").write(folder / name)
    grown = bsp.read_cube(folder / "cube").add({"land": ["a"], "sales": [300]})
    once(shutil.rmtree, folder / "cube")
    once((folder / "theirs").rename, folder / "cube")
    with pytest.raises(bsp.InputError, match="another job has changed the cube"):
        grown.write(folder / "cube")
    for total in (320, 620):
        bsp.read_cube(folder / "cube").add({"land": ["a"], "sales": [300]}).write(folder / "cube")
        assert bsp.read_cube(folder / "cube").vertices.gather()["sum_sales"].item() == total
