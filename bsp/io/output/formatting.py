"""Tables as delimited text that reads back as the same table."""

import importlib
import io
from collections.abc import Iterator
from typing import Literal

import polars as pl

from bsp.errors import InputError
from bsp.io.schema.naming import TAG
from bsp.partition.runtime.comm import Comm
from bsp.tables.columns import split_type

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": " ", ".e": " ", ".v": " ", ".edgelist": " "}
# The defaults take over 4 times as long, for files that are at most a sixth smaller.
LEVELS = {"gzip": {"compresslevel": 4}, "lzma": {"preset": 1}}
CHUNK_ROWS = 1 << 19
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
    texts = [column for column in rows if column.dtype == pl.String]
    fragile = comm.total(any(column.str.contains(FRAGILE[separator]).any() for column in texts))
    quoting: Literal["non_numeric", "necessary"] = "non_numeric" if fragile else "necessary"
    header, rows = header and separator != " ", with_safe_header(rows)

    def generate() -> Iterator[bytes]:
        for start in range(0, max(rows.height, 1), CHUNK_ROWS):
            buffer = io.BytesIO()
            rows[start : start + CHUNK_ROWS].write_csv(
                buffer,
                include_header=header and start == 0,
                separator=separator,
                quote_style=quoting,
                null_value="NA" if separator == " " else "",
            )
            text = buffer.getvalue()
            if separator == " " and any(dtype.is_float() for dtype in rows.dtypes[-1:]):
                text = text.replace(b" inf\n", b" infinity\n")  # as Graphalytics spells it
            yield _packed(text, packer)

    return generate()


def line_chunks(lines: pl.Series, packer: str | None) -> Iterator[bytes]:
    for start in range(0, len(lines), CHUNK_ROWS):
        buffer, rows = io.BytesIO(), lines[start : start + CHUNK_ROWS].to_frame()
        rows.write_csv(buffer, include_header=False, quote_style="never")
        yield _packed(buffer.getvalue(), packer)


def _packed(text: bytes, packer: str | None) -> bytes:
    return (
        importlib.import_module(packer).compress(text, **LEVELS.get(packer, {})) if packer else text
    )
