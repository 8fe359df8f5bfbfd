"""The weights of the algorithms for which only their proportions matter.

Weights near the ends of the floats' range are multiplied by a power of two, which changes no
proportion. Then their sums and the reciprocals of those are finite. Others stay as they are.
"""

from typing import Any

import numpy as np

from bsp.engine.primitives.propagator import Propagator
from bsp.engine.primitives.reductions import folded, sums_by_source
from bsp.engine.weights import edge_weights
from bsp.errors import InputError
from bsp.graph import weights
from bsp.graph.data import Direction, GraphData, Weight
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Array, Floats
from bsp.partition.adjacency.views import View
from bsp.partition.runtime.comm import Comm

MOST_EXPONENT = 800  # 2^800 is about 1e240


def asked_weights(graph: GraphData, weight: Weight, direction: Direction) -> Floats | None:
    """Collective. The weights of an algorithm that uses them only when told to."""
    name = weights.choose(graph, weight, guess=False)
    return edge_weights(graph, name, direction) if name else None


def _shifts(largest: Any) -> Array:
    exponents = np.frexp(largest)[1]
    return np.asarray(np.clip(exponents, -MOST_EXPONENT, MOST_EXPONENT) - exponents)


def rescaled(comm: Comm, values: Floats) -> tuple[Floats, bool]:
    """Collective. All ranks' values by one factor, and whether that differs from 1."""
    shift = _shifts(comm.greatest(values.max(initial=0)))
    return (np.ldexp(values, shift), True) if shift else (values, False)


def near_one(comm: Comm, values: Floats | None) -> tuple[Floats | None, float]:
    """Collective. All ranks' values by a factor that keeps their 8th powers finite, and that."""
    largest = 1 if values is None else comm.greatest(values.max(initial=0))
    if values is None or abs(exponent := int(np.frexp(largest)[1])) < 32:
        return values, 1.0
    return np.ldexp(values, -exponent), 2.0 ** min(-exponent, 1023)


def out_shares(graph: GraphData, weight: Weight) -> tuple[Propagator, Floats, bool]:
    """Collective. How each vertex divides a unit among its out-edges.

    Returns what sums along those; each vertex's share for an edge of weight 1, or 0 if it has none
    to give to; and whether any vertex's weights were rescaled.
    """
    view, name = graph.view("out"), weights.choose(graph, weight, guess=False)
    indexes = graph.weight_indexes.under(f"out shares/{name}") if name else view.indexes
    scales = asked_weights(graph, weight, "out")
    shares, *new_scales = indexes.get("shares", lambda: _shares(view, scales))
    edges = Propagator(view, np.float64, Combiner.SUM, new_scales[0] if new_scales else scales)
    edges.build_tiles(indexes)
    return edges, shares, bool(new_scales)


def _shares(view: View, scales: Floats | None) -> list[Floats]:
    """Collective. The shares, and then the weights if they had to be rescaled."""
    totals, new_scales = sums_by_source(view, scales), []
    if scales is not None and view.plan.comm.total(np.isinf(totals).any() | _shifts(totals).any()):
        sources = view.sources()
        largest = folded(scales, sources, view.plan.vertices, Combiner.MAX).clip(0)
        largest = view.of_rows(view.of_vertices(largest, Combiner.MAX))
        new_scales.append(np.ldexp(scales, arrays.take(_shifts(largest), sources)))
        totals = sums_by_source(view, *new_scales)
    return [parallel.elementwise(lambda x: 1 / np.where(x > 0, x, np.inf), totals), *new_scales]


def require_same_scale(was_rescaled: bool, is_rescaled: bool) -> None:
    if is_rescaled and not was_rescaled:
        raise InputError(
            "the checkpoint was written by an earlier bsp, which was unreliable with weights "
            "beyond 1e240 or below 1e-240. Delete its folder to start afresh"
        )
