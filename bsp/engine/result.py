"""What a job returns: a table of vertices, of edges or of pairs."""

from collections.abc import Iterable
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
from bsp.storage.paths import PathLike
from bsp.tables import columns, pieces
from bsp.tables.columns import Column
from bsp.tables.frame import Field, Frame, sortable
from bsp.words import counted

TXT_KEEPS_NOTHING = "a .txt result is `id value` only: write .csv or .tsv to keep properties"

DICT_BYTES = 40  # for an entry, at the least
UNRANKED = ("value", "label", "component")


def highlights(table: Table, count: int) -> tuple[pl.DataFrame, str]:
    """Collective. The rows of a result that people look at first, and a word for them."""
    value = table.frame.fields[name := table.columns[1]]
    if name in UNRANKED or value.keys or not value.dtype.is_numeric():
        return table.head(count), "first"
    if name == "distance" or name.startswith("to_"):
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


def _as_text(column: pl.Series) -> pl.Series:
    """An array in the manner of JSON, but for `inf`. Any other column stays as it is."""
    if not isinstance(column.dtype, pl.Array):
        return column
    if column.dtype.inner == pl.String:
        return columns.as_json(column)
    return ("[" + column.cast(pl.List(pl.String)).list.join(",") + "]").alias(column.name)


class Result(Table):
    """A row for each vertex: `id`, the result, then any extras. `stats` holds the job's figures.

    A result of edges or of pairs has `source` and `target` in place of `id`.
    """

    def __init__(self, graph: GraphData, output: Output, stats: Stats, kept: int = 0) -> None:
        super().__init__(_frame(graph, output))
        self._ends = len(self.columns) - len(output.columns)
        self._graph, self._output, self._kept, self.stats = graph, output, kept, stats

    @property
    def converged(self) -> bool:
        return bool(self.stats["converged"])

    @property
    def supersteps(self) -> int:
        return int(self.stats["supersteps"])

    def top(
        self, count: int = 10, by: Column | None = None, *, descending: bool = True
    ) -> pl.DataFrame:
        """The rows with the largest results; among equals, the smallest ids."""
        by = self.columns[min(self._ends, len(self.columns) - 1)] if by is None else by
        return super().top(count, by, descending=descending)

    def to_dict(self) -> dict[Any, Any]:
        """Each id's result, or each pair's, on every rank."""
        rows = self.frame.gathered("a dict of the results", DICT_BYTES)[:, : self._ends + 1]
        if self._ends == 1:
            return dict(rows.iter_rows())
        return {row[:2]: row[2] if rows.width > 2 else None for row in rows.iter_rows()}

    def _require_vertices(self, call: str) -> None:
        if self._ends > 1:
            raise InputError(f"{call} needs a row for each vertex, and this result has pairs")

    def keep(self, *properties: Column | Iterable[Column]) -> "Result":
        """The result with these vertex properties as further columns."""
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
        """The graph, with the result in place of its vertex properties."""
        self._require_vertices("a join with the vertices")
        return self._graph.with_properties(
            pl.DataFrame([self.frame.column(name) for name in self.columns[1:]])
        )

    def write(self, path: PathLike) -> None:
        """Write the table, sorted by id. A `.txt` file is Graphalytics' `id value`."""
        frame, target = self.frame, Target.parse(self._graph.comm, path)
        if target.suffix == ".txt" and self._ends == 1:
            if self._kept:
                raise InputError(TXT_KEEPS_NOTHING)
            frame = replace(frame, fields={name: frame.fields[name] for name in self.columns[:2]})

        def spelled(rows: pl.DataFrame) -> pl.DataFrame:
            wholes = self._output.whole_columns
            return pl.DataFrame(
                [_as_whole(x, target.suffix) if x.name in wholes else _as_text(x) for x in rows]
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
