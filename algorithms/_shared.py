"""Views and small collective steps that several algorithms use."""

import functools
import inspect
from collections.abc import Callable, Collection
from numbers import Integral
from typing import Any, ParamSpec, TypeVar

import numpy as np
import polars as pl

from bsp.coordinator.job import JobOptions
from bsp.errors import InputError, unknown
from bsp.graph.data import Direction, GraphData, data_of
from bsp.kernels.primitives import arrays, messages, wedges
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Array, Flags, Floats, Keys, Locals
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.shuffle import Route, gathered
from bsp.partition.runtime.comm import Comm
from bsp.tables.grouping import Groups

P = ParamSpec("P")
R = TypeVar("R")
# With the first parameter of a pair, the second would have no effect.
RIVALS = [
    ("iterations", "max_iterations"),
    *(("source", name) for name in ("k", "personalization", "samples", "seed")),
]


def refuse_rivals(given: Collection[str], spelled: Callable[[str], str] = str) -> None:
    for first, second in RIVALS:
        if first in given and second in given:
            raise InputError(f"give {spelled(first)} or {spelled(second)}, not both")


def built_in(algorithm: Callable[P, R]) -> Callable[P, R]:
    """Check the parameters' names, and fill in those left out from a Graphalytics .properties file.

    With a tolerance, `iterations` is an upper limit. On a lazy graph, only note the call.
    """
    signature = inspect.signature(algorithm)
    known = [*(x for x in signature.parameters if x != "job"), *JobOptions.__annotations__]

    @functools.wraps(algorithm)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        given = signature.bind_partial(*args, **kwargs).arguments
        if defer := getattr(type(given.get("graph")), "_deferring", None):
            return defer(call, *args, **kwargs)  # type: ignore[no-any-return]
        graph = data_of(given.get("graph"), algorithm.__name__)
        for name in kwargs:
            if name not in known:
                raise unknown(f"parameter of {algorithm.__name__} called", name, known)
        given = {name: value for name, value in given.items() if value is not None}
        refuse_rivals(given)
        seed = given.get("seed", 0)
        require(isinstance(seed, Integral), "seed", "a whole number", seed)
        if {"iterations", "tolerance"} <= given.keys():
            kwargs["max_iterations"] = kwargs.pop("iterations")
        defaults = graph.schema.defaults.get(algorithm.__name__, {})
        has_weight = graph.schema.weight is not None
        has_end = given.keys() & {"tolerance", "max_iterations"}
        for name, value in defaults.items():
            is_overruled = has_end if name == "iterations" else name == "weight" and has_weight
            if name not in given and not is_overruled:
                kwargs[name] = value
        needs_source = getattr(signature.parameters.get("source"), "default", 0) is signature.empty
        if needs_source and "source" not in given | kwargs:
            raise InputError(f"{algorithm.__name__.replace('_', '-')} needs --source")
        return algorithm(*args, **kwargs)

    return call


def require(holds: bool, name: str, wanted: str, value: Any) -> None:
    if not holds:
        raise InputError(f"{name} must be {wanted}, not {value!r}")


def simple_view(graph: GraphData, direction: Direction) -> tuple[View, Flags | None]:
    """The view without loops and parallel edges. For both directions of a directed graph, also
    flags for the edges that run both ways."""
    direction = direction if graph.schema.directed else "both"

    def build() -> tuple[View, Flags | None]:
        view, has_ways = graph.view(direction), graph.schema.directed and direction == "both"
        out_degrees = graph.stored.degrees if has_ways else None
        offsets, targets, mutual = wedges.simplify(
            view.offsets, view.targets, view.plan.slots, out_degrees
        )
        is_same = not graph.comm.total(len(targets) < len(view.targets))
        return view if is_same else View(offsets, targets, view.plan), mutual

    return graph.indexed(("simple view", direction), build)


def sums_by_source(view: View, values: Floats | None) -> Floats:
    """Each own vertex's total of a value on its edges; with None, its degree. Not collective."""
    if values is None:
        return view.degrees.astype(np.float64)
    totals = np.zeros(view.plan.vertices)
    messages.combine(values, view.sources(), Combiner.SUM, totals)
    return totals


def folded(values: Array, groups: Locals, size: int, combiner: Combiner) -> Array:
    """Each group's values, combined. Not collective."""
    result = np.full(size, combiner.identity(values.dtype), values.dtype)
    messages.combine(values, groups, combiner, result)
    return result


def least_of_each(comm: Comm, tokens: Keys, values: pl.Series) -> pl.Series:
    """For each row, the least value among all ranks' rows that hold the same token."""
    numbering, groups = arrays.numbered(tokens)
    route = Route.by_hash(comm, numbering.keys())
    asked = Groups.by_keys(route.send(numbering.keys()))
    least = route.send_table(Groups(groups, len(numbering)).fold(values, Combiner.MIN).to_frame())
    least = gathered(asked.fold(least.to_series(), Combiner.MIN), asked.of_row).to_frame()
    return gathered(route.reply_table(least).to_series(), groups)


def smallest_members(graph: GraphData, tokens: Keys) -> Keys:
    """For each own vertex, the smallest key among all vertices that hold the same token."""
    return least_of_each(graph.comm, tokens, pl.Series(graph.keys)).to_numpy(writable=True)


def flags_of(vertices: Locals, size: int) -> Array:
    """Not collective."""
    flags = np.zeros(size, bool)
    arrays.fill(flags, vertices, True)
    return flags
