"""Scoring pairs of vertices by the neighbours that they share.

A rank scores only its own vertices as candidates, since it has their edges. So the row of a vertex
that is asked about goes, entry by entry, to the ranks that have a slot for that neighbour, and each
sends its best matches back. Neighbours are numbered by rising degree, and their worths are added in
that order, so that a score is the same bit for bit on any ranks.
"""

import numpy as np
import polars as pl

from bsp.engine.primitives.votes import columns_of
from bsp.graph.data import GraphData
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, csr, indexing, overlaps, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.primitives.ids import MISSING
from bsp.kernels.primitives.overlaps import MEASURES
from bsp.kernels.types import Array, Floats, Keys, Locals, Offsets
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.shuffle import as_array, gathered_rows
from bsp.partition.exchange.sorting import sort_order

COMMON = MEASURES.index("common")  # those before it use the sizes, and those after it the worths
MOST_HUBS = 64
HUB_DEGREE = 128  # at least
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


class SharedNeighbors:
    """The rows of a view that has no loops and no parallel edges. Collective."""

    def __init__(self, graph: GraphData, view: View, measure: str) -> None:
        self.graph, self.view, self.measure = graph, view, MEASURES.index(measure)
        degrees = arrays.count(view.targets, view.plan.slots)
        view.plan.reduce(degrees, Combiner.SUM)
        view.plan.broadcast(degrees)
        order = sort_order([pl.Series(degrees)])
        self.numbers, self.degrees = arrays.inverse(order), arrays.take(degrees, order)
        self.worths = np.zeros(0)
        if self.measure > COMMON:
            self.worths = parallel.elementwise(
                lambda some: overlaps.worths(self.measure, some), self.degrees
            )

    def numbered(self, starts: Offsets, slots: Locals, in_order: bool) -> Locals:
        """Rows of slots, as rows of their numbers. Not collective."""
        numbers = arrays.take(self.numbers, slots)
        return csr.order_rows(starts, slots, self.numbers, numbers)[0] if in_order else numbers


class PairScores(SharedNeighbors):
    """The scores of given pairs. The shorter row travels to the owner of the longer one."""

    def __init__(self, graph: GraphData, view: View, measure: str) -> None:
        super().__init__(graph, view, measure)
        self._rows = view.offsets, self.numbered(view.offsets, view.targets, in_order=True)
        if graph.comm.size > 1:
            self._keys = view.plan.extended(graph.keys)
            self._slots = arrays.numbered(self._keys)[0]

    def hosts(self, sources: Keys, targets: Keys) -> tuple[Keys, Offsets]:
        """The end of each pair on whose owner it is to be scored, and what that costs."""
        a, b = (self.graph.fetch(end, self.view.degrees)[0] for end in (sources, targets))
        return np.where(a > b, sources, targets), 4 * np.minimum(a, b) + ITEM_COST

    def scores(self, own: Keys, others: Keys) -> Floats:
        graph, ours = self.graph, self.graph.local_numbers(own)
        if graph.comm.size == 1:
            rows, sizes, theirs = self._rows, self.view.degrees, graph.local_numbers(others)
        else:
            rows, sizes, theirs = self._fetch(others)
        given = self.measure, self.worths, *self._rows, *rows, sizes
        return parallel.joined(
            lambda at: overlaps.score_pairs(*given, ours[at], theirs[at]),
            threads.cut(len(ours), ITEM_COST),
        )

    def _fetch(self, keys: Keys) -> tuple[Rows, Offsets, Locals]:
        """Rows without the neighbours that have no slot here; their whole sizes; each key's row."""
        comm, (distinct, places) = self.graph.comm, arrays.numbered(keys)
        route = self.graph.route(distinct.keys())
        asked = self.graph.local_numbers(route.send(distinct.keys()))
        sent, entries = _some_rows(self.view.offsets, self.view.targets, asked)
        sizes = comm.exchange(arrays.lengths_of(sent), route.incoming, route.counts)
        starts = arrays.starts_of(sizes)
        counts = np.diff(sent[arrays.starts_of(route.incoming)]), np.diff(starts[route.starts])
        slots = self._slots.find(comm.exchange(arrays.take(self._keys, entries), *counts))
        starts, slots = csr.compact(starts, slots, slots != MISSING)
        arrived = arrays.inverse(
            arrays.group(arrays.positions(len(sizes)), route.ranks, route.starts)
        )
        return (starts, self.numbered(starts, slots, True)), sizes, arrays.take(arrived, places)


class BestMatches(SharedNeighbors):
    """Each vertex's `top` matches of at least a score. With `once`, only those of larger keys."""

    def __init__(
        self, graph: GraphData, view: View, measure: str, top: int, least: float, once: bool
    ) -> None:
        super().__init__(graph, view, measure)
        self._top, self._least, self._once = top, least, once
        by_size = self.measure < COMMON and not once
        order = sort_order([pl.Series(graph.keys)])
        if by_size:
            order = arrays.take(order, sort_order([pl.Series(arrays.take(view.degrees, order))]))
        self._keys, self._places = arrays.take(graph.keys, order), arrays.inverse(order)
        starts, slots = _some_rows(view.offsets, view.targets, order)
        sort = CountingSort(arrays.take(self.numbers, slots, slots), view.plan.slots)
        members = sort.sorted(lambda at: indexing.expand(starts, at.start, at.stop))
        # A hub's column is longer than all the others of an average row, or it is quicker tallied.
        others = self.degrees[: max(view.plan.slots - MOST_HUBS, 0)]
        usual = float((others * np.diff(sort.starts[: len(others) + 1])).sum(dtype=float))
        usual /= max(np.count_nonzero(sizes := arrays.lengths_of(starts)), 1)
        first_hub = max(int(self.degrees.searchsorted(int(max(HUB_DEGREE, usual)))), len(others))
        sizes = parallel.cast(sizes, np.uint32)
        self._hub_degree = self.degrees[first_hub:].min(initial=ALL)
        self._columns = overlaps.Columns(
            sort.starts, members, self._keys, sizes, self.worths, self.measure, first_hub, by_size
        )
        self._spaces = threads.Scratch(overlaps.Workspace)

    def estimates(self, vertices: Locals) -> tuple[Offsets, int]:
        """What all before each own vertex cost, and the least number of matches that they have."""
        degrees = arrays.take(self.degrees, self.numbers)
        sums, peaks = _sums_and_peaks(self.view.offsets, self.view.targets, degrees)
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

    def of(self, vertices: Locals) -> pl.DataFrame:
        """The matches of all ranks' own vertices, as MATCHES. Each is on some rank."""
        graph = self.graph
        starts, slots = _some_rows(self.view.offsets, self.view.targets, vertices)
        keys, sizes = arrays.take(graph.keys, vertices), arrays.lengths_of(starts)
        if graph.comm.size > 1:
            starts, slots, keys, sizes = self._spread(starts, slots, keys, sizes)
        if not self._once:
            firsts = np.zeros(len(keys), np.int64)
        elif graph.comm.size > 1:
            firsts = self._keys.searchsorted(keys, "right")
        else:
            firsts = arrays.take(self._places, vertices) + np.int64(1)
        rows = self.numbered(starts, slots, in_order=self.measure > COMMON)

        def best(at: slice) -> pl.DataFrame:
            given = starts[at.start : at.stop + 1], rows, keys[at], sizes[at], firsts[at]
            found = self._columns.best(self._spaces.own, *given, self._top, self._least)
            return pl.DataFrame(dict(zip(MATCHES, found, strict=True)))

        costs = self._costs(*_sums_and_peaks(starts, rows, self.degrees), sizes)
        found = pl.concat(threads.each(best, threads.cut_rows(arrays.starts_of(costs), 0.25)))
        return found if graph.comm.size == 1 or self._top == ALL else self._merged(found)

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

    def _merged(self, found: pl.DataFrame) -> pl.DataFrame:
        found = self.graph.route(as_array(found["source"])).send_table(found)
        order = sort_order([found["source"], -found["score"], found["target"]])
        sources, keep = arrays.take(as_array(found["source"]), order), np.ones(len(order), bool)
        keep[self._top :] = sources[self._top :] != sources[: -self._top]
        return gathered_rows(found, arrays.compress(order, keep))
