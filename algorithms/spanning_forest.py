"""A spanning forest of the least or the greatest weight.

Result: its edges. Each superstep is one round of `GrowingForest`, until no tree has an edge to
another. Of edges that weigh the same, the one with the smaller ids wins.
"""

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
from bsp.kernels.primitives import parallel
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
        self.weight, self.sign = weight, -1.0 if maximum else 1.0

    def prepare(self, graph: GraphData) -> None:
        self.weights = None
        if self.weight:
            numbers = weights.checked(graph, self.weight, signed=True)
            self.weights = parallel.elementwise(lambda x: self.sign * x + 0.0, numbers)

    def initial_state(self) -> State:
        return State(tables={"edges": pl.DataFrame(schema=EDGES)})

    def start(self, state: State) -> None:
        self.forest = GrowingForest(self.graph, self.weights, state.arrays.get("tree"))
        self.edges = state.tables["edges"]

    def step(self, superstep: int) -> int:
        self.edges = pl.concat([self.edges, new := self.forest.grow()])
        return self.graph.comm.total(new.height)

    def state(self) -> State:
        return State({"tree": self.forest.trees()}, tables={"edges": self.edges})

    def output(self) -> Output:
        sources, targets, found = map(as_array, self.edges)
        found = self.sign * found + 0.0 if self.weight else found
        with np.errstate(over="ignore", invalid="ignore"):
            total = self.graph.comm.total(float(found.sum()))
        is_whole = not self.weight or self.graph.edge_properties[self.weight].dtype.is_integer()
        is_whole = is_whole and not self.graph.comm.total(np.abs(found).max(initial=0) > 2**53)
        return Output(
            [pl.Series("weight", found.astype(np.int64) if is_whole else found)],
            pairs=(sources, targets),
            figures={"total_weight": int(total) if is_whole else total},
        )
