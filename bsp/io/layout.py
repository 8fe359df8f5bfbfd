"""What a file's first lines say about how to read the rest."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bsp.kernels.tokens import Tokenizer

MOST_COLUMNS = 10_000


class Mark(NamedTuple):
    """A place in a file's text. Lines count from 1."""

    offset: int
    line: int


@dataclass(frozen=True)
class Layout:
    path: Path
    format: str
    names: tuple[str, ...]  # of the columns; the ends are `source` and `target`, the id is `id`
    described: str = ""  # the ends or the id, as the file calls them
    size: int = 0  # bytes, or Parquet rows
    streamed: bool = False  # can only be read from its start
    data: Mark = Mark(0, 1)
    separator: str = " "  # a blank stands for runs of blanks
    comments: str = ""
    tags: str = ""
    header: tuple[str, ...] = ()  # as written
    short_rows: bool = False  # whether a row may leave out its last fields
    declared: dict[str, str] = field(default_factory=dict)  # the kinds in a typed header
    directed: bool | None = None
    vertices: int | None = None  # if the file promises ids from 1 to this
    rows: int | None = None  # if the file promises this many edges
    vertex_names: tuple[str, ...] = ()  # of the numbers that open each line of a METIS file

    @property
    def is_ragged(self) -> bool:
        return self.format in ("metis", "adjacency")

    @property
    def place(self) -> str:
        return f"{self.path}, {'row' if self.format == 'parquet' else 'line'}"

    def tokenizer(self) -> Tokenizer:
        width = 0 if self.is_ragged else len(self.names)
        fewest = 2 if "source" in self.names else 1
        return tokenizer(
            self.separator, width, fewest if self.short_rows else width, self.comments, self.tags
        )


def tokenizer(separator: str, width: int, fewest: int, comments: str, tags: str = "") -> Tokenizer:
    byte = 0 if separator == " " else ord(separator)
    return Tokenizer(byte, width, fewest, comments.encode(), tags.encode())
