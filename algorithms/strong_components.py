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

from bsp.algorithms._shared import built_in, flags_of, smallest_members
from bsp.algorithms.components import components
from bsp.coordinator.job import JobOptions, run
from bsp.engine.program import Output, Program, State
from bsp.engine.result import Result
from bsp.engine.spread import Spreader
from bsp.graph.data import GraphData, HasData
from bsp.kernels import arrays
from bsp.kernels.combiners import Combiner
from bsp.kernels.ids import hashed
from bsp.kernels.types import Locals
from bsp.partition.dictionary import Dictionary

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

    def __init__(self) -> None:
        self.phase = TRIM

    def prepare(self, graph: GraphData) -> None:
        self.graph, self.comm = graph, graph.comm
        self.out, self.back = graph.view("out"), graph.view("in")
        self.forward = Spreader(self.out, np.int64, Combiner.MIN)
        self.backward = Spreader(self.back, np.int64, Combiner.MAX)
        self.counters = [Spreader(view, np.int64, Combiner.SUM) for view in (self.out, self.back)]

    def initial_state(self) -> State:
        ins, outs = self.back.degrees.copy(), self.out.degrees.copy()
        alone = (ins == 0) | (outs == 0)
        named = {"ins": ins, "outs": outs, "token": np.where(alone, ALONE, LIVE), "frontier": alone}
        named |= {"colour": np.zeros_like(ins), "own": np.zeros_like(ins)}
        return State(named, {"phase": TRIM, "used": 0, "colours": 0})

    def start(self, state: State) -> None:
        self.named = named = state.arrays
        self.tokens, self.colours, self.frontier = (
            named["token"],
            named["colour"],
            arrays.where(named["frontier"]),
        )
        self.phase, self.used, self.count = (state.scalars[n] for n in ("phase", "used", "colours"))
        self.live = arrays.where((self.tokens == LIVE) | (self.tokens >= self.used))

    def step(self, superstep: int) -> int:
        self.frontier = (self._trim, self._flood_forward, self._flood_backward)[self.phase]()
        if active := self.comm.total(len(self.frontier)):
            return active
        self.phase = (self.phase + 1) % 3
        self.frontier = (self._end_round, self._colour, self._roots)[self.phase]()
        return self.comm.total(len(self.frontier))

    def _trim(self) -> Locals:
        leaving = []
        for counter, left in zip(
            self.counters, (self.named["ins"], self.named["outs"]), strict=True
        ):
            vertices, losses = counter.send(self.frontier, 1)
            arrays.put(now := arrays.take(left, vertices) - losses, vertices, left)
            vertices = vertices[now == 0]
            leaving.append(vertices[self.tokens[vertices] == LIVE])
            self.tokens[leaving[-1]] = ALONE
        return np.concatenate(leaving)

    def _colour(self) -> Locals:
        live: Locals = self.live[arrays.take(self.tokens, self.live) == LIVE]
        self.live, keys = live, arrays.take(self.graph.keys, live)
        if self.used:
            old, draws, shift = (
                pl.Series(x, dtype=pl.Int128)
                for x in (self.colours[live], hashed(keys, self.used), [2**64])
            )
            pairs = old * shift + draws
            dictionary, self.colours[live] = Dictionary.build(self.comm, pairs)
            self.named["own"][live], self.count = self.colours[live], len(dictionary)
            return live
        busy = arrays.take(self.named["ins"], live) * arrays.take(self.named["outs"], live).astype(
            float
        )
        best = keys[busy == busy.max(initial=0)]
        candidates = self.comm.gather_items([(-busy.max(), int(best.min()))] if len(best) else [])
        pivots = [key for _, key in sorted(candidates)[:1]]
        pivot = live[np.isin(keys, pivots)]
        self.colours[:], self.count = 1, 1
        self.colours[pivot] = 0
        self.named["own"][:] = -1
        self.named["own"][pivot] = 0
        return pivot

    def _flood_forward(self) -> Locals:
        vertices, colours = self.forward.send(
            self.frontier, arrays.take(self.colours, self.frontier)
        )
        takes = (colours < arrays.take(self.colours, vertices)) & (
            arrays.take(self.tokens, vertices) == LIVE
        )
        arrays.put(colours[takes], vertices[takes], self.colours)
        return vertices[takes]  # type: ignore[no-any-return]

    def _roots(self) -> Locals:
        live = self.live
        return self._settled(
            live[arrays.take(self.colours, live) == arrays.take(self.named["own"], live)]
        )

    def _flood_backward(self) -> Locals:
        # An edge never leads to a larger colour, so its own is the largest that a vertex hears.
        vertices, colours = self.backward.send(
            self.frontier, arrays.take(self.colours, self.frontier)
        )
        joins = (colours == arrays.take(self.colours, vertices)) & (
            arrays.take(self.tokens, vertices) == LIVE
        )
        return self._settled(vertices[joins])

    def _settled(self, vertices: Locals) -> Locals:
        arrays.put(arrays.take(self.colours, vertices) + self.used, vertices, self.tokens)
        return vertices

    def _end_round(self) -> Locals:
        self.used += self.count
        is_left = arrays.take(self.tokens, self.live) == LIVE
        return self.live[~is_left] if self.comm.total(bool(is_left.any())) else self.live[:0]

    def state(self) -> State:
        named = self.named | {"frontier": flags_of(self.frontier, len(self.tokens))}
        return State(named, {"phase": self.phase, "used": self.used, "colours": self.count})

    def output(self) -> Output:
        labels = np.where(
            self.tokens == ALONE, self.graph.keys, smallest_members(self.graph, self.tokens)
        )
        return Output([pl.Series("component", labels)], ("component",))
