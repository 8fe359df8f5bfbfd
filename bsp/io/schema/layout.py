"""What a file's first lines say about how to read the rest."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from bsp.io.assembly.batch import Batch, Faults
from bsp.io.formats import FORMATS
from bsp.io.schema.description import Description
from bsp.kernels.text.tokens import Tokenizer
from bsp.partition.runtime.comm import Comm
from bsp.tables.columns import HIDDEN

MOST_COLUMNS = 10_000
HEAD_ROWS = 200
PASSED_OVER = f"{HIDDEN}passed over "  # starts the name of a column that is read and dropped


class Mark(NamedTuple):
    """A place in a file's text. Lines count from 1."""

    offset: int
    line: int


Lines = list[tuple[str, Mark]]  # each line's text, and where the next one starts
# Collective. Turns one file's batches into batches of edges, and of vertices that they imply. Those
# have only `id`, or one of `source` and `target`, after the end whose set they are in.
Unfold = Callable[[Comm, "Layout", list[Batch], Faults], list[Batch]]


class Head(NamedTuple):
    """The start of a typed table."""

    table: pl.DataFrame  # all its columns, and up to HEAD_ROWS of its first rows
    rows: int  # of the whole table
    stated: Description = Description()
    is_named: bool = True  # else the names of its columns mean nothing
    detail: Any = None  # becomes `Layout.detail`


@dataclass(frozen=True)
class Layout:
    path: Path
    format: str
    names: tuple[str, ...]  # of the columns; the ends are `source` and `target`, the id is `id`
    described: str = ""  # the ends or the id, as the file calls them
    size: int = 0  # bytes of text, or rows of a typed table
    streamed: bool = False  # can only be read from its start
    data: Mark = Mark(0, 1)
    separator: str = " "  # a blank stands for runs of blanks
    comments: str = ""
    tags: str = ""
    header: tuple[str, ...] = ()  # as written
    short_rows: bool = False  # whether a row may leave out its last fields
    declared: dict[str, str] = field(default_factory=dict)  # the kinds in a typed header
    stated: Description = field(default_factory=Description)
    suggested: tuple[str, ...] = ()  # the names of the ends, if they suggest two sets of ids
    takes: tuple[str, ...] = ()  # the options that apply to it
    dtypes: tuple[pl.DataType, ...] = ()  # of a typed table
    rows: int | None = None  # if the file promises this many edges
    counted: int | None = None  # the number of edges, if its first row is no edge but counts them
    is_ragged: bool = False  # lines hold any number of fields, and `names` are for `unfold`
    unfold: Unfold | None = None  # where a row is not simply an edge
    detail: Any = None  # the format's own; of most typed tables, `typed.RowRange`

    @property
    def is_text(self) -> bool:
        return FORMATS[self.format].kind != "table"

    @property
    def vertices(self) -> int | None:
        """How many the file promises."""
        sets = dict(zip(self.stated.sets or ("", ""), self.stated.ids, strict=False))
        return sum(ids.stop - ids.start for ids in sets.values()) if sets else None

    @property
    def has_plain_ends(self) -> bool:
        """Whether its rows are edges whose ids no format reshapes or checks, so can be interned."""
        return len(self.stated.keys) == 2 and not (self.unfold or self.vertices)

    @property
    def place(self) -> str:
        return f"{self.path}, {'line' if self.is_text else 'row'}"

    def tokenizer(self) -> Tokenizer:
        width = 0 if self.is_ragged else len(self.names)
        fewest = 2 if "source" in self.names else 1
        return tokenizer(
            self.separator, width, fewest if self.short_rows else width, self.comments, self.tags
        )


def tokenizer(separator: str, width: int, fewest: int, comments: str, tags: str = "") -> Tokenizer:
    byte = 0 if separator == " " else ord(separator)
    return Tokenizer(byte, width, fewest, comments.encode(), tags.encode())
