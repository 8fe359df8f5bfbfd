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
from bsp.graph.data import HasData, Weight
from bsp.kernels.primitives import arrays, messages
from bsp.kernels.primitives.combiners import Combiner


@built_in
def degrees(graph: HasData, *, weight: Weight = None, **job: Unpack[JobOptions]) -> Result:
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

    def __init__(self, weight: Weight) -> None:
        self.weight = weight

    def step(self, superstep: int) -> int:
        """The answer takes one pass, and so has no state worth a checkpoint."""
        return 0

    def output(self) -> Output:
        graph, view = self.graph, self.graph.stored
        if name := weights.choose(graph, self.weight, guess=False):
            numbers = weights.checked(graph, name, signed=True).astype(np.float64, copy=False)
            edges = Propagator(view, np.float64, Combiner.SUM, numbers)
            vertices, totals = edges.propagate(1.0, arrays.positions(len(graph.keys)))
            incoming = np.zeros(len(graph.keys))
            messages.combine(totals, vertices, Combiner.SUM, incoming)
            ins, outs = pl.Series(incoming), pl.Series(sums_by_source(view, numbers))
        else:
            ins, outs = pl.Series(graph.in_degrees()), pl.Series(view.degrees)
        total = (ins + outs).alias("degree")
        if name:
            overflowing = graph.keys[~total.is_finite().to_numpy()]
            if graph.comm.total(len(overflowing)):
                vertex = graph.ids.id_of(graph.comm.bounds([overflowing])[0])
                raise InputError(f"the weights at vertex {vertex!r} add up past 1e308; scale them")
        ways = [ins.alias("in_degree"), outs.alias("out_degree")]
        return Output([total, *ways] if graph.schema.directed else [total])
