"""The vertices and edges that a program sees, as arrays."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Final, Literal

import numpy as np
import polars as pl

from bsp.engine.weights import edge_weights
from bsp.graph import derive, weights
from bsp.graph.data import Direction, GraphData, Weight
from bsp.graph.dynamic import DynamicGraph
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.ids import MISSING
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.partition.adjacency.dynamic import padded
from bsp.partition.adjacency.transpose import TransposedView
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.shuffle import Route, gathered
from bsp.partition.exchange.sorting import sort_order
from bsp.vertex import lists, properties
from bsp.vertex.converting import declared_property
from bsp.vertex.declaration import Declaration
from bsp.vertex.declared_types import DeclaredType, Records, Scalar, Struct, Vector
from bsp.vertex.ids import Ids
from bsp.vertex.lists import Heap
from bsp.vertex.values import objects

OBJECTS: Final = "objects"
SPARE_BYTES = 1 << 20  # of lists that are no longer in use, and are not worth a look
Storage = DeclaredType | Literal["objects"]
Storages = tuple[Storage, Storage | None]  # of the vertices' values, and of the edges'


@dataclass
class EdgeColumns:
    """Vertex v has the entries from starts[v] to stops[v] of each column, such as `_slot`."""

    starts: Offsets
    stops: Offsets
    columns: dict[str, Array]

    def entries(self, vertices: Locals) -> tuple[Offsets, Offsets]:
        """The vertices' entries one after another, and for each its vertex's place."""
        starts = self.starts[vertices]
        lengths = self.stops[vertices] - starts
        places = np.repeat(np.arange(len(vertices)), lengths)
        return np.arange(len(places)) + (starts - arrays.starts_of(lengths)[:-1])[places], places


def seen_graph(
    graph: GraphData, declaration: Declaration, weight: Weight
) -> tuple[GraphData, str | None]:
    """Collective. The graph that the class asks for, and its weight column."""
    name = weights.choose(graph, weight, guess=declaration.has_weights)
    if not declaration.program.simple_undirected:
        return graph, name
    return derive.simple_undirected(graph, name), name


class MissingVertex(Exception):
    """On every rank: the keys of a vertex and of one that does not exist, and what it did to {}."""


def blank(keys: Keys, storage: Storage) -> Array:
    """Values that are not yet set: None, or zero with these keys for ids."""
    if isinstance(storage, str):
        return np.empty(len(keys), object)
    array = np.zeros(len(keys), storage.dtype)
    if isinstance(storage, Struct):
        for name, kind in storage.fields:
            array[name] = blank(keys, kind)
    elif isinstance(storage, Vector | Records):
        array["items"].T[...] = blank(keys, storage.item)
    elif isinstance(storage, Scalar) and storage.is_id:
        array[:] = keys
    return array


class Topology:
    """`columns` have an entry for each of the `count` own vertices, some of which may be spare.

    `_key` goes on with the remote slots. `heap` holds the lists in values, and `property_heap`
    those in properties.
    """

    views: dict[str, View]
    edges: dict[str, EdgeColumns]
    new_keys: list[Keys]  # that slots gained since the last barrier
    has_edge_values = False  # whether an untyped class has used any
    version = 0  # rises whenever an array is replaced

    def __init__(
        self, graph: GraphData, weight: str | None, declaration: Declaration, storage: Storages
    ) -> None:
        self.graph, self.declaration, self.comm = graph, declaration, graph.comm
        self.weight, (self.value_storage, self.edge_storage) = weight, storage
        self.count, self.new_keys = len(graph.keys), []
        self.heap, self.property_heap, self._full_at = Heap(), Heap(), SPARE_BYTES
        self.columns: dict[str, Array] = {
            "value": blank(graph.keys, self.value_storage),
            "_awake": np.ones(self.count, np.bool_),
        }

    @property
    def num_vertices(self) -> int:
        return self.graph.num_vertices

    @property
    def keys(self) -> Keys:
        return self.columns["_key"]

    def living(self) -> Locals:
        return arrays.positions(self.count)

    def locate(self, keys: Keys) -> Locals:
        """Each key's own vertex, or MISSING."""
        return self.graph.local_numbers(keys)

    def resolve(self, keys: Keys, senders: Keys, doing: str) -> tuple[Route, Locals]:
        """Collective. The route to the keys' owners, and there each key's vertex.

        That is MISSING only for a class that drops what goes to missing vertices.
        """
        route = self.graph.route(keys)
        vertices = self._recipients(route.send(keys))
        missing = vertices == MISSING
        if self.declaration.missing == "error" and self.comm.total(bool(missing.any())):
            lost = np.flatnonzero(route.reply(missing))
            first = lost[np.lexsort((keys[lost], senders[lost]))[:1]]
            pairs = self.comm.gather_items(zip(senders[first], keys[first], strict=True))
            raise MissingVertex(*min(pairs), doing)
        return route, vertices

    def _recipients(self, keys: Keys) -> Locals:
        return self.locate(keys)

    def visible(self, column: pl.Series, kind: DeclaredType | None = None) -> Array:
        """Collective. A property as the program reads it, in a type that the class may give."""
        is_compiled, heap = self.value_storage != OBJECTS, self.property_heap
        if kind is not None:
            array = declared_property(self.graph, column, kind, heap)
            if is_compiled:
                return array
            column = kind.series(array, Ids(self.graph))
        if not self.declaration.is_typed:
            return objects(column.to_list())
        return properties.typed(self.comm, column, heap if is_compiled else None)

    def reclaim(self) -> None:
        """Between supersteps, move the lists that are in use to a new heap. That waits until as
        much has been written as it will read, so a superstep still costs by its frontier."""
        if self.heap.nbytes < self._full_at:
            return
        heap, columns = Heap(), [(self.columns["value"], slice(None))]
        if (column := self.edges["out"].columns.get("value")) is not None:
            columns.append((column, self._written_entries()))
        self._full_at = SPARE_BYTES
        for column, places in columns:
            if lists.has_lists(column.dtype):
                column[places] = lists.move(column[places], heap)
                self._full_at += column.nbytes
        self.heap, self._full_at = heap, self._full_at + 2 * heap.nbytes

    def _written_entries(self) -> Any:
        """Of the edges' values."""
        return slice(None)

    def edge_values(self) -> tuple[Keys, Keys, Array] | None:
        """Collective. Each out-edge's source, target and value, if edges have any."""
        edges = self.edges["out"]
        is_used = self.declaration.edge_value is not None or self.has_edge_values
        if self.edge_storage is None or not self.comm.total(is_used):
            return None
        entries, rows = edges.entries(arrays.positions(self.count))
        return self.keys[rows], self.far_keys(edges, entries), edges.columns["value"][entries]

    def far_keys(self, edges: EdgeColumns, entries: Any) -> Keys:
        return self.keys[edges.columns["_slot"][entries]]  # type: ignore[no-any-return]


class Dynamic(Topology, ABC):
    """On a graph that changes. After each change, `bind` follows its arrays."""

    graph: DynamicGraph
    _bound = -1

    @abstractmethod
    def _shown(self, direction: Direction) -> dict[str, Array]:
        """The columns of a view that the program sees, beside `_slot`."""

    def bind(self) -> None:
        if self._bound == self.graph.version:
            return
        self._bound, self.count = self.graph.version, len(self.graph.keys)
        self.version += 1
        self.columns.pop("_key", None)
        self.columns = {name: padded(column, self.count) for name, column in self.columns.items()}
        self.columns["_key"], self.edges = self.graph.plan.keys, {}
        for direction, view in self.views.items():
            if direction == "in" and view is self.views["out"]:
                self.edges["in"] = self.edges["out"]
            else:
                shown = {"_slot": view.targets} | self._shown(direction)  # type: ignore[arg-type]
                self.edges[direction] = EdgeColumns(view.starts, view.stops, shown)

    def living(self) -> Locals:
        return self.graph.living()


class Fixed(Topology):
    """A graph that the program does not change. Out- and in-edges share one plan of slots."""

    def __init__(
        self, graph: GraphData, weight: str | None, declaration: Declaration, storage: Storages
    ) -> None:
        super().__init__(graph, weight, declaration, storage)
        looks_back = declaration.looks_back and graph.schema.directed
        self.direction: Direction = "both" if looks_back else "out"
        self.whole = graph.view(self.direction)
        self.columns["_key"] = graph.view_keys(self.direction)
        self.new_keys.append(self.keys)

        wanted = declaration.edge_properties if declaration.lists_edges else {}
        shape = self.direction, declaration.lists_edges, declaration.has_weights and weight
        mode = declaration.is_typed, bool(wanted) and self.value_storage == OBJECTS
        key = "vertex edges", *shape, *mode, *wanted.items(), *declaration.edge_kinds.items()
        built, self._edge_heap = graph.cached(
            key, lambda: (self._build(wanted), self.property_heap)
        )
        self.property_heap = Heap()  # the graph keeps the first
        for name, column in declaration.vertex_properties.items():
            self.columns[name] = self.visible(
                graph.vertex_column(column), declaration.vertex_kinds.get(name)
            )
        self.views = {direction: view for direction, (view, _) in built.items()}
        self.edges = {
            direction: EdgeColumns(view.offsets[:-1], view.offsets[1:], dict(columns))
            for direction, (view, columns) in built.items()
        }
        if self.edge_storage is not None:
            out = self.edges["out"]
            out.columns["value"] = blank(self.far_keys(out, slice(None)), self.edge_storage)
        if not graph.schema.directed:
            self.views["in"], self.edges["in"] = self.views["out"], self.edges["out"]

    def _build(self, wanted: dict[str, str]) -> dict[str, tuple[View, dict[str, Array]]]:
        graph, whole = self.graph, self.whole
        table = pl.DataFrame({name: graph.edge_column(c) for name, c in wanted.items()})
        if wanted and isinstance(whole, TransposedView):
            table = whole.arrange_table(table)
        columns = table.to_dict()
        if self.declaration.has_weights and (name := self.weight):
            lengths = edge_weights(graph, name, self.direction, signed=True, narrow=True)
            columns = {"weight": pl.Series(lengths)} | columns
        parts = {"out": (whole, columns)}
        if self.direction == "both":  # each row holds its out-edges, then its in-edges
            out_stops = whole.offsets[:-1] + graph.stored.degrees
            is_out = np.arange(len(whole.targets)) < np.repeat(out_stops, whole.degrees)
            parts = {
                direction: (whole.masked(keep), {n: c.filter(keep) for n, c in columns.items()})
                for direction, keep in (("out", is_out), ("in", ~is_out))
            }
        return {direction: self._ordered(*part) for direction, part in parts.items()}

    def _ordered(self, view: View, columns: dict[str, pl.Series]) -> tuple[View, dict[str, Array]]:
        """Sort each row by what the program can see, so that it is alike on any ranks."""
        if self.declaration.lists_edges:
            ranks = view.slot_ranks(self.keys)
            if not columns:
                view = view.sorted_by(ranks)
                return view, {"_slot": view.targets}
            view, order, repeats = view.ordered_by(ranks)
            targets = view.targets
            if repeats:
                same = targets[1:] == targets[:-1]
                tied = np.flatnonzero(np.r_[same, False] | np.r_[False, same])
                runs = pl.Series(np.searchsorted(view.offsets, tied, "right"))
                by = [runs, pl.Series(ranks[targets[tied]])]
                order[tied] = order[tied][
                    sort_order(by + [c[order[tied]] for c in columns.values()])
                ]
            columns = {name: gathered(column, order) for name, column in columns.items()}
        kinds = self.declaration.edge_kinds
        seen = {
            n: c.to_numpy() if n == "weight" else self.visible(c, kinds.get(n))
            for n, c in columns.items()
        }
        return view, {"_slot": view.targets} | seen
