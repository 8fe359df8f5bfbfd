"""The table that users hold, which stays spread over the ranks until it is gathered."""

import html
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from bsp import names
from bsp.errors import InputError
from bsp.io import in_memory
from bsp.io.options import ReadOptions
from bsp.io.output.write import Target, write
from bsp.kernels.primitives import arrays
from bsp.kernels.types import Array
from bsp.public import Public
from bsp.storage.paths import PathLike
from bsp.tables import combining, evaluate
from bsp.tables.aggregate import Aggregation
from bsp.tables.columns import Column, listed
from bsp.tables.expressions import Expression, Expressions, Value, bind_all
from bsp.tables.frame import Field, Frame
from bsp.tables.nested import as_text
from bsp.words import counted

if TYPE_CHECKING:
    import pandas
    import pyarrow

SHOWN_ROWS = 5
MOST_SORTED_ROWS = 1_000_000  # for a preview; a longer table shows any of its rows


class Table(Public):
    """Rows that are spread over the ranks, in the order of their ids unless sorted.

    A graph's `vertices` and `edges` are tables, and so is every result. Every rank must make each
    call, and gets the same answer. The exceptions are `len`, `columns` and printing.

    An expression is a column's name, SQL text such as `"km > 3"`, or a Polars expression.
    `table["km"]` gathers one column as a Polars series.

    Example:
        >>> table = bsp.read_table({"city": ["Oslo", "Rome", "Oslo"], "km": [5, 9, 2]})
        >>> table["km"].to_list()
        [5, 9, 2]
        >>> table.filter("km > 3").gather().rows()
        [('Oslo', 5), ('Rome', 9)]
        >>> table.select("city", far="km > 3").head(1).rows()
        [('Oslo', True)]
        >>> table.with_columns(m="km * 1000").sort("m").head(1).rows()
        [('Oslo', 2, 2000)]
        >>> table.top(1, "km").rows()
        [('Rome', 9)]
        >>> table.to_pandas().shape, table.to_arrow().num_rows, table.to_numpy()["km"].tolist()
        ((3, 2), 3, [5, 9, 2])
        >>> table.write("trips.parquet")
    """

    def __init__(self, frame: Frame) -> None:
        self.frame = frame

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return self.frame.names

    def __len__(self) -> int:
        return self.frame.total

    def __getitem__(self, column: str) -> pl.Series:
        """Gather one column on every rank, in the order of the rows."""
        if not isinstance(column, str):
            raise TypeError(
                "these rows lie on all ranks: call gather(), or a result's to_dict(), first"
            )
        name = self.frame.find(column)
        return replace(self.frame, fields={name: self.frame.fields[name]}).gathered().to_series()

    @staticmethod
    def _instead_of(name: str) -> str | None:
        return names.meant(name, names.TABLE_CALLS)

    def filter(self, predicate: Expression) -> "Table":
        """Keep the rows that pass.

        Args:
            predicate: An expression that gives true or false. A null counts as false.

        Returns:
            A table of those rows.
        """
        return Table(evaluate.filtered(self.frame, predicate))

    def select(self, *expressions: Expressions, **named: Value) -> "Table":
        """Choose or compute columns, and drop the others.

        Args:
            *expressions: Names of columns, or expressions.
            **named: Expressions or constants, each under the name of its keyword.

        Returns:
            A table of these columns.
        """
        return Table(replace(self.frame, fields=self._fields(expressions, named)))

    def with_columns(self, *expressions: Expressions, **named: Value) -> "Table":
        """Add columns. Each replaces any that has its name.

        Args:
            *expressions: Expressions, as for `select`.
            **named: Expressions or constants, each under the name of its keyword.

        Returns:
            The wider table.
        """
        return Table(self.frame.with_fields(self._fields(expressions, named)))

    def _fields(self, expressions: Any, named: Mapping[str, Value]) -> dict[str, Field]:
        frame, fields = self.frame, []
        for expression in bind_all(frame, [*expressions, named]):
            if (plain := expression.meta.undo_aliases()).meta.is_column():
                field = frame.fields[frame.find(plain.meta.output_name())]
                fields.append((expression.meta.output_name(), field))
            else:
                fields += [(c.name, Field.of(c)) for c in evaluate.evaluate(frame, [expression])]
        evaluate.require_distinct([pl.Series(name, []) for name, _ in fields])
        return dict(fields)

    def sort(self, *by: Expressions, descending: bool | Sequence[bool] = False) -> "Table":
        """Put the rows in another order. Equal rows keep theirs, and nulls come last.

        Args:
            *by: Columns or expressions. Later ones break ties.
            descending: Put the largest first; one flag for all, or one for each.

        Returns:
            The sorted table.
        """
        return Table(evaluate.sorted_frame(self.frame, list(by), descending))

    def unique(self, *by: Expressions) -> "Table":
        """Drop repeated rows. Of each set of equal rows the first stays.

        Args:
            *by: The columns or expressions in which rows must agree; by default all columns.

        Returns:
            A table with all the columns, in the same order.

        Example:
            >>> table = bsp.read_table({"city": ["Oslo", "Oslo"], "km": [5, 2]})
            >>> table.unique("city").gather().rows()
            [('Oslo', 5)]
        """
        return Table(combining.unique(self.frame, list(by)))

    def join(
        self,
        other: "Rows | None" = None,
        /,
        on: Column | Iterable[Column] = "id",
        how: Literal["left", "inner", "right", "full", "semi", "anti"] = "left",
        **named: "Rows",
    ) -> "Table":
        """Add the columns of other tables, such as the results of several algorithms.

        The rows keep their order. A row comes once for each of its matches, and a null matches
        nothing. If a new column's name is taken, it becomes `NAME_2`.

        Args:
            other: A table, a result, a Polars or pandas frame, or a file.
            on: The column or columns that must be equal, which both tables have.
            how: `left` gives nulls where nothing matches, and `inner` drops those rows. `full` and
                `right` are those two, followed by the other table's rows that have no match. `semi`
                and `anti` add no columns, and keep the rows that have a match, or that have none.
            **named: More tables. The first new column of each is named by its keyword, and any
                further one `KEYWORD_COLUMN`.

        Returns:
            The joined table.

        Example:
            >>> from bsp.algorithms import k_core, pagerank
            >>> graph = bsp.from_edges([(1, 2), (2, 3), (3, 1)])
            >>> pagerank(graph).join(k_core(graph)).columns
            ['id', 'score', 'core']
            >>> graph.vertices.join(rank=pagerank(graph), depth=k_core(graph)).columns
            ['id', 'rank', 'depth']
        """
        frame, tables = self.frame, [(None, other)] * (other is not None) + list(named.items())
        if not tables:
            raise InputError("join takes a table or a result")
        for name, given in tables:
            right = in_memory.frame(frame.comm, given, ReadOptions())
            frame = combining.join(frame, right, listed(on), how, name)
        return Table(frame)

    def aggregate(
        self, *aggregates: Expressions, by: Expressions = None, **named: Expression
    ) -> "Table":
        """Reduce the whole table, or each group of its rows, to one row.

        Medians, quantiles and distinct counts are exact, on any number of ranks.

        Args:
            *aggregates: Expressions such as `"sum(km)"` or `pl.col("km").quantile(0.9)`. Short
                forms are `"count"`, and `"F:COLUMN"` with `sum`, `mean`, `min`, `max`, `count`,
                `median` or `n_unique`.
            by: The columns or expressions whose values make the groups.
            **named: More aggregates, each under the name of its keyword.

        Returns:
            A row for each distinct value of `by`, in their order. Without `by`, one row.

        Example:
            >>> table = bsp.read_table({"city": ["Oslo", "Rome", "Oslo"], "km": [5, 9, 2]})
            >>> table.aggregate("count", "median:km", by="city").gather().rows()
            [('Oslo', 2, 3.5), ('Rome', 1, 9.0)]
        """
        frame = self.frame
        bound, keys = (
            bind_all(frame, [*aggregates, named]),
            evaluate.evaluate(frame, bind_all(frame, by)),
        )
        if keys:
            keys, results = Aggregation(frame, bound).by(keys)
        else:
            results = [x[: int(frame.comm.rank == 0)] for x in evaluate.scalars(frame, bound)]
        table = pl.DataFrame(evaluate.require_distinct([*keys, *results]))
        result = Frame.of(frame.comm, frame.ids, table, (), 0)
        sorters = [key for key in keys if not key.dtype.is_nested()]
        sorters += [key.hash() for key in keys if key.dtype.is_nested()]
        sorters = sorters or [pl.zeros(table.height, pl.Int64, eager=True)]
        return Table(result.sorted_by((key, False) for key in sorters))

    def gather(self) -> pl.DataFrame:
        """Bring the whole table to every rank.

        Returns:
            A Polars frame.
        """
        return self.frame.gathered()

    def to_pandas(self) -> "pandas.DataFrame":
        """Gather the table for pandas. This needs pandas and pyarrow.

        Returns:
            A pandas frame, on every rank.
        """
        return self.gather().to_pandas()

    def to_arrow(self) -> "pyarrow.Table":
        """Gather the table for Arrow. This needs pyarrow.

        Returns:
            An Arrow table, on every rank.
        """
        return self.gather().to_arrow()

    def to_numpy(self) -> Array:
        """Gather the table for NumPy.

        Returns:
            An array of records, so that ids stay exact beside floats.
        """
        return self.gather().to_numpy(structured=True)

    def head(self, count: int = 10) -> pl.DataFrame:
        """Gather the first rows.

        Args:
            count: How many.

        Returns:
            A Polars frame.
        """
        return self.frame.first(count)

    def top(self, count: int, by: Column, *, descending: bool = True) -> pl.DataFrame:
        """Gather the rows with the largest values in a column. Among equals, the first come first.

        Args:
            count: How many.
            by: The column.
            descending: False gives the smallest values.

        Returns:
            A Polars frame.
        """
        return self.frame.first(count, self.frame.find(by), descending)

    def write(self, path: PathLike) -> None:
        """Write the table, without gathering it.

        Args:
            path: Its extension gives the format, such as `.csv` or `.parquet`. `DIR/` gives a
                folder of parts.
        """
        target = Target.parse(self.frame.comm, path)
        runs = self.frame.sorted_runs()
        spelled = (pl.DataFrame(list(map(as_text, rows))) for rows in runs)
        write(self.frame.comm, [(spelled if target.is_text else runs, target)])

    def __repr__(self) -> str:
        return f"<bsp.Table of {', '.join(self.columns)}; {counted(len(self), 'row')}>"

    def _repr_html_(self) -> str:
        return caption(self) + preview(self.frame)


# A table of bsp, Polars, pandas or Arrow, a dict of columns, an array, a list of rows, or a file.
Rows = Table | pl.DataFrame | Iterable[Any] | PathLike


def caption(shown: object) -> str:
    return f"<p><b>{html.escape(repr(shown)[1:-1])}</b></p>"


def preview(frame: Frame) -> str:
    """HTML for a notebook. Where one rank may be alone in asking, it shows only the columns."""
    if frame.comm.size > 1 and not frame.comm.is_in_cell:
        rows = pl.DataFrame(schema={name: frame.fields[name].dtype for name in frame.names})
    else:
        some = (
            frame.taken(arrays.positions(SHOWN_ROWS)) if frame.total > MOST_SORTED_ROWS else frame
        )
        rows = some.first(SHOWN_ROWS)
    with pl.Config(tbl_hide_dataframe_shape=True):
        return rows._repr_html_()
