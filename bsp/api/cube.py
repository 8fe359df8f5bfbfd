"""The cubes that users hold."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Generic, TypeVar

from bsp.api import arguments
from bsp.engine.table import Table
from bsp.errors import InputError
from bsp.graph.data import GraphData
from bsp.operators.cubes import build, store
from bsp.operators.cubes.cells import ENDS
from bsp.operators.cubes.query import Queries
from bsp.operators.summarize import Columns
from bsp.storage.paths import PathLike
from bsp.tables import columns, tree
from bsp.tables.expressions import Expression, constant_for, is_among
from bsp.words import counted as plural

MEMORY = 256 << 20
S = TypeVar("S")  # `bsp.Summary`, whose module imports this one


class Cuboid(Generic[S]):
    """A cube's cells by some of its dimensions, perhaps with conditions on any of them.

    Nothing is read until `vertices`, `edges`, `crossboid` or `graph` asks for it. Those are
    collective, and so are `slice` and `dice`.
    """

    def __init__(
        self,
        queries: Queries,
        chosen: list[int],
        filters: store.Filters,
        summary: Callable[[GraphData], S],
    ) -> None:
        self._queries, self._chosen, self._filters = queries, chosen, filters
        self._names, self.comm, self._summary = queries.shape.dimensions, queries.comm, summary

    @property
    def dimensions(self) -> list[str]:
        return [self._names[place] for place in self._chosen]

    def _places(self, *given: Columns) -> list[int]:
        names = (name for some in given for name in columns.listed(some))
        found = (columns.find(name, self._names, "dimension") for name in names)
        return [self._names.index(name) for name in dict.fromkeys(found)]

    def cuboid(self, *dimensions: Columns) -> "Cuboid[S]":
        """By these dimensions; with none, the one cell of everything."""
        return Cuboid(self._queries, self._places(*dimensions), self._filters, self._summary)

    def roll_up(self, *dimensions: Columns) -> "Cuboid[S]":
        """Without these dimensions."""
        gone = self._places(*dimensions)
        return self.cuboid([self._names[x] for x in self._chosen if x not in gone])

    def drill_down(self, *dimensions: Columns) -> "Cuboid[S]":
        """By these dimensions too."""
        return self.cuboid(self.dimensions, *dimensions)

    def slice(self, **values: Any) -> "Cuboid[S]":
        """Only what has these values, and without their dimensions. None is the null value."""
        return self.dice(**{name: [value] for name, value in values.items()}).roll_up(list(values))

    def dice(self, *conditions: Expression, **values: Any) -> "Cuboid[S]":
        """Only what passes the conditions, each on one dimension, and has one of the values.

        An edge stays if both its ends do.
        """
        filters, every = self._filters, list(conditions)
        for name, some in values.items():
            is_several = isinstance(some, Iterable) and not isinstance(some, str | bytes)
            column, some = tree.column(name), list(some) if is_several else [some]
            dtype = self._queries.store.dictionary(self._places(name)[0]).shard.dtype
            known = [constant_for(dtype, x, from_text=True) for x in some if x is not None]
            every.append(
                is_among(column, known).fill_null(False)
                | (column.is_null() & (len(known) < len(some)))
            )
        for condition in every:
            filters = self._queries.narrowed(filters, condition)
        return Cuboid(self._queries, self._chosen, filters, self._summary)

    def _table(self, kind: str) -> Table:
        cells = self._queries.cells(kind, sum(1 << x for x in self._chosen), self._filters)
        return Table(self._queries.table(kind, cells, dict.fromkeys(ENDS[kind], self._chosen)))

    @property
    def vertices(self) -> Table:
        """A row for each occupied cell: the dimensions, `count` and the measures."""
        return self._table("vertices")

    @property
    def edges(self) -> Table:
        """A row for each pair of cells that edges join: `source.NAME` and `target.NAME` for each
        dimension, `count` and the measures."""
        return self._table("edges")

    def crossboid(self, source: Columns, target: Columns) -> Table:
        """Like `edges`, with different dimensions at the two ends. An undirected edge counts once
        from each end."""
        return Table(
            self._queries.crossboid(self._places(source), self._places(target), self._filters)
        )

    def graph(self) -> S:
        """As a summary graph, with the cells numbered from 0."""
        return self._summary(self._queries.graph(self._chosen, self._filters))

    def __repr__(self) -> str:
        diced = ", ".join(self._names[place] for place in self._filters)
        by = ", ".join(self.dimensions) or "nothing"
        return f"<bsp.Cuboid by {by}{f', with conditions on {diced}' * bool(diced)}>"


class Cube(Cuboid[S]):
    """The cuboids of a graph or of a table. As a cuboid, it is the finest one."""

    def __init__(
        self, stored: store.CubeData, summary: Callable[[GraphData], S], memory: int = MEMORY
    ) -> None:
        every = list(range(len(stored.shape.dimensions)))
        super().__init__(Queries(stored, memory), every, {}, summary)
        self._store = stored

    @property
    def has_edges(self) -> bool:
        return "edges" in self._store.shape.measures

    def cells(self) -> Table:
        """The `vertices` of all its cuboids. The column `rolled_up` lists the dimensions that
        stand for ALL in a row; a null in any other is a missing value."""
        return Table(self._queries.everything("vertices"))

    def edge_cells(self) -> Table:
        """The same for `edges`."""
        return Table(self._queries.everything("edges"))

    def add(
        self, data: Any, *, counted: Expression | bool | None = None, **options: Any
    ) -> "Cube[S]":
        """The cube with a further graph, or with further rows of a plain table.

        Args:
            counted: Which of a graph's vertices the cube has not counted yet: True, False or an
                expression. It keeps no ids, so it cannot tell.
            options: Those of `bsp.read_table`, for a file.
        """
        shape = self._store.shape
        if self.has_edges and counted is None:
            raise InputError(
                "say which of the graph's vertices are new to the cube, with counted=True, False "
                "or an expression (--counted); the others only lend their dimensions to the edges"
            )
        if options and self.has_edges:
            raise InputError(f"{min(options)} is for a file: give it to bsp.read")
        comm, chosen = self._store.comm, arguments.options(options)
        rows = arguments.graph(data) if self.has_edges else arguments.frame(comm, data, chosen)
        aggregates = {kind: [*map(":".join, shape.measures.get(kind, ()))] for kind in ENDS}
        more = build.build(rows, shape.dimensions, dict(aggregates), [], counted is None or counted)
        return self.merge(Cube(more, self._summary))

    def merge(self, *others: "Cube[S]") -> "Cube[S]":
        """The cube of their data too. They have the same dimensions and measures."""
        if not all(isinstance(other, Cube) for other in others):
            raise InputError("merge takes cubes")
        merged = build.merge([cube._store for cube in (self, *others)])
        return Cube(merged, self._summary, self._queries.memory)

    def write(self, path: PathLike) -> None:
        """Save it as a folder, which `bsp.read_cube` opens on any number of ranks."""
        store.save(self._store, Path(path).expanduser())

    def __repr__(self) -> str:
        counts = self._store.counts
        cells = [count for (kind, _), count in counts.items() if kind == "vertices"]
        edges = f", {plural(sum(counts.values()) - sum(cells), 'edge cell')}" * self.has_edges
        return (
            f"<bsp.Cube by {', '.join(self.dimensions)}: {plural(len(cells), 'cuboid')}, "
            f"{plural(sum(cells), 'cell')}{edges}>"
        )
