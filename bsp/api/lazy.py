"""Recording calls as a plan, and running only the part of it that is asked for.

A step runs by calling the method of the real object, so no operator has a second form.
"""

import copy
import inspect
from collections.abc import Callable
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, cast

import polars as pl

from bsp import names
from bsp.engine.result import Result
from bsp.engine.table import Table
from bsp.errors import InputError, brief
from bsp.graph import derive
from bsp.public import Public

P = ParamSpec("P")
R = TypeVar("R")
Value = TypeVar("Value")

KINDS: dict[str, type] = {"Result": Result, "Table": Table}  # and each `Chainable`
FILTERS, ADDITIONS = ("subgraph",), ("add_vertices", "add_edges")
SHOWN_CHARACTERS = 60  # of an argument
PENDING: Any = object()


class Chainable(Public):
    """A graph or a collection, with which a chain of calls or a plan can begin."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        KINDS.setdefault(cls.__name__, cls)

    def call(
        self, function: Callable[Concatenate[Self, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Call a function on this, as one link in a chain of calls.

        Args:
            function: An algorithm, or a step of your own.
            *args: Its further arguments.
            **kwargs: Its keywords.

        Returns:
            What `function(self, *args, **kwargs)` returns.

        Example:
            >>> bsp.from_edges([(1, 2)]).reverse().call(bsp.algorithms.bfs, 2).to_dict()
            {1: 1.0, 2: 0.0}
        """
        return function(self, *args, **kwargs)

    def lazy(self) -> "Lazy[Self]":
        """Begin a plan, whose calls run only when a result is asked for.

        Returns:
            A stand-in that takes the same calls.

        Example:
            >>> bsp.from_edges([(1, 2)]).lazy().reverse().edges.gather().rows()
            [(2, 1)]
        """
        return Lazy(self)


class Lazy(Public, Generic[Value]):
    """A graph, table or collection that is not yet computed. It takes the same calls.

    Calls that give data or write it, such as `gather` and `write`, run at once whatever they need,
    and so does `collect`. Every rank must make those. One rank alone may record and print.

    Example:
        >>> plan = bsp.from_edges([(1, 2), (2, 3)]).lazy().subgraph("id > 1")
        >>> plan.call(bsp.algorithms.degrees).explain()
        #1 = <bsp.Graph: 3 vertices, 2 directed edges>
        #2 = subgraph(#1, 'id > 1')
        #3 = degrees(#2)
        >>> plan.collect().num_edges
        1
    """

    def __init__(self, value: Any) -> None:
        self._value = value
        self._kind: type | None = type(value)
        self._name, self._comm = repr(value), getattr(value.data, "heads", value.data).comm
        self._function: Callable[..., Any] | None = None
        self._args: tuple[Any, ...] = ()
        self._kwargs: dict[str, Any] = {}
        self._users = 0  # steps that take this one

    @staticmethod
    def _deferring(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> "Step":
        return Lazy._step(function.__name__, function, _returned(function), args, kwargs)

    @staticmethod
    def _step(
        name: str,
        function: Callable[..., Any],
        kind: type | None,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> "Step":
        step = object.__new__(Lazy)
        step._value, step._kind, step._name, step._users = PENDING, kind, name, 0
        step._function, step._args = function, tuple(map(_frozen, args))
        step._kwargs = {name: _frozen(value) for name, value in kwargs.items()}
        for source in step._inputs():
            source._users, step._comm = source._users + 1, source._comm
        return step

    def _inputs(self) -> list["Step"]:
        return [x for x in (*self._args, *self._kwargs.values()) if isinstance(x, Lazy)]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        kinds = [self._kind] if self._kind else list(KINDS.values())
        member = next((getattr(kind, name) for kind in kinds if hasattr(kind, name)), None)
        if member is None and self._kind and name != "stats":
            instead = self._kind._instead_of(name)  # type: ignore[attr-defined]
            raise names.missing(f"a {self._kind.__name__}", name, dir(self._kind), instead)
        if not callable(member):
            kind = _returned(member.fget) if member else None
            return Lazy._step(name, lambda value: getattr(value, name), kind, (self,), {})

        def method(value: Any, /, *args: Any, **kwargs: Any) -> Any:
            return getattr(value, name)(*args, **kwargs)

        def record(*args: Any, **kwargs: Any) -> Any:
            if self._kind:
                inspect.signature(member).bind(self, *args, **kwargs)
            step = Lazy._step(name, method, _returned(member), (self, *args), kwargs)
            return step if step._kind else step.collect()

        return brief(record)

    def __getitem__(self, graph_id: int | str) -> Any:
        if self._kind and issubclass(self._kind, Table):
            return collect_all(self)[0][graph_id]  # a column
        return Lazy._step("graph", lambda value, x: value[x], KINDS["Graph"], (self, graph_id), {})

    def __iter__(self) -> Any:
        return iter(collect_all(self)[0])

    def __bool__(self) -> bool:
        raise InputError("a lazy step has no value yet; call collect() on it")

    def __eq__(self, other: object) -> bool:
        """`plan.num_edges == 3` would always be false."""
        return self is other if isinstance(other, Lazy) else bool(self)

    __hash__ = object.__hash__

    def call(self, function: Callable[..., object], /, *args: object, **kwargs: object) -> "Step":
        """Add a call of any function to the plan.

        Args:
            function: It gets this step's value first.
            *args: Its further arguments.
            **kwargs: Its keywords.

        Returns:
            The step that stands for its result.
        """
        name = getattr(function, "__name__", "call")
        return Lazy._step(name, function, _returned(function), (self, *args), kwargs)

    def lazy(self) -> Self:
        """Do nothing, since this is lazy already.

        Returns:
            This step.
        """
        return self

    def collect(self) -> Value:
        """Run the steps that this one needs.

        Returns:
            Its value: what the same calls give without `lazy`.
        """
        return cast(Value, collect_all(self)[0])

    def explain(self) -> None:
        """Print the steps that `collect` would run."""
        print(self)

    def __repr__(self) -> str:
        numbers: dict[Step, int] = {}
        lines = []

        def call(step: Step, first: int) -> str:
            def shown(value: Any) -> str:
                return f"#{numbers[value]}" if isinstance(value, Lazy) else _shown(value)

            words = [shown(value) for value in step._args[first:]]
            words += [f"{name}={shown(value)}" for name, value in step._kwargs.items()]
            return f"{step._name}({', '.join(words)})"

        for run in _plan([self], lambda step: step._users == 1):
            if run[0]._value is not PENDING:
                text = run[0]._name
            else:
                text = " + ".join(call(step, place > 0) for place, step in enumerate(run))
            numbers[run[-1]] = len(numbers) + 1
            lines.append(f"#{len(numbers)} = {text}{'  [as one step]' * (len(run) > 1)}")
        return "\n".join(lines)


Step = Lazy[Any]


@brief
def collect_all(*steps: Step) -> list[Any]:
    """Run several steps, and what they share only once. Every rank must call this.

    Args:
        *steps: Step steps.

    Returns:
        Their values, in order.

    Example:
        >>> plan = bsp.from_edges([(1, 2), (2, 3)]).lazy().subgraph("id > 1")
        >>> bsp.collect_all(plan.num_vertices, plan.num_edges)
        [2, 1]
    """
    if strangers := [step for step in steps if not isinstance(step, Lazy)]:
        raise InputError(f"collect_all takes lazy steps, not {type(strangers[0]).__name__}")
    # One rank alone may have recorded a further use, and all must merge alike.
    runs = _plan(list(steps), lambda step: not step._comm.total(step._users > 1))
    runs.reverse()
    while runs:
        if (run := runs.pop())[-1]._value is PENDING:
            last = run[-1]
            last._value = _merged(run) if len(run) > 1 else _called(last, last._function)
            # A value lives as long as the user, or a step that has yet to run, holds its step.
            last._name = f"{last._name}, already computed"
            last._function, last._args, last._kwargs = None, (), {}
    return [step._value for step in steps]


def _plan(wanted: list[Step], is_unshared: Callable[[Step], bool]) -> list[list[Step]]:
    """Runs of steps that are done as one, each after those that it needs."""
    runs: dict[Step, list[Step]] = {}
    ordered: dict[Step, list[Step]] = {}
    waiting = wanted[::-1]
    while waiting:
        if (step := waiting[-1]) in runs:
            ordered.setdefault(waiting.pop(), runs[step])
            continue
        run, family = [step], next((x for x in (FILTERS, ADDITIONS) if _is_of(step, x)), ())
        while family and _is_of(before := run[-1]._args[0], family):
            if before in wanted or not is_unshared(before):
                break
            run.append(before)
        runs[step] = run[::-1]
        needed = [x for member in runs[step] for x in member._inputs() if x not in run]
        waiting += [source for source in needed[::-1] if source not in ordered]
    return list(ordered.values())


def _is_of(step: Step, family: tuple[str, ...]) -> bool:
    is_method = getattr(step._function, "__module__", None) == __name__
    return is_method and step._name in family


def _called(step: Step, function: Any, first: int = 0) -> Any:
    def value(given: Any) -> Any:
        return given._value if isinstance(given, Lazy) else given

    kwargs = {name: value(given) for name, given in step._kwargs.items()}
    return function(*map(value, step._args[first:]), **kwargs)


def _merged(run: list[Step]) -> Any:
    graph = run[0]._args[0]._value
    if run[0]._name in FILTERS:
        return graph._filtered([x for step in run for x in _called(step, derive.filters, 1)])
    makers: dict[str, Any] = {"add_edges": graph._edge_part, "add_vertices": graph._vertex_part}
    return graph._added([_called(step, makers[step._name], 1) for step in run])


def _returned(function: Any) -> type | None:
    """The class that a function says it returns, if that has a lazy form."""
    annotation = getattr(function, "__annotations__", {}).get("return")
    return KINDS.get(getattr(annotation, "__name__", None) or str(annotation))


def _frozen(value: Any) -> Any:
    """As it is now, whatever the caller does to it before the step runs."""
    if isinstance(value, dict):
        return {name: _frozen(item) for name, item in value.items()}
    is_mutable = isinstance(value, list | set) or hasattr(value, "__array__")
    return copy.copy(value) if is_mutable and not isinstance(value, pl.Expr) else value


def _shown(value: Any) -> str:
    if hasattr(value, "shape") or (isinstance(value, list | tuple | set) and len(value) > 10):
        return (
            f"<{type(value).__name__} of {len(value):,}>"
            if hasattr(value, "__len__")
            else str(value)
        )
    text = str(value) if isinstance(value, pl.Expr) else getattr(value, "__name__", repr(value))
    return text if len(text) <= SHOWN_CHARACTERS else f"{text[: SHOWN_CHARACTERS - 3]}..."
