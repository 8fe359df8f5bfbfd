"""Spanning forests and bridges."""

import numpy as np
from cases import Case, Library, Peer

algorithms, csgraph = Library("bsp.algorithms"), Library("scipy.sparse.csgraph")
sparse, rustworkx = Library("scipy.sparse"), Library("rustworkx")
forests, topology = Library("networkit.graph"), Library("graph_tool.topology")
INPUTS = [("authors", 15), ("social", 17), ("road", 19)]


def networkit_forest(nk_weighted):
    (found := forests.KruskalMSF(nk_weighted)).run()
    return found


def graph_tool_forest(gt):
    return gt.ep.weight.a[topology.min_spanning_tree(gt, gt.ep.weight).a > 0].sum()


def same_edges(ours, theirs):
    return ours.gather().rows() == sorted(map(tuple, np.sort(np.reshape(theirs, (-1, 2))).tolist()))


CASES = [
    Case(
        "spanning-forest",
        INPUTS,
        lambda weighted: algorithms.spanning_forest(weighted),
        {
            "SciPy": Peer(
                lambda prepared: csgraph.minimum_spanning_tree(prepared),
                lambda x: x.sum(),
                lambda matrix: sparse.triu(matrix, format="csr"),
            ),
            "igraph": Peer(
                lambda ig, weights, prepared: weights[ig.spanning_tree(prepared, False)].sum(),
                prepare=lambda weights: weights.tolist(),
            ),
            "NetworKit": Peer(networkit_forest, lambda x: x.getTotalWeight()),
            "rustworkx": Peer(
                lambda rx: rustworkx.minimum_spanning_edges(rx, float),
                lambda x: sum(weight for *_, weight in x),
            ),
            "graph-tool": Peer(graph_tool_forest, float),
        },
        lambda ours, theirs: ours.stats["total_weight"] == theirs,
    ),
    Case(
        "bridges",
        INPUTS,
        lambda graph: algorithms.bridges(graph),
        {
            "igraph": Peer(
                lambda ig, prepared: prepared[ig.bridges()], prepare=lambda ends: np.c_[ends]
            ),
            "rustworkx": Peer(lambda rx: rustworkx.bridges(rx), list),
        },
        same_edges,
    ),
]
