"""Lengths of time and checkpoint intervals, as users write them. Imports nothing heavy."""

import re
from typing import NamedTuple

from bsp.errors import InputError
from bsp.words import option

UNITS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
DURATION = re.compile(rf"(\d{{1,9}}(?:\.\d+)?) ?({'|'.join(UNITS)})?")


class Interval(NamedTuple):
    """With neither, it follows the cost of a checkpoint."""

    number: int | None = None  # of supersteps, or of records
    seconds: float | None = None


def seconds(text: str) -> float:
    if not (match := DURATION.fullmatch(text.strip().lower())):
        raise InputError(f"{text!r} is no length of time: write 30s, 10m or 2h")
    return float(match[1]) * UNITS[match[2] or "s"]


def interval(
    every: int | str | None, name: str = "checkpoint_every", things: str = "supersteps"
) -> Interval:
    if every is None:
        return Interval()
    match = DURATION.fullmatch(str(every).strip().lower())
    if match and match[2] and float(match[1]) > 0:
        return Interval(seconds=seconds(match[0]))
    if match and match[0].isdecimal() and int(match[0]) > 0:
        return Interval(number=int(match[0]))
    raise InputError(
        f"{option(name)} takes a number of {things}, or a time such as 10m, not {every!r}"
    )
