"""Edge weights in the order of a view, kept with the graph for later jobs."""

from typing import NamedTuple

import numpy as np

from bsp.graph import weights
from bsp.graph.data import Direction, GraphData
from bsp.graph.dynamic import DynamicGraph
from bsp.kernels.primitives import parallel
from bsp.kernels.types import Array
from bsp.partition.runtime import memory
from bsp.partition.runtime.comm import Comm


class Lengths(NamedTuple):
    values: Array
    extremes: Array  # as the function of that name gives them


def edge_weights(
    graph: GraphData, name: str, direction: Direction, *, signed: bool = False, narrow: bool = False
) -> Array:
    """Collective. Checked weights as float64; if `narrow`, as float32 where that loses nothing."""
    if isinstance(graph, DynamicGraph):
        return graph.weights(direction)
    return _arranged(graph, name, direction, signed, "f" if narrow else "").values


def edge_lengths(graph: GraphData, name: str, direction: Direction, signed: bool) -> Lengths:
    """Collective. Checked weights as uint8, uint16, float32 or float64: the first that fits."""
    return _arranged(graph, name, direction, signed, "BHf")


def extremes(comm: Comm, lengths: Array) -> Array:
    """Collective. The least and the greatest of all ranks' lengths and 0. NaN if any is."""
    found = np.array(
        parallel.sliced(lambda x: (x.min(initial=0), x.max(initial=0)), lengths), float
    )
    lows, highs = comm.gather_numbers(found[:, 0].min(), found[:, 1].max())
    return np.array([np.min(lows), np.max(highs)])


def _arranged(
    graph: GraphData, name: str, direction: Direction, signed: bool, types: str
) -> Lengths:
    """`types` has NumPy's letters for those to try before float64."""
    direction = direction if graph.schema.directed else "both"

    def build() -> Lengths:
        numbers, view = weights.as_numbers(graph.edge_properties[name]), graph.view(direction)
        if not np.isfinite(bounds := extremes(graph.comm, numbers)).all():
            weights.checked(graph, name, signed)  # which says where
        fitting = (x for x in types if _fits(graph.comm, numbers, bounds, np.dtype(x)))
        dtype = np.dtype(next(fitting, "d"))
        memory.require(graph.comm, dtype.itemsize * len(view.targets), "arranging the weights")
        return Lengths(view.arrange(parallel.cast(numbers, dtype)), bounds)

    found = Lengths(*graph.weight_indexes.get(f"weights/{direction}/{types}d/{name}", build))
    if found.extremes[0] < 0 and not signed:
        weights.checked(graph, name, signed)
    return found


def _fits(comm: Comm, numbers: Array, bounds: Array, dtype: np.dtype[np.generic]) -> bool:
    def stay(some: Array) -> bool:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.array_equal(some.astype(dtype), some)

    if not stay(bounds) or (dtype.kind == "u" and numbers.dtype.kind in "iu"):
        return stay(bounds)
    return not comm.total(not (stay(numbers[:256]) and all(parallel.sliced(stay, numbers))))
