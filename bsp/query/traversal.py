"""The operators that find vertices, and follow their edges. All is collective."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from bsp.kernels import threads
from bsp.kernels.patterns import joins
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.partition.exchange.shuffle import Route
from bsp.query import comparing, values
from bsp.query import rows as batching
from bsp.query.access import Csr, ranks_of
from bsp.query.adjacency import Adjacency, Hop, entries, fetched, steps
from bsp.query.expressions import Expression, computed, shown
from bsp.query.plan import Batches, Operator
from bsp.query.rows import Pace, Rows, Run
from bsp.query.values import VERTEX, Elements, kind
from bsp.tables import columns


@dataclass(frozen=True)
class Scan(Operator):
    """Each row with each vertex that has one of the labels, and passes a condition on it alone."""

    vertex: str
    labels: tuple[str, ...] | None = None
    condition: Expression | None = None

    def rows(self, run: Run, batches: Batches) -> Batches:
        pace = Pace(run)
        for rows in batches:
            if not rows.columns and run.most(rows.height) == 1 == run.comm.total(rows.height):
                yield from (Rows({self.vertex: x}, len(x)) for x in self._found(run))
                continue
            for some in (
                self._found(run) if run.most(rows.height) else [run.access.own(VERTEX, slice(0, 0))]
            ):
                every = np.concatenate(run.comm.gather_large(some.addresses))
                starts = np.zeros(rows.height, np.int64)
                for parents, _, found in entries(pace, Csr(starts, starts + len(every), every)):
                    yield rows.take(parents).plus({self.vertex: Elements(VERTEX, found)})

    def _found(self, run: Run) -> Iterator[Elements]:
        access, own = run.access, run.access.living()
        if (labels := self.labels) is not None:
            own = access.kept(
                ("scan", labels),
                lambda: np.flatnonzero(access.flags(VERTEX, labels)) + access.first,
            )
        for at in Pace(run).cut(access.size(VERTEX) if own is None else len(own)):
            some = access.own(VERTEX, at) if own is None else Elements(VERTEX, own[at])
            if self.condition is not None:
                passes = self.condition.evaluate(run, Rows({self.vertex: some}, len(some)))
                some = Elements(VERTEX, some.addresses[values.flags(passes)])
            yield some

    def __str__(self) -> str:
        labels = "" if self.labels is None else ":" + "|".join(self.labels)
        where = "" if self.condition is None else f" where {self.condition}"
        return f"Scan ({shown(self.vertex)}{labels}){where}"


@dataclass(frozen=True)
class Lookup(Operator):
    """Each row with each vertex whose id, or other property, equals a value. It reads no others."""

    vertex: str
    value: Expression
    name: str = "id"

    def rows(self, run: Run, batches: Batches) -> Batches:
        access, pace = run.access, Pace(run)
        dtype = access.dtype(VERTEX, self.name)
        for rows in batches:
            given = values.series(self.value.evaluate(run, rows))
            if given.dtype != dtype:
                if run.is_strict:
                    comparing.require_alike(values.nulls(0, dtype), given)
                given = computed(run, rows.height, partial(as_type, dtype), given)
            if self.name == "id":
                found = access.with_ids(given)
                yield rows.plus({self.vertex: found}).where(values.known(found))
                continue
            for parents, addresses in self._having(run, pace, given):
                yield rows.take(parents).plus({self.vertex: Elements(VERTEX, addresses)})

    def _having(self, run: Run, pace: Pace, given: pl.Series) -> Iterator[tuple[Locals, Keys]]:
        """Every rank seeks all the values among its own vertices."""
        access, parts = run.access, run.comm.gather_large(given)
        wanted, firsts = pl.concat(parts), arrays.starts_of(np.array([len(x) for x in parts]))
        for asked, _, numbers in entries(pace, access.having(self.name, wanted)):
            found = Elements(VERTEX, numbers + access.first)
            sides = access.values(found, self.name), values.take(wanted, asked)
            are_equal = values.flags(comparing.compared("=", *sides))
            asked, addresses = asked[are_equal], found.addresses[are_equal]
            route = Route(run.comm, (firsts.searchsorted(asked, "right") - 1).astype(np.uint32))
            yield route.send(asked) - np.uint32(firsts[run.comm.rank]), route.send(addresses)

    def __str__(self) -> str:
        return f"Look up ({shown(self.vertex)}) by {self.name} = {self.value}"


def as_type(dtype: pl.DataType, column: pl.Series) -> pl.Series:
    """The values that one of this type could equal, and null for the others."""
    none = values.nulls(len(column), dtype)
    alike = (
        x for x in values.variants(column) if comparing.are_alike(x, none) and kind(x) != "null"
    )
    converted = (columns.exactly(comparing.like(x, dtype), dtype) for x in alike)
    return values.series(values.coalesced([none, *converted]))


@dataclass(frozen=True)
class Spread(Operator):
    """If a few ranks have most of many rows, sends each to the rank of a vertex. That loses their
    order, and a sub-plan's rows stay where they are."""

    vertex: str

    def rows(self, run: Run, batches: Batches) -> Batches:
        for rows in batches:
            if run.is_spread:
                (heights,) = run.comm.gather_numbers(rows.height)
                if max(heights) > 1.5 * sum(heights) / len(heights) + batching.FIRST_ROWS // 64:
                    rows = run.sent(rows, ranks_of(rows.vertices(self.vertex)))
            yield rows

    def __str__(self) -> str:
        return f"Spread the rows by {shown(self.vertex)}"


@dataclass(frozen=True)
class Expand(Operator):
    """Each row with each edge of its vertex `near`, which is not null. If it `closes`, `far` is
    bound already, and only the edges to that count."""

    near: str
    hop: Hop
    far: str
    edge: str | None = None
    closes: bool = False

    def rows(self, run: Run, batches: Batches) -> Batches:
        adjacency, pace = Adjacency(run, self.hop, self.edge is not None, self.closes), Pace(run)
        for rows in batches:
            wanted = rows.vertices(self.far) if self.closes else None
            for parents, fars, edges in steps(pace, adjacency, rows.vertices(self.near), wanted):
                yield rows.take(parents).plus(
                    {self.far: fars} | ({self.edge: edges} if self.edge else {})
                )

    def __str__(self) -> str:
        edge = drawn(self.near, self.hop, self.edge, self.far)
        return f"{'Close' if self.closes else 'Expand'} {edge}"


def drawn(near: object, hop: Hop, edge: str | None, far: object) -> str:
    return shown(f"({near}){hop.drawn(edge)}({far})")


@dataclass(frozen=True)
class Intersect(Operator):
    """Each row with each vertex that two of its vertices both have an edge to, and those edges."""

    nears: tuple[str, str]
    hops: tuple[Hop, Hop]
    far: str
    edges: tuple[str | None, str | None]

    def rows(self, run: Run, batches: Batches) -> Batches:
        sides = [
            Adjacency(run, x, y is not None, True)
            for x, y in zip(self.hops, self.edges, strict=True)
        ]
        pace, growth = Pace(run), run.growth("listing the common neighbours")
        for rows in batches:
            nears = [rows.vertices(name) for name in self.nears]
            for at, both in fetched(pace, list(zip(sides, nears, strict=True))):
                ends = arrays.starts_of(np.minimum(*(x.stops - x.starts for x in both)))
                for some in pace.cut(int(ends[-1]) // 4 + 1):  # few entries of a row are shared
                    start, stop = ends[:-1].searchsorted([4 * some.start, 4 * some.stop])
                    a, b = (x.rows(np.arange(start, stop, dtype=np.uint32)) for x in both)
                    counts = shared(a, b)
                    growth.add(16 * int(counts.sum()) - growth.size)
                    places = _listed(a, b, counts)
                    new = {
                        self.far: Elements(
                            VERTEX, parallel.cast(arrays.take(a.fars, places[0]), np.int64)
                        )
                    }
                    for name, side, found in zip(self.edges, both, places, strict=True):
                        new |= {name: side.edges_at(found)} if name else {}
                    yield rows.take(values.owners_of(counts) + np.uint32(at.start + start)).plus(
                        new
                    )

    def __str__(self) -> str:
        sides = zip(self.nears, self.hops, self.edges, strict=True)
        return "Intersect " + " and ".join(drawn(*side, self.far) for side in sides)


def _intersect(a: Csr, b: Csr, at: slice, counts: Offsets, *places: Locals) -> None:
    joins.intersect(
        a.starts[at], a.stops[at], a.fars, b.starts[at], b.stops[at], b.fars, counts[at], *places
    )


def _pieces(a: Csr, b: Csr) -> list[slice]:
    return threads.cut_rows(arrays.starts_of(np.minimum(a.stops - a.starts, b.stops - b.starts)), 8)


def shared(a: Csr, b: Csr) -> Offsets:
    """For each two sorted rows, how many pairs of entries are equal."""
    counts, none = np.empty(len(a.starts), np.int64), arrays.positions(0)
    threads.each(lambda at: _intersect(a, b, at, counts, none, none), _pieces(a, b))
    return counts


def _listed(a: Csr, b: Csr, counts: Offsets) -> Array:
    """The places of those pairs."""
    some = arrays.where(counts > 0)
    a, b, ends = a.rows(some), b.rows(some), arrays.starts_of(counts[some])
    places, again = np.empty((2, ends[-1]), np.uint32), np.empty(len(some), np.int64)
    threads.each(
        lambda at: _intersect(a, b, at, again, *places[:, ends[at.start] : ends[at.stop]]),
        _pieces(a, b),
    )
    return places
