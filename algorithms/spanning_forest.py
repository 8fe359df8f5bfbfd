"""A spanning forest of the least or the greatest weight.

Result: its edges. Each superstep is one round of `GrowingForest`.
Of edges that weigh the same, the one with the smaller ids wins.
"""

from collections.abc import Iterator
from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.forest import EDGES, GrowingForest
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import State
from bsp.graph import weights
from bsp.graph.data import GraphData, GraphLike, Length
from bsp.partition.exchange.shuffle import as_array


@built_in
def spanning_forest(
    graph: GraphLike, *, weight: Length = None, maximum: bool = False, **job: Unpack[JobOptions]
) -> Result:
    """Find the lightest set of edges that keeps each component connected.

    Args:
        graph: The direction of its edges is ignored.
        weight: The edge column of weights, chosen as for `bellman_ford`. They may be negative.
        maximum: Find the heaviest forest instead.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `source`, `target` and `weight`, with the smaller id as the source.
        `stats["total_weight"]` is the sum of the weights.

    Example:
        >>> graph = bsp.from_edges([(1, 2, 4.0), (2, 3, 1.5), (3, 1, 2.0)])
        >>> bsp.algorithms.spanning_forest(graph).to_dict()
        {(1, 3): 2.0, (2, 3): 1.5}
    """
    name = weights.choose(graph.data, weight, guess=True)
    return run(SpanningForest(name, bool(maximum)), graph, **job)


class SpanningForest(Program):
    name = "spanning-forest"

    def __init__(self, weight: str | None = None, maximum: bool = False) -> None:
        self.weight, self.sign = weight, -1 if maximum else 1

    def prepare(self, graph: GraphData) -> None:
        self.weights = weights.checked(graph, self.weight, signed=True) if self.weight else None

    def initial_state(self) -> State:
        return State(tables={"edges": pl.DataFrame(schema=EDGES)})

    def start(self, state: State) -> None:
        self.forest = GrowingForest(self.graph, self.weights, self.sign, state.arrays.get("tree"))
        self.edges, self.steps = state.tables["edges"], self.work()

    def work(self) -> Iterator[int]:
        """After each superstep, the number of trees."""
        for new in self.forest.rounds():
            self.edges = self.edges.vstack(new)
            yield self.graph.num_vertices - self.graph.comm.total(self.edges.height)

    def step(self, superstep: int) -> int:
        return next(self.steps, 0)

    def state(self) -> State:
        return State({"tree": self.forest.trees()}, tables={"edges": self.edges})

    def output(self) -> Output:
        sources, targets, found = map(as_array, self.edges)
        found = found if self.sign > 0 else 0 - found
        with np.errstate(over="ignore", invalid="ignore"):
            total = self.graph.comm.total(float(found.sum()))
        is_whole = not self.weight or self.graph.edge_properties[self.weight].dtype.is_integer()
        is_whole = is_whole and not self.graph.comm.total(np.abs(found).max(initial=0) > 2**53)
        return Output(
            [pl.Series("weight", found.astype(np.int64) if is_whole else found)],
            pairs=(sources, targets),
            figures={"total_weight": int(total) if is_whole else total},
        )
