"""Python's built-ins and their like, written as plain loops.

A *twin* is inlined where the original is called, and so takes generators and lambdas, and has the
checks and the line of the author's own code. A twin that is a generator has one `yield`.
"""

import bisect
import functools
import itertools
import math
import operator
from collections import Counter
from typing import Any

import numpy as np
from numba.extending import register_jitable

from bsp.vertex.compiled.inlining import UNSET
from bsp.vertex.compiled.linear import as_array, lines_of, to_array, zero_like

EMPTY = "min() or max() of nothing, and no default"
UNORDERED = "a NaN has no place in a sorted list"


def _extremes(wants_largest: bool) -> list[Any]:
    def of_all(items: Any, /) -> Any:
        best, found = UNSET, False
        for item in items:
            if not found or (item > best if wants_largest else item < best):
                best, found = item, True
        if not found:
            raise ValueError(EMPTY)
        return best

    def of_any(items: Any, /, *, default: Any) -> Any:
        best, found = default, False
        for item in items:
            if not found or (item > best if wants_largest else item < best):
                best, found = item, True
        return best

    def of_all_by(items: Any, /, *, key: Any) -> Any:
        best, top, found = UNSET, UNSET, False
        for item in items:
            rank = key(item)
            if not found or (rank > top if wants_largest else rank < top):
                best, top, found = item, rank, True
        if not found:
            raise ValueError(EMPTY)
        return best

    def of_any_by(items: Any, /, *, key: Any, default: Any) -> Any:
        best, top, found = default, UNSET, False
        for item in items:
            rank = key(item)
            if not found or (rank > top if wants_largest else rank < top):
                best, top, found = item, rank, True
        return best

    def of_two(best: Any, item: Any, /) -> Any:
        return item if (item > best if wants_largest else item < best) else best

    def of_two_by(best: Any, item: Any, /, *, key: Any) -> Any:
        top, rank = key(best), key(item)
        return item if (rank > top if wants_largest else rank < top) else best

    return [of_all, of_any, of_all_by, of_any_by, of_two, of_two_by]


def _sum(items: Any, /) -> Any:
    total, found = UNSET, False
    for item in items:
        total = total + item if found else 0 + item
        found = True
    return total if found else zero_like(total)


def _sum_from(items: Any, /, start: Any) -> Any:
    for item in items:
        start = start + item
    return start


def _product(items: Any, /, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


def _reduce(function: Any, items: Any, /) -> Any:
    total, found = UNSET, False
    for item in items:
        total = function(total, item) if found else item
        found = True
    if not found:
        raise TypeError("reduce() of nothing, and no initial value")
    return total


def _reduce_from(function: Any, items: Any, total: Any, /) -> Any:
    for item in items:
        total = function(total, item)
    return total


def _any(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def _all(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def _next(items: Any, /) -> Any:
    for item in items:
        return item
    raise StopIteration("next() found nothing, and has no default")


def _next_or(items: Any, default: Any, /) -> Any:
    for item in items:
        return item
    return default


def listed(items: Any, /) -> Any:
    result = []
    for item in items:
        result.append(item)
    return result


@register_jitable
def sort(items: Any) -> None:
    """Shell's sort, which compiles in a tenth of the time of Numba's quicksort."""
    gap, is_sorted = 1, True
    for place in range(len(items)):
        if items[place] != items[place]:
            raise ValueError(UNORDERED)
        is_sorted &= place == 0 or not items[place] < items[place - 1]
    while 3 * gap < len(items):
        gap += gap + gap // 4 + 2
    while gap and not is_sorted:
        for start in range(gap, len(items)):
            item, place = items[start], start
            while place >= gap and item < items[place - gap]:
                items[place] = items[place - gap]
                place -= gap
            items[place] = item
        gap = gap * 4 // 9 if gap > 2 else gap - 1


def _sorted(items: Any, /) -> Any:
    ordered = list(items)
    sort(ordered)
    return ordered


def _sorted_either_way(items: Any, /, *, reverse: bool) -> Any:
    ordered = sorted(items)
    return ordered[::-1] if reverse else ordered


def _sorted_by(items: Any, /, *, key: Any, reverse: bool = False) -> Any:
    """Equal items keep their order, which they do not in Numba's."""
    given, sign = list(items), -1 if reverse else 1
    pairs = [(key(item), sign * place) for place, item in enumerate(given)]
    sort(pairs)
    return [given[sign * pairs[-1 - n if reverse else n][1]] for n in range(len(pairs))]


def _sort_by(items: Any, /, *, key: Any, reverse: bool = False) -> None:
    items[:] = sorted(items, key=key, reverse=reverse)


def _reversed(items: Any, /) -> Any:
    given = list(items)
    for place in range(len(given) - 1, -1, -1):
        yield given[place]


def _map(function: Any, items: Any, /) -> Any:
    for item in items:
        yield function(item)


def _filter(function: Any, items: Any, /) -> Any:
    for item in items:
        if function(item):
            yield item


def _pairs(items: Any, count: int, /) -> Any:
    if count != 2:
        raise ValueError("compiled, combinations() gives only pairs")
    given = list(items)
    for place in range(len(given)):
        for other in range(place + 1, len(given)):
            yield given[place], given[other]


def _neighboring(items: Any, /) -> Any:
    last, found = UNSET, False
    for item in items:
        if found:
            yield last, item
        last, found = item, True


def _product_of_two(first: Any, second: Any, /) -> Any:
    given = list(second)
    for item in list(first):
        for other in given:
            yield item, other


def _running_sums(items: Any, /) -> Any:
    total, found = UNSET, False
    for item in items:
        total, found = total + item if found else item, True
        yield total


def _insert_in_order(items: Any, item: Any, /) -> None:
    items.insert(bisect.bisect_right(items, item), item)


def _bisection(goes_right: bool) -> list[Any]:
    def place_of(items: Any, item: Any, /) -> int:
        low, high = 0, len(items)
        while low < high:
            middle = (low + high) // 2
            if not item < items[middle] if goes_right else items[middle] < item:
                low = middle + 1
            else:
                high = middle
        return low

    return [place_of]


def _item_getter(index: Any, /) -> Any:
    return lambda item: item[index]


def _set(items: Any, /) -> Any:
    result = set()
    for item in items:
        result.add(item)
    return result


def _dict(items: Any, /) -> Any:
    result = {}
    result.update(items)
    return result


def _from_keys(keys: Any, value: Any = None, /) -> Any:
    result = {}
    for key in keys:
        result[key] = value
    return result


def _counter(items: Any, /) -> Any:
    result: Any = Counter()
    result.update(items)
    return result


def _array(items: Any, /) -> Any:
    return to_array(items)


def _array_as(items: Any, /, dtype: Any) -> Any:
    return to_array(items).astype(dtype)


def _along_axis(function: Any) -> list[Any]:
    def of_lines(items: Any, /, *, axis: int) -> Any:
        return np.array([function(line) for line in lines_of(as_array(items), axis)])

    return [of_lines]


def member(members: Any, value: Any) -> Any:
    """`Phase(2)`."""
    for found in members:
        if found.value == value:
            return found
    raise ValueError("no member of the enum has this value")


# The first twin that the arguments fit is taken. Numba takes any other call.
TWINS: dict[Any, list[Any]] = {
    **{min: _extremes(False), max: _extremes(True), sum: [_sum, _sum_from], math.prod: [_product]},
    **{any: [_any], all: [_all], next: [_next, _next_or], list: [listed], reversed: [_reversed]},
    **{sorted: [_sorted, _sorted_either_way, _sorted_by], map: [_map], filter: [_filter]},
    **{set: [_set], frozenset: [_set], dict: [_dict], Counter: [_counter]},
    **{functools.reduce: [_reduce, _reduce_from], itertools.combinations: [_pairs]},
    **{bisect.bisect_left: _bisection(False), bisect.bisect_right: _bisection(True)},
    **{operator.itemgetter: [_item_getter], dict.fromkeys: [_from_keys]},
    **{np.array: [_array, _array_as], np.stack: [_array], np.fromiter: [_array_as]},
    **{itertools.pairwise: [_neighboring], itertools.product: [_product_of_two]},
    **{itertools.accumulate: [_running_sums], bisect.insort: [_insert_in_order]},
    **{x: _along_axis(x) for x in (np.mean, np.median, np.std, np.var, np.min, np.max)},
    np.linalg.norm: _along_axis(np.linalg.norm),
}
METHOD_TWINS = {"sort": [_sort_by]}
METHOD_TWINS |= {name: TWINS[getattr(np, name)] for name in ("mean", "std", "var", "min", "max")}
# These give the same for any order of their items, and so may go through a set.
BLIND_TO_ORDER = frozenset(
    {"of_all", "of_any", "_sum", "_sum_from", "_product", "_any", "_all", "_set", "<setcomp>"}
    | {"_sorted", "_sorted_either_way"}
)
# These take any sequence for their first argument, and Numba's only an array.
OF_ARRAYS = frozenset(
    {np.sum, np.prod, np.mean, np.median, np.std, np.var, np.min, np.max, np.argmin, np.argmax}
    | {np.cumsum, np.unique, np.sort, np.argsort, np.bincount, np.asarray}
    | {np.percentile, np.quantile, np.diff, np.count_nonzero}
)
# These take only a tuple of arrays in Numba.
JOINING = frozenset({np.concatenate, np.hstack, np.vstack, np.column_stack})
DTYPES = {int: np.int64, float: np.float64, bool: np.bool_}
