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
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.spread import Spreader
from bsp.engine.state import FrontierState, ScalarState, VertexState
from bsp.graph.data import GraphData, HasData
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.ids import hashed
from bsp.kernels.types import Locals
from bsp.partition.exchange.dictionary import Dictionary

TRIM, FORWARD, BACKWARD = range(3)
LIVE, ALONE = -1, -2  # in place of a component's token


@built_in
def strong_components(graph: HasData, **job: Unpack[JobOptions]) -> Result:
    """Label each vertex with the smallest id that it can both reach and be reached from.

    Returns:
        The columns `id` and `component`.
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
        self.forward = Spreader(self.out, np.int64, Combiner.MIN)
        self.backward = Spreader(self.back, np.int64, Combiner.MAX)
        self.counters = [Spreader(view, np.int64, Combiner.SUM) for view in (self.out, self.back)]

    def begin(self) -> None:
        self.ins[:], self.outs[:] = self.back.degrees, self.out.degrees
        self.frontier = arrays.where((self.ins == 0) | (self.outs == 0))
        self.token[self.frontier] = ALONE

    def resume(self) -> None:
        self.live = arrays.where((self.token == LIVE) | (self.token >= self.used))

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
            vertices, losses = counter.send(self.frontier, 1)
            arrays.put(now := arrays.take(left, vertices) - losses, vertices, left)
            vertices = vertices[now == 0]
            leaving.append(vertices[self.token[vertices] == LIVE])
            self.token[leaving[-1]] = ALONE
        return np.concatenate(leaving)

    def _colour(self) -> Locals:
        live: Locals = self.live[arrays.take(self.token, self.live) == LIVE]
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
        vertices, colours = self.forward.send(
            self.frontier, arrays.take(self.colour, self.frontier)
        )
        takes = (colours < arrays.take(self.colour, vertices)) & (
            arrays.take(self.token, vertices) == LIVE
        )
        arrays.put(colours[takes], vertices[takes], self.colour)
        return vertices[takes]  # type: ignore[no-any-return]

    def _roots(self) -> Locals:
        live = self.live
        return self._settled(live[arrays.take(self.colour, live) == arrays.take(self.own, live)])

    def _flood_backward(self) -> Locals:
        # An edge never leads to a larger colour, so its own is the largest that a vertex hears.
        vertices, colours = self.backward.send(
            self.frontier, arrays.take(self.colour, self.frontier)
        )
        joins = (colours == arrays.take(self.colour, vertices)) & (
            arrays.take(self.token, vertices) == LIVE
        )
        return self._settled(vertices[joins])

    def _settled(self, vertices: Locals) -> Locals:
        arrays.put(arrays.take(self.colour, vertices) + self.used, vertices, self.token)
        return vertices

    def _end_round(self) -> Locals:
        self.used += self.colours
        is_left = arrays.take(self.token, self.live) == LIVE
        return self.live[~is_left] if self.comm.total(bool(is_left.any())) else self.live[:0]

    def output(self) -> Output:
        labels = np.where(
            self.token == ALONE, self.graph.keys, smallest_members(self.graph, self.token)
        )
        return Output([pl.Series("component", labels)], ("component",))
