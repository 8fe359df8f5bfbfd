"""Declared types: scalars, arrays, lists and records, and what fits them.

A *plain* value is a Python number, an id, or a tuple of such. A *live* one is what an interpreted
program holds: its arrays and records can be changed in place, and check what they are given.
An *item* is a live value inside a list, where a record is a named tuple.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from bsp.kernels.primitives import arrays
from bsp.kernels.types import Array
from bsp.tables import grouping
from bsp.vertex import lists
from bsp.vertex.ids import Ids
from bsp.vertex.lists import Heap
from bsp.vertex.typed_arrays import CheckedArray
from bsp.vertex.typed_lists import RowList, row_class
from bsp.vertex.typed_records import Record, RecordArray

EXACT_FLOATS = 2**53  # above it, a float may be a rounded integer
LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
GIVE_FIELDS = "give a tuple in that order, or a dict of those fields"


class Kind:
    def parts(self) -> Iterator[Any]:
        """Itself, and all the kinds inside it."""
        yield self
        if inner := getattr(self, "item", None) or getattr(self, "kind", None):
            yield from inner.parts()
        for _, kind in getattr(self, "fields", ()):
            yield from kind.parts()

    @cached_property
    def has_lists(self) -> bool:
        return any(isinstance(part, Listed) for part in self.parts())

    @cached_property
    def has_ids(self) -> bool:
        return ID in self.parts()

    def live(self, plain: Any, ids: Ids) -> Any:
        return plain

    def as_item(self, plain: Any, ids: Ids) -> Any:
        return self.live(plain, ids)

    def _require_sequence(self, value: Any, length: int | None = None) -> None:
        is_array = isinstance(value, RecordArray) or (isinstance(value, np.ndarray) and value.ndim)
        is_sequence = is_array or (isinstance(value, Sequence) and not isinstance(value, str))
        if not is_sequence or length not in (None, len(value)):
            hint = ": give sorted(...) of it" * isinstance(value, set | frozenset)
            raise TypeError(f"{value!r} does not fit {self}{hint}")


@dataclass(frozen=True)
class Scalar(Kind):
    dtype: np.dtype[Any]
    is_id: bool = False

    def __str__(self) -> str:
        return "bsp.Id" if self.is_id else self.dtype.name

    @cached_property
    def bounds(self) -> tuple[int, int]:
        if self.dtype.kind == "b":
            return 0, 1
        return int(np.iinfo(self.dtype).min), int(np.iinfo(self.dtype).max)

    def plain(self, value: Any, ids: Ids) -> Any:
        if isinstance(value, np.ndarray) and not value.ndim:
            value = value.item()
        if self.is_id:
            return ids.checked(value)
        if type(value) not in (float, int) and not isinstance(value, Real | np.bool_):
            raise TypeError(f"{value!r} does not fit {self}")
        number: Any = value.item() if isinstance(value, np.generic) else value
        if self.dtype.kind == "f":
            fits = isinstance(number, float) or float(number) == number
            if fits and self.dtype.itemsize == 8:
                return float(number)
            if fits and not LARGEST_FLOAT32 < abs(number) < math.inf:
                return float(np.float32(number))
        elif self.bounds[0] <= number <= self.bounds[1]:
            is_exact = abs(number) <= EXACT_FLOATS and number == int(number)
            if is_exact or isinstance(number, int):
                return bool(number) if self.dtype.kind == "b" else int(number)
        raise OverflowError(f"{value!r} does not fit {self}")

    def blank(self, own_id: Any) -> Any:
        return own_id if self.is_id else self.dtype.type(0).item()

    def pack(self, plains: list[Any], ids: Ids, heap: Heap | None = None) -> Array:
        """Collective, like `unpack` and `series`. Ids become keys, and lists go into `heap`."""
        return ids.to_keys(plains) if self.is_id else np.array(plains, self.dtype)

    def unpack(self, array: Array, ids: Ids) -> list[Any]:
        return self.series(array, ids).to_list() if self.is_id else array.tolist()

    def series(self, array: Array, ids: Ids) -> pl.Series:
        array = np.ascontiguousarray(array)
        return ids.to_series(array) if self.is_id else pl.Series(array)


@dataclass(frozen=True)
class Vector(Kind):
    """An array of scalars."""

    item: Scalar
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"an array of {' x '.join(map(str, self.shape))} {self.item}"

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype([("items", self.item.dtype, self.shape)])

    @property
    def length(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def row(self) -> "Scalar | Vector":
        return Vector(self.item, self.shape[1:]) if self.shape[1:] else self.item

    def plain(self, value: Any, ids: Ids) -> Any:
        self._require_sequence(value, self.shape[0])
        is_flat = isinstance(value, np.ndarray) and value.ndim == len(self.shape) == 1
        if is_flat and value.dtype == self.item.dtype and not self.item.is_id:
            return tuple(value.tolist())
        return tuple(self.row.plain(item, ids) for item in value)

    def live(self, plain: Any, ids: Ids) -> Any:
        array = np.array(plain, object if self.item.is_id else self.item.dtype).view(CheckedArray)
        array.check = lambda value: self.item.plain(value, ids)
        return array

    def blank(self, own_id: Any) -> Any:
        return (self.row.blank(own_id),) * self.shape[0]

    def pack(self, plains: list[Any], ids: Ids, heap: Heap | None = None) -> Array:
        return self.row.pack(_joined(plains), ids).view(np.uint8).view(self.dtype)

    def unpack(self, array: Array, ids: Ids) -> list[Any]:
        rows = self.item.unpack(array["items"].reshape(-1), ids)
        for length in reversed(self.shape):
            rows = _runs(rows, range(0, len(rows) + 1, length))
        return rows

    def series(self, array: Array, ids: Ids) -> pl.Series:
        items = self.item.series(array["items"].reshape(-1), ids)
        if items.is_empty():
            return pl.Series(dtype=pl.Array(items.dtype, self.shape))
        return items.reshape((-1, *self.shape))


@dataclass(frozen=True)
class Records(Kind):
    """An array of records, or of such arrays."""

    item: "DeclaredType"
    length: int

    def __str__(self) -> str:
        return f"an array of {self.length}, each {self.item}"

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype([("items", self.item.dtype, (self.length,))], align=True)

    def plain(self, value: Any, ids: Ids) -> Any:
        self._require_sequence(value, self.length)
        return tuple(self.item.plain(item, ids) for item in value)

    def live(self, plain: Any, ids: Ids) -> Any:
        records = [self.item.live(item, ids) for item in plain]
        return RecordArray(records, lambda held, value: assigned(self.item, held, value, ids))

    def blank(self, own_id: Any) -> Any:
        return (self.item.blank(own_id),) * self.length

    def pack(self, plains: list[Any], ids: Ids, heap: Heap | None = None) -> Array:
        return self.item.pack(_joined(plains), ids).view(np.uint8).view(self.dtype)

    def unpack(self, array: Array, ids: Ids) -> list[Any]:
        items = self.item.unpack(array["items"].reshape(-1), ids)
        return _runs(items, range(0, len(items) + 1, self.length))

    def series(self, array: Array, ids: Ids) -> pl.Series:
        items = self.item.series(array["items"].reshape(-1), ids)
        runs = grouping.lists(items, np.arange(len(array) + 1) * self.length)
        return runs.cast(pl.Array(items.dtype, self.length))


@dataclass(frozen=True)
class Listed(Kind):
    """A list. In an array it is a cell: see `lists`."""

    item: "DeclaredType"

    def __str__(self) -> str:
        return f"a list of {self.item}"

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return lists.cell_type(self.item.dtype)

    def plain(self, value: Any, ids: Ids) -> Any:
        self._require_sequence(value)
        return tuple(self.item.plain(item, ids) for item in value)

    def live(self, plain: Any, ids: Ids) -> Any:
        if isinstance(kind := self.item, Struct):
            row = row_class(kind.names)
            return RowList(
                plain, lambda x: x if type(x) is row else kind.as_item(kind.plain(x, ids), ids)
            )
        return list(plain) if isinstance(kind, Scalar) else [kind.as_item(x, ids) for x in plain]

    def blank(self, own_id: Any) -> Any:
        return ()

    def pack(self, plains: list[Any], ids: Ids, heap: Heap | None = None) -> Array:
        assert heap is not None
        lengths = np.fromiter(map(len, plains), np.int64, len(plains))
        return lists.cells_for(lengths, self.item.pack(_joined(plains), ids, heap), heap)

    def unpack(self, array: Array, ids: Ids) -> list[Any]:
        starts = arrays.starts_of(lists.lengths_of(array))
        return _runs(self.item.unpack(lists.items_of(array), ids), starts.tolist())

    def series(self, array: Array, ids: Ids) -> pl.Series:
        starts = arrays.starts_of(lists.lengths_of(array))
        return grouping.lists(self.item.series(lists.items_of(array), ids), starts)


@dataclass(frozen=True)
class Struct(Kind):
    fields: tuple[tuple[str, "DeclaredType"], ...]

    def __str__(self) -> str:
        return f"a record of {', '.join(self.names)}"

    def __hash__(self) -> int:
        return hash(self.names)  # Numba asks often, also for a whole frame

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype([(name, kind.dtype) for name, kind in self.fields], align=True)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.fields)

    def plain(self, value: Any, ids: Ids) -> Any:
        given = value
        if isinstance(value, Record):
            given = dict(zip(value._kind.names, value, strict=True))
        elif isinstance(value, tuple) and type(value) is not row_class(self.names):
            given = value._asdict() if hasattr(value, "_fields") else value  # type: ignore[attr-defined]
        if isinstance(given, Mapping) and given.keys() == set(self.names):
            given = tuple(map(given.__getitem__, self.names))
        if not isinstance(given, tuple) or len(given) != len(self.fields):
            raise TypeError(f"{value!r} does not fit {self}: {GIVE_FIELDS}")
        return tuple(kind.plain(x, ids) for (_, kind), x in zip(self.fields, given, strict=True))

    def live(self, plain: Any, ids: Ids) -> Any:
        record = Record()
        for (name, kind), item in zip(self.fields, plain, strict=True):
            record.__dict__[name] = kind.live(item, ids)
        record.__dict__.update(_kind=self, _ids=ids)
        return record

    def assign_field(self, name: str, held: Any, value: Any, ids: Ids) -> Any:
        if (kind := dict(self.fields).get(name)) is None:
            raise AttributeError(f"{self} has no field {name!r}")
        return assigned(kind, held, value, ids)

    def as_item(self, plain: Any, ids: Ids) -> Any:
        pairs = zip(self.fields, plain, strict=True)
        return row_class(self.names)._make(kind.as_item(x, ids) for (_, kind), x in pairs)

    def blank(self, own_id: Any) -> Any:
        return tuple(kind.blank(own_id) for _, kind in self.fields)

    def pack(self, plains: list[Any], ids: Ids, heap: Heap | None = None) -> Array:
        array = np.zeros(len(plains), self.dtype)
        for place, (name, kind) in enumerate(self.fields):
            array[name] = kind.pack([plain[place] for plain in plains], ids, heap)
        return array

    def unpack(self, array: Array, ids: Ids) -> list[Any]:
        columns = [kind.unpack(array[name], ids) for name, kind in self.fields]
        return list(zip(*columns, strict=True))

    def series(self, array: Array, ids: Ids) -> pl.Series:
        return pl.DataFrame({n: kind.series(array[n], ids) for n, kind in self.fields}).to_struct()


DeclaredType = Scalar | Vector | Records | Listed | Struct
ID = Scalar(np.dtype(np.int64), is_id=True)
INT, FLOAT, BOOL = (Scalar(np.dtype(dtype)) for dtype in (np.int64, np.float64, np.bool_))


def _joined(plains: list[Any]) -> list[Any]:
    return list(chain.from_iterable(plains))


def _runs(items: list[Any], starts: Sequence[int]) -> list[Any]:
    return [tuple(items[start:stop]) for start, stop in pairwise(starts)]


def assigned(kind: DeclaredType, held: Any, value: Any, ids: Ids) -> Any:
    """What a place holds once given `value`. Arrays and records change in place, as compiled."""
    if isinstance(kind, Listed):
        return held if value is held else kind.live(kind.plain(value, ids), ids)
    plain = kind.plain(value, ids)
    if isinstance(kind, Vector):
        held[:] = plain
    elif isinstance(kind, Records):
        for place, item in enumerate(plain):
            held[place] = item
    elif isinstance(kind, Struct):
        for name, item in zip(kind.names, plain, strict=True):
            setattr(held, name, item)
    return plain if isinstance(kind, Scalar) else held
