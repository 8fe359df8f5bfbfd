"""Random graphs, and plain answers that share no code with bsp."""

import random
from collections import Counter, defaultdict

import bsp

ID_KINDS = {
    "small": lambda n: n,
    "sparse": lambda n: (n * 0x9E3779B97F4A7C15) % 2**64 - 2**63,
    "unsigned": lambda n: (n * 0x9E3779B97F4A7C15) % 2**64,
    "string": lambda n: f"v{n * 7919 % 1009}é",
}


def random_graph(seed, weights=range(1, 9)):
    """A multigraph with loops and isolated vertices: (graph, ids, edges with weights, directed)."""
    rng = random.Random(seed)
    name = list(ID_KINDS.values())[seed % 4]
    ids = [name(n) for n in range(rng.choice([2, 3, 12, 60, 150]))]
    count = rng.choice([1, len(ids), 2 * len(ids), 12 * len(ids)])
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
