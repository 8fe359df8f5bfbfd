"""The MPI libraries under test: this environment's, and another beside it."""

import functools
import os
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.processes import run

DEBIANS_OPEN_MPI = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/libmpi.so.40"
OTHER = os.environ.get("BSP_TEST_LIBMPI", DEBIANS_OPEN_MPI)
NAMES = ("own", "other")
ASK = "from bsp.coordinator.launcher import find_launcher; print(*find_launcher())"


class Library(NamedTuple):
    env: dict[str, str]
    mpiexec: str
    is_mpich: bool

    @property
    def plugin(self):
        return "--mpi=pmi2" if self.is_mpich else "--mpi=pmix"


@functools.cache
def library_called(name):
    if name == "other" and not Path(OTHER).exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Debian's openmpi-bin")
    env = {"MPI4PY_LIBMPI": OTHER} if name == "other" else {}
    version = run(sys.executable, "-m", "mpi4py", "--mpi-lib-version", env=env).stdout
    mpiexec = run(sys.executable, "-P", "-c", ASK, env=env).stdout.strip()
    return Library(env, mpiexec, "MPICH" in version)


@pytest.fixture(params=NAMES)
def library(request, monkeypatch):
    """Each in turn, for all that the test starts."""
    library_called("own")  # before the environment names the other
    chosen = library_called(request.param)
    for name, value in chosen.env.items():
        monkeypatch.setenv(name, value)
    return chosen
