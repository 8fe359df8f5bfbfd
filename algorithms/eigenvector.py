"""Eigenvector centrality.

Result: the leading left eigenvector of the adjacency matrix A, of length 1.
Message: a score times the edge's weight. Combiner: sum.
A directed graph takes a power iteration with A + shift, in which the shift damps oscillation.
NetworkX's shift is 1. Ours follows the eigenvalue, so the unit of the weights does not matter.
Stops: when a round changes the scores by less than the tolerance in total.
Source: Bonacich (1987).
"""

import math
from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms._spectral import LeadingVector, blend, dots, matrix, unit, vertex_numbers
from bsp.algorithms._weights import asked_weights, near_one
from bsp.coordinator.job import JobOptions, run
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import VertexState
from bsp.errors import InputError, require
from bsp.graph.data import GraphData, GraphLike, Weight
from bsp.kernels.types import Floats
from bsp.tables.columns import Column

SHIFT = 0.25  # of the eigenvalue


@built_in
def eigenvector(
    graph: GraphLike,
    *,
    weight: Weight = None,
    initial: Column | None = None,
    accelerate: bool = True,
    tolerance: float = 1e-8,
    max_iterations: int = 10_000,
    **job: Unpack[JobOptions],
) -> Result:
    """Score each vertex in proportion to the scores of those that point to it.

    Args:
        graph: Parallel edges add up.
        weight: The edge column by which a score is multiplied. By default all edges count 1.
        initial: The vertex column of the scores to start from. By default all are equal.
        accelerate: False takes the very rounds that NetworkX does, which are many more.
        tolerance: Stop once a round changes the scores by less than this in total.
        max_iterations: Stop with a warning after this many rounds.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `score`. The squares of the scores add up to 1.

    Example:
        >>> graph = bsp.from_edges([(1, 2), (2, 3), (1, 3), (3, 4)], directed=False)
        >>> bsp.algorithms.eigenvector(graph).top(1).rows()
        [(3, 0.61...)]
    """
    require(tolerance >= 0, "the tolerance", "0 or more", tolerance)
    kind = Symmetric if accelerate and not graph.data.schema.directed else PowerIteration
    program = kind(weight, initial, accelerate, tolerance)
    return run(program, graph, max_iterations=max_iterations, **job)


class Eigenvector(Program):
    _takes_partial_rows = True

    def __init__(
        self, weight: Weight, initial: Column | None, accelerate: bool, tolerance: float
    ) -> None:
        self.name, self.weight, self.initial = "eigenvector", weight, initial
        self.accelerate, self.tolerance = accelerate, tolerance

    def prepare(self, graph: GraphData) -> None:
        scales, self.factor = near_one(graph.comm, asked_weights(graph, self.weight, "out"))
        self.edges = matrix(graph, "out", scales)

    def times(self, vector: Floats) -> Floats:
        return self.edges.spread(vector)[0]

    def first_guess(self) -> Floats:
        graph, x = self.graph, vertex_numbers(self.graph, self.initial, 1.0)
        negative, positive = graph.comm.totals(np.array([(x < 0).any(), x.any()]))
        if graph.num_vertices and (negative or not positive):
            raise InputError(f"{self.initial!r} must hold numbers from 0 up, and not only 0")
        return unit(graph, x)


class Symmetric(Eigenvector, LeadingVector):
    def begin(self) -> None:
        self.begin_at(self.first_guess())

    def output(self) -> Output:
        return Output([pl.Series("score", self.vector())])


class PowerIteration(Eigenvector):
    score = VertexState(np.float64, result=True)

    def begin(self) -> None:
        self.score = self.first_guess()
        if not self.accelerate:
            self.score /= self.graph.comm.total(self.score.sum()) or 1

    def step(self, superstep: int) -> int:
        graph, x, image = self.graph, self.score, self.times(self.score)
        squares, product = dots(graph, image, image, x)
        shift = SHIFT * math.sqrt(squares) if self.accelerate else self.factor
        shift = min(shift, 1e100) if squares else 1  # beside more, the image is nothing
        own = 1 if superstep else dots(graph, x, x, x)[0]
        length = math.sqrt(squares + shift * (2 * product + shift * own))
        change, _ = blend(graph, x, shift / length, (1 / length, image))
        return 0 if change < self.tolerance else graph.num_vertices
