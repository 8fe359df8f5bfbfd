"""Reading files that have one record a line, each rank its own share."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph.data import ORIGIN, Schema
from bsp.io import files
from bsp.io.assembly.batch import Batch, Faults
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import Layout
from bsp.io.text import blocks
from bsp.partition.exchange.strings import Strings
from bsp.partition.runtime.comm import Comm


def read(
    comm: Comm, paths: Sequence[Path], options: ReadOptions, wanted: Sequence[Path] | None = None
) -> list[Batch]:
    """Collective. Batches of the column `line`, with no empty one, of the `wanted` files or all."""

    def layout_of(path: Path) -> Layout:
        size, is_streamed = path.stat().st_size, files.is_streamed(path, options)
        return Layout(path, "edgelist", (), size=size, streamed=is_streamed)

    def parse(file: int, text: memoryview, limit: int, is_last: bool) -> blocks.RowBlock:
        own = bytes(text)
        own = own[: own.find(b"\n", limit - 1) + 1 or None]
        try:
            lines = lines_of(own.removeprefix(files.BYTE_ORDER_MARK)).alias("line")
        except pl.exceptions.ComputeError:
            raise InputError(f"{paths[file]}: {files.not_utf8()}") from None
        batch = Batch(lines.to_frame(), file, 0, typed=True)
        batch.keep((lines.str.strip_chars() != "").to_numpy())
        return blocks.RowBlock(0, len(own), len(lines), [batch])

    chosen = set(paths if wanted is None else wanted)
    layouts = comm.once(lambda: {n: layout_of(x) for n, x in enumerate(paths) if x in chosen})
    batches, faults = blocks.read(comm, layouts, options, parse)
    Faults(faults).settle(comm, schema_of(paths, options), None)
    return batches


def schema_of(paths: Sequence[Path], options: ReadOptions) -> Schema:
    """Of a graph from such files. It names the place of each origin."""
    return Schema(options.directed is not False, places=tuple(f"{x}, line" for x in paths))


def tables(batches: list[Batch]) -> list[pl.DataFrame]:
    """At least one, of `line` and ORIGIN."""
    found = [x.table.with_columns(pl.Series(ORIGIN, x.origins())) for x in batches]
    return found or [pl.DataFrame(schema={"line": pl.String, ORIGIN: pl.Int64})]


def lines_of(block: bytes) -> pl.Series:
    """Without their ends. Polars' own split reserves 16 bytes for each byte of the text."""
    text = np.frombuffer(block, np.uint8)
    starts = np.r_[0, np.flatnonzero(text[:-1] == ord("\n")) + 1, len(text)]
    return Strings(text, starts).series().str.strip_suffix("\n").str.strip_suffix("\r")
