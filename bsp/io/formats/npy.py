"""Reading a run of the rows of an array that NumPy saved. Nothing here is collective."""

import math
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.io import files
from bsp.io.schema.layout import MOST_COLUMNS
from bsp.kernels.types import Array

CHUNK_ITEMS = 1 << 20
MOST_HEADER_BYTES = 1 << 20
POLARS_UNITS = ("D", "ms", "us", "ns")  # of times


class Stored(NamedTuple):
    """An array in a .npy file, or the `member` of a .npz file. It is never unpickled."""

    path: Path
    member: str | None
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    is_fortran: bool

    @property
    def transposed(self) -> "Stored":
        return self._replace(shape=self.shape[::-1], is_fortran=not self.is_fortran)

    def _items(self, file: IO[bytes], start: int, count: int) -> Array:
        if self.dtype.hasobject:
            raise InputError(
                f"{self.path}: {self.member or 'it'} holds pickled objects, which could run code "
                "if they were loaded. Save numbers or strings, as with array.astype(str)"
            )
        file.seek(self.offset + start * self.dtype.itemsize)
        data = file.read(count * self.dtype.itemsize)
        if len(data) < count * self.dtype.itemsize:
            raise ValueError("the file is cut short")
        return np.frombuffer(data, self.dtype).astype(self.dtype.newbyteorder("="), copy=False)

    def rows(self, start: int, stop: int) -> Array:
        length, *inner = self.shape or (1,)
        width, count = math.prod(inner), min(stop, length) - start
        with _opened(self.path, self.member) as file:
            if not self.is_fortran or not width * count:
                return self._items(file, start * width, count * width).reshape(count, *inner)
            columns = [self._items(file, n * length + start, count) for n in range(width)]
        return np.stack(columns).reshape(*inner[::-1], count).T

    def chunks(self) -> Iterator[Array]:
        """All of an array of one dimension, in one pass."""
        with _opened(self.path, self.member) as file:
            for start in range(0, self.shape[0], CHUNK_ITEMS):
                yield self._items(file, start, min(CHUNK_ITEMS, self.shape[0] - start))

    def item(self) -> Any:
        return self.rows(0, 1).item()


@contextmanager
def _opened(path: Path, member: str | None) -> Iterator[IO[bytes]]:
    if member is None:
        with files.unpacked(path) as file:
            yield file
    else:
        with zipfile.ZipFile(path) as archive, archive.open(member) as file:
            yield file


def _stored(path: Path, member: str | None, file: IO[bytes], size: int | None) -> Stored:
    major, _ = np.lib.format.read_magic(file)
    header = (
        np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    )
    shape, is_fortran, dtype = header(file, max_header_size=MOST_HEADER_BYTES)
    if major > 2 and dtype.names:  # its header is UTF-8, and was taken for Latin-1
        dtype.names = tuple(name.encode("latin-1").decode() for name in dtype.names)
    if min(shape, default=0) < 0 or not dtype.itemsize:
        raise ValueError(f"its header gives the shape {shape} and the type {dtype}")
    expected = file.tell() + math.prod(shape) * dtype.itemsize
    if size is not None and size != expected and not dtype.hasobject:
        raise ValueError(
            f"{member or 'it'} has {size:,} bytes, and its header promises {expected:,}"
        )
    return Stored(path, member, file.tell(), dtype, shape, is_fortran)


def arrays(path: Path) -> dict[str, Stored]:
    """By their names in a .npz file. That of a .npy file has the file's."""
    if not files.start_of(path).startswith(b"PK"):
        size = None if files.compression_of(path) else path.stat().st_size
        with _opened(path, None) as file:
            return {path.name.partition(".")[0]: _stored(path, None, file, size)}
    found = {}
    with zipfile.ZipFile(path) as archive:
        if len(archive.infolist()) > MOST_COLUMNS:
            raise InputError(f"{path}: over {MOST_COLUMNS:,} arrays")
        for member in archive.infolist():
            with archive.open(member) as file:
                name = member.filename
                found[name.removesuffix(".npy")] = _stored(path, name, file, member.file_size)
    return found


def column(name: str, values: Array) -> pl.Series:
    """NumPy has no null, so an empty text stands for one."""
    if values.dtype.kind in "cV":
        raise ValueError(f"{name} holds {values.dtype}, for which a table has no type")
    if values.dtype.kind == "M" and np.datetime_data(values.dtype)[0] not in POLARS_UNITS:
        values = values.astype("datetime64[ms]")
    if values.dtype == np.float16:
        values = values.astype(np.float32)
    values = np.ascontiguousarray(values)
    if values.dtype.kind == "U":  # Polars would take any code point on trust
        codes = values.view(np.uint32)
        if ((codes > sys.maxunicode) | (codes >> 11 == 0xD800 >> 11)).any():
            raise ValueError(f"{name} holds text that is not Unicode")
    series = pl.Series(name, values)
    is_text = values.dtype.kind in "SU" and values.ndim == 1
    return series.cast(pl.String).replace("", None) if is_text else series
