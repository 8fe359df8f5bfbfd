"""Rules for `checked` that the primitives on labels share."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from bsp.engine.checked import calls
from bsp.engine.primitives.checks import Primitive, optional, own_vertices, per_edge
from bsp.errors import InputError, require
from bsp.graph.data import GraphData
from bsp.kernels.primitives import arrays
from bsp.kernels.types import Floats, Locals


def vertex_set(self: Primitive, name: str, given: Any) -> Locals:
    """Own vertices. One that is repeated counts once."""
    ordered = np.sort(own_vertices(self, name, given))
    return ordered.compress(arrays.run_starts(ordered))


def edge_amounts(self: Primitive, name: str, given: Any) -> Floats | None:
    """Weights that are added up, or None."""
    weights: Floats | None = optional(per_edge(np.float64))(self, name, given)
    if weights is not None and not (weights.min(initial=0) >= 0 and weights.sum() < 1e300):
        raise InputError(f"{name} must be 0 or more, and add up to less than 1e300")
    return weights


def graph_of_view(self: Primitive, name: str, given: Any) -> GraphData:
    graph = calls.inner(given)
    if not isinstance(graph, GraphData) or len(graph.keys) != self.plan.vertices:
        raise InputError(f"{name} must be the graph of the view, not {calls.shown(given)}")
    return graph


def salt(_: Primitive, name: str, given: Any) -> int:
    require(isinstance(given, Integral), name, "a whole number", given)
    return int(given) % 2**64


def amount(_: Primitive, name: str, given: Any) -> float:
    require(isinstance(given, Real) and 0 <= float(given) < np.inf, name, "0 or more", given)
    return float(given)
