"""NumPy's work on whole arrays, cut into pieces for the threads."""

import mmap
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike

from bsp.kernels import threads
from bsp.kernels.types import Array

P = TypeVar("P")
R = TypeVar("R")


def is_small(length: int) -> bool:
    """Whether so many items make one piece."""
    return length < 2 * threads.PIECE_ITEMS


def sliced(work: Callable[..., R], *arrays: Array) -> list[R]:
    """The results of `work` on each piece of arrays that line up."""
    if is_small(len(arrays[0])):
        return [work(*arrays)]
    return threads.each(lambda at: work(*(x[at] for x in arrays)), threads.cut(len(arrays[0])))


def empty(length: int, dtype: DTypeLike) -> Array:
    """For writes all over it, of which the first piece would otherwise meet every page fault."""
    out = np.empty(length, dtype)
    if not is_small(length):
        sliced(lambda some: some.view(np.uint8)[:: mmap.PAGESIZE].fill(0), out)
    return out


def generated(work: Callable[[slice], Array], length: int, dtype: DTypeLike) -> Array:
    """An array of which `work` gives any slice."""
    if is_small(length):
        return work(slice(0, length)).astype(dtype, copy=False)
    out = np.empty(length, dtype)
    threads.each(lambda at: np.copyto(out[at], work(at), "unsafe"), threads.cut(length))
    return out


def cast(items: Array, dtype: DTypeLike) -> Array:
    return items if items.dtype == dtype else generated(items.__getitem__, len(items), dtype)


def elementwise(work: Callable[..., Array], *arrays: Array) -> Array:
    """`work(*arrays)`, where each entry follows from the same entry of the arrays."""
    if is_small(len(arrays[0])):
        return work(*arrays)
    dtype = work(*(x[:0] for x in arrays)).dtype
    return generated(lambda at: work(*(x[at] for x in arrays)), len(arrays[0]), dtype)


def replace(parts: list[Array], work: Callable[[Array], Array]) -> None:
    """Replace each part by its result, so that the old ones are freed meanwhile."""
    threads.each(lambda i: parts.__setitem__(i, work(parts[i])), range(len(parts)))


def slices_of(parts: Sequence[Array]) -> list[slice]:
    """Where each part lies, once they are laid end to end."""
    return [slice(*ends) for ends in pairwise(accumulate(map(len, parts), initial=0))]


def slicer(parts: Sequence[Array]) -> Callable[[slice], Array]:
    """What gives any slice of the parts laid end to end. One within a part is not copied."""
    starts = [at.start for at in slices_of(parts)]

    def get(at: slice) -> Array:
        first = bisect_right(starts, at.start) - 1
        which = range(first, max(bisect_left(starts, at.stop), first + 1))
        found = [parts[i][max(at.start - starts[i], 0) : at.stop - starts[i]] for i in which]
        return found[0] if len(found) == 1 else np.concatenate(found)

    return get


def strided(parts: Sequence[Array], step: int) -> list[Array]:
    """Every so many items of the parts laid end to end, wherever those are cut."""
    return [x[-at.start % step :: step] for x, at in zip(parts, slices_of(parts), strict=True)]


def recut(parts: Sequence[Array]) -> list[Array]:
    """The same items in the same order, in parts that suit the threads."""
    if is_small(total := sum(map(len, parts))):
        return [parts[0] if len(parts) == 1 else np.concatenate(parts)]
    share = total / threads.piece_count(total)
    return [
        x[at] for x in parts if len(x) for at in threads.cut(len(x), most=round(len(x) / share))
    ]


def concatenate(parts: Sequence[Array]) -> Array:
    """Of one type. A lone part is returned as it is."""
    if len(parts) == 1 or is_small(length := sum(map(len, parts))):
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
    out, parts = np.empty((length, *parts[0].shape[1:]), parts[0].dtype), recut(parts)
    places = slices_of(parts)
    threads.each(lambda i: np.copyto(out[places[i]], parts[i]), range(len(parts)))
    return out


def joined(work: Callable[[P], Array], pieces: Sequence[P]) -> Array:
    """The pieces' results, of any lengths, one after another."""
    return concatenate(threads.each(work, pieces))
