"""TunkRank: the expected number of people who read a user's post.

Result: TR(x), the sum over edges y->x of (1 + p TR(y)) times y's share for x.
Message: what a vertex gained in the last round, times p and its share. Combiner: sum.
Stops: when a round adds less than the tolerance to all scores together.
Source: Daniel Tunkelang, "A Twitter Analog to PageRank" (2009), as Kineograph uses it.
"""

from typing import Unpack

import numpy as np

from bsp.algorithms._built_in import built_in
from bsp.algorithms._weights import out_shares, require_same_scale
from bsp.coordinator.job import JobOptions, run
from bsp.engine.program import Program
from bsp.engine.result import Result
from bsp.engine.spread import PUSH_COST, Spreader
from bsp.engine.state import ScalarState, VertexState
from bsp.errors import require
from bsp.graph.data import GraphData, HasData, Weight
from bsp.kernels.primitives import arrays, ranking
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Locals


@built_in
def tunkrank(
    graph: HasData,
    *,
    p: float = 0.05,
    weight: Weight = None,
    iterations: int | None = None,
    tolerance: float = 1e-9,
    max_iterations: int = 1000,
    **job: Unpack[JobOptions],
) -> Result:
    """Score each vertex by its influence; an edge y->x means that y follows x.

    Args:
        p: The chance that a reader passes a post on.
        weight: A column by which a follower divides its attention; by default evenly.
        iterations: Run exactly so many rounds; with a tolerance, at most so many.
        tolerance: Stop once a round changes the scores by at most this in total. Their total
            error is then at most tolerance * p / (1 - p).
        max_iterations: Stop unconverged after so many rounds.

    Returns:
        The columns `id` and `score`.
    """
    require(0 <= p < 1, "p", "at least 0 and below 1", p)
    require(tolerance >= 0, "the tolerance", "0 or more", tolerance)
    program = TunkRank(p, weight, tolerance)
    return run(program, graph, iterations=iterations, max_iterations=max_iterations, **job)


class TunkRank(Program):
    name = "tunkrank"
    score = VertexState(np.float64, result=True)
    outbox = VertexState(np.float64)
    rescaled = ScalarState(False)

    def __init__(self, p: float, weight: Weight, tolerance: float) -> None:
        self.p, self.weight, self.tolerance = p, weight, tolerance

    def prepare(self, graph: GraphData) -> None:
        scales, self.shares, self.is_rescaled = out_shares(graph, self.weight)
        self.spreader = Spreader(graph.view("out"), np.float64, Combiner.SUM, scales)

    def begin(self) -> None:
        self.outbox[:], self.rescaled = self.shares, self.is_rescaled

    def resume(self) -> None:
        require_same_scale(self.rescaled, self.is_rescaled)
        self._choose_frontier(self.graph.comm.total(int(np.count_nonzero(self.outbox))), None)

    def step(self, superstep: int) -> int:
        gains, gainers = self.spreader.spread(self.outbox, self.frontier)
        if gainers is not None:
            self.outbox[self.frontier] = 0
        mine = ranking.absorb(gains, gainers, self.shares, self.p, self.score, self.outbox)
        change, senders = map(sum, self.graph.comm.gather_numbers(*mine))
        self._choose_frontier(int(senders), gainers)
        return 0 if change <= self.tolerance else int(senders)

    def _choose_frontier(self, senders: int, among: Locals | None) -> None:
        """It follows from the state alone, so that a resumed run adds in the same order."""
        self.frontier: Locals | None = None
        if PUSH_COST * senders <= self.graph.num_vertices:
            self.frontier = (
                arrays.where(self.outbox)
                if among is None
                else np.sort(among[self.outbox[among] > 0])
            )
