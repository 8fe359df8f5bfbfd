"""The cubes that users hold."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, TypeVar, Unpack

from bsp.api import arguments
from bsp.engine.table import Rows, Table
from bsp.errors import InputError
from bsp.graph.data import GraphData, GraphLike
from bsp.io import in_memory
from bsp.io.options import FileOptions
from bsp.operators.cubes import build, store
from bsp.operators.cubes.cells import ENDS
from bsp.operators.cubes.query import Queries
from bsp.operators.summarize import Columns
from bsp.public import Public
from bsp.storage.paths import PathLike
from bsp.tables import columns, tree
from bsp.tables.expressions import Expression, constant_for, is_among
from bsp.words import counted as plural
from bsp.words import option

MEMORY = 256 << 20
S = TypeVar("S")  # `bsp.Summary`, whose module imports this one


class Cuboid(Public, Generic[S]):
    """A cube's cells by some of its dimensions, perhaps with conditions on any of them.

    Nothing is read until `vertices`, `edges`, `crossboid` or `graph` asks for it. Every rank must
    make those calls, and also `slice` and `dice`.

    Example:
        >>> airports = {"id": [1, 2, 3], "land": ["US", "US", "DE"], "runways": [2, 4, 4]}
        >>> cube = bsp.from_edges([(1, 2), (2, 3), (1, 3)], airports).cube(["land", "runways"])
        >>> cube.cuboid("land").vertices.gather().rows()
        [('DE', 1), ('US', 2)]
        >>> cube.roll_up("land").dimensions, cube.cuboid().drill_down("land").dimensions
        (['runways'], ['land'])
        >>> cube.slice(land="US").vertices.gather().rows()
        [(2, 1), (4, 1)]
        >>> cube.dice("runways > 2").cuboid("land").edges.gather().rows()
        [('US', 'DE', 1)]
        >>> cube.crossboid("land", "runways").gather().rows()
        [('US', 4, 3)]
        >>> cube.cuboid("land").graph().num_edges
        2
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
        """The names of the dimensions that its cells go by."""
        return [self._names[place] for place in self._chosen]

    def _places(self, *given: Columns) -> list[int]:
        names = (name for some in given for name in columns.listed(some))
        found = (columns.find(name, self._names, "dimension") for name in names)
        return [self._names.index(name) for name in dict.fromkeys(found)]

    def cuboid(self, *dimensions: Columns) -> "Cuboid[S]":
        """Group by these dimensions. With none, there is one cell that holds everything.

        Args:
            *dimensions: Their names, or lists of names.

        Returns:
            Another cuboid, with the same conditions.
        """
        return Cuboid(self._queries, self._places(*dimensions), self._filters, self._summary)

    def roll_up(self, *dimensions: Columns) -> "Cuboid[S]":
        """Leave out these dimensions, so that cells merge.

        Args:
            *dimensions: Their names, or lists of names.

        Returns:
            Another cuboid, with the same conditions.
        """
        gone = self._places(*dimensions)
        return self.cuboid([self._names[x] for x in self._chosen if x not in gone])

    def drill_down(self, *dimensions: Columns) -> "Cuboid[S]":
        """Add these dimensions, so that cells split.

        Args:
            *dimensions: Their names, or lists of names.

        Returns:
            Another cuboid, with the same conditions.
        """
        return self.cuboid(self.dimensions, *dimensions)

    def slice(self, **values: object) -> "Cuboid[S]":
        """Keep only one value of some dimensions, and leave those dimensions out.

        Args:
            **values: For each dimension, the value to keep. None stands for a missing value.

        Returns:
            Another cuboid. It keeps an edge if it keeps both its ends.
        """
        return self.dice(**{name: [value] for name, value in values.items()}).roll_up(list(values))

    def dice(self, *conditions: Expression, **values: object) -> "Cuboid[S]":
        """Keep only some values of some dimensions.

        Args:
            *conditions: Expressions that must hold. Each names one dimension.
            **values: For each dimension, the value to keep, or a list of them.

        Returns:
            Another cuboid. It keeps an edge if it keeps both its ends.
        """
        filters, every = self._filters, list(conditions)
        for name, some in values.items():
            if isinstance(some, str | bytes) or not isinstance(some, Iterable):
                some = [some]
            column, some = tree.column(name), list(some)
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
        """A row for each occupied cell, with the dimensions, `count` and the aggregates."""
        return self._table("vertices")

    @property
    def edges(self) -> Table:
        """A row for each pair of cells that edges join.

        Its columns are `source.NAME` and `target.NAME` for each dimension, `count` and the
        aggregates.
        """
        return self._table("edges")

    def crossboid(self, source: Columns, target: Columns) -> Table:
        """Group the edges by different dimensions at their two ends.

        Args:
            source: The dimensions at the source.
            target: The dimensions at the target.

        Returns:
            A table like `edges`. An undirected edge counts once from each end.
        """
        return Table(
            self._queries.crossboid(self._places(source), self._places(target), self._filters)
        )

    def graph(self) -> S:
        """Turn the cells into a graph.

        Returns:
            A `bsp.Summary`, whose vertices are the cells, numbered from 0.
        """
        return self._summary(self._queries.graph(self._chosen, self._filters))

    def __repr__(self) -> str:
        diced = ", ".join(self._names[place] for place in self._filters)
        by = ", ".join(self.dimensions) or "nothing"
        return f"<bsp.Cuboid by {by}{f', with conditions on {diced}' * bool(diced)}>"


class Cube(Cuboid[S]):
    """All the cuboids of a graph or of a table. It takes the queries of its finest cuboid.

    `graph.cube`, `bsp.cube` and `bsp.read_cube` make one.

    Example:
        >>> cube = bsp.cube({"model": ["Van", "Van"], "sales": [40, 44]}, "model", "sum:sales")
        >>> cube = cube.add({"model": ["Roadster"], "sales": [12]})
        >>> cube.vertices.gather().rows()
        [('Roadster', 1, 12), ('Van', 2, 84)]
        >>> len(cube.cells())
        3
        >>> cube.merge(cube).write("twice/")
        >>> bsp.read_cube("twice/").cuboid().vertices.gather().rows()
        [(6, 192)]
    """

    def __init__(
        self, stored: store.CubeData, summary: Callable[[GraphData], S], memory: int = MEMORY
    ) -> None:
        every = list(range(len(stored.shape.dimensions)))
        super().__init__(Queries(stored, memory), every, {}, summary)
        self._store = stored

    @property
    def has_edges(self) -> bool:
        """Whether it was made from a graph, and not from a plain table."""
        return "edges" in self._store.shape.measures

    def cells(self) -> Table:
        """List the cells of all its computed cuboids.

        Returns:
            A table like `vertices`. Its column `rolled_up` lists the dimensions that stand for
            ALL in a row. A null in any other dimension is a missing value.
        """
        return Table(self._queries.everything("vertices"))

    def edge_cells(self) -> Table:
        """List the edges between the cells of all its computed cuboids.

        Returns:
            A table like `edges`, with `rolled_up` as in `cells`.

        Example:
            >>> graph = bsp.from_edges([(1, 2)], {"id": [1, 2], "land": ["US", "DE"]})
            >>> len(graph.cube("land").edge_cells())
            2
        """
        return Table(self._queries.everything("edges"))

    def add(
        self,
        data: GraphLike | Rows,
        *,
        counted: Expression | bool | None = None,
        **options: Unpack[FileOptions],
    ) -> "Cube[S]":
        """Add a further graph, or further rows of a plain table.

        Args:
            data: A graph, if the cube was made from one. Otherwise a table or a file.
            counted: Which of the graph's vertices are new to the cube: True, False or an
                expression. A cube keeps no ids, so it cannot tell.
            **options: For a file, those of `bsp.read_table`.

        Returns:
            A new cube.
        """
        shape = self._store.shape
        if self.has_edges and counted is None:
            raise InputError(
                f"say which of the graph's vertices are new to the cube, with {option('counted')}: "
                "true, false or an expression; the others only lend their dimensions to the edges"
            )
        if options and self.has_edges:
            raise InputError(f"{min(options)} is for a file: give it to bsp.read")
        comm, chosen = self._store.comm, arguments.options(options)
        rows = arguments.graph(data) if self.has_edges else in_memory.frame(comm, data, chosen)
        aggregates = {kind: [*map(":".join, shape.measures.get(kind, ()))] for kind in ENDS}
        more = build.build(rows, shape.dimensions, dict(aggregates), [], counted is None or counted)
        return self.merge(Cube(more, self._summary))

    def merge(self, *others: "Cube[S]") -> "Cube[S]":
        """Add the data of other cubes.

        Args:
            *others: Cubes with the same dimensions and aggregates.

        Returns:
            A new cube.
        """
        if not all(isinstance(other, Cube) for other in others):
            raise InputError("merge takes cubes")
        merged = build.merge([cube._store for cube in (self, *others)])
        return Cube(merged, self._summary, self._queries.memory)

    def write(self, path: PathLike) -> None:
        """Save the cube, so that `bsp.read_cube` can open it on any number of ranks.

        Args:
            path: A folder.
        """
        store.save(self._store, Path(path).expanduser())

    def __repr__(self) -> str:
        counts = self._store.counts
        cells = [count for (kind, _), count in counts.items() if kind == "vertices"]
        edges = f", {plural(sum(counts.values()) - sum(cells), 'edge cell')}" * self.has_edges
        return (
            f"<bsp.Cube by {', '.join(self.dimensions)}: {plural(len(cells), 'cuboid')}, "
            f"{plural(sum(cells), 'cell')}{edges}>"
        )
