"""Ending epochs by the records' own times, as with a snapshot for each month.

This runs on rank 0, which parses each block once more to find where to cut it.
"""

import math
import re
import time
from collections import deque
from collections.abc import Iterable
from weakref import WeakKeyDictionary

import polars as pl

from bsp.coordinator import intervals
from bsp.errors import InputError
from bsp.streaming import records
from bsp.streaming.feeds import Feed
from bsp.streaming.records import Block
from bsp.words import option

CALENDAR = re.compile(r"([1-9]\d{0,3})? ?(mo|months?|y|years?|w|weeks?)")
NEIGHBOURS = 7  # a record begins a period only if most of so many, from it on, are as late


def is_calendar(every: object) -> bool:
    """Whether it is in months or years, which only the records' times can count."""
    match = CALENDAR.fullmatch(str(every).strip().lower())
    return bool(match and match[2] != "w")


def period_of(every: object) -> str:
    """As Polars spells it. Periods go by UTC, and weeks begin on Mondays."""
    text = str(every).strip().lower()
    if match := CALENDAR.fullmatch(text):
        return (match[1] or "1") + ("mo" if match[2][0] == "m" else match[2][0])
    if not (seconds := intervals.interval(text, "snapshot_every", "records").seconds):
        raise InputError(
            f"{option('record_time', True)} needs {option('snapshot_every')} with a time, "
            "such as 1d or 1mo"
        )
    return f"{max(round(seconds * 1000), 1)}ms"


class Periods:
    """Every feed is taken up to its first record of a later period. Late ones join the present."""

    def __init__(self, period: str) -> None:
        self._period, self._present = period, -math.inf
        # For the lines that have been looked at: where a later period begins, and last their end.
        self._cuts: WeakKeyDictionary[Feed, deque[tuple[int, float]]] = WeakKeyDictionary()
        self._has_times = False

    def lines_left(self, feed: Feed) -> int:
        """How many of the feed's next lines belong to the present period."""
        cuts = self._cuts.setdefault(feed, deque())
        if not cuts or cuts[-1][0] <= feed.lines:
            cuts.clear()
            if (block := feed.peek(None)) is None:
                return 0
            cuts.extend([*self._beginnings(feed, block), (feed.lines + block.lines, math.inf)])
        while cuts[0][1] <= self._present or cuts[0][0] < feed.lines:
            cuts.popleft()
        if self._present == -math.inf and len(cuts) > 1:
            cuts[0] = feed.lines, cuts[0][1]  # a header goes with the first record
        if cuts[0][0] == feed.lines:
            feed.rest()
        return cuts[0][0] - feed.lines

    def _beginnings(self, feed: Feed, block: Block) -> list[tuple[int, float]]:
        rows = records.parse(block, feed.forms.rules).rows
        timed = rows.filter(pl.col("time").is_not_null() & pl.col("line").is_first_distinct())
        self._has_times |= timed.height > 0
        if rows.height and not self._has_times:
            raise InputError(
                f"{feed.path}: snapshots are to go by the records' times, but these have none. "
                f"Name them with {option('time_column')} or {option('fields')}"
            )
        ahead = pl.col("time").reverse().rolling_quantile(0.5, "higher", NEIGHBOURS, min_samples=1)
        period, later = (self._period_of(x) for x in (pl.col("time"), ahead.reverse()))
        table = timed.select(
            pl.col("line").cast(pl.Int64) + feed.lines,
            period=pl.when(period <= later).then(period).cum_max(),
        ).drop_nulls()
        return table.filter(pl.col("period").is_first_distinct()).rows()

    def _period_of(self, seconds: pl.Expr) -> pl.Expr:
        """A time ahead of the clock is of the present, or no snapshot would follow until then."""
        milliseconds = (seconds.clip(upper_bound=time.time()) * 1000).floor().cast(pl.Int64)
        return milliseconds.cast(pl.Datetime("ms")).dt.truncate(self._period).dt.epoch("ms")

    def advance(self, feeds: Iterable[Feed]) -> bool:
        """Go on to the earliest period in which a feed waits. False if none does."""
        waiting = (self._cuts[feed][0][1] for feed in feeds if len(self._cuts.get(feed, ())) > 1)
        if (period := min(waiting, default=None)) is not None:
            self._present = period
        return period is not None
