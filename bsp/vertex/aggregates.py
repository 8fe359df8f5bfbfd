"""Aggregators, and the master that reads and sets them. Values here are plain."""

import copy
import math
from typing import Any

import numpy as np

from bsp.errors import unknown
from bsp.vertex.base import Vertex
from bsp.vertex.declaration import Declaration
from bsp.vertex.declared_types import Scalar, Vector
from bsp.vertex.ids import Ids
from bsp.vertex.members import HOOKS, RESERVED

NO_VALUE = "nothing was aggregated as {!r}; give that Aggregator an initial value"
NEUTRAL = {"sum": 0, "min": math.inf, "max": -math.inf, "any": False, "all": True}


class Aggregates:
    """`values` are what vertices read, with None for none. `added` is this rank's news."""

    def __init__(self, declaration: Declaration, ids: Ids) -> None:
        self.declared, self.ids, self.is_typed = declaration.aggregators, ids, declaration.is_typed
        self.initial = {name: self._initial(name) for name in self.declared}
        self.values = copy.deepcopy(self.initial)
        self.added: dict[str, Any] = {}

    def _initial(self, name: str) -> Any:
        aggregator, reduction = self.declared[name]
        if aggregator.initial is not None:
            return self.plain(name, aggregator.initial)
        kind, neutral = reduction.kind, NEUTRAL.get(reduction.name or "")
        item = kind.item if isinstance(kind, Vector) else kind
        if neutral is None or not isinstance(item, Scalar):
            return neutral
        if item.is_id:
            return None
        if item.dtype.kind != "f" and math.isinf(neutral):
            neutral = item.bounds[neutral > 0]
        return self.plain(name, np.full(getattr(kind, "shape", ()), neutral, object).tolist())

    def plain(self, name: str, value: Any) -> Any:
        if name not in self.declared:
            raise LookupError(str(unknown("aggregator", name, self.declared)))
        if kind := self.declared[name][1].kind:
            return kind.plain(value, self.ids)
        if isinstance(value, np.generic):
            return value.item()
        return value if isinstance(value, int | float | str) else copy.deepcopy(value)

    def live(self, name: str, plain: Any) -> Any:
        kind = self.declared[name][1].kind
        return kind.live(plain, self.ids) if kind and plain is not None else plain

    def add(self, name: str, value: Any) -> None:
        value = self.plain(name, value)
        self.added[name] = self._combined(name, self.added.get(name), value)

    def read(self, name: str) -> Any:
        if name not in self.declared:
            raise LookupError(str(unknown("aggregator", name, self.declared)))
        if (value := self.values[name]) is None and self.is_typed:
            raise ValueError(NO_VALUE.format(name))
        return self.live(name, value)

    def close(self, every_rank: list[dict[str, Any]]) -> None:
        """End a superstep, given what each rank added."""
        for name, (aggregator, reduction) in self.declared.items():
            value = self.values[name] if aggregator.persistent else self.initial[name]
            if reduction.kind is None:
                # A named one's neutral number would not combine with sets or strings.
                is_neutral = aggregator.initial is None and value == self.initial[name]
                has_news = any(name in added for added in every_rank)
                value = None if is_neutral and has_news else copy.deepcopy(value)
            for added in every_rank:
                if name in added:
                    value = self._combined(name, value, added[name])
            self.values[name] = value
        self.added = {}

    def _combined(self, name: str, a: Any, b: Any) -> Any:
        if a is None:
            return b
        reduction = self.declared[name][1]
        combined = reduction.function(self.live(name, a), self.live(name, b))
        return reduction.kind.plain(combined, self.ids) if reduction.kind else combined


class Master:
    """Calls the author's `master`, always interpreted, on an object that is no vertex."""

    def __init__(self, declaration: Declaration, aggregates: Aggregates) -> None:
        self.wakes = self.stops = False
        self.phase = next(iter(declaration.phases))

        def refuse(*_: Any) -> None:
            raise AttributeError(
                "master() is no vertex, and keeps no attributes: it has parameters, superstep, "
                "num_vertices, aggregated, set_aggregate, phase, set_phase, wake_all and stop"
            )

        def set_aggregate(_: Vertex, name: str, value: Any) -> None:
            aggregates.values[name] = aggregates.plain(name, value)

        def aggregated(_: Vertex, name: str) -> Any:
            return None if aggregates.values.get(name, 0) is None else aggregates.read(name)

        def set_phase(vertex: Vertex, phase: Any) -> None:
            names = [x for x in declaration.phases if phase in (x, getattr(vertex, x))]
            if not names:
                name = getattr(phase, "__name__", phase)
                raise LookupError(str(unknown("phase called", name, declaration.phases)))
            self.phase = names[0]

        own = {"set_phase": set_phase, "phase": property(lambda _: self.phase)}
        members: dict[str, Any] = dict.fromkeys(RESERVED - HOOKS, property(refuse))
        members |= {name: own.get(name, property(refuse)) for name in declaration.yielding}
        members |= {"__setattr__": refuse, "set_aggregate": set_aggregate, "aggregated": aggregated}
        members["wake_all"] = lambda _: setattr(self, "wakes", True)
        members["stop"] = lambda _: setattr(self, "stops", True)
        self._class: Any = type(declaration.name, (declaration.program,), members)

    def run(self, superstep: int, num_vertices: int) -> None:
        self.wakes = False
        self._class.superstep, self._class.num_vertices = superstep, num_vertices
        self._class().master()
