"""A column of a table, in a declared type."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph.data import GraphData
from bsp.kernels.types import Array, Keys
from bsp.tables import nested
from bsp.vertex import lists
from bsp.vertex.declared_types import DeclaredType, Listed, Scalar, Struct, Vector
from bsp.vertex.lists import Heap


def converted(
    column: pl.Series, kind: DeclaredType, to_keys: Callable[[pl.Series], Keys], heap: Heap
) -> Array:
    """The reverse of `kind.series`. Raises ValueError, or an error of Polars, at a misfit."""
    if isinstance(kind, Scalar):
        return _scalars(column, kind, to_keys)
    if isinstance(kind, Struct):
        if column.dtype != pl.Struct or not set(kind.names) <= set(column.struct.fields):
            raise ValueError(f"it holds {column.dtype}")
        array = np.zeros(len(column), kind.dtype)
        for name, part in kind.fields:
            array[name] = converted(column.struct.field(name), part, to_keys, heap)
        return array
    if not isinstance(column.dtype, pl.List | pl.Array):
        raise ValueError(f"it holds {column.dtype}")
    lengths, items = nested.items_of(column)
    if isinstance(kind, Listed):
        return lists.cells_for(lengths, converted(items, kind.item, to_keys, heap), heap)
    item, length = (
        (kind.row, kind.shape[0]) if isinstance(kind, Vector) else (kind.item, kind.length)
    )
    if len(wrong := lengths[lengths != length]):
        raise ValueError(f"a row has {wrong[0]} items")
    return converted(items, item, to_keys, heap).view(np.uint8).view(kind.dtype)


def _scalars(column: pl.Series, kind: Scalar, to_keys: Callable[[pl.Series], Keys]) -> Array:
    if column.dtype.is_nested():
        raise ValueError(f"it holds {column.dtype}")
    if column.has_nulls() and kind.dtype.kind in "iu":
        raise ValueError("it has a null")
    if kind.is_id:
        return np.array(to_keys(column), np.int64)
    if kind.dtype.kind == "b" and column.dtype == pl.String:
        column = column.replace_strict({"true": True, "false": False}, return_dtype=pl.Boolean)
    cast = column.cast(pl.Series(np.empty(0, kind.dtype)).dtype)
    is_rounded = column.dtype.is_numeric() and kind.dtype.kind != "f"
    if is_rounded and len(wrong := column.filter(cast.cast(column.dtype) != column)):
        raise ValueError(f"it holds {wrong[0]}")
    return np.array(cast.fill_null(False) if kind.dtype.kind == "b" else cast, kind.dtype)


def declared_property(graph: GraphData, column: pl.Series, kind: DeclaredType, heap: Heap) -> Array:
    """Collective. A property whose type the class gives. It may be text, as in a CSV file."""
    misfit = f"the property {column.name!r} cannot be read as {kind}"
    scalars = [part for part in kind.parts() if isinstance(part, Scalar)]

    def to_keys(ids: pl.Series) -> Keys:
        keys, known = graph.ids.to_keys(ids)
        with graph.comm.together():
            if not known.all():
                raise InputError(f"{misfit}: {ids.filter(~known)[0]!r} is no id of this graph")
        return keys

    with graph.comm.together():  # first without the ids, which need the other ranks
        try:
            if column.dtype == pl.String and not isinstance(kind, Scalar):
                has_floats = any(part.dtype.kind == "f" for part in scalars)
                column = nested.from_text(column, _of_texts(kind), has_floats)
            array = converted(column, kind, lambda ids: np.zeros(len(ids), np.int64), heap)
        except (ValueError, pl.exceptions.PolarsError) as error:
            raise InputError(f"{misfit}: {str(error).splitlines()[0]}") from None
    return converted(column, kind, to_keys, heap) if kind.has_ids else array


def _of_texts(kind: DeclaredType) -> Any:
    if isinstance(kind, Struct):
        return pl.Struct({name: _of_texts(part) for name, part in kind.fields})
    if isinstance(kind, Scalar):
        return pl.String
    return pl.List(_of_texts(kind.row if isinstance(kind, Vector) else kind.item))
