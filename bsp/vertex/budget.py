"""Refusing mail that will not fit, before the system ends the job for it.

Its size is known only once it is sent, and one vertex may send any amount. So whatever takes
memory for mail, or for changes to the graph, asks here first.
"""

import os
from collections.abc import Callable

from bsp.partition.runtime import memory
from bsp.partition.runtime.comm import Comm
from bsp.words import sized

SPARE_BYTES = 1 << 25  # for each rank of a host: what it may take between two looks


class Budget:
    """One rank's."""

    def __init__(self, comm: Comm) -> None:
        self._spare = SPARE_BYTES * (2 + min(comm.size, os.cpu_count() or 1))
        self._ever = 0
        self.begin(lambda: 1.0)

    def begin(self, done: Callable[[], float]) -> None:
        """A superstep, of whose vertices the share `done()` has computed."""
        self._done, self._taken = done, 0
        self._room: int | None = None
        self._refusal: MemoryError | None = None

    def take(self, size: int) -> None:
        """Count so many more bytes, or raise MemoryError."""
        if self._ever + size >= memory.UNCHECKED_BYTES:
            self.require(size)
        self._ever, self._taken = self._ever + size, self._taken + size

    def require(self, size: int) -> None:
        """Raise MemoryError unless so many more bytes are free."""
        room = self._taken + max(memory.available() - self._spare, 0)
        self._room = self._room or room
        if self._taken + size <= (room := min(room, self._room)):
            return
        need, done = self._taken + size, self._done()
        guess = f", and at this rate {sized(need / done)}," if 0 < done < 1 else ""
        self._refusal = MemoryError(
            f"what is sent needs at least {sized(need)}{guess} on the host {os.uname().nodename}, "
            f"which has {sized(room)} for it: send less in one superstep, {memory.MORE_HOSTS}"
        )
        raise self._refusal

    def stand(self) -> None:
        """Raise any refusal again: machine code cannot carry it, and a class may catch it."""
        if self._refusal is not None:
            raise self._refusal from None
