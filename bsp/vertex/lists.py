"""Lists in arrays of a fixed width.

A list is a *cell*: the address of its items, and their number. Zeros are an empty list. The items
never change and belong to a `Heap`, so a cell may be copied or dropped freely while that lives.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bsp.kernels.primitives import arrays, heaps
from bsp.kernels.primitives.heaps import Heap as Heap
from bsp.kernels.primitives.mailboxes import address_of
from bsp.kernels.types import Array, Offsets
from bsp.partition.exchange.shuffle import Route


def cell_type(item: np.dtype[Any]) -> np.dtype[Any]:
    """Its last field is empty, and only tells the type of the items."""
    fields = [("address", np.int64), ("length", np.int64), ("_item", item, (0,))]
    return np.dtype(fields, align=True)


def is_cell(dtype: np.dtype[Any]) -> bool:
    return "_item" in (dtype.names or ())


def has_lists(dtype: np.dtype[Any]) -> bool:
    return is_cell(dtype) or any(has_lists(dtype[name]) for name in dtype.names or ())


def cells_in(array: Array) -> Iterator[Array]:
    """A view of each field that is a list."""
    if is_cell(array.dtype):
        yield array
    else:
        for name in array.dtype.names or ():
            yield from cells_in(array[name])


def lengths_of(cells: Array) -> Offsets:
    return cells["length"].copy()


def items_of(cells: Array) -> Array:
    """The lists' items, one after another. Lists inside them stay where they are."""
    lengths = lengths_of(cells)
    items = np.empty(int(lengths.sum()), cells.dtype["_item"].base)
    heaps.gather(cells["address"].copy(), lengths, items.itemsize, items.view(np.uint8))
    return items


def cells_for(lengths: Array, items: Array, heap: Heap) -> Array:
    """The reverse of `items_of`, without a copy."""
    heap.keep(items := np.ascontiguousarray(items))
    cells, starts = np.zeros(len(lengths), cell_type(items.dtype)), arrays.starts_of(lengths)
    cells["address"], cells["length"] = address_of(items) + items.itemsize * starts[:-1], lengths
    return cells


def sizes(array: Array) -> Offsets:
    """The bytes of the items behind each entry."""
    total = np.zeros(len(array), np.int64)
    for cells in cells_in(array):
        item = cells.dtype["_item"].base
        total += cells["length"] * item.itemsize
        if has_lists(item):
            before = arrays.starts_of(sizes(items_of(cells)))
            total += np.diff(before[arrays.starts_of(lengths_of(cells))])
    return total


def move(array: Array, heap: Heap) -> Array:
    """Copy the items into a heap, and point the array at them. Returns the array."""
    for cells in cells_in(array):
        cells[...] = cells_for(lengths_of(cells), move(items_of(cells), heap), heap)
    return array


def copied(array: Array, heap: Heap) -> Array:
    return move(array.copy(), heap) if has_lists(array.dtype) else array


def sent(route: Route, array: Array, heap: Heap) -> Array:
    """Collective. `route.send`, with the items of what arrives in `heap`."""
    if route.comm.size == 1:
        return copied(array, heap)
    arrived = route.send(array)
    for cells, theirs in zip(cells_in(array), cells_in(arrived), strict=True):
        inner = Route(route.comm, route.ranks.repeat(cells["length"]))
        theirs[...] = cells_for(lengths_of(theirs), sent(inner, items_of(cells), heap), heap)
    return arrived


def flattened(array: Array) -> Array:
    """The array and all its items, as bytes."""

    def parts(entries: Array) -> Iterator[Array]:
        yield np.ascontiguousarray(entries).view(np.uint8)
        yield np.zeros(-entries.nbytes % 8, np.uint8)
        for cells in cells_in(entries):
            yield from parts(items_of(cells))

    return np.concatenate([np.array([len(array)], np.int64).view(np.uint8), *parts(array)])


def unflattened(data: Array, dtype: np.dtype[Any], heap: Heap) -> Array:
    """The reverse of `flattened`, in place."""
    done = 8

    def read(count: int, dtype: np.dtype[Any]) -> Array:
        nonlocal done
        entries = data[done : done + count * dtype.itemsize].view(dtype)
        done += entries.nbytes + -entries.nbytes % 8
        for cells in cells_in(entries):
            lengths = lengths_of(cells)
            items = read(int(lengths.sum()), cells.dtype["_item"].base)
            cells[...] = cells_for(lengths, items, heap)
        return entries

    return read(int(data[:8].view(np.int64)[0]), dtype)
