"""Negative lengths: finding a negative cycle, and keeping rounding from making one.

In floats, 0.3 + 0.6 - 0.9 is below zero, and a search would go round such a cycle. So decimals are
counted in units of their last place, where sums are exact. Any other weight is raised past what
it may have been rounded from, and the search rounds its sums up. Either way a distance is never
below its path's true length, so only a truly negative cycle can lower it.

On a deep graph Bellman-Ford corrects the same vertices again and again. Once it does, a *scout*
finds what the sources reach, and the search begins anew in topological order (Kahn, 1962): a vertex
waits for all its in-edges. Only when cycles hold up all that wait do those go on regardless.
"""

import math
from typing import Any

import numpy as np
import polars as pl

from bsp.engine.primitives.delta_stepping import LISTED, SUPERSTEP_COST, DeltaStepping, Search
from bsp.engine.state import State
from bsp.engine.weights import Lengths, extremes
from bsp.errors import InputError, NegativeCycleError
from bsp.graph.data import GraphData
from bsp.kernels.primitives import arrays, paths
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Array, Floats, Locals

EXACT = 2.0**53  # whole numbers below this add up without rounding
MOST_PLACES = 22  # a float holds 10^22 exactly
SPARE_BITS = 5  # a weight with fewer to spare could look like a decimal by chance
FIRST_LOOK = 256  # weights that are tried before all are
MOST_REVISITS = 8  # of the average edge, before the search takes to an order

Precision = type[np.floating[Any]]


def raised(values: Floats, precision: Precision = np.float64) -> Floats:
    """Each value plus at least one unit in its last place. Zero stays."""
    return values + np.abs(values) * float(np.finfo(precision).eps)


def safe_lengths(graph: GraphData, name: str, weights: Lengths) -> tuple[Lengths, float, bool]:
    """Collective. Lengths for the weights of that column, how many of them make a weight of 1, and
    whether all are whole."""

    def build() -> tuple[Array, Array, Array]:
        values, unit, is_whole = _safe(graph, name, weights.values, abs(weights.extremes).max())
        return values, extremes(graph.comm, values), np.array([unit, is_whole])

    values, bounds, (unit, is_whole) = graph.weight_indexes.get(f"safe lengths/{name}", build)
    return Lengths(values, bounds), float(unit), bool(is_whole)


def _safe(graph: GraphData, name: str, weights: Array, largest: float) -> tuple[Array, float, bool]:
    comm = graph.comm
    if math.isinf(float(largest) * 2 * graph.num_vertices):
        raise InputError("the weights are so large that a distance could overflow; scale them")
    precision: Precision = np.float32 if graph.edge_column(name).dtype == pl.Float32 else np.float64
    is_whole = (weights == np.rint(weights)) & (np.abs(weights) < EXACT)
    if not comm.total(not is_whole.all()):
        return weights, 1.0, True
    weights = weights.astype(np.float64, copy=False)
    for unit in (float(10**places) for places in range(1, MOST_PLACES + 1)):
        if largest * unit > 2.0 ** (np.finfo(precision).nmant - SPARE_BITS):
            break
        fits = all(
            np.array_equal((np.rint(some * unit) / unit).astype(precision), some)
            for some in (weights[:FIRST_LOOK], weights)
        )
        if not comm.total(not fits):
            return np.rint(weights * unit), unit, True
    return np.where(is_whole, weights, raised(weights, precision)), 1.0, False


class SignedPaths(DeltaStepping):
    """One search along the out-edges, in which a weight of 1 is `unit` long."""

    def __init__(self, graph: GraphData, lengths: Lengths, unit: float, is_whole: bool) -> None:
        super().__init__(graph.view("out"), graph.keys, lengths.values)
        self.graph, self.unit, self.is_whole = graph, unit, is_whole
        self.extremes, self._scout = lengths.extremes.tolist(), DeltaStepping(self.view, self.keys)

    def start(self, sources: Locals, name: str = "", saved: State | None = None) -> Search:
        self._sources, self._effort, self._next_look, self._is_ordered = sources, 0, 0, False
        self._search = super().start(sources, name, saved)
        has_scout = saved and "scout hops" in saved.arrays
        if has_scout and not self._scout.start(sources, "scout", saved).active:
            self._order()
        return self._search

    def state(self) -> State:
        own, scout = super().state(), self._scout.state()
        return State(own.arrays | scout.arrays, own.scalars | scout.scalars)

    def step(self) -> int:
        search, before = self._search, self._search.revisits
        if self._scout.searches and not self._is_ordered:
            if waiting := self._scout.step():
                return waiting
            self._search = super().start(self._sources)
            self._order()
            return self._search.active
        if (waiting := super().step()) and search.revisits > before:
            self._effort += SUPERSTEP_COST + search.revisits - before
            if self._effort >= self._next_look:
                self._next_look = 2 * self._effort
                self._refuse_cycle()
            first_visits = search.visits - search.revisits
            if search.revisits > MOST_REVISITS * first_visits and not self._is_ordered:
                self._refuse_cycle()
                self._scout.start(self._sources, "scout")
        return waiting

    def finish(self) -> None:
        super().finish()
        distances = self._search.distances
        reached = arrays.where(np.isfinite(distances))
        farthest = self.plan.comm.greatest(np.abs(distances[reached]).max(initial=0))
        if not self.is_whole or farthest >= EXACT:
            self._refuse_cycle()
            self._refuse_hidden_cycle(reached, farthest)
            self._choose_parents()

    def _order(self) -> None:
        """Count the edges that each vertex has yet to hear, and let it wait for them."""
        view, search = self.view, self._search
        is_due = np.isfinite(self._scout.searches["scout"].distances)
        is_due &= search.status & paths.EXPANDED == 0
        counted = is_due.repeat(view.degrees) & ~view.are_loops(slice(None))
        pending = arrays.count(view.targets[counted], self.plan.slots)
        self.plan.reduce(pending, Combiner.SUM)
        pending[self.plan.vertices :], self._is_ordered = 0, True
        self._attach(search, arrays.where(search.status & LISTED), pending.astype(np.uint32))

    def _run(self, search: Search) -> None:
        if not self._is_ordered:
            super()._run(search)
        else:  # only at a barrier do several ranks know that all are held up
            releases = search.quota if self.plan.comm.size == 1 else not search.fresh
            search.relaxer.run_in_order(releases, search.quota)

    def _refuse_cycle(self) -> None:
        """Follow parents by doubling. Vertices whose path has a start drop out."""
        graph, ancestors, endless = self.graph, self._search.parents.copy(), self._search.has_parent
        longest_path, hops = graph.comm.total(int(endless.sum())), 1
        while graph.comm.total(len(climbers := arrays.where(endless))):
            if hops > longest_path:
                vertex = graph.ids.id_of(graph.comm.bounds([ancestors[climbers]])[0])
                why = "" if graph.schema.directed else " (undirected, one negative edge is one)"
                raise NegativeCycleError(
                    f"vertex {vertex!r} is on a negative cycle that the source reaches{why}, "
                    "so there are no shortest paths",
                    vertex,
                )
            ancestors[climbers], endless[climbers] = graph.fetch(
                ancestors[climbers], ancestors, endless
            )
            hops *= 2

    def _refuse_hidden_cycle(self, reached: Locals, farthest: float) -> None:
        """Large distances can swallow a small negative cycle. Its edges are then all nearly on
        shortest paths, so search again with what each edge lacks of that: the same sum round any
        cycle, in far smaller numbers (Johnson's reweighting, 1977)."""
        comm, view, distances = self.plan.comm, self.view, self._search.distances
        # An edge from a vertex that was not reached is infinitely long.
        far_ends = arrays.take(view.plan.extended(np.nan_to_num(distances, posinf=0)), view.targets)
        drops = np.repeat(distances, view.degrees)
        drops -= far_ends
        slack = np.add(drops, self.lengths, out=far_ends)
        rounding = 8 * math.ulp(farthest) * self.graph.num_vertices
        in_tree = comm.total(int(self._search.has_parent.sum()))
        if comm.total(np.count_nonzero(slack <= rounding)) > in_tree:
            lengths = np.nan_to_num(raised(raised(drops) + self.lengths), copy=False, posinf=0)
            again = SignedPaths(self.graph, Lengths(lengths, extremes(comm, lengths)), 1, False)
            again.start(reached)
            DeltaStepping.finish(again)
            again._refuse_cycle()

    def _choose_parents(self) -> None:
        """Rounding can hide that a path has changed, and so leave too few hops. Count them anew."""
        search, is_root = self._search, np.isfinite(self._search.distances)
        is_root &= ~(has_parent := search.has_parent)
        search.forget(slice(self.plan.vertices, None))
        search.hops[has_parent] = np.iinfo(np.uint32).max
        search.status[is_root] |= paths.WAITING | paths.FAR
        self._attach(search, arrays.where(is_root))
        self._is_ordered = False
        while super().step():
            pass
