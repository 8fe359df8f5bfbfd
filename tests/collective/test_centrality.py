"""Eigenvector, Katz, HITS, closeness, harmonic, eccentricity and betweenness, beside NetworkX."""

import math
import shutil

import networkx as nx
import numpy as np
import pytest

import bsp
from bsp import algorithms
from bsp.engine.primitives import many_searches
from tests.collective.helpers import network, random_graph, rows
from tests.collective.test_checkpoints import crashed, restart  # noqa: F401

SEEDS = [0, 1, 3, 4, 6, 7]
ALL = [
    "eigenvector",
    "katz",
    "hits",
    "closeness",
    "harmonic",
    "eccentricity",
    "betweenness",
    "edge_betweenness",
]


def case(seed, **options):
    graph, ids, edges, directed = random_graph(seed, **options)
    return graph, ids, network(ids, edges, nx.MultiDiGraph if directed else nx.MultiGraph)


def summed(oracle, weight):
    """Without parallel edges."""
    simple = nx.create_empty_copy(nx.DiGraph(oracle) if oracle.is_directed() else nx.Graph(oracle))
    for a, b, w in oracle.edges(data="weight"):
        before = simple.get_edge_data(a, b, {"weight": 0})["weight"]
        simple.add_edge(a, b, weight=before + (w if weight else 1))
    return simple


def of(oracle):
    return bsp.from_edges(list(oracle.edges), list(oracle), directed=oracle.is_directed())


@pytest.mark.parametrize("seed", SEEDS)
def test_the_rounds_are_those_of_networkx(seed):
    (graph, ids, oracle), weight = case(seed), "weight" if seed % 2 else None
    simple, tolerance = summed(oracle, weight), 1e-3 * len(ids)
    given = {"weight": weight, "accelerate": False, "tolerance": tolerance}
    found = algorithms.eigenvector(graph, **given)
    expected = nx.eigenvector_centrality(simple, found.supersteps, 1e-3, weight="weight")
    assert found.to_dict() == pytest.approx(expected)
    with pytest.raises(nx.PowerIterationFailedConvergence):
        nx.eigenvector_centrality(simple, found.supersteps - 1, 1e-3, weight="weight")
    assert not algorithms.eigenvector(graph, **given, max_iterations=found.supersteps - 1).converged
    found = algorithms.katz(graph, alpha=0.002, beta=2, **given)
    expected = nx.katz_centrality(simple, 0.002, 2, found.supersteps, 1e-3, weight="weight")
    assert found.to_dict() == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_the_leading_vectors_in_any_unit(directed, unit):
    rng = np.random.default_rng(1)
    ends = [(i, (i + 1) % 40) for i in range(40)] + rng.integers(0, 40, (30, 2)).tolist()
    edges = [(a, b, w) for (a, b), w in zip(ends, rng.random(70) + 0.5, strict=True)]
    graph = bsp.from_edges([(a, b, w * unit) for a, b, w in edges], directed=directed)
    oracle = network(range(40), edges, nx.MultiDiGraph if directed else nx.MultiGraph)
    expected = nx.eigenvector_centrality_numpy(summed(oracle, True), "weight")
    assert algorithms.eigenvector(graph, weight=True).to_dict() == pytest.approx(expected, abs=1e-7)
    found = algorithms.hits(graph, weight=True)
    for name, expected in zip(("hub", "authority"), nx.hits(oracle), strict=True):
        assert found[name].to_list() == pytest.approx([*expected.values()], abs=1e-7)


def test_a_text_file_holds_both_hubs_and_authorities(folder):
    algorithms.hits(bsp.from_edges([(1, 2)])).write(folder / "found.txt")
    assert (folder / "found.txt").read_text() == "1 1.0 0.0\n2 0.0 1.0\n"


def test_a_long_path_takes_few_rounds_and_twins_score_alike():
    found = algorithms.eigenvector(of(nx.disjoint_union(nx.path_graph(99), nx.path_graph(99))))
    wave = [math.sin(math.pi * i / 100) / 10 for i in range(1, 100)]
    assert found["score"].to_list() == pytest.approx(2 * wave, abs=1e-6)
    assert found.supersteps < 1000  # a power iteration takes over 5,000


def test_columns_to_start_from_and_to_scale_beta():
    oracle, column = nx.path_graph(4), {0: 1.0, 1: 0.0, 2: 3.0, 3: 0.5}
    graph = of(oracle).join(x=column).map_vertices(y="x - 1")
    found = algorithms.katz(graph, personalization="y", initial="x", tolerance=0.4).to_dict()
    bases = {vertex: x - 1 for vertex, x in column.items()}
    assert found == pytest.approx(nx.katz_centrality(oracle, beta=bases, nstart=column, tol=0.1))
    found = algorithms.eigenvector(graph, initial="x", accelerate=False, tolerance=0.4).to_dict()
    assert found == pytest.approx(nx.eigenvector_centrality(oracle, nstart=column, tol=0.1))
    with pytest.raises(bsp.InputError, match="from 0 up"):
        algorithms.eigenvector(graph, initial="y")


@pytest.mark.parametrize(("alpha", "accelerate"), [(30, True), (0.26, True), (0.26, False)])
def test_katz_says_how_small_alpha_must_be(alpha, accelerate):
    graph = of(nx.complete_graph(5))
    with pytest.raises(bsp.InputError, match=r"alpha.* must be below about 0\.25"):
        algorithms.katz(graph, alpha=alpha, accelerate=accelerate, max_iterations=40)


def test_katz_takes_few_rounds_near_its_limit():
    club = nx.karate_club_graph()
    expected = nx.katz_centrality_numpy(club, 0.148)  # the limit is 0.1487
    for initial in None, "id":
        found = algorithms.katz(of(club), alpha=0.148, initial=initial, max_iterations=30)
        assert found.converged and found.to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("weight", [None, "weight"])
def test_by_distances(seed, weight):
    graph, ids, oracle = case(seed, weights=[0, 0.1, 0.7, 2, 30])
    is_improved = seed % 3 > 0
    found = algorithms.closeness(graph, weight=weight, wf_improved=is_improved).to_dict()
    assert found == pytest.approx(nx.closeness_centrality(oracle, None, weight, is_improved))
    found = algorithms.harmonic(graph, weight=weight, source=ids[::2]).to_dict()
    assert found == pytest.approx(nx.harmonic_centrality(oracle, None, weight, ids[::2]))
    for vertex, *found in rows(algorithms.eccentricity(graph, weight=weight)):
        far = nx.shortest_path_length(oracle, vertex, weight=weight).values()
        assert found == pytest.approx([max(far), len(far) - 1, sum(far)])


def test_more_sources_than_lanes():
    cube = [(v, v | 1 << i) for v in range(2048) for i in range(11) if not v >> i & 1]
    found = algorithms.eccentricity(bsp.from_edges(cube, directed=False))
    assert {row[1:] for row in rows(found)} == {(11, 2047, 11 * 1024)}


@pytest.mark.parametrize("name", ["closeness", "harmonic"])
def test_an_estimate_says_so_and_keeps_its_error(name, monkeypatch):
    monkeypatch.setattr("bsp.algorithms._distances.EXACT_VERTICES", 100)
    graph, algorithm = bsp.generate("social", 10), getattr(algorithms, name)
    exact = algorithm(graph, exact=True)
    assert "estimate" not in repr(exact) and "standard error of 9.2%" in repr(algorithm(graph))
    is_reached, errors = exact["score"] > 0, []
    for seed in range(8):
        found = algorithm(graph, registers=256, seed=seed)
        errors += (found["score"] / exact["score"] - 1).filter(is_reached).to_list()
        assert found["score"].filter(~is_reached).sum() == 0
    assert 0.01 < np.sqrt(np.mean(np.square(errors))) < 1.5 * found.stats["standard_error"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("weight", [None, "weight"])
def test_betweenness(seed, weight):
    (graph, ids, oracle), normalized = case(seed, weights=[0.1, 0.2, 0.3, 1, 2]), seed % 2 == 0
    if weight:
        expected = nx.betweenness_centrality(oracle, normalized=normalized, weight=weight)
        found = algorithms.betweenness(graph, weight=weight, normalized=normalized)
        assert found.to_dict() == pytest.approx(expected)
    expected = nx.edge_betweenness_centrality(oracle, normalized=normalized, weight=weight)
    found = rows(algorithms.edge_betweenness(graph, weight=weight, normalized=normalized))

    def listed(edges):
        ends = tuple if graph.directed else sorted
        return sorted((*ends(map(ids.index, edge[:2])), edge[2]) for edge in edges)

    assert np.allclose(listed(found), listed((a, b, x) for (a, b, _), x in expected.items()))


def test_betweenness_takes_the_graphs_weight_only_if_told_to():
    graph = bsp.from_edges({"source": [1, 2, 1], "target": [2, 3, 3], "km": [1, 1, 5]}, weight="km")
    assert [algorithms.betweenness(graph, weight=x).to_dict()[2] for x in (None, True)] == [0, 1]


def test_edges_from_some_sources():
    oracle = nx.karate_club_graph()
    expected = nx.edge_betweenness_centrality_subset(oracle, [0, 9, 33], list(oracle))
    found = algorithms.edge_betweenness(graph := of(oracle), source=[0, 9, 33])
    assert found.to_dict() == pytest.approx(expected)
    exact, sampled = (algorithms.edge_betweenness(graph, samples=n) for n in (34, 17))
    assert sampled["betweenness"].sum() == pytest.approx(exact["betweenness"].sum(), rel=0.1)
    assert "an estimate from 17 random sources" in repr(sampled)


def test_more_paths_than_a_double_holds(alone):
    """Each of 1,000 stages has 4 ways."""
    ways = [(5 * i, 5 * i + j) for i in range(1000) for j in range(1, 5)]
    edges = [*ways, *((b, a + 5) for a, b in ways)]
    found = algorithms.edge_betweenness(bsp.from_edges(edges, comm=alone), source=0).to_dict()
    assert found == pytest.approx(
        {(a, b): (a % 5 == 0) + (5000 - a // 5 * 5 - 4) / 4 for a, b in edges}
    )


@pytest.mark.parametrize(
    ("name", "lengths", "options", "message"),
    [
        ("betweenness", [0, 1], {}, "length of 0"),
        ("edge_betweenness", [1e-30, 1], {}, "too small"),
        ("closeness", [1e308, 1], {}, "scale the weights down"),
        ("harmonic", [-1, 1], {}, "negative"),
        ("closeness", [1, 1], {"registers": 64}, "excludes a weight"),
        ("closeness", [1, 1], {"registers": 100}, "a power of two"),
        ("closeness", [1, 1], {"exact": "no"}, "exact must be True or False"),
        ("betweenness", [1, 1], {"seed": None}, "seed must be a whole number"),
        ("katz", [1, 1], {"alpha": "0.1"}, "alpha must be a number"),
    ],
)
def test_refusals(name, lengths, options, message):
    graph = bsp.from_edges([(1, 2, float(lengths[0])), (2, 3, float(lengths[1]))], directed=False)
    with pytest.raises(bsp.InputError, match=message):
        getattr(algorithms, name)(graph, weight=True, **options)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("size", [0, 1])
def test_without_edges(name, size):
    graph = bsp.from_edges([(1, 2, 1.0)], directed=False).subgraph(vertices=f"id <= {size}")
    score = float(name in ("eigenvector", "katz"))
    for options in {"weight": True}, {"registers": 16} if name == "closeness" else {}:
        found = getattr(algorithms, name)(graph, **options)
        assert [row[1] for row in rows(found)] == [score] * size * (name != "edge_betweenness")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {"weight": True}) for name in ALL if name != "katz"),
        ("harmonic", {"registers": 16}),
        ("katz", {"alpha": 0.01}),
    ],
)
def test_resuming(name, options, folder, crashed, monkeypatch):  # noqa: F811
    monkeypatch.setattr(many_searches, "LEAST_PIECES", 2)
    monkeypatch.setattr(many_searches, "STEP_COST", 1)
    graph, algorithm = random_graph(20, large=True)[0], getattr(algorithms, name)
    crashed(3, lambda: algorithm(graph, checkpoint=folder, checkpoint_every=2, **options))
    again = algorithm(graph, checkpoint=folder, **options)
    assert again.stats["resumed_from"] == 2 and rows(again) == rows(algorithm(graph, **options))


def test_edges_resume_on_other_ranks(folder, crashed, alone, comm, monkeypatch):  # noqa: F811
    monkeypatch.setattr(many_searches, "STEP_COST", 1)
    monkeypatch.setattr(many_searches, "LEAST_PIECES", 2)
    graph, ids, edges, directed = random_graph(20, large=True)
    crashed(
        3, lambda: algorithms.edge_betweenness(graph, checkpoint=folder / "ck", checkpoint_every=2)
    )
    shutil.copytree(folder / "ck", own := folder / f"own-{comm.rank}")
    lonely = bsp.from_edges(edges[::-1], ids, directed=directed, comm=alone)
    again, whole = (
        algorithms.edge_betweenness(lonely, checkpoint=own),
        algorithms.edge_betweenness(graph),
    )
    assert again.stats["resumed_from"] == 2
    assert again["betweenness"].to_list() == pytest.approx(whole["betweenness"].to_list())
