"""`bsp.check_ranks`: running an author's class on several numbers of real ranks."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cloudpickle
import polars as pl
from polars.testing import assert_frame_equal

from bsp.api.graph import Graph
from bsp.api.programs import run
from bsp.api.sources import read
from bsp.coordinator.launcher import environment, launch_command
from bsp.engine.vertex.base import Vertex
from bsp.errors import InputError
from bsp.partition.world import communicator


def check_ranks(
    program: type[Vertex],
    graph: Graph,
    /,
    *,
    ranks: Sequence[int] = (2, 3),
    rel_tol: float = 1e-9,
    timeout: float = 120,
    **options: Any,
) -> pl.DataFrame:
    """Assert that a class gives one result on 1 rank and on each of `ranks`, and if it is typed
    also when interpreted. Return that result. Call it from one process, such as a test.

    Args:
        rel_tol: By how much floats may differ.
        timeout: Seconds for each run on several ranks.
        options: As for `bsp.run`.
    """
    if graph.data.comm.size > 1:
        raise InputError("check_ranks starts ranks of its own: call it from a single process")
    expected: pl.DataFrame = run(program, graph, **options).gather()

    def compare(found: pl.DataFrame, how: str) -> None:
        try:
            assert_frame_equal(found, expected, rel_tol=rel_tol, abs_tol=0)
        except AssertionError as error:
            raise AssertionError(
                f"{program.__name__} gives another result {how}: {error}"
            ) from None

    if program.value_type is not None:
        interpreted: dict[str, Any] = options | {"interpret": True}
        compare(run(program, graph, **interpreted).gather(), "interpreted")
    with tempfile.TemporaryDirectory(prefix="bsp-check-") as folder:
        graph.write(Path(folder, "graph.bsp"))
        Path(folder, "job").write_bytes(cloudpickle.dumps((program, options)))
        for count in ranks:
            _start(count, folder, timeout)
            compare(pl.read_parquet(Path(folder, "result.parquet")), f"on {count} ranks")
    return expected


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
    communicator()
    program, options = pickle.loads((folder / "job").read_bytes())
    run(program, read(folder / "graph.bsp"), **options).write(folder / "result.parquet")


if __name__ == "__main__":
    _run_one(Path(sys.argv[1]))
