"""A `Vertex` class on a live graph. Vertices keep their values, and the changed ones wake.

The class runs on a copy of the snapshot in the form of batch runs, which is built each time.
"""

from typing import Any

import numpy as np
import polars as pl

from bsp.engine import loop
from bsp.engine.incremental import Incremental
from bsp.engine.program import Output
from bsp.engine.state import State
from bsp.errors import InputError
from bsp.graph import weights
from bsp.graph.data import GraphData, Held
from bsp.graph.dynamic import Change
from bsp.kernels.primitives import arrays
from bsp.kernels.types import Array
from bsp.storage import store
from bsp.tables.columns import HIDDEN
from bsp.vertex import values
from bsp.vertex.base import Vertex
from bsp.vertex.declaration import Declaration
from bsp.vertex.declared_types import DeclaredType, Struct, Vector
from bsp.vertex.ids import Ids
from bsp.vertex.program import VertexProgram

CHANGED = f"{HIDDEN}changed"

Earlier = tuple[GraphData, Ids, Array]  # the last snapshot's graph, ids and values


class Warm(VertexProgram):
    earlier: Earlier | None = None

    def start(self, state: State) -> None:
        topology, graph = self.topology, self.graph
        self.frontier = topology.living()
        self._initialize(self.frontier, 0)
        if self.earlier:
            old, ids, held = self.earlier
            table = values.stored("value", held).to_frame()
            rows, known = old.rows_of(graph.vertex_column("id"), table)
            kept = values.restored(rows["value"].filter(known), held.dtype)
            if ids.flavor == "string" and not held.dtype.hasobject:
                _translate(kept, self.declaration.value, ids, self.ids)
            topology.columns["value"][known] = kept
            topology.columns["_awake"][:] = graph.vertex_properties[CHANGED].to_numpy() | ~known
            self.frontier = arrays.where(topology.columns["_awake"])
        self._open(0)


def _translate(array: Array, kind: DeclaredType | None, old: Ids, new: Ids) -> None:
    """The keys of string ids differ from one snapshot to the next."""
    if isinstance(kind, Struct):
        for name, inner in kind.fields:
            _translate(array[name], inner, old, new)
    elif isinstance(kind, Vector):
        _translate(array["items"], kind.item, old, new)
    elif kind and kind.is_id:
        array[...] = new.to_keys(old.to_series(array.flatten()).to_list()).reshape(array.shape)


class Followed(Incremental):
    """Its values go by id, so they outlive a graph that is built anew."""

    def __init__(
        self,
        program: type[Vertex],
        /,
        *,
        weight: bool | str | None = None,
        max_iterations: int | None = None,
        interpret: bool = False,
        **parameters: Any,
    ) -> None:
        if hasattr(program, "max_iterations") and max_iterations is not None:
            parameters["max_iterations"], max_iterations = max_iterations, None
        self.declaration, self.interpret = Declaration(program, parameters), interpret
        self.name, self.weight, self.max_iterations = self.declaration.name, weight, max_iterations
        self.weighs_by_default = self.declaration.has_weights
        self._earlier: Earlier | None = None
        if self.declaration.mutates:
            raise InputError(f"{self.name} changes the graph, which in a stream only the feeds do")

    def prepare(self, graph: Any) -> None:
        self.weighted = weights.choose(graph, self.weight, self.weighs_by_default)
        if self.weighted:
            graph.weights("out")

    def _ids(self, slots: Array) -> pl.Series:
        return self.graph.ids.to_ids(pl.Series(self.graph.view_keys("out")[slots]))

    def step(self, superstep: int) -> int:
        return 0

    def follow(self, change: Change) -> int:
        graph: Any = self.graph
        added, removed, _ = change.of("out")
        is_changed, living = np.zeros(graph.plan.vertices, bool), graph.living()
        is_changed[graph.plan.deliver(np.concatenate([*added[:2], *removed[:2]]))[0]] = True
        vertices = pl.DataFrame({"id": self._ids(living), CHANGED: is_changed[living]})
        arcs = graph.view("out").arcs(living)
        edges = pl.DataFrame({"source": self._ids(arcs.nears), "target": self._ids(arcs.fars)})
        edges = edges.with_columns(weight=arcs.weights * graph.scale)
        edges = edges if graph.schema.directed else edges.filter(edges["source"] <= edges["target"])
        data = store.as_graph(graph.comm, graph.settings, edges, vertices)
        program = Warm(self.declaration, "weight" if self.weighted else False, self.interpret)
        program.earlier = self._earlier
        self._result = loop.run(program, Held(data), loop.Limits(None, self.max_iterations))
        self._earlier = program.graph, program.ids, program.topology.columns["value"]
        vars(program.runner).clear()  # it is in cycles, so its mail would wait for the collector
        return 0

    def output(self) -> Output:
        table, ids = self._result.as_vertices(), self._ids(arrays.positions(len(self.graph.keys)))
        return Output(list(table.rows_of(ids, table.vertex_properties)[0]))
