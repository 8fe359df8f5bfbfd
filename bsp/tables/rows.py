"""A table's rows, ready to be sorted and written."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import polars as pl

from bsp.errors import InputError
from bsp.partition.exchange import sorting
from bsp.partition.runtime.comm import Comm
from bsp.tables.columns import visible
from bsp.tables.ids import IdSpace


@dataclass(frozen=True)
class KeyedRows:
    """This rank's rows, in no order. `key_columns` hold keys in place of ids.

    Rows are in order once sorted by `order`, whose first column holds keys.
    """

    comm: Comm
    ids: IdSpace
    rows: pl.DataFrame
    key_columns: Sequence[str]
    order: Sequence[str]

    def with_ids(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Collective. Some of the rows, with the user's ids and no hidden columns."""
        return visible(rows.with_columns(self.ids.to_ids(rows[name]) for name in self.key_columns))

    def sorted(self) -> pl.DataFrame:
        """Collective. This rank's run of the sorted rows, with the user's ids."""
        return self.with_ids(sorting.sort(self.comm, self.rows, list(self.order)))

    def first(self, count: int, by: str | None = None, descending: bool = False) -> pl.DataFrame:
        """Collective. The first rows by a column, then in their own order; alike on every rank."""

        if not isinstance(count, Integral) or count < 0:
            raise InputError(f"a number of rows is whole and 0 or more, not {count!r}")

        def best(rows: pl.DataFrame) -> pl.DataFrame:
            places = [rows.columns.index(name) for name in [*([by] if by else []), *self.order]]
            falling = [descending and by is not None] + [False] * (len(places) - 1)
            keys = [pl.nth(place) for place in places]
            return rows.lazy().sort(keys, descending=falling, nulls_last=True).head(count).collect()

        return self.with_ids(best(pl.concat(self.comm.gather(best(self.rows)))))
