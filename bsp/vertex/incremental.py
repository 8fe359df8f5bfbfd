"""A `Vertex` class on a stream's graph, in place. Every method is collective.

Vertices keep their values. Each snapshot starts at superstep 0, with the new vertices and the ends
of the changed edges awake, and with fresh aggregates and edge values.
"""

import copy
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bsp.engine.incremental import Incremental
from bsp.engine.program import Output
from bsp.errors import InputError
from bsp.graph import weights
from bsp.graph.data import Direction, GraphData, Weight
from bsp.graph.dynamic import Change, DynamicGraph, DynamicView
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.ids import MISSING
from bsp.kernels.types import Array, Keys, Locals
from bsp.tables import columns
from bsp.vertex import lists, values
from bsp.vertex.declaration import Declaration
from bsp.vertex.program import VertexProgram
from bsp.vertex.topology import Dynamic, Storages, Topology, blank


class Earlier(NamedTuple):
    """What the vertices held at an earlier snapshot, on any ranks."""

    values: pl.DataFrame  # as `changed_values` gives them, with one row an id
    changed: pl.Series | None  # the ends of the edges that have changed since; None for all
    is_current: bool  # whether that snapshot is the present one


class Streamed(Dynamic):
    """The stream's views, with columns of the class's own, which are filled as vertices wake.

    `active` lists the vertices that have woken in this snapshot.
    """

    views: dict[str, DynamicView]  # type: ignore[assignment]

    def __init__(
        self, graph: DynamicGraph, weight: str | None, declaration: Declaration, storage: Storages
    ) -> None:
        super().__init__(graph, weight, declaration, storage)
        self.views = {direction: graph.view(direction) for direction in _directions(declaration)}
        if declaration.program.simple_undirected:
            graph.derived.append(simple := DynamicView(graph.plan, {"weight": np.zeros(0)}))
            self.views = {"out": simple}
        if declaration.program.simple_undirected or not graph.schema.directed:
            self.views["in"] = self.views["out"]
        for name, column in declaration.vertex_properties.items():
            columns.find(column, ["id"], "vertex column")
            self.columns[name] = self.visible(pl.Series(dtype=graph.ids.dtype))
        for column in declaration.edge_properties.values():
            graph.edge_column(column)
        self.columns["_awake"][:], self.active = False, [arrays.positions(0)]
        self.columns["_is_active"] = self.columns["_awake"].copy()
        self.bind()

    def _shown(self, direction: Direction) -> dict[str, Array]:
        if not self.declaration.lists_edges:
            return {}
        size = len(self.views[direction].targets)
        names = [*self.declaration.edge_properties, *(["weight"] if self.weight else [])]
        shown = {name: np.zeros(size) for name in names}
        if direction == "out" and self.edge_storage is not None:
            shown["value"] = blank(np.zeros(size, np.int64), self.edge_storage)
        return shown

    def follow(self, change: Change) -> None:
        graph, declaration = self.graph, self.declaration
        touched = {x: change.of(x).touched for x in _directions(declaration)}
        if declaration.program.simple_undirected:
            self._simplify(touched["both"])
        elif declaration.lists_edges:
            for view, rows in {graph.view(x): rows for x, rows in touched.items()}.items():
                view.sort_by_keys(rows)
        self.bind()
        keys = arrays.take(self.keys, change.born)
        self.columns["value"][change.born] = blank(keys, self.value_storage)
        for name in declaration.vertex_properties:
            self.columns[name][change.born] = self.visible(graph.ids.to_ids(pl.Series(keys)))
        self.new_keys += [keys, *(arrays.take(self.keys, change.of(x).added.fars) for x in touched)]

    def _simplify(self, rows: Locals) -> None:
        """Write these rows anew without loops, and with the lightest of parallel edges."""
        both, simple = self.graph.view("both"), self.views["out"]
        both.sort_by_keys(rows)
        nears, fars, lengths = both.arcs(rows)
        stays = nears != fars
        stays[1:] &= (nears[1:] != nears[:-1]) | (fars[1:] != fars[:-1])
        simple.clear(rows)
        simple.append(nears[stays], {"slot": fars[stays], "weight": lengths[stays]})
        self.graph.settle()

    def wake(self, vertices: Locals) -> None:
        """Not collective."""
        new = vertices[~arrays.take(self.columns["_is_active"], vertices)]
        arrays.fill(self.columns["_is_active"], new, True)
        self.active.append(new)
        for view, edges in {self.views[x]: edges for x, edges in self.edges.items()}.items():
            places = view.places(new) if len(edges.columns) > 1 else new[:0]
            for name, column in edges.columns.items():
                if name == "value" and self.edge_storage is not None:
                    arrays.put(
                        blank(self.far_keys(edges, places), self.edge_storage), places, column
                    )
                elif name != "_slot":
                    lengths = arrays.take(view.columns["weight"], places)
                    arrays.put(lengths * self.graph.scale, places, column, distinct=True)

    def rest(self) -> None:
        """Before the next snapshot. Not collective."""
        active, self.active = np.concatenate(self.active), [arrays.positions(0)]
        self.columns["_is_active"][active] = False


def _directions(declaration: Declaration) -> list[Direction]:
    if declaration.program.simple_undirected:
        return ["both"]
    return ["out", "in"] if declaration.looks_back else ["out"]


class IncrementalVertex(VertexProgram, Incremental):
    """It sorts the rows of the graph, so it follows a change after the built-in programs.

    On a new graph, its vertices go on from `earlier`, if the stream has set that.
    """

    graph: DynamicGraph
    topology: Streamed
    earlier: Earlier | None = None

    def __init__(
        self, declaration: Declaration, weight: Weight, interpret: bool, max_iterations: int | None
    ) -> None:
        super().__init__(declaration, weight, interpret)
        self.max_iterations, self.weighs_by_default = max_iterations, declaration.has_weights
        if declaration.mutates:
            raise InputError(f"{self.name} changes the graph, which in a stream only the feeds do")
        if declaration.vertex_kinds or declaration.edge_kinds:
            raise InputError(f"{self.name} gives a property a type, which it cannot in a stream")

    def prepare(self, graph: Any) -> None:
        """The rest waits for the first edges, among whose ids those in the code get their keys."""
        if graph.version:
            return
        self._is_built, self._weight = (
            False,
            weights.choose(graph, self.weight, self.weighs_by_default),
        )
        for direction in _directions(self.declaration):
            graph.view(direction)
        if self._weight or self.declaration.edge_properties:
            graph.weights("out")

    def _topology(self, graph: GraphData, storage: Storages) -> Topology:
        return Streamed(self.graph, self._weight, self.declaration, storage)

    def follow(self, change: Change) -> int:
        graph, earlier, self.earlier = self.graph, self.earlier, None
        if self._is_built:
            self._drop_unfinished()
        else:
            if graph.ids.names is not None and self.declaration.is_typed:
                graph.keys_for(pl.Series(self.declaration.strings(), dtype=pl.String))
            super().prepare(graph)
            self.compile()
            self._is_built = True
        topology, (added, removed, touched) = self.topology, change.of("out")
        topology.follow(change)
        self._died, born = change.died, change.born
        if earlier is not None:
            born = np.setdiff1d(born, self._adopt(earlier.values), assume_unique=True)
        if earlier is not None and earlier.changed is not None:
            ends = [self._locate(earlier.changed)[1]]
        else:
            slots = np.concatenate([added.fars, removed.fars])
            ends = [touched, slots[slots < topology.count], graph.plan.to_owners(slots)[0]]
        awake = graph.stored.distinct(born, *(some[some != MISSING] for some in ends))
        self.frontier = awake[arrays.take(graph.is_alive, awake)]
        topology.columns["_awake"][self.frontier] = True
        topology.wake(self.frontier)
        self.aggregates.values, self.failure.superstep = copy.deepcopy(self.aggregates.initial), 0
        self.master.phase = self.runners.first
        self._initialize(born, 0)
        return 0 if earlier is not None and earlier.is_current else self._open(0)

    def step(self, superstep: int) -> int:
        self.topology.wake(self.frontier)
        return super().step(superstep)

    def _drop_unfinished(self) -> None:
        """The mail and the awake vertices that a limit or the master has left."""
        self.runner.waiting(self.frontier, keep=False)
        self.runner.deliver()
        self._has_mail = False
        if self.responses is not None:
            self.responses.forget()
        self.topology.columns["_awake"][self.frontier] = False
        self.topology.rest()
        self.ids.forget_new_names()

    def output(self) -> Output:
        """With a row for each living vertex."""
        self.runner.check_parameters()
        self.failure.totals()
        return Output(self._columns(self.topology.living()))

    def _columns(self, vertices: Locals) -> list[pl.Series]:
        held, keys = (arrays.take(self.topology.columns[x], vertices) for x in ("value", "_key"))
        return values.result_columns(held, self.declaration.value, self.ids, keys)

    def changed_values(self, everything: bool) -> pl.DataFrame:
        """`id`, `_is_alive` and the values, of the vertices that this snapshot woke or lost."""
        topology = self.topology
        vertices = (
            topology.living() if everything else np.concatenate([*topology.active, self._died])
        )
        ids = self.graph.ids.to_ids(pl.Series("id", arrays.take(topology.keys, vertices)))
        lives = pl.Series("_is_alive", arrays.take(self.graph.is_alive, vertices))
        if self.declaration.is_typed:
            return pl.DataFrame([ids, lives, *self._columns(vertices)])
        return pl.DataFrame(
            [ids, lives, values.stored("value", topology.columns["value"][vertices])]
        )

    def _locate(self, ids: pl.Series, *items: Array) -> tuple[list[Array], Locals]:
        """The items on the ids' owners, and there each one's vertex or MISSING."""
        route = self.graph.route(keys := self.graph.ids.to_keys(ids)[0])
        arrived = [lists.sent(route, array, self.topology.heap) for array in items]
        return arrived, self.topology.locate(route.send(keys))

    def _adopt(self, table: pl.DataFrame) -> Locals:
        """Returns the vertices that got a value."""
        graph, kind, held = self.graph, self.declaration.value, table.drop("id", "_is_alive")

        def to_keys(ids: pl.Series) -> Keys:  # a value may name a vertex that has gone
            return ids.to_numpy() if graph.ids.names is None else graph.keys_for(ids)

        if kind is None:
            array = values.restored(held["value"], np.dtype(object))
        else:
            array = values.from_result_columns(held, kind, to_keys, self.topology.heap)
            array = array if self.is_compiled else values.objects(kind.unpack(array, self.ids))
        (array,), vertices = self._locate(table["id"], array)
        known = arrays.where(vertices != MISSING)
        self.topology.columns["value"][vertices[known]] = array[known]
        return vertices[known]
