"""A notebook's cells, as each of its engines runs them. Every function is collective."""

import functools
import signal
from typing import Any, NamedTuple

from bsp.extras import optional
from bsp.partition.runtime.gate import Gate, OutOfStep
from bsp.partition.runtime.world import communicator


class Failure(NamedTuple):
    summary: str
    traceback: list[str]
    is_cause: bool  # or else the rank only found that another had left


def _shell() -> Any:
    return optional("IPython", "notebook").get_ipython()


@functools.cache
def _gate() -> Gate:
    return Gate(communicator())


def set_up() -> None:
    shell, gate = _shell(), _gate()

    def take_signals() -> None:
        signal.signal(signal.SIGINT, gate.interrupt)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # the engine's own waits for the cell's end

    # Around each request the kernel would let SIGINT raise anywhere.
    shell.kernel.pre_handler_hook = shell.kernel.post_handler_hook = take_signals
    shell.run_cell("import bsp", silent=True)


def run(source: str) -> Failure | None:
    """The notebook shows one rank's traceback, so none is published here."""
    shell, lines = _shell(), list[str]()
    shell._showtraceback = lambda _kind, _error, traceback: lines.extend(traceback)
    try:
        with _gate().cell():
            result = shell.run_cell(source, store_history=True)
    finally:
        del shell._showtraceback
    if result.success:
        return None
    error = result.error_before_exec or result.error_in_exec
    return Failure(f"{type(error).__name__}: {error}", lines, not isinstance(error, OutOfStep))
