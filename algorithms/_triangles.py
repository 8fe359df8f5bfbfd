"""The program that `triangles` and `clustering` share.

Each superstep finds the triangles of a hashed share of the vertices, which bounds its time and its
memory.
"""

import numpy as np

from bsp.engine.primitives.intersections import Intersections
from bsp.engine.program import Program
from bsp.engine.state import State
from bsp.graph.data import GraphData
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.ids import hashed

ROUND_EDGES = 1 << 23  # of the whole graph, in one superstep
MOST_ROUNDS = 64


class TriangleCount(Program):
    """With `by_direction`, a triangle counts for a vertex once for each way of the far edge."""

    def __init__(self, by_direction: bool) -> None:
        self.by_direction = by_direction

    def prepare(self, graph: GraphData) -> None:
        self.intersections = Intersections(graph, self.by_direction)
        self.rounds = min(self.intersections.total_edges // ROUND_EDGES + 1, MOST_ROUNDS)

    def initial_state(self) -> State:
        return State({"count": np.empty(0)}, {"done": 0})

    def start(self, state: State) -> None:
        self.done = state.scalars.get("done")
        if self.done != 0:
            self.intersections.counts()[:] = state.arrays["count"]
        if self.rounds > 1:
            self.turns = parallel.elementwise(
                lambda keys: ((hashed(keys, 1) >> 32) * self.rounds >> 32).astype(np.uint8),
                self.graph.keys,
            )

    def step(self, superstep: int) -> int:
        if self.done is None:  # a checkpoint of version 1, whose shares were others
            self.done = self.intersections.counts()[:] = 0
        self.intersections.add(
            arrays.where(self.turns == self.done)
            if self.rounds > 1
            else arrays.positions(len(self.graph.keys))
        )
        self.done += 1
        left = self.rounds - self.done
        return left and max(self.graph.num_vertices * left // self.rounds, 1)

    def state(self) -> State:
        return State({"count": self.intersections.counts()}, {"done": self.done})
