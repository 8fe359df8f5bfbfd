"""`bsp.check_ranks`: running an author's class on several numbers of real ranks."""

import math
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from bsp.api.graph import Graph
from bsp.api.programs import VertexResult, run
from bsp.api.sources import read
from bsp.coordinator.launcher import environment, launch_command
from bsp.engine.table import Table
from bsp.errors import InputError, brief
from bsp.partition.runtime.world import communicator
from bsp.vertex.base import Vertex

Outcome = dict[str, Any]


@brief
def check_ranks(
    program: type[Vertex],
    graph: Graph,
    /,
    *,
    ranks: Sequence[int] = (2, 3),
    rel_tol: float = 1e-9,
    timeout: float = 120,
    **parameters: object,
) -> pl.DataFrame:
    """Assert that a `Vertex` class gives the same result on several numbers of real ranks.

    Call it from a single process, such as a test. It runs the class on one rank, and then starts
    the others itself. A typed class runs both compiled and interpreted each time. The runs must
    agree in their values, the edges' values, the graph as it was left, the aggregates, the number
    of supersteps, and whether the job converged.

    Args:
        program: A subclass of `bsp.Vertex`.
        graph: A small graph to try it on.
        ranks: The numbers of ranks to compare with one rank.
        rel_tol: The relative difference that is allowed between floats.
        timeout: The seconds that the runs on each number of ranks may take.
        **parameters: Passed to `bsp.run`: the class's parameters, and also `weight`,
            `iterations`, `max_iterations` or `interpret`.

    Returns:
        The vertices' values.

    Raises:
        AssertionError: Two runs differ, or one fails.

    Example:
        >>> class Degree(bsp.Vertex):
        ...     def compute(self, messages):
        ...         self.value = self.out_degree
        ...         self.vote_to_halt()
        >>> bsp.check_ranks(Degree, bsp.from_edges([(1, 2)]), ranks=[2]).rows()
        [(1, 1), (2, 0)]
    """
    if graph.data.comm.size > 1:
        raise InputError("check_ranks starts ranks of its own: call it from a single process")
    if "checkpoint" in parameters:
        raise InputError("check_ranks takes no checkpoint: each run would resume the one before")
    outcomes = _outcomes(program, graph, parameters)
    expected = outcomes[""]

    def compare(found: dict[str, Outcome], where: str) -> None:
        for mode, outcome in found.items():
            for part, value in outcome.items():
                if difference := _difference(value, expected[part], rel_tol):
                    raise AssertionError(
                        f"{program.__name__} gives another result{mode}{where}, "
                        f"in {part}: {difference}"
                    )

    compare(outcomes, "")
    with tempfile.TemporaryDirectory(prefix="bsp-check-") as folder:
        graph.write(Path(folder, "graph.bsp"))
        Path(folder, "job").write_bytes(cloudpickle.dumps((program, parameters)))
        for count in ranks:
            _start(count, folder, timeout)
            compare(pickle.loads(Path(folder, "outcomes").read_bytes()), f" on {count} ranks")
    values: pl.DataFrame = expected["its values"]
    return values


def _outcomes(program: type[Vertex], graph: Graph, options: dict[str, Any]) -> dict[str, Outcome]:
    """Collective. All that a run gives, in each mode that the class has."""
    modes = {"": options}
    if program.value_type is not None and not options.get("interpret"):
        modes[" interpreted"] = options | {"interpret": True}
    return {mode: _outcome(run(program, graph, **given)) for mode, given in modes.items()}


def _outcome(result: VertexResult) -> Outcome:
    return {
        "its values": result.gather(),
        "its edges' values": None if result.edges is None else _in_order(result.edges),
        "the vertices that it leaves": result.graph.vertices.gather(),
        "the edges that it leaves": _in_order(result.graph.edges),
        "its aggregates": result.aggregates,
        "its number of supersteps": result.supersteps,
        "whether it converges": result.converged,
    }


def _in_order(edges: Table) -> pl.DataFrame:
    """Parallel edges come in any order."""
    return edges.gather().sort(pl.all())


def _difference(found: Any, expected: Any, rel_tol: float) -> str | None:
    if not (isinstance(found, pl.DataFrame) and isinstance(expected, pl.DataFrame)):
        return None if _is_close(found, expected, rel_tol) else f"{found!r}, not {expected!r}"
    try:
        assert_frame_equal(found, expected, rel_tol=rel_tol, abs_tol=0)
    except AssertionError as error:
        return str(error)
    return None


def _is_close(a: Any, b: Any, rel_tol: float) -> bool:
    """An untyped aggregate is any object."""
    a, b = (x.tolist() if isinstance(x, np.ndarray | np.generic) else x for x in (a, b))
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=rel_tol) or (math.isnan(a) and math.isnan(b))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_is_close(a[key], b[key], rel_tol) for key in a)
    if isinstance(a, tuple | list) and isinstance(b, tuple | list):
        return len(a) == len(b) and all(map(_is_close, a, b, [rel_tol] * len(a)))
    equality: Any = type(a).__eq__
    if type(a) is type(b) and equality is object.__eq__ and hasattr(a, "__dict__"):
        return a is b or _is_close(vars(a), vars(b), rel_tol)
    return bool(a == b)


def _start(ranks: int, folder: str, timeout: float) -> None:
    command = [*launch_command(ranks), sys.executable, "-P", "-m", __name__, folder]
    paths = {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)}
    with subprocess.Popen(
        command,
        env=environment() | paths,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as launcher:
        try:
            _, errors = launcher.communicate(timeout=timeout)
        except BaseException:
            launcher.terminate()  # a kill would leave the ranks running
            raise
    if launcher.returncode:
        raise AssertionError(f"the run on {ranks} ranks failed:\n{errors}")


def _run_one(folder: Path) -> None:
    comm = communicator()
    program, options = pickle.loads((folder / "job").read_bytes())
    outcomes = _outcomes(program, read(folder / "graph.bsp"), options)
    if comm.rank == 0:
        (folder / "outcomes").write_bytes(cloudpickle.dumps(outcomes))


if __name__ == "__main__":
    _run_one(Path(sys.argv[1]))
