"""The order of a rank's vertices, which decides how much of a job runs within the cache.

It is chosen by counts, and so is the same on any threads. No result may rely on it.
"""

from collections.abc import Callable

import numpy as np

from bsp.kernels.primitives import arrays, ordering, parallel
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.types import Keys, Locals, Offsets

Ends = tuple[list[Locals], list[Locals]]  # the edges' sources and targets, in runs

HUB_FACTOR = 4  # a hub has over so many times the mean degree
HUB_SHARE = 1 / 8  # of the edges' ends, from which the hubs decide the order
MOST_DEGREE = 2**16  # vertices above it count as equal
NEAR_SHARE = 1 / 32  # of the vertices may lie between the ends of an edge that is local
SAMPLES = 1024
SPARSE_DEGREE = 8  # above this mean, a search costs more than its order saves


def chosen(
    own: Locals,
    degrees: Offsets,
    keys_of: Callable[[Locals], Keys],
    ends: Callable[[int], Ends],
    is_whole: bool,
) -> Locals:
    """Reorder the numbers of the `own` vertices, which come in the order of their keys.

    Hubs go first, so that they share cache lines. Without hubs, keys that keep neighbours near each
    other keep their order. Failing that, a search finds such an order in a sparse graph, if this
    rank has the whole of it. `ends(n)` gives every nth edge.
    """
    if not (total := sum(parallel.sliced(np.sum, degrees))):
        return own
    least = HUB_FACTOR * total // len(own)
    if sum(parallel.sliced(lambda x: x[x > least].sum(), degrees)) < HUB_SHARE * total:
        if _are_local(own, keys_of, ends(total // (2 * SAMPLES) | 1)):
            return own
        if is_whole and total <= SPARSE_DEGREE * len(own):
            return _breadth_first(own, degrees, *ends(1))
    most = min(arrays.bounds(degrees)[1], MOST_DEGREE)
    classes = parallel.generated(
        lambda at: most - np.minimum(arrays.take(degrees, own[at]), most), len(own), np.uint32
    )
    return CountingSort(classes, most + 1).sorted(own)


def _are_local(own: Locals, keys_of: Callable[[Locals], Keys], ends: Ends) -> bool:
    """Whether most edges of a sample are, by the places of their ends among a sample of keys."""
    marks = keys_of(own[:: len(own) // SAMPLES + 1].copy())
    near, far = (marks.searchsorted(keys_of(np.concatenate(runs))) for runs in ends)
    return bool(2 * np.count_nonzero(abs(near - far) <= NEAR_SHARE * len(marks)) >= len(near))


def _breadth_first(
    own: Locals, degrees: Offsets, sources: list[Locals], targets: list[Locals]
) -> Locals:
    sort = CountingSort(sources + targets, len(degrees))
    sort.starts = arrays.starts_of(degrees)
    neighbors = sort.sorted(parallel.slicer(targets + sources))
    # From the last key, since a job's source is often the first, and should not be a special case.
    found, patches = ordering.breadth_first(sort.starts, neighbors, own[::-1].copy())
    # Another search crosses these levels, and would touch a page for each. It stays in a patch.
    return CountingSort(patches, arrays.bounds(patches)[1] + 1).sorted(found)
