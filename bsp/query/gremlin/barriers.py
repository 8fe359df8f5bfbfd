"""The steps that need all traversers, or with a local scope all of a collection's items.

All is collective.
"""

from dataclasses import replace
from typing import Any

import polars as pl
from gremlin_python.process.traversal import Order

from bsp.errors import InputError
from bsp.query import values
from bsp.query.expressions import Expression, Literal, MapOf, Variable, call
from bsp.query.gremlin import objects, terms
from bsp.query.gremlin.builder import CURRENT, REDUCING, Builder, evaluated, translates
from bsp.query.gremlin.bytecode import Chain, Step, chain, unsupported
from bsp.query.gremlin.objects import OTHER
from bsp.query.gremlin.operators import KEY, OBJECT, Computed, Grouped, Remember, Tail
from bsp.query.grouping import Aggregate, Distinct, Fold
from bsp.query.ordering import Slice
from bsp.query.plan import KEPT, Filter, Gather, Project, Unwind
from bsp.query.rows import Run

COUNT = Fold((), "count")
ENDLESS = 2**62


def _reduced(builder: Builder, fold: Fold, **others: Fold) -> None:
    builder.add(Aggregate((), ((OBJECT, fold), *others.items())))
    builder.started()
    builder.is_ordered = builder.is_merged = True


def _locally(builder: Builder, step: Step) -> None:
    """The step, on the items of each collection."""
    inner = replace(step, args=step.args[1:] * (step.name != "dedup"))
    if step.name in REDUCING:
        builder.move(builder.first(chain(Step("unfold"), inner)))
        return
    child = Builder(builder.context, [Unwind(OBJECT, CURRENT)], is_ordered=True, is_for_each=True)
    child.started()
    changed = replace(builder, arrived="").subquery(child.extend([inner, Step("fold")]), "first")

    def read(run: Run, column: values.Column) -> values.Column:
        def change(items: pl.Series) -> Any:
            return evaluated(run, builder, changed, items)

        cases = dict(objects.relisted(change))
        if step.name == "dedup":
            cases[values.LIST] = lambda items: objects.marked("set", change(items))
        return objects.by_kind(run, step.name, column, cases)

    builder.move(Computed((CURRENT,), f"local {step.name}", read))


@translates("count", "sum", "min", "max", "mean")
def _reduce(builder: Builder, step: Step) -> None:
    if step.is_local:
        _locally(builder, step)
    elif step.name == "count":
        _reduced(builder, COUNT)
    else:
        present = builder.of_object("", {"nil": objects.nothing, OTHER: objects.same})
        name = "avg" if step.name == "mean" else step.name
        _reduced(builder, Fold((present,), name), known=Fold((present,), "count"))
        builder.add(Filter(call(">", Variable("known"), Literal(0))))


@translates("fold")
def _fold(builder: Builder, step: Step) -> None:
    if step.args:
        raise unsupported("fold() with a seed and an operator")
    builder.put_in_order()
    _reduced(builder, Fold((CURRENT,), "collect"))


def _range(step: Step) -> tuple[int, int]:
    numbers = step.args[step.has_scope :]
    if len(numbers) != 1 + (step.name == "range") or not all(isinstance(x, int) for x in numbers):
        raise step.misused()
    low, high = {"limit": (0, *numbers), "skip": (*numbers, -1)}.get(step.name, numbers)
    if low < 0 or (high < low and high != -1):
        raise InputError(f"Not a legal range: [{low}, {high}]")
    return low, ENDLESS if high == -1 else high


@translates("limit", "range", "skip")
def _slice(builder: Builder, step: Step) -> None:
    if step.is_local:
        _locally(builder, step)
    else:
        low, high = _range(step)
        builder.add(Slice(low, None if high == ENDLESS else high - low, builder.is_ordered))


@translates("tail")
def _tail(builder: Builder, step: Step) -> None:
    if step.is_local:
        _locally(builder, step)
    else:
        builder.put_in_order()
        builder.add(Tail(_range(Step("limit", step.args[step.has_scope :] or (1,)))[1]))


def _keyed(builder: Builder, keys: list[Expression]) -> list[str]:
    """Columns for the values. A traverser that lacks one ends."""
    names = [f"{KEPT}by {place}" for place in range(len(keys))]
    for name, key in zip(names, keys, strict=True):
        builder.add(Project(((name, key),)))
        builder.require(name)
    return names


@translates("order")
def _order(builder: Builder, step: Step) -> None:
    if step.is_local:
        _locally(builder, step)
        return
    calls = [
        (*x, Order.asc) if not x or not isinstance(x[-1], Order) else x for x in step.by or [()]
    ]
    if any(x[-1] == Order.shuffle for x in calls):
        raise unsupported("Order.shuffle")
    names = _keyed(builder, [terms.modulated(builder, x[:-1]) for x in calls])
    cut = [x for x in builder.following[:1] if x.name in ("limit", "range") and not x.is_local]
    keys = [(Variable(name), x[-1] == Order.desc) for name, x in zip(names, calls, strict=True)]
    builder.sort(keys, _range(cut[0])[1] if cut else None)


@translates("dedup")
def _dedup(builder: Builder, step: Step) -> None:
    if step.is_local:
        _locally(builder, step)
        return
    (by,) = terms.ring(builder, step.by, 1)
    labels = [terms.scoped(builder, name) for name in step.args[step.has_scope :]]
    names = _keyed(builder, [terms.applied(builder, by, x) for x in labels] or [by])
    if labels or step.by:
        builder.put_in_order()
    builder.add(*[Gather()] * builder.is_ordered, Distinct(tuple(names)))
    builder.is_merged = True


def _collecting(builder: Builder, step: Step) -> Builder:
    """The builder for the step's result. For a side effect, that is made only when it is read."""
    if not step.args:
        return builder
    if step.side_effect is None or step.side_effect in builder.context.constants:
        raise unsupported(f"{step.name}() into a side effect that has a value already")
    return Builder(builder.context, is_ordered=builder.is_ordered)


@translates("group", "groupCount", "aggregate")
def _collect(builder: Builder, step: Step) -> None:
    if step.name == "aggregate" and not step.args:
        raise step.misused()
    key, value = (*step.by, (), ())[:2]
    name = OBJECT if step.name == "aggregate" else KEY
    before = Builder(builder.context, [Project(((name, terms.modulated(builder, key)),))])
    before.require(name)
    result = _collecting(builder, step)
    builder.add(
        *[Remember(step.args[0], tuple(before.operators))] if step.args else before.operators
    )
    if step.name == "aggregate":
        _fold(result, Step("fold"))
    else:
        _group(result, (chain(Step("count")),) if step.name == "groupCount" else value)
    if step.args:
        builder.context.effects[step.args[0]] = tuple(result.operators)


def _group(builder: Builder, value: tuple[Any, ...]) -> None:
    if value == (chain(Step("count")),):
        builder.add(Aggregate(((KEY, Variable(KEY)),), ((OBJECT, COUNT),)))
    else:
        child = replace(builder, operators=[], is_for_each=True, arrived="")
        if value and isinstance(value[0], Chain):
            child.extend(value[0]).put_in_order()
        else:
            child.move(terms.modulated(child, value))
            _fold(child, Step("fold"))
        builder.add(Grouped(tuple(child.operators)))
    builder.is_ordered = True  # the keys have no ties
    builder.sort([(Variable(KEY), False)])
    entry = Computed((Variable(KEY), CURRENT), "entry", lambda _, *x: objects.marked("entry", *x))
    builder.add(Aggregate((), ((OBJECT, Fold((entry,), "collect")),)))
    whole = Computed((CURRENT,), "map", lambda _, x: objects.marked("entries", x))
    builder.add(Project(((OBJECT, whole),)))
    builder.started()


@translates("cap")
def _cap(builder: Builder, step: Step) -> None:
    context = builder.context
    if not step.args or not all(x in context.effects or x in context.constants for x in step.args):
        raise InputError("cap() takes the names of the traversal's side effects")
    builder.add(Aggregate((), ((OBJECT, COUNT),)))
    parts = tuple(terms.side_effect(builder, name) for name in step.args)
    builder.add(Project(((OBJECT, parts[0] if len(parts) == 1 else MapOf(parts, step.args)),)))
    builder.started()
    builder.is_ordered = True
