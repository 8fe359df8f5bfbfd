"""Harmonic centrality, from the distances to each vertex.

Result: the sum of 1 / d over the vertices that reach it at a distance d above 0.
Source: Boldi and Vigna, "Axioms for Centrality" (2014).
"""

from typing import Unpack

from bsp.algorithms._built_in import built_in
from bsp.algorithms._distances import measure
from bsp.coordinator.job import JobOptions
from bsp.engine.result import Result
from bsp.graph.data import GraphLike, Weight
from bsp.graph.select import Vertices
from bsp.kernels.types import Floats


@built_in
def harmonic(
    graph: GraphLike,
    *,
    weight: Weight = None,
    source: Vertices | None = None,
    exact: bool = False,
    registers: int | None = None,
    seed: int = 0,
    **job: Unpack[JobOptions],
) -> Result:
    """Score each vertex by the sum of one over its distance from each other vertex.

    By weight, or from given sources, the answer is always exact. Otherwise it is exact up to
    100,000 vertices and 5 million edges. On a larger graph it is estimated, and
    `stats["estimate"]` is true.

    Args:
        graph: Paths follow the direction of its edges, towards the vertex.
        weight: The edge column of lengths. By default each edge is one hop.
        source: Count only the distances from these vertices: ids, or `"column=value"`.
        exact: Search from every vertex, however large the graph is.
        registers: Estimate, as for `closeness`.
        seed: Another seed gives another estimate.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `score`. A distance of 0 adds nothing.

    Example:
        >>> bsp.algorithms.harmonic(bsp.from_edges([(1, 2), (2, 3)])).to_dict()
        {1: 0.0, 2: 1.0, 3: 1.5}
    """
    return measure("harmonic", _columns, graph, weight, job, exact, registers, seed, source)


def _columns(reached: Floats, total: Floats, reciprocals: Floats, _: Floats) -> dict[str, Floats]:
    return {"score": reciprocals}
