"""Edge weights in the order of a view, kept with the graph for later jobs."""

import numpy as np

from bsp.graph import weights
from bsp.graph.data import Direction, GraphData
from bsp.graph.dynamic import DynamicGraph
from bsp.kernels.types import Array
from bsp.partition.runtime import memory


def edge_weights(
    graph: GraphData, name: str, direction: Direction, *, signed: bool = False, narrow: bool = False
) -> Array:
    """Collective. Checked weights as float64; if `narrow`, as float32 where that loses nothing."""
    if isinstance(graph, DynamicGraph):
        return graph.weights(direction)
    direction = direction if graph.schema.directed else "both"

    def build() -> Array:
        numbers = weights.checked(graph, name, signed)
        size = (4 if narrow else 8) * len(graph.view(direction).targets)
        memory.require(graph.comm, size, "arranging the weights")
        if narrow:
            with np.errstate(over="ignore"):
                narrowed = numbers.astype(np.float32)
            if not graph.comm.total(not np.array_equal(narrowed, numbers)):
                return graph.view(direction).arrange(narrowed)
        return graph.view(direction).arrange(numbers.astype(np.float64, copy=False))

    return graph.cached(("weights", name, direction, signed, narrow), build)
