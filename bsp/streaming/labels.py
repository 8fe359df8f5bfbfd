"""Label propagation on a live graph: the ends of the changed edges vote again."""

from typing import Any

import numpy as np
import polars as pl

from bsp.algorithms.label_propagation import LabelPropagation
from bsp.engine.state import State
from bsp.kernels.primitives import arrays, votes
from bsp.kernels.types import Array, Locals
from bsp.partition.exchange.shuffle import Route
from bsp.streaming.follower import Changes, InPlace
from bsp.streaming.graph import LiveGraph
from bsp.streaming.rows import Rows
from bsp.streaming.slots import padded
from bsp.tables.ids import TOP_BIT


class _Neighbourly:
    """A view whose plan can also broadcast: a vertex's slots are where its neighbours are."""

    def __init__(self, view: Rows) -> None:
        self._view, self._slots, self.plan = view, view.plan, self

    def __getattr__(self, name: str) -> Any:
        return getattr(self._view if hasattr(self._view, name) else self._slots, name)

    def extended(self, values: Array) -> Array:
        self.broadcast(values := padded(values, self._slots.slots))
        return values

    def broadcast(self, values: Array, changed: Locals | None = None) -> None:
        plan = self._slots
        if changed is None:
            values[plan.remote_slots] = plan.fetch(plan.remote_slots, values)
            return
        arcs = self._view.arcs(*self._view.entries(changed))
        is_remote = arcs.fars >= plan.vertices
        pairs = arcs.nears[is_remote].astype(np.int64) << 32 | plan.homes[arcs.fars[is_remote]]
        pairs = arrays.numbered(pairs)[0].keys()
        route, senders = Route(plan.comm, pairs.astype(np.uint32)), pairs >> 32
        values[plan.find(route.send(plan.keys[senders]))] = route.send(values[senders])


class Labels(InPlace):
    name, directions = "label-propagation", ("both",)

    def __init__(
        self, *, seed: int = 0, max_iterations: int = 1000, weight: bool | str | None = None
    ) -> None:
        self.seed, self.max_iterations, self.weight = seed, max_iterations, weight

    def attach(self, graph: LiveGraph) -> None:
        super().attach(graph)
        self._labels, self._known, self._awake = np.empty(0, np.uint64), 0, np.empty(0, np.uint32)
        self._program = LabelPropagation(None, None, self.seed)

    def wake(self, changes: Changes) -> int:
        graph, program, view = self.graph, self._program, self.graph.view("both")
        labels = padded(self._labels[: self._known], graph.plan.vertices)
        new = slice(self._known, graph.plan.own)
        labels[new], self._known = graph.keys[new].view(np.uint64) ^ TOP_BIT, graph.plan.own
        awake = np.zeros(len(labels), np.uint8)
        awake[changes[graph.name_of("both")].touched] = awake[self._awake] = 1
        graph.num_vertices = self.comm.total(graph.plan.own)  # until they are counted
        program.graph, program.view = graph, _Neighbourly(view)  # type: ignore[assignment]
        program.weights = view.columns["weight"] if self.weighted else None
        program.scratch = votes.scratch_for(int(view.degrees.max()))
        program.everyone = arrays.positions(graph.plan.own)
        program.start(State({"label": labels, "awake": awake}))
        self._labels, self._awake = program.labels, program.awake
        return self.comm.total(len(self._awake))

    def step(self, superstep: int) -> int:
        active = self._program.step(superstep)
        self._awake = self._program.awake
        return active

    def columns(self) -> list[pl.Series]:
        keys = (self._labels[self.graph.living] ^ TOP_BIT).view(np.int64)
        return [self.graph.ids_of(pl.Series("label", keys))]
