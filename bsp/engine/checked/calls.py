"""Checking a call's arguments on each rank, and then that the ranks agree."""

import reprlib
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

import numpy as np

from bsp.errors import InputError
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Array, Locals
from bsp.partition.runtime.comm import Comm

R = TypeVar("R")
_is_barred = ContextVar("is_barred", default=False)


class Front:
    """Stands for one of the engine's objects. What it does not check, it passes on."""

    def __init__(self, inner: Any) -> None:
        self.inner = inner

    def __getattr__(self, name: str) -> Any:
        if name == "inner":  # as while it is being copied
            raise AttributeError(name)
        return getattr(self.inner, name)


def inner(given: Any) -> Any:
    return given.inner if isinstance(given, Front) else given


@contextmanager
def call(comm: Comm, name: str) -> Iterator[dict[str, object]]:
    """Collective. The block checks the arguments, and notes what must be alike on all ranks.

    Every rank raises if any rank's block does, or if they differ, or if they are in other calls.
    """
    if _is_barred.get():
        raise InputError(f"the function must not make a collective call, such as {name}")
    alike: dict[str, object] = {}
    fault = None
    try:
        yield alike
    except InputError as error:
        fault = f"{name}: {error}" + f" (on rank {comm.rank})" * (comm.size > 1)
    if comm.size == 1 and fault is None:
        return
    facts = {what: str(value) for what, value in alike.items()}
    digest = -1 if fault else zlib.crc32(ascii((name, facts)).encode())
    low, high = comm.reduce(lows=[digest], highs=[digest])
    if low < 0 or low < high:
        raise InputError(_explained(comm.gather((fault, name, facts))))


def without_calls(work: Callable[[], R]) -> R:
    """Run a user's code that the ranks run unequally often, and so may make no `call`."""
    (context := copy_context()).run(_is_barred.set, True)
    return context.run(work)


def _explained(reports: list[tuple[str | None, str, dict[str, str]]]) -> str:
    if fault := next((fault for fault, _, _ in reports if fault), None):
        return fault
    rank = next(rank for rank, report in enumerate(reports) if report != reports[0])
    (_, name, ours), (_, their_name, theirs) = reports[0], reports[rank]
    if name != their_name:
        return (
            f"rank 0 has come to {name}, but rank {rank} to {their_name}. "
            "All ranks must make the same calls, in the same order"
        )
    what = next(what for what in ours | theirs if ours.get(what) != theirs.get(what))
    return (
        f"{name}: {what} must be the same on every rank, but is {ours.get(what, 'missing'):.200} "
        f"on rank 0 and {theirs.get(what, 'missing'):.200} on rank {rank}"
    )


def shown(given: object) -> str:
    if isinstance(given, np.ndarray):
        return f"an array of {given.dtype} with the shape {given.shape}"
    return reprlib.repr(given)


def _flat(name: str, given: Any) -> Array:
    try:
        items = np.asarray(given)
    except ValueError:  # rows of several lengths
        items = np.empty(())
    if items.ndim != 1:
        raise InputError(f"{name} must be an array of one dimension, not {shown(given)}")
    return np.ascontiguousarray(items)


def array(name: str, given: Any, length: int, each: str, objects: bool = False) -> Array:
    """An array that will only be read, with one entry for `each` of `length` things."""
    items = _flat(name, given)
    if len(items) != length:
        raise InputError(
            f"{name} must have an entry for each {each}, which makes {length:,}, not {len(items):,}"
        )
    if items.dtype.hasobject and not (objects and items.dtype == object):
        raise InputError(f"{name} must hold numbers, not {items.dtype}")
    return items


def changed_array(name: str, given: Any, length: int, each: str) -> Array:
    """The same, for one that is changed in place."""
    items = array(name, given, length, each)
    if not (isinstance(given, np.ndarray) and given.flags.c_contiguous and given.flags.writeable):
        raise InputError(
            f"{name} is changed in place, so it must be a contiguous, writable NumPy array"
        )
    return items


def integers(name: str, given: Any, low: int, high: int, what: str) -> Array:
    items = _flat(name, given)
    if len(items) and items.dtype.kind not in "iu":
        hint = "; np.flatnonzero turns flags into numbers" * (items.dtype == bool)
        raise InputError(f"{name} must hold integers, not {items.dtype}{hint}")
    for bound in (int(items.min()), int(items.max())) if len(items) else ():
        if not low <= bound <= high:
            raise InputError(f"{name} holds {bound}, which is not {what}")
    return items


def local_numbers(name: str, given: Any, count: int, kind: str) -> Locals:
    what = f"one of this rank's {count:,} {kind}, numbered from 0"
    return integers(name, given, 0, count - 1, what).astype(np.uint32, copy=False)


def combined_type(name: str, given: Any, *more: type) -> np.dtype[Any]:
    """One that the kernels can add and compare."""
    choices = np.float64, np.int64, *more
    with suppress(TypeError):
        if (given := np.dtype(given)) in choices:
            return given  # type: ignore[no-any-return]
    raise InputError(f"{name} must be {' or '.join(x.__name__ for x in choices)}, not {given}")


def combiner_of(given: object) -> Combiner:
    if not isinstance(given, Combiner):
        raise InputError(f"combiner must be bsp.Combiner.SUM, MIN or MAX, not {shown(given)}")
    return given
