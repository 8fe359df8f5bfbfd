"""What `bellman_ford` and `landmarks` share, on a fixed graph and on a stream."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from bsp.algorithms._negative import SignedPaths, safe_lengths
from bsp.engine.primitives.delta_stepping import DeltaStepping
from bsp.engine.primitives.dynamic_paths import DynamicPaths, Start
from bsp.engine.weights import edge_lengths
from bsp.errors import InputError
from bsp.graph.data import Direction, GraphData
from bsp.graph.dynamic import DynamicGraph
from bsp.graph.select import Vertices
from bsp.kernels.types import Floats


def searches_along(
    graph: GraphData, direction: Direction, weight: str | None, before: Any, signed: bool = False
) -> Any:
    """Collective. A `DeltaStepping`. A stream's outlives `prepare`, and is passed as `before`."""
    if isinstance(graph, DynamicGraph):
        return before if graph.version else DynamicPaths(graph, direction, None if weight else 1.0)
    if not weight:
        return DeltaStepping(graph.view(direction), graph.keys)
    lengths = edge_lengths(graph, weight, direction, signed)
    if lengths.extremes[0] < 0:
        graph, lengths = graph.whole, edge_lengths(graph.whole, weight, direction, signed)
        return SignedPaths(graph, *safe_lengths(graph, weight, lengths))
    paths = DeltaStepping(graph.view(direction), graph.keys, lengths.values)
    paths.extremes, paths._is_symmetric = lengths.extremes.tolist(), not graph.schema.directed
    return paths


def distances_of(paths: DeltaStepping) -> list[Floats]:
    """Collective. Each search's, in the weights' own terms."""
    paths.finish()
    found = [search.distances for search in paths.searches.values()]
    if isinstance(paths, SignedPaths):
        return [x / paths.unit for x in found]
    return [x * paths.scale for x in found] if isinstance(paths, DynamicPaths) else found


def stream_ids(graph: GraphData, given: Vertices) -> pl.Series:
    """The ids that were named, which need not have come yet."""
    items = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    texts = pl.Series([str(item) for item in items], dtype=pl.String)
    if texts.is_empty():
        raise InputError("name at least one vertex")
    ids = texts if graph.ids.names is not None else texts.cast(pl.Int64, strict=False)
    if ids.has_nulls():
        raise InputError(f"this store's ids are integers, unlike {texts[ids.arg_sort()[0]]!r}")
    return ids.unique().sort()


def start_at(graph: GraphData, ids: pl.Series) -> Start:
    """Collective."""
    keys, is_key = graph.ids.to_keys(ids)
    return lambda vertices: np.where(np.isin(graph.keys[vertices], keys[is_key]), 0, np.inf)
