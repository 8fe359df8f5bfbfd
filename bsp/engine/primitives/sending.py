"""Rules for `checked`, for the arguments of a `Propagator`."""

from numbers import Integral
from typing import Any

import numpy as np

from bsp.engine.checked import calls
from bsp.errors import InputError, require
from bsp.kernels.primitives import arrays
from bsp.kernels.types import Array, Locals
from bsp.partition.adjacency.views import View


def frontier(self: Any, name: str, given: Any) -> Locals:
    own = calls.local_numbers(name, given, self.plan.vertices * self.lanes, "own vertices")
    if np.all(own[1:] > own[:-1]):
        self._listed = len(own)
        return own
    own = np.sort(own)  # far faster than np.unique
    return own.compress(arrays.run_starts(own))


def values(self: Any, name: str, given: Any) -> Any:
    """Follows `frontier`. Those of the ghosts may be there too, and are not read."""
    try:
        own, values = self.plan.vertices * self.lanes, np.asarray(given, order="C")
    except ValueError:  # rows of several lengths
        raise InputError(f"{name} must be an array or a number, not {calls.shown(given)}") from None
    if not values.ndim and values.dtype.kind == "u" and self.dtype.kind == "i" and values >= 2**63:
        raise InputError(f"{name} must fit int64, not {given}")
    lengths = own, self.plan.slots * self.lanes, vars(self).pop("_listed", own)
    if not np.can_cast(values.dtype, self.dtype, "no" if values.ndim else "same_kind"):
        raise InputError(f"{name} must be {self.dtype}, not {values.dtype}")
    if values.ndim and values.shape not in [(length, *self.row) for length in lengths]:
        raise InputError(
            f"{name} must have an entry for each own vertex, which makes the shape "
            f"{(own, *self.row)}, or for each in a frontier that ascends; not {values.shape}"
        )
    return values[:own] if values.ndim else np.full((1, *self.row), values, self.dtype)


def mask(self: Any, name: str, given: Any) -> Array:
    has_ghosts = np.size(given) == self.plan.slots * self.lanes
    length = self.lanes * (self.plan.slots if has_ghosts else self.plan.vertices)
    if (mask := calls.changed_array(name, given, length, "own vertex or slot")).dtype != bool:
        raise InputError(f"{name} must be bool, not {mask.dtype}")
    return mask


def transpose(self: Any, name: str, given: Any) -> View:
    pairs = [("out", "in"), ("in", "out"), ("both", "both")]
    ours: Any = self._facts
    if (ours["the view"], getattr(given, "direction", "")) not in pairs:
        raise InputError(f"{name} must be the graph's view in the opposite direction")
    return calls.inner(given)  # type: ignore[no-any-return]


def floor(_: Any, name: str, given: Any) -> int:
    fits = isinstance(given, Integral) and -(2**63) <= int(given) < 2**63
    require(fits, name, "a whole number that fits int64", given)
    return int(given)
