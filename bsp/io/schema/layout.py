"""What a file's first lines say about how to read the rest."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from bsp.io.assembly.batch import Batch, Faults
from bsp.io.formats import FORMATS
from bsp.kernels.text.tokens import Tokenizer
from bsp.partition.runtime.comm import Comm
from bsp.tables.columns import HIDDEN

MOST_COLUMNS = 10_000
HEAD_ROWS = 200
PASSED_OVER = f"{HIDDEN}passed over "  # starts the name of a column that is read and dropped
MATRIX_SETS = ("row", "column")


@dataclass(frozen=True, kw_only=True)
class Description:
    """What a file states about its graph. Options overrule it, and it overrules any guess.

    Columns go by their place, from 0. Whatever is left empty, the file does not state.
    """

    keys: tuple[int, ...] = ()  # the source and the target, or the id
    weight: int | None = None  # from then on called `weight`
    passed_over: tuple[int, ...] = ()  # no columns of the graph, such as row numbers
    directed: bool | None = None
    is_symmetric: bool = False  # a matrix of which each edge stands for two entries
    sets: tuple[str, ...] = ()  # for each key, the set that its ids belong to
    ids: tuple[range, ...] = ()  # for each key, all the ids of its set, with or without edges
    label: str = ""  # of every row

    def over(self, other: "Description") -> "Description":
        """What this states, and in the rest what the other does."""
        own = {name: x for name, x in vars(self).items() if x != getattr(Description, name)}
        return replace(other, **own)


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
    declared: dict[str, str] = field(default_factory=dict)  # the types that the header gives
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
        fewest = fewest if self.short_rows else width
        return Tokenizer(self.separator, width, fewest, self.comments, self.tags)
