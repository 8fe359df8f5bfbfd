"""The values that steps read: those of `by()`, of labels and of predicates. All is collective."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl
from gremlin_python.process.traversal import Column as Side
from gremlin_python.process.traversal import Pop, T

from bsp.errors import InputError
from bsp.query import lists, values
from bsp.query.expressions import Expression, Variable, call
from bsp.query.gremlin import elements, objects, predicates
from bsp.query.gremlin.builder import CURRENT, NOTHING, Builder, all_of_label, evaluated, last_of
from bsp.query.gremlin.bytecode import Chain, unsupported
from bsp.query.gremlin.interchange import field_name, to_column
from bsp.query.gremlin.objects import ELEMENTS, MAPS, OTHER, PROPERTIES, part
from bsp.query.gremlin.operators import Computed, remembered
from bsp.query.rows import Run
from bsp.query.values import MAP, Column


def modulated(builder: Builder, given: Sequence[Any]) -> Expression:
    """What the arguments of a `by()` make of the object, or null."""
    match given:
        case ():
            return CURRENT
        case (Chain() as child,):
            return builder.first(child)
        case (str() as key,):
            cases = {ELEMENTS: partial(elements.value, builder.access, name=key)}
            return builder.of_object(f"by {key}", {**cases, MAPS: partial(_field, key)})
        case (T() as name,):
            return token(builder, name.name.rstrip("_"))
        case (Side() as side,):
            return builder.of_object(side.name, _sides(int(side == Side.values)))
    raise unsupported(f"by({', '.join(map(repr, given))})")


def ring(
    builder: Builder, calls: Sequence[Sequence[Any]], count: int, of_object: bool = False
) -> list[Expression]:
    """Several `by()` take turns. They may be applied to any value, unless they are `of_object`."""
    builder = builder if of_object else replace(builder, arrived="")
    every = [modulated(builder, given) for given in calls] or [CURRENT]
    return [every[place % len(every)] for place in range(count)]


def token(builder: Builder, name: str) -> Expression:
    """An `id`, a `label`, a `key` or a `value`."""
    cases: dict[Any, Any] = {(*PROPERTIES, "entry"): partial(part, place=int(name == "value"))}
    if name in ("id", "label"):
        cases = {
            ELEMENTS: partial(elements.ids if name == "id" else elements.labels, builder.access)
        }
        cases |= {"vertex property": part} if name == "label" else {}
    return builder.of_object(name, cases)


def _field(key: Any, column: pl.Series) -> Column:
    return elements.field(column, field_name(key))


def _sides(place: int) -> objects.Cases:
    def of_entries(entries: pl.Series) -> Column:
        lengths, items = values.items(entries)
        found = values.lists(part(items, place) if objects.variants(items) else items, lengths)
        return found if place else objects.marked("set", found)

    return {
        "entry": partial(part, place=place),
        "entries": lambda column: of_entries(part(column)),
        MAP: lambda column: of_entries(objects.entries(column)),
        **({"trail": part} if place else {}),
    }


def side_effect(builder: Builder, name: str, is_short: bool = False) -> Expression:
    """If it `is_short`, the column has one row."""
    context = builder.context

    def read(run: Run, column: Column) -> Column:
        if name in context.constants:
            one = values.series(context.constants[name])
        else:
            one = remembered(run, name, context.effects[name], context.columns)
        if is_short:
            return one
        with run.comm.together():
            lists.require_room(one.estimated_size() / 8 * len(column))
        return values.repeated(one, len(column))

    return Computed((CURRENT,), name, read)


def scoped(builder: Builder, name: Any, pop: Pop = Pop.last, is_short: bool = False) -> Expression:
    """What a name stands for: in the current map, else as a side effect, else as a label."""
    context, other = builder.context, NOTHING
    if not isinstance(name, str):
        raise unsupported(f"{'a traversal' if isinstance(name, Chain) else name} as a key")
    if name in context.effects or name in context.constants:
        if name in context.lazy_effects:
            raise unsupported(f"reading {name!r} but by cap(), as it is written in a child")
        other = side_effect(builder, name, is_short)
        if is_short:
            return other
    elif name in context.labels:
        every = Variable(all_of_label(name))
        other = {
            Pop.last: Variable(last_of(name)),
            Pop.first: call("head", every),
            Pop.all_: Computed(
                (every,), "all", lambda _, x: values.masked(x, objects.lengths_of(x) > 0)
            ),
            Pop.mixed: Computed((every,), "mixed", lambda _, x: _mixed(x)),
        }[pop]

    def read(run: Run, current: Column, outer: Column) -> Column:
        if not any(objects.kind(x) in MAPS for x in objects.variants(current)):
            return outer
        cases = {MAPS: partial(_field, name), OTHER: objects.nothing}
        return values.coalesced([objects.by_kind(run, "select", current, cases), outer])  # type: ignore[no-any-return]

    return Computed((CURRENT, other), "select", read)


def _mixed(every: pl.Series) -> Column:
    lengths = objects.lengths_of(every)
    return values.coalesced([values.masked(every, lengths > 1), objects.item(every)])  # type: ignore[no-any-return]


def tested(builder: Builder, value: Expression, given: Any) -> Expression:
    """Whether the value is there, and passes a predicate."""
    if isinstance(given, Chain):
        raise InputError(
            "a value is tested by a predicate, such as P.gt(1), and not by a traversal"
        )
    test = predicates.simplified(given)
    constants = [to_column(builder.access, [leaf.value]) for leaf in predicates.leaves(test)]
    return Computed((value,), str(test), partial(_compared, test, constants=constants))


def compared(test: Any, left: Expression, rights: Sequence[Expression]) -> Expression:
    """The same for a simplified predicate, with a value for each of its leaves."""
    return Computed((left, *rights), str(test), partial(_compared, test))


def _compared(
    test: Any, _: Run, left: Column, *rights: Column, constants: Sequence[Column] = ()
) -> Column:
    leaves = zip(predicates.leaves(test), rights or constants, strict=True)
    flags = predicates.combined(test, (predicates.answered(x.operator, left, y) for x, y in leaves))
    for column in (left, *rights):
        flags &= values.known(column)
    return pl.Series(flags)


def applied(builder: Builder, by: Expression, value: Expression) -> Expression:
    """What a `by()` makes of another value than the object."""
    if by is CURRENT:
        return value

    def read(run: Run, column: Column) -> Column:
        cases = {OTHER: partial(evaluated, run, builder, by)}
        return objects.by_kind(run, "by", column, cases)

    return Computed((value,), f"by {by}", read)
