"""What `eigenvector`, `hits` and `katz` share: the edges as a matrix, and its leading eigenvector.

For a symmetric matrix, a round finds the best blend of three vectors: the scores x,
their last step p, and their residual r = (A - value) x. That ends where a power iteration
would, in about the square root of its rounds. Stops: when r adds up to less than value * tolerance.
Source: Knyazev, "Toward the Optimal Preconditioned Eigensolver" (LOBPCG, 2001).
"""

import math
from abc import abstractmethod
from functools import partial

import numpy as np

from bsp.engine.primitives.propagator import Propagator
from bsp.engine.primitives.vertices import map_vertices
from bsp.engine.program import Program
from bsp.engine.state import ScalarState, VertexState
from bsp.errors import InputError
from bsp.graph import weights
from bsp.graph.data import Direction, GraphData
from bsp.kernels.primitives import eigen
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Floats
from bsp.tables.columns import Column

ROUNDING = 1e-14  # of the value; a shorter residual is noise


def matrix(graph: GraphData, direction: Direction, scales: Floats | None) -> Propagator:
    """Collective. What sums the scores along the edges."""
    edges = Propagator(graph.view(direction), np.float64, Combiner.SUM, scales)
    edges.build_tiles()
    return edges


def vertex_numbers(graph: GraphData, name: Column | None, default: float) -> Floats:
    """Collective. A column's finite numbers, with 0 for a null."""
    if name is None:
        return np.full(len(graph.keys), default)
    column = graph.vertex_column(name)
    numbers = np.where(column.is_null().to_numpy(), 0.0, weights.as_numbers(column))
    if graph.comm.total(not np.isfinite(numbers).all()):
        raise InputError(f"{column.name!r} must hold finite numbers")
    return numbers.astype(np.float64, copy=False)


def dots(graph: GraphData, x: Floats, y: Floats, z: Floats) -> list[float]:
    """Collective. The products of x with y and with z."""
    return map_vertices(graph, eigen.products, x, y, z)


def blend(graph: GraphData, x: Floats, a: float, *terms: tuple[float, Floats]) -> list[float]:
    """Collective. Multiply x by a, and add up to two other vectors, each after its factor. Return
    the total change, and the new sum of squares."""
    (b, y), (c, z), *_ = *terms, (0, x), (0, x)
    return map_vertices(graph, partial(eigen.blend, a=a, b=b, c=c), x, y, z)


def unit(graph: GraphData, x: Floats) -> Floats:
    """Collective. Scaled to a length of 1, unless it is 0."""
    x = x / (graph.comm.greatest(np.abs(x).max(initial=0)) or 1)
    return x / (math.sqrt(dots(graph, x, x, x)[0]) or 1)


class LeadingVector(Program):
    """Of a symmetric matrix without negative entries."""

    x = VertexState(np.float64)
    r = VertexState(np.float64)
    p = VertexState(np.float64)
    q = VertexState(np.float64)  # (A - value) p
    value = ScalarState(0.0)
    tolerance: float
    _takes_partial_rows = True

    @abstractmethod
    def times(self, vector: Floats) -> Floats: ...

    def begin_at(self, guess: Floats) -> None:
        self.x, self.r = guess, self.times(guess).copy()
        self.value, _ = dots(self.graph, self.x, self.r, self.r)
        blend(self.graph, self.r, 1, (-self.value, self.x))

    def step(self, superstep: int) -> int:
        graph, vectors = self.graph, (self.x, self.r, self.p, self.q, self.times(self.r))
        rise, to_x, to_p = eigen.best_blend(map_vertices(graph, eigen.gram, *vectors), self.value)
        rule = partial(eigen.rotate, to_x=to_x, to_p=to_p, value=self.value, rise=rise)
        size, squares = map_vertices(graph, rule, *vectors)
        self.value += rise
        is_done = size < self.tolerance * self.value or squares <= (ROUNDING * self.value) ** 2
        return 0 if is_done else graph.num_vertices

    def vector(self) -> Floats:
        """Collective. A score that is nearly 0 may have been overshot."""
        sign = math.copysign(1, self.graph.comm.total(self.x.sum()))
        return unit(self.graph, np.where(self.x * sign > 0, abs(self.x), 0))
