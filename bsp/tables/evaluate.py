"""Evaluating expressions as if all the rows lay in one table. Every function is collective.

What looks at one row is evaluated where the row is. Sums and their like are merged over the ranks,
and the rows of each window (`over`) meet on one rank. Whatever else looks at other rows is refused.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.kernels import arrays
from bsp.kernels.types import Array
from bsp.partition.shuffle import Route, homes
from bsp.partition.sorting import sort_order
from bsp.tables import expressions
from bsp.tables.columns import HIDDEN, without
from bsp.tables.expressions import Expression, Expressions, refusal, refusing
from bsp.tables.frame import Field, Frame
from bsp.tables.measures import Measures

LOOKS_AT_OTHERS = (
    "it looks at other rows. Across ranks that works with sum, mean, min, max, count, std, var, "
    "any and all, and with any function of a group, as in pl.col('x').rank().over('group')"
)


def evaluate(frame: Frame, given: Sequence[pl.Expr]) -> list[pl.Series]:
    """A value for each row, from each of some bound expressions."""
    results = []
    for expression in given:
        extended, rowwise = _rowwise(frame, expression, {})
        results += _by_chunks(extended, rowwise, expression)
    return require_distinct(results)


def evaluate_one(frame: Frame, given: object) -> pl.Series:
    return evaluate(frame, [expressions.bind(frame, given)])[0]


def passing(frame: Frame, predicate: Expression) -> Array:
    """Flags for the rows where the predicate is true; null counts as false, as in SQL."""
    passed = evaluate_one(frame, predicate)
    if passed.dtype not in (pl.Boolean, pl.Null):
        raise refusal(predicate, f"it gives {passed.dtype}, not true or false")
    return passed.cast(pl.Boolean).fill_null(False).to_numpy()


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
            results += map(settled, pl.DataFrame(constants).select(rowwise))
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


def _by_chunks(frame: Frame, rowwise: pl.Expr, given: pl.Expr) -> list[pl.Series]:
    chunks, tables = frame.chunks(expressions.inputs(frame, [rowwise])), []
    with frame.comm.together(), refusing(given):
        for height, chunk in chunks:
            # On a single row Polars divides, and on more it multiplies by the reciprocal.
            results = map(settled, (chunk[[0, 0]] if chunk.height == 1 else chunk).select(rowwise))
            full = [c if len(c) == height else c.new_from_index(0, height) for c in results]
            tables.append(pl.DataFrame(full))
        return list(pl.concat(tables))


def _rowwise(
    frame: Frame, given: pl.Expr, constants: dict[str, pl.Series]
) -> tuple[Frame, pl.Expr]:
    """The expression, with each part that looks at other rows replaced by a new column.

    Those that hold one value throughout are also put in `constants`.
    """
    expression = given
    with refusing(given):
        while not expressions.is_rowwise(frame, expression):
            name = f"{HIDDEN}part {len(frame.fields)}"
            node, new = _next_part(frame, expression, given)
            if isinstance(new, pl.Series):
                if expressions.window_keys(node) is None:
                    constants[name] = new
                    zeros = cache(lambda height=frame.height: np.zeros(height, np.uint32))
                    frame = frame.with_fields({name: Field.of(new, zeros)})
                else:
                    frame = frame.with_fields({name: Field.of(new)})
            before, new = expression, pl.col(name) if isinstance(new, pl.Series) else new
            if (expression := expressions.replaced(expression, node, new)).meta.eq(before):
                raise refusal(given, LOOKS_AT_OTHERS)
    return frame, expressions.keeping_name(given, expression)


def _next_part(
    frame: Frame, expression: pl.Expr, given: pl.Expr
) -> tuple[pl.Expr, pl.Expr | pl.Series]:
    """A part that looks at other rows, and its values or a simpler form."""
    # An expression on the elements of a list only looks like an aggregate.
    nodes = [x for x in expressions.nodes(expression) if expressions.inputs(frame, [x])]
    nodes += [x for x in expressions.nodes(expression) if x.meta.eq(pl.len())]
    for node in nodes:  # windows first, since an aggregate inside one is of its group only
        if (keys := expressions.window_keys(node)) is not None:
            return node, _window(frame, node, keys)
    for node in nodes:
        if (simpler := expressions.restated(node)) is not None:
            return node, simpler
        if fold := expressions.as_fold(node):
            if fold[1] is not None and expressions.is_scalar(frame, fold[1]):
                break
            return node, _fold(frame, *fold)
    if "strptime" in str(expression):
        raise refusal(given, "give the format of the dates, as in date(x, '%Y-%m-%d')")
    raise refusal(given, LOOKS_AT_OTHERS)


def _fold(frame: Frame, function: str, folded: pl.Expr | None) -> pl.Series:
    if folded is None:
        return pl.Series([frame.comm.total(frame.height)])
    measures = Measures(frame.comm, [(function, "x", evaluate_one(frame, folded))])
    return measures.whole(frame.comm, frame.height)[1]


def in_order(frame: Frame, route: Route, names: Sequence[str]) -> tuple[pl.DataFrame, Array]:
    """Send some columns. Return the rows that arrive, in the frame's order, and each one's place
    among the arrivals."""
    sorters = frame.sorters()
    rows = route.send_table(pl.DataFrame([*sorters, *(frame.column(x).alias(x) for x in names)]))
    order = sort_order([rows[sorter.name] for sorter in sorters])
    rows = without(rows, *(sorter.name for sorter in sorters))
    return rows[order] if names else pl.DataFrame(height=len(order)), order


def _window(frame: Frame, node: pl.Expr, keys: list[pl.Expr]) -> pl.Series:
    comm = frame.comm
    if not node.meta.is_length_preserving(schema=expressions.schema_of(frame, node)):
        raise refusal(node, "it does not give one value a row")
    if not all(expressions.is_rowwise(frame, key) for key in keys):
        raise refusal(node, "its groups depend on other rows; make them a column first")
    route = Route(comm, homes(comm, [column for key in keys for column in evaluate(frame, [key])]))
    rows, order = in_order(frame, route, expressions.inputs(frame, [node]))
    with comm.together(), refusing(node):
        results = rows.select(node)
    places = np.empty_like(order)
    arrays.put(arrays.positions(len(order)), order, places)
    return route.reply_table(settled(results.to_series()).gather(places).to_frame()).to_series()
