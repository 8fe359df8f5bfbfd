"""GML, the Graph Modelling Language, as igraph, Gephi, yEd, Cytoscape and NetworkX write it."""

import html
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bsp.io import files
from bsp.io.formats import records
from bsp.io.formats.records import DIRECTED, KEYS, Row
from bsp.io.options import ReadOptions

GAP = r"\s*+(?:#[^\n]*+\s*+)*+"
# The end of a list; or a key, and then the start of a list, a string or a number.
STEP = re.compile(rf'{GAP}(?:(\])|([^\s\[\]"]++){GAP}(?:(\[)|"([^"]*+)"|([^\s\[\]"]++)))')
BLANK = re.compile(GAP)
# What more text may yet turn into a step.
UNFINISHED = re.compile(rf'{GAP}(?:[^\s\[\]"]++{GAP}(?:"[^"]*+)?)?\Z')
ENTITY = re.compile(r"&#?\w{1,32};")
DRAWING = {"graphics", "LabelGraphics", "edgeAnchor"}
LIST_START = "_networkx_list_start"  # how NetworkX marks a list of one item
MOST_STRING = 1 << 24


class Quoted(str):
    """A value that stood in quotes."""

    __slots__ = ()


Pairs = list[tuple[str, Any]]  # a value is a number as written, a Quoted, or Pairs


class GmlParser(records.RecordParser):
    noun, labels = "GML", "label"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.open: list[tuple[str, Pairs, int]] = [("", [], 0)]  # each list's key, and its line

    def parse(self, options: ReadOptions) -> Iterator[None]:
        rest, line = "", 1
        with files.opened(self.path, options) as file:
            while block := file.read(records.BLOCK_BYTES):
                block += (tail := file.readline(files.MOST_ROW_BYTES))
                if len(tail) == files.MOST_ROW_BYTES:
                    self.refuse(line, f"a line of over {files.MOST_ROW_BYTES >> 20} MiB")
                try:
                    text = rest + block.decode("utf-8-sig")
                except UnicodeDecodeError as error:
                    line += rest.count("\n") + block.count(b"\n", 0, error.start)
                    self.refuse(line, files.not_utf8())
                rest, line = self._steps(text, line)
                if len(rest) > MOST_STRING or not UNFINISHED.match(rest):
                    break
                yield
        if rest:
            self.refuse(line, f"expected a key and its value, not {rest[:40].splitlines()[0]!r}")
        if len(self.open) > 1:
            self.refuse(self.open[-1][2], f"the file ends before this {self.open[-1][0]} does")
        types = self.records["edge"].types
        if "weight" not in map(str.lower, types) and types.get("value", "text") != "text":
            self.renamed["value"] = "weight"  # as Newman's collection and Gephi have it

    def _steps(self, text: str, line: int) -> tuple[str, int]:
        """Take all whole steps. Return the text that is left, and its line."""
        place, counted, pairs = 0, 0, self.open[-1][1]
        while step := STEP.match(text, place):
            place = step.end()
            closes, key, opens, string, number = step.groups()
            if number is not None:
                pairs.append((key, number))
            elif string is not None:
                if "&" in string:
                    string = ENTITY.sub(lambda found: html.unescape(found[0]), string)
                pairs.append((key, Quoted(string)))
            else:
                line, counted = line + text.count("\n", counted, place), place
                if opens:
                    self.open.append((key, [], line))
                    if len(self.open) > records.MOST_DEPTH:
                        self.refuse(line, f"lists are nested over {records.MOST_DEPTH} deep")
                elif closes:
                    self._close(line)
                pairs = self.open[-1][1]
        place = BLANK.match(text, place).end()  # type: ignore[union-attr]
        return text[place:], line + text.count("\n", counted, place)

    def _close(self, line: int) -> None:
        if len(self.open) == 1:
            self.refuse(line, "a ] that closes nothing")
        key, pairs, line = self.open.pop()
        outer = self.open[-1][0] if len(self.open) == 2 else None
        if outer == "graph" and key in ("node", "edge"):
            self._add(key, pairs, line)
        elif len(self.open) == 1 and key == "graph":
            self.count_graph(line)
            self.directed = self._direction(dict(pairs).get("directed", "0"), line) == "1"
            self._add(key, [x for x in pairs if x[0] not in ("directed", "multigraph")], line)
        elif key not in DRAWING:
            self.open[-1][1].append((key, pairs))

    def _direction(self, value: Any, line: int) -> str:
        if value not in ("0", "1"):
            self.refuse(line, f"directed is {value!r}, not 0 or 1")
        return str(value)

    def _add(self, tag: str, pairs: Pairs, line: int) -> None:
        values = dict(pairs)
        if len(values) < len(pairs):
            values = _grouped(pairs)
        row: Row = {}
        columns, types = self.named[tag], self.records[tag].types
        for key, value in values.items():
            column = columns.get(key) or self.column_for(tag, key, None, line)
            if type(value) is not str:
                if key in KEYS[tag] and not isinstance(value, Quoted):
                    self.refuse(line, f"this {tag} has no single {key}")
                if key not in KEYS[tag]:  # Gephi puts ids in quotes, whatever they are
                    types[column] = "text"
                if not isinstance(value, Quoted):
                    value = json.dumps(_plain(value), ensure_ascii=False, separators=(",", ":"))
            row[column] = str(value)
        if DIRECTED in row:
            self._direction(row[DIRECTED], line)
        self.records[tag].add(row, line)


def _grouped(pairs: Pairs) -> dict[str, Any]:
    """A key that is repeated has a tuple of its values."""
    groups: dict[str, list[Any]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return {key: tuple(values) if len(values) > 1 else values[0] for key, values in groups.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return {key: _plain(inner) for key, inner in _grouped(value).items()}
    if isinstance(value, tuple):
        return [_plain(item) for item in value if item != LIST_START]
    try:
        return value if isinstance(value, Quoted) else json.loads(value)
    except ValueError:
        return value


read = GmlParser.read
