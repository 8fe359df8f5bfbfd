"""What an algorithm gives the loop."""

import inspect
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import polars as pl

from bsp.engine.state import State, VertexState, declared
from bsp.errors import InputError
from bsp.graph.data import GraphData
from bsp.kernels.types import Keys, Locals


@dataclass
class Output:
    """The result's column, then any extras. They have a row for each own vertex, or else for each
    of `pairs` or `edges`."""

    columns: list[pl.Series]
    key_columns: tuple[str, ...] = ()  # those that hold vertices' keys, to be shown as ids
    graph: GraphData | None = None  # whose vertices these are, if not the given graph's
    whole_columns: tuple[str, ...] = ()  # floats that are whole or inf, to be written without .0
    figures: dict[str, Any] = field(default_factory=dict)  # for the job's statistics
    pairs: tuple[Keys, Keys] | None = None  # the keys of each row's source and target
    edges: Locals | None = None  # each row's place among this rank's edges


class Barrier(NamedTuple):
    """Where all ranks stand before a superstep, or after the last."""

    done: int
    active: int
    is_last: bool


class Program(ABC):
    """An algorithm over a whole partition. Every method is collective.

    The loop calls `prepare`, then `start` with the initial or a saved state, then `step` until
    nothing is active, then `output`. A program that declares its state need only define `step`.
    """

    name: str
    graph: GraphData  # this rank's part, from before `prepare`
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
        if declared(type(self)) and type(self).__init__ is object.__init__:
            return {}
        bound = inspect.signature(self.__init__).bind(*self.__arguments[0], **self.__arguments[1])  # type: ignore[misc]
        bound.apply_defaults()
        return dict(bound.arguments)

    def code_digest(self) -> str | None:
        """Of an author's code, if that lies elsewhere than in this class."""
        return None

    def prepare(self, graph: GraphData) -> None:  # noqa: B027
        """Fetch the views and indexes that do not depend on a source, labels or a seed."""

    def compile(self) -> None:  # noqa: B027
        """Build machine code after `prepare`, if the program has any to build."""

    def begin(self) -> None:  # noqa: B027
        """Change the declared state from its initial values. A resumed job does not call this."""

    def resume(self) -> None:  # noqa: B027
        """Set up what follows from the declared state, after `begin` or a checkpoint."""

    @abstractmethod
    def step(self, superstep: int) -> int:
        """Run one superstep, and return how many vertices on all ranks are still active."""

    def initial_state(self) -> State:
        for name, kind in declared(type(self)).items():
            setattr(self, name, kind.first(len(self.graph.keys)))
        self.begin()
        return self.state()

    def start(self, state: State) -> None:
        """Take over the state, and set up whatever follows from it, such as slots' values."""
        for name, kind in declared(type(self)).items():
            setattr(self, name, kind.load(state, name))
        self.resume()

    def state(self) -> State:
        """The state after the last superstep. Its arrays may change in the next."""
        state = State()
        for name, kind in declared(type(self)).items():
            kind.store(state, name, getattr(self, name), len(self.graph.keys))
        return state

    def output(self) -> Output:
        every = declared(type(self)).items()
        if not (names := [x for x, kind in every if isinstance(kind, VertexState) and kind.result]):
            raise InputError(f"{self.name} needs `output`, or a VertexState with result=True")
        return Output([pl.Series(name, getattr(self, name)) for name in names])
