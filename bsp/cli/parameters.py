"""From the command's options to a program and its arguments."""

import ast
import inspect
import json
import typing
from argparse import Namespace
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bsp
from bsp import algorithms, names
from bsp.algorithms._built_in import refuse_rivals, unknown_parameter
from bsp.cli.scripts import load_class
from bsp.engine.result import Result
from bsp.errors import InputError, unknown
from bsp.graph.data import Length
from bsp.graph.select import Vertices, only_id
from bsp.words import option

ALGORITHMS: dict[str, Callable[..., Result]] = {
    name.replace("_", "-"): getattr(algorithms, name) for name in algorithms.__all__
}
GRAPHALYTICS_NAMES = {
    "sssp": "bellman-ford",
    "wcc": "components",
    "lcc": "clustering",
    "pr": "pagerank",
}
SHORTHANDS = ("iterations", "max_iterations", "tolerance", "labels", "seed", "pairs")
OTHER_ROWS = ("pairs", "target")  # with these, a result has no row for each vertex
LIMITS = {"iterations": int, "max_iterations": int}
TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass
class Job:
    """`examples` holds for each parameter its type, or else its default."""

    name: str
    call: Callable[..., Result]
    examples: dict[str, Any]
    required: tuple[str, ...] = ()
    guesses_weight: bool = False
    is_vertex: bool = False
    id_parameters: Sequence[str] = ()  # each is a list of texts that name vertices
    limits: Collection[str] = ()  # those of LIMITS that a class leaves to the loop
    takes_weight: bool = False
    is_by_vertex: bool = True


def _signature(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The parameters that `--param` sets, of a built-in or of a Program's constructor."""
    others = () if isinstance(function, type) else ("graph", "weight")
    return {
        name: parameter
        for name, parameter in inspect.signature(function, eval_str=True).parameters.items()
        if name not in others
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }


def _option(name: str) -> str:
    is_short = name in (*SHORTHANDS, "source")
    return f"--{name.replace('_', '-')}" if is_short else f"--param {name}=VALUE"


def _by_signature(name: str, function: Any, call: Callable[..., Result]) -> Job:
    examples, known = {}, _signature(function)
    for parameter in known.values():
        kinds = typing.get_args(parameter.annotation) or (parameter.annotation,)
        example = None if parameter.default is parameter.empty else parameter.default
        kind = None if isinstance(example, tuple) else str if str in kinds else kinds[0]
        examples[parameter.name] = kind if kind in (int, float, bool, str) else example
    required = tuple(name for name, p in known.items() if p.default is p.empty)
    hints = {x: y.annotation for x, y in inspect.signature(function).parameters.items()}
    ids = [x for x, hint in hints.items() if x == "source" or hint in (Vertices, Vertices | None)]
    return Job(name, call, examples, required, hints.get("weight") == Length, id_parameters=ids)


def calls_for(options: Namespace) -> list[tuple[Job, dict[str, Any]]]:
    """Each job that `bsp run` names, and its arguments. Of several, each gets those it takes."""
    listed = [name.strip() for name in options.algorithm.split(",")]
    if _is_class(options.algorithm) and _built_in_name(listed[0]) in ALGORITHMS:
        raise InputError("a list takes built-in algorithms only; run a class by itself")
    if len(listed) == 1 or _is_class(options.algorithm):
        job = _find_job(options)
        return [(job, _arguments(job, settings(options), options))]
    jobs = [_built_in_job(name, _built_in_name(name)) for name in listed]
    if twice := [x.name for x in jobs if sum(x.name == y.name for y in jobs) > 1]:
        raise InputError(f"{twice[0]} is named twice")
    if lone := [x.name for x in jobs if not x.is_by_vertex]:
        raise InputError(f"{lone[0]} gives no row for each vertex, so run it by itself")
    _refuse_unused(options, options.algorithm, jobs)
    shared: dict[str, list[tuple[str, str]]] = {job.name: [] for job in jobs}
    own: dict[str, list[tuple[str, str]]] = {job.name: [] for job in jobs}
    for setting, text in settings(options):
        whose, _, name = setting.rpartition(".")
        if name in OTHER_ROWS:
            raise InputError(f"{option(name)} gives no row for each vertex, so run it by itself")
        if whose and _built_in_name(whose) not in own:
            raise unknown("algorithm in this run called", whose, own)
        if whose:
            own[_built_in_name(whose)].append((name, text))
        elif not (takers := [job for job in jobs if name in job.examples]):
            known = dict.fromkeys(x for job in jobs for x in job.examples)
            raise unknown_parameter(" or ".join(own), name, known)
        for job in () if whose else takers:
            shared[job.name].append((name, text))
    for name, given in own.items():
        given += [x for x in shared[name] if x[0] not in dict(given)]
    return [(job, _arguments(job, own[job.name], options)) for job in jobs]


def gives_graph(options: Namespace) -> bool:
    return options.command == "run" and _built_in_name(options.algorithm) == "projection"


def _is_class(name: str) -> bool:
    return ":" in name or name.endswith(".py")


def _built_in_name(given: str) -> str:
    plain = given.replace("_", "-").lower()
    return GRAPHALYTICS_NAMES.get(plain, plain)


def _built_in_job(given: str, name: str) -> Job:
    if (algorithm := ALGORITHMS.get(_built_in_name(given))) is None:
        raise unknown("algorithm", given, [*ALGORITHMS, "FILE.py:CLASS"], names.call_for(given))
    job = _by_signature(name, algorithm, algorithm)
    job.takes_weight = "weight" in inspect.signature(algorithm).parameters
    job.is_by_vertex = algorithm.__name__ not in names.NOT_BY_VERTEX
    return job


def _find_job(options: Namespace) -> Job:
    if not _is_class(name := options.algorithm):
        job = _built_in_job(name, name)
    elif issubclass(program := load_class(name), bsp.Vertex):
        return _vertex_job(program, options)
    else:
        job = _program_job(program)
    _refuse_unused(options, job.name, [job])
    return job


def _refuse_unused(options: Namespace, name: str, jobs: list[Job]) -> None:
    if options.weight and not any(job.takes_weight for job in jobs):
        hint = f". To set its parameter, use {_option('weight')}" * ("weight" in jobs[0].examples)
        raise InputError(f"{name} takes no --weight{hint or ': it counts every edge alike'}")
    if options.cache_dir:
        raise InputError("--cache-dir is for subclasses of bsp.Vertex")


def _program_job(program: Any) -> Job:
    def run_program(graph: bsp.Graph, **arguments: Any) -> Result:
        own = {name: arguments.pop(name) for name in _signature(program) if name in arguments}
        return bsp.run(program(**own), graph, **arguments)  # type: ignore[no-any-return]

    job = _by_signature(program.__name__, program, run_program)
    job.limits = LIMITS.keys() - job.examples.keys()
    job.examples = LIMITS | job.examples
    return job


def _vertex_job(program: "type[bsp.Vertex]", options: Namespace) -> Job:
    def run_vertex(graph: bsp.Graph, **arguments: Any) -> Result:
        for name in (name for name in declaration.id_parameters if name in arguments):
            ids = [only_id(graph.data, text) for text in arguments[name]]
            takes_many = isinstance(declaration.parameters[name], tuple | list | set)
            if len(ids) > 1 and not takes_many:
                raise InputError(f"{program.__name__} takes one {name}, not {len(ids)}")
            arguments[name] = tuple(ids) if takes_many else ids[0]
        return bsp.run(program, graph, interpret=options.interpret, **arguments)

    from bsp.api.class_options import refuse_unused  # built-ins start sooner without these
    from bsp.vertex.declaration import Declaration

    declaration = Declaration(program, {})
    refuse_unused(declaration, dict(settings(options)), bool(options.weight))
    examples = LIMITS | declaration.parameters
    return Job(
        program.__name__,
        run_vertex,
        examples,
        (),
        declaration.has_weights,
        True,
        declaration.id_parameters,
        LIMITS.keys() - declaration.parameters.keys(),
    )


def settings(options: Namespace) -> list[tuple[str, str]]:
    """Each parameter that an option or `--param` sets, and its text."""
    given = [
        (name, text) for name in SHORTHANDS if (text := getattr(options, name, None)) is not None
    ]
    given += [("source", source) for source in options.source or ()]
    return [*given, *map(_setting, options.param)]


def _setting(given: str) -> tuple[str, str]:
    name, equals, text = given.partition("=")
    if not equals:
        raise InputError(f"--param takes NAME=VALUE, not {given!r}")
    return name.strip().replace("-", "_"), text


def query_values(given: list[str]) -> dict[str, Any]:
    """Of a query's parameters. Each is JSON, or else text."""
    found: dict[str, Any] = {}
    for name, text in map(_setting, given):
        if name in found:
            raise InputError(f"{name} is given twice")
        try:
            found[name] = json.loads(text)
        except (ValueError, RecursionError):
            found[name] = text
    return found


def _arguments(job: Job, given: list[tuple[str, str]], options: Namespace) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for name, value in given:
        if name not in job.examples:
            raise unknown_parameter(job.name, name, job.examples)
        if name in job.id_parameters:
            arguments.setdefault(name, []).append(value)
        elif name in arguments:
            raise InputError(f"{name} is given twice")
        else:
            arguments[name] = typed(name, job.examples[name], value)
    if options.weight and job.name.endswith("betweenness"):  # which takes no weight unasked
        arguments["weight"] = True
    is_described = Path(options.inputs[0]).suffix in (".properties", ".bsp")  # it may hold a source
    is_built_in = job.call in ALGORITHMS.values()
    for name in () if is_described and is_built_in else job.required:
        if name not in arguments:
            raise InputError(f"{job.name} needs {option(name) if is_built_in else _option(name)}")
    refuse_rivals(arguments if is_built_in else arguments.keys() & job.limits)
    return arguments


def typed(name: str, example: Any, text: str) -> Any:
    kind = example if isinstance(example, type) else type(example)
    kind = type(example.item()) if getattr(example, "shape", None) == () else kind
    if kind in (tuple, list, set, frozenset):
        items = text.strip("()[]{} ").split(",")
        return kind(typed(name, next(iter(example), None), x.strip()) for x in items if x.strip())
    try:
        if kind is bool:
            return TRUTH[text.strip().lower()]
        return kind(text) if kind in (int, float, str) else ast.literal_eval(text)
    except (KeyError, ValueError, SyntaxError):
        if example is None:
            return text
        wanted = {int: "a whole number", float: "a number", bool: "true or false"}
        raise InputError(
            f"{name} must be {wanted.get(kind, 'a Python literal')}, not {text!r}"
        ) from None


def option_names() -> dict[str, bool]:
    """The parameters of all the built-ins, each with whether it is a flag."""
    every = (x for algorithm in ALGORITHMS.values() for x in _signature(algorithm).values())
    return {parameter.name: parameter.annotation is bool for parameter in every}


def describe_algorithms() -> str:
    lines = ["algorithms, and their parameters' defaults; set one as in --damping 0.9:"]
    for name, algorithm in ALGORITHMS.items():
        defaults = [
            f"{p.name} (required)" if p.default is p.empty else f"{p.name}={p.default}"
            for p in _signature(algorithm).values()
        ]
        summary = (inspect.getdoc(algorithm) or "\n").splitlines()[0]
        lines += [f"  {name}", f"    {summary}"]
        lines += [f"    {', '.join(defaults)}".replace("=None", "")] * bool(defaults)
    return "\n".join(lines)
