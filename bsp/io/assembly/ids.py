"""Giving all ids one type, from all rows on all ranks."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph.build import ENDS
from bsp.io.assembly.batch import Batch, Fault, Faults
from bsp.io.assembly.column_types import Evidence
from bsp.kernels.primitives import arrays
from bsp.kernels.text.interning import StringNumbering
from bsp.partition.exchange import strings
from bsp.partition.exchange.shuffle import gathered
from bsp.partition.runtime.comm import Comm
from bsp.tables import spellings

GLANCE_ROWS = 100  # which usually show that ids are text

Place = tuple[Batch, str]


def settle(comm: Comm, edges: list[Batch], vertices: list[Batch], faults: Faults) -> pl.DataType:
    """Collective. Return the type, and reject the rows that lack an id.

    Strings that were numbered stay so, and `Batch.column` gives them as written.
    """
    places = [(batch, end) for batch in edges for end in ENDS] + [(x, "id") for x in vertices]
    _settle_typed(comm, [place for place in places if place[0].typed], faults)
    marks = set(comm.gather_items({x.decimal for x, _ in places if not x.typed}))
    decimal = "".join(sorted({mark for some in marks for mark in some or "."}))
    evidence = Evidence(text=comm.total(any(_shows_text(*x, decimal) for x in places)) > 0)
    spelled: dict[StringNumbering, pl.Series] = {}
    if not evidence.text:
        spelled = {x: _integers_of(x, decimal) for x in _numberings(places)}
        for some in _evidence(places, spelled, decimal):
            evidence |= some
        for other in comm.gather(evidence):
            evidence |= other
    has_rows = comm.total(sum(batch.table.height for batch, _ in places))
    dtype = evidence.dtype if has_rows else pl.Int64()
    if dtype == pl.Int64 and evidence.low >= -(2**31) and evidence.high < 2**31:
        dtype = pl.Int32()  # half the memory, until the graph is built
    if dtype != pl.String:
        spelled = {x: values.cast(dtype, strict=False) for x, values in spelled.items()}
    for batch, name in places:
        column = batch.table[name]
        if dtype == pl.String:
            column = column if batch.is_numbered(name) else column.cast(dtype)
        elif batch.strings in spelled and batch.is_numbered(name):
            values = spelled[batch.strings].alias(name)
            column = values[column] if column.has_nulls() else gathered(values, column.to_numpy())
        else:
            column = spellings.integers(column, decimal).cast(dtype)
        if column.has_nulls():
            is_missing = column.is_null()
            faults.reject(batch, is_missing.to_numpy(), partial(_missing, batch, name))
            column = column.filter(~is_missing)
        batch.table = batch.table.with_columns(column)
    for batch in edges if dtype != pl.String else ():
        batch.strings = None
    return dtype


def _missing(batch: Batch, name: str, row: int) -> str:
    written = batch.column(name, slice(row, row + 1))[0]
    return f"the {name} is {written}, a missing value" if written else f"the {name} is empty"


def _shows_text(batch: Batch, name: str, decimal: str) -> bool:
    if batch.declared.get(name) == "text":
        return True
    if batch.table[name].dtype != pl.String and not batch.is_numbered(name):
        return False
    first = batch.column(name, slice(GLANCE_ROWS))
    return batch.typed or spellings.are_text(first, spellings.integers(first, decimal))


def _numberings(places: list[Place]) -> set[StringNumbering]:
    return {x.strings for x, name in places if x.strings is not None and x.is_numbered(name)}


def _integers_of(numbering: StringNumbering, decimal: str) -> pl.Series:
    return spellings.integers(strings.held_by(numbering).series(), decimal)


def _evidence(
    places: list[Place], spelled: dict[StringNumbering, pl.Series], decimal: str
) -> Iterator[Evidence]:
    """Numbered strings are judged once each."""
    for numbering, values in spelled.items():
        numbers = [
            batch.table[name].drop_nulls().to_numpy()
            for batch, name in places
            if batch.strings is numbering and batch.is_numbered(name)
        ]
        used = strings.occurring(numbering, numbers)
        values = values.gather(used)
        others = arrays.take(used, arrays.where(values.is_null().to_numpy()))
        texts = strings.held_by(numbering).take(others).series()
        yield Evidence.of_integers(values)
        yield Evidence(text=not texts.is_in(spellings.MISSING_IDS).all())
    for batch, name in places:
        if not batch.is_numbered(name):
            values = spellings.integers(column := batch.table[name], decimal)
            yield Evidence.of_integers(values)
            yield Evidence(text=spellings.are_text(column, values))


def _settle_typed(comm: Comm, places: list[Place], faults: Faults) -> None:
    """Collective. Turn the ids of tables that have types into integers or strings."""
    columns = [spellings.stored(batch.table[name]) for batch, name in places]
    spell = spellings.spelling_of_bytes([x for x in columns if x.dtype == pl.Binary], comm.total)
    with comm.together():
        for (batch, name), column in zip(places, columns, strict=True):
            if column.dtype == pl.Binary:
                column = spell(column)
            if column.dtype == pl.String:
                is_empty = column.str.len_bytes() == 0
                column = column.set(is_empty.fill_null(False), None) if is_empty.any() else column
            elif column.dtype.is_numeric() or column.dtype == pl.Null:
                column = _whole(batch, column, faults)
            else:
                raise InputError(
                    f"the {name} column holds {column.dtype} values that are not exact integers; "
                    "ids must be integers or strings"
                )
            batch.table = batch.table.with_columns(column)


def _whole(batch: Batch, column: pl.Series, faults: Faults) -> pl.Series:
    """NaN is a missing id. A fraction means the wrong column, so such rows cannot be skipped."""
    column = column.fill_nan(None) if column.dtype.is_float() else column
    values = spellings.integers(column)
    if values.null_count() > column.null_count():
        row = int(np.argmax((values.is_null() & column.is_not_null()).to_numpy()))
        cause = (
            f"the {column.name} column holds {column.dtype} values that are not exact integers, "
            f"such as {column[row]}; ids must be integers or strings"
        )
        faults.found.append(Fault(int(batch.origins()[row]), cause, fatal=True))
    return values
