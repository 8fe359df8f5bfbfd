"""The simple graph: a view without loops and parallel edges."""

from bsp.graph.data import Direction, GraphData
from bsp.kernels.primitives import wedges
from bsp.kernels.types import Flags
from bsp.partition.adjacency.views import View


def simple_view(graph: GraphData, direction: Direction) -> tuple[View, Flags | None]:
    """The view without loops and parallel edges. For both directions of a directed graph, also
    flags for the edges that run both ways."""
    direction = direction if graph.schema.directed else "both"

    def build() -> tuple[View, Flags | None]:
        view, has_ways = graph.view(direction), graph.schema.directed and direction == "both"
        out_degrees = graph.stored.degrees if has_ways else None
        offsets, targets, mutual = wedges.simplify(
            view.offsets, view.targets, view.plan.slots, out_degrees
        )
        is_same = not graph.comm.total(len(targets) < len(view.targets))
        return view if is_same else View(offsets, targets, view.plan), mutual

    return graph.indexed(("simple view", direction), build)
