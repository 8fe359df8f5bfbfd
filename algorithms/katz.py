"""Katz centrality.

Result: the x for which x = alpha * A'x + beta. It exists if alpha is below one over the greatest
eigenvalue of the adjacency matrix A. Message: a score times the edge's weight. Combiner: sum.
A plain round applies that formula. If A is symmetric, conjugate gradients take far fewer rounds.
Stops: when a plain round changes the scores by less than the tolerance in total.
Source: Katz, "A New Status Index Derived from Sociometric Analysis" (1953); Hestenes and Stiefel
(1952).
"""

import math
from typing import Any, Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms._spectral import blend, dots, matrix, unit, vertex_numbers
from bsp.algorithms._weights import asked_weights
from bsp.coordinator.job import JobOptions, run
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import ScalarState, VertexState
from bsp.errors import InputError, require
from bsp.graph.data import GraphData, GraphLike, Weight
from bsp.kernels.types import Floats
from bsp.tables.columns import Column
from bsp.words import option

TELLING_ROUNDS = 30  # plain ones, after which the growth of the change shows the eigenvalue
NOISE = 1e-8  # of the scores' length. A smaller change may grow by rounding alone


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
    accelerate: bool = True,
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
        accelerate: False takes the very rounds that NetworkX does, which may be many more.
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
    # Conjugate gradients would leave scores just below 0 far from a personalization's vertices.
    is_plain = not accelerate or graph.data.schema.directed or alpha <= 0
    kind = Katz if is_plain or personalization is not None else ConjugateKatz
    program = kind(alpha, beta, weight, personalization, initial, tolerance)
    program.normalized = normalized
    return run(program, graph, max_iterations=max_iterations, **job)


class Katz(Program):
    name = "katz"
    score = VertexState(np.float64)
    changes = ScalarState([0.0, 0.0, 0.0])  # in the last plain rounds
    rounds = ScalarState(0)  # plain ones
    normalized: bool
    _takes_partial_rows = True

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

    def plain_round(self, scores: Floats) -> list[float]:
        terms = (self.alpha, self.edges.spread(scores)[0]), (self.beta, self.bases)
        return blend(self.graph, scores, 0, *terms)

    def step(self, superstep: int) -> int:
        change, squares = self.plain_round(self.score)
        if not math.isfinite(change):
            raise self.divergence()
        counts = change >= max(self.tolerance, NOISE * math.sqrt(min(squares, 1e300)))
        self.changes, self.rounds = [*self.changes[1:], change * counts], self.rounds + 1
        return 0 if change < self.tolerance else self.graph.num_vertices

    @property
    def is_growing(self) -> bool:
        return self.rounds >= TELLING_ROUNDS and self.changes[2] > self.changes[0] > 0

    def divergence(self) -> InputError:
        before, _, last = self.changes
        growth = math.sqrt(last) / math.sqrt(before) if before else 0
        limit = f"below about {abs(self.alpha) / growth:.2g}" if growth > 1 else "smaller"
        return InputError(f"katz diverges: on this graph, {option('alpha')} must be {limit}")

    def output(self) -> Output:
        # Only now, since along the paths of a directed graph the change may grow for a while.
        if self.is_growing:
            raise self.divergence()
        scores = unit(self.graph, self.score) if self.normalized else self.score
        return Output([pl.Series("score", scores)])


class ConjugateKatz(Katz):
    """It ends with plain rounds: one as a check, or more if alpha is too large."""

    residual = VertexState(np.float64)  # what a plain round would add
    direction = VertexState(np.float64)
    squares = ScalarState(0.0)  # of the residual, or 0 once the rounds are plain

    def begin(self) -> None:
        super().begin()
        if self.initial is None:
            self.residual = self.beta * self.bases
        else:
            self.residual = self.score.copy()
            self.plain_round(self.residual)
        _, self.squares = blend(self.graph, self.residual, 1, (-1, self.score))
        self.direction = self.residual.copy()

    def parameters(self) -> dict[str, Any]:
        return super().parameters() | {"accelerate": True}

    def step(self, superstep: int) -> int:
        graph, way, before = self.graph, self.direction, self.squares
        if max(self.tolerance, 1e-100) < math.sqrt(before * graph.num_vertices) < math.inf:
            own, product = dots(graph, way, way, image := self.edges.spread(way)[0])
            if 0 < (curvature := own - self.alpha * product) < math.inf:
                size = before / curvature
                blend(graph, self.score, 1, (size, way))
                terms = (-size, way), (size * self.alpha, image)
                _, self.squares = blend(graph, self.residual, 1, *terms)
                blend(graph, way, self.squares / before, (1, self.residual))
                return graph.num_vertices
            self.score[:] = self.squares = 0
        active = super().step(superstep)
        if self.is_growing:
            raise self.divergence()
        return active
