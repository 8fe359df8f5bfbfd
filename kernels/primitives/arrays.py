"""Typed, allocating forms of the indexing kernels."""

import numpy as np

from bsp.kernels.primitives import indexing
from bsp.kernels.primitives.ids import Numbering
from bsp.kernels.types import Array, Keys, Locals, Offsets

# An array indexed by key beats a hash table until it has this many entries for each key added.
DIRECT_SPAN = 4


def bits(items: Array) -> Array:
    return items.view(f"u{items.itemsize}")


def _is_word(items: Array) -> bool:
    return items.itemsize in (1, 4, 8) and items.dtype != object


def take(items: Array, indices: Locals) -> Array:
    if not _is_word(items):
        return items.take(indices)
    out = np.empty(len(indices), items.dtype)
    indexing.take(bits(items), indices, bits(out))
    return out


def put(items: Array, indices: Locals, out: Array) -> None:
    if _is_word(items):
        indexing.put(bits(items), indices, bits(out))
    else:
        out[indices] = items


def fill(out: Array, indices: Locals | None, value: float) -> None:
    """Set these entries, or with None all."""
    if indices is None:
        out[:] = value
    else:
        put(np.full(len(indices), value, out.dtype), indices, out)


def count(buckets: Locals, size: int) -> Offsets:
    counts: Array = np.zeros(size, np.uint32 if len(buckets) < 2**32 else np.int64)  # for the cache
    indexing.count(buckets, counts)
    return counts.astype(np.int64, copy=False)


def starts_of(lengths: Array) -> Offsets:
    """Where each run begins, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def cursors_at(starts: Offsets) -> Array:
    """For `indexing.scatter`. In 32 bits they take half the cache."""
    return starts[:-1].astype(np.uint32 if starts[-1] < 2**32 else np.int64)


def group(items: Array, buckets: Locals, starts: Offsets) -> Array:
    """The items in the order of their buckets, and otherwise in their own."""
    if not _is_word(items):
        return items.take(group(positions(len(items)), buckets, starts))
    out = np.empty(len(items), items.dtype)
    indexing.scatter(bits(items), buckets, cursors_at(starts), bits(out))
    return out


def positions(length: int) -> Locals:
    return np.arange(length, dtype=np.uint32)


def where(flags: Array) -> Locals:
    return np.flatnonzero(flags).astype(np.uint32)


def numbering_for(low: int, high: int, expected: int) -> Numbering:
    """The faster kind of numbering for about `expected` keys, from `low` to `high` inclusive."""
    span = high - low + 1
    return Numbering(low, span) if 0 < span <= min(DIRECT_SPAN * expected, 2**31) else Numbering()


def numbered(keys: Keys) -> tuple[Numbering, Locals]:
    """A numbering of `keys`, and the number of each."""
    bounds = (int(keys.min()), int(keys.max())) if len(keys) else (0, 0)
    numbering = numbering_for(*bounds, len(keys))
    return numbering, numbering.add(keys)
