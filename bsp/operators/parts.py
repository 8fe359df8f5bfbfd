"""The parts of a graph that its edges decide. Every function is collective.

A look at the surroundings of one vertex costs by their degrees, once the indexes are built.
"""

from numbers import Integral
from typing import get_args

import numpy as np
import polars as pl

from bsp import algorithms
from bsp.errors import require, unknown
from bsp.graph import build, derive, frames
from bsp.graph.data import Direction, GraphData, Held
from bsp.graph.select import only_key
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.ids import MISSING
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.shuffle import gathered_rows
from bsp.tables.aggregate import Aggregation

SMALL_SHARE = 16  # with under a sixteenth of the edges, a part is built anew and not cut out


def largest_component(graph: GraphData, strong: bool) -> GraphData:
    """Of several that are as large, the one with the smallest id."""
    find = algorithms.strong_components if strong else algorithms.components
    labels = find(Held(graph)).frame.fields["component"].read(as_keys=True)
    (names,), (sizes,) = Aggregation(frames.vertices(graph), [pl.len()]).by([labels])
    own = [(-sizes.max(), names.filter(sizes == sizes.max()).min())] if len(sizes) else []  # type: ignore[operator]
    _, largest = min(graph.comm.gather_items(own), default=(0, 0))
    return _of_vertices(graph, (labels == largest).to_numpy())


def drop_isolated(graph: GraphData) -> GraphData:
    return _of_vertices(graph, parallel.cast(graph.degrees(), bool))


def _of_vertices(graph: GraphData, flags: Array) -> GraphData:
    if graph.comm.total(not flags.all()):
        return derive.restricted(graph, flags)
    return graph.with_properties(head=pl.DataFrame())


def neighbors(graph: GraphData, vertex: int | str, direction: Direction) -> list[int | str]:
    view, slot_keys = _view(graph, direction)
    far = slot_keys[view.targets[_edges_of(view, view.rows_of(_own(graph, vertex)))[0]]]
    far = np.sort(np.concatenate(graph.comm.gather_large(far)))
    return graph.ids.to_ids(pl.Series(far[arrays.run_starts(far)])).to_list()


def ego(graph: GraphData, vertex: int | str, hops: int, direction: Direction) -> GraphData:
    """The vertices within so many hops, and all the edges among them."""
    require(isinstance(hops, Integral) and hops >= 0, "hops", "a whole number, 0 or more", hops)
    (view, slot_keys), comm, stored = _view(graph, direction), graph.comm, graph.partial.stored
    is_near, rings = np.zeros(len(graph.keys), bool), [_own(graph, vertex)]
    is_near[rings[0]] = True
    while len(rings) <= hops and comm.total(len(rings[-1])):
        far = slot_keys[_distinct(view.targets[_edges_of(view, view.rows_of(rings[-1]))[0]])]
        reached = graph.local_numbers(graph.route(far).send(far))
        rings.append(_distinct(reached[~is_near[reached]]))
        is_near[rings[-1]] = True
    rows = stored.rows_of(near := np.concatenate(rings))
    if SMALL_SHARE * comm.total((stored.stops[rows] - stored.starts[rows]).sum()) > graph.num_edges:
        return derive.restricted(graph, is_near)
    edges, degrees = _edges_of(stored, rows)
    graph = graph.partial
    stored_keys = graph.indexed(("slot keys", stored.plan), graph.slot_keys)
    ends = np.repeat(stored_keys[rows], degrees), stored_keys[stored.targets[edges]]
    inside = graph.fetch(ends[1], is_near)[0]
    properties = gathered_rows(graph.edge_properties, edges[inside].astype(np.uint32))
    table = pl.DataFrame([*map(pl.Series, build.ENDS, (x[inside] for x in ends)), *properties])
    vertices = [pl.Series("id", graph.keys[near]), *gathered_rows(graph.vertex_properties, near)]
    return build.from_keys(comm, graph.ids, graph.schema, [table], pl.DataFrame(vertices))


def _view(graph: GraphData, direction: Direction) -> tuple[View, Keys]:
    if direction not in get_args(Direction):
        raise unknown("direction", direction, get_args(Direction))
    return graph.partial.view(direction), graph.partial.view_keys(direction)


def _own(graph: GraphData, vertex: int | str) -> Locals:
    """The vertex's local number on its owner, and none on the other ranks."""
    found = graph.local_numbers(np.array([only_key(graph, vertex)]))
    return found[: int(found[0] != MISSING)]


def _edges_of(view: View, rows: Locals) -> tuple[Offsets, Offsets]:
    """Not collective. The places of these rows' edges, and how many each has."""
    starts = view.starts[rows]
    before = arrays.starts_of(degrees := view.stops[rows] - starts)
    return np.repeat(starts - before[:-1], degrees) + np.arange(before[-1]), degrees


def _distinct(numbers: Locals) -> Locals:
    numbers = np.sort(numbers)
    return numbers[arrays.run_starts(numbers)]
