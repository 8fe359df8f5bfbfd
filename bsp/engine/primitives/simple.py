"""The simple graph: a view without loops and parallel edges."""

from bsp.graph.data import Direction, GraphData
from bsp.kernels.primitives import csr, parallel
from bsp.partition.adjacency.views import View


def simple_view(graph: GraphData, direction: Direction) -> View:
    """Collective."""

    def build() -> View:
        view = graph.view(direction)
        keep = csr.first_in_row(view.offsets, view.targets, view.plan.slots)
        if view.has_loops:
            keep = parallel.generated(lambda at: keep[at] & ~view.are_loops(at), len(keep), bool)
        return view.masked(keep) if graph.comm.total(not keep.all()) else view

    return graph.indexed(("simple view", direction if graph.schema.directed else "both"), build)
