"""Arrow IPC: the file format, which Feather 2 is, and the stream format.

Polars decodes both. It gives neither a schema's metadata nor the places of a stream's batches,
so those few fields are looked up here, by their numbers in Arrow's FlatBuffers schemas.
"""

import io
import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from bsp.io import files
from bsp.io.formats import parts, refused, typed
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import Head

MAGIC, CONTINUATION = b"ARROW1", -1
SCHEMA, RECORD_BATCH = 1, 3


class FlatBuffer(NamedTuple):
    """One of its tables."""

    data: mmap.mmap
    place: int

    def _at(self, code: str, place: int) -> int:
        return struct.unpack_from(f"<{code}", self.data, place)[0]  # type: ignore[no-any-return]

    def _field(self, number: int) -> int:
        """Its place, or 0 if it is left out."""
        fields, entry = self.place - self._at("i", self.place), 4 + 2 * number
        offset = self._at("H", fields + entry) if entry < self._at("H", fields) else 0
        return offset and self.place + offset

    def at(self, pointer: int) -> "FlatBuffer":
        return FlatBuffer(self.data, pointer + self._at("I", pointer))

    def number(self, field: int, code: str) -> int:
        return (place := self._field(field)) and self._at(code, place)

    def table(self, field: int) -> "FlatBuffer":
        return self.at(self._field(field))

    def tables(self, field: int) -> Iterator["FlatBuffer"]:
        start = self._field(field) and self.table(field).place
        return (self.at(start + 4 * n) for n in range(1, (start and self._at("I", start)) + 1))

    def structs(self, field: int, code: str) -> Iterator[tuple[int, ...]]:
        start = self._field(field) and self.table(field).place
        size = (start and self._at("I", start)) * struct.calcsize(code)
        return struct.iter_unpack(code, self.data[start + 4 : start + 4 + size])

    def text(self, field: int) -> bytes:
        start = self.table(field).place
        return self.data[start + 4 : start + 4 + self._at("I", start)]


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data


def _messages(data: mmap.mmap) -> Iterator[tuple[int, FlatBuffer, slice]]:
    """Of a stream: each one's kind, its header, and its bytes."""
    start = 0
    while start < len(data):
        marker, size = struct.unpack_from("<ii", data, start)
        if marker == CONTINUATION and not size:
            if start + 8 < len(data):
                raise ValueError("more follows the end of the stream")
            return
        if marker != CONTINUATION or size < 0:
            raise ValueError(f"no message starts at byte {start:,}")
        message = FlatBuffer(data, 0).at(start + 8)
        if (stop := start + 8 + size + message.number(3, "Q")) > len(data):
            raise ValueError("the stream is cut short")
        yield message.number(1, "B"), message.table(2), slice(start, stop)
        start = stop


def _footer(data: mmap.mmap) -> FlatBuffer:
    if data[-6:] != MAGIC:
        raise ValueError("the file is cut short")
    return FlatBuffer(data, 0).at(len(data) - 10 - struct.unpack("<i", data[-10:-6])[0])


def _has_sound_sizes(message: FlatBuffer) -> bool:
    rows = message.table(2).number(0, "q") if message.number(1, "B") == RECORD_BATCH else 0
    return rows >= 0 and message.number(3, "Q") <= len(message.data)


def _check_blocks(data: mmap.mmap) -> None:
    """Polars trusts the footer's places of dictionaries and batches, and panics at a wrong one."""
    footer = _footer(data)
    for field in (2, 3):
        for start, header, body in footer.structs(field, "<qi4xq"):
            if min(start, header) < 8 or not 0 <= body <= len(data) - start - header:
                raise ValueError("its footer points outside the file")
            # Old files have no marker before the size.
            place = start + 4 * (struct.unpack_from("<i", data, start)[0] == CONTINUATION)
            is_sized = 0 < struct.unpack_from("<i", data, place)[0] <= header
            if not is_sized or not _has_sound_sizes(FlatBuffer(data, 0).at(place + 4)):
                raise ValueError(f"no message starts at byte {start:,}")


def pandas_metadata(path: Path) -> str | None:
    with _mapped(path) as data:
        schema = _footer(data).table(1) if data[:6] == MAGIC else next(_messages(data))[1]
        return next((x.text(1).decode() for x in schema.tables(2) if x.text(0) == b"pandas"), None)


def scan(*paths: Path) -> pl.LazyFrame:
    """Of the file format."""
    return pl.scan_ipc([x.absolute() for x in paths], glob=False, hive_partitioning=False)


def _count(path: Path) -> int:
    with _mapped(path) as data:
        if data[:6] != MAGIC:
            return sum(x.number(0, "Q") for kind, x, _ in _messages(data) if kind == RECORD_BATCH)
        _check_blocks(data)
    return typed.count(scan(path))


def _rows(path: Path, start: int, stop: int) -> pl.LazyFrame:
    with _mapped(path) as data:
        if data[:6] == MAGIC:
            return scan(path).slice(start, stop - start)
        # A shorter stream, without the batches that lie outside the run.
        stream, seen, skipped = io.BytesIO(), 0, 0
        for kind, header, span in _messages(data):
            rows = header.number(0, "Q") if kind == RECORD_BATCH else 0
            if kind == RECORD_BATCH and seen + rows <= start:
                skipped += rows
            elif seen < stop or kind == SCHEMA:
                stream.write(data[span])
            seen += rows
    stream.seek(0)
    return pl.read_ipc_stream(stream).slice(start - skipped, stop - start).lazy()


def describe(path: Path, options: ReadOptions, is_edges: bool) -> Head:
    typed.require_unpacked(path)
    if not (start := files.start_of(path)).startswith(MAGIC):
        refused.refuse(path, start)
    head = typed.head(path, partial(_rows, path), _count(path), pandas_metadata(path))
    if not options.format:
        parts.check_alone(path, head.table.columns)
    return head
