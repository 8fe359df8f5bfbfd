"""A feed's separator, header and fields, from its first rows. Nothing here is collective."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from bsp.errors import InputError, unknown
from bsp.io import naming
from bsp.tables.ids import INTEGER

FIELDS = ("op", "source", "target", "weight", "time")
DEFAULT_FIELDS = ("source", "target", "weight")
TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime"}
MOST_TITLES = 4  # rows above a header
SURE_ROWS = 40  # below a first row, from which its ids would be expected to recur


class Dialect(NamedTuple):
    """Of a feed's rows of text. A blank stands for runs of blanks."""

    separator: str
    header: tuple[str, ...]
    header_line: int
    doubtful_line: int = 0  # a row that counts as an edge, but may be a header


def dialect_of(text: bytes, first: int, header: bool | None) -> Dialect | None:
    """From the first rows of text, if there are any."""
    rows = re.finditer(rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*([^\s#%{\[\xef].*)", text[: 1 << 16])
    if not (found := list(islice(rows, MOST_TITLES + 1))):
        return None
    while len(found) > 1 and _is_title(found):
        del found[0]
    lines = [row[1].decode(errors="replace").strip() for row in found[:2]]
    separator = next((sign for sign in "\t;," if sign in lines[0]), " ")
    names, *below = (
        [cell.strip().strip('"') for cell in line.split(separator.strip(" ") or None)]
        for line in lines
    )
    known = [
        x if (x := name.lower()) in ("op", "weight") else "time" if x in TIME_WORDS else "_"
        for name in names
    ]
    if header is False:
        return Dialect(separator, (), 0)
    place = first + text.count(b"\n", 0, found[0].start(1))
    if not (ends := naming.usual_ends(names)):
        others = [n for n, name in enumerate(known) if name == "_"]
        if len(others) < 2 or any(re.match(r"[-+=.\d]", name) for name in names):
            return Dialect(separator, (), place if header else 0)
        if len(others) == len(names):
            is_above_numbers = below and all(re.fullmatch(INTEGER, x) for x in below[0][:2])
            if header or is_above_numbers:
                return Dialect(separator, (), place)
            are_words = separator != " " and not re.search(r"[\d@]", lines[0])
            is_doubtful = are_words and _stands_out(text[found[0].start(1) : 1 << 16], separator)
            return Dialect(separator, (), 0, place * is_doubtful)
        ends = others[0], others[1]
    known[ends[0]], known[ends[1]] = "source", "target"
    return Dialect(separator, tuple(known), place)


def _stands_out(text: bytes, separator: str) -> bool:
    """Whether only the first row, and hardly any other, has ids that come nowhere else."""
    rows = [line.strip().split(separator.encode())[:2] for line in text.splitlines()]
    counts = Counter(name for row in rows for name in row)
    first, *others = (all(counts[name] == 1 for name in row) for row in rows)
    return first and len(others) >= SURE_ROWS and SURE_ROWS * sum(others) < len(others)


def _is_title(rows: list[re.Match[bytes]]) -> bool:
    """Whether the first row is one cell above the header of a CSV."""
    first, *others = (re.split(r"[\t;,]", row[1].decode(errors="replace").strip()) for row in rows)
    return not any(first[1:]) and any(naming.usual_ends(names) for names in others)


def checked_fields(given: str | Sequence[str] | None) -> tuple[str, ...]:
    names = given.split(",") if isinstance(given, str) else given or DEFAULT_FIELDS
    fields = tuple(name.strip().lower() for name in names)
    if strangers := [name for name in fields if name not in (*FIELDS, "_")]:
        raise unknown("field", strangers[0], [*FIELDS, "_"])
    if not {"source", "target"} <= set(fields) or any(fields.count(x) > 1 for x in FIELDS):
        raise InputError("the fields name a source and a target, and no field twice")
    return fields
