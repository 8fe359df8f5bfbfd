"""A program's state, and the declarations from which the engine saves and restores it."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
import polars as pl
from numpy.typing import DTypeLike

from bsp.kernels.primitives import arrays
from bsp.kernels.types import Array, Locals

T = TypeVar("T")


@dataclass
class State:
    """All that a program needs to go on from a barrier, on any number of ranks.

    So it holds keys, and never a rank's local numbers.

    Args:
        arrays: Each has an entry for each own vertex.
        scalars: Each fits JSON, and is the same on every rank.
        tables: The first column of each holds keys. A row comes back on its key's owner, and the
            rows of one key stay in order.

    Example:
        >>> class Count(bsp.Program):
        ...     def initial_state(self):
        ...         return bsp.State({"count": np.zeros(len(self.graph.keys), np.int64)})
        ...     def start(self, state):
        ...         self.count = state.arrays["count"]
        ...     def step(self, superstep):
        ...         self.count += 1
        ...         return self.graph.num_vertices
        ...     def state(self):
        ...         return bsp.State({"count": self.count})
        ...     def output(self):
        ...         return bsp.Output([pl.Series("count", self.count)])
        >>> bsp.run(Count(), bsp.from_edges([(1, 2)]), iterations=3).to_dict()
        {1: 3, 2: 3}
    """

    arrays: dict[str, Array] = field(default_factory=dict)
    scalars: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)


class Declared(ABC, Generic[T]):
    """A class attribute of a program. Each program gets a plain attribute of that name."""

    @abstractmethod
    def first(self, vertices: int) -> T:
        """:meta private:"""

    @abstractmethod
    def store(self, state: State, name: str, value: T, vertices: int) -> None:
        """:meta private:"""

    @abstractmethod
    def load(self, state: State, name: str) -> T:
        """:meta private:"""

    if TYPE_CHECKING:

        def __get__(self, program: object, owner: type) -> T: ...

        def __set__(self, program: object, value: T) -> None: ...


@dataclass
class VertexState(Declared[Array]):
    """Declares an array with an entry for each own vertex. `bsp.Program` has an example.

    Args:
        dtype: Its NumPy type.
        initial: What each entry starts as.
        result: Make it a column of the result.
    """

    dtype: DTypeLike
    initial: Any = 0
    result: bool = False

    def first(self, vertices: int) -> Array:
        if isinstance(self.initial, int) and not self.initial:  # its pages are touched only once
            return np.zeros(vertices, self.dtype)
        return arrays.full(vertices, self.initial, self.dtype)

    def store(self, state: State, name: str, value: Array, vertices: int) -> None:
        state.arrays[name] = value

    def load(self, state: State, name: str) -> Array:
        return state.arrays[name]


class FrontierState(Declared[Locals]):
    """Declares an array of some own vertices' numbers. `bsp.Program` has an example.

    It starts empty, and comes back from a checkpoint in rising order.
    """

    def first(self, vertices: int) -> Locals:
        return arrays.positions(0)

    def store(self, state: State, name: str, value: Locals, vertices: int) -> None:
        state.arrays[name] = flags = np.zeros(vertices, bool)
        flags[value] = True

    def load(self, state: State, name: str) -> Locals:
        return arrays.where(state.arrays[name])


@dataclass
class ScalarState(Declared[T]):
    """Declares a value that fits JSON and is the same on every rank.

    Args:
        initial: What it starts as.

    Example:
        >>> class Halving(bsp.Program):
        ...     left = bsp.ScalarState(8)
        ...     value = bsp.VertexState(np.int64, result=True)
        ...     def step(self, superstep):
        ...         self.left //= 2
        ...         return self.left
        >>> bsp.run(Halving(), bsp.from_edges([(1, 2)])).supersteps
        4
    """

    initial: T

    def first(self, vertices: int) -> T:
        return copy.deepcopy(self.initial)

    def store(self, state: State, name: str, value: T, vertices: int) -> None:
        state.scalars[name] = value.item() if isinstance(value, np.generic) else value

    def load(self, state: State, name: str) -> T:
        # A checkpoint from before it was declared lacks it.
        return state.scalars[name] if name in state.scalars else self.first(0)


def declared(program: type) -> dict[str, Declared[Any]]:
    """In the order of their declarations, a base class's first."""
    members = {name: x for base in reversed(program.__mro__) for name, x in vars(base).items()}
    return {name: member for name, member in members.items() if isinstance(member, Declared)}
