"""Finding input files, and opening them as streams of UTF-8. Nothing here is collective."""

import glob
import importlib
import io
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from bsp.errors import InputError
from bsp.io import formats
from bsp.io.formats import refused
from bsp.io.formats.registry import Format
from bsp.io.options import ReadOptions
from bsp.storage import paths
from bsp.storage.paths import PathLike
from bsp.words import option

ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": ZSTD, ".zstd": ZSTD}
MAGIC = {b"\x1f\x8b": "gzip", b"BZh91AY": "bz2", b"\xfd7zXZ": "lzma", b"\x28\xb5\x2f\xfd": ZSTD}
# MovieLens's ratings and users, or its movies; and no IPv6 addresses
DOUBLE_COLONS = re.compile(rb"\d+::(?:[\w.]+|[^\n]* \(\d{4}\))::")
# As in nodes.csv and g.vertices.csv, and unlike graph_100_nodes.txt.
VERTEX_NAME = re.compile(r"(?i)(^|\.|[^\d][-_])(vertices|nodes|nodelist)(\.|$)")
MOST_ROW_BYTES = 1 << 28
MOST_FILES = 1_000_000
START_BYTES = 1 << 16
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
NOT_DATA = (".properties", ".md", ".crc")  # left out when a folder is listed


def not_utf8() -> str:
    return f"not UTF-8 text. Name its encoding, as in {option('encoding', 'cp1252')}"


def suffix_of(path: Path) -> str:
    """The extension under any compression's, in lower case."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()


def listing(inputs: Sequence[PathLike]) -> tuple[list[Path], list[Path]]:
    """The edge files that paths, folders and globs name, and the vertex files among them."""
    edges: list[Path] = []
    vertices: list[Path] = []
    for path in (path for pattern in inputs for path in matches(pattern)):
        for file in _files(path):
            steps = map(Path, file.relative_to(path).parts)
            is_listed = suffix_of(file) == ".v" or any(map(is_of_vertices, steps))
            (vertices if is_listed else edges).append(file)
    # A Graphalytics graph is a pair of files.
    pairs = (path.with_suffix(".v") for path in edges if path.suffix == ".e")
    vertices = vertices or [path for path in pairs if path.is_file()]
    if len(edges) + len(vertices) > MOST_FILES:
        raise InputError(f"the input has over {MOST_FILES:,} files")
    return edges, vertices


def tables(inputs: Sequence[PathLike]) -> list[Path]:
    """The files that paths, folders and globs name."""
    return [file for pattern in inputs for path in matches(pattern) for file in _files(path)]


def matches(pattern: PathLike) -> list[Path]:
    path = Path(pattern).expanduser()
    if str(pattern) == "-":
        raise InputError("standard input cannot be shared among ranks: save it to a file")
    found = [path] if path.exists() else sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207
    if not found or str(pattern) == "":
        raise InputError(f"{pattern}: no such file")
    paths.reads(found)
    return found


def is_data(entry: Path) -> bool:
    """Whether an entry of a folder is part of the input."""
    is_aside = entry.name.upper().startswith((".", "_", "README", "LICENSE"))
    return not is_aside and entry.suffix not in NOT_DATA


def is_of_vertices(entry: Path) -> bool:
    """Whether an entry of a folder is its vertex table."""
    return bool(VERTEX_NAME.search(entry.name)) or suffix_of(entry) == ".v"


def _files(path: Path) -> list[Path]:
    """A folder such as a Delta table is itself one input."""
    if path.is_dir() and formats.of_folder(path) is None:
        refused.refuse_folder(path)
        if not (entries := sorted(filter(is_data, path.iterdir()))):
            raise InputError(f"{path}: the folder holds no data files")
        return [file for entry in entries for file in _files(entry)]
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{path}: not a regular file; save what a pipe brings to a file first")
    return [path]


def format_of(path: Path) -> Format | None:
    """None for a file that nothing marks as more than text."""
    if path.is_dir():
        return formats.of_folder(path)
    return formats.of_file(suffix_of(path), start_of(path))


def contents(path: Path) -> list[Path]:
    """The files that one input stands for."""
    if not path.is_dir():
        return [path]
    if (form := formats.of_folder(path)) and form.function("contents"):
        return list(form.function("contents")(path))
    return sorted(entry for entry in path.rglob("*") if entry.is_file())


def start_of(path: Path) -> bytes:
    """The first unpacked bytes, after any byte-order mark."""
    with unpacked(path) as file:
        return bytes(file.read(START_BYTES).removeprefix(BYTE_ORDER_MARK))


def compression_of(path: Path) -> str | None:
    """The module that unpacks the file."""
    with path.open("rb") as file:
        start = file.read(8)
    named = COMPRESSIONS.get(path.suffix.lower())
    if named == "bz2" and start.startswith(b"BZh"):
        return named
    return next((module for magic, module in MAGIC.items() if start.startswith(magic)), None)


class _Recoded(io.RawIOBase):
    """A text stream as UTF-8 bytes; if it `has_colons`, with a tab for each `::`."""

    def __init__(self, text: IO[str], has_colons: bool) -> None:
        self.text, self.has_colons = text, has_colons

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        text = self.text.read(max(len(buffer) // 4 - 1, 1))
        if self.has_colons:
            is_cut = (len(text) - len(text.rstrip(":"))) % 2
            text = (text + self.text.read(is_cut)).replace("::", "\t")
        data = text.encode()
        buffer[: len(data)] = data
        return len(data)


def is_streamed(path: Path, options: ReadOptions) -> bool:
    """Whether the file can only be read from its start."""
    with opened(path, options) as file:
        return isinstance(file, io.BytesIO) or not file.seekable() or bool(compression_of(path))


@contextmanager
def opened(path: Path, options: ReadOptions) -> Iterator[IO[bytes]]:
    """The file's text as UTF-8. A fault in unpacking or decoding becomes an InputError."""
    with unpacked(path) as file:
        try:
            start = file.peek(1)
            has_colons = bool(DOUBLE_COLONS.match(start)) and not options.separator
            # A text stream also turns the bare carriage returns of Excel for Mac into newlines.
            has_newlines = b"\n" in start or b"\r" not in start[:-1] or b"\0" in start
            if (form := formats.of_file(suffix_of(path), start)) and form.kind == "delimited":
                yield io.BytesIO(form.function("as_csv")(path, options))
            elif options.is_utf8 and has_newlines and not has_colons:
                yield file
            else:
                text = io.TextIOWrapper(file, options.encoding)
                yield io.BufferedReader(_Recoded(text, has_colons), 1 << 20)
        except UnicodeError as error:
            raise InputError(f"{path}: not {options.encoding} text: {error}") from None


@contextmanager
def unpacked(path: Path) -> Iterator[Any]:
    with importlib.import_module(compression_of(path) or "io").open(path, "rb") as file:
        try:
            yield file
        except Exception as error:
            # zlib, lzma and zstd each have an error class of their own.
            packed = type(error).__name__ in ("error", "LZMAError", "ZstdError")
            if packed or isinstance(error, EOFError | OSError):
                raise InputError(f"{path}: cannot be read, or is damaged: {error}") from None
            raise
