"""The methods of a graph that look along its edges."""

from collections.abc import Callable, Iterable
from typing import Any

import polars as pl

from bsp import algorithms
from bsp.api.methods.base import Graph, GraphBase
from bsp.engine.program import Output
from bsp.engine.result import Result
from bsp.engine.stats import Meter
from bsp.graph.data import Direction, Weight
from bsp.operators import neighbors
from bsp.operators.summarize import Columns
from bsp.tables.columns import listed
from bsp.tables.expressions import Expression


class Neighbors(GraphBase[Graph]):
    def degrees(self, *, weight: Weight = None) -> Result:
        """`degree`, and on a directed graph `in_degree` and `out_degree`."""
        return algorithms.degrees(self, weight=weight)

    def collect_neighbors(self, direction: Direction = "out", properties: Columns = None) -> Result:
        """`neighbors`: a sorted list with the far end of each edge, `out`, `in` or `both`. With
        `properties`, each is a struct of its id and those."""
        return self._result(
            "neighbors", lambda: [neighbors.neighbors(self.data, direction, properties)]
        )

    def collect_edges(self, direction: Direction = "out") -> Result:
        """`edges`: a sorted list with a struct for each edge, `out`, `in` or `both`."""
        return self._result("edges", lambda: [neighbors.incident_edges(self.data, direction)])

    def aggregate_messages(
        self,
        combine: str | Iterable[str] = "sum",
        *,
        to_target: Any = None,
        to_source: Any = None,
        where: Expression | None = None,
    ) -> Result:
        """Send a value along each edge, and combine those that reach each vertex.

        Args:
            combine: `sum`, `mean`, `min`, `max` or `count`, or several. Each gives a column.
            to_target: An expression on the triplets. A null is not sent.
            to_source: The same, for the other way. An undirected edge is seen from both ends.
            where: Only the triplets that pass send.
        """
        given = list(map(str, listed(combine))), to_target, to_source, where
        return self._result("messages", lambda: neighbors.aggregate_messages(self.data, *given))

    def _result(self, job: str, compute: Callable[[], list[pl.Series]]) -> Result:
        meter = Meter(self.data)
        with meter.timing("compute"):
            columns = compute()
        return Result(self.data, Output(columns), meter.stats(job, supersteps=1))
