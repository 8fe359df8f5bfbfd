"""A topological order of a directed graph, as levels.

Result: for each vertex the number of edges on the longest path that ends at it.
A vertex gets its level once all that point to it have theirs. Stops: when no more can. Any that are
left lie on or after a cycle, which is then named.
Source: Kahn (1962).
"""

from typing import NoReturn, Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.owners import Owners
from bsp.engine.primitives.propagator import Propagator
from bsp.engine.primitives.waves import Depths
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import State
from bsp.errors import CycleError, InputError
from bsp.graph.data import GraphData, GraphLike
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Locals

MOST_NAMED = 50  # vertices of a cycle


@built_in
def topological_order(graph: GraphLike, **job: Unpack[JobOptions]) -> Result:
    """Give each vertex a level, so that every edge leads to a higher one.

    Sorting by `level` gives a topological order.

    Args:
        graph: A directed graph without cycles.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `level`: the number of edges on the longest path to the vertex.

    Raises:
        CycleError: The graph has a cycle, or a loop.

    Example:
        >>> graph = bsp.from_edges([("wash", "dry"), ("dry", "fold"), ("sort", "fold")])
        >>> bsp.algorithms.topological_order(graph).to_dict()
        {'dry': 1, 'fold': 2, 'sort': 0, 'wash': 0}
    """
    if not graph.data.schema.directed:
        raise InputError("a topological order needs a directed graph, and this one is undirected")
    return run(TopologicalOrder(), graph, **job)


class TopologicalOrder(Program):
    name = "topological-order"

    def initial_state(self) -> State:
        return State({"level": arrays.full(len(self.graph.keys), -1, np.int64)})

    def start(self, state: State) -> None:
        self.levels = Depths(self.graph.view("out"), state.arrays["level"])

    def step(self, superstep: int) -> int:
        return self.levels.advance()

    def state(self) -> State:
        return State({"level": self.levels.found})

    def output(self) -> Output:
        found = self.levels.found
        if self.graph.comm.total(len(left := arrays.where(found < 0))):
            _refuse_cycle(self.graph, left)
        return Output([pl.Series("level", found)])


def _refuse_cycle(graph: GraphData, left: Locals) -> NoReturn:
    """Each vertex that is left has others before it. Going to the smallest ends in a cycle."""
    comm, before = graph.comm, graph.keys.copy()
    edges = Propagator(graph.view("out"), np.int64, Combiner.MIN)
    reached, smallest = edges.propagate(graph.keys, left)
    before[reached], count = smallest, None
    far = before.copy()
    # Jumps double, and only where one lands is kept. Once that loses no vertex, all are on cycles.
    while count != (count := comm.total(len(left))):
        landings = Owners(graph, far[left])
        far[left] = landings.fetch(far)
        left = arrays.unique([landings.vertices], len(far))
    keys = [comm.bounds([graph.keys[left]])[0]]
    while len(keys) <= MOST_NAMED and keys[0] not in keys[1:]:
        keys += graph.fetch(np.array(keys[-1:]), before)[0].tolist()
    ids = [graph.ids.id_of(key) for key in reversed(keys)]
    shown = " -> ".join(["..."] * (keys[0] != keys[-1]) + [repr(x) for x in ids])
    raise CycleError(f"there is no topological order, since the graph has the cycle {shown}", ids)
