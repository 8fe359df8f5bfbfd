"""PageRank, by power iteration.

Result: the share of time that a surfer spends at each vertex, who follows an edge with the chance
`damping`, and otherwise jumps. From a vertex without out-edges the surfer always jumps.
Message: a vertex's score times its share for the edge. Combiner: sum.
Stops: when a round changes the scores by at most the tolerance in total.
On an undirected graph the eigenvalues are real, so a run to a tolerance is accelerated: a round
goes `omega` times as far from the scores before the last as a plain one would.
Source: Page, Brin, Motwani and Winograd (1999); the LDBC Graphalytics specification; Hageman and
Young, "Applied Iterative Methods" (1981).
"""

import math
from functools import partial
from typing import Unpack

import numpy as np

from bsp.algorithms._built_in import built_in
from bsp.algorithms._weights import out_shares, require_same_scale, rescaled
from bsp.coordinator.job import JobOptions, run
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import ScalarState, State, VertexState
from bsp.errors import InputError, require
from bsp.graph import weights
from bsp.graph.data import GraphData, GraphLike, Weight
from bsp.graph.select import Vertices, select
from bsp.kernels.primitives import arrays, parallel, ranking
from bsp.kernels.types import Floats
from bsp.tables.columns import Column

ROUNDING = 1e-12  # a total change that accelerated rounds may never get below
SETTLED = 0.01  # above this change, scores may still be spreading from a few sources


@built_in
def pagerank(
    graph: GraphLike,
    *,
    damping: float = 0.85,
    weight: Weight = None,
    source: Vertices | None = None,
    personalization: Column | None = None,
    iterations: int | None = None,
    tolerance: float = 1e-10,
    max_iterations: int = 1000,
    **job: Unpack[JobOptions],
) -> Result:
    """Score each vertex by the time that a random surfer spends there; the scores add up to 1.

    Args:
        graph: The surfer follows its out-edges, and jumps from a vertex that has none.
        damping: The chance of following an edge rather than jumping.
        weight: The edge column in proportion to which the surfer chooses an edge. By default all
            edges are equally likely.
        source: Jump only to these vertices: ids, or `"column=value"`.
        personalization: The vertex column in proportion to which the surfer jumps. A null is 0.
        iterations: Run exactly this many rounds. With a tolerance too, run at most this many.
        tolerance: Stop once a round changes the scores by at most this in total.
        max_iterations: Stop with a warning after this many rounds.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `score`.

    Example:
        >>> graph = bsp.from_edges([("a", "b"), ("b", "c"), ("a", "c"), ("c", "d")])
        >>> bsp.algorithms.pagerank(graph).top(2).rows()
        [('d', 0.39...), ('c', 0.31...)]
    """
    require(0 <= damping <= 1, "damping", "from 0 to 1", damping)
    require(tolerance >= 0, "the tolerance", "0 or more", tolerance)
    if isinstance(personalization, dict):
        raise InputError("personalization names a vertex column; to jump to some ids, give source")
    program = PageRank(damping, weight, source, personalization, tolerance)
    is_open = iterations is None and tolerance > 0
    program.accelerates = is_open and 0 < damping < 1 and not graph.data.schema.directed
    return run(program, graph, iterations=iterations, max_iterations=max_iterations, **job)


class PageRank(Program):
    name = "pagerank"
    score = VertexState(np.float64, result=True)
    sunk = ScalarState(0.0)  # the total score of the vertices without out-edges
    rescaled = ScalarState(False)
    previous = VertexState(np.float64)  # the scores of the round before
    omega = ScalarState(0.0)  # from 1 up while the rounds are accelerated
    change = ScalarState(0.0)
    accelerates = False
    _takes_partial_rows = True

    def __init__(
        self,
        damping: float,
        weight: Weight,
        source: Vertices | None,
        personalization: Column | None,
        tolerance: float,
    ) -> None:
        self.damping, self.weight, self.tolerance = damping, weight, tolerance
        self.source, self.personalization = source, personalization

    def prepare(self, graph: GraphData) -> None:
        self.edges, self.shares, self.is_rescaled = out_shares(graph, self.weight)
        self.jumps = self._jumps()

    def _jumps(self) -> Floats | None:
        graph = self.graph
        if self.source is not None:
            jumps = np.zeros(len(graph.keys))
            jumps[select(graph, self.source)] = 1
            return jumps
        if self.personalization is None:
            return None
        column = graph.vertex_column(self.personalization)
        jumps = np.where(column.is_null().to_numpy(), 0.0, weights.as_numbers(column))
        bad, positive = graph.comm.totals(
            [not (np.isfinite(jumps) & (jumps >= 0)).all(), bool(jumps.any())]
        )
        if bad or not positive:
            raise InputError(f"{column.name!r} must hold finite numbers from 0 up, and not only 0")
        jumps, is_rescaled = rescaled(graph.comm, jumps.astype(np.float64, copy=False))
        self.is_rescaled |= is_rescaled
        return jumps

    def begin(self) -> None:
        vertices, self.rescaled = max(self.graph.num_vertices, 1), self.is_rescaled
        arrays.fill(self.score, None, 1 / vertices)
        self.omega = float(self.accelerates)
        sinks = sum(parallel.sliced(lambda some: np.count_nonzero(some == 0), self.shares))
        self.sunk = self.graph.comm.total(sinks) / vertices

    def resume(self) -> None:
        require_same_scale(self.rescaled, self.is_rescaled)
        self.outbox = parallel.elementwise(
            lambda score, share: score * (share * self.damping), self.score, self.shares
        )
        self.all_jumps = self.graph.comm.total(
            len(self.score) if self.jumps is None else self.jumps.sum()
        )

    def step(self, superstep: int) -> int:
        base = (1 - self.damping + self.damping * self.sunk) / (self.all_jumps or 1)
        rule = partial(ranking.surf, base=base, damping=self.damping, omega=(omega := self.omega))
        state = self.shares, self.score, self.jumps, self.previous if self.omega else None
        self.outbox, (change, self.sunk) = self.edges.relay(self.outbox, rule, *state)
        is_done = change <= self.tolerance and omega <= 1
        if self.omega and change <= max(self.tolerance, ROUNDING):
            self._end_acceleration()
        elif self.omega and self.change and (self.jumps is None or self.change < SETTLED):
            self._raise_omega(change / self.change)
            # It oscillates. A rise out of a dip would pass for slowness, so keep its envelope.
            change = max(change, self.change * math.sqrt(omega - 1))
        self.change = change
        return 0 if is_done else self.graph.num_vertices

    def _raise_omega(self, rate: float) -> None:
        """If the change fell more slowly than `omega` allows for, suit it to that eigenvalue."""
        if rate**2 > self.omega - 1:
            eigenvalue = min((rate + (self.omega - 1) / rate) / self.omega, self.damping)
            self.omega = 2 / (1 + math.sqrt(1 - eigenvalue**2))

    def _end_acceleration(self) -> None:
        """Plain rounds end the run. The others may have overshot a score that is nearly 0."""
        self.omega, comm = 0.0, self.graph.comm
        if comm.total(self.score.min(initial=0) < 0):
            self.score.clip(0, out=self.score)
            self.score /= comm.total(self.score.sum())
            self.sunk = comm.total(self.score.compress(self.shares == 0).sum())
            self.resume()

    def start(self, state: State) -> None:
        state.arrays.setdefault("previous", np.zeros(len(self.shares)))
        super().start(state)

    def state(self) -> State:
        state = super().state()
        if not self.omega:
            del state.arrays["previous"]
        return state

    def output(self) -> Output:
        if self.omega:
            self._end_acceleration()
        return super().output()
