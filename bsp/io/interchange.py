"""Graphs to and from NetworkX, SciPy and NumPy, each of which is imported only when used."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph import frames, weights
from bsp.graph.data import GraphData, Weight
from bsp.io.assembly import sets
from bsp.io.schema.layout import MATRIX_SETS
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.types import Array
from bsp.partition.exchange.shuffle import gathered
from bsp.partition.runtime import memory
from bsp.tables.columns import unused

NETWORKX_BYTES = 100  # for a vertex or an edge, at the least
MOST_DENSE_VERTICES = 50_000  # 20 GB of doubles


@memory.making_objects()
def to_networkx(graph: GraphData) -> Any:
    """Collective. Nulls are left out of the attributes."""
    import networkx

    def attributes(table: pl.DataFrame) -> Iterable[dict[str, Any]]:
        rows = table.iter_rows(named=True)
        if any(column.has_nulls() for column in table):
            return ({name: x for name, x in row.items() if x is not None} for row in rows)
        return rows

    def elements(table: pl.DataFrame, *keys: str) -> Iterable[tuple[Any, ...]]:
        others = attributes(table.drop(keys)) if table.width > len(keys) else itertools.repeat({})
        return zip(*(table[key].to_list() for key in keys), others, strict=False)

    vertices, edges = (
        frame.gathered("a NetworkX graph", NETWORKX_BYTES)
        for frame in (frames.vertices(graph), frames.edges(graph))
    )
    kind = "Multi" * bool(graph.view().repeats[0]) + "Di" * graph.schema.directed + "Graph"
    result = getattr(networkx, kind)()
    result.graph.update(*attributes(graph.head))
    result.add_nodes_from(elements(vertices, "id"))
    if not result.is_multigraph():
        result.add_edges_from(elements(edges, "source", "target"))
        return result
    for source, target, values in elements(edges, "source", "target"):  # its own loop is slower
        result.get_edge_data(source, target, result.add_edge(source, target)).update(values)
    return result


@memory.making_objects()
def networkx_tables(network: Any) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The edges, the vertices and the graph's own attributes. Not collective."""
    if not hasattr(network, "is_multigraph"):
        raise InputError(f"from_networkx takes a NetworkX graph, not {type(network).__name__}")
    edges, nodes = list(network.edges(data=True)), list(network.nodes(data=True))
    # By a table, since 1 and 1.0 are one node, and either may stand in an edge.
    name = int if all(isinstance(node, int | np.integer) for node in network) else str
    ids = {node: name(node) for node in network}
    ends = {"source": [ids[x[0]] for x in edges], "target": [ids[x[1]] for x in edges]}
    return (
        attribute_table(ends, [edge[2] for edge in edges]),
        attribute_table({"id": list(ids.values())}, [values for _, values in nodes]),
        attribute_table({}, [network.graph]),
    )


def attribute_table(keys: dict[str, Any], rows: list[dict[Any, Any]]) -> pl.DataFrame:
    """The key columns, then one for each attribute that any row has. Not collective.

    Values that fit no one type, such as sets or shapes, become their text.
    """
    columns = {x: y if isinstance(y, pl.Series) else typed_column(y) for x, y in keys.items()}
    for key in dict.fromkeys(key for row in rows for key in row):
        values = [row.get(key) for row in rows]
        try:
            column = typed_column(values)
        except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            column = pl.Series(dtype=pl.Object)
        if column.dtype == pl.Object:
            column = pl.Series([x if x is None else str(x) for x in values], dtype=pl.String)
        columns[unused(str(key), columns)] = (
            column.cast(pl.String) if column.dtype == pl.Null else column
        )
    return pl.DataFrame(columns)


def typed_column(values: Any) -> pl.Series:
    """Python's values in one type. Among text numbers become text, and nothing becomes null."""
    types = set(map(type, values)) - {type(None)}
    if types == {int}:
        column = pl.Series(values, dtype=pl.Int128)
        narrow = column.cast(pl.Int64, strict=False)
        return column if narrow.null_count() > column.null_count() else narrow
    column = pl.Series(values, strict=len(types) == 1 and not types & {list, tuple, dict})
    if len(types) > 1 and column.null_count() > sum(value is None for value in values):
        raise TypeError(f"a column mixes {' and '.join(sorted(x.__name__ for x in types))}")
    return column


def _entries(graph: GraphData, weight: Weight) -> tuple[Array, Array, Array]:
    """Collective. The values, rows and columns of the whole adjacency matrix."""
    memory.require_everywhere(graph.comm, 24 * len(graph.stored.targets), "a matrix")
    view, name = graph.stored, weights.choose(graph, weight, guess=True)
    values = weights.checked(graph, name, signed=True) if name else np.ones(len(view.targets), int)
    places = view.plan.extended(frames.vertices(graph).positions())
    ends = arrays.take(places, view.sources()), arrays.take(places, view.targets)
    values = values.astype(np.promote_types(values.dtype, np.int64), copy=False)
    values, rows, columns = map(
        np.concatenate, zip(*graph.comm.gather_large((values, *ends)), strict=True)
    )
    if graph.schema.directed:
        return values, rows, columns
    twice = rows != columns
    return np.r_[values, values[twice]], np.r_[rows, columns[twice]], np.r_[columns, rows[twice]]


def to_scipy(graph: GraphData, weight: Weight) -> Any:
    """Collective."""
    import scipy.sparse

    values, *ends = _entries(graph, weight)
    return scipy.sparse.csr_array((values, ends), shape=(graph.num_vertices,) * 2)


def to_numpy(graph: GraphData, weight: Weight) -> Array:
    """Collective."""
    if graph.num_vertices > MOST_DENSE_VERTICES:
        raise InputError(
            f"a dense matrix takes up to {MOST_DENSE_VERTICES:,} vertices, not "
            f"{graph.num_vertices:,}; use to_scipy"
        )
    memory.require(graph.comm, 8 * graph.num_vertices**2, "a dense matrix", "use to_scipy")
    values, rows, columns = _entries(graph, weight)
    matrix = np.zeros((graph.num_vertices,) * 2, values.dtype)
    np.add.at(matrix, (rows, columns), values)
    return matrix


def matrix_tables(matrix: Any, ids: Any, directed: bool) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The edges and the vertices of a sparse or dense matrix. Not collective."""
    is_sparse = hasattr(matrix, "tocoo")
    matrix = matrix.tocsr() if is_sparse else np.asarray(matrix)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"a graph's matrix has two sides and real numbers, not {matrix.shape} of {matrix.dtype}"
        )
    rows, columns, values = _stored_entries(matrix)
    is_pair = isinstance(ids, tuple) and len(ids) == 2 and not np.isscalar(ids[0])
    if is_pair or matrix.shape[0] != matrix.shape[1]:
        if not is_pair and (ids is not None or (not is_sparse and min(matrix.shape) in (2, 3))):
            raise InputError(
                f"the matrix is {matrix.shape}. If its rows and columns are two sets of vertices, "
                "give ids=(row_ids, column_ids). For rows of edges use bsp.from_edges"
            )
        sides = zip(ids or (None, None), matrix.shape, MATRIX_SETS, strict=True)
        ends = [sets.prefixed(_ids(given, count), name) for given, count, name in sides]
        vertices = pl.concat(
            end.to_frame().with_columns(label=pl.lit(name))
            for end, name in zip(ends, MATRIX_SETS, strict=True)
        )
    else:
        ends = [_ids(ids, matrix.shape[0])] * 2
        vertices = ends[0].to_frame()
        if not directed:
            if (matrix != matrix.T).sum():
                raise InputError("the matrix is not symmetric, so the graph is directed")
            is_upper = parallel.elementwise(np.less_equal, rows, columns)
            rows, columns, values = (arrays.compress(x, is_upper) for x in (rows, columns, values))
    places = (parallel.generated(x.__getitem__, len(x), np.uint32) for x in (rows, columns))
    edges = dict(zip(("source", "target"), map(gathered, ends, places), strict=True))
    return pl.DataFrame(edges | ({} if values.dtype == bool else {"weight": values})), vertices


def _stored_entries(matrix: Any) -> list[Array]:
    """The rows, the columns and the values of an array's entries that are not 0, or of a CSR's."""

    def nonzero(part: slice) -> tuple[Array, Array, Array]:
        rows, columns = np.nonzero(matrix[part])
        return rows + part.start, columns, matrix[part][rows, columns]

    def rows_of(part: slice) -> Array:
        return np.arange(part.start, part.stop).repeat(np.diff(starts[part.start : part.stop + 1]))

    if isinstance(matrix, np.ndarray):
        parts = threads.each(nonzero, threads.cut(len(matrix), matrix.shape[1]))
        return [parallel.concatenate(some) for some in zip(*parts, strict=True)]
    rows = parallel.joined(rows_of, threads.cut_rows(starts := matrix.indptr))
    values = matrix.data[: len(rows)]
    return [rows, matrix.indices[: len(rows)], parallel.elementwise(np.copy, values)]


def _ids(given: Any, count: int) -> pl.Series:
    if given is None:
        ids = pl.int_range(count, eager=True)
    else:
        is_column = isinstance(given, pl.Series | np.ndarray)
        ids = pl.Series(given) if is_column else typed_column(list(given))
    if len(ids) != count:
        raise InputError(f"{len(ids):,} ids for a side of {count:,} in the matrix")
    return ids.alias("id")
