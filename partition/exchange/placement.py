"""Which rank owns a key: by its hash, or by the range that it lies in."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bsp.errors import unknown
from bsp.kernels import threads
from bsp.kernels.primitives import ids, indexing, parallel
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.runtime.comm import Comm
from bsp.words import option

Partition = Literal["hash", "range", "auto"]
PARTITIONS: tuple[Partition, ...] = ("hash", "range")
Choice = Partition | Literal["unstated"]  # which is `hash`, with a hint if ranges would be better
# A directed edge lies with its source. Its target counts a little, so that sinks spread too.
SOURCE_WEIGHT = 8
FAR_FEWER = 3  # ranges cost a sort and may idle ranks, so a hash must cut so many times more
SAMPLE_EDGES, SAMPLE_EDGES_A_RANK = 4096, 16
HINTED_EDGES = 1 << 16  # on fewer, the choice makes no difference
LIKELY_RANKS = 16  # for which a lone rank chooses, since a saved graph keeps its kind of partition


def check(partition: object) -> None:
    if partition not in (choices := (*PARTITIONS, "auto")):
        raise unknown("partition", partition, choices)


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


def chosen(
    comm: Comm, by: Choice, directed: bool, sources: Sequence[Array], targets: Sequence[Array]
) -> Partition:
    """Collective. `hash` or `range`, for the edges with these keys at their ends."""
    if by in ("hash", "range"):
        return by
    edges = comm.total(sum(map(len, sources)))
    if edges < 2 or (by == "unstated" and (comm.size == 1 or edges < HINTED_EDGES)):
        return "hash"
    ranks = comm.size if comm.size > 1 else LIKELY_RANKS
    share = (SAMPLE_EDGES + SAMPLE_EDGES_A_RANK * ranks) / edges
    own = np.array([sampled(x, share, comm.rank) for x in (sources, targets)])
    sample = np.hstack(comm.gather(own))
    hashed, ranged = _cut_shares(sample, ranks, directed)
    if not suits_ranges(hashed, ranged):
        return "hash"
    if by == "auto":
        return "range"
    comm.note(
        f"the hash cuts about {hashed:.0%} of the edges, and ranges of ids would cut {ranged:.0%}: "
        f"{option('partition', 'auto')} would send less between the ranks"
    )
    return "hash"


def suits_ranges(cut_by_hash: float, cut_by_ranges: float) -> bool:
    return cut_by_hash > FAR_FEWER * cut_by_ranges


def sampled(runs: Sequence[Array], share: float, seed: int) -> Keys:
    """At hashed places, since any regular stride may meet only one kind of edge."""
    parts = parallel.slices_of(runs)
    size = parts[-1].stop if parts else 0
    places = np.arange(math.ceil(size * min(share, 1)))
    if share < 1:
        draws = ids.hashed(places, ids.salt_for(seed, 0))
        places = np.sort((draws % size).astype(np.int64))
    some = np.split(places, places.searchsorted([at.stop for at in parts]))
    taken = (run[x - at.start] for run, at, x in zip(runs, parts, some, strict=False))
    return np.concatenate([np.empty(0, np.int64), *taken])


def _cut_shares(sample: Keys, ranks: int, directed: bool) -> list[float]:
    """By a hash and by ranges. Half of the sample places the cuts, and half tests them."""
    (sources, targets), tested = sample[:, ::2], sample[:, 1::2]
    ends = np.sort(np.r_[sources.repeat(SOURCE_WEIGHT if directed else 1), targets])
    ranges = Placement(tuple(ends[len(ends) * np.arange(1, ranks) // ranks].tolist()))
    homes = ([x.owners(keys.copy(), ranks) for keys in tested] for x in (Placement(), ranges))
    return [float(np.mean(near != far)) for near, far in homes]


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
