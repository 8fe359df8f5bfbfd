"""Graphs to and from NetworkX, SciPy and NumPy, each of which is imported only when used."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph import frames, weights
from bsp.graph.data import GraphData, Weight
from bsp.kernels import arrays
from bsp.kernels.types import Array
from bsp.partition import memory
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
    if odd := [node for node in network if not isinstance(node, int | str | np.integer)]:
        raise InputError(
            f"the node {odd[0]!r} is neither an integer nor a string. Use "
            "networkx.convert_node_labels_to_integers(graph, label_attribute='name')"
        )
    edges, nodes = list(network.edges(data=True)), list(network.nodes(data=True))
    name = str if any(isinstance(node, str) for node in network) else int
    ends = {"source": [name(x[0]) for x in edges], "target": [name(x[1]) for x in edges]}
    return (
        attribute_table(ends, [edge[2] for edge in edges]),
        attribute_table({"id": [name(node) for node, _ in nodes]}, [values for _, values in nodes]),
        attribute_table({}, [network.graph]),
    )


def attribute_table(keys: dict[str, Any], rows: list[dict[Any, Any]]) -> pl.DataFrame:
    """The key columns, then one for each attribute that any row has. Not collective."""
    columns = {x: y if isinstance(y, pl.Series) else typed_column(y) for x, y in keys.items()}
    for key in dict.fromkeys(key for row in rows for key in row):
        try:
            column = typed_column([row.get(key) for row in rows])
        except (TypeError, ValueError, pl.exceptions.PolarsError):
            column = pl.Series(dtype=pl.Object)
        if column.dtype == pl.Object:
            raise InputError(f"the attribute {key!r} holds objects that fit no one type of column")
        columns[unused(str(key), columns)] = (
            column.cast(pl.String) if column.dtype == pl.Null else column
        )
    return pl.DataFrame(columns)


def typed_column(values: Any) -> pl.Series:
    """Python's values in one type. Among text numbers become text, and nothing becomes null."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {int}:
        column = pl.Series(values, dtype=pl.Int128)
        narrow = column.cast(pl.Int64, strict=False)
        return column if narrow.null_count() > column.null_count() else narrow
    column = pl.Series(values, strict=len(kinds) == 1 and not kinds & {list, tuple, dict})
    if len(kinds) > 1 and column.null_count() > sum(value is None for value in values):
        raise TypeError(f"a column mixes {' and '.join(sorted(x.__name__ for x in kinds))}")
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
    """The edges and the vertices of a sparse or dense adjacency matrix. Not collective."""
    is_sparse = hasattr(matrix, "tocoo")
    matrix = matrix.tocsr() if is_sparse else np.asarray(matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"an adjacency matrix is square and holds real numbers; this is {matrix.shape} of "
            f"{matrix.dtype}. For rows of edges use bsp.from_edges"
        )
    if not directed and (matrix != matrix.T).sum():
        raise InputError("the matrix is not symmetric, so the graph is directed")
    if is_sparse:
        entries = matrix.tocoo()
        rows, columns, values = entries.row, entries.col, entries.data
    else:
        rows, columns = np.nonzero(matrix)
        values = matrix[rows, columns]
    if ids is None or isinstance(ids, pl.Series):
        ids = pl.int_range(matrix.shape[0], eager=True) if ids is None else ids
    else:
        ids = pl.Series(ids) if isinstance(ids, np.ndarray) else typed_column(list(ids))
    if len(ids) != matrix.shape[0]:
        raise InputError(f"{len(ids):,} ids for a matrix of {matrix.shape[0]:,} rows")
    edges = {"source": ids.gather(rows), "target": ids.gather(columns)}
    table = pl.DataFrame(edges | ({} if values.dtype == bool else {"weight": values}))
    return table if directed else table.filter(rows <= columns), ids.to_frame("id")
