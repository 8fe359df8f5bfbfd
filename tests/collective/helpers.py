"""Random graphs, and plain answers that share no code with bsp."""

import random
from collections import Counter, defaultdict

import networkx as nx

import bsp

ID_KINDS = {
    "small": lambda n: n,
    "sparse": lambda n: (n * 0x9E3779B97F4A7C15) % 2**64 - 2**63,
    "unsigned": lambda n: (n * 0x9E3779B97F4A7C15) % 2**64,
    "string": lambda n: f"v{n * 7919 % 1009}é",
}


def random_graph(seed, weights=range(1, 9), large=False):
    """A multigraph with loops and isolated vertices: (graph, ids, edges with weights, directed)."""
    rng = random.Random(seed)
    name = list(ID_KINDS.values())[seed % 4]
    ids = [name(n) for n in range(rng.choice([60, 150] if large else [2, 3, 12, 60, 150]))]
    count = rng.choice([2 * len(ids) if large else 1, len(ids), 2 * len(ids), 12 * len(ids)])
    hubs = ids + ids[:2] * (len(ids) // 4)
    edges = [(rng.choice(hubs), rng.choice(hubs), rng.choice(weights)) for _ in range(count)]
    directed = seed // 4 % 2 == 0
    return bsp.from_edges(edges, ids, directed=directed), ids, edges, directed


def arcs(edges, directed):
    return edges if directed else edges + [(b, a, w) for a, b, w in edges if a != b]


def tallies(edges, directed, labels, weighted):
    """Each vertex's votes by label."""
    votes = defaultdict(Counter)
    both = edges + [(b, a, w) for a, b, w in edges] if directed else arcs(edges, False)
    for a, b, weight in both:
        if labels[b] is not None:
            votes[a][labels[b]] += weight if weighted else 1
    return votes


def rows(table):
    return table.gather().rows()


def network(ids, edges, kind=nx.MultiDiGraph):
    oracle = kind()
    oracle.add_nodes_from(ids)
    oracle.add_weighted_edges_from(edges)
    return oracle


def published(path, kind):
    return {int(a): kind(b) for a, b in map(str.split, path.read_text().strip().splitlines())}


def graphalytics(data, kind, name):
    """One of LDBC's validation cases: the graph, the source, the rounds and the answer."""
    folder, number = data / "graphalytics", float if kind in ("PR", "SSSP", "LCC") else int
    directed = "undir" not in name
    if name.startswith("example"):
        graph = bsp.read(folder / "example" / f"{name}.e", directed=directed)
        return graph, 2 - directed, 2, published(folder / "example" / f"{name}-{kind}", number)
    folder /= kind.lower()
    if kind == "SSSP":
        graph = bsp.read(folder / f"{name}-input.e", directed=directed)
    else:  # the undirected ones list both directions
        graph = bsp.read(folder / f"{name}-input", format="adjacency")
    rounds = 5 if kind == "CDLP" else 14 if directed else 26
    return graph, 1, rounds, published(folder / f"{name}-output", number)


def ends(graph):
    return rows(graph.edges.select("source", "target"))
