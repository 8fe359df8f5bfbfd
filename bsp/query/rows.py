"""A batch of rows, and the run of a query that it flows through.

Rows stay on their rank and fetch what they need. Their order is that of the ranks, then of each
rank's batches. The ranks keep in step: all see as many batches, with the same types of columns.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from bsp.errors import InputError
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.runtime.comm import Comm
from bsp.partition.runtime.memory import Growth
from bsp.query import values
from bsp.query.access import Access
from bsp.query.values import Column, Elements
from bsp.tables.columns import HIDDEN

BATCH_ROWS = 1 << 19
FIRST_ROWS = 1 << 12  # batches start so small, since a limit may need no more
MOST_PENDING = 32  # copies of a column, one from the other, that wait for it to be read
PARENT = f"{HIDDEN}parent"  # in a sub-plan, the row that each row has grown from
WEIGHT = f"{HIDDEN}weight"  # if there is such a column, a row stands for so many
NARROW = "count the rows, set a LIMIT, or narrow the query"


class Rows:
    """A column is copied only when it is read, so one that is not needed costs nothing."""

    def __init__(self, columns: Mapping[str, Any], height: int, depth: int = 0) -> None:
        self.columns, self.height, self.depth = dict(columns), height, depth

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> Any:
        if isinstance(column := self.columns[name], partial):
            column = self.columns[name] = column()
        return column

    def vertices(self, name: str) -> Keys:
        return values.elements(self[name], values.VERTEX).addresses

    def take(self, rows: Locals) -> "Rows":
        columns = {name: partial(self._taken, name, rows) for name in self.columns}
        taken = Rows(columns, len(rows), self.depth + 1)
        return taken.solid() if taken.depth > MOST_PENDING else taken

    def _taken(self, name: str, rows: Locals) -> Column:
        return values.take(self[name], rows)  # type: ignore[no-any-return]

    def where(self, flags: Array) -> "Rows":
        return self if flags.all() else self.take(arrays.where(flags))

    def part(self, at: slice) -> "Rows":
        start, stop, _ = at.indices(self.height)
        is_all = stop - start == self.height
        return self if is_all else self.take(np.arange(start, stop, dtype=np.uint32))

    def plus(self, columns: Mapping[str, Any]) -> "Rows":
        return Rows(self.columns | dict(columns), self.height, self.depth)

    def only(self, names: Sequence[str]) -> "Rows":
        """These columns, and those of PARENT and WEIGHT."""
        kept = [*names, *(name for name in (PARENT, WEIGHT) if name in self)]
        return Rows({name: self.columns[name] for name in kept}, self.height, self.depth)

    def solid(self) -> "Rows":
        """With every column copied, so that it holds on to no other batch."""
        return Rows({name: self[name] for name in self.columns}, self.height)

    def size(self) -> int:
        """In bytes."""
        every = (self[name] for name in self.columns)
        return sum(
            8 * len(x) if isinstance(x, Elements) else int(x.estimated_size()) for x in every
        )

    @staticmethod
    def stacked(parts: "Sequence[Rows]") -> "Rows":
        """With null for a column that some lack, and 1 for their weight."""
        if len(parts) == 1:
            return parts[0]

        def column(rows: Rows, name: str) -> Any:
            if name in rows:
                return rows[name]
            return values.repeated(values.of_python([1 if name == WEIGHT else None]), rows.height)

        names = dict.fromkeys(name for rows in parts for name in rows.columns)
        every = {name: values.stacked([column(rows, name) for rows in parts]) for name in names}
        return Rows(every, sum(rows.height for rows in parts))


@dataclass(frozen=True)
class Run:
    """One execution of a plan. Its methods are collective, but for `fail`.

    If it `is_strict`, an unknown property and a comparison of unlike columns are errors.
    """

    access: Access
    is_strict: bool = True
    parents: int | None = None  # in a sub-plan, how many rows it has started from on this rank
    state: dict[Any, Any] = field(default_factory=dict)  # for what outlasts a batch
    errors: list[str] = field(default_factory=list)
    # Inside a loop: the rows that each `Distinct` has passed, and the counts of loops by name.
    seen: dict[int, Rows] | None = None
    loops: Mapping[str | None, int] = field(default_factory=dict)

    @property
    def comm(self) -> Comm:
        return self.access.comm

    @property
    def is_spread(self) -> bool:
        """Whether rows that belong together may lie on several ranks."""
        return self.parents is None and self.comm.size > 1

    def fail(self, message: str) -> None:
        """For an error that only this rank may have met. All raise it at their next `most`."""
        if self.comm.size == 1:
            raise InputError(message)
        self.errors.append(message)

    def most(self, number: int) -> int:
        """The largest of the ranks' numbers."""
        numbers, failures = self.comm.gather_numbers(number, len(self.errors))
        if any(failures):
            raise InputError(self.comm.gather_items(self.errors[:1])[0])
        return int(max(numbers))

    def growth(self, what: str) -> Growth:
        return Growth(self.comm, what, NARROW)

    def held(self, batches: Iterator[Rows], what: str) -> Rows:
        """All of this rank's rows as one batch, if they fit."""
        growth, parts = self.growth(what), []
        for rows in batches:
            parts.append(rows.solid())
            growth.add(parts[-1].size())
        return Rows.stacked(parts)

    def sent(self, rows: Rows, ranks: Locals) -> Rows:
        """Each row on its rank. They arrive by sender, and each sender's in their order."""
        by_rank = CountingSort(ranks, self.comm.size)
        runs = np.split(by_rank.order(), by_rank.starts[1:-1])
        kept = [len(run) or rank == self.comm.rank for rank, run in enumerate(runs)]
        parts = [rows.take(x).solid() if y else None for x, y in zip(runs, kept, strict=True)]
        return Rows.stacked(self.comm.exchange_objects(parts))


class Pace:
    """Cuts an operator's output into batches, which grow to their full size."""

    def __init__(self, run: Run) -> None:
        self.run, self.size = run, min(FIRST_ROWS, BATCH_ROWS)

    def grow(self) -> None:
        self.size = min(8 * self.size, BATCH_ROWS)

    def cut(self, total: int) -> Iterator[slice]:
        """Collective. Slices of so many rows: at least one, and as many on every rank."""
        start, most = 0, max(self.run.most(total), 1)
        while start < most:
            stop = start + self.size
            yield slice(min(start, total), min(stop, total))
            start = stop
            self.grow()
