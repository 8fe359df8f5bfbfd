"""Starting bsp, and printing a table of figures."""

import subprocess
import sys
import time

from bsp.coordinator.launcher import environment

ENVIRONMENT = environment()
BSP = [sys.executable, "-P", "-m", "bsp"]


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
