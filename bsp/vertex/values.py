"""Vertices' and edges' values as columns: for a result, and for a saved state."""

import dataclasses
import json
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from bsp.kernels.primitives import arrays
from bsp.kernels.types import Array, Keys
from bsp.partition.runtime.comm import Comm
from bsp.tables import columns, grouping, nested
from bsp.tables.ids import integer_type
from bsp.vertex import lists, pickles
from bsp.vertex.converting import converted
from bsp.vertex.declared_types import EXACT_FLOATS, DeclaredType, Struct
from bsp.vertex.ids import Ids
from bsp.vertex.lists import Heap

PLAIN_TYPES: dict[frozenset[type], Any] = {
    frozenset(): pl.Float64,
    frozenset({bool}): pl.Boolean,
    frozenset({str}): pl.String,
    frozenset({float}): pl.Float64,
}


def objects(items: Sequence[Any] | Array) -> Array:
    return np.fromiter(items, object, len(items))


def stored(name: str, array: Array) -> pl.Series:
    if array.dtype == object:
        return pl.Series(name, list(map(pickle.dumps, array.tolist())), pl.Binary)
    if lists.has_lists(array.dtype):
        return _stored_with_lists(name, array.copy())
    if array.dtype.kind != "V":
        return pl.Series(name, array)
    rows = np.ascontiguousarray(array).view(np.uint8).reshape(-1, array.itemsize)
    return pl.Series(name, rows, pl.Array(pl.UInt8, array.itemsize))


def _stored_with_lists(name: str, array: Array) -> pl.Series:
    """A struct of each list's items, and of the bytes without the addresses."""
    fields = []
    for number, cells in enumerate(lists.cells_in(array)):
        items, starts = stored("", lists.items_of(cells)), arrays.starts_of(lists.lengths_of(cells))
        fields.append(grouping.lists(items, starts).alias(str(number)))
        cells["address"] = 0
    rest = stored("rest", array.view(f"V{array.itemsize}"))
    return pl.DataFrame([*fields, rest]).to_struct(name)


def restored(column: pl.Series, dtype: np.dtype[Any], heap: Heap | None = None) -> Array:
    if lists.has_lists(dtype):
        assert heap is not None
        array = restored(column.struct.field("rest"), np.dtype(f"V{dtype.itemsize}")).view(dtype)
        for cells, field in zip(lists.cells_in(array), column.struct.unnest(), strict=False):
            lengths, items = nested.items_of(field)
            cells[...] = lists.cells_for(
                lengths, restored(items, cells.dtype["_item"].base, heap), heap
            )
        return array
    if dtype.hasobject:
        return objects(list(map(pickles.loads, column.to_list())))
    return np.ascontiguousarray(column.to_numpy()).reshape(-1).view(dtype).copy()


def result_columns(
    array: Array, kind: DeclaredType | None, ids: Ids, blank_keys: Keys
) -> list[pl.Series]:
    """Collective. A record gives a column a field, and anything else the column `value`."""
    if kind is None:
        return [_objects_column(ids.comm, array.tolist())]
    heap = Heap()
    if array.dtype == object:
        plains = zip(array.tolist(), ids.to_list(blank_keys), strict=True)
        array = kind.pack([kind.blank(own) if x is None else x for x, own in plains], ids, heap)
    if not isinstance(kind, Struct):
        return [kind.series(array, ids).alias("value")]
    taken = ["id", "source", "target"]
    return [x.series(array[n], ids).alias(columns.unused(n, taken)) for n, x in kind.fields]


def from_result_columns(
    table: pl.DataFrame, kind: DeclaredType, to_keys: Callable[[pl.Series], Keys], heap: Heap
) -> Array:
    """Collective. The reverse of `result_columns`, in the declared type."""
    if not isinstance(kind, Struct):
        return converted(table.to_series(), kind, to_keys, heap)
    named = table.rename(dict(zip(table.columns, kind.names, strict=True)))
    return converted(named.to_struct(), kind, to_keys, heap)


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
