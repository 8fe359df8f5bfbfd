"""Aggregating groups of rows by Polars expressions.

With sums and their like, each rank folds its own rows first. Medians, quantiles and distinct counts
are left to `statistics`. With any other function, the rows of a group meet on one rank.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from bsp.kernels import threads
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.counting import CountingSort
from bsp.partition.exchange.shuffle import Route, gathered_rows, homes
from bsp.partition.exchange.sorting import sort_order
from bsp.tables import arithmetic, expressions, folds, pieces, tree
from bsp.tables.columns import HIDDEN, without
from bsp.tables.evaluate import agreed, evaluate_one, in_order, require_distinct, settled
from bsp.tables.expressions import checked, refusal, refusing
from bsp.tables.frame import Field, Frame
from bsp.tables.grouping import NARROW_TYPES, Groups
from bsp.tables.measures import Measures, results
from bsp.tables.statistics import Statistic
from bsp.tables.tree import Node

GROUP = f"{HIDDEN}group"


class Aggregation:
    """Some bound expressions on a frame. Making one is collective, and so is each method."""

    def __init__(self, frame: Frame, given: Sequence[pl.Expr]) -> None:
        self.frame, self.comm, self.given = frame, frame.comm, given
        self._folds: list[tuple[folds.Fold, bool]] = []  # and whether it is a result itself
        self._statistics: dict[str, Statistic] = {}
        self._finishes = [self._finish(expression) for expression in given]
        self._measures = None
        if all(finish is not None for finish in self._finishes):
            wanted = [
                (function, str(n), evaluate_one(frame, folded))
                for n, ((function, folded), _) in enumerate(self._folds)
                if folded is not None
            ]
            self._measures = Measures(self.comm, wanted)

    def _finish(self, given: pl.Expr) -> pl.Expr | None:
        """The expression in terms of the folds, which it notes; None if it has no such form."""
        frame, totals = self.frame, {}

        def replaced(node: Node) -> Node | None:
            part = tree.expression(node)
            if (simpler := folds.restated(node)) is not None:
                return tree.of(tree.named_like(part, tree.from_the_top(simpler, replaced)))
            if statistic := Statistic.of(node):
                if not all(expressions.is_one_a_row(frame, x) for x in statistic.inputs):
                    return node
                self._statistics[name := f"{HIDDEN}statistic {len(self._statistics)}"] = statistic
                totals[name] = Field.of(self.of_nothing([part])[0])
                return tree.of(tree.named_like(part, tree.column(name)))
            if not (fold := folds.as_fold(node)):
                is_whole = tree.kind(node) == "Over" or (
                    tree.kind(node) in ("KeepName", "RenameAlias") and node != tree.of(given)
                )
                return node if is_whole else None
            if (folded := fold[1]) is not None and not (
                expressions.is_one_a_row(frame, folded)
                and folds.is_foldable(fold[0], expressions.type_of(frame, folded))
            ):
                return node
            totals[name := f"{HIDDEN}{len(self._folds)}"] = Field.of(self.of_nothing([part])[0])
            self._folds.append((fold, folds.is_bare(given)))
            return tree.of(tree.named_like(part, tree.column(name)))

        with refusing(given):
            if not expressions.is_scalar(frame, given):
                raise refusal(given, "it gives a value a row; aggregate it, as with sum or max")
            expression = tree.named_like(given, tree.from_the_top(given, replaced))
            is_folded = totals.keys() >= set(expressions.inputs(frame, [expression]))
            is_folded = is_folded and expressions.is_rowwise(frame.with_fields(totals), expression)
        return expression if is_folded else None

    def of_groups(self, groups: Groups) -> list[pl.Series]:
        """The aggregates of groups that lie wholly on this rank. None is empty."""
        if self._measures and not self._statistics:
            return self._finished(results(self._measures.wanted, self._measures.parts(groups)))
        order = sort_order(self.frame.sorters())
        names = expressions.inputs(self.frame, self.given)
        rows = [self.frame.column(name).alias(name) for name in names]
        table = gathered_rows(pl.DataFrame(rows), order)
        return self._by_polars(table, Groups(arrays.take(groups.of_row, order), groups.size))

    def by(self, keys: list[pl.Series]) -> tuple[list[pl.Series], list[pl.Series]]:
        """This rank's share of the distinct keys, and their aggregates."""
        frame, names = self.frame, [f"{HIDDEN}key {n}" for n in range(len(keys))]
        if self._measures:
            local = Groups.by(keys, frame.height)
            values = [*map(pl.Series.alias, local.keys(keys), names)]
            route = Route(self.comm, homes(self.comm, values))
            rows = route.send_table(pl.DataFrame([*values, *self._measures.parts(local)]))
        else:
            frame = frame.with_fields(dict(zip(names, map(Field.of, keys), strict=True)))
            route = Route(self.comm, homes(self.comm, keys))
            rows, _ = in_order(frame, route, [*expressions.inputs(frame, self.given), *names])
        keys = [rows[name].alias(key.name) for name, key in zip(names, keys, strict=True)]
        distinct = (groups := Groups.by(keys, rows.height)).keys(keys)
        if self._measures:
            totals = self._measures.merged(groups, rows)
            more = self._of_statistics(local, route, groups, totals[0]) if self._statistics else []
            return distinct, self._finished(totals, more)
        return distinct, self._by_polars(without(rows, *names), groups)

    def _of_statistics(
        self, local: Groups, route: Route, merged: Groups, sizes: pl.Series
    ) -> list[pl.Series]:
        """For the `merged` groups, into which the ranks' `local` ones went by the route."""
        comm, found = self.comm, []
        first = np.int64(sum(comm.gather(merged.size)[: comm.rank]))
        numbers = arrays.take(route.reply(merged.of_row + first), local.of_row)
        for name, statistic in self._statistics.items():
            inputs = [evaluate_one(self.frame, x) for x in statistic.inputs]
            with refusing(", ".join(map(str, self.given))):
                values = statistic.by_group(comm, numbers, sizes.to_numpy(), *inputs)
            found.append(values.alias(name))
        return agreed(comm, found)

    def of_nothing(self, given: Sequence[pl.Expr] | None = None) -> list[pl.Series]:
        """The aggregates of no rows. Not collective."""
        values: list[pl.Series] = []
        for expression in given or self.given:
            with refusing(expression):
                empty = pl.DataFrame(schema=expressions.schema_of(self.frame, expression))
                values.extend(empty.select(_widened(self.frame, expression)))
        return values

    def _finished(self, totals: list[pl.Series], more: Sequence[pl.Series] = ()) -> list[pl.Series]:
        count, later = totals[0], iter(totals[1:])
        table, values = pl.DataFrame([count.alias(GROUP), *more]), []
        with self.comm.together():
            for n, ((_, folded), is_bare) in enumerate(self._folds):
                total = count if folded is None else next(later)
                if folded is not None and not is_bare:
                    with refusing(folded.sum()):
                        total = folds.narrowed(total, expressions.type_of(self.frame, folded))
                table = table.with_columns(total.alias(f"{HIDDEN}{n}"))
            for given, finish in zip(self.given, self._finishes, strict=True):
                assert finish is not None
                with refusing(given):
                    name = finish.meta.output_name()
                    values.append(
                        settled(table.with_columns(arithmetic.checked(finish, table.schema))[name])
                    )
        return require_distinct(agreed(self.comm, values))

    def _by_polars(self, rows: pl.DataFrame, groups: Groups) -> list[pl.Series]:
        """Unless it knows the groups to be sorted, Polars shares each out among its threads, and a
        sum's rounding follows their number."""
        by_group = CountingSort(groups.of_row, groups.size)
        order, starts = by_group.order(), by_group.starts
        given = [_widened(self.frame, x) for x in self.given]

        def aggregated(some: slice) -> pl.DataFrame:
            own = order[starts[some.start] : starts[some.stop]]
            numbers = pl.Series(GROUP, arrays.take(groups.of_row, own)).set_sorted()
            table = pl.DataFrame([*gathered_rows(rows, own), numbers])
            return table.group_by(GROUP, maintain_order=True).agg(given)

        with self.comm.together(), refusing(", ".join(map(str, self.given))):
            parts = threads.each(aggregated, threads.cut_rows(starts, 0.5, pieces.MOST_PIECES))
            table = pl.concat(parts, how="vertical_relaxed")
            values = [settled(column) for column in table[:, 1:]]
        return agreed(self.comm, values)


def _widened(frame: Frame, given: pl.Expr) -> pl.Expr:
    """For Polars alone, with the counts and sums that folding gives: those of 64 bits."""

    def wide(node: Node) -> Node | None:
        if (kind := tree.kind(node)) in ("Len", "Agg.Count", "Agg.NUnique", "Function.NullCount"):
            return tree.of(tree.expression(node).cast(pl.Int64))
        if kind == "Agg.Sum":
            x = tree.expression(tree.parts(node)[0])
            if (dtype := expressions.type_of(frame, x)) in (*NARROW_TYPES, pl.Boolean):
                return tree.of(x.cast(pl.Float64 if dtype.is_float() else pl.Int64).sum())
        return None

    return checked(frame, tree.from_the_leaves(given, wide))
