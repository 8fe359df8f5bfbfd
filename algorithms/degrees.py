"""Each vertex's number of edges, or their total weight. A loop counts at both its ends."""

from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.propagator import Propagator
from bsp.engine.primitives.reductions import sums_by_source
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.errors import InputError
from bsp.graph import weights
from bsp.graph.data import GraphData, GraphLike, Weight
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Array


@built_in
def degrees(graph: GraphLike, *, weight: Weight = None, **job: Unpack[JobOptions]) -> Result:
    """Count each vertex's edges.

    Args:
        graph: A loop counts at both its ends.
        weight: An edge column to add up, in place of counting.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `degree`, and on a directed graph `in_degree` and `out_degree`.

    Example:
        >>> graph = bsp.from_edges([(1, 2), (2, 3), (1, 3), (3, 4)], directed=False)
        >>> bsp.algorithms.degrees(graph).to_dict()
        {1: 2, 2: 2, 3: 3, 4: 1}
    """
    return run(Degrees(weight), graph, **job)


class Degrees(Program):
    name = "degrees"
    _takes_partial_rows = True

    def __init__(self, weight: Weight) -> None:
        self.weight = weight

    def step(self, superstep: int) -> int:
        """The answer takes one pass, and so has no state worth a checkpoint."""
        return 0

    def output(self) -> Output:
        graph = self.graph
        if name := weights.choose(graph, self.weight, guess=False):
            columns = _weighted(graph, name)
        elif graph.schema.directed:
            columns = [graph.degrees(), graph.in_degrees(), graph.out_degrees()]
        else:
            columns = [graph.degrees()]
        names = ("degree", "in_degree", "out_degree") if graph.schema.directed else ("degree",)
        return Output([*map(pl.Series, names, columns)])


def _weighted(graph: GraphData, name: str) -> list[Array]:
    """Each own vertex's total weight, that of its in-edges, and that of its out-edges."""
    numbers = parallel.cast(weights.checked(graph, name, signed=True), np.float64)
    edges = Propagator(graph.stored, np.float64, Combiner.SUM, numbers)
    vertices, totals = edges.propagate(1.0, arrays.positions(len(graph.keys)))
    ins, outs = np.zeros(len(graph.keys)), sums_by_source(graph.stored, numbers)
    arrays.put(totals, vertices, ins)
    with np.errstate(over="ignore", invalid="ignore"):
        total = ins + outs
    if graph.comm.total(len(overflowing := graph.keys[~np.isfinite(total)])):
        vertex = graph.ids.id_of(graph.comm.bounds([overflowing])[0])
        raise InputError(f"the weights at vertex {vertex!r} add up past 1e308; scale them")
    return [total, ins, outs]
