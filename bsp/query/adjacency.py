"""The rows of any vertices, on the rank that asks for them. All is collective.

A few rows are read from the graph's own views, and filtered and sorted there and then. Once that
has cost a share of what all rows would, they are prepared for good, as an index.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from bsp.kernels import threads
from bsp.kernels.patterns import joins
from bsp.kernels.primitives import arrays, csr, edges, indexing, parallel
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.partition.exchange.shuffle import Route
from bsp.partition.runtime import memory
from bsp.query import access as accessing
from bsp.query import rows as batching
from bsp.query import values
from bsp.query.access import Csr, kept_entries, numbers_of, ranks_of
from bsp.query.rows import Pace, Run
from bsp.query.values import EDGE, VERTEX, Elements

FETCHED = 16  # entries at once, for each row of a batch
TURNED = {"out": "in", "in": "out"}


@dataclass(frozen=True)
class Hop:
    """Which edges to follow: in a direction of `Access`, or only the `loops`."""

    direction: str = "out"
    labels: tuple[str, ...] | None = None

    def turned(self) -> "Hop":
        return Hop(TURNED.get(self.direction, self.direction), self.labels)

    def drawn(self, name: str | None = None) -> str:
        inside = (name or "") + (":" + "|".join(self.labels) if self.labels is not None else "")
        line = f"-[{inside}]-" if inside else "--"
        return {"out": f"{line}>", "in": f"<{line}"}.get(self.direction, line)


@dataclass
class _Index:
    spent: int = 0
    rows: Csr | None = None
    is_view: bool = False  # which is asked for each time, since the graph may swap its arrays


class Adjacency:
    def __init__(self, run: Run, hop: Hop, with_edges: bool = False, in_order: bool = False):
        """`in_order` sorts each row by its far ends."""
        self.access, self.comm = run.access, run.comm
        self.with_edges, self.in_order, self.labels = with_edges, in_order, hop.labels
        self.only_loops = hop.direction == "loops"
        self.direction = hop.direction if self.access.is_directed and not self.only_loops else "out"
        name = self.direction, self.only_loops, hop.labels, with_edges, in_order
        self._index = self.access.kept(name, _Index)

    @property
    def index(self) -> Csr | None:
        """The rows of all own vertices, if they are ready."""
        is_view = self._index.is_view
        return self.access.whole(self.direction, self.with_edges) if is_view else self._index.rows

    def lengths(self, vertices: Keys) -> Offsets:
        """Of their rows: exact if there is an index, and else no less."""

        def answer(own: Locals) -> pl.Series:
            if (index := self.index) is None:
                return pl.Series(self.access.bounds(self.direction, own))
            return pl.Series(arrays.take(index.stops, own) - arrays.take(index.starts, own))

        return self.access.ask(Elements(VERTEX, vertices), answer).to_numpy()

    def expect(self, entries: int) -> None:
        """So many are about to be read, which may be the time to build the index."""
        index = self._index
        if index.rows is None and not index.is_view:
            index.spent += self.comm.total(entries)
            if index.spent * accessing.SPARSE > self.access.total(EDGE):
                is_plain = self.labels is None and not (self.only_loops or self.in_order)
                index.is_view = is_plain and bool(
                    self.access.whole(self.direction, self.with_edges)
                )
                index.rows = None if index.is_view else self._built()

    def rows(self, vertices: Keys) -> Csr:
        if self.access.are_own(vertices):
            index = self.index if self.comm.size == 1 else None
            if index is not None:
                return index.rows(numbers_of(vertices))
            if len(vertices) == 1 and self.comm.size == 1:
                return self._packed(numbers_of(vertices))
            numbering, places = arrays.numbered(vertices)
            return self._packed(numbers_of(numbering.keys())).rows(places)
        numbering, places = arrays.numbered(vertices)
        distinct = numbering.keys()
        by_rank = ranks_of(distinct).argsort(kind="stable").astype(np.uint32)
        route = Route(self.comm, ranks_of(distinct[by_rank]))
        found = self._packed(route.send(numbers_of(distinct[by_rank])))
        offsets = arrays.starts_of(route.reply(lengths := found.stops - found.starts))
        sizes = np.diff(arrays.starts_of(lengths)[arrays.starts_of(route.incoming)])
        sent = (
            None if x is None else self.comm.exchange(x, sizes, np.diff(offsets[route.starts]))
            for x in (found.fars, found.edges)
        )
        arrived = Csr(offsets[:-1], offsets[1:], *sent)  # type: ignore[arg-type]
        return arrived.rows(arrays.take(arrays.inverse(by_rank), places))

    def _packed(self, own: Locals) -> Csr:
        """Rows that lie end to end, with addresses."""
        if (index := self.index) is None:
            found = self._read(own)
        else:
            places = indexing.row_places(index.starts, index.stops, own)
            offsets = arrays.starts_of(index.stops[own] - index.starts[own])
            found = Csr(offsets[:-1], offsets[1:], arrays.take(index.fars, places))
            if self.with_edges:
                found = found._replace(edges=index.edges_at(places).addresses)
        return found._replace(fars=self.access.addresses(self.direction, found.fars))

    def _read(self, own: Locals) -> Csr:
        found = self.access.entries(self.direction, own, self.with_edges or self.labels is not None)
        if self.only_loops:
            found = kept_entries(found, found.fars == own.repeat(found.stops - found.starts))
        if self.labels is not None and found.edges is not None:
            every = Elements(EDGE, parallel.cast(found.edges, np.int64))
            flags = values.flags(self.access.labelled(every, self.labels))
            found = kept_entries(found if self.with_edges else found._replace(edges=None), flags)
        if not self.in_order:
            return found
        offsets = np.append(found.starts, len(found.fars))
        fars = self.access.addresses(self.direction, found.fars)
        order = _sorted(offsets, fars.astype(np.uint32), arrays.positions(len(fars)))
        if self.comm.size > 1:
            order = _sorted(offsets, arrays.take(ranks_of(fars), order), order)
        moved = (None if x is None else arrays.take(x, order) for x in (found.fars, found.edges))
        return Csr(found.starts, found.stops, *moved)  # type: ignore[arg-type]

    def _built(self) -> Csr:
        own = arrays.positions(self.access.size(VERTEX))
        ends = arrays.starts_of(self.access.bounds(self.direction, own))
        growth, parts = memory.Growth(self.comm, "indexing the edges for this query"), []
        step = FETCHED * batching.BATCH_ROWS
        cuts = ends.searchsorted(np.arange(step, max(self.comm.gather(int(ends[-1]))), step))
        for some in np.split(own, cuts):
            parts.append(part := self._read(some))
            growth.add(part.fars.nbytes + (0 if part.edges is None else part.edges.nbytes))
        offsets = arrays.starts_of(np.concatenate([x.stops - x.starts for x in parts]))
        fars = parallel.concatenate([x.fars for x in parts])
        found = parallel.concatenate([x.edges for x in parts]) if self.with_edges else None  # type: ignore[misc]
        return Csr(offsets[:-1], offsets[1:], fars, found)


def _sorted(offsets: Offsets, keys: Locals, items: Locals) -> Locals:
    """The items, with each row in the order of its keys, which are used up. Not collective."""
    bits = int(keys.max(initial=1)).bit_length()
    csr.by_rows(lambda run, _: edges.sort_rows(run, items, keys, bits), offsets, 2)
    return keys


def fetched(
    pace: Pace, sides: Sequence[tuple[Adjacency, Keys]]
) -> Iterator[tuple[slice, list[Csr]]]:
    """For each side, the rows of its vertices: in runs of them, whose rows have bounded size."""
    run, start, height = pace.run, 0, len(sides[0][1])
    if run.comm.size == 1 and all(side.index for side, _ in sides):
        yield slice(0, height), [side.rows(vertices) for side, vertices in sides]
        return
    lengths = [side.lengths(vertices) for side, vertices in sides]
    earlier = None
    while True:
        stop, budget = height, FETCHED * pace.size
        costs = [x[start:] for x in lengths]
        if sum(int(x.sum()) for x in costs) > budget:  # a row that comes again is fetched once
            earlier = earlier or [_earlier(vertices) for _, vertices in sides]
            costs = [x * (y[start:] < start) for x, y in zip(costs, earlier, strict=True)]
            stop = start + max(int(np.sum(costs, axis=0).cumsum().searchsorted(budget)), 1)
        for (side, _), cost in zip(sides, costs, strict=True):
            side.expect(int(cost[: stop - start].sum()))
        if run.comm.size == 1 and all(side.index for side, _ in sides):
            stop = height
        yield slice(start, stop), [side.rows(vertices[start:stop]) for side, vertices in sides]
        if not run.most(height - (start := stop)):
            return
        pace.grow()


def _earlier(vertices: Keys) -> Array:
    """Where each vertex last came before, or -1. Not collective."""
    order = vertices.argsort(kind="stable")
    earlier, is_again = np.full(len(order), -1), vertices[order[1:]] == vertices[order[:-1]]
    earlier[order[1:][is_again]] = order[:-1][is_again]
    return earlier


def entries(pace: Pace, rows: Csr) -> Iterator[tuple[Locals, Locals, Keys]]:
    """In batches, each entry's row, place and far end."""
    offsets = arrays.starts_of(rows.stops - rows.starts)
    for at in pace.cut(int(offsets[-1])):
        length = at.stop - at.start
        out = np.empty(length, np.uint32), np.empty(length, np.uint32), np.empty(length, np.int64)

        def fill(piece: slice, first: int = at.start, out: tuple[Array, ...] = out) -> None:
            some = (x[piece] for x in out)
            joins.expand(rows.starts, offsets, first + piece.start, rows.fars, *some)

        threads.each(fill, threads.cut(length))
        yield out


def steps(
    pace: Pace, adjacency: Adjacency, nears: Keys, wanted: Keys | None = None
) -> Iterator[tuple[Locals, Elements, Elements | None]]:
    """In batches, the edges from these vertices, or only those to the `wanted` ones. For each:
    which vertex it is from, its far end, and itself if the adjacency is `with_edges`."""
    for at, (rows,) in fetched(pace, [(adjacency, nears)]):
        if wanted is not None:
            narrow(rows, wanted[at])
        for parents, places, fars in entries(pace, rows):
            found = rows.edges_at(places) if adjacency.with_edges else None
            yield (
                parents + np.uint32(at.start) if at.start else parents,
                Elements(VERTEX, fars),
                found,
            )


def narrow(rows: Csr, wanted: Keys) -> None:
    """Cut sorted rows down to the edges to one vertex each. Not collective."""
    parallel.sliced(lambda *some: joins.narrow(rows.fars, *some), wanted, rows.starts, rows.stops)
