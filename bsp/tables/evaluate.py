"""Evaluating expressions as if all the rows lay in one table. Every function is collective.

What looks at one row is evaluated where the row is. Sums, medians and their like are taken over the
ranks, and the rows of each window (`over`) meet on one rank. Whatever else looks at other rows is
refused.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.kernels.primitives import arrays
from bsp.kernels.types import Array
from bsp.partition.exchange.shuffle import Route, gathered, gathered_rows, homes
from bsp.partition.exchange.sorting import sort_order
from bsp.partition.runtime.comm import Comm
from bsp.tables import expressions, folds, pieces, tree
from bsp.tables.columns import HIDDEN, common_type, without
from bsp.tables.expressions import Expression, Expressions, checked, refusal, refusing
from bsp.tables.frame import Field, Frame
from bsp.tables.measures import Measures
from bsp.tables.statistics import Statistic
from bsp.tables.tree import Node

LOOKS_AT_OTHERS = (
    "it looks at other rows. Across ranks that works with sum, mean, min, max, count, std, var, "
    "any, all, median, quantile and n_unique, and with any function of a group, as in "
    "pl.col('x').rank().over('group')"
)


def evaluate(frame: Frame, given: Sequence[pl.Expr]) -> list[pl.Series]:
    """A value for each row, from each of some bound expressions."""
    results = []
    for expression in given:
        extended, rowwise = _rowwise(frame, expression, {})
        results += _by_chunks(extended, rowwise, expression)
    return require_distinct(results)


def evaluate_one(frame: Frame, given: object) -> pl.Series:
    if len(results := evaluate(frame, [expressions.bind(frame, given)])) != 1:
        raise refusal(given, f"it gives {len(results)} columns, where one is needed")
    return results[0]


def passing(frame: Frame, predicate: Expression) -> Array:
    """Flags for the rows where the predicate is true; null counts as false, as in SQL."""
    passed = evaluate_one(frame, predicate)
    if passed.dtype not in (pl.Boolean, pl.Null):
        raise refusal(predicate, f"it gives {passed.dtype}, not true or false")
    return pieces.numbers(passed, pl.Boolean, False)


def filtered(frame: Frame, predicate: Expression) -> Frame:
    return frame.taken(arrays.where(passing(frame, predicate)))


def sorted_frame(frame: Frame, by: Expressions, descending: bool | Sequence[bool]) -> Frame:
    keys = [evaluate_one(frame, key) for key in expressions.bind_all(frame, by)]
    falling = [descending] * len(keys) if isinstance(descending, bool) else descending
    if not keys or len(falling) != len(keys):
        raise InputError("sort by one expression or more, with one `descending` or one for each")
    return frame.sorted_by(zip(keys, falling, strict=True))


def scalars(frame: Frame, given: Sequence[pl.Expr]) -> list[pl.Series]:
    """One value from each aggregate of all the rows, the same on every rank."""
    results: list[pl.Series] = []
    for expression in given:
        constants: dict[str, pl.Series] = {}
        extended, rowwise = _rowwise(frame, expression, constants)
        if not constants.keys() >= set(expressions.inputs(extended, [rowwise])):
            raise refusal(expression, "it gives a value a row; aggregate it, as with sum or max")
        with refusing(expression):
            results += map(settled, pl.DataFrame(constants).select(checked(extended, rowwise)))
    return require_distinct(results)


def require_distinct(results: list[pl.Series]) -> list[pl.Series]:
    names = [column.name for column in results]
    if repeated := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
        raise InputError(f"two results are called {repeated[0]!r}; give each a name of its own")
    return results


def settled(column: pl.Series) -> pl.Series:
    """In a type that means the same on every rank."""
    if column.dtype == pl.Object:
        raise InputError(f"{column.name!r} holds Python objects; use numbers, strings or lists")
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column


def agreed(comm: Comm, results: list[pl.Series]) -> list[pl.Series]:
    """Each in one type on all ranks. On no rows, Polars may give another type than on some."""
    every = comm.gather([(column.dtype, len(column)) for column in results])
    for place, found in enumerate(zip(*every, strict=True)):
        if len({dtype for dtype, _ in found}) > 1:
            dtypes = [dtype for dtype, length in found if length] or [found[0][0]]
            dtype = common_type((own := results[place]).name, dtypes)
            results[place] = own.cast(dtype) if len(own) else pl.Series(own.name, dtype=dtype)
    return results


def _by_chunks(frame: Frame, rowwise: pl.Expr, given: pl.Expr) -> list[pl.Series]:
    names = expressions.inputs(frame, [rowwise])
    if rowwise.meta.undo_aliases().meta.is_column():
        return [settled(frame.column(names[0])).alias(rowwise.meta.output_name())]
    rowwise = checked(frame, rowwise)

    def compute(height: int, chunk: pl.DataFrame) -> pl.DataFrame:
        with refusing(given):
            # On a single row Polars divides, and on more it multiplies by the reciprocal.
            some = map(settled, (chunk[[0, 0]] if chunk.height == 1 else chunk).select(rowwise))
            full = [c if len(c) == height else c.new_from_index(0, height) for c in some]
            return pl.DataFrame(full)

    tables = frame.by_chunks(names, compute)
    with frame.comm.together(), refusing(given):
        results = list(pl.concat(tables, how="vertical_relaxed"))
    return agreed(frame.comm, results)


def _rowwise(
    frame: Frame, given: pl.Expr, constants: dict[str, pl.Series]
) -> tuple[Frame, pl.Expr]:
    """The expression, with each part that looks at other rows replaced by a new column.

    Those that hold one value throughout are also put in `constants`.
    """
    if expressions.is_rowwise(frame, given):
        return frame, given
    new: dict[str, Field] = {}
    names: dict[bytes, str] = {}  # so that a part that comes twice is computed once
    zeros = cache(lambda: np.zeros(frame.height, np.uint32))

    def replaced(node: Node) -> Node | None:
        if expressions.is_rowwise(frame, part := tree.expression(node)):
            return node
        if (simpler := folds.restated(node)) is not None:
            return tree.of(tree.named_like(part, tree.from_the_top(simpler, replaced)))
        if (key := part.meta.serialize()) not in names:
            name = f"{HIDDEN}part {len(frame.fields) + len(new)}"
            if tree.kind(node) == "Over":
                new[name] = Field.of(_window(frame, node))
            elif fold := folds.as_fold(node):
                constants[name] = _fold(frame, fold, given)
                new[name] = Field.of(constants[name], zeros)
            elif statistic := Statistic.of(node):
                if any(expressions.is_scalar(frame, x) for x in statistic.inputs):
                    raise refusal(given, LOOKS_AT_OTHERS)
                inputs = [evaluate_one(frame, x) for x in statistic.inputs]
                constants[name] = statistic.whole(frame.comm, *inputs)
                new[name] = Field.of(constants[name], zeros)
            elif tree.kind(node) in ("KeepName", "RenameAlias"):  # these go by a column's name
                inner = tree.from_the_top(tree.expression(tree.parts(node)[0]), replaced)
                return tree.of(tree.named_like(part, inner))
            else:
                return None
            names[key] = name
        return tree.of(tree.named_like(part, tree.column(names[key])))

    with refusing(given):
        expression = tree.from_the_top(given, replaced)
    if not expressions.is_rowwise(extended := frame.with_fields(new), expression):
        if "strptime" in str(expression):
            raise refusal(given, "give the format of the dates, as in date(x, '%Y-%m-%d')")
        raise refusal(given, LOOKS_AT_OTHERS)
    return extended, expression


def _fold(frame: Frame, fold: folds.Fold, given: pl.Expr) -> pl.Series:
    function, folded = fold
    if folded is None:
        return pl.Series([frame.comm.total(frame.height)])
    dtype = expressions.type_of(frame, folded)
    if expressions.is_scalar(frame, folded) or not folds.is_foldable(function, dtype):
        raise refusal(given, LOOKS_AT_OTHERS)
    measures = Measures(frame.comm, [(function, "x", evaluate_one(frame, folded))])
    total = measures.whole(frame.comm, frame.height)[1]
    return total if folds.is_bare(given) else folds.narrowed(total, dtype)


def in_order(frame: Frame, route: Route, names: Sequence[str]) -> tuple[pl.DataFrame, Array]:
    """Send some columns. Return the rows that arrive, in the frame's order, and each one's place
    among the arrivals."""
    sorters = frame.sorters()
    rows = route.send_table(pl.DataFrame([*sorters, *(frame.column(x).alias(x) for x in names)]))
    order = sort_order([rows[sorter.name] for sorter in sorters])
    rows = without(rows, *(sorter.name for sorter in sorters))
    return gathered_rows(rows, order) if names else pl.DataFrame(height=len(order)), order


def _window(frame: Frame, over: Node) -> pl.Series:
    comm, node = frame.comm, tree.expression(over)
    keys = [*map(tree.expression, over["Over"]["partition_by"])]
    if not node.meta.is_length_preserving(schema=expressions.schema_of(frame, node)):
        raise refusal(node, "it does not give one value a row")
    if not all(expressions.is_rowwise(frame, key) for key in keys):
        raise refusal(node, "its groups depend on other rows; make them a column first")
    route = Route(comm, homes(comm, [column for key in keys for column in evaluate(frame, [key])]))
    rows, order = in_order(frame, route, expressions.inputs(frame, [node]))
    with comm.together(), refusing(node):
        results = rows.select(checked(frame, node))
    (column,) = agreed(comm, [results.to_series()])
    answers = gathered(settled(column), arrays.inverse(order))
    replies = route.reply_table(answers.to_frame()).to_series()
    return replies.cast(column.dtype) if column.dtype == pl.Enum else replies
