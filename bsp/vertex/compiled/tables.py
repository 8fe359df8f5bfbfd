"""The operations of a table that all others are written in."""

import operator
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr
from numba.extending import lower_builtin, type_callable

from bsp.vertex.compiled import raising
from bsp.vertex.compiled.exact import I64
from bsp.vertex.compiled.table_access import Access, operation
from bsp.vertex.compiled.table_memory import (
    COUNT,
    DEFAULT,
    I32,
    KEY,
    MARK,
    STAMP,
    USED,
    VALUE,
    Layout,
)
from bsp.vertex.compiled.table_types import EmptyList, Site, Table, TableIterator, View
from bsp.vertex.compiled.types import NUMBERS, Key, refusal


def _current(table: Table) -> Table:
    if table.is_stale:
        raise refusal(f"the types of this {table} cannot be settled")
    return table


def _asked(context: Any, table: Table, key: Any) -> Table:
    """An id is no number or string, so a table that is asked for one keeps its keys as ids."""
    is_widening = isinstance(key, Key) and table.kinds[0] is not None
    return table.widened(context, key, None) if is_widening else table


def _changed(context: Any, table: Table, key: Any = None, value: Any = None) -> Any:
    if table.is_shared:
        raise refusal(f"a global {table} cannot be changed: copy it")
    table.widened(context, key, value)
    _current(table).filled()
    return types.none


def _new_type(context: Any, site: Any, default: Any = None) -> Any:
    made = site.instance_type
    return made.table().widened(context, None, default) if isinstance(made, Site) else None


@operation(_new_type, first=types.TypeRef)
def new_table(emit: Access, default: Any = None) -> Any:
    table = emit.create()
    if default and isinstance(default[0], NUMBERS):
        emit.set(DEFAULT, emit.converted(1, *default))
    return table


def empty_list() -> Any: ...


type_callable(empty_list)(lambda context: lambda: EmptyList())
lower_builtin(empty_list)(lambda context, *_: context.get_dummy_value())


@operation(lambda _, table: Table(table.flavor, table.kinds, table.sites))
def new_like(emit: Access) -> Any:
    other = Layout(emit.context, emit.builder, emit.table)
    table = other.create()
    other.set(DEFAULT, emit.get(DEFAULT))
    return table


@operation(lambda _, table: Table(table.flavor, table.kinds, table.sites, is_shared=True))
def read_only(emit: Access) -> Any:
    return emit.owned(emit.table, emit.value)


def _lists_type(context: Any, table: Table, item: Any) -> Any:
    table.widened(context, None, types.List(types.unliteral(item)))
    return types.none


@operation(_lists_type)
def holds_lists_of(emit: Access, item: Any) -> None:
    """It only tells the table's type."""


def _put(emit: Access, key: Any, value: Any = None) -> None:
    builder, has_values = emit.builder, emit.table.flavor != "set"
    held = emit.converted(1, *value) if has_values else None
    key, entry, is_found = emit.look_up(*key)
    with builder.if_else(is_found) as (then, otherwise):
        with then:
            if has_values:
                emit.context.nrt.decref(builder, emit.kinds[1], emit.get(VALUE, entry))
                emit.set(VALUE, held, entry)
        with otherwise:
            entry = emit.insert(key)
            if has_values:
                emit.set(VALUE, held, entry)


def _put_type(context: Any, table: Table, key: Any, value: Any = types.none) -> Any:
    return _changed(context, table, key, value)


put = operation(_put_type)(_put)
operation(lambda c, t, *x: _put_type(c, t, *x) if t.flavor != "set" else None, operator.setitem)(
    _put
)
operation(_put_type, "table.add")(_put)


def _item_type(context: Any, table: Table, key: Any) -> Any:
    if table.flavor == "defaultdict":
        _changed(context, table, key)
    table = _asked(context, table, key)
    return None if table.flavor == "set" else table.kinds[1] or table.filled()


@operation(_item_type, operator.getitem)
def _item(emit: Access, given: Any) -> Any:
    key, entry, is_found = emit.look_up(*given)

    def missing() -> Any:
        value = emit.fresh()
        if emit.table.flavor == "defaultdict":
            emit.set(VALUE, emit.owned(emit.kinds[1], value), emit.insert(key))
        return value

    if emit.table.flavor == "dict":
        raising.require_key(emit, is_found, *given)
        return emit.read(entry)
    return emit.either(is_found, lambda: emit.read(entry), missing)


@operation(_changed)
def count_one(emit: Access, key: Any) -> None:
    """`counter[key] += 1` in one search."""
    key, entry, is_found = emit.look_up(*key)
    builder, one = emit.builder, emit.context.get_constant(emit.kinds[1], 1)
    with builder.if_else(is_found) as (then, otherwise):
        with then:
            add = builder.fadd if isinstance(emit.kinds[1], types.Float) else builder.add
            emit.set(VALUE, add(emit.get(VALUE, entry), one), entry)
        with otherwise:
            emit.set(VALUE, one, emit.insert(key))


def _get_type(context: Any, table: Table, key: Any, default: Any = types.none) -> Any:
    value, default = _asked(context, table, key).kinds[1], types.unliteral(default)
    if (result := context.unify_pairs(value or default, default)) is None:
        raise refusal(f"the default is {default}, and the values are {value}")
    return result


@operation(_get_type, "table.get")
def _get(emit: Access, key: Any, default: Any = None) -> Any:
    _, entry, is_found = emit.look_up(*key)
    kind, value = default or (types.none, emit.context.get_dummy_value())

    def missing() -> Any:
        if isinstance(kind, EmptyList):
            return emit.fresh()
        return emit.context.cast(emit.builder, emit.owned(kind, value), kind, emit.result)

    if emit.table.kinds[1] is None:
        return missing()
    return emit.either(is_found, lambda: emit.read(entry), missing)


def _asking_type(context: Any, table: Any, key: Any) -> Any:
    return _asked(context, table, key) and types.boolean


@operation(_asking_type, operator.contains)
def _contains(emit: Access, key: Any) -> Any:
    return emit.look_up(*key)[2]


@operation(lambda context, table, key: _changed(context, table) and types.boolean)
def discard(emit: Access, key: Any) -> Any:
    """Whether the key was there."""
    _, entry, is_found = emit.look_up(*key)
    with emit.builder.if_then(is_found):
        emit.remove(entry)
    return is_found


@operation(lambda *_: types.none)
def begin_visits(emit: Access) -> None:
    emit.add(STAMP, 1)


@operation(_asking_type)
def visit(emit: Access, key: Any) -> Any:
    """Whether the key is there, and is asked for the first time since `begin_visits`."""
    _, entry, is_found = emit.look_up(*key)

    def found() -> Any:
        mark, stamp = emit.get(MARK, entry), emit.builder.trunc(emit.get(STAMP), I32)
        emit.set(MARK, stamp, entry)
        return emit.builder.icmp_unsigned("!=", mark, stamp)

    return emit.either(is_found, found, lambda: cgutils.false_bit)


@operation(lambda *_: types.int64, len, first=Table | View)
def _length(emit: Access) -> Any:
    return emit.get(COUNT)


@operation(lambda *_: types.boolean, bool, first=Table | View)
def _truth(emit: Access) -> Any:
    return emit.builder.icmp_unsigned("!=", emit.get(COUNT), I64(0))


@operation(None, "table.keys", "table.values", "table.items")  # type: ignore[arg-type]
def _view(emit: Access) -> Any:
    return emit.owned(emit.table, emit.value)


@operation(None, "getiter", first=Table | View)  # type: ignore[arg-type]
def _iterate(emit: Access) -> Any:
    held = cgutils.unpack_tuple(emit.builder, emit.owned(emit.table, emit.value), 2)
    place = cgutils.alloca_once_value(emit.builder, I64(0))
    return cgutils.make_anonymous_struct(emit.builder, [*held, place, emit.get(COUNT)])


@lower_builtin("iternext", TableIterator)
@iternext_impl(RefType.BORROWED)
def _next(context: Any, builder: Any, sig: Any, args: Any, result: Any) -> None:
    view, (_, _, place, count) = sig.args[0].view, cgutils.unpack_tuple(builder, args[0], 4)
    emit = Layout(context, builder, view.table, args[0])
    is_unchanged = builder.icmp_unsigned("==", emit.get(COUNT), count)
    emit.require(is_unchanged, f"a {view.table} changed size during iteration", RuntimeError)
    head, end = builder.append_basic_block(), builder.append_basic_block()
    builder.branch(head)
    builder.position_at_end(head)
    result.set_valid(goes_on := builder.icmp_unsigned("<", builder.load(place), emit.get(USED)))
    with builder.if_then(goes_on, likely=True):
        entry = emit.entry_at(builder.load(place))
        builder.store(builder.add(builder.load(place), I64(1)), place)
        with cgutils.if_unlikely(builder, builder.not_(emit.is_live(entry))):
            builder.branch(head)
        if view.part == "items":
            pair = [emit.get(KEY, entry), emit.get(VALUE, entry)]
            result.yield_(context.make_tuple(builder, sig.args[0].yield_type, pair))
        else:
            result.yield_(emit.get(KEY if view.part == "keys" else VALUE, entry))
    builder.branch(end)
    builder.position_at_end(end)


def _method(name: str, typer: Callable[..., Any]) -> Any:
    class Typing(AbstractTemplate):
        key = f"table.{name}"

        def generic(self, args: Any, kws: Any) -> Any:
            result = typer(self.context, self.this, *args)
            return None if kws else result(*args).replace(recvr=self.this)

    return Typing


_OF_SETS = {"add": _method("add", _put_type)}
_OF_DICTS = {"get": _method("get", _get_type)} | {
    part: _method(part, lambda _, table, part=part: View(table, part))
    for part in ("keys", "values", "items")
}


@infer_getattr
class _Attributes(AttributeTemplate):
    key = Table

    def generic_resolve(self, table: Table, name: str) -> Any:
        template = (_OF_SETS if table.flavor == "set" else _OF_DICTS).get(name)
        return template and types.BoundFunction(template, table)
