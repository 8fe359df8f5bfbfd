"""Gremlin's objects as the plan's columns. Nothing here is collective but what a caller passes.

A null in a column means that there is no object, as after a `by()` that gave nothing. What the plan
has no kind for, Gremlin's own `null` among it, is a record with marked fields:

| Kind | Parts |
|---|---|
| `nil` | A constant |
| `token` | The name of a `T` or a `Direction` |
| `entry` | A key and a value |
| `entries`, `set` | A list. A map whose keys are known beforehand is a plain record instead |
| `trail` | A path: a list of objects, and a list with the bits of each one's labels |
| `property`, `vertex property` | A key and a value; and then its vertex |
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from bsp.kernels.primitives import arrays
from bsp.kernels.types import Array, Offsets
from bsp.query import values
from bsp.query.rows import Run
from bsp.query.values import EDGE, LIST, MAP, MIXED, NUMBERS, VERTEX, Column

MARK = "\x02"
TOKEN = "\x03"  # starts a record's field that stands for a token
ELEMENTS = (VERTEX, EDGE)
PROPERTIES = ("vertex property", "property")
MAPS = (MAP, "entries")
COLLECTIONS = (LIST, "set", *MAPS)
OTHER = "other"
NOUNS = {"nil": "null", "trail": "a path", "entries": "a map", "entry": "an entry of a map"}
# Objects of different kinds are sorted in this order.
ORDER = (
    *(("nil",), ("boolean",), NUMBERS, ("date", "datetime"), ("text", "token"), (VERTEX,), (EDGE,)),
    *(("vertex property",), ("property",), ("trail",), ("set",), (LIST,), MAPS),
)
RANKS = {name: rank for rank, names in enumerate(ORDER) for name in names}

Cases = Mapping[Any, Any]  # from a kind, or a tuple of them, to a function of a column


def kind(column: Column) -> str:
    name = values.kind(column)
    if name == MAP and (first := column.dtype.fields[0].name).startswith(MARK):  # type: ignore[union-attr]
        return first[2:]  # type: ignore[no-any-return]
    return name


def named(column: Column) -> str:
    name = kind(column)
    return NOUNS.get(name) or (values.named(column) if name == values.kind(column) else f"a {name}")


def marked(name: str, *parts: Column) -> pl.Series:
    """Null where its last part is."""
    whole = values.record({f"{MARK}{n}{name}": x for n, x in enumerate(parts)}, len(parts[0]))
    return values.masked(whole, values.known(parts[-1]))


def part(column: pl.Series, place: int = 0) -> pl.Series:
    return column.struct[place].alias("")


def constant(value: object, length: int) -> pl.Series:
    return values.repeated(pl.Series([value]), length)


def or_nil(column: Column) -> Column:
    return values.coalesced([column, marked("nil", constant(True, len(column)))])  # type: ignore[no-any-return]


def variants(column: Column) -> list[Column]:
    """Columns of one kind each."""
    name = values.kind(column)
    if name == MIXED:
        return list(values.variants(values.series(column)))
    return [] if name == "null" else [column]


def by_kind(run: Run, step: str, column: Column, cases: Cases) -> Column:
    """Each object, changed by the function for its kind, or else by that for OTHER. A function
    gets no nulls, and all ranks call the same ones."""
    table = {x: f for key, f in cases.items() for x in ([key] if isinstance(key, str) else key)}
    parts = []
    for variant in variants(column):
        is_known = values.known(variant)
        if (function := table.get(kind(variant)) or table.get(OTHER)) is None:
            if is_known.any():
                run.fail(f"{step}() cannot work on {named(variant)}")
        elif variant is column and is_known.all():
            return function(column)  # type: ignore[no-any-return]
        else:
            rows = arrays.where(is_known)
            parts.append((rows, function(values.take(variant, rows))))
    return values.scattered(parts, len(column))  # type: ignore[no-any-return]


def same(column: Column) -> Column:
    return column


def nothing(column: Column) -> Column:
    return values.nulls(len(column))


def lengths_of(lists: pl.Series) -> Offsets:
    return values.numbers(lists.list.len())


def as_list(columns: Sequence[Column], height: int) -> pl.Series:
    """In each row, a list of those that are not null."""
    if not columns:
        return values.lists(values.nulls(0), np.zeros(height, np.int64))
    is_known = np.stack([values.known(column) for column in columns], axis=1)
    rows, which = is_known.nonzero()
    items = values.take(values.stacked(columns), (which * height + rows).astype(np.uint32))
    return values.lists(items, is_known.sum(axis=1))


def alone(column: Column) -> pl.Series:
    """Each object in a list of its own."""
    return values.lists(column, np.ones(len(column), np.int64))


def appended(lists: pl.Series, column: Column) -> pl.Series:
    """Each list, with its row's object at the end."""
    lengths, items = values.items(lists)
    places = np.insert(arrays.positions(len(items)), lengths.cumsum(), 0)
    places[(lengths + 1).cumsum() - 1] = len(items) + np.arange(len(lists))
    return values.lists(values.take(values.stacked([items, column]), places), lengths + 1)


def kept(lists: pl.Series, choose: Callable[[pl.Series, Array, Array], Array]) -> pl.Series:
    """The items that are chosen, given all of them, the list of each, and its place in that."""
    lengths, items = values.items(lists)
    owners = values.owners_of(lengths)
    flags = choose(items, owners, np.arange(len(items)) - arrays.starts_of(lengths)[owners])
    chosen = values.take(items, arrays.where(flags))
    return values.lists(chosen, arrays.count(owners[flags], len(lists)))


def item(lists: pl.Series, is_last: bool = False) -> pl.Series:
    """Each list's first item or its last, or null."""
    lengths, items = values.items(lists)
    places = lengths.cumsum() - (1 if is_last else lengths)
    return values.take_or_null(items, np.where(lengths > 0, places, -1))  # type: ignore[no-any-return]


def entries(record: pl.Series) -> pl.Series:
    """A list of them for each record."""
    found = []
    for name, field in values.fields(record).items():
        key = constant(name.removeprefix(TOKEN), len(record))
        found.append(marked("entry", marked("token", key) if name[:1] == TOKEN else key, field))
    return as_list(found, len(record))


# The list of what `unfold()` finds in an object.
LISTED: Cases = {
    LIST: same,
    MAP: entries,
    ("set", "entries", "trail"): part,
    OTHER: alone,
}


def relisted(change: Callable[[pl.Series], pl.Series]) -> Cases:
    """Cases that change the items of each collection, which keeps its kind."""
    return {
        LIST: change,
        "trail": lambda column: change(part(column)),
        "set": lambda column: marked("set", change(part(column))),
        "entries": lambda column: marked("entries", change(part(column))),
        MAP: lambda column: marked("entries", change(entries(column))),
        OTHER: same,
    }


def sort_key(column: Column) -> Column:
    """What the plan sorts in Gremlin's order of the objects."""
    name = kind(column)
    if name == MIXED:
        some = variants(column)
        ranks = np.zeros(len(column), np.int64)
        for variant in some:
            ranks[values.known(variant)] = RANKS.get(kind(variant), len(ORDER))
        keys = values.coalesced([sort_key(variant) for variant in some])
        return marked("ranked", pl.Series(ranks), keys)
    if name == LIST:
        lengths, items = values.items(values.series(column))
        return values.masked(values.lists(sort_key(items), lengths), values.known(column))
    if name in ("token", "trail"):
        return sort_key(part(values.series(column)))
    if name in ("entry", *PROPERTIES):
        return marked(name, *map(sort_key, values.fields(values.series(column)).values()))
    return column
