"""What the user has said of how to read the feeds."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from bsp.errors import InputError, unknown
from bsp.io.options import ReadOptions
from bsp.io.text import times
from bsp.storage.updates import ADD, DELETE, SET
from bsp.words import option

SIGNS = {"+": ADD, "-": DELETE, "=": SET}
WORDS = {"a": ADD, "add": ADD, "d": DELETE, "delete": DELETE, "u": SET, "update": SET, "set": SET}
FIELDS = ("op", "source", "target", "weight", "time")
DEFAULT_FIELDS = ("source", "target", "weight")
# Those that feeds share with `bsp.read`.
OF_TEXT = (
    "header",
    "names",
    "columns",
    "bipartite",
    "separator",
    "comments",
    "decimal",
    "encoding",
)
OF_ROWS = ("fields", "header", "names", "separator", "comments", "decimal")  # not of JSON

Parser = Callable[[Any], Iterable[Any] | None]


@dataclass(frozen=True)
class Rules:
    """`kept` stays with the store: `OF_TEXT`, `fields`, `directed`, `weight`, `time_column`,
    `time_format` and `whole_files`, where they were given."""

    kept: Mapping[str, Any] = field(default_factory=dict)
    parser: Parser | None = None
    once: bool = False
    finds_time: bool = True  # not for a store that goes by the times of arrival
    needs_time: bool = False  # whether results depend on the records' times
    needs_weight: bool = False  # whether an algorithm takes a weight without being told to

    @cached_property
    def text(self) -> ReadOptions:
        return ReadOptions(**{name: self.kept[name] for name in OF_TEXT if name in self.kept})

    @property
    def fields(self) -> Sequence[str]:
        """Of tuples, and of rows without a header."""
        return self.kept.get("fields", DEFAULT_FIELDS)  # type: ignore[no-any-return]

    @property
    def whole_files(self) -> bool:
        return bool(self.kept.get("whole_files"))

    def resumed(self, snapshot: Mapping[str, Any]) -> "Rules":
        """With what an earlier run was told, where this one is told nothing."""
        earlier = {x: snapshot[x] for x in ("fields", "header") if snapshot.get(x) is not None}
        earlier |= snapshot.get("reading", {})
        if self.kept.keys() & {"fields", "names", "columns"}:
            earlier = {x: y for x, y in earlier.items() if x not in ("fields", "names", "columns")}
        return replace(self, kept=earlier | dict(self.kept))


def checked(given: Mapping[str, Any], parser: Parser | None) -> dict[str, Any]:
    """Those of the options that were given, as they are kept."""
    kept = {name: value for name, value in given.items() if value is not None}
    if (fields := kept.get("fields")) is not None:
        names = fields.split(",") if isinstance(fields, str) else fields
        kept["fields"] = fields = [name.strip().lower() for name in names]
        if strangers := [name for name in fields if name not in (*FIELDS, "_")]:
            raise unknown("field", strangers[0], [*FIELDS, "_"])
        if not {"source", "target"} <= set(fields) or any(fields.count(x) > 1 for x in FIELDS):
            raise InputError("the fields name a source and a target, and no field twice")
        if "time" in fields and kept.get("time_column") is False:
            raise InputError(
                f"{option('fields')} names a time, so {option('time_column', False)} has no use"
            )
        if idle := [x for x in ("names", "columns", "weight", "time_column") if kept.get(x)]:
            raise InputError(
                f"{option('fields')} says what each field is, so {option(idle[0])} has no use"
            )
    if parser and (idle := sorted(kept.keys() & {*OF_TEXT, "weight"} - {"encoding"})):
        raise InputError(
            f"{option(idle[0])} has no use with {option('parser')}, which reads each line itself"
        )
    if kept.get("time_column") is True:
        raise InputError("time_column takes the name of a column, or False")
    if "time_format" in kept and kept.get("time_column") is False:
        raise InputError(f"{option('time_format')} has no use with {option('time_column', False)}")
    ReadOptions(**{name: kept[name] for name in OF_TEXT if name in kept})
    times.seconds(pl.Series(["0"]), kept.get("time_format"))
    return kept
