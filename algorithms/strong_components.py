"""Strongly connected components, in rounds of searching, trimming and colouring.

Result: the smallest id in each vertex's component.
Search: a depth-first search settles every component that it can without an exchange. It is serial,
so on a dense graph it waits for the second round.
Trim: a vertex without a live in-edge or out-edge is a component by itself.
Forward: the smallest colour floods along the edges. Backward: each vertex that kept its own floods
against them, within its colour, and what it reaches is its component.
In the first round only one well-connected vertex has a colour, which finds any giant component
cheaply. Later colours are drawn at random but in the order of the last ones, so that none floods
from one old colour into another, and the rounds divide the graph as quicksort does a list.
Source: Slota, Rajamanickam and Madduri, "BFS and Coloring-based Parallel Algorithms" (2014).
"""

from functools import cached_property
from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms.components import components
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.closed import settle_closed
from bsp.engine.primitives.owners import smallest_members
from bsp.engine.primitives.propagator import Propagator
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import FrontierState, ScalarState, State, VertexState
from bsp.graph.data import Direction, GraphData, GraphLike
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.ids import hashed
from bsp.kernels.types import Array, Locals
from bsp.partition.exchange.dictionary import Dictionary

TRIM, FORWARD, BACKWARD, SEARCH = range(4)
LIVE, LABELLED = -1, -2  # in place of a component's token
DENSE = 6  # edges a vertex


@built_in
def strong_components(graph: GraphLike, **job: Unpack[JobOptions]) -> Result:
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
    label = VertexState(np.int64)
    colour = VertexState(np.int64)
    own = VertexState(np.int64)  # the colour that a vertex drew
    frontier = FrontierState()
    phase = ScalarState(SEARCH)
    used = ScalarState(0)
    colours = ScalarState(0)  # in this round

    def prepare(self, graph: GraphData) -> None:
        self.comm, self.is_dense = graph.comm, graph.num_edges > DENSE * graph.num_vertices
        if self.is_dense:
            graph.view("in")

    def _edges(self, direction: Direction, combiner: Combiner) -> Propagator:
        back = self.graph.view("in" if direction == "out" else "out")
        return Propagator(self.graph.view(direction), np.int64, combiner, transpose=back)

    # A search that settles every vertex needs none of these, and so no in-edges.
    @cached_property
    def forward(self) -> Propagator:
        return self._edges("out", Combiner.MIN)

    @cached_property
    def backward(self) -> Propagator:
        return self._edges("in", Combiner.MAX)

    @cached_property
    def counters(self) -> tuple[Propagator, Propagator]:
        return self._edges("out", Combiner.SUM), self._edges("in", Combiner.SUM)

    def begin(self) -> None:
        parallel.sliced(np.copyto, self.label, self.graph.keys)

    def start(self, state: State) -> None:
        if "label" not in state.arrays:  # a checkpoint of version 1
            state.arrays["label"] = self.graph.keys.copy()
        super().start(state)

    def resume(self) -> None:
        self.open = self.token == LIVE  # less those that the first round's flood has reached
        self.live = arrays.where(self.open | (self.token >= self.used))
        self.marks = np.zeros(len(self.open), np.int64)
        if self.phase == BACKWARD:
            self.marks = 2 * self.colour - self.open

    def step(self, superstep: int) -> int:
        if self.phase == SEARCH:
            return self._search()
        self.frontier = (self._trim, self._flood_forward, self._flood_backward)[self.phase]()
        if active := self.comm.total(len(self.frontier)):
            return active
        self.phase += 1
        if self.phase == SEARCH:
            return self.comm.total(np.count_nonzero(arrays.take(self.open, self.live)))
        self.frontier = self._colour() if self.phase == FORWARD else self._roots()
        return self.comm.total(len(self.frontier))

    def _search(self) -> int:
        """Also ends the last round. All that have left since its trim are the next frontier."""
        self.used, self.phase = self.used + self.colours, TRIM
        if self.used or not self.is_dense:
            colours = self.colour if self.used else None
            settle_closed(self.graph.view("out"), self.open, self.label, colours)
            parallel.sliced(
                lambda token, is_open: np.putmask(token, (token == LIVE) > is_open, LABELLED),
                self.token,
                self.open,
            )
        if left := self.comm.total(np.count_nonzero(self.open)):
            if not self.used:
                self.ins[:], self.outs[:] = (self.graph.view(x).degrees for x in ("in", "out"))
                self._settle(arrays.where((self.ins == 0) | (self.outs == 0)), LABELLED)
            self.frontier = arrays.compress(self.live, ~arrays.take(self.open, self.live))
        return left

    def _trim(self) -> Locals:
        leaving = []
        for counter, left in zip(self.counters, (self.ins, self.outs), strict=True):
            fallen, unsent = counter.cascade(left, self.frontier, self.open, floor=0)
            self._settle(fallen, LABELLED)
            leaving.append(unsent)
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
        coloured, frontier = self.forward.cascade(self.colour, self.frontier, self.open)
        if not self.used:
            arrays.fill(self.open, coloured, False)
        return frontier

    def _roots(self) -> Locals:
        """An edge never leads to a larger colour. So if a member's mark is twice its colour, and
        any other's is 1 less, a flood of the largest marks stays within each colour."""
        arrays.fill(self.open, self.live, True)
        colours = arrays.take(self.colour, self.live)
        is_root = colours == arrays.take(self.own, self.live)
        arrays.put(
            parallel.elementwise(lambda a, b: 2 * a - ~b, colours, is_root), self.live, self.marks
        )
        self._join(roots := arrays.compress(self.live, is_root))
        return roots

    def _flood_backward(self) -> Locals:
        members, frontier = self.backward.cascade(self.marks, self.frontier, self.open)
        self._join(members)
        return frontier

    def _join(self, members: Locals) -> None:
        self._settle(members, arrays.take(self.colour, members) + self.used)

    def _settle(self, vertices: Locals, tokens: Array | int) -> None:
        arrays.put(np.full(len(vertices), tokens), vertices, self.token)
        arrays.fill(self.open, vertices, False)

    def output(self) -> Output:
        labels = self.label
        if self.used or self.colours:  # the last round may have drawn none
            smallest = smallest_members(self.graph, self.token)
            labels = np.where(self.token == LABELLED, labels, smallest)
        return Output([pl.Series("component", labels)], ("component",))
