"""Growing a spanning forest, and summing over the sides of its edges.

Edges are ordered by weight, then by their smaller key and their larger one, so any ranks find one
forest. First each rank finds that of its own edges. It takes them in batches, lightest first, and
sorts only those that still join two trees (Osipov, Sanders and Singler, "Filter-Kruskal", 2009). On
several ranks, each tree then takes the lightest of the edges that are left, which at least halves
the trees in every round (Boruvka, 1926).
"""

from collections.abc import Generator, Iterator

import numpy as np
import polars as pl

from bsp.engine.primitives.owners import Owners
from bsp.engine.primitives.reductions import folded
from bsp.engine.primitives.votes import columns_of
from bsp.errors import InputError
from bsp.graph.data import GraphData
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, csr, forests, indexing, parallel, unions
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.primitives.ids import hashed
from bsp.kernels.types import Array, Floats, Keys
from bsp.partition.exchange.shuffle import Route
from bsp.partition.exchange.sorting import sort_order

EDGES = {"source": pl.Int64, "target": pl.Int64, "weight": pl.Float64}
FIRST_BATCH = 1 << 23  # edges at most, and two for each slot. Each further batch may double
SAMPLES = 2048  # edges, which tell where a batch ends
MOST_SLOTS = 1 << 31  # so that two fit a word
GATHERED_SHARE = 1.0  # of an average rank's vertices and edges: so many of a forest's go to one


def _table(columns: list[Array]) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(EDGES, columns, strict=True)))


def _sorted_words(words: Keys) -> Keys:
    """A sample sort, with a range for each piece."""
    ranges = [words]
    if (count := threads.piece_count(len(words), 16)) > 1 and threads.count > 1:
        cuts = np.sort(words[:: len(words) // (64 * count) + 1])[::64].copy()
        words = (sort := CountingSort(indexing.locate(cuts, words), len(cuts))).sorted(words)
        ranges = np.split(words, sort.starts[1:-1])
    threads.each(np.ndarray.sort, ranges)
    return words


class GrowingForest:
    """The forest that is lightest by `sign` times the weights, which None makes 1. Collective.

    It may go on from `trees`, as the method of that name gave them.
    """

    def __init__(self, graph: GraphData, weights: Array | None, sign: int, trees: Keys | None):
        self.graph, self._sign = graph, sign
        self._weights = np.empty(0) if weights is None else weights
        if self._weights.dtype != np.int64:
            self._weights = parallel.cast(self._weights, np.float64)
        # A slot's *rank* is a small number in the order of the keys.
        keys = graph.stored.plan.extended(graph.keys) if graph.comm.size > 1 else graph.keys
        if graph.comm.total(len(keys) > MOST_SLOTS):
            raise InputError(f"one rank would name over {MOST_SLOTS:,} vertices: use more ranks")
        low, high = arrays.bounds(keys) or (0, 0)
        if high - low < min(2 * len(keys), MOST_SLOTS):
            self._keys = np.arange(high - low + 1) + low
            self._ranks = parallel.generated(lambda at: keys[at] - low, len(keys), np.uint32)
        else:
            order = sort_order([pl.Series(keys)])
            self._keys, self._ranks = arrays.take(keys, order), arrays.inverse(order)
        self._bits, self._parents = len(self._keys).bit_length(), arrays.positions(len(self._keys))
        self._trees = graph.keys if trees is None else trees
        if trees is not None:
            labels, sets = arrays.numbered(graph.stored.plan.extended(trees))
            roots = folded(self._ranks.astype(np.int64), sets, len(labels), Combiner.MIN)
            self._parents[self._ranks] = roots[sets]

    def trees(self) -> Keys:
        """For each own vertex, the key of a vertex that stands for its tree."""
        if self.graph.comm.size > 1:
            return self._trees
        return arrays.take(self._keys, self._sets())

    def rounds(self) -> Iterator[pl.DataFrame]:
        """In each, this rank's share of some new EDGES, each from its smaller key."""
        comm, size = self.graph.comm, min(2 * len(self._ranks), FIRST_BATCH)
        found: list[list[Array]] = []
        is_last = False
        while comm.total(not is_last):
            if not is_last:
                edges, is_last = self._batch(size := size << bool(found))
                found.append(edges)
            yield _table(edges if comm.size == 1 else [column[:0] for column in edges])
        if comm.size > 1:
            yield from self._join_ranks(*columns_of(found))

    def _sets(self) -> Array:
        pieces = threads.cut(len(self._parents))
        threads.each(lambda at: unions.flatten(self._parents, at.start, at.stop), pieces)
        return arrays.take(self._parents, self._ranks)

    def _batch(self, size: int) -> tuple[list[Array], bool]:
        """Take about so many edges. Return those that join trees, and whether none is left."""
        view, sets, bits = self.graph.stored, self._sets(), self._bits
        last = self._last_of_batch(sets, size) if size < view.size else None
        given = view.targets, self._weights, self._sign, sets, self._ranks, bits
        parts = csr.by_rows(
            lambda run, rows: forests.crossing(run, rows.start, *given, *(last or (np.inf, 0))),
            view.offsets,
        )
        room = 2.0 ** min(63 - 2 * bits, 53)

        def packed(part: tuple[Floats, Keys]) -> Keys | None:
            """Small whole weights fit the same word as the ends, which sorts fastest."""
            if max(-part[0].min(initial=0), part[0].max(initial=0)) >= room:
                return None
            words = part[0].astype(np.int64)
            if (words != part[0]).any():
                return None
            words <<= 2 * bits
            return np.bitwise_or(words, part[1], out=words)

        if len(words := [x for x in threads.each(packed, parts) if x is not None]) == len(parts):
            ends = _sorted_words(parallel.concatenate(words))
            ends = arrays.take(ends, unions.join_in_order(ends, bits, self._parents))
            weights = parallel.generated(lambda at: ends[at] >> 2 * bits, len(ends), np.float64)
        else:
            weights, ends = columns_of(parts)
            order = sort_order([pl.Series(weights), pl.Series(ends)])
            joined = unions.join_in_order(arrays.take(ends, order), bits, self._parents)
            weights, ends = (arrays.take(x, arrays.take(order, joined)) for x in (weights, ends))
        sources, targets = (
            parallel.elementwise(lambda x, s=s: self._keys.take(x >> s & (1 << bits) - 1), ends)
            for s in (bits, 0)
        )
        return [sources, targets, weights], last is None

    def _last_of_batch(self, sets: Array, size: int) -> tuple[float, int] | None:
        """Its weight and its ends, or None if no more edges than that join two trees."""
        view = self.graph.stored
        places = (hashed(np.arange(SAMPLES), size) % np.uint64(view.size)).astype(np.int64)
        a, b = view.offsets.searchsorted(places, "right") - 1, view.targets[places]
        places, a, b = (x[sets[a] != sets[b]] for x in (places, self._ranks[a], self._ranks[b]))
        if (wanted := size * SAMPLES // view.size) >= len(places):
            return None
        weights = self._sign * (
            self._weights[places] * 1.0 if len(self._weights) else np.ones(len(a))
        )
        ends = np.minimum(a, b).astype(np.int64) << self._bits | np.maximum(a, b)
        last = np.lexsort((ends, weights))[wanted]
        return weights[last], ends[last]

    def _join_ranks(self, *edges: Array) -> Iterator[pl.DataFrame]:
        """Given this rank's own forest in its order, the rounds over those of all ranks."""
        graph = self.graph
        ends = Owners(graph, np.r_[edges[0], edges[1]]).fetch(self._trees).reshape(2, -1)
        rows = np.arange(len(edges[0]))
        while graph.comm.total(np.count_nonzero(is_left := ends[0] != ends[1])):
            rows, (numbering, sets) = rows[is_left], arrays.numbered(ends.T[is_left].ravel())
            owners = Owners(graph, labels := numbering.keys())
            firsts = folded(np.arange(len(sets)), sets, len(labels), Combiner.MIN)
            source, target, weight = (column[rows[firsts >> 1]] for column in edges)
            best = _least(graph, owners, [weight, source, target, labels[sets[firsts ^ 1]]])
            parents = np.where(best[0] < np.inf, best[3], graph.keys)
            new = _hook(graph, parents)
            ends = arrays.take(owners.fetch(parents), sets).reshape(-1, 2).T
            self._trees = Owners(graph, self._trees).fetch(parents)
            yield _table([best[1][new], best[2][new], best[0][new]])


def _least(graph: GraphData, owners: Owners, columns: list[Array]) -> list[Array]:
    """Given a row for each key that is named, each own vertex's least row."""
    found, is_least = [], np.ones(len(columns[0]), bool)
    for column in columns:
        none = Combiner.MIN.identity(column.dtype)
        found.append(least := arrays.full(len(graph.keys), none, column.dtype))
        owners.reduce(np.where(is_least, column, none), Combiner.MIN, least)
        is_least &= owners.fetch(least) == column
    return found


def _hook(graph: GraphData, parents: Keys) -> Array:
    """Point each own vertex at its root. Of two that point at each other, the smaller becomes one.

    Returns those that are no roots.
    """
    hooked = np.flatnonzero(parents != graph.keys)
    own, above = graph.keys[hooked], parents[hooked]
    is_root = (Owners(graph, above).fetch(parents) == own) & (own < above)
    parents[hooked[is_root]] = own[is_root]
    climbers = hooked = hooked[~is_root]
    while graph.comm.total(len(climbers)):
        above = parents[climbers]
        parents[climbers] = further = Owners(graph, above).fetch(parents)
        climbers = climbers[further != above]
    return np.asarray(hooked)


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
        numbering, places = arrays.numbered(np.concatenate([route.send(a), route.send(b)]))
        firsts, seconds = np.split(places, 2)
        sums = forests.side_sums(firsts, seconds, graph.fetch(numbering.keys(), values)[0])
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
