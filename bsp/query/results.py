"""From the rows of a plan to a table that users hold. All is collective.

A vertex is shown as its id, an edge as its ends and properties, and a path as lists of both.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
import polars as pl

from bsp.query import values
from bsp.query.access import Access
from bsp.query.rows import Rows
from bsp.query.values import EDGE, LIST, MAP, MIXED, NUMBERS, PATH, VERTEX, Column, Elements, kind
from bsp.tables.columns import unused
from bsp.tables.frame import Field, Frame
from bsp.tables.nested import as_text


def shown(access: Access, column: Column) -> pl.Series:
    """Without anything that only a plan understands."""
    name = kind(column)
    if name == VERTEX:
        return access.values(values.elements(column, VERTEX), "id")
    if name == EDGE:
        edges = values.elements(column, EDGE)
        parts = {x: access.values(edges, x) for x in access.names(EDGE)}
        return values.masked(values.record(parts, len(edges)), values.known(edges))
    column = values.series(column)
    if name == LIST and values.TAG in str(column.dtype).replace("\\x01", values.TAG):
        lengths, inner = values.items(column)
        return values.masked(values.lists(shown(access, inner), lengths), values.known(column))
    if name not in (MAP, PATH, MIXED):
        return column
    parts = {x: shown(access, y) for x, y in values.fields(column).items()}
    if name == PATH:
        parts = dict(zip(("vertices", "edges"), parts.values(), strict=True))
    if name == MIXED:
        every = values.variants(column)
        is_used = access.comm.totals([x.count() for x in every])
        used = [
            (kind(x), y)
            for x, y, count in zip(every, parts.values(), is_used, strict=True)
            if count
        ]
        if len(used) <= 1:
            return used[0][1] if used else values.nulls(len(column))
        if {x for x, _ in used} == {*NUMBERS} and _are_floats(access, used[1][1]):
            return used[0][1].fill_null(used[1][1].cast(pl.Float64))
        parts = {}
        for name, variant in used:
            parts[unused(name, parts)] = variant
    whole = values.record(parts, 0) if parts else pl.Series([{}]).new_from_index(0, len(column))
    return values.masked(whole, values.known(column))


def _are_floats(access: Access, integers: pl.Series) -> bool:
    """Whether floats can hold them all."""
    return not access.comm.total(((integers > 2**53) | (integers < -(2**53))).any())


def _field(access: Access, elements: Elements, name: str, is_lazy: bool) -> Field:
    """A property. If it `is_lazy`, it is fetched only when it is read."""
    load: Callable[[], pl.Series] = cache(partial(access.values, elements, name))
    if is_id := name in (("id",) if elements.kind == VERTEX else ("source", "target")):
        load = cache(lambda: access.keys(elements if name == "id" else access.end(elements, name)))
    if not is_lazy:
        loaded = load()
        load = lambda: loaded  # noqa: E731
    return (
        Field.of_keys(access.ids, load) if is_id else Field(access.dtype(elements.kind, name), load)
    )


def table(
    access: Access,
    rows: Rows,
    names: Sequence[str],
    order: Sequence[str] | None = None,
    with_properties: bool = False,
) -> Frame:
    """An edge becomes a column for each property, and `with_properties` so does a vertex.

    The rows go by the columns `order`, and then by those shown. With None they keep their order.
    """
    comm, is_lazy = access.comm, with_properties and access.is_lasting
    first: dict[str, Field] = {}
    later: dict[str, Field] = {}  # a table of patterns has the ids first, and the edges last
    edges = {} if with_properties else first
    for name in names:
        if (of := kind(rows[name])) not in (VERTEX, EDGE):
            first[name] = Field.of(shown(access, rows[name]))
            continue
        elements = values.elements(rows[name], of)
        if of == VERTEX:
            first[name] = _field(access, elements, "id", is_lazy)
        more = access.names(EDGE) if of == EDGE else access.names(VERTEX)[1:] * with_properties
        found = {f"{name}.{x}": _field(access, elements, x, is_lazy) for x in more}
        (edges if of == EDGE else later).update((x, y) for x, y in found.items() if x not in names)
    fields = first | later | edges
    if with_properties:  # the length of a path comes last
        fields = {
            x: y for x, y in fields.items() if x not in first or not x.endswith(".length")
        } | first
    heights = [int(x) for x in comm.gather_numbers(rows.height)[0]]
    frame = Frame(
        comm,
        access.ids,
        rows.height,
        sum(heights),
        fields,
        (),
        "property" if with_properties else "column",
    )
    if order is None or frame.total < 2:
        start = sum(heights[: comm.rank])
        return replace(frame, order=(Field.of(pl.Series(np.arange(start, start + rows.height))),))
    leading = [
        _field(access, values.elements(rows[x], VERTEX), "id", is_lazy)
        if kind(rows[x]) == VERTEX
        else Field.of(shown(access, rows[x]))
        for x in order
    ]
    return replace(frame, order=_sorters(frame, [*leading, *first.values(), *edges.values()]))


def _sorters(frame: Frame, fields: list[Field]) -> tuple[Field, ...]:
    """The first has integers without nulls, and none is nested. They are made when first read."""

    def flat(field: Field) -> Field:
        if not field.dtype.is_nested() and field.dtype != pl.Null:
            return field
        return Field(pl.String(), cache(lambda: as_text(field.read()).cast(pl.String)))

    first, *rest = map(flat, dict.fromkeys(fields))
    codes = cache(lambda: frame.sorted_by([(first.read(as_keys=True), False)]).order[0].read())
    return (Field(pl.Int64(), codes), *rest)
