"""What is read in place, as the Python value that it stands for: a view is a list, and a record
is the tuple of its fields."""

import operator
from typing import Any

from numba.core import types
from numba.extending import intrinsic, overload, overload_method

from bsp.vertex.compiled.exact import COMPARISONS
from bsp.vertex.compiled.lists import as_list
from bsp.vertex.compiled.memory import Memory
from bsp.vertex.compiled.types import Empty, Ref, View, type_of


@intrinsic(prefer_literal=True)
def unpacked(typing: Any, given: Any) -> Any:
    """A record's fields as a tuple. Anything else stays itself."""
    result = given
    if isinstance(given, Ref):
        parts = [type_of(given.build, kind) for _, kind in given.detail.fields]
        result = types.Tuple.from_types(parts)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        if not isinstance(given, Ref):
            context.nrt.incref(builder, given, args[0])
            return args[0]
        memory, kind = Memory(given.build, context, builder), given.detail
        parts = [memory.load(*memory.field(args[0], kind, name)) for name in kind.names]
        return context.make_tuple(builder, result, parts)

    return result(given), emit


def _extend(op: Any, own: type, plain: type, convert: Any) -> None:
    @overload(op, strict=False)
    def typed(first: Any, second: Any) -> Any:
        others = [kind for kind in (first, second) if not isinstance(kind, own)]
        if len(others) < 2 and all(isinstance(kind, plain) for kind in others):
            return lambda first, second: op(convert(first), convert(second))
        return None


_extend(operator.add, View, types.List, as_list)
for _op in COMPARISONS:
    _extend(_op, View, types.List, as_list)
    _extend(_op, Ref, types.BaseTuple, unpacked)


@overload(operator.iadd, strict=False)
def _add_to(items: Any, view: Any) -> Any:
    if isinstance(items, types.List) and isinstance(view, View):
        return lambda items, view: operator.iadd(items, as_list(view))  # type: ignore[no-untyped-call]
    return None


@overload(operator.getitem, strict=False, prefer_literal=True)
def _field(record: Any, place: Any) -> Any:
    if isinstance(record, Ref) and isinstance(place, types.IntegerLiteral):
        number = place.literal_value
        return lambda record, place: unpacked(record)[number]
    return None


@overload_method(View, "copy", strict=False)
def _copy(view: Any) -> Any:
    return lambda view: as_list(view)


@overload_method(View, "count", strict=False)
def _count(view: Any, item: Any) -> Any:
    return lambda view, item: as_list(view).count(item)


@overload_method(View, "index", strict=False)
def _index(view: Any, item: Any) -> Any:
    return lambda view, item: as_list(view).index(item)


@intrinsic
def empty(_: Any, kind: Any) -> Any:
    """A `[]` where a declared list is wanted."""
    return kind.instance_type(kind), lambda context, *_: context.get_dummy_value()


@overload(len, strict=False)
def _no_length(items: Any) -> Any:
    return (lambda items: 0) if isinstance(items, Empty) else None


@overload(bool, strict=False)
def _no_truth(items: Any) -> Any:
    return (lambda items: False) if isinstance(items, Empty) else None


def _beside_empty(op: Any) -> None:
    @overload(op, strict=False)
    def typed(first: Any, second: Any) -> Any:
        others = [kind for kind in (first, second) if not isinstance(kind, Empty)]
        if len(others) < 2 and all(isinstance(kind, types.List | View) for kind in others):
            return lambda first, second: op(len(first), len(second))
        return None


_beside_empty(operator.eq)
_beside_empty(operator.ne)
