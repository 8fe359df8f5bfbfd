"""What a job returns: a table of vertices, of edges or of pairs."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from bsp.engine.program import Output
from bsp.engine.stats import Stats, caveat, writing
from bsp.engine.table import Table
from bsp.errors import InputError
from bsp.graph import frames
from bsp.graph.build import ENDS
from bsp.graph.data import GraphData
from bsp.io.output.write import Target, write
from bsp.partition.exchange.shuffle import gathered
from bsp.storage.paths import PathLike
from bsp.tables import columns, pieces
from bsp.tables.columns import Column
from bsp.tables.frame import Field, Frame, sortable
from bsp.tables.nested import as_text
from bsp.words import counted

TXT_KEEPS_NOTHING = "a .txt result is `id value` only: write .csv or .tsv to keep properties"

DICT_BYTES = 40  # for an entry, at the least
WHOLE_IN_TXT = ("eccentricity", "hits", "leiden")  # of the others, it has only the first column
UNRANKED = ("value", "label", "component")


def highlights(table: Table, count: int) -> tuple[pl.DataFrame, str]:
    """Collective. The rows of a result that people look at first, and a word for them."""
    value = table.frame.fields[name := table.columns[1]]
    is_route = table.frame.order[0].keys is None and isinstance(table, Result)
    if is_route or name in UNRANKED or value.keys or not value.dtype.is_numeric():
        return table.head(count), "first"
    if name.endswith("distance") or name.startswith("to_"):
        return table.top(count, name, descending=False), "nearest"
    return table.top(count, name), "highest"


def _frame(graph: GraphData, output: Output) -> Frame:
    if output.edges is not None:
        ends = frames.edges(graph).taken(output.edges)
        ends = replace(ends, fields={name: ends.fields[name] for name in ENDS})
    elif output.pairs is not None:
        ends = Frame.of(graph.comm, graph.ids, pl.DataFrame(output.pairs, ENDS), ENDS, 2)
    else:
        ends = frames.of_vertices(graph, [])
    frame = ends.with_fields(
        {
            x.name: Field.of_keys(graph.ids, x.rechunk)
            if x.name in output.key_columns
            else Field.of(x)
            for x in output.columns
        }
    )
    # A pair may come twice, and then its values decide.
    return replace(frame, order=sortable(frame.fields.values())) if len(ends.fields) > 1 else frame


def _as_whole(column: pl.Series, suffix: str) -> pl.Series:
    whole = pieces.mapped(column, lambda some: some.cast(pl.Int64, strict=False))
    if suffix == ".txt" or not whole.has_nulls():
        return whole.fill_null(2**63 - 1)  # as Graphalytics spells it
    return pieces.mapped(whole, lambda some: some.cast(pl.String).fill_null("inf"))


class Result(Table):
    """What an algorithm found: a table with `id`, the result, and then any further columns.

    A result of edges or of pairs has `source` and `target` in place of `id`.

    Attributes:
        stats: The job's figures, as `--stats` writes them.

    Example:
        >>> graph = bsp.from_edges([(1, 2), (2, 3)], {"id": [1, 2, 3], "name": ["a", "b", "c"]})
        >>> result = bsp.algorithms.bfs(graph, 1)
        >>> result.to_dict()
        {1: 0.0, 2: 1.0, 3: 2.0}
        >>> result.keep("name").top(1).rows()
        [(3, 2.0, 2, 'c')]
        >>> result.write("hops.csv")
    """

    def __init__(self, graph: GraphData, output: Output, stats: Stats, kept: int = 0) -> None:
        super().__init__(_frame(graph, output))
        self._ends = len(self.columns) - len(output.columns)
        self._graph, self._output, self._kept, self.stats = graph, output, kept, stats

    @property
    def converged(self) -> bool:
        """Whether the job ended by itself, and not at a limit on its supersteps."""
        return bool(self.stats["converged"])

    @property
    def supersteps(self) -> int:
        """How many supersteps the job took."""
        return int(self.stats["supersteps"])

    def top(
        self, count: int = 10, by: Column | None = None, *, descending: bool = True
    ) -> pl.DataFrame:
        """Gather the rows with the largest results. Among equals, the smallest ids come first.

        Args:
            count: How many.
            by: The column; by default the first after the id.
            descending: False gives the smallest results.

        Returns:
            A Polars frame.
        """
        by = self.columns[min(self._ends, len(self.columns) - 1)] if by is None else by
        return super().top(count, by, descending=descending)

    def to_dict(self) -> dict[Any, Any]:
        """Gather the first column of the result, on every rank.

        Returns:
            A dict from each id, or each pair of ids, to its result.
        """
        rows = self.frame.gathered("a dict of the results", DICT_BYTES)[:, : self._ends + 1]
        if self._ends == 1:
            return dict(rows.iter_rows())
        return {row[:2]: row[2] if rows.width > 2 else None for row in rows.iter_rows()}

    def _require_vertices(self, call: str) -> None:
        if self._ends > 1:
            raise InputError(f"{call} needs a row for each vertex, and this result has pairs")

    def keep(self, *properties: Column | Iterable[Column]) -> "Result":
        """Add vertex properties to the result, such as a name beside each id.

        Args:
            *properties: Columns of the graph's vertices.

        Returns:
            The result with those as further columns.
        """
        self._require_vertices("keeping vertex properties")
        added = list(self._output.columns)
        for name in (name for names in properties for name in columns.listed(names)):
            column = self._graph.vertex_column(name)
            added.append(
                column.alias(columns.unused(column.name, ["id", *(c.name for c in added)]))
            )
        kept = self._kept + len(added) - len(self._output.columns)
        return Result(self._graph, replace(self._output, columns=added), self.stats, kept)

    def as_vertices(self) -> GraphData:
        """The graph, with the result in place of its vertex properties.

        :meta private:
        """
        self._require_vertices("a join with the vertices")
        return self._graph.with_properties(
            pl.DataFrame([self.frame.column(name) for name in self.columns[1:]])
        )

    def write(self, path: PathLike) -> None:
        """Write the result, sorted by id, without gathering it.

        Args:
            path: Its extension gives the format, such as `.csv` or `.parquet`. A `.txt` file has
                Graphalytics' `id value`, and `DIR/` gives a folder of parts.
        """
        frame, target = self.frame, Target.parse(self._graph.comm, path)
        if target.suffix == ".txt" and self._ends == 1:
            if self._kept:
                raise InputError(TXT_KEEPS_NOTHING)
            names = self.columns if self.stats["job"] in WHOLE_IN_TXT else self.columns[:2]
            frame = replace(frame, fields={name: frame.fields[name] for name in names})

        def spelled(rows: pl.DataFrame) -> pl.DataFrame:
            wholes = self._output.whole_columns
            return pl.DataFrame(
                [_as_whole(x, target.suffix) if x.name in wholes else as_text(x) for x in rows]
            )

        runs = frame.sorted_runs()
        with writing(frame.comm, self.stats):
            write(frame.comm, [(map(spelled, runs) if target.is_text else runs, target)])

    def __repr__(self) -> str:
        stats = self.stats
        ending = caveat(stats) or counted(stats["supersteps"], "superstep")
        return (
            f"<bsp.Result of {stats['job']}: {', '.join(self.columns)}; "
            f"{len(self):,} rows, {ending}>"
        )


def side_by_side(graph: GraphData, results: Mapping[str, Result], stats: Stats) -> Result:
    """Collective. One result from several that have a row for each of the graph's vertices.

    A lone column takes the name of its result, and each of several is called NAME_COLUMN, but
    for the degrees, whose names say what they are.
    """
    joined, keyed, whole = [], [], []
    for job, result in results.items():
        output, own = result._output, result._graph
        is_renumbered = own.keys is not graph.keys
        for column in output.columns:
            name = column.name if job == "degrees" else f"{job}_{column.name}"
            name = job if len(output.columns) == 1 else name
            keyed += [name] * (column.name in output.key_columns)
            whole += [name] * (column.name in output.whole_columns)
            values = gathered(column, own.local_numbers(graph.keys)) if is_renumbered else column
            joined.append(values.alias(name))
    return Result(graph, Output(joined, tuple(keyed), whole_columns=tuple(whole)), stats)
