"""Declared types: scalars, fixed-size arrays and records, and what fits them.

A *plain* value is a Python number, an id, or a tuple of such. A *live* one is what an interpreted
program holds: its arrays and records can be changed in place, and check what they are given.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.kernels.types import Array
from bsp.vertex.ids import Id, Ids
from bsp.vertex.typed_arrays import CheckedArray

EXACT_FLOATS = 2**53  # above it, a float may be a rounded integer
MOST_BYTES = 1 << 16  # of one value or message
LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Scalar:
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

    def live(self, plain: Any, ids: Ids) -> Any:
        return plain

    def blank(self, own_id: Any) -> Any:
        return own_id if self.is_id else self.dtype.type(0).item()

    def pack(self, plains: list[Any], ids: Ids) -> Array:
        """Collective, like `unpack` and `series`. Ids become keys."""
        return ids.to_keys(plains) if self.is_id else np.array(plains, self.dtype)

    def unpack(self, array: Array, ids: Ids) -> list[Any]:
        return self.series(array, ids).to_list() if self.is_id else array.tolist()

    def series(self, array: Array, ids: Ids) -> pl.Series:
        array = np.ascontiguousarray(array)
        return ids.to_series(array) if self.is_id else pl.Series(array)


@dataclass(frozen=True)
class Vector:
    item: Scalar
    length: int

    def __str__(self) -> str:
        return f"an array of {self.length} {self.item}"

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype([("items", self.item.dtype, (self.length,))])

    def plain(self, value: Any, ids: Ids) -> Any:
        if not isinstance(value, tuple | list | np.ndarray) or len(value) != self.length:
            raise TypeError(f"{value!r} does not fit {self}")
        return tuple(self.item.plain(item, ids) for item in value)

    def live(self, plain: Any, ids: Ids) -> Any:
        array = np.array(plain, object if self.item.is_id else self.item.dtype).view(CheckedArray)
        array.check = lambda value: self.item.plain(value, ids)
        return array

    def blank(self, own_id: Any) -> Any:
        return (self.item.blank(own_id),) * self.length

    def pack(self, plains: list[Any], ids: Ids) -> Array:
        return self.item.pack([item for plain in plains for item in plain], ids).view(self.dtype)

    def unpack(self, array: Array, ids: Ids) -> list[Any]:
        return list(map(tuple, self.series(array, ids).to_list()))

    def series(self, array: Array, ids: Ids) -> pl.Series:
        items = self.item.series(array["items"].reshape(-1), ids)
        if items.is_empty():
            return pl.Series(dtype=pl.Array(items.dtype, self.length))
        return items.reshape((-1, self.length))


@dataclass(frozen=True)
class Struct:
    fields: tuple[tuple[str, "DeclaredType"], ...]

    def __str__(self) -> str:
        return f"a record of {', '.join(name for name, _ in self.fields)}"

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype([(name, kind.dtype) for name, kind in self.fields], align=True)

    def plain(self, value: Any, ids: Ids) -> Any:
        if isinstance(value, Record) and value._kind == self:
            value = tuple(value._fields())
        names = self.dtype.names
        is_named_otherwise = getattr(value, "_fields", names) != names
        if not isinstance(value, tuple) or len(value) != len(self.fields) or is_named_otherwise:
            raise TypeError(f"{value!r} does not fit {self}: give a tuple in that order")
        return tuple(kind.plain(x, ids) for (_, kind), x in zip(self.fields, value, strict=True))

    def live(self, plain: Any, ids: Ids) -> Any:
        record = Record()
        for (name, kind), item in zip(self.fields, plain, strict=True):
            record.__dict__[name] = kind.live(item, ids)
        record.__dict__.update(_kind=self, _ids=ids)
        return record

    def blank(self, own_id: Any) -> Any:
        return tuple(kind.blank(own_id) for _, kind in self.fields)

    def pack(self, plains: list[Any], ids: Ids) -> Array:
        array = np.zeros(len(plains), self.dtype)
        for place, (name, kind) in enumerate(self.fields):
            array[name] = kind.pack([plain[place] for plain in plains], ids)
        return array

    def unpack(self, array: Array, ids: Ids) -> list[Any]:
        columns = [kind.unpack(array[name], ids) for name, kind in self.fields]
        return list(zip(*columns, strict=True))

    def series(self, array: Array, ids: Ids) -> pl.Series:
        return pl.DataFrame({n: kind.series(array[n], ids) for n, kind in self.fields}).to_struct()


DeclaredType = Scalar | Vector | Struct
ID = Scalar(np.dtype(np.int64), is_id=True)
INT, FLOAT, BOOL = (Scalar(np.dtype(dtype)) for dtype in (np.int64, np.float64, np.bool_))


class Record:
    _kind: Struct
    _ids: Ids

    def _fields(self) -> Iterator[Any]:
        return (self.__dict__[name] for name, _ in self._kind.fields)

    def __setattr__(self, name: str, value: Any) -> None:
        if (kind := dict(self._kind.fields).get(name)) is None:
            raise AttributeError(f"{self._kind} has no field {name!r}")
        self.__dict__[name] = assigned(kind, self.__dict__[name], value, self._ids)

    def __eq__(self, other: object) -> bool:
        raise TypeError("records do not compare: compare their fields")

    def __repr__(self) -> str:
        pairs = zip(self._kind.fields, self._fields(), strict=True)
        return f"Record({', '.join(f'{name}={value!r}' for (name, _), value in pairs)})"


def assigned(kind: DeclaredType, held: Any, value: Any, ids: Ids) -> Any:
    """What a place holds once given `value`. Arrays and records change in place, as compiled."""
    plain = kind.plain(value, ids)
    if isinstance(kind, Vector):
        held[:] = plain
    elif isinstance(kind, Struct):
        for (name, _), item in zip(kind.fields, plain, strict=True):
            setattr(held, name, item)
    return plain if isinstance(kind, Scalar) else held


def parse(declared: Any, what: str, nested: bool = False) -> DeclaredType:
    """The kind that an author declared as `what`."""
    kind = _parse(declared, what, nested)
    if kind.dtype.itemsize > MOST_BYTES:
        raise InputError(f"{what} takes {kind.dtype.itemsize:,} bytes; the limit is {MOST_BYTES:,}")
    return kind


def _parse(declared: Any, what: str, nested: bool) -> DeclaredType:
    if isinstance(declared, np.dtype) and declared.names:
        declared = {name: declared[name] for name in declared.names}
    elif isinstance(declared, np.dtype) and len(declared.shape) == 1:
        declared = declared.base, declared.shape[0]
    elif isinstance(declared, type) and issubclass(declared, tuple):
        declared = getattr(declared, "__annotations__", None)
    if declared is Id:
        return ID
    if isinstance(declared, Mapping) and declared and not nested:
        if bad := [n for n in declared if not str(n).isidentifier() or n.startswith("_")]:
            raise InputError(f"{what}: {bad[0]!r} cannot name a field")
        return Struct(tuple((n, parse(x, f"{what}.{n}", True)) for n, x in declared.items()))
    if isinstance(declared, tuple) and len(declared) == 2 and isinstance(declared[1], int):
        item = parse(declared[0], what, True)
        if isinstance(item, Scalar) and 0 < declared[1] < 2**24:
            return Vector(item, declared[1])
    elif isinstance(declared, type | np.dtype):
        dtype = np.dtype(declared)
        if dtype.kind in "biu" or dtype in (np.float32, np.float64):
            return Scalar(np.dtype(dtype.type))
    raise InputError(
        f"{what} cannot be {declared!r}. Declare a number type such as np.float64, bsp.Id, "
        "(TYPE, LENGTH) for an array, or a dict of those for a record. "
        "For other objects declare no types, and the class is interpreted"
    )
