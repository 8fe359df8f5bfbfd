"""What the folders above a file say about it. Nothing here is collective."""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from bsp.errors import InputError
from bsp.io.assembly.batch import Batch
from bsp.io.formats import refused
from bsp.io.schema import naming

PARTITION = re.compile(r"([^=]+)=(.*)")
# How Spark, DuckDB, pyarrow, Polars and Hive name the files of a table.
PART = re.compile(r"(part|data)[-_.]\d|[0-9a-f]{8}|\d+[._]\D|\d+_\d")
NULL = "__HIVE_DEFAULT_PARTITION__"


def keys_of(folders: Sequence[str]) -> dict[str, str | None]:
    """The column and the value in each name such as `year=2024`."""
    pairs = (map(unquote, found.groups()) for x in folders if (found := PARTITION.fullmatch(x)))
    return {key: None if value in (NULL, "") else value for key, value in pairs}


def typed_values(name: str, texts: Sequence[str | None]) -> pl.Series:
    """In a type that spells them the same way, so that `007` and `7` stay apart."""
    column = pl.Series(name, texts, pl.String)
    for dtype in (pl.Int64, pl.UInt64, pl.Float64):
        if (numbers := column.cast(dtype, strict=False)).cast(pl.String).equals(column):
            return numbers
    if column.is_in(["true", "false"]).all():
        return column == "true"
    if column.str.contains(r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d+)?)?$").all():
        is_day = (column.str.len_bytes() == 10).all()
        times = column.str.replace("T", " ").str.to_datetime(
            "%Y-%m-%d" if is_day else "%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False
        )
        if times.null_count() == column.null_count():
            return times.dt.date() if is_day else times
    return column


def _partitions(path: Path) -> list[Path]:
    """The folders named `column=value` that the file is in, from the innermost."""
    return list(takewhile(lambda x: PARTITION.fullmatch(x.name), path.absolute().parents))


def table_of(path: Path) -> Path:
    """The folder above any partitions that the path is in."""
    return path.absolute().parents[len(_partitions(path))]


def add_keys(path: Path, batch: Batch) -> None:
    """Give the rows of a part that is read by itself the columns that its folders stand for.

    A file that a person named, as in `seed=3/edges.csv`, is no part.
    """
    folders = _partitions(path)[::-1] if PART.match(path.name) else []
    for name, value in keys_of([x.name for x in folders]).items():
        if name not in batch.table.schema:
            one = (
                typed_values(name, [value]) if batch.typed else pl.Series(name, [value], pl.String)
            )
            batch.table = batch.table.with_columns(one.new_from_index(0, batch.table.height))


def check_alone(path: Path, columns: Sequence[str]) -> None:
    """Refuse a part of a table whose rows or ids cannot be known from the file."""
    table = table_of(path)
    if PART.match(path.name):
        refused.refuse_inside(path, table)
    lost = [key for key in keys_of([x.name for x in _partitions(path)]) if key not in columns]
    ends = naming.usual_ends([*columns, *lost]) or ()
    places = [*ends, naming.usual_id([*columns, *lost]) or 0]
    if lost and (max(places) >= len(columns) or len(columns) == 1):
        raise InputError(
            f"{path} lacks the column {lost[0]!r}, which the name of its folder holds. Name the "
            f"whole table, {table}, whose parts must be Parquet or Arrow files"
        )
