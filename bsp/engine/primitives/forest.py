"""Growing a spanning forest, and summing over the sides of its edges.

In each round every tree takes its lightest edge to another, so the trees at least halve (Boruvka,
1926). Edges are ordered by weight, then by their smaller key and their larger one. That order is
strict but for parallel edges, so the choices close no cycle, and any ranks make the same ones.
"""

from collections.abc import Generator
from functools import partial

import numpy as np
import polars as pl

from bsp.engine.primitives.owners import Owners
from bsp.engine.primitives.votes import columns_of
from bsp.graph.data import GraphData
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, csr, forests, parallel, unions
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.ids import hashed
from bsp.kernels.types import Array, Floats, Keys, Locals
from bsp.partition.exchange.shuffle import Route
from bsp.partition.exchange.sorting import sort_order

EDGES = {"source": pl.Int64, "target": pl.Int64, "weight": pl.Float64}
GATHERED_SHARE = (
    1.0  # of an average rank's vertices and edges: so much of a forest goes to one rank
)


class GrowingForest:
    """`trees` has for each own vertex the key of a vertex that stands for its tree. Collective."""

    def __init__(self, graph: GraphData, weights: Floats | None, trees: Keys | None) -> None:
        self.graph, view, keys = graph, graph.stored, graph.slot_keys()
        order = sort_order([pl.Series(keys)])
        self._ranks, self._ranked_keys = arrays.inverse(order), arrays.take(keys, order)
        self._sets, self._labels = arrays.positions(len(keys)), keys
        if trees is not None:
            numbering, self._sets = arrays.numbered(view.plan.extended(trees))
            self._labels = numbering.keys()
        self._edges = threads.each(
            lambda at: forests.LiveEdges(
                view.sources(at), view.targets[at], None if weights is None else weights[at]
            ),
            threads.cut(view.size),
        )

    def trees(self) -> Keys:
        return arrays.take(self._labels, self._sets[: len(self.graph.keys)])

    def grow(self) -> pl.DataFrame:
        """One round. Returns this rank's share of the new EDGES, each from its smaller key."""
        choices = np.empty(len(self._labels), forests.CHOICE)
        threads.each(lambda at: forests.clear(choices[at], at.start), threads.cut(len(choices)))
        threads.each(lambda some: some.choose(self._sets, self._ranks, choices), self._edges)
        join = self._join_here if self.graph.comm.size == 1 else self._join_at_owners
        edges, numbers = join(choices)
        arrays.take(numbers, self._sets, self._sets)
        return pl.DataFrame(dict(zip(EDGES, edges, strict=True)))

    def _edges_of(self, choices: Array) -> list[Array]:
        halves = choices["ends"] >> 32, choices["ends"]
        ends = [arrays.take(self._ranked_keys, half.astype(np.uint32)) for half in halves]
        return [*ends, choices["weight"].copy()]

    def _join_here(self, choices: Array) -> tuple[list[Array], Locals]:
        """The new edges, and each set's new number."""
        own, others = (
            arrays.positions(len(choices)),
            parallel.elementwise(np.copy, choices["other"]),
        )
        roots = own.copy()
        parallel.sliced(partial(unions.join, parents=roots), own, others)
        threads.each(lambda at: unions.flatten(roots, at.start, at.stop), threads.cut(len(roots)))
        stays = roots == own
        self._labels = arrays.compress(self._labels, stays)
        numbers = arrays.take(parallel.cast(arrays.starts_of(stays), np.uint32), roots)
        # Two sets that choose each other have chosen one edge.
        new = arrays.where((arrays.take(others, others) != own) | (own > others))
        return columns_of(parallel.sliced(lambda x: self._edges_of(choices.take(x)), new)), numbers

    def _join_at_owners(self, choices: Array) -> tuple[list[Array], Locals]:
        """The owner of a tree's label finds the best of the ranks' choices, a column at a time."""
        graph, owners = self.graph, Owners(self.graph, self._labels)
        sources, targets, weights = self._edges_of(choices)
        others, is_best = arrays.take(self._labels, choices["other"].copy()), weights < np.inf
        best = []
        for column in (weights, sources, targets, others):
            none = Combiner.MIN.identity(column.dtype)
            best.append(least := arrays.full(len(graph.keys), none, column.dtype))
            owners.reduce(np.where(is_best, column, none), Combiner.MIN, least)
            is_best &= owners.fetch(least) == column
        parents = np.where(best[0] < np.inf, best[3], graph.keys)
        new = arrays.where(parents != graph.keys)
        own = graph.keys[new]
        is_root = (Owners(graph, parents[new]).fetch(parents) == own) & (own < parents[new])
        parents[new[is_root]] = own[is_root]
        climbers = new = new[~is_root]
        while graph.comm.total(len(climbers)):
            above = parents[climbers]
            parents[climbers] = further = Owners(graph, above).fetch(parents)
            climbers = climbers[further != above]
        numbering, numbers = arrays.numbered(owners.fetch(parents))
        self._labels = numbering.keys()
        return [best[1][new], best[2][new], best[0][new]], numbers


def outflows(graph: GraphData) -> Keys:
    """Collective. Each own vertex's sum of `forests.flows` over its edges, modulo 2^64."""
    view, keys = graph.stored, graph.slot_keys()
    sums = np.zeros(len(keys), np.int64)
    csr.by_rows(
        lambda run, rows: forests.add_flows(run, view.targets, keys, rows.start, sums), view.offsets
    )
    view.plan.reduce(sums, Combiner.SUM)
    return sums[: view.plan.vertices]


def side_sums(
    graph: GraphData, a: Keys, b: Keys, values: Keys, level: int = 0
) -> Generator[int, None, Keys]:
    """Collective. For each edge of a forest, the sum of own vertices' values on the side of `a`.

    Each tree's values add up to 0, and they are used up. Now and then it yields the number of
    edges at hand. About a quarter of the vertices merge into a neighbour, which changes no other
    edge's sum. Once those sums are known, each merged vertex has one edge left that is not.
    """
    comm = graph.comm
    share = GATHERED_SHARE * (graph.num_vertices + graph.num_edges) / comm.size
    if (count := comm.total(len(a))) <= share:
        route = Route(comm, np.zeros(len(a), np.uint32))
        numbering, ends = arrays.numbered(np.concatenate([route.send(a), route.send(b)]))
        sums = forests.side_sums(*np.split(ends, 2), graph.fetch(numbering.keys(), values)[0])
        return route.reply(sums)
    yield count
    is_tail = [hashed(end, level) >> 63 == 1 for end in (a, b)]
    rows = arrays.where(is_tail[0] != is_tail[1])
    tails, heads = (np.where(is_tail[0], x, y)[rows] for x, y in ((a, b), (b, a)))
    homes, owners = graph.keys.copy(), Owners(graph, tails)
    homes[owners.vertices] = np.iinfo(np.int64).max
    owners.reduce(heads, Combiner.MIN, homes)
    is_chosen = owners.fetch(homes) == heads
    merged, owners = rows[is_chosen], Owners(graph, tails[is_chosen])
    carried = owners.fetch(values)
    Owners(graph, heads[is_chosen]).reduce(carried, Combiner.SUM, values)
    rest = np.delete(np.arange(len(a)), merged)
    ends, sums = Owners(graph, np.r_[a[rest], b[rest]]), np.empty(len(a), np.int64)
    moved = np.split(ends.fetch(homes), 2)
    del homes
    sums[rest] = yield from side_sums(graph, moved[0], moved[1], values, level + 1)
    yield count
    values.fill(0)
    ends.reduce(np.r_[sums[rest], -sums[rest]], Combiner.SUM, values)
    sums[merged] = np.where(is_tail[0][merged], 1, -1) * (carried - owners.fetch(values))
    return sums
