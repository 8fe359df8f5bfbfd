"""Which vertices are hubs, and the rank on which each edge lies.

An edge lies with the owner of its source. But an edge of a hub lies with the owner of its other
end, and one between two hubs goes by a hash of both. So a hub's row is split over the ranks, and
the edges between two vertices still lie together.
Source: Pearce, Gokhale and Amato, "Faster Parallel Traversal of Scale Free Graphs at Extreme Scale
with Vertex Delegates" (2014).
"""

import os
from collections.abc import Sequence

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, ids, parallel
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.partition.exchange.placement import Placement, sampled
from bsp.partition.exchange.shuffle import Route
from bsp.partition.runtime.comm import Comm

# Tests set it. Every vertex with more ends of edges is then a hub, whatever the balance.
HUB_DEGREE = int(os.environ.get("BSP_HUB_DEGREE", "0"))
# A *heavy* vertex has more than so many ends, and more than this part of a rank's share of them.
LEAST_DEGREE, HEAVY_SHARE = 64, 1 / 256
# They all become hubs if one has this part of a share, or if they add this part to some rank.
LARGEST_SHARE, EXCESS_SHARE = 1 / 8, 1 / 16
LEAST_EXCESS = 1000  # but fewer ends than these are not worth an exchange
# A sample has so many ends of a heavy vertex. Under half of them come once in 10^9 times.
SAMPLED_ENDS = 128
NONE: Keys = np.empty(0, np.int64)
IS_HUB = np.uint32(1 << 31)


class Hubs:
    """The keys of all the hubs, and what follows from them. Nothing here is collective."""

    def __init__(self, keys: Keys) -> None:
        self.count, self._numbering = len(keys), arrays.numbered(keys)[0]

    def flags(self, keys: Array) -> Array:
        return self._numbering.find(parallel.cast(keys, np.int64)) != ids.MISSING  # type: ignore[no-any-return]

    def codes(self, keys: Array, placement: Placement, ranks: int) -> Locals:
        """For `holders`: each key's owner, or for a hub IS_HUB and a hash."""
        codes = placement.owners(keys, ranks)
        if self.count:
            hubs = arrays.where(self.flags(keys))
            hashes = ids.hashed(parallel.cast(arrays.take(keys, hubs), np.int64), 1)
            arrays.put(hashes.astype(np.uint32) | IS_HUB, hubs, codes)
        return codes

    def moved(self, sources: Array, targets: Array) -> tuple[Array, Array]:
        """The ends that ranges must balance: an edge of a hub counts wholly for its other end."""
        if not self.count:
            return sources, targets
        near, far = self.flags(sources), self.flags(targets)
        stays = ~(near & far)
        return np.where(near, targets, sources)[stays], np.where(far, sources, targets)[stays]


def holders(near: Locals, far: Locals, ranks: int) -> Locals:
    """Given the codes of the edges' ends, each edge's rank."""

    def choose(near: Locals, far: Locals) -> Locals:
        chosen = np.where(near < IS_HUB, near, far)
        both = np.flatnonzero(chosen >= IS_HUB)
        chosen[both] = ((near[both] + far[both]) & ~IS_HUB).astype(np.uint64) * ranks >> 31
        return chosen

    return parallel.elementwise(choose, near, far)


def by_degrees(comm: Comm, keys: Keys, degrees: Offsets, edges: int, ranks: int) -> Hubs:
    """Collective. Those of a graph on so many ranks, given each own vertex's ends."""
    if ranks == 1:
        return Hubs(NONE)
    heavy = arrays.where(degrees > _heavy_degree(share := 2 * edges / ranks))
    return _chosen(*_gathered(comm, keys[heavy], degrees[heavy]), share, ranks)


def among(comm: Comm, ends: Sequence[Array]) -> Hubs:
    """Collective. The same for this job, given runs of the ends that have come to this rank.

    A sample names the candidates, and clears most graphs without a pass over their edges.
    """
    total = comm.total(sum(map(len, ends)))
    if comm.size == 1 or total < (HUB_DEGREE or LEAST_EXCESS):
        return Hubs(NONE)
    least = _heavy_degree(share := total / comm.size)
    rate = min(SAMPLED_ENDS / least, 1)
    keys, counts = np.unique(sampled(ends, rate, comm.rank), return_counts=True)
    route = Route.by_hash(comm, keys)
    keys, places = np.unique(route.send(keys), return_inverse=True)
    estimates = np.bincount(places, route.send(counts)) / rate
    is_likely = 2 * estimates > least
    keys, estimates = _gathered(comm, keys[is_likely], estimates[is_likely])
    fullest = _loads(keys, estimates, comm.size).max()
    if not len(keys) or not (HUB_DEGREE or 2 * fullest >= max(EXCESS_SHARE * share, LEAST_EXCESS)):
        return Hubs(NONE)
    numbering = arrays.numbered(keys)[0]

    def find(run: Array) -> Locals:
        numbers = numbering.find(run.astype(np.int64, copy=False))
        return numbers.compress(numbers != ids.MISSING)

    counted = np.zeros(len(keys), np.int64)
    runs = parallel.recut(ends)
    for first in range(0, len(runs), threads.count):
        counted += arrays.count(threads.each(find, runs[first : first + threads.count]), len(keys))
    degrees = np.array(comm.totals(counted))
    return _chosen(numbering.keys()[degrees > least], degrees[degrees > least], share, comm.size)


def _heavy_degree(share: float) -> float:
    return HUB_DEGREE or max(LEAST_DEGREE, HEAVY_SHARE * share)


def _chosen(heavy: Keys, degrees: Offsets, share: float, ranks: int) -> Hubs:
    loads = _loads(heavy, degrees, ranks)
    is_uneven = loads.max() - loads.mean() >= max(EXCESS_SHARE * share, LEAST_EXCESS)
    is_large = degrees.max(initial=0) >= max(LARGEST_SHARE * share, LEAST_EXCESS)
    return Hubs(heavy if HUB_DEGREE or is_uneven or is_large else NONE)


def _loads(keys: Keys, degrees: Array, ranks: int) -> Array:
    return np.bincount(ids.owners(keys, ranks), degrees, ranks)


def _gathered(comm: Comm, *columns: Array) -> tuple[Array, Array]:
    keys, counts = map(np.concatenate, zip(*comm.gather(columns), strict=True))
    return keys, counts
