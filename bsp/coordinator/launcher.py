"""Finding the launcher that belongs to the MPI library. Imports nothing heavy."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from bsp.errors import InputError
from bsp.partition.runtime import membership
from bsp.partition.runtime.launch import MOST_RANKS, PRIVATE

# Open MPI would refuse more ranks than cores, and root, which is who runs most containers.
# It would also bind each rank to one core, where its threads could not spread out.
OPEN_MPI_SETTINGS = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_orte_execute_quiet": "1",
}
# Slurm sends SIGTERM to Open MPI's daemons too, and within a second they would kill their ranks.
DAEMONS = {"OMPI_MCA_orte_launch_agent": "orted", "PRTE_MCA_prte_launch_agent": "prted"}
CARRIED = ("BSP_", "MPI4PY_", "PYTHONHASHSEED", "PYTHONPATH", "POLARS_MAX_THREADS")


def _srun_options() -> list[str]:
    """Without --wait it leaves the ranks waiting for one that has died; its -K would only ask them
    to stop. Slurm 22.05's srun does not inherit the job's --cpus-per-task."""
    cpus = os.environ.get("SLURM_CPUS_PER_TASK")
    return ["--wait=3", *([f"--cpus-per-task={cpus}"] if cpus else [])]


def find_launcher() -> list[str]:
    """mpi4py prefers MPI4PY_LIBMPI, then this environment's library, so their launchers lead."""
    if chosen := shlex.split(os.environ.get("BSP_LAUNCHER", "")):
        if not (found := shutil.which(chosen[0])):
            raise InputError(f"BSP_LAUNCHER names {chosen[0]}, which is not a program")
        return [found, *_srun_options() * (Path(found).name == "srun"), *chosen[1:]]
    library = os.environ.get("MPI4PY_LIBMPI")
    prefixes = Path(library).parents if library else [Path(sys.prefix)]
    folders = [*(str(prefix / "bin") for prefix in prefixes), *os.get_exec_path()]
    for folder in folders:
        for name in ("mpiexec", "mpirun"):
            if found := shutil.which(name, path=folder):
                return [found]
    if "SLURM_JOB_ID" in os.environ and (found := shutil.which("srun")):
        return [found, *_srun_options()]
    raise InputError(
        "-n needs MPI, and no mpiexec was found. Load your site's MPI module, or "
        "`pip install mpich`; or leave -n out to run on one rank"
    )


def launch_command(ranks: int, hosts: dict[str, int] | None = None) -> list[str]:
    """What to put before a command, to run it on so many ranks, and so many on each host."""
    if not 1 <= ranks <= MOST_RANKS:
        raise InputError(f"-n must be from 1 to {MOST_RANKS:,}, not {ranks}")
    if not hosts:
        return [*find_launcher(), "-n", str(ranks)] if ranks > 1 else []
    if Path((program := find_launcher())[0]).name == "srun":
        places = ",".join(host for host, count in hosts.items() for _ in range(count))
        return [*program, f"--nodelist={places}", "--distribution=arbitrary", "-n", str(ranks)]
    slots = ",".join(f"{host}:{count}" for host, count in hosts.items())
    return [*program, "-host", slots, "-n", str(ranks)]


def carrying(variables: dict[str, str]) -> list[str]:
    """What to put after that. Open MPI would not take the environment to other hosts."""
    settings = (f"{x}={y}" for x, y in variables.items() if x.startswith(CARRIED))
    # A rank that is still starting leaves SIGTERM to the supervisor, which passes it on later.
    # The shell is also there since env would take a=b/python for a setting.
    return ["env", *settings, "sh", "-c", 'trap "" TERM; exec "$@"', "sh"]


def environment() -> dict[str, str]:
    """For a new job, without what belongs to a job or a step that this process is in."""
    foreign = {*PRIVATE, *membership.strays(())}
    inherited = {name: value for name, value in os.environ.items() if name not in foreign}
    # A fixed hash seed makes sets of strings repeat their order.
    settings = OPEN_MPI_SETTINGS | {"PYTHONHASHSEED": "0"}
    if "SLURM_STEP_ID" in os.environ:  # such as a shell's, which holds the allocation's cores
        settings["SLURM_OVERLAP"] = "1"
    return settings | inherited


def shielded_daemons() -> dict[str, str]:
    """Settings that keep SIGTERM from Open MPI's daemons on the other nodes of a Slurm job."""
    shield = [sys.executable, "-I", str(Path(__file__).with_name("shield.py"))]
    # Open MPI cuts these settings at a blank or an =, and knows no quotes.
    if "SLURM_JOB_ID" not in os.environ or re.search(r"[\s=]", "".join(shield)):
        return {}
    return {name: " ".join([*shield, daemon]) for name, daemon in DAEMONS.items()}
