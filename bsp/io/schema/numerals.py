"""Numbers as countries write them: with a decimal point or comma, and the other for thousands."""

from dataclasses import dataclass
from functools import partial

import polars as pl

from bsp.io.assembly.batch import Batch, Fault, examined
from bsp.partition.runtime.comm import Comm
from bsp.tables.spellings import MISSING
from bsp.words import option

EITHER = ",."  # beside semicolons, unless the user has said which
OTHER = {".": ",", ",": "."}
NAMES = {".": "point", ",": "comma"}


def grouped(by: str) -> str:
    """A pattern for numbers whose thousands this mark could group."""
    return rf"^[-+]?[1-9][0-9]{{0,2}}([{by}][0-9]{{3}})+([{OTHER[by]}][0-9]*)?$"


def _ungrouped(column: pl.Series, by: str, pattern: str) -> pl.Series:
    if not (is_grouped := column.str.contains(pattern)).any():
        return column
    return column.str.replace_all(by, "", literal=True).zip_with(is_grouped, column)


def plain(column: pl.Series, decimal: str) -> pl.Series:
    """A column of text as it would be parsed if it held numbers. `decimal` is as in `Batch`."""
    name, column = column.name, column.alias("")
    if (is_missing := column.is_in(MISSING)).any():
        column = column.set(is_missing.fill_null(False), None)
    if decimal in OTHER:
        column = _ungrouped(column, OTHER[decimal], grouped(OTHER[decimal]))
    if decimal == ",":  # a point that groups nothing must leave no number
        column = column.str.replace_many([",", "."], [".", ","])
    elif decimal == EITHER:
        column = column.str.replace(",", ".", literal=True)
    return column.alias(name)


@dataclass(frozen=True)
class Marks:
    """What some of a column's values say about their points and commas."""

    text: bool = False  # whether any is no number, however it is read
    decimal: frozenset[str] = frozenset()  # marks that can only be decimal, as in 1,5
    doubtful: frozenset[tuple[int, str, str]] = frozenset()  # origin, mark and value, as in 8.300

    def __or__(self, other: "Marks") -> "Marks":
        every = sorted(self.doubtful | other.doubtful, reverse=True)
        firsts = {(mark, _is_grouped(value)): (at, mark, value) for at, mark, value in every}
        return Marks(
            self.text or other.text, self.decimal | other.decimal, frozenset(firsts.values())
        )


def _is_grouped(value: str) -> bool:
    return value.count(".") + value.count(",") > 1


def _marks(batch: Batch, name: str) -> Marks:
    column, doubtful = batch.table[name].alias(""), set()
    rest = column
    for mark in OTHER:
        if (flags := column.str.contains(grouped(mark)).fill_null(False)).any():
            several = flags & column.str.contains("[.,].*[.,]").fill_null(False)
            for row in (x.arg_true()[0] for x in (flags, several) if x.any()):
                doubtful.add((int(batch.origins()[row]), mark, column[row]))
            rest = rest.set(flags, None)
    numbers = plain(rest, EITHER)
    return Marks(
        numbers.cast(pl.Float64, strict=False).null_count() > numbers.null_count(),
        frozenset(mark for mark in OTHER if rest.str.contains(mark, literal=True).any()),
        frozenset(doubtful),
    )


def questions(comm: Comm, batches: list[Batch], names: list[str]) -> list[Fault]:
    """Collective. Where a file of semicolons has a number that can be read in two ways."""

    def texts(batch: Batch) -> list[pl.Series]:
        return [
            column
            for column in batch.table
            if column.name in wanted and column.dtype == pl.String
            if batch.declared.get(column.name) in (None, "integer", "float")
        ]

    def holds(pattern: str, batch: Batch) -> dict[str, bool]:
        return {"": any(x.alias("").str.contains(pattern).any() for x in texts(batch))}

    batches, wanted = [x for x in batches if x.decimal == EITHER and not x.typed], set(names)
    for pattern in (r"[0-9]\.[0-9]", f"{grouped('.')}|{grouped(',')}"):  # most files lack one
        if not examined(comm, partial(holds, pattern), batches).get(""):
            return []
    found = examined(comm, lambda x: {y.name: _marks(x, y.name) for y in texts(x)}, batches)
    found = {name: marks for name, marks in found.items() if not marks.text}
    in_file = frozenset().union(*(marks.decimal for marks in found.values()))
    return [
        Fault(origin, _question(name, mark, value), fatal=True)
        for name, marks in found.items()
        for origin, mark, value in marks.doubtful
        # The column's own numbers speak first, then the file's. Semicolons suggest commas.
        if _is_grouped(value) or (marks.decimal or in_file or {","}) != {mark}
    ]


def _question(name: str, mark: str, value: str) -> str:
    return (
        f"the {name} is {value}, whose {NAMES[mark]} may group thousands. "
        f"Say {option('decimal', OTHER[mark])} if it does, "
        f"or {option('decimal', mark)} if it starts a fraction"
    )
