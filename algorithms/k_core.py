"""Core numbers, by peeling the simple undirected graph.

Result: for each vertex the largest k for which it is in a subgraph whose degrees are all k or more.
Vertices with at most k neighbours left are removed, and others fall in turn. Then k rises.
Message: 1 to each neighbour. Combiner: sum.
"""

from typing import Unpack

import numpy as np

from bsp.algorithms._built_in import built_in
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.propagator import Propagator
from bsp.engine.primitives.simple import simple_view
from bsp.engine.program import Program
from bsp.engine.result import Result
from bsp.engine.state import ScalarState, VertexState
from bsp.graph.data import GraphData, GraphLike
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Locals

GONE = 2**62  # the count of neighbours that a removed vertex is given


@built_in
def k_core(graph: GraphLike, **job: Unpack[JobOptions]) -> Result:
    """Find each vertex's core number; the k-core is the vertices with k or more.

    The core number is the largest k for which the vertex lies in a subgraph where every vertex
    has at least k neighbours.

    Args:
        graph: Direction, loops and parallel edges are ignored.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `core`.

    Example:
        >>> graph = bsp.from_edges([(1, 2), (2, 3), (1, 3), (3, 4)], directed=False)
        >>> bsp.algorithms.k_core(graph).to_dict()
        {1: 2, 2: 2, 3: 2, 4: 1}
    """
    return run(KCore(), graph, **job)


class KCore(Program):
    name = "k-core"
    left = VertexState(np.int64)  # neighbours
    core = VertexState(np.int64, result=True)
    k = ScalarState(0)
    _takes_partial_rows = True

    def prepare(self, graph: GraphData) -> None:
        self.view = simple_view(graph, "both")
        self.edges = Propagator(self.view, np.int64, Combiner.SUM, transpose=self.view)

    def begin(self) -> None:
        self.left[:] = self.view.of_vertices(self.view.degrees)

    def resume(self) -> None:
        self.rest, self.stays = arrays.positions(len(self.left)), self.left < GONE // 2
        self._choose(arrays.where(self.left <= self.k))

    def step(self, superstep: int) -> int:
        self._remove(self.frontier)
        fallen, leaving = self.edges.cascade(self.left, self.frontier, self.stays, floor=self.k)
        if len(fallen) > len(leaving):
            self._remove(fallen)
            arrays.fill(self.left, leaving, self.k)  # their neighbours have yet to hear
        return self._choose(leaving)

    def _remove(self, vertices: Locals) -> None:
        for state, value in (self.core, self.k), (self.left, GONE), (self.stays, False):
            arrays.fill(state, vertices, value)

    def _choose(self, leaving: Locals) -> int:
        """Settle who leaves next, raising k if no one would, and return how many they are."""
        self.frontier, comm = leaving, self.graph.comm
        if count := comm.total(len(leaving)):
            return count
        self.rest = arrays.compress(self.rest, arrays.take(self.stays, self.rest))
        left = arrays.take(self.left, self.rest)
        if (k := comm.least(left.min(initial=GONE))) == GONE:
            return 0
        self.k = int(k)
        return self._choose(arrays.compress(self.rest, left <= self.k))
