"""Intersecting rows, which counts the triangles of the simple undirected graph.

Vertices are ordered by degree, then id, and each edge points to its later end. A vertex's sorted
row goes to each rank that owns one of its entries. There the rest of the row is looked up among
that entry's own edges, so each triangle is found once, at its middle vertex.
"""

from functools import partial

import numpy as np

from bsp.engine.primitives.checks import Primitive, checked, flag
from bsp.engine.primitives.reductions import clear_edges
from bsp.engine.primitives.rules import vertex_set
from bsp.engine.primitives.simple import simple_view
from bsp.engine.primitives.votes import columns_of, on_rows
from bsp.graph.data import GraphData
from bsp.kernels.primitives import arrays, csr, indexing, messages, parallel, wedges
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.primitives.ids import Numbering
from bsp.kernels.types import Flags, Locals, Offsets
from bsp.partition.adjacency.views import View, require_room
from bsp.partition.exchange.shuffle import Route
from bsp.partition.runtime import memory

VISIT_COST = 16  # in items moved
CHUNK_EDGES = 1 << 22  # whose counts are widened at once


def _oriented(graph: GraphData, by_direction: bool) -> tuple[View, Flags | None]:
    """Each edge from its earlier end, in sorted rows; and whether each runs 1 or 2 ways."""
    view = simple_view(graph, "both")
    memory.require(graph.comm, 5 * len(view.targets), "ordering the edges by degree")
    ranks = view.slot_ranks(view.plan.extended(view.degrees), graph.view_keys("both"))
    if by_direction:  # an edge stays once among a row's out-edges, and once among its in-edges
        view = graph.view("both")
        halves = view.offsets.repeat(2)[:-1]
        halves[1::2] += graph.stored.degrees
        keep = csr.first_in_row(halves, view.targets, view.plan.slots)
    else:
        keep = arrays.full(len(view.targets), True, bool)
    clear_edges(view, keep, ranks, unless="rising")
    view = view.masked(keep).sorted_by(ranks)
    if not by_direction:
        return view, None
    keep = csr.first_in_row(view.offsets, view.targets, view.plan.slots)
    return view.masked(keep), 2 - arrays.compress(np.roll(keep, -1), keep).view(np.uint8)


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
        simple = simple_view(graph, "both")
        by_direction &= graph.schema.directed and simple is not graph.view("both")
        view, self._ways = graph.indexed(
            ("oriented", by_direction), lambda: _oriented(graph, by_direction)
        )
        self._view, self.total_edges = view, view.total_edges
        self.degrees = simple.degrees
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
        given = view.offsets, view.targets, self._owners, plan.comm.size
        rows, ranks = columns_of(on_rows(view, partial(wedges.rows_by_rank, *given), vertices))
        route = Route(plan.comm, ranks)
        starts = arrays.starts_of(route.send(arrays.take(view.degrees, rows)))
        require_room(plan.comm, int(starts[-1]))
        entries, ways = self._send_rows(arrays.group(rows, ranks, route.starts), route.starts)
        middles, visits = columns_of(
            csr.by_rows(lambda run, _: wedges.middles(run, entries, plan.vertices), starts)
        )
        sort = CountingSort(middles, plan.vertices)
        visits, for_firsts = sort.sorted(visits), np.zeros(len(entries), np.uint32)
        del middles
        searched = *given[:2], self._ways, sort.starts, visits, entries, ways
        counts = self._longest, for_firsts, self._counts, self._for_lasts
        csr.by_rows(lambda _, some: wedges.close(*searched, some, *counts), sort.starts, VISIT_COST)

        def row_sums(run: Offsets, _: slice) -> Offsets:
            return np.add.reduceat(for_firsts[run[0] : run[-1]], run[:-1] - run[0], dtype=np.int64)

        found = parallel.concatenate(csr.by_rows(row_sums, starts))
        messages.combine(route.reply(found), rows, Combiner.SUM, self._counts)

    def _send_rows(self, rows: Locals, bounds: Offsets) -> tuple[Locals, Flags | None]:
        """Return the entries of the rows that arrive, as this rank's slots, and their ways."""
        view, comm = self._view, self.plan.comm
        places_of = partial(indexing.row_places, view.starts, view.stops)
        places = parallel.concatenate(on_rows(view, places_of, rows))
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
            found = parallel.cast(self._for_lasts[edges], np.int64)
            messages.combine(found, view.targets[edges], Combiner.SUM, counts)
        view.plan.reduce(counts, Combiner.SUM)
        return counts[: view.plan.vertices]
