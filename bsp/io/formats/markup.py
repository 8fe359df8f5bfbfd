"""Reading and writing XML, for GraphML and GEXF."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.parsers import expat

import polars as pl

from bsp.errors import InputError
from bsp.io import files
from bsp.io.formats import records
from bsp.io.options import ReadOptions
from bsp.io.output.write import write_lines
from bsp.partition.runtime.comm import Comm
from bsp.storage import atomic
from bsp.tables.columns import as_json
from bsp.words import option

TYPES = {"boolean": "boolean", "float": "float", "double": "float"}
TYPES |= dict.fromkeys(("int", "integer", "long", "short", "byte"), "integer")
DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
ESCAPES |= {sign: f"&#{ord(sign)};" for sign in "\n\r\t"}
NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"


class XmlParser(records.RecordParser):
    """Calls `start` and `end` with each element's name, without its namespace."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.text: list[str] | None = None  # collects characters while it is a list
        self.depth = 0
        self.defaults: dict[str, records.Row] = {tag: {} for tag in records.KEYS}

    def start(self, tag: str, given: dict[str, str]) -> None:
        raise NotImplementedError

    def end(self, tag: str) -> None:
        raise NotImplementedError

    @property
    def line(self) -> int:
        return self.xml.CurrentLineNumber

    def taken_text(self) -> str:
        text, self.text = "".join(self.text or ()), None
        return text

    def parse(self, options: ReadOptions) -> Iterator[None]:
        # Text that --encoding has recoded is UTF-8, whatever it declares.
        self.xml = xml = expat.ParserCreate(None if options.is_utf8 else "utf-8")
        xml.buffer_text = True
        xml.StartElementHandler, xml.EndElementHandler = self._start, self._end
        xml.CharacterDataHandler = self._characters
        no_entities = f"{self.noun} declares no entities"
        xml.EntityDeclHandler = lambda *_: self.refuse(self.line, no_entities)
        with files.opened(self.path, options) as file:
            block = b" "
            while block:
                try:
                    xml.Parse(block := file.read(records.BLOCK_BYTES), not block)
                except expat.ExpatError as error:
                    self.refuse(self.line, f"not XML: {expat.ErrorString(error.code)}")
                except (LookupError, ValueError) as error:
                    if self.depth or isinstance(error, InputError | UnicodeError):
                        raise
                    self.refuse(
                        self.line, f"{error}. Name the file's encoding with {option('encoding')}"
                    )
                yield

    def _characters(self, text: str) -> None:
        if self.text is not None:
            self.text.append(text)

    def _start(self, name: str, given: dict[str, str]) -> None:
        self.depth += 1
        if self.depth > records.MOST_DEPTH:
            self.refuse(self.line, f"elements are nested over {records.MOST_DEPTH} deep")
        self.start(name.rpartition(":")[2], given)

    def _end(self, name: str) -> None:
        self.depth -= 1
        self.end(name.rpartition(":")[2])


def type_of(dtype: pl.DataType) -> str:
    if dtype.is_integer() and dtype not in (pl.UInt64, pl.Int128):
        return "long"
    return "boolean" if dtype == pl.Boolean else "double" if dtype.is_float() else "string"


def escaped(column: pl.Series) -> pl.Series:
    """The values as they stand in an attribute or between tags. Lists and structs are JSON."""
    if column.dtype.is_nested():
        column = as_json(column).set(column.is_null(), None)
    if column.dtype in (pl.Binary, pl.Duration):
        raise InputError(f"XML cannot hold {column.name!r}, of type {column.dtype}")
    text = column.cast(pl.String)
    if column.dtype.is_numeric():
        return text.str.replace("inf", "Infinity") if column.dtype.is_float() else text
    if text.str.contains(NOT_XML).any():
        raise InputError(f"{column.name!r} holds a control character, which XML cannot")
    return text.str.replace_many(ESCAPES)


def escaped_name(name: str) -> str:
    return escaped(pl.Series(name, [name])).item()  # type: ignore[no-any-return]


def write(comm: Comm, path: Path, parts: Sequence[list[str] | pl.Series]) -> None:
    """Collective. A list holds lines that are written once, and a series each rank's own."""
    runs = [
        part if isinstance(part, pl.Series) else pl.Series(part * (comm.rank == 0), dtype=pl.String)
        for part in parts
    ]
    with atomic.staging(comm, path) as stage:
        write_lines(comm, stage / "file", runs, files.COMPRESSIONS.get(path.suffix.lower()))
        atomic.commit(comm, {stage / "file": path})
