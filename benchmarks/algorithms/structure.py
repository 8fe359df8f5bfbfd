"""A topological order, and a greedy colouring."""

import numpy as np
from cases import Case, Library, Peer

algorithms, polars = Library("bsp.algorithms"), Library("polars")
rustworkx, topology = Library("rustworkx"), Library("graph_tool.topology")
graphtools = Library("networkit.graphtools")


def upwards(edges):
    ends = "source", "target"
    low, high = polars.min_horizontal(ends), polars.max_horizontal(ends)
    return edges.with_columns(source=low, target=high).filter(low < high)


def deep(edges):
    """A path through all vertices makes each a level of its own."""
    steps = polars.int_range(edges["source"].max(), eager=True)
    path = polars.DataFrame({"source": steps, "target": steps + 1}).with_columns(weight=1)
    return polars.concat([upwards(edges), path], how="vertical_relaxed")


def for_all(ours, given):
    values = np.zeros(given.count, int)
    values[given.vertices] = ours.gather()[:, 1]
    return values


def are_orders(ours, theirs, given):
    """A level is one more than the highest before it, and the peer's order keeps to the edges."""
    (near, far), levels, places = given.ends, for_all(ours, given), np.argsort(theirs)
    np.maximum.at(expected := np.zeros_like(levels), far, levels[near] + 1)
    return np.array_equal(levels, expected) and (places[near] < places[far]).all()


def is_coloring(ours, theirs, given):
    (near, far), colors = given.ends, for_all(ours, given)
    is_proper = ((colors[near] != colors[far]) | (near == far)).all()
    return is_proper and f"{colors.max() + 1} colours to {max(theirs) + 1}"


def by_degree(gt):
    order = np.argsort(-gt.degree_property_map("total").a, kind="stable")
    return topology.sequential_vertex_coloring(gt, gt.new_vertex_property("int64_t", order))


SORTERS = {
    "igraph": Peer(lambda ig: ig.topological_sorting()),
    "NetworKit": Peer(lambda nk: graphtools.GraphTools.topologicalSort(nk)),
    "rustworkx": Peer(lambda rx: rustworkx.topological_sort(rx), list),
    "graph-tool": Peer(lambda gt: topology.topological_sort(gt)),
}
CASES = [
    *(
        Case(
            job,
            inputs,
            lambda graph: algorithms.topological_order(graph),
            SORTERS,
            are_orders,
            change,
            True,
        )
        for job, inputs, change in [
            ("topological-order", [("authors", 15), ("social", 18)], upwards),
            ("topological-order, deep", [("road", 20)], deep),
        ]
    ),
    Case(
        "coloring",
        [("authors", 15), ("social", 18), ("road", 20)],
        lambda graph: algorithms.coloring(graph),
        {
            "igraph": Peer(lambda ig: ig.vertex_coloring_greedy()),
            "rustworkx": Peer(
                lambda rx: rustworkx.graph_greedy_color(rx), lambda x: list(x.values())
            ),
            "graph-tool": Peer(
                lambda gt: topology.sequential_vertex_coloring(gt), lambda x: np.array(x.a)
            ),
            "graph-tool, by degree": Peer(by_degree, lambda x: np.array(x.a)),
        },
        is_coloring,
    ),
]
