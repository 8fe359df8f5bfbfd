"""Joining two tables, and dropping a table's repeated rows. Every function is collective."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from bsp.errors import InputError, unknown
from bsp.kernels.primitives import arrays, indexing
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.types import Locals
from bsp.partition.exchange.shuffle import Route, as_array, gathered, homes, shuffle
from bsp.partition.runtime import memory
from bsp.partition.runtime.comm import Comm
from bsp.tables import expressions
from bsp.tables.columns import HIDDEN, Column, common_type, exactly, padded, stacked, unused
from bsp.tables.evaluate import evaluate_one, in_order
from bsp.tables.expressions import Expressions
from bsp.tables.frame import ROW, Field, Frame
from bsp.tables.grouping import Groups

MOST_ROWS = 2**32 - 2  # on one rank, where they are numbered in 32 bits
HOWS = ("left", "inner", "right", "full", "semi", "anti")


def join(left: Frame, right: Frame, on: Sequence[Column], how: str, name: str | None) -> Frame:
    """The left rows in their order, each with its matches in theirs. A null matches nothing.

    With a `name`, the first new column is called so, and each other one NAME_COLUMN.
    """
    if how not in HOWS:
        raise unknown("kind of join", how, HOWS, "'full'" if how == "outer" else None)
    if not on:
        raise InputError("a join needs a column that both tables have")
    ours = [left.fields[left.find(x)] for x in on]
    shared = [replace(right, kind="column of the other table called").find(x) for x in on]
    if how in ("right", "full"):
        matched = join(left, right, on, "left" if how == "full" else "inner", name)
        others = [x for x in right.names if x not in shared]
        names = dict(zip(shared, map(left.find, on), strict=True))
        names |= zip(others, matched.names[len(left.names) :], strict=True)
        return _followed_by(matched, join(right, left, on, "anti", None), names)
    theirs = [right.fields[x] for x in shared]
    added: dict[str, Field] = {}
    for own in (x for x in right.names if x not in shared and how in ("left", "inner")):
        wanted = own if name is None else f"{name}_{own}" if added else name
        added[unused(wanted, [*left.fields, *added])] = right.fields[own]
    if how != "anti" and _are_aligned(left, right, ours, theirs):
        return left.with_fields(added)
    pairs = [_comparable(left, right, *both) for both in zip(shared, ours, theirs, strict=True)]
    comm, count = left.comm, len(pairs)
    carried = [*(x.read() for x in added.values()), *(right.sorters() if added else ())]
    places = arrays.full(left.height, comm.rank, np.uint32), arrays.positions(left.height)
    asked = _met(comm, [x for x, _ in pairs], [*map(pl.Series, places)])
    offers = _met(comm, [x for _, x in pairs], carried)
    rows, values = _matches(comm, asked[:, :count], offers, how)
    found = pl.DataFrame([gathered(asked[:, -1], rows).alias(ROW), *values])
    found = shuffle(comm, found, arrays.take(as_array(asked[:, -2]), rows))
    fields = [Field.of(column) for column in found.get_columns()[1:]]
    joined = left.taken(as_array(found[ROW])).with_fields(dict(zip(added, fields, strict=False)))
    return replace(joined, order=(*joined.order, *fields[len(added) :]))


def _followed_by(first: Frame, rest: Frame, names: dict[str, str]) -> Frame:
    """The rows of both. `names` says which column each of the second one's goes to."""
    above = [*first.table(), pl.Series(ROW, first.positions())]
    below = [rest.column(old).alias(new) for old, new in names.items()]
    below.append(pl.Series(ROW, rest.positions() + first.total))
    table = stacked([pl.DataFrame(above), pl.DataFrame(below)])
    place = Field.of(table[ROW])
    return replace(Frame.of(first.comm, first.ids, table[:, :-1], (), 0), order=(place,))


def _met(comm: Comm, keys: list[pl.Series], others: list[pl.Series]) -> pl.DataFrame:
    """The columns, named by their places, with rows of equal keys on one rank."""
    table = pl.DataFrame({str(n): column for n, column in enumerate([*keys, *others])})
    return shuffle(comm, table, homes(comm, keys))


def _matches(
    comm: Comm, keys: pl.DataFrame, offers: pl.DataFrame, how: str
) -> tuple[Locals, pl.DataFrame]:
    """For each row of the join, its row of the keys, and the further columns of its offer."""
    offers = offers.drop_nulls(keys.columns)
    both = pl.concat([keys, offers.select(keys.columns)])
    groups = Groups.by(both.get_columns(), both.height)
    ours, by_key = (
        groups.of_row[: keys.height],
        CountingSort(groups.of_row[keys.height :], groups.size),
    )
    counts = arrays.take(arrays.lengths_of(by_key.starts), ours)
    if how in ("semi", "anti"):
        return arrays.where((counts > 0) == (how == "semi")), pl.DataFrame()
    before = arrays.starts_of(np.maximum(counts, 1) if how == "left" else counts)
    height, values = int(before[-1]), offers.drop(keys.columns)
    if comm.total(height > MOST_ROWS):
        raise InputError(f"the join would give one rank over {MOST_ROWS:,} rows")
    memory.require(comm, height * (32 + memory.row_bytes(values.schema)), "the join")
    rows = indexing.expand(before, 0, height)
    places = arrays.take(arrays.take(by_key.starts, ours) - before[:-1], rows) + np.arange(height)
    theirs = np.append(by_key.order(), np.uint32(0))[places]  # a row without a match may point past
    return rows, padded(values, theirs, arrays.take(counts > 0, rows))


def _are_aligned(left: Frame, right: Frame, ours: list[Field], theirs: list[Field]) -> bool:
    """Whether both have a row for each of the same vertices, as two results on one graph have."""
    if (left.order, right.order) != (tuple(ours), tuple(theirs)) or left.ids != right.ids:
        return False
    if len(ours) > 1 or not (ours[0].keys and theirs[0].keys):
        return False
    are_equal = ours[0].read(as_keys=True).equals(theirs[0].read(as_keys=True))
    return not left.comm.total(not are_equal)


def _comparable(
    left: Frame, right: Frame, name: str, ours: Field, theirs: Field
) -> tuple[pl.Series, pl.Series]:
    """Two columns in one type, in which no two different values are equal."""
    if ours.keys and theirs.keys and left.ids == right.ids:
        return ours.read(as_keys=True), theirs.read(as_keys=True)
    a, b = ours.dtype, theirs.dtype
    if a.is_nested() or b.is_nested():
        raise InputError(f"cannot join on {name!r}: it holds {a if a.is_nested() else b}")
    if a.is_integer() and b.is_integer():
        dtype = a if a == b else pl.Int128()
    elif a.is_numeric() and b.is_numeric() and (a.is_integer() or b.is_integer()):
        dtype = a if a.is_integer() else b
        return exactly(ours.read(), dtype), exactly(theirs.read(), dtype)
    elif a == b or pl.Null in (a, b) or (a.is_numeric() and b.is_numeric()):
        dtype = common_type(name, [a, b])
    else:
        raise InputError(
            f"cannot join on {name!r}: it holds {a} here and {b} in the other table. "
            "Cast one of them, in with_columns"
        )
    return ours.read().cast(dtype), theirs.read().cast(dtype)


def unique(frame: Frame, by: Expressions) -> Frame:
    """The first of the rows that agree in these expressions, or else in all columns."""
    if bound := expressions.bind_all(frame, by):
        keys = [evaluate_one(frame, expression) for expression in bound]
    else:
        keys = [frame.fields[name].read(as_keys=True) for name in frame.names]
    named = {f"{HIDDEN}key {n}": Field.of(key) for n, key in enumerate(keys)}
    comm, names = frame.comm, list(named)
    # Each rank drops its own repeats first, so that a common value does not fill one rank.
    keyed = replace(frame, fields=named)
    rows = _firsts(keyed, names, arrays.full(frame.height, comm.rank, np.uint32))
    if comm.size > 1:
        ranks = homes(comm, [gathered(key, rows) for key in keys])
        rows = arrays.take(rows, _firsts(keyed.taken(rows), names, ranks))
    return frame.taken(rows)


def _firsts(frame: Frame, names: list[str], ranks: Locals) -> Locals:
    """The rows that are the first with their values, among those that go to the same rank."""
    rows, order = in_order(frame, route := Route(frame.comm, ranks), names)
    are_first = np.empty(len(order), bool)
    values = rows.to_struct() if rows.width > 1 or rows.dtypes[0].is_nested() else rows.to_series()
    arrays.put(values.is_first_distinct().to_numpy(), order, are_first, distinct=True)
    return arrays.where(route.reply(are_first))
