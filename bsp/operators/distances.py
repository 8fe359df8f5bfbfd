"""The distances among a few vertices."""

import numpy as np
import polars as pl

from bsp import algorithms
from bsp.errors import InputError
from bsp.graph.data import GraphData, Held, Weight
from bsp.graph.select import Vertices, as_list, keys_of
from bsp.tables.columns import Column, nameless, unused

MOST_VERTICES = 1000
SEARCHED_AT_ONCE = 1 << 22  # sources times vertices, which bounds the memory


def matrix(graph: GraphData, vertices: Vertices, weight: Weight, label: Column) -> pl.DataFrame:
    """Collective. The labels, and a column for each vertex with the distances to it."""
    named: dict[int, None] = {}
    for item in as_list(vertices):
        named |= dict.fromkeys(keys_of(graph, item, MOST_VERTICES))
        if len(named) > MOST_VERTICES:
            raise InputError(f"a distance matrix takes at most {MOST_VERTICES:,} vertices")
    if not named:
        raise InputError("name at least one vertex")
    keys = np.array(list(named), np.int64)
    ids, rows = graph.ids.to_ids(pl.Series("id", keys)), []
    column = graph.vertex_column(label)
    labels = graph.rows_of(ids, nameless(column).to_frame())[0].to_series()
    names = [str(x) for x in labels]
    if labels.has_nulls() or len(set(names)) < len(names):
        raise InputError(f"{column.name!r} cannot label these vertices: it repeats or is missing")
    step = max(SEARCHED_AT_ONCE // graph.num_vertices, 1)
    for start in range(0, len(ids), step):
        sources = ids[start : start + step].to_list()
        found = algorithms.landmarks(Held(graph), source=sources, weight=weight).frame
        rows += graph.fetch(keys, *(found.fields[f"from_{x}"].read().to_numpy() for x in sources))
    first = labels.alias(unused(column.name, names))
    return pl.DataFrame([first, *map(pl.Series, names, np.array(rows).T)])
