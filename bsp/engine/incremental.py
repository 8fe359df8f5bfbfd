"""Programs that follow a graph as it changes. Every method is collective."""

from abc import abstractmethod

from bsp.engine import loop
from bsp.engine.program import Program
from bsp.engine.state import VertexState, declared
from bsp.graph.dynamic import Change, DynamicGraph
from bsp.words import counted


class Incremental(Program):
    """On a stream, `prepare` and `resume` first see an empty graph, and `begin` is not called.

    They run again whenever the graph has replaced an array, once the declared state has grown.
    """

    weighs_by_default = False
    max_iterations: int | None = None  # for each change

    @abstractmethod
    def follow(self, change: Change) -> int:
        """Mend the state, and return how many vertices on all ranks are active."""


class IncrementalRun:
    """One program on one graph. `converged` is as of the last change."""

    def __init__(self, program: Incremental, graph: DynamicGraph) -> None:
        self.program, self.graph, self.converged = program, graph, True
        program.graph = graph
        for name, kind in declared(type(program)).items():
            setattr(program, name, kind.first(len(graph.keys)))
        self._fit()

    def _fit(self) -> None:
        program, self._version = self.program, self.graph.version
        for name, kind in declared(type(program)).items():
            if isinstance(kind, VertexState):
                old, grown = getattr(program, name), kind.first(len(self.graph.keys))
                grown[: len(old)] = old
                setattr(program, name, grown)
        program.prepare(self.graph)
        program.resume()

    def update(self, change: Change) -> int:
        """Bring the program up to date, and return the supersteps taken."""
        program = self.program
        if self._version != self.graph.version:
            self._fit()
        program.finished = False
        limits = loop.Limits(None, program.max_iterations)
        done, active = loop.supersteps(program, limits, 0, program.follow(change))
        self.converged = not active
        if active:
            self.graph.comm.warn(f"{program.name} did not converge in {counted(done, 'superstep')}")
        return done
