"""TunkRank on a live graph.

A vertex's score is exactly what its followers have sent it. Each follower owes 1 + p * its own
score, and sends the difference once that passes the tolerance. So errors never add up.
"""

import numpy as np
import polars as pl

from bsp.engine.incremental import Incremental
from bsp.engine.primitives.reductions import folded
from bsp.engine.program import Output
from bsp.engine.spread import Pusher
from bsp.engine.state import VertexState
from bsp.errors import require
from bsp.graph import weights
from bsp.graph.dynamic import Change, DynamicGraph
from bsp.kernels.primitives import arrays, messages
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Locals

NOISE = 1e-12  # what rounding may leave of a score that was sent and taken back


class TunkRank(Incremental):
    name = "tunkrank"
    scores = VertexState(np.float64)
    sent = VertexState(np.float64)  # along an edge of weight 1
    totals = VertexState(np.float64)  # of its edges' weights

    def __init__(
        self, *, p: float = 0.05, tolerance: float = 1e-6, weight: bool | str | None = None
    ) -> None:
        require(0 <= p < 1, "p", "at least 0 and below 1", p)
        require(1e-14 <= tolerance < 1, "the tolerance", "from 1e-14 to below 1", tolerance)
        self.p, self.tolerance, self.weight = p, tolerance, weight

    def prepare(self, graph: DynamicGraph) -> None:  # type: ignore[override]
        self.view, self.comm = graph.view("out"), graph.comm
        self.weights = graph.weights("out") if weights.choose(graph, self.weight, False) else None
        self._pusher, self._along_kept = (
            Pusher(view, np.float64, Combiner.SUM, self.weights)
            for view in (self.view, self.view.kept)
        )

    def follow(self, change: Change) -> int:
        """Only kept edges get a difference, which would lose digits on a heavy new one."""
        (added, removed, touched), view = change.of("out"), self.view
        totals = arrays.take(view.degrees, touched).astype(np.float64)
        if self.weights is not None:
            rows = np.repeat(arrays.positions(len(touched)), totals.astype(np.int64))
            totals = folded(
                arrays.take(self.weights, view.places(touched)), rows, len(touched), Combiner.SUM
            )
        owed = 1 + self.p * arrays.take(self.scores, touched)
        shares = np.divide(owed, totals, out=np.zeros_like(totals), where=totals > 1e-300)
        recipients, mail = self._along_kept.send(touched, shares - arrays.take(self.sent, touched))
        gains = [-arrays.take(self.sent, removed.nears)]
        arrays.put(totals * (shares > 0), touched, self.totals)
        arrays.put(shares, touched, self.sent)
        gains = np.concatenate([*gains, arrays.take(self.sent, added.nears)])
        if self.weights is not None:
            gains *= np.concatenate([removed.weights, added.weights])
        ends, gains = view.plan.deliver(np.concatenate([removed.fars, added.fars]), gains)
        messages.combine(mail, recipients, Combiner.SUM, self.scores)
        messages.combine(gains, ends, Combiner.SUM, self.scores)
        return self._choose(view.distinct(recipients, ends))

    def step(self, superstep: int) -> int:
        messages.combine(self._differences, self._senders, Combiner.SUM, self.sent)
        recipients, mail = self._pusher.send(self._senders, self._differences)
        messages.combine(mail, recipients, Combiner.SUM, self.scores)
        return self._choose(recipients)

    def _choose(self, vertices: Locals) -> int:
        owed, totals = (
            1 + self.p * arrays.take(self.scores, vertices),
            arrays.take(self.totals, vertices),
        )
        unsent = owed - arrays.take(self.sent, vertices) * totals
        due = arrays.where((np.abs(unsent) > self.tolerance * owed) & (totals > 0))
        self._senders = arrays.take(vertices, due)
        self._differences = arrays.take(unsent, due) / arrays.take(totals, due)
        return self.comm.total(len(due))

    def output(self) -> Output:
        return Output([pl.Series("score", np.where(self.scores < NOISE, 0, self.scores))])
