"""Finding the vertices that a user names."""

import re
from bisect import bisect_left
from collections.abc import Iterable

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph.data import GraphData
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.ids import MISSING
from bsp.kernels.types import Locals
from bsp.partition.exchange.dictionary import Dictionary
from bsp.tables import columns
from bsp.tables.ids import INTEGER

Vertices = int | str | Iterable[int | str]


def as_list(wanted: Vertices) -> list[int | str]:
    if isinstance(wanted, Iterable) and not isinstance(wanted, str):
        return list(wanted)
    return [wanted]


def select(graph: GraphData, wanted: Vertices) -> Locals:
    """Collective. This rank's vertices among those named, each by its id or as `column=value`."""
    texts = [str(item) for item in as_list(wanted)]
    if not texts:
        raise InputError("name at least one vertex")
    keys, valid = graph.ids.to_keys(pl.Series(texts))
    if len(texts) == 1:  # a scan is quicker than the index that `isin` builds
        is_it = parallel.elementwise(lambda some: some == keys[0], graph.keys)
        found = [arrays.where(is_it)] if valid[0] else []
    else:
        mine = keys[valid & (graph.owners(keys) == graph.comm.rank)]
        found = [arrays.where(np.isin(graph.keys, mine))]
    here = graph.keys[found[0]] if found else graph.keys[:0]
    known = graph.comm.totals(valid & np.isin(keys, here))
    found += [_by_property(graph, text) for text, n in zip(texts, known, strict=True) if not n]
    return np.unique(np.concatenate(found))


def keys_of(graph: GraphData, wanted: int | str, most: int) -> list[int]:
    """Collective. The sorted keys of the few vertices that one id or `column=value` names.

    An id takes no pass over the vertices, once they are indexed.
    """
    if (key := _key_of(graph, wanted)) is not None:
        return [key]
    keys = graph.keys[select(graph, wanted)]
    if (count := graph.comm.total(len(keys))) > most:
        needed = "one is" if most == 1 else f"at most {most:,} are"
        raise InputError(f"{wanted} names {count:,} vertices, where {needed} needed")
    return sorted(graph.comm.gather_items(keys.tolist()))


def only_key(graph: GraphData, wanted: int | str) -> int:
    """Collective. The key of the one vertex that is named."""
    return keys_of(graph, wanted, 1)[0]


def only_id(graph: GraphData, wanted: int | str) -> int | str:
    """Collective. The same as an id."""
    return graph.ids.id_of(only_key(graph, wanted))


def _key_of(graph: GraphData, wanted: object) -> int | None:
    """Collective. The key of the vertex whose id prints like this, if one is quickly found."""
    comm, names, text = graph.comm, graph.ids.names, str(wanted)
    if names is None and len(text) < 21 and re.fullmatch(INTEGER, text):
        key = int(text) - graph.ids.unsigned * 2**63
    elif type(names) is Dictionary:
        place = bisect_left(names.shard, text)
        is_here = place < len(names.shard) and names.shard[place] == text
        key = comm.total(names.starts[comm.rank] + place + 1 if is_here else 0) - 1
    else:
        return None
    is_own = -(2**63) <= key < 2**63 and graph.local_numbers(np.array([key]))[0] != MISSING
    return key if comm.total(is_own) else None


def _hint(graph: GraphData, text: str) -> str:
    """Collective. How to name a vertex by a property, with the first column that has this text."""
    if not (properties := columns.visible(graph.vertex_properties)).width:
        return ""
    has_it = [x.dtype == pl.String and (columns.nameless(x) == text).any() for x in properties]
    found = np.flatnonzero(graph.comm.totals(np.array(has_it)))
    example = f"{properties.columns[found[0]]}={text}" if len(found) else "column=value"
    return f". To go by a property, write {example}"


def _by_property(graph: GraphData, text: str) -> Locals:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        hint = _hint(graph, text)
        if graph.ids.names is not None:
            hint = f"; ids are strings such as {graph.ids.id_of(0)!r}{hint}"
        raise InputError(f"no vertex has the id {text!r}{hint}")
    column = graph.vertex_column(columns.split_type(name)[0])
    if not column.dtype.is_numeric():
        column = column.cast(pl.String)
    matches = column == pl.Series([value]).cast(column.dtype, strict=False)
    vertices = arrays.where(matches.fill_null(False).to_numpy())
    if not graph.comm.total(len(vertices)):
        raise InputError(f"no vertex has {column.name} = {value!r}")
    return vertices
