"""The formats of tables that are not text. One process writes each file; nothing is collective."""

import datetime
import io
import math
from collections.abc import Callable
from typing import IO, Any

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.extras import optional
from bsp.io.output.formatting import with_safe_header
from bsp.tables.columns import as_json

CHUNK_ROWS = 1 << 19
GROUP_ROWS = 1 << 17  # stated, or the file would show how the rows lay in memory
GROUP_BYTES = 1 << 23
SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = (1 << 20) - 1, 1 << 14, (1 << 15) - 1
SHEET_DIGITS = 15  # a spreadsheet rounds a longer number
EXACT_IN_FLOAT = 2**53


def write(rows: pl.LazyFrame, file: IO[bytes], suffix: str, row_bytes: int = 1) -> None:
    """A writer holds some groups of rows at once, so wide rows get smaller groups."""
    group = min(max(GROUP_BYTES // row_bytes, 1), GROUP_ROWS)
    writer = WRITERS[suffix]
    writer(rows, file, group) if writer in (_parquet, _arrow) else writer(rows, file)


def _parquet(rows: pl.LazyFrame, file: IO[bytes], group: int) -> None:
    try:
        rows.sink_parquet(file, compression_level=1, row_group_size=group)
    except pl.exceptions.InvalidOperationError as error:  # such as a record without fields
        raise InputError(f"Parquet cannot hold this table: {str(error).split('. ')[0]}") from None


def _arrow(rows: pl.LazyFrame, file: IO[bytes], group: int) -> None:
    # Plain strings, since readers older than Arrow 15 do not know string views.
    rows.sink_ipc(file, compat_level=pl.CompatLevel.oldest(), record_batch_size=group)


def _npy(rows: pl.LazyFrame, file: IO[bytes]) -> None:
    """An array of records, so that ids stay exact beside floats."""
    dtype = np.dtype([(name, _npy_type(rows, name)) for name in rows.collect_schema()])
    count = rows.select(pl.len()).collect().item()
    header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False}
    try:
        np.lib.format.write_array_header_2_0(file, header | {"shape": (count,)})
    except UnicodeEncodeError as error:
        name = error.object[error.start]
        raise InputError(f".npy cannot hold {name!r} in a column's name: rename it") from None
    for start in range(0, count, CHUNK_ROWS):
        some = rows.slice(start, CHUNK_ROWS).collect()
        records = np.empty(some.height, dtype)
        for column in some:
            is_text = dtype[column.name].kind == "U"
            records[column.name] = column.cast(pl.String).fill_null("") if is_text else column
        file.write(records.tobytes())


def _npy_type(rows: pl.LazyFrame, name: str) -> np.dtype[Any]:
    """NumPy has no null: a missing number is NaN, a missing time NaT, and a missing text empty."""
    column, dtype = pl.col(name), rows.collect_schema()[name]

    def found(aggregate: pl.Expr) -> Any:
        return rows.select(aggregate).collect(engine="streaming").item() or 0

    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return np.dtype(f"U{max(found(column.cast(pl.String).str.len_chars().max()), 1)}")
    try:
        model = pl.Series([], dtype=dtype).to_numpy()
    except pl.exceptions.InvalidOperationError:  # integers of 128 bits
        model = np.empty(0, object)
    if model.dtype.hasobject or dtype == pl.Struct:
        raise InputError(f".npy cannot hold {name!r}, of type {dtype}: use .parquet")
    if model.dtype.kind in "biu" and found(column.null_count()):
        if model.ndim > 1 or found(column.cast(pl.Float64).abs().max()) >= EXACT_IN_FLOAT:
            raise InputError(f".npy cannot hold the nulls in {name!r} exactly: use .parquet")
        return np.dtype(np.float64)
    return np.dtype((model.dtype, model.shape[1:]))


def _xlsx(rows: pl.LazyFrame, file: IO[bytes]) -> None:
    count, width = rows.select(pl.len()).collect().item(), len(rows.collect_schema())
    if count > SHEET_ROWS or width > SHEET_COLUMNS:
        raise InputError(
            f"a sheet holds {SHEET_ROWS:,} rows of {SHEET_COLUMNS:,} columns, and this table has "
            f"{count:,} of {width:,}: use .csv or .parquet"
        )
    table = pl.DataFrame([_for_sheet(column) for column in with_safe_header(rows.collect())])
    settings = {"in_memory": True, "remove_timezone": True}
    book = optional("xlsxwriter", "excel").Workbook(buffer := io.BytesIO(), settings)
    sheet, plain = book.add_worksheet(), book.add_format()
    dates = {
        datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
        datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
    }
    for row, cells in enumerate([table.columns, *table.iter_rows()]):
        for place, cell in enumerate(cells):
            if isinstance(cell, str) and cell.startswith("<r>"):  # it would pass for markup
                sheet.write_rich_string(row, place, cell[0], plain, cell[1:])
            elif isinstance(cell, str) or (isinstance(cell, float) and not math.isfinite(cell)):
                sheet.write_string(row, place, str(cell))  # `write` would make formulas and links
            elif cell is not None:
                sheet.write(row, place, cell, dates.get(type(cell)))
    sheet.freeze_panes(1, 0)
    book.close()
    file.write(buffer.getvalue())  # a zip file that fails would try again when it is collected


def _for_sheet(column: pl.Series) -> pl.Series:
    """As text, if a spreadsheet has no such type or would change a value."""
    dtype: Any = column.dtype
    if dtype in (pl.Binary, pl.Duration):
        raise InputError(f"a sheet cannot hold {column.name!r}, of type {dtype}: use .parquet")
    if dtype.is_nested():
        column = as_json(column)
    elif dtype.is_integer():
        is_long = (column.cast(pl.Float64).abs() >= 10.0**SHEET_DIGITS).any()
        column = column.cast(pl.String) if is_long else column
    elif dtype in (pl.Date, pl.Datetime):
        is_odd = getattr(dtype, "time_zone", None) or (column.dt.year() <= 1900).any()
        column = column.cast(pl.String) if is_odd else column
    elif not (dtype.is_float() or dtype == pl.Boolean):
        column = column.cast(pl.String)
    if column.dtype == pl.String and (column.str.len_chars() > CELL_CHARACTERS).any():
        raise InputError(
            f"a cell holds {CELL_CHARACTERS:,} characters, and {column.name!r} has a longer text"
        )
    return column


WRITERS: dict[str, Callable[..., None]] = {
    ".parquet": _parquet,
    ".arrow": _arrow,
    ".feather": _arrow,
    ".ipc": _arrow,
    ".npy": _npy,
    ".xlsx": _xlsx,
}
