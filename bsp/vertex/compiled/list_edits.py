"""Taking items out of a list, and assigning to a slice of one.

Numba's own leave a copy of an item's reference past the list's end, which the next `append` frees
again. These shorten a list only by `pop()`, which is sound.
"""

from typing import Any

from numba import types
from numba.extending import register_jitable


@register_jitable
def pop_at(items: Any, index: int) -> Any:
    if not -len(items) <= index < len(items):
        raise IndexError(index, len(items))
    item = items[index]
    for place in range(index % len(items), len(items) - 1):
        items[place] = items[place + 1]
    items.pop()
    return item


@register_jitable
def clear(items: Any, keep: int = 0) -> None:
    while len(items) > keep:
        items.pop()


def delete_at(items: Any, index: int) -> None:
    pop_at(items, index)


def remove(items: Any, item: Any) -> None:
    pop_at(items, items.index(item))


def delete_slice(items: Any, cut: slice) -> None:
    start, stop, step = cut.indices(len(items))
    goes, kept = range(start, stop, step), 0
    for place in range(len(items)):
        if place not in goes:
            items[kept] = items[place]
            kept += 1
    clear(items, kept)


def set_slice(items: Any, cut: slice, given: Any) -> None:
    start, stop, step = cut.indices(len(items))
    new = given[:]  # which may be the list itself
    if step == 1:
        tail = items[max(start, stop) :]
        clear(items, start)
        items.extend(new)
        items.extend(tail)
    elif len(new) != len(range(start, stop, step)):
        raise ValueError("a slice with a step takes as many items as it has")
    else:
        for number, item in enumerate(new):
            items[start + number * step] = item


def _pop(items: Any, index: int) -> Any:
    return pop_at(items, index)


def _clear(items: Any) -> None:
    clear(items)


# By Numba's key for the method, and the number of its arguments.
METHODS = {("list.pop", 1): _pop, ("list.clear", 0): _clear, ((types.List, "remove"), 1): remove}
