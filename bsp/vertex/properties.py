"""A column of properties, as a class reads it."""

from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.kernels.primitives import arrays
from bsp.kernels.types import Array
from bsp.partition.runtime.comm import Comm
from bsp.tables import nested
from bsp.vertex import lists
from bsp.vertex.lists import Heap
from bsp.vertex.typed_arrays import CheckedArray
from bsp.vertex.typed_lists import ReadOnlyList, row_class
from bsp.vertex.values import objects

TEXT = np.dtype([("_text", np.int64)])  # the address of a string in a list or a record


def typed(comm: Comm, column: pl.Series, heap: Heap | None) -> Array:
    """Collective. A null is NaN, false, the empty string or the empty list.

    Compiled code needs a heap for the lists. Without one, they and all arrays are Python objects.
    """

    def read(column: pl.Series) -> Array:
        leaves: Any = column
        shape: tuple[int, ...] = ()
        while isinstance(leaves.dtype, pl.Array):
            leaves, shape = nested.array_items(leaves), (*shape, leaves.dtype.size)
        if shape and all(shape) and (leaves.dtype.is_numeric() or leaves.dtype == pl.Boolean):
            return block(scalars(leaves, is_item=True).reshape(-1, *shape))
        if isinstance(column.dtype, pl.Array | pl.List):
            return runs(column)
        if isinstance(column.dtype, pl.Struct) and column.dtype.fields:
            return records({field.name: inner(field) for field in column.struct.unnest()})
        return scalars(column)

    def inner(column: pl.Series) -> Array:
        if (array := read(column)).dtype != object or heap is None:
            return array
        heap.keep(array)
        return np.fromiter(map(id, array), np.int64, len(array)).view(TEXT)

    def block(rows: Array) -> Array:
        if heap is None:
            rows.flags.writeable = False
            return objects(rows.view(CheckedArray))
        return np.ascontiguousarray(rows).reshape(-1).view([("_rows", rows.dtype, rows.shape[1:])])

    def runs(column: pl.Series) -> Array:
        lengths, items = nested.items_of(column)
        if heap is not None:
            return lists.cells_for(lengths, inner(items), heap)
        flat, starts = inner(items).tolist(), arrays.starts_of(lengths).tolist()
        return objects([ReadOnlyList(flat[start:stop]) for start, stop in pairwise(starts)])

    def records(fields: dict[str, Array]) -> Array:
        if bad := [x for x in fields if not x.isidentifier() or x.startswith("_")]:
            raise InputError(f"a typed class cannot read {name!r}, which has a field {bad[0]!r}")
        if heap is None:
            parts = (field.tolist() for field in fields.values())
            return objects(list(map(row_class(tuple(fields)), *parts)))
        dtype = np.dtype([(x, field.dtype) for x, field in fields.items()], align=True)
        array = np.zeros(len(next(iter(fields.values()))), dtype)
        for x, field in fields.items():
            array[x] = field
        return array

    def scalars(column: pl.Series, is_item: bool = False) -> Array:
        if column.dtype in (pl.String, pl.Boolean):
            return column.fill_null("" if column.dtype == pl.String else False).to_numpy()
        if not (column.dtype.is_numeric() or column.dtype == pl.Null):
            raise InputError(
                f"a typed class cannot read {name!r}, which holds {column.dtype}: only numbers, "
                "booleans, text, and arrays, lists and records of those. "
                "Declare no types to read any column"
            )
        is_whole = column.dtype.is_integer() and not comm.total(column.has_nulls())
        is_kept = is_whole or (is_item and column.dtype == pl.Float32)
        return (column if is_kept else column.cast(pl.Float64)).to_numpy()

    name = column.name
    return read(column)
