"""A saved graph is mapped, keeps its indexes, and gives the answers of the text."""

import shutil

import numpy as np
import polars as pl
import pytest

import bsp
from bsp import algorithms
from bsp.partition.adjacency.indexes import Indexes
from bsp.storage import saved, saved_part
from tests.collective.helpers import rows
from tests.collective.test_same_bits import GENERAL, job, text_of

COMMON = ("pagerank", "tunkrank", "bfs", "components", "bellman_ford", "triangles")


@pytest.fixture
def built(monkeypatch):
    """The names of the indexes that are built for a graph that was opened with some."""
    names, get = [], Indexes.get

    def noting(self, name, build):
        if self.saved and not self.has(name):
            names.append(self.prefix + name)
        return get(self, name, build)

    monkeypatch.setattr(Indexes, "get", noting)
    return names


def grid():
    steps = [(v, v + step) for v in range(1, 300) for step in (1, 20) if (v * step) % 7]
    return "from,to,weight\n" + "".join(f"{a},{b},{a % 9 + 1}\n" for a, b in steps)


@pytest.mark.parametrize(
    ("text", "directed", "partition"),
    [(text_of(""), True, "hash"), (text_of(""), False, "hash"), (grid(), False, "range")],
    ids=["directed", "undirected", "grid"],
)
def test_every_algorithm_runs_on_the_mapped_arrays(read, folder, text, directed, partition):
    graph = read(text, directed=directed, partition=partition)
    graph.write(folder / "g.bsp")
    opened = bsp.read(folder / "g.bsp")
    assert not opened.data.stored.targets.flags.writeable
    for name in GENERAL:
        assert rows(job(name, opened, 1)) == rows(job(name, graph, 1)), name
    assert rows(opened.reverse().edges) == rows(graph.reverse().edges)


@pytest.mark.parametrize("directed", [True, False])
def test_the_common_algorithms_build_no_index(read, folder, built, directed):
    read(text_of("v"), directed=directed).write(folder / "g.bsp")
    opened = bsp.read(folder / "g.bsp", directed=directed)
    assert opened.data.indexes.saved and opened.data.weight_indexes.saved
    for name in COMMON:
        getattr(algorithms, name)(opened, *["v1"] * (name in ("bfs", "bellman_ford")))
    assert built == []


def test_an_index_that_was_built_is_kept_through_another_save(read, folder, built):
    graph = read(text_of(""))
    expected = rows(algorithms.strong_components(graph)), rows(algorithms.k_core(graph))
    graph.write(folder / "a.bsp")
    bsp.read(folder / "a.bsp").write(folder / "b.bsp")
    opened = bsp.read(folder / "b.bsp")
    assert (rows(algorithms.strong_components(opened)), rows(algorithms.k_core(opened))) == expected
    assert built == []


def test_no_index_outlives_what_it_was_built_from(read, folder):
    graph = read(text_of(""))
    graph.write(folder / "g.bsp")
    for change in (
        lambda x: x.map_edges(weight="1 / weight"),
        lambda x: x.as_undirected(),
        lambda x: x.subgraph(edges="weight > 1"),
    ):
        for name in ("bellman_ford", "triangles"):
            found = job(name, change(bsp.read(folder / "g.bsp")), 1)
            assert rows(found) == rows(job(name, change(read(text_of(""))), 1))


def test_indexes_can_be_left_out_or_be_of_another_layout(read, folder, monkeypatch):
    graph = read(text_of(""), directed=False)
    graph.write(folder / "bare.bsp", indexes=False)
    graph.write(folder / "old.bsp")
    monkeypatch.setattr(saved, "LAYOUT", saved.LAYOUT + 1)
    for name in ("bare.bsp", "old.bsp"):
        opened = bsp.read(folder / name)
        assert not opened.data.indexes.saved
        assert rows(algorithms.bfs(opened, 1)) == rows(algorithms.bfs(graph, 1))
    with pytest.raises(bsp.InputError, match="only a saved graph"):
        graph.write(folder / "g.csv", indexes=False)


def test_a_graph_whose_weights_no_search_can_use_is_saved(folder):
    edges = pl.DataFrame({"source": [1, 2], "target": [2, 3], "weight": [np.nan, 1.0]})
    bsp.from_edges(edges).write(folder / "g.bsp")
    opened = bsp.read(folder / "g.bsp")
    assert rows(algorithms.bfs(opened, 1))[-1] == (3, 2, 2)
    with pytest.raises(bsp.InputError, match="weight"):
        algorithms.bellman_ford(opened, 1)


@pytest.mark.parametrize("is_small", [True, False])
def test_damage_to_any_array_is_noticed_before_it_is_used(
    read, folder, comm, once, monkeypatch, is_small
):
    def flip(offset):
        with last.open("r+b") as file:
            file.seek(offset)
            byte = file.read(1)[0]
            file.seek(offset)
            file.write(bytes([byte ^ 1]))

    monkeypatch.setattr(saved_part, "SMALL_BYTES", is_small << 26)
    read(text_of(""), directed=False).write(path := folder / "g.bsp")
    last = saved_part.file_of(path, comm.size - 1, "arrays")
    for name, entries in saved.manifest_of(comm, path)["parts"][-1]["arrays"].items():
        kind, _, index = name.partition("/")
        for _, shape, offset, _ in (x for x in entries[-1:] if np.prod(x[1])):
            once(flip, offset + int(np.prod(shape)) - 1)
            with pytest.raises(bsp.InputError, match=f"{last} is damaged"):
                opened = bsp.read(path).data
                assert not is_small and kind in saved_part.INDEXES
                getattr(opened, kind).get(index, list)
            once(flip, offset + int(np.prod(shape)) - 1)
    for size in (100, 0):
        once(lambda size=size: last.write_bytes(last.read_bytes()[:size]))
        with pytest.raises(bsp.InputError, match="is damaged: it is cut short"):
            bsp.read(path)


def test_an_open_graph_outlives_its_folder(read, folder, once, monkeypatch):
    monkeypatch.setattr(saved_part, "SMALL_BYTES", 0)
    graph = read(text_of(""), directed=False)
    graph.write(folder / "g.bsp")
    opened = bsp.read(folder / "g.bsp")
    once(shutil.rmtree, folder / "g.bsp")
    assert rows(algorithms.bellman_ford(opened, 1)) == rows(algorithms.bellman_ford(graph, 1))


@pytest.mark.parametrize("indexes", [True, False])
def test_a_summary_is_saved_with_its_indexes_as_asked(folder, indexes):
    bsp.generate("social", 8).summarize("community").write(folder / "s.bsp", indexes=indexes)
    assert bool(bsp.read(folder / "s.bsp").data.indexes.saved) == indexes
