"""Betweenness by hops or by weight, from all sources or from a sample.

Result: the sum, over pairs of other vertices, of the share of their shortest paths that pass
through a vertex. From a sample of sources it is scaled up to all. Parallel edges add no paths.
By hops, a batch of sources searches together, level by level: forwards to count the paths, then
backwards to share them out. Message: a count, or a share. Combiner: sum.
Source: Brandes (2001); Brandes and Pich (2007).
"""

from typing import Any, Unpack

import numpy as np

from bsp.algorithms._brandes import SAMPLES, FromSources, length_for
from bsp.algorithms._built_in import built_in
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.path_counts import PathCounts
from bsp.engine.primitives.simple import simple_view
from bsp.engine.program import Output
from bsp.engine.result import Result
from bsp.engine.state import ScalarState, State, VertexState
from bsp.graph.data import GraphData, GraphLike, Weight
from bsp.graph.select import Vertices
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.ids import MISSING
from bsp.partition.runtime import progress

BATCH_CELLS = 1 << 22  # vertices times the sources that search together
MOST_LANE_BITS = 6


@built_in
def betweenness(
    graph: GraphLike,
    *,
    weight: Weight = None,
    samples: int | None = None,
    source: Vertices | None = None,
    normalized: bool = False,
    seed: int = 0,
    **job: Unpack[JobOptions],
) -> Result:
    """Find how many shortest paths pass through each vertex.

    The answer is exact up to 10,000 vertices and 500,000 edges. On a larger graph it is
    estimated from 100 random sources, and `stats["estimate"]` is true.

    Args:
        graph: Parallel edges add no paths. If it is undirected, each pair of vertices counts once.
        weight: The edge column of lengths, or True for the graph's own. Without it, paths are
            counted in hops, even on a graph that was read with a weight.
        samples: Estimate from this many random sources. With as many as there are vertices, the
            answer is exact.
        source: Count only the paths that start at these vertices, and do not scale the result up.
        normalized: Divide by the number of pairs of other vertices, as NetworkX does by default.
        seed: Another seed draws other sources.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `betweenness`.

    Example:
        >>> graph = bsp.from_edges([(1, 2), (2, 3), (1, 3), (3, 4)], directed=False)
        >>> bsp.algorithms.betweenness(graph).to_dict()
        {1: 0.0, 2: 0.0, 3: 2.0, 4: 0.0}
    """
    length = length_for(graph.data, weight)
    kind = WeightedBetweenness if length else Betweenness
    return run(kind(samples, source, normalized, seed, length), graph, **job)


class WeightedBetweenness(FromSources):
    name = "betweenness"
    score = VertexState(np.float64)
    searched = VertexState(bool)

    def prepare(self, graph: GraphData) -> None:
        super().prepare(graph)
        self.searches = self.path_shares(by_edge=False)

    def resume(self) -> None:
        super().resume()
        self.searches.start(np.isin(self.graph.keys, self.sources), self.searched, self.score)

    def step(self, superstep: int) -> int:
        return self.searches.step()

    def output(self) -> Output:
        return self.of_vertices(self.score)


class Betweenness(FromSources):
    name = "betweenness"
    score = VertexState(np.float64)
    level = VertexState(np.int32)  # only `state` fills these three, with a row for each vertex
    paths = VertexState(np.longdouble)
    amount = VertexState(np.longdouble)  # what the last layer sends
    done = ScalarState(0)  # sources
    depth = ScalarState(0)
    returning = ScalarState(False)
    draws = ScalarState[int | None](None)
    searches: PathCounts

    def parameters(self) -> dict[str, Any]:
        return super().parameters() | {"samples": self.samples or SAMPLES}

    def prepare(self, graph: GraphData) -> None:
        super().prepare(graph)
        self.views = simple_view(graph, "out"), simple_view(graph, "in")

    def resume(self) -> None:
        super().resume()
        n = self.graph.num_vertices
        lanes = min(BATCH_CELLS // max(n, 1), 2 * len(self.sources) - 1)
        self.lanes = 1 << min(max(lanes, 1).bit_length() - 1, MOST_LANE_BITS)
        self.searches = PathCounts(*self.views, self.lanes)
        # The default and `samples=100` share checkpoints, though on a small graph they differ.
        draws, self.draws = self.draws or min(self.samples or SAMPLES, n), self.wanted
        if not self.depth or (self.source is None and draws != self.wanted):
            self.score[:], self.done = 0, 0
            self._begin_batch()
        else:
            self.searches.restore(self.level, self.paths, self.amount, self.depth, self.returning)

    def _begin_batch(self) -> None:
        own = self.graph.local_numbers(self.sources[self.done :][: self.lanes])
        cells = own * np.uint32(self.lanes) + arrays.positions(len(own))
        self.searches.begin(np.sort(cells[own != MISSING]))

    def step(self, superstep: int) -> int:
        if self.searches.step(self.score):
            self.done += self.lanes
            progress.report(self.done / max(len(self.sources), 1))
            self._begin_batch()
        return max(len(self.sources) - self.done, 0)

    def state(self) -> State:
        if hasattr(self, "searches"):
            self.level, self.paths, self.amount = self.searches.saved()
            self.depth, self.returning = self.searches.depth, self.searches.returning
        return super().state()

    def output(self) -> Output:
        while self.done < len(self.sources):  # in case `resume` began a finished run anew
            self.step(0)
        return self.of_vertices(self.score)
