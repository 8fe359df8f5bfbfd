"""Edge weights in the order of a view, kept with the graph for later jobs."""

import numpy as np

from bsp.graph import weights
from bsp.graph.data import Direction, GraphData
from bsp.graph.dynamic import DynamicGraph
from bsp.kernels import threads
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
            narrowed, is_exact = _converted(numbers, np.float32)
            if not graph.comm.total(not is_exact):
                return view.arrange(narrowed)
        return view.arrange(_converted(numbers, np.float64)[0])

    return graph.cached(("weights", name, direction, signed, narrow), build)


def _converted(numbers: Array, dtype: type) -> tuple[Array, bool]:
    """The numbers in that type, and whether none has changed."""
    if numbers.dtype == dtype:
        return numbers, True
    converted: Array = np.empty(len(numbers), dtype)

    def convert(some: slice) -> bool:
        converted[some] = numbers[some]
        return dtype is np.float64 or np.array_equal(converted[some], numbers[some])

    with np.errstate(over="ignore"):
        return converted, all(threads.each(convert, threads.cut(len(numbers))))


def extremes(comm: Comm, lengths: Array) -> tuple[float, float]:
    """Collective. The least of all ranks' lengths, and the greatest or 0."""
    pieces = [lengths[some] for some in threads.cut(len(lengths), 0.25)]
    found = np.array(threads.each(lambda x: (x.min(initial=np.inf), x.max(initial=0)), pieces))
    lows, highs = comm.gather_numbers(float(found[:, 0].min()), float(found[:, 1].max()))
    return min(lows), max(highs)
