"""Starting bsp, and repeating a measurement."""

import statistics
import subprocess
import sys
import time

from bsp.coordinator.launcher import environment

ENOUGH_SECONDS = 3  # a measurement is not repeated once it has taken so long
ENVIRONMENT = environment()
BSP = [sys.executable, "-P", "-m", "bsp"]


def repeated(measure, repeats: int, enough: float = ENOUGH_SECONDS) -> list:
    started, results = time.perf_counter(), [measure()]
    while len(results) < repeats and time.perf_counter() - started < enough:
        results.append(measure())
    return results


def timed(call, repeats: int, prepare=list) -> tuple[float, object]:
    """The median seconds, and the last result. `prepare` gives new arguments, outside the time."""
    seconds = []
    while len(seconds) < repeats and sum(seconds) < ENOUGH_SECONDS:
        result = None
        arguments, started = prepare(), time.perf_counter()
        result = call(*arguments)
        seconds.append(time.perf_counter() - started)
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


def ratio(theirs: float, ours: float) -> str:
    return f"{theirs / ours:.{1 if theirs >= ours else 2}f}x"


def print_row(*cells: object) -> None:
    """Of a Markdown table."""
    texts = (f"{x:.{2 if x < 1 else 3}g}" if isinstance(x, float) else str(x) for x in cells)
    print("|", " | ".join(texts), "|", flush=True)
