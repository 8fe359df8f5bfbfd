"""`min`, `max`, `sum` and `sorted`, written out so that they are compiled with bsp's checks."""

from typing import Any

EMPTY = "min() or max() of nothing, and no default"


def _extremes(wants_largest: bool) -> dict[tuple[Any, ...], Any]:
    def of_two(best: Any, item: Any) -> Any:
        if wants_largest:
            return item if item > best else best
        return item if item < best else best

    def of_three(a: Any, b: Any, c: Any) -> Any:
        return of_two(of_two(a, b), c)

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
    shapes = {(1,): of_all, (1, "default"): of_any, (2,): of_two, (3,): of_three}
    return {(function, *shape): twin for shape, twin in shapes.items()}


def _sum(items: Any, start: Any = 0) -> Any:
    total = start
    for item in items:
        total = total + item
    return total


def _sorted(items: Any) -> Any:
    """Shell's sort, which compiles in a tenth of the time of Numba's quicksort."""
    ordered, gap = list(items), 1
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


# By the function, its number of plain arguments, and its keywords. Numba takes any other call.
TWINS = _extremes(False) | _extremes(True) | {(sum, 1): _sum, (sum, 2): _sum, (sorted, 1): _sorted}
