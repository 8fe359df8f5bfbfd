"""What the surrounding launcher says about this process. Imports nothing heavy."""

import os
import sys
import time
from collections.abc import Callable

from bsp.partition.runtime import membership
from bsp.partition.runtime.membership import Place

MOST_RANKS = 1_000_000
RANKS = "BSP_RANKS"  # how many the supervisor has asked its launcher for
RESTARTS = "BSP_RESTARTS"
CONTROL = "BSP_CONTROL"  # the supervisor's folder, which also tells its job from others
OWNER = "BSP_OWNER"  # the process that these variables belong to, then the marks of its places
# What holds for one job, and not for a job that it starts.
PRIVATE = (
    RANKS,
    RESTARTS,
    CONTROL,
    OWNER,
    "BSP_CHECKPOINT",
    "BSP_CHECKPOINT_EVERY",
    "BSP_TERMINAL",
)

on_leaving: list[Callable[[int], None]] = []  # told the exit status before a failure ends the job


class _Waiting:
    """Surrounds each wait for other ranks. `count` is odd during one."""

    count, seconds = 0, 0.0

    def __enter__(self) -> None:
        self.count += 1
        self.seconds -= time.perf_counter()

    def __exit__(self, *_: object) -> None:
        self.seconds += time.perf_counter()
        self.count += 1


waiting = _Waiting()


def _take_place() -> list[membership.Launcher]:
    """Drop what a parent's job has left here, and keep this process's place from its children."""
    owner, *taken = os.environ.get(OWNER, "").split(" ")
    if owner in ("", str(os.getpid())):
        taken = []
    else:
        for name in PRIVATE:
            os.environ.pop(name, None)
    os.environ[OWNER] = " ".join([str(os.getpid()), *membership.present().values()])
    return membership.own_launchers(taken)


launchers = _take_place()
place = membership.place_among(launchers)  # None for a process that no launcher started
if RANKS in os.environ:
    place = (place or Place())._replace(ranks=int(os.environ[RANKS]))


def launched_rank() -> int:
    """This process's rank, known without MPI."""
    return place.rank if place else 0


def may_have_peers() -> bool:
    """Whether a launcher has started this process, and perhaps others with it."""
    return place is not None and place.ranks != 1


def needs_mpi() -> bool:
    """Also if the user's code has brought MPI, and so may know of ranks by other means."""
    return may_have_peers() or (place is None and "mpi4py.MPI" in sys.modules)


def restarts() -> list[str]:
    """Why each earlier attempt of this job ended, as its supervisor says."""
    return [cause for cause in os.environ.get(RESTARTS, "").split(";") if cause]


def has_terminal() -> bool:
    """Whether a person watches standard error. A launcher hides that, so `-n` passes it on."""
    return sys.stderr.isatty() or os.environ.get("BSP_TERMINAL") == "1"


def clear_line() -> str:
    return "\r\x1b[K" if has_terminal() else ""
