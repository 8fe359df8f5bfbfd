"""Lengths with which rounding cannot make a cycle negative.

In floats, 0.3 + 0.6 - 0.9 is below zero, and a search would go round such a cycle. So decimals are
counted in units of their last place, where sums are exact. Any other weight is raised past what
it may have been rounded from, and the search rounds its sums up. Either way a distance is never
below its path's true length, so only a truly negative cycle can lower it.
"""

from typing import Any

import numpy as np

from bsp.kernels.types import Array, Floats
from bsp.partition.runtime.comm import Comm

EXACT = 2.0**53  # whole numbers below this add up without rounding
MOST_PLACES = 22  # a float holds 10^22 exactly
SPARE_BITS = 5  # a weight with fewer to spare could look like a decimal by chance
FIRST_LOOK = 256  # weights that are tried before all are

Precision = type[np.floating[Any]]


def raised(values: Floats, precision: Precision = np.float64) -> Floats:
    """Each value plus at least one unit in its last place. Zero stays."""
    return values + np.abs(values) * float(np.finfo(precision).eps)


def safe_lengths(
    comm: Comm, weights: Array, largest: float, precision: Precision
) -> tuple[Array, float, bool]:
    """Collective. The lengths, how many of them make a weight of 1, and whether all are whole.

    `largest` is the largest magnitude on any rank, and `precision` the type of the weight column.
    """
    is_whole = (weights == np.rint(weights)) & (np.abs(weights) < EXACT)
    if not comm.total(not is_whole.all()):
        return weights, 1.0, True
    weights = weights.astype(np.float64, copy=False)
    for unit in (float(10**places) for places in range(1, MOST_PLACES + 1)):
        if largest * unit > 2.0 ** (np.finfo(precision).nmant - SPARE_BITS):
            break
        fits = all(
            np.array_equal((np.rint(some * unit) / unit).astype(precision), some)
            for some in (weights[:FIRST_LOOK], weights)
        )
        if not comm.total(not fits):
            return np.rint(weights * unit), unit, True
    return np.where(is_whole, weights, raised(weights, precision)), 1.0, False
