"""Rounds in which each vertex's vector becomes the mean of its neighbours'.

A vector spans several cache lines, so reading it costs more than finding it. Each vertex therefore
pulls along its own row, and finishes while its sum is in the cache. That needs no index.
"""

import numpy as np

from bsp.kernels.primitives import csr, embedding, parallel
from bsp.kernels.types import Array, Floats, Offsets
from bsp.partition.adjacency.views import View


class NeighborMeans:
    """Over the far ends of a view's edges, each by its weight. Collective.

    `vectors` has a row of float32 for each own vertex, and is used up.
    """

    def __init__(self, view: View, weights: Floats | None, vectors: Array) -> None:
        self._view, self._weights = view, weights
        self._sent, self.vectors = np.empty((view.plan.slots, vectors.shape[1]), "f4"), vectors

    def advance(self, totals: Array, length: float) -> None:
        """Replace `vectors` by the means. Add those that are not 0 to `totals`, at this length."""
        view, plan = self._view, self._view.plan
        if plan.slots == plan.vertices:
            self._sent, self.vectors = self.vectors, self._sent
        else:
            parallel.sliced(np.copyto, self._sent[: plan.vertices], self.vectors)
        plan.broadcast(self._sent.view(f"V{4 * totals.shape[1]}")[:, 0])
        given = view.targets, self._weights, self._sent

        def average(run: Offsets, rows: slice) -> None:
            embedding.average(run, *given, self.vectors[rows], totals[rows], length)

        csr.by_rows(average, view.offsets, 1 + totals.shape[1] / 32)
