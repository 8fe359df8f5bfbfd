"""Searches that count shortest paths level by level, and then share them out on the way back.

A *cell* is a vertex in one of the searches, and a *layer* is the cells of one level. A wide layer
takes a superstep. Through narrow ones all ranks go on alone, as far as the *horizon*: the number of
levels before any search could reach another rank.
Source: Brandes (2001); the horizon is the lookahead of Chandy and Misra (1979).
"""

import numpy as np

from bsp.engine.primitives.propagator import Propagator
from bsp.errors import InputError
from bsp.kernels.primitives import arrays, levels, messages, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Array, Floats, Locals
from bsp.partition.adjacency.views import View

NARROW = 1 << 16  # cells and edges of a layer, up to which threads would gain nothing
BUDGET = 1 << 23  # of those, in one superstep
UNSEEN = -1


class PathCounts:
    """So many searches side by side, as a power of two. Every method is collective.

    Counts are long doubles, since those of a road network overflow a double.
    """

    def __init__(self, forward: View, backward: View, lanes: int) -> None:
        self.lanes, self._comm, self._own = lanes, forward.plan.comm, forward.plan.vertices
        edges = {
            view: Propagator(view, np.longdouble, Combiner.SUM, lanes=lanes, transpose=back)
            for view, back in {forward: backward, backward: forward}.items()
        }
        self._forward, self._backward = edges[forward], edges[backward]
        self._cells, self._paths = (np.empty(self._own * lanes, x) for x in ("u4", np.longdouble))
        layers = self._cells, self._paths, lanes.bit_length() - 1, NARROW
        self._narrow = levels.NarrowLevels(forward, levels.clearances(forward, backward), *layers)

    @property
    def depth(self) -> int:
        """The number of layers."""
        return len(self._starts) - 1

    def begin(self, cells: Locals) -> None:
        """Search from these, which ascend."""
        self._starts, self.returning = [0], False
        self._open = np.ones(self._forward.plan.slots * self.lanes, bool)
        self._open[cells] = False
        self._append(cells, np.ones(len(cells), np.longdouble))
        self._look_ahead()

    def step(self, scores: Floats) -> bool:
        """Go on, adding to the scores on the way back. Return whether the searches are over."""
        if self.returning:
            self._share_out(scores)
        elif self._horizon:
            self._look_ahead(overflows=self._run_ahead())
        else:
            last, paths = self._layer(-1)
            cells, paths = self._forward.propagate(paths, last, self._open, once=True)
            self._append(cells, paths)
            self._look_ahead(overflows=np.isinf(paths.max(initial=0)))
        return self.returning and self.depth <= 2

    def _layer(self, level: int) -> tuple[Locals, Array]:
        places = slice(self._starts[level % self.depth], self._starts[level % self.depth + 1])
        return self._cells[places], self._paths[places]

    def _append(self, cells: Locals, paths: Array) -> None:
        self._starts.append(self._starts[-1] + len(cells))
        for out, items in zip(self._layer(-1), (cells, paths), strict=True):
            parallel.sliced(np.copyto, out, items)

    def _run_ahead(self) -> bool:
        """Add the layers that every rank reaches, and return whether a count overflowed."""
        (start, stop), unseen = self._starts[-2:], self._open.view(np.uint8)
        stops, overflows = self._narrow.forward(start, stop, unseen, self._horizon, BUDGET)
        # A rank whose last layer is empty holds back no other.
        *_, start, stop = start, stop, *stops[-2:]
        limit = len(stops) if start < stop else np.inf
        count = int(min(self._comm.reduce(lows=[limit], highs=[max(len(stops), 1)])))
        self._starts += stops[:count] + [stop] * (count - len(stops))
        self._open[self._cells[self._starts[-1] : stop]] = True
        return overflows

    def _look_ahead(self, overflows: bool = False) -> None:
        """Agree on the horizon, or turn if the last layer is empty."""
        start, stop = self._starts[-2:]
        ours = [stop - start, overflows], [self._narrow.horizon(start, stop)]
        size, overflowed, horizon = self._comm.reduce(*ours)
        if overflowed:
            raise InputError("this graph has too many shortest paths between two vertices to count")
        self._horizon = int(horizon)
        if not size and self.depth > 1:
            self._starts.pop()
            self._turn(1 / self._layer(-1)[1])

    def _turn(self, amounts: Array) -> None:
        self.returning, self._amounts = True, amounts
        self._open = np.zeros(len(self._cells), bool)
        costs = self._narrow.costs(np.array(self._starts), BUDGET + 1)
        self._costs = arrays.starts_of(np.array(self._comm.totals(costs)))

    def _share_out(self, scores: Floats) -> None:
        last = self.depth - 1
        if (first := max(int(self._costs.searchsorted(self._costs[last] - BUDGET)), 1)) < last:
            starts = np.array(self._starts[first:])
            self._amounts = self._narrow.backward(starts, self._amounts, scores)
            del self._starts[first + 2 :]
            return
        (senders, _), (cells, paths) = self._layer(-1), self._layer(-2)
        self._starts.pop()
        arrays.fill(self._open, cells, True)
        _, arrived = self._backward.propagate(self._amounts, senders, self._open, once=True)
        sums = np.zeros_like(paths)
        sums[~arrays.take(self._open, cells)] = arrived
        arrays.fill(self._open, cells, False)
        gains = parallel.elementwise(lambda a, b: (a * b).astype(np.float64), paths, sums)
        messages.combine(gains, cells // np.uint32(self.lanes), Combiner.SUM, scores)
        self._amounts = parallel.elementwise(lambda a, b: 1 / a + b, paths, sums)

    def saved(self) -> list[Array]:
        """With a row for each vertex: the cells' levels, counts, and what the last layer sends."""
        level = np.full(len(self._cells), UNSEEN, np.int32)
        paths, amounts = np.zeros((2, len(level)), np.longdouble)
        cells, (last, counts) = self._cells[: self._starts[-1]], self._layer(-1)
        level[cells] = np.arange(self.depth).repeat(np.diff(self._starts))
        paths[cells] = self._paths[: len(cells)]
        amounts[last] = self._amounts if self.returning else counts
        return [x.reshape(self._own, self.lanes) for x in (level, paths, amounts)]

    def restore(
        self, level: Array, paths: Array, amounts: Array, depth: int, returning: bool
    ) -> None:
        """Go on from what was `saved`, on any ranks."""
        level = level.ravel()
        cells = np.argsort(level, kind="stable")[np.count_nonzero(level == UNSEEN) :]
        self._cells[: len(cells)], self._paths[: len(cells)] = cells, paths.take(cells)
        self._starts = level[cells].searchsorted(np.arange(depth + 1)).tolist()
        self._open, self.returning = level == UNSEEN, False
        if returning:
            self._turn(amounts.take(self._layer(-1)[0]))
        else:
            self._look_ahead()
