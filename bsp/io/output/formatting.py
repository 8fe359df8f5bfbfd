"""Tables as delimited text that reads back as the same table."""

import importlib
import io
from collections.abc import Iterator
from typing import Any

import polars as pl

from bsp.errors import InputError
from bsp.io.schema.naming import TAG
from bsp.kernels import threads
from bsp.kernels.text import words
from bsp.partition.runtime.comm import Comm
from bsp.tables import pieces
from bsp.tables.columns import split_type

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": " ", ".e": " ", ".v": " ", ".edgelist": " "}
# The defaults take over 4 times as long, for files that are at most a sixth smaller.
LEVELS = {"gzip": {"compresslevel": 4, "mtime": 0}, "lzma": {"preset": 1}}
CHUNK_ROWS = 1 << 16  # which one thread formats and compresses
# Text that a reader would trim, split or take for a comment unless it were quoted.
FRAGILE = {" ": r"^[#%]|\t", ",": r"^[#%\s]|\s$", "\t": r"^[#%\s]|\s$"}
STRING_IDS = {name: f"{name}:string" for name in ("source", "target", "id")}


def with_safe_header(rows: pl.DataFrame) -> pl.DataFrame:
    """A name such as `age:int` gets its real type as well, since reading takes the last one off."""
    names = {}
    for name, dtype in rows.schema.items():
        if split_type(name)[1] and not TAG.search(name) and name not in STRING_IDS.values():
            kind = "long" if dtype.is_integer() else "double" if dtype.is_numeric() else "string"
            names[name] = f"{name}:{'boolean' if dtype == pl.Boolean else kind}"
    return rows.rename(names)


def chunks(
    comm: Comm, rows: pl.DataFrame, suffix: str, header: bool, packer: str | None
) -> Iterator[bytes]:
    """Collective when called, but not while iterated. `packer` is a compression module."""
    separator = SEPARATORS[suffix]
    for column in rows:
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
            raise InputError(
                f"text cannot hold {column.name!r}, of type {column.dtype}: use .parquet"
            )
    fragile = any(
        any(pieces.each(column, lambda some: some.str.contains(FRAGILE[separator]).any()))
        for column in rows
        if column.dtype == pl.String
    )
    style = {"separator": separator, "null_value": "NA" if separator == " " else ""}
    style["quote_style"] = "non_numeric" if comm.total(fragile) else "necessary"
    return _packed(with_safe_header(rows), header and separator != " ", packer, style)


def line_chunks(lines: pl.Series, packer: str | None) -> Iterator[bytes]:
    return _packed(lines.to_frame(), False, packer, {"quote_style": "never"})


def word_chunks(lists: pl.Series, packer: str | None) -> Iterator[bytes]:
    """A line for each list. No list is empty, and no item has a blank."""

    def chunk(rows: slice) -> bytes:
        some = lists[rows]
        if some.dtype == pl.List(pl.Int64):
            text = words.lines(some.explode().to_numpy(), some.list.len().to_numpy())
        else:
            text = b"".join(line_chunks(some.cast(pl.List(pl.String)).list.join(" "), None))
        return _compressed(text, packer)

    pieces = threads.cut(len(lists), int(lists.list.len().sum()) / max(len(lists), 1))
    yield from threads.each(chunk, pieces) if len(lists) else [_compressed(b"", packer)]


def _compressed(text: bytes, packer: str | None) -> bytes:
    return (
        importlib.import_module(packer).compress(text, **LEVELS.get(packer, {})) if packer else text
    )


def _packed(
    rows: pl.DataFrame, header: bool, packer: str | None, style: dict[str, Any]
) -> Iterator[bytes]:
    def chunk(start: int) -> bytes:
        buffer, some = io.BytesIO(), rows.slice(start, CHUNK_ROWS)
        some.write_csv(buffer, include_header=header and start == 0, **style)
        text = buffer.getvalue()
        if style.get("separator") == " " and any(dtype.is_float() for dtype in rows.dtypes[-1:]):
            text = text.replace(b" inf\n", b" infinity\n")  # as Graphalytics spells it
        return _compressed(text, packer)

    yield from threads.each(chunk, range(0, max(rows.height, 1), CHUNK_ROWS))
