"""Reductions over the values that one rank holds. None is collective, but on split hubs."""

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, messages, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.modularity import LabelledRows
from bsp.kernels.types import Array, Floats, Locals
from bsp.partition.adjacency.views import View


def sums_by_source(view: View, values: Floats | None, labels: Locals | None = None) -> Floats:
    """Each own vertex's total of a value on its edges, which by default is 1.

    With a label for each slot, only of the edges that lead to another label.
    """
    if values is None and labels is None:
        return parallel.cast(view.of_vertices(view.degrees), np.float64)
    rows = LabelledRows(view.offsets, view.targets, values, labels)
    return view.of_vertices(parallel.joined(rows.leaving, threads.cut_rows(view.offsets)))


def folded(values: Array, groups: Locals, size: int, combiner: Combiner) -> Array:
    """Each group's values, combined."""
    result = arrays.full(size, combiner.identity(values.dtype), values.dtype)
    messages.combine(values, groups, combiner, result)
    return result


def flags_of(vertices: Locals, size: int) -> Array:
    flags = np.zeros(size, bool)
    arrays.fill(flags, vertices, True)
    return flags
