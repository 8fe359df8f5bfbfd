"""What a report shows of a result, which is little on any graph. Every function is collective."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from bsp.api.cube import Cuboid
from bsp.api.graph import Graph, Summary
from bsp.engine.result import highlights
from bsp.engine.table import Table
from bsp.kernels.types import Array
from bsp.partition.runtime.comm import Comm
from bsp.pictures import sketch
from bsp.words import counted

ROWS = 15
BINS = 48
WIDE = 200  # the ratio of the largest value to the smallest, from which the bins may grow
DRAWN_GROUPS = 24


@dataclass
class Histogram:
    name: str
    things: str
    bounds: Array
    counts: Array
    is_logarithmic: bool
    others: dict[str, int]  # the values that have no bin


@dataclass
class Digest:
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)  # by their captions
    histogram: Histogram | None = None
    drawing: sketch.Sketch | None = None


def of(subject: Table | Graph | Cuboid[Any] | None) -> Digest:
    if isinstance(subject, Cuboid):
        return _of_summary(subject.graph(), "cell")
    if isinstance(subject, Summary):
        return _of_summary(subject, "group")
    if isinstance(subject, Graph):
        return _of_table(subject.degrees())
    return Digest() if subject is None else _of_table(subject)


def _of_table(table: Table) -> Digest:
    frame, is_by_vertex = table.frame, table.columns[:1] == ["id"] and len(table.columns) > 1
    things = "vertices" if is_by_vertex else "rows"
    rows, which = highlights(table, ROWS) if is_by_vertex else (table.head(ROWS), "first")
    digest = Digest({f"The {which} {rows.height} of {len(table):,} {things}": rows})
    if not is_by_vertex and table.columns[-1:] != ["estimate"]:
        return digest
    name = table.columns[1 if is_by_vertex else -1]
    value = frame.fields[name]
    if value.dtype.is_numeric() and not value.keys and name not in sketch.GROUPINGS:
        digest.histogram = _histogram(frame.comm, frame.column(name), things)
    elif not value.dtype.is_nested():
        groups = Table(replace(frame, fields={"group": value})).aggregate("count", by="group")
        largest = groups.top(ROWS, "count")
        largest.columns = [name, "members" if name == things else things]
        digest.tables = {f"The largest of {counted(len(groups), 'group')}": largest}
        sizes = groups.frame.column("count").alias("size of a group")
        digest.histogram = _histogram(frame.comm, sizes, "groups")
    return digest


def _histogram(comm: Comm, column: pl.Series, things: str) -> Histogram | None:
    values = column.cast(pl.Float64).drop_nulls().to_numpy()
    finite = values[np.isfinite(values)]
    others = {"missing": column.null_count(), "not finite": len(values) - len(finite)}
    lows, highs, leasts, fractions = comm.gather_numbers(
        finite.min(initial=np.inf),
        finite.max(initial=-np.inf),
        finite.min(initial=np.inf, where=finite > 0),
        bool((finite % 1).any()),
    )
    low, high, least, is_whole = min(lows), max(highs), min(leasts), not any(fractions)
    if not 0 <= high - low < 1e300 or max(-low, high) > 1e300:  # none, or beyond an axis
        return None
    is_logarithmic = low >= 0 and high > WIDE * least and _is_skewed(comm, finite, high)
    if is_logarithmic:
        others["zero"], bounds = int((finite == 0).sum()), np.geomspace(least, high, BINS + 1)
        bounds = np.unique(np.r_[np.floor(bounds), high + 1]) if is_whole else bounds
    elif is_whole and max(-low, high) < 2**50:
        width = (high - low) // BINS + 1
        bounds = np.arange(low - 0.5, high + width, width)
    else:
        margin = max(abs(low), 1e-300) / 100 if high - low <= 1e-9 * abs(low) else 0
        bounds = np.linspace(low - margin, high + margin, BINS + 1)
    counts = np.array(comm.totals(np.histogram(finite, bounds)[0]))
    others = {x: y for x, y in zip(others, comm.totals([*others.values()]), strict=True) if y}
    return Histogram(column.name, things, bounds, counts, is_logarithmic, others)


def _is_skewed(comm: Comm, values: Array, high: float) -> bool:
    """Whether even bins would put most values into the first few, as with scores."""
    low, total = comm.totals([np.count_nonzero(values < high / 10), len(values)])
    return 2 * low > total


def _of_summary(summary: Summary, noun: str) -> Digest:
    tables = {f"The largest {noun}s": summary.vertices.top(ROWS, "count")}
    if summary.num_edges:
        largest = summary.edges.top(ROWS, "count")
        is_end = pl.col("id").is_in([*largest["source"], *largest["target"]])
        ends = summary.vertices.filter(is_end).gather()
        named = pl.col("source", "target").replace_strict(ends["id"], sketch.group_names(ends))
        tables["The largest edges"] = largest.with_columns(named)
    drawing = sketch.of_summary(summary.data, {}, DRAWN_GROUPS, 0, noun)
    return Digest(tables, None, drawing if summary.num_vertices else None)
