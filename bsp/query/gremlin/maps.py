"""The steps that turn each object into others. All is collective."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from gremlin_python.process.traversal import Column as Side
from gremlin_python.process.traversal import Pop, WithOptions

from bsp.errors import InputError
from bsp.kernels.primitives import arrays
from bsp.query import lists, values
from bsp.query.expressions import Expression, MapOf, Variable
from bsp.query.gremlin import elements, objects, terms
from bsp.query.gremlin.builder import BITS, CURRENT, PATH, Builder, evaluated, translates
from bsp.query.gremlin.bytecode import Step
from bsp.query.gremlin.interchange import field_name, to_column
from bsp.query.gremlin.objects import ELEMENTS
from bsp.query.gremlin.operators import Computed
from bsp.query.plan import Filter
from bsp.query.rows import Run
from bsp.query.values import Column

SHOWN: dict[Any, tuple[str, ...]] = {
    WithOptions.none: (),
    WithOptions.ids: ("id",),
    WithOptions.labels: ("label",),
}


@translates("identity", "barrier")
def _identity(builder: Builder, step: Step) -> None:
    """Every step that could tell a barrier is one itself."""


@translates("as")
def _as(builder: Builder, step: Step) -> None:
    for name in step.args:
        builder.label(name)


@translates("constant")
def _constant(builder: Builder, step: Step) -> None:
    if len(step.args) != 1:
        raise step.misused()
    one = values.series(to_column(builder.access, step.args))
    builder.move(Computed((CURRENT,), "constant", lambda _, x: values.repeated(one, len(x))))


@translates("id", "label", "key", "value")
def _token(builder: Builder, step: Step) -> None:
    builder.move(terms.token(builder, step.name))


@translates("values", "properties")
def _values(builder: Builder, step: Step) -> None:
    access = builder.access
    if step.name == "values" and len(step.args) == 1:
        cases = {ELEMENTS: partial(elements.value, access, name=step.args[0])}
        builder.move(builder.of_object(f"values {step.args[0]}", cases))
        return

    def listed(column: Column) -> Column:
        names = elements.keys(access, values.kind(column), step.args)
        if step.name == "values":
            return objects.as_list([elements.value(access, column, x) for x in names], len(column))
        return objects.as_list(elements.properties(access, column, step.args), len(column))

    builder.move_to_each(builder.of_object(step.name, {ELEMENTS: listed}))


@translates("valueMap")
def _value_map(builder: Builder, step: Step) -> None:
    shown: tuple[str, ...] = ("id", "label") * (step.args[:1] == (True,))
    if (option := step.modulator("with")) is not None:
        if option[0] != WithOptions.tokens:
            raise InputError("valueMap() takes only with_(WithOptions.tokens)")
        shown = SHOWN.get((*option, None)[1], ("id", "label"))
    names = tuple(name for name in step.args if not isinstance(name, bool))
    read = partial(elements.value_map, builder.access, chosen=names, shown=shown)
    builder.move(_with_fields(builder, builder.of_object(step.name, {ELEMENTS: read}), step))


def _with_fields(builder: Builder, whole: Expression, step: Step) -> Expression:
    """With the `by()` applied to each property."""
    if not step.by:
        return whole
    (by,) = terms.ring(builder, step.by, 1)

    def change(run: Run, record: pl.Series) -> Column:
        cases = {objects.OTHER: partial(evaluated, run, builder, by)}
        fields = {
            name: field if name[:1] == objects.TOKEN else objects.by_kind(run, "by", field, cases)
            for name, field in values.fields(record).items()
        }
        return values.record(fields, len(record))

    return Computed(
        (whole,),
        f"by {by}",
        lambda run, x: objects.by_kind(run, "by", x, {values.MAP: partial(change, run)}),
    )


@translates("elementMap")
def _element_map(builder: Builder, step: Step) -> None:
    read = partial(elements.element_map, builder.access, chosen=step.args)
    builder.move(builder.of_object(step.name, {ELEMENTS: read}))


@translates("unfold")
def _unfold(builder: Builder, step: Step) -> None:
    builder.move_to_each(builder.of_object("unfold", objects.LISTED))


@translates("project")
def _project(builder: Builder, step: Step) -> None:
    if not step.args or len(set(step.args)) < len(step.args):
        raise step.misused()
    parts = terms.ring(builder, step.by, len(step.args), of_object=True)
    builder.move(MapOf(tuple(parts), tuple(map(field_name, step.args))))


@translates("select")
def _select(builder: Builder, step: Step) -> None:
    pop, *names = (
        step.args if step.args and isinstance(step.args[0], Pop) else (Pop.last, *step.args)
    )
    if not names:
        raise step.misused()
    if isinstance(names[0], Side) and not step.by:
        builder.move(terms.modulated(builder, names))
        return
    turns = zip(names, terms.ring(builder, step.by, len(names)), strict=True)
    parts = {x: terms.applied(builder, by, terms.scoped(builder, x, pop)) for x, by in turns}
    if len(names) == 1:
        builder.move(*parts.values())
        return

    def whole(_: Run, *columns: Column) -> Column:
        record = values.record(dict(zip(map(field_name, parts), columns, strict=True)), 0)
        return values.masked(record, np.logical_and.reduce([*map(values.known, columns)]))

    builder.move(Computed(tuple(parts.values()), "map", whole))


@translates("path", "simplePath", "cyclicPath")
def _path(builder: Builder, step: Step) -> None:
    turns = terms.ring(builder, step.by, len(step.by)) * (step.by != [()])
    ends = [_bit(builder, step.modulator(name)) for name in ("from", "to")]

    def read(run: Run, stops: pl.Series, bits: pl.Series) -> Column:
        stops, bits = _between(run, stops, bits, *ends) if any(ends) else (stops, bits)
        stops = _in_turns(run, builder, stops, turns) if turns else stops
        if step.name == "path":
            return objects.marked("trail", stops, values.masked(bits, values.known(stops)))
        is_simple = lists.lengths(lists.distinct(stops)) == lists.lengths(stops)
        return is_simple if step.name == "simplePath" else ~is_simple

    found = Computed((Variable(PATH), Variable(BITS)), step.name, read)
    builder.move(found) if step.name == "path" else builder.add(Filter(found))


def _bit(builder: Builder, given: tuple[Any, ...] | None) -> int:
    if given is not None and given[0] not in builder.context.labels:
        raise InputError(f"the traversal has no label {given[0]!r}")
    return 0 if given is None else 1 << builder.context.labels.index(given[0])


def _between(run: Run, stops: pl.Series, bits: pl.Series, first: int, last: int) -> list[pl.Series]:
    """From the last stop with one label to the last with another."""
    lengths, items = values.items(bits)
    owners, ends = values.owners_of(lengths), [np.zeros(len(bits), np.int64), lengths - 1]
    for end, bit in zip(ends, (first, last), strict=True):
        if bit:
            places = np.flatnonzero(values.numbers(items) & bit)
            end[:] = -1
            end[owners[places]] = places - arrays.starts_of(lengths)[owners[places]]
    if ((ends[0] < 0) | (ends[1] < ends[0])).any():
        run.fail("a path lacks the label of from() or to(), or has them the other way round")
    return [lists.sliced(x, pl.Series(ends[0]), pl.Series(ends[1] + 1)) for x in (stops, bits)]


def _in_turns(run: Run, builder: Builder, stops: pl.Series, turns: list[Expression]) -> pl.Series:
    """Null for a path of which some `by()` makes nothing."""
    lengths, items = values.items(stops)
    owners, parts = values.owners_of(lengths), []
    places = np.arange(len(items)) - arrays.starts_of(lengths)[owners]
    for turn, by in enumerate(turns):
        rows = arrays.where(places % len(turns) == turn)
        cases = {objects.OTHER: partial(evaluated, run, builder, by)}
        parts.append((rows, objects.by_kind(run, "by", values.take(items, rows), cases)))
    found = values.scattered(parts, len(items))
    is_whole = arrays.count(owners[~values.known(found)], len(stops)) == 0
    return values.masked(values.lists(found, lengths), is_whole)
