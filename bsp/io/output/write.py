"""Writing tables in parallel. Every function is collective."""

import itertools
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import polars as pl

from bsp.errors import InputError
from bsp.extras import optional
from bsp.io import files
from bsp.io.output import binary, formatting, row_groups
from bsp.partition.runtime import progress
from bsp.partition.runtime.comm import Comm
from bsp.storage import atomic, parts
from bsp.storage.paths import PathLike

SUFFIXES = (*formatting.SEPARATORS, *binary.WRITERS)
Runs = Iterable[pl.DataFrame]  # as from `Frame.sorted_runs`
PART = re.compile(r"part-\d{5,}\.[a-z.2]+")


class Target(NamedTuple):
    """Where a table goes: one file, a folder of parts, or with no path standard output."""

    path: Path | None
    suffix: str = ".csv"
    compression: str = ""  # its suffix
    parts: bool = False
    in_words: bool = False  # a line holds only the items of the last column's list
    row_bytes: int = 1  # at most, if rows are known to be wide

    @property
    def packer(self) -> str | None:
        return files.COMPRESSIONS.get(self.compression)

    @property
    def is_text(self) -> bool:
        return self.suffix not in binary.WRITERS

    @classmethod
    def parse(cls, comm: Comm, output: PathLike) -> "Target":
        """Refuses what could not be written, so that a job can ask before it computes."""
        if str(output) == "-":
            return cls(None)
        path = Path(output).expanduser()
        in_parts = str(output).endswith("/") or comm.once(path.is_dir)
        suffix = files.suffix_of(path)
        compression = path.suffix.lower() if path.suffix.lower() in files.COMPRESSIONS else ""
        if in_parts and suffix not in SUFFIXES:
            suffix, compression = ".csv", ""
        if suffix not in SUFFIXES or (suffix in binary.WRITERS and compression):
            raise InputError(
                f"cannot tell a format from the name {str(output)!r}. End it in .csv, .tsv, .txt, "
                ".parquet, .arrow, .npy or .xlsx, or in / for a folder of parts; for a graph, also "
                ".graphml, .gexf, .gradoop or .bsp"
            )
        if suffix == ".xlsx":
            comm.once(lambda: bool(optional("xlsxwriter", "excel")))
        if in_parts:
            atomic.check_folder(comm, path, _is_part)
        else:
            atomic.check_file(comm, path)
        return cls(path, suffix, compression, in_parts)


def _is_part(entry: Path) -> bool:
    if entry.name == "vertices" and entry.is_dir():
        return all(map(_is_part, entry.iterdir()))
    return PART.fullmatch(entry.name) is not None


def write(comm: Comm, tables: Sequence[tuple[Runs, Target]]) -> None:
    """Write the tables. None replaces its target until all are written.

    A target may lie inside the first one, if that is a folder.
    """
    first = tables[0][1].path
    if first is None:
        _funnel(comm, _text(comm, *tables[0]), lambda text: to_stdout(text.decode()))
        return
    with progress.task(comm, "writing"), atomic.staging(comm, first) as stage:
        moves = {}
        for number, (table, target) in enumerate(tables):
            assert target.path is not None
            if first in target.path.parents:
                staged = stage / "0" / target.path.name
            else:
                staged = stage / str(number)
                moves[staged] = target.path
            (_write_parts if target.parts else _write_file)(comm, table, target, staged)
        atomic.commit(comm, moves)


def _text(comm: Comm, runs: Runs, target: Target) -> Iterator[Iterable[bytes]]:
    for number, rows in enumerate(runs):
        yield _chunks(comm, rows, target, number + comm.rank == 0)


def _chunks(comm: Comm, rows: pl.DataFrame, target: Target, header: bool) -> Iterable[bytes]:
    if target.in_words:
        return formatting.word_chunks(rows[:, -1], target.packer)
    return formatting.chunks(comm, rows, target.suffix, header, target.packer)


def _funnel(comm: Comm, rounds: Iterable[Iterable[bytes]], sink: Callable[[bytes], object]) -> None:
    """All ranks make a round's chunks at once, and then rank 0 takes them in turn."""
    for made in rounds:
        with comm.together():
            chunks = list(made)
        comm.funnel(chunks, sink)


def to_stdout(text: str) -> None:
    """Not collective."""
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # `| head` has all that it wants
            raise InputError(f"cannot write to standard output: {error.strerror}") from None


def _write_parts(comm: Comm, runs: Runs, target: Target, folder: Path) -> None:
    """One file a run, each with its header; in the order of their names the rows are sorted."""
    comm.once(folder.mkdir)
    for part, rows in zip(itertools.count(comm.rank, comm.size), runs, strict=False):
        chunks = _chunks(comm, rows, target, True) if target.is_text else ()
        with comm.together():
            if rows.height or part == 0:
                name = f"part-{part:05}{target.suffix}{target.compression}"
                with parts.writing(folder / name) as file:
                    if target.is_text:
                        file.writelines(chunks)
                    else:
                        binary.write(rows.lazy(), file, target.suffix, target.row_bytes)


def _write_file(comm: Comm, runs: Runs, target: Target, path: Path) -> None:
    if target.is_text:
        _write_chunks(comm, path, _text(comm, runs, target))
        return
    runs = iter(runs)
    first = list(itertools.islice(runs, 2 if comm.size == 1 else 0))
    runs = itertools.chain((first.pop(0) for _ in range(len(first))), runs)
    if len(first) == 1:
        table = first[0].lazy()
    elif target.suffix == ".parquet":
        _write_chunks(comm, path, row_groups.chunks(comm, runs, target.row_bytes))
        return
    else:  # The file has one header or footer, so rank 0 streams all the runs into it.
        every: list[Path] = []
        for rows in runs:
            every += [path.with_suffix(f".{len(every) + rank}") for rank in range(comm.size)]
            with comm.together(), parts.writing(every[comm.rank - comm.size]) as file:
                rows.write_ipc(file)
        table = pl.scan_ipc(every, glob=False, hive_partitioning=False)
    with comm.together():
        if comm.rank == 0:
            with parts.writing(path) as file:
                binary.write(table, file, target.suffix, target.row_bytes)


def write_lines(comm: Comm, path: Path, runs: list[pl.Series], packer: str | None = None) -> None:
    """Write the first run of each rank in turn, then the second, and so on."""
    _write_chunks(comm, path, (formatting.line_chunks(lines, packer) for lines in runs))


def _write_chunks(comm: Comm, path: Path, rounds: Iterable[Iterable[bytes]]) -> None:
    """Only rank 0 opens the file; `storage.parts` says why."""
    with ExitStack() as closing:
        with comm.together():
            write = closing.enter_context(parts.writing(path)).write if comm.rank == 0 else len
        _funnel(comm, rounds, write)
        with comm.together():
            closing.close()
