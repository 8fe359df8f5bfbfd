"""What an algorithm gives the loop."""

import inspect
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import polars as pl

from bsp.graph.data import GraphData
from bsp.kernels.types import Array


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


@dataclass
class Output:
    """Columns with a row for each own vertex: the result first, then any extras."""

    columns: list[pl.Series]
    key_columns: tuple[str, ...] = ()  # those that hold vertices' keys, to be shown as ids
    graph: GraphData | None = None  # whose vertices these are, if not the given graph's
    whole_columns: tuple[str, ...] = ()  # floats that are whole or inf, to be written without .0
    figures: dict[str, Any] = field(default_factory=dict)  # for the job's statistics


class Barrier(NamedTuple):
    """Where all ranks stand before a superstep, or after the last."""

    done: int
    active: int
    is_last: bool


class Program(ABC):
    """An algorithm over a whole partition. Every method is collective.

    The loop calls `prepare`, then `start` with the initial or a saved state, then `step` until
    nothing is active, then `output`.
    """

    name: str
    finished = False  # set it, on every rank, to end the job whatever `iterations` says
    pickles = False  # whether `start` unpickles parts of its state
    __arguments: tuple[tuple[Any, ...], dict[str, Any]]

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        program = super().__new__(cls)
        program.__arguments = args, kwargs
        return program

    def parameters(self) -> dict[str, Any]:
        """What a checkpoint must agree on: by default, the arguments that made the program."""
        bound = inspect.signature(self.__init__).bind(*self.__arguments[0], **self.__arguments[1])  # type: ignore[misc]
        bound.apply_defaults()
        return dict(bound.arguments)

    def code_digest(self) -> str | None:
        """Of an author's code, if that lies elsewhere than in this class."""
        return None

    @abstractmethod
    def prepare(self, graph: GraphData) -> None:
        """Fetch the views and indexes that do not depend on a source, labels or a seed."""

    def compile(self) -> None:  # noqa: B027
        """Build machine code after `prepare`, if the program has any to build."""

    @abstractmethod
    def initial_state(self) -> State: ...

    @abstractmethod
    def start(self, state: State) -> None:
        """Take over the state, and set up whatever follows from it, such as slots' values."""

    @abstractmethod
    def step(self, superstep: int) -> int:
        """Run one superstep, and return how many vertices on all ranks are still active."""

    @abstractmethod
    def state(self) -> State:
        """The state after the last superstep. Its arrays may change in the next."""

    @abstractmethod
    def output(self) -> Output: ...
