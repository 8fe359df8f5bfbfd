"""TunkRank: the expected number of people who read a user's post.

Result: TR(x), the sum over edges y->x of (1 + p TR(y)) times y's share for x.
Message: what a vertex gained in the last round, times p and its share. Combiner: sum.
Stops: when a round adds less than the tolerance to all scores together.
Source: Daniel Tunkelang, "A Twitter Analog to PageRank" (2009), as Kineograph uses it.
"""

from functools import partial
from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms._weights import asked_weights, out_shares, require_same_scale
from bsp.coordinator.job import JobOptions, run
from bsp.engine.incremental import Incremental
from bsp.engine.primitives.propagator import Propagator
from bsp.engine.primitives.reductions import folded
from bsp.engine.primitives.vertices import map_vertices
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import ScalarState, VertexState
from bsp.errors import require
from bsp.graph.data import GraphData, GraphLike, Weight
from bsp.graph.dynamic import Change, DynamicGraph
from bsp.kernels.primitives import arrays, messages, parallel, ranking
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Floats, Locals

NOISE = 1e-12  # what rounding may leave of a score that was sent and taken back


@built_in
def tunkrank(
    graph: GraphLike,
    *,
    p: float = 0.05,
    weight: Weight = None,
    iterations: int | None = None,
    tolerance: float = 1e-9,
    max_iterations: int = 1000,
    **job: Unpack[JobOptions],
) -> Result:
    """Score each vertex by its influence; an edge y->x means that y follows x.

    The score is the expected number of people who read a post by that vertex.

    Args:
        graph: Its edges lead from followers to those whom they follow.
        p: The chance that a reader passes a post on.
        weight: The edge column by which a follower divides its attention. By default it is
            divided evenly.
        iterations: Run exactly this many rounds. With a tolerance too, run at most this many.
        tolerance: Stop once a round changes the scores by at most this in total. Their total
            error is then at most tolerance * p / (1 - p).
        max_iterations: Stop with a warning after this many rounds.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `score`. A vertex without followers scores 0.

    Example:
        >>> graph = bsp.from_edges([("ann", "cy"), ("bob", "cy")])
        >>> bsp.algorithms.tunkrank(graph).to_dict()
        {'ann': 0.0, 'bob': 0.0, 'cy': 2.0}
    """
    require(tolerance >= 0, "the tolerance", "0 or more", tolerance)
    program = TunkRank(p, weight, tolerance)
    return run(program, graph, iterations=iterations, max_iterations=max_iterations, **job)


class TunkRank(Program):
    name = "tunkrank"
    score = VertexState(np.float64, result=True)
    outbox = VertexState(np.float64)
    rescaled = ScalarState(False)
    _takes_partial_rows = True

    def __init__(self, p: float, weight: Weight, tolerance: float) -> None:
        require(0 <= p < 1, "p", "at least 0 and below 1", p)
        self.p, self.weight, self.tolerance = p, weight, tolerance

    def prepare(self, graph: GraphData) -> None:
        self.edges, self.shares, self.is_rescaled = out_shares(graph, self.weight)

    def begin(self) -> None:
        parallel.sliced(np.copyto, self.outbox, self.shares)
        self.rescaled = self.is_rescaled

    def resume(self) -> None:
        require_same_scale(self.rescaled, self.is_rescaled)
        senders = sum(parallel.sliced(lambda some: np.count_nonzero(some > 0), self.outbox))
        self.frontier = self.edges.frontier_of(self.outbox, self.graph.comm.total(senders))

    def step(self, superstep: int) -> int:
        rule = partial(ranking.gain, p=self.p, keeps=self.frontier is not None)
        if self.frontier is None:
            self.outbox, totals = self.edges.relay(self.outbox, rule, self.shares, self.score)
            return self._choose(None, *totals)
        gains, gainers = self.edges.spread(self.outbox, self.frontier)
        arrays.fill(self.outbox, self.frontier, 0)
        few = gainers if gainers is not None and 8 * len(gainers) < len(gains) else None
        state = gains, self.outbox, self.shares, self.score
        return self._choose(gainers, *map_vertices(self.graph, rule, *state, among=few))

    def _choose(self, gainers: Locals | None, change: float, senders: float) -> int:
        self.frontier = self.edges.frontier_of(self.outbox, senders) if gainers is None else gainers
        return 0 if change <= self.tolerance else int(senders)


class IncrementalTunkRank(TunkRank, Incremental):
    """On a stream. A vertex owes 1 + p times its score. What it has not sent of that waits in its
    outbox until it passes the tolerance, so errors never add up."""

    name = "tunkrank"
    graph: DynamicGraph
    shares = VertexState(np.float64)
    is_rescaled = False

    def __init__(
        self, *, p: float = 0.05, tolerance: float = 1e-6, weight: bool | str | None = None
    ) -> None:
        require(1e-14 <= tolerance < 1, "the tolerance", "from 1e-14 to below 1", tolerance)
        super().__init__(p, weight, tolerance)

    def prepare(self, graph: GraphData) -> None:
        view, scales = self.graph.view("out"), asked_weights(graph, self.weight, "out")
        self.edges = Propagator(view, np.float64, Combiner.SUM, scales)
        self.kept = Propagator(view.kept, np.float64, Combiner.SUM, scales)

    def follow(self, change: Change) -> int:
        """Removed edges take back all that they carried, and added ones carry all that is owed.
        Only kept edges get the difference, which would lose digits on a heavy new one."""
        (added, removed, touched), view = change.of("out"), self.graph.view("out")
        taken_back, before = -self._sent(removed.nears), self._sent(touched)
        totals = arrays.take(view.degrees, touched)
        if (scales := self.edges.weights) is not None:
            rows = arrays.positions(len(touched)).repeat(totals)
            totals = folded(
                arrays.take(scales, view.places(touched)), rows, len(touched), Combiner.SUM
            )
        arrays.put(1 / np.where(totals > 1e-300, totals, np.inf), touched, self.shares)
        carried = np.r_[taken_back, self._owed(added.nears)]
        carried *= 1 if scales is None else np.r_[removed.weights, added.weights]
        arrivals = (
            self.kept.propagate(self._owed(touched) - before, touched),
            view.plan.deliver(np.r_[removed.fars, added.fars], carried),
        )
        arrays.fill(self.outbox, touched, 0)
        for gainers, gains in arrivals:
            messages.combine(gains, gainers, Combiner.SUM, self.score)
            passed = self.p * gains * arrays.take(self.shares, gainers)
            messages.combine(passed, gainers, Combiner.SUM, self.outbox)
        return self._choose(view.distinct(*(gainers for gainers, _ in arrivals)))

    def _owed(self, vertices: Locals) -> Floats:
        """Along an edge of weight 1."""
        return (1 + self.p * arrays.take(self.score, vertices)) * arrays.take(self.shares, vertices)

    def _sent(self, vertices: Locals) -> Floats:
        return self._owed(vertices) - arrays.take(self.outbox, vertices)

    def _choose(self, gainers: Locals | None, *_: float) -> int:
        assert gainers is not None  # a changing graph is never pulled
        is_due = np.abs(arrays.take(self.outbox, gainers)) > self.tolerance * self._owed(gainers)
        self.frontier = arrays.compress(gainers, is_due)
        return self.graph.comm.total(len(self.frontier))

    def output(self) -> Output:
        return Output([pl.Series("score", np.where(self.score < NOISE, 0, self.score))])
