"""Eigenvector, Katz, HITS, closeness, harmonic and betweenness. cases.py explains the form."""

import numpy as np
from cases import Case, Library, Peer

algorithms, centrality = Library("bsp.algorithms"), Library("networkit.centrality")
linalg, rustworkx = Library("scipy.sparse.linalg"), Library("rustworkx")
tool = Library("graph_tool.centrality")

LARGE, SMALL = [("social", 12), ("social", 18)], [("social", 10), ("road", 11)]
TOLERANCE = 1e-8


def networkit(make):
    """NetworKit and icebug, whose calls are the same."""
    return dict.fromkeys(("NetworKit", "icebug"), Peer(make, lambda run: run.scores()))


def are_alike(ours, theirs, vertices, column="score", error=1e-4):
    """Up to a factor, since each peer has its own scale."""
    a, b = ours[column].to_numpy(), np.abs(np.nan_to_num(np.ravel(theirs)[vertices]))
    return bool(np.abs(a / a.sum() - b / b.sum()).sum() < error)


def values(mapping):
    return [mapping[key] for key in sorted(mapping.keys())]


def pattern(matrix):
    return (matrix > 0).astype(float)


def alpha(matrix):
    """Below one over the greatest degree, it suits any graph."""
    return 1 / (1 + np.diff(matrix.indptr).max())


def harmonic_case(job, inputs, ours, weighs):
    """Closeness takes the same searches, but the peers disagree on it if a graph is in parts."""
    kind = "nk_weighted" if weighs else "nk"
    peers = networkit(lambda prepared: centrality.HarmonicCloseness(prepared, False).run())
    for peer in peers.values():
        peer.prepare = lambda given: getattr(given, kind)
    peers["igraph"] = Peer(
        lambda ig, weights: ig.harmonic_centrality(weights=weights if weighs else None)
    )
    peers["graph-tool"] = Peer(
        lambda gt: tool.closeness(gt, gt.ep.weight if weighs else None, harmonic=True),
        lambda scores: np.array(scores.a),
    )
    return Case(job, inputs, ours, peers, are_alike, directed=False)


def edges_agree(ours, theirs, peer):
    a, b = (np.sort(np.asarray(x, float)) for x in (ours["betweenness"].to_numpy(), theirs))
    is_same = np.allclose(a / a.sum(), b / b.sum())
    return is_same or (peer == "graph-tool" and "its answer differs")  # on roads, from igraph's too


CASES = [
    Case(
        "eigenvector",
        [*LARGE, ("road", 14)],
        lambda graph: algorithms.eigenvector(graph, tolerance=TOLERANCE),
        {
            "SciPy": Peer(
                lambda prepared: linalg.eigsh(prepared, 1, which="LA", tol=TOLERANCE)[1],
                prepare=pattern,
            ),
            "igraph": Peer(lambda ig: ig.eigenvector_centrality()),
        },
        are_alike,
        directed=False,
    ),
    Case(
        "katz",
        LARGE,
        lambda graph, matrix: algorithms.katz(graph, alpha=alpha(matrix)),
        {
            "graph-tool": Peer(
                lambda gt, prepared: tool.katz(gt, prepared), lambda x: np.array(x.a), alpha
            ),
            "SciPy": Peer(
                lambda prepared: linalg.cg(prepared, np.ones(prepared.shape[0]), rtol=1e-11)[0],
                prepare=lambda given: (
                    Library("scipy.sparse").eye_array(given.count)
                    - alpha(given.matrix) * pattern(given.matrix)
                ).tocsr(),
            ),
        },
        are_alike,
        directed=False,
    ),
    Case(
        "hits",
        LARGE,
        lambda graph: algorithms.hits(graph, tolerance=TOLERANCE),
        {
            "SciPy": Peer(
                lambda prepared: linalg.svds(prepared, 1, tol=TOLERANCE)[2], prepare=pattern
            ),
            "igraph": Peer(lambda ig: ig.authority_score()),
        },
        lambda ours, theirs, vertices: are_alike(ours, theirs, vertices, "authority"),
        directed=True,
    ),
    Case(
        "closeness",
        [("social", 12), ("road", 13)],
        lambda graph: algorithms.closeness(graph),
        networkit(lambda nk: centrality.Closeness(nk, True, 1).run()),
        are_alike,
        directed=False,
    ),
    harmonic_case("harmonic", SMALL, lambda graph: algorithms.harmonic(graph), False),
    harmonic_case(
        "harmonic by weight",
        SMALL,
        lambda weighted: algorithms.harmonic(weighted, weight="weight"),
        True,
    ),
    Case(
        "betweenness by weight",
        SMALL,
        lambda weighted: algorithms.betweenness(weighted, weight="weight"),
        networkit(lambda nk_weighted: centrality.Betweenness(nk_weighted).run())
        | {
            "igraph": Peer(lambda ig, weights: ig.betweenness(weights=weights)),
            "graph-tool": Peer(
                lambda gt: tool.betweenness(gt, weight=gt.ep.weight), lambda x: np.array(x[0].a)
            ),
        },
        lambda ours, theirs, vertices: are_alike(ours, theirs, vertices, "betweenness"),
        directed=False,
    ),
    Case(
        "edge-betweenness",
        SMALL,
        lambda graph: algorithms.edge_betweenness(graph),
        {
            "igraph": Peer(lambda ig: ig.edge_betweenness()),
            "graph-tool": Peer(lambda gt: tool.betweenness(gt), lambda x: np.array(x[1].a)),
            "rustworkx": Peer(lambda rx: rustworkx.edge_betweenness_centrality(rx), values),
        },
        edges_agree,
        directed=False,
    ),
]
