"""Intersecting rows, which counts the triangles of the simple undirected graph.

Vertices are ordered by degree, then id, and each edge points to its later end. A vertex's sorted
row goes to each rank that owns one of its entries. There the rest of the row is looked up among
that entry's own edges, so each triangle is found once, at its middle vertex.
"""

from typing import NamedTuple

import numpy as np

from bsp.engine.primitives.checks import Primitive, checked, flag
from bsp.engine.primitives.reductions import clear_edges
from bsp.engine.primitives.rules import vertex_set
from bsp.engine.primitives.simple import count_ways
from bsp.engine.primitives.votes import columns_of, on_rows
from bsp.graph.data import GraphData
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, indexing, messages, parallel, wedges
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.primitives.ids import Numbering
from bsp.kernels.types import Flags, Locals, Offsets
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.shuffle import Route
from bsp.partition.runtime import memory

VISIT_COST = 16  # in items moved
CHUNK_EDGES = 1 << 22  # whose counts are widened at once


class Oriented(NamedTuple):
    view: View
    ways: Flags | None  # each edge's directions, 1 or 2, on a directed graph
    degrees: Offsets  # in the simple graph


def _oriented(graph: GraphData) -> Oriented:
    both, is_directed = graph.view("both"), graph.schema.directed
    memory.require(graph.comm, 9 * len(both.targets), "ordering the edges by degree")
    ways, degrees = count_ways(both, graph.stored.degrees if is_directed else None)
    ranks = both.slot_ranks(both.plan.extended(degrees), graph.view_keys("both"))
    clear_edges(both, ways, ranks, unless="rising")
    if not is_directed:
        return Oriented(both.masked(ways).sorted_by(ranks), None, degrees)
    view, order, _ = both.masked(keep := parallel.elementwise(np.bool_, ways)).ordered_by(ranks)
    return Oriented(view, arrays.take(arrays.compress(ways, keep), order), degrees)


class Intersections(Primitive):
    """Counts each vertex's triangles, without regard to loops and parallel edges. Collective.

    Args:
        graph: The program's graph.
        by_direction: Count a triangle twice for a vertex if the opposite edge runs both ways.

    Attributes:
        degrees: Each own vertex's number of distinct neighbours.
        total_edges: In the whole simple graph.
    """

    @checked(by_direction=flag)
    def __init__(self, graph: GraphData, by_direction: bool = False) -> None:
        view, ways, self.degrees = graph.indexed("oriented", lambda: _oriented(graph))
        self._view, self._ways, self.total_edges = (
            view,
            ways if by_direction else None,
            view.total_edges,
        )
        plan, comm, self._keys = view.plan, graph.comm, graph.view_keys("both")
        self._slots = arrays.numbered(self._keys)[0] if comm.size > 1 else Numbering()
        owners = np.array([comm.rank, *range(comm.size)], np.uint32)
        self._owners = owners.repeat([plan.vertices, *plan.slot_counts])
        self._longest = comm.bounds([view.degrees])[1]
        self._counts = np.zeros(plan.slots, np.int64)
        self._for_lasts = np.zeros(len(view.targets), np.uint32)

    @checked(vertices=vertex_set)
    def add(self, vertices: Locals) -> None:
        """Find the triangles whose first vertex, by degree and then id, is one of these.

        Their rows travel at once, so several calls with a share each take less memory.
        """
        view, plan = self._view, self._view.plan
        given = view.offsets, view.targets
        rows, ranks = columns_of(
            on_rows(
                view,
                lambda x: wedges.rows_by_rank(*given, x, self._owners, plan.comm.size),
                vertices,
            )
        )
        route = Route(plan.comm, ranks)
        starts = arrays.starts_of(route.send(arrays.take(view.degrees, rows)))
        entries, ways = self._send_rows(arrays.group(rows, ranks, route.starts), route.starts)
        pieces = [starts[at.start : at.stop + 1] for at in threads.cut_rows(starts)]
        middles, visits = columns_of(
            threads.each(lambda some: wedges.middles(some, entries, plan.vertices), pieces)
        )
        sort = CountingSort(middles, plan.vertices)
        visits, for_firsts = sort.sorted(visits), np.zeros(len(entries), np.uint32)
        searched = *given, self._ways, sort.starts, visits, entries, ways
        counts = self._longest, for_firsts, self._counts, self._for_lasts
        threads.each(
            lambda some: wedges.close(*searched, some, *counts),
            threads.cut_rows(sort.starts, VISIT_COST),
        )
        found = parallel.joined(
            lambda some: np.add.reduceat(
                for_firsts[some[0] : some[-1]], some[:-1] - some[0], dtype=np.int64
            ),
            pieces,
        )
        messages.combine(route.reply(found), rows, Combiner.SUM, self._counts)

    def _send_rows(self, rows: Locals, bounds: Offsets) -> tuple[Locals, Flags | None]:
        """Return the entries of the rows that arrive, as this rank's slots, and their ways."""
        view, comm = self._view, self.plan.comm
        places = parallel.concatenate(
            on_rows(view, lambda some: indexing.row_places(view.starts, view.stops, some), rows)
        )
        counts = np.diff(arrays.starts_of(arrays.take(view.degrees, rows))[bounds])
        incoming, ways = comm.swap_counts(counts).copy(), None
        if self._ways is not None:
            ways = comm.exchange(arrays.take(self._ways, places), counts, incoming)
        slots = arrays.take(view.targets, places, places)
        if comm.size == 1:
            return slots, ways
        # This rank's own rows are slots already.
        before, own, after = np.split(slots, arrays.starts_of(counts)[comm.rank : comm.rank + 2])
        counts[comm.rank] = incoming[comm.rank] = 0
        keys = arrays.take(self._keys, parallel.concatenate([before, after]))
        theirs = self._slots.find(comm.exchange(keys, counts, incoming))
        parallel.sliced(lambda some: np.minimum(some, view.plan.slots, out=some), theirs)
        at = incoming[: comm.rank].sum()
        return parallel.concatenate([theirs[:at], own, theirs[at:]]), ways

    @checked()
    def counts(self) -> Offsets:
        """Each own vertex's triangles, of all that were found so far."""
        view, counts = self._view, self._counts.copy()
        for start in range(0, len(view.targets), CHUNK_EDGES):
            edges = slice(start, start + CHUNK_EDGES)
            found = parallel.elementwise(lambda x: x.astype(np.int64), self._for_lasts[edges])
            messages.combine(found, view.targets[edges], Combiner.SUM, counts)
        view.plan.reduce(counts, Combiner.SUM)
        return counts[: view.plan.vertices]
