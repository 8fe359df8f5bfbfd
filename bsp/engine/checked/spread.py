"""The public `bsp.Spreader`."""

import numpy as np
from numpy.typing import DTypeLike

from bsp.engine import spread
from bsp.engine.checked import calls
from bsp.engine.checked.calls import call
from bsp.engine.checked.partition import CheckedView
from bsp.errors import InputError
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Array, Locals
from bsp.partition.adjacency.views import View


class Spreader:
    """Sends one value a vertex along its edges, and combines what arrives. Collective.

    Args:
        view: The edges, from `graph.view`.
        dtype: Of the values: `float64` or `int64`.
        combiner: How two values for one vertex merge.
        scales: A number for each edge of the view, by which a `float64` is multiplied on it.
    """

    def __init__(
        self,
        view: View | CheckedView,
        dtype: DTypeLike,
        combiner: Combiner,
        scales: Array | None = None,
    ) -> None:
        if not isinstance(edges := calls.inner(view), View):
            raise InputError(
                f"Spreader: view must come from graph.view, not be {calls.shown(view)}"
            )
        self._plan = edges.plan
        with call(self._plan.comm, "Spreader") as self._facts:
            self._dtype = calls.combined_type("dtype", dtype)
            if scales is not None:
                scales = calls.array("scales", scales, len(edges.targets), "edge of the view")
                if self._dtype != np.float64 or scales.dtype.kind not in "biuf":
                    raise InputError("scales must be numbers, and need the dtype float64")
                scales = scales.astype(np.float64, copy=False)
            self._facts |= {
                "the view": getattr(view, "direction", None),
                "dtype": self._dtype,
                "combiner": calls.combiner_of(combiner).name,
                "whether scales is None": scales is None,
            }
        self._spreader = spread.Spreader(edges, self._dtype, combiner, scales)
        self.identity, self._mail = self._spreader.identity, np.empty(0)

    def spread(self, values: Array, frontier: Locals | None) -> tuple[Array, Locals | None]:
        """Send from the own vertices in `frontier`, or with None on every rank from all.

        Return each own vertex's combined mail, in an array to be read before the next call, and
        the vertices that got any, or None for all.
        """
        plan = self._plan
        with call(plan.comm, "Spreader.spread") as alike:
            if getattr(values, "shape", None) == (plan.slots,):
                values = values[: plan.vertices]
            values = calls.array("values", values, plan.vertices, "own vertex")
            if values.dtype != self._dtype:
                raise InputError(
                    f"values must be {self._dtype} like the Spreader, not {values.dtype}"
                )
            if frontier is not None:
                frontier = calls.local_numbers("frontier", frontier, plan.vertices, "own vertices")
            alike |= self._facts | {"whether frontier is None": frontier is None}
        if frontier is None:
            is_mail = np.may_share_memory(values, self._mail)
            self._mail, _ = self._spreader.spread(values.copy() if is_mail else values, None)
            return self._mail, None
        # Pushing and gathering differ on a vertex listed twice, and on values outside the frontier.
        if np.any(frontier[1:] <= frontier[:-1]):
            frontier = _distinct(frontier)
        self._mail, recipients = self._spreader.spread_only(frontier, arrays.take(values, frontier))
        return self._mail, None if recipients is None else recipients.copy()


def _distinct(vertices: Locals) -> Locals:
    ordered = np.sort(vertices)  # far faster than np.unique
    return ordered.compress(np.r_[True, ordered[1:] != ordered[:-1]])
