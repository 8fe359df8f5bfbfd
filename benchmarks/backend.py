"""NetworkX's calls with `backend="bsp"`, beside NetworkX alone and beside a bare loop.

Each call is on a graph that bsp has not seen, so its time includes the conversion.
"""

import argparse
from functools import partial

import networkx as nx
import numpy as np
from timing import timed

import bsp
from bsp.networkx.converted import Converted

CALLS = {
    "pagerank": nx.pagerank,
    "core_number": nx.core_number,
    "clustering": nx.clustering,
    "betweenness_centrality, k=8": partial(nx.betweenness_centrality, k=8, seed=1),
    "single_source_dijkstra_path_length": lambda network, backend: (
        nx.single_source_dijkstra_path_length(network, next(iter(network)), backend=backend)
    ),
}


def bare_loop(network):
    for _, row in network.adjacency():
        for _ in row:
            pass


def network_of(scale, seed, name):
    edges = bsp.generate("social", scale=scale, seed=seed).edges.gather()
    network = nx.Graph()
    network.add_weighted_edges_from((name(a), name(b), w) for a, b, w in edges.rows() if a != b)
    return network


def compare(network, title):
    def unseen():
        network.__networkx_cache__.clear()
        return [network]

    loop, _ = timed(bare_loop, 3, unseen)
    converting, _ = timed(lambda given: Converted(given).plain, 3, unseen)
    print(f"| {title} | A bare loop, and the conversion", end="")
    print(f" | {loop:.2g} | {converting:.2g} | {loop / converting:.2f}x |")
    for name, call in CALLS.items():
        theirs, expected = timed(partial(call, backend="networkx"), 3, unseen)
        ours, found = timed(partial(call, backend="bsp"), 3, unseen)
        np.testing.assert_allclose([found[x] for x in expected], list(expected.values()), 1e-6)
        print(f"| {title} | `{name}` | {theirs:.2g} | {ours:.2g} | {theirs / ours:.1f}x |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scales", type=int, nargs="+", default=[12, 17])
    options = parser.parse_args()
    for call in CALLS.values():  # the libraries load at the first call
        for backend in ("networkx", "bsp"):
            call(nx.path_graph(9), backend=backend)
    print("| Graph | Call | NetworkX | bsp | Ratio |\n|---|---|---|---|---|")
    for scale in options.scales:
        compare(network_of(scale, options.seed, int), f"social{scale}")
    compare(network_of(scale, options.seed, "user{}".format), f"social{scale}, strings")
