"""All that a query reads of a graph. Methods are collective unless they say otherwise.

The *address* of a vertex or of a stored edge is its rank, times 2^32, plus its number there.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from bsp.errors import unknown
from bsp.graph.data import GraphData
from bsp.kernels import threads
from bsp.kernels.patterns import joins
from bsp.kernels.primitives import arrays, indexing, parallel
from bsp.kernels.primitives.ids import MISSING
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.partition.adjacency.views import View, require_room
from bsp.partition.exchange.shuffle import Route
from bsp.partition.runtime import memory
from bsp.query import values
from bsp.query.values import EDGE, NONE, VERTEX, Elements
from bsp.tables import columns

T = TypeVar("T")
ENDS = ("source", "target")
SAMPLES = 1024  # of the labels, on each rank
CALL_ROWS = 2000  # a call of Polars costs as much as reading so many scattered rows
SPARSE = 16  # a share of the graph, below which it is cheaper to read than to build an index


class Csr(NamedTuple):
    """Row i is `fars[starts[i]:stops[i]]`. Without `edges`, an entry's place is its edge."""

    starts: Offsets
    stops: Offsets
    fars: Array
    edges: Array | None = None

    def rows(self, chosen: Locals) -> "Csr":
        starts, stops = arrays.take(self.starts, chosen), arrays.take(self.stops, chosen)
        return Csr(starts, stops, self.fars, self.edges)

    def edges_at(self, places: Locals) -> Elements:
        found = places if self.edges is None else arrays.take(self.edges, places)
        return Elements(EDGE, parallel.cast(found, np.int64))


def numbers_of(addresses: Keys) -> Locals:
    """Each one's number on its rank. Not collective."""
    return parallel.cast(addresses, np.uint32)


def ranks_of(addresses: Keys) -> Locals:
    """Not collective."""
    return (addresses >> 32).astype(np.uint32)


class Access:
    """A direction is `out`, `in`, `both`, or `twice`, which is `both` with each loop twice."""

    is_lasting = True  # whether the graph stays as it is, so that a result may read it later

    def __init__(self, graph: GraphData) -> None:
        self.graph, self.comm, self.ids = graph, graph.comm, graph.ids
        self.is_directed, self.first = graph.schema.directed, np.int64(graph.comm.rank << 32)

    def kept(self, name: Hashable, build: Callable[[], T]) -> T:
        """Something that later queries use too. It must not refer to the graph."""
        return self.graph.cached(("query", name), build)

    def total(self, kind: str) -> int:
        """Not collective, nor are the methods down to `own`."""
        return self.graph.num_vertices if kind == VERTEX else self.graph.num_edges

    def size(self, kind: str) -> int:
        """The numbers on this rank lie below it."""
        return len(self.graph.keys) if kind == VERTEX else self.graph.stored.size

    def table(self, kind: str) -> pl.DataFrame:
        return self.graph.vertex_properties if kind == VERTEX else self.graph.edge_properties

    def names(self, kind: str) -> list[str]:
        """Of the properties, with a vertex's id and an edge's ends."""
        shown = [x for x in self.table(kind).columns if not x.startswith(columns.HIDDEN)]
        return [*(["id"] if kind == VERTEX else ENDS), *shown]

    def find(self, kind: str, name: str) -> str:
        """A property's name, which may be given in another letter case."""
        if name in (names := self.names(kind)):
            return name
        if alike := [x for x in names if x.casefold() == name.casefold()]:
            return alike[0]
        raise unknown(f"{kind} property", name, names)

    def dtype(self, kind: str, name: str) -> pl.DataType:
        table = self.table(kind)
        dtype = table[name].dtype if name in table else self.ids.dtype
        return pl.String() if isinstance(dtype, pl.Categorical | pl.Enum) else dtype

    def own(self, kind: str, at: slice) -> Elements:
        """Some of this rank's numbers."""
        return Elements(kind, np.arange(self.first + at.start, self.first + at.stop), at)

    def living(self) -> Keys | None:
        """The addresses of the own vertices, or None if every number is one."""
        return None

    def ask(self, asked: Elements, answer: Callable[[Any], pl.Series]) -> pl.Series:
        """What each one's rank answers, given a slice or an array of numbers. Null gives null."""
        addresses, comm = asked.addresses, self.comm
        if asked.run is not None and comm.size == 1:
            return answer(asked.run)
        if len(addresses) and addresses.min() == NONE:
            is_known = addresses != NONE
            found = self.ask(Elements(asked.kind, addresses[is_known]), answer)
            return values.take_or_null(found, np.where(is_known, is_known.cumsum() - 1, -1))  # type: ignore[no-any-return]
        if self.are_own(addresses):
            return answer(asked.run or numbers_of(addresses))
        numbering, places = arrays.numbered(addresses)
        route = Route(comm, ranks_of(distinct := numbering.keys()))
        found = answer(route.send(numbers_of(distinct))).alias("x")
        return values.take(route.reply_table(found.to_frame()).to_series(), places)  # type: ignore[no-any-return]

    def are_own(self, addresses: Keys) -> bool:
        """On every rank."""
        return self.comm.size == 1 or not self.comm.total(((addresses ^ self.first) >> 32).any())

    def fetch(self, asked: Elements, own: pl.Series) -> pl.Series:
        """From a column with a row for each own number."""
        return self.ask(asked, lambda at: _at(own, at))

    def values(self, asked: Elements, name: str) -> pl.Series:
        """A property, by one of the `names`."""
        if asked.kind == VERTEX and name == "id":
            return self.ids.to_ids(self.keys(asked))
        if asked.kind == EDGE and name in ENDS:
            return self.values(self.end(asked, name), "id")
        return _plain(self.fetch(asked, self.table(asked.kind)[name].alias("")))

    def keys(self, vertices: Elements) -> pl.Series:
        keys = self.graph.keys
        return self.ask(vertices, lambda at: pl.Series(_at(keys, at)))

    def order(self, asked: Elements) -> pl.Series:
        """What sorts them alike on any ranks: the ids, or those of an edge's ends."""
        if asked.kind == VERTEX:
            return self.keys(asked)
        parts = {name: self.keys(self.end(asked, name)) for name in ENDS}
        whole = values.record(parts | {"edge": pl.Series(asked.addresses)}, len(asked))
        return values.masked(whole, values.known(asked))

    def end(self, edges: Elements, which: str) -> Elements:
        stored = self.graph.stored

        def answer(at: Any) -> pl.Series:
            places = np.arange(at.start, at.stop) if isinstance(at, slice) else at
            if which == "source":
                return pl.Series(indexing.locate(stored.offsets, places) + self.first)
            return pl.Series(self._named("stored", stored, stored.targets[places]))

        return Elements(VERTEX, values.numbers(self.ask(edges, answer), NONE))

    def with_ids(self, ids: pl.Series) -> Elements:
        """The vertex of each id, or null."""
        keys, is_key = self.ids.to_keys(ids)
        route = self.graph.route(keys)
        numbers = self.graph.local_numbers(route.send(keys))
        found = route.reply(np.where(numbers == MISSING, NONE, numbers + self.first))
        return Elements(VERTEX, np.where(is_key, found, NONE))

    def having(self, name: str, wanted: pl.Series) -> Csr:
        """For each value of a property's type, the numbers of own vertices that may have it, by a
        hash. Not collective, nor is `flags`."""

        def hashes(column: pl.Series) -> Locals:
            return column.hash().to_numpy().astype(np.uint32)

        def build() -> tuple[Locals, Locals]:
            column = _plain(self.table(VERTEX)[name].alias(""))
            words = hashes(column).astype(np.uint64) << 32 | arrays.positions(len(column))
            words = np.sort(words[values.known(column)])
            return (words >> 32).astype(np.uint32), words.astype(np.uint32)

        known, numbers = self.kept(("having", name), build)
        found = hashes(wanted)
        return Csr(known.searchsorted(found), known.searchsorted(found, "right"), numbers)

    def flags(self, kind: str, labels: tuple[str, ...]) -> Array:
        """For each own number, whether it has one of the labels."""
        column = self._labels(kind)
        return self.kept(("flags", kind, labels), lambda: _have(column, labels))

    def _labels(self, kind: str) -> pl.Series:
        return self.table(kind)[self.find(kind, "label")]

    def labelled(self, asked: Elements, labels: tuple[str, ...]) -> pl.Series:
        """A few are read one by one, until that has cost as much as flags for all."""
        column, spent = (
            self._labels(asked.kind),
            self.kept(("read", asked.kind, labels), lambda: [0]),
        )

        def answer(at: Any) -> pl.Series:
            spent[0] += len(column) if isinstance(at, slice) else SPARSE * (len(at) + CALL_ROWS)
            if spent[0] >= len(column):
                return pl.Series(_at(self.flags(asked.kind, labels), at))
            return pl.Series(_have(_at(column, at), labels))

        return self.ask(asked, answer)

    def ends_have(self, edges: tuple[str, ...], end: int, labels: tuple[str, ...]) -> bool:
        """Whether the source, or with 1 the target, of each edge with one of the labels `edges`
        has one of the `labels`. It is what a schema would say."""

        def check() -> bool:
            stored, flags = self.graph.stored, self.flags(EDGE, edges)
            lacks = stored.extended((~self.flags(VERTEX, labels)).view(np.uint8))

            def fails(at: slice) -> bool:
                return bool(flags[at].any() and (stored.at_ends(lacks, at)[end] & flags[at]).any())

            return not self.comm.total(any(threads.each(fails, threads.cut(stored.size))))

        return self.kept(("ends have", edges, end, labels), check)

    def has_one_label(self) -> bool:
        """At most, on each vertex. Not collective."""
        names = (name for name in self.names(VERTEX) if name.casefold() == "label")
        return not any(self.table(VERTEX)[name].dtype == pl.List for name in names)

    def share(self, kind: str, labels: tuple[str, ...]) -> float:
        """About which share has one of the labels."""

        def sample() -> float:
            column = self._labels(kind)
            rows = np.random.default_rng(0).integers(
                len(column) or 1, size=SAMPLES * bool(len(column))
            )
            found = int(_have(column[rows], labels).sum())
            return (self.comm.total(found) + 0.5) / (self.comm.total(len(rows)) + 1)

        return self.kept(("share", kind, labels), sample)

    def has_loops(self) -> bool:
        """False only if there is surely none."""
        return self.graph.stored.has_loops

    def _view(self, direction: str) -> View:
        view = self.graph.view("both" if direction == "twice" else direction)  # type: ignore[arg-type]
        self.kept(("room", direction), lambda: require_room(self.comm, view.size))
        return view

    def bounds(self, direction: str, own: Locals) -> Offsets:
        """No less than the length of each one's row."""
        view = self._view(direction)
        return arrays.take(view.stops, own) - arrays.take(view.starts, own)

    def entries(self, direction: str, own: Locals, with_edges: bool) -> Csr:
        """The rows of own vertices, end to end, with slots for `fars`. An own slot is a number."""
        view, lengths = self._view(direction), self.bounds(direction, own)
        places, offsets = (
            indexing.row_places(view.starts, view.stops, own),
            arrays.starts_of(lengths),
        )
        found = Csr(offsets[:-1], offsets[1:], arrays.take(view.targets, places))
        if with_edges:
            found = found._replace(edges=self._edges(direction, own, found, places))
        if direction == "both" and self.is_directed:
            nears, out = own.repeat(lengths), self._view("out")
            if (is_again := found.fars == nears).any():  # a loop, among the in-edges too
                is_again &= places - view.starts[nears] >= out.stops[nears] - out.starts[nears]
                found = kept_entries(found, ~is_again)
        return found

    def whole(self, direction: str, with_edges: bool) -> Csr | None:
        """The rows of all own vertices, if they are at hand without a copy."""
        if direction == "both" and self.is_directed and self.has_loops():
            return None
        view = self._view(direction)
        are_places = view is self.graph.stored and self.comm.size == 1
        edges = self._all_edges(view) if with_edges and not are_places else None
        return Csr(view.starts, view.stops, view.targets, edges)

    def addresses(self, direction: str, slots: Locals) -> Array:
        return self._named(direction, self._view(direction), slots)

    def _named(self, name: str, view: View, slots: Locals) -> Array:
        if self.comm.size == 1:
            return slots
        every = self.kept(("slots", name), lambda: view.plan.extended(self._all(VERTEX)))
        return arrays.take(every, slots)

    def _all(self, kind: str) -> Keys:
        return self.own(kind, slice(0, self.size(kind))).addresses

    def _all_edges(self, view: View) -> Array:
        def build() -> list[Array]:
            memory.require(self.comm, 16 * view.size, "numbering the edges for queries")
            is_alone = self.comm.size == 1
            return [
                view.arrange(arrays.positions(self.size(EDGE)) if is_alone else self._all(EDGE))
            ]

        return view.indexes.get("edges", build)[0]

    def _edges(self, direction: str, own: Locals, rows: Csr, places: Locals) -> Array:
        """An in-edge is sought in its source's row, until that has cost as much as an index."""
        stored, view = self.graph.stored, self._view(direction)
        if view is stored:
            return places if self.comm.size == 1 else places + self.first
        if self.comm.size > 1 or view.indexes.has("edges"):
            return arrays.take(self._all_edges(view), places)
        nears = own.repeat(rows.stops - rows.starts)
        has_out = direction != "in" or not self.is_directed
        along = places - view.starts[nears]
        is_in = along >= (stored.stops[nears] - stored.starts[nears]) * has_out
        sources, spent = rows.fars[is_in], self.kept("sought", lambda: [0])
        spent[0] += int((stored.stops[sources] - stored.starts[sources]).sum())
        if spent[0] > stored.size:
            return arrays.take(self._all_edges(view), places)
        holder, found = view if has_out else stored, np.empty_like(sources)
        joins.stored_places(
            stored.offsets, holder.starts, holder.targets, sources, nears[is_in], found
        )
        edges = (stored.starts[nears] + along).astype(np.uint32)
        edges[is_in] = found
        return edges


def kept_entries(rows: Csr, flags: Array) -> Csr:
    """Of rows that lie end to end. Not collective."""
    before = arrays.starts_of(flags)
    edges = None if rows.edges is None else arrays.compress(rows.edges, flags)
    return Csr(before[rows.starts], before[rows.stops], arrays.compress(rows.fars, flags), edges)


def _at(column: Any, at: Any) -> Any:
    if isinstance(at, slice):
        return column[at]
    return values.take(column, at) if isinstance(column, pl.Series) else arrays.take(column, at)


def _plain(column: pl.Series) -> pl.Series:
    return column.cast(pl.String) if isinstance(column.dtype, pl.Categorical | pl.Enum) else column


def _have(column: pl.Series, labels: tuple[str, ...]) -> Array:
    """A list in the column stands for several labels."""
    if column.dtype == pl.List:
        lengths, inner = values.items(column)
        return arrays.count(values.owners_of(lengths)[_have(inner, labels)], len(column)) > 0
    column = column if column.dtype in (pl.Categorical, pl.String) else column.cast(pl.String)
    found = np.zeros(len(column), bool)
    for label in labels:
        found |= column.eq_missing(pl.Series([label])).to_numpy()
    return found
