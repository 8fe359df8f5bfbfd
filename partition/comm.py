"""The communicator: the only place that sends bytes between ranks."""

import logging
import os
import pickle
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from bsp.errors import InputError
from bsp.kernels.types import Array, Offsets
from bsp.partition.launch import waiting

if TYPE_CHECKING:
    from mpi4py import MPI

T = TypeVar("T")
log = logging.getLogger("bsp")

# No single message is longer, which keeps every count far from MPI's 2^31.
MESSAGE_BYTES = 1 << 28


class Comm:
    """A group of ranks, or without `mpi` a lone process. Every method is collective."""

    def __init__(self, mpi: "MPI.Intracomm | None" = None) -> None:
        self.rank, self.size = (0, 1) if mpi is None else (mpi.rank, mpi.size)
        self._mpi = mpi.Dup() if mpi is not None and mpi.size > 1 else None
        self.message_bytes = max(1, int(os.environ.get("BSP_MESSAGE_BYTES", MESSAGE_BYTES)))
        self.bytes_sent = 0
        self.exchanges = 0
        # Each rank starts with its successor, so that they do not all call on rank 0 at once.
        self._peers = [(self.rank + step) % self.size for step in range(1, self.size)]

    def free(self) -> None:
        """Release the duplicate of the caller's communicator."""
        if self._mpi is not None:
            self._mpi.Free()

    def note(self, message: str) -> None:
        """Log once for the whole job, at level INFO."""
        if self.rank == 0:
            log.info(message)

    def warn(self, message: str) -> None:
        if self.rank == 0:
            log.warning(message)

    def gather(self, item: T) -> list[T]:
        """Every rank's small object, on every rank."""
        with waiting:
            return [item] if self._mpi is None else self._mpi.allgather(item)

    def broadcast(self, item: T) -> T:
        """Rank 0's small object."""
        with waiting:
            return item if self._mpi is None else self._mpi.bcast(item)

    def gather_numbers(self, *numbers: float) -> list[list[float]]:
        """For each of the numbers, every rank's value. Quick enough for every superstep."""
        if self._mpi is None:
            return [[number] for number in numbers]
        gathered = np.empty((self.size, len(numbers)))
        with waiting:
            self._mpi.Allgather(np.array(numbers, np.float64), gathered)
        return gathered.T.tolist()

    def totals(self, counts: Sequence[int | np.integer[Any]] | Array) -> list[int]:
        """Each count, summed over the ranks."""
        mine = np.array(counts, np.int64)
        if self._mpi is not None:
            with waiting:
                self._mpi.Allreduce(mine.copy(), mine)
        return mine.tolist()  # type: ignore[no-any-return]

    def total(self, count: int) -> int:
        return self.totals([count])[0]

    def bounds(self, columns: Iterable[Any]) -> tuple[int, int]:
        """The smallest and the largest integer in all ranks' arrays or series; 0 and 0 if none."""
        mine = [int(bound) for c in columns if len(c) for bound in (c.min(), c.max())]
        every = [bound for some in self.gather(mine) for bound in some] or [0]
        return min(every), max(every)

    def swap_counts(self, counts: Offsets) -> Offsets:
        """Given how much this rank has for each rank, how much each has for this one."""
        if self._mpi is None:
            return counts
        incoming = np.empty(self.size, np.int64)
        with waiting:
            self._mpi.Alltoall(counts, incoming)
        return incoming

    def exchange(
        self, items: Array, counts: Offsets, incoming: Offsets, out: Array | None = None
    ) -> Array:
        """Send the first counts[0] items to rank 0, and so on. Return what arrives, by sender."""
        self.exchanges += 1
        if out is None:
            if self._mpi is None:
                return items
            out = np.empty(sum(incoming.tolist()), items.dtype)
        sends, receives = _byte_runs(items, counts), _byte_runs(out, incoming)
        receives[self.rank][:] = sends[self.rank]
        self.bytes_sent += items.nbytes - len(sends[self.rank])
        self._transfer(sends, receives)
        return out

    def _transfer(self, sends: list[memoryview], receives: list[memoryview]) -> None:
        # Both ends of a pair know its length, so they cut it into the same pieces unasked.
        start, step = 0, self.message_bytes
        while self._mpi is not None:
            requests = [
                post(runs[peer][start : start + step], peer)
                for post, runs in ((self._mpi.Irecv, receives), (self._mpi.Isend, sends))
                for peer in self._peers
                if len(runs[peer]) > start
            ]
            if not requests:
                return
            with waiting:
                requests[0].Waitall(requests)
            start += step

    def exchange_objects(self, parcels: Sequence[T | None]) -> list[T]:
        """Send parcels[r] to rank r. Return those that arrive, by sender; None is not sent."""
        packed = [
            b"" if parcel is None or rank == self.rank else pickle.dumps(parcel)
            for rank, parcel in enumerate(parcels)
        ]
        counts = np.array([len(parcel) for parcel in packed], np.int64)
        incoming = self.swap_counts(counts)
        arrived = self.exchange(np.frombuffer(bytearray().join(packed), np.uint8), counts, incoming)
        opened = [pickle.loads(run) if run else None for run in _byte_runs(arrived, incoming)]
        opened[self.rank] = parcels[self.rank]
        return [parcel for parcel in opened if parcel is not None]

    @contextmanager
    def together(self) -> Iterator[None]:
        """Raise the first rank's InputError or OSError on all. The block must not communicate."""
        message = None
        try:
            yield
        except InputError as error:
            message = str(error)
        except OSError as error:
            message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        if self.total(message is not None):
            raise InputError(next(text for text in self.gather(message) if text is not None))


def _byte_runs(items: Array, counts: Offsets) -> list[Any]:
    flat, size = items.view(np.uint8).data, items.itemsize
    runs, start = [], 0
    for count in counts.tolist():
        runs.append(flat[start : start + count * size])
        start += count * size
    return runs
