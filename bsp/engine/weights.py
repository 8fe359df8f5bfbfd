"""Edge weights in the order of a view, kept with the graph for later jobs."""

import numpy as np

from bsp.graph import weights
from bsp.graph.data import Direction, GraphData
from bsp.graph.dynamic import DynamicGraph
from bsp.kernels.primitives import parallel
from bsp.kernels.types import Array
from bsp.partition.runtime import memory
from bsp.partition.runtime.comm import Comm


def edge_weights(
    graph: GraphData, name: str, direction: Direction, *, signed: bool = False, narrow: bool = False
) -> Array:
    """Collective. Checked weights as float64; if `narrow`, as float32 where that loses nothing."""
    if isinstance(graph, DynamicGraph):
        return graph.weights(direction)
    direction = direction if graph.schema.directed else "both"

    def build() -> Array:
        numbers, view = weights.checked(graph, name, signed), graph.view(direction)
        memory.require(
            graph.comm, (4 if narrow else 8) * len(view.targets), "arranging the weights"
        )
        if narrow:
            with np.errstate(over="ignore"):
                narrowed = parallel.generated(numbers.__getitem__, len(numbers), np.float32)
            if not graph.comm.total(not all(parallel.sliced(np.array_equal, narrowed, numbers))):
                return view.arrange(narrowed)
        if numbers.dtype != np.float64:
            numbers = parallel.generated(numbers.__getitem__, len(numbers), np.float64)
        return view.arrange(numbers)

    return graph.cached(("weights", name, direction, signed, narrow), build)


def extremes(comm: Comm, lengths: Array) -> tuple[float, float]:
    """Collective. The least of all ranks' lengths, and the greatest or 0."""
    found = np.array(parallel.sliced(lambda x: (x.min(initial=np.inf), x.max(initial=0)), lengths))
    lows, highs = comm.gather_numbers(float(found[:, 0].min()), float(found[:, 1].max()))
    return min(lows), max(highs)
