"""Checking a primitive's arguments, by one rule for each:

    class Votes(Primitive):
        @checked(weights=optional(per_edge(np.float64)))
        def __init__(self, view, weights=None): ...

        @checked(labels=per_slot(np.int64), frontier=optional(own_vertices))
        def count(self, labels, frontier): ...

A user's program sees its graph and views through a `Front`. A primitive that is made from one
applies the rules, and then makes sure that all ranks are in the same call with like arguments.
A built-in passes the bare view or graph, and pays for neither.
"""

import functools
import inspect
from collections.abc import Callable
from enum import Enum
from numbers import Integral
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from bsp.engine.checked import calls
from bsp.errors import InputError, require
from bsp.graph.data import GraphData
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Array, Locals
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.plan import Plan

F = TypeVar("F", bound=Callable[..., Any])
# Takes the primitive, and an argument's name and value. Returns what the method is to get.
Rule = Callable[[Any, str, Any], Any]


class Primitive:
    """Its `__init__` is `checked`, and takes a view or a graph first. That sets `plan`."""

    plan: Plan  # of the view, or of the graph's stored edges
    _source: Any
    _takes_partial_rows = False  # of split hubs
    _facts: dict[str, object] | None = None  # how it was made, if it checks


def checked(**rules: Rule) -> Callable[[F], F]:
    """For a collective method. It gets each named argument as that argument's rule returns it."""

    def decorate(method: F) -> F:
        signature, is_init = inspect.signature(method), method.__name__ == "__init__"

        @functools.wraps(method)
        def run(self: Primitive, *args: Any, **kwargs: Any) -> Any:
            if self._facts is None and not is_init:
                return method(self, *args, **kwargs)
            bound = signature.bind(self, *args, **kwargs)
            bound.apply_defaults()
            given, title = bound.arguments, type(self).__name__
            if is_init:
                first = [*given][1]
                given[first] = _attach(self, first, given[first])
            if self._facts is not None:
                title += f".{method.__name__}" * (not is_init)
                with calls.call(self.plan.comm, title) as alike:
                    alike |= self._facts
                    for name, rule in rules.items():
                        given[name] = rule(self, name, given[name])
                        alike[name] = _outline(given[name])
                self._facts = alike if is_init else self._facts
            return method(*bound.args, **bound.kwargs)

        return cast(F, run)

    return decorate


def _attach(primitive: Primitive, name: str, given: Any) -> Any:
    primitive._source = bare = calls.inner(given)
    is_graph = isinstance(bare, GraphData)
    if not (is_graph if name == "graph" else hasattr(bare, "targets")):
        origin = (
            "be the program's self.graph, not"
            if name == "graph"
            else "come from graph.view, not be"
        )
        raise InputError(f"{type(primitive).__name__}: {name} must {origin} {calls.shown(given)}")
    view = bare.stored if is_graph else bare
    assert primitive._takes_partial_rows or not view.hubs
    primitive.plan = view.plan
    if bare is not given:
        primitive._facts = {"the view": getattr(given, "direction", None)}
    return bare


def _outline(argument: object) -> object:
    """What of it must be the same on all ranks."""
    if isinstance(argument, np.ndarray):
        rows = f" in rows of {argument.shape[1]}" if argument.ndim > 1 else ""
        return f"an array of {argument.dtype}{rows}"
    if isinstance(argument, View):
        return "a view"
    if isinstance(argument, GraphData):
        return f"a graph of {argument.num_vertices:,} vertices"
    return argument.name if isinstance(argument, Enum) else argument


def optional(rule: Rule) -> Rule:
    return lambda self, name, given: None if given is None else rule(self, name, given)


def _per(each: str, count: Callable[[Any], int]) -> Callable[..., Rule]:
    def make(dtype: DTypeLike | None = None, *, changed: bool = False) -> Rule:
        """An array. One that is only read is converted to `dtype`, if that keeps its kind."""

        def rule(self: Any, name: str, given: Any) -> Array:
            items = (calls.changed_array if changed else calls.array)(
                name, given, count(self), each
            )
            if dtype is None:
                return items
            if not np.can_cast(items.dtype, dtype, "no" if changed else "same_kind"):
                raise InputError(f"{name} must be {np.dtype(dtype)}, not {items.dtype}")
            return items.astype(dtype, copy=False)

        return rule

    return make


per_vertex = _per("own vertex", lambda self: self.plan.vertices)
per_slot = _per("slot", lambda self: self.plan.slots)
per_edge = _per("edge of the view", lambda self: len(self._source.targets))


def own_vertices(self: Primitive, name: str, given: Any) -> Locals:
    """A list of them, in any integer type. It may repeat one."""
    return calls.local_numbers(name, given, self.plan.vertices, "own vertices")


def one_of(*choices: object) -> Rule:
    def rule(_: Primitive, name: str, given: Any) -> Any:
        if not any(isinstance(given, type(x)) and given == x for x in choices):
            listed = " or ".join(map(repr, choices))
            raise InputError(f"{name} must be {listed}, not {calls.shown(given)}")
        return given

    return rule


flag = one_of(True, False)


def combiner(_: Primitive, name: str, given: Any) -> Combiner:
    return calls.combiner_of(given)


def positive(_: Primitive, name: str, given: Any) -> int:
    require(isinstance(given, Integral) and int(given) > 0, name, "a whole number from 1 up", given)
    return int(given)
