"""Telling the user how far a job is: in one live line on a terminal, in plain lines in a log."""

import logging
import sys
import time

from bsp.engine.program import Barrier
from bsp.partition.runtime.comm import Comm, log
from bsp.partition.runtime.launch import has_terminal

TERMINAL_SECONDS = 0.1
LOG_SECONDS = 10.0


class Progress:
    """A hook of the loop. Passing states are logged at level DEBUG."""

    def __init__(self, comm: Comm, name: str = "") -> None:
        self.name = name
        self.is_shown = comm.rank == 0 and log.isEnabledFor(logging.DEBUG)
        self.due = 0.0

    def show(self, message: str) -> None:
        if self.is_shown:
            log.debug(message)

    def __call__(self, barrier: Barrier) -> None:
        if self.is_shown and barrier.done and (now := time.monotonic()) >= self.due:
            self.due = now + TERMINAL_SECONDS
            self.show(
                f"{self.name}: superstep {barrier.done:,}, {barrier.active:,} vertices active"
            )


class _Display(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.is_terminal = has_terminal()
        self.last_line = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        passing, text = record.levelno == logging.DEBUG, f"bsp: {record.getMessage()}"
        if self.is_terminal:
            sys.stderr.write(f"\r\x1b[K{text[:79]}" if passing else f"\r\x1b[K{text}\n")
        elif not passing or time.monotonic() >= self.last_line + LOG_SECONDS:
            self.last_line = time.monotonic()
            sys.stderr.write(f"{text}\n")
        sys.stderr.flush()


def show_progress(enabled: bool = True) -> None:
    """Report reading and supersteps on standard error, like the command. Warnings always show."""
    log.handlers = [handler for handler in log.handlers if not isinstance(handler, _Display)]
    log.addHandler(_Display())
    log.setLevel(logging.DEBUG if enabled else logging.WARNING)
    log.propagate = False
