"""A running class's values, mail and aggregates, as a checkpoint holds them. All is collective."""

import pickle
from typing import Any

import numpy as np
import polars as pl

from bsp.kernels.primitives import arrays
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.runtime import memory
from bsp.vertex import lists, pickles, values
from bsp.vertex.aggregates import Aggregates
from bsp.vertex.mutation import Mutable
from bsp.vertex.runner import Runner
from bsp.vertex.topology import Topology

Tables = dict[str, pl.DataFrame]
SHARED = "shared_"  # and a direction: what went to all neighbours, under its sender
COPIES = 3  # as a column, and as the bytes of a file
SAMPLE = 256  # objects whose pickles stand for all


def _table(keys: Keys, **columns: Array) -> pl.DataFrame:
    return pl.DataFrame([pl.Series("key", keys), *map(values.stored, columns, columns.values())])


def graph_tables(topology: Topology) -> Tables:
    living = topology.living()
    tables = topology.tables() if isinstance(topology, Mutable) else {}
    own = {name: arrays.take(topology.columns[name], living) for name in ("value", "_awake")}
    tables["vertices"] = _table(arrays.take(topology.keys, living), **own)
    if (edges := topology.edge_values()) is not None:
        tables["edges"] = _table(edges[0], value=edges[2])
    return tables


def restore_graph(topology: Topology, tables: Tables) -> None:
    if isinstance(topology, Mutable):
        topology.load(tables)
    topology.columns["_awake"][:] = False
    vertices = topology.locate(tables["vertices"]["key"].to_numpy())
    for name in ("value", "_awake"):
        column = topology.columns[name]
        column[vertices] = values.restored(tables["vertices"][name], column.dtype, topology.heap)
    if "edges" in tables:
        edges, topology.has_edge_values = topology.edges["out"], True
        column, sources = edges.columns["value"], topology.locate(tables["edges"]["key"].to_numpy())
        stored = values.restored(tables["edges"]["value"], column.dtype, topology.heap)
        entries, _ = edges.entries(arrays.positions(topology.count))
        column[entries] = stored[np.argsort(sources, kind="stable")]


def mail_tables(runner: Runner, frontier: Locals) -> Tables:
    name = "signed" if runner.declaration.is_signed else "message"
    parts = {SHARED + direction: part for direction, part in runner.shared().items()}
    parts["mail"] = runner.waiting(frontier)
    size = COPIES * sum(_stored_bytes(messages) for _, messages in parts.values())
    memory.require(runner.comm, size, "saving the mail in a checkpoint")
    return {
        table: _table(arrays.take(runner.topology.keys, vertices), **{name: messages})
        for table, (vertices, messages) in parts.items()
    }


def _stored_bytes(messages: Array) -> int:
    """There each recipient has a copy of what it shares in memory."""
    if messages.dtype != object:
        return messages.nbytes + int(lists.sizes(messages).sum())
    step = len(messages) // SAMPLE + 1
    return step * sum(len(pickle.dumps(message)) for message in messages[::step])


def restore_mail(runner: Runner, tables: Tables) -> None:
    """`deliver` must follow."""

    def read(table: pl.DataFrame) -> tuple[Locals, Array]:
        vertices = runner.topology.locate(table["key"].to_numpy())
        if "signed" in table.columns:
            return vertices, values.restored(table["signed"], runner.posted_type, runner.heap)
        messages = values.restored(table["message"], runner.mail_type)
        if runner.declaration.is_signed:  # version 1 kept no senders
            numbers = np.arange(len(messages))
            messages = runner.signed(np.zeros_like(numbers), numbers, messages)
        return vertices, messages

    runner.receive(*read(tables["mail"]))
    for name, table in tables.items():
        if name.startswith(SHARED):
            runner.share_again(name.removeprefix(SHARED), *read(table))


def of_aggregates(aggregates: Aggregates, is_pickled: bool) -> Any:
    if is_pickled:
        return aggregates.ids.comm.broadcast(pickle.dumps(aggregates.values).hex())
    return dict(aggregates.values)


def to_aggregates(stored: Any, is_pickled: bool) -> Any:
    """JSON has made lists of the tuples."""
    if is_pickled:
        return pickles.loads(bytes.fromhex(stored))
    if isinstance(stored, dict):
        return {name: to_aggregates(value, False) for name, value in stored.items()}
    return tuple(to_aggregates(x, False) for x in stored) if isinstance(stored, list) else stored
