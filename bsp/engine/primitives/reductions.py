"""Reductions over the values that one rank holds. None is collective."""

import numpy as np

from bsp.kernels.primitives import arrays, messages
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Array, Floats, Locals
from bsp.partition.adjacency.views import View


def sums_by_source(view: View, values: Floats | None) -> Floats:
    """Each own vertex's total of a value on its edges; with None, its degree."""
    if values is None:
        return view.degrees.astype(np.float64)
    totals = np.zeros(view.plan.vertices)
    messages.combine(values, view.sources(), Combiner.SUM, totals)
    return totals


def folded(values: Array, groups: Locals, size: int, combiner: Combiner) -> Array:
    """Each group's values, combined."""
    result = np.full(size, combiner.identity(values.dtype), values.dtype)
    messages.combine(values, groups, combiner, result)
    return result


def flags_of(vertices: Locals, size: int) -> Array:
    flags = np.zeros(size, bool)
    arrays.fill(flags, vertices, True)
    return flags
