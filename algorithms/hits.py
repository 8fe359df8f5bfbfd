"""Hubs and authorities.

Result: the leading singular vectors of the adjacency matrix A, each of which adds up to 1. The
authorities are the leading eigenvector of A'A, so a round sends against the edges and then along.
Message: a score times the edge's weight. Combiner: sum.
Source: Kleinberg, "Authoritative Sources in a Hyperlinked Environment" (1999).
"""

from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms._spectral import LeadingVector, matrix, unit
from bsp.algorithms._weights import asked_weights, near_one
from bsp.coordinator.job import JobOptions, run
from bsp.engine.program import Output
from bsp.engine.result import Result
from bsp.errors import require
from bsp.graph.data import Direction, GraphData, GraphLike, Weight
from bsp.kernels.types import Floats


@built_in
def hits(
    graph: GraphLike,
    *,
    weight: Weight = None,
    tolerance: float = 1e-8,
    max_iterations: int = 10_000,
    **job: Unpack[JobOptions],
) -> Result:
    """Score hubs, which point to good authorities, and authorities, to which good hubs point.

    Args:
        graph: Parallel edges add up.
        weight: The edge column by which a score is multiplied. By default all edges count 1.
        tolerance: Stop once a round changes the authorities by less than this in total.
        max_iterations: Stop with a warning after this many rounds.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id`, `hub` and `authority`. Each adds up to 1, unless there are no edges.

    Example:
        >>> result = bsp.algorithms.hits(bsp.from_edges([(1, 3), (2, 3), (2, 4)]))
        >>> result.top(1, "hub")["id"].item(), result.top(1, "authority")["id"].item()
        (2, 3)
    """
    require(tolerance >= 0, "the tolerance", "0 or more", tolerance)
    return run(Hits(weight, tolerance), graph, max_iterations=max_iterations, **job)


class Hits(LeadingVector):
    name = "hits"

    def __init__(self, weight: Weight, tolerance: float) -> None:
        self.weight, self.tolerance = weight, tolerance

    def prepare(self, graph: GraphData) -> None:
        ways: list[Direction] = ["in", "out"] if graph.schema.directed else ["out"]
        self.ways = [
            matrix(graph, way, near_one(graph.comm, asked_weights(graph, self.weight, way))[0])
            for way in ways
        ]

    def times(self, vector: Floats) -> Floats:
        return self.ways[-1].spread(self.ways[0].spread(vector)[0])[0]

    def begin(self) -> None:
        self.begin_at(unit(self.graph, np.ones(len(self.x))))

    def output(self) -> Output:
        hub = self.ways[0].spread(self.vector())[0].copy()
        scores = {"hub": hub, "authority": self.ways[-1].spread(hub)[0]}
        total = self.graph.comm.total
        # A vertex without a message has -0.0.
        return Output(
            [pl.Series(name, abs(x) / (total(x.sum()) or 1)) for name, x in scores.items()]
        )
