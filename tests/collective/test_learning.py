"""FastRP against dense matrices, and samples against the rules of PyG's loader."""

from collections import Counter, defaultdict
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import bsp
from bsp.algorithms import fastrp
from bsp.kernels import threads
from tests.collective.test_checkpoints import crashed, restart  # noqa: F401

COUNT = 80
RNG = np.random.default_rng(5)
ENDS = (COUNT * RNG.random((2, 500)) ** [[2], [1.5]]).astype(int)
EDGES = pl.DataFrame({"source": ENDS[0], "target": ENDS[1], "weight": RNG.lognormal(0, 1, 500)})
VECTORS = RNG.random((COUNT, 3), np.float32)


def embedded(graph, *arguments, **options):
    return fastrp(graph, *arguments, **options)["embedding"].to_numpy()


def random_vectors(count, dimensions):
    """With only loops, an embedding points the way of the vertex's own random vector."""
    return np.sign(embedded(bsp.from_edges([(x, x) for x in range(count)]), dimensions))


def test_the_projection_is_sparse_and_even():
    vectors = random_vectors(500, 103)
    for sign, chance in (1, 1 / 6), (-1, 1 / 6), (0, 2 / 3):
        assert abs((vectors == sign).mean() - chance) < 0.01
    assert abs(np.corrcoef(vectors.T) - np.eye(103)).max() < 0.25


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize(("scale", "power"), [(None, 0), (1, -0.5), (1e300, 1)])
def test_fastrp_is_its_formula(directed, scale, power):
    def matrix(values):
        np.add.at(links := np.zeros((COUNT, COUNT)), tuple(ENDS), values)
        return links if directed else links + links.T - np.diag(links.diagonal())

    def divided(rows, by):
        return rows / np.where(by > 0, by, 1)[:, None]

    links, factors = matrix(EDGES["weight"].to_numpy() if scale else 1), [0.5, 0, -2]
    vectors = random_vectors(COUNT, 21) * matrix(1).sum(1).clip(1)[:, None] ** power
    expected = 0
    for factor in factors:
        vectors = divided(links, links.sum(1)) @ vectors
        expected += factor * divided(vectors, np.linalg.norm(vectors, axis=1))
    edges = EDGES.with_columns(pl.col("weight") * (scale or 1))
    graph = bsp.from_edges(edges, range(COUNT), directed=directed)
    options = {"iteration_weights": factors, "normalization": power, "weight": scale and "weight"}
    found = embedded(graph, 21, **options)
    assert found.dtype == np.float32 and np.allclose(found, expected, atol=1e-5)
    assert not np.allclose(embedded(graph, 21, seed=1, **options), found, atol=0.1)


def test_fastrp_resumes(folder, crashed):  # noqa: F811
    graph, kept = bsp.from_edges(EDGES), {"checkpoint": folder / "ck", "checkpoint_every": 1}
    crashed(3, lambda: fastrp(graph, 8, **kept))
    resumed = fastrp(graph, 8, **kept)
    assert resumed.stats["resumed_from"] == 2 and resumed.gather().equals(fastrp(graph, 8).gather())


def test_fastrp_refuses():
    for name, value in [
        ("dimensions", 0),
        ("iteration_weights", [0, 0]),
        ("iteration_weights", [float("nan")]),
        ("iteration_weights", 1),
        ("normalization", 2),
    ]:
        with pytest.raises(bsp.InputError, match=f"{name} must be"):
            fastrp(bsp.from_edges([(1, 2)]), **{name: value})


def featured(names, edges=EDGES, **options):
    ends = {x: [*map(names, edges[x])] for x in ("source", "target")}
    vertices = {"id": [*map(names, range(COUNT))], "number": range(COUNT), "vector": VECTORS}
    return bsp.from_edges(ends, pl.DataFrame(vertices), **options)


@pytest.mark.parametrize(("names", "directed"), [(lambda x: 977 * x - 500, True), (str, False)])
@pytest.mark.parametrize("fanouts", [[3, 2], [-1, 0, 4], [2, -1, 70], []])
def test_a_sample_follows_the_rules(comm, alone, monkeypatch, names, directed, fanouts):
    incoming = defaultdict(Counter)
    for a, b in ENDS.T.tolist():
        for near, far in {(a, b)} if directed else {(a, b), (b, a)}:
            incoming[far][near] += 1
    seeds = [names(x) for x in ([70, 0, 33, 12], [], [5])[comm.rank % 3]]
    options = {"features": ["vector", "number"], "label": "number"}
    lone = featured(names, directed=directed, comm=alone).sample_neighbors(seeds, fanouts, 7)
    monkeypatch.setattr(threads, "PIECE_ITEMS", 8)
    graph = featured(names, EDGES.reverse(), directed=directed)
    batch = graph.sample_neighbors(seeds, fanouts, 7, **options)
    assert np.array_equal(batch.n_id, lone.n_id) and np.array_equal(
        batch.edge_index, lone.edge_index
    )
    numbers, ids = batch.y, batch.n_id.tolist()
    assert ids[: batch.batch_size] == seeds and ids == [*map(names, numbers)]
    assert len(set(ids)) == len(ids) and batch.edge_index.dtype == np.int64
    assert batch.x.dtype == np.float32 and np.array_equal(batch.x, np.c_[VECTORS[numbers], numbers])
    nodes, edges = (
        np.cumsum([0, *batch.num_sampled_nodes]),
        np.cumsum([0, *batch.num_sampled_edges]),
    )
    assert (nodes[-1], edges[-1], len(nodes)) == (
        len(ids),
        batch.edge_index.shape[1],
        len(edges) + 1,
    )
    for hop, most in enumerate(fanouts):
        sources, targets = batch.edge_index[:, edges[hop] : edges[hop + 1]]
        drawers = range(nodes[hop], nodes[hop + 1])
        assert set(targets) <= set(drawers)
        new = [x for x in dict.fromkeys(sources) if x >= nodes[hop + 1]]
        assert new == [*range(nodes[hop + 1], nodes[hop + 2])]
        for place in drawers:
            drawn, every = Counter(numbers[sources[targets == place]]), incoming[numbers[place]]
            assert drawn <= every
            assert drawn.total() == (every.total() if most < 0 else min(most, every.total()))


def test_every_set_of_neighbours_is_as_likely():
    hubs = np.arange(10, 6010)
    graph = bsp.from_edges({"source": np.tile(range(6), len(hubs)), "target": hubs.repeat(6)})
    batch, other = (graph.sample_neighbors(hubs, [3], seed) for seed in (0, 1))
    drawn = np.sort(batch.n_id[batch.edge_index[0]].reshape(-1, 3))
    counts = Counter(map(tuple, drawn.tolist()))
    assert all(abs(counts[x] - 300) < 75 for x in combinations(range(6), 3))
    assert not np.array_equal(other.n_id[other.edge_index], batch.n_id[batch.edge_index])


def test_features_of_every_kind():
    vertices = {"id": [1, 2], "flag": [True, None], "list": [None, [1, 2]], "name": ["a", "b"]}
    vertices = pl.DataFrame(vertices | {"ragged": [[1], [1, 2]], "class": [4, None]})
    graph = bsp.from_edges([(2, 1)], vertices)
    batch = graph.sample_neighbors(1, [1], features=["flag", "list"], label="name")
    assert np.array_equal(batch.x, [[1, np.nan, np.nan], [np.nan, 1, 2]], equal_nan=True)
    assert batch.y.tolist() == ["a", "b"]
    assert graph.sample_neighbors(np.array([1]), [], label="class").y.dtype == np.float64
    for seeds, options, message in [
        ([1], {"features": "name"}, "'name' holds String, not numbers"),
        ([1], {"features": "ragged"}, "has lists of 1 to 2 numbers"),
        ([1], {"label": "clas"}, "Did you mean 'class'"),
        ([1], {"fanouts": [-2]}, "fanouts must be"),
        ([1], {"fanouts": 5}, "fanouts must be"),
        ([1, 3], {}, "no vertex has the id 3"),
        ([1.5], {}, "no vertex has the id 1.5"),
        ([2, 1, 2], {}, "2 comes twice"),
        (np.array([True, False]), {}, "seeds must be ids"),
    ]:
        with pytest.raises(bsp.InputError, match=message):
            graph.sample_neighbors(seeds, **{"fanouts": [1]} | options)


def test_one_rank_alone_may_be_wrong(comm):
    graph = bsp.from_edges([(f"v{x}", f"v{x + 1}") for x in range(200)])
    for missing in "a", "v10x", "z":
        with pytest.raises(bsp.InputError, match=f"no vertex has the id '{missing}'"):
            graph.sample_neighbors(["v1" if comm.rank else missing], [1])
    if comm.size > 1:
        with pytest.raises(bsp.InputError, match="every rank must give the same fanouts"):
            graph.sample_neighbors(["v1"], [1] * comm.rank)
    empty = bsp.from_edges([(5, 5)], where="id < 0").sample_neighbors([], [2], features="id")
    assert (empty.edge_index.shape, empty.x.shape) == ((2, 0), (0, 1))
