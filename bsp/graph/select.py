"""Finding the vertices that a user names."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph.data import GraphData
from bsp.kernels.primitives import arrays
from bsp.kernels.types import Locals
from bsp.tables import columns

Vertices = int | str | Iterable[int | str]


def select(graph: GraphData, wanted: Vertices) -> Locals:
    """Collective. This rank's vertices among those named, each by its id or as `column=value`."""
    items = wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    texts = [str(item) for item in items]
    if not texts:
        raise InputError("name at least one vertex")
    keys, valid = graph.ids.to_keys(pl.Series(texts))
    if len(texts) == 1:  # a scan is quicker than the index that `isin` builds
        found = [arrays.where(graph.keys == keys[0])] if valid[0] else []
    else:
        mine = keys[valid & (graph.owners(keys) == graph.comm.rank)]
        found = [arrays.where(np.isin(graph.keys, mine))]
    here = graph.keys[found[0]] if found else graph.keys[:0]
    known = graph.comm.totals(valid & np.isin(keys, here))
    found += [_by_property(graph, text) for text, n in zip(texts, known, strict=True) if not n]
    return np.unique(np.concatenate(found))


def only_id(graph: GraphData, wanted: int | str) -> int | str:
    """Collective. The id of the one vertex that is named."""
    keys = graph.keys[select(graph, wanted)]
    if (count := graph.comm.total(len(keys))) > 1:
        raise InputError(f"{wanted} names {count:,} vertices, where one is needed")
    return graph.ids.id_of(graph.comm.bounds([keys])[0])


def _by_property(graph: GraphData, text: str) -> Locals:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        hint = ". To go by a property, write column=value" if graph.vertex_properties.width else ""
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
