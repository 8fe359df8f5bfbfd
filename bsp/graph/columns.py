"""Finding a column by the name or position that a user gives."""

import re
from collections.abc import Iterable, Sequence

from bsp.errors import unknown

Column = str | int

TYPE_NAMES = {
    "integer": {"int", "integer", "long", "short", "byte"},
    "float": {"float", "double", "real"},
    "boolean": {"bool", "boolean"},
    "text": {
        "string",
        "str",
        "text",
        "date",
        "datetime",
        "id",
        "start_id",
        "end_id",
        "label",
        "type",
    },
}


def split_type(header: str) -> tuple[str, str | None]:
    """The name and the declared kind in a header such as `~dist:int`."""
    name, _, suffix = header.strip().rpartition(":")
    suffix = re.sub(r"\(.*\)$", "", suffix.strip().lower())
    kind = next((kind for kind, names in TYPE_NAMES.items() if suffix in names), None)
    if ":" not in header or kind is None:
        return header.strip().lstrip("~"), None
    # An id may be a number whatever it is called, so only the data can tell.
    return name.strip().lstrip("~") or suffix, None if suffix.endswith("id") else kind


def position(column: Column, names: Sequence[str]) -> int | None:
    """A column's place: by its name, else by that in any letter case, else as a number from 1."""
    text = str(column).strip()
    if isinstance(column, str):
        if text in names:
            return names.index(text)
        folded = [name.casefold() for name in names]
        if (wanted := split_type(text)[0].casefold()) in folded:
            return folded.index(wanted)
    return int(text) - 1 if text.isdecimal() and 0 < int(text) <= len(names) else None


def find(column: Column, names: Sequence[str], kind: str = "column") -> str:
    """The name of a column, or an error that lists them."""
    if (place := position(column, names)) is None:
        raise unknown(kind, column, names)
    return names[place]


def listed(columns: Column | Iterable[Column] | None) -> list[Column]:
    if columns is None:
        return []
    return [columns] if isinstance(columns, str | int) else list(columns)


def unused(name: str, taken: Iterable[str]) -> str:
    """The name, or if it is taken, the first free one of name_2, name_3..."""
    taken, candidate, number = set(taken), name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate
