"""`-n`: starting ranks with the launcher that belongs to the MPI library."""

import os
import shutil
import sys
import time
from pathlib import Path
from typing import NoReturn

from bsp.errors import InputError
from bsp.partition import launch

STARTED = "BSP_STARTED_BY_N"
MOST_RANKS = 1_000_000
# Open MPI would refuse more ranks than cores, and root, which is who runs most containers.
OPEN_MPI_SETTINGS = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_orte_execute_quiet": "1",
}


def find_mpiexec() -> str:
    """mpi4py prefers MPI4PY_LIBMPI, then this environment's library, so their launchers lead."""
    if chosen := os.environ.get("BSP_MPIEXEC"):
        if found := shutil.which(chosen):
            return found
        raise InputError(f"BSP_MPIEXEC names {chosen}, which is not a program")
    library = os.environ.get("MPI4PY_LIBMPI")
    prefixes = Path(library).parents if library else [Path(sys.prefix)]
    folders = [*(str(prefix / "bin") for prefix in prefixes), *os.get_exec_path()]
    for folder in folders:
        for name in ("mpiexec", "mpirun"):
            if found := shutil.which(name, path=folder):
                return found
    raise InputError(
        "-n needs MPI, and no mpiexec was found. Load your site's MPI module, or "
        "`pip install mpich`; or leave -n out to run on one rank"
    )


def start_ranks(ranks: int | None) -> None:
    """Replace this process with a launcher of the same command, unless it is one of the ranks."""
    if os.environ.pop(STARTED, None) or ranks is None:
        return
    if (launch.launched_ranks() or 1) > 1:
        raise InputError(f"-n starts ranks, but this is already a job of {launch.launched_ranks()}")
    if not 1 <= ranks <= MOST_RANKS:
        raise InputError(f"-n must be from 1 to {MOST_RANKS:,}, not {ranks}")
    if ranks == 1:
        return
    environment = OPEN_MPI_SETTINGS | dict(os.environ) | {STARTED: "1"}
    if sys.stderr.isatty():
        environment["BSP_TERMINAL"] = "1"
    command = [find_mpiexec(), "-n", str(ranks), sys.executable, "-P", "-m", "bsp", *sys.argv[1:]]
    # A launcher reads its standard input, which would eat the lines of a calling `while read`.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.execve(command[0], command, environment)


def let_rank_0_speak() -> None:
    """Launchers end a job at the first rank that fails, perhaps before rank 0 has said why.

    Once MPI is running, its shutdown holds all ranks back. Before that, only a pause can.
    """
    mpi = sys.modules.get("mpi4py.MPI")
    if launch.launched_rank() > 0 and not (mpi and mpi.COMM_WORLD.size > 1):
        time.sleep(0.5)


def clear_line() -> str:
    return "\r\x1b[K" if launch.has_terminal() else ""


def leave_at_once(status: int) -> NoReturn:
    """Exit without MPI's shutdown, which would wait for ranks that are still in a collective."""
    sys.stderr.flush()
    os._exit(status)
