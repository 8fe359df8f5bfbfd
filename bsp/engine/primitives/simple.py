"""The simple graph: a view without loops and parallel edges."""

import numpy as np

from bsp.graph.data import Direction, GraphData
from bsp.kernels import threads
from bsp.kernels.primitives import parallel, wedges
from bsp.kernels.types import Flags, Offsets
from bsp.partition.adjacency.views import View


def count_ways(view: View, out_degrees: Offsets | None = None) -> tuple[Flags, Offsets]:
    """Not collective. For each edge 0 if it is a loop or a repeat, else 1; and the simple degrees.

    Given how many of each row's edges are out-edges, 2 for an edge that runs both ways.
    """
    ways, given = np.empty(len(view.targets), np.uint8), (view.offsets, view.targets, out_degrees)
    return ways, parallel.joined(
        lambda rows: wedges.count_ways(*given, rows, view.plan.slots, ways),
        threads.cut_rows(view.offsets),
    )


def simple_view(graph: GraphData, direction: Direction) -> View:
    """Collective."""

    def build() -> View:
        ways, degrees = count_ways(view := graph.view(direction))
        return view if graph.comm.total(degrees.sum()) == view.total_edges else view.masked(ways)

    name = direction if graph.schema.directed else "both"
    return graph.indexed(("simple view", name), build)
