"""A route, as its stops: the walk from a target back along a search's parents."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from bsp.engine.primitives.delta_stepping import Search
from bsp.engine.result import Result
from bsp.errors import InputError
from bsp.graph.data import GraphData
from bsp.kernels.primitives import arrays, parallel, paths, unions
from bsp.kernels.primitives.ids import MISSING
from bsp.kernels.types import Locals
from bsp.tables.columns import Column
from bsp.tables.frame import Field


class Route(Result):
    """The rows of a result that belong to some own vertices, in the order of their `places`."""

    def __init__(self, result: Result, stops: Locals, places: pl.Series) -> None:
        vars(self).update(vars(result))
        self._whole, self._stops = result, (stops, places)
        self.frame = replace(result.frame.taken(stops), order=(Field.of(places),))

    def keep(self, *properties: Column | Iterable[Column]) -> Result:
        return Route(self._whole.keep(*properties), *self._stops)

    def as_vertices(self) -> GraphData:
        raise InputError("a join with the vertices needs a row for each, and a route has its stops")


def least_distance(graph: GraphData, search: Search, targets: Locals) -> float:
    """Collective."""
    return graph.comm.least(search.distances[targets].min(initial=np.inf))


def stops_to(
    graph: GraphData, search: Search, targets: Locals, signed: bool
) -> tuple[Locals, pl.Series]:
    """Collective. The own vertices on the way to the nearest target, and their order.

    A rank walks until the parent is another rank's, and then tells the others who that is.
    """
    comm, length = graph.comm, least_distance(graph, search, targets)
    if length == np.inf:
        return targets[:0], pl.Series(dtype=pl.Int64)
    bound = np.finfo(float).max if signed else length
    near = arrays.where(parallel.elementwise(lambda some: some <= bound, search.distances))
    numbering = arrays.numbered(arrays.take(graph.keys, near))[0]
    has_parent, parents = search.status[near] & paths.HAS_PARENT != 0, search.parents[near]
    ups = np.where(has_parent, numbering.find(parents), np.uint32(MISSING))
    ends = np.sort(graph.keys[targets[search.distances[targets] == length]])
    key, is_stop, walked = comm.bounds([ends])[0], 1, 0
    stops, places = [near[:0]], [np.arange(0)]
    while is_stop:
        if (last := numbering.find(np.array([key]))[0]) != MISSING:
            stops.append(way := unions.ancestors(ups, last))
            places.append(-walked - np.arange(len(way)))
            said = [parents[way[-1]], has_parent[way[-1]], walked + len(way)]
        key, is_stop, walked = comm.totals([0, 0, 0] if last == MISSING else said)
    return near[np.concatenate(stops)], pl.Series(np.concatenate(places))
