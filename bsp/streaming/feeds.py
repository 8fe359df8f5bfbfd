"""Cutting feeds into blocks of whole lines. This runs on rank 0, and nothing here is collective.

A record is a line, and its sequence number is its line number.
"""

import io
import os
import re
import sys
import threading
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bsp.coordinator.watchdog import STANDARD_INPUT
from bsp.errors import InputError
from bsp.io import files
from bsp.streaming.dialects import Dialect, dialect_of
from bsp.streaming.records import TOO_LONG, Block, Parser, as_line

BLOCK_BYTES = 1 << 22  # and the most for one line
BUFFER_BYTES = 4 * BLOCK_BYTES  # of a pipe or an iterator; its writer then waits
MARK_BYTES = 1024  # at a file's start, whose checksum tells it from another of its name
UNFINISHED = (".tmp", ".part", ".partial", ".crdownload", ".swp", "~")

BY_INODE = ("lines", "bytes", "start", "changed")
NOT_TEXT = {b"PAR1": "Parquet", b"\xff\xfe": "UTF-16", b"\xfe\xff": "UTF-16"}

Versions = Callable[[str], int | None]  # of the store's application transactions


class Feed(ABC):
    """`lines` and `offset` say how far it has been taken."""

    is_done = False
    header: bool | None = None  # what the user says of the first row

    def __init__(self, name: str, order: int, versions: Versions) -> None:
        self.name, self.order, self.lines, self.offset = (
            name,
            order,
            versions(f"lines:{name}") or 0,
            0,
        )
        self.dialect: Dialect | None = None
        self._skipped = 0  # bytes of a line that is too long
        self._committed = self.lines

    @abstractmethod
    def read(self, offset: int, size: int) -> bytes:
        """Up to so many of the bytes that have come. Those before `offset` are not asked again."""

    def take(self, most: int | None) -> Block | None:
        """The next lines, if any is whole."""
        size = BLOCK_BYTES if most is None else min(BLOCK_BYTES, max(256 * most, 1 << 12))
        while b"\n" not in (text := self.read(self.offset + self._skipped, size)):
            if len(text) < size:
                return None
            self._skipped += size * (size == BLOCK_BYTES)
            size = BLOCK_BYTES
        text = text[: text.rfind(b"\n") + 1]
        if self.dialect is None and not self._skipped:
            self.dialect = dialect_of(text, self.lines + 1, self.header)
        if most is not None and text.count(b"\n") > most:
            text = text[: np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))[most - 1] + 1]
        self.offset += self._skipped + len(text)
        if self._skipped:
            text, self._skipped = TOO_LONG + text[text.index(b"\n") :], 0
        block = Block(self.name, self.order, self.lines + 1, text.count(b"\n"), text, self.dialect)
        self.lines += block.lines
        return block

    def progress(self) -> dict[str, int]:
        """The versions to commit, if it has moved since the last call."""
        moved, self._committed = self.lines != self._committed, self.lines
        return self._versions() if moved else {}

    def _versions(self) -> dict[str, int]:
        return {f"lines:{self.name}": self.lines}


class FileFeed(Feed):
    """Its progress is stored under its name, and under its inode, which outlives a move."""

    def __init__(
        self, path: Path, name: str, order: int, versions: Versions, header: bool | None
    ) -> None:
        super().__init__(name, order, versions)
        self.header = header
        self.path, self._seen = path, (0, 0, 0)
        if files.compression_of(path):
            raise InputError(f"{path} is compressed; unpack it, or pipe it to standard input")
        self.offset = self.lines and (versions(f"bytes:{name}") or 0)
        self._mark = self.lines and (versions(f"start:{name}") or 0)
        text = self.read(0, 1 << 16)
        if (moved := self._progress_by_inode(versions)) and moved[0] > self.lines:
            self.lines, self.offset, self._mark = moved
            self._committed = self.lines
        if self.lines:
            self.dialect = dialect_of(text[: text.rfind(b"\n") + 1], 1, header)

    def _progress_by_inode(self, versions: Versions) -> tuple[int, int, int] | None:
        """Inodes are used again, so the file must also be as it was, or have grown."""
        status = self._status
        if not versions(f"inode:{status.st_ino}:lines"):
            return None
        lines, offset, mark, changed = (
            versions(f"inode:{status.st_ino}:{x}") or 0 for x in BY_INODE
        )
        is_kept = status.st_size > offset or status.st_mtime_ns == changed
        return (
            (lines, offset, mark) if is_kept and zlib.crc32(self._start[:offset]) == mark else None
        )

    def take(self, most: int | None) -> Block | None:
        try:
            status = self.path.stat()
            if self._seen == (seen := (status.st_ino, status.st_size, status.st_mtime_ns)):
                return None
            before, block = self.offset, super().take(most)
        except FileNotFoundError:  # a file that has been read may be removed
            return None
        if status.st_size < before or zlib.crc32(self._start[:before]) != self._mark:
            raise InputError(
                f"{self.path} was cut short or replaced, after {self._committed:,} of its lines "
                "were stored. Give a new file a new name; in a folder, it is then picked up"
            )
        self._mark = zlib.crc32(self._start[: self.offset])
        self._seen = seen if block is None else (0, 0, 0)
        return block

    def read(self, offset: int, size: int) -> bytes:
        with self.path.open("rb") as file:  # opening makes NFS ask the server
            file.seek(offset)
            text = file.read(size)
            self._start = os.pread(file.fileno(), MARK_BYTES, 0)
            self._status = os.fstat(file.fileno())
        for start, form in NOT_TEXT.items():
            if self._start.startswith(start):
                raise InputError(f"{self.path} is {form}, but a feed is lines of UTF-8 text")
        if b"\n" not in self._start and self._start.count(b"\r") > 1:
            raise InputError(f"{self.path} ends its lines with CR alone; save it with LF or CRLF")
        return text

    @property
    def has_half_line(self) -> bool:
        return self._seen[1] > self.offset

    def _versions(self) -> dict[str, int]:
        own = {f"bytes:{self.name}": self.offset, f"start:{self.name}": self._mark}
        return super()._versions() | own | self.by_inode()

    def by_inode(self) -> dict[str, int]:
        values = self.lines, self.offset, self._mark, self._status.st_mtime_ns
        return {
            f"inode:{self._status.st_ino}:{x}": y for x, y in zip(BY_INODE, values, strict=True)
        }


class PipeFeed(Feed):
    """A thread takes what comes, also during a computation, until its buffer is full."""

    def __init__(self, chunks: Iterator[bytes], name: str, order: int, versions: Versions) -> None:
        super().__init__(name, order, versions)
        self._buffer, self._base, self._room = bytearray(), 0, threading.Condition()
        self._has_ended = False
        self._error: BaseException | None = None
        threading.Thread(target=self._fill, args=(chunks,), daemon=True).start()

    def _fill(self, chunks: Iterator[bytes]) -> None:
        last = b"\n"
        try:
            for chunk in chunks:
                with self._room:
                    while len(self._buffer) > BUFFER_BYTES:
                        self._room.wait()
                    self._buffer += chunk
                last = chunk[-1:] or last
            with self._room:
                self._buffer += b"\n" * (last != b"\n")
        except BaseException as error:
            self._error = error
        self._has_ended = True

    def take(self, most: int | None) -> Block | None:
        has_ended, block = self._has_ended, super().take(most)
        self.is_done = has_ended and block is None
        return block

    def read(self, offset: int, size: int) -> bytes:
        with self._room:
            del self._buffer[: offset - self._base]
            self._base = offset
            self._room.notify()
            return bytes(self._buffer[:size])

    def raise_any_error(self) -> None:
        if self._error is not None:
            raise self._error


def _piped(path: str | None) -> Iterator[bytes]:
    """Unbuffered, since a thread that waits inside a buffered file would hang Python's exit."""
    with io.FileIO(sys.stdin.fileno() if path is None else path, closefd=path is not None) as file:
        while chunk := file.read(1 << 16):
            yield chunk


def _standard_input() -> Iterator[bytes]:
    if (path := os.environ.get(STANDARD_INPUT)) == "":
        raise InputError("rank 0 is on another host, so it cannot read standard input; use a file")
    return _piped(path)


def _encoded(items: Iterable[Any], fields: Sequence[str], parser: Parser | None) -> Iterator[bytes]:
    for item in items:
        if isinstance(item, pl.DataFrame) and parser is None:
            yield item.write_ndjson().encode()
        else:
            yield as_line(item, fields, parser)


class Feeds:
    """They are read in their order, and a folder's files in the order of their names."""

    def __init__(
        self,
        given: Sequence[Any],
        store: Path,
        versions: Versions,
        fields: Sequence[str],
        parser: Parser | None,
        header: bool | None,
    ) -> None:
        self._header = False if parser else header
        self._store, self._versions = store.resolve(), versions
        self._files: dict[Path, FileFeed] = {}
        self._sources: list[Path | PipeFeed] = []
        for order, source in enumerate(given):
            if not isinstance(source, str | os.PathLike):
                chunks = _encoded(
                    [source] if isinstance(source, pl.DataFrame) else iter(source), fields, parser
                )
                self._sources.append(PipeFeed(chunks, f"<iterator {order + 1}>", order, versions))
            elif str(source) == "-":
                self._sources.append(PipeFeed(_standard_input(), "<stdin>", order, versions))
            elif not (path := Path(source).expanduser()).exists():
                raise InputError(f"{source}: no such file or folder")
            elif path.is_dir() or path.is_file():
                self._sources.append(path.resolve())
            else:
                self._sources.append(PipeFeed(_piped(str(path)), f"<{path.name}>", order, versions))
        for pipe in self.pipes:
            pipe.header = self._header
        self._current: list[Feed] = []
        self._taken: dict[str, int] = {}
        self.excluded: set[Path] = set()

    def look(self) -> None:
        """Find the files that have arrived."""
        self._current = []
        for order, source in enumerate(self._sources):
            if isinstance(source, PipeFeed):
                self._current.append(source)
                continue
            for path in self._listed(source) if source.is_dir() else [source]:
                if path not in self._files and path.is_file() and path not in self.excluded:
                    name = os.path.relpath(path, self._store.parent)
                    with suppress(FileNotFoundError):
                        self._files[path] = FileFeed(path, name, order, self._version, self._header)
                self._current += [self._files[path]] if path in self._files else []

    def _version(self, application: str) -> int | None:
        """A file may be renamed between two commits, so what was taken since the last counts."""
        return self._taken.get(application) or self._versions(application)

    def _listed(self, folder: Path) -> list[Path]:
        paths = (x for x in folder.iterdir() if not x.name.startswith((".", "_", "README")))
        finished = (path for path in paths if not path.name.endswith(UNFINISHED))
        return sorted(finished, key=lambda path: natural_order(path.name))

    def take(self, count: int, most: int | None) -> list[Block]:
        """Up to so many blocks, of up to `most` lines in all."""
        blocks: list[Block] = []
        for feed in self._current:
            while len(blocks) < count and most != 0 and (block := feed.take(most)):
                blocks.append(block)
                self._taken |= feed.by_inode() if isinstance(feed, FileFeed) else {}
                most = most and most - block.lines
        return blocks

    @property
    def pipes(self) -> list[PipeFeed]:
        return [source for source in self._sources if isinstance(source, PipeFeed)]

    @property
    def have_ended(self) -> bool:
        """Whether nothing more can come."""
        return len(self.pipes) == len(self._sources) and all(pipe.is_done for pipe in self.pipes)

    def half_lines(self) -> list[Path]:
        return [path for path, feed in self._files.items() if feed.has_half_line]

    def progress(self) -> dict[str, int]:
        every, self._taken = (*self._files.values(), *self.pipes), {}
        return {name: version for feed in every for name, version in feed.progress().items()}


def natural_order(name: str) -> tuple[str, ...]:
    """So that part-10 follows part-9."""
    return (*(x.zfill(20) if x.isdecimal() else x for x in re.split(r"(\d+)", name)), name)
