"""The errors that a user can mend. The command exits with status 2 on an InputError."""

import difflib
import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from numbers import Integral
from types import TracebackType
from typing import ParamSpec, TypeVar

from bsp import names

P = ParamSpec("P")
R = TypeVar("R")


class InputError(ValueError):
    """A file, an option or an argument cannot be used. It is raised on every rank.

    Its traceback shows only your own lines. Run `python -X dev` to see bsp's too.

    Example:
        >>> bsp.from_edges([(1, 2)]).edges.select("sorce")
        Traceback (most recent call last):
        bsp.errors.InputError: no edge column 'sorce'; ... Did you mean 'source'?
    """


class NegativeCycleError(InputError):
    """No shortest paths exist. `vertex` is the id of a vertex on the cycle."""

    def __init__(self, message: str, vertex: int | str) -> None:
        super().__init__(message)
        self.vertex = vertex


class CycleError(InputError):
    """No topological order exists.

    `vertices` has the ids along a cycle, whose first is also its last. Of a cycle of over 50
    vertices, it has those along 50 of its edges.
    """

    def __init__(self, message: str, vertices: list[int | str]) -> None:
        super().__init__(message)
        self.vertices = vertices


class CompileError(InputError):
    """A typed `Vertex` class uses something that cannot be compiled."""


class VertexError(RuntimeError):
    """A `Vertex` program failed. Raised on every rank; the command exits with status 1.

    `vertex` is None if no one vertex was at work. `frames` is the author's part of the traceback.
    """

    def __init__(
        self, message: str, vertex: int | str | None = None, superstep: int = 0, frames: str = ""
    ) -> None:
        super().__init__(message)
        self.vertex, self.superstep, self.frames = vertex, superstep, frames


def brief(function: Callable[P, R]) -> Callable[P, R]:
    """A public call, whose InputErrors show only the user's own lines in their tracebacks.

    Under `python -X dev` they show bsp's too.
    """

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except InputError as error:
            if not sys.flags.dev_mode:
                error.__traceback__ = _without_ours(error.__traceback__)
                earlier = error.__context__ and error.__context__.__traceback__
                if earlier and _is_ours(earlier):  # the message has said what it was
                    error.__cause__ = None
            raise
        except TypeError as error:
            if error.__traceback__ and not error.__traceback__.tb_next:  # the call never began
                _reword(error, function, kwargs)
            raise

    return call


def _reword(error: TypeError, function: Callable[..., object], given: Iterable[str]) -> None:
    """Python's message names a class that users never see, and gives no advice."""
    parameters = inspect.signature(function).parameters
    known = [
        name for name, x in parameters.items() if name != "self" and x.kind != x.VAR_POSITIONAL
    ]
    wrong = [name for name in given if name not in known]
    if wrong and not any(x.kind == x.VAR_KEYWORD for x in parameters.values()):
        error.args = (names.no_keyword(function.__name__, wrong[0], known),)
    else:
        error.args = (str(error).replace(function.__qualname__, function.__name__),)


def _is_ours(trace: TracebackType) -> bool:
    return str(trace.tb_frame.f_globals.get("__name__")).startswith(("bsp.", "contextlib"))


def _without_ours(trace: TracebackType | None) -> TracebackType | None:
    while trace and _is_ours(trace):
        trace = trace.tb_next
    if trace:
        trace.tb_next = _without_ours(trace.tb_next)
    return trace


def unknown(
    kind: str, name: object, known: Iterable[str], instead: str | None = None
) -> InputError:
    """The error for a name that is not among those known, with what to use `instead` if known."""
    if instead:
        return InputError(f"no {kind} {name!r}. Use {instead}")
    known = list(known)
    close = difflib.get_close_matches(str(name), known, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"no {kind} {name!r}; there are: {', '.join(known) or 'none'}.{guess}")


def require(holds: bool, name: str, wanted: str, value: object) -> None:
    if not holds:
        raise InputError(f"{name} must be {wanted}, not {value!r}")


def require_count(name: str, value: object, most: int) -> None:
    is_count = isinstance(value, Integral) and 1 <= int(value) <= most
    require(is_count, name, f"a whole number from 1 to {most:,}", value)
