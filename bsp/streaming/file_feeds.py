"""A feed that is a file, and how it is known again. This runs on rank 0, and is not collective.

FileProgress is stored under the file's name, and under its inode, which outlives a rename. Both are
used again for other files, so progress counts only if the file still holds what was read.
"""

import ctypes
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from bsp.errors import InputError
from bsp.io import files
from bsp.io.options import ReadOptions
from bsp.streaming import json_records
from bsp.streaming.feeds import Feed, named_errors
from bsp.streaming.forms import SAMPLE_BYTES, Forms
from bsp.streaming.progress import Progress
from bsp.streaming.records import Block

START_BYTES = 1 << 10
END_BYTES = 1 << 15
UNKNOWN = -1
AT_FDCWD, STATX_BTIME, STATX_BYTES, BTIME_OFFSET = -100, 0x800, 256, 80  # of Linux's statx(2)
_statx = getattr(ctypes.CDLL(None), "statx", None)


class FileProgress(NamedTuple):
    """Those after `end` are stored under an inode only. A store of version 1 lacks some."""

    lines: int
    bytes: int
    start: int  # a checksum of the first bytes that were read
    end: int  # and of the last
    changed: int  # in nanoseconds
    born: int
    size: int  # on disk, once all of it has been read


BY_NAME = FileProgress._fields[:4]


class FileFeed(Feed):
    def __init__(self, name: str, path: Path, order: int, forms: Forms, progress: Progress) -> None:
        super().__init__(name, path, order, forms, progress)
        self.has_half_line = self.is_incomplete = self._ends_itself = False
        self._seen: tuple[int, int, int] | None = None  # the file's state, when last found in it
        self._unpacked: _Unpacked | None = None

    @property
    def is_whole(self) -> bool:
        return self.forms.rules.once or self._ends_itself

    def peek(self, most: int | None) -> Block | None:
        with self._reading():
            status = self.path.stat()
            if self._seen != (seen := (status.st_ino, status.st_size, status.st_mtime_ns)):
                self._seen, self._status, self.is_incomplete = seen, status, False
                self._find_place()
            if self.is_dry or (block := super().peek(most)):
                return None if self.is_dry else block
            rest = self.read(self.offset, SAMPLE_BYTES)
            if json_records.is_complete(rest) and not self._ends_itself:
                self._end = self.offset + len(rest)
                return super().peek(most)
            self.has_half_line = bool(rest)
            if self.lines and not self.has_half_line:
                self.progress.update({f"inode:{status.st_ino}:size": status.st_size})
        self.is_dry, self._unpacked = True, None
        return None

    def take(self, most: int | None) -> Block | None:
        with self._reading():
            return super().take(most)
        return None

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with named_errors(self.path):
            try:
                yield
            except FileNotFoundError:  # removed once read, or renamed and then read on there
                self._seen = None
            except InputError as error:
                if not isinstance(error.__context__, EOFError):
                    raise
                self.is_incomplete = True  # a compressed file, perhaps while it is being copied

    def _find_place(self) -> None:
        """Go on from the furthest progress that is this file's."""
        status, options = self._status, self.forms.rules.text
        self._born, inode = _birth(self.path), self._stored(f"inode:{status.st_ino}:", "")
        is_same = self._is_file_of(inode)
        self.is_dry = is_same and (inode.size, inode.changed) == self._state()
        if self.is_dry:
            self._note(inode)
            return
        if self.form is None:
            self.forms.require_lines(self.path)
        is_packed = files.compression_of(self.path) is not None
        self._end = UNKNOWN  # of a last line that is whole without a newline
        self._ends_itself = is_packed or self.forms.rules.whole_files
        is_streamed = is_packed or files.is_streamed(self.path, options)
        self._unpacked = _Unpacked(self.path, options) if is_streamed else None
        self._start = self.read(0, START_BYTES)

        # What has been read may since have been compressed, which adds a suffix to its name.
        names = [self.name, *[self.name.removesuffix(self.path.suffix)] * is_packed]
        named = [self._stored("", f":{name}") for name in names]
        known = sorted((x for x in [*named, *[inode] * is_same] if x.lines > 0), reverse=True)
        found = next(filter(self._holds, known), None)
        if found is None and named[0].lines > 0:
            raise InputError(
                f"{self.path} was cut short or replaced, after {named[0].lines:,} of its lines "
                "were read. Give a new file a new name; in a folder, it is then picked up"
            )
        self.lines, self.offset = (found.lines, found.bytes) if found else (0, 0)
        self._skipped, self.form = 0, self.form if found else None
        if found and self.form is None:
            text = self.read(0, SAMPLE_BYTES)
            self.form = self.forms.of(self.path, text[: text.rfind(b"\n") + 1], 0, is_new=False)
        if found:
            self.move_to(found.lines, found.bytes)

    def _state(self) -> tuple[int, int]:
        return self._status.st_size, self._status.st_mtime_ns

    def _stored(self, prefix: str, suffix: str) -> FileProgress:
        return FileProgress(
            *(self.progress.get(prefix + x + suffix, UNKNOWN) for x in FileProgress._fields)
        )

    def _is_file_of(self, inode: FileProgress) -> bool:
        """Without both times of birth, the file must be as it was, or be older and have grown."""
        if UNKNOWN not in (inode.born, self._born):
            return inode.born == self._born
        size, changed = self._state()
        return changed == inode.changed or (size > inode.bytes and self._born <= inode.changed)

    def _holds(self, progress: FileProgress) -> bool:
        marks = self._marks(progress.bytes)
        return bool(marks and marks[0] == progress.start and progress.end in (UNKNOWN, marks[1]))

    def _marks(self, offset: int) -> tuple[int, int] | None:
        """The checksums up to the end of a line, whose newline may have been taken for granted."""
        end = self.read(max(offset - END_BYTES, 0), size := min(offset, END_BYTES))
        if len(end) < size - 1 or end[size - 1 :] not in b"\r\n":
            return None
        end = end[: size - 1] + b"\n"
        if offset > START_BYTES > len(self._start):
            self._start = self.read(0, START_BYTES)
        return zlib.crc32(self._start if offset > START_BYTES else end), zlib.crc32(end)

    def move_to(self, lines: int, offset: int) -> None:
        if (marks := self._marks(offset)) is None:
            raise FileNotFoundError(self.path)  # it has just been cut short
        super().move_to(lines, offset)
        self._note(FileProgress(lines, offset, *marks, self._state()[1], self._born, UNKNOWN))

    def _note(self, progress: FileProgress) -> None:
        inode = f"inode:{self._status.st_ino}"
        self.progress.update({f"{x}:{self.name}": getattr(progress, x) for x in BY_NAME})
        self.progress.update({f"{inode}:{x}": y for x, y in progress._asdict().items()})

    def read(self, offset: int, size: int) -> bytes:
        """A file that is known to be whole gets the last newline that it lacks."""
        start = max(offset - 1, 0)
        wanted = offset - start + size
        text = self._unpacked.read(start, wanted) if self._unpacked else self._plain(start, wanted)
        is_whole = self._ends_itself or start + len(text) == self._end
        if is_whole and 0 < len(text) < wanted and not text.endswith(b"\n"):
            text += b"\n"
        return text[offset - start :] if offset else text

    def _plain(self, offset: int, size: int) -> bytes:
        with self.path.open("rb") as file:  # opening makes NFS ask the server
            if os.fstat(file.fileno()).st_ino != self._status.st_ino:
                raise FileNotFoundError(self.path)
            file.seek(offset)
            return file.read(size)

    def rest(self) -> None:
        if self._unpacked and self.offset < SAMPLE_BYTES:  # so that many files do not stay open
            self._unpacked.close()


class _Unpacked:
    """The text of a compressed or recoded file. Going far back costs reading it anew."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.options = path, options
        self.close()

    def close(self) -> None:
        self._chunks, self._buffer, self._base = _chunks(self.path, self.options), bytearray(), 0

    def read(self, offset: int, size: int) -> bytes:
        if offset < self._base:
            self.close()
        while True:
            if (spare := min(offset - END_BYTES - self._base, len(self._buffer))) > 0:
                del self._buffer[:spare]
                self._base += spare
            if self._base + len(self._buffer) >= offset + size:
                break
            if not (chunk := next(self._chunks, b"")):
                break
            self._buffer += chunk
        return bytes(self._buffer[offset - self._base : offset - self._base + size])


def _chunks(path: Path, options: ReadOptions) -> Iterator[bytes]:
    with files.opened(path, options) as file:
        while chunk := file.read(SAMPLE_BYTES):
            yield chunk


def _birth(path: Path) -> int:
    """In nanoseconds, where the file system tells. Python's `stat` does not on Linux."""
    found = ctypes.create_string_buffer(STATX_BYTES)
    if _statx is None or _statx(AT_FDCWD, os.fsencode(path), 0, STATX_BTIME, found):
        return UNKNOWN
    (given,), (seconds, nanoseconds) = (
        struct.unpack_from("I", found),
        struct.unpack_from("qI", found, BTIME_OFFSET),
    )
    return int(seconds * 10**9 + nanoseconds) if given & STATX_BTIME and seconds else UNKNOWN
