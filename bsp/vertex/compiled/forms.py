"""Other ways in which compiled code meets a declared kind. The bytes are the same in each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import binding

from bsp.kernels.primitives.heaps import FUNCTIONS
from bsp.vertex.declared_types import Kind, Listed, Records, Struct, Vector

VALUE_HEAP, MAIL_HEAP = range(2)

for _name, _address in FUNCTIONS.items():  # code from the cache needs them too
    binding.add_symbol(_name, _address)


@dataclass(frozen=True)
class Form(Kind):
    kind: Any

    def __str__(self) -> str:
        return str(self.kind)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.kind.dtype  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Sealed(Form):
    """On its way. An author's value that is stored here has its lists written into the heap.
    From one sealed place to another, only the cells are copied."""

    heap: int
    fields = ()


@dataclass(frozen=True)
class Viewed(Form):
    """Read in place, and never changed: a list is a `View`, and a record a named tuple."""


@dataclass(frozen=True)
class Received(Form):
    """A message. Its lists are viewed, unless the class needs more of them than a view offers."""

    @property
    def with_views(self) -> Any:
        if isinstance(self.kind, Struct) and self.has_lists:
            return Struct(tuple((name, Received(x).with_views) for name, x in self.kind.fields))
        return Viewed(self.kind) if isinstance(self.kind, Listed) else self.kind


def sealed(kind: Any, heap: int = MAIL_HEAP) -> Any:
    return Sealed(kind, heap) if kind is not None and kind.has_lists else kind


def viewed(kind: Any) -> Any:
    return Viewed(kind) if isinstance(kind, Struct | Vector | Listed | Records) else kind


def received(kind: Any) -> Any:
    return Received(kind) if kind.has_lists else kind


def has_cells(kind: Any) -> bool:
    """Whether it holds lists that an author may change."""
    if isinstance(kind, Struct):
        return any(has_cells(part) for _, part in kind.fields)
    return isinstance(kind, Listed)
