"""A greedy colouring, largest degree first. Direction and loops are ignored.

Result: for each vertex the least colour that no neighbour before it in that order has.
Each vertex waits for just those neighbours, so the colours are those of the serial method.
Source: Welsh and Powell (1967); Jones and Plassmann (1993).
"""

from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.waves import GreedyColors
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import State
from bsp.errors import InputError
from bsp.graph.data import GraphData, GraphLike
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.ids import hashed, salt_for
from bsp.words import option


@built_in
def coloring(
    graph: GraphLike, *, seed: int = 0, by_id: bool = False, **job: Unpack[JobOptions]
) -> Result:
    """Colour the vertices greedily, so that no two neighbours have the same colour.

    Vertices choose in order of falling degree. That gives few colours, but not always the fewest.

    Args:
        graph: Direction is ignored. Loops and parallel edges only add to the degrees.
        seed: Another seed puts vertices of equal degree in another order.
        by_id: Put them in the order of their ids instead.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `color`, which counts from 0. `stats["colors"]` is how many there are.

    Example:
        >>> graph = bsp.from_edges([(1, 2), (2, 3), (1, 3), (3, 4)], directed=False)
        >>> bsp.algorithms.coloring(graph, by_id=True).to_dict()
        {1: 1, 2: 2, 3: 0, 4: 1}
    """
    if by_id and seed:
        raise InputError(f"give {option('seed')} or {option('by_id')}, not both")
    return run(Coloring(None if by_id else seed), graph, **job)


class Coloring(Program):
    name = "coloring"

    def __init__(self, seed: int | None) -> None:
        self.seed = seed

    def prepare(self, graph: GraphData) -> None:
        self.view, self.degrees = graph.view("both"), graph.degrees()

    def initial_state(self) -> State:
        return State({"color": arrays.full(len(self.graph.keys), -1, np.int64)})

    def start(self, state: State) -> None:
        ties = self.graph.keys
        if self.seed is not None:
            salt = salt_for(self.seed, 0)
            ties = parallel.elementwise(lambda keys: hashed(keys, salt).view(np.int64), ties)
        self.colors = GreedyColors(self.view, self.degrees, ties, state.arrays["color"])

    def step(self, superstep: int) -> int:
        return self.colors.advance()

    def state(self) -> State:
        return State({"color": self.colors.found})

    def output(self) -> Output:
        found = self.colors.found
        count = int(self.graph.comm.greatest(found.max(initial=-1))) + 1
        return Output([pl.Series("color", found)], figures={"colors": count})
