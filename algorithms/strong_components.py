"""Strongly connected components, in rounds of trimming and colouring.

Result: the smallest id in each vertex's component.
Trim: a vertex without a live in-edge or out-edge is a component by itself.
Forward: the smallest colour floods along the edges. Backward: each vertex that kept its own floods
against them, within its colour, and what it reaches is its component.
In the first round only one well-connected vertex has a colour, which finds any giant component
cheaply. Later colours are drawn at random but in the order of the last ones, so that none floods
from one old colour into another, and the rounds divide the graph as quicksort does a list.
Source: Slota, Rajamanickam and Madduri, "BFS and Coloring-based Parallel Algorithms" (2014).
"""

from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms.components import components
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.owners import smallest_members
from bsp.engine.primitives.propagator import Propagator
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import FrontierState, ScalarState, VertexState
from bsp.graph.data import GraphData, HasData
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.ids import hashed
from bsp.kernels.types import Array, Locals
from bsp.partition.exchange.dictionary import Dictionary

TRIM, FORWARD, BACKWARD = range(3)
LIVE, ALONE = -1, -2  # in place of a component's token


@built_in
def strong_components(graph: HasData, **job: Unpack[JobOptions]) -> Result:
    """Label each vertex with the smallest id that it can both reach and be reached from.

    Args:
        graph: If it is undirected, the result is that of `components`.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `component`.

    Example:
        >>> graph = bsp.from_edges([(1, 2), (2, 1), (2, 3)])
        >>> bsp.algorithms.strong_components(graph).to_dict()
        {1: 1, 2: 1, 3: 3}
    """
    if not graph.data.schema.directed:
        return components(graph, **job)
    return run(StrongComponents(), graph, **job)


class StrongComponents(Program):
    """In a trim the frontier has just left. A token is a colour plus the `used` before."""

    name = "strong-components"
    ins = VertexState(np.int64)  # edges from and to live vertices
    outs = VertexState(np.int64)
    token = VertexState(np.int64, initial=LIVE)
    colour = VertexState(np.int64)
    own = VertexState(np.int64)  # the colour that a vertex drew
    frontier = FrontierState()
    phase = ScalarState(TRIM)
    used = ScalarState(0)
    colours = ScalarState(0)  # in this round

    def prepare(self, graph: GraphData) -> None:
        self.comm = graph.comm
        self.out, self.back = graph.view("out"), graph.view("in")
        self.forward = Propagator(self.out, np.int64, Combiner.MIN, transpose=self.back)
        self.backward = Propagator(self.back, np.int64, Combiner.MAX, transpose=self.out)
        self.counters = [
            Propagator(a, np.int64, Combiner.SUM, transpose=b)
            for a, b in ((self.out, self.back), (self.back, self.out))
        ]

    def begin(self) -> None:
        self.ins[:], self.outs[:] = self.back.degrees, self.out.degrees
        self.frontier = arrays.where((self.ins == 0) | (self.outs == 0))
        self.token[self.frontier] = ALONE

    def resume(self) -> None:
        self.live = arrays.where((self.token == LIVE) | (self.token >= self.used))
        self.open = self.token == LIVE  # less those that the first round's flood has reached

    def step(self, superstep: int) -> int:
        self.frontier = (self._trim, self._flood_forward, self._flood_backward)[self.phase]()
        if active := self.comm.total(len(self.frontier)):
            return active
        self.phase = (self.phase + 1) % 3
        self.frontier = (self._end_round, self._colour, self._roots)[self.phase]()
        return self.comm.total(len(self.frontier))

    def _trim(self) -> Locals:
        leaving = []
        for counter, left in zip(self.counters, (self.ins, self.outs), strict=True):
            vertices, losses = counter.propagate(1, self.frontier, self.open)
            arrays.put(now := arrays.take(left, vertices) - losses, vertices, left)
            leaving.append(self._settled(arrays.compress(vertices, now == 0), ALONE))
        return np.sort(np.concatenate(leaving))

    def _colour(self) -> Locals:
        live = arrays.compress(self.live, arrays.take(self.open, self.live))
        self.live, keys = live, arrays.take(self.graph.keys, live)
        if self.used:
            old, draws, shift = (
                pl.Series(x, dtype=pl.Int128)
                for x in (self.colour[live], hashed(keys, self.used), [2**64])
            )
            pairs = old * shift + draws
            dictionary, self.colour[live] = Dictionary.build(self.comm, pairs)
            self.own[live], self.colours = self.colour[live], len(dictionary)
            return live
        busy = arrays.take(self.ins, live) * arrays.take(self.outs, live).astype(float)
        best = keys[busy == busy.max(initial=0)]
        candidates = self.comm.gather_items([(-busy.max(), int(best.min()))] if len(best) else [])
        pivots = [key for _, key in sorted(candidates)[:1]]
        pivot = live[np.isin(keys, pivots)]
        self.colour[:], self.colours = 1, 1
        self.colour[pivot] = 0
        self.own[:] = -1
        self.own[pivot] = 0
        return pivot

    def _flood_forward(self) -> Locals:
        vertices, colours = self.forward.propagate(
            self.colour, self.frontier, self.open, once=not self.used
        )
        takes = colours < arrays.take(self.colour, vertices)
        arrays.put(
            arrays.compress(colours, takes),
            vertices := arrays.compress(vertices, takes),
            self.colour,
        )
        return vertices

    def _roots(self) -> Locals:
        arrays.fill(self.open, self.live, True)
        return self._join(self.live, arrays.take(self.own, self.live))

    def _flood_backward(self) -> Locals:
        # An edge never leads to a larger colour, so its own is the largest that a vertex hears.
        return self._join(*self.backward.propagate(self.colour, self.frontier, self.open))

    def _join(self, vertices: Locals, colours: Array) -> Locals:
        """Those that have these colours are in their colour's component."""
        joins = colours == arrays.take(self.colour, vertices)
        return self._settled(
            arrays.compress(vertices, joins), arrays.compress(colours, joins) + self.used
        )

    def _settled(self, vertices: Locals, tokens: Array | int) -> Locals:
        arrays.put(np.full(len(vertices), tokens), vertices, self.token)
        arrays.fill(self.open, vertices, False)
        return vertices

    def _end_round(self) -> Locals:
        self.used += self.colours
        is_left = arrays.take(self.open, self.live)
        return (
            arrays.compress(self.live, ~is_left)
            if self.comm.total(is_left.any())
            else self.live[:0]
        )

    def output(self) -> Output:
        labels = np.where(
            self.token == ALONE, self.graph.keys, smallest_members(self.graph, self.token)
        )
        return Output([pl.Series("component", labels)], ("component",))
