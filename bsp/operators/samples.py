"""Mini-batches for graph neural networks. Every function is collective.

Source: Hamilton, Ying and Leskovec, "Inductive representation learning on large graphs" (2017).
"""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from bsp.engine.primitives.sampling import Sampler
from bsp.errors import InputError, require
from bsp.graph.data import GraphData
from bsp.graph.select import Vertices, as_list
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.ids import MISSING, salt_for
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.exchange.shuffle import gathered
from bsp.tables.columns import Column

ALL = 2**32 - 1  # no vertex has more edges


@dataclass(frozen=True, eq=False)
class Sample:
    """A mini-batch from `graph.sample_neighbors`. Its fields have PyG's names and meanings.

    Attributes:
        n_id: The ids of the vertices: the seeds as given, and then the others as they were reached.
        edge_index: Two rows of positions in `n_id`, as int64. An edge leads from the neighbour in
            the first row to the vertex that drew it in the second. The edges come hop by hop.
        num_sampled_nodes: The number of seeds, and then of the new vertices in each hop.
        num_sampled_edges: The number of edges in each hop.
        batch_size: The number of seeds.
        x: A row of float32 for each vertex, with its `features`. A null is NaN.
        y: Each vertex's `label`. Numbers are floats if the column has a null, which is NaN.

    Example:
        >>> batch = bsp.from_edges([(2, 1), (3, 1), (4, 3)]).sample_neighbors([1], [-1, -1])
        >>> batch.num_sampled_nodes, batch.num_sampled_edges
        ([1, 2, 1], [2, 1])
        >>> batch.n_id[batch.edge_index].T.tolist()
        [[2, 1], [3, 1], [4, 3]]
    """

    n_id: Array
    edge_index: Array
    num_sampled_nodes: list[int]
    num_sampled_edges: list[int]
    batch_size: int
    x: Array | None = None
    y: Array | None = None


def sample(
    graph: GraphData,
    seeds: Vertices,
    fanouts: Iterable[int],
    seed: int,
    features: list[Column],
    label: Column | None,
) -> Sample:
    with graph.comm.together():
        ids, hops = _ids(seeds), list(fanouts) if isinstance(fanouts, Iterable) else [None]
        are_counts = all(isinstance(x, Integral) and int(x) >= -1 for x in hops)
        require(are_counts, "fanouts", "a list of whole numbers from -1 up", fanouts)
        require(isinstance(seed, Integral), "seed", "a whole number", seed)
    if any(x != (hops, features, label) for x in graph.comm.gather((hops, features, label))):
        raise InputError("every rank must give the same fanouts, features and label")
    sampler = graph.indexed("sampler", lambda: Sampler(graph, "in"))
    names = sampler.names_of(_keys(graph, ids))
    hops = [ALL if x < 0 else min(int(x), ALL) for x in hops]
    numbering = sampler.numbering(len(names), hops)
    numbering.add(names)
    nodes, edges, salt = [len(names)], [], salt_for(seed, 0)
    for most in hops:
        known = len(numbering)
        far, counts = sampler.neighbors(numbering.keys()[known - nodes[-1] :], most, salt)
        edges.append((numbering.add(far), np.arange(known - nodes[-1], known).repeat(counts)))
        nodes.append(len(numbering) - known)
    sources = [far for far, _ in edges]
    edge_index = np.empty((2, sum(map(len, sources))), np.int64)
    for ends, at in zip(edges, parallel.slices_of(sources), strict=True):
        edge_index[0, at], edge_index[1, at] = ends
    keys = sampler.keys_of(numbering.keys())
    n_id = graph.ids.to_ids(pl.Series(keys)).to_numpy(writable=True)
    values = _values(graph, keys, features, label) if features or label is not None else ()
    return Sample(n_id, edge_index, nodes, [*map(len, sources)], len(names), *values)


def _ids(seeds: Vertices) -> pl.Series:
    """Not collective."""
    if hasattr(seeds, "__array__") and not isinstance(seeds, pl.Series):  # such as a tensor
        array = np.atleast_1d(np.asarray(seeds))
        require(array.ndim == 1, "seeds", "a list of ids", f"an array of shape {array.shape}")
        seeds = array.tolist() if array.dtype.hasobject else pl.Series(array)
    ids = seeds if isinstance(seeds, pl.Series) else pl.Series(as_list(seeds), strict=False)
    if ids.dtype in (pl.Boolean, pl.Binary) or ids.dtype.is_nested():
        raise InputError(f"seeds must be ids, not {ids.dtype}")
    return ids if len(ids) else ids.cast(pl.String)


def _keys(graph: GraphData, ids: pl.Series) -> Keys:
    keys, is_key = graph.ids.to_keys(ids)
    route = graph.route(keys)
    is_known = is_key & route.reply(graph.local_numbers(route.send(keys)) != MISSING)
    with graph.comm.together():
        if not is_known.all():
            raise InputError(f"no vertex has the id {ids[int(is_known.argmin())]!r}")
        if not arrays.run_starts(np.sort(keys)).all():
            twice = ids.filter(pl.Series(keys).is_duplicated())[0]
            raise InputError(f"seeds must be distinct, but {twice!r} comes twice")
    return keys


def _values(
    graph: GraphData, keys: Keys, features: list[Column], label: Column | None
) -> tuple[Array | None, Array | None]:
    route, x, y = graph.route(keys), None, None
    own = graph.local_numbers(route.send(keys))
    if features:
        x = _rows(graph.cached(("features", *features), lambda: _matrix(graph, features)), own)
        if graph.comm.size > 1:
            rows = route.reply(x.view(f"V{4 * x.shape[1]}").ravel())
            x = rows.view(np.float32).reshape(-1, x.shape[1])
    if label is not None:
        labels = gathered(graph.cached(("labels", label), lambda: _labels(graph, label)), own)
        y = route.reply_table(labels.to_frame()).to_series().to_numpy(writable=True)
    return x, y


def _rows(matrix: Array, rows: Locals) -> Array:
    """Not collective."""
    out = np.empty((len(rows), width := matrix.shape[1]), matrix.dtype)
    pieces = threads.cut(len(rows), 1 + width / 16)
    threads.each(lambda at: matrix.take(rows[at], 0, out[at], "clip"), pieces)
    return out


def _labels(graph: GraphData, label: Column) -> pl.Series:
    """Of a type that NumPy keeps, whether or not a batch has a null."""
    column = graph.vertex_column(label)
    is_whole = column.dtype.is_integer() or column.dtype == pl.Boolean
    return (
        column.cast(pl.Float64) if graph.comm.total(column.has_nulls()) and is_whole else column
    ).rechunk()


def _matrix(graph: GraphData, features: list[Column]) -> Array:
    blocks = [_numbers(graph, graph.vertex_column(name)) for name in features]
    return np.ascontiguousarray(blocks[0] if len(blocks) == 1 else np.hstack(blocks))


def _numbers(graph: GraphData, column: pl.Series) -> Array:
    """A row of float32 for each own vertex."""
    name = column.name
    shape: list[int] = []
    if isinstance(column.dtype, pl.List):
        least, most = graph.comm.bounds([column.list.len().drop_nulls()])
        if not 0 < least == most:
            raise InputError(f"the feature {name!r} has lists of {least} to {most} numbers")
        column = column.list.to_array(most)
    dtype: Any = column.dtype
    while isinstance(dtype, pl.Array):
        dtype, shape = dtype.inner, [*shape, dtype.size]
    if not (dtype.is_numeric() or dtype == pl.Boolean):
        raise InputError(f"the feature {name!r} holds {dtype}, not numbers")
    numbers = column.cast(pl.Array(pl.Float32, tuple(shape)) if shape else pl.Float32).to_numpy()
    numbers = numbers.reshape(len(column), int(np.prod(shape)))
    if shape and column.has_nulls():
        numbers = np.where(column.is_null().to_numpy()[:, None], np.float32("nan"), numbers)
    return numbers
