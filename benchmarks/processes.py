"""Starting bsp, and repeating a measurement."""

import statistics
import subprocess
import sys
import time

from bsp.coordinator.launcher import environment

ENOUGH_SECONDS = 8  # a measurement is not repeated once it has taken so long
ENVIRONMENT = environment()
BSP = [sys.executable, "-P", "-m", "bsp"]


def repeated(measure, repeats: int) -> list:
    started, results = time.perf_counter(), [measure()]
    while len(results) < repeats and time.perf_counter() - started < ENOUGH_SECONDS:
        results.append(measure())
    return results


def timed_together(comm, call, repeats: int) -> tuple[float, object]:
    """On the ranks: the median of the slowest one's seconds, and the last result."""
    seconds = []
    while len(seconds) < repeats and sum(seconds) < ENOUGH_SECONDS:
        result = comm.total(0)
        started = time.perf_counter()
        result = call()
        seconds.append(max(comm.gather(time.perf_counter() - started)))
    return statistics.median(seconds), result


def process(*command: object) -> float:
    """Run a command, and return its seconds."""
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, env=ENVIRONMENT)
    return time.perf_counter() - started


def bsp(ranks: int, *arguments: object) -> float:
    return process(*BSP, *arguments, "-q", "-n", ranks)


def require(condition: object, what: str) -> None:
    if not condition:
        raise SystemExit(f"wrong answer: {what}")
