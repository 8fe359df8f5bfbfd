"""Writing tables in parallel. Every function is collective."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import polars as pl

from bsp.errors import InputError
from bsp.io import atomic, files, formatting
from bsp.io.options import PathLike
from bsp.partition.comm import Comm
from bsp.tables.rows import KeyedRows

SUFFIXES = (*formatting.SEPARATORS, ".parquet")
PART = re.compile(r"part-\d{5,}\.[a-z.2]+")


class Target(NamedTuple):
    """Where a table goes: one file, a folder of parts, or with no path standard output."""

    path: Path | None
    suffix: str = ".csv"
    compression: str = ""  # its suffix
    parts: bool = False

    @classmethod
    def parse(cls, comm: Comm, output: PathLike) -> "Target":
        """Refuses what could not be written, so that a job can ask before it computes."""
        if str(output) == "-":
            return cls(None)
        path = Path(output).expanduser()
        parts = str(output).endswith("/") or comm.once(path.is_dir)
        suffix = files.suffix_of(path)
        compression = path.suffix.lower() if path.suffix.lower() in files.COMPRESSIONS else ""
        if parts and suffix not in SUFFIXES:
            suffix, compression = ".csv", ""
        if suffix not in SUFFIXES or (suffix == ".parquet" and compression):
            raise InputError(
                f"cannot tell a format from the name {str(output)!r}. End it in .csv, .tsv, .txt "
                "or .parquet, or in / for a folder of parts"
            )
        if parts:
            atomic.check_folder(comm, path, _is_part)
        else:
            atomic.check_file(comm, path)
        return cls(path, suffix, compression, parts)


def _is_part(entry: Path) -> bool:
    if entry.name == "vertices" and entry.is_dir():
        return all(map(_is_part, entry.iterdir()))
    return PART.fullmatch(entry.name) is not None


def write(comm: Comm, tables: list[tuple[KeyedRows, Target]]) -> None:
    """Write the tables, sorted. None replaces its target until all are written.

    A target may lie inside the first one, if that is a folder.
    """
    first = tables[0][1].path
    if first is None:
        _print(comm, tables[0][0].sorted())
        return
    with atomic.staging(comm, first) as stage:
        moves = {}
        for number, (table, target) in enumerate(tables):
            assert target.path is not None
            if first in target.path.parents:
                staged = stage / "0" / target.path.name
            else:
                staged = stage / str(number)
                moves[staged] = target.path
            (_write_parts if target.parts else _write_file)(comm, table.sorted(), target, staged)
        atomic.commit(comm, moves)


def _print(comm: Comm, rows: pl.DataFrame) -> None:
    for text in comm.funnel(formatting.chunks(comm, rows, ".csv", comm.rank == 0, None)):
        with comm.together():
            to_stdout(text.decode())


def to_stdout(text: str) -> None:
    """Not collective."""
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:  # `| head` has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _write_parts(comm: Comm, rows: pl.DataFrame, target: Target, folder: Path) -> None:
    """One file a rank, each with its header; in the order of their names the rows are sorted."""
    comm.once(folder.mkdir)
    is_parquet = target.suffix == ".parquet"
    packer = files.COMPRESSIONS.get(target.compression)
    chunks = () if is_parquet else formatting.chunks(comm, rows, target.suffix, True, packer)
    with comm.together():
        if rows.height or comm.rank == 0:
            with atomic.synced(folder / _part_name(comm.rank, target)) as file:
                file.writelines(chunks)
                if is_parquet:
                    rows.write_parquet(file)


def _part_name(rank: int, target: Target) -> str:
    return f"part-{rank:05}{target.suffix}{target.compression}"


def _write_file(comm: Comm, rows: pl.DataFrame, target: Target, path: Path) -> None:
    if target.suffix == ".parquet":
        _write_parquet(comm, rows, path)
        return
    packer = files.COMPRESSIONS.get(target.compression)
    _append(comm, path, 0, formatting.chunks(comm, rows, target.suffix, comm.rank == 0, packer))


def _write_parquet(comm: Comm, rows: pl.DataFrame, path: Path) -> None:
    """The file has one footer, so rank 0 streams the others' rows into it."""
    parts = [path.with_suffix(f".{rank}") for rank in range(1, comm.size)]
    with comm.together():
        if comm.rank:
            with atomic.synced(parts[comm.rank - 1]) as file:
                rows.write_ipc(file)
    with comm.together():
        if comm.rank == 0:
            others = [pl.scan_ipc(parts, glob=False, hive_partitioning=False)] if parts else []
            with atomic.synced(path) as file:
                pl.concat([rows.lazy(), *others]).sink_parquet(file, compression_level=1)


def write_lines(comm: Comm, path: Path, runs: list[pl.Series], packer: str | None = None) -> None:
    """Write the first run of each rank in turn, then the second, and so on."""
    offset = 0
    for lines in runs:
        offset = _append(comm, path, offset, formatting.line_chunks(lines, packer))


def _append(comm: Comm, path: Path, offset: int, made: Iterable[bytes]) -> int:
    """Write the ranks' chunks one after another, and return where they end."""
    chunks = list(made)
    sizes = comm.gather(sum(map(len, chunks)))
    with comm.together(), atomic.synced(path, offset + sum(sizes[: comm.rank])) as file:
        file.writelines(chunks)
    return offset + sum(sizes)
