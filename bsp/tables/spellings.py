"""The ways in which one id is written or typed. Files, feeds, joins and options share these."""

from collections.abc import Callable

import polars as pl

from bsp.kernels.text.strings import whole_numbers
from bsp.kernels.text.tokens import FAILED_CELLS
from bsp.partition.exchange.strings import Strings

MISSING = ("\\N", "NA", "NULL", "null", "Null", "N/A", "n/a", "<NA>", "None", *FAILED_CELLS)
MISSING_IDS = (*MISSING, "nan", "NaN", "NAN", "na")  # NaN is a number, but no id
EXACT_BITS: dict[pl.DataType, int] = {pl.Float64(): 53, pl.Float32(): 24, pl.Float16(): 11}
UUID_PARTS = ((0, 8), (8, 4), (12, 4), (16, 4), (20, 12))  # of its 32 hex digits

Spelling = Callable[[pl.Series], pl.Series]


def integers(column: pl.Series, decimal: str = "") -> pl.Series:
    """The integer that each value is or spells, such as 2.0 and 1e+05; null if there is none.

    A float too large to be told from its neighbours is none. `decimal` is as in `Batch`.
    """
    name, column = column.name, column.alias("")
    if column.dtype.is_integer():
        return column.alias(name)
    if column.dtype.is_float():
        is_exact = column.abs() < 2.0 ** EXACT_BITS[column.dtype]
        values, is_whole = column.cast(pl.Int64, strict=False), is_exact & (column % 1 == 0)
    elif column.dtype.is_decimal():
        values = column.cast(pl.Int128)
        is_whole = values.cast(column.dtype, strict=False) == column
    else:
        texts = Strings.of(column.cast(pl.String))
        sizes, signs = whole_numbers(texts.text, texts.starts, (decimal or ".").encode())
        values, is_whole = pl.Series(sizes), pl.Series(signs != 0)
        if signs.min(initial=0) < 0:
            values = values.cast(pl.Int128) * pl.Series(signs)
    if not is_whole.all():
        values = values.set(~is_whole.fill_null(False), None)
    return values.alias(name)


def are_text(column: pl.Series, numbers: pl.Series) -> bool:
    """Whether a column of text, which spells these `integers`, makes all ids strings."""
    if numbers.null_count() == column.null_count():
        return False
    return not column.alias("").filter(numbers.is_null()).is_in(MISSING_IDS).all()


def stored(column: pl.Series) -> pl.Series:
    """A typed column as text, bytes or numbers, if it is another name for one of those."""
    if isinstance(column.dtype, pl.BaseExtension):  # such as Arrow's UUID
        column = column.ext.storage()
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column


def spelling_of_bytes(columns: list[pl.Series], total: Callable[[int], int]) -> Spelling:
    """How binary ids are written: as the text that all are, else as UUIDs, else in hex.

    `total` adds a count over the ranks, so that all choose alike.
    """
    if not total(not all(map(_is_printable, columns))):
        return lambda column: column.cast(pl.String)
    if not total(not all((column.bin.size() == 16).all() for column in columns)):
        return _as_uuids
    return lambda column: column.bin.encode("hex")


def _is_printable(column: pl.Series) -> bool:
    try:
        return not column.cast(pl.String).str.contains(r"[\x00-\x1f]").any()
    except pl.exceptions.PolarsError:
        return False


def _as_uuids(column: pl.Series) -> pl.Series:
    digits = column.bin.encode("hex")
    parts = pl.concat_str([digits.str.slice(*part) for part in UUID_PARTS], separator="-")
    return pl.select(parts).to_series().alias(column.name)
