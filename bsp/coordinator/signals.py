"""Requests to checkpoint and stop. Imports nothing heavy."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from bsp.coordinator.status import STOPPED

asked = 0  # the number of the signal that asked this rank to stop


class Stopped(SystemExit):
    """Raised on every rank, once the checkpoint that a signal asked for is written."""

    def __init__(self) -> None:
        super().__init__(STOPPED)


def ask(number: int, _: FrameType | None = None) -> None:
    global asked
    asked = asked or number


def _is_free(number: int) -> bool:
    is_main = threading.current_thread() is threading.main_thread()
    return is_main and signal.getsignal(number) in (signal.SIG_DFL, signal.SIG_IGN, None, ask)


def listen() -> None:
    """Remember SIGUSR1, which would kill, unless the user's code has a handler of its own."""
    if _is_free(signal.SIGUSR1):
        signal.signal(signal.SIGUSR1, ask)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGUSR1])


@contextmanager
def postponing_termination() -> Iterator[None]:
    """Take SIGTERM, which is Slurm's last warning, as a request too."""
    earlier = signal.signal(signal.SIGTERM, ask) if _is_free(signal.SIGTERM) else None
    try:
        yield
    finally:
        if earlier is not None:
            signal.signal(signal.SIGTERM, earlier)


def hold() -> None:
    """Keep SIGUSR1 pending through an exec, until `listen`."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    if asked:
        signal.raise_signal(signal.SIGUSR1)
