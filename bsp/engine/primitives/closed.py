"""The strong components that a rank can find alone."""

import numpy as np

from bsp.kernels.primitives import arrays, tarjan
from bsp.kernels.types import Array, Keys
from bsp.partition.adjacency.views import View


def settle_closed(view: View, live: Array, labels: Keys) -> None:
    """Collective. Of the strong components among the `live` vertices, settle those from which no
    path of live vertices leads to another rank: give their members the smallest of their labels, and
    clear their flags. On one rank that is all of them."""
    flags = live.view(np.uint8)
    ghosts = view.plan.distribute(arrays.take(flags, view.plan.shared))
    tarjan.settle_closed(view.offsets, view.targets, ghosts, flags, labels)
