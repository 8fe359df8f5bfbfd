"""The errors that a user can mend. The command exits with status 2 on an InputError."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, an option or an argument cannot be used. Raised on every rank."""


class NegativeCycleError(InputError):
    """No shortest paths exist. `vertex` is the id of a vertex on the cycle."""

    def __init__(self, message: str, vertex: int | str) -> None:
        super().__init__(message)
        self.vertex = vertex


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


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among those known."""
    known = list(known)
    close = difflib.get_close_matches(str(name), known, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"no {kind} {name!r}; there are: {', '.join(known) or 'none'}.{guess}")


def require(holds: bool, name: str, wanted: str, value: object) -> None:
    if not holds:
        raise InputError(f"{name} must be {wanted}, not {value!r}")
