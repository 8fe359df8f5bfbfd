"""Betweenness by hops, from all sources or from a sample.

Result: the sum, over pairs of other vertices, of the share of their shortest paths that pass
through a vertex. From a sample of sources it is scaled up to all. Parallel edges add no paths.
A batch of sources searches together, one level a superstep: forwards to count the paths, then
backwards to share them out. Message: a count, or a share. Combiner: sum.
Source: Brandes (2001); Brandes and Pich (2007).
"""

from numbers import Integral
from typing import Any, Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.simple import simple_view
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import State
from bsp.errors import InputError, require
from bsp.graph.data import GraphData, HasData
from bsp.graph.select import Vertices, select
from bsp.kernels.primitives import arrays, flows, messages
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.ids import MISSING, hashed, salt_for
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.adjacency.views import View

# The exact answer takes a search from every vertex. On a larger graph the default is a sample.
EXACT_VERTICES, EXACT_EDGES = 10_000, 500_000
SAMPLES = 100
BATCH_CELLS = 1 << 22  # vertices times the sources that search together
MOST_LANE_BITS = 6
UNSEEN = -1


@built_in
def betweenness(
    graph: HasData,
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
        samples: Estimate from so many sources. With as many as there are vertices it is exact.
        source: Count only the paths from these vertices, and do not scale up.
        normalized: Divide by the number of pairs of other vertices.
        seed: Another seed draws other sources.

    Returns:
        The columns `id` and `betweenness`.
    """
    if samples is not None:
        is_count = isinstance(samples, Integral) and samples > 0
        require(is_count, "samples", "a whole number from 1 up", samples)
    if graph.data.schema.weight:
        graph.data.comm.warn("betweenness counts hops, and does not use the weight")
    return run(Betweenness(samples and int(samples), source, normalized, seed), graph, **job)


class Betweenness(Program):
    """`layers` holds the cells of each level so far. `amounts` are what the last layer sends."""

    name = "betweenness"

    def __init__(
        self, samples: int | None, source: Vertices | None, normalized: bool, seed: int
    ) -> None:
        self.samples, self.source, self.normalized, self.seed = samples, source, normalized, seed

    def parameters(self) -> dict[str, Any]:
        return super().parameters() | {"samples": self.samples or SAMPLES}

    def prepare(self, graph: GraphData) -> None:
        self.graph, self.comm, n = graph, graph.comm, graph.num_vertices
        is_small = n <= EXACT_VERTICES and graph.num_edges <= EXACT_EDGES
        self.draws = min(self.samples or (n if is_small else SAMPLES), n)
        self.is_estimate = self.source is None and self.draws < n
        if self.is_estimate:
            self.comm.warn(
                f"betweenness is an estimate, from {self.draws:,} of the {n:,} vertices as "
                f"sources. For the exact answer, use --param samples={n}"
            )
        elif self.seed:
            self.comm.note("betweenness is exact here, and so the same for any seed")
        self.out, self.back = simple_view(graph, "out")[0], simple_view(graph, "in")[0]

    def _sources(self) -> Keys:
        keys = self.graph.keys
        if self.source is not None:
            return np.sort(np.concatenate(self.comm.gather(keys[select(self.graph, self.source)])))

        def drawn(keys: Keys) -> Keys:
            draws = hashed(keys, salt_for(self.seed, 0))
            is_all = self.draws >= len(keys)
            return keys if is_all else keys[np.argpartition(draws, self.draws)[: self.draws]]

        return np.sort(drawn(np.concatenate(self.comm.gather(drawn(keys)))))

    def initial_state(self) -> State:
        return State({"score": np.zeros(len(self.graph.keys))}, {"done": 0, "draws": self.draws})

    def start(self, state: State) -> None:
        # The default and `samples=100` share checkpoints, though on a small graph they differ.
        draws = state.scalars.get("draws", min(self.samples or SAMPLES, self.graph.num_vertices))
        if self.source is None and draws != self.draws:
            state = self.initial_state()
        self.sources, vertices = self._sources(), len(self.graph.keys)
        lanes = min(BATCH_CELLS // max(self.graph.num_vertices, 1), 2 * len(self.sources) - 1)
        self.bits = min(max(lanes, 1).bit_length() - 1, MOST_LANE_BITS)
        cells = max(self.out.plan.slots, self.back.plan.slots) << self.bits
        self.sums, self.listed = np.zeros(cells, np.longdouble), np.empty(cells + 1, np.uint32)
        self.scores, self.done = state.arrays["score"], state.scalars["done"]
        self.paths = np.zeros(vertices << self.bits, np.longdouble)
        if "level" not in state.arrays:
            self._begin_batch()
            return
        self.levels, self.paths = (
            state.arrays["level"].reshape(-1),
            state.arrays["paths"].reshape(-1),
        )
        self.is_returning, depth = state.scalars["returning"], state.scalars["depth"]
        order = np.argsort(self.levels, kind="stable").astype(np.uint32)
        self.layers = np.split(order, np.searchsorted(self.levels[order], np.arange(depth + 1)))[
            1:-1
        ]
        self.amounts = state.arrays["amount"].reshape(-1)[self.layers[-1]]

    def _begin_batch(self) -> None:
        own = self.graph.local_numbers(self.sources[self.done :][: 1 << self.bits])
        cells = np.sort((own << self.bits | arrays.positions(len(own)))[own != MISSING])
        self.levels = np.full(len(self.paths), UNSEEN, np.int32)
        self.levels[cells], self.paths[cells] = 0, 1
        self.layers, self.amounts, self.is_returning = [cells], self.paths[cells], False

    def _pass_on(self, view: View, level: int) -> Locals:
        """Add the last layer's amounts to the sums of its neighbours at `level`, and list those."""
        target = self.bits, self.levels, level, self.sums, self.listed
        count = flows.push(view.offsets, view.targets, self.layers[-1], self.amounts, *target)
        slots, shares, count = flows.take_remote(
            self.listed, count, len(self.levels), self.bits, self.sums
        )
        vertices, shares = view.plan.forward(slots, shares)
        return self.listed[: flows.receive(vertices, shares, *target, count)]

    def step(self, superstep: int) -> int:
        if self.is_returning:
            self._pass_on(self.back, len(self.layers) - 2)
            self.layers.pop()
            self._share_out(flows.take_sums(self.layers[-1], self.sums))
        else:
            self._advance()
        if self.is_returning and len(self.layers) <= 2:
            self.done += 1 << self.bits
            self._begin_batch()
        return max(len(self.sources) - self.done, 0)

    def _advance(self) -> None:
        cells = np.sort(self._pass_on(self.out, UNSEEN))
        paths = flows.take_sums(cells, self.sums)
        found, overflows = self.comm.totals([len(cells), np.isinf(paths.max(initial=0))])
        if overflows:
            raise InputError("this graph has too many shortest paths between two vertices to count")
        if found:
            self.levels[cells], self.paths[cells] = len(self.layers), paths
            self.layers.append(cells)
            self.amounts = paths
        else:
            self.is_returning, self.amounts = True, 1 / self.amounts

    def _share_out(self, sums: Array) -> None:
        cells = self.layers[-1]
        paths, vertices = self.paths[cells], (cells >> self.bits).astype(np.uint32, copy=False)
        messages.combine((paths * sums).astype(np.float64), vertices, Combiner.SUM, self.scores)
        self.amounts = 1 / paths + sums

    def state(self) -> State:
        amounts = np.zeros_like(self.paths)
        amounts[self.layers[-1]] = self.amounts
        by_cell = {"level": self.levels, "paths": self.paths, "amount": amounts}
        named = {name: cells.reshape(-1, 1 << self.bits) for name, cells in by_cell.items()}
        scalars = {"done": self.done, "returning": self.is_returning, "depth": len(self.layers)}
        return State({"score": self.scores} | named, scalars | {"draws": self.draws})

    def output(self) -> Output:
        while self.done < len(self.sources):  # in case `start` began a finished run anew
            self.step(0)
        n, scores = self.graph.num_vertices, self.scores
        if self.is_estimate:
            # A vertex lies on no path from itself, so the sample stands for the n - 1 others.
            others = self.draws - np.isin(self.graph.keys, self.sources)
            scores = scores * (n - 1) / np.maximum(others, 1)
        pairs = max((n - 1) * (n - 2), 1)
        scores = np.minimum(scores, pairs)  # rounding may pass it
        scores /= pairs if self.normalized else 1 if self.graph.schema.directed else 2
        figures = {"estimate": self.is_estimate, "sources": len(self.sources)}
        return Output([pl.Series("betweenness", scores)], figures=figures)
