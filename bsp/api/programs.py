"""Running an author's program."""

from typing import Any

from bsp.algorithms._built_in import refuse_rivals
from bsp.api.class_options import refuse_unused
from bsp.api.graph import Graph
from bsp.api.lazy import Lazy
from bsp.coordinator import job
from bsp.engine.program import Program
from bsp.engine.result import Result
from bsp.engine.table import Table
from bsp.errors import InputError
from bsp.graph.data import Weight, data_of
from bsp.storage.paths import PathLike
from bsp.vertex.base import Vertex
from bsp.vertex.declaration import Declaration
from bsp.vertex.program import VertexProgram


class VertexResult(Result):
    """The values that a `Vertex` program left.

    Attributes:
        aggregates: Each aggregator's last value.
        graph: The graph as the program left it.
        edges: `source`, `target` and the value of each out-edge; None if edges have no values.
    """

    def __init__(self, result: Result, program: VertexProgram) -> None:
        vars(self).update(vars(result))
        self.aggregates, self.graph = program.aggregates.values, Graph(program.graph, result.stats)
        self.edges = None if (rows := program.edge_rows()) is None else Table(rows)
        self._objects = program.objects

    def to_dict(self) -> dict[Any, Any]:
        """Each id's value, on every rank: a tuple for a record, and untyped the object itself."""
        if self._objects is None:
            table = self.gather()[:, : len(self.columns) - self._kept]
            return {row[0]: row[1:] if len(row) > 2 else row[1] for row in table.iter_rows()}
        ids, keys, values = self._objects
        own = dict(zip(ids.to_list(keys), values.tolist(), strict=True))
        parts = ids.comm.gather_large(own)
        merged = {vertex: value for part in parts for vertex, value in part.items()}
        return {vertex: merged[vertex] for vertex in sorted(merged)}


def run(
    program: type[Vertex] | Program,
    graph: Graph,
    /,
    *,
    weight: Weight = None,
    max_iterations: int | None = None,
    interpret: bool = False,
    checkpoint: PathLike | None = None,
    checkpoint_every: int | str | None = None,
    **parameters: Any,
) -> Any:
    """Collective. Run a `Vertex` class until all vertices halt, or a `Program` until it converges.

    Args:
        weight: The column of `edge.weight`, or False for 1. By default as for shortest paths.
        max_iterations: Stop unconverged after so many supersteps.
        interpret: Run a typed class as plain Python, for the debugger.
        checkpoint: A folder. The same call again resumes from it.
        checkpoint_every: A number of supersteps, or a time such as "10m".
        parameters: New values for the class's plain attributes. `iterations` stops the job
            after so many supersteps, without a warning. If the class has an attribute called
            `iterations`, `max_iterations` or `weight`, that keyword sets it instead.

    Raises:
        CompileError: A typed class cannot be compiled.
        VertexError: The class raised an exception.
    """
    if isinstance(graph, Lazy):
        options: dict[str, Any] = {"weight": weight, "max_iterations": max_iterations}
        options |= {"interpret": interpret or None}
        options |= {"checkpoint": checkpoint, "checkpoint_every": checkpoint_every}
        given = {name: value for name, value in options.items() if value is not None}
        return Lazy._deferring(run, program, graph, **given, **parameters)
    data_of(graph, "after the program, bsp.run")
    limits: dict[str, Any] = {"iterations": parameters.pop("iterations", None), "weight": weight}
    limits["max_iterations"] = max_iterations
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
