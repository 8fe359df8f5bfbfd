"""What every built-in algorithm does with its arguments."""

import functools
import inspect
from collections.abc import Callable, Collection
from numbers import Integral
from typing import ParamSpec, TypeVar

from bsp import names
from bsp.coordinator.job import JobOptions
from bsp.errors import InputError, brief, require, unknown
from bsp.graph.data import data_of
from bsp.words import option

P = ParamSpec("P")
R = TypeVar("R")
# With the first parameter of a pair, the second would have no effect.
RIVALS = [
    ("pairs", "top"),
    ("iterations", "max_iterations"),
    *(("source", name) for name in ("k", "personalization", "registers", "samples", "seed")),
]


def refuse_rivals(given: Collection[str]) -> None:
    for first, second in RIVALS:
        if first in given and second in given:
            raise InputError(f"give {option(first)} or {option(second)}, not both")


def unknown_parameter(job: str, name: str, known: Collection[str]) -> InputError:
    meant = names.meant(name, names.PARAMETERS)
    instead = option(meant) if meant and meant in known else None
    return unknown(f"parameter of {job} called", name, known, instead)


def _check_type(name: str, kind: object, value: object) -> None:
    if name == "seed":
        require(isinstance(value, Integral), name, "a whole number", value)
    elif kind is float:
        require(hasattr(value, "__float__"), name, "a number", value)
    elif kind is bool:  # "false" would be true
        require(not isinstance(value, str), name, "True or False", value)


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
                raise unknown_parameter(algorithm.__name__, name, known)
        for name, value in given.items():
            _check_type(name, signature.parameters[name].annotation, value)
        given = {name: value for name, value in given.items() if value is not None}
        refuse_rivals(given)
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
            raise InputError(f"{algorithm.__name__.replace('_', '-')} needs {option('source')}")
        return algorithm(*args, **kwargs)

    return brief(call)
