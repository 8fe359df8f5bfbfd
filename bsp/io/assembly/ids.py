"""Giving all ids one type, from all rows on all ranks."""

from functools import partial

import polars as pl

from bsp.errors import InputError
from bsp.graph.build import ENDS
from bsp.io.assembly.batch import Batch, Faults, examined
from bsp.io.assembly.column_types import TypeEvidence
from bsp.kernels import threads
from bsp.kernels.primitives import arrays
from bsp.partition.exchange.strings import Interner
from bsp.partition.runtime.comm import Comm
from bsp.tables import spellings

SAMPLE_ROWS = 100  # which usually show that ids are text


def settle(comm: Comm, edges: list[Batch], vertices: list[Batch], faults: Faults) -> pl.DataType:
    """Collective. Return the type, and reject the rows that lack an id.

    Strings that were interned stay so, and `Batch.column` gives them as written.
    """
    batches, of_edges = edges + vertices, set(map(id, edges))

    def keys(batch: Batch) -> tuple[str, ...]:
        return ENDS if id(batch) in of_edges else ("id",)

    def shows_text(batch: Batch) -> bool:
        return any(_shows_text(batch, name, decimal) for name in keys(batch))

    def integers(batch: Batch, name: str) -> pl.Series:
        if batch.interner not in spelled:
            return spellings.integers(batch.column(name), decimal)
        return spelled[batch.interner].gather(batch.table[name]).alias(name)

    def examine(batch: Batch) -> dict[str, TypeEvidence]:
        found = TypeEvidence()
        for name in keys(batch):
            values = integers(batch, name)
            has_others = values.null_count() > batch.table[name].null_count()
            is_text = has_others and spellings.are_text(batch.column(name), values)
            found |= TypeEvidence(text=True) if is_text else TypeEvidence.of_integers(values)
        return {"id": found} if batch.table.height else {}

    def convert(batch: Batch) -> None:
        for name in keys(batch):
            column = batch.table[name]
            if dtype != pl.String:
                column = integers(batch, name).cast(dtype, wrap_numerical=True)  # all fit
            elif batch.interner is None:
                column = column.cast(dtype)
            if column.has_nulls():
                is_missing = column.is_null()
                faults.reject(batch, is_missing.to_numpy(), partial(_missing, batch, name))
                column = column.filter(~is_missing)
            batch.table = batch.table.with_columns(column)
        batch.interner = batch.interner if dtype == pl.String else None

    _settle_typed(comm, [(x, keys(x)) for x in batches if x.typed], faults)
    marks = set(comm.gather_items({x.decimal for x in batches if not x.typed}))
    decimal = "".join(sorted({mark for some in marks for mark in some or "."}))
    found: TypeEvidence | None = TypeEvidence(text=True)
    spelled: dict[Interner | None, pl.Series] = {}
    if not comm.total(any(map(shows_text, batches[:1])) or any(threads.each(shows_text, batches))):
        interners = {batch.interner for batch in edges if batch.interner is not None}
        spelled = {interner: _integers_of(interner, decimal) for interner in interners}
        found = examined(comm, examine, batches).get("id")
    has_rows = comm.total(sum(batch.table.height for batch in batches))
    found = found if found and has_rows else TypeEvidence(digits=True)
    dtype = found.dtype
    if dtype == pl.Int64 and found.low >= -(2**31) and found.high < 2**31:
        dtype = pl.Int32()  # half the memory, until the graph is built
    if dtype != pl.String:
        spelled = {x: values.cast(dtype, strict=False) for x, values in spelled.items()}
    threads.each(convert, batches)
    return dtype


def _missing(batch: Batch, name: str, row: int) -> str:
    written = batch.column(name, slice(row, row + 1))[0]
    return f"the {name} is {written}, a missing value" if written else f"the {name} is empty"


def _shows_text(batch: Batch, name: str, decimal: str) -> bool:
    if batch.declared.get(name) == "text":
        return True
    if batch.table[name].dtype != pl.String and batch.interner is None:
        return False
    first = batch.column(name, slice(SAMPLE_ROWS))
    return batch.typed or spellings.are_text(first, spellings.integers(first, decimal))


def _integers_of(interner: Interner, decimal: str) -> pl.Series:
    """By number, so that each distinct string is judged once."""

    def spell(rows: slice) -> pl.DataFrame:
        return spellings.integers(interner.take(numbers[rows]).series(), decimal).to_frame()

    numbers = arrays.positions(len(interner))
    tables = threads.each(spell, threads.cut(len(numbers)))
    return pl.concat(tables, how="vertical_relaxed", rechunk=True).to_series()


def _settle_typed(comm: Comm, keyed: list[tuple[Batch, tuple[str, ...]]], faults: Faults) -> None:
    """Collective. Turn the ids of tables that have types into integers or strings."""

    def convert(batch: Batch, names: tuple[str, ...]) -> None:
        for column in (spellings.stored(batch.table[name]) for name in names):
            if column.dtype == pl.Binary:
                column = spell(column)
            if column.dtype == pl.String:
                is_empty = column.str.len_bytes() == 0
                column = column.set(is_empty.fill_null(False), None) if is_empty.any() else column
            elif column.dtype.is_numeric() or column.dtype == pl.Null:
                column = _exact_integers(batch, column, faults)
            else:
                raise InputError(_not_integers(column))
            batch.table = batch.table.with_columns(column)

    columns = (batch.table[name] for batch, names in keyed for name in names)
    stored = (spellings.stored(x) for x in columns if x.dtype not in (pl.Categorical, pl.Enum))
    spell = spellings.spelling_of_bytes([x for x in stored if x.dtype == pl.Binary], comm.total)
    with comm.together():
        threads.each(lambda pair: convert(*pair), keyed)


def _exact_integers(batch: Batch, column: pl.Series, faults: Faults) -> pl.Series:
    """NaN is a missing id. A fraction means the wrong column, so such rows cannot be skipped."""
    column = column.fill_nan(None) if column.dtype.is_float() else column
    values = spellings.integers(column)
    if values.null_count() > column.null_count():
        row = (values.is_null() & column.is_not_null()).arg_true()[0]
        faults.add(batch, row, _not_integers(column, f", such as {column[row]}"), fatal=True)
    return values


def _not_integers(column: pl.Series, example: str = "") -> str:
    return (
        f"the {column.name} column holds {column.dtype} values that are not exact integers"
        f"{example}; ids must be integers or strings"
    )
