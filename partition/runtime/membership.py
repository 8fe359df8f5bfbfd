"""Whether this process is a rank of some launcher's job. Imports nothing heavy.

A launcher tells each rank its place in environment variables, and all that the rank starts
inherits them. They reach a wrapped command, as in `srun time bsp ...`, which is the rank. They
also reach a command typed into an `srun --pty` shell, a notebook's kernel and a rank's own child,
which are not. So variables count only if their launcher can still be reached, and no process on
their way here has kept the place for itself. Of several launchers the nearest counts.
"""

import contextlib
import os
import re
import stat
import sys
from collections.abc import Callable, Collection, Mapping
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from psutil import Process

SHELLS = ("sh", "ash", "bash", "csh", "dash", "fish", "ksh", "tcsh", "zsh")
SHELL_SETTINGS = ("--rcfile", "--init-file")  # the word after these is no script
KERNELS = ("ipykernel", "ipykernel_launcher")


class Place(NamedTuple):
    rank: int = 0
    ranks: int | None = None  # some launchers tell only the MPI library
    neighbours: int = 1  # the ranks on this host


class Launcher(NamedTuple):
    """The names of its variables."""

    address: tuple[str, ...]  # these differ from one job to the next
    rank: str
    ranks: str = ""
    neighbours: str = ""
    is_reachable: Callable[[], bool] = lambda: True
    library_reads: str = "$^"  # a pattern of those by which an MPI library would call on it

    def mark(self, variables: Mapping[str, str], pid: int) -> str:
        """What tells this place from any other, as the process `pid` has it."""
        words = [variables.get(name, "") for name in (self.rank, *self.address)]
        if "PMI_FD" in self.address:  # two jobs may well use the same number
            with contextlib.suppress(OSError):
                words.append(str(Path(f"/proc/{pid}/fd", words[1]).stat().st_ino))
        return ",".join([self.rank, *words])


def _number(name: str) -> int | None:
    match = re.match(r"\d{1,9}", os.environ.get(name, ""))
    return int(match[0]) if match else None


def _has_pmi_socket() -> bool:
    try:
        socket = _number("PMI_FD") or -1
        return os.get_inheritable(socket) and stat.S_ISSOCK(os.fstat(socket).st_mode)
    except OSError:
        return False


def _is_batch_script() -> bool:
    """sbatch passes on the variables of the step from which it was called."""
    import psutil

    names = ""
    with contextlib.suppress(OSError):
        names += Path("/proc/self/cgroup").read_text()
    with contextlib.suppress(psutil.Error):  # some sites hide the processes of other users
        names += " ".join(
            psutil.Process(psutil.Process(_number("SLURM_TASK_PID")).ppid()).cmdline()
        )
    return bool(re.search(r"(/step_|^slurmstepd: \[\d+\.)(batch|interactive|extern)", names, re.M))


def _is_slurm_task() -> bool:
    if _number("SLURM_STEP_NUM_TASKS") is None or _is_batch_script():
        return False
    lineage = _lineage()
    # A container hides the task's process. Only task 0 can be a shell, though.
    return bool(
        _number("SLURM_TASK_PID") in [process.pid for process in lineage]
        or _has_same_place(SLURM, lineage[-1])
        or _number("SLURM_PROCID")
    )


def _has_pmix_server() -> bool:
    namespace = os.environ.get("PMIX_NAMESPACE", "")
    if not namespace.startswith("slurm."):
        return bool(namespace)
    # srun passes on those of the step from which it was called, unless it has new ones.
    is_this_step = namespace.endswith(f".{os.environ.get('SLURM_STEP_ID')}")
    return is_this_step and not (_has_pmi_socket() or _is_batch_script())


SLURM = Launcher(
    ("SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_TASK_PID"),
    "SLURM_PROCID",
    "SLURM_STEP_NUM_TASKS",
    "SLURM_STEP_TASKS_PER_NODE",
    _is_slurm_task,
)
LAUNCHERS = (
    Launcher(
        ("PMI_FD",),
        "PMI_RANK",
        "PMI_SIZE",
        "MPI_LOCALNRANKS",
        _has_pmi_socket,
        "PMI_(FD|RANK|SIZE)",
    ),
    Launcher(("PMI_PORT",), "PMI_ID", "", "MPI_LOCALNRANKS", library_reads="PMI_(PORT|ID)"),
    Launcher(
        ("PMIX_NAMESPACE",),
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        "OMPI_COMM_WORLD_LOCAL_SIZE",
        _has_pmix_server,
        r"OMPI_(COMM_WORLD_\w+|UNIVERSE_SIZE|MCA_(ess|pmix|orte_(hnp_uri|local_daemon_uri|launch))\w*)",
    ),
    Launcher(("PMIX_NAMESPACE",), "PMIX_RANK", "", "", _has_pmix_server, r"PMIX_(?!MCA_)\w+"),
    Launcher(("PALS_APID",), "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_SIZE"),
    Launcher(("ALPS_APP_ID",), "ALPS_APP_PE", "PMI_SIZE"),
    SLURM,
)


def present() -> dict[Launcher, str]:
    """The launchers whose variables this process has, each with its mark."""
    found = (launcher for launcher in LAUNCHERS if _number(launcher.rank) is not None)
    return {launcher: launcher.mark(os.environ, os.getpid()) for launcher in found}


def own_launchers(taken: Collection[str]) -> list[Launcher]:
    """Those that started this process. `taken` holds the marks of another process's places."""
    ways = {
        launcher: _way(launcher)
        for launcher, mark in present().items()
        if mark not in taken and launcher.is_reachable()
    }
    nearest = min(ways.values(), key=len, default=[])
    if not ways or _is_kept(nearest):
        return []
    return [launcher for launcher, way in ways.items() if len(way) == len(nearest)]


def place_among(launchers: list[Launcher]) -> Place | None:
    if not launchers:
        return None
    ranks = next(filter(None, (_number(launcher.ranks) for launcher in launchers)), None)
    neighbours = next(filter(None, (_number(launcher.neighbours) for launcher in launchers)), 1)
    return Place(_number(launchers[0].rank) or 0, ranks, neighbours)


def strays(own: Collection[Launcher]) -> list[str]:
    """The variables that would lead an MPI library to any other launcher."""
    others = (x for x in LAUNCHERS if x not in own and x.address[0] in os.environ)
    pattern = "|".join(launcher.library_reads for launcher in others)
    return [name for name in os.environ if re.fullmatch(pattern, name)]


def _lineage() -> "list[Process]":
    """This process, its parent, and so on, as far as they can be seen."""
    import psutil

    lineage = [psutil.Process()]
    with contextlib.suppress(psutil.Error):
        while parent := lineage[-1].ppid():
            lineage.append(psutil.Process(parent))
    return lineage


def _has_same_place(launcher: Launcher, process: "Process") -> bool:
    import psutil

    try:
        theirs = launcher.mark(process.environ(), process.pid)
    except psutil.Error:
        return False
    return theirs == launcher.mark(os.environ, os.getpid())


def _way(launcher: Launcher) -> "list[Process]":
    """This process, and the ancestors through which the launcher's variables came to it."""
    me, *ancestors = _lineage()
    return [me, *takewhile(lambda process: _has_same_place(launcher, process), ancestors)]


def _is_kept(way: "list[Process]") -> bool:
    """Whether the place went to a person's prompt, or to an MPI program that is not this one."""
    import psutil

    if hasattr(sys, "ps1") and os.isatty(0):
        return True
    for process in way:
        with contextlib.suppress(psutil.Error):
            if _is_prompt(process):
                return True
    return not _has_mpi(way[0]) and any(map(_has_mpi, way[1:]))  # LD_PRELOAD gives it to all


def _is_prompt(process: "Process") -> bool:
    program, *words = process.cmdline() or [""]
    if Path(program).name.lstrip("-") not in SHELLS:
        return any(word in KERNELS for word in words)
    pairs = zip(["", *words], words, strict=False)
    has_script = any(word[:1] != "-" and before not in SHELL_SETTINGS for before, word in pairs)
    return not has_script and process.terminal() is not None


def _has_mpi(process: "Process") -> bool:
    try:
        return bool(re.search(rb"/libmpi(ch)?[._]", Path(f"/proc/{process.pid}/maps").read_bytes()))
    except OSError:
        return False
