"""Scoring pairs of vertices by the neighbours that they share.

A rank scores only its own vertices as candidates, since it has their edges. So the row of a vertex
that is asked about goes, entry by entry, to the ranks that have a slot for that neighbour, and each
sends its best matches back. Neighbours are numbered by rising degree, and their worths are added in
that order, so that a score is the same bit for bit on any ranks.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import DTypeLike

from bsp.engine.primitives.owners import Owners
from bsp.engine.primitives.votes import columns_of
from bsp.graph.data import GraphData
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, csr, indexing, overlaps, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.primitives.ids import MISSING
from bsp.kernels.primitives.overlaps import MEASURES
from bsp.kernels.types import Array, Floats, Keys, Locals, Offsets
from bsp.partition.adjacency.views import View, require_room
from bsp.partition.exchange.plan import Plan
from bsp.partition.exchange.shuffle import as_array, gathered_rows
from bsp.partition.exchange.sorting import sort_order

COMMON = MEASURES.index("common")  # those before it use the sizes, and those after it the worths
MOST_HUBS = 64
HUB_DEGREE = 128  # at least
HUB_SHARE = 1  # at least, of the other columns of an average row. A shorter one is quicker tallied
ROUND_COST = 1 << 27  # of a rank in one superstep, in entries of columns that are tallied
ITEM_COST = 16  # of a match, or of an entry that travels
ALL = 1 << 40  # as a number of matches
MATCHES = {"source": pl.Int64, "target": pl.Int64, "score": pl.Float64}
ASKED = np.dtype([("key", "i8"), ("size", "i8")])

Rows = tuple[Offsets, Locals]


def next_round(costs: Offsets) -> int:
    """How many items the next superstep takes, given a running total of their costs."""
    return min(int(costs.searchsorted(costs[0] + ROUND_COST)), len(costs) - 1)


def _some_rows(offsets: Offsets, entries: Locals, which: Locals) -> Rows:
    begins = arrays.take(offsets, which)
    starts = arrays.starts_of(arrays.take(offsets[1:], which) - begins)
    csr.gather_rows(begins, entries, starts, out := np.empty(starts[-1], np.uint32))
    return starts, out


def _sums_and_peaks(starts: Offsets, entries: Locals, values: Offsets) -> list[Array]:
    return columns_of(
        csr.by_rows(lambda run, _: overlaps.sums_and_peaks(run, entries, values), starts)
    )


def _neighbor_degrees(view: View) -> Offsets:
    """Collective. For each slot, in how many rows of all ranks its vertex is."""
    degrees = arrays.count(view.targets, view.plan.slots)
    view.plan.reduce(degrees, Combiner.SUM)
    view.plan.broadcast(degrees)
    return degrees


def _worths(measure: int, degrees: Offsets) -> Floats:
    return parallel.elementwise(partial(overlaps.worths, measure), degrees)


class PairScores:
    """The scores of given pairs, in a view without loops and parallel edges. Collective.

    The shorter row travels to the owner of the longer one.
    """

    def __init__(self, graph: GraphData, view: View, measure: str) -> None:
        self.graph, self._measure, self._worths = graph, MEASURES.index(measure), np.zeros(0)
        if self._measure > COMMON:
            self._worths = _worths(self._measure, degrees := _neighbor_degrees(view))
            view = view.sorted_by(view.slot_ranks(degrees))
        self.view = view
        if graph.comm.size > 1:
            self._keys = view.plan.extended(graph.keys)
            self._slots = arrays.numbered(self._keys)[0]

    def hosts(self, sources: Keys, targets: Keys) -> tuple[Keys, Offsets]:
        """The end of each pair on whose owner it is to be scored, and what that costs."""
        a, b = (Owners(self.graph, end).fetch(self.view.degrees) for end in (sources, targets))
        return np.where(a > b, sources, targets), 4 * np.minimum(a, b) + ITEM_COST

    def scores(self, own: Keys, others: Keys) -> Floats:
        graph, view = self.graph, self.view
        order = CountingSort(ours := graph.local_numbers(own), len(graph.keys)).order()
        rows, theirs = self._fetch(arrays.take(others, order))
        given = self._measure, self._worths, view.plan.slots, view.offsets, view.targets, *rows
        work = partial(overlaps.score_pairs, *given)
        scores, ours = np.empty(len(order)), arrays.take(ours, order)
        found = parallel.joined(lambda at: work(ours[at], theirs[at]), threads.cut(len(ours), 4))
        arrays.put(found, order, scores, distinct=True)
        return scores

    def _fetch(self, keys: Keys) -> tuple[Rows, Locals]:
        """Rows in this rank's slots, and which of them is each key's."""
        graph, view, comm = self.graph, self.view, self.graph.comm
        if comm.size == 1:
            return (view.offsets, view.targets), graph.local_numbers(keys)
        distinct, places = arrays.numbered(keys)
        route = graph.route(distinct.keys())
        asked = graph.local_numbers(route.send(distinct.keys()))
        sent, entries = _some_rows(view.offsets, view.targets, asked)
        sizes = comm.exchange(arrays.lengths_of(sent), route.incoming, route.counts)
        starts = arrays.starts_of(sizes)
        counts = np.diff(sent[arrays.starts_of(route.incoming)]), np.diff(starts[route.starts])
        slots = self._slots.find(comm.exchange(arrays.take(self._keys, entries), *counts))
        arrived = arrays.group(arrays.positions(len(sizes)), route.ranks, route.starts)
        rows = starts, np.minimum(slots, view.plan.slots, out=slots)
        return rows, arrays.take(arrays.inverse(arrived), places)


class Found(NamedTuple):
    """The matches of some vertices, in pieces. A place is one among the candidates, by key."""

    keys: Keys
    counts: Offsets
    places: list[Locals]
    scores: list[Floats]


class BestMatches:
    """Each vertex's `top` matches of at least a score. With `once`, only those of larger keys.

    The view has no loops and no parallel edges. Collective.
    """

    def __init__(
        self, graph: GraphData, view: View, measure: str, top: int, least: float, once: bool
    ) -> None:
        self.graph, self.view, self.measure = graph, view, MEASURES.index(measure)
        self._top, self._least, self._once = top, least, once
        self._slot_degrees = _neighbor_degrees(view)
        order = sort_order([pl.Series(self._slot_degrees)])
        self._numbers, self._degrees = arrays.inverse(order), arrays.take(self._slot_degrees, order)

        order, ranks = arrays.where(view.degrees), None
        order = arrays.take(order, sort_order([pl.Series(arrays.take(graph.keys, order))]))
        self._candidates, self._keys = order, arrays.take(graph.keys, order)
        self._places = np.zeros(len(graph.keys), np.uint32)
        arrays.put(arrays.positions(len(order)), order, self._places, distinct=True)
        if self.measure < COMMON and not once:
            ranks = sort_order([pl.Series(arrays.take(view.degrees, order))])
            order = arrays.take(order, ranks)
        starts, slots = _some_rows(view.offsets, view.targets, order)
        sort = CountingSort(arrays.take(self._numbers, slots, slots), view.plan.slots)
        members = sort.sorted(lambda at: indexing.expand(starts, at.start, at.stop))

        others = self._degrees[: max(view.plan.slots - MOST_HUBS, 0)]
        usual = (others * np.diff(sort.starts[: len(others) + 1])).sum() // max(len(order), 1)
        first_hub = max(
            int(self._degrees.searchsorted(max(HUB_DEGREE, HUB_SHARE * usual))), len(others)
        )
        self._hub_degree = self._degrees[first_hub:].min(initial=ALL)
        sizes = parallel.cast(arrays.lengths_of(starts), np.uint32)
        worths = _worths(
            self.measure, self._degrees[: len(self._degrees) * (self.measure > COMMON)]
        )
        self._columns = overlaps.Columns(
            sort.starts, members, sizes, ranks, worths, self.measure, first_hub
        )
        self._spaces = threads.Scratch(overlaps.Workspace)

    def estimates(self, vertices: Locals) -> tuple[Offsets, int]:
        """What all before each own vertex cost, and the least number of matches that they have."""
        sums, peaks = _sums_and_peaks(self.view.offsets, self.view.targets, self._slot_degrees)
        sums, peaks, sizes = (arrays.take(x, vertices) for x in (sums, peaks, self.view.degrees))
        takes_all = self._least <= (self.measure == COMMON)
        matches = takes_all * int((peaks - 1).clip(0, self._top).sum()) // (1 + self._once)
        return arrays.starts_of(parallel.elementwise(self._costs, sums, peaks, sizes)), matches

    def _costs(self, sums: Offsets, peaks: Offsets, sizes: Offsets) -> Offsets:
        """Those who share only the largest hub all share alike, so its column is soon left."""
        ranks = self.graph.comm.size
        if self._top < ALL or (self.measure == COMMON and self._least > 1):
            sums = sums - np.where(
                peaks < self._hub_degree, 0, peaks - peaks.clip(0, self._top % ALL)
            )
        items = np.minimum(sums, self._top * ranks) + np.minimum(sums, sizes * ranks)
        return sums + ITEM_COST * items  # type: ignore[no-any-return]

    def of(self, vertices: Locals) -> Found:
        """Among this rank's candidates, the matches of the own vertices that all ranks name."""
        starts, slots = _some_rows(self.view.offsets, self.view.targets, vertices)
        keys, sizes = arrays.take(self.graph.keys, vertices), arrays.lengths_of(starts)
        if self.graph.comm.size == 1:
            after = (selves := arrays.take(self._places, vertices)) + np.uint32(1)
        else:
            starts, slots, keys, sizes = self._spread(starts, slots, keys, sizes)
            after = self._keys.searchsorted(keys, "right").astype(np.uint32)
            selves = np.where(self._keys.searchsorted(keys) < after, after - 1, MISSING)
        firsts, rows = after * self._once, arrays.take(self._numbers, slots)
        if self.measure > COMMON:
            rows = csr.order_rows(starts, slots, self._numbers, rows)[0]

        def best(at: slice) -> tuple[Offsets, Locals, Floats]:
            given = starts[at.start : at.stop + 1], rows, sizes[at], selves[at], firsts[at]
            return self._columns.best(self._spaces.own, *given, self._top, self._least)

        sums, peaks = _sums_and_peaks(starts, rows, self._degrees)
        costs = self._costs(sums, peaks, sizes)
        pieces = threads.cut_rows(arrays.starts_of(costs), 0.125)
        counts, places, scores = map(list, zip(*threads.each(best, pieces), strict=True))
        return Found(keys, parallel.concatenate(counts), places, scores)

    def _spread(
        self, starts: Offsets, slots: Locals, keys: Keys, sizes: Offsets
    ) -> tuple[Offsets, Locals, Keys, Offsets]:
        """Of all ranks' rows, the entries that have a slot here."""
        plan, asked = self.view.plan, np.empty(len(keys), ASKED)
        asked["key"], asked["size"] = keys, sizes
        asked = arrays.take(asked, indexing.expand(starts, 0, len(slots)))
        own = arrays.where(slots < plan.vertices)
        here = arrays.take(slots, own), arrays.take(asked, own)
        slots, asked = columns_of([here, plan.forward(slots, asked)])
        slots, asked = columns_of([(slots, asked), plan.to_ghosts(slots, asked)])
        distinct, rows = arrays.numbered(np.ascontiguousarray(asked["key"]))
        sizes = np.empty(len(distinct), np.int64)
        arrays.put(np.ascontiguousarray(asked["size"]), rows, sizes)
        slots = (sort := CountingSort(rows, len(distinct))).sorted(slots)
        return sort.starts, slots, distinct.keys(), sizes

    def table(self, found: Found) -> pl.DataFrame:
        """As MATCHES. Of all ranks' matches of a vertex, only the `top` stay."""
        starts, places = arrays.starts_of(found.counts), parallel.concatenate(found.places)
        sources = parallel.generated(
            lambda at: found.keys[indexing.expand(starts, at.start, at.stop)], len(places), np.int64
        )
        columns = sources, arrays.take(self._keys, places), parallel.concatenate(found.scores)
        table = pl.DataFrame(dict(zip(MATCHES, columns, strict=True)))
        return table if self.graph.comm.size == 1 or self._top == ALL else self._merged(table)

    def joined(self, found: list[Found], vertices: Locals, dtype: DTypeLike) -> tuple[View, Array]:
        """On one rank, the matches of all these rising vertices as edges among them, and scores."""
        offsets = arrays.starts_of(parallel.concatenate([x.counts for x in found]))
        require_room(self.graph.comm, size := int(offsets[-1]))
        numbers = np.empty(len(self.graph.keys), np.uint32)
        arrays.put(arrays.positions(len(vertices)), vertices, numbers, distinct=True)
        targets = parallel.concatenate([part for x in found for part in x.places])
        arrays.take(arrays.take(numbers, self._candidates), targets, targets)
        parts = [part for x in found for part in x.scores]
        scores, places = np.empty(size, dtype), parallel.slices_of(parts)
        threads.each(lambda i: np.copyto(scores[places[i]], parts[i], "unsafe"), range(len(parts)))
        plan = Plan(self.graph.comm, len(vertices), numbers[:0], np.zeros(1, np.int64))
        return View(offsets, targets, plan), scores

    def _merged(self, found: pl.DataFrame) -> pl.DataFrame:
        found = self.graph.route(as_array(found["source"])).send_table(found)
        order = sort_order([found["source"], -found["score"], found["target"]])
        sources, keep = arrays.take(as_array(found["source"]), order), np.ones(len(order), bool)
        keep[self._top :] = sources[self._top :] != sources[: -self._top]
        return gathered_rows(found, arrays.compress(order, keep))
