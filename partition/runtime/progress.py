"""Telling the user how far a job is: in one live line where a person watches, else in plain lines.

Only a rank's main thread reports, and nothing here is collective. Rank 0's share of the work
stands for the job's.
"""

import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from bsp.partition.runtime.comm import Comm, log
from bsp.partition.runtime.launch import has_terminal

LIVE_SECONDS = 0.1  # between two states of the live line
LOG_SECONDS = 10.0
QUIET_SECONDS = 1.0  # a shorter task shows nothing unasked
GUESS_SECONDS = 0.5  # of work, before the time left is guessed from it
BAR_CELLS = 16
COLUMNS = 100  # of a notebook; of a terminal that a launcher hides, 80


class _Task:
    def __init__(self, name: str) -> None:
        self.name, self.detail, self.began, self.due = name, "", time.monotonic(), 0.0
        self.first = self.began, 0.0  # the moment and the share from which the pace is measured
        self.share: float | None = None

    def show(self, now: float) -> None:
        facts = ", ".join(filter(None, [*self._figures(now), self.detail]))
        text = f"{self.name}: {facts}" if facts else self.name
        if log.isEnabledFor(logging.DEBUG):
            log.debug(text)
        elif log.level == logging.NOTSET and now >= self.began + QUIET_SECONDS and _is_watched():
            _line.draw(f"bsp: {text}")

    def _figures(self, now: float) -> Iterator[str]:
        if self.share is None:
            return
        bar = f"[{'#' * int(self.share * BAR_CELLS):-<{BAR_CELLS}}] " * _is_watched()
        yield f"{bar}{int(100 * self.share)}%"
        seconds, gained = now - self.first[0], self.share - self.first[1]
        if seconds >= GUESS_SECONDS and gained > 0 and self.share < 1:
            yield f"{_spoken(seconds * (1 - self.share) / gained)} left"


_current = ContextVar[_Task | None]("task", default=None)


@contextmanager
def task(comm: Comm, name: str, first_stage: str = "") -> Iterator[None]:
    """What `stage` and `report` speak of within the block. Its line is erased at the end."""
    token = _current.set(_Task(name) if comm.rank == 0 else None)
    try:
        stage(first_stage)
        yield
    finally:
        _current.reset(token)
        _line.erase()


def stage(detail: str) -> None:
    """Say that the current task goes on to something of unknown length."""
    if own := _current.get():
        own.share, own.detail, own.due = None, detail, 0.0
        own.show(time.monotonic())


def report(share: float | None = None, detail: str | None = None) -> None:
    """Say how much of the current task is done, from 0 to 1, or what it is at, or both."""
    if (own := _current.get()) is None:
        return
    now = time.monotonic()
    if share is not None:
        if own.share is None or share < own.share:  # a resumed job, or a second file
            own.first = now, share
        own.share = min(share, 1.0)
    own.detail = own.detail if detail is None else detail
    if now >= own.due:
        own.due = now + LIVE_SECONDS
        own.show(now)


def _spoken(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _is_watched() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel.") or has_terminal()


class _Line:
    """The live line. A notebook heeds a carriage return, but not the code that erases."""

    length = 0

    def draw(self, text: str) -> None:
        if has_terminal():
            columns = 80
            with suppress(OSError):
                columns = os.get_terminal_size(2).columns or columns
            sys.stderr.write(f"\r\x1b[K{text[: columns - 1]}")
        else:
            sys.stderr.write(f"\r{text[:COLUMNS]:<{self.length}}\r")
        self.length = len(text[:COLUMNS])
        sys.stderr.flush()

    def erase(self) -> None:
        if self.length:
            self.draw("")

    def filter(self, record: logging.LogRecord) -> bool:
        """Make room for a message that stays."""
        if record.levelno > logging.DEBUG:
            self.erase()
        return True


_line = _Line()
log.addFilter(_line)


class _Display(logging.Handler):
    """Passing states have the level DEBUG."""

    def __init__(self) -> None:
        super().__init__()
        self.last_line = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        passing, text = record.levelno == logging.DEBUG, f"bsp: {record.getMessage()}"
        if passing and _is_watched():
            _line.draw(text)
        elif not passing or time.monotonic() >= self.last_line + LOG_SECONDS:
            self.last_line = time.monotonic()
            print(text, file=sys.stderr, flush=True)


def show_progress(enabled: bool = True) -> None:
    """Report each step of the work on standard error, as the command does.

    Without this call, a step that takes over a second shows a passing line in a terminal or a
    notebook, and nothing in a log. The line has a bar and the time left wherever the total is
    known. Warnings always show.

    Args:
        enabled: False hides the passing line too.

    Example:
        >>> bsp.show_progress(False)
    """
    log.handlers = [handler for handler in log.handlers if not isinstance(handler, _Display)]
    log.addHandler(_Display())
    log.setLevel(logging.DEBUG if enabled else logging.WARNING)
    log.propagate = False
