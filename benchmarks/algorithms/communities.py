"""Leiden, and the modularity of a given division."""

import numpy as np
from cases import Case, Library, Peer

algorithms = Library("bsp.algorithms")
community, networkit = Library("networkit.community"), Library("networkit")
graph_tool = Library("graph_tool.all")
GROUPS = 1000  # of the division that is scored


def score(given, labels) -> float:
    groups = np.unique(labels, return_inverse=True)[1]
    near, far = (groups[end] for end in given.ends)
    shares = np.bincount(np.r_[near, far]) / (2 * len(near))
    return np.mean(near == far) - shares @ shares


def is_as_good(ours, theirs, given):
    labels = np.full(given.count, -1)
    labels[given.vertices] = ours.gather()["label"]
    found, expected = score(given, labels), score(given, theirs)
    return found >= 0.995 * expected and f"{found:.4f} to {expected:.4f}"


def groups(count):
    return np.arange(count) % GROUPS


def partition(count):
    divided = networkit.Partition(count)
    divided.setUpperBound(GROUPS)
    for vertex, group in enumerate(groups(count).tolist()):
        divided[vertex] = group
    return divided


def with_groups(graph):
    return graph.map_vertices(group=f"id % {GROUPS}")


PARALLEL = Peer(
    lambda nk: community.ParallelLeiden(nk).run(), lambda x: x.getPartition().getVector()
)
CASES = [
    Case(
        "leiden",
        [("authors", 15), ("social", 18)],
        lambda graph: algorithms.leiden(graph),
        {
            "igraph": Peer(lambda ig: ig.community_leiden("modularity"), lambda x: x.membership),
            "NetworKit": PARALLEL,
            "icebug": PARALLEL,
        },
        is_as_good,
    ),
    Case(
        "modularity",
        [("authors", 15), ("social", 20)],
        lambda graph: algorithms.modularity(with_groups(graph), "group"),
        {
            "igraph": Peer(
                lambda ig, prepared: ig.modularity(prepared),
                prepare=lambda count: groups(count).tolist(),
            ),
            "NetworKit": Peer(
                lambda nk, prepared: community.Modularity().getQuality(prepared, nk),
                prepare=partition,
            ),
            "graph-tool": Peer(
                lambda gt, prepared: graph_tool.modularity(gt, prepared),
                prepare=lambda gt, count: gt.new_vertex_property("int", groups(count)),
            ),
        },
        lambda ours, theirs: abs(ours - theirs) < 1e-9,
    ),
]
