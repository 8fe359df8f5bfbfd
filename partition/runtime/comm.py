"""The communicator: the only place that sends bytes between ranks."""

import ctypes
import io
import logging
import os
import pickle
import reprlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from numbers import Real
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast, overload

import numpy as np

from bsp.errors import InputError
from bsp.kernels.transport.peers import Peers, Transfer
from bsp.kernels.types import Array, Flags, Offsets
from bsp.partition.runtime.launch import waiting

if TYPE_CHECKING:
    from mpi4py import MPI

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")
log = logging.getLogger("bsp")

# No single message is longer, which keeps every count far from MPI's 2^31.
MESSAGE_BYTES = 1 << 28
FUNNEL = 4  # a tag, above those of `Peers`
WHOLE = (int, np.integer, np.bool_)


def as_number(given: object) -> float | None:
    """Python's own int or float, or None for what is no real number."""
    given = given[()] if isinstance(given, np.ndarray) else given
    if isinstance(given, WHOLE):
        return int(given)
    return float(given) if isinstance(given, Real) else None


def _peers_in(mpi: "MPI.Intracomm") -> Peers:
    from mpi4py import MPI

    # The linker's order for mpi4py itself, in which a preloaded profiler comes first.
    scopes = ctypes.CDLL(None), ctypes.CDLL(MPI.__file__)

    def address_of(name: str) -> int:
        function = next(scope[name] for scope in scopes if hasattr(scope, name))
        return ctypes.cast(function, ctypes.c_void_p).value or 0

    return Peers(MPI, mpi, address_of)


class Comm:
    """A group of ranks, or without `mpi` a lone process. Every method is collective.

    A superstep uses `total`, `totals`, `reduce`, `fold` and the exchanges. The gathers give each
    rank something of every other.
    """

    def __init__(self, mpi: "MPI.Intracomm | None" = None) -> None:
        self.rank, self.size = (0, 1) if mpi is None else (mpi.rank, mpi.size)
        self._mpi = mpi.Dup() if mpi is not None and mpi.size > 1 else None
        self._peers = None if self._mpi is None else _peers_in(self._mpi)
        self.message_bytes = max(1, int(os.environ.get("BSP_MESSAGE_BYTES", MESSAGE_BYTES)))
        self._most = (2**63 - 1) // self.size  # that each rank can add to an int64
        self.bytes_sent = 0
        self.exchanges = 0
        self.calls = 0  # from Python that reach MPI; `gate.CALLS` names the methods that make them
        self.is_in_cell = False  # of a notebook, which all ranks run and display

    @property
    def messages(self) -> int:
        """Those that this rank has sent in exchanges. Not collective."""
        return 0 if self._peers is None else self._peers.messages

    def free(self) -> None:
        """Release the duplicate of the caller's communicator."""
        if self._peers is not None:
            self._peers.free()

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

    def decide(self, function: Callable[[list[T]], R], item: T) -> R:
        """Call it on rank 0 with every rank's item, which no other rank then holds. All get its
        small result, or its error."""
        every, result, error = self.exchange_objects({0: [item]}), None, None
        try:
            result = function([x for (x,) in every]) if self.rank == 0 else None
        except Exception as raised:
            error = raised
        result, error = self.broadcast((result, error))
        if error is not None:
            raise error
        return cast(R, result)

    def fold(self, function: Callable[[T, T], T], item: T) -> T:
        """All ranks' small objects, combined in their order, along a tree. It must not raise."""
        if self._mpi is None:
            return item
        self.calls += 1
        with waiting:
            return self._mpi.allreduce(item, function)  # type: ignore[no-any-return]

    def share(self, count: int) -> range:
        """This rank's even run of the numbers below `count`. Not collective."""
        return range(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def gather_numbers(self, *numbers: float) -> list[list[float]]:
        """For each of the numbers, every rank's value."""
        if self._mpi is None:
            return [[number] for number in numbers]
        gathered = np.empty((self.size, len(numbers)))
        self.calls += 1
        with waiting:
            self._mpi.Allgather(np.array(numbers, np.float64), gathered)
        return gathered.T.tolist()

    def reduce(
        self,
        sums: Sequence[float] = (),
        lows: Sequence[float] = (),
        highs: Sequence[float] = (),
        pairs: Sequence[tuple[float, float]] = (),
    ) -> list[float]:
        """In one list of floats: the total of each of `sums` over the ranks, the least of each of
        `lows`, the greatest of each of `highs`, and both numbers of the greatest of each pair.

        So many ranks always give the same bits, on any hosts and with any MPI library.
        """
        numbers = [*map(float, chain(sums, lows, highs, *pairs))]
        if self._peers is None:
            return numbers
        self.calls += 1
        with waiting:
            return self._peers.reduce(numbers, len(sums), len(lows), len(highs))

    def least(self, number: float) -> float:
        return self.reduce(lows=[number])[0]

    def greatest(self, number: float) -> float:
        return self.reduce(highs=[number])[0]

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
        """Given how much this rank has for each rank, how much each has for this one.

        In this and every exchange, only ranks that have something for each other talk.
        """
        if self._peers is None:
            return counts
        self.calls += 1
        with waiting:
            return self._peers.swap_counts(_as_counts(counts))

    def exchange(
        self, items: Array, counts: Offsets, incoming: Offsets, out: Array | None = None
    ) -> Array:
        """Send the first counts[0] items to rank 0, and so on. Return what arrives, by sender."""
        if self._peers is None:
            self.exchanges += 1
            if out is not None:
                out.view(np.uint8)[: counts[0] * items.itemsize] = items[: counts[0]].view(np.uint8)
            return items if out is None else out
        out = np.empty(incoming.sum(), items.dtype) if out is None else out
        self._finish(self._transfer(items, counts, incoming, out))
        return out

    @contextmanager
    def exchanging(
        self, items: Array, counts: Offsets, incoming: Offsets, out: Array
    ) -> Iterator[Callable[[Flags], None]]:
        """`exchange` among several ranks, while the block makes the items. It calls what it is
        given with flags for the ranks whose items are ready, and must not communicate otherwise."""
        transfer = self._transfer(items, counts, incoming, out)

        def send(ready: Flags) -> None:
            self.calls += 1
            transfer.send(ready)

        try:
            yield send
        finally:
            self._finish(transfer)

    def _transfer(self, items: Array, counts: Offsets, incoming: Offsets, out: Array) -> Transfer:
        assert self._peers is not None
        sent = items.view(np.uint8), _as_counts(counts)
        expected = out.view(np.uint8), _as_counts(incoming)
        return Transfer(self._peers, *sent, *expected, items.itemsize, self.message_bytes)

    def _finish(self, transfer: Transfer) -> None:
        self.exchanges, self.calls = self.exchanges + 1, self.calls + 1
        self.bytes_sent += transfer.sent
        with waiting:
            transfer.finish()

    def deliver(
        self, text: Flags, counts: Offsets, starts: Offsets | None = None
    ) -> tuple[Flags, Offsets]:
        """`swap_counts` and `exchange` in one, for bytes. Return them, and the incoming counts.

        Each rank's run begins at its entry of `starts`, by default where the one before it ends.
        """
        self.exchanges += 1
        if self._peers is None:
            return text[0 if starts is None else starts[0] :][: counts[0]], counts
        self.calls += 1
        with waiting:
            arrived, incoming, sent = self._peers.deliver(text, starts, counts, self.message_bytes)
        self.bytes_sent += sent
        return arrived, incoming

    def exchange_objects(self, objects: Sequence[T | None] | Mapping[int, T]) -> list[T]:
        """Send objects[r] to rank r. Return those that arrive, by sender; None is not sent.

        An object that goes to several ranks is pickled once.
        """
        listed = objects.items() if isinstance(objects, Mapping) else enumerate(objects)
        leaving = {rank: item for rank, item in listed if item is not None}
        opened = {self.rank: leaving.pop(self.rank)} if self.rank in leaving else {}
        text, runs = io.BytesIO(), dict[int, tuple[int, int]]()
        starts, counts = np.zeros((2, self.size), np.int64)
        for rank, item in leaving.items():
            if id(item) not in runs:
                start = text.tell()
                pickle.dump(item, text)
                runs[id(item)] = start, text.tell() - start
            starts[rank], counts[rank] = runs[id(item)]
        arrived, incoming = self.deliver(np.frombuffer(text.getbuffer(), np.uint8), counts, starts)
        ends = incoming.cumsum()
        for rank in incoming.nonzero()[0].tolist():
            opened[rank] = pickle.loads(arrived[ends[rank] - incoming[rank] : ends[rank]].data)
        return [opened[rank] for rank in sorted(opened)]

    def gather_large(self, item: T) -> list[T]:
        """`gather`, for an object of any size."""
        return self.exchange_objects([item] * self.size)

    def funnel(self, chunks: Sequence[bytes], sink: Callable[[bytes], object]) -> None:
        """Hand each rank's chunks in turn to `sink` on rank 0, which holds one of them at a time.
        Its error is raised on all, as by `together`."""
        lengths = self.exchange_objects({0: [*map(len, chunks)]})
        with self.together():
            self._pour(chunks, lengths, sink)

    def _pour(
        self, chunks: Sequence[bytes], lengths: list[list[int]], sink: Callable[[bytes], object]
    ) -> None:
        def moved(chunk: Any, call: Callable[..., None], peer: int) -> Any:
            for start in range(0, len(chunk), self.message_bytes):
                self.calls += 1
                with waiting:
                    call(memoryview(chunk)[start : start + self.message_bytes], peer, FUNNEL)
            return chunk

        mpi: Any = self._mpi
        if self.rank:
            self.bytes_sent += sum(len(moved(chunk, mpi.Ssend, 0)) for chunk in chunks)
            return
        theirs = (
            moved(bytearray(length), mpi.Recv, sender)
            for sender in range(1, self.size)
            for length in lengths[sender]
        )
        try:
            for chunk in chain(chunks, theirs):
                sink(chunk)
        finally:
            deque(theirs, 0)  # after an error, the senders still wait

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


def _as_counts(counts: Offsets) -> Offsets:
    return np.ascontiguousarray(counts, np.int64)


class Aside(Comm):
    """This process alone, for work that is no part of its job, and that logs nothing."""

    def note(self, message: str) -> None:
        pass

    def warn(self, message: str) -> None:
        pass
