"""The choices that a user can make about input."""

import codecs
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TypedDict

from bsp.errors import InputError, unknown
from bsp.graph.data import Weight
from bsp.io.formats import FORMATS
from bsp.partition.exchange import placement
from bsp.partition.exchange.placement import Partition
from bsp.tables.columns import Column
from bsp.tables.expressions import Expression, Expressions
from bsp.words import option

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "blank": " ", "comma": ","}
# Those that only some formats take.
FORMAT_OPTIONS = (
    *("columns", "id", "names", "bipartite", "header", "separator", "comments", "decimal"),
    *("encoding", "sheet", "snapshot", "vertex_set"),
)


class FileOptions(TypedDict, total=False):
    """The keywords that say how to read a file's rows, whatever they stand for.

    `bsp.read` describes each.
    """

    names: Sequence[str] | None
    header: bool | None
    format: str | None
    separator: str | None
    comments: str | None
    decimal: str | None
    encoding: str
    sheet: str | int | None
    skip_bad_rows: bool


class GraphOptions(FileOptions, total=False):
    """Those, and the keywords that say how rows become a graph. `bsp.read` describes each."""

    directed: bool | None
    columns: Sequence[Column] | None
    id: Column | None
    bipartite: bool | None
    vertex_set: str | None
    weight: Weight
    where: Expression | None
    edges_where: Expression | None
    map: Expressions
    edges_map: Expressions
    reverse: bool
    simple: bool
    snapshot: int | str | datetime | None
    partition: Partition | None


TABLE_OPTIONS = tuple(FileOptions.__annotations__)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Described in `bsp.read`."""

    directed: bool | None = None
    columns: Sequence[Column] | None = None
    id: Column | None = None
    names: Sequence[str] | None = None
    bipartite: bool | None = None
    vertex_set: str | None = None
    weight: Weight = None
    where: Expression | None = None
    edges_where: Expression | None = None
    map: Expressions = None
    edges_map: Expressions = None
    reverse: bool = False
    simple: bool = False
    header: bool | None = None
    format: str | None = None
    separator: str | None = None
    comments: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    sheet: str | int | None = None
    skip_bad_rows: bool = False
    snapshot: int | str | datetime | None = None
    partition: Partition | None = None
    is_of_vertices: bool = False  # for a format that keeps edges and vertices in one file
    is_plain: bool = False  # a table of which no column is an id

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise unknown("format", self.format, FORMATS)
        placement.check(self.partition or "hash")
        if self.columns is not None and len(self.ends) != 2:
            raise InputError(
                f"{option('columns')} takes a source and a target, not {self.columns!r}"
            )
        chosen = self.chosen_separator
        if chosen is not None and (len(chosen) != 1 or not chosen.isascii() or chosen in '"\r\n\0'):
            raise InputError(f"the separator must be one ASCII character, not {self.separator!r}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark is a point or a comma, not {self.decimal!r}")
        if not (self.comments or "").isascii():
            raise InputError(f"comment signs must be ASCII characters, not {self.comments!r}")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InputError(f"no text encoding is called {self.encoding!r}") from None

    @property
    def ends(self) -> list[Column]:
        return list(
            self.columns.split(",") if isinstance(self.columns, str) else self.columns or []
        )

    @property
    def column_names(self) -> list[str]:
        names = self.names.split(",") if isinstance(self.names, str) else self.names
        return [str(name).strip() for name in names or ()]

    def require_used(self, taken: Collection[str], source: str) -> None:
        """Refuse an option that the input's formats do not take."""
        for name in FORMAT_OPTIONS:
            is_default = getattr(self, name) is getattr(ReadOptions, name)
            if not (is_default or name in taken or (name == "encoding" and self.is_utf8)):
                given = option(name, False if getattr(self, name) is False else None)
                raise InputError(f"{given} does not apply to {source}")

    @property
    def comment_signs(self) -> str:
        return "#%" if self.comments is None else self.comments

    @property
    def chosen_separator(self) -> str | None:
        """A blank stands for runs of blanks."""
        if self.separator is not None:
            return SEPARATOR_NAMES.get(self.separator, self.separator)
        return {"edgelist": " ", "tsv": "\t"}.get(self.format or "")

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")
