"""The table that users hold, which stays spread over the ranks until it is gathered."""

import html
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NoReturn

import polars as pl

from bsp.io.output.write import Target, write
from bsp.kernels.primitives import arrays
from bsp.kernels.types import Array
from bsp.storage.paths import PathLike
from bsp.tables import evaluate
from bsp.tables.aggregate import Aggregation
from bsp.tables.columns import Column
from bsp.tables.expressions import Expression, Expressions, bind_all
from bsp.tables.frame import Field, Frame
from bsp.words import counted

SHOWN_ROWS = 5
MOST_SORTED_ROWS = 1_000_000  # for a preview; a longer table shows any of its rows


class Table:
    """Rows spread over the ranks, in the order of their ids unless sorted.

    Every method is collective and returns the same on all, except `len`, `columns` and printing.
    Expressions are Polars', or SQL text.
    """

    def __init__(self, frame: Frame) -> None:
        self.frame = frame

    @property
    def columns(self) -> list[str]:
        return self.frame.names

    def __len__(self) -> int:
        return self.frame.total

    def __getitem__(self, _: object) -> NoReturn:
        raise TypeError(
            "these rows lie on all ranks: call gather(), or a result's to_dict(), first"
        )

    def filter(self, predicate: Expression) -> "Table":
        """The rows for which the predicate is true."""
        return Table(evaluate.filtered(self.frame, predicate))

    def select(self, *expressions: Expressions, **named: Any) -> "Table":
        """These columns only."""
        return Table(replace(self.frame, fields=self._fields(expressions, named)))

    def with_columns(self, *expressions: Expressions, **named: Any) -> "Table":
        """With these columns too, each in place of any that has its name."""
        return Table(self.frame.with_fields(self._fields(expressions, named)))

    def _fields(self, expressions: Any, named: dict[str, Any]) -> dict[str, Field]:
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
        """In another order. Equal rows keep theirs, and nulls come last."""
        return Table(evaluate.sorted_frame(self.frame, list(by), descending))

    def aggregate(self, *aggregates: Expressions, by: Expressions = None, **named: Any) -> "Table":
        """A row for each distinct value of `by`, in their order; without it, one row."""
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
        """The whole table, on every rank."""
        return self.frame.gathered()

    def to_pandas(self) -> Any:
        """`gather`, as a pandas frame. Needs pandas and pyarrow."""
        return self.gather().to_pandas()

    def to_arrow(self) -> Any:
        """`gather`, as an Arrow table. Needs pyarrow."""
        return self.gather().to_arrow()

    def to_numpy(self) -> Array:
        """`gather`, as an array of records, so that ids stay exact beside floats."""
        return self.gather().to_numpy(structured=True)

    def head(self, count: int = 10) -> pl.DataFrame:
        """The first rows."""
        return self.frame.first(count)

    def top(self, count: int, by: Column, *, descending: bool = True) -> pl.DataFrame:
        """The rows with the largest values in a column; among equals, the first."""
        return self.frame.first(count, self.frame.find(by), descending)

    def write(self, path: PathLike) -> None:
        """Write the table in the format of the extension. `DIR/` gives parts."""
        target = Target.parse(self.frame.comm, path)
        write(self.frame.comm, [(self.frame.sorted_runs(), target)])

    def __repr__(self) -> str:
        return f"<bsp.Table of {', '.join(self.columns)}; {counted(len(self), 'row')}>"

    def _repr_html_(self) -> str:
        return caption(self) + preview(self.frame)


def caption(shown: object) -> str:
    return f"<p><b>{html.escape(repr(shown)[1:-1])}</b></p>"


def preview(frame: Frame) -> str:
    """HTML for a notebook. On several ranks it shows only the columns, so it is not collective."""
    if frame.comm.size > 1:
        rows = pl.DataFrame(schema={name: frame.fields[name].dtype for name in frame.names})
    else:
        some = (
            frame.taken(arrays.positions(SHOWN_ROWS)) if frame.total > MOST_SORTED_ROWS else frame
        )
        rows = some.first(SHOWN_ROWS)
    with pl.Config(tbl_hide_dataframe_shape=True):
        return rows._repr_html_()
