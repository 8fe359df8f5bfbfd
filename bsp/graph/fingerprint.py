"""A digest of a graph that is the same on any ranks, and for any order of its rows.

Checkpoints store it, so it rests on no library's hash.
"""

import hashlib
import zlib
from collections.abc import Callable

import numpy as np
import polars as pl

from bsp.graph.data import ORIGIN, GraphData
from bsp.kernels import threads
from bsp.kernels.primitives import ids
from bsp.kernels.types import Array

FINGERPRINT = "fingerprint"  # its name in the graph's cache
CHUNK_ROWS = 1 << 16


def fingerprint(graph: GraphData) -> str:
    """Collective."""
    return graph.cached(FINGERPRINT, lambda: _fingerprint(graph))


def _fingerprint(graph: GraphData) -> str:
    graph = graph.partial
    comm, view, slot_keys = graph.comm, graph.stored, graph.slot_keys()
    vertex_columns = [pl.Series(graph.keys), *graph.vertex_properties]
    if graph.ids.names is not None:
        vertex_columns.append(graph.vertex_column("id"))
    edge_columns = [column for column in graph.edge_properties if column.name != ORIGIN]

    def of_edges(rows: slice) -> list[pl.Series]:
        ends = view.at_ends(slot_keys, rows)
        return [*map(pl.Series, ends), *(column[rows] for column in edge_columns)]

    vertices = _summed(lambda rows: [column[rows] for column in vertex_columns], len(graph.keys))
    edges = _summed(of_edges, len(view.targets))
    totals = [sum(every) % 2**64 for every in zip(*comm.gather((vertices, edges)), strict=True)]
    names = graph.vertex_properties.columns, [column.name for column in edge_columns]
    schema = graph.schema.directed, graph.schema.weight, graph.ids.describe(), names
    return hashlib.sha256(repr((totals, graph.num_edges, schema)).encode()).hexdigest()[:32]


def _summed(columns_of: Callable[[slice], list[pl.Series]], rows: int) -> int:
    chunks = [slice(start, start + CHUNK_ROWS) for start in range(0, rows, CHUNK_ROWS)]
    return sum(threads.each(lambda chunk: _total(columns_of(chunk)), chunks))


def _total(columns: list[pl.Series]) -> int:
    hashes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        hashes = ids.hashed(hashes ^ _words(column), 0).view(np.int64)
        if column.has_nulls():
            hashes ^= column.is_null().to_numpy()
    return int(hashes.view(np.uint64).sum())


def _words(column: pl.Series) -> Array:
    if column.dtype.is_float():
        return column.cast(pl.Float64).fill_null(0).to_numpy().view(np.int64)
    if column.dtype.is_integer() and column.dtype != pl.Int128:
        return column.fill_null(0).to_numpy().astype(np.int64, copy=False)
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        return np.array([zlib.crc32(repr(value).encode()) for value in column.to_list()], np.int64)
    texts = (
        column if column.dtype == pl.String else column.to_physical().cast(pl.String)
    ).fill_null("")
    joined = np.frombuffer(texts.str.join("").item().encode(), np.uint8)
    return ids.hashed_runs(joined, texts.str.len_bytes().to_numpy())
