"""The connected sets of a view's edges, over all ranks.

First each rank unites the ends of its own edges: a few of each vertex, and then only those that
still cross between sets (Sutton, Ben-Nun and Barak, "Afforest", 2018). What is left are *links*
between the ranks' sets. In each round every set hooks onto its smallest linked one, and pointer
jumping flattens the trees; every two rounds halve the sets (Shiloach and Vishkin, 1982). Once the
links are fewer than one rank's share of the graph, one rank unites them all.
"""

from functools import partial

import numpy as np

from bsp.engine.primitives.checks import Primitive, checked, per_vertex
from bsp.engine.primitives.reductions import folded
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, indexing, messages, unions
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.ids import MISSING
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.shuffle import Route

SAMPLED = 2  # edges of each vertex are united before the others are read
BATCH_PIECES = 32  # list their edges before those are united
GATHERED_SHARE = 1.0  # of an average rank's vertices and edges: so many links go to one rank


class ConnectedSets(Primitive):
    """The sets of vertices that the view's edges connect, whatever their direction. Collective."""

    @checked()
    def __init__(self, view: View) -> None:
        # A *node* is a set's place among those of all ranks. Parents and links hold nodes.
        self._comm = comm = view.plan.comm
        sets = _local_sets(view)
        self._sets = sets[: view.plan.vertices]
        count = int(self._sets.max()) + 1 if len(self._sets) else 0
        self._firsts = arrays.starts_of(np.array(comm.gather(count)))
        self._first = int(self._firsts[comm.rank])
        self._parents = np.arange(self._first, self._first + count)
        share = GATHERED_SHARE * (comm.total(view.plan.vertices) + view.total_edges) / comm.size
        links = self._links(sets)
        while (left := comm.total(len(links[0]))) > share:
            links = self._hook(*links)
        if left:
            self._unite_on_one_rank(*links)

    @checked(values=per_vertex(np.int64))
    def smallest(self, values: Keys) -> Keys:
        """Given an integer for each own vertex, such as its key, the smallest in its set."""
        least = folded(values, self._sets, len(self._parents), Combiner.MIN)
        if self._comm.size > 1:
            self._flatten(arrays.positions(len(least)))
            self._lower(self._parents, least, least)
            least = self._look_up(self._parents, least)
        return arrays.take(least, self._sets)

    def _links(self, sets: Locals) -> tuple[Keys, Keys]:
        # Own vertices have the smallest slots, so a set of none has no edge here.
        plan, ghosts = self.plan, sets[self.plan.vertices :]
        ghosts[ghosts >= len(self._parents)] = MISSING
        mine, theirs = arrays.take(sets, plan.shared), plan.collect(sets)
        keep, starts = _differs(mine, theirs), plan.shared_starts
        keep[starts[starts < len(keep)]] = True
        kept = np.flatnonzero(keep & (theirs != MISSING))
        their_firsts = np.repeat(self._firsts[:-1], np.diff(np.searchsorted(kept, starts)))
        return mine[kept] + np.int64(self._first), theirs[kept] + their_firsts

    def _route(self, nodes: Keys) -> tuple[Route, Locals]:
        route = Route(self._comm, indexing.locate(self._firsts[:-1], nodes))
        return route, (route.send(nodes) - self._first).astype(np.uint32)

    def _look_up(self, nodes: Keys, values: Array) -> Keys:
        numbering, places = arrays.numbered(nodes)  # so that a large set's root is asked once
        route, asked = self._route(numbering.keys())
        return arrays.take(route.reply(arrays.take(values, asked)), places)

    def _lower(self, nodes: Keys, offers: Keys, values: Keys) -> Locals:
        """Lower each node's value to its least offer. Return the own sets that had any."""
        numbering, places = arrays.numbered(nodes)
        route, offered = self._route(numbering.keys())
        least = route.send(folded(offers, places, len(numbering), Combiner.MIN))
        messages.combine(least, offered, Combiner.MIN, values)
        return offered

    def _flatten(self, climbers: Locals) -> None:
        while self._comm.total(len(climbers)):
            parents = arrays.take(self._parents, climbers)
            further = self._look_up(parents, self._parents)
            arrays.put(further, climbers, self._parents)
            climbers = climbers[further != parents]

    def _hook(self, a: Keys, b: Keys) -> tuple[Keys, Keys]:
        self._flatten(self._lower(np.maximum(a, b), np.minimum(a, b), self._parents))
        a, b = self._look_up(a, self._parents), self._look_up(b, self._parents)
        keep = (a != b) & _differs(a, b)
        return a[keep], b[keep]

    def _unite_on_one_rank(self, a: Keys, b: Keys) -> None:
        route = Route(self._comm, np.zeros(len(a), np.uint32))
        numbering, ends = arrays.numbered(np.concatenate([route.send(a), route.send(b)]))
        roots, nodes = arrays.positions(len(numbering)), numbering.keys()
        unions.join(ends[: len(ends) // 2], ends[len(ends) // 2 :], roots)
        unions.flatten(roots)
        route, sets = self._route(nodes)
        arrays.put(route.send(arrays.take(nodes, roots)), sets, self._parents)


def _local_sets(view: View) -> Locals:
    """Each slot's set under this rank's edges. Pieces list edges, and one thread unites them."""
    offsets = arrays.starts_of(view.degrees) if view.is_dynamic else view.offsets
    parents, pieces = arrays.positions(view.plan.slots), threads.cut_rows(offsets)

    def crossing(skipped: int, most: int, rows: slice) -> tuple[Locals, Locals]:
        room = offsets[rows.stop] - offsets[rows.start]
        edges = view.starts, view.stops, view.targets
        return unions.crossing(*edges, parents, rows.start, rows.stop, skipped, most, room)

    for edges, finish in ((0, SAMPLED), unions.flatten), ((SAMPLED, 2**32), unions.number):
        for first in range(0, len(pieces), BATCH_PIECES):
            batch = pieces[first : first + BATCH_PIECES]
            for ends in threads.each(partial(crossing, *edges), batch):
                unions.join(*ends, parents)
        finish(parents)
    return parents


def _differs(a: Array, b: Array) -> Array:
    """Flags for the pairs that are not the one before. Most links of a large set are the same."""
    differs = np.ones(len(a), bool)
    differs[1:] = (a[1:] != a[:-1]) | (b[1:] != b[:-1])
    return differs
