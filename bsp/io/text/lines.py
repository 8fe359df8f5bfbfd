"""Reading files that have one record a line, each rank its own share."""

import codecs
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.io import files
from bsp.io.assembly.batch import Batch
from bsp.io.options import ReadOptions
from bsp.io.text.rows import BLOCK_BYTES, dealt
from bsp.partition.exchange.shuffle import shares
from bsp.partition.exchange.strings import Strings
from bsp.partition.runtime.comm import Comm


def read(comm: Comm, paths: Sequence[Path], options: ReadOptions, first: int = 0) -> list[Batch]:
    """Collective. Batches of the column `line`, with no empty one. Files count from `first`."""
    sizes = comm.once(lambda: [_size(path, options) for path in paths])
    batches, counts = [], []
    with comm.together():
        for number, start, stop in shares(comm, sizes):
            with files.opened(paths[number], options) as file:
                file.seek(max(start - 1, 0))
                start += len(file.readline(files.MOST_ROW_BYTES)) - 1 if start else 0
                batches += (some := list(_batches(file, paths[number], number, stop - start)))
            counts.append((number, sum(batch.table.height for batch in some)))
    before = [count for some in comm.gather(counts)[: comm.rank] for count in some]
    for batch in batches:
        batch.first_line += sum(lines for number, lines in before if number == batch.file)

    def streams() -> Iterator[Batch]:
        for number in [n for n, size in enumerate(sizes) if not size][comm.rank :: comm.size]:
            with files.opened(paths[number], options) as file:
                yield from _batches(file, paths[number], number, 2**62)

    batches += dealt(comm, streams())
    for batch in batches:
        batch.file += first
        batch.keep((batch.table["line"].str.strip_chars() != "").to_numpy())
    return batches


def _size(path: Path, options: ReadOptions) -> int:
    """0 for a file that can only be read from its start."""
    return 0 if files.is_streamed(path, options) else path.stat().st_size


def _batches(file: IO[bytes], path: Path, number: int, limit: int) -> Iterator[Batch]:
    """The lines that start within `limit` bytes."""
    line = 1
    while limit > 0 and (block := file.read(min(limit, BLOCK_BYTES))):
        if not block.endswith(b"\n"):
            block += (rest := file.readline(files.MOST_ROW_BYTES))
            if len(rest) == files.MOST_ROW_BYTES:
                raise InputError(f"{path}: a line of over {files.MOST_ROW_BYTES >> 20} MiB")
        try:
            lines = lines_of(block.removeprefix(codecs.BOM_UTF8)).alias("line")
        except pl.exceptions.ComputeError:
            raise InputError(f"{path}: {files.NOT_UTF8}") from None
        yield Batch(lines.to_frame(), number, line, typed=True)
        line, limit = line + len(lines), limit - len(block)


def lines_of(block: bytes) -> pl.Series:
    """Without their ends. Polars' own split reserves 16 bytes for each byte of the text."""
    text = np.frombuffer(block, np.uint8)
    starts = np.r_[0, np.flatnonzero(text[:-1] == ord("\n")) + 1, len(text)]
    return Strings(text, starts).series().str.strip_suffix("\n").str.strip_suffix("\r")
