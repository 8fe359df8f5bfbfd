"""Running real processes under a time-out."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from bsp.cli.launcher import OPEN_MPI_SETTINGS, find_mpiexec

ROOT = Path(__file__).parents[1]
BSP = [sys.executable, "-P", "-m", "bsp"]


def mpiexec(ranks):
    return [find_mpiexec(), "-n", str(ranks)]


def run(*command, cwd=None, env=None, timeout=60):
    environment = OPEN_MPI_SETTINGS | dict(os.environ) | (env or {})
    with subprocess.Popen(
        [str(word) for word in command],
        cwd=cwd,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            out, err = process.communicate(timeout=timeout)
        except BaseException:
            os.killpg(process.pid, signal.SIGTERM)
            raise
    return subprocess.CompletedProcess(command, process.returncode, out, err)
