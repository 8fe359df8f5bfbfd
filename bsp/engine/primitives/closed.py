"""The strong components that a rank can find alone."""

import numpy as np

from bsp.kernels.primitives import arrays, tarjan
from bsp.kernels.types import Array, Keys
from bsp.partition.adjacency.views import View


def settle_closed(view: View, live: Array, labels: Keys, colours: Keys | None) -> None:
    """Collective. Give the members of some strong components the smallest of their labels, and
    clear their `live` flags. Those are the components from which no path of live vertices leads
    to another rank, and so on one rank all. No component may have two `colours`."""
    flags = live.view(np.uint8)
    ghosts = view.plan.distribute(arrays.take(flags, view.plan.shared))
    colours = None if colours is None else view.plan.extended(colours)
    tarjan.settle_closed(view.offsets, view.targets, colours, ghosts, flags, labels)
