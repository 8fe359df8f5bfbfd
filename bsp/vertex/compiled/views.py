"""What a list that is read in place offers beside `len`, an index and a loop."""

import operator
from typing import Any

from numba.core import types
from numba.extending import overload, overload_method

from bsp.vertex.compiled.exact import COMPARISONS
from bsp.vertex.compiled.lists import as_list
from bsp.vertex.compiled.types import View


def _on_lists(op: Any) -> None:
    @overload(op, strict=False)
    def typed(first: Any, second: Any) -> Any:
        kinds = [kind for kind in (first, second) if not isinstance(kind, View)]
        if len(kinds) < 2 and all(isinstance(kind, types.List) for kind in kinds):
            return lambda first, second: op(as_list(first), as_list(second))
        return None


for _op in (operator.add, *COMPARISONS):
    _on_lists(_op)


@overload_method(View, "copy", strict=False)
def _copy(view: Any) -> Any:
    return lambda view: as_list(view)


@overload_method(View, "count", strict=False)
def _count(view: Any, item: Any) -> Any:
    return lambda view, item: as_list(view).count(item)


@overload_method(View, "index", strict=False)
def _index(view: Any, item: Any) -> Any:
    return lambda view, item: as_list(view).index(item)
