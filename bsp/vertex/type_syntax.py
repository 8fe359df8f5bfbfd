"""How an author writes a type down."""

import math
import typing
from collections.abc import Mapping
from typing import Any

import numpy as np

from bsp.errors import InputError
from bsp.vertex.declared_types import ID, DeclaredType, Listed, Records, Scalar, Struct, Vector
from bsp.vertex.ids import Id

MOST_BYTES = 1 << 16  # of one value or message without its lists' items, and of each such item
DEEPEST = 8


def parse_copied(declared: Any, what: str, depth: int = 0) -> DeclaredType:
    """A message or a list's item, which may be a tuple. A value would change in place."""
    parts = typing.get_args(declared) if typing.get_origin(declared) is tuple else ()
    return parse({f"field_{n}": part for n, part in enumerate(parts)} or declared, what, depth)


def parse(declared: Any, what: str, depth: int = 0) -> DeclaredType:
    """The kind that an author declared as `what`."""
    if depth > DEEPEST:
        raise InputError(f"{what} is nested more than {DEEPEST} deep")
    if (kind := _parse(declared, what, depth + 1)) is None:
        raise InputError(
            f"{what} cannot be {declared!r}. Declare a number type such as np.float64, bsp.Id, "
            "(TYPE, LENGTH) for an array, list[TYPE], or a dict of those or a NamedTuple for a "
            "record. An int holds an IntEnum. "
            "For other objects declare no types, and the class is interpreted"
        )
    _require_small(kind.dtype.itemsize, what)
    return kind


def _require_small(size: int, what: str) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{what} takes {size:,} bytes; the limit is {MOST_BYTES:,}")


def _parse(declared: Any, what: str, depth: int) -> DeclaredType | None:
    if isinstance(declared, np.dtype) and declared.names:
        declared = {name: declared[name] for name in declared.names}
    elif isinstance(declared, np.dtype) and declared.shape:
        declared = declared.base, declared.shape
    elif isinstance(declared, type) and issubclass(declared, tuple):
        declared = _hints(declared)
    if declared is Id:
        return ID
    if typing.get_origin(declared) is list and (inner := typing.get_args(declared)):
        # `list[float, 3]` is how Python reads `list[(float, 3)]`.
        item = parse_copied(inner[0] if len(inner) == 1 else inner, what, depth)
        if any(isinstance(part, Records) for part in item.parts()):
            raise InputError(f"{what}: a list cannot hold an array of records: make that a list")
        return Listed(item)
    if isinstance(declared, Mapping) and declared:
        if bad := [n for n in declared if not str(n).isidentifier() or n.startswith("_")]:
            raise InputError(f"{what}: {bad[0]!r} cannot name a field")
        return Struct(tuple((n, parse(x, f"{what}.{n}", depth)) for n, x in declared.items()))
    if isinstance(declared, tuple) and len(declared) == 2:
        shape = declared[1] if isinstance(declared[1], tuple) else declared[1:]
        if shape and all(isinstance(length, int) and length > 0 for length in shape):
            return _array(parse(declared[0], what, depth), shape, what)
    elif isinstance(declared, type | np.dtype):
        dtype = np.dtype(declared)
        if dtype.kind in "biu" or dtype in (np.float32, np.float64):
            return Scalar(np.dtype(dtype.type))
    return None


def _hints(named_tuple: type) -> Any:
    """Also under `from __future__ import annotations`, where they are text."""
    hints = getattr(named_tuple, "__annotations__", {})
    if any(isinstance(hint, str | typing.ForwardRef) for hint in hints.values()):
        try:
            return typing.get_type_hints(named_tuple)
        except (NameError, TypeError):
            pass  # the first field that is text is then refused by name
    return hints


def _array(item: DeclaredType, shape: tuple[int, ...], what: str) -> DeclaredType:
    if item.has_lists:
        raise InputError(f"{what}: an array cannot hold lists. Declare list[...] of them")
    _require_small(math.prod(shape) * item.dtype.itemsize, what)
    if isinstance(item, Scalar):
        return Vector(item, shape)
    if isinstance(item, Vector):
        return Vector(item.item, shape + item.shape)
    for length in reversed(shape):
        item = Records(item, length)
    return item
