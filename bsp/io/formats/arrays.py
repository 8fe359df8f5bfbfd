"""NumPy's .npy and .npz files as tables: records, rows of edges, an `edge_index`, or a matrix."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.io.formats import npy
from bsp.io.formats.npy import Stored
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import HEAD_ROWS, MATRIX_SETS, MOST_COLUMNS, Description, Head
from bsp.kernels.types import Array
from bsp.words import option

# What SciPy and the benchmarks for graph neural networks put before the names of a matrix's parts.
MATRIX_PREFIXES = ("", "adj_", "adj_matrix.")
FEATURES = ("x", "node_feat", "node_features", "y")
READINGS = {
    "npy-rows": "each row is an edge",
    "npy-columns": "each column is an edge",
    "npy-matrix": "it is an adjacency matrix",
}

Columns = dict[str, Array]


class Reading(NamedTuple):
    """How a file is a table."""

    size: int  # in rows; those of a dense matrix give any number of edges each
    columns: Callable[[int, int], Columns]  # from a start to a stop
    stated: Description = Description()
    is_named: bool = True


def _records(array: Stored, start: int, stop: int) -> Columns:
    rows = array.rows(start, stop)
    return {name: rows[name] for name in rows.dtype.names or ()}


def _cells(array: Stored, start: int, stop: int) -> Columns:
    rows = array.rows(start, stop)
    return {f"column_{n + 1}": x for n, x in enumerate([rows] if rows.ndim == 1 else rows.T)}


def _named(arrays: dict[str, Stored], start: int, stop: int) -> Columns:
    columns = {name: array.rows(start, stop) for name, array in arrays.items()}
    return {name: x[:, 0] if x.shape[1:] == (1,) else x for name, x in columns.items()}


def _numbered(arrays: dict[str, Stored], start: int, stop: int) -> Columns:
    return {"id": np.arange(start, stop)} | _named(arrays, start, stop)


def _indexed(ends: Stored, others: dict[str, Stored], start: int, stop: int) -> Columns:
    sources, targets = ends.rows(start, stop).T
    return {"source": sources, "target": targets} | _named(others, start, stop)


def _entries(rows: Array, columns: Array, values: Array) -> Columns:
    return {"row": rows, "column": columns} | ({} if values.dtype == bool else {"weight": values})


def _dense(matrix: Stored, start: int, stop: int) -> Columns:
    values = matrix.rows(start, stop)
    rows, columns = np.nonzero(values)
    return _entries(rows + start, columns, values[rows, columns])


def _sparse(parts: dict[str, Stored], form: str, start: int, stop: int) -> Columns:
    values = parts["data"].rows(start, stop)
    if form == "coo" and "coords" in parts:
        rows, columns = parts["coords"].transposed.rows(start, stop).T
        return _entries(rows, columns, values)
    if form == "coo":
        return _entries(parts["row"].rows(start, stop), parts["col"].rows(start, stop), values)
    runs, first, last = [], -1, 0  # the pointer before a chunk, by its number and its value
    for chunk in parts["indptr"].chunks():
        if (np.diff(chunk, prepend=last) < 0).any() or (first < 0 and chunk[0]):
            raise ValueError("indptr does not rise from 0")
        counts = np.diff(np.r_[last, chunk].clip(start, stop))
        runs.append(np.repeat(np.arange(first, first + len(chunk)), counts))
        first, last = first + len(chunk), int(chunk[-1])
    if last != parts["data"].shape[0]:
        raise ValueError("indptr does not end at the number of entries")
    outer, inner = np.concatenate(runs), parts["indices"].rows(start, stop)
    return _entries(outer, inner, values) if form == "csr" else _entries(inner, outer, values)


def _of_matrix(shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> Description:
    if len(shape) != 2 or dtype.kind not in "biuf":
        raise ValueError(f"a graph's matrix has two sides and real numbers, not {shape} of {dtype}")
    return Description(
        keys=(0, 1),
        sets=MATRIX_SETS if shape[0] != shape[1] else (),
        ids=(range(shape[0]), range(shape[1])),
    )


def _sparse_reading(path: Path, parts: dict[str, Stored]) -> Reading:
    form = parts["format"].item() if "format" in parts else "csr"
    form = form.decode() if isinstance(form, bytes) else form
    if form not in ("csr", "csc", "coo"):
        raise InputError(f"{path} is a {form} matrix, which bsp does not read. Save its .tocsr()")
    stated = _of_matrix(tuple(parts["shape"].rows(0, 3).tolist()), parts["data"].dtype)
    return Reading(parts["data"].shape[0], partial(_sparse, parts, form), stated)


def _edge_index_reading(
    path: Path, ends: Stored, others: dict[str, Stored], is_edges: bool
) -> Reading:
    """As PyG and OGB keep a graph. `ends` has a row for each edge."""
    counts = [others.pop(x) for x in ("num_nodes", "num_nodes_list") if x in others]
    if len(ends.shape) != 2 or ends.shape[1] != 2:
        raise InputError(f"{path}: an edge_index has the shape (2, edges), not {ends.shape[::-1]}")
    if counts and math.prod(counts[0].shape) != 1:
        raise InputError(f"{path} holds several graphs; save each in a file of its own")
    of_edges = {x: y for x, y in others.items() if x.startswith("edge") or "weight" in x}
    of_edges = _of_length(of_edges, ends.shape[0])
    lengths = [others[x].shape[0] for x in FEATURES if x in others and len(others[x].shape)]
    vertices = int(counts[0].item()) if counts else next(iter(lengths), None)
    if vertices == 1 and not counts:
        vertices = None  # a `y` that labels the whole graph
    if not is_edges:
        others = {x: y for x, y in others.items() if x not in of_edges}
        return _vertex_reading(path, others, vertices)
    if vertices != ends.shape[0]:
        of_edges = _of_length(others, ends.shape[0])
    if "weight" not in of_edges:
        of_edges = {"weight" if x == "edge_weight" else x: y for x, y in of_edges.items()}
    stated = Description(keys=(0, 1), ids=() if vertices is None else (range(vertices),) * 2)
    return Reading(ends.shape[0], partial(_indexed, ends, of_edges), stated)


def _of_length(arrays: dict[str, Stored], length: int | None) -> dict[str, Stored]:
    return {x: y for x, y in arrays.items() if y.shape[:1] == (length,) and not y.dtype.hasobject}


def _vertex_reading(path: Path, arrays: dict[str, Stored], vertices: int | None) -> Reading:
    if vertices is None:
        raise InputError(f"{path} holds edges, and neither `x` nor `num_nodes` for its vertices")
    columns = {"id_2" if x == "id" else x: y for x, y in _of_length(arrays, vertices).items()}
    return Reading(vertices, partial(_numbered, columns), Description(keys=(0,)))


def _array_reading(
    path: Path, name: str, array: Stored, options: ReadOptions, is_edges: bool
) -> Reading:
    array.rows(0, 0)  # refuses a pickle, whatever its shape
    if array.dtype.names and len(array.shape) == 1:
        return Reading(array.shape[0], partial(_records, array))
    if len(array.shape) not in (1, 2):
        raise InputError(f"{path}: an array of the shape {array.shape} is neither table nor matrix")
    chosen = options.format if options.format in READINGS else None
    if is_edges and len(array.shape) == 2 and not (chosen or options.columns or options.names):
        chosen = _evident_reading(path, name, array)
    if chosen == "npy-matrix":
        return Reading(array.shape[0], partial(_dense, array), _of_matrix(array.shape, array.dtype))
    array = array.transposed if chosen == "npy-columns" else array
    if math.prod(array.shape[1:]) > MOST_COLUMNS:
        raise InputError(f"{path}: over {MOST_COLUMNS:,} columns")
    return Reading(array.shape[0], partial(_cells, array), is_named=False)


def _evident_reading(path: Path, name: str, array: Stored) -> str:
    height, width = array.shape
    if height == 2 and "edge_index" in name:
        return "npy-columns"
    fit = {
        "npy-rows": width in (2, 3),
        "npy-columns": height == 2,
        "npy-matrix": height == width and array.dtype.kind in "biuf",
    }
    choices = [reading for reading, fits in fit.items() if fits] or list(READINGS)
    if len(choices) > 1:
        raise InputError(
            f"{path}: cannot tell how an array of the shape {array.shape} is a graph. Say "
            + ", or ".join(
                f"{option('format', choice)} if {READINGS[choice]}" for choice in choices
            )
        )
    return choices[0]


def _reading(path: Path, options: ReadOptions, is_edges: bool) -> Reading:
    arrays = npy.arrays(path)
    if len(arrays) == 1:
        return _array_reading(path, *arrays.popitem(), options, is_edges)
    if options.format in READINGS:
        count = len(arrays)
        raise InputError(
            f"{option('format', options.format)} is for one array, and {path} has {count}"
        )
    for prefix in MATRIX_PREFIXES:
        if {f"{prefix}data", f"{prefix}shape"} <= arrays.keys():
            parts = {x.removeprefix(prefix): y for x, y in arrays.items() if x.startswith(prefix)}
            matrix = _sparse_reading(path, parts)
            if prefix and not is_edges:
                others = {x: y for x, y in arrays.items() if x.startswith(("label", "node"))}
                return _vertex_reading(path, others, len(matrix.stated.ids[0]))
            return matrix
    if "edge_index" in arrays:
        return _edge_index_reading(path, arrays.pop("edge_index").transposed, arrays, is_edges)
    if "edges" in arrays and arrays["edges"].shape[1:] == (2,):
        return _edge_index_reading(path, arrays.pop("edges"), arrays, is_edges)
    if len(lengths := {array.shape[:1] for array in arrays.values()}) != 1 or lengths == {()}:
        listed = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise InputError(
            f"{path} holds neither a sparse matrix, an edge_index, nor columns of one length, "
            f"but {listed[:300] or 'no array'}"
        )
    return Reading(lengths.pop()[0], partial(_named, arrays))


def _rows(reading: Reading, start: int, stop: int) -> pl.LazyFrame:
    return pl.LazyFrame([npy.column(*x) for x in reading.columns(start, stop).items()])


def describe(path: Path, options: ReadOptions, is_edges: bool) -> Head:
    reading = _reading(path, options, is_edges)
    first = _rows(reading, 0, min(HEAD_ROWS, reading.size)).head(HEAD_ROWS).collect()
    return Head(first, reading.size, reading.stated, reading.is_named, partial(_rows, reading))
