"""Each function of the NetworkX backend against NetworkX itself, on random graphs of each kind."""

import copy
import math
import pickle
import random
import sys
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction

import networkx as nx
import pytest

from bsp import networkx as backend
from bsp.networkx.dispatch import ANSWERS
from tests.processes import BSP, run

KINDS = nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph
NAMES = [-1, -2, "a", (1, 2), 2.5, frozenset("x"), 7, "7", 10**30, 0, b"z", 3]  # two share a hash
RANDOM = "louvain_communities", "leiden_communities", "leiden_partitions", "asyn_lpa_communities"
# NetworkX promises no order among these.
UNORDERED = "strongly_connected_components", "attracting_components", "bridges"


def network(seed):
    """Every other has loops. Its weights are distinct powers of 2, so no two paths tie."""
    draw, kind = random.Random(seed), KINDS[seed % 4]
    nodes = draw.sample(NAMES, draw.choice([7, 11]))
    G = kind(name="made")
    G.add_nodes_from(nodes, colour="red")
    for power in draw.sample(range(40), draw.choice([8, 30])):
        ends = draw.choices(nodes, k=2) if seed & 4 else draw.sample(nodes, 2)
        if seed % 3 == 2:  # no cycle, if it is directed and has no loop
            ends.sort(key=nodes.index)
        G.add_edge(*ends, weight=2**power if seed & 8 else 2.0 ** (power - 39))
    return G


def arguments(name, G, draw):
    nodes = list(G)
    choices = {
        "source": nodes,
        "target": nodes,
        "n": nodes,
        "sources": [nodes[1:4]],
        "cutoff": [None, 0.25, 2],
        "weight": ["weight", None] if "katz" not in name else [None],
        "distance": [2] if "descendants" in name else [None, "weight"],
        "k": [None, 3] if "corona" not in name else [1, 2],
        "seed": [5],
        "normalized": [True, False],
        "personalization": [None, {nodes[0]: 2, nodes[3]: 1}],
        "communities": [[set(nodes[:3]), set(nodes[3:])]],
        "resolution": [1, 0.5],
        "ebunch": [[(nodes[3], nodes[0]), (nodes[1], nodes[2]), (nodes[3], nodes[0])]],
        "nodes": [nodes[::2]] if "projected" in name else [None, nodes[:3]],
        "root": [None, nodes[0]],
        "method": ["dijkstra", "bellman-ford"],
        "wf_improved": [True, False],
        "ratio": [True, False],
        "jaccard": [True, False],
    }
    answer = ANSWERS[name]
    given = {x: draw.choice(choices[x]) for x in answer.honoured if x in choices}
    for end in ("source", "target"):
        if end in given and answer.signature.parameters[end].default is None:
            given[end] = draw.choice([None, given[end]])
    return given


def plain(value):
    if isinstance(value, nx.Graph):
        edges = {frozenset(x[:2]): x[2] for x in value.edges(data=True)}
        return [type(value), value.graph, dict(value.nodes(data=True)), edges]
    return [plain(x) for x in value] if isinstance(value, Iterator | tuple | list) else value


def is_close(ours, theirs):
    if isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(is_close(ours[x], theirs[x]) for x in theirs)
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(is_close, ours, theirs))
    if isinstance(theirs, float):
        return ours == pytest.approx(theirs, rel=1e-9, abs=1e-8, nan_ok=True)
    return ours == theirs and (type(ours) is type(theirs) or theirs == 0)


def outcome(function, G, given, backend):
    try:
        return plain(function(G, **given, backend=backend))
    except (nx.NetworkXException, ZeroDivisionError, ValueError) as error:
        return type(error)


def lengths(G, paths):
    """Where paths by hops may tie, each stands for its ends and its length."""
    if isinstance(paths, dict):
        return {node: lengths(G, path) for node, path in paths.items()}
    if isinstance(paths, list) and paths and all(plain(x) in map(plain, G) for x in paths):
        return [paths[0], len(paths), paths[-1]]
    return [lengths(G, x) for x in paths] if isinstance(paths, list) else paths


def function_of(name):
    """With the checks that NetworkX makes before it dispatches."""
    homes = nx, nx.community, nx.bipartite
    return next(getattr(home, name) for home in homes if hasattr(home, name))


@pytest.mark.parametrize("name", sorted(ANSWERS.keys() - RANDOM))
def test_the_same_as_networkx(name):
    compared = 0
    for seed in range(16):
        G, draw = network(seed), random.Random(f"{name}{seed}")
        if "projected" in name:
            side = set(list(G)[::2])
            G.remove_edges_from([x for x in G.edges if (x[0] in side) == (x[1] in side)])
        if name == "hits":  # so that one singular value leads
            nx.set_edge_attributes(G, 1, "weight")
            nx.add_star(G, G)
        given = arguments(name, G, draw)
        theirs = outcome(function_of(name), G, given, "networkx")
        try:
            ours = outcome(function_of(name), G, given, "bsp")
        except NotImplementedError:
            continue
        if ANSWERS[name].ours.__module__.endswith("paths") and given.get("weight") is None:
            ours, theirs = lengths(G, ours), lengths(G, theirs)
        if name in UNORDERED and isinstance(theirs, list):
            ours, theirs = (Counter(frozenset(map(repr, y)) for y in x) for x in (ours, theirs))
        if name == "topological_generations" and isinstance(theirs, list):
            ours, theirs = ([sorted(map(repr, level)) for level in x] for x in (ours, theirs))
        if name == "topological_sort" and isinstance(theirs, list):
            assert all(ours.index(plain(a)) < ours.index(plain(b)) for a, b in G.edges())
            ours, theirs = (sorted(map(repr, x)) for x in (ours, theirs))
        assert is_close(ours, theirs), (seed, given, ours, theirs)
        compared += not isinstance(theirs, type)
    assert compared


@pytest.mark.parametrize("name", RANDOM)
def test_communities(name):
    G = nx.relabel_nodes(nx.ring_of_cliques(4, 6), str)
    found = list(function_of(name)(G, seed=1, backend="bsp"))
    found = found[-1] if name == "leiden_partitions" else found
    assert found == [set(map(str, range(start, start + 6))) for start in range(0, 24, 6)]


def test_strong_components_come_before_those_that_reach_them():
    G = nx.gnm_random_graph(60, 90, seed=1, directed=True)
    found = nx.strongly_connected_components(G, backend="bsp")
    place = {node: number for number, nodes in enumerate(found) for node in nodes}
    assert all(place[a] >= place[b] for a, b in G.edges) and len(set(place.values())) < 60


def test_every_change_is_seen():
    def distance(G):
        return nx.dijkstra_path_length(G, 0, 3, backend="bsp")

    G = nx.path_graph(4)
    view = G.subgraph(range(4))
    assert distance(G) == distance(view) == 3
    G[0][1]["weight"] = 2.5  # behind NetworkX's back
    assert distance(G) == distance(view) == 4.5
    G.add_edge(0, 3)
    assert distance(G) == distance(view) == 1
    for twin in (copy.deepcopy(G), pickle.loads(pickle.dumps(G))):
        assert distance(twin) == 1
        twin.remove_edge(0, 3)
        assert (distance(twin), distance(G)) == (4.5, 1)


def test_a_view_of_some_parallel_edges():
    G = nx.MultiGraph([(0, 1), (0, 1), (1, 2), (0, 2), (2, 3)])
    assert nx.is_tree(G.edge_subgraph([(0, 1, 1), (1, 2, 0)]), backend="bsp")
    assert not nx.is_tree(G.edge_subgraph([(0, 1, 0), (0, 1, 1), (1, 2, 0)]), backend="bsp")


@pytest.mark.parametrize("weight", [Fraction(1, 3), None, "2", math.nan, math.inf, -1, 2**53])
def test_weights_that_would_differ_are_declined(weight):
    G = nx.DiGraph([(0, 1, {"weight": weight})])
    with pytest.raises(NotImplementedError):
        nx.single_source_dijkstra_path_length(G, 0, backend="bsp")


def test_what_it_can_and_should_run():
    small, large = nx.path_graph(5), nx.path_graph(100_000, nx.DiGraph)
    assert backend.can_run("pagerank", (small,), {"alpha": 0.5, "nstart": None}) is True
    assert "nstart" in backend.can_run("pagerank", (small,), {"nstart": {0: 1}})
    assert "function" in backend.can_run("dijkstra_path", (small, 0, 1, max), {})
    assert "directed" in backend.can_run("clustering", (large,), {})
    assert backend.should_run("pagerank", (large,), {}) is True
    assert "small" in backend.should_run("pagerank", (small,), {})
    assert "conversion" in backend.should_run("descendants", (large, 0), {})
    search = "single_source_bellman_ford"
    assert backend.should_run(search, (large, 0), {}) is True
    assert "reaches little" in backend.should_run(search, (large, 99_990), {})


SCRIPT = """
import sys, networkx as nx
assert "bsp" not in sys.modules
assert nx.betweenness_centrality(nx.path_graph(3))[1] == 1 and "polars" not in sys.modules
assert nx.betweenness_centrality(nx.star_graph(2000))[0] == 1 and "polars" in sys.modules
"""


def test_existing_code_loads_bsp_only_where_it_pays():
    done = run(sys.executable, "-P", "-c", SCRIPT, env={"NETWORKX_BACKEND_PRIORITY": "bsp"})
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.slow
def test_each_rank_of_a_job_has_its_own_graph(tmp_path):
    (tmp_path / "own.py").write_text(
        "import networkx as nx\n"
        "from bsp.partition.runtime.world import communicator\n"
        "if not communicator().rank:\n"
        "    print(nx.diameter(nx.cycle_graph(8), backend='bsp'))\n"
    )
    done = run(*BSP, "launch", "-n", 2, "--checkpoint", "kept", "own.py", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "4\n") and not list(tmp_path.glob("kept/run-*"))
