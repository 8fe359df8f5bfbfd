"""Running an author's program."""

from typing import Any, overload

from bsp.algorithms._built_in import refuse_rivals
from bsp.api.class_options import refuse_unused
from bsp.api.graph import Graph
from bsp.api.lazy import Lazy
from bsp.coordinator import job
from bsp.engine.program import Program
from bsp.engine.result import Result
from bsp.engine.table import Table
from bsp.errors import InputError, brief
from bsp.graph.data import Weight, data_of
from bsp.storage.paths import PathLike
from bsp.vertex.base import Vertex
from bsp.vertex.declaration import Declaration
from bsp.vertex.program import VertexProgram


class VertexResult(Result):
    """What `bsp.run` returns for a `Vertex` class.

    Its columns are `id` and `value`. If the value is a record, each field is a column.

    Attributes:
        aggregates: Each aggregator's last value, by its name.
        graph: The graph as the program left it.
        edges: A table of `source`, `target` and the value of each out-edge, or None if the edges
            have no values.
    """

    def __init__(self, result: Result, program: VertexProgram) -> None:
        vars(self).update(vars(result))
        self.aggregates: dict[str, Any] = program.aggregates.values
        self.graph = Graph(program.graph, result.stats)
        self.edges = None if (rows := program.edge_rows()) is None else Table(rows)
        self._objects = program.objects

    def to_dict(self) -> dict[Any, Any]:
        """Gather each id's value on every rank.

        Returns:
            A dict by id. A record is a tuple. A class without types gives the objects themselves.

        Example:
            >>> class Targets(bsp.Vertex):
            ...     def compute(self, messages):
            ...         self.value = {edge.target for edge in self.edges}
            ...         self.vote_to_halt()
            >>> bsp.run(Targets, bsp.from_edges([(1, 2)])).to_dict()
            {1: {2}, 2: set()}
        """
        if self._objects is None:
            table = self.gather()[:, : len(self.columns) - self._kept]
            return {row[0]: row[1:] if len(row) > 2 else row[1] for row in table.iter_rows()}
        ids, keys, values = self._objects
        own = dict(zip(ids.to_list(keys), values.tolist(), strict=True))
        parts = ids.comm.gather_large(own)
        merged = {vertex: value for part in parts for vertex, value in part.items()}
        return {vertex: merged[vertex] for vertex in sorted(merged)}


@overload
def run(
    program: type[Vertex],
    graph: Graph,
    /,
    *,
    weight: Weight = None,
    iterations: int | None = None,
    max_iterations: int | None = None,
    interpret: bool = False,
    checkpoint: PathLike | None = None,
    checkpoint_every: int | str | None = None,
    **parameters: object,
) -> VertexResult: ...
@overload
def run(
    program: Program,
    graph: Graph,
    /,
    *,
    iterations: int | None = None,
    max_iterations: int | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_every: int | str | None = None,
) -> Result: ...
@overload
def run(
    program: type[Vertex] | Program,
    graph: Lazy[Graph],
    /,
    *,
    weight: Weight = None,
    iterations: int | None = None,
    max_iterations: int | None = None,
    interpret: bool = False,
    checkpoint: PathLike | None = None,
    checkpoint_every: int | str | None = None,
    **parameters: object,
) -> Lazy[Result]: ...
@brief
def run(
    program: type[Vertex] | Program,
    graph: Graph | Lazy[Graph],
    /,
    *,
    weight: Weight = None,
    iterations: int | None = None,
    max_iterations: int | None = None,
    interpret: bool = False,
    checkpoint: PathLike | None = None,
    checkpoint_every: int | str | None = None,
    **parameters: object,
) -> Result | Lazy[Result]:
    """Run a `Vertex` class until all vertices halt, or a `Program` until it converges.

    Every rank must make this call.

    Args:
        program: A subclass of `bsp.Vertex`, or an instance of a subclass of `bsp.Program`.
        graph: The graph. On a lazy plan the call is only recorded, and returns a further step.
        weight: The column that a `Vertex` class reads as `edge.weight`, or False for 1. By
            default it is chosen as for `bellman_ford`.
        iterations: Stop after this many supersteps, without a warning.
        max_iterations: Stop after this many supersteps, with a warning.
        interpret: Run a typed `Vertex` class as plain Python, so that a debugger works.
        checkpoint: A folder in which to save the job's state. The same call resumes from it.
        checkpoint_every: A number of supersteps, or a time such as "10m".
        **parameters: New values for the plain attributes of a `Vertex` class. If the class has an
            attribute called `iterations`, `max_iterations` or `weight`, that keyword sets the
            attribute, and has no other effect.

    Returns:
        For a `Vertex` class, a `VertexResult` with each vertex's value. For a `Program`, a
        `Result` with its output.

    Raises:
        CompileError: A typed class cannot be compiled.
        VertexError: The class raised an exception.

    Example:
        >>> class Followers(bsp.Vertex):
        ...     bonus = 0
        ...     def compute(self, messages):
        ...         self.value = self.in_degree + self.bonus
        ...         self.vote_to_halt()
        >>> bsp.run(Followers, bsp.from_edges([(1, 2), (3, 2)]), bonus=10).to_dict()
        {1: 10, 2: 12, 3: 10}
    """
    limits: dict[str, Any] = {"weight": weight, "iterations": iterations}
    limits["max_iterations"] = max_iterations
    if isinstance(graph, Lazy):
        limits |= {"interpret": interpret or None}
        limits |= {"checkpoint": checkpoint, "checkpoint_every": checkpoint_every}
        given = {name: value for name, value in limits.items() if value is not None}
        return Lazy._deferring(run, program, graph, **given, **parameters)
    data_of(graph, "after the program, bsp.run")
    for name, value in limits.items():
        if isinstance(program, type) and hasattr(program, name) and value is not None:
            parameters[name], limits[name] = value, None
    weight = limits.pop("weight")
    refuse_rivals([name for name, value in limits.items() if value is not None])
    limits |= {"checkpoint": checkpoint, "checkpoint_every": checkpoint_every}
    if isinstance(program, Program):
        if parameters or weight is not None:
            raise InputError("a Program takes its parameters when it is made, not from bsp.run")
        if interpret:
            raise InputError("interpret is for subclasses of bsp.Vertex")
        return job.run(program, graph, **limits)
    declaration = Declaration(program, parameters)
    refuse_unused(declaration, parameters, weight is not None and weight is not False)
    adapter = VertexProgram(declaration, weight, interpret)
    result = VertexResult(job.run(adapter, graph, **limits), adapter)
    vars(adapter.runner).clear()  # it is in cycles, so its mail would wait for the collector
    return result
