"""Rewriting what makes a set, a dict or an empty list, and what unpacks a record."""

import functools
import operator
from collections import Counter, defaultdict, namedtuple
from typing import Any

from numba.core import ir

from bsp.vertex.compiled import tables, views
from bsp.vertex.compiled.table_types import Site
from bsp.vertex.compiled.translation import UNKNOWN, Body, op_of
from bsp.vertex.compiled.types import Empty
from bsp.vertex.declared_types import Struct

LONGEST = 256  # of a global set or dict, which is built anew at each use
ZEROS: dict[Any, Any] = {int: 0, float: 0.0, bool: False}
WRAPPING = ("cast", "build_tuple", "build_map", "build_list")
OF_DICTS = ("get", "setdefault", "pop", "update")


def rewrite(body: Any, step: Any) -> None:
    value: Any = step.value if isinstance(step, ir.Assign) else None
    if op_of(value) == "build_set":
        _set(body, step, value.items)
    elif op_of(value) == "build_map":
        _dict(body, step, value.items)
    elif op_of(value) == "build_list" and not value.items:
        _empty_list(body, step)
    elif op_of(value) == "exhaust_iter":
        value.value = body.evaluate(step, views.unpacked, value.value).target
    elif op_of(value) == "call" and not (value.kws or value.vararg):
        _call(body, step, body.known(value.func), value.args)
    elif isinstance(value, ir.Global | ir.FreeVar) and type(value.value) in (set, frozenset, dict):
        _shared(body, step, value.value)


def _fill(body: Body, step: Any, site: Site, entries: Any, *default: Any) -> None:
    table = body.evaluate(step, tables.new_table, site, *default).target
    for key, value in entries:
        body.evaluate(step, tables.put, table, key, value)
    step.value = table


def _set(body: Body, step: Any, items: list[Any]) -> None:
    readers: list[Any] = [getattr(reader, "value", None) for reader in body.readers(step.target)]
    is_asked = [op_of(x) == "binop" and x.fn is operator.contains for x in readers] == [True]
    if is_asked and items and all(type(body.known(item)) is int for item in items):
        step.value = ir.Expr.build_tuple(items, step.loc)
    else:
        _fill(body, step, Site("set"), [(item, None) for item in items])


def _dict(body: Any, step: Any, entries: list[Any]) -> None:
    keys = tuple(body.known(key) for key, _ in entries)
    if not (keys and all(isinstance(key, str) for key in keys)):
        _fill(body, step, Site("dict"), entries)
    elif _is_only_handed_on(body, step) and any(
        isinstance(kind, Struct) and sorted(kind.names) == sorted(keys)
        for kind in body.build.spec.frame.parts()
    ):
        step.value = body.call(step, _fields(keys), *(value for _, value in entries))


def _may_be(body: Body, variable: Any, making: Any) -> bool:
    return any(origin is making for origin in body.origins(variable))


def _only_measures(body: Body, value: Any) -> bool:
    if op_of(value) == "call":
        return body.known(value.func) is len or body.known(value.func) is bool
    return op_of(value) == "binop" and value.fn in (operator.eq, operator.ne)


def _is_only_handed_on(body: Body, making: Any) -> bool:
    """Whether nothing here looks into it, or changes it."""

    def hands_on(step: Any) -> bool:
        if not isinstance(step, ir.Assign):
            return isinstance(step, ir.SetAttr | ir.SetItem) and not _may_be(
                body, step.target, making
            )
        if op_of(making.value) == "build_list" and _only_measures(body, step.value):
            return True
        if op_of(step.value) != "call":
            return op_of(step.value) in WRAPPING
        if op_of(callee := body.value(step.value.func)) == "getattr":
            return callee.attr not in OF_DICTS
        return hasattr(body.known(step.value.func), "_fields")

    return all(map(hands_on, body.readers(making.target)))


@functools.cache
def _fields(names: tuple[str, ...]) -> type:
    return namedtuple("Fields", names, rename=True)


def _call(body: Any, step: Any, function: Any, args: list[Any]) -> None:
    naming = body.value(step.value.func)
    is_append = op_of(naming) == "getattr" and naming.attr == "append" and len(args) == 1
    if function is Counter and not args:
        _fill(body, step, Site("Counter"), [], 0)
    elif any(function is kind for kind in (set, frozenset, dict)) and not args:
        _fill(body, step, Site("dict" if function is dict else "set"), [])
    elif function is defaultdict and len(args) == 1:
        _default_dict(body, step, args[0])
    elif is_append and (table := _holder(body, body.value(naming.value))):
        body.evaluate(step, tables.holds_lists_of, table, args[0])


def _default_dict(body: Any, step: Any, factory: Any) -> None:
    known = body.known(factory)
    if known is list or known is set:
        making = [tables.empty_list] if known is list else [tables.new_table, Site("set")]
        default = body.evaluate(step, *making).target
        _fill(body, step, Site("defaultdict"), [], default)
    elif known is not UNKNOWN and known in ZEROS:
        _fill(body, step, Site("defaultdict"), [], ZEROS[known])
    elif (constant := _constant_of(body, factory)) is not UNKNOWN:
        _fill(body, step, Site("defaultdict"), [], constant)
    else:
        body.refuse(step, "a defaultdict takes int, float, bool, list, set or a lambda of a number")


def _constant_of(body: Any, factory: Any) -> Any:
    """What a lambda that uses no variable returns, if that is a number."""
    if op_of(body.value(factory)) != "make_function":
        return UNKNOWN
    function, captured = body.closure(body.origin(factory))
    is_fixed = not captured and set(function.__code__.co_names) <= {"float", "math", "np", "inf"}
    found = function() if is_fixed and not function.__code__.co_argcount else None
    return found if type(found) in ZEROS else UNKNOWN


def _is_table(body: Body, variable: Any) -> bool:
    made = body.value(variable)
    return op_of(made) == "call" and body.known(made.func) is tables.new_table


def _holder(body: Body, value: Any) -> Any:
    """The table in `table[key]` or `table.setdefault(key, ...)`, if this function made it."""
    if op_of(value) == "call" and op_of(naming := body.value(value.func)) == "getattr":
        value = naming if naming.attr in ("setdefault", "get") else None
    is_read = op_of(value) in ("getitem", "getattr")
    return value.value if is_read and _is_table(body, value.value) else None


def _empty_list(body: Any, step: Any) -> None:
    """One that goes straight into a table takes its type from there."""
    readers = body.readers(step.target)
    if len(readers) == 1 and (
        _is_table(body, readers[0].target)
        if isinstance(readers[0], ir.SetItem)
        else _holder(body, getattr(readers[0], "value", None))
    ):
        step.value = body.call(step, tables.empty_list)
    elif body.build.spec.frame.has_lists and _is_only_handed_on(body, step):
        step.value = body.call(step, views.empty, Empty(body.build))


def _shared(body: Any, step: Any, entries: Any) -> None:
    if len(entries) > LONGEST:
        body.refuse(step, f"a global set or dict takes up to {LONGEST} entries: use an array")
        return
    is_dict = isinstance(entries, dict)
    site = Site("dict" if is_dict else "set")
    _fill(body, step, site, entries.items() if is_dict else dict.fromkeys(entries).items())
    step.value = body.call(step, tables.read_only, step.value)
