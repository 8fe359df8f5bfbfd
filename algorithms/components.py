"""Weakly connected components.

Result: the smallest id in each vertex's component. It takes one superstep, of `ConnectedSets`.
"""

from typing import Any, Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.coordinator.job import JobOptions, run
from bsp.engine.incremental import Incremental
from bsp.engine.primitives.connected import ConnectedSets
from bsp.engine.primitives.dynamic_paths import DynamicPaths
from bsp.engine.primitives.owners import smallest_members
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import State, VertexState
from bsp.graph.data import GraphData, GraphLike
from bsp.graph.dynamic import Change
from bsp.partition.adjacency.transpose import ROWS


@built_in
def components(graph: GraphLike, **job: Unpack[JobOptions]) -> Result:
    """Label each vertex with the smallest id that it is connected to, whatever the direction.

    Args:
        graph: If it is directed, the result is its weakly connected components.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `component`.

    Example:
        >>> graph = bsp.from_edges([(2, 1), (2, 3), (8, 9)])
        >>> bsp.algorithms.components(graph).to_dict()
        {1: 1, 2: 1, 3: 1, 8: 8, 9: 8}
    """
    return run(Components(), graph, **job)


class Components(Program):
    name = "components"
    component = VertexState(np.int64)
    _takes_partial_rows = True

    def prepare(self, graph: GraphData) -> None:
        # Both directions make it quicker, but not by what it costs to build or to open them.
        self.has_both = graph.comm.size == 1 and f"both/{ROWS}" in graph.indexes.built
        self.view = graph.view("both") if self.has_both else graph.stored

    def start(self, state: State) -> None:
        if "component" in state.arrays:
            super().start(state)
        else:  # version 1 kept a forest
            self.step(0)

    def step(self, superstep: int) -> int:
        self.component = ConnectedSets(self.view, self.has_both).smallest(self.graph.keys)
        return 0

    def output(self) -> Output:
        return Output([pl.Series("component", self.component)], ("component",))


class IncrementalComponents(Incremental):
    """On a stream, a search over edges of no length. Each vertex starts at a number of its own, so
    a component's vertices end at one. The oldest have the smallest, so that seldom changes."""

    name = "components"

    def prepare(self, graph: Any) -> None:
        if not graph.version:
            self.paths = DynamicPaths(graph, "both", 0.0)

    def follow(self, change: Change) -> int:
        size, rank = self.graph.comm.size, self.graph.comm.rank
        return self.paths.follow(change, {"": lambda own: own * np.float64(size) + rank})

    def step(self, superstep: int) -> int:
        return self.paths.step()

    def output(self) -> Output:
        tokens = np.nan_to_num(self.paths.searches[""].distances, posinf=-1).astype(np.int64)
        return Output(
            [pl.Series("component", smallest_members(self.graph, tokens))], ("component",)
        )
