"""The mail that was delivered last, as tables of a checkpoint."""

import pickle

import numpy as np
import polars as pl

from bsp.kernels.primitives import arrays
from bsp.kernels.types import Array, Locals
from bsp.partition.runtime import memory
from bsp.vertex import lists, values
from bsp.vertex.runner import Runner

SHARED = "shared_"  # and a direction: what went to all neighbours, under its sender
COPIES = 3  # as a column, and as the bytes of a file
SAMPLE = 256  # objects whose pickles stand for all


def tables(runner: Runner, frontier: Locals) -> dict[str, pl.DataFrame]:
    """Collective."""
    name = "signed" if runner.declaration.is_signed else "message"
    parts = {SHARED + direction: part for direction, part in runner.shared().items()}
    parts["mail"] = runner.waiting(frontier)
    size = COPIES * sum(_stored_bytes(messages) for _, messages in parts.values())
    memory.require(runner.comm, size, "saving the mail in a checkpoint")
    return {
        table: pl.DataFrame(
            [
                pl.Series("key", arrays.take(runner.topology.keys, vertices)),
                values.stored(name, messages),
            ]
        )
        for table, (vertices, messages) in parts.items()
    }


def _stored_bytes(messages: Array) -> int:
    """There each recipient has a copy of what it shares in memory."""
    if messages.dtype != object:
        return messages.nbytes + int(lists.sizes(messages).sum())
    step = len(messages) // SAMPLE + 1
    return step * sum(len(pickle.dumps(message)) for message in messages[::step])


def restore(runner: Runner, tables: dict[str, pl.DataFrame]) -> None:
    """Collective. `deliver` must follow."""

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
