"""Phases: methods that stand in for `compute`, each with its own type of message."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, overload

from bsp.errors import InputError

Method = TypeVar("Method", bound=Callable[..., None])
MARK = "bsp_phase"  # the attribute of a method that holds its `Sending`
THE_CLASS: Any = "the class's"


class Sending(NamedTuple):
    message_type: Any
    combiner: Any


@overload
def phase(method: Method, /) -> Method: ...
@overload
def phase(*, message_type: object = ..., combiner: object = ...) -> Callable[[Method], Method]: ...
def phase(
    method: Method | None = None, /, *, message_type: object = None, combiner: object = THE_CLASS
) -> Method | Callable[[Method], Method]:
    """Mark a method of a `Vertex` class as a phase, which stands in for `compute`.

    The job starts with `compute`, or with the first phase if the class has no `compute`. It stays
    there until `master` calls `set_phase`. A phase reads what the phase before it has sent.

    Args:
        method: It takes `self` and `messages`.
        message_type: The type of what this phase sends. By default that of the class.
        combiner: How to merge what this phase sends. By default it is that of the class, or none
            if the phase has its own `message_type`.

    Returns:
        The same method.

    Example:
        >>> class Followed(bsp.Vertex):
        ...     value_type = int
        ...     def master(self):
        ...         self.set_phase(self.count if self.superstep else self.follow)
        ...     @bsp.phase(message_type=int, combiner="sum")
        ...     def follow(self, messages):
        ...         self.send_to_neighbors(1)
        ...     @bsp.phase
        ...     def count(self, messages):
        ...         self.value = sum(messages)
        ...         self.vote_to_halt()
        >>> bsp.run(Followed, bsp.from_edges([(1, 3), (2, 3)]), interpret=True).to_dict()
        {1: 0, 2: 0, 3: 2}
    """

    def mark(function: Method) -> Method:
        if not hasattr(function, "__code__"):
            raise InputError(
                f"bsp.phase marks a plain method, not {function!r}. Name its options, as in "
                "@bsp.phase(message_type=float)"
            )
        inherits = message_type is None or combiner is not THE_CLASS
        setattr(function, MARK, Sending(message_type, combiner if inherits else None))
        return function

    return mark if method is None else mark(method)


class Phased:
    """A part of `Vertex`. Unlike its own names, these give way to a class's names."""

    __slots__ = ()

    @property
    def phase(self) -> str:
        """In `master`, the name of the phase that ran last, until `set_phase` chooses another."""
        raise AttributeError("only master() can read self.phase")

    def set_phase(self, phase: str | Callable[..., None]) -> None:
        """In `master`, choose the method that the vertices run from this superstep on.

        It wakes no vertex: `wake_all` does.

        Args:
            phase: A method that is marked with `bsp.phase`, or `compute`; or its name.

        Example:
            >>> class Twice(bsp.Vertex):
            ...     def master(self):
            ...         if self.superstep == 1:
            ...             self.set_phase("double")
            ...     def compute(self, messages):
            ...         self.value = self.id
            ...     @bsp.phase
            ...     def double(self, messages):
            ...         self.value *= 2
            ...         self.vote_to_halt()
            >>> bsp.run(Twice, bsp.from_edges([(1, 2)])).to_dict()
            {1: 2, 2: 4}
        """
        raise RuntimeError("only master() can call set_phase(); tell it through an aggregator")


def members_of(program: type) -> dict[str, Any]:
    """With the inherited ones, in the order of their definitions."""
    return {n: x for base in reversed(program.__mro__) for n, x in vars(base).items()}


def marked(program: type) -> dict[str, Sending]:
    """A class's phases."""
    marks = {name: getattr(member, MARK, None) for name, member in members_of(program).items()}
    return {name: mark for name, mark in marks.items() if isinstance(mark, Sending)}
