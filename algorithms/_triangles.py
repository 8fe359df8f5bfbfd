"""The program that `triangles` and `clustering` share.

Vertices are ordered by degree, then id, and each edge of the simple graph points to its later end.
Message: a vertex's sorted row, to each rank that owns one of its entries. There the rest of the row
is looked up among that entry's own edges, so each triangle is found once, at its middle vertex.
Each superstep takes a hashed share of the rows, which bounds the memory for messages.
"""

from typing import NamedTuple

import numpy as np

from bsp.engine.primitives.simple import simple_view
from bsp.engine.program import Program
from bsp.engine.state import State
from bsp.graph.data import GraphData
from bsp.kernels.primitives import arrays, indexing, messages, wedges
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.ids import Numbering, hashed
from bsp.kernels.types import Flags, Keys, Locals, Offsets
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.shuffle import Route
from bsp.partition.runtime import memory

ROUND_EDGES = 1 << 23  # of the whole graph, in one superstep
MOST_ROUNDS = 64


class Oriented(NamedTuple):
    view: View
    ways: Flags | None  # each edge's directions, 1 or 2, on a directed graph
    degrees: Offsets  # in the simple graph
    slot_keys: Keys
    slots: Numbering
    homes: Locals  # the rank of each edge's target


def _oriented(graph: GraphData) -> Oriented:
    simple, mutual = simple_view(graph, "both")
    plan = simple.plan
    memory.require(graph.comm, 9 * len(simple.targets), "ordering the edges by degree")
    slot_keys = plan.extended(graph.keys)
    ranks = simple.slot_ranks(plan.extended(simple.degrees), slot_keys)
    is_later = arrays.take(ranks, simple.targets) > np.repeat(
        ranks[: plan.vertices], simple.degrees
    )
    if mutual is None:
        view, ways = simple.masked(is_later).sorted_by(ranks), None
    else:
        view, order, _ = simple.masked(is_later).ordered_by(ranks)
        ways = arrays.take(mutual[is_later], order) + 1
    counts = [plan.vertices, *plan.slot_counts]
    homes = np.repeat(np.array([graph.comm.rank, *range(graph.comm.size)], np.uint32), counts)
    numbering = arrays.numbered(slot_keys)[0]
    return Oriented(
        view, ways, simple.degrees, slot_keys, numbering, arrays.take(homes, view.targets)
    )


class TriangleCount(Program):
    """With `by_direction`, a triangle counts for a vertex once for each way of the far edge."""

    def __init__(self, by_direction: bool) -> None:
        self.by_direction = by_direction

    def prepare(self, graph: GraphData) -> None:
        self.graph, self.oriented = graph, graph.indexed("oriented", lambda: _oriented(graph))
        self.ways = self.oriented.ways if self.by_direction else None
        self.rounds = min(self.oriented.view.total_edges // ROUND_EDGES + 1, MOST_ROUNDS)
        self.turns = (hashed(graph.keys, 1) % np.uint64(self.rounds)).astype(np.uint8)

    def initial_state(self) -> State:
        return State({"count": np.zeros(len(self.graph.keys), np.int64)})

    def start(self, state: State) -> None:
        self.counts = np.zeros(self.oriented.view.plan.slots, np.int64)
        self.counts[: len(self.graph.keys)] = state.arrays["count"]

    def step(self, superstep: int) -> int:
        oriented, comm = self.oriented, self.graph.comm
        view, rows = oriented.view, arrays.where(self.turns == superstep)
        rows, ranks = wedges.rows_by_rank(
            view.offsets, view.targets, rows, oriented.homes, comm.size
        )
        route = Route(comm, ranks)
        lengths = route.send(arrays.take(view.degrees, rows))
        entries, ways = self._send_rows(arrays.group(rows, ranks, route.starts), route, lengths)
        starts, middles, visits = wedges.middles(
            arrays.starts_of(lengths), entries, ways, view.plan.vertices
        )
        visit_starts = arrays.starts_of(arrays.count(middles, view.plan.vertices))
        visits = arrays.group(visits, middles, visit_starts)
        found = wedges.close(
            view.offsets,
            view.targets,
            self.ways,
            visit_starts,
            visits,
            starts,
            entries,
            ways,
            self.counts,
        )
        messages.combine(route.reply(found), rows, Combiner.SUM, self.counts)
        return self.graph.num_vertices * (self.rounds - 1 - superstep) // self.rounds or int(
            superstep + 1 < self.rounds
        )

    def _send_rows(
        self, rows: Locals, route: Route, lengths: Offsets
    ) -> tuple[Locals, Flags | None]:
        """Return the entries of the rows that arrive, as this rank's slots or MISSING."""
        oriented, comm, view = self.oriented, self.graph.comm, self.oriented.view
        places = indexing.row_places(view.starts, view.stops, rows)
        bounds = arrays.starts_of(arrays.take(view.degrees, rows))[route.starts]
        arriving = arrays.starts_of(lengths)[arrays.starts_of(route.incoming)]
        counts, incoming = np.diff(bounds), np.diff(arriving)
        ways = (
            None
            if self.ways is None
            else comm.exchange(arrays.take(self.ways, places), counts, incoming)
        )
        slots = arrays.take(view.targets, places)
        # This rank's own rows are slots already.
        start, stop, at = bounds[comm.rank], bounds[comm.rank + 1], arriving[comm.rank]
        counts[comm.rank] = incoming[comm.rank] = 0
        keys = arrays.take(oriented.slot_keys, np.concatenate([slots[:start], slots[stop:]]))
        theirs = oriented.slots.find(comm.exchange(keys, counts, incoming))
        return np.concatenate([theirs[:at], slots[start:stop], theirs[at:]]), ways

    def own_counts(self) -> Offsets:
        """Collective."""
        plan = self.oriented.view.plan
        plan.reduce(self.counts, Combiner.SUM)
        self.counts[plan.vertices :] = 0
        return self.counts[: plan.vertices]

    def state(self) -> State:
        return State({"count": self.own_counts()})
