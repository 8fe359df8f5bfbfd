"""Random walks, against the exact chances of their steps."""

import gzip
import json
import sys
from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest

import bsp
from bsp.algorithms import walks
from bsp.kernels import threads
from tests.collective.test_checkpoints import crashed, restart  # noqa: F401

# A hub, triangles, a leaf, a loop, parallel edges, an edge of weight 0, and 9 with only that edge.
EDGES = [(1, 2, 1.0), (1, 3, 2.5), (2, 3, 0.5), (3, 4, 4.0), (4, 1, 1.0), (1, 2, 3.0), (4, 4, 2.0)]
EDGES += [
    (1, 5, 0.25),
    (6, 1, 1.5),
    (2, 6, 1.0),
    (3, 1, 0.7),
    (9, 3, 0.0),
    (4, 2, 0.0),
    (3, 2, 1.0),
]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(sys.modules["bsp.algorithms.walks"], "BLOCK_STEPS", 300)


def random_edges(names=int):
    rng = np.random.default_rng(1)
    ends = (60 * rng.random((2, 300)) ** 2).astype(int) * 1009 - 3000
    return [
        (names(a), names(b), w) for a, b, w in zip(*ends, rng.lognormal(0, 2, 300), strict=True)
    ]


def chances(directed, is_weighted, p, q):
    """Of the next vertex, given the one before, which may be None, and the present one."""
    rows = defaultdict(Counter)
    for a, b, weight in EDGES:
        for near, far in {(a, b)} if directed else {(a, b), (b, a)}:
            rows[near][far] += weight if is_weighted else 1

    def of(before, here):
        masses = {
            x: mass / (1 if before is None else p if x == before else 1 if x in rows[before] else q)
            for x, mass in rows[here].items()
            if mass
        }
        return {x: mass / sum(masses.values()) for x, mass in masses.items()} or {None: 1}

    return of


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("weight", [False, "weight"])
@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.5, 2), (4, 0.25), (0.02, 1), (1e9, 1e8)])
def test_each_step_has_its_exact_chance(monkeypatch, directed, weight, p, q):
    monkeypatch.setattr(sys.modules["bsp.algorithms.walks"], "BLOCK_STEPS", 1 << 24)
    graph = bsp.from_edges(EDGES, directed=directed)
    found = walks(graph, 4, 6000, p=p, q=q, weight=weight, seed=3).gather()
    paths = found.select(
        pl.col("walk").list.get(x, null_on_oob=True).alias(f"{x}") for x in range(4)
    )
    paths.insert_column(0, pl.Series("none", [None] * len(paths), pl.Int64))
    steps = pl.concat(
        paths[:, x : x + 3].select(a=pl.nth(0), b=pl.nth(1), c=pl.nth(2)) for x in range(3)
    )
    seen, exact = defaultdict(Counter), chances(directed, weight, p, q)
    for before, here, then, count in steps.drop_nulls("b").group_by("a", "b", "c").len().rows():
        seen[before, here][then] = count
    assert len(seen) > 15
    for state, counts in seen.items():
        expected, total = exact(*state), counts.total()
        assert counts.keys() <= expected.keys(), state
        for vertex, chance in expected.items():
            spread = (total * chance * (1 - chance)) ** 0.5
            assert abs(counts[vertex] - total * chance) <= 4.5 * spread + (chance > 1e-6), state


@pytest.mark.parametrize(
    ("names", "directed", "options"),
    [
        (int, True, {}),
        (str, False, {"p": 0.1, "q": 3}),
        (int, False, {"weight": "weight", "q": 9}),
    ],
)
def test_a_seed_gives_one_answer(alone, monkeypatch, names, directed, options):
    edges = random_edges(names)
    expected = walks(bsp.from_edges(edges, directed=directed, comm=alone), 6, 2, **options).gather()
    ids = sorted({x for edge in edges for x in edge[:2]})
    assert expected["id"].to_list() == expected["walk"].list.first().to_list() == 2 * ids
    monkeypatch.setattr(sys.modules["bsp.algorithms.walks"], "BLOCK_STEPS", 20_000)
    monkeypatch.setattr(threads, "PIECE_ITEMS", 64)
    graph = bsp.from_edges(edges[::-1], directed=directed, partition="range")
    assert walks(graph, 6, 2, **options).gather().equals(expected)
    assert walks(graph, 6, 1, **options).gather().equals(expected.head(len(ids)))
    assert not walks(graph, 6, 2, seed=1, **options).gather().equals(expected)


@pytest.mark.parametrize("names", [int, lambda x: f'é"{x},'])
def test_every_form_holds_the_same_walks(folder, small_blocks, names):
    graph = bsp.from_edges(random_edges(names))
    result = walks(graph, 7, 3)
    expected = result.gather()
    lines = "".join(" ".join(map(str, walk)) + "\n" for walk in expected["walk"])
    for name in "w.txt", "w.txt.gz", "parts.txt/", "w.parquet", "parts.parquet/", "w.csv":
        result.write(f"{folder}/{name}")
    assert (folder / "w.txt").read_text() == lines
    assert gzip.decompress((folder / "w.txt.gz").read_bytes()).decode() == lines
    parts = sorted((folder / "parts.txt").iterdir())
    assert len(parts) > 3 and "".join(part.read_text() for part in parts) == lines
    for name in "w.parquet", "parts.parquet":
        assert pl.read_parquet(folder / name).equals(expected)
    assert [*map(json.loads, pl.read_csv(folder / "w.csv")["walk"])] == expected["walk"].to_list()
    assert len(result) == len(expected) and result.head(50).equals(expected.head(50))
    is_long = pl.col("walk").list.len() == 7
    assert result.filter(is_long).gather().equals(expected.filter(is_long))


def test_integers_of_every_size_are_spelled(folder):
    ids = sorted({s * (10**x - y) for s in (1, -1) for x in range(19) for y in (0, 1)})
    ids = [-(2**63), *ids, 2**63 - 1]
    walks(bsp.from_edges([(x, x) for x in ids]), 2).write(folder / "w.txt")
    assert (folder / "w.txt").read_text() == "".join(f"{x} {x}\n" for x in ids)


@pytest.mark.parametrize("name", ["New York", "a\tb", "a\u00a0b", "a\x1fb"])
def test_an_id_is_never_split_into_words(folder, name):
    result = walks(bsp.from_edges([("Oslo", name)]))
    with pytest.raises(bsp.InputError, match="cannot hold the id '(New|a).*write .parquet"):
        result.write(folder / "w.txt")
    assert not [*folder.iterdir()] and result.to_dict()["Oslo"] == ["Oslo", name]


def test_more_walks_than_fit_can_be_looked_at(monkeypatch):
    monkeypatch.setenv("BSP_FREE_BYTES", str(1 << 26))
    result = walks(bsp.from_edges([(1, 2), (2, 1)]), 100, 1_000_000)
    assert result.head(2)["walk"].to_list() == [[1, 2] * 50, [2, 1] * 50]
    assert len(walks(bsp.from_edges([(1, 2)]), 50_000, 200).gather()) == 400  # they end early
    for call in result.gather, lambda: result["walk"]:
        with pytest.raises(bsp.InputError, match="needs at least"):
            call()


def test_a_job_keeps_its_finished_blocks(folder, once, small_blocks, monkeypatch, crashed):  # noqa: F811
    graph, kept = bsp.from_edges(random_edges()), {"checkpoint": folder / "ck"}
    expected = walks(graph, 9, 7).gather()
    crashed(3, lambda: walks(graph, 9, 7, checkpoint_every=1, **kept))
    resumed = walks(graph, 9, 7, **kept)
    assert resumed.stats["resumed_from"] == 2
    first, second = (next(folder.glob(f"ck/blocks-*/{x}.part")) for x in ("0-33", "99-132"))
    assert len(expected) % 33  # so the last block is short
    once(first.unlink)
    once(second.write_bytes, second.read_bytes()[:-1] + b"x")
    program, taken = sys.modules["bsp.algorithms.walks"].Walks, []
    walk = program._walk
    monkeypatch.setattr(program, "_walk", lambda self, x: taken.append(len(x)) or walk(self, x))
    assert resumed.gather().equals(expected)
    assert graph.data.comm.total(sum(taken)) == 2 * 33


def test_the_smallest_graphs(folder):
    loop, empty = bsp.from_edges([(5, 5)]), bsp.from_edges([(5, 5)], where="id < 0")
    assert walks(loop, 3, q=2).to_dict() == {5: [5, 5, 5]} and walks(loop, 1).to_dict() == {5: [5]}
    assert walks(bsp.from_edges([(2**63, 1)])).to_dict() == {1: [1], 2**63: [2**63, 1]}
    result = walks(empty, p=2, checkpoint=folder / "ck")
    result.write(folder / "w.txt")
    result.write(folder / "w.parquet")
    assert (folder / "w.txt").read_text() == "" and pl.read_parquet(folder / "w.parquet").is_empty()


def test_mistakes():
    graph = bsp.from_edges([(1, 2, -1)])
    for options, message in [
        ({"length": 0}, "length must be a whole number from 1 to 100,000"),
        ({"per_vertex": 1.5}, "per_vertex must be"),
        ({"p": 0}, "p must be from"),
        ({"q": float("nan")}, "q must be from"),
        ({"weight": "weight"}, "no negative weights"),
    ]:
        with pytest.raises(bsp.InputError, match=message):
            walks(graph, **options)
    for call in walks(graph, 3, 2).to_dict, lambda: graph.join(walks(graph)):
        with pytest.raises(bsp.InputError, match="needs a row for each vertex"):
            call()
