"""The communicator: the only place that sends bytes between ranks."""

import logging
import os
import pickle
import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast, overload

import numpy as np

from bsp.errors import InputError
from bsp.kernels.types import Array, Offsets
from bsp.partition.runtime.launch import waiting

if TYPE_CHECKING:
    from mpi4py import MPI

P = ParamSpec("P")
T = TypeVar("T")
Runs = dict[int, memoryview]  # the bytes for each rank that has any
log = logging.getLogger("bsp")

# No single message is longer, which keeps every count far from MPI's 2^31.
MESSAGE_BYTES = 1 << 28
WHOLE = (int, np.integer, np.bool_)


def as_number(given: object) -> float | None:
    """Python's own int or float, or None for what is no real number."""
    given = given[()] if isinstance(given, np.ndarray) else given
    if isinstance(given, WHOLE):
        return int(given)
    return float(given) if isinstance(given, Real) else None


class Comm:
    """A group of ranks, or without `mpi` a lone process. Every method is collective."""

    def __init__(self, mpi: "MPI.Intracomm | None" = None) -> None:
        self.rank, self.size = (0, 1) if mpi is None else (mpi.rank, mpi.size)
        self._mpi = mpi.Dup() if mpi is not None and mpi.size > 1 else None
        self.message_bytes = max(1, int(os.environ.get("BSP_MESSAGE_BYTES", MESSAGE_BYTES)))
        self._most = (2**63 - 1) // self.size  # that each rank can add to an int64
        self.bytes_sent = 0
        self.exchanges = 0
        self.calls = 0  # of MPI's functions; `gate.CALLS` names the methods that make them
        self.is_in_cell = False  # of a notebook, which all ranks run and display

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
        if self._mpi is None:
            return [item]
        self.calls += 1
        with waiting:
            return self._mpi.allgather(item)

    def broadcast(self, item: T) -> T:
        """Rank 0's small object."""
        if self._mpi is None:
            return item
        self.calls += 1
        with waiting:
            return self._mpi.bcast(item)  # type: ignore[no-any-return]

    def gather_items(self, items: Iterable[T]) -> list[T]:
        """Every rank's few items in one list, by rank."""
        return [item for some in self.gather(list(items)) for item in some]

    def once(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Call it on rank 0 alone, as for a look at a folder. All get its result or its error."""
        with self.together():
            result = function(*args, **kwargs) if self.rank == 0 else None
        return cast(T, self.broadcast(result))

    def share(self, count: int) -> range:
        """This rank's even run of the numbers below `count`. Not collective."""
        return range(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def gather_numbers(self, *numbers: float) -> list[list[float]]:
        """For each of the numbers, every rank's value. Quick enough for every superstep."""
        if self._mpi is None:
            return [[number] for number in numbers]
        gathered = np.empty((self.size, len(numbers)))
        self.calls += 1
        with waiting:
            self._mpi.Allgather(np.array(numbers, np.float64), gathered)
        return gathered.T.tolist()

    def totals(self, counts: Sequence[int | np.integer[Any]] | Array) -> list[int]:
        """Each count, summed over the ranks."""
        mine = np.array(counts, np.int64)
        if self._mpi is not None:
            self.calls += 1
            with waiting:
                self._mpi.Allreduce(mine.copy(), mine)
        return mine.tolist()  # type: ignore[no-any-return]

    @overload
    def total(self, number: int | np.integer[Any] | np.bool_) -> int: ...
    @overload
    def total(self, number: float) -> float: ...
    def total(self, number: Any) -> float:
        """The sum over the ranks. It is exact for integers, and a float if any rank's is one."""
        fits = isinstance(number, WHOLE) and abs(int(number)) <= self._most
        if fits and self._mpi is None:
            return int(number)
        total, misfits = self.totals([number, 0] if fits else [0, 1])
        if not misfits:
            return total
        given = self.gather(as_number(number))
        if None in given:
            shown = self.gather(reprlib.repr(number))[given.index(None)]
            raise InputError(f"comm.total: n must be a number, not {shown}")
        return sum(cast(list[float], given))

    def bounds(self, columns: Iterable[Any]) -> tuple[int, int]:
        """The smallest and the largest integer in all ranks' arrays or series; 0 and 0 if none."""
        mine = [int(bound) for c in columns if len(c) for bound in (c.min(), c.max())]
        every = self.gather_items(mine) or [0]
        return min(every), max(every)

    def swap_counts(self, counts: Offsets) -> Offsets:
        """Given how much this rank has for each rank, how much each has for this one."""
        if self._mpi is None:
            return counts
        incoming = np.empty(self.size, np.int64)
        self.calls += 1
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
        if self.rank in sends:
            receives.pop(self.rank)[:] = sends.pop(self.rank)
        self._transfer(sends, receives)
        return out

    def _transfer(self, sends: Runs, receives: Runs) -> None:
        """Only ranks that have something for each other talk."""
        self.bytes_sent += sum(map(len, sends.values()))
        # Each rank starts with its successor, so that they do not all call on rank 0 at once.
        sends = {peer: run for peer, run in sends.items() if peer > self.rank} | sends
        # Both ends of a pair know its length, so they cut it into the same pieces unasked.
        start, step = 0, self.message_bytes
        while self._mpi is not None:
            requests = [
                post(run[start : start + step], peer)
                for post, runs in ((self._mpi.Irecv, receives), (self._mpi.Isend, sends))
                for peer, run in runs.items()
                if len(run) > start
            ]
            if not requests:
                return
            self.calls += len(requests) + 1
            with waiting:
                requests[0].Waitall(requests)
            start += step

    def exchange_objects(self, objects: Sequence[T | None]) -> list[T]:
        """Send objects[r] to rank r. Return those that arrive, by sender; None is not sent.

        An object that goes to several ranks is pickled once.
        """
        self.exchanges += 1
        leaving = {r: x for r, x in enumerate(objects) if x is not None and r != self.rank}
        distinct = {id(item): item for item in leaving.values()}
        packed = {name: memoryview(pickle.dumps(item)) for name, item in distinct.items()}
        sends = {rank: packed[id(item)] for rank, item in leaving.items()}
        counts = np.zeros(self.size, np.int64)
        counts[list(sends)] = [len(run) for run in sends.values()]
        incoming = self.swap_counts(counts)
        receives = _byte_runs(np.empty(incoming.sum(), np.uint8), incoming)
        self._transfer(sends, receives)
        opened = {rank: pickle.loads(run) for rank, run in receives.items()}
        opened[self.rank] = objects[self.rank]
        return [opened[rank] for rank in sorted(opened) if opened[rank] is not None]

    def gather_large(self, item: T) -> list[T]:
        """`gather`, for an object of any size."""
        return self.exchange_objects([item] * self.size)

    def funnel(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Each rank's chunks in turn, on rank 0. The others get an empty one for each."""
        chunks = filter(None, chunks)
        for sender in range(self.size):
            while size := self.total(len(own := next(chunks, b"") if sender == self.rank else b"")):
                if sender and self.rank == 0:
                    self._transfer({}, {sender: memoryview(arrived := bytearray(size))})
                    own = bytes(arrived)
                elif sender and self.rank == sender:
                    self._transfer({0: memoryview(own)}, {})
                elif sender:
                    self._transfer({}, {})  # in a notebook, all ranks meet before a transfer
                yield own if self.rank == 0 else b""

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


def _byte_runs(items: Array, counts: Offsets) -> Runs:
    flat, size = items.view(np.uint8).data, items.itemsize
    runs, start = {}, 0
    for rank, count in enumerate(counts.tolist()):
        if count:
            runs[rank] = flat[start : start + count * size]
            start += count * size
    return runs


class Aside(Comm):
    """This process alone, for work that is no part of its job, and that logs nothing."""

    def note(self, message: str) -> None:
        pass

    def warn(self, message: str) -> None:
        pass
