"""The program that `triangles` and `clustering` share.

Each superstep finds the triangles of a hashed share of the vertices, which bounds the memory for
messages.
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
        self.rounds = rounds = min(self.intersections.total_edges // ROUND_EDGES + 1, MOST_ROUNDS)
        self.turns = parallel.elementwise(
            lambda keys: (hashed(keys, 1) % np.uint64(rounds)).astype(np.uint8), graph.keys
        )

    def initial_state(self) -> State:
        return State({"count": np.zeros(len(self.graph.keys), np.int64)})

    def start(self, state: State) -> None:
        self.earlier = state.arrays["count"]

    def step(self, superstep: int) -> int:
        self.intersections.add(arrays.where(self.turns == superstep))
        left = self.rounds - 1 - superstep
        return left and max(self.graph.num_vertices * left // self.rounds, 1)

    def state(self) -> State:
        return State({"count": self.earlier + self.intersections.counts()})
