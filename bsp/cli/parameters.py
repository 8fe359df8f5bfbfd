"""From the command's options to an algorithm's arguments, by its signature."""

import inspect
import typing
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from bsp import algorithms
from bsp.engine.result import Result
from bsp.errors import InputError, unknown

Algorithm = Callable[..., Result]
ALGORITHMS: dict[str, Algorithm] = {
    name.replace("_", "-"): getattr(algorithms, name) for name in algorithms.__all__
}
# Those that use a weight without being told to.
GUESS_WEIGHTS = (algorithms.bellman_ford,)
SHORTHANDS = ("iterations", "tolerance", "labels", "seed")


def find_algorithm(name: str) -> Algorithm:
    if (algorithm := ALGORITHMS.get(name.replace("_", "-").lower())) is None:
        raise unknown("algorithm", name, ALGORITHMS)
    return algorithm


def _parameters(algorithm: Algorithm) -> dict[str, inspect.Parameter]:
    every = inspect.signature(algorithm).parameters
    return {name: every[name] for name in every if name not in ("graph", "weight")}


def arguments_for(algorithm: Algorithm, options: Namespace) -> dict[str, Any]:
    given = [(name, value) for name in SHORTHANDS if (value := getattr(options, name)) is not None]
    given += [("source", source) for source in options.source or ()]
    for setting in options.param:
        name, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--param takes NAME=VALUE, not {setting!r}")
        given.append((name.strip().replace("-", "_"), value))
    known = _parameters(algorithm)
    arguments: dict[str, Any] = {}
    for name, value in given:
        if name not in known:
            raise unknown(f"parameter of {options.algorithm} called", name, known)
        if name == "source":
            arguments.setdefault(name, []).append(value)
        else:
            arguments[name] = _typed(known[name], value)
    for name, parameter in known.items():
        if parameter.default is parameter.empty and name not in arguments:
            raise InputError(f"{options.algorithm} needs --{name}")
    if {"iterations", "tolerance"} <= arguments.keys():
        arguments["max_iterations"] = arguments.pop("iterations")
    return arguments


def _typed(parameter: inspect.Parameter, text: str) -> Any:
    kinds = typing.get_args(parameter.annotation) or (parameter.annotation,)
    if str in kinds:
        return text
    try:
        return kinds[0](text)
    except ValueError:
        kind = "a whole number" if kinds[0] is int else "a number"
        raise InputError(f"{parameter.name} must be {kind}, not {text!r}") from None


def describe_algorithms() -> str:
    lines = ["algorithms, and their parameters' defaults:"]
    for name, algorithm in ALGORITHMS.items():
        defaults = [
            f"{p.name} (required)" if p.default is p.empty else f"{p.name}={p.default}"
            for p in _parameters(algorithm).values()
        ]
        summary = (inspect.getdoc(algorithm) or "\n").splitlines()[0]
        lines += [f"  {name}", f"    {summary}", f"    {', '.join(defaults)}".replace("=None", "")]
    return "\n".join(lines)
