"""What `eigenvector`, `hits` and `katz` share: the edges as a matrix, and its leading eigenvector.

For a symmetric matrix, a round finds the best blend of three vectors: the scores x,
their last step p, and their residual r = (A - value) x. That ends where a power iteration
would, in about the square root of its rounds. Stops: when r adds up to less than value * tolerance.
Source: Knyazev, "Toward the Optimal Preconditioned Eigensolver" (LOBPCG, 2001).
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from itertools import combinations
from operator import mul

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
    x = x / (max(graph.comm.gather_numbers(np.abs(x).max(initial=0))[0]) or 1)
    return x / (math.sqrt(dots(graph, x, x, x)[0]) or 1)


class LeadingVector(Program):
    """Of a symmetric matrix without negative entries."""

    x = VertexState(np.float64)
    r = VertexState(np.float64)
    p = VertexState(np.float64)
    q = VertexState(np.float64)  # (A - value) p
    value = ScalarState(0.0)
    tolerance: float

    @abstractmethod
    def times(self, vector: Floats) -> Floats: ...

    def begin_at(self, guess: Floats) -> None:
        self.x, self.r = guess, self.times(guess).copy()
        self.value, _ = dots(self.graph, self.x, self.r, self.r)
        blend(self.graph, self.r, 1, (-self.value, self.x))

    def step(self, superstep: int) -> int:
        graph, vectors = self.graph, (self.x, self.r, self.p, self.q, self.times(self.r))
        xx, xp, xr, pp, pr, rr, pq, pa, ra = map_vertices(graph, eigen.gram, *vectors)
        pa, ra = pa - self.value * pr, ra - self.value * rr
        # The three are at right angles in theory, but trusting that lets rounding errors grow.
        basis = _orthonormal([[xx, xp, xr], [xp, pp, pr], [xr, pr, rr]])
        images = [_times([[xr, pr, rr], [pr, pq, pa], [rr, pa, ra]], u) for u in basis]
        rise, (a, *step) = _leading([_times(basis, image) for image in images])
        moved, columns = math.sqrt(sum(x * x for x in step)), [*zip(*basis, strict=True)]
        to_x = _times(columns, [a, *step])
        to_p = _times(columns, [-moved, *(a * x / (moved or 1) for x in step)])
        rule = partial(eigen.rotate, to_x=to_x, to_p=to_p, value=self.value, rise=rise)
        size, squares = map_vertices(graph, rule, *vectors)
        self.value += rise
        is_done = size < self.tolerance * self.value or squares <= (ROUNDING * self.value) ** 2
        return 0 if is_done else graph.num_vertices

    def vector(self) -> Floats:
        """Collective. A score that is nearly 0 may have been overshot."""
        sign = math.copysign(1, self.graph.comm.total(self.x.sum()))
        return unit(self.graph, np.maximum(self.x * sign, 0))


# Vectors and matrices of at most 3 rows, by hand: BLAS and LAPACK would depend on the processor.


def _times(rows: Sequence[Sequence[float]], vector: Sequence[float]) -> list[float]:
    return [sum(map(mul, row, vector)) for row in rows]


def _orthonormal(products: list[list[float]]) -> list[list[float]]:
    """Given the products of three vectors, blends of them that are a basis of their span."""
    basis: list[list[float]] = []
    for i, row in enumerate(products):
        new = [float(i == j) for j in range(3)]
        for old, overlap in zip(basis, _times(basis, row), strict=True):
            new = [x - overlap * y for x, y in zip(new, old, strict=True)]
        if (square := sum(map(mul, row, new))) > 1e-6 * row[i]:
            basis.append([x / math.sqrt(square) for x in new])
    return basis


def _leading(m: list[list[float]]) -> tuple[float, list[float]]:
    """The greatest eigenvalue of a symmetric matrix and its vector, by Jacobi's rotations."""
    places = range(len(m))
    vectors = [[float(i == j) for j in places] for i in places]
    for i, j in [*combinations(places, 2)] * 5:
        if abs(off := m[i][j]) > 1e-30 * abs(gap := m[j][j] - m[i][i]):
            ratio, others = gap / (2 * off), [k for k in places if i != k != j]
            tan = math.copysign(1, ratio) / (abs(ratio) + math.sqrt(ratio * ratio + 1))
            sin = tan * (cos := 1 / math.sqrt(tan * tan + 1))
            m[i][i], m[j][j], m[i][j], m[j][i] = m[i][i] - tan * off, m[j][j] + tan * off, 0, 0
            for row in [m[k] for k in others] + vectors:
                row[i], row[j] = cos * row[i] - sin * row[j], sin * row[i] + cos * row[j]
            for k in others:
                m[i][k], m[j][k] = m[k][i], m[k][j]
    best = max(places, key=lambda i: m[i][i])
    return m[best][best], [row[best] for row in vectors]
