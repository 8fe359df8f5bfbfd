"""Aggregating groups of rows by Polars expressions.

With sums and their like, each rank folds its own rows first. With any other function, such as a
median, the rows of a group meet on one rank.
"""

from collections.abc import Iterator, Sequence

import polars as pl

from bsp.partition.shuffle import Route, gathered, homes
from bsp.partition.sorting import sort_order
from bsp.tables import expressions
from bsp.tables.columns import HIDDEN
from bsp.tables.evaluate import evaluate_one, in_order, require_distinct, settled
from bsp.tables.expressions import refusal, refusing
from bsp.tables.frame import Field, Frame
from bsp.tables.grouping import NARROW_TYPES, Groups
from bsp.tables.measures import Measures, results

GROUP = f"{HIDDEN}group"


class Aggregation:
    """Some bound expressions on a frame. Making one is collective, and so is each method."""

    def __init__(self, frame: Frame, given: Sequence[pl.Expr]) -> None:
        self.frame, self.comm, self.given = frame, frame.comm, given
        self._folds: list[tuple[str, pl.Expr | None]] = []
        self._finishes = [self._finish(expression) for expression in given]
        self._measures = None
        if all(finish is not None for finish in self._finishes):
            wanted = [
                (function, str(n), evaluate_one(frame, folded))
                for n, (function, folded) in enumerate(self._folds)
                if folded is not None
            ]
            self._measures = Measures(self.comm, wanted)

    def _finish(self, given: pl.Expr) -> pl.Expr | None:
        """The expression in terms of the folds, which it notes; None if it has no such form."""
        frame, expression = self.frame, given
        with refusing(given):
            if not expressions.is_scalar(frame, given):
                raise refusal(given, "it gives a value a row; aggregate it, as with sum or max")
            while pair := next(_restatements(expression), None):
                expression = expressions.replaced(expression, *pair)
            nodes = list(expressions.nodes(expression))
            folds = [(node, fold) for node in nodes if (fold := expressions.as_fold(node))]
            if any(expressions.window_keys(node) is not None for node in nodes) or not all(
                folded is None or _is_one_rowwise(frame, folded) for _, (_, folded) in folds
            ):
                return None
            for node, fold in folds:
                before = expression
                new = pl.col(f"{HIDDEN}{len(self._folds)}")
                if not (expression := expressions.replaced(expression, node, new)).meta.eq(before):
                    self._folds.append(fold)
            totals = {
                f"{HIDDEN}{n}": Field.of(self.of_nothing([_rebuilt(*fold)])[0])
                for n, fold in enumerate(self._folds)
            }
            is_folded = totals.keys() >= set(expressions.inputs(frame, [expression]))
            is_folded = is_folded and expressions.is_rowwise(frame.with_fields(totals), expression)
        return expressions.keeping_name(given, expression) if is_folded else None

    def of_groups(self, groups: Groups) -> list[pl.Series]:
        """The aggregates of groups that lie wholly on this rank. None is empty."""
        if self._measures:
            return self._finished(results(self._measures.wanted, self._measures.parts(groups)))
        order = sort_order(self.frame.sorters())
        names = expressions.inputs(self.frame, self.given)
        rows = [self.frame.column(name).alias(name) for name in names]
        return self._by_polars(pl.DataFrame([*rows, pl.Series(GROUP, groups.of_row)])[order])

    def by(self, keys: list[pl.Series]) -> tuple[list[pl.Series], list[pl.Series]]:
        """This rank's share of the distinct keys, and their aggregates."""
        frame, names = self.frame, [f"{HIDDEN}key {n}" for n in range(len(keys))]
        if self._measures:
            local = Groups.by(keys, frame.height)
            values = [gathered(x, local.members).alias(n) for x, n in zip(keys, names, strict=True)]
            route = Route(self.comm, homes(self.comm, values))
            rows = route.send_table(pl.DataFrame([*values, *self._measures.parts(local)]))
        else:
            frame = frame.with_fields(dict(zip(names, map(Field.of, keys), strict=True)))
            route = Route(self.comm, homes(self.comm, keys))
            rows, _ = in_order(frame, route, [*expressions.inputs(frame, self.given), *names])
        groups = Groups.by([rows[name] for name in names], rows.height)
        distinct = [
            gathered(rows[name], groups.members).alias(key.name)
            for name, key in zip(names, keys, strict=True)
        ]
        if self._measures:
            return distinct, self._finished(self._measures.merged(groups, rows))
        rows = rows.drop(names).with_columns(pl.Series(GROUP, groups.of_row))
        return distinct, self._by_polars(rows)

    def of_nothing(self, given: Sequence[pl.Expr] | None = None) -> list[pl.Series]:
        """The aggregates of no rows. Not collective."""
        values: list[pl.Series] = []
        for expression in given or self.given:
            with refusing(expression):
                empty = pl.DataFrame(schema=expressions.schema_of(self.frame, expression))
                values.extend(empty.select(_widened(self.frame, expression)))
        return values

    def _finished(self, totals: list[pl.Series]) -> list[pl.Series]:
        count, later = totals[0], iter(totals[1:])
        table = pl.DataFrame(
            {
                f"{HIDDEN}{n}": count if folded is None else next(later)
                for n, (_, folded) in enumerate(self._folds)
            }
            or {GROUP: count}
        )
        values = []
        with self.comm.together():
            for given, finish in zip(self.given, self._finishes, strict=True):
                assert finish is not None
                with refusing(given):
                    name = finish.meta.output_name()
                    values.append(settled(table.with_columns(finish)[name]))
        return require_distinct(values)

    def _by_polars(self, rows: pl.DataFrame) -> list[pl.Series]:
        with self.comm.together(), refusing(", ".join(map(str, self.given))):
            table = (
                rows.group_by(GROUP).agg(_widened(self.frame, x) for x in self.given).sort(GROUP)
            )
            return [settled(column) for column in table[:, 1:]]


def _widened(frame: Frame, given: pl.Expr) -> pl.Expr:
    """For Polars alone, with the counts and sums that folding gives: 64 bits, and 0 of nothing."""
    expression = given
    for node in list(expressions.nodes(given)):
        if len(node.meta.pop()) == 3 and (total := expressions.restated(node)) is not None:
            expression = expressions.replaced(expression, node, total)
    for node in {x.meta.serialize(): x for x in expressions.nodes(expression)}.values():
        function, folded = expressions.as_fold(node) or (None, None)
        if function == "count":
            expression = expressions.replaced(expression, node, node.cast(pl.Int64))
        elif function == "sum" and folded is not None:
            dtype = expressions.type_of(frame, folded)
            if dtype in (*NARROW_TYPES, pl.Boolean):
                wide = node.meta.pop()[0].cast(pl.Float64 if dtype.is_float() else pl.Int64)
                expression = expressions.replaced(expression, node, wide.sum())
    return expressions.keeping_name(given, expression)


def _rebuilt(function: str, folded: pl.Expr | None) -> pl.Expr:
    return pl.len() if folded is None else getattr(folded, function)()


def _restatements(expression: pl.Expr) -> Iterator[tuple[pl.Expr, pl.Expr]]:
    for node in expressions.nodes(expression):
        if (simpler := expressions.restated(node)) is not None:
            yield node, simpler


def _is_one_rowwise(frame: Frame, folded: pl.Expr) -> bool:
    return expressions.is_rowwise(frame, folded) and not expressions.is_scalar(frame, folded)
