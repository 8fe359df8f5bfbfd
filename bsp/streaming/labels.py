"""Label propagation on a live graph: the ends of the changed edges vote again."""

import numpy as np
import polars as pl

from bsp.algorithms.label_propagation import LabelPropagation
from bsp.engine.incremental import Incremental
from bsp.engine.program import Output
from bsp.engine.state import FrontierState, State, VertexState
from bsp.graph.data import GraphData
from bsp.graph.dynamic import Change
from bsp.tables.ids import TOP_BIT


class Labels(Incremental):
    name = "label-propagation"
    labels = VertexState(np.uint64)
    awake = FrontierState()

    def __init__(
        self, *, seed: int = 0, max_iterations: int = 1000, weight: bool | str | None = None
    ) -> None:
        self.max_iterations, self._program = max_iterations, LabelPropagation(weight, None, seed)

    def prepare(self, graph: GraphData) -> None:
        self._program.prepare(graph)

    def follow(self, change: Change) -> int:
        self.labels[change.born] = self.graph.keys[change.born].view(np.uint64) ^ TOP_BIT
        awake = np.zeros(len(self.labels), np.uint8)
        awake[change.of("both").touched] = awake[self.awake] = 1
        self._program.prepare(self.graph)
        self._program.start(State({"label": self.labels, "awake": awake}))
        self.labels, self.awake = self._program.labels[: len(awake)], self._program.awake
        return self.graph.comm.total(len(self.awake))

    def step(self, superstep: int) -> int:
        active = self._program.step(superstep)
        self.awake = self._program.awake
        return active

    def output(self) -> Output:
        keys = np.where(self.labels > 0, (self.labels ^ TOP_BIT).view(np.int64), self.graph.keys)
        return Output([pl.Series("label", keys)], ("label",))
