"""One rank's part of a property graph."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, NamedTuple, Protocol, TypeVar

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.ids import MISSING, Numbering
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.partition.adjacency.build import partition
from bsp.partition.adjacency.indexes import Indexes
from bsp.partition.adjacency.transpose import ROWS, TransposedView
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.shuffle import Route
from bsp.partition.runtime import memory
from bsp.partition.runtime.comm import Comm
from bsp.tables import columns
from bsp.tables.columns import HIDDEN, Column
from bsp.tables.ids import IdSpace

T = TypeVar("T")
Direction = Literal["out", "in", "both"]
Weight = Column | bool | None
Length = Annotated[Weight, "length"]  # a weight that is used without being asked for

# A hidden column: each row's file and line. Edges keep it where a weight might prove unusable.
ORIGIN = f"{HIDDEN}origin"
LINE_BITS = 40
DEGREES = "degrees"  # an index


@dataclass(frozen=True)
class Schema:
    """What is the same on every rank, and outlives a change of the edges."""

    directed: bool = True
    # The weight that the user named, or False for none. None leaves it to each algorithm.
    weight: str | Literal[False] | None = None
    # All columns in the order of the input, for users who give a position.
    edge_columns: tuple[str, ...] = ("source", "target")
    vertex_columns: tuple[str, ...] = ("id",)
    places: tuple[str, ...] = ()  # "a.csv, line" for each file that an ORIGIN refers to
    defaults: dict[str, dict[str, Any]] = field(default_factory=dict)  # arguments, by algorithm
    # What Gradoop's metadata said, to be written again: kind, label, column, then key and type.
    declared: dict[str, dict[str, dict[str, list[str]]]] = field(default_factory=dict)

    def place(self, origin: int) -> str:
        return f"{self.places[origin >> LINE_BITS]} {origin % (1 << LINE_BITS)}"

    def with_columns(self, vertices: Sequence[str], edges: Sequence[str]) -> "Schema":
        """With these columns. Those that it has keep their order."""

        def merged(old: tuple[str, ...], new: Sequence[str]) -> tuple[str, ...]:
            shown = [name for name in new if not name.startswith(HIDDEN)]
            return tuple(dict.fromkeys([*(name for name in old if name in shown), *shown]))

        return replace(
            self,
            vertex_columns=merged(self.vertex_columns, ["id", *vertices]),
            edge_columns=merged(self.edge_columns, ["source", "target", *edges]),
            weight=None if self.weight and self.weight not in edges else self.weight,
        )


@dataclass(frozen=True, eq=False)
class GraphData:
    """One rank's part of a graph, which a `bsp.Program` has as `self.graph`.

    Each edge is stored once, on the rank that owns its source. Vertex properties line up with
    `keys`, and edge properties with `stored.targets`. A table of no properties has no rows either.

    Attributes:
        keys: The key of each own vertex.
        num_vertices: The number of vertices in the whole graph.
        num_edges: The number of its edges.
        comm: The ranks. `comm.total(n)` adds a number up over all of them.
    """

    comm: Comm
    ids: IdSpace
    schema: Schema
    keys: Keys
    stored: View
    vertex_properties: pl.DataFrame
    edge_properties: pl.DataFrame
    num_vertices: int
    load_seconds: float = 0.0
    store_seconds: float = 0.0  # for its copy in a checkpoint folder
    head: pl.DataFrame = field(default_factory=pl.DataFrame)  # the graph's own properties: one row
    # Those that use no property, and those that use one of the edges', such as their weights.
    indexes: Indexes = field(default_factory=Indexes, repr=False)
    weight_indexes: Indexes = field(default_factory=Indexes, repr=False)
    _indexes: dict[Hashable, Any] = field(default_factory=dict, repr=False)
    _basis: tuple[object, ...] = field(default=(None,) * 4, repr=False)  # of all three
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        """A graph made by `replace` keeps the indexes that still hold for it."""
        own, (stored, keys, directed, properties) = vars(self), self._basis
        if stored is not self.stored or keys is not self.keys or directed != self.schema.directed:
            own.update(indexes=Indexes(), _indexes={})
            own["stored"], properties = self.stored.kept_in(self.indexes.under("out")), None
        if properties is not self.edge_properties:
            own["weight_indexes"] = Indexes()
        own["_basis"] = self.stored, self.keys, self.schema.directed, self.edge_properties

    @property
    def num_edges(self) -> int:
        return self.partial.stored.total_edges

    @property
    def partial(self) -> "GraphData":
        """The graph as it lies on the ranks, for code that can combine the partial rows of a split
        hub: see `View.hubs`. Its edges have their own order. Hand it on only through `guarded`.

        :meta private:
        """
        return self

    @property
    def whole(self) -> "GraphData":
        """Collective. The graph with each row on its owner. Split hubs are gathered once.

        :meta private:
        """
        return self.cached("whole", self._gathered) if self.stored.hubs else self

    def _gathered(self) -> "GraphData":
        graph: GraphData
        source, graph = self._indexes.get("whole", (None, self))
        if source is not self.edge_properties:
            size = 12 * self.stored.size + int(self.edge_properties.estimated_size())
            memory.require(self.comm, size, "gathering the hubs' edges")
            edges = [self.edge_keys(slot_keys=self.narrow_slot_keys())]
            found = partition(self.comm, self.ids.placement, edges, self.keys, gathers=True)
            graph = replace(self, stored=found[2], edge_properties=found[3])
            graph.indexes.get(DEGREES, lambda: [found[1]])
            self._indexes["whole"] = self.edge_properties, graph
        own = "ids", "schema", "vertex_properties", "head", "load_seconds", "store_seconds"
        return replace(graph, **{name: getattr(self, name) for name in own})

    def cached(self, name: Hashable, build: Callable[[], T]) -> T:
        """Something that is built once. Collective if `build` is."""
        return _once(self._cache, name, build)

    def indexed(self, name: Hashable, build: Callable[[], T]) -> T:
        """Like `cached`, for what uses no property, and so serves graphs with other properties."""
        return _once(self._indexes, name, build)

    def view(self, direction: Direction = "out") -> View:
        """Collective. The `"out"` edges, the `"in"` edges, or `"both"`.

        On an undirected graph every direction gives the same view.
        """
        name = direction if self.schema.directed else "both"
        return self.stored if name == "out" else self.indexed(name, lambda: self._transposed(name))

    def _transposed(self, name: Direction) -> View:
        indexes, is_both = self.indexes.under(name), name == "both"
        degrees = None
        if self.comm.size == 1 and not indexes.has(ROWS):
            degrees = self.degrees() if is_both else self.in_degrees()
        view = TransposedView(self.stored, is_both, not self.schema.directed, indexes, degrees)
        # Then the edges are held once. With properties, `arrange` would soon ask for them again.
        if degrees is not None and is_both and not self.edge_properties.width:
            self.stored.lend_targets(view)
        return view

    def slot_keys(self) -> Keys:
        """Collective. The key of each slot of the stored edges."""
        return self.stored.extended(self.keys)

    def narrow_slot_keys(self) -> Array:
        """Collective. The same in 32 bits, if all keys fit."""
        keys, (low, high) = self.slot_keys(), self.comm.bounds([self.keys])
        return parallel.cast(keys, np.int32) if low >= -(2**31) and high < 2**31 else keys

    def view_keys(self, direction: Direction) -> Keys:
        """Collective. The key of each slot of a view, kept for later jobs."""
        if self.comm.size == 1:
            return self.keys
        view = self.view(direction)
        return view.indexes.get("keys", lambda: [view.extended(self.keys)])[0]

    def owners(self, keys: Keys) -> Locals:
        """The rank of each key, whether or not it is a vertex's."""
        return self.ids.placement.owners(keys, self.comm.size)

    def route(self, keys: Keys) -> Route:
        """Collective. The way to the ranks that own these keys."""
        return Route(self.comm, self.owners(keys))

    def local_numbers(self, keys: Keys) -> Locals:
        """The local number of each key, or MISSING if it is not one of this rank's vertices."""
        numbering: Numbering = self.indexed("numbering", lambda: arrays.numbered(self.keys)[0])
        return numbering.find(keys)

    def fetch(self, keys: Keys, *values: Array) -> list[Array]:
        """Collective. For each array of own vertices' values, those of any vertices."""
        route = self.route(keys)
        asked = self.local_numbers(route.send(keys))
        return [route.reply(arrays.take(np.ascontiguousarray(own), asked)) for own in values]

    def rows_of(self, ids: pl.Series, table: pl.DataFrame) -> tuple[pl.DataFrame, Array]:
        """Collective. Given a row for each own vertex, those of any ids, with nulls for an id that
        no vertex has. Also flags for the ids that are known."""
        keys, is_key = self.ids.to_keys(ids)
        distinct, places = arrays.numbered(keys)
        route = self.route(distinct.keys())
        asked = self.local_numbers(route.send(distinct.keys()))
        known = is_key & arrays.take(route.reply(asked != MISSING), places)
        if table.width:
            table = route.reply_table(columns.padded(table, asked, asked != MISSING))
        return columns.padded(table, places, known), known

    def degrees(self) -> Offsets:
        """Collective. How many ends of edges each own vertex has. A loop has two."""

        def count() -> list[Offsets]:
            view = self.stored
            view.plan.reduce(counts := arrays.count(view.targets, view.plan.slots), Combiner.SUM)
            ends = parallel.elementwise(np.add, counts[: view.plan.vertices], view.degrees)
            return [view.of_vertices(ends)]

        return self.indexes.get(DEGREES, count)[0]

    def out_degrees(self) -> Offsets:
        """Collective. How many stored edges start at each own vertex."""
        return self.partial.stored.of_vertices(self.partial.stored.degrees)

    def in_degrees(self) -> Offsets:
        """Collective. How many stored edges end at each own vertex."""
        if self.partial.stored.hubs:
            return parallel.elementwise(np.subtract, self.degrees(), self.out_degrees())
        ends = self.degrees(), self.stored.starts, self.stored.stops
        return parallel.elementwise(lambda both, starts, stops: both + starts - stops, *ends)

    def vertex_column(self, column: Column) -> pl.Series:
        """Collective. A vertex property, or the ids."""
        name = columns.find(column, self.schema.vertex_columns, "vertex column")
        if name == "id":
            return self.ids.to_ids(pl.Series("id", self.keys))
        return self.vertex_properties[name]

    def edge_column(self, column: Column) -> pl.Series:
        """An edge property, with a row for each edge that this rank stores."""
        name = columns.find(column, self.schema.edge_columns, "edge column")
        if name in ("source", "target"):
            raise InputError(f"{column!r} is an end of the edges, not one of their properties")
        return self.edge_properties[name]

    def edge_keys(self, edges: slice = slice(None), slot_keys: Keys | None = None) -> pl.DataFrame:
        """The stored edges: `source` and `target` as keys, then the properties.

        Collective, unless `slot_keys` are given.
        """
        slot_keys = self.slot_keys() if slot_keys is None else slot_keys
        ends = map(pl.Series, ("source", "target"), self.stored.at_ends(slot_keys, edges))
        return pl.DataFrame([*ends, *self.edge_properties[edges]])

    def vertex_keys(self) -> pl.DataFrame:
        """The vertices: `id` as keys, then the properties."""
        return pl.DataFrame([pl.Series("id", self.keys), *self.vertex_properties])

    def changed(self, **fields: Any) -> "GraphData":
        """`replace`, for fields other than the edges. It leaves split hubs as they are."""
        return replace(self, **fields)

    def with_schema(self, **changes: Any) -> "GraphData":
        return self.changed(schema=replace(self.schema, **changes))

    def with_properties(
        self,
        vertices: pl.DataFrame | None = None,
        edges: pl.DataFrame | None = None,
        head: pl.DataFrame | None = None,
    ) -> "GraphData":
        """The same vertices and edges, which share their indexes, with other properties."""
        vertices = self.vertex_properties if vertices is None else vertices
        edges = self.edge_properties if edges is None else edges
        return replace(
            self,
            schema=self.schema.with_columns(vertices.columns, edges.columns),
            vertex_properties=vertices,
            edge_properties=edges,
            head=self.head if head is None else head,
        )


def _once(built: dict[Hashable, Any], name: Hashable, build: Callable[[], T]) -> T:
    if name not in built:
        built[name] = build()
    return built[name]  # type: ignore[no-any-return]


class GraphLike(Protocol):
    """What an algorithm takes: a `bsp.Graph`, or a lazy plan that ends in one."""

    @property
    def data(self) -> GraphData: ...


class Held(NamedTuple):
    """Stands in for it."""

    data: GraphData


def data_of(given: object, taker: str) -> GraphData:
    """Of a `bsp.Graph` that a user passed. Not collective."""
    if isinstance(data := getattr(given, "data", None), GraphData):
        return data
    kind = type(given)
    if kind.__module__.startswith("networkx"):
        raise InputError(f"{taker} takes a bsp.Graph; make one with bsp.from_networkx")
    raise InputError(f"{taker} takes a bsp.Graph, not {kind.__name__}")
