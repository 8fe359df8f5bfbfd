"""Aggregates such as `mean:dist`, as parts that can be folded on each rank and then merged."""

import math
from collections.abc import Callable, Iterable

import polars as pl

from bsp.errors import InputError
from bsp.kernels.primitives.combiners import Combiner
from bsp.partition.runtime.comm import Comm
from bsp.tables import pieces
from bsp.tables.columns import listed, nameless
from bsp.tables.grouping import Groups

PARTS = {
    "count": ("count",),
    "sum": ("sum",),
    "min": ("min",),
    "max": ("max",),
    "mean": ("sum", "count"),
}
MERGES = {"count": Combiner.SUM, "sum": Combiner.SUM, "min": Combiner.MIN, "max": Combiner.MAX}

Aggregates = str | Iterable[str] | None


def parse(aggregates: Aggregates) -> list[tuple[str, str]]:
    """Each aggregate's function and column. A bare `count` is always there, and is left out."""
    parsed = []
    for aggregate in map(str, listed(aggregates)):
        function, _, column = (part.strip() for part in aggregate.partition(":"))
        if function not in PARTS or not (column or function == "count"):
            raise InputError(
                f"cannot aggregate by {aggregate!r}: write count, sum, min, max or mean, "
                "a colon and a column, as in mean:dist. A table's aggregate, in Python, has more, "
                "such as medians"
            )
        parsed += [(function, column)] if column else []
    return parsed


class Measures:
    """The row count, and some functions of columns. Parts are named `count` and `sum:NAME`."""

    def __init__(self, comm: Comm, wanted: Iterable[tuple[str, str, pl.Series]]) -> None:
        """Collective. Each measure is a function, a name for its column, and that column."""
        self.wanted: dict[tuple[str, str], None] = {}
        self.inputs: dict[str, pl.Series] = {}
        for function, name, column in wanted:
            self.wanted[function, name] = None
            for part in PARTS[function]:
                self.inputs[f"{part}:{name}"] = _input(comm, column, part, function)

    @classmethod
    def parsed(
        cls, comm: Comm, aggregates: Aggregates, find: Callable[[str], pl.Series]
    ) -> "Measures":
        found = [(function, find(name)) for function, name in parse(aggregates)]
        return cls(comm, [(function, column.name, column) for function, column in found])

    def parts(self, groups: Groups, with_count: bool = True) -> list[pl.Series]:
        """The parts of each group of this rank's rows."""
        parts = [pl.Series("count", groups.counts)] if with_count else []
        for name, column in self.inputs.items():
            part = name.partition(":")[0]
            values = groups.count(column) if part == "count" else groups.fold(column, MERGES[part])
            parts.append(pl.Series(name, values))
        return parts

    def merged(self, groups: Groups, parts: pl.DataFrame) -> list[pl.Series]:
        """The count and the aggregates of each group of rows of parts."""
        own = [parts[name] for name in ("count", *self.inputs) if name in parts.schema]
        return results(self.wanted, merged_parts(groups, own))

    def whole(self, comm: Comm, rows: int) -> list[pl.Series]:
        """Collective. The count and the aggregates of all ranks' rows."""
        parts = pl.concat(comm.gather(pl.DataFrame(self.parts(Groups.one(rows)))))
        return self.merged(Groups.one(parts.height), parts)


def merged_parts(groups: Groups, parts: Iterable[pl.Series]) -> list[pl.Series]:
    return [groups.fold(x, MERGES[x.name.partition(":")[0]]).alias(x.name) for x in parts]


def results(wanted: Iterable[tuple[str, str]], parts: Iterable[pl.Series]) -> list[pl.Series]:
    """The count and the aggregates, from parts that need no more merging."""
    totals = {part.name: part for part in parts}
    finished = [totals["count"]] if "count" in totals else []
    for function, name in wanted:
        if function == "mean":
            counts = totals[f"count:{name}"].replace(0, None)
            result = totals[f"sum:{name}"].cast(pl.Float64) / counts
        else:
            result = totals[f"{function}:{name}"]
        finished.append(result.alias(f"{function}_{name}"))
    return finished


def _input(comm: Comm, column: pl.Series, part: str, function: str) -> pl.Series:
    """The column in a type in which the part is exact."""
    if part != "count" and column.dtype.is_nested():
        raise InputError(f"cannot take the {function} of {column.name!r}: it holds {column.dtype}")
    return summable(comm, column, function) if part == "sum" else column


def summable(comm: Comm, column: pl.Series, function: str) -> pl.Series:
    """Collective. The column in a type that holds its sum."""
    if column.dtype == pl.Duration and function == "sum":
        if not _fits(comm, column.to_physical()):
            raise InputError(f"the sum of {column.name!r} would overflow {column.dtype}")
        return column
    if column.dtype.is_decimal():
        return column.cast(pl.Decimal(38, column.dtype.scale))  # type: ignore[attr-defined]
    if column.dtype == pl.Boolean:
        return pieces.cast(column, pl.Int64)
    if column.dtype == pl.Float64 and function == "mean" and _overflows(comm, nameless(column)):
        raise InputError(f"the mean of {column.name!r} would overflow; scale the values down")
    if not column.dtype.is_integer():
        if column.dtype.is_float() or not comm.total(column.count()):
            return pieces.cast(column, pl.Float64)
        cause = str(column.dtype)
        if column.dtype == pl.String:
            values = nameless(column).drop_nulls()
            words = values.filter(values.cast(pl.Float64, strict=False).is_null())
            example = pl.concat([*comm.gather(words.head(1)), *comm.gather(values.head(1))])[0]
            cause = f"values such as {example!r}"
        raise InputError(f"cannot take the {function} of {column.name!r}: it holds {cause}")
    if _fits(comm, column):
        return pieces.cast(column, pl.Int64)
    if not _fits(comm, column, 10**38):
        raise InputError(f"the sum of {column.name!r} would overflow 38 digits")
    return column.cast(pl.Decimal(38, 0))


def _overflows(comm: Comm, column: pl.Series) -> bool:
    """Collective. Whether finite floats may add up to infinity."""
    if not comm.total(any(abs(value) > 1e280 for value in pieces.extremes(column))):
        return False
    return math.isinf(sum(comm.gather(column.filter(column.is_finite()).abs().sum())))


def _fits(comm: Comm, column: pl.Series, limit: int = 2**63) -> bool:
    """Collective. Whether the sum of any of these integers is nearer to 0 than the limit."""
    column = nameless(column)
    largest = max(map(abs, comm.gather_items(pieces.extremes(column))), default=0)
    if largest * comm.total(len(column)) < limit:
        return True
    # Rounded up to units whose sum is exact, so the answer is the same on any ranks.
    units = (column.cast(pl.Float64).abs() * (2**60 / limit)).ceil().clip(0, 2**60)
    return sum(comm.gather(int(units.cast(pl.Int128).sum()))) < 2**60 - 2**10
