"""TunkRank on a live graph.

A vertex's score is exactly what its followers have sent it. Each follower owes 1 + p * its own
score, and sends the difference once that passes the tolerance. So errors never add up.
"""

import numpy as np
import polars as pl

from bsp.engine.primitives.reductions import folded
from bsp.engine.spread import Pusher
from bsp.errors import require
from bsp.kernels.primitives import arrays, indexing, messages
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Floats, Locals
from bsp.streaming.follower import Changes, InPlace
from bsp.streaming.graph import LiveGraph
from bsp.streaming.slots import padded

NOISE = 1e-12  # what rounding may leave of a score that was sent and taken back


class TunkRank(InPlace):
    name = "tunkrank"

    def __init__(
        self, *, p: float = 0.05, tolerance: float = 1e-6, weight: bool | str | None = None
    ) -> None:
        require(0 <= p < 1, "p", "at least 0 and below 1", p)
        require(1e-14 <= tolerance < 1, "the tolerance", "from 1e-14 to below 1", tolerance)
        self.p, self.tolerance, self.weight = p, tolerance, weight

    def attach(self, graph: LiveGraph) -> None:
        super().attach(graph)
        self.view, self._room = graph.view("out"), (0, 0)
        # What a vertex has sent along an edge of weight 1, and the total weight of its edges.
        self.scores, self.sent, self.totals = np.zeros((3, 0))

    def before(self, touched: Locals) -> None:
        """Take back all that the rows have sent. Sending only a difference would lose digits
        where a heavy edge joins light ones."""
        plan = self.graph.plan
        if self._room != (plan.vertices, plan.slots):
            self._room = plan.vertices, plan.slots
            self.scores, self.sent, self.totals = (
                padded(x, plan.vertices) for x in (self.scores, self.sent, self.totals)
            )
            self._pusher = Pusher(self.view, np.float64, Combiner.SUM)  # type: ignore[arg-type]
        self._taken_back = self._send(touched, -arrays.take(self.sent, touched))

    def wake(self, changes: Changes) -> int:
        touched, view = changes["out"].touched, self.view
        totals = arrays.take(view.degrees, touched).astype(np.float64)
        if self.weighted:
            weights = arrays.take(
                view.columns["weight"], indexing.row_places(view.starts, view.stops, touched)
            )
            rows = np.repeat(arrays.positions(len(touched)), totals.astype(np.int64))
            totals = folded(weights, rows, len(touched), Combiner.SUM)
        owed = 1 + self.p * arrays.take(self.scores, touched)
        shares = np.divide(owed, totals, out=np.zeros_like(totals), where=totals > 1e-300)
        arrays.put(totals * (shares > 0), touched, self.totals)
        arrays.put(shares, touched, self.sent)
        mails = self._taken_back, self._send(touched, shares)
        for recipients, mail in mails:
            messages.combine(mail, recipients, Combiner.SUM, self.scores)
        return self._choose(view.distinct(*(recipients for recipients, _ in mails)))

    def step(self, superstep: int) -> int:
        messages.combine(self._differences, self._senders, Combiner.SUM, self.sent)
        recipients, mail = self._send(self._senders, self._differences)
        messages.combine(mail, recipients, Combiner.SUM, self.scores)
        return self._choose(recipients)

    def _send(self, senders: Locals, shares: Floats) -> tuple[Locals, Floats]:
        self._pusher.scales = self.view.columns["weight"] if self.weighted else None
        return self._pusher.send(senders, shares)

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

    def columns(self) -> list[pl.Series]:
        scores = arrays.take(self.scores, self.graph.living)
        return [pl.Series("score", np.where(scores < NOISE, 0, scores))]
