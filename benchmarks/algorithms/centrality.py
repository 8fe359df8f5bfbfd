"""Eigenvector, Katz, HITS, closeness, harmonic and betweenness. cases.py explains the form."""

import numpy as np
from cases import Case, Library, Peer

algorithms, centrality = Library("bsp.algorithms"), Library("networkit.centrality")
linalg, rustworkx = Library("scipy.sparse.linalg"), Library("rustworkx")
tool, sparse = Library("graph_tool.centrality"), Library("scipy.sparse")

LARGE = [("social", 12), ("social", 18)]
SMALL = [("social", 10), ("road", 11), ("social", 12)]  # for a search from every vertex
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


def katz_case(job, share):
    """Alpha is this share of the most that the graph allows."""

    def system(matrix, radius):
        return (sparse.eye_array(matrix.shape[0]) - share / radius * pattern(matrix)).tocsr()

    def solve(prepared, count):
        """To bsp's tolerance, which is on the sum of the residual."""
        return linalg.cg(prepared, np.ones(count), rtol=1e-6 / count)[0]

    peers = {
        "graph-tool": Peer(
            lambda gt, radius: tool.katz(gt, share / radius), lambda x: np.array(x.a)
        ),
        "SciPy": Peer(solve, prepare=system),
    }

    def ours(graph, radius):
        return algorithms.katz(graph, alpha=share / radius)

    return Case(job, LARGE, ours, peers, are_alike, directed=False)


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
    katz_case("katz", 0.1),
    katz_case("katz, near its limit", 0.9),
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
        [("social", 12), ("road", 13), ("social", 14)],
        lambda graph: algorithms.closeness(graph),
        networkit(lambda nk: centrality.Closeness(nk, True, 1).run()),
        are_alike,
        directed=False,
    ),
    Case(
        "closeness, estimated",
        [("social", 18)],
        lambda graph: algorithms.closeness(graph),
        {},  # the peers sample sources, whose error is of another kind
        are_alike,
    ),
    Case(
        "eccentricity",
        SMALL,
        lambda graph: algorithms.eccentricity(graph),
        {"igraph": Peer(lambda ig: ig.eccentricity())},
        lambda ours, theirs, vertices: np.array_equal(
            ours["eccentricity"], np.array(theirs)[vertices]
        ),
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
