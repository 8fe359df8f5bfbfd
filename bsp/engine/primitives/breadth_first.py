"""A breadth-first search that keeps each vertex's smallest parent.

A wide level is a superstep. Its vertices push on the threads; or, on an undirected graph, the
unseen look for them. Through narrow levels each rank runs ahead, up to a horizon. A shorter way
through another rank then corrects what it found, and draws the next horizon nearer.
Source: Beamer, Asanovic and Patterson, "Direction-Optimizing Breadth-First Search" (2012);
Fidel, Harshvardhan, Amato and Rauchwerger, "KLA" (2014).
"""

from functools import partial

import numpy as np

from bsp.engine.frontier import SCAN_SHARE, number_edges
from bsp.engine.primitives.hub_news import HubNews
from bsp.engine.primitives.propagator import CASCADE_PIECES, LEAST_PULL_DEGREE
from bsp.graph.data import GraphData
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, messages, parallel
from bsp.kernels.primitives.hops import HEADS, Search, find_heads
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.adjacency.indexes import Index

PUSH_COST = 14  # of pushing along an edge or from a vertex, in edges that a pull may have to read
SHALLOW = 16  # so many levels are a superstep each, since the next may be wide
NO_LEVEL = 2**31 - 1
OFFER = np.dtype([("parent", "i8"), ("hops", "i4")])  # as `Search.receive` takes it


class BreadthFirst:
    """Along out-edges. Every method is collective.

    Hops up to `level` are final. A vertex with that many or more may have yet to send.
    """

    def __init__(self, graph: GraphData) -> None:
        self.view, self.comm, self.vertices = graph.view("out"), graph.comm, graph.num_vertices
        self.keys, self.heads = self.view.of_rows(graph.keys), None
        is_dense = self.view.total_edges >= LEAST_PULL_DEGREE * self.vertices
        if is_dense and not graph.schema.directed:  # a transpose would cost more than it saves
            self.keys = graph.view_keys("out")
            (self.heads,) = self.view.indexes.get("smallest neighbours", self._find_heads)

    def _find_heads(self) -> Index:
        view, heads = self.view, np.empty(HEADS * self.view.plan.vertices, np.uint32)
        find = partial(find_heads, view.offsets, view.targets, self.keys, heads=heads)
        threads.each(find, threads.cut_rows(view.offsets))
        return [heads]

    def start(self, hops: Array, parents: Keys, level: int) -> tuple[Array, Keys]:
        """Go on from these hops, which are -1 for the unseen, and their parents. Return the arrays
        in which the search keeps both from now on."""
        own, hops, parents = len(hops), self.view.of_rows(hops), self.view.of_rows(parents)
        if ghosts := self.view.plan.slots - len(hops):
            hops = parallel.concatenate([hops, arrays.full(ghosts, -1, hops.dtype)])
            parents = parallel.concatenate([parents, np.empty(ghosts, parents.dtype)])
        self.hops, self.parents = hops, parents
        self.search = Search(self.view.offsets, self.view.targets, self.keys, hops, parents)
        self.level, self.furthest, self.unseen_edges = level, level, self.view.total_edges
        waiting = arrays.where(hops[: self.view.plan.vertices] >= level)
        self.news = self.view.hubs and HubNews(self.view.hubs, self._offers)
        self._meet([waiting], int(hops.take(waiting).max(initial=0)), False)
        return hops[:own], parents[:own]

    def step(self) -> int:
        """Return how many vertices wait to send."""
        offered, plan = self.level + 1, self.view.plan
        is_even = self.furthest < offered == self.horizon  # all offers will be of one level
        if is_even and self.heads is not None and self.pulls:
            return self._meet(self._pull(self.heads) + self._tell_hubs(), offered, is_even)
        if is_even and not parallel.is_small(self.edges):
            waiting, ghosts = self._push()
        else:
            limits = 2 * threads.PIECE_ITEMS, CASCADE_PIECES * threads.PIECE_ITEMS
            listed = parallel.concatenate(self.waiting)
            mine, ghosts, offered = self.search.run(listed, self.horizon, *limits)
            waiting = [mine]
        if self.comm.size > 1 and is_even:
            slots, keys = plan.to_owners(ghosts, self.parents)
            waiting += self._deliver(lambda a, b: (slots[a:b], keys[a:b]), len(slots))
        elif self.comm.size > 1:
            waiting.append(self.search.receive(*plan.forward(ghosts, self.search.records(ghosts))))
        return self._meet(waiting + self._tell_hubs(), offered, is_even)

    def _tell_hubs(self) -> list[Locals]:
        """Return the hubs and the delegates whose hops fell."""
        if not (self.news and (plan := self.view.hubs)):
            return []
        hubs = self.search.receive(*plan.forward(*self.news.of_delegates()))
        delegates = self.search.receive(*plan.to_ghosts(*self.news.of_hubs()))
        self.news.agree()
        return [hubs, delegates]

    def _offers(self, rows: Locals) -> Array:
        offers = np.empty(len(rows), OFFER)
        offers["hops"] = hops = arrays.take(self.hops, rows)
        offers["parent"] = np.where(hops > 0, arrays.take(self.parents, rows), 0)
        return offers

    def _meet(self, waiting: list[Locals], offered: int, is_even: bool) -> int:
        """The barrier. `offered` is the most hops that this rank has just offered."""
        self.waiting, count, nearest = waiting, sum(map(len, waiting)), self.level + 1
        if parallel.is_small(count):
            self.waiting = waiting = [parallel.concatenate(waiting)]
        self.edges = sum(threads.each(self.search.edges, waiting))
        if not is_even:
            nearest = min(self.hops.take(some).min(initial=NO_LEVEL) for some in waiting)
        agreed = self.comm.reduce([count, self.edges], [nearest], [offered, self.edges])
        count, edges, level, offered, most_edges = map(int, agreed)
        gained, self.level = level - self.level, level
        self.furthest = max(self.furthest, offered)
        self.unseen_edges = max(self.unseen_edges - edges, 0)
        self.pulls = PUSH_COST * (edges + count) > self.unseen_edges + self.vertices
        is_narrow = self.level >= SHALLOW and parallel.is_small(most_edges)
        self.horizon = min(self.level + max(2 * gained * is_narrow, 1), NO_LEVEL)
        return min(count, self.vertices)

    def _deliver(self, make: messages.Make, count: int) -> list[Locals]:
        accept = partial(self.search.accept, self.level + 1)
        return messages.by_blocks(make, count, self.parents, accept)

    def _push(self) -> tuple[list[Locals], Locals]:
        """Return the own vertices that were reached, and the ghosts."""
        own = self.view.plan.vertices
        if SCAN_SHARE * sum(map(len, self.waiting)) > own:  # their rows are then read in order
            frontier = arrays.where(self.hops[:own] == self.level)
        else:
            frontier = parallel.concatenate(self.waiting)
        firsts = number_edges(self.view, frontier)
        sifts = 2 * self.unseen_edges < self.view.total_edges  # or few offers would be spared
        push = partial(self.search.push, frontier, firsts, (self.level + 1) * sifts)
        reached = self._deliver(push, int(firsts[-1]))
        if own == len(self.hops):
            return reached, frontier[:0]
        ghosts = parallel.joined(lambda some: some.compress(some >= own), reached)
        return threads.each(lambda some: some.compress(some < own), reached), ghosts

    def _pull(self, heads: Locals) -> list[Locals]:
        plan, flags = self.view.plan, np.empty(len(self.hops), bool)
        parallel.sliced(lambda some, out: np.equal(some, self.level, out), self.hops, flags)
        plan.broadcast(flags)
        frontier = np.packbits(flags, bitorder="little")
        pull = partial(self.search.pull, heads, frontier, self.level + 1)
        return threads.each(pull, threads.cut(plan.vertices))
