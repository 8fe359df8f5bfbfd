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
    """This rank's rows of a program's result.

    Args:
        columns: The result's column, then any others. Each has a row for each own vertex, or else
            for each of `pairs` or `edges`.
        key_columns: The names of the columns that hold vertices' keys. They are shown as ids.
        graph: The graph whose vertices these are, if it is not the one that the job was given.
        whole_columns: The names of float columns that hold only whole numbers and `inf`. They
            are written without ".0".
        figures: Further entries for the job's statistics.
        pairs: For a result of pairs, the keys of each row's source and of its target.
        edges: For a result of edges, each row's place among this rank's edges.

    Example:
        >>> class Doubled(bsp.Program):
        ...     def step(self, superstep):
        ...         return 0
        ...     def output(self):
        ...         return bsp.Output([pl.Series("twice", 2 * self.graph.view("out").degrees)])
        >>> bsp.run(Doubled(), bsp.from_edges([(1, 2)])).to_dict()
        {1: 2, 2: 0}
    """

    columns: list[pl.Series]
    key_columns: tuple[str, ...] = ()
    graph: GraphData | None = None
    whole_columns: tuple[str, ...] = ()
    figures: dict[str, Any] = field(default_factory=dict)
    pairs: tuple[Keys, Keys] | None = None
    edges: Locals | None = None


class Barrier(NamedTuple):
    """Where all ranks stand before a superstep, or after the last."""

    done: int
    active: int
    is_last: bool


class Program(ABC):
    """An algorithm that works on a rank's whole part of the graph at once.

    Declare the state as class attributes, define `step`, and pass an instance to `bsp.run`. That
    calls `prepare`, then `begin` unless the job resumes from a checkpoint, then `resume`, then
    `step` until nothing is active, and last `output`. Every method runs on all ranks at once.

    Attributes:
        name: What statistics and checkpoints call the job. By default the name of the class.
        graph: This rank's part of the graph. It is set before `prepare`.
        finished: Set it, on every rank, to end the job whatever `iterations` says.
        pickles: Whether `start` unpickles parts of its state.

    Example:
        >>> class Hops(bsp.Program):
        ...     hops = bsp.VertexState(np.int64, initial=-1, result=True)
        ...     frontier = bsp.FrontierState()
        ...     def prepare(self, graph):
        ...         self.edges = bsp.Propagator(graph.view("out"), np.int64, bsp.Combiner.MIN)
        ...     def begin(self):
        ...         self.frontier = np.flatnonzero(self.graph.keys == 1)
        ...         self.hops[self.frontier] = 0
        ...     def resume(self):
        ...         self.unseen = self.hops < 0
        ...     def step(self, superstep):
        ...         found = self.edges.propagate(0, self.frontier, self.unseen, once=True)
        ...         self.frontier = found[0]
        ...         self.hops[self.frontier] = superstep + 1
        ...         return self.graph.comm.total(len(self.frontier))
        >>> bsp.run(Hops(), bsp.from_edges([(1, 2), (2, 3), (4, 3)])).to_dict()
        {1: 0, 2: 1, 3: 2, 4: -1}
    """

    name: str
    graph: GraphData
    finished = False
    pickles = False
    _takes_partial_rows = False  # whether its primitives can do without gathering split hubs
    __arguments: tuple[tuple[Any, ...], dict[str, Any]]

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        program = super().__new__(cls)
        program.__arguments = args, kwargs
        return program

    def parameters(self) -> dict[str, Any]:
        """Say what a checkpoint must agree on for the job to resume from it.

        Returns:
            By default, the arguments that made the program.

        Example:
            >>> class Walks(bsp.Program):
            ...     def __init__(self, length=3):
            ...         self.length = length
            ...     def step(self, superstep):
            ...         return 0
            >>> Walks(length=4).parameters()
            {'length': 4}
        """
        if declared(type(self)) and type(self).__init__ is object.__init__:
            return {}
        bound = inspect.signature(self.__init__).bind(*self.__arguments[0], **self.__arguments[1])  # type: ignore[misc]
        bound.apply_defaults()
        return dict(bound.arguments)

    def code_digest(self) -> str | None:
        """Of an author's code, if that lies elsewhere than in this class.

        :meta private:
        """
        return None

    def prepare(self, graph: GraphData) -> None:  # noqa: B027
        """Fetch the views and indexes that do not depend on a source, labels or a seed.

        Args:
            graph: This rank's part of the graph, which is also `self.graph`.
        """

    def compile(self) -> None:  # noqa: B027
        """Build machine code after `prepare`, if the program has any to build.

        :meta private:
        """

    def begin(self) -> None:  # noqa: B027
        """Change the declared state from its initial values. A resumed job does not call this."""

    def resume(self) -> None:  # noqa: B027
        """Set up what follows from the declared state, after `begin` or a checkpoint."""

    @abstractmethod
    def step(self, superstep: int) -> int:
        """Run one superstep.

        Args:
            superstep: Its number, from 0.

        Returns:
            How many vertices are still active on all ranks together. Every rank must return the
            same number, and 0 ends the job.
        """

    def initial_state(self) -> State:
        """Make the state for a new job.

        Define this, `start` and `state` for state that cannot be declared. `bsp.State` has an
        example.

        Returns:
            By default the declared state, after `begin`.
        """
        for name, kind in declared(type(self)).items():
            setattr(self, name, kind.first(len(self.graph.keys)))
        self.begin()
        return self.state()

    def start(self, state: State) -> None:
        """Take over a state, and set up whatever follows from it.

        Args:
            state: That of `initial_state`, or one from a checkpoint.
        """
        for name, kind in declared(type(self)).items():
            setattr(self, name, kind.load(state, name))
        self.resume()

    def state(self) -> State:
        """Give the state for a checkpoint.

        Returns:
            The state after the last superstep. Its arrays may change in the next.
        """
        state = State()
        for name, kind in declared(type(self)).items():
            kind.store(state, name, getattr(self, name), len(self.graph.keys))
        return state

    def output(self) -> Output:
        """Give this rank's rows of the result. `bsp.Output` has an example.

        Returns:
            By default, a column for each `VertexState` that has `result=True`.
        """
        every = declared(type(self)).items()
        if not (names := [x for x, kind in every if isinstance(kind, VertexState) and kind.result]):
            raise InputError(f"{self.name} needs `output`, or a VertexState with result=True")
        return Output([pl.Series(name, getattr(self, name)) for name in names])
