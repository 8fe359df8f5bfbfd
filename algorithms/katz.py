"""Katz centrality, by NetworkX's iteration.

Result: the x for which x = alpha * A'x + beta. It exists if alpha is below one over the greatest
eigenvalue of the adjacency matrix A. Message: a score times the edge's weight. Combiner: sum.
Stops: when a round changes the scores by less than the tolerance in total.
Source: Katz, "A New Status Index Derived from Sociometric Analysis" (1953).
"""

import math
from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms._spectral import blend, matrix, unit, vertex_numbers
from bsp.algorithms._weights import asked_weights
from bsp.coordinator.job import JobOptions, run
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import ScalarState, VertexState
from bsp.errors import InputError, require
from bsp.graph.data import GraphData, GraphLike, Weight
from bsp.tables.columns import Column
from bsp.words import option


@built_in
def katz(
    graph: GraphLike,
    *,
    alpha: float = 0.1,
    beta: float = 1.0,
    weight: Weight = None,
    personalization: Column | None = None,
    initial: Column | None = None,
    normalized: bool = True,
    tolerance: float = 1e-6,
    max_iterations: int = 1000,
    **job: Unpack[JobOptions],
) -> Result:
    """Score each vertex by the walks that end there, of which a longer one counts less.

    Args:
        graph: Parallel edges add up.
        alpha: Each edge multiplies what a walk counts by this. If it is too large for the graph,
            the scores grow without end, and the error says how small it must be.
        beta: What a walk of no edges counts.
        weight: The edge column by which a walk is multiplied too.
        personalization: The vertex column by which `beta` is multiplied. A null is 0.
        initial: The vertex column of the scores to start from. By default all are 0.
        normalized: Scale the scores so that their squares add up to 1.
        tolerance: Stop once a round changes the scores by less than this in total, before scaling.
        max_iterations: Stop with a warning after this many rounds.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `score`.

    Example:
        >>> graph = bsp.from_edges([(1, 2), (2, 3)])
        >>> bsp.algorithms.katz(graph, alpha=0.5, normalized=False).to_dict()
        {1: 1.0, 2: 1.5, 3: 1.75}
    """
    for name, value in ("alpha", alpha), ("beta", beta):
        require(math.isfinite(value), name, "a finite number", value)
    require(tolerance >= 0, "the tolerance", "0 or more", tolerance)
    program = Katz(alpha, beta, weight, personalization, initial, tolerance)
    program.normalized = normalized
    return run(program, graph, max_iterations=max_iterations, **job)


class Katz(Program):
    name = "katz"
    score = VertexState(np.float64)
    changes = ScalarState([0.0, 0.0, 0.0])  # in the last rounds
    normalized: bool

    def __init__(
        self,
        alpha: float,
        beta: float,
        weight: Weight,
        personalization: Column | None,
        initial: Column | None,
        tolerance: float,
    ) -> None:
        self.alpha, self.beta, self.weight, self.tolerance = alpha, beta, weight, tolerance
        self.personalization, self.initial = personalization, initial

    def prepare(self, graph: GraphData) -> None:
        self.edges = matrix(graph, "out", asked_weights(graph, self.weight, "out"))
        self.bases = vertex_numbers(graph, self.personalization, 1.0)

    def begin(self) -> None:
        self.score = vertex_numbers(self.graph, self.initial, 0.0)

    def step(self, superstep: int) -> int:
        terms = (self.alpha, self.edges.spread(self.score)[0]), (self.beta, self.bases)
        change, _ = blend(self.graph, self.score, 0, *terms)
        if not math.isfinite(change):
            raise self._divergence()
        self.changes = [*self.changes[1:], change]
        return 0 if change < self.tolerance else self.graph.num_vertices

    def _divergence(self) -> InputError:
        before, _, last = self.changes
        growth = math.sqrt(last) / math.sqrt(before) if before else 0
        limit = f"below about {abs(self.alpha) / growth:.2g}" if growth > 1 else "smaller"
        return InputError(f"katz diverges: on this graph, {option('alpha')} must be {limit}")

    def output(self) -> Output:
        scores = unit(self.graph, self.score) if self.normalized else self.score
        return Output([pl.Series("score", scores)])
