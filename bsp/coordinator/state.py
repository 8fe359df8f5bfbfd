"""One rank's part of a program's state: a file of arrays, and its way back to any ranks."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bsp.engine.state import State
from bsp.errors import InputError
from bsp.graph.data import GraphData
from bsp.kernels.primitives import arrays
from bsp.kernels.types import Array, Keys
from bsp.partition.exchange.shuffle import shuffle
from bsp.storage import parts


def write(path: Path, keys: Keys, state: State) -> int:
    """Write the keys, each array, then each table, as .npy records. Return the file's CRC-32."""
    contents = [keys if state.arrays else keys[:0], *state.arrays.values()]
    for name, array in state.arrays.items():
        if len(array) != len(keys) or array.dtype.hasobject:
            raise InputError(f"the state's array {name!r} must hold numbers, a row for each vertex")
    for table in state.tables.values():
        table.write_ipc(buffer := io.BytesIO())
        contents.append(np.frombuffer(buffer.getbuffer(), np.uint8))
    with parts.writing(path, is_summed=True) as file:
        for array in map(np.ascontiguousarray, contents):
            np.lib.format.write_array_header_2_0(
                file, np.lib.format.header_data_from_array_1_0(array)
            )
            file.write(array.reshape(-1).view(np.uint8).data)
    return int(file.crc32)


def read(path: Path, checksum: int, manifest: dict[str, Any]) -> tuple[Keys, State]:
    stream = io.BytesIO(parts.read(path, checksum))
    keys, named = np.load(stream), {name: np.load(stream) for name in manifest["arrays"]}
    tables = {name: pl.read_ipc(np.load(stream).tobytes()) for name in manifest["tables"]}
    return keys, State(named, {}, tables)


def rehome(graph: GraphData, found: Sequence[tuple[Keys, State]], is_alike: bool) -> State:
    """Collective. This rank's state, given the parts that it has read.

    `is_alike` says that the ranks which wrote them were as many, and owned the same keys.
    """
    comm = graph.comm
    is_home = is_alike and (not found[0][1].arrays or np.array_equal(found[0][0], graph.keys))
    if not comm.total(not is_home):
        return found[0][1]
    models = comm.broadcast(_emptied(found[0][1] if found else State()))
    states = [models, *(state for _, state in found)]
    keys = np.concatenate([graph.keys[:0], *(keys for keys, _ in found)])
    route, state = graph.route(keys), State()
    vertices = graph.local_numbers(route.send(keys))
    for name, model in models.arrays.items():
        state.arrays[name] = home = np.empty((len(graph.keys), *model.shape[1:]), model.dtype)
        rows = _rows(np.concatenate([part.arrays[name] for part in states]))
        arrays.put(route.send(rows), vertices, _rows(home))
    for name in models.tables:
        table = pl.concat([part.tables[name] for part in states])
        state.tables[name] = shuffle(
            comm, table, graph.owners(table.to_series().cast(pl.Int64).to_numpy())
        )
    return state


def _emptied(state: State) -> State:
    named = {name: array[:0] for name, array in state.arrays.items()}
    return State(named, {}, {name: table.clear() for name, table in state.tables.items()})


def _rows(array: Array) -> Array:
    """A view with one item a row."""
    return array.reshape(-1).view(f"V{array.itemsize * int(np.prod(array.shape[1:]))}")
