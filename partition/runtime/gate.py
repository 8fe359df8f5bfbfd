"""Keeping ranks usable after one of them has left a notebook's cell early.

MPI cannot take back a collective call that some ranks never join. So within a cell the ranks first
meet, and each says which call it is about to make, or that it was interrupted, or that it has left.
Unless all say the same, all raise instead. An interrupt of bsp's own code waits for that meeting,
so every rank stops at the same point, and what they have cached still agrees.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from bsp.partition.runtime.comm import Comm

CALLS = (
    *("gather", "broadcast", "gather_numbers", "totals", "reduce", "fold"),
    *("swap_counts", "deliver", "_transfer", "_pour"),
)
LEFT, INTERRUPTED = -1, -2  # beside the numbers of those calls
LIBRARIES = (sys.prefix, sys.base_prefix, "<frozen", "<string")


class OutOfStep(BaseException):
    """Like an interrupt, it passes through `except Exception`."""


class Gate:
    """Stands before each call by which `comm` reaches MPI."""

    def __init__(self, comm: Comm) -> None:
        self.comm, self._reduce, self.is_interrupted = comm, comm.reduce, False
        for number, name in enumerate(CALLS):
            setattr(comm, name, self._guarded(number, getattr(comm, name)))

    def _meet(self, number: int) -> list[float]:
        """The least and the greatest of what the ranks say."""
        return self._reduce(lows=[number], highs=[number])

    def _guarded(self, number: int, call: Callable[..., Any]) -> Callable[..., Any]:
        def guarded(*args: Any, **kwargs: Any) -> Any:
            if self.comm.is_in_cell:
                said = self._meet(INTERRUPTED if self.is_interrupted else number)
                if INTERRUPTED in said:
                    self.is_interrupted = True
                    raise KeyboardInterrupt
                if set(said) != {number}:
                    raise OutOfStep("the ranks did not all make this call, as they must")
            return call(*args, **kwargs)

        return guarded

    @contextmanager
    def cell(self) -> Iterator[None]:
        """Collective. No rank goes on until all have left the block."""
        self.comm.is_in_cell, self.is_interrupted = True, False
        try:
            yield
        finally:
            self.comm.is_in_cell = False
            while set(self._meet(LEFT)) != {LEFT}:
                pass

    def interrupt(self, _: int, frame: FrameType | None) -> None:
        """The handler of SIGINT. It stops the user's code, or a library that this has called."""
        self.is_interrupted = True
        while frame and not frame.f_globals.get("__name__", "").startswith("bsp."):
            if self.comm.is_in_cell and not frame.f_code.co_filename.startswith(LIBRARIES):
                raise KeyboardInterrupt
            frame = frame.f_back
