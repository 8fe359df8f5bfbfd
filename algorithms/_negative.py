"""Negative lengths: finding a negative cycle, and keeping rounding from making one.

In floats, 0.3 + 0.6 - 0.9 is below zero, and a search would go round such a cycle. So decimals are
counted in units of their last place, where sums are exact. Any other weight is raised past what
it may have been rounded from, and the search rounds its sums up. Either way a distance is never
below its path's true length, so only a truly negative cycle can lower it.
"""

import math
from typing import Any

import numpy as np
import polars as pl

from bsp.engine.primitives.delta_stepping import DeltaStepping
from bsp.engine.weights import extremes
from bsp.errors import InputError, NegativeCycleError
from bsp.graph.data import GraphData
from bsp.kernels.primitives import arrays
from bsp.kernels.types import Array, Floats

EXACT = 2.0**53  # whole numbers below this add up without rounding
MOST_PLACES = 22  # a float holds 10^22 exactly
SPARE_BITS = 5  # a weight with fewer to spare could look like a decimal by chance
FIRST_LOOK = 256  # weights that are tried before all are

Precision = type[np.floating[Any]]


def raised(values: Floats, precision: Precision = np.float64) -> Floats:
    """Each value plus at least one unit in its last place. Zero stays."""
    return values + np.abs(values) * float(np.finfo(precision).eps)


def safe_lengths(graph: GraphData, name: str, weights: Array) -> tuple[Array, float, bool]:
    """Collective. Lengths for the weights of that column, how many of them make a weight of 1, and
    whether all are whole."""
    comm, largest = graph.comm, max(map(abs, extremes(graph.comm, weights)))
    if math.isinf(largest * 2 * graph.num_vertices):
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


def checked_step(graph: GraphData, paths: DeltaStepping, superstep: int) -> int:
    """Collective. A superstep of the one search, which now and then looks for a negative cycle."""
    waiting = paths.step()
    if paths.signed and waiting and superstep & (superstep + 1) == 0:
        _refuse_cycle(graph, paths)
    return waiting


def finish(graph: GraphData, paths: DeltaStepping) -> None:
    """Collective. All the supersteps that are left."""
    superstep = 0
    while checked_step(graph, paths, superstep):
        superstep += 1


def _refuse_cycle(graph: GraphData, paths: DeltaStepping) -> None:
    """Follow parents by doubling. Vertices whose path has a start drop out."""
    ancestors, endless, hops = paths.searches[""].parents.copy(), paths.searches[""].has_parent, 1
    longest_path = graph.comm.total(int(endless.sum()))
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


def refuse_hidden_cycle(graph: GraphData, paths: DeltaStepping, is_whole: bool) -> None:
    """Collective. Large distances can swallow a small negative cycle. Its edges are then all nearly
    on shortest paths, so search again with what each edge lacks of that: the same sum round any
    cycle, in far smaller numbers (Johnson's reweighting, 1977)."""
    comm, view, distances = graph.comm, paths.view, paths.searches[""].distances
    reached = arrays.where(np.isfinite(distances))
    farthest = max(comm.gather_numbers(np.abs(distances[reached]).max(initial=0))[0])
    if is_whole and farthest < EXACT:
        return
    _refuse_cycle(graph, paths)
    # An edge from a vertex that was not reached is infinitely long.
    far_ends = arrays.take(view.plan.extended(np.nan_to_num(distances, posinf=0)), view.targets)
    drops = np.repeat(distances, view.degrees)
    drops -= far_ends
    slack = np.add(drops, paths.lengths, out=far_ends)
    rounding = 8 * math.ulp(farthest) * graph.num_vertices
    in_tree = comm.total(int(paths.searches[""].has_parent.sum()))
    if comm.total(np.count_nonzero(slack <= rounding)) > in_tree:
        lengths = np.nan_to_num(raised(raised(drops) + paths.lengths), copy=False, posinf=0)
        again = DeltaStepping(view, graph.keys, lengths)
        again.start(reached)
        finish(graph, again)
        _refuse_cycle(graph, again)
