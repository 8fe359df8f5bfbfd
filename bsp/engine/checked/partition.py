"""This rank's part of the graph, its views, and the ways to other ranks."""

import itertools
import pickle
from typing import Any

import numpy as np
import polars as pl

from bsp.engine.checked import calls
from bsp.engine.checked.calls import Front, call
from bsp.errors import InputError, unknown
from bsp.graph.data import Direction, GraphData
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Array, Locals
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.plan import Plan
from bsp.partition.exchange.shuffle import Route
from bsp.partition.runtime.comm import Comm, as_number
from bsp.tables import columns
from bsp.tables.columns import Column

DIRECTIONS = ("out", "in", "both")


class CheckedComm(Front):
    inner: Comm

    def total(self, n: float) -> float:
        with call(self.inner, "comm.total"):
            _number("n", n)
        return self.inner.total(n)

    def gather_numbers(self, *xs: float) -> list[list[float]]:
        """As objects, since a float64 would round a key."""
        with call(self.inner, "comm.gather_numbers") as alike:
            alike["the count of numbers"] = len(xs)
            mine = [_number(f"argument {place}", x) for place, x in enumerate(xs, 1)]
        return [list(every) for every in zip(*self.inner.gather(mine), strict=True)]

    def gather(self, item: object) -> list[Any]:
        with call(self.inner, "comm.gather"):
            if self.inner.size == 1:
                return [item]
            try:
                packed = pickle.dumps(item)
            except Exception as error:
                raise InputError(f"the object cannot be pickled: {error}") from None
        return [pickle.loads(theirs) for theirs in self.inner.gather_large(packed)]


def _number(name: str, given: object) -> float:
    if (number := as_number(given)) is None:
        raise InputError(f"{name} must be a number, not {calls.shown(given)}")
    return number


class CheckedPlan(Front):
    inner: Plan

    def __init__(self, plan: Plan, direction: str) -> None:
        super().__init__(plan)
        self.comm, self._direction = CheckedComm(plan.comm), direction

    def reduce(self, values: Array, combiner: Combiner) -> None:
        with call(self.inner.comm, "plan.reduce") as alike:
            values = calls.changed_array("values", values, self.slots, "slot")
            calls.combined_type("values", values.dtype)
            alike |= self._facts("values", values) | {"combiner": calls.combiner_of(combiner).name}
        self.inner.reduce(values, combiner)

    def to_owners(self, slots: Locals, values: Array | None = None) -> tuple[Locals, Array]:
        with call(self.inner.comm, "plan.to_owners") as alike:
            slots = calls.local_numbers("slots", slots, self.slots, "slots")
            if values is not None:
                values = calls.array("values", values, self.slots, "slot")
            alike |= self._facts("values", values)
        return self.inner.to_owners(slots, values)

    def broadcast(self, values: Array, changed: Locals | None = None) -> None:
        with call(self.inner.comm, "plan.broadcast") as alike:
            values = calls.changed_array("values", values, self.slots, "slot")
            if changed is not None:
                changed = calls.local_numbers("changed", changed, self.vertices, "own vertices")
            alike |= self._facts("values", values) | {"whether changed is None": changed is None}
        self.inner.broadcast(values, changed)

    def extended(self, own_values: Array) -> Array:
        with call(self.inner.comm, "plan.extended") as alike:
            own_values = calls.array("own_values", own_values, self.vertices, "own vertex")
            alike |= self._facts("own_values", own_values)
        return self.inner.extended(own_values)

    def _facts(self, name: str, values: Array | None) -> dict[str, object]:
        dtype = None if values is None else values.dtype
        return {"the plan's view": self._direction, f"the dtype of {name}": dtype}


class CheckedView(Front):
    inner: View

    def __init__(self, view: View, direction: str, stored_edges: int) -> None:
        super().__init__(view)
        self.direction, self.plan = direction, CheckedPlan(view.plan, direction)
        self._stored_edges = stored_edges

    def arrange(self, array: Array) -> Array:
        each = "row of graph.edge_column"
        with call(self.inner.plan.comm, "view.arrange") as alike:
            array = calls.array("array", array, self._stored_edges, each)
            if array.itemsize not in (1, 2, 4, 8):
                raise InputError(f"array must hold numbers of up to 8 bytes, not {array.dtype}")
            alike |= {"the view": self.direction, "the dtype of array": array.dtype}
        return self.inner.arrange(array)


class CheckedRoute(Front):
    inner: Route

    def __init__(self, route: Route, number: int) -> None:
        super().__init__(route)
        self._number = number

    def send(self, array: Array) -> Array:
        with call(self.inner.comm, "route.send") as alike:
            array = calls.array("array", array, len(self.ranks), "key of the route", objects=True)
            alike |= {"the route": f"number {self._number}", "the dtype of array": array.dtype}
        return self.inner.send(array)

    def reply(self, answers: Array) -> Array:
        with call(self.inner.comm, "route.reply") as alike:
            answers = calls.array("answers", answers, int(self.incoming.sum()), "key that arrived")
            alike |= {"the route": f"number {self._number}", "the dtype of answers": answers.dtype}
        return self.inner.reply(answers)


class CheckedGraph(Front):
    """Where a call needs no other rank, one rank may still make it alone."""

    inner: GraphData

    def __init__(self, graph: GraphData) -> None:
        super().__init__(graph)
        self.comm, self._routes = CheckedComm(graph.comm), itertools.count(1)
        self._views: dict[str, CheckedView] = {}

    def view(self, direction: Direction = "out") -> CheckedView:
        graph, is_known = self.inner, isinstance(direction, str) and direction in DIRECTIONS
        name = direction if graph.schema.directed else "both"
        if not is_known or name not in ("out", *self._views):
            with call(graph.comm, "graph.view") as alike:
                if not is_known:
                    raise unknown("direction", direction, DIRECTIONS)
                alike["direction"] = name
        if name not in self._views:
            self._views[name] = CheckedView(graph.view(name), name, graph.stored.size)
        return self._views[name]

    def holds(self, array: object) -> bool:
        """Whether to change this would change the graph's keys, or a view's degrees."""
        degrees = (vars(view.inner).get("degrees") for view in self._views.values())
        ours = [x for x in (self.inner.keys, *degrees) if x is not None]
        return isinstance(array, np.ndarray) and any(np.may_share_memory(array, x) for x in ours)

    def route(self, keys: Array) -> CheckedRoute:
        with call(self.inner.comm, "graph.route"):
            keys = calls.integers("keys", keys, -(2**63), 2**63 - 1, "an int64")
        return CheckedRoute(self.inner.route(keys.astype(np.int64, copy=False)), next(self._routes))

    def vertex_column(self, name: Column) -> pl.Series:
        graph = self.inner
        is_id = columns.find(name, graph.schema.vertex_columns, "vertex column") == "id"
        if is_id and graph.ids.names is not None:
            with call(graph.comm, "graph.vertex_column('id')"):
                pass
        return graph.vertex_column(name)
