"""The connected sets of a view's edges, over all ranks.

First each rank unites the ends of its own edges: a few of each vertex, and then only those that are
not inside the giant set that this yields (Sutton, Ben-Nun and Barak, "Afforest", 2018). What is
left are *links* between the ranks' sets. In each round a rank unites the links that it holds, and
every set hooks onto the smallest one that it has met. Pointer jumping flattens the trees, and every
two rounds at least halve the sets (Shiloach and Vishkin, 1982).
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from bsp.engine.primitives.checks import Primitive, checked, flag, per_vertex
from bsp.engine.primitives.reductions import folded
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, indexing, messages, parallel, unions
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.ids import MISSING
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.shuffle import Route

POLLED = 255  # vertices are asked for their set, to find the giant one


class ConnectedSets(Primitive):
    """The sets of vertices that the view's edges connect, whatever their direction. Collective.

    Args:
        view: The edges, from `graph.view`.
        symmetric: Whether each edge has a reverse in the view. Then most need not be read.

    Example:
        >>> class Components(bsp.Program):
        ...     value = bsp.VertexState(np.int64, result=True)
        ...     def step(self, superstep):
        ...         sets = bsp.ConnectedSets(self.graph.view("out"))
        ...         self.value = sets.smallest(self.graph.keys)
        ...         return 0
        >>> bsp.run(Components(), bsp.from_edges([(2, 1), (3, 4)])).to_dict()
        {1: 1, 2: 1, 3: 3, 4: 3}
    """

    _takes_partial_rows = True

    @checked(symmetric=flag)
    def __init__(self, view: View, symmetric: bool = False) -> None:
        # A *node* is a set's place among those of all ranks. Parents and links hold nodes.
        self._comm = comm = view.plan.comm
        sets = _local_sets(view, symmetric)
        self._view, self._sets = view, sets[: view.plan.vertices]
        if comm.size == 1:
            return
        self._roots = arrays.where(self._sets == arrays.positions(len(self._sets)))
        self._firsts = arrays.starts_of(np.array(comm.gather(len(self._roots))))
        self._first = int(self._firsts[comm.rank])
        self._parents = np.arange(self._first, self._first + len(self._roots))
        links = self._links(sets)
        if hubs := view.hubs:  # a delegate is linked to its hub
            nodes = self._first + self._roots.searchsorted(self._sets)
            links = np.r_[links[0], nodes[hubs.shared]], np.r_[links[1], hubs.collect(nodes)]
        while comm.total(len(links[0])):
            links = self._hook(*links)
        self._flatten(arrays.positions(len(self._roots)))

    @checked(values=per_vertex(np.int64))
    def smallest(self, values: Keys) -> Keys:
        """The smallest value in each own vertex's set.

        Args:
            values: An integer for each own vertex, such as its key.
        """
        own_vertices, values = len(values), self._view.of_rows(values)
        parallel.sliced(np.copyto, least := np.empty(len(values), np.int64), values)
        parallel.sliced(partial(unions.lower_roots, least=least), self._sets, values)
        if self._comm.size > 1:
            own = arrays.take(least, self._roots)
            self._lower(self._parents, own, own)
            arrays.put(self._look_up(self._parents, own), self._roots, least)
        return arrays.take(least, self._sets, least)[:own_vertices]  # a root keeps its entry

    def _links(self, sets: Locals) -> tuple[Keys, Keys]:
        # Own vertices have the smallest slots, so a set of none has no edge here.
        plan, ghosts = self.plan, sets[self.plan.vertices :]
        numbers = np.empty(plan.vertices + 1, np.uint32)
        arrays.put(arrays.positions(len(self._roots)), self._roots, numbers)
        numbers[-1] = MISSING
        arrays.take(numbers, np.minimum(ghosts, plan.vertices), ghosts)
        mine, theirs = arrays.take(numbers, arrays.take(sets, plan.shared)), plan.collect(sets)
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

    def _lower(self, nodes: Keys, offers: Keys, values: Keys) -> None:
        """Lower each node's value to its least offer."""
        numbering, places = arrays.numbered(nodes)
        route, offered = self._route(numbering.keys())
        least = route.send(folded(offers, places, len(numbering), Combiner.MIN))
        messages.combine(least, offered, Combiner.MIN, values)

    def _flatten(self, climbers: Locals) -> None:
        while self._comm.total(len(climbers)):
            parents = arrays.take(self._parents, climbers)
            further = self._look_up(parents, self._parents)
            arrays.put(further, climbers, self._parents)
            climbers = climbers[further != parents]

    def _hook(self, a: Keys, b: Keys) -> tuple[Keys, Keys]:
        """Given links between roots, return those that still join two trees."""
        numbering, ends = arrays.numbered(np.concatenate([a, b]))
        groups, nodes = arrays.positions(len(numbering)), numbering.keys()
        unions.join(ends[: len(a)], ends[len(a) :], groups)
        unions.flatten(groups)
        least = arrays.take(folded(nodes, groups, len(nodes), Combiner.MIN), groups)
        route, offered = self._route(nodes)
        before = self._parents.copy()
        messages.combine(route.send(least), offered, Combiner.MIN, self._parents)
        self._flatten(arrays.where(self._parents != before))
        a = route.reply(arrays.take(self._parents, offered))
        b = arrays.take(a, groups)
        keep = (a != b) & _differs(a, b)
        return arrays.compress(a, keep), arrays.compress(b, keep)


def _local_sets(view: View, is_symmetric: bool) -> Locals:
    """Each slot's root under this rank's edges."""
    plan = view.plan
    if not len(view.targets):
        return arrays.positions(plan.slots)
    parents = np.empty(plan.slots, np.uint32)
    parents[plan.vertices :] = np.arange(plan.vertices, plan.slots, dtype=np.uint32)
    forest, flatten = unions.Forest(view, parents), partial(unions.flatten, parents)

    def each(work: Callable[[int, int], None], pieces: list[slice]) -> None:
        threads.each(lambda some: work(some.start, some.stop), pieces)

    slots, vertices = threads.cut(plan.slots, 0.5), threads.cut(plan.vertices, 0.5)
    each(forest.seed, vertices)
    each(flatten, slots)
    if len(view.targets) > 2 * plan.vertices:
        each(forest.sample, vertices)
        each(flatten, slots)
    polled = parents[: plan.vertices : 1 + plan.vertices // POLLED]
    roots, votes = np.unique(polled, return_counts=True)
    has_giant = not view.is_dynamic and 4 * votes.max() > len(polled)
    giant = np.zeros(plan.slots // 64 + 1, np.uint64)
    if has_giant:
        each(partial(forest.mark, roots[votes.argmax()], giant), threads.cut(len(giant), 16))
    rows = vertices if view.is_dynamic else threads.cut_rows(view.offsets, 0.25)
    each(partial(forest.unite_outside, giant), rows)
    if has_giant and not (is_symmetric and plan.comm.size == 1):
        each(partial(forest.unite_leaving, giant), rows)
    each(flatten, slots)
    return parents


def _differs(a: Array, b: Array) -> Array:
    """Flags for the pairs that are not the one before. Most links of a large set are the same."""
    differs = np.ones(len(a), bool)
    differs[1:] = (a[1:] != a[:-1]) | (b[1:] != b[:-1])
    return differs
