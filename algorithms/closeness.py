"""Closeness, from the distances to each vertex.

Result: r / d, where r other vertices reach the vertex over distances that add up to d; and that
times r / (n - 1), so that a vertex of a small component does not seem central.
Source: Freeman (1979); Wasserman and Faust (1994).
"""

from typing import Unpack

import numpy as np

from bsp.algorithms._built_in import built_in
from bsp.algorithms._distances import measure
from bsp.coordinator.job import JobOptions
from bsp.engine.result import Result
from bsp.graph.data import GraphLike, Weight
from bsp.kernels.types import Floats


@built_in
def closeness(
    graph: GraphLike,
    *,
    weight: Weight = None,
    wf_improved: bool = True,
    exact: bool = False,
    registers: int | None = None,
    seed: int = 0,
    **job: Unpack[JobOptions],
) -> Result:
    """Score each vertex by one over its mean distance from the vertices that reach it.

    By weight the answer is always exact. By hops it is exact up to 100,000 vertices and 5 million
    edges. On a larger graph it is estimated, and `stats["estimate"]` is true.

    Args:
        graph: Paths follow the direction of its edges, towards the vertex.
        weight: The edge column of lengths. By default each edge is one hop.
        wf_improved: Multiply by the share of the other vertices that reach it, as Wasserman and
            Faust proposed.
        exact: Search from every vertex, however large the graph is.
        registers: Estimate, with so many bytes for each vertex: a power of two from 16 to 4,096.
            The standard error is 1.04 / sqrt(registers). An estimate takes 128 by default.
        seed: Another seed gives another estimate.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `score`. A vertex that no other reaches scores 0.

    Example:
        >>> graph = bsp.from_edges([(1, 2), (2, 3), (1, 3), (3, 4)], directed=False)
        >>> bsp.algorithms.closeness(graph).to_dict()
        {1: 0.75, 2: 0.75, 3: 1.0, 4: 0.6}
    """
    others = max(graph.data.num_vertices - 1, 1)

    def columns(reached: Floats, total: Floats, *_: Floats) -> dict[str, Floats]:
        score = reached / np.where(total > 0, total, np.inf)
        return {"score": score * (reached / others) if wf_improved else score}

    return measure("closeness", columns, graph, weight, job, exact, registers, seed)
