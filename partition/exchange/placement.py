"""Which rank owns a key: by its hash, or by the range that it lies in."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bsp.errors import unknown
from bsp.kernels import threads
from bsp.kernels.primitives import ids, indexing, parallel
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.runtime.comm import Comm

Partition = Literal["hash", "range"]
PARTITIONS: tuple[Partition, ...] = ("hash", "range")
# A directed edge lies with its source. Its target counts a little, so that sinks spread too.
SOURCE_WEIGHT = 8


def check(partition: object) -> None:
    if partition not in PARTITIONS:
        raise unknown("partition", partition, PARTITIONS)


@dataclass(frozen=True)
class Placement:
    """`cuts` holds the first key of each rank after 0. Without them, a hash decides."""

    cuts: tuple[int, ...] | None = None

    @classmethod
    def from_json(cls, cuts: list[int] | None) -> "Placement":
        return cls(None if cuts is None else tuple(cuts))

    @property
    def partition(self) -> Partition:
        return "hash" if self.cuts is None else "range"

    def owners(self, keys: Keys, ranks: int) -> Locals:
        """Not collective."""
        if self.cuts is None:
            return ids.owners(keys, ranks)
        return indexing.locate(np.array((0, *self.cuts), np.int64), keys)


def by_edges(
    comm: Comm, ranks: int, directed: bool, sources: Iterable[Array], targets: Iterable[Array]
) -> Placement:
    """Ranges for so many ranks, with like numbers of edges.

    The cuts are exact quantiles, so they do not depend on where the edges lie now.
    """
    if ranks == 1:
        return Placement(())
    runs = [threads.each(np.sort, parallel.recut(list(keys))) for keys in (sources, targets)]
    weights = SOURCE_WEIGHT if directed else 1, 1
    weighed = [(weight, run) for weight, some in zip(weights, runs, strict=True) for run in some]
    total = comm.total(sum(weight * len(run) for weight, run in weighed))
    wanted = np.array([total * rank // ranks for rank in range(1, ranks)], np.int64)

    def weight_up_to(keys: Keys) -> Array:
        counts = [w * run.searchsorted(keys.astype(run.dtype), "right") for w, run in weighed]
        return np.array(comm.totals(np.sum(counts, axis=0)))

    # All the cuts are found together by bisection, so no rank gathers a sample.
    first, last = comm.bounds(run[[0, -1]] for _, run in weighed if len(run))
    low, high = (np.full(ranks - 1, key, np.int64) for key in (first, last))
    for _ in range((last - first).bit_length()):
        middle = (low & high) + ((low ^ high) >> 1)
        is_enough = (weight_up_to(middle) > wanted) | (low == high)
        low, high = np.where(is_enough, low, middle + 1), np.where(is_enough, middle, high)
    return Placement(tuple(low.tolist()))
