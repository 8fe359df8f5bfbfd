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
    """All that a program needs to go on from a barrier.

    Arrays have an entry for each own vertex, and hold no local numbers, so they mean the same
    on any ranks. Scalars are the same on every rank, and fit JSON. A table's first column holds
    keys; each row comes back on that key's owner, and the rows of one key stay in order.
    """

    arrays: dict[str, Array] = field(default_factory=dict)
    scalars: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)


class Declared(ABC, Generic[T]):
    """A class attribute of a program. Each program gets a plain attribute of that name."""

    @abstractmethod
    def first(self, vertices: int) -> T: ...

    @abstractmethod
    def store(self, state: State, name: str, value: T, vertices: int) -> None: ...

    @abstractmethod
    def load(self, state: State, name: str) -> T: ...

    if TYPE_CHECKING:

        def __get__(self, program: object, owner: type) -> T: ...

        def __set__(self, program: object, value: T) -> None: ...


@dataclass
class VertexState(Declared[Array]):
    """An array with an entry for each own vertex. With `result`, it is a column of the output."""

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
    """A list of own vertices, at first empty. It comes back from a checkpoint in rising order."""

    def first(self, vertices: int) -> Locals:
        return arrays.positions(0)

    def store(self, state: State, name: str, value: Locals, vertices: int) -> None:
        state.arrays[name] = flags = np.zeros(vertices, bool)
        flags[value] = True

    def load(self, state: State, name: str) -> Locals:
        return arrays.where(state.arrays[name])


@dataclass
class ScalarState(Declared[T]):
    """A value that fits JSON and is the same on every rank."""

    initial: T

    def first(self, vertices: int) -> T:
        return copy.deepcopy(self.initial)

    def store(self, state: State, name: str, value: T, vertices: int) -> None:
        state.scalars[name] = value.item() if isinstance(value, np.generic) else value

    def load(self, state: State, name: str) -> T:
        """A checkpoint from before it was declared lacks it."""
        return state.scalars[name] if name in state.scalars else self.first(0)


def declared(program: type) -> dict[str, Declared[Any]]:
    """In the order of their declarations, a base class's first."""
    members = {name: x for base in reversed(program.__mro__) for name, x in vars(base).items()}
    return {name: member for name, member in members.items() if isinstance(member, Declared)}
