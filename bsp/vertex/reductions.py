"""Combiners, for messages and for aggregators."""

import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bsp.errors import InputError, unknown
from bsp.kernels.primitives.combiners import Combiner
from bsp.vertex import declared_types
from bsp.vertex.declared_types import DeclaredType, Scalar, Vector
from bsp.vertex.references import unwrapped

Combine = Callable[[Any, Any], Any]


# A NaN wins, so that the result does not depend on the order.
def smaller(a: Any, b: Any) -> Any:
    return b if (b < a) | (b != b) else a


def larger(a: Any, b: Any) -> Any:
    return b if (b > a) | (b != b) else a


def total(a: Any, b: Any) -> Any:
    return a + b


def either(a: Any, b: Any) -> Any:
    return bool(a) or bool(b)


def both(a: Any, b: Any) -> Any:
    return bool(a) and bool(b)


NAMED: dict[str, Combine] = {"sum": total, "min": smaller, "max": larger}
NAMED |= {"any": either, "all": both}
ELEMENTWISE: dict[str, Combine] = {
    "sum": lambda a, b: a + b,
    "min": lambda a, b: np.minimum(a, b),
    "max": lambda a, b: np.maximum(a, b),
}
ALIASES: dict[Any, str] = {min: "min", max: "max", sum: "sum", operator.add: "sum"}


@dataclass(frozen=True)
class Reduction:
    """How two messages, or two contributions to an aggregate, become one."""

    function: Combine
    name: str | None
    kind: DeclaredType | None  # of the combined value: named ones work in 64 bits

    @property
    def kernel(self) -> Combiner | None:
        """The kernels' own combiner, if they can take the messages."""
        fits = self.kind is None or (isinstance(self.kind, Scalar) and self.kind.dtype.kind in "if")
        return Combiner.__members__.get((self.name or "").upper()) if fits else None


def reduction_of(given: Any, kind: DeclaredType | None, what: str) -> Reduction:
    given = unwrapped(given)
    given = ALIASES.get(given, given) if callable(given) else given
    if callable(given):
        if inspect.isfunction(given) and len(inspect.signature(given).parameters) != 2:
            raise InputError(f"the {what} must take two values, and no `self`")
        return Reduction(given, None, kind)
    if not isinstance(given, str) or given not in NAMED:
        raise unknown("combiner called", given, [*NAMED, "or a function"])
    item = kind.item if isinstance(kind, Vector) else kind
    is_flag, is_id = item == declared_types.BOOL, item == declared_types.ID
    if item is not None and (
        not isinstance(item, Scalar)
        or (given == "sum" and (is_flag or is_id))
        or (given in ("any", "all") and kind != declared_types.BOOL)
        or (is_id and isinstance(kind, Vector))
    ):
        raise InputError(
            f"the {what} {given!r} cannot combine {kind}: give a function of two values"
        )
    if isinstance(kind, Vector):
        return Reduction(ELEMENTWISE[given], given, kind)
    if kind is not None and not is_flag and kind.dtype.itemsize < 8:
        kind = declared_types.FLOAT if kind.dtype.kind == "f" else declared_types.INT
    return Reduction(NAMED[given], given, kind)
