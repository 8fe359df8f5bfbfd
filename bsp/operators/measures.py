"""Aggregates such as `mean:dist`, as parts that can be folded on each rank and then merged."""

from collections.abc import Callable, Iterable

import polars as pl

from bsp.errors import InputError
from bsp.graph.columns import listed
from bsp.kernels.combiners import Combiner
from bsp.operators.grouping import Groups
from bsp.partition.comm import Comm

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
                "a colon and a column, as in mean:dist"
            )
        parsed += [(function, column)] if column else []
    return parsed


class Measures:
    """The row count and the chosen aggregates. Part columns are named `count` and `sum:COLUMN`."""

    def __init__(
        self, comm: Comm, aggregates: Aggregates, find: Callable[[str], pl.Series]
    ) -> None:
        """Collective."""
        self.wanted: dict[tuple[str, str], None] = {}
        self.inputs: dict[str, pl.Series] = {}
        for function, name in parse(aggregates):
            column = find(name)
            self.wanted[function, column.name] = None
            for part in PARTS[function]:
                self.inputs[f"{part}:{column.name}"] = _input(comm, column, part, function)

    def parts(self, groups: Groups) -> list[pl.Series]:
        """The parts of each group of this rank's rows."""
        parts = [pl.Series("count", groups.counts)]
        for name, column in self.inputs.items():
            part = name.partition(":")[0]
            values = groups.count(column) if part == "count" else groups.fold(column, MERGES[part])
            parts.append(pl.Series(name, values))
        return parts

    def merged(self, groups: Groups, parts: pl.DataFrame) -> list[pl.Series]:
        """The count and the aggregates of each group of rows of parts."""
        totals = {
            name: groups.fold(parts[name], MERGES[name.partition(":")[0]])
            for name in ("count", *self.inputs)
        }
        results = [totals["count"].alias("count")]
        for function, name in self.wanted:
            if function == "mean":
                counts = totals[f"count:{name}"].replace(0, None)
                result = totals[f"sum:{name}"].cast(pl.Float64) / counts
            else:
                result = totals[f"{function}:{name}"]
            results.append(result.alias(f"{function}_{name}"))
        return results


def _input(comm: Comm, column: pl.Series, part: str, function: str) -> pl.Series:
    """The column in a type in which the part is exact."""
    if part != "count" and column.dtype.is_nested():
        raise InputError(f"cannot take the {function} of {column.name!r}: it holds {column.dtype}")
    if part != "sum" or column.dtype.is_decimal():
        return column
    if column.dtype.is_float() or not comm.total(column.count()):
        return column.cast(pl.Float64)
    if column.dtype == pl.Boolean:
        return column.cast(pl.Int64)
    if not column.dtype.is_integer():
        values = column.drop_nulls().cast(pl.String)
        words = values.filter(values.cast(pl.Float64, strict=False).is_null())
        example = pl.concat([*comm.gather(words.head(1)), *comm.gather(values.head(1))])[0]
        raise InputError(
            f"cannot take the {function} of {column.name!r}: it holds values such as {example!r}"
        )
    largest = max(map(abs, comm.bounds([column.drop_nulls()])))
    fits = largest * comm.total(len(column)) < 2**63
    return column.cast(pl.Int64 if fits else pl.Decimal(38, 0))
