"""Files with one writer and a checksum, and telling damage from a passing error.

No two ranks ever write one file. An NFS client sends back whole pages, so two hosts that wrote
beside each other would wipe out each other's bytes.
"""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from zlib_ng import zlib_ng

from bsp.errors import InputError
from bsp.kernels import threads
from bsp.partition.runtime.comm import Comm

BLOCK_BYTES = 1 << 22


class Damaged(InputError):
    """A stored file is missing, or has a wrong checksum. Any other error may pass."""


class PartWriter(io.RawIOBase):
    """A new file. It hides its descriptor, so that no library can blur the cause of a failure."""

    def __init__(self, path: Path, is_summed: bool) -> None:
        self.file, self._is_summed = path.open("xb", buffering=0), is_summed
        self.size = self.crc32 = 0
        self.error: OSError | None = None

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.size

    def write(self, data: Any) -> int:
        content = memoryview(data).cast("B")

        def write_block(start: int, stop: int) -> int:
            at = start
            while at < stop:
                at += os.pwrite(self.file.fileno(), content[at:stop], self.size + at)
            return zlib_ng.crc32(content[start:stop]) if self._is_summed else 0

        try:
            self.crc32 = _by_blocks(write_block, len(content), self.crc32)
        except OSError as error:
            self.error, error.filename = error, self.file.name
            raise
        self.size += len(content)
        return len(content)

    def sync(self) -> None:
        os.fsync(self.file.fileno())


@contextmanager
def writing(path: Path, is_summed: bool = False) -> Iterator[Any]:
    """A `PartWriter`, whose file is on the disk at the end. Not collective."""
    writer = PartWriter(path, is_summed)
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


def size_of(path: Path) -> int:
    with reading(path) as file:
        return file.seek(0, os.SEEK_END)


def read(path: Path, crc32: int, offset: int = 0, length: int = -1) -> bytes:
    with reading(path) as file:
        file.seek(offset)
        content = file.read(length)
    verify_bytes(path, memoryview(content), crc32)
    return content


def verify(path: Path, crc32: int) -> None:
    def read_block(start: int, stop: int) -> int:
        return zlib_ng.crc32(os.pread(file.fileno(), stop - start, start))

    with reading(path) as file:
        _compare(path, _by_blocks(read_block, size_of(path)), crc32)


def verify_bytes(path: Path, content: memoryview, crc32: int) -> None:
    """Of some bytes that came from the file."""
    found = _by_blocks(lambda start, stop: zlib_ng.crc32(content[start:stop]), len(content))
    _compare(path, found, crc32)


def _by_blocks(work: Callable[[int, int], int], size: int, crc32: int = 0) -> int:
    """Have the threads work on each block of so many bytes, and join the blocks' checksums."""
    blocks = [(at, min(at + BLOCK_BYTES, size)) for at in range(0, size, BLOCK_BYTES)]
    for (start, stop), own in zip(blocks, threads.each(lambda x: work(*x), blocks), strict=True):
        crc32 = zlib_ng.crc32_combine(crc32, own, stop - start)
    return crc32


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
