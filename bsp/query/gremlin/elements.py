"""What Gremlin sees of vertices and edges. All is collective, but for `keys`.

The columns `id` and `label` are an element's id and label, and all others are its properties.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from bsp.query import values
from bsp.query.access import Access
from bsp.query.gremlin import objects
from bsp.query.values import EDGE, LIST, MAP, VERTEX, Column, Elements


def of(column: Column) -> Elements:
    return values.elements(column, values.kind(column))


def keys(access: Access, kind: str, chosen: Sequence[Any] = ()) -> list[str]:
    """The chosen names that are columns, or else the names of all properties."""
    names = access.names(kind)
    if chosen:
        return [name for name in dict.fromkeys(chosen) if name in names]
    hidden = ("id", "label") if kind == VERTEX else ("id", "label", "source", "target")
    return [name for name in names if name not in hidden]


def ids(access: Access, column: Column) -> pl.Series:
    """An edge without one goes by its address."""
    asked = of(column)
    if "id" in access.names(asked.kind):
        return access.values(asked, "id")
    return pl.Series(asked.addresses)


def labels(access: Access, column: Column) -> pl.Series:
    """An element without one is a `vertex` or an `edge`. Several are joined by `::`."""
    asked = of(column)
    if "label" not in access.names(asked.kind):
        return objects.constant(asked.kind, len(asked))
    found = access.values(asked, "label")
    if values.kind(found) == LIST:
        found = found.cast(pl.List(pl.String)).list.join("::")
    return found.cast(pl.String).fill_null(asked.kind)


def labelled(access: Access, column: Column, wanted: tuple[str, ...]) -> pl.Series:
    asked = of(column)
    if "label" not in access.names(asked.kind):
        return objects.constant(asked.kind in wanted, len(asked))
    found = access.labelled(asked, wanted)
    return found | access.values(asked, "label").is_null() if asked.kind in wanted else found


def value(access: Access, column: Column, name: Any) -> Column:
    """A property, or null."""
    asked = of(column)
    if name not in access.names(asked.kind):
        return values.nulls(len(asked))
    return _with_nils(access.values(asked, name))


def _with_nils(column: pl.Series) -> pl.Series:
    """A null in a list is an object."""
    if values.kind(column) != LIST:
        return column
    lengths, items = values.items(column)
    lists = values.lists(objects.or_nil(_with_nils(items)), lengths)
    return values.masked(lists, values.known(column))


def properties(access: Access, column: Column, chosen: Sequence[Any]) -> list[Column]:
    """Two edges' properties are equal if their keys and values are. Two vertices' never are."""
    asked, found = of(column), []
    for name in keys(access, asked.kind, chosen):
        key, held = objects.constant(name, len(asked)), value(access, asked, name)
        if asked.kind == EDGE:
            found.append(objects.marked("property", key, held))
        else:
            whole = objects.marked("vertex property", key, held, asked)
            found.append(values.masked(whole, values.known(held)))
    return list(found)


def tokens(access: Access, column: Column, names: Sequence[str]) -> dict[str, Column]:
    """The fields of a record for `id` and `label`."""
    return {objects.TOKEN + x: (ids if x == "id" else labels)(access, column) for x in names}


def value_map(
    access: Access, column: Column, chosen: Sequence[Any], shown: Sequence[str]
) -> Column:
    """A vertex has each value in a list."""
    asked, fields = of(column), tokens(access, column, shown)
    for name in keys(access, asked.kind, chosen):
        fields[name] = held = value(access, asked, name)
        if asked.kind == VERTEX:
            fields[name] = values.masked(objects.alone(held), values.known(held))
    return values.record(fields, len(asked))


def element_map(access: Access, column: Column, chosen: Sequence[Any]) -> Column:
    asked, fields = of(column), tokens(access, column, ("id", "label"))
    if asked.kind == EDGE:
        for token, end in (("IN", "target"), ("OUT", "source")):
            inside = tokens(access, access.end(asked, end), ("id", "label"))
            fields[objects.TOKEN + token] = values.record(inside, len(asked))
    fields |= {name: value(access, asked, name) for name in keys(access, asked.kind, chosen)}
    return values.record(fields, len(asked))


def field(column: pl.Series, key: Any) -> Column:
    """What a map holds under a key, or null. Not collective."""
    if objects.kind(column) == MAP:
        return values.fields(column).get(key, values.nulls(len(column)))

    def is_wanted(entries: pl.Series, *_: Any) -> Any:
        wanted, flags = (
            "token" if key[:1] == objects.TOKEN else "text",
            np.zeros(len(entries), bool),
        )
        for found in objects.variants(objects.part(entries)):
            if objects.kind(found) == wanted:
                names = values.series(found) if wanted == "text" else objects.part(found)  # type: ignore[arg-type]
                flags |= values.flags(names == key.removeprefix(objects.TOKEN))
        return flags

    if not objects.variants(values.items(objects.part(column))[1]):
        return values.nulls(len(column))
    return objects.part(objects.item(objects.kept(objects.part(column), is_wanted)), 1)
