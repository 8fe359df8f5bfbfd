"""Intersecting rows, which counts the triangles of the simple undirected graph.

Each edge points to its later end, in an order that follows the degrees. A vertex's sorted row goes
to each rank that owns one of its entries. There the rest of the row is looked up among that entry's
own edges, so each triangle is found once, at its middle vertex.
"""

from functools import partial

import numpy as np

from bsp.engine.primitives.checks import Primitive, checked, flag
from bsp.engine.primitives.rules import vertex_set
from bsp.engine.primitives.votes import columns_of
from bsp.graph.data import GraphData
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, csr, indexing, messages, orienting, parallel, wedges
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.primitives.ids import Numbering
from bsp.kernels.types import Array, Flags, Keys, Locals, Offsets
from bsp.partition.adjacency.indexes import Index
from bsp.partition.adjacency.views import require_room
from bsp.partition.exchange.shuffle import Route
from bsp.partition.runtime import memory

VISIT_COST = 16  # in items moved
WAVE = 8  # pieces a thread, whose rows wait to be copied to their places


def _oriented(graph: GraphData, keys: Keys, by_direction: bool) -> Index:
    """The starts and the entries of the rows; and, if any edge runs both ways, each one's ways."""
    view, comm = graph.view("both"), graph.comm
    memory.require(comm, 2 * len(view.targets), "ordering the edges by degree")
    order = parallel.generated(
        lambda at: orienting.precedence(view.offsets[at.start : at.stop + 1], graph.keys[at]),
        len(graph.keys),
        np.uint32,
    )
    lengths, outs = np.empty_like(order), graph.stored.offsets if by_direction else None
    given = view.offsets, view.targets, view.plan.extended(order), keys, outs, lengths
    # Only the pages that are filled take memory.
    entries, ways = (np.zeros(len(view.targets) + wedges.OVERREAD, x) for x in ("u4", "u1"))
    pieces, wave, size = threads.cut_rows(view.offsets), WAVE * threads.count, 0
    for first in range(0, len(pieces), wave):
        parts = threads.each(partial(orienting.orient, *given), pieces[first : first + wave])
        _join([some for _, some in parts], ways[size:])
        size += _join([some for some, _ in parts], entries[size:])
    require_room(comm, size)
    rows = parallel.cast(arrays.starts_of(lengths), np.uint32), entries[: size + wedges.OVERREAD]
    has_ways = by_direction and comm.total(ways[:size].max(initial=1) > 1)
    return (*rows, ways[:size]) if has_ways else rows


def _join(parts: list[Array], out: Array) -> int:
    """Copy them to the start of `out`, and return their length."""
    places = parallel.slices_of(parts)
    threads.each(lambda i: np.copyto(out[places[i]], parts[i]), range(len(parts)))
    return sum(map(len, parts))


class Intersections(Primitive):
    """Counts each vertex's triangles, without regard to loops and parallel edges. Collective.

    Args:
        graph: The program's graph.
        by_direction: Count a triangle twice for a vertex if the opposite edge runs both ways.

    Attributes:
        total_edges: In the whole simple graph.

    Example:
        >>> class InTriangles(bsp.Program):
        ...     count = bsp.VertexState(np.int64, result=True)
        ...
        ...     def step(self, superstep):
        ...         rows = bsp.Intersections(self.graph)
        ...         rows.add(np.arange(len(self.count)))
        ...         self.count, self.neighbors = rows.counts(), rows.degrees()
        ...         return 0
        >>> bsp.run(InTriangles(), bsp.from_edges([(1, 2), (2, 3), (3, 1), (3, 4)])).to_dict()
        {1: 1, 2: 1, 3: 1, 4: 0}
    """

    @checked(by_direction=flag)
    def __init__(self, graph: GraphData, by_direction: bool = False) -> None:
        comm, self._plan = graph.comm, graph.view("both").plan
        self._keys, self._slots = graph.keys, Numbering()
        if comm.size > 1:
            self._keys = graph.view_keys("both")
            self._slots = graph.indexed("slot numbering", lambda: arrays.numbered(self._keys)[0])
        by_direction &= graph.schema.directed
        self._starts, self._entries, *ways = graph.indexes.get(
            "oriented" + " by direction" * by_direction,
            lambda: _oriented(graph, self._keys, by_direction),
        )
        self._ways: Flags | None = ways[0] if ways else None
        self.total_edges = comm.total(self._starts[-1])
        self._counts = np.zeros(self._plan.slots + 1, np.int64)  # the last is for no slot
        self._own = wedges.Rows(self._starts, self._entries, self._ways, self._counts)

    @checked(vertices=vertex_set)
    def add(self, vertices: Locals) -> None:
        """Find the triangles that belong to some vertices.

        Each triangle belongs to one of its three vertices, the same one on any ranks. Several
        calls with a share each take less memory than one with all.

        Args:
            vertices: Own vertices that no earlier call has listed.
        """
        comm, crossing = self._plan.comm, self._close(self._own, vertices)
        if comm.size == 1:
            return
        by_rank = partial(wedges.rows_by_rank, self._own, self._plan.slot_starts)
        rows, ranks = columns_of(parallel.sliced(by_rank, crossing))
        route = Route(comm, ranks)
        found = np.zeros(route.incoming.sum(), np.int64)
        theirs = wedges.Rows(*self._send(arrays.group(rows, ranks, route.starts), route), found)
        self._close(theirs, arrays.positions(len(found)))
        messages.combine(route.reply(found), rows, Combiner.SUM, self._counts)

    def _close(self, firsts: wedges.Rows, rows: Locals) -> Locals:
        """Count the triangles of own middle vertices. Return the rows that have other middles."""
        pieces = threads.cut(len(rows), 1 + len(self._entries) / len(self._starts))
        middles, visits, crossing = columns_of(
            threads.each(lambda at: wedges.close_short(self._own, firsts, rows[at]), pieces)
        )
        if len(middles):
            sort = CountingSort(middles, self._plan.vertices)
            visits = sort.sorted(visits)
            close = partial(wedges.close_long, self._own, firsts, sort.starts, visits)
            csr.by_rows(lambda _, some: close(some), sort.starts, VISIT_COST)
        return crossing

    def _send(self, rows: Locals, route: Route) -> tuple[Locals, Locals, Flags | None]:
        """Given the rows by rank, return those that arrive: starts, this rank's slots and ways."""
        comm, ways = route.comm, None
        begins, ends = (
            parallel.cast(arrays.take(self._starts[x:], rows), np.int64) for x in (0, 1)
        )
        lengths = parallel.elementwise(np.subtract, ends, begins)
        starts = arrays.starts_of(comm.exchange(lengths, route.counts, route.incoming))
        require_room(comm, int(starts[-1]))
        sizes = (
            np.diff(arrays.starts_of(lengths)[route.starts]),
            np.diff(starts[arrays.starts_of(route.incoming)]),
        )
        places = parallel.concatenate(
            parallel.sliced(partial(indexing.row_places, begins, ends), arrays.positions(len(rows)))
        )
        if self._ways is not None:
            ways = comm.exchange(arrays.take(self._ways, places), *sizes)
        keys = arrays.take(self._keys, arrays.take(self._entries, places, places))
        found = self._slots.find(comm.exchange(keys, *sizes))
        slots = np.zeros(len(found) + wedges.OVERREAD, np.uint32)
        parallel.sliced(
            lambda x, to: np.minimum(x, self._plan.slots, out=to), found, slots[: len(found)]
        )
        return parallel.cast(starts, np.uint32), slots, ways

    @checked()
    def counts(self) -> Offsets:
        """Sum up the triangles that were found so far.

        Returns:
            Each own vertex's number, in an array that later calls add to.
        """
        self._plan.reduce(self._counts, Combiner.SUM)
        self._counts[self._plan.vertices :] = 0
        return self._counts[: self._plan.vertices]

    @checked()
    def degrees(self) -> Offsets:
        """Count neighbours, without regard to direction, loops and parallel edges.

        Returns:
            Each own vertex's number.
        """
        earlier = arrays.count(self._entries[: self._starts[-1]], self._plan.slots)
        self._plan.reduce(earlier, Combiner.SUM)
        return parallel.elementwise(
            lambda own, starts, stops: own + (stops - starts),
            earlier[: self._plan.vertices],
            self._starts[:-1],
            self._starts[1:],
        )
