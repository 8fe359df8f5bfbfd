"""Vertices' and edges' values as columns: for a result, and for a saved state."""

import dataclasses
import json
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from bsp.kernels.types import Array, Keys
from bsp.partition.runtime.comm import Comm
from bsp.tables import columns
from bsp.tables.ids import integer_type
from bsp.vertex import pickles
from bsp.vertex.declared_types import EXACT_FLOATS, DeclaredType, Struct, Vector
from bsp.vertex.ids import Ids

PLAIN_TYPES: dict[frozenset[type], Any] = {
    frozenset(): pl.Float64,
    frozenset({bool}): pl.Boolean,
    frozenset({str}): pl.String,
    frozenset({float}): pl.Float64,
}


def objects(items: Sequence[Any]) -> Array:
    return np.fromiter(items, object, len(items))


def stored(name: str, array: Array) -> pl.Series:
    if array.dtype == object:
        return pl.Series(name, list(map(pickle.dumps, array.tolist())), pl.Binary)
    if array.dtype.kind != "V":
        return pl.Series(name, array)
    rows = np.ascontiguousarray(array).view(np.uint8).reshape(-1, array.itemsize)
    return pl.Series(name, rows, pl.Array(pl.UInt8, array.itemsize))


def restored(column: pl.Series, dtype: np.dtype[Any]) -> Array:
    if dtype.hasobject:
        return objects(list(map(pickles.loads, column.to_list())))
    return np.ascontiguousarray(column.to_numpy()).reshape(-1).view(dtype).copy()


def result_columns(
    array: Array, kind: DeclaredType | None, ids: Ids, blank_keys: Keys
) -> list[pl.Series]:
    """Collective. A record gives a column a field, and anything else the column `value`."""
    if kind is None:
        return [_objects_column(ids.comm, array.tolist())]
    if array.dtype == object:
        plains = zip(array.tolist(), ids.to_list(blank_keys), strict=True)
        array = kind.pack([kind.blank(own) if x is None else x for x, own in plains], ids)
    if not isinstance(kind, Struct):
        return [kind.series(array, ids).alias("value")]
    taken = ["id", "source", "target"]
    return [x.series(array[n], ids).alias(columns.unused(n, taken)) for n, x in kind.fields]


def from_result_columns(
    table: pl.DataFrame, kind: DeclaredType, to_keys: Callable[[pl.Series], Keys]
) -> Array:
    """Collective. The reverse of `result_columns`, in the declared type."""
    array = np.zeros(table.height, kind.dtype)
    parts = [(array[n], x) for n, x in kind.fields] if isinstance(kind, Struct) else [(array, kind)]
    for column, (part, item) in zip(table, parts, strict=True):
        if isinstance(item, Vector):
            column, part, item = column.reshape((-1,)), part["items"], item.item
        assert not isinstance(item, Struct)
        part[...] = (to_keys(column) if item.is_id else column.to_numpy()).reshape(part.shape)
    return array


def _objects_column(comm: Comm, values: list[Any]) -> pl.Series:
    """Numbers, booleans or strings as such, and anything else as JSON text."""
    types = set(map(type, values))
    if any(issubclass(kind, np.generic) for kind in types):
        values = [x.item() if isinstance(x, np.generic) else x for x in values]
        types = set(map(type, values))
    whole = [x for x in values if type(x) is int] if int in types else []
    # By name: an author's classes need not pickle.
    known = {kind if kind in (bool, str, float, int) else object for kind in types - {type(None)}}
    every = comm.gather((known, min(whole, default=0), max(whole, default=0)))
    types = set().union(*(some for some, _, _ in every))
    low, high = min(low for _, low, _ in every), max(high for _, _, high in every)
    dtype = integer_type(low, high) if types == {int} else PLAIN_TYPES.get(frozenset(types))
    if types == {int, float} and max(high, -low) <= EXACT_FLOATS:
        dtype = pl.Float64
    if dtype is not None:
        return pl.Series("value", values, dtype)
    texts = [None if x is None else json.dumps(_as_data(x), ensure_ascii=False) for x in values]
    return pl.Series("value", texts, pl.String)


def _as_data(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return _as_data(value.tolist())
    if isinstance(value, set | frozenset):
        try:
            value = sorted(value)
        except TypeError:
            value = sorted(value, key=repr)
    if isinstance(value, list | tuple):
        return [_as_data(item) for item in value]
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {str(key): _as_data(item) for key, item in value.items()}
    return value if value is None or isinstance(value, str | int | float) else repr(value)
