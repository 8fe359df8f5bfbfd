"""Each vertex's number of edges, or their total weight. A loop counts at both its ends."""

from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.reductions import folded, sums_by_source
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import State
from bsp.errors import InputError
from bsp.graph import weights
from bsp.graph.data import GraphData, HasData, Weight
from bsp.kernels.primitives.combiners import Combiner


@built_in
def degrees(graph: HasData, *, weight: Weight = None, **job: Unpack[JobOptions]) -> Result:
    """Count each vertex's edges.

    Args:
        weight: A column to add up instead.

    Returns:
        The columns `id` and `degree`, and on a directed graph `in_degree` and `out_degree`.
    """
    return run(Degrees(weight), graph, **job)


class Degrees(Program):
    name = "degrees"

    def __init__(self, weight: Weight) -> None:
        self.weight = weight

    def prepare(self, graph: GraphData) -> None:
        self.graph, name = graph, weights.choose(graph, self.weight, guess=False)
        self.weights = (
            weights.checked(graph, name, signed=True).astype(np.float64) if name else None
        )

    def initial_state(self) -> State:
        return State()

    def start(self, state: State) -> None:
        self.sums = state.arrays

    def step(self, superstep: int) -> int:
        view = self.graph.stored
        if self.weights is None:
            self.sums = {"in_degree": self.graph.in_degrees(), "out_degree": view.degrees}
            return 0
        incoming = folded(self.weights, view.targets, view.plan.slots, Combiner.SUM)
        view.plan.reduce(incoming, Combiner.SUM)
        self.sums = {
            "in_degree": incoming[: view.plan.vertices],
            "out_degree": sums_by_source(view, self.weights),
        }
        return 0

    def state(self) -> State:
        return State(self.sums)

    def output(self) -> Output:
        if not self.sums:  # a graph without vertices takes no superstep
            self.step(0)
        graph = self.graph
        shown = self.sums if graph.schema.directed else {}
        total = pl.Series("degree", self.sums["in_degree"]) + pl.Series(self.sums["out_degree"])
        if self.weights is not None:
            overflowing = graph.keys[~total.is_finite().to_numpy()]
            if graph.comm.total(len(overflowing)):
                vertex = graph.ids.id_of(graph.comm.bounds([overflowing])[0])
                raise InputError(f"the weights at vertex {vertex!r} add up past 1e308; scale them")
        return Output([total, *(pl.Series(name, sums) for name, sums in shown.items())])
