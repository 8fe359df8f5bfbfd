"""The methods and operators of sets, dicts and Counters, in plain Python."""

import functools
import operator
from typing import Any

from numba import types
from numba.extending import overload, overload_method

from bsp.vertex.compiled.builtins import sort
from bsp.vertex.compiled.table_types import Table, View, is_set
from bsp.vertex.compiled.tables import begin_visits, count_one, discard, new_like, put, visit

_BY_FLAVOR: dict[Any, dict[str, Any]] = {}


def _for(flavors: str, *names: Any) -> Any:
    """Make the decorated function these methods and operators, of tables of these flavors."""

    def define(function: Any) -> Any:
        for name in names:
            if name not in _BY_FLAVOR:
                _declare(name, function, _BY_FLAVOR.setdefault(name, {}))
            _BY_FLAVOR[name] |= dict.fromkeys(flavors.split(), function)
        return function

    return define


def _declare(name: Any, like: Any, functions: dict[str, Any]) -> None:
    @functools.wraps(like)
    def choose(table: Any, *args: Any, **keywords: Any) -> Any:
        return functions.get(table.flavor) if isinstance(table, Table) else None

    if isinstance(name, str):
        choose.__name__ = name
        overload_method(Table, name, strict=False)(choose)
    else:
        overload(name, strict=False)(choose)


DICTS = "dict Counter defaultdict"


@_for(f"set {DICTS}", "clear")
def _clear(table: Any) -> None:
    for key in [key for key in table]:  # noqa: C416
        discard(table, key)


@_for("set", "copy")
def _copy_set(table: Any) -> Any:
    result = new_like(table)
    for key in table:
        put(result, key)
    return result


@_for(DICTS, "copy")
def _copy(table: Any) -> Any:
    result = new_like(table)
    for key, value in table.items():
        put(result, key, value)
    return result


@_for("set", "discard")
@_for("Counter", operator.delitem)
def _discard(table: Any, key: Any) -> None:
    discard(table, key)


@_for("set", "remove")
@_for("dict defaultdict", operator.delitem)
def _remove(table: Any, key: Any) -> None:
    if not discard(table, key):
        raise KeyError("there is no such key to remove")


@overload_method(Table, "pop")
def _pop(table: Any, key: Any, default: Any = ...) -> Any:
    def pop(table: Any, key: Any, default: Any = ...) -> Any:
        if key not in table:
            raise KeyError("there is no such key to remove")
        value = table[key]
        discard(table, key)
        return value

    def pop_or(table: Any, key: Any, default: Any = ...) -> Any:
        value = table.get(key, default)
        discard(table, key)
        return value

    return pop if default is ... or isinstance(default, types.Omitted) else pop_or


@_for(DICTS, "setdefault")
def _set_default(table: Any, key: Any, default: Any) -> Any:
    if key not in table:
        put(table, key, default)
    return table[key]


@overload_method(Table, "update")
def _update(table: Any, items: Any) -> Any:
    def keys(table: Any, items: Any) -> None:
        for key in items:
            put(table, key)

    def counted(table: Any, items: Any) -> None:
        for key in items:
            count_one(table, key)

    def added(table: Any, items: Any) -> None:
        for key, count in items.items():
            table[key] += count

    def pairs(table: Any, items: Any) -> None:
        for key, value in items:
            put(table, key, value)

    def entries(table: Any, items: Any) -> None:
        for key, value in items.items():
            put(table, key, value)

    is_dict = isinstance(items, Table | types.DictType) and not is_set(items)
    if table.flavor == "Counter":
        return added if is_dict else counted
    return keys if is_set(table) else entries if is_dict else pairs


@_for("Counter", "total")
def _total(table: Any) -> Any:
    total = 0
    for count in table.values():
        total += count
    return total


@overload_method(Table, "most_common")
def _most_common(table: Any, n: Any = None) -> Any:
    """Of equal counts the first comes first."""

    def ranked(table: Any, n: Any = None) -> Any:
        entries = [entry for entry in table.items()]  # noqa: C416
        count = len(entries) if n is None else min(n, len(entries))
        if count == 1:
            best = entries[0]
            for entry in entries:
                best = entry if entry[1] > best[1] else best
            return [best]
        order = [(-entry[1], place) for place, entry in enumerate(entries)]
        sort(order)
        return [entries[order[place][1]] for place in range(count)]

    return ranked if table.flavor == "Counter" else None


def count_common(table: Any, items: Any) -> Any:
    """`len(table.intersection(items))`."""


@_for("set", count_common)
def _count_common(table: Any, items: Any) -> int:
    count = 0
    begin_visits(table)
    for key in items:
        count += visit(table, key)
    return count


@_for("set", "intersection")
def _intersection(table: Any, items: Any) -> Any:
    result = new_like(table)
    for key in items:
        if key in table:
            put(result, key)
    return result


@_for("set", "difference_update")
def _take_out(table: Any, items: Any) -> None:
    for key in [key for key in items]:  # noqa: C416
        discard(table, key)


@_for("set", "intersection_update")
def _keep(table: Any, items: Any) -> None:
    table.difference_update(table.difference(items))


@_for("set", "symmetric_difference_update")
def _toggle(table: Any, items: Any) -> None:
    both = table.intersection(items)
    table.update(items)
    table.difference_update(both)


@_for("set", "union")
def _union(table: Any, items: Any) -> Any:
    result = table.copy()
    result.update(items)
    return result


@_for("set", "difference")
def _difference(table: Any, items: Any) -> Any:
    result = table.copy()
    for key in items:
        discard(result, key)
    return result


@_for("set", "symmetric_difference")
def _either(table: Any, items: Any) -> Any:
    return table.union(items).difference(table.intersection(items))


@_for("set", "isdisjoint")
def _is_disjoint(table: Any, items: Any) -> Any:
    return count_common(table, items) == 0


@_for("set", "issubset")
def _is_subset(table: Any, items: Any) -> Any:
    return count_common(table, items) == len(table)


@_for("set", "issuperset")
def _is_superset(table: Any, items: Any) -> Any:
    for key in items:  # noqa: SIM110
        if key not in table:
            return False
    return True


_OF_TWO_SETS = {
    operator.and_: lambda a, b: a.intersection(b),
    operator.or_: lambda a, b: a.union(b),
    operator.sub: lambda a, b: a.difference(b),
    operator.xor: lambda a, b: a.symmetric_difference(b),
    operator.iand: lambda a, b: (a.intersection_update(b), a)[1],
    operator.ior: lambda a, b: (a.update(b), a)[1],
    operator.isub: lambda a, b: (a.difference_update(b), a)[1],
    operator.ixor: lambda a, b: (a.symmetric_difference_update(b), a)[1],
    operator.le: lambda a, b: a.issubset(b),
    operator.ge: lambda a, b: b.issubset(a),
    operator.lt: lambda a, b: len(a) < len(b) and a.issubset(b),
    operator.gt: lambda a, b: len(a) > len(b) and b.issubset(a),
    operator.eq: lambda a, b: len(a) == len(b) and a.issubset(b),
    operator.ne: lambda a, b: len(a) != len(b) or not a.issubset(b),
}


def _between_sets(function: Any) -> Any:
    return lambda a, b: function if is_set(a) and is_set(b) else None


for _operator, _function in _OF_TWO_SETS.items():
    overload(_operator, strict=False)(_between_sets(_function))


@overload(operator.contains)
def _in_view(view: Any, item: Any) -> Any:
    def search(view: Any, item: Any) -> bool:
        for other in view:  # noqa: SIM110
            if other == item:
                return True
        return False

    return search if isinstance(view, View) else None


def _same_entries(a: Any, b: Any) -> bool:
    for key, value in a.items():
        if key not in b or b[key] != value:
            return False
    return len(a) == len(b)


def _between_dicts(function: Any) -> Any:
    def is_dict(kind: Any) -> bool:
        return isinstance(kind, Table) and kind.flavor in ("dict", "defaultdict")

    return lambda a, b: function if is_dict(a) and is_dict(b) else None


overload(operator.eq, strict=False)(_between_dicts(_same_entries))
overload(operator.ne)(_between_dicts(lambda a, b: not a == b))  # noqa: SIM201
