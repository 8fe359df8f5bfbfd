"""Sending the rows of arrays and tables to chosen ranks, and answers back."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np
import polars as pl

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, messages, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.primitives.ids import owners
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.partition.exchange.strings import Strings
from bsp.partition.runtime.comm import Comm

Rows = TypeVar("Rows", Array, pl.DataFrame)

ROUND_ROWS = 1 << 20  # a rank sends no more at once, so no buffer doubles a table
LEAST_ROUNDS = 4  # so that this holds for a table of about one round too

PLAIN_TYPES = (pl.Int32, pl.Int64, pl.UInt8, pl.UInt32, pl.UInt64, pl.Float32, pl.Float64)


class Route:
    """Row i goes to ranks[i]. Rows arrive by sender, and each sender's in their own order."""

    def __init__(self, comm: Comm, ranks: Locals) -> None:
        self.comm, self.ranks = comm, ranks
        self.starts = self._sort.starts if comm.size > 1 else np.array([0, len(ranks)])
        self.counts = self.starts[1:] - self.starts[:-1]
        self.incoming = comm.swap_counts(self.counts)

    @classmethod
    def by_hash(cls, comm: Comm, keys: Keys) -> "Route":
        return cls(comm, owners(keys, comm.size))

    def send(self, items: Array) -> Array:
        if self.comm.size == 1:
            return items
        if items.dtype == object:
            arrived = self.comm.exchange_objects(_by_rank(self._grouped(items), self.counts))
            return np.concatenate([items[:0], *arrived])
        return self.comm.exchange(self._grouped(items), self.counts, self.incoming)

    def reply(self, answers: Array) -> Array:
        """Given an answer for each row that arrived, return one for each row that was sent."""
        if self.comm.size == 1:
            return parallel.elementwise(np.copy, answers)
        return arrays.take(self.comm.exchange(answers, self.incoming, self.counts), self._places)

    def send_table(self, table: pl.DataFrame) -> pl.DataFrame:
        if self.comm.size == 1 or not table.width:
            return table

        def send_others(others: pl.DataFrame) -> pl.DataFrame:
            grouped = gathered_rows(others, self._sort.order())
            return _exchange_pickled(self.comm, grouped, self.counts)

        return moved(self.comm, table, self.send, send_others)

    def send_strings(self, strings: Strings, places: Locals) -> Strings:
        """The rows are the strings at `places`."""
        grouped = strings.take(self._grouped(places))
        lengths = self.comm.exchange(
            grouped.lengths().astype(np.uint32), self.counts, self.incoming
        )
        starts = arrays.starts_of(lengths)
        sizes = (
            np.diff(grouped.starts[self.starts]),
            np.diff(starts[arrays.starts_of(self.incoming)]),
        )
        return Strings(self.comm.exchange(grouped.text, *sizes), starts)

    def reply_table(self, answers: pl.DataFrame) -> pl.DataFrame:
        if self.comm.size == 1:
            return answers
        returned = exchange_table(self.comm, answers, self.incoming, self.counts)
        return gathered_rows(returned, self._places)

    def _grouped(self, items: Array) -> Array:
        return items if self.comm.size == 1 else self._sort.sorted(items)

    @cached_property
    def _sort(self) -> CountingSort:
        return CountingSort(self.ranks, self.comm.size)

    @cached_property
    def _places(self) -> Locals:
        """Where each row stands once grouped by rank."""
        return arrays.inverse(self._sort.order())


def merge_runs(values: Array, places: Locals, counts: Offsets, how: Combiner, out: Array) -> None:
    """Merge values that arrived, so many from each rank, into their places. Not collective.

    One rank names each place once, so the threads share a long run.
    """

    def merge(some: Array, at: Locals) -> None:
        messages.combine(some, at, how, out)

    done = 0
    if not parallel.is_small(len(places)):
        starts = arrays.starts_of(counts)
        for rank in np.flatnonzero(counts >= 2 * threads.PIECE_ITEMS):
            start, stop = starts[rank : rank + 2]
            merge(values[done:start], places[done:start])
            parallel.sliced(merge, values[start:stop], places[start:stop])
            done = stop
    merge(values[done:], places[done:])


def runs_of(column: pl.Series) -> list[Array]:
    """The chunks of a column of numbers, without a copy. Not collective."""
    return [chunk.to_numpy() for chunk in column.get_chunks() or [column]]


def as_array(column: pl.Series) -> Array:
    """`column.to_numpy()`, for plain numbers. Not collective."""
    return column.to_numpy() if column.n_chunks() == 1 else parallel.concatenate(runs_of(column))


def is_plain(column: pl.Series) -> bool:
    return column.dtype in PLAIN_TYPES and not column.has_nulls()


def gathered(column: pl.Series, places: Locals) -> pl.Series:
    """`column.gather`, on the threads. Not collective."""
    if is_plain(column) and (column.n_chunks() == 1 or 2 * len(places) >= len(column)):
        return pl.Series(column.name, arrays.take(as_array(column), places))
    nameless = column.alias("x")  # `^x$` would be a pattern
    nameless = nameless.rechunk() if 2 * len(places) >= len(column) else nameless
    return pl.concat(parallel.sliced(nameless.gather, places)).alias(column.name)


def gathered_rows(table: pl.DataFrame, places: Locals) -> pl.DataFrame:
    """Not collective."""
    return pl.DataFrame([gathered(column, places) for column in table])


def moved(
    comm: Comm,
    table: pl.DataFrame,
    move_array: Callable[[Array], Array],
    move_others: Callable[[pl.DataFrame], pl.DataFrame],
) -> pl.DataFrame:
    """The table after a move, which columns of plain numbers make as bare arrays."""
    nulls = comm.totals([column.null_count() for column in table])
    plain = [c for c, n in zip(table, nulls, strict=True) if not n and c.dtype in PLAIN_TYPES]
    arrived = {c.name: pl.Series(c.name, move_array(as_array(c))) for c in plain}
    if others := [column for column in table if column.name not in arrived]:
        arrived |= move_others(pl.DataFrame(others)).to_dict()
    return pl.DataFrame([arrived[name] for name in table.columns])


def exchange_table(
    comm: Comm, table: pl.DataFrame, counts: Offsets, incoming: Offsets
) -> pl.DataFrame:
    """`Comm.exchange`, for rows."""
    return moved(
        comm,
        table,
        lambda items: comm.exchange(items, counts, incoming),
        lambda others: _exchange_pickled(comm, others, counts),
    )


def _exchange_pickled(comm: Comm, table: pl.DataFrame, counts: Offsets) -> pl.DataFrame:
    return pl.concat([table.clear(), *comm.exchange_objects(_by_rank(table, counts))])


def _by_rank(rows: Rows, counts: Offsets) -> dict[int, Rows]:
    """The run of each rank that has one."""
    starts = arrays.starts_of(counts)
    return {rank: rows[starts[rank] : starts[rank + 1]] for rank in counts.nonzero()[0].tolist()}


def homes(comm: Comm, columns: list[pl.Series]) -> Locals:
    """A rank for each row, the same for equal rows. Not collective."""
    table = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    if comm.size == 1:
        return np.zeros(table.height, np.uint32)
    hashes = parallel.generated(
        lambda at: table[at].hash_rows().to_numpy(), table.height, np.uint64
    )
    return owners(hashes.view(np.int64), comm.size)


def rounds(comm: Comm, rows: int) -> Iterator[slice]:
    """Slices of this rank's rows, as many on every rank, and at least one."""
    most = int(comm.greatest(max(rows, 1)))
    step = min(max(most // LEAST_ROUNDS + 1, ROUND_ROWS // LEAST_ROUNDS), ROUND_ROWS)
    for start in range(0, most, step):
        yield slice(start, start + step)


def shuffle(comm: Comm, table: pl.DataFrame, ranks: Locals) -> pl.DataFrame:
    """Send each row to its rank, in bounded rounds."""
    if comm.size == 1:
        return table
    return pl.concat(
        Route(comm, ranks[rows]).send_table(table[rows]) for rows in rounds(comm, table.height)
    )


def shares(comm: Comm, sizes: list[int]) -> list[tuple[int, int, int]]:
    """This rank's even share of things laid end to end: (which, start, stop). Not collective."""
    starts = arrays.starts_of(np.array(sizes, np.int64)).tolist()
    own = comm.share(starts[-1])
    low, high = own.start, own.stop
    return [
        (which, max(low, start) - start, min(high, stop) - start)
        for which, (start, stop) in enumerate(pairwise(starts))
        if max(low, start) < min(high, stop)
    ]
