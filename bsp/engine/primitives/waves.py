"""Settling each vertex as soon as those before it are settled.

A rank goes on through its own vertices without a barrier, and each edge is read a few times in all.
"""

from math import isqrt

import numpy as np

from bsp.engine.frontier import number_edges
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, parallel, waves
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.adjacency.order import SPARSE_DEGREE
from bsp.partition.adjacency.views import View

LOW = np.uint64(2**32 - 1)
BLANK = 2**31
MOST_PIECES, WINDOWS = 1024, 32  # to colour, and the windows of those that run one after another
GHOST_COST = 16  # in items moved


class Depths:
    """The edges on the longest path to each vertex, by Kahn's method. Collective.

    A slot's word holds its depth so far, above a count of the edges that it waits for. A ghost
    tells its owner once, when it has heard from all of this rank's.

    Args:
        view: The edges.
        known: For each own vertex, what `found` gave before, or -1.
    """

    def __init__(self, view: View, known: Keys) -> None:
        self._view, plan = view, view.plan
        counts = arrays.count(view.targets, plan.slots)
        if plan.comm.size > 1:
            counts += arrays.count(plan.shared[plan.collect(counts) > 0], plan.slots)
        # A known vertex sends again, and its count is too high for it to wake a second time.
        self._known, self._words = arrays.where(known >= 0), counts.view(np.uint64)
        counts[self._known] += (known[self._known] << 32) + 1
        self._ready = np.r_[self._known, arrays.where(counts[: plan.vertices] == 0)]

    def advance(self) -> int:
        """Settle some more vertices, and return how many of those have yet to send."""
        view, plan, ready = self._view, self._view.plan, self._ready
        firsts = number_edges(view, ready)
        pieces = threads.cut_rows(firsts)
        widest = threads.PIECE_ITEMS * (len(pieces) == 1)

        def release(at: slice) -> Array:
            edges = firsts[at.stop] - firsts[at.start]
            return waves.release(view.offsets, view.targets, self._words, ready[at], edges, widest)

        woken = parallel.joined(release, pieces)
        if plan.comm.size > 1:
            heard = waves.hear(self._words, *plan.to_owners(woken, self._words))
            woken = np.r_[woken[woken < plan.vertices], heard]
        self._ready = np.sort(woken)
        return plan.comm.total(len(woken))

    @property
    def found(self) -> Keys:
        """Of each own vertex, or -1 while it waits. Not collective."""
        words = self._words[: self._view.plan.vertices]
        depths = parallel.elementwise(lambda x: np.where(x & LOW, -1, x.view("i8") >> 32), words)
        depths[self._known] = words[self._known] >> 32
        return depths


class GreedyColors:
    """Each vertex gets the least colour that no neighbour before it has. Collective.

    Args:
        view: Each edge from both its ends.
        degrees: Of the own vertices, at least those in the view. Higher ones come first.
        ties: A distinct number for each own vertex. Of equal degrees, lower ones come first.
        known: For each own vertex, what `found` gave before, or -1.
    """

    def __init__(self, view: View, degrees: Keys, ties: Keys, known: Keys) -> None:
        self._view, plan = view, view.plan

        def marks(degrees: Keys, known: Keys) -> Array:
            return np.where(known < 0, BLANK + np.minimum(degrees, BLANK - 1), known).astype("u4")

        self._marks = plan.extended(parallel.elementwise(marks, degrees, known))
        # Colour c needs c neighbours whose degrees are c or more.
        colors = isqrt(plan.comm.total(int(degrees.sum()))) + 1
        ties = plan.extended(ties) if plan.comm.size > 1 else ties
        self._painter = waves.Painter(view.offsets, view.targets, ties, self._marks, colors)
        blank, self._ghosts = arrays.where(known < 0), arrays.positions(0)
        if len(view.targets) > SPARSE_DEGREE * plan.vertices:
            # In this order few must wait. On a sparse graph, the slots' locality saves more.
            def packed(some: Locals) -> Array:
                falling, tie = -np.minimum(degrees[some], 2**15), (ties[some] >> 48) + 2**15
                return np.asarray(falling << 48 | tie << 32 | some)

            blank = parallel.cast(np.sort(parallel.elementwise(packed, blank)), np.uint32)
        self._unasked, self._blank = blank, plan.comm.total(len(blank))

    def advance(self) -> int:
        """Colour all that wait for no other rank, and return how many vertices have no colour."""
        plan, paint, unasked = self._view.plan, self._painter.paint, self._unasked
        ghosts = [self._ghosts[at] for at in threads.cut(len(self._ghosts), GHOST_COST)]
        painted = threads.each(paint, ghosts)
        # Threads that ran far ahead would only leave vertices waiting, for another thread to do.
        pieces = threads.cut_rows(number_edges(self._view, unasked), most=MOST_PIECES)
        size = max(len(pieces) // WINDOWS, 1)
        for first in range(0, len(pieces), size):
            painted += threads.each(lambda at: paint(unasked[at]), pieces[first : first + size])
        self._unasked = unasked[:0]
        if plan.comm.size > 1:
            told = plan.broadcast(self._marks, np.concatenate(painted))
            assert told is not None
            self._ghosts = told
        self._blank -= plan.comm.total(sum(map(len, painted)))
        return self._blank

    @property
    def found(self) -> Keys:
        """Of each own vertex, or -1 while it waits. Not collective."""
        marks = self._marks[: self._view.plan.vertices]
        return parallel.elementwise(lambda x: np.where(x < BLANK, x, np.int64(-1)), marks)
