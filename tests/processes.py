"""Running real processes under a time-out."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from bsp.coordinator.launcher import OPEN_MPI_SETTINGS, find_launcher

ROOT = Path(__file__).parents[1]
BSP = [sys.executable, "-P", "-m", "bsp"]
SLEEPING = {"MPIR_CVAR_ENABLE_HEAVY_YIELD": "1"}  # ranks that wait leave their cores to others


def mpiexec(ranks):
    return [*find_launcher(), "-n", str(ranks)]


@contextlib.contextmanager
def started(*command, cwd=None, env=None, talks=False):
    with subprocess.Popen(
        [str(word) for word in command],
        cwd=cwd,
        env=OPEN_MPI_SETTINGS | SLEEPING | dict(os.environ) | (env or {}),
        stdin=subprocess.PIPE if talks else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)


def run(*command, timeout=60, **settings):
    with started(*command, **settings) as process:
        out, err = process.communicate(timeout=timeout)
    return subprocess.CompletedProcess(command, process.returncode, out, err)
