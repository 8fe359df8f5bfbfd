"""Tables as delimited text that reads back as the same table."""

import importlib
import io
from collections.abc import Callable, Iterator

import polars as pl

from bsp.errors import InputError
from bsp.io.schema.naming import TAG
from bsp.kernels import threads
from bsp.partition.runtime.comm import Comm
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
    is_fragile = pl.col(pl.String).str.contains(FRAGILE[separator]).any()
    fragile = pl.String in rows.dtypes and any(rows.select(is_fragile).row(0))
    is_quoted, rows = comm.total(fragile), with_safe_header(rows)

    def text(some: pl.DataFrame, is_first: bool) -> bytes:
        some.write_csv(
            buffer := io.BytesIO(),
            include_header=header and is_first and separator != " ",
            separator=separator,
            quote_style="non_numeric" if is_quoted else "necessary",
            null_value="NA" if separator == " " else "",
        )
        if separator == " " and any(dtype.is_float() for dtype in rows.dtypes[-1:]):
            return buffer.getvalue().replace(b" inf\n", b" infinity\n")  # as Graphalytics spells it
        return buffer.getvalue()

    return _packed(rows, text, packer)


def line_chunks(lines: pl.Series, packer: str | None) -> Iterator[bytes]:
    def text(some: pl.DataFrame, _: bool) -> bytes:
        some.write_csv(buffer := io.BytesIO(), include_header=False, quote_style="never")
        return buffer.getvalue()

    return _packed(lines.to_frame(), text, packer)


def _packed(
    rows: pl.DataFrame, text: Callable[[pl.DataFrame, bool], bytes], packer: str | None
) -> Iterator[bytes]:
    module = packer and importlib.import_module(packer)

    def chunk(start: int) -> bytes:
        plain = text(rows.slice(start, CHUNK_ROWS), start == 0)
        return module.compress(plain, **LEVELS.get(packer or "", {})) if module else plain

    yield from threads.each(chunk, range(0, max(rows.height, 1), CHUNK_ROWS))
