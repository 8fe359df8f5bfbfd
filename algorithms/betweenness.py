"""Betweenness by hops, from all sources or from a sample.

Result: the sum, over pairs of other vertices, of the share of their shortest paths that pass
through a vertex. From a sample of sources it is scaled up to all. Parallel edges add no paths.
A batch of sources searches together, level by level: forwards to count the paths, then backwards
to share them out. Message: a count, or a share. Combiner: sum.
Source: Brandes (2001); Brandes and Pich (2007).
"""

from numbers import Integral
from typing import Any, Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.path_counts import PathCounts
from bsp.engine.primitives.simple import simple_view
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import ScalarState, State, VertexState
from bsp.errors import require
from bsp.graph.data import GraphData, GraphLike
from bsp.graph.select import Vertices, select
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.ids import MISSING, hashed, salt_for
from bsp.kernels.types import Keys
from bsp.partition.runtime import progress
from bsp.words import option

# The exact answer takes a search from every vertex. On a larger graph the default is a sample.
EXACT_VERTICES, EXACT_EDGES = 10_000, 500_000
SAMPLES = 100
BATCH_CELLS = 1 << 22  # vertices times the sources that search together
MOST_LANE_BITS = 6


@built_in
def betweenness(
    graph: GraphLike,
    *,
    samples: int | None = None,
    source: Vertices | None = None,
    normalized: bool = False,
    seed: int = 0,
    **job: Unpack[JobOptions],
) -> Result:
    """Find how many shortest paths, counted in hops, pass through each vertex.

    The answer is exact up to 10,000 vertices and 500,000 edges. On a larger graph it is
    estimated from 100 random sources, and `stats["estimate"]` is true.

    Args:
        graph: Parallel edges add no paths. If it is undirected, each pair of vertices counts once.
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
    if samples is not None:
        is_count = isinstance(samples, Integral) and samples > 0
        require(is_count, "samples", "a whole number from 1 up", samples)
    if graph.data.schema.weight:
        graph.data.comm.warn("betweenness counts hops, and does not use the weight")
    return run(Betweenness(samples and int(samples), source, normalized, seed), graph, **job)


class Betweenness(Program):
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

    def __init__(
        self, samples: int | None, source: Vertices | None, normalized: bool, seed: int
    ) -> None:
        self.samples, self.source, self.normalized, self.seed = samples, source, normalized, seed

    def parameters(self) -> dict[str, Any]:
        return super().parameters() | {"samples": self.samples or SAMPLES}

    def prepare(self, graph: GraphData) -> None:
        self.comm, n = graph.comm, graph.num_vertices
        is_small = n <= EXACT_VERTICES and graph.num_edges <= EXACT_EDGES
        self.wanted = min(self.samples or (n if is_small else SAMPLES), n)
        self.is_estimate = self.source is None and self.wanted < n
        if self.is_estimate:
            self.comm.warn(
                f"betweenness is an estimate, from {self.wanted:,} of the {n:,} vertices as "
                f"sources. For the exact answer, use {option('samples', n)}"
            )
        elif self.seed:
            self.comm.note("betweenness is exact here, and so the same for any seed")
        self.views = simple_view(graph, "out"), simple_view(graph, "in")

    def _sources(self) -> Keys:
        keys = self.graph.keys
        if self.source is not None:
            return np.sort(np.concatenate(self.comm.gather(keys[select(self.graph, self.source)])))

        def drawn(keys: Keys) -> Keys:
            draws = hashed(keys, salt_for(self.seed, 0))
            is_all = self.wanted >= len(keys)
            return keys if is_all else keys[np.argpartition(draws, self.wanted)[: self.wanted]]

        return np.sort(drawn(np.concatenate(self.comm.gather(drawn(keys)))))

    def resume(self) -> None:
        n, self.sources = self.graph.num_vertices, self._sources()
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
        n, scores = self.graph.num_vertices, self.score
        if self.is_estimate:
            # A vertex lies on no path from itself, so the sample stands for the n - 1 others.
            others = self.wanted - np.isin(self.graph.keys, self.sources)
            scores = scores * (n - 1) / np.maximum(others, 1)
        pairs = max((n - 1) * (n - 2), 1)
        scores = np.minimum(scores, pairs)  # rounding may pass it
        scores /= pairs if self.normalized else 1 if self.graph.schema.directed else 2
        figures = {"estimate": self.is_estimate, "sources": len(self.sources)}
        return Output([pl.Series("betweenness", scores)], figures=figures)
