"""Steps on whole arrays that are indexed by 32-bit numbers. Large ones run on the threads."""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np
from numpy.typing import DTypeLike

from bsp.kernels import threads
from bsp.kernels.primitives import indexing, parallel
from bsp.kernels.primitives.counting import CountingSort, is_word, row_numbers
from bsp.kernels.primitives.counting import bits as bits
from bsp.kernels.primitives.ids import Numbering
from bsp.kernels.types import Array, Keys, Locals, Offsets

# An array indexed by key beats a hash table until it has this many entries for each key added.
DIRECT_SPAN = 4
FEW = 256  # indices, which NumPy has followed before a kernel would have begun


def take(items: Array, indices: Locals, out: Array | None = None) -> Array:
    """`items[indices]`. For plain numbers there may be an `out`, which may be `indices`."""
    if len(indices) < FEW:
        return np.asarray(items).take(indices, out=out)
    if not is_word(items):
        return parallel.elementwise(items.take, indices)
    out = np.empty(len(indices), items.dtype) if out is None else out
    parallel.sliced(partial(indexing.take, bits(items)), indices, bits(out))
    return out


def put(items: Array, indices: Locals, out: Array, distinct: bool = False) -> None:
    """`out[indices] = items`, where the last of equal indices wins.

    Each entry has one writer, so the threads help only if the indices ascend or are `distinct`.
    """
    if not is_word(items) or len(indices) < FEW:
        out[indices] = items
    elif parallel.is_small(len(indices)) or not (distinct or _ascend(indices)):
        indexing.put(bits(items), indices, bits(out))
    else:
        parallel.sliced(lambda some, at: indexing.put(some, at, bits(out)), bits(items), indices)


def _ascend(indices: Locals) -> bool:
    runs = (indices[:64], indices)
    return all(all(parallel.sliced(lambda a, b: (a < b).all(), x[:-1], x[1:])) for x in runs)


def fill(out: Array, indices: Locals | None, value: float, distinct: bool = False) -> None:
    """Set these entries, or with None all."""
    if indices is None:
        parallel.sliced(lambda some: some.fill(value), out)
    elif len(indices) < FEW:
        out[indices] = value
    else:
        put(full(len(indices), value, out.dtype), indices, out, distinct)


def full(length: int, value: float, dtype: DTypeLike) -> Array:
    parallel.sliced(lambda some: some.fill(value), out := np.empty(length, dtype))
    return out


def inverse(order: Locals) -> Locals:
    """Of a permutation: where each number stands."""
    places = parallel.empty(len(order), np.uint32)
    put(positions(len(order)), order, places, distinct=True)
    return places


def count(buckets: Locals | Sequence[Locals], size: int) -> Offsets:
    """How often each number below `size` comes, in one run or several."""
    runs = parallel.recut([buckets] if isinstance(buckets, np.ndarray) else buckets)
    if len(runs) == 1:
        indexing.count(runs[0], counts := np.zeros(size, np.int64))
        return counts
    # A tally for each thread is several times as fast as a sort, but must not outgrow the buckets.
    if (threads.count - 1) * size > (length := sum(map(len, runs))) or length >= 2**32:
        return lengths_of(CountingSort(runs, size).starts)
    tallies: list[Locals] = []

    def new_tally() -> Locals:
        tallies.append(tally := np.zeros(size, np.uint32))
        return tally

    scratch = threads.Scratch(new_tally)
    threads.each(lambda run: indexing.count(run, scratch.own), runs)
    return parallel.generated(lambda at: reduce(np.add, (x[at] for x in tallies)), size, np.int64)


def unique(runs: Sequence[Locals], bound: int) -> Locals:
    """The sorted distinct values, in time that follows the runs' length and not the bound."""
    if 32 * sum(map(len, runs)) >= bound:
        return where(count(runs, bound))
    values = np.sort(np.concatenate(runs))
    return compress(values, run_starts(values))


def run_starts(values: Array) -> Array:
    """Flags for the first value, and for each that differs from the one before it."""
    flags = np.empty(len(values), bool)
    flags[:1] = True
    parallel.sliced(np.not_equal, values[1:], values[:-1], flags[1:])
    return flags


def group(items: Array, buckets: Locals, starts: Offsets) -> Array:
    """The items in the order of their buckets. Without `starts` at hand, use `CountingSort`."""
    if parallel.is_small(len(items)) and is_word(items):
        indexing.scatter(bits(items), buckets, starts.copy(), bits(out := np.empty_like(items)))
        return out
    sort = CountingSort(buckets, len(starts) - 1)
    sort.starts = starts
    return sort.sorted(items)


def starts_of(lengths: Array) -> Offsets:
    """Where each run begins, and where the last one ends."""
    starts = np.empty(len(lengths) + 1, np.int64)
    starts[0] = 0
    if parallel.is_small(len(lengths)):
        starts[1:] = lengths
        indexing.accumulate(starts, 0)
        return starts
    pieces = threads.cut(len(lengths))
    firsts = np.cumsum([0, *threads.each(lambda at: int(lengths[at].sum()), pieces)])

    def accumulate(piece: int) -> None:
        np.copyto(ends := starts[1:][pieces[piece]], lengths[pieces[piece]], "unsafe")
        indexing.accumulate(ends, firsts[piece])

    threads.each(accumulate, range(len(pieces)))
    return starts


def lengths_of(starts: Offsets) -> Offsets:
    return parallel.elementwise(np.subtract, starts[1:], starts[:-1])


def positions(length: int) -> Locals:
    return parallel.generated(row_numbers, length, np.uint32)


def where(flags: Array) -> Locals:
    if parallel.is_small(len(flags)):
        return np.flatnonzero(flags).astype(np.uint32)
    return parallel.joined(
        lambda at: np.flatnonzero(flags[at].astype(bool, copy=False)).astype(np.uint32) + at.start,
        threads.cut(len(flags)),
    )


def compress(items: Array, flags: Array) -> Array:
    """`items[flags]`."""
    if parallel.is_small(len(items)) or not is_word(items):
        return items[flags]
    pieces = threads.cut(len(items))
    starts = np.cumsum([0, *threads.each(lambda at: np.count_nonzero(flags[at]), pieces)])
    out = np.empty(starts[-1], items.dtype)

    def compress_piece(piece: int) -> None:
        kept = out[starts[piece] : starts[piece + 1]]
        indexing.compress(bits(items[pieces[piece]]), bits(flags[pieces[piece]]), bits(kept))

    threads.each(compress_piece, range(len(pieces)))
    return out


def bounds(*runs: Array) -> list[int]:
    """The smallest and the largest of the integers, or nothing if there are none."""
    pieces = [run for run in parallel.recut(runs) if len(run)]
    ends = threads.each(lambda run: (int(run.min()), int(run.max())), pieces)
    return [min(ends)[0], max(high for _, high in ends)] if ends else []


def numbering_for(low: int, high: int, expected: int) -> Numbering:
    """The faster kind of numbering for about `expected` keys, from `low` to `high` inclusive."""
    span = high - low + 1
    return Numbering(low, span) if 0 < span <= min(DIRECT_SPAN * expected, 2**31) else Numbering()


def numbered(keys: Keys) -> tuple[Numbering, Locals]:
    """A numbering of `keys`, and the number of each."""
    low, high = bounds(keys) or (0, 0)
    numbering = numbering_for(low, high, len(keys))
    return numbering, numbering.add(keys)
