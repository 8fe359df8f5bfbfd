"""What cannot fit is refused with its need, and what can is not."""

import gzip

import polars as pl
import pytest

import bsp
from bsp import algorithms
from bsp.partition.runtime import cgroups, memory

CALLS = {
    "gathering the table on": lambda graph: graph.edges.gather(),
    "a dict of the results": lambda graph: graph.degrees().to_dict(),
    "a NetworkX graph": lambda graph: graph.to_networkx(),
    "a matrix": lambda graph: graph.to_scipy(),
    "a dense matrix": lambda graph: graph.to_numpy(),
    "transposing the edges": algorithms.cdlp,
    "indexing the edges": algorithms.pagerank,
    "arranging the weights": lambda graph: algorithms.bellman_ford(graph, 0),
    "a search from 2 landmarks": lambda graph: algorithms.landmarks(
        graph, source=[0, 1], weight=False
    ),
    "grouping a cube's cells": lambda graph: graph.map_vertices(k="id").cube("k"),
    "listing the matches": lambda graph: graph.match("(a)-->(b)"),
}


@pytest.fixture
def free(monkeypatch):
    monkeypatch.setattr(memory, "UNCHECKED_BYTES", 0)
    return lambda size: monkeypatch.setenv("BSP_FREE_BYTES", str(size))


@pytest.mark.parametrize("what", CALLS)
def test_calls(free, what):
    graph = bsp.from_edges([(n, (7 * n + 1) % 500, 2.5) for n in range(500)])
    if "landmarks" in what:
        graph.data.view("in")
    free(1000)
    with pytest.raises(
        bsp.InputError, match=rf"^{what}.* needs at least [\d.]+ [kM]B .* 1.0 kB free"
    ):
        CALLS[what](graph)
    free(10**8)
    CALLS[what](graph)


def test_inputs(free, file, folder):
    text = b"".join(b"%d %d\n" % (n, n + 1) for n in range(10_000, 30_000))
    bsp.read(file("g.txt", text)).write(folder / "g.bsp")
    free(100_000)
    for path, message in [
        (folder / "g.txt", r"reading about (19,9|20,0)\d\d rows needs at least 1(59|60)"),
        (file("g.txt.gz", gzip.compress(text)), "read so far needs"),
        (folder / "g.bsp", "opening .* needs"),
        (
            file("huge.gr", "p sp 4000000000 1\na 1 2 3\n"),
            "4,000,000,000 vertices needs at least 192",
        ),
    ]:
        with pytest.raises(bsp.InputError, match=message):
            bsp.read(path)


def test_narrow_columns_count_by_their_width(free, folder, once):
    flags = {f"flag{n}": pl.col("source") > n for n in range(100)}
    edges = pl.select(source=pl.int_range(70_000), target=0).with_columns(**flags)
    once(edges.write_parquet, folder / "g.parquet")
    free(20_000_000)
    assert bsp.read(folder / "g.parquet").num_edges == 70_000


def test_a_graph_beyond_any_host_is_refused_at_once():
    with pytest.raises(bsp.InputError, match="kron of scale 31 needs at least .* use more hosts"):
        bsp.generate("kron", 31)


@pytest.mark.parametrize(
    ("line", "limit", "stat"),
    [
        ("0::/job/step", "job/memory.max", "anon 300\nfile 900\nshmem 100\n"),
        ("4:memory:/job/step", "memory/job/memory.limit_in_bytes", "total_rss 400\ncache 900\n"),
    ],
)
def test_a_batch_jobs_limit(monkeypatch, file, folder, line, limit, stat):
    file(file(limit, "1000\n").with_name("memory.stat"), stat)
    monkeypatch.setattr(cgroups, "ROOT", folder)
    monkeypatch.setattr(cgroups, "MEMBERSHIP", file("own", f"3:cpu:/other\n{line}\n"))
    assert memory.available() == 600
