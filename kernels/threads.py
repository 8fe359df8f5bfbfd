"""A rank's threads. Imports nothing heavy.

Work is cut into *pieces* by its size, and never by the number of threads. Each piece writes only
what is its own, and the pieces' results are joined in their order. So a job gives the same bits on
any number of threads. A piece gains from a thread while it is in a kernel, NumPy or Polars, all of
which release the interpreter's lock. No piece may call MPI.
"""

import contextvars
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    from bsp.kernels.types import Array

P = TypeVar("P")
R = TypeVar("R")

# A piece of fewer items would not repay the waking of a thread. Tests lower it.
PIECE_ITEMS = max(1, int(os.environ.get("BSP_PIECE_ITEMS", 1 << 16)))
MOST_PIECES = 128

count = 1
_pool = ThreadPoolExecutor(1)
_is_in_piece = contextvars.ContextVar("is_in_piece", default=False)


def start(threads: int) -> None:
    """Use so many threads from now on, the caller's among them. Each starts when first needed."""
    global count, _pool
    count, _pool = threads, ThreadPoolExecutor(max(threads - 1, 1), "bsp")


os.register_at_fork(after_in_child=lambda: start(count))


def piece_count(work: float, most: int = MOST_PIECES) -> int:
    """For work that costs about as much as moving so many items."""
    return max(1, min(int(work) // PIECE_ITEMS, most))


def cut(length: int, cost: float = 1, most: int = MOST_PIECES) -> list[slice]:
    """Even slices of so many items, and at least one."""
    pieces = piece_count(length * cost, min(most, length))
    return [slice(length * i // pieces, length * (i + 1) // pieces) for i in range(pieces)]


def cut_rows(offsets: "Array", cost: float = 1, most: int = MOST_PIECES) -> list[slice]:
    """Slices of a CSR's rows, and at least one, each with about as many rows and entries."""
    rows = len(offsets) - 1
    first, size = int(offsets[0]), int(offsets[-1] - offsets[0]) + rows
    if (pieces := piece_count(size * cost, min(most, rows))) == 1:
        return [slice(0, rows)]
    import numpy as np

    # Each piece's end is found by bisection, all at once.
    wanted, ends = first + size * np.arange(1, pieces) // pieces, np.zeros(pieces - 1, np.int64)
    for bit in reversed(range(rows.bit_length())):
        further = np.minimum(ends + (1 << bit), rows)
        ends = np.where(offsets[further] + further <= wanted, further, ends)
    return [slice(start, stop) for start, stop in pairwise(sorted({0, *ends.tolist(), rows}))]


def each(work: Callable[[P], R], pieces: Sequence[P]) -> list[R]:
    """`[work(piece) for piece in pieces]`, on the threads. Of several errors, raises the first."""
    if count == 1 or len(pieces) < 2 or _is_in_piece.get():
        return [work(piece) for piece in pieces]
    results: list[Any] = [None] * len(pieces)
    errors: dict[int, BaseException] = {}
    numbers = iter(range(len(pieces)))

    def take_pieces() -> None:
        _is_in_piece.set(True)
        while not errors and (number := next(numbers, None)) is not None:
            try:
                results[number] = work(pieces[number])
            except BaseException as error:
                errors[number] = error

    # A copy of the context carries NumPy's error state along.
    contexts = [contextvars.copy_context() for _ in range(min(count, len(pieces)))]
    helpers = [_pool.submit(context.run, take_pieces) for context in contexts[1:]]
    contexts[0].run(take_pieces)
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    if errors:
        raise errors[min(errors)]
    return results


class Scratch(threading.local, Generic[R]):
    """Working space: `own` is made once by each thread that uses it."""

    def __init__(self, make: Callable[[], R]) -> None:
        self.own = make()
