"""How many threads a rank uses: its share of the cores it was given. Imports nothing heavy."""

import contextlib
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from numbers import Integral

from bsp.errors import InputError
from bsp.kernels import threads
from bsp.partition.runtime import cgroups, launch

MOST_THREADS = 1024
CHOSEN = "BSP_THREADS"
LIBRARIES = ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS")  # each reads its own when it starts
OURS = "BSP_LIBRARY_THREADS"  # those settings that bsp made, here or in a parent, and may change

_called: int | None = None  # by `set_threads`
_masks: Sequence[set[int]] = ()  # of this host's ranks, once MPI has told them


def set_threads(n: int | None) -> None:
    """Use so many threads in this rank from now on. Results do not depend on the number.

    Polars keeps the threads that it started with, so call this before the first use of a graph.

    Args:
        n: From 1 to 1,024. None goes back to `$BSP_THREADS`, or else to this rank's share of
            the cores.

    Example:
        >>> bsp.set_threads(2)
        >>> bsp.algorithms.degrees(bsp.from_edges([(1, 2)])).stats["threads"]
        2
        >>> bsp.set_threads(None)
    """
    global _called
    _called = None if n is None else checked(n, "the number of threads")
    settle()


def checked(count: object, name: str) -> int:
    if isinstance(count, Integral) and 1 <= int(count) <= MOST_THREADS:
        return int(count)
    raise InputError(f"{name} must be a whole number from 1 to {MOST_THREADS:,}, not {count!r}")


def allowed() -> set[int]:
    """The cores that this process may run on."""
    has_affinity = hasattr(os, "sched_getaffinity")
    return os.sched_getaffinity(0) if has_affinity else set(range(os.cpu_count() or 1))


def limits() -> Iterator[tuple[float, str]]:
    """Each bound on this rank's cores, and its cause."""
    ranks, mine = max(launch.place.neighbours if launch.place else 1, len(_masks)), allowed()
    if len(_masks) == ranks:
        users = Counter(core for mask in _masks for core in mask)
        yield sum(1 / max(users[core], 1) for core in mine), "the cores that it may run on"
    else:  # the others may well run on the same ones
        yield len(mine) / ranks, "the cores that it may run on"
    quotas = [file.read_text().split() for file in cgroups.files("", "cpu.max")]
    for file in cgroups.files("cpu", "cpu.cfs_quota_us"):
        quotas.append([file.read_text(), file.with_name("cpu.cfs_period_us").read_text()])
    for quota, period in quotas:
        if quota.strip().isdecimal():
            yield int(quota) / int(period) / ranks, "the cgroup's quota"
    if (cpus := os.environ.get("SLURM_CPUS_PER_TASK", "")).isdecimal():
        yield int(cpus), "Slurm's --cpus-per-task"
    if (cpus := os.environ.get("SLURM_CPUS_ON_NODE", "")).isdecimal():
        yield int(cpus) / ranks, "Slurm's allocation"


def wanted() -> tuple[int, str]:
    """The number of threads, and what decides it."""
    if _called:
        return _called, "bsp.set_threads"
    if text := os.environ.get(CHOSEN, "").strip():
        return checked(int(text) if text.isdecimal() else text, CHOSEN), f"--threads or ${CHOSEN}"
    cores, cause = min(limits(), key=lambda limit: limit[0])
    return min(max(1, int(cores + 1e-6)), MOST_THREADS), cause


def settle(masks: Sequence[set[int]] = ()) -> None:
    """Size bsp's threads, and those of the libraries that have not yet started theirs."""
    global _masks
    _masks = masks or _masks
    threads.start(count := wanted()[0])
    ours = dict(setting.split("=") for setting in os.environ.pop(OURS, "").split())
    names = [name for name in LIBRARIES if os.environ.get(name) in (None, ours.get(name))]
    os.environ.update(dict.fromkeys(names, str(count)))
    os.environ[OURS] = " ".join(f"{name}={count}" for name in names)
    if config := getattr(sys.modules.get("polars"), "Config", None):
        config.reload_env_vars()


def settle_early() -> None:
    """On import. A bad setting is refused later, when the ranks can leave together."""
    with contextlib.suppress(InputError):
        settle()
