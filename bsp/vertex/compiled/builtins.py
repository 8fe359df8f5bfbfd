"""`min`, `max`, `sum` and `sorted`, written out so that they are compiled with bsp's checks."""

from typing import Any

EMPTY = "min() or max() of nothing, and no default"
UNORDERED = "a NaN has no place in a sorted list"


def _extremes(wants_largest: bool) -> dict[tuple[Any, ...], Any]:
    def of_two(best: Any, item: Any) -> Any:
        if wants_largest:
            return item if item > best else best
        return item if item < best else best

    def of_all(items: Any) -> Any:
        rest = iter(items)
        for best in rest:
            for item in rest:
                best = of_two(best, item)
            return best
        raise ValueError(EMPTY)

    def of_any(items: Any, default: Any) -> Any:
        return of_all(items) if len(items) else default

    function = max if wants_largest else min
    shapes = {(1,): of_all, (1, "default"): of_any, (2,): of_two}
    return {(function, *shape): twin for shape, twin in shapes.items()}


def _sum(items: Any, start: Any = 0) -> Any:
    total = start
    for item in items:
        total = total + item
    return total


def _sorted(items: Any) -> Any:
    """Shell's sort, which compiles in a tenth of the time of Numba's quicksort."""
    ordered, gap = list(items), 1
    for item in ordered:
        if item != item:
            raise ValueError(UNORDERED)
    while 3 * gap < len(ordered):
        gap += gap + gap // 4 + 2
    while gap:
        for start in range(gap, len(ordered)):
            item, place = ordered[start], start
            while place >= gap and item < ordered[place - gap]:
                ordered[place] = ordered[place - gap]
                place -= gap
            ordered[place] = item
        gap = gap * 4 // 9 if gap > 2 else gap - 1
    return ordered


def _sorted_by(items: Any, key: Any, reverse: bool = False) -> Any:
    """Equal items keep their order, which they do not in Numba's."""
    listed, sign = list(items), -1 if reverse else 1
    pairs = _sorted([(key(item), sign * place) for place, item in enumerate(listed)])
    return [listed[sign * place] for _, place in pairs[::sign]]


def _sorted_either_way(items: Any, reverse: bool) -> Any:
    ordered = _sorted(items)
    return ordered[::-1] if reverse else ordered


def _sort_by(items: Any, key: Any, reverse: bool = False) -> None:
    items[:] = _sorted_by(items, key, reverse)


# By the function, its number of plain arguments, and its keywords. Numba takes any other call.
TWINS = _extremes(False) | _extremes(True)
TWINS |= dict.fromkeys([(sum, 1), (sum, 2), (sum, 1, "start")], _sum)
TWINS |= {(sorted, 1): _sorted, (sorted, 1, "reverse"): _sorted_either_way}
TWINS |= dict.fromkeys([(sorted, 1, "key"), (sorted, 1, "key", "reverse")], _sorted_by)
TWINS |= dict.fromkeys([(list.sort, 1, "key"), (list.sort, 1, "key", "reverse")], _sort_by)
BLIND_TO_ORDER = frozenset({"of_all", "of_any", "_sum", "_sorted", "_sorted_either_way"})
