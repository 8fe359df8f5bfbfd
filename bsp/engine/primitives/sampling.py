"""Drawing neighbours at random, for walks and for samples.

A draw is a position in a row that is sorted by key, so any ranks give one answer. The rank that
wants a neighbour keeps all the state, and asks the vertex's owner.
Source: Yang et al., "KnightKing" (2019); Vose, "A linear algorithm for generating random numbers
with a given distribution" (1991).
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import polars as pl

from bsp.engine.weights import edge_weights
from bsp.graph.data import Direction, GraphData
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, csr, parallel, sampling, walking
from bsp.kernels.primitives.ids import Numbering, hashed
from bsp.kernels.types import Array, Keys, Offsets
from bsp.partition.adjacency.indexes import Index
from bsp.partition.adjacency.views import require_room
from bsp.partition.exchange import sorting
from bsp.partition.exchange.dictionary import Dictionary
from bsp.partition.exchange.shuffle import Route
from bsp.partition.runtime import memory

TABLE_GAIN = 8  # few entries of a table are touched, so it may be so much larger than usual
ASKING_COST = 8  # of a walker's question, in items that are moved


class Sampler:
    """Every method is collective.

    It knows a vertex by its *name*: on one rank its place in the order of the keys, which saves a
    look-up for each draw, and on several its key.
    """

    def __init__(self, graph: GraphData, direction: Direction, weight: str | None = None) -> None:
        # A graph may keep its sampler, which must not keep the graph alive in turn.
        self.comm, self._placement, self._own_keys = graph.comm, graph.ids.placement, graph.keys
        self._vertices, view = max(graph.num_vertices, 1), graph.view(direction)
        self._mean_degree = view.total_edges // self._vertices + 1
        direction = direction if graph.schema.directed else "both"

        def build() -> Index:
            require_room(self.comm, view.size)
            width = 3 if weight else 1
            memory.require(self.comm, 4 * width * view.size, "sorting the neighbours")
            weights = edge_weights(graph, weight, direction) if weight else None
            keys, own = graph.view_keys(direction), len(graph.keys)
            order = sorting.sort_order([pl.Series(keys)])
            given = view.targets, weights, arrays.inverse(order)
            cells, rows = np.empty(width * view.size, np.uint32), np.zeros(len(keys), sampling.ROW)
            degrees = np.empty(own, np.uint32)

            def arrange(run: Offsets, at: slice) -> None:
                sampling.arrange(run, *given, cells, degrees[at])
                rows["start"][at], rows["degree"][at] = run[:-1], degrees[at]

            csr.by_rows(arrange, view.offsets, 2)
            rows["key"] = keys
            return arrays.take(rows.view("V16"), order).view(np.int64), cells

        kept = graph.weight_indexes.under(f"{direction}/{weight}") if weight else view.indexes
        rows, self._cells = kept.get("rows by key", build)
        self._rows = rows.view(sampling.ROW)
        self._index = walking.Index(self._rows, self._cells, bool(weight))

    def names_of(self, keys: Keys) -> Keys:
        """Of vertices that exist. Not collective, nor is `keys_of`."""
        return keys if self.comm.size > 1 else self._places(keys)

    def keys_of(self, names: Keys) -> Keys:
        return names if self.comm.size > 1 else self._keys(names)

    def numbering(self, count: int, fanouts: list[int]) -> Numbering:
        """For the names in a sample from so many vertices. Not collective."""
        expected = count * math.prod(min(most, self._mean_degree) for most in fanouts)
        if self.comm.size > 1:
            return Numbering()
        return arrays.numbering_for(0, len(self._rows) - 1, TABLE_GAIN * expected)

    def _route(self, keys: Keys) -> Route:
        return Route(self.comm, self._placement.owners(keys, self.comm.size))

    def _keys(self, places: Keys) -> Keys:
        return arrays.take(self._slot_keys, places.astype(np.uint32))

    def _places(self, keys: Keys) -> Keys:
        """A key without a slot here gets a place that no row holds."""
        return self._numbering.find(keys).astype(np.int64)

    @cached_property
    def _slot_keys(self) -> Keys:
        return np.ascontiguousarray(self._rows["key"])

    @cached_property
    def _numbering(self) -> Numbering:
        return arrays.numbered(self._slot_keys)[0]

    @cached_property
    def _sorted_keys(self) -> Dictionary:
        keys = pl.DataFrame({"key": self._own_keys})
        return Dictionary(self.comm, sorting.sort(self.comm, keys, ["key"])["key"])

    def walk(
        self, numbers: range, length: int, p: float, q: float, salt: int
    ) -> tuple[Keys, Offsets]:
        """The keys on some walks, end to end, and where each walk begins.

        The numbers go through the vertices in the order of their keys, again and again.
        """
        count, is_alone = len(numbers), self.comm.size == 1
        paths, lengths = np.empty((count, length), np.int64), np.empty(count, np.int64)
        streams = hashed(which := np.arange(numbers.start, numbers.stop), salt)
        firsts = which % self._vertices
        firsts = firsts if is_alone else self._sorted_keys.decode(firsts).to_numpy()

        def walkers(at: slice) -> walking.Walkers:
            paths[at, 0] = firsts[at]
            return walking.Walkers(paths[at], lengths[at], streams[at], p, q)

        if is_alone:
            threads.each(lambda at: walkers(at).run(self._index), threads.cut(count, length))
        else:
            self._walk_together(
                threads.each(walkers, threads.cut(count, ASKING_COST)), p != 1 or q != 1
            )
        offsets = arrays.starts_of(lengths)
        if offsets[-1] == paths.size:
            return paths.ravel(), offsets
        return _runs(paths.ravel(), np.arange(count) * length, offsets), offsets

    def _walk_together(self, groups: list[walking.Walkers], is_biased: bool) -> None:
        def offer(vertices: Keys, tickets: Array) -> list[Array]:
            self._index.offer(places := self._places(vertices), tickets)
            return [self._keys(places), tickets]

        def have_edges(sources: Keys, targets: Keys) -> list[Array]:
            found = np.empty(len(sources), np.uint8)
            self._index.have_edges(self._places(sources), self._places(targets), found)
            return [found]

        self._places(np.empty(0, np.int64))  # before the threads need its index
        threads.each(walking.Walkers.start_all, groups)
        while self.comm.total(sum(group.count for group in groups)):
            self._answer(threads.each(walking.Walkers.ask, groups), offer)
            if is_biased:
                self._answer(threads.each(walking.Walkers.doubt, groups), have_edges)
            threads.each(walking.Walkers.settle, groups)

    def _answer(self, groups: list[list[Array]], work: Callable[..., list[Array]]) -> None:
        """A group's first two arrays go to the owners of the first. Its last get the answers."""
        vertices, others = (parallel.concatenate([x[i] for x in groups]) for i in (0, 1))
        route = self._route(vertices)
        vertices, others = route.send(vertices), route.send(others)
        pieces = threads.cut(len(vertices), ASKING_COST)
        found = threads.each(lambda at: work(vertices[at], others[at]), pieces)
        places = parallel.slices_of([group[0] for group in groups])
        for column in range(-len(found[0]), 0):
            answers = route.reply(parallel.concatenate([some[column] for some in found]))
            for group, at in zip(groups, places, strict=True):
                group[column][:] = answers[at]

    def neighbors(self, names: Keys, most: int, salt: int) -> tuple[Keys, Offsets]:
        """The far ends of up to `most` distinct edges of each vertex, and how many each has."""
        salts = np.full(len(names), salt, np.uint64)  # each rank may have its own
        if self.comm.size == 1:
            return self._sample(names, salts, most)
        route = self._route(names)
        found, counts = self._sample(self._places(route.send(names)), route.send(salts), most)
        sizes = np.diff(arrays.starts_of(counts)[arrays.starts_of(route.incoming)])
        found = self.comm.exchange(self._keys(found), sizes, self.comm.swap_counts(sizes))
        # They come back by rank, and a rank's in the order in which they were asked for.
        counts, order = route.reply(counts), route.ranks.argsort(kind="stable")
        starts = np.empty_like(counts)
        starts[order] = arrays.starts_of(counts[order])[:-1]
        return _runs(found, starts, arrays.starts_of(counts)), counts

    def _sample(self, places: Keys, salts: Array, most: int) -> tuple[Keys, Offsets]:
        counts = np.minimum(self._rows.take(places)["degree"], most, dtype=np.int64)
        found = np.empty((offsets := arrays.starts_of(counts))[-1], np.int64)
        index = self._rows, self._cells

        def sample(run: Offsets, at: slice) -> None:
            sampling.sample(*index, places[at], salts[at], run, found)

        csr.by_rows(sample, offsets, 2)
        return found, counts


def _runs(keys: Keys, starts: Offsets, offsets: Offsets) -> Keys:
    """The runs that begin at `starts`, laid end to end at `offsets`."""
    out = np.empty(offsets[-1], np.int64)
    csr.gather_rows(2 * starts, keys.view(np.uint32), 2 * offsets, out.view(np.uint32))
    return out
