"""Rows that change in place, at a cost that follows the change. Nothing here is collective."""

from collections.abc import Callable, Sequence

import numpy as np

from bsp.errors import InputError
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, indexing
from bsp.kernels.types import Array, Locals, Offsets

SPARE = 1.5  # a row that moves, and the pool, get so many times the room that they need
MOST_ENTRIES = 2**32 - 2

Columns = dict[str, Array]


def padded(array: Array, size: int, value: float | None = None) -> Array:
    longer = np.zeros(size, array.dtype) if value is None else np.full(size, value, array.dtype)
    longer[: len(array)] = array
    return longer


def taken(table: Columns, rows: Locals) -> Columns:
    return {name: arrays.take(column, rows) for name, column in table.items()}


def joined(*tables: Columns) -> Columns:
    """With the columns of the first."""
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def tally(bound: int, *runs: Locals) -> tuple[Locals, Offsets]:
    """The distinct numbers in rising order, and their counts, in time that follows the runs."""
    numbers = np.concatenate(runs)
    if 32 * len(numbers) < bound:
        return np.unique(numbers, return_counts=True)
    counts = arrays.count(numbers, bound)
    return (distinct := arrays.where(counts > 0)), arrays.take(counts, distinct)


class DynamicRows:
    """A CSR with gaps: row v has the entries from starts[v] to stops[v] of each column.

    A row that outgrows its room moves to the end of the pool. When that is full, all rows are
    packed into a new one. `moves` counts how often any array was replaced.
    """

    def __init__(self, rows: int, columns: Columns) -> None:
        self.columns, self.size, self.moves, self._used = columns, 0, 0, 0
        self.starts, self.stops, self.degrees, self._limits = np.zeros((4, rows), np.int64)

    def grow(self, rows: int) -> None:
        self.starts, self.stops, self.degrees, self._limits = (
            padded(x, rows) for x in (self.starts, self.stops, self.degrees, self._limits)
        )
        self.moves += 1

    def places(self, rows: Locals) -> Locals:
        return indexing.row_places(self.starts, self.stops, rows)

    def entries(self, rows: Locals) -> tuple[Locals, Locals]:
        """The places of the rows' entries, and the row of each."""
        return self.places(rows), rows.repeat(arrays.take(self.degrees, rows))

    def _pieces(self, rows: Locals, cost: float = 1) -> list[slice]:
        return threads.cut_rows(arrays.starts_of(arrays.take(self.degrees, rows)), cost)

    def reserve(self, rows: Locals) -> tuple[Locals, Offsets]:
        """Make room for an entry in each of these rows, which may repeat. Returns their tally."""
        distinct, counts = tally(len(self.starts), rows)
        needs = arrays.take(self.degrees, distinct) + counts
        is_full = arrays.take(self.starts, distinct) + needs > arrays.take(self._limits, distinct)
        rooms = (SPARE * needs[is_full]).astype(np.int64) + 1
        if self._used + rooms.sum() <= len(next(iter(self.columns.values()))):
            self._move(distinct[is_full], rooms, self.columns)
        else:
            self._pack(distinct, needs)
        return distinct, counts

    def shrink(self) -> None:
        """Give back the pool, if little of it is in use."""
        if len(next(iter(self.columns.values()))) > 8 * (self.size + len(self.starts)):
            self._pack(arrays.positions(0), self.degrees[:0])

    def append(self, rows: Locals, entries: Columns) -> None:
        """Add an entry to each of these rows, which may repeat. It is 0 in the other columns."""
        distinct, counts = self.reserve(rows)
        # For a moment `stops` serves as the cursors that group the entries by row.
        stops, order = arrays.take(self.stops, distinct), np.empty_like(rows)
        arrays.put(arrays.starts_of(counts)[:-1], distinct, self.stops)
        indexing.scatter(arrays.positions(len(rows)), rows, self.stops, order)
        places = indexing.row_places(stops, stops + counts, arrays.positions(len(stops)))
        for name, column in self.columns.items():
            values = entries[name] if name in entries else np.zeros(len(rows), column.dtype)
            arrays.put(arrays.take(values, order), places, column, distinct=True)
        arrays.put(stops + counts, distinct, self.stops)
        arrays.put(arrays.take(self.degrees, distinct) + counts, distinct, self.degrees)
        self.size += len(rows)

    def remove(self, rows: Locals, goes: Callable[[Locals, Locals], Array]) -> Columns:
        """From distinct rows, drop the `entries` that `goes` flags. Return them, with `row`."""

        def remove_some(piece: slice) -> Columns:
            places, owners = self.entries(some := rows[piece])
            flags = goes(places, owners)
            gone = taken(self.columns, places[flags]) | {"row": owners[flags]}
            np.subtract.at(self.degrees, gone["row"], 1)
            self.stops[some] = self.starts[some] + self.degrees[some]
            self._copy(self.columns, places[~flags], self.places(some))
            return gone

        gone = joined(*threads.each(remove_some, self._pieces(rows)))
        self.size -= len(gone["row"])
        return gone

    def sort(self, rows: Locals, by: Callable[[Locals], Sequence[Array]]) -> None:
        """Sort distinct rows. Given places, `by` returns the keys; the first counts most."""

        def sort_some(piece: slice) -> None:
            places = self.places(some := rows[piece])
            runs = arrays.positions(len(some)).repeat(self.degrees[some])
            self._copy(self.columns, places[np.lexsort([*by(places)[::-1], runs])], places)

        threads.each(sort_some, self._pieces(rows, 8))

    def _pack(self, growing: Locals, needs: Offsets) -> None:
        rooms = self.degrees.copy()
        arrays.put(needs, growing, rooms)
        rooms += (rooms + 1) // 3
        if (size := int(SPARE * rooms.sum()) + 1) > MOST_ENTRIES:
            raise InputError(
                f"one rank would hold over {MOST_ENTRIES // 2:,} edges: use more ranks"
            )
        old, self._used = self.columns, 0
        self.columns = {name: np.zeros(size, column.dtype) for name, column in old.items()}
        self._move(arrays.positions(len(rooms)), rooms, old)
        self.moves += 1

    def _move(self, rows: Locals, rooms: Offsets, old: Columns) -> None:
        """To the end of the pool."""
        bounds = self._used + arrays.starts_of(rooms)

        def move_some(piece: slice) -> None:
            places, starts = self.places(some := rows[piece]), bounds[piece]
            self.starts[some], self.stops[some] = starts, starts + self.degrees[some]
            self._limits[some] = starts + rooms[piece]
            self._copy(old, places, self.places(some))

        threads.each(move_some, self._pieces(rows))
        self._used = int(bounds[-1])

    def _copy(self, old: Columns, places: Locals, new_places: Locals) -> None:
        for name, column in self.columns.items():
            arrays.put(arrays.take(old[name], places), new_places, column)
