"""Bridges: the edges whose removal would split a component.

Every bridge is in any spanning forest. Let each edge of the graph carry a hashed flow of 64 bits.
What flows out of one side of a forest's edge is the flow of all edges between the two sides, so the
edge is a bridge if that equals its own. No bridge is missed, and another edge passes with a chance
of about 2^-63. Source: Pritchard and Thurimella, "Fast computation of small cuts" (2011).
"""

from collections.abc import Iterator
from typing import Unpack

from bsp.algorithms._built_in import built_in
from bsp.algorithms.spanning_forest import SpanningForest
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.forest import outflows, side_sums
from bsp.engine.program import Output
from bsp.engine.result import Result
from bsp.graph.data import GraphLike
from bsp.kernels.primitives import forests, parallel
from bsp.partition.exchange.shuffle import as_array


@built_in
def bridges(graph: GraphLike, **job: Unpack[JobOptions]) -> Result:
    """Find the edges that are the only way between their two ends.

    Args:
        graph: The direction of its edges is ignored. Parallel edges are no bridges.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `source` and `target`, with the smaller id as the source.

    Example:
        >>> graph = bsp.from_edges([(1, 2), (2, 3), (3, 1), (4, 3)])
        >>> bsp.algorithms.bridges(graph).gather().rows()
        [(3, 4)]
    """
    return run(Bridges(), graph, **job)


class Bridges(SpanningForest):
    """A job that resumes while the sides are being summed begins again with the whole forest."""

    name = "bridges"

    def work(self) -> Iterator[int]:
        yield from super().work()
        ends = [as_array(self.edges[end]) for end in ("source", "target")]
        sums = yield from side_sums(self.graph, ends[0], ends[1], outflows(self.graph))
        self.edges = self.edges.filter(sums == parallel.elementwise(forests.flows, *ends))

    def output(self) -> Output:
        sources, targets = (as_array(self.edges[end]) for end in ("source", "target"))
        total = self.graph.comm.total(len(sources))
        return Output([], pairs=(sources, targets), figures={"bridges": total})
