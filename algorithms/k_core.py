"""Core numbers, by peeling the simple undirected graph.

Result: for each vertex the largest k for which it is in a subgraph whose degrees are all k or more.
Each superstep removes the vertices with at most k neighbours left. When there are none, k rises.
Message: 1 to each neighbour. Combiner: sum.
"""

from typing import Unpack

import numpy as np

from bsp.algorithms._built_in import built_in
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.simple import simple_view
from bsp.engine.program import Program
from bsp.engine.result import Result
from bsp.engine.spread import Spreader
from bsp.engine.state import ScalarState, VertexState
from bsp.graph.data import GraphData, HasData
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Locals

GONE = 2**62  # the count of neighbours that a removed vertex is given


@built_in
def k_core(graph: HasData, **job: Unpack[JobOptions]) -> Result:
    """Find each vertex's core number; the k-core is the vertices with k or more.

    Returns:
        The columns `id` and `core`.
    """
    return run(KCore(), graph, **job)


class KCore(Program):
    name = "k-core"
    left = VertexState(np.int64)  # neighbours
    core = VertexState(np.int64, result=True)
    k = ScalarState(0)

    def prepare(self, graph: GraphData) -> None:
        self.comm, self.view = graph.comm, simple_view(graph, "both")[0]
        self.spreader = Spreader(self.view, np.int64, Combiner.SUM)

    def begin(self) -> None:
        self.left[:] = self.view.degrees

    def resume(self) -> None:
        self.rest = arrays.positions(len(self.left))
        self._choose(arrays.where(self.left <= self.k))

    def _choose(self, leaving: Locals) -> int:
        """Settle who leaves next, and return how many they are."""
        self.leaving = leaving
        if count := self.comm.total(len(leaving)):
            return count
        left = arrays.take(self.left, self.rest)
        self.rest, left = (x.compress(left < GONE // 2) for x in (self.rest, left))
        if (k := min(self.comm.gather_numbers(left.min(initial=GONE))[0])) == GONE:
            return 0
        self.k = int(k)
        return self._choose(self.rest.compress(left <= self.k))

    def step(self, superstep: int) -> int:
        arrays.fill(self.core, self.leaving, self.k)
        arrays.fill(self.left, self.leaving, GONE)
        vertices, losses = self.spreader.send(self.leaving, 1)
        left = arrays.take(self.left, vertices) - losses
        arrays.put(left, vertices, self.left)
        return self._choose(vertices.compress(left <= self.k))
