"""Files with one writer and a checksum, and telling damage from a passing error.

No two ranks ever write one file. An NFS client sends back whole pages, so two hosts that wrote
beside each other would wipe out each other's bytes.
"""

import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from bsp.errors import InputError
from bsp.partition.runtime.comm import Comm

BLOCK_BYTES = 1 << 20


class Damaged(InputError):
    """A stored file is missing, or has a wrong checksum. Any other error may pass."""


class Writer(io.RawIOBase):
    """A new file. It hides its descriptor, so that no library can blur the cause of a failure."""

    def __init__(self, path: Path, is_summed: bool) -> None:
        self.file, self._is_summed = path.open("xb"), is_summed
        self.size = self.crc32 = 0
        self.error: OSError | None = None

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.size

    def write(self, data: Any) -> int:
        try:
            count = self.file.write(data)
        except OSError as error:
            self.error, error.filename = error, self.file.name
            raise
        self.size += count
        self.crc32 = zlib.crc32(data, self.crc32) if self._is_summed else 0
        return count

    def sync(self) -> None:
        self.file.flush()
        os.fsync(self.file.fileno())


@contextmanager
def writing(path: Path, is_summed: bool = False) -> Iterator[Any]:
    """A `Writer`, whose file is on the disk at the end. Not collective."""
    writer = Writer(path, is_summed)
    try:
        yield writer
        writer.sync()
    except Exception as failure:
        # A library may wrap the file's error in one of its own. An InputError is already shared.
        error = failure if isinstance(failure, InputError) else writer.error or failure
        if isinstance(error, OSError) and error.errno:
            raise OSError(error.errno, error.strerror, error.filename or str(path)) from None
        raise
    finally:
        with suppress(OSError):
            writer.file.close()


@contextmanager
def reading(path: Path) -> Iterator[io.BufferedReader]:
    """A file that a manifest lists. Not collective, nor are `read` and `verify`."""
    try:
        with path.open("rb") as file:
            yield file
    except FileNotFoundError:
        raise Damaged(f"{path} is missing") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read(path: Path, crc32: int, offset: int = 0, length: int = -1) -> bytes:
    with reading(path) as file:
        file.seek(offset)
        content = file.read(length)
    _compare(path, zlib.crc32(content), crc32)
    return content


def verify(path: Path, crc32: int) -> None:
    found = 0
    with reading(path) as file:
        while block := file.read(BLOCK_BYTES):
            found = zlib.crc32(block, found)
    _compare(path, found, crc32)


def _compare(path: Path, found: int, expected: int) -> None:
    if found != expected:
        raise Damaged(f"{path} is damaged: its checksum differs")


@contextmanager
def together(comm: Comm) -> Iterator[None]:
    """`comm.together`, but damage is still `Damaged` if no rank met any other error."""
    damage = None
    with comm.together():
        try:
            yield
        except Damaged as error:
            damage = str(error)
    if found := comm.gather_items(filter(None, [damage])):
        raise Damaged(found[0])
