"""A table whose columns are made, and sent between ranks, only when they are first read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from numbers import Integral
from typing import TypeVar

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.counting import CountingSort, row_numbers
from bsp.kernels.types import Keys, Locals
from bsp.partition.exchange import shuffle, sorting
from bsp.partition.exchange.dictionary import Dictionary
from bsp.partition.runtime import memory, progress
from bsp.partition.runtime.comm import Comm
from bsp.tables import columns, pieces
from bsp.tables.columns import HIDDEN, Column
from bsp.tables.ids import IdSpace

CHUNK_ROWS = 1 << 18  # so that an expression's inputs stay in the cache
SORTED_ROWS = 1 << 21  # on a rank at once, since sorting and formatting take several copies
HOME, ROW = f"{HIDDEN}home", f"{HIDDEN}row"

R = TypeVar("R")
Places = Callable[[], Locals]


@dataclass(frozen=True, eq=False)
class Field:
    """Row i is `values()[places()[i]]`. The first call of `values` is collective.

    In a column of ids, `keys` gives the same values as keys.
    """

    dtype: pl.DataType
    values: Callable[[], pl.Series]
    places: Places | None = None
    keys: Callable[[], pl.Series] | None = None

    @classmethod
    def of(cls, column: pl.Series, places: Places | None = None) -> "Field":
        values = cache(lambda: pieces.rechunked(column) if places else column)
        return cls(column.dtype, values, places)

    @classmethod
    def of_keys(
        cls, ids: IdSpace, load: Callable[[], pl.Series], places: Places | None = None
    ) -> "Field":
        keys = cache(load)
        return cls(ids.dtype, cache(lambda: ids.to_ids(keys())), places, keys)

    def read(self, rows: slice = slice(None), as_keys: bool = False) -> pl.Series:
        column = ((as_keys and self.keys) or self.values)()
        return shuffle.gathered(column, self.places()[rows]) if self.places else column[rows]


@dataclass(frozen=True, eq=False)
class Frame:
    """This rank's `height` rows. They are in order once sorted by `order`, whose first is keys.

    Every method is collective, but for `names`, `find` and `with_fields`.
    """

    comm: Comm
    ids: IdSpace
    height: int
    total: int  # on all ranks
    fields: dict[str, Field]
    order: tuple[Field, ...]
    kind: str = "column"  # for messages

    @classmethod
    def of(
        cls, comm: Comm, ids: IdSpace, table: pl.DataFrame, keys: Sequence[str], sorters: int
    ) -> "Frame":
        """A table whose columns `keys` hold keys, in the order of its first `sorters` columns."""
        fields = {
            c.name: Field.of_keys(ids, c.rechunk) if c.name in keys else Field.of(c) for c in table
        }
        order = sortable(list(fields.values())[:sorters])
        return cls(comm, ids, table.height, comm.total(table.height), fields, order)

    @classmethod
    def in_order(cls, comm: Comm, table: pl.DataFrame, by: str) -> "Frame":
        """A table without keys, in the order of one column of integers."""
        frame = cls.of(comm, IdSpace(), table, (), 0)
        return replace(frame, order=(frame.fields[by],))

    @property
    def names(self) -> list[str]:
        return [name for name in self.fields if not name.startswith(HIDDEN)]

    def find(self, column: Column) -> str:
        is_hidden = isinstance(column, str) and column in self.fields
        return str(column) if is_hidden else columns.find(column, self.names, self.kind)

    def column(self, column: Column) -> pl.Series:
        return self.fields[name := self.find(column)].read().alias(name)

    def table(self) -> pl.DataFrame:
        return pl.DataFrame([self.column(name) for name in self.names])

    def with_fields(self, fields: dict[str, Field]) -> "Frame":
        return replace(self, fields=self.fields | fields)

    def by_chunks(self, names: Sequence[str], work: Callable[[int, pl.DataFrame], R]) -> list[R]:
        """On the threads, the work on some runs of rows, at least one. It gets their number too."""
        fields = {name: self.fields[self.find(name)] for name in names}
        for field in fields.values():
            field.read(slice(0))  # which loads it

        def chunk(rows: slice) -> R:
            table = pl.DataFrame({name: x.read(rows).rechunk() for name, x in fields.items()})
            return work(rows.stop - rows.start, table)

        step = min(pieces.cut(self.height)[0].stop + 1, CHUNK_ROWS)
        starts = range(0, max(self.height, 1), step)
        with self.comm.together():
            return threads.each(chunk, [slice(x, min(x + step, self.height)) for x in starts])

    def taken(self, rows: Locals) -> "Frame":
        """These rows. Nothing is copied yet."""

        @cache
        def through(places: Places | None) -> Places:
            return cache(lambda: arrays.take(places(), rows) if places else rows)

        @cache
        def narrowed(field: Field) -> Field:
            values = cache(lambda: pieces.rechunked(field.values()))
            return replace(field, values=values, places=through(field.places))

        fields = {name: narrowed(field) for name, field in self.fields.items()}
        order = tuple(map(narrowed, self.order))
        total = self.comm.total(len(rows))
        return replace(self, height=len(rows), total=total, fields=fields, order=order)

    def sorted_by(self, keys: Iterable[tuple[pl.Series, bool]]) -> "Frame":
        """In the order of these columns, each falling if flagged. Nulls come last."""
        first = []
        for column, falling in keys:
            if column.dtype.is_nested():
                raise InputError(f"cannot sort by {column.name!r}: it holds {column.dtype}")
            column = columns.nameless(column)
            if column.dtype != pl.Int64 or self.comm.total(column.has_nulls()):
                dictionary, codes = Dictionary.build(self.comm, column)
                column = pl.Series(np.where(codes < 0, -1 if falling else len(dictionary), codes))
            first.append(Field.of(~column if falling else column))
        return replace(self, order=(*first, *self.order))

    def sorters(self) -> list[pl.Series]:
        """The columns of `order`, under hidden names."""
        return [x.read(as_keys=True).alias(f"{HIDDEN}{n}") for n, x in enumerate(self.order)]

    def keyed(self) -> tuple[pl.DataFrame, list[str]]:
        """The rows with keys in place of ids, and the columns that give their order."""
        shown = {name: self.fields[name] for name in self.names}
        names = {field: name for name, field in shown.items()}
        order = [names.get(field, f"{HIDDEN}{n}") for n, field in enumerate(self.order)]
        every = shown | dict(zip(order, self.order, strict=True))
        return pl.DataFrame({name: x.read(as_keys=True) for name, x in every.items()}), order

    def with_ids(self, keyed: pl.DataFrame) -> pl.DataFrame:
        """Some rows from `keyed`, with the user's ids and no hidden columns."""
        shown = columns.visible(keyed)
        return pl.DataFrame([self.ids.to_ids(x) if self.fields[x.name].keys else x for x in shown])

    def sorted(self) -> pl.DataFrame:
        """This rank's run of the sorted rows."""
        return self.with_ids(sorting.sort(self.comm, *self.keyed()))

    def first(self, count: int, by: str | None = None, descending: bool = False) -> pl.DataFrame:
        """The first rows by a column, then in their own order; alike on every rank."""
        if not isinstance(count, Integral) or count < 0:
            raise InputError(f"a number of rows is whole and 0 or more, not {count!r}")
        table, order = self.keyed()
        keys = [pl.nth(table.columns.index(name)) for name in [*([by] if by else []), *order]]
        falling = [descending and by is not None] + [False] * len(keys)

        def head(rows: pl.DataFrame, keys: list[pl.Expr]) -> pl.DataFrame:
            ranked = rows.lazy().sort(keys, descending=falling[: len(keys)], nulls_last=True)
            return ranked.head(count + 1).collect()

        def best(rows: pl.DataFrame) -> pl.DataFrame:
            found = head(rows, keys)
            named = (key.alias(str(place)) for place, key in enumerate(keys))
            if found.select(named).is_duplicated().any():  # Polars' threads would settle the tie
                found = head(rows, [*keys, pl.int_range(pl.len())])
            return found.head(count)

        return self.with_ids(self.comm.fold(lambda *two: best(pl.concat(two)), best(table)))

    def sorted_runs(self) -> Iterator[pl.DataFrame]:
        """All the rows in order, in rounds of bounded size: in each, a run of them a rank."""
        if (count := -(-self.total // (SORTED_ROWS * self.comm.size))) <= 1:
            yield self.sorted()
            return
        first, others = self.order[0], replace(self, order=self.order[1:])
        numbers = sorting.ranges_of(self.comm, first.read(as_keys=True), count, others.sorters)
        grouped = CountingSort(numbers, count)
        runs = np.split(grouped.order(), grouped.starts[1:-1])
        del numbers, grouped
        for number, rows in enumerate(runs):
            progress.report(number / count)
            yield self.taken(rows).sorted()

    def gathered(self, what: str = "gathering the table", row_bytes: int = 0) -> pl.DataFrame:
        """All the rows in order, on every rank. The caller may need `row_bytes` for each."""
        dtypes = {str(n): self.fields[name].dtype for n, name in enumerate(self.names)}
        row_bytes += memory.row_bytes(dtypes)
        memory.require_everywhere(self.comm, self.height * row_bytes, what)
        own = self.sorted()
        if self.comm.size > 1:  # now the length of texts and lists is known
            memory.require_everywhere(self.comm, int(own.estimated_size()), what)
        return pl.concat(self.comm.gather_large(own))

    def positions(self) -> Keys:
        """Each row's place among the sorted rows of all ranks."""
        comm, sorters = self.comm, self.sorters()
        home = pl.Series(HOME, arrays.full(self.height, comm.rank, np.uint32))
        table = pl.DataFrame([*sorters, home, pl.Series(ROW, arrays.positions(self.height))])
        table = sorting.sort(comm, table, [column.name for column in sorters])
        first = np.int64(sum(comm.gather(table.height)[: comm.rank]))
        places = parallel.generated(lambda rows: row_numbers(rows) + first, table.height, np.int64)
        answers = shuffle.shuffle(comm, table.select(ROW, place=places), table[HOME].to_numpy())
        rows, found, places = *map(shuffle.as_array, answers), np.empty(self.height, np.int64)
        arrays.put(found, rows, places, distinct=True)
        return places


def sortable(fields: Iterable[Field]) -> tuple[Field, ...]:
    return tuple(x for x in fields if not x.dtype.is_nested() and x.dtype != pl.Null)
