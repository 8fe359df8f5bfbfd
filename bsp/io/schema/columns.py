"""A table's columns, as far as its first rows show them. Nothing here is collective."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from bsp.io.text import times
from bsp.tables.spellings import MISSING

NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|inf(inity)?)|NaN|nan")
FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*|.*[eE]-\d+")

ValueType = Literal["integers", "fractions", "dates", "text"]


@dataclass(frozen=True, eq=False)
class ColumnSample:
    place: int
    name: str  # empty if it has none
    values: Sequence[str]  # of the first rows, with an empty one where there is none
    is_numeric: bool | None = None  # if its table is typed

    @cached_property
    def present(self) -> list[str]:
        return [value for value in self.values if value and value not in MISSING]

    @cached_property
    def holds_text(self) -> bool | None:
        """True if no value is a number, False if nearly all are, else None."""
        if self.is_numeric is not None:
            return not self.is_numeric
        numbers = sum(map(bool, map(NUMBER.fullmatch, self.present)))
        return None if not self.present or 0 < numbers < 0.9 * len(self.present) else not numbers

    @property
    def holds_numbers(self) -> bool:
        return self.holds_text is False

    @cached_property
    def value_type(self) -> ValueType | None:
        """None for a column that is empty, or of several types."""
        if self.holds_text:
            is_dated = re.search(r"\d[-/. ].*\d\d", "".join(self.present[:1]))
            return "dates" if is_dated and times.are_times(self.present) else "text"
        if self.holds_numbers:
            return "fractions" if any(map(FRACTION.fullmatch, self.present)) else "integers"
        return None

    @property
    def is_distinct(self) -> bool:
        return len(set(self.present)) == len(self.values)

    @property
    def shown(self) -> str:
        """As an option names it."""
        is_plain = re.fullmatch(r"[^\W\d][\w.: -]*", self.name)
        return self.name if is_plain else str(self.place + 1)

    def overlap(self, other: "ColumnSample") -> float:
        """The share of their distinct values that both have."""
        own, theirs = set(self.present), set(other.present)
        return len(own & theirs) / max(len(own | theirs), 1)


class EdgeHints(NamedTuple):
    """What the edges tell about a vertex table."""

    ids: frozenset[str] = frozenset()  # some of them
    names: tuple[str, ...] = ()  # of the ends
    sets: tuple[str, ...] = ()


NO_HINTS = EdgeHints()


def columns_of(names: Sequence[str], rows: Sequence[Sequence[str]]) -> list[ColumnSample]:
    return [
        ColumnSample(place, name, [row[place] if place < len(row) else "" for row in rows])
        for place, name in enumerate(names)
    ]
