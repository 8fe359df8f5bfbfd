"""The mail that was delivered last, as tables of a checkpoint."""

import numpy as np
import polars as pl

from bsp.kernels.primitives import arrays
from bsp.kernels.types import Array, Locals
from bsp.vertex import values
from bsp.vertex.runner import Runner

SHARED = "shared_"  # and a direction: what went to all neighbours, under its sender


def tables(runner: Runner, frontier: Locals) -> dict[str, pl.DataFrame]:
    """Collective."""
    name = "signed" if runner.declaration.is_signed else "message"
    parts = {SHARED + direction: part for direction, part in runner.shared().items()}
    return {
        table: pl.DataFrame(
            [
                pl.Series("key", arrays.take(runner.topology.keys, vertices)),
                values.stored(name, messages),
            ]
        )
        for table, (vertices, messages) in ({"mail": runner.waiting(frontier)} | parts).items()
    }


def restore(runner: Runner, tables: dict[str, pl.DataFrame]) -> None:
    """Collective. `deliver` must follow."""

    def read(table: pl.DataFrame) -> tuple[Locals, Array]:
        vertices = runner.topology.locate(table["key"].to_numpy())
        if "signed" in table.columns:
            return vertices, values.restored(table["signed"], runner.posted_type)
        messages = values.restored(table["message"], runner.mail_type)
        if runner.declaration.is_signed:  # version 1 kept no senders
            numbers = np.arange(len(messages))
            messages = runner.signed(np.zeros_like(numbers), numbers, messages)
        return vertices, messages

    runner.receive(*read(tables["mail"]))
    for name, table in tables.items():
        if name.startswith(SHARED):
            runner.share_again(name.removeprefix(SHARED), *read(table))
