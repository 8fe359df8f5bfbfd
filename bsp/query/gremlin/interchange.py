"""From a traversal's arguments to columns, and from columns to gremlinpython's objects.

Both are collective, since they turn ids into vertices and back.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from gremlin_python import statics
from gremlin_python.process.traversal import Direction, P, T
from gremlin_python.structure import graph as structure
from gremlin_python.structure.io.util import HashableDict

from bsp.errors import InputError
from bsp.kernels.primitives import arrays
from bsp.query import values
from bsp.query.access import Access
from bsp.query.gremlin import elements, objects
from bsp.query.gremlin.bytecode import Chain, unsupported
from bsp.query.values import LIST, MAP, VERTEX, Column

TOKENS = {"id": T.id, "label": T.label, "key": T.key, "value": T.value}
TOKENS |= {"IN": Direction.IN, "OUT": Direction.OUT, "BOTH": Direction.BOTH}


def field_name(key: Any) -> str:
    """Of a record, for a key that is text or a token."""
    if isinstance(key, T | Direction):
        return f"{objects.TOKEN}{key.name.rstrip('_')}"
    if key[:1] in (values.TAG, objects.MARK, objects.TOKEN):
        raise InputError(f"the key {key!r} must not start with a control character")
    return str(key)


def to_column(access: Access, given: Sequence[Any]) -> Column:
    alike: dict[Any, list[int]] = {}
    for row, one in enumerate(given):
        alike.setdefault(type(one), []).append(row)
    parts = [(np.array(x), _alike(access, [given[row] for row in x])) for x in alike.values()]
    return parts[0][1] if len(parts) == 1 else values.scattered(parts, len(given))


def _alike(access: Access, given: list[Any]) -> Column:
    def lists(collections: list[Any]) -> pl.Series:
        items = to_column(access, [one for some in collections for one in some])
        return values.lists(items, np.array([len(some) for some in collections]))

    first = given[0]
    if first is None:
        return objects.marked("nil", objects.constant(True, len(given)))
    if isinstance(first, structure.Vertex):
        found = access.with_ids(values.of_python([vertex.id for vertex in given]))
        if not (is_known := values.known(found)).all():
            raise InputError(f"the graph has no vertex {given[is_known.argmin()].id!r}")
        return found
    if isinstance(first, T | Direction):
        return objects.marked("token", pl.Series([field_name(x)[1:] for x in given]))
    if isinstance(first, Chain | P | structure.Element | structure.Property | structure.Path):
        what = "a traversal" if isinstance(first, Chain) else repr(first)
        raise unsupported(f"{what} in the place of a value")
    if isinstance(first, list | tuple):
        return lists(given)
    if isinstance(first, set | frozenset):
        return objects.marked("set", lists([sorted(some, key=repr) for some in given]))
    if isinstance(first, dict):
        lengths, keys = values.items(lists(given))
        held = values.items(lists([some.values() for some in given]))[1]
        return objects.marked("entries", values.lists(objects.marked("entry", keys, held), lengths))
    if isinstance(first, statics.BigDecimal):
        return values.of_python([number.value for number in given])
    return values.of_python(given)


def to_python(access: Access, column: Column, labels: Sequence[str]) -> list[Any]:
    """`labels` has the name of each bit of a path's labels."""

    if isinstance(column, pl.Series) and not column.dtype.is_nested():
        return column.to_list()
    every = np.full(len(column), None, object)
    for variant in objects.variants(column):
        rows = arrays.where(values.known(variant))
        found = _known_to_python(access, values.take(variant, rows), labels)
        every[rows] = np.fromiter(found, object, len(rows))
    return every.tolist()  # type: ignore[no-any-return]


def _known_to_python(access: Access, column: Any, labels: Sequence[str]) -> list[Any]:
    def convert(some: Column) -> list[Any]:
        return to_python(access, some, labels)

    name = objects.kind(column)
    if name in objects.ELEMENTS:
        distinct, places = arrays.numbered(elements.of(column).addresses)
        made = _elements(access, values.Elements(name, distinct.keys()))
        return list(map(made.__getitem__, places.tolist()))
    if not column.dtype.is_nested():
        return convert(column)
    if name == LIST:
        lengths, items = values.items(column)
        every = convert(items)
        return [every[a:b] for a, b in pairwise(arrays.starts_of(lengths).tolist())]
    fields = values.fields(column)
    if name == "entries":
        lengths, items = values.items(objects.part(column))
        sides = values.fields(items).values() if objects.variants(items) else (items, items)
        keys, held = (convert(values.lists(side, lengths)) for side in sides)
        return [
            dict(zip(map(HashableDict.of, x), y, strict=True))
            for x, y in zip(keys, held, strict=True)
        ]
    parts = [convert(field) for field in fields.values()]
    if name == MAP:
        keys = [TOKENS[x[1:]] if x[:1] == objects.TOKEN else x for x in fields]
        flags = [values.known(field).tolist() for field in fields.values()]
        rows = range(len(column))
        return [{x: y[n] for x, y, z in zip(keys, parts, flags, strict=True) if z[n]} for n in rows]

    def names(bits: int) -> set[str]:
        return {label for place, label in enumerate(labels) if bits >> place & 1}

    makers: dict[str, Any] = {
        "nil": lambda _: None,
        "token": TOKENS.get,
        "set": lambda items: set(map(HashableDict.of, items)),
        "entry": lambda key, value: {HashableDict.of(key): value},
        "trail": lambda stops, bits: structure.Path(list(map(names, bits)), stops),
        "property": lambda key, value: structure.Property(key, value, None),
        "vertex property": lambda key, value, of: structure.VertexProperty(
            (of.id, key), key, value, of
        ),
    }
    return list(map(makers[name], *parts))


def _elements(access: Access, asked: values.Elements) -> list[Any]:
    ids, labels = elements.ids(access, asked).to_list(), elements.labels(access, asked).to_list()
    if asked.kind == VERTEX:
        return list(map(structure.Vertex, ids, labels))
    sources, targets = (to_python(access, access.end(asked, x), ()) for x in ("source", "target"))
    return list(map(structure.Edge, ids, sources, labels, targets))
