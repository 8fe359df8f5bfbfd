"""Exact medians, quantiles and distinct counts, for which no rank gathers a column.

A quantile is selected as by Floyd and Rivest (1975): a sample gives two values that enclose it, and
only what lies between them stays. Distinct values meet by their hashes. Among groups, a small one
goes to one rank, and a large one is treated like a whole column.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.indexing import locate
from bsp.kernels.types import Keys, Offsets
from bsp.partition.exchange.shuffle import homes, shuffle
from bsp.partition.exchange.sorting import sample_places
from bsp.partition.runtime.comm import Comm
from bsp.tables import tree
from bsp.tables.columns import nameless
from bsp.tables.tree import Node

MOST_GATHERED = 4096  # values, which end a selection
SAMPLED_RANGES = 16
SHARES = 4  # a group is large if it would fill over a quarter of a rank's share of the rows
METHODS: tuple[Any, ...] = ("nearest", "lower", "higher", "midpoint", "linear", "equiprobable")
VALUE = pl.col("value")


@dataclass(frozen=True, eq=False)
class Statistic:
    """`function` is `n_unique`, `median`, or the method of a quantile at `share`."""

    function: str
    values: pl.Expr
    kept: pl.Expr | None = None  # only the rows that pass count
    share: float = 0.5

    @classmethod
    def of(cls, node: Node) -> "Statistic | None":
        """The one that the node is, if any. Not collective."""
        kind, parts, share = tree.kind(node), tree.parts(node), 0.5
        function = {"Agg.Median": "median", "Agg.NUnique": "n_unique"}.get(kind)
        if kind.startswith("Function.Quantile"):
            values, at = map(tree.expression, parts)
            if not at.meta.is_literal() or not isinstance(x := pl.select(at).item(), int | float):
                return None
            whole, share = tree.expression(node), x
            function = next(x for x in METHODS if whole.meta.eq(values.quantile(at, x)))
        if function is None:
            return None
        inner = [*map(tree.expression, tree.parts(parts[0]))]
        if tree.kind(parts[0]) == "Function.DropNulls":
            return cls(function, inner[0], inner[0].is_not_null(), share)
        if tree.kind(parts[0]) == "Filter":
            return cls(function, inner[0], inner[1], share)
        return cls(function, tree.expression(parts[0]), None, share)

    @property
    def inputs(self) -> list[pl.Expr]:
        return [self.values] if self.kept is None else [self.values, self.kept]

    def _by_polars(self, share: float) -> pl.Expr:
        if self.function == "n_unique":
            return VALUE.n_unique().cast(pl.Int64)
        if self.function == "median":
            return VALUE.median()
        return VALUE.quantile(share, self.function)  # type: ignore[arg-type]

    def _locally(self, values: pl.Series, share: float) -> pl.Series:
        return values.to_frame().select(self._by_polars(share)).to_series()

    def whole(self, comm: Comm, values: pl.Series, kept: pl.Series | None = None) -> pl.Series:
        """Collective. One value, given this rank's values of the `inputs`."""
        values = nameless(values) if kept is None else nameless(values).filter(kept)
        if comm.size == 1:
            return self._locally(values, self.share)
        of_nothing = self._locally(values.clear(), self.share)  # which refuses a wrong share
        if self.function == "n_unique":
            own = values.unique().to_frame()
            met = shuffle(comm, own, homes(comm, own.get_columns()))
            return pl.Series("value", [comm.total(met["value"].n_unique())])
        values = values.drop_nulls()
        if not (count := comm.total(len(values))) or values.dtype.is_nested():
            return of_nothing
        place = self.share * (count - 1)
        if self.function == "equiprobable":
            place = max(math.ceil(self.share * count) - 1, 0)
        around = [_select(comm, values, x) for x in sorted({math.floor(place), math.ceil(place)})]
        return self._locally(pl.concat(around), place % 1)

    def by_group(
        self,
        comm: Comm,
        groups: Keys,
        sizes: Offsets,
        values: pl.Series,
        kept: pl.Series | None = None,
    ) -> pl.Series:
        """Collective. A value for each of this rank's groups, which have these `sizes` in all.

        `groups` has each row's. They are numbered through the ranks, those of rank 0 first.
        """
        starts = arrays.starts_of(np.array(comm.gather(len(sizes))))
        own = pl.Series("group", np.arange(*starts[comm.rank : comm.rank + 2]))
        rows = pl.DataFrame({"group": groups, "value": values})
        rows = rows if kept is None else rows.filter(kept)
        found = []
        if comm.size > 1:
            is_large = sizes > comm.total(sizes.sum()) // (SHARES * comm.size)
            large = comm.gather_items(own.filter(is_large))
            for group in large:
                value = self.whole(comm, rows["value"].filter(rows["group"] == group))
                found.append(pl.DataFrame({"group": [group], "value": value}))
            rows = rows.filter(~pl.col("group").is_in(large))
            rows = shuffle(comm, rows, locate(starts[:-1], rows["group"].to_numpy()))
        found.append(rows.group_by("group").agg(self._by_polars(self.share)))
        every = pl.concat(found, how="vertical_relaxed")
        results = own.to_frame().join(every, "group", "left", maintain_order="left")["value"]
        return results.fill_null(0) if self.function == "n_unique" else results


def _select(comm: Comm, values: pl.Series, place: int) -> pl.Series:
    """Collective. The value at this place among all ranks' sorted values. None is null."""
    while (count := comm.total(len(values))) > MOST_GATHERED:
        some = values.gather(sample_places(comm, len(values), SAMPLED_RANGES))
        sample = pl.concat(comm.gather(some)).sort()
        at, margin = place * len(sample) // count, 2 * math.isqrt(len(sample))
        bounds = [max(at - margin, 0), min(at + margin, len(sample) - 1)]
        # The pivot that drops more goes first.
        for pivot in (sample[x : x + 1] for x in (bounds if 2 * place > count else bounds[::-1])):
            are_less, are_more = values < pivot, values > pivot
            less, equal = comm.totals([int(x.sum()) for x in (are_less, ~(are_less | are_more))])
            if less <= place < less + equal:
                return pivot
            values = values.filter(are_less if place < less else are_more)
            place -= 0 if place < less else less + equal
    return pl.concat(comm.gather(values)).sort()[place : place + 1]
