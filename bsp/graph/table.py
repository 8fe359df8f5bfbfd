"""A table spread over the ranks: vertices, edges or results."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from bsp.graph.data import ORIGIN, GraphData, without
from bsp.graph.ids import IdSpace
from bsp.partition import shuffle
from bsp.partition.comm import Comm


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
        """Collective. Some of the rows, with the user's ids."""
        return rows.with_columns(self.ids.to_ids(rows[name]) for name in self.key_columns)

    def sorted(self) -> pl.DataFrame:
        """Collective. This rank's run of the sorted rows, with the user's ids."""
        return self.with_ids(shuffle.sort(self.comm, self.rows, list(self.order)))

    def first(self, count: int, by: str | None = None, descending: bool = False) -> pl.DataFrame:
        """Collective. The first rows by a column, then in their own order; alike on every rank."""

        def best(rows: pl.DataFrame) -> pl.DataFrame:
            places = [rows.columns.index(name) for name in [*([by] if by else []), *self.order]]
            falling = [descending and by is not None] + [False] * (len(places) - 1)
            keys = [pl.nth(place) for place in places]
            return rows.lazy().sort(keys, descending=falling, nulls_last=True).head(count).collect()

        return self.with_ids(best(pl.concat(self.comm.gather(best(self.rows)))))


def vertex_rows(graph: GraphData) -> KeyedRows:
    return KeyedRows(graph.comm, graph.ids, graph.vertex_keys(), ["id"], ["id"])


def edge_rows(graph: GraphData) -> KeyedRows:
    """Collective. Parallel edges go by their properties, so the order is the same on any ranks."""
    rows = without(graph.edge_keys(), ORIGIN)
    order = [column.name for column in rows if not column.dtype.is_nested()]
    return KeyedRows(graph.comm, graph.ids, rows, ["source", "target"], order)
